//! Gauss-Newton on a graph of poses in space, with a compiled sparse Jacobian. Needs the feature `compile`.
//!
//! A robot climbs a helix. It measures each pose from the one before, and from the one a lap below. The argument
//! is the number of poses, 2,500 by default; use `--release` for that many.

use std::f64::consts::TAU;
use std::time::Instant;

use dualtape::geometry::{Pose, Rotation};
use dualtape::ndarray::Array2;
use dualtape::prelude::*;
use dualtape::{Error, SparseMatrix};

const LAP: usize = 20;
/// The standard deviation of each entry of a measurement.
const NOISE: f64 = 0.01;
/// No residual joins unknowns that are this far apart.
const BAND: usize = 6 * (LAP + 1);

struct Edge {
    from: usize,
    to: usize,
    measured: Pose,
}

fn on_helix(index: usize) -> Pose {
    let angle = TAU * index as f64 / LAP as f64;
    let rotation = Rotation::exp([0.0, 0.0, angle]) * Rotation::exp([0.3 * angle.sin(), 0.0, 0.0]);
    Pose::new(rotation, [3.0 * angle.cos(), 3.0 * angle.sin(), 0.1 * angle])
}

fn measure(poses: usize) -> Vec<Edge> {
    let mut rng = fastrand::Rng::with_seed(1);
    let pairs = (1..poses).map(|to| (to - 1, to)).chain((LAP..poses).map(|to| (to - LAP, to)));
    let edge = |(from, to)| {
        let noise = Pose::exp([(); 6].map(|()| NOISE * 12_f64.sqrt() * (rng.f64() - 0.5)));
        Edge { from, to, measured: on_helix(from).inverse() * on_helix(to) * noise }
    };
    pairs.map(edge).collect()
}

fn numbers(pose: &Pose) -> impl Iterator<Item = f64> + use<> {
    pose.rotation().quaternion().into_iter().chain(pose.translation())
}

/// The misfit of each edge after a step from each estimate. Every Jacobian is taken at steps of zero.
fn residuals<S: Scalar>(edges: &[Edge], steps: &[S], estimates: &[S]) -> Vec<S> {
    let stepped = |(&[w, x, y, z, translation @ ..], &step): (&[S; 7], &[S; 6])| {
        Pose::new(Rotation::from_quaternion([w, x, y, z]), translation) * Pose::exp(step)
    };
    let poses: Vec<Pose<S>> = estimates.as_chunks().0.iter().zip(steps.as_chunks().0).map(stepped).collect();
    let misfit = |edge: &Edge| ((poses[edge.from] * edge.measured.cast()).inverse() * poses[edge.to]).log();
    // The last six hold the first pose in place.
    edges.iter().flat_map(misfit).chain(steps[..6].iter().copied()).collect()
}

/// The step that minimises |J step + misfit|, by Cholesky's method on the band of JᵀJ.
fn solve(jacobian: &SparseMatrix, misfit: &[f64]) -> Vec<f64> {
    let unknowns = jacobian.ncols();
    // Entry (i, k) is that of row i + k and column i.
    let (mut band, mut step) = (Array2::<f64>::zeros((unknowns, BAND)), vec![0.0; unknowns]);
    for row in jacobian.triplets().collect::<Vec<_>>().chunk_by(|a, b| a.0 == b.0) {
        for (position, &(residual, i, slope)) in row.iter().enumerate() {
            step[i] -= slope * misfit[residual];
            row[position..].iter().for_each(|&(_, j, other)| band[[i, j - i]] += slope * other);
        }
    }
    let columns = band.as_slice_mut().expect("it is contiguous").as_chunks_mut::<BAND>().0;
    for i in 0..unknowns {
        let pivot = columns[i][0].sqrt();
        let column = columns[i].map(|entry| entry / pivot);
        (columns[i], step[i]) = (column, step[i] / pivot);
        for k in 1..BAND.min(unknowns - i) {
            step[i + k] -= column[k] * step[i];
            columns[i + k].iter_mut().zip(&column[k..]).for_each(|(entry, own)| *entry -= column[k] * own);
        }
    }
    for i in (0..unknowns).rev() {
        let known: f64 = columns[i][1..].iter().zip(&step[i + 1..]).map(|(entry, step)| entry * step).sum();
        step[i] = (step[i] - known) / columns[i][0];
    }
    step
}

/// The best poses, and their reduced chi-squared. That is near 1, since each closed loop leaves six squares of noise.
fn optimise(poses: usize) -> Result<(Vec<Pose>, f64), Error> {
    let edges = measure(poses);
    // Dead reckoning is the first estimate.
    let mut estimates = vec![on_helix(0)];
    edges[..poses - 1].iter().for_each(|edge| estimates.push(estimates[edge.from] * edge.measured));

    let flat = |estimates: &[Pose]| estimates.iter().flat_map(numbers).collect::<Vec<_>>();
    let zeros = vec![0.0; 6 * poses];
    let mut graph =
        compile_with(|steps, estimates| residuals(&edges, steps, estimates), &zeros, &flat(&estimates))?;
    let (mut misfit, mut jacobian) = (vec![0.0; 6 * edges.len() + 6], SparseMatrix::default());
    let mut before = f64::INFINITY;
    for iteration in 0..30 {
        let start = Instant::now();
        graph.sparse_jacobian_into(&zeros, &mut misfit, &mut jacobian)?;
        let cost = dualtape::dot(&misfit, &misfit) / (NOISE * NOISE * (6 * (poses - LAP)) as f64);
        println!("iteration {iteration}: reduced chi-squared {cost:.8}, Jacobian in {:.1?}", start.elapsed());
        if (before - cost).abs() < 1e-9 * cost {
            let (rows, columns, entries) = (jacobian.nrows(), jacobian.ncols(), jacobian.nnz());
            println!("{poses} poses, a {rows} x {columns} Jacobian of {entries} entries\n{}", graph.report());
            assert_eq!(graph.stats().traces(), 1, "one trace serves every estimate");
            return Ok((estimates, cost));
        }
        before = cost;
        for (estimate, &step) in estimates.iter_mut().zip(solve(&jacobian, &misfit).as_chunks().0) {
            *estimate = *estimate * Pose::exp(step);
        }
        graph.set_parameters(&flat(&estimates))?;
    }
    Err(Error::user("Gauss-Newton did not converge"))
}

fn main() -> Result<(), Error> {
    let poses: usize = std::env::args().nth(1).map_or(Ok(2500), |text| text.parse()).map_err(Error::user)?;
    if poses <= LAP {
        return Err(Error::user(format!("it takes more than {LAP} poses to close a loop")));
    }
    let (estimates, cost) = optimise(poses)?;
    println!("reduced chi-squared {cost:.4}; the last pose is at {:.3?}", estimates[poses - 1].translation());
    Ok(())
}

#[test]
fn it_converges_to_the_level_of_the_noise() -> Result<(), Error> {
    // With 480 degrees of freedom, the standard deviation is about 0.06.
    assert!((optimise(100)?.1 - 1.0).abs() < 0.2);
    Ok(())
}
