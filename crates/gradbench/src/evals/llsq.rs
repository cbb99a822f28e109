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

fn sign<S: Scalar>(t: S) -> S {
    t.greater(0.0) - t.less(0.0)
}

fn term<S: Scalar>(coefficients: &[S], t: S) -> S {
    let polynomial = coefficients.iter().rfold(S::from(0.0), |sum, coefficient| sum * t + coefficient);
    0.5 * (sign(t) - polynomial).powi(2)
}

/// By running powers, which in a scalar loop wait less on each other than the steps of Horner's rule.
fn plain(x: &[f64], n: usize) -> f64 {
    let residual = |t: f64| x.iter().fold((sign(t), 1.0), |(rest, power), x| (rest - x * power, power * t)).0;
    0.5 * (0..n).map(|i| residual(sample(i, n)).powi(2)).sum::<f64>()
}

/// Compiles on ones, so that the code holds nothing of the input but its length.
fn compile_term(len: usize) -> Result<Batch<'static>> {
    let (mut gradient, coefficients, samples) = (vec![0.0; len], vec![1.0; len], Array2::ones([1, 1]));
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
        "primal" => timer.output(|| Ok(plain(&x, n))),
        "gradient" => {
            let mut terms = timer.compile(|| compile_term(x.len()))?;
            timer.output(|| gradient(&mut terms, &x, n))
        }
        _ => Err(super::unknown(function)),
    }
}
