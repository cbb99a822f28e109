//! Forward and back substitution.

use super::matrix::{Matrix, MatrixMut};
use crate::real::{Real, vectorised};

/// The order up to which substitution beats splitting.
const LEAF: usize = 16;

/// One triangle of a square matrix. The other is never read, and nor is a unit diagonal.
#[derive(Clone, Copy)]
pub struct Triangular<'a, F> {
    matrix: Matrix<'a, F>,
    lower: bool,
    unit: bool,
}

/// Where to split `order` rows, so that the blocks suit the vector width.
pub fn half(order: usize) -> usize {
    (order / 2).next_multiple_of(8)
}

impl<'a, F: Real> Triangular<'a, F> {
    pub fn lower(matrix: Matrix<'a, F>) -> Self {
        Self { matrix, lower: true, unit: false }
    }

    pub fn upper(matrix: Matrix<'a, F>) -> Self {
        Self { matrix, lower: false, unit: false }
    }

    pub fn with_unit_diagonal(self) -> Self {
        Self { unit: true, ..self }
    }

    pub fn t(self) -> Self {
        Self { matrix: self.matrix.t(), lower: !self.lower, ..self }
    }

    /// Replaces `sides` by `self⁻¹ · sides`.
    pub fn solve(self, mut sides: MatrixMut<F>) {
        let order = sides.rows();
        if order <= LEAF {
            return vectorised!({
                let done = self.substitute::<32>(&mut sides, 0);
                let done = self.substitute::<8>(&mut sides, done);
                self.substitute::<1>(&mut sides, done);
            });
        }
        let split = half(order);
        let (top, bottom) = sides.split_rows(split);
        let (top, bottom) = ((top, 0..split), (bottom, split..order));
        let ((mut early, first), (mut late, second)) = if self.lower { (top, bottom) } else { (bottom, top) };
        Self { matrix: self.matrix.block(first.clone(), first.clone()), ..self }.solve(early.reborrow());
        late.subtract_product(self.matrix.block(second.clone(), first), early.view());
        Self { matrix: self.matrix.block(second.clone(), second), ..self }.solve(late);
    }

    /// Solves `WIDTH` columns at a time, from `start` on. Returns the first column left over.
    #[inline(always)]
    fn substitute<const WIDTH: usize>(self, sides: &mut MatrixMut<F>, mut start: usize) -> usize {
        let order = sides.rows();
        while start + WIDTH <= sides.columns() {
            for step in 0..order {
                let i = if self.lower { step } else { order - 1 - step };
                let mut rest = [F::zero(); WIDTH];
                rest.copy_from_slice(&sides.row(i)[start..start + WIDTH]);
                for k in if self.lower { 0..i } else { i + 1..order } {
                    let (factor, known) = (-self.matrix.at(i, k), &sides.row(k)[start..start + WIDTH]);
                    (0..WIDTH).for_each(|j| rest[j] = factor.mul_add(known[j], rest[j]));
                }
                if !self.unit {
                    let pivot = self.matrix.at(i, i);
                    rest.iter_mut().for_each(|entry| *entry /= pivot);
                }
                sides.row(i)[start..start + WIDTH].copy_from_slice(&rest);
            }
            start += WIDTH;
        }
        start
    }

    /// As [`Self::solve`], with products in which a zero wins.
    #[cold]
    pub fn solve_strongly(self, mut sides: MatrixMut<F>) {
        let order = sides.rows();
        for step in 0..order {
            let i = if self.lower { step } else { order - 1 - step };
            let (mut above, rest) = sides.reborrow().split_rows(i);
            let (mut own, mut below) = rest.split_rows(1);
            let (known, first) = if self.lower { (&mut above, 0) } else { (&mut below, i + 1) };
            for k in 0..known.rows() {
                let factor = self.matrix.at(i, first + k);
                own.row(0)
                    .iter_mut()
                    .zip(known.row(k))
                    .for_each(|(rest, x)| *rest -= factor.strong_times(*x));
            }
            if !self.unit {
                let pivot = self.matrix.at(i, i);
                own.row(0).iter_mut().filter(|rest| !rest.is_zero()).for_each(|rest| *rest /= pivot);
            }
        }
    }

    /// [`Self::solve_strongly`] if `strong`, and otherwise [`Self::solve`].
    pub fn solve_if(self, strong: bool, sides: MatrixMut<F>) {
        if strong { self.solve_strongly(sides) } else { self.solve(sides) }
    }
}
