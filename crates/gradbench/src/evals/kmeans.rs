//! A Newton direction for the k-means cost, by forward mode over reverse mode on tensors.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::{ArcArray2, Array2, ArrayD, ArrayView2, Axis, Ix2};
use serde::Deserialize;
use serde_json::Value;

use crate::input::{check_shape, matrix, parse, rows, to_rows};
use crate::timer::Timer;

/// Blocks of points keep their distances in cache.
const BLOCK: usize = 512;

#[derive(Deserialize)]
struct Input {
    #[serde(deserialize_with = "matrix")]
    points: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    centroids: ArcArray2<f64>,
}

/// The first of the nearest centroids to each point: the least ‖c‖² − 2 c·p.
fn nearest(centroids: &Tensor<f64>, points: &Tensor<f64>) -> Vec<usize> {
    // Measuring from a centroid keeps data that lie far from the origin from cancelling.
    let origin = centroids.gather(0, &[0]);
    let (centroids, points) = (centroids - &origin, points - &origin);
    let norms = centroids.powi(2).sum_axis(1).reshape(&[centroids.shape()[0], 1]);
    ((centroids * -2.0).matmul(points.t()) + norms).argmin_axis(0).into_raw_vec_and_offset().0
}

fn cost<S: Scalar>(centroids: &Tensor<S>, input: &Input) -> S {
    let fixed = Tensor::constant(&input.centroids);
    let block_cost = |points: ArrayView2<f64>| {
        let points = Tensor::constant(points);
        (centroids.gather(0, &nearest(&fixed, &points)) - Tensor::constant(&points)).powi(2).sum()
    };
    input.points.axis_chunks_iter(Axis(0), BLOCK).map(block_cost).sum()
}

/// The Hessian is diagonal, so its product with ones is that diagonal.
fn direction(input: &Input) -> Result<ArrayD<f64>> {
    let ones = Array2::ones(input.centroids.dim());
    let (gradient, diagonal) =
        jvp(|at| grad(|centroids| cost(centroids, input), at), &input.centroids, &ones)?;
    Ok(gradient / diagonal)
}

fn plain(input: &Input) -> f64 {
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    let least =
        |point| rows(&input.centroids).map(|centroid| distance(point, centroid)).fold(f64::MAX, f64::min);
    rows(&input.points).map(least).sum()
}

pub fn evaluate(function: &str, input: &Value, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    ensure!(!input.points.is_empty() && !input.centroids.is_empty(), "`points` or `centroids` is empty");
    check_shape("centroids", input.centroids.shape(), &[input.centroids.nrows(), input.points.ncols()])?;
    match function {
        "cost" => timer.output(|| Ok(plain(&input))),
        "dir" => Ok(to_rows(&timer.repeat(|| direction(&input))?.into_dimensionality::<Ix2>()?)),
        _ => Err(super::unknown(function)),
    }
}
