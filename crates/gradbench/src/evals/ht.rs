//! Residuals between measured points and a skinned hand, on dual numbers with 28 lanes.

use std::array::from_fn;

use anyhow::{Result, ensure};
use dualtape::dot;
use dualtape::prelude::*;
use ndarray::{ArcArray2, s};
use serde::Deserialize;
use serde_json::Value;

use super::Track;
use super::ba::rotate;
use crate::input::{check_shape, matrix, parse, rows, to_rows};
use crate::timer::Timer;

const BONES: usize = 22;

/// A 4×4 matrix, by rows.
type Transform<S> = [[S; 4]; 4];

#[derive(Deserialize)]
struct Input {
    theta: [f64; 26],
    us: Vec<[f64; 2]>,
    data: Data,
}

#[derive(Deserialize)]
struct Data {
    correspondences: Vec<usize>,
    points: Vec<[f64; 3]>,
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    parents: [isize; BONES],
    base_relatives: [Transform<f64>; BONES],
    inverse_base_absolutes: [Transform<f64>; BONES],
    base_positions: Vec<[f64; 4]>,
    #[serde(deserialize_with = "matrix")]
    weights: ArcArray2<f64>,
    triangles: Vec<[usize; 3]>,
    is_mirrored: bool,
}

fn product<S: Scalar, B: Copy + Into<S>>(a: &Transform<S>, b: &Transform<B>) -> Transform<S> {
    from_fn(|i| from_fn(|j| (0..4).map(|k| a[i][k] * b[k][j].into()).sum()))
}

/// Rz(spread) Rx(flex).
fn joint<S: Scalar>([flex, spread]: [S; 2]) -> Transform<S> {
    let ((sin_x, cos_x), (sin_z, cos_z)) = (flex.sin_cos(), spread.sin_cos());
    let [zero, one] = [0.0, 1.0].map(S::from);
    [
        [cos_z, -sin_z * cos_x, sin_z * sin_x, zero],
        [sin_z, cos_z * cos_x, -cos_z * sin_x, zero],
        [zero, sin_x, cos_x, zero],
        [zero, zero, zero, one],
    ]
}

/// The first three rows of each bone's transform.
fn pose<S: Scalar>(theta: &[S], model: &Model) -> Vec<[[S; 4]; 3]> {
    let mut angles = [[S::from(0.0); 2]; BONES];
    for (finger, t) in theta[6..].chunks(4).enumerate() {
        angles[4 * finger + 2] = [t[0], t[1]];
        angles[4 * finger + 3][0] = t[2];
        angles[4 * finger + 4][0] = t[3];
    }
    let mut absolutes: Vec<Transform<S>> = Vec::with_capacity(BONES);
    for (bone, &parent) in model.parents.iter().enumerate() {
        let relative = product(&model.base_relatives[bone].map(|row| row.map(S::from)), &joint(angles[bone]));
        absolutes
            .push(usize::try_from(parent).map_or(relative, |parent| product(&absolutes[parent], &relative)));
    }
    let placed = |(absolute, inverse)| {
        let [x, y, z, _] = product::<S, f64>(absolute, inverse);
        [x, y, z]
    };
    absolutes.iter().zip(&model.inverse_base_absolutes).map(placed).collect()
}

/// Every bone moves every vertex, whatever its weight.
fn skin<S: Scalar>(bones: &[[[S; 4]; 3]], model: &Model) -> Vec<[S; 3]> {
    let mut vertices = vec![[S::from(0.0); 3]; model.base_positions.len()];
    for ((vertex, position), weights) in
        vertices.iter_mut().zip(&model.base_positions).zip(rows(&model.weights))
    {
        for (bone, &weight) in bones.iter().zip(weights) {
            (0..3).for_each(|j| vertex[j] += dot(&bone[j], position) * weight);
        }
    }
    vertices
}

/// As [`skin`], with one sum of products over all the bones for each coordinate.
fn skin_by_dots<S: Scalar>(bones: &[[[S; 4]; 3]], model: &Model) -> Vec<[S; 3]> {
    let lines: [Vec<S>; 3] = from_fn(|j| bones.iter().flat_map(|bone| bone[j]).collect());
    let vertex = |(position, weights): (&[f64; 4], &[f64])| {
        let weighted: [_; BONES] = from_fn(|bone| position.map(|coordinate| coordinate * weights[bone]));
        from_fn(|j| dot(&lines[j], weighted.as_flattened()))
    };
    model.base_positions.iter().zip(rows(&model.weights)).map(vertex).collect()
}

/// Mirrors, turns and shifts the whole hand.
fn place<S: Scalar>(vertices: &mut [[S; 3]], theta: &[S], is_mirrored: bool) {
    let turn = [theta[0], theta[1], theta[2]];
    let turns = turn.iter().map(|r| r * r).sum::<S>().sqrt() >= 1e-4;
    let axes = [[if is_mirrored { -1.0 } else { 1.0 }, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let columns =
        axes.map(|axis| axis.map(S::from)).map(|axis| if turns { rotate(turn, axis) } else { axis });
    let matrix: [[S; 3]; 3] = from_fn(|i| from_fn(|j| columns[j][i]));
    for vertex in vertices {
        *vertex = from_fn(|i| dot(&matrix[i], &vertex[..]) + theta[3 + i]);
    }
}

/// `x` is a shift that is added to every point's (u, v), and then theta. A residual depends on its own
/// point's (u, v) alone, so the Jacobian in `x` holds every derivative that is asked for.
fn residuals<S: Scalar>(x: &[S], Input { us, data, .. }: &Input, track: Track) -> Vec<S> {
    let (shift, theta) = x.split_at(2);
    let bones = pose(theta, &data.model);
    let mut vertices = match track {
        Track::Plain => skin(&bones, &data.model),
        Track::Tuned => skin_by_dots(&bones, &data.model),
    };
    place(&mut vertices, theta, data.model.is_mirrored);
    let pairs = data.points.iter().zip(&data.correspondences);
    if us.is_empty() {
        return pairs
            .flat_map(|(point, &vertex)| [0, 1, 2].map(|j| point[j] - vertices[vertex][j]))
            .collect();
    }
    // For each triangle, the x of its corners, their y and their z.
    let coordinates = |&[a, b, c]: &[usize; 3]| from_fn(|j| [vertices[a][j], vertices[b][j], vertices[c][j]]);
    let triangles: Vec<[[S; 3]; 3]> = data.model.triangles.iter().map(coordinates).collect();
    let mut residuals = Vec::with_capacity(3 * us.len());
    for ((point, &triangle), [u, v]) in pairs.zip(us) {
        let (u, v) = (shift[0] + u, shift[1] + v);
        let shares = [-u, -v, u + v - 1.0];
        residuals.extend((0..3).map(|j| dot(&triangles[triangle][j], &shares) + point[j]));
    }
    residuals
}

fn check(Input { us, data: Data { correspondences, points, model }, .. }: &Input) -> Result<()> {
    let vertices = model.base_positions.len();
    check_shape("weights", model.weights.shape(), &[vertices, BONES])?;
    check_shape("correspondences", &[correspondences.len()], &[points.len()])?;
    ensure!(us.is_empty() || us.len() == points.len(), "`us` must be empty or as long as `points`");
    let is_ordered = (0..).zip(model.parents).all(|(bone, parent)| (-1..bone).contains(&parent));
    ensure!(is_ordered, "each of `parents` must be -1 or an earlier bone");
    ensure!(
        model.triangles.as_flattened().iter().all(|&corner| corner < vertices),
        "`triangles` is out of range"
    );
    let targets = if us.is_empty() { vertices } else { model.triangles.len() };
    ensure!(correspondences.iter().all(|&target| target < targets), "`correspondences` is out of range");
    Ok(())
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    check(&input)?;
    let x: [f64; 28] = from_fn(|i| if i < 2 { 0.0 } else { input.theta[i - 2] });
    match function {
        "objective" => timer.output(|| Ok(residuals(&x, &input, Track::Plain))),
        "jacobian" => {
            let jacobian = timer.repeat(|| Ok(jacfwd(|x| residuals(x, &input, track), &x)?))?;
            Ok(to_rows(&jacobian.slice(s![.., if input.us.is_empty() { 2 } else { 0 }..])))
        }
        _ => Err(super::unknown(function)),
    }
}
