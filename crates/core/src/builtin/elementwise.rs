//! The table's functions as primitives.

use super::slopes::Partial;
use super::{Broadcast, align_seeds, broadcast_shape, unbroadcast};
use crate::kernels::elementwise;
use crate::primitive::{accumulate, arity, stacked_shape};
use crate::table::{Binary, Unary};
use crate::tensor::inline_copy;
use crate::{
    Cotangents, Error, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor, precompiled,
};

impl<F: Float> Primitive<F> for Unary {
    fn name(&self) -> &str {
        Unary::name(*self)
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        arity(Unary::name(*self), inputs).map(|[input]| inline_copy(input))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], _: &[usize]) -> Result<Tensor<F>, Error> {
        precompiled!(F, elementwise::unary as fn(Unary, &mut Tensor<F>) -> Result<Tensor<F>, Error>)(
            *self,
            &mut inputs[0],
        )
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Partial::Only(*self).times(at, tangents.get_or_zeros(0, at)?)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, Partial::Only(*self).times(at, cotangent)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Partial::Only(*self).reads().unwrap_or(Keep::NOTHING)
    }

    fn differentiates(&self, _: usize) -> bool {
        Partial::Only(*self).reads().is_some()
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Elementwise
    }
}

impl Binary {
    #[inline]
    fn partial(self, input: usize) -> Partial {
        if input == 0 { Partial::Left(self) } else { Partial::Right(self) }
    }
}

impl<F: Float> Primitive<F> for Binary {
    fn name(&self) -> &str {
        Binary::name(*self)
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [a, b] = arity(Binary::name(*self), inputs)?;
        broadcast_shape(Binary::name(*self), a, b)
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (a, b) = inputs.split_at_mut(1);
        type Kernel<F> = fn(Binary, &mut Tensor<F>, &mut Tensor<F>, &[usize]) -> Result<Tensor<F>, Error>;
        precompiled!(F, elementwise::binary as Kernel<F>)(*self, &mut a[0], &mut b[0], shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let mut sum = None;
        for input in 0..2 {
            if let Some(tangent) = tangents.get(input) {
                let aligned = align_seeds(tangent.clone(), at.output_shape().len())?;
                accumulate(&mut sum, self.partial(input).times(at, aligned)?)?;
            }
        }
        Broadcast::to(
            &stacked_shape(tangents.seeds(), at.output_shape()),
            sum.expect("some input has a tangent"),
        )
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let (first, second) = (inputs.wants(0), inputs.wants(1));
        let mut pull = |input: usize, cotangent: Tensor<S>| {
            if matches!(self, Self::Mul | Self::StrongMul)
                && inputs.add_product(input, &cotangent, at.input(1 - input))
            {
                return Ok(());
            }
            inputs.add(input, unbroadcast(self.partial(input).times(at, cotangent)?, at.input_shape(input))?)
        };
        // The last use takes the cotangent itself, so that its buffer can be overwritten.
        if first && second {
            pull(1, cotangent.clone())?;
        }
        pull(if first { 0 } else { 1 }, cotangent)
    }

    fn keeps(&self, active: &[bool]) -> Keep {
        let reads = (0..2).filter(|&input| active[input]).filter_map(|input| self.partial(input).reads());
        reads.fold(Keep::NOTHING, Keep::union)
    }

    fn differentiates(&self, input: usize) -> bool {
        self.partial(input).reads().is_some()
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Elementwise
    }
}
