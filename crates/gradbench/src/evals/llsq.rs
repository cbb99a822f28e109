//! A polynomial's squared error.

use anyhow::Result;
use dualtape::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::{Track, loops};
use crate::input::{check_size, parse};
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
    n: usize,
}

fn samples(n: usize) -> Vec<f64> {
    (0..n).map(|i| -1.0 + (2 * i) as f64 / (n - 1) as f64).collect()
}

fn sign<S: Scalar>(t: S) -> S {
    t.greater(0.0) - t.less(0.0)
}

fn term<S: Scalar>(coefficients: &[S], t: S) -> S {
    let (mut residual, mut power) = (sign(t), S::from(1.0));
    for &coefficient in coefficients {
        residual -= coefficient * power;
        power *= t;
    }
    residual * residual
}

fn primal<S: Scalar>(x: &[S], samples: &[S]) -> S {
    samples.iter().map(|&t| term(x, t)).sum::<S>() / 2.0
}

pub fn evaluate(function: &str, input: &Value, _: Track, timer: &mut Timer) -> Result<Value> {
    let Input { x, n } = parse(input)?;
    check_size("n", n, 2, 16)?;
    match function {
        "primal" => timer.output(|| Ok(primal(&x, &samples(n)))),
        "gradient" => {
            // Captured samples would have their powers computed once, while tracing.
            let build = |x: &[f64]| compile_with(primal, x, &samples(n));
            let gradient = loops::time(timer, &x, build, |f, x| {
                f.set_parameters(&samples(n))?;
                loops::gradient_at(f, x)
            });
            Ok(gradient?.into())
        }
        _ => Err(super::unknown(function)),
    }
}
