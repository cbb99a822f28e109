//! Gaussian elimination. The factors L and U share one square, and rows of swaps follow it.

use super::matrix::{Matrix, MatrixMut};
use super::triangular::{Triangular, half};
use crate::real::{Real, vectorised};

/// Step k of the elimination swapped row, or column, k with the one whose index is `swaps[k]`.
#[derive(Clone, Copy)]
pub struct Swaps<'a, F>(pub Matrix<'a, F>);

impl<F: Real> Swaps<'_, F> {
    pub fn pairs(self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        (0..self.0.columns())
            .map(move |k| (k, self.0.at(0, k).to_usize().unwrap_or(k)))
            .filter(|(k, to)| k != to)
    }
}

/// Factors the square at the start of `packed` with row pivoting, and writes the swaps in the next row.
pub fn factor<F: Real>(packed: &mut [F], order: usize) {
    let (square, swaps) = packed.split_at_mut(order * order);
    factor_columns(MatrixMut::new(square, order, order), 0, order, swaps);
}

/// Eliminates under the diagonal in the columns `start..end`. Rows are swapped over their whole length.
fn factor_columns<F: Real>(mut square: MatrixMut<F>, start: usize, end: usize, swaps: &mut [F]) {
    let order = square.rows();
    if end - start <= 8 {
        for (k, swap) in (start..).zip(&mut swaps[start..end]) {
            let column = square.view().t();
            let larger = |best: (usize, F), i| match column.at(k, i).abs() {
                size if size > best.1 || size.is_nan() => (i, size),
                _ => best,
            };
            let (row, _) = (k..order).fold((k, F::zero()), larger);
            *swap = F::of(row as f64);
            square.swap_rows(k, row);
            eliminate(square.reborrow(), k, end);
        }
        return;
    }
    let split = start + half(end - start);
    factor_columns(square.reborrow(), start, split, swaps);
    let panel = square.reborrow().split_rows(start).1.split_columns(end).0.split_columns(start).1;
    let (top, bottom) = panel.split_rows(split - start);
    let (corner, mut edge) = top.split_columns(split - start);
    let (below, mut rest) = bottom.split_columns(split - start);
    Triangular::lower(corner.view()).with_unit_diagonal().solve(edge.reborrow());
    rest.subtract_product(below.view(), edge.view());
    factor_columns(square, split, end, swaps);
}

/// One step of elimination, in the columns before `end`. Under a zero pivot there is nothing to eliminate.
#[inline(always)]
fn eliminate<F: Real>(square: MatrixMut<F>, k: usize, end: usize) {
    let (mut done, mut rest) = square.split_rows(k + 1);
    let pivot_row = &done.row(k)[k..end];
    if pivot_row[0].is_zero() {
        return;
    }
    for i in 0..rest.rows() {
        let row = &mut rest.row(i)[k..end];
        let multiplier = row[0] / pivot_row[0];
        row[0] = multiplier;
        row[1..].iter_mut().zip(&pivot_row[1..]).for_each(|(entry, &x)| *entry -= multiplier * x);
    }
}

/// As [`factor`], taking the largest remaining entry as each pivot. The column swaps fill one more row.
pub fn factor_completely<F: Real>(packed: &mut [F], order: usize) {
    let (square, swaps) = packed.split_at_mut(order * order);
    let mut square = MatrixMut::new(square, order, order);
    vectorised!(for k in 0..order {
        let (mut row, mut column, mut largest) = (k, k, F::zero());
        for i in k..order {
            let entries = &square.row(i)[k..];
            if entries.iter().fold(false, |any, entry| any | (entry.abs() > largest)) {
                for (j, entry) in (k..).zip(entries) {
                    if entry.abs() > largest {
                        (row, column, largest) = (i, j, entry.abs());
                    }
                }
            }
        }
        (swaps[k], swaps[order + k]) = (F::of(row as f64), F::of(column as f64));
        square.swap_rows(k, row);
        (0..order).for_each(|i| square.row(i).swap(k, column));
        eliminate(square.reborrow(), k, order);
    });
}

/// The first pivot that is zero, or no larger than the rounding of the terms that cancelled in it.
///
/// Unlike a bound on the ratio of the pivots, this accepts a matrix that is only badly scaled.
pub fn vanishing_pivot<F: Real>(packed: Matrix<F>) -> Option<usize> {
    (0..packed.columns()).find(|&k| {
        let terms = (0..k).map(|j| (packed.at(k, j) * packed.at(j, k)).abs());
        let noise = terms.fold(F::zero(), |sum, term| sum + F::rounding() * term);
        packed.at(k, k).abs() <= noise && noise.is_finite()
    })
}

/// Replaces `sides` by A⁻¹ · `sides`, or by A⁻ᵀ · `sides`, for the A that [`factor`] packed.
pub fn solve<F: Real>(packed: Matrix<F>, transposed: bool, strong: bool, mut sides: MatrixMut<F>) {
    let order = packed.columns();
    let square = packed.block(0..order, 0..order);
    let swaps = Swaps(packed.block(order..order + 1, 0..order));
    let (lower, upper) = (Triangular::lower(square).with_unit_diagonal(), Triangular::upper(square));
    if transposed {
        upper.t().solve_if(strong, sides.reborrow());
        lower.t().solve_if(strong, sides.reborrow());
        swaps.pairs().rev().for_each(|(k, to)| sides.swap_rows(k, to));
    } else {
        swaps.pairs().for_each(|(k, to)| sides.swap_rows(k, to));
        lower.solve_if(strong, sides.reborrow());
        upper.solve_if(strong, sides);
    }
}
