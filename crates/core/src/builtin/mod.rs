//! The primitives that operators and the tape need. `dualtape-ops` has the rest.

mod broadcast;
mod elementwise;
mod reshape;
mod slopes;
mod sum;

pub(crate) use broadcast::broadcast_strides;
pub use broadcast::{Broadcast, align_seeds, broadcast_into, broadcast_shape, unbroadcast};
pub use reshape::Reshape;
pub use slopes::{Instruction, Partial, Value};
pub use sum::Sum;

use crate::{Error, ErrorKind, Tensor};

/// A function that gives a tensor another shape.
type ToShape<S> = fn(&[usize], Tensor<S>) -> Result<Tensor<S>, Error>;

/// The index of an axis of `shape`, where a negative one counts from the end.
#[inline]
pub fn resolve_axis(operation: &str, axis: isize, shape: &[usize]) -> Result<usize, Error> {
    let index =
        if axis < 0 { shape.len().checked_sub(axis.unsigned_abs()) } else { Some(axis.unsigned_abs()) };
    index.filter(|&index| index < shape.len()).ok_or_else(|| {
        Error::new(ErrorKind::InvalidArgument, operation, format!("shape {shape:?} has no axis {axis}"))
    })
}
