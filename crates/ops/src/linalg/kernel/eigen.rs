//! The symmetric eigenproblem: Householder reduction to a tridiagonal matrix, then shifted QR steps.

use super::matrix::{Matrix, MatrixMut};
use crate::real::{Real, vectorised};

/// The iteration converges cubically, in about two steps for each eigenvalue.
const STEPS_PER_EIGENVALUE: usize = 60;

/// Writes to `out` the eigenvectors as rows, then a row of their eigenvalues, ascending.
///
/// Reads the lower triangle. `work` holds `order + 3` rows. Fails if an entry is not finite.
pub fn decompose<F: Real>(matrix: Matrix<F>, work: &mut [F], out: &mut [F]) -> Result<(), &'static str> {
    let order = matrix.rows();
    let (square, rest) = work.split_at_mut(order * order);
    let (off_diagonal, rest) = rest.split_at_mut(order);
    let (vectors, values) = out.split_at_mut(order * order);
    let entry = |i: usize, j: usize| matrix.at(i.max(j), i.min(j));
    (0..order).for_each(|i| (0..order).for_each(|j| square[i * order + j] = entry(i, j)));
    if !square.iter().all(|entry| entry.is_finite()) {
        return Err("has an entry that is not finite");
    }
    // Scaling by a power of two is exact, and keeps the squares below in range.
    let largest = square.iter().fold(F::min_positive_value(), |largest, entry| largest.max(entry.abs()));
    let scale = F::of(libm::scalbn(1.0, libm::ilogb(largest.into())));
    square.iter_mut().for_each(|entry| *entry /= scale);
    let mut vectors = MatrixMut::new(vectors, order, order);
    let converged = vectorised!({
        tridiagonalise(MatrixMut::new(square, order, order), values, off_diagonal, rest, &mut vectors);
        diagonalise(values, off_diagonal, &mut vectors)
    });
    for k in 0..order {
        let least = (k..order).fold(k, |least, i| if values[i] < values[least] { i } else { least });
        values.swap(k, least);
        values[k] *= scale;
        vectors.swap_rows(k, least);
        fix_sign(vectors.row(k));
    }
    if converged { Ok(()) } else { Err("has eigenvalues that did not converge") }
}

/// Makes the first of the large entries positive. Taking the very largest would let rounding decide ties.
fn fix_sign<F: Real>(vector: &mut [F]) {
    let large = F::of(0.9) * vector.iter().fold(F::zero(), |largest, entry| largest.max(entry.abs()));
    if vector.iter().find(|entry| entry.abs() >= large).is_some_and(|entry| *entry < F::zero()) {
        vector.iter_mut().for_each(|entry| *entry = F::zero() - *entry);
    }
}

#[inline(always)]
fn dot<F: Real>(left: &[F], right: &[F]) -> F {
    let mut lanes = [F::zero(); 16];
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<16>(), right.as_chunks::<16>());
    for (left, right) in left.iter().zip(right) {
        (0..16).for_each(|lane| lanes[lane] = left[lane].mul_add(right[lane], lanes[lane]));
    }
    let rest = left_rest.iter().zip(right_rest).fold(F::zero(), |sum, (&x, &y)| x.mul_add(y, sum));
    if left.is_empty() { rest } else { lanes.iter().fold(rest, |sum, &lane| sum + lane) }
}

#[inline(always)]
fn subtract_multiple<F: Real>(target: &mut [F], factor: F, source: &[F]) {
    target.iter_mut().zip(source).for_each(|(entry, &x)| *entry = x.mul_add(-factor, *entry));
}

/// Finds the tridiagonal T and the orthogonal `basis` with `square` = basisᵀ · T · basis.
#[inline(always)]
fn tridiagonalise<F: Real>(
    mut square: MatrixMut<F>,
    diagonal: &mut [F],
    off_diagonal: &mut [F],
    work: &mut [F],
    basis: &mut MatrixMut<F>,
) {
    let order = square.rows();
    let (weights, image) = work.split_at_mut(order);
    for k in 0..order {
        // Row k keeps the vector v of the reflection I − weight · v vᵀ.
        let (mut done, mut rest) = square.reborrow().split_rows(k + 1);
        diagonal[k] = done.row(k)[k];
        let mirror = &mut done.row(k)[k + 1..];
        let Some((&head, tail)) = mirror.split_first() else { break };
        let tail_square = dot(tail, tail);
        if tail_square < F::min_positive_value() / F::epsilon() {
            (off_diagonal[k], weights[k]) = (head, F::zero());
            continue;
        }
        let length = head.mul_add(head, tail_square).sqrt().copysign(head);
        mirror[0] = head + length;
        (off_diagonal[k], weights[k]) = (-length, (length * mirror[0]).recip());
        let image = &mut image[..mirror.len()];
        for (i, entry) in image.iter_mut().enumerate() {
            *entry = weights[k] * dot(&rest.row(i)[k + 1..], mirror);
        }
        let overlap = weights[k] * F::of(0.5) * dot(image, mirror);
        subtract_multiple(image, overlap, mirror);
        for i in 0..mirror.len() {
            subtract_multiple(&mut rest.row(i)[k + 1..], mirror[i], image);
            subtract_multiple(&mut rest.row(i)[k + 1..], image[i], mirror);
        }
    }
    for i in 0..order {
        let row = basis.row(i);
        row.fill(F::zero());
        row[i] = F::one();
        for k in (0..i).rev() {
            let mirror = &square.row(k)[k + 1..];
            let along = weights[k] * dot(&row[k + 1..], mirror);
            subtract_multiple(&mut row[k + 1..], along, mirror);
        }
    }
}

/// Rotates the off-diagonal away, and the rows of `basis` along with it. Returns whether it converged.
#[inline(always)]
fn diagonalise<F: Real>(diagonal: &mut [F], off: &mut [F], basis: &mut MatrixMut<F>) -> bool {
    let mut last = diagonal.len().saturating_sub(1);
    let floor = F::min_positive_value().sqrt();
    for _ in 0..=STEPS_PER_EIGENVALUE * diagonal.len() {
        let negligible = |k: usize| {
            off[k].abs() <= floor + F::epsilon() * F::of(0.5) * (diagonal[k].abs() + diagonal[k + 1].abs())
        };
        while last > 0 && negligible(last - 1) {
            last -= 1;
        }
        if last == 0 {
            return true;
        }
        let first = (0..last).rev().find(|&k| negligible(k)).map_or(0, |k| k + 1);
        // Wilkinson's shift: the eigenvalue of the last 2 x 2 block that is nearer to its last entry.
        let (gap, link) = ((diagonal[last - 1] - diagonal[last]) * F::of(0.5), off[last - 1]);
        let shift = diagonal[last] - link * (link / (gap + gap.hypot(link).copysign(gap)));
        let (mut kept, mut bulge) = (diagonal[first] - shift, off[first]);
        for k in first..last {
            let length = kept.hypot(bulge);
            let (cos, sin) =
                if length.is_zero() { (F::one(), F::zero()) } else { (kept / length, bulge / length) };
            if k > first {
                off[k - 1] = length;
            }
            let mixed = (diagonal[k + 1] - diagonal[k]) * sin + (cos + cos) * off[k];
            diagonal[k] += sin * mixed;
            diagonal[k + 1] -= sin * mixed;
            off[k] = cos * mixed - off[k];
            if k + 1 < last {
                (kept, bulge) = (off[k], sin * off[k + 1]);
                off[k + 1] *= cos;
            }
            let (mut top, mut bottom) = basis.reborrow().split_rows(k + 1);
            for (x, y) in top.row(k).iter_mut().zip(bottom.row(0)) {
                (*x, *y) = (cos.mul_add(*x, sin * *y), cos.mul_add(*y, -sin * *x));
            }
        }
    }
    false
}
