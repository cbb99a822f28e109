//! The diagonal of an array of even rank.

use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use super::Diag;
use crate::kernel::{Strided, copy, new_array};
use crate::rules::*;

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

/// The primitive behind [`StructuralOps::diag_part`](crate::StructuralOps::diag_part).
#[derive(Clone, Copy, Debug, Default)]
pub struct DiagPart {
    pub(super) seed_axes: usize,
}

impl DiagPart {
    /// The operation. It has no options.
    pub fn new() -> Self {
        Self::default()
    }
}

impl<F: Float> Primitive<F> for DiagPart {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        halved(x, self.seed_axes).map(Shape::from_slice)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let mut strides = inputs[0].strides();
        let (rows, columns) = strides.split_at_mut(shape.len());
        rows[self.seed_axes..].iter_mut().zip(columns).for_each(|(row, column)| *row += *column);
        Ok(inputs[0].restrided(0, shape, &strides[..shape.len()]))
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
        inputs.add(0, Diag { seed_axes: self.seed_axes + 1 }.apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }
}
