//! A diagonal of each of a stack of matrices.

use dualtape_core::{Error, ErrorKind};
use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use crate::kernel::{Dims, Strided, copy, diagonal_start, new_array};

const NAME: &str = "matrix_diag_part";

/// Reads a diagonal of the last two axes, which need not be equally long: above the main diagonal for a
/// positive `offset`, and below it for a negative one. A diagonal outside the matrix is empty, as in NumPy.
pub fn matrix_diag_part<T, D>(x: &ArrayRef<T, D>, offset: isize) -> Result<ArrayD<T>, Error>
where
    T: Copy + Send + Sync,
    D: Dimension,
{
    let shape = diagonal_shape(x.shape(), offset)?;
    Strided::new(x).with_diagonal(&shape, follows(x.ndim(), offset), |part| {
        new_array(NAME, IxDyn(&shape), |out| copy(part, out))
    })
}

fn diagonal_shape(shape: &[usize], offset: isize) -> Result<Dims, Error> {
    let [batch @ .., rows, columns] = shape else {
        return Err(Error::new(ErrorKind::Shape, NAME, format!("shape {shape:?} has fewer than two axes")));
    };
    let (top, left) = diagonal_start(offset);
    let len = rows.saturating_sub(top).min(columns.saturating_sub(left));
    Ok(batch.iter().copied().chain([len]).collect())
}

/// For each axis of the matrices, the axis of the diagonal that advances it and the index at which it starts.
fn follows(rank: usize, offset: isize) -> impl Fn(usize) -> (usize, usize) {
    let (top, left) = diagonal_start(offset);
    move |axis| match rank - axis {
        1 => (axis - 1, left),
        2 => (axis, top),
        _ => (axis, 0),
    }
}
