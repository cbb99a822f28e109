//! The QR and singular value decompositions, and least squares.

mod checked;
mod householder;
pub mod qr;
mod singular_kernel;
pub mod svd;

use std::ops::Range;

use dualtape_core::error::OrRaise;
use dualtape_core::limits;
use faer::dyn_stack::{MemBuffer, StackReq};
use faer::{MatMut, MatRef};

use crate::primitives::Slice;
use crate::rules::*;
use crate::sealed::IsTensor;

/// Orthogonal factorisations of each matrix in a [`Tensor`]. Sealed, and not in the prelude.
///
/// The factors are thin: for m × n matrices, k is the smaller of m and n.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::FactorOps;
/// let (q, r) = Tensor::<f64>::constant(ndarray::array![[3.0], [4.0]]).qr()?;
/// assert!((q.at(&[0, 0]) - 0.6).abs() < 1e-15 && r.item() == 5.0);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub trait FactorOps<S: Number>: IsTensor<S> {
    /// Q of m × k orthonormal columns and the upper triangular R of k × n, whose diagonal is not negative.
    ///
    /// # Errors
    /// If an entry is not finite. A transform refuses the derivative where the first k columns are dependent.
    fn qr(&self) -> Result<(Tensor<S>, Tensor<S>), Error> {
        qr::qr(self.borrow())
    }

    /// U of m × k, the k singular values in descending order, and Vᵀ of k × n.
    ///
    /// In each column of V, or of U if that is shorter, the first entry of at least 0.9 times the largest size is
    /// positive.
    ///
    /// # Errors
    /// If an entry is not finite. A transform refuses the derivative where a singular value is repeated or zero, to
    /// within the rounding of the largest. `singular_values` has one there.
    #[expect(clippy::type_complexity, reason = "an alias would hide the three factors from readers")]
    fn svd(&self) -> Result<(Tensor<S>, Tensor<S>, Tensor<S>), Error> {
        svd::svd(self.borrow())
    }
}

impl<S: Number> FactorOps<S> for Tensor<S> {}

/// Some rows of each matrix, as a view.
pub(super) fn rows<S: Number>(stack: &Tensor<S>, range: Range<usize>) -> Tensor<S> {
    Slice::along(stack.ndim(), stack.ndim() - 2, range).apply([stack.clone()]).or_raise()
}

/// The number of rows and of columns of each matrix.
fn size(shape: &[usize]) -> [usize; 2] {
    *shape.last_chunk().expect("it is a stack of matrices")
}

/// Why a kernel failed: the end of a sentence about the matrix.
type Failure = &'static str;

const NOT_FINITE: Failure = "has an entry that is not finite";
const TOO_LARGE: Failure = "needs more memory than there is";

/// A column-major matrix of 64 bits. Both widths are factored in it, since faer's QR drops a column that is
/// within 16 roundings for each row of those before it, and in 32 bits that is far too soon.
struct Wide {
    entries: Vec<f64>,
    size: [usize; 2],
}

impl Wide {
    fn zeros(size: [usize; 2]) -> Result<Self, Failure> {
        Ok(Self { entries: limits::zeroed("", size[0] * size[1]).map_err(|_| TOO_LARGE)?, size })
    }

    fn of<F: Float>(matrix: MatRef<F>) -> Result<Self, Failure> {
        const BAND: usize = 8;
        let mut wide = Self::zeros([matrix.nrows(), matrix.ncols()])?;
        for first in (0..matrix.nrows()).step_by(BAND) {
            for (j, column) in wide.entries.chunks_exact_mut(matrix.nrows()).enumerate() {
                (first..)
                    .zip(column[first..].iter_mut().take(BAND))
                    .for_each(|(i, to)| *to = matrix[(i, j)].into());
            }
        }
        let is_finite = wide.entries.iter().fold(true, |all, entry| all & f64::is_finite(*entry));
        if is_finite { Ok(wide) } else { Err(NOT_FINITE) }
    }

    #[inline]
    fn column(&self, j: usize) -> &[f64] {
        &self.entries[j * self.size[0]..][..self.size[0]]
    }

    #[inline]
    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.entries, self.size[0], self.size[1])
    }

    #[inline]
    fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.size[0], self.size[1])
    }

    fn swap_rows(&mut self, i: usize, other: usize) {
        self.entries.chunks_exact_mut(self.size[0]).for_each(|column| column.swap(i, other));
    }

    /// Writes it row by row, with each column times its sign.
    fn write<F: Float>(&self, signs: &[f64], out: &mut [F]) {
        for (i, row) in out.chunks_exact_mut(signs.len()).enumerate() {
            let entries = self.entries[i..].iter().step_by(self.size[0]);
            row.iter_mut()
                .zip(entries.zip(signs))
                .for_each(|(to, (entry, sign))| *to = F::from_f64(entry * sign));
        }
    }
}

fn scratch(needed: StackReq) -> Result<MemBuffer, Failure> {
    limits::within_budget::<u8>("", needed.size_bytes()).map_err(|_| TOO_LARGE)?;
    MemBuffer::try_new(needed).map_err(|_| TOO_LARGE)
}
