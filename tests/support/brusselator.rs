//! The 2-D Brusselator on a periodic grid: two species, each with a five-point stencil.

use std::ops::{Add, Mul, Sub};

use dualtape::prelude::*;
use ndarray::{Array3, s};

const FEED: f64 = 1.0;
const RATE: f64 = 3.4;
const DIFFUSION: f64 = 10.0;

/// Positive concentrations, `[species, side, side]`.
pub fn point(side: usize) -> Array3<f64> {
    Array3::from_shape_fn((2, side, side), |(k, i, j)| 1.5 + ((k + 3 * i + 7 * j) as f64).sin())
}

/// The rates of change, entry by entry. The bounds admit other libraries' numbers too.
pub fn with_scalars<T>(side: usize, x: &[T]) -> Vec<T>
where
    T: Copy
        + Add<Output = T>
        + Sub<Output = T>
        + Mul<Output = T>
        + Add<f64, Output = T>
        + Mul<f64, Output = T>,
{
    let (u, v) = x.split_at(side * side);
    let mut rates = x.to_vec();
    let neighbors = |k: usize| [if k == 0 { side } else { k } - 1, if k + 1 == side { 0 } else { k + 1 }];
    for i in 0..side {
        let [up, down] = neighbors(i);
        for j in 0..side {
            let ([left, right], cell) = (neighbors(j), i * side + j);
            let diffusion = |w: &[T]| {
                let around = w[up * side + j] + w[down * side + j] + w[i * side + left] + w[i * side + right];
                (around - w[cell] * 4.0) * DIFFUSION
            };
            let reaction = u[cell] * u[cell] * v[cell] - u[cell] * RATE;
            rates[cell] = diffusion(u) + reaction - u[cell] + FEED;
            rates[side * side + cell] = diffusion(v) - reaction;
        }
    }
    rates
}

/// The same rates from array operations.
#[allow(clippy::reversed_empty_ranges)] // In a slice, a negative end counts from the back.
pub fn with_tensors<S: Scalar>(x: &Tensor<S>) -> Tensor<S> {
    let halo = x.padded_mode(&[(0, 0), (1, 1), (1, 1)], PadMode::Wrap);
    let around = halo.slice(s![.., ..-2, 1..-1])
        + halo.slice(s![.., 2.., 1..-1])
        + halo.slice(s![.., 1..-1, ..-2])
        + halo.slice(s![.., 1..-1, 2..]);
    let (u, v) = (x.slice(s![0, .., ..]), x.slice(s![1, .., ..]));
    let reaction = &u * &u * v - &u * RATE;
    (around - x * 4.0) * DIFFUSION + Tensor::stack(0, &[&reaction - u + FEED, -reaction])
}

/// The Jacobian's entry at a place of its pattern, worked out on paper for a side of at least 3.
pub fn entry(x: &[f64], row: usize, col: usize) -> f64 {
    let cells = x.len() / 2;
    let (u, v) = (x[row % cells], x[cells + row % cells]);
    match (row % cells == col % cells, row < cells, col < cells) {
        (false, ..) => DIFFUSION,
        (true, true, true) => 2.0 * u * v - RATE - 1.0 - 4.0 * DIFFUSION,
        (true, true, false) => u * u,
        (true, false, true) => RATE - 2.0 * u * v,
        (true, false, false) => -u * u - 4.0 * DIFFUSION,
    }
}
