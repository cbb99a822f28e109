//! Borrowed matrices that split into blocks, and the call to `gemm`.

use std::marker::PhantomData;
use std::ops::Range;

use gemm_common::Parallelism;

use crate::real::Real;

/// Products with fewer multiplications than this lose more to waking threads than they gain.
const PARALLEL_WORK: usize = 1 << 22;

/// A read-only matrix with any strides. Every entry within its size is borrowed for `'a`.
#[derive(Clone, Copy)]
pub struct Matrix<'a, F> {
    first: *const F,
    size: [usize; 2],
    strides: [isize; 2],
    borrow: PhantomData<&'a [F]>,
}

impl<'a, F: Real> Matrix<'a, F> {
    /// The matrix whose first entry is `data[first]`. Panics if an entry lies outside `data`.
    #[inline(always)]
    pub fn strided(data: &'a [F], first: usize, size: [usize; 2], strides: [isize; 2]) -> Self {
        if size[0] > 0 && size[1] > 0 {
            let reach = |axis: usize| (size[axis] as isize - 1).saturating_mul(strides[axis]);
            let (down, across) = (reach(0), reach(1));
            let lowest = first.checked_add_signed(down.min(0).saturating_add(across.min(0)));
            let highest = first.saturating_add_signed(down.max(0).saturating_add(across.max(0)));
            assert!(lowest.is_some() && highest < data.len());
        }
        Self { first: data.as_ptr().wrapping_add(first), size, strides, borrow: PhantomData }
    }

    /// The row-major matrix at the start of `data`.
    #[inline(always)]
    pub fn new(data: &'a [F], rows: usize, columns: usize) -> Self {
        Self::strided(data, 0, [rows, columns], [columns as isize, 1])
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.size[0]
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.size[1]
    }

    #[inline(always)]
    pub fn t(self) -> Self {
        Self { size: [self.size[1], self.size[0]], strides: [self.strides[1], self.strides[0]], ..self }
    }

    #[inline(always)]
    fn address(self, row: usize, column: usize) -> *const F {
        self.first.wrapping_offset(row as isize * self.strides[0] + column as isize * self.strides[1])
    }

    #[inline(always)]
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows() && columns.end <= self.columns());
        Self { first: self.address(rows.start, columns.start), size: [rows.len(), columns.len()], ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> F {
        assert!(row < self.rows() && column < self.columns());
        // SAFETY: the entry is within the size.
        unsafe { *self.address(row, column) }
    }

    /// The row as a slice, if its entries are adjacent.
    #[inline(always)]
    pub fn row(self, row: usize) -> Option<&'a [F]> {
        assert!(row < self.rows());
        // SAFETY: with a unit stride, the row's borrowed entries are exactly these.
        (self.strides[1] == 1 && self.columns() > 0)
            .then(|| unsafe { std::slice::from_raw_parts(self.address(row, 0), self.columns()) })
    }

    /// Copies the entries, row by row, to the start of `out`.
    pub fn copy_to(self, out: &mut [F]) {
        const TILE: usize = 8;
        let [rows, columns] = self.size;
        for top in (0..rows).step_by(TILE) {
            let band = top..rows.min(top + TILE);
            if self.row(top).is_some() {
                for (i, row) in band.clone().zip(band.filter_map(|i| self.row(i))) {
                    out[i * columns..][..columns].copy_from_slice(row);
                }
                continue;
            }
            for left in (0..columns).step_by(TILE) {
                for i in band.clone() {
                    let tile = &mut out[i * columns..][left..columns.min(left + TILE)];
                    tile.iter_mut().zip(left..).for_each(|(entry, j)| *entry = self.at(i, j));
                }
            }
        }
    }
}

/// A writable matrix whose rows are slices. It borrows its entries exclusively, and they are all distinct.
pub struct MatrixMut<'a, F> {
    view: Matrix<'a, F>,
    borrow: PhantomData<&'a mut [F]>,
}

impl<'a, F: Real> MatrixMut<'a, F> {
    /// The row-major matrix at the start of `data`.
    #[inline(always)]
    pub fn new(data: &'a mut [F], rows: usize, columns: usize) -> Self {
        let Matrix { size, strides, .. } = Matrix::new(data, rows, columns);
        Self::over(Matrix { first: data.as_mut_ptr().cast_const(), size, strides, borrow: PhantomData })
    }

    #[inline(always)]
    fn over(view: Matrix<'a, F>) -> Self {
        Self { view, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn view(&self) -> Matrix<'_, F> {
        self.view
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> MatrixMut<'_, F> {
        MatrixMut::over(self.view)
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.view.rows()
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.view.columns()
    }

    #[inline(always)]
    pub fn split_rows(self, at: usize) -> (Self, Self) {
        let [rows, columns] = self.view.size;
        (Self::over(self.view.block(0..at, 0..columns)), Self::over(self.view.block(at..rows, 0..columns)))
    }

    #[inline(always)]
    pub fn split_columns(self, at: usize) -> (Self, Self) {
        let [rows, columns] = self.view.size;
        (Self::over(self.view.block(0..rows, 0..at)), Self::over(self.view.block(0..rows, at..columns)))
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [F] {
        assert!(row < self.rows());
        // SAFETY: the row's entries are adjacent, and exclusively borrowed through `self`.
        unsafe { std::slice::from_raw_parts_mut(self.view.address(row, 0).cast_mut(), self.columns()) }
    }

    pub fn swap_rows(&mut self, one: usize, other: usize) {
        if one != other {
            let (mut top, mut bottom) = self.reborrow().split_rows(one.max(other));
            top.row(one.min(other)).swap_with_slice(bottom.row(0));
        }
    }

    /// `self = left · right`.
    pub fn set_product(&mut self, left: Matrix<F>, right: Matrix<F>) {
        self.gemm(false, F::one(), left, right);
    }

    /// `self -= left · right`.
    pub fn subtract_product(&mut self, left: Matrix<F>, right: Matrix<F>) {
        self.gemm(true, -F::one(), left, right);
    }

    fn gemm(&mut self, keep: bool, sign: F, left: Matrix<F>, right: Matrix<F>) {
        let ([rows, columns], depth) = (self.view.size, left.columns());
        assert!(left.rows() == rows && right.size == [depth, columns]);
        // Threads share out the entries of the result and never one entry's sum, so their number is unseen.
        let large = (rows * columns).saturating_mul(depth) >= PARALLEL_WORK;
        let threads = if large { Parallelism::Rayon(0) } else { Parallelism::None };
        let (out, [row_stride, _]) = (self.view.first.cast_mut(), self.view.strides);
        // `gemm` is column-major, so it is given the transposed problem.
        // SAFETY: the sizes agree, each operand borrows its entries, and those of `self` are exclusive.
        #[rustfmt::skip]
        unsafe {
            F::gemm()(
                columns, rows, depth,
                out, row_stride, 1, keep,
                right.first, right.strides[0], right.strides[1],
                left.first, left.strides[0], left.strides[1],
                F::one(), sign, false, false, false, threads,
            );
        };
    }
}
