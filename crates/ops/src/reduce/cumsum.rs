//! Running sums.

use super::axes::Axes;
use super::kernel::{from_lines, scan};
use crate::real::Real;
use crate::rules::*;

/// Linear. Its transpose sums from the other end.
#[derive(Clone, Copy, Debug)]
pub struct CumSum {
    pub axes: Axes,
    pub backwards: bool,
}

impl CumSum {
    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        from_lines("cumsum", &mut inputs[0], self.axes, shape, |lines, x, out| {
            scan(lines, self.backwards, x, out, |a, b| a + b)
        })
    }
}

impl<F: Float> Primitive<F> for CumSum {
    fn name(&self) -> &str {
        "cumsum"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        self.axes.kept("cumsum", inputs)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(CumSum)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self { axes: self.axes.seeded(), ..*self }.apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, Self { axes: self.axes.seeded(), backwards: !self.backwards }.apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        self.axes.along()
    }
}
