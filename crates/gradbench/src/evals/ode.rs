//! Runge-Kutta steps of y'ᵢ = xᵢ yᵢ₋₁, on tensors.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::Array1;
use serde::Deserialize;
use serde_json::Value;

use crate::input::parse;
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
    s: u32,
}

fn solve<S: Scalar>(x: &Tensor<S>, steps: u32) -> Tensor<S> {
    // The step size is multiplied into the rates once: k3 is h times a slope, and the others are h/2 times one.
    let (half, whole) = (x / f64::from(steps), x * (2.0 / f64::from(steps)));
    let stage = |y: Tensor<S>, rates: &Tensor<S>| y.padded(&[(1, -1)], 1.0) * rates;
    (0..steps).fold(Tensor::zeros(x.shape()), |y, _| {
        let k1 = stage(y.clone(), &half);
        let k2 = stage(&y + &k1, &half);
        let k3 = stage(&y + &k2, &whole);
        let sum = k2 * 2.0 + k1 + &k3;
        (sum + stage(k3 + &y, &half)) * (1.0 / 3.0) + y
    })
}

fn plain(x: &[f64], steps: u32) -> Vec<f64> {
    let (n, h) = (x.len(), 2.0 / f64::from(steps));
    // The slope at y + step k.
    let slope = |y: &[f64], step: f64, k: &[f64], out: &mut [f64]| {
        out[0] = x[0];
        for (((out, x), y), k) in out[1..].iter_mut().zip(&x[1..]).zip(y).zip(k) {
            *out = x * (y + step * k);
        }
    };
    let [mut y, mut k1, mut k2, mut k3, mut k4] = std::array::from_fn(|_| vec![0.0; n]);
    for _ in 0..steps {
        slope(&y, 0.0, &y, &mut k1);
        slope(&y, h / 2.0, &k1, &mut k2);
        slope(&y, h / 2.0, &k2, &mut k3);
        slope(&y, h, &k3, &mut k4);
        for i in 0..n {
            y[i] += h / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]);
        }
    }
    y
}

pub fn evaluate(function: &str, input: &Value, timer: &mut Timer) -> Result<Value> {
    let Input { x, s } = parse(input)?;
    ensure!(!x.is_empty() && s > 0, "`x` must not be empty, and `s` must be positive");
    match function {
        "primal" => timer.output(|| Ok(plain(&x, s))),
        "gradient" => {
            let x = Array1::from(x);
            Ok(timer.repeat(|| Ok(grad(|x| solve(x, s).at(&[x.len() - 1]), &x)?))?.to_vec().into())
        }
        _ => Err(super::unknown(function)),
    }
}
