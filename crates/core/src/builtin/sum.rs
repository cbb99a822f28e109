//! Sums over axes.

use super::{Broadcast, Reshape};
use crate::kernels::sum::over_axes;
use crate::primitive::{arity, stacked_shape};
use crate::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor,
    precompiled,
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

    fn output_shape(self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [input] = arity("sum", inputs)?;
        if self.axes >> input.len() != 0 {
            let cause = format!("shape {input:?} has no axis {}", self.axes.ilog2());
            return Err(Error::new(ErrorKind::InvalidArgument, "sum", cause));
        }
        Ok((0..input.len()).filter(|&axis| !self.covers(axis)).map(|axis| input[axis]).collect())
    }

    /// `shape`, with 1 for each axis that it sums over.
    fn with_ones(self, shape: &[usize]) -> Shape {
        (0..shape.len()).map(|axis| if self.covers(axis) { 1 } else { shape[axis] }).collect()
    }

    fn axes(self) -> Vec<usize> {
        (0..64).filter(|&axis| self.covers(axis)).collect()
    }
}

impl<F: Float> Primitive<F> for Sum {
    fn name(&self) -> &str {
        "sum"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        self.output_shape(inputs)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        type Kernel<F> = fn(Sum, &mut Tensor<F>, &[usize]) -> Result<Tensor<F>, Error>;
        precompiled!(F, over_axes as Kernel<F>)(*self, &mut inputs[0], shape)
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
        inputs.add(
            0,
            Broadcast::to(&full, Reshape::to(&Self { axes: self.axes << 1 }.with_ones(&full), cotangent)?)?,
        )
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Reduces(self.axes())
    }
}
