//! A Newton direction for the k-means cost, by forward mode over reverse mode. The tuned track is on tensors.

use anyhow::{Result, ensure};
use dualtape::Compiled;
use dualtape::prelude::*;
use ndarray::{ArcArray2, Array2, ArrayD, ArrayView2, Axis, Ix2};
use serde::Deserialize;
use serde_json::Value;

use super::{Track, loops};
use crate::input::{check_shape, entries, matrix, parse, rows, to_rows};
use crate::timer::Timer;

/// Blocks of points keep their distances in cache.
const BLOCK: usize = 256;

#[derive(Deserialize)]
struct Input {
    #[serde(deserialize_with = "matrix")]
    points: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    centroids: ArcArray2<f64>,
}

/// By ‖c‖² − 2 c·p + ‖p‖², which is one product for a block of points.
fn cost<S: Scalar>(centroids: &Tensor<S>, input: &Input) -> S {
    // Measuring from a centroid keeps data that lie far from the origin from cancelling.
    let origin = Tensor::<f64>::constant(input.centroids.row(0));
    let centroids = centroids - Tensor::constant(&origin);
    let norms = centroids.powi(2).sum_axis(1).reshape(&[input.centroids.nrows(), 1]);
    let affine = Tensor::concatenate(1, &[&(centroids * -2.0), &norms]);
    let block_cost = |points: ArrayView2<f64>| {
        let (count, points) = (points.nrows(), Tensor::<f64>::constant(points) - &origin);
        let distances = affine.matmul(Tensor::constant(&points.t().padded(&[(0, 1), (0, 0)], 1.0)));
        // `min_axis` would share a tie, which the suite gives to the first.
        let least: Vec<usize> =
            distances.argmin_axis(0).iter().zip(0..).map(|(j, i)| j * count + i).collect();
        distances.reshape(&[distances.len()]).gather(0, &least).sum() + points.powi(2).sum()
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

fn primal<S: Scalar>(centroids: &[S], points: &ArcArray2<f64>) -> S {
    let mut cost = S::from(0.0);
    for point in rows(points) {
        let mut least = S::from(f64::INFINITY);
        for centroid in centroids.chunks_exact(point.len()) {
            let differences = point.iter().zip(centroid).map(|(&p, &c)| p - c);
            let distance: S = differences.map(|difference| difference * difference).sum();
            // `min` would share a tie, which the suite gives to the first.
            least = select(distance.less(least), distance, least);
        }
        cost += least;
    }
    cost
}

fn compiled_direction(cost: &mut Compiled, centroids: &[f64]) -> Result<Vec<f64>> {
    let [ones, mut gradient, mut diagonal] = [1.0, 0.0, 0.0].map(|entry| vec![entry; centroids.len()]);
    cost.hvp_into(centroids, &ones, &mut gradient, &mut diagonal)?;
    Ok(gradient.iter().zip(diagonal).map(|(slope, curvature)| slope / curvature).collect())
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    ensure!(!input.points.is_empty() && !input.centroids.is_empty(), "`points` or `centroids` is empty");
    check_shape("centroids", input.centroids.shape(), &[input.centroids.nrows(), input.points.ncols()])?;
    let centroids = entries(&input.centroids);
    match (function, track) {
        ("cost", _) => timer.output(|| Ok(primal(centroids, &input.points))),
        ("dir", Track::Plain) => {
            let build = |x: &[f64]| compile(|x| primal(x, &input.points), x);
            let direction = loops::time(timer, centroids, build, compiled_direction)?;
            Ok(direction.chunks(input.points.ncols()).collect())
        }
        ("dir", Track::Tuned) => {
            Ok(to_rows(&timer.repeat(|| direction(&input))?.into_dimensionality::<Ix2>()?))
        }
        _ => Err(super::unknown(function)),
    }
}
