//! Bundle adjustment: one compiled projection, run on each observation in turn, or on many in vector lanes.

use std::array::from_fn;

use anyhow::Result;
use dualtape::prelude::*;
use dualtape::{Batch, Compiled};
use ndarray::{Array2, ArrayView2, ArrayViewMut3};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Track;
use crate::input::{check_size, parse};
use crate::timer::Timer;

/// An observation's camera, point and weight.
const INPUTS: usize = 11 + 3 + 1;
/// Blocks of observations stay in cache between being gathered and being read.
const BLOCK: usize = 1024;

#[derive(Deserialize)]
struct Input {
    n: usize,
    m: usize,
    p: usize,
    cam: [f64; 11],
    x: [f64; 3],
    w: f64,
    feat: [f64; 2],
}

struct Scene {
    cameras: Vec<[f64; 11]>,
    points: Vec<[f64; 3]>,
    weights: Vec<f64>,
    features: Vec<[f64; 2]>,
    /// The camera and the point of each observation.
    views: Vec<(usize, usize)>,
}

/// A matrix in compressed rows.
#[derive(Serialize)]
struct Sparse {
    rows: Vec<u32>,
    cols: Vec<u32>,
    vals: Vec<f64>,
}

/// Turns `v` about `r` by the angle ‖r‖.
pub fn rotate<S: Scalar>(r: [S; 3], v: [S; 3]) -> [S; 3] {
    let dot = |a: [S; 3], b: [S; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let across = [r[1] * v[2] - r[2] * v[1], r[2] * v[0] - r[0] * v[2], r[0] * v[1] - r[1] * v[0]];
    // Choosing without a branch lets compiled code serve every input.
    let turns = dot(r, r).greater(0.0);
    let square = select(turns, dot(r, r), 1.0);
    let angle = square.sqrt();
    let (cos, sinc) = (select(turns, angle.cos(), 1.0), select(turns, angle.sin() / angle, 1.0));
    let along = dot(r, v) * (1.0 - cos) / square;
    from_fn(|i| v[i] * cos + across[i] * sinc + r[i] * along)
}

fn reprojection<S: Scalar>(camera: &[S], point: &[S], weight: S, feature: &[S]) -> [S; 2] {
    let y = rotate(from_fn(|i| camera[i]), from_fn(|i| point[i] - camera[3 + i]));
    let u = [y[0] / y[2], y[1] / y[2]];
    let s = u[0] * u[0] + u[1] * u[1];
    let zoom = camera[6] * (1.0 + camera[9] * s + camera[10] * s * s);
    from_fn(|i| weight * (zoom * u[i] + camera[7 + i] - feature[i]))
}

fn weight_error<S: Scalar>(weight: S) -> S {
    1.0 - weight * weight
}

fn primal(Scene { cameras, points, weights, features, views }: &Scene) -> (Vec<[f64; 2]>, Vec<f64>) {
    let observations = views.iter().zip(weights).zip(features);
    let errors =
        observations.map(|((&(c, x), &w), feature)| reprojection(&cameras[c], &points[x], w, feature));
    (errors.collect(), weights.iter().copied().map(weight_error).collect())
}

fn flat_reprojection<S: Scalar>(x: &[S], feature: &[S]) -> [S; 2] {
    reprojection(&x[..11], &x[11..14], x[14], feature)
}

/// Compiles on ones, so that the code holds nothing of the input.
fn compile_one() -> Result<Compiled<'static>> {
    let mut projection = compile_with(flat_reprojection, &[1.0; INPUTS][..], &[1.0; 2])?;
    each_in_turn(&mut projection, &[[1.0; INPUTS]], &[[1.0; 2]], &mut [0.0; 2 * INPUTS])?;
    Ok(projection)
}

fn each_in_turn(
    f: &mut Compiled,
    inputs: &[[f64; INPUTS]],
    features: &[[f64; 2]],
    vals: &mut [f64],
) -> Result<()> {
    for ((x, feature), block) in inputs.iter().zip(features).zip(vals.chunks_mut(2 * INPUTS)) {
        f.set_parameters(feature)?;
        f.jacobian_into(x, &mut [0.0; 2], block)?;
    }
    Ok(())
}

/// As [`compile_one`], for many observations at once.
fn compile_many() -> Result<Batch<'static>> {
    let (inputs, features) = (Array2::ones([1, INPUTS]), Array2::ones([1, 2]));
    let rows = Rows::new().points(&inputs).data(&features);
    let mut batch = compile_batch(|x, _, feature| flat_reprojection(x, feature), &rows)?;
    in_lanes(&mut batch, &[[1.0; INPUTS]], &[[1.0; 2]], &mut [0.0; 2 * INPUTS])?;
    Ok(batch)
}

fn in_lanes(f: &mut Batch, inputs: &[[f64; INPUTS]], features: &[[f64; 2]], vals: &mut [f64]) -> Result<()> {
    let mut blocks = ArrayViewMut3::from_shape([inputs.len(), 2, INPUTS], vals)?;
    let (inputs, features) = (ArrayView2::from(inputs), ArrayView2::from(features));
    let rows = Rows::new().points(&inputs).data(&features);
    Ok(f.jacobians_into(&rows, &mut Array2::zeros(features.dim()), &mut blocks)?)
}

/// `differentiate` writes the 2 × 15 Jacobians of some observations, from their inputs and features.
fn jacobian(
    Scene { cameras, points, weights, features, views }: &Scene,
    mut differentiate: impl FnMut(&[[f64; INPUTS]], &[[f64; 2]], &mut [f64]) -> Result<()>,
) -> Result<Sparse> {
    let (p, first_point) = (views.len(), 11 * cameras.len());
    let first_weight = first_point + 3 * points.len();
    let (mut cols, mut vals, mut inputs) =
        (Vec::with_capacity(31 * p), Vec::with_capacity(31 * p), Vec::new());
    for start in (0..p).step_by(BLOCK) {
        let block = start..p.min(start + BLOCK);
        inputs.clear();
        for (i, &(c, x)) in block.clone().zip(&views[block.clone()]) {
            let (mut row, mut columns) = ([weights[i]; INPUTS], [(first_weight + i) as u32; INPUTS]);
            (0..11).for_each(|j| (row[j], columns[j]) = (cameras[c][j], (11 * c + j) as u32));
            (0..3).for_each(|j| {
                (row[11 + j], columns[11 + j]) = (points[x][j], (first_point + 3 * x + j) as u32)
            });
            inputs.push(row);
            cols.extend_from_slice([columns; 2].as_flattened());
        }
        vals.resize(30 * block.end, 0.0);
        differentiate(&inputs, &features[block], &mut vals[30 * start..])?;
    }
    for (i, &weight) in weights.iter().enumerate() {
        cols.push((first_weight + i) as u32);
        vals.push(derivative(weight_error, weight)?);
    }
    let offsets = (0..2 * p).map(|row| row * INPUTS).chain(30 * p..31 * p + 1);
    Ok(Sparse { rows: offsets.map(|offset| offset as u32).collect(), cols, vals })
}

/// The first 30 items and the last.
fn abridged<T: Copy>(items: &[T]) -> Vec<T> {
    items.iter().take(30).chain(items.last()).copied().collect()
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let Input { n, m, p, cam, x, w, feat } = parse(input)?;
    // These bounds also keep every index below 2^32.
    check_size("n", n, 1, 512)?;
    check_size("m", m, 1, 512)?;
    check_size("p", p, if function == "jacobian" { 10 } else { 1 }, 512)?;
    let views = (0..p).map(|i| (i % n, i % m)).collect();
    let scene = Scene {
        cameras: vec![cam; n],
        points: vec![x; m],
        weights: vec![w; p],
        features: vec![feat; p],
        views,
    };
    match function {
        "objective" => {
            let (errors, weight_errors) = timer.repeat(|| Ok(primal(&scene)))?;
            Ok(json!({
                "reproj_error": { "elements": errors[0], "repeated": p },
                "w_err": { "element": weight_errors[0], "repeated": p },
            }))
        }
        "jacobian" => {
            let Sparse { rows, cols, vals } = match track {
                Track::Plain => {
                    let mut f = timer.compile(compile_one)?;
                    timer.repeat(|| {
                        jacobian(&scene, |x, features, vals| each_in_turn(&mut f, x, features, vals))
                    })?
                }
                Track::Tuned => {
                    let mut f = timer.compile(compile_many)?;
                    timer.repeat(|| {
                        jacobian(&scene, |x, features, vals| in_lanes(&mut f, x, features, vals))
                    })?
                }
            };
            Ok(json!(Sparse { rows: abridged(&rows), cols: abridged(&cols), vals: abridged(&vals) }))
        }
        _ => Err(super::unknown(function)),
    }
}
