//! Sums over axes.

use super::{Broadcast, Reshape};
use crate::primitive::{arity, stacked_shape};
use crate::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor,
};

/// Sums over a set of axes, and removes them.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    axes: u64,
}

impl Sum {
    /// Over these axes.
    #[inline]
    pub fn over(axes: impl IntoIterator<Item = usize>) -> Self {
        Self { axes: axes.into_iter().fold(0, |set, axis| set | 1 << axis.min(63)) }
    }

    /// Whether it sums over an axis.
    #[inline]
    pub fn covers(self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }
}

impl<F: Float> Primitive<F> for Sum {
    fn name(&self) -> &str {
        "sum"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [input] = arity("sum", inputs)?;
        if self.axes >> input.len() != 0 {
            let cause = format!("shape {input:?} has no axis {}", self.axes.ilog2());
            return Err(Error::new(ErrorKind::InvalidArgument, "sum", cause));
        }
        Ok((0..input.len()).filter(|&axis| !self.covers(axis)).map(|axis| input[axis]).collect())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        F::sum_tensor(*self, &mut inputs[0], shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self { axes: self.axes << 1 }.apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let full = stacked_shape(inputs.seeds(), at.input_shape(0));
        let summed = Self { axes: self.axes << 1 };
        let kept: Shape =
            (0..full.len()).map(|axis| if summed.covers(axis) { 1 } else { full[axis] }).collect();
        inputs.add(0, Broadcast::to(&full, Reshape::to(&kept, cotangent)?)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, inputs: &[&[usize]]) -> Structure {
        Structure::Reduces((0..inputs[0].len()).filter(|&axis| self.covers(axis)).collect())
    }
}
