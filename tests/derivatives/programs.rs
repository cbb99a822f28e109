//! All modes agree with each other and with finite differences on random programs.
//!
//! `DUALTAPE_PROGRAMS=100000 cargo test --release --test derivatives programs` runs more, and
//! `DUALTAPE_FIRST_SEED` says where to start.

use dualtape::prelude::*;
use dualtape::{CheckReport, Error};
use dualtape_workspace::programs::Program;
use ndarray::{Array1, Array2, Ix2, aview1};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a count"))
}

/// Fails unless the entries agree near rounding, relative to the largest.
fn agree<'a>(
    mode: &str,
    got: impl IntoIterator<Item = &'a f64>,
    want: impl IntoIterator<Item = &'a f64>,
) -> Result<(), Error> {
    let (got, want): (Vec<_>, Vec<_>) = (got.into_iter().collect(), want.into_iter().collect());
    let tolerance = 1e-10 * want.iter().fold(1.0, |largest: f64, entry| largest.max(entry.abs()));
    if got.len() == want.len() && got.iter().zip(&want).all(|(got, want)| (*got - *want).abs() <= tolerance) {
        return Ok(());
    }
    Err(Error::user(format!("{mode} gives {got:?}, not {want:?}")))
}

fn passes(report: CheckReport) -> Result<(), Error> {
    if report.passed() && report.skipped().is_empty() { Ok(()) } else { Err(Error::user(report.to_string())) }
}

fn weights(len: usize) -> Vec<f64> {
    (0..len).map(|place| (1.0 + 2.0 * place as f64).sin()).collect()
}

fn first_order(program: &Program) -> Result<(), Error> {
    let x = program.point();
    // The programs have unit scale. Without the floor, differences cannot confirm the zero slope of x⁹ at 0.
    passes(GradCheck::new().absolute_tolerance(1e-16).check(|x| program.run(x), x)?)?;
    let (value, want) = value_and_jacobian(|x| program.run(x), x)?;
    agree("the recorded value", &value, &program.run(x))?;
    agree("jacrev", &jacrev(|x| program.run(x), x)?, &want)?;
    agree("jacfwd", &jacfwd(|x| program.run(x), x)?, &want)?;
    agree("sparse_jacobian", &sparse_jacobian(|x| program.run(x), x)?.to_dense()?, &want)?;
    let linear = linearize(|x| program.run(x), x)?;
    agree("jvp_stacked", &linear.jvp_stacked(&basis(&[x.len()]).stacked()?)?, want.t())?;
    agree("vjp_stacked", &linear.vjp_stacked(&basis(&[value.len()]).stacked()?)?, &want)?;
    let (v, w) = (weights(x.len()), weights(value.len()));
    agree("jvp", &jvp(|x| program.run(x), x, &v)?.1, &want.dot(&aview1(&v)))?;
    agree("vjp", &vjp(|x| program.run(x), x, &w)?.1, &aview1(&w).dot(&want))?;
    let of_tensor =
        jacobian(|x| Tensor::from_scalars(&[value.len()], &program.run(&x.to_scalars())), &aview1(x))?;
    agree("a tensor's jacobian", &of_tensor, &want)
}

/// The program's total along a line through its point.
fn along<S: Scalar>(program: &Program, direction: &[f64], t: S) -> S {
    program.total(&program.point().iter().zip(direction).map(|(&x, &v)| x + t * v).collect::<Vec<S>>())
}

fn second_order(program: &Program) -> Result<(), Error> {
    let (x, v) = (program.point(), weights(program.point().len()));
    let want: Array2<f64> =
        hessian(|x| program.total(x), x)?.into_dimensionality::<Ix2>().map_err(Error::user)?;
    let product: Array1<f64> = want.dot(&aview1(&v));
    agree("the hessian's transpose", want.t(), &want)?;
    agree("sparse_hessian", &sparse_hessian(|x| program.total(x), x)?.to_dense()?, &want)?;
    agree("hvp", &hvp(|x| program.total(x), x, &v)?, &product)?;
    let constant: Vec<Var> = v.iter().map(|&entry| Var::lift(entry)).collect();
    agree("reverse over dual", &grad(|x| Ok(jvp(|x| program.total(x), x, &constant)?.1), x)?, &product)?;
    let curvature = derivative(|t| derivative(|t| along(program, &v, t), t), 0.0)?;
    agree("dual over dual", [&curvature], [&product.dot(&aview1(&v))])?;
    passes(gradcheck(|t| derivative(|t| along(program, &v, t), *t), &0.0)?)
}

#[test]
fn all_modes_agree_on_random_programs() {
    let (first, count) = (setting("DUALTAPE_FIRST_SEED", 0), setting("DUALTAPE_PROGRAMS", 300));
    let failed = (first..first + count).filter(|&seed| {
        let program = if seed % 4 == 0 { Program::scalar(seed) } else { Program::new(seed) };
        let outcome = first_order(&program).and_then(|()| second_order(&program));
        outcome.inspect_err(|error| println!("seed {seed}: {error}\n{program:?}")).is_err()
    });
    assert_eq!(failed.collect::<Vec<_>>(), [0; 0], "these seeds of {count} fail");
}
