//! Powers of two for the rows and columns of a matrix, under which the largest entry of a column is a good pivot.
//!
//! Scaling each row by its largest entry is not enough: one huge column would hide the rest of every row that
//! meets it. So the powers bring all entries below 2, and one in each row and column to at least 1. They are the
//! prices of the assignment of rows to columns that has the largest product (Olschowka and Neumaier, 1996),
//! moved so that the assigned entries stand out.

use faer::MatRef;
use smallvec::{SmallVec, smallvec};

use crate::real::Real;

type List<T> = SmallVec<[T; 16]>;

const FAR: i32 = i32::MAX;
const MOST_SWEEPS: usize = 16;
/// The bits by which an assigned entry is made to stand out where nothing opposes that.
const LEAD: i32 = 2;

/// The exponent of a number that is finite and not zero.
pub fn exponent<F: Real>(value: F) -> Option<i32> {
    (!value.is_zero() && value.is_finite()).then(|| libm::ilogb(value.into()))
}

/// `value` · 2^`exponent`.
pub fn shifted<F: Real>(value: F, exponent: i32) -> F {
    F::of(libm::scalbn(value.into(), exponent))
}

/// Halfway between the least and the greatest.
pub fn middle(exponents: impl Iterator<Item = i32>) -> i32 {
    let ends = exponents.map(|exponent| (exponent, exponent)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    ends.map_or(0, |(least, greatest)| least.midpoint(greatest))
}

/// Writes the exponents of the rows, and then those of the columns.
///
/// Along a chain of rows the prices can grow without bound. If they spread beyond ±`limit`, the largest entries decide.
pub fn balance<F: Real>(matrix: MatRef<F>, limit: i32, out: &mut [F]) {
    let order = matrix.nrows();
    let cost = |i: usize, j: usize| exponent(matrix[(i, j)]).map(|exponent| -exponent);
    let rows: List<i32> =
        (0..order).map(|i| (0..order).filter_map(|j| cost(i, j)).min().unwrap_or(0)).collect();
    let least = |j| (0..order).filter_map(|i| Some(cost(i, j)? - rows[i])).min().unwrap_or(0);
    let columns: List<i32> = (0..order).map(least).collect();

    let mut assigned =
        Assignment { rows: rows.clone(), columns: columns.clone(), owners: smallvec![None; order] };
    (0..order).for_each(|row| assigned.add(row, cost));
    for _ in 0..MOST_SWEEPS {
        if (0..order).filter(|&column| assigned.even_out(column, cost)).count() == 0 {
            break;
        }
    }
    let in_range = [&assigned.rows, &assigned.columns].iter().all(|prices| {
        let middle = middle(prices.iter().copied());
        prices.iter().all(|price| price - middle <= limit)
    });
    let (rows, columns) = if in_range { (assigned.rows, assigned.columns) } else { (rows, columns) };
    out.iter_mut().zip(rows.iter().chain(&columns)).for_each(|(out, &price)| *out = F::of(price.into()));
}

/// Invariant: no cost is below the prices of its row and column together, and that of an assigned pair equals them.
struct Assignment {
    rows: List<i32>,
    columns: List<i32>,
    /// The row of each column.
    owners: List<Option<usize>>,
}

impl Assignment {
    /// Gives `start` a column by the cheapest chain of moves. If there is none, the zeros make the matrix singular.
    fn add(&mut self, start: usize, cost: impl Fn(usize, usize) -> Option<i32>) {
        let order = self.rows.len();
        let mut distances: List<i32> = smallvec![FAR; order];
        let mut previous: List<Option<usize>> = smallvec![None; order];
        let mut open: List<usize> = (0..order).collect();
        let mut closed = List::new();
        let (mut row, mut last, mut length) = (start, None, 0);
        loop {
            for &j in &open {
                let distance =
                    cost(row, j).map_or(FAR, |cost| length + cost - self.rows[row] - self.columns[j]);
                if distance < distances[j] {
                    (distances[j], previous[j]) = (distance, last);
                }
            }
            let nearest =
                (0..open.len()).min_by_key(|&k| (distances[open[k]], self.owners[open[k]].is_some()));
            let Some(nearest) = nearest.filter(|&k| distances[open[k]] < FAR) else { return };
            let column = open.swap_remove(nearest);
            (last, length) = (Some(column), distances[column]);
            let Some(owner) = self.owners[column] else { break };
            closed.push((owner, column));
            row = owner;
        }
        self.rows[start] += length;
        for (owner, column) in closed {
            self.rows[owner] += length - distances[column];
            self.columns[column] -= length - distances[column];
        }
        while let Some(column) = last {
            last = previous[column];
            self.owners[column] = last.map_or(Some(start), |before| self.owners[before]);
        }
    }

    /// Trades price between a column and its row, until the largest of their other entries are alike. Returns
    /// whether anything moved.
    fn even_out(&mut self, column: usize, cost: impl Fn(usize, usize) -> Option<i32>) -> bool {
        let (Some(row), order) = (self.owners[column], self.rows.len()) else { return false };
        let slack = |i: usize, j: usize| Some(cost(i, j)? - self.rows[i] - self.columns[j]);
        let across = (0..order).filter(|&j| j != column).filter_map(|j| slack(row, j)).min();
        let down = (0..order).filter(|&i| i != row).filter_map(|i| slack(i, column)).min();
        let shift = match (across, down) {
            (Some(across), Some(down)) => (across - down) / 2,
            (Some(across), None) => across - LEAD,
            (None, Some(down)) => LEAD - down,
            (None, None) => 0,
        };
        self.rows[row] += shift;
        self.columns[column] -= shift;
        shift != 0
    }
}
