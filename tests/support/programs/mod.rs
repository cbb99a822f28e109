//! Seeded random programs of scalar and tensor operations, with branches and reuse.
//!
//! A program is built while it runs at its [`point`](Program::point), and keeps only steps that are moderate
//! and smooth there, so every partial is finite. At another point it may branch differently, or give NaN.

mod gate;
mod model;
mod step;

use dualtape::{Number, Scalar, Tensor};
use fastrand::Rng;

pub use self::gate::Observable;
pub use self::model::Model;
use self::step::Step;

/// No value at the point is larger.
const LARGEST: f64 = 30.0;

/// A function from a few numbers to a few numbers. Its `Debug` form lists the steps.
#[derive(Clone, Debug)]
pub struct Program {
    point: Vec<f64>,
    steps: Vec<Step>,
    /// Places among the scalars.
    outputs: Vec<usize>,
}

/// Everything computed so far. Each step appends a scalar or a matrix.
struct Values<S: Number> {
    scalars: Vec<S>,
    tensors: Vec<Tensor<S>>,
}

impl Program {
    /// A program of scalar and tensor operations.
    pub fn new(seed: u64) -> Self {
        Self::generate(seed, true)
    }

    /// A program of scalar operations only.
    pub fn scalar(seed: u64) -> Self {
        Self::generate(seed, false)
    }

    /// Where every partial is finite.
    pub fn point(&self) -> &[f64] {
        &self.point
    }

    /// Runs it on as many inputs as the point has.
    pub fn run<S: Number>(&self, x: &[S]) -> Vec<S> {
        let mut values = Values { scalars: x.to_vec(), tensors: Vec::new() };
        self.steps.iter().for_each(|step| step.run(&mut values));
        self.outputs.iter().map(|&place| values.scalars[place]).collect()
    }

    /// A weighted sum of the outputs, for gradients and Hessians.
    pub fn total<S: Scalar>(&self, x: &[S]) -> S {
        self.run(x).into_iter().zip(1..).map(|(output, place)| output / f64::from(place)).sum()
    }

    fn generate(seed: u64, with_tensors: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Exact zeros and ones invite shortcuts. Some programs have more inputs than a dual has lanes.
        let inputs = if rng.u8(..16) == 0 { rng.usize(9..12) } else { rng.usize(1..5) };
        let mut entry = || if rng.u8(..10) == 0 { f64::from(rng.u8(..2)) } else { 4.0 * rng.f64() - 2.0 };
        let point: Vec<f64> = (0..inputs).map(|_| entry()).collect();
        let mut values = Values { scalars: point.clone(), tensors: Vec::new() };
        let (mut steps, len) = (Vec::new(), rng.usize(4..32));
        while steps.len() < len {
            if let Some(step) =
                Step::propose(&mut rng, &values, with_tensors).filter(|step| values.admit(step))
            {
                steps.push(step);
            }
        }
        if let Some(last) = values.tensors.len().checked_sub(1) {
            steps.push(Step::Reduce("weighted", last));
            steps[len].run(&mut values);
        }
        let last = values.scalars.len() - 1;
        let mut outputs: Vec<usize> = (0..rng.usize(..7)).map(|_| step::recent(&mut rng, last + 1)).collect();
        outputs.push(last);
        Self { point, steps, outputs }
    }
}

impl Values<f64> {
    /// Runs a step, and takes it back if its result is too large.
    fn admit(&mut self, step: &Step) -> bool {
        let (scalars, tensors) = (self.scalars.len(), self.tensors.len());
        step.run(self);
        let entries = self.tensors[tensors..].iter().flat_map(Tensor::to_scalars);
        let moderate =
            entries.chain(self.scalars[scalars..].iter().copied()).all(|entry| entry.abs() <= LARGEST)
                && self.tensors[tensors..].iter().all(|tensor| tensor.len() <= 16);
        if !moderate {
            self.scalars.truncate(scalars);
            self.tensors.truncate(tensors);
        }
        moderate
    }
}
