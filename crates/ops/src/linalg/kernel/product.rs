//! The matrix product: tiny, dense, and with exact zeros that win.

use dualtape_core::limits;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::matrix::{both, by_rows_mut, half, row_slice};
use crate::real::{Real, vectorised};

/// A factor counts as sparse when at most one entry in this many is non-zero.
const SPARSE_SHARE: usize = 32;

/// The terms that one `f32` accumulator may add in sequence.
const SINGLE_RUN: usize = 4096;

/// Writes `left · right` to `out`, row by row. If `strong`, a zero times anything is zero.
#[inline(always)]
pub fn multiply<F: Real>(out: &mut [F], left: MatRef<F>, right: MatRef<F>, strong: bool) {
    let (rows, depth, columns) = (left.nrows(), left.ncols(), right.ncols());
    let tiny = depth <= 4 || rows * depth <= 64;
    match columns {
        _ if out.is_empty() => {}
        1 if tiny => narrow::<F, 1>(out, left, right, strong),
        2 if tiny => narrow::<F, 2>(out, left, right, strong),
        3 if tiny => narrow::<F, 3>(out, left, right, strong),
        4 if tiny => narrow::<F, 4>(out, left, right, strong),
        _ => wide(out, left, right, strong),
    }
}

#[inline(always)]
fn narrow<F: Real, const COLUMNS: usize>(out: &mut [F], left: MatRef<F>, right: MatRef<F>, strong: bool) {
    let mut spoiled = false;
    for (i, row) in (0..left.nrows()).zip(out.as_chunks_mut::<COLUMNS>().0) {
        let mut sums = [F::zero(); COLUMNS];
        for k in 0..left.ncols().min(right.nrows()) {
            let factor = left[(i, k)];
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum += factor * right[(k, j)];
            }
        }
        spoiled |= sums.iter().fold(false, |any, sum| any | sum.is_nan());
        *row = sums;
    }
    if strong && spoiled {
        repair(out, left, right);
    }
}

fn wide<F: Real>(out: &mut [F], left: MatRef<F>, right: MatRef<F>, strong: bool) {
    if size_of::<F>() == 4 && left.ncols() > SINGLE_RUN && in_halves(out, left, right, strong) {
        return;
    }
    if strong && left.ncols() >= SPARSE_SHARE && right.ncols() >= 16 && is_sparse(left) {
        return skip_zeros(out, left, right);
    }
    dense(by_rows_mut(out, left.nrows(), right.ncols()), left, right);
    if strong && has_nan(out) {
        repair(out, left, right);
    }
}

/// Adds the products of the two halves of the inner dimension, if there is room for a second result.
#[inline(never)]
fn in_halves<F: Real>(out: &mut [F], left: MatRef<F>, right: MatRef<F>, strong: bool) -> bool {
    let Ok(mut other) = limits::filled("matmul", out.len(), F::zero()) else { return false };
    let middle = left.ncols() / 2;
    let ((early, late), (upper, lower)) = (left.split_at_col(middle), right.split_at_row(middle));
    wide(out, early, upper, strong);
    wide(&mut other, late, lower, strong);
    out.iter_mut().zip(other).for_each(|(sum, term)| *sum += term);
    true
}

fn dense<F: Real>(out: MatMut<F>, left: MatRef<F>, right: MatRef<F>) {
    if out.ncols() > out.nrows() {
        return dense(out.transpose_mut(), right.transpose(), left.transpose());
    }
    let Some(split) = half(out.nrows(), out.ncols().saturating_mul(left.ncols())) else {
        return matmul(out, Accum::Replace, left, right, F::one(), Par::Seq);
    };
    let ((top, bottom), (upper, lower)) = (out.split_at_row_mut(split), left.split_at_row(split));
    both(|| dense(top, upper, right), || dense(bottom, lower, right));
}

/// Whether any of `values` is NaN.
pub fn has_nan<F: Real>(values: &[F]) -> bool {
    vectorised!(values.iter().fold(false, |any, value| any | value.is_nan()))
}

/// Recomputes each NaN in `out` with products in which a zero wins.
#[cold]
fn repair<F: Real>(out: &mut [F], left: MatRef<F>, right: MatRef<F>) {
    for (i, row) in out.chunks_exact_mut(right.ncols()).enumerate() {
        for (j, entry) in row.iter_mut().enumerate().filter(|(_, entry)| entry.is_nan()) {
            *entry = F::zero();
            for k in 0..left.ncols() {
                *entry += left[(i, k)].strong_times(right[(k, j)]);
                if entry.is_nan() {
                    break;
                }
            }
        }
    }
}

/// Stacked onehot seeds are sparse. A dense matrix is told from its first row.
fn is_sparse<F: Real>(matrix: MatRef<F>) -> bool {
    let mut count = 0;
    (0..matrix.nrows()).all(|i| {
        let Some(row) = row_slice(matrix, i) else { return false };
        count += vectorised!(row.iter().map(|entry| usize::from(!entry.is_zero())).sum::<usize>());
        count * SPARSE_SHARE <= (i + 4).min(matrix.nrows()) * matrix.ncols()
    })
}

fn skip_zeros<F: Real>(out: &mut [F], left: MatRef<F>, right: MatRef<F>) {
    const RUN: usize = 32;
    vectorised!(for (i, sums) in out.chunks_exact_mut(right.ncols()).enumerate() {
        sums.fill(F::zero());
        for (run, factors) in row_slice(left, i).unwrap_or_default().chunks(RUN).enumerate() {
            if factors.iter().fold(true, |all, factor| all & factor.is_zero()) {
                continue;
            }
            for (k, &factor) in (run * RUN..).zip(factors).filter(|(_, factor)| !factor.is_zero()) {
                match row_slice(right, k) {
                    Some(row) => {
                        sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += factor.strong_times(x))
                    }
                    None => (0..sums.len()).for_each(|j| sums[j] += factor.strong_times(right[(k, j)])),
                }
            }
        }
    });
}
