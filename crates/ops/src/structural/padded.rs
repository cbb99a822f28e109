//! Padding with a constant.

use dualtape_core::Error;
use ndarray::{Array, ArrayRef, Dimension};

use super::widths::{dimension, padding_maps};
use crate::kernel::{Strided, new_array, pull};

const NAME: &str = "padded";

/// Adds `(before, after)` entries of `fill` to each axis. A negative width crops instead.
///
/// ```
/// # use dualtape_ops::padded;
/// # use ndarray::array;
/// assert_eq!(padded(&array![1, 2, 3], &[(2, -1)], 9)?, array![9, 9, 1, 2]);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn padded<T, D>(x: &ArrayRef<T, D>, widths: &[(isize, isize)], fill: T) -> Result<Array<T, D>, Error>
where
    T: Copy + Send + Sync,
    D: Dimension,
{
    let maps = padding_maps(NAME, x.shape(), 0, widths, None)?;
    new_array(NAME, dimension(&maps), |out| pull(Strided::new(x), &maps, Some(Strided::single(&fill)), out))
}
