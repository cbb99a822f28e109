//! The diagonal of an array of even rank.

use dualtape_core::{Error, ErrorKind};
use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use crate::kernel::{Strided, copy, new_array};

const NAME: &str = "diag_part";

/// Turns shape `S ++ S` into `S`, reading `x[i, i]`. It undoes [`diag`](crate::diag), and is its adjoint.
pub fn diag_part<T, D>(x: &ArrayRef<T, D>) -> Result<ArrayD<T>, Error>
where
    T: Copy + Send + Sync,
    D: Dimension,
{
    let shape = halved(x.shape(), 0)?;
    let follows = |axis| (axis % shape.len(), 0);
    Strided::new(x).with_diagonal(shape, follows, |part| new_array(NAME, IxDyn(shape), |out| copy(part, out)))
}

fn halved(shape: &[usize], seed_axes: usize) -> Result<&[usize], Error> {
    let (halved, rest) = shape.split_at(seed_axes + (shape.len() - seed_axes) / 2);
    if halved[seed_axes..] != *rest {
        return Err(Error::new(ErrorKind::Shape, NAME, format!("the two halves of shape {shape:?} differ")));
    }
    Ok(halved)
}
