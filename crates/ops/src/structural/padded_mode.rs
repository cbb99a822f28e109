//! Padding with the array's own entries.

use dualtape_core::Error;
use ndarray::{Array, ArrayRef, Dimension};

use super::widths::{dimension, padding_maps};
use crate::kernel::{Strided, new_array, pull};

const NAME: &str = "padded_mode";

/// How [`padded_mode`] continues an axis, as in NumPy. The examples add two entries at each end of `1 2 3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PadMode {
    /// Mirrors about the end entries: `3 2 | 1 2 3 | 2 1`.
    Reflect,
    /// Mirrors about the ends, so that the end entries repeat: `2 1 | 1 2 3 | 3 2`.
    Symmetric,
    /// Repeats the end entries: `1 1 | 1 2 3 | 3 3`.
    Edge,
    /// Continues from the other end: `2 3 | 1 2 3 | 1 2`.
    Wrap,
}

/// Continues each axis by `(before, after)` entries, which may be more than it has. A negative width crops
/// first. An axis that is then empty cannot be continued.
///
/// ```
/// # use dualtape_ops::{PadMode, padded_mode};
/// # use ndarray::array;
/// assert_eq!(padded_mode(&array![1, 2, 3], &[(0, 4)], PadMode::Reflect)?, array![1, 2, 3, 2, 1, 2, 3]);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn padded_mode<T, D>(
    x: &ArrayRef<T, D>,
    widths: &[(isize, isize)],
    mode: PadMode,
) -> Result<Array<T, D>, Error>
where
    T: Copy + Send + Sync,
    D: Dimension,
{
    let maps = padding_maps(NAME, x.shape(), 0, widths, Some(mode))?;
    new_array(NAME, dimension(&maps), |out| pull(Strided::new(x), &maps, None, out))
}
