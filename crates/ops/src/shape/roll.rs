//! Rotating an axis.

use crate::index_map::Pull;
use crate::kernel::{AxisMap, along};
use crate::rules::*;

const NAME: &str = "roll";

/// The primitive behind [`ShapeOps::roll`](crate::ShapeOps::roll).
#[derive(Clone, Copy, Debug)]
pub struct Roll {
    axis: isize,
    shift: isize,
}

impl Roll {
    /// By `shift` places towards the end of `axis`.
    pub fn new(axis: isize, shift: isize) -> Self {
        Self { axis, shift }
    }

    /// The axis, and the shift as less than one turn.
    fn resolve(&self, shape: &[usize]) -> Result<(usize, isize), Error> {
        let axis = resolve_axis(NAME, self.axis, shape)?;
        Ok((axis, self.shift.checked_rem_euclid(shape[axis] as isize).unwrap_or(0)))
    }
}

impl<F: Float> Primitive<F> for Roll {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        self.resolve(x).map(|_| Shape::from_slice(x))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (axis, shift) = self.resolve(shape)?;
        if shift == 0 {
            return Ok(inputs[0].clone());
        }
        let turned = AxisMap::periodic(0..shape[axis], shift.unsigned_abs(), shape[axis], shape[axis]);
        Pull::new(NAME, along(shape, axis, turned)).primal(inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self::new(behind_seeds(self.axis), self.shift).apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let (_, shift) = self.resolve(at.input_shape(0))?;
        inputs.add(0, Self::new(behind_seeds(self.axis), -shift).apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }
}
