//! A polynomial's squared error: one compiled term, summed over the samples in vector lanes.

use anyhow::Result;
use dualtape::Batch;
use dualtape::prelude::*;
use ndarray::Array2;
use serde::Deserialize;
use serde_json::Value;

use crate::input::{check_size, parse};
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
    n: usize,
}

fn sample(i: usize, n: usize) -> f64 {
    -1.0 + (2 * i) as f64 / (n - 1) as f64
}

fn term<S: Scalar>(coefficients: &[S], t: S) -> S {
    let (mut residual, mut power) = (t.greater(0.0) - t.less(0.0), S::from(1.0));
    for coefficient in coefficients {
        residual -= coefficient * power;
        power *= t;
    }
    0.5 * residual * residual
}

/// Compiles on ones, so that the code holds nothing of the input but its length.
fn compile_term(degree: usize) -> Result<Batch<'static>> {
    let (mut gradient, coefficients, samples) = (vec![0.0; degree], vec![1.0; degree], Array2::ones([1, 1]));
    let rows = Rows::new().shared(&coefficients).data(&samples);
    let mut batch = compile_batch(|_, coefficients, t| term(coefficients, t[0]), &rows)?;
    batch.sum_grad_into(&rows, &mut gradient)?;
    Ok(batch)
}

fn gradient(terms: &mut Batch, x: &[f64], n: usize) -> Result<Vec<f64>> {
    let samples = Array2::from_shape_fn([n, 1], |(i, _)| sample(i, n));
    let mut gradient = vec![0.0; x.len()];
    terms.sum_grad_into(&Rows::new().shared(x).data(&samples), &mut gradient)?;
    Ok(gradient)
}

pub fn evaluate(function: &str, input: &Value, timer: &mut Timer) -> Result<Value> {
    let Input { x, n } = parse(input)?;
    check_size("n", n, 2, 16)?;
    match function {
        "primal" => timer.output(|| Ok((0..n).map(|i| term(&x, sample(i, n))).sum::<f64>())),
        "gradient" => {
            let mut terms = timer.compile(|| compile_term(x.len()))?;
            timer.output(|| gradient(&mut terms, &x, n))
        }
        _ => Err(super::unknown(function)),
    }
}
