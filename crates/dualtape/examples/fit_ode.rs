//! Fits the rates and the initial state of a predator-prey model to observations.
//!
//! Each gradient reverses 2,000 steps from 11 snapshots. The misfit is part of the state, and grows as the
//! loop passes each observation.

use dualtape::Error;
use dualtape::prelude::*;
use ndarray::{Array1, Array2, Axis, array};

const STEPS: usize = 2000;
const STEP: f64 = 0.002;
const STEPS_PER_OBSERVATION: usize = 100;

/// A midpoint step of the Lotka-Volterra equations.
fn advance<S: Scalar>([prey, predators]: [S; 2], rates: &[S]) -> [S; 2] {
    let slope = |x: S, y: S| [x * (rates[0] - rates[1] * y), y * (rates[2] * x - rates[3])];
    let [dx, dy] = slope(prey, predators);
    let [dx, dy] = slope(prey + 0.5 * STEP * dx, predators + 0.5 * STEP * dy);
    [prey + STEP * dx, predators + STEP * dy]
}

/// The state is the prey, the predators, and the misfit so far.
struct Observed(Vec<[f64; 2]>);

impl Step for Observed {
    fn step<S: Scalar>(&self, index: usize, state: &mut [S], rates: &[S]) -> Result<(), Error> {
        if index.is_multiple_of(STEPS_PER_OBSERVATION) {
            let [prey, predators] = self.0[index / STEPS_PER_OBSERVATION];
            state[2] += (state[0] - prey).powi(2) + (state[1] - predators).powi(2);
        }
        [state[0], state[1]] = advance([state[0], state[1]], rates);
        Ok(())
    }
}

/// The unknowns are the two initial populations and the four rates.
fn misfit<S: Scalar>(model: &Checkpointed, unknowns: &Tensor<S>) -> Result<S, Error> {
    let x = unknowns.to_scalars();
    Ok(model.eval(&[x[0], x[1], S::from(0.0)], &x[2..])?[2])
}

fn outer(a: &Array1<f64>, b: &Array1<f64>) -> Array2<f64> {
    &a.view().insert_axis(Axis(1)) * b
}

fn main() -> Result<(), Error> {
    let truth = [1.0, 0.5, 1.5, 1.0, 0.8, 1.2];
    let path = std::iter::successors(Some([truth[0], truth[1]]), |&state| Some(advance(state, &truth[2..])));
    let model = Checkpointed::new(Observed(path.take(STEPS).step_by(STEPS_PER_OBSERVATION).collect()), STEPS);

    // BFGS, which halves a step until the misfit falls.
    let mut x = array![1.2, 0.7, 1.2, 0.8, 1.0, 1.0];
    let mut inverse = Array2::eye(x.len()) * 0.01;
    let (mut loss, mut gradient) = value_and_grad(|x| misfit(&model, x), &x)?;
    for iteration in 0..200 {
        if loss < 1e-12 {
            println!("after {iteration} iterations: {x:.5}, with the truth at {truth:?}");
            return Ok(());
        }
        let mut step = -inverse.dot(&gradient);
        while misfit(&model, &Tensor::<f64>::constant(&x + &step))?.min(f64::MAX) > loss {
            step *= 0.5;
        }
        x += &step;
        let earlier = gradient;
        (loss, gradient) = value_and_grad(|x| misfit(&model, x), &x)?;
        let change = &gradient - earlier;
        let curvature = change.dot(&step);
        if curvature > 0.0 {
            let keep = Array2::eye(x.len()) - outer(&step, &change) / curvature;
            inverse = keep.dot(&inverse).dot(&keep.t()) + outer(&step, &step) / curvature;
        }
    }
    Err(Error::user("the fit did not converge"))
}
