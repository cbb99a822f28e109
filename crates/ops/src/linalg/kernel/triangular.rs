//! Forward and back substitution.

use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place};
use faer::{MatMut, MatRef, Par};

use super::matrix::{both, half};
use crate::real::Real;

/// Whether a pivot is zero, or so small that the reciprocal by which faer multiplies overflows.
pub fn has_no_reciprocal<F: Real>(pivot: F) -> bool {
    pivot.recip().is_infinite()
}

/// One triangle of a square matrix. The other is never read, and nor is a unit diagonal.
#[derive(Clone, Copy)]
pub struct Triangular<'a, F> {
    matrix: MatRef<'a, F>,
    lower: bool,
    unit: bool,
}

impl<'a, F: Real> Triangular<'a, F> {
    pub fn lower(matrix: MatRef<'a, F>) -> Self {
        Self { matrix, lower: true, unit: false }
    }

    pub fn upper(matrix: MatRef<'a, F>) -> Self {
        Self { matrix, lower: false, unit: false }
    }

    pub fn with_unit_diagonal(self) -> Self {
        Self { unit: true, ..self }
    }

    pub fn t(self) -> Self {
        Self { matrix: self.matrix.transpose(), lower: !self.lower, ..self }
    }

    /// Replaces `sides` by `self⁻¹ · sides`. If `strong`, an exact zero wins in every product.
    pub fn solve(self, strong: bool, sides: MatMut<F>) {
        if !self.lower {
            let reversed = Self { matrix: self.matrix.reverse_rows_and_cols(), lower: true, ..self };
            return reversed.solve(strong, sides.reverse_rows_mut());
        }
        if let Some(split) = half(sides.ncols(), sides.nrows() * sides.nrows() / 2) {
            let (left, right) = sides.split_at_col_mut(split);
            return both(|| self.solve(strong, left), || self.solve(strong, right));
        }
        match (strong, self.unit) {
            (true, _) => self.substitute_strongly(sides),
            (false, true) => solve_unit_lower_triangular_in_place(self.matrix, sides, Par::Seq),
            (false, false) => solve_lower_triangular_in_place(self.matrix, sides, Par::Seq),
        }
    }

    #[cold]
    fn substitute_strongly(self, mut sides: MatMut<F>) {
        for j in 0..sides.ncols() {
            for i in 0..sides.nrows() {
                let known = (0..i).map(|k| self.matrix[(i, k)].strong_times(sides[(k, j)]));
                let rest = known.fold(sides[(i, j)], |rest, term| rest - term);
                sides[(i, j)] = if self.unit || rest.is_zero() { rest } else { rest / self.matrix[(i, i)] };
            }
        }
    }
}
