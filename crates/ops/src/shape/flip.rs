//! Reversing an axis.

use crate::index_map::Pull;
use crate::kernel::{AxisMap, along};
use crate::rules::*;

const NAME: &str = "flip";

/// The primitive behind [`ShapeOps::flip`](crate::ShapeOps::flip).
#[derive(Clone, Copy, Debug)]
pub struct Flip {
    axis: isize,
}

impl Flip {
    /// Along `axis`.
    pub fn new(axis: isize) -> Self {
        Self { axis }
    }
}

impl<F: Float> Primitive<F> for Flip {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        resolve_axis(NAME, self.axis, x).map(|_| Shape::from_slice(x))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let axis = resolve_axis(NAME, self.axis, shape)?;
        let backwards = AxisMap::steps(shape[axis].saturating_sub(1), -1, shape[axis]);
        Pull::new(NAME, along(shape, axis, backwards)).primal(inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self::new(behind_seeds(self.axis)).apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, Self::new(behind_seeds(self.axis)).apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }
}
