//! The log posterior of a Gaussian mixture. The tuned track is on tensors.

use std::f64::consts::{PI, SQRT_2, TAU};

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::{ArcArray2, Array1, ArrayView2, Axis};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Track, loops, lse};
use crate::input::{check_shape, entries, matrix, parse, rows, to_rows};
use crate::timer::Timer;

/// The entries of a block's largest tensor. Blocks of points keep the work in cache.
const BLOCK_ENTRIES: usize = 1 << 15;

#[derive(Deserialize)]
struct Input {
    d: usize,
    k: usize,
    n: usize,
    m: i32,
    gamma: f64,
    alpha: Vec<f64>,
    #[serde(deserialize_with = "matrix")]
    x: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    mu: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    q: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    l: ArcArray2<f64>,
}

type Parameters<S> = (Tensor<S>, Tensor<S>, Tensor<S>, Tensor<S>);

fn posterior<S: Scalar>((alpha, mu, q, l): &Parameters<S>, input: &Input) -> S {
    let &Input { d, k, n, m, gamma, .. } = input;
    let below: Vec<usize> = (0..d).flat_map(|j| (j + 1..d).map(move |i| i * d + j)).collect();
    let factors = q.exp().matrix_diag(0).reshape(&[k, d * d]).scatter_add(1, &below, l).reshape(&[k, d, d]);
    // Q (x − μ) = [Q, −Qμ] [x; 1], which is one product for all components.
    let shifts = -factors.matmul(mu.reshape(&[k, d, 1]));
    let affine = Tensor::concatenate(2, &[&factors, &shifts]).reshape(&[k * d, d + 1]);
    let log_weights = (alpha + q.sum_axis(1)).reshape(&[k, 1]);
    let likelihood = |points: ArrayView2<f64>| {
        let whitened = affine.matmul(Tensor::constant(points.t()).padded(&[(0, 1), (0, 0)], 1.0));
        let distances = whitened.reshape(&[k, d, points.nrows()]).powi(2).sum_axis(1);
        (&log_weights - distances * 0.5).logsumexp_axis(0).sum()
    };
    let blocks = input.x.axis_chunks_iter(Axis(0), (BLOCK_ENTRIES / (k * d)).max(64));
    let prior = q.sum() * f64::from(m) - factors.powi(2).sum() * (0.5 * gamma * gamma);
    blocks.map(likelihood).sum::<S>() - alpha.logsumexp() * n as f64 + prior + constant_terms(input)
}

fn constant_terms(&Input { d, k, n, m, gamma, .. }: &Input) -> f64 {
    let (dimension, freedom) = (d as f64, d as f64 + f64::from(m) + 1.0);
    let ln_gammas: f64 = (0..d).map(|j| Number::ln_gamma((freedom - j as f64) / 2.0)).sum();
    let ln_multigamma = dimension * (dimension - 1.0) / 4.0 * PI.ln() + ln_gammas;
    k as f64 * (freedom * dimension * (gamma / SQRT_2).ln() - ln_multigamma) - (n * d) as f64 / 2.0 * TAU.ln()
}

/// Splits the flat parameters into alpha, mu, q and l.
fn split<'a, S>(parameters: &'a [S], &Input { d, k, .. }: &Input) -> [&'a [S]; 4] {
    let (alpha, rest) = parameters.split_at(k);
    [alpha, &rest[..k * d], &rest[k * d..2 * k * d], &rest[2 * k * d..]]
}

fn primal<S: Scalar>(parameters: &[S], input: &Input) -> S {
    let (Input { d, k, n, m, gamma, x, .. }, [alpha, mu, q, l]) = (input, split(parameters, input));
    let diagonals: Vec<S> = q.iter().map(|q| q.exp()).collect();
    let log_weights: Vec<S> =
        q.chunks(*d).zip(alpha).map(|(q, &alpha)| alpha + q.iter().sum::<S>()).collect();
    let [mut centred, mut whitened, mut terms] = [*d, *d, *k].map(|len| vec![S::from(0.0); len]);
    let mut likelihood = S::from(0.0);
    for point in rows(x) {
        let mut below = l;
        for (c, (mean, diagonal)) in mu.chunks(*d).zip(diagonals.chunks(*d)).enumerate() {
            for j in 0..*d {
                centred[j] = point[j] - mean[j];
                whitened[j] = diagonal[j] * centred[j];
            }
            for j in 0..*d {
                let column;
                (column, below) = below.split_at(d - j - 1);
                whitened[j + 1..].iter_mut().zip(column).for_each(|(sum, &entry)| *sum += entry * centred[j]);
            }
            terms[c] = log_weights[c] - 0.5 * whitened.iter().map(|&y| y * y).sum::<S>();
        }
        likelihood += lse::primal(&terms);
    }
    let squares: S = diagonals.iter().chain(l).map(|&entry| entry * entry).sum();
    let prior = f64::from(*m) * q.iter().sum::<S>() - 0.5 * gamma * gamma * squares;
    likelihood - *n as f64 * lse::primal(alpha) + prior + constant_terms(input)
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    let Input { d, k, n, .. } = input;
    ensure!(d > 0 && k > 0 && n > 0, "`d`, `k` and `n` must be positive");
    check_shape("x", input.x.shape(), &[n, d])?;
    check_shape("alpha", &[input.alpha.len()], &[k])?;
    check_shape("mu", input.mu.shape(), &[k, d])?;
    check_shape("q", input.q.shape(), &[k, d])?;
    check_shape("l", input.l.shape(), &[k, d * (d - 1) / 2])?;
    let parameters = [&input.alpha, entries(&input.mu), entries(&input.q), entries(&input.l)].concat();
    match (function, track) {
        ("objective", _) => timer.output(|| Ok(primal(&parameters, &input))),
        ("jacobian", Track::Plain) => {
            let gradient = loops::gradient(timer, &parameters, |x| primal(x, &input))?;
            let [alpha, mu, q, l] = split(&gradient, &input);
            let rows = |flat: &[f64]| {
                ArrayView2::from_shape([k, flat.len() / k], flat).map(|matrix| to_rows(&matrix))
            };
            Ok(json!({ "alpha": alpha, "mu": rows(mu)?, "q": rows(q)?, "l": rows(l)? }))
        }
        ("jacobian", Track::Tuned) => {
            let at = (Array1::from(input.alpha.clone()), &input.mu, &input.q, &input.l);
            let (alpha, mu, q, l) = timer.repeat(|| Ok(grad(|at| posterior(at, &input), &at)?))?;
            Ok(json!({ "alpha": alpha.to_vec(), "mu": to_rows(&mu), "q": to_rows(&q), "l": to_rows(&l) }))
        }
        _ => Err(super::unknown(function)),
    }
}
