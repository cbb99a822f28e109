//! The diagonal array of twice the rank.

use dualtape_core::limits::entry_count;
use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use super::DiagPart;
use crate::kernel::{Strided, embed_diagonals, new_array, new_tensor, row_major};
use crate::rules::*;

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

fn doubled(shape: &[usize], seed_axes: usize) -> Result<Shape, Error> {
    let doubled: Shape = shape.iter().chain(&shape[seed_axes..]).copied().collect();
    entry_count(NAME, &doubled)?;
    Ok(doubled)
}

/// The primitive behind [`StructuralOps::diag`](crate::StructuralOps::diag).
#[derive(Clone, Copy, Debug, Default)]
pub struct Diag {
    pub(super) seed_axes: usize,
}

impl Diag {
    /// The operation. It has no options.
    pub fn new() -> Self {
        Self::default()
    }

    fn kernel<F: Float>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let len = inputs[0].shape()[self.seed_axes..].iter().product();
        let entries = inputs[0].make_contiguous(NAME)?;
        new_tensor(NAME, shape, |out| embed_diagonals(entries, len, 0, F::zero(), out))
    }
}

impl<F: Float> Primitive<F> for Diag {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        doubled(x, self.seed_axes)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(Diag)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self { seed_axes: self.seed_axes + 1 }.apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, DiagPart { seed_axes: self.seed_axes + 1 }.apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }
}
