//! Random models take the same path, and give the same values and derivatives, in every mode and at both widths.
//!
//! `DUALTAPE_PROGRAMS=200000 cargo test --release --test programs random` runs more, and `DUALTAPE_FIRST_SEED` says
//! where to start.

use std::panic::{AssertUnwindSafe, catch_unwind};

use dualtape::prelude::*;
use dualtape::{Error, Float};
use dualtape_workspace::programs::{Model, Observable};
use dualtape_workspace::seeds;
use fastrand::Rng;
use ndarray::Array2;
use rayon::prelude::*;

/// A model at one set of arguments, with the outputs on plain floats and the Jacobian in forward mode.
pub struct Case<'a, F> {
    pub model: &'a Model,
    pub arguments: Vec<F>,
    pub value: Vec<F>,
    jacobian: Array2<F>,
}

impl<'a, F: Float + Observable> Case<'a, F> {
    fn new(model: &'a Model, rng: &mut Rng) -> Result<Self, Error> {
        let arguments = model.arguments(rng);
        let mut case =
            Self { model, value: model.run(&arguments), arguments, jacobian: Array2::default((0, 0)) };
        case.jacobian = jacfwd(|x| case.run(x), case.inputs())?;
        Ok(case)
    }

    pub fn inputs(&self) -> &[F] {
        &self.arguments[..self.model.lens[0]]
    }

    /// The parameters, and then the data.
    pub fn constants(&self) -> &[F] {
        &self.arguments[self.model.lens[0]..]
    }

    fn run<S: Observable + Number<Float = F>>(&self, x: &[S]) -> Vec<S> {
        let constants = self.constants().iter().map(|&constant| <S as From<F>>::from(constant));
        self.model.run(&Vec::from_iter(x.iter().copied().chain(constants)))
    }

    fn compare(
        &self,
        mode: &str,
        got: &[F],
        want: &[F],
        agree: impl Fn(usize, f64, f64) -> bool,
    ) -> Result<(), Error> {
        match (0..want.len()).find(|&k| !agree(k, got[k].into(), want[k].into())) {
            None => Ok(()),
            Some(k) => Err(Error::user(format!(
                "{mode} at {:?}: entry {k} is {:e}, not {:e}",
                self.arguments, got[k], want[k]
            ))),
        }
    }

    fn tolerance() -> f64 {
        if size_of::<F>() == 4 { 2e-3 } else { 1e-9 }
    }

    /// The path and the exact outputs have the same bits, and the others agree to rounding.
    pub fn check_value(&self, mode: &str, got: &[F]) -> Result<(), Error> {
        self.compare(mode, got, &self.value, |output, got, want| {
            let is_near = (got - want).abs() <= Self::tolerance() * (self.model.unit + want.abs());
            got.to_bits() == want.to_bits()
                || (got.is_nan() && want.is_nan())
                || (output >= Model::EXACT && is_near)
        })
    }

    /// Each row agrees to the rounding of its largest entry, if the partials are moderate.
    pub fn check_jacobian(&self, mode: &str, got: impl IntoIterator<Item = F>) -> Result<(), Error> {
        if !self.model.is_tame(&self.arguments) {
            return Ok(());
        }
        let want = Vec::from_iter(self.jacobian.iter().copied());
        self.compare(mode, &Vec::from_iter(got), &want, |place, got, want| {
            let row = place / self.inputs().len();
            let unit = if row < Model::EXACT { 1.0 } else { self.model.slope_unit() };
            let largest =
                self.jacobian.row(row).fold(unit, |largest, &slope| largest.max(f64::abs(slope.into())));
            (got - want).abs() <= Self::tolerance() * largest
        })
    }
}

fn every_transform<F: Float + Observable>(cases: &[Case<'_, F>]) -> Result<(), Error> {
    for case in cases {
        let x = case.inputs();
        case.check_value("jvp", &jvp(|x| case.run(x), x, &vec![F::one(); x.len()])?.0)?;
        let (value, jacobian) = value_and_jacobian(|x| case.run(x), x)?;
        case.check_value("value_and_jacobian", &value)?;
        case.check_jacobian("jacobian", jacobian)?;
        case.check_jacobian("jacrev", jacrev(|x| case.run(x), x)?)?;
        case.check_jacobian("sparse_jacobian", sparse_jacobian(|x| case.run(x), x)?.to_dense()?)?;
        let mut value = Vec::new();
        let last = |x: &[Var<Var<F>>]| {
            let outputs = case.run(x);
            value.extend(outputs.iter().map(|&output| Number::value(output)));
            outputs[outputs.len() - 1]
        };
        let (_, gradient, _) = value_grad_hessian(last, x)?;
        case.check_value("hessian", &value)?;
        let others = case.jacobian.iter().take(case.jacobian.len() - x.len());
        case.check_jacobian("the gradient under hessian", others.chain(&gradient).copied())?;
    }
    Ok(())
}

type Check<F> = fn(&[Case<'_, F>]) -> Result<(), Error>;

/// Runs the checks of the two widths in turn on `count` models, each at several sets of arguments.
pub fn for_each_model(count: u64, single: Check<f32>, double: Check<f64>) {
    fn fails<F: Float + Observable>(seed: u64, check: Check<F>) -> bool {
        let mut rng = Rng::with_seed(seed);
        let model = Model::new::<F>(&mut rng);
        let run = || check(&(0..5).map(|_| Case::new(&model, &mut rng)).collect::<Result<Vec<_>, _>>()?);
        let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(Error::user("it panicked")));
        outcome.inspect_err(|error| eprintln!("seed {seed}: {error}\n{model:?}")).is_err()
    }
    let fails = |&seed: &u64| if seed % 2 == 0 { fails(seed, double) } else { fails(seed, single) };
    assert_eq!(seeds(count).into_par_iter().filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds fail");
}

#[test]
fn every_transform_agrees_with_the_plain_function() {
    for_each_model(400, every_transform, every_transform);
}
