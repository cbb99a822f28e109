//! The Brusselator's Jacobian. Every result is checked against the entries worked out on paper.

use dualtape::SparseMatrix;
use dualtape::prelude::*;

use crate::brusselator::{entry, point, with_scalars, with_tensors};
use crate::{Outcome, assert_near, least, peak_megabytes};

fn side_for(unknowns: f64) -> usize {
    (unknowns / 2.0).sqrt().ceil() as usize
}

fn check(x: &[f64], triplets: impl Iterator<Item = (usize, usize, f64)>) {
    let checked = triplets.inspect(|&(row, col, slope)| assert_near(slope, entry(x, row, col)));
    assert_eq!(checked.count(), 6 * x.len());
}

pub fn beside_echidna() -> Outcome {
    const RUNS: usize = 60;
    let side = side_for(1e4);
    let grid = point(side);
    let x = grid.as_slice().expect("the grid is in row-major order");
    println!("{} unknowns", x.len());
    let report = |name: &str, seconds: f64, colors: usize| {
        println!("{name:28} {:8.3} ms  {colors} colours", seconds * 1e3)
    };
    let ours = |name: &str, work: &mut dyn FnMut() -> Outcome<SparseMatrix>| {
        let (seconds, j) = least(RUNS, work)?;
        check(x, j.triplets());
        report(name, seconds, j.colors());
        Ok(())
    };
    let mut prepared = PreparedSparsity::new();
    ours("scalars, first", &mut || sparse_jacobian(|x| with_scalars(side, x), x))?;
    ours("scalars, prepared", &mut || prepared.jacobian(|x| with_scalars(side, x), x))?;
    ours("tensors, first", &mut || sparse_jacobian(with_tensors, &grid))?;
    ours("tensors, prepared", &mut || prepared.jacobian(with_tensors, &grid))?;

    let (first, (_, pattern, slopes)) =
        least(RUNS / 4, || Ok(echidna::sparse_jacobian(|x| with_scalars(side, x), x)))?;
    let check_echidna = |slopes: &[f64]| {
        let places = pattern.rows.iter().zip(&pattern.cols);
        check(x, places.zip(slopes).map(|((&row, &col), &slope)| (row as usize, col as usize, slope)));
    };
    check_echidna(&slopes);
    let (columns, rows) =
        (echidna::sparse::column_coloring(&pattern), echidna::sparse::row_coloring(&pattern));
    report("echidna, first", first, columns.1.min(rows.1) as usize);
    let (mut tape, _) = echidna::record_multi(|x| with_scalars(side, x), x);
    for (name, forward, (colors, count)) in
        [("echidna, prepared forward", true, columns), ("echidna, prepared reverse", false, rows)]
    {
        let (seconds, (_, slopes)) =
            least(RUNS, || Ok(tape.sparse_jacobian_with_pattern(x, &pattern, &colors, count, forward)))?;
        check_echidna(&slopes);
        report(name, seconds, count as usize);
    }
    Ok(())
}

pub fn scale(form: &str) -> Outcome {
    let mut times = Vec::new();
    for (unknowns, runs) in [(1e5, 10), (1e6, 3)] {
        let side = side_for(unknowns);
        let grid = point(side);
        let x = grid.as_slice().expect("the grid is in row-major order");
        let (seconds, matrix) = least(runs, || match form {
            "scalars" => sparse_jacobian(|x| with_scalars(side, x), x),
            "tensors" => sparse_jacobian(with_tensors, &grid),
            _ => sparse_hessian(rosenbrock, x),
        })?;
        if form == "hessian" {
            for (row, col, curvature) in matrix.triplets().filter(|(row, col, _)| row != col) {
                assert_near(curvature, -400.0 * x[row.min(col)]);
            }
        } else {
            check(x, matrix.triplets());
        }
        let (colors, peak) = (matrix.colors(), peak_megabytes());
        println!("{:8} unknowns {:8.1} ms  {colors} colours  peak {peak:.0} MB", x.len(), seconds * 1e3);
        times.push(seconds);
    }
    println!("ratio {:.1}", times[1] / times[0]);
    Ok(())
}

fn rosenbrock<S: Scalar>(x: &[S]) -> S {
    x.windows(2).map(|w| 100.0 * (w[1] - w[0] * w[0]).powi(2) + (1.0 - w[0]).powi(2)).sum()
}
