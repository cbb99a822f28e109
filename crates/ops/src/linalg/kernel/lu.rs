//! The LU factorisation, packed into one block of floats so that a tensor can hold it.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::{full_pivoting, partial_pivoting};
use faer::perm::swap_rows_idx;
use faer::{MatMut, MatRef, Par, RowRef};
use smallvec::SmallVec;

use super::matrix::{by_rows_mut, copy};
use super::triangular::{Triangular, has_no_reciprocal};
use crate::real::Real;

type Indices = SmallVec<[usize; 16]>;

/// Writes the factors of `matrix` under row pivoting, and the row swaps, in the layout of [`Packed`].
pub fn factor<F: Real>(matrix: MatRef<F>, packed: &mut [F]) {
    use partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
    let order = matrix.nrows();
    let (square, swaps) = load(matrix, packed);
    let [mut rows, mut inverse] = std::array::from_fn(|_| Indices::from_elem(0, order));
    let mut scratch =
        MemBuffer::new(lu_in_place_scratch::<usize, F>(order, order, Par::Seq, Default::default()));
    lu_in_place(square, &mut rows, &mut inverse, Par::Seq, MemStack::new(&mut scratch), Default::default());
    write_swaps(&rows, swaps);
}

/// As [`factor`], taking the largest remaining entry as each pivot. It writes the column swaps too.
pub fn factor_completely<F: Real>(matrix: MatRef<F>, packed: &mut [F]) {
    use full_pivoting::factor::{lu_in_place, lu_in_place_scratch};
    let order = matrix.nrows();
    // On adjacent entries faer searches for pivots by pulp 0.22's `first_true_m64s`, which counts an
    // AVX-512 mask from the wrong end. A reversed layout takes the scalar search.
    let (square, swaps) = load(matrix.reverse_rows_and_cols(), packed);
    let square = square.reverse_rows_and_cols_mut();
    let [rows, row_inverse, columns, column_inverse] =
        &mut std::array::from_fn(|_| Indices::from_elem(0, order));
    let mut scratch =
        MemBuffer::new(lu_in_place_scratch::<usize, F>(order, order, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    lu_in_place(square, rows, row_inverse, columns, column_inverse, Par::Seq, stack, Default::default());
    write_swaps(rows, swaps);
    write_swaps(columns, &mut swaps[order..]);
    packed[..order * order].reverse();
}

/// A copy of `matrix` at the start of `packed`, and the room behind it.
fn load<'a, F: Real>(matrix: MatRef<F>, packed: &'a mut [F]) -> (MatMut<'a, F>, &'a mut [F]) {
    let order = matrix.nrows();
    let (square, rest) = packed.split_at_mut(order * order);
    let mut square = by_rows_mut(square, order, order).transpose_mut();
    copy(matrix, square.as_mut());
    (square, rest)
}

/// Writes the swaps that bring line `sources[k]` to place k.
fn write_swaps<F: Real>(sources: &[usize], swaps: &mut [F]) {
    for (k, (&source, swap)) in sources.iter().zip(swaps).enumerate() {
        let mut place = source;
        while place < k {
            place = sources[place];
        }
        *swap = F::of(place as f64);
    }
}

/// A permutation whose step k swaps line k with the one that entry k names.
#[derive(Clone, Copy)]
pub struct Swaps<'a, F>(RowRef<'a, F>);

impl<F: Real> Swaps<'_, F> {
    fn pairs(self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        (0..self.0.ncols()).map(move |k| (k, self.0[k].to_usize().unwrap_or(k))).filter(|(k, to)| k != to)
    }

    pub fn count(self) -> usize {
        self.pairs().count()
    }

    /// Permutes the rows of `matrix`.
    pub fn apply(self, mut matrix: MatMut<F>) {
        self.pairs().for_each(|(k, to)| swap_rows_idx(matrix.as_mut(), k, to));
    }

    /// The inverse of [`apply`](Self::apply).
    pub fn undo(self, mut matrix: MatMut<F>) {
        self.pairs().rev().for_each(|(k, to)| swap_rows_idx(matrix.as_mut(), k, to));
    }
}

/// A row for each column of the square that L and U share, then the row swaps, then any column swaps.
#[derive(Clone, Copy)]
pub struct Packed<'a, F>(pub MatRef<'a, F>);

impl<'a, F: Real> Packed<'a, F> {
    pub fn square(self) -> MatRef<'a, F> {
        self.0.subrows(0, self.0.ncols()).transpose()
    }

    pub fn row_swaps(self) -> Swaps<'a, F> {
        Swaps(self.0.row(self.0.ncols()))
    }

    pub fn column_swaps(self) -> Swaps<'a, F> {
        Swaps(self.0.row(self.0.ncols() + 1))
    }

    /// The first pivot that is zero, or no larger than the rounding of the terms that cancelled in it.
    ///
    /// Unlike a bound on the ratio of the pivots, this accepts a matrix that is only badly scaled.
    pub fn vanishing_pivot(self) -> Option<usize> {
        let square = self.square();
        (0..square.ncols()).find(|&k| {
            let terms = (0..k).map(|j| (square[(k, j)] * square[(j, k)]).abs());
            let noise = terms.fold(F::zero(), |sum, term| sum + F::rounding() * term);
            has_no_reciprocal(square[(k, k)]) || (square[(k, k)].abs() <= noise && noise.is_finite())
        })
    }

    /// Replaces `sides` by A⁻¹ · `sides`, or by A⁻ᵀ · `sides`. If `strong`, an exact zero wins.
    pub fn solve(self, transposed: bool, strong: bool, mut sides: MatMut<F>) {
        let lower = Triangular::lower(self.square()).with_unit_diagonal();
        let upper = Triangular::upper(self.square());
        if transposed {
            upper.t().solve(strong, sides.as_mut());
            lower.t().solve(strong, sides.as_mut());
            self.row_swaps().undo(sides);
        } else {
            self.row_swaps().apply(sides.as_mut());
            lower.solve(strong, sides.as_mut());
            upper.solve(strong, sides);
        }
    }
}
