//! The condition number of a linear system.

use super::{LinalgOps, one_matrix};
use crate::ReduceOps;
use crate::rules::*;

/// Skeel's condition number of one matrix: the largest row sum of |A⁻¹| |A|. It costs one inverse.
///
/// [`solve`](LinalgOps::solve) can lose as many digits as this number has. From about `1 / EPSILON` on, the matrix
/// is singular for all that its entries can tell, and the number itself is only an estimate. Scaling the rows
/// changes neither it nor the accuracy of a solve. It is infinite for a matrix that `solve` refuses as singular.
///
/// # Errors
/// If the tensor is not one square matrix.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::condition_number;
/// # use ndarray::array;
/// assert_eq!(condition_number(&Tensor::<f64>::constant(array![[2.0, 1.0], [1.0, 1.0]]))?, 7.0);
/// assert_eq!(condition_number(&Tensor::<f64>::constant(array![[1.0, 2.0], [2.0, 4.0]]))?, f64::INFINITY);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn condition_number<S: Number>(matrix: &Tensor<S>) -> Result<S, Error> {
    super::split_square("condition_number", one_matrix("condition_number", matrix)?.shape())?;
    match matrix.inverse() {
        Ok(inverse) if inverse.is_empty() => Ok(S::one()),
        Ok(inverse) => Ok(inverse.abs().matmul(matrix.abs().sum_axis(1)).max()),
        Err(error) if error.kind() == ErrorKind::Numerical => Ok(S::from_f64(f64::INFINITY)),
        Err(error) => Err(error),
    }
}
