//! Functions of matrices that are smooth where eigenvalues or singular values are repeated.

mod divided;
mod expm;
mod symmetric;

use dualtape_core::IntoTensor;

use self::divided::Function;
use super::factor::{qr, svd};
use crate::rules::*;
use crate::sealed::IsTensor;

/// Functions of each matrix in a [`Tensor`], whose derivatives are right at repeated eigenvalues too. Sealed.
///
/// Each is an `Err` at a shape mistake, and if an entry is not finite. Those named `symmetric_` read and differentiate
/// only the lower triangle, as `cholesky` does, and have two orders of derivatives; a third is an `Err`.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::MatrixFunctionOps;
/// let a = Tensor::<f64>::constant(ndarray::array![[4.0, 0.0], [0.0, 9.0]]);
/// assert_eq!(a.symmetric_sqrt()?.singular_values()?.to_scalars(), [3.0, 2.0]);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub trait MatrixFunctionOps<S: Number>: IsTensor<S> {
    /// The singular values, descending.
    ///
    /// Equal ones share the derivative of their sum equally, and a zero has slope 0. So a smooth function that treats
    /// them alike has the right gradient. A second derivative is an `Err` there.
    fn singular_values(&self) -> Result<Tensor<S>, Error> {
        svd::singular_values(self.borrow())
    }

    /// The X that brings `self` · X nearest to `sides`, which is a vector or a stack of matrices. For a wide matrix it
    /// is the solution of least norm.
    ///
    /// # Errors
    /// If the rank is deficient: a column, or a row of a wide matrix, lies within rounding of those before it.
    fn lstsq(&self, sides: impl IntoTensor<S>) -> Result<Tensor<S>, Error> {
        qr::lstsq(self.borrow(), sides.into_tensor()?)
    }

    /// The exponential of a square matrix.
    fn expm(&self) -> Result<Tensor<S>, Error> {
        expm::expm(self.borrow())
    }

    /// The exponential of a symmetric matrix.
    fn symmetric_exp(&self) -> Result<Tensor<S>, Error> {
        symmetric::of("symmetric_exp", Function::Exp, self.borrow())
    }

    /// The logarithm of a symmetric matrix.
    ///
    /// # Errors
    /// If it is not positive definite.
    fn symmetric_ln(&self) -> Result<Tensor<S>, Error> {
        symmetric::of("symmetric_ln", Function::Ln, self.borrow())
    }

    /// The positive semidefinite square root of a symmetric matrix.
    ///
    /// # Errors
    /// If an eigenvalue is negative by more than its rounding.
    fn symmetric_sqrt(&self) -> Result<Tensor<S>, Error> {
        symmetric::of("symmetric_sqrt", Function::Power(0.5), self.borrow())
    }

    /// A symmetric matrix to a constant power.
    ///
    /// # Errors
    /// If an eigenvalue is negative by more than its rounding, or is zero and the exponent is not positive.
    fn symmetric_powf(&self, exponent: f64) -> Result<Tensor<S>, Error> {
        symmetric::of("symmetric_powf", Function::Power(exponent), self.borrow())
    }
}

impl<S: Number> MatrixFunctionOps<S> for Tensor<S> {}
