//! Onehot encodings, diagonals and padding: each output entry copies one input entry or a fill value.

mod basis;
mod diag;
mod diag_part;
mod label;
mod matrix_diag;
mod matrix_diag_part;
mod onehot;
mod onehot_values;
mod padded;
mod padded_mode;
mod widths;

use dualtape_core::error::OrRaise;

pub use self::basis::{Basis, basis};
pub use self::diag::{Diag, diag};
pub use self::diag_part::{DiagPart, diag_part};
pub use self::label::Label;
pub use self::matrix_diag::{MatrixDiag, matrix_diag};
pub use self::matrix_diag_part::{MatrixDiagPart, matrix_diag_part};
pub use self::onehot::OneHot;
pub use self::padded::{Padded, padded};
pub use self::padded_mode::{PadMode, PaddedMode, padded_mode};
use crate::rules::*;
use crate::sealed::IsTensor;

/// Diagonals and padding of a [`Tensor`]. Sealed. Free functions of the same names serve plain ndarrays.
///
/// A shape or width that does not fit panics, as in ndarray; the types in
/// [`primitives`](crate::primitives) return the same as an `Err`.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::{PadMode, StructuralOps};
/// let x = Tensor::<f64>::constant(ndarray::array![1.0, 2.0]);
/// assert_eq!(x.padded_mode(&[(1, 0)], PadMode::Wrap).to_scalars(), [2.0, 1.0, 2.0]);
/// assert_eq!(x.diag().to_scalars(), [1.0, 0.0, 0.0, 2.0]);
/// ```
pub trait StructuralOps<S: Number>: IsTensor<S> {
    /// Turns shape `S` into `S ++ S`, with `self[i]` at `[i, i]` and zero elsewhere.
    #[track_caller]
    fn diag(&self) -> Tensor<S> {
        Diag::new().apply([self.borrow().clone()]).or_raise()
    }

    /// A view of `self[i, i]`, which turns shape `S ++ S` into `S`.
    #[track_caller]
    fn diag_part(&self) -> Tensor<S> {
        DiagPart::new().apply([self.borrow().clone()]).or_raise()
    }

    /// Makes the last axis a diagonal of a square matrix, `offset` places above the main one.
    #[track_caller]
    fn matrix_diag(&self, offset: isize) -> Tensor<S> {
        MatrixDiag::new(offset).apply([self.borrow().clone()]).or_raise()
    }

    /// A view of a diagonal of the last two axes, `offset` places above the main one.
    #[track_caller]
    fn matrix_diag_part(&self, offset: isize) -> Tensor<S> {
        MatrixDiagPart::new(offset).apply([self.borrow().clone()]).or_raise()
    }

    /// Adds `(before, after)` entries of `fill`, which is differentiated too, to each axis. A negative
    /// width crops instead.
    #[track_caller]
    fn padded(&self, widths: &[(isize, isize)], fill: impl Into<S>) -> Tensor<S> {
        let fill = Tensor::try_from_scalars(&[], &[fill.into()]).or_raise();
        Padded::new(widths).apply([self.borrow().clone(), fill]).or_raise()
    }

    /// Continues each axis by `(before, after)` of its own entries. A negative width crops first.
    #[track_caller]
    fn padded_mode(&self, widths: &[(isize, isize)], mode: PadMode) -> Tensor<S> {
        PaddedMode::new(widths, mode).apply([self.borrow().clone()]).or_raise()
    }
}

impl<S: Number> StructuralOps<S> for Tensor<S> {}
