//! The full Jacobian of a reaction-diffusion model, checked and timed beside finite differences.

use std::time::Instant;

use dualtape::prelude::*;
use ndarray::{Array2, Array3, ArrayD, s};

const SIDE: usize = 24;
const UNKNOWNS: usize = 2 * SIDE * SIDE;

/// The five-point Laplacian on a grid that wraps around.
fn laplacian<S: Scalar>(field: &Tensor<S>) -> Tensor<S> {
    let halo = field.padded_mode(&[(1, 1), (1, 1)], PadMode::Wrap);
    let vertical = halo.slice(s![..SIDE, 1..=SIDE]) + halo.slice(s![2.., 1..=SIDE]);
    let horizontal = halo.slice(s![1..=SIDE, ..SIDE]) + halo.slice(s![1..=SIDE, 2..]);
    vertical + horizontal - field * 4.0
}

/// The rates of change of the two species in the Gray-Scott model. The state is `[2, SIDE, SIDE]`.
pub fn gray_scott<S: Scalar>(state: &Tensor<S>) -> Tensor<S> {
    const FEED: f64 = 0.035;
    const KILL: f64 = 0.065;
    let (u, v) = (state.slice(s![0, .., ..]), state.slice(s![1, .., ..]));
    let reaction = &u * &v * &v;
    let du = laplacian(&u) * 0.16 - &reaction - (&u - 1.0) * FEED;
    let dv = laplacian(&v) * 0.08 + &reaction - &v * (FEED + KILL);
    Tensor::stack(0, &[du, dv])
}

/// A spot of the second species in a field of the first.
pub fn spot() -> Array3<f64> {
    Array3::from_shape_fn((2, SIDE, SIDE), |(species, row, column)| {
        let spot = (-((row as f64 - 4.0).powi(2) + (column as f64 - 4.0).powi(2)) / 60.0).exp();
        if species == 0 { 1.0 - 0.5 * spot } else { 0.25 * spot }
    })
}

/// Central differences, one input at a time, with a row for each input.
fn finite_differences(state: &Array3<f64>) -> Array2<f64> {
    const STEP: f64 = 1e-6;
    let mut columns = Array2::zeros((UNKNOWNS, UNKNOWNS));
    for ((index, _), mut column) in state.indexed_iter().zip(columns.rows_mut()) {
        let moved = |step: f64| -> ArrayD<f64> {
            let mut state = state.clone();
            state[index] += step;
            gray_scott::<f64>(&Tensor::constant(state)).value()
        };
        column.assign(&((moved(STEP) - moved(-STEP)) / (2.0 * STEP)).flatten());
    }
    columns
}

/// The result of `work`, and its least time in milliseconds over a few runs.
fn timed<R>(work: impl Fn() -> R) -> (R, f64) {
    let run = |_| {
        let start = Instant::now();
        (work(), start.elapsed().as_secs_f64() * 1e3)
    };
    (0..5).map(run).min_by(|a, b| a.1.total_cmp(&b.1)).expect("it ran")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let state = spot();
    let (result, exact_time) = timed(|| jacobian(gray_scott, &state));
    let full = result?;
    println!("The Jacobian has shape {:?}: the output's axes, then the input's.", full.shape());
    let matrix = full.into_shape_with_order((UNKNOWNS, UNKNOWNS))?;
    println!("\nIts corner, as a {UNKNOWNS} x {UNKNOWNS} matrix:\n{:7.4}", matrix.slice(s![..5, ..5]));

    println!("\nIts pattern, in blocks of 48 x 48:");
    for band in matrix.axis_chunks_iter(ndarray::Axis(0), 48) {
        let blocks = band.axis_chunks_iter(ndarray::Axis(1), 48);
        let marks = blocks.map(|block| if block.iter().any(|&entry| entry != 0.0) { " #" } else { " ." });
        println!("{}", marks.collect::<String>());
    }

    let report = gradcheck(gray_scott, &state)?;
    println!("\n{report}");

    let (columns, estimate_time) = timed(|| finite_differences(&state));
    let gap = (&matrix - &columns.t()).fold(0.0_f64, |gap, entry| gap.max(entry.abs()));
    println!("\njacobian            {exact_time:8.2} ms");
    println!("finite differences  {estimate_time:8.2} ms, off by up to {gap:.1e}");
    if report.passed() { Ok(()) } else { Err("the gradient check failed".into()) }
}
