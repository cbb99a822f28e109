//! exp x / Σ exp x.

use dualtape_core::math::vector::is_fused;

use super::axes::{Axes, times};
use super::confident::Confident;
use super::kernel::statistics::{below, shift};
use super::kernel::{Bundle, LineMap, each, mapped, update};
use crate::rules::*;

/// dy = y (dx − Σ y dx). The Jacobian is symmetric, so one formula is both rules.
#[derive(Clone, Copy, Debug)]
pub struct Softmax {
    pub axes: Axes,
    /// The result on a line that is all −∞.
    pub all_masked: f64,
}

impl Softmax {
    fn jacobian_times<S: Number>(self, at: &Point<S>, seeds: Tensor<S>) -> Result<Tensor<S>, Error> {
        let mean = self.axes.push(at.output().clone(), seeds.clone())?;
        let product = times(seeds - self.axes.seeded().restore(mean)?, at.output().clone())?;
        Confident::of_weights(self.axes).balance(product, at.output())
    }

    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        mapped("softmax", self, &mut inputs[0], self.axes, shape)
    }
}

impl<F: Float> Primitive<F> for Softmax {
    fn name(&self) -> &str {
        "softmax"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        self.axes.kept("softmax", inputs)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        dualtape_core::precompiled!(F, Softmax::kernel as Kernel<Softmax, F>)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.jacobian_times(at, tangents.get_or_zeros(0, at)?)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, self.jacobian_times(at, cotangent)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING.output()
    }

    fn built_in_meaning(&self) -> Meaning {
        if self.all_masked.is_nan() { Meaning::OfLines(Statistic::Softmax) } else { Meaning::Opaque }
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        self.axes.along()
    }
}

impl LineMap for Softmax {
    #[inline(always)]
    fn map<F: Real>(&self, bundle: Bundle<F>, out: &mut [F]) {
        let top = shift(bundle);
        let sum = if is_fused() {
            bundle.map_and_sum(
                out,
                #[inline(always)]
                |x, lane| below(x, top[lane]).vector_exp(),
            )
        } else {
            bundle.map_and_sum(out, |x, lane| below(x, top[lane]).exp())
        };
        let is_masked = |lane: usize| top[lane] == F::neg_infinity() && !sum[lane].is_nan();
        let scale = each(|lane| if is_masked(lane) { F::of(self.all_masked) } else { sum[lane].recip() });
        update(out, |weight, lane| weight * scale[lane]);
    }
}
