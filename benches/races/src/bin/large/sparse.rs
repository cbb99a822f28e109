//! The Brusselator's Jacobian. Every result is checked against the entries worked out on paper.

use dualtape::SparseMatrix;
use dualtape::prelude::*;
use races::{Race, apart, peak_megabytes, table_head};

use crate::brusselator::{entry, point, with_scalars, with_tensors};
use crate::{Outcome, assert_near, least};

fn side_for(unknowns: f64) -> usize {
    (unknowns / 2.0).sqrt().ceil() as usize
}

fn check(x: &[f64], triplets: impl Iterator<Item = (usize, usize, f64)>) {
    let checked = triplets.inspect(|&(row, col, slope)| assert_near(slope, entry(x, row, col)));
    assert_eq!(checked.count(), 6 * x.len());
}

/// The checked entries in one order.
fn entries(x: &[f64], triplets: impl Iterator<Item = (usize, usize, f64)>) -> Vec<f64> {
    let mut triplets = Vec::from_iter(triplets);
    triplets.sort_by_key(|&(row, col, _)| (row, col));
    check(x, triplets.iter().copied());
    triplets.into_iter().map(|(.., slope)| slope).collect()
}

pub fn first_and_prepared() -> Outcome {
    let side = side_for(1e4);
    let grid = &point(side);
    let x = grid.as_slice().expect("the grid is in row-major order");
    let ours = |j: Outcome<SparseMatrix>| entries(x, j.expect("it is valid").triplets());
    let (mut scalars, mut tensors) = (PreparedSparsity::new(), PreparedSparsity::new());
    let mut race = Race { rounds: 30, ..Race::default() };
    race.enter("scalars", "first", || PreparedSparsity::new().jacobian(|x| with_scalars(side, x), x), ours);
    race.enter("scalars", "prepared", move || scalars.jacobian(|x| with_scalars(side, x), x), ours);
    race.enter("tensors", "first", || PreparedSparsity::new().jacobian(with_tensors, grid), ours);
    race.enter("tensors", "prepared", move || tensors.jacobian(with_tensors, grid), ours);
    #[cfg(feature = "echidna")]
    enter_echidna(&mut race, side, x);
    race.run();
    println!("{}", table_head("Tool | First call, ms | Prepared call, ms"));
    for (library, tool) in [
        ("scalars", "dualtape, scalar code"),
        ("tensors", "dualtape, tensors and `padded_mode`"),
        ("echidna", "echidna, the same scalar code"),
    ] {
        let best = |call: &str| race.best(|it| it.library == library && it.method.starts_with(call));
        if let Some((first, prepared)) = best("first").zip(best("prepared")) {
            println!("| {tool} | {:.1} | {:.2} |", first * 1e3, prepared * 1e3);
        }
    }
    Ok(())
}

#[cfg(feature = "echidna")]
fn enter_echidna<'a>(race: &mut Race<'a>, side: usize, x: &'a [f64]) {
    let first = move || echidna::sparse_jacobian(|x| with_scalars(side, x), x);
    let pattern = &*Box::leak(Box::new(first().1));
    let numbers = move |slopes: Vec<f64>| {
        let places = pattern.rows.iter().zip(&pattern.cols);
        entries(x, places.zip(slopes).map(|((&row, &col), slope)| (row as usize, col as usize, slope)))
    };
    race.enter("echidna", "first", move || first().2, numbers);
    for (method, forward, (colors, count)) in [
        ("prepared forward", true, echidna::sparse::column_coloring(pattern)),
        ("prepared reverse", false, echidna::sparse::row_coloring(pattern)),
    ] {
        let (mut tape, _) = echidna::record_multi(|x| with_scalars(side, x), x);
        let prepared = move || tape.sparse_jacobian_with_pattern(x, pattern, &colors, count, forward).1;
        race.enter("echidna", method, prepared, numbers);
    }
}

pub fn each_at_scale() -> Outcome {
    println!("{}", table_head("First call | 10⁵ unknowns, ms | 10⁶ unknowns, ms | Peak, MB"));
    for (form, work) in [
        ("scalars", "The Brusselator's Jacobian, scalar code"),
        ("tensors", "The same with tensors"),
        ("hessian", "Rosenbrock's Hessian"),
    ] {
        let [small, large, peak] = apart(1, &["scale", form])[..] else { panic!("it prints three numbers") };
        println!("| {work} | {:.0} | {:.0} | {peak:.0} |", small * 1e3, large * 1e3);
    }
    Ok(())
}

/// Prints the seconds at both sizes, and the peak memory.
pub fn scale(form: &str) -> Outcome {
    for (unknowns, runs) in [(1e5, 10), (1e6, 3)] {
        let side = side_for(unknowns);
        let grid = point(side);
        let x = grid.as_slice().expect("the grid is in row-major order");
        let (seconds, matrix) = least(runs, || match form {
            "scalars" => PreparedSparsity::new().jacobian(|x| with_scalars(side, x), x),
            "tensors" => PreparedSparsity::new().jacobian(with_tensors, &grid),
            _ => PreparedSparsity::new().hessian(rosenbrock, x),
        })?;
        if form == "hessian" {
            for (row, col, curvature) in matrix.triplets().filter(|(row, col, _)| row != col) {
                assert_near(curvature, -400.0 * x[row.min(col)]);
            }
        } else {
            check(x, matrix.triplets());
        }
        println!("{seconds}");
    }
    println!("{}", peak_megabytes());
    Ok(())
}

fn rosenbrock<S: Scalar>(x: &[S]) -> S {
    x.windows(2).map(|w| 100.0 * (w[1] - w[0] * w[0]).powi(2) + (1.0 - w[0]).powi(2)).sum()
}
