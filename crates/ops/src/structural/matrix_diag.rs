//! Vectors as the diagonals of matrices.

use dualtape_core::limits::entry_count;
use dualtape_core::{Error, ErrorKind};
use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use crate::kernel::{Dims, Strided, embed_diagonals, new_array, row_major};

const NAME: &str = "matrix_diag";

/// Makes the last axis, of length `n`, a diagonal of a square matrix of side `n + |offset|`: above the main
/// diagonal for a positive `offset`, and below it for a negative one. The rest is `T::default()`.
///
/// ```
/// # use dualtape_ops::matrix_diag;
/// # use ndarray::array;
/// assert_eq!(matrix_diag(&array![5, 3], 1)?, array![[0, 5, 0], [0, 0, 3], [0, 0, 0]].into_dyn());
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn matrix_diag<T, D>(x: &ArrayRef<T, D>, offset: isize) -> Result<ArrayD<T>, Error>
where
    T: Copy + Default + Send + Sync,
    D: Dimension,
{
    let shape = squared(x.shape(), offset)?;
    let (entries, len) = (row_major(NAME, Strided::new(x))?, x.shape()[x.ndim() - 1]);
    new_array(NAME, IxDyn(&shape), |out| embed_diagonals(&entries, len, offset, T::default(), out))
}

fn squared(shape: &[usize], offset: isize) -> Result<Dims, Error> {
    let [batch @ .., len] = shape else {
        return Err(Error::new(ErrorKind::Shape, NAME, "shape [] has no axis to make a diagonal of"));
    };
    let side = len.saturating_add(offset.unsigned_abs());
    let squared: Dims = batch.iter().copied().chain([side, side]).collect();
    entry_count(NAME, &squared)?;
    Ok(squared)
}
