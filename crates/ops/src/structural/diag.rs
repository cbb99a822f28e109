//! The diagonal array of twice the rank.

use dualtape_core::Error;
use dualtape_core::limits::entry_count;
use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use crate::kernel::{Dims, Strided, embed_diagonals, new_array, row_major};

const NAME: &str = "diag";

/// Turns shape `S` into `S ++ S`, with `x[i]` at `[i, i]` and `T::default()` (zero or `false`) elsewhere.
/// Rank 0 is unchanged.
///
/// ```
/// # use dualtape_ops::diag;
/// # use ndarray::array;
/// assert_eq!(diag(&array![5, 3])?, array![[5, 0], [0, 3]].into_dyn());
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn diag<T, D>(x: &ArrayRef<T, D>) -> Result<ArrayD<T>, Error>
where
    T: Copy + Default + Send + Sync,
    D: Dimension,
{
    let shape = doubled(x.shape(), 0)?;
    let entries = row_major(NAME, Strided::new(x))?;
    new_array(NAME, IxDyn(&shape), |out| embed_diagonals(&entries, x.len(), 0, T::default(), out))
}

fn doubled(shape: &[usize], seed_axes: usize) -> Result<Dims, Error> {
    let doubled: Dims = shape.iter().chain(&shape[seed_axes..]).copied().collect();
    entry_count(NAME, &doubled)?;
    Ok(doubled)
}
