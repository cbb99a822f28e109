//! The functions that have vector forms, in loops and in straight-line code.

use dualtape::{Float, Traced};
use dualtape_workspace::elementary::on_scalars;

use super::*;

const UNARY: [&str; 9] =
    ["tan", "atan", "softplus", "sigmoid", "ln_1p", "exp_m1", "erf", "ln_gamma", "digamma"];
const BINARY: [&str; 4] = ["logaddexp", "powf", "atan2", "hypot"];

/// Each name, with its number of arguments.
fn functions() -> impl Iterator<Item = (&'static str, usize)> {
    UNARY.into_iter().map(|name| (name, 1)).chain(BINARY.into_iter().map(|name| (name, 2)))
}

/// Calls that are too few to gather, a group of calls, and a loop with idle lanes in its last row.
const CALLS: [usize; 3] = [3, 13, 3001];

fn points<F: Float>(len: usize, seed: u64) -> Vec<F> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| F::from_f64(0.1 + 9.0 * random.f64().powi(2))).collect()
}

fn each<S: Number>(name: &str, arity: usize, x: &[S]) -> Vec<S> {
    x.chunks(arity).map(|arguments| on_scalars(name, arguments)).collect()
}

#[test]
fn values_and_slopes_match_the_scalar_functions() -> Outcome {
    for (name, arity) in functions() {
        for calls in CALLS {
            let mut f = compile(|x| each(name, arity, x), &points::<f64>(calls * arity, 1))?;
            let mut x = points::<f64>(calls * arity, 2);
            if !matches!(name, "ln_1p" | "powf") {
                x.iter_mut().step_by(3).for_each(|x| *x = -*x);
            }
            let mut values = vec![0.0; calls];
            let mut slopes = vec![0.0; x.len()];
            f.vjp_into(&x, &vec![1.0; calls], &mut values, &mut slopes)?;
            let due = grad(|x| each(name, arity, x).into_iter().sum::<dualtape::Var>(), &x[..])?;
            for (got, want) in values.iter().chain(&slopes).zip(each(name, arity, &x).iter().chain(&due)) {
                assert!(
                    (got - want).abs() <= 1e-14 * want.abs(),
                    "{name}, {calls} calls: {got:e}, not {want:e}"
                );
            }
            assert_eq!(f.stats().taped_calls(), 0, "{name}");
        }
    }
    Ok(())
}

/// Machine code writes these in terms of one exponential.
#[test]
fn soft_maxima_keep_their_special_values() -> Outcome {
    let special = [0.0, -0.0, 5e-324, 800.0, -800.0, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let pairs: Vec<f64> = special.iter().flat_map(|&a| special.map(|b| [a, b])).flatten().collect();
    for (name, arity) in [("softplus", 1), ("sigmoid", 1), ("logaddexp", 2)] {
        for len in [2, pairs.len() * 40] {
            let mut f = compile(|x| each(name, arity, x), &points::<f64>(len, 1))?;
            for x in pairs.repeat(40).chunks(len).take(pairs.len()) {
                let mut values = vec![0.0; len / arity];
                f.value_into(x, &mut values)?;
                for (got, want) in values.iter().zip(each(name, arity, x)) {
                    let is_near = (got / want - 1.0).abs() < 1e-15;
                    let is_same = got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan();
                    assert!(is_near || is_same, "{name}: {got:e}, not {want:e}");
                }
            }
        }
    }
    Ok(())
}

/// Each result must equal, to the bit, the one that the parameters hold.
fn check_guards<F: Float>() -> Outcome {
    for (name, arity) in functions() {
        for calls in CALLS {
            let agreeing = |x: &[Traced<F>], due: &[Traced<F>]| {
                let term =
                    |(x, &due): (&[Traced<F>], _)| if on_scalars(name, x) == due { x[0] } else { -x[0] };
                x.chunks(arity).zip(due).map(term).sum::<Traced<F>>()
            };
            let traced = points::<F>(calls * arity, 1);
            let mut f = compile_with(agreeing, &traced, &each(name, arity, &traced))?;
            let x = points::<F>(calls * arity, 2);
            f.set_parameters(&each(name, arity, &x))?;
            assert_eq!(f.value(&x)?, x.iter().step_by(arity).sum::<F>(), "{name}");
            assert_eq!((f.stats().traces(), f.stats().taped_calls()), (1, 0), "{name}, {calls} calls");
        }
    }
    Ok(())
}

#[test]
fn a_guard_sees_the_bits_of_the_scalar_function() -> Outcome {
    prefer_loops();
    check_guards::<f64>()?;
    check_guards::<f32>()
}
