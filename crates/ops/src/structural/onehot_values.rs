//! A onehot encoding as a function of `on` and `off`.

use std::sync::Arc;

use dualtape_core::table::Binary;

use super::onehot::NAME;
use crate::kernel::{overwriting, write_onehot};
use crate::rules::*;

/// Its inputs are `on` and `off`. They have one shape, which comes before the encoding's own.
#[derive(Clone, Debug)]
pub(crate) struct OneHotValues {
    classes: Arc<Vec<usize>>,
    shape: Shape,
    axis: usize,
}

impl OneHotValues {
    /// From the class of each label, and the shape and new axis of the encoding.
    pub(super) fn new(classes: Vec<usize>, shape: &[usize], axis: usize) -> Self {
        Self { classes: Arc::new(classes), shape: Shape::from_slice(shape), axis }
    }

    fn kernel<F: Float>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (depth, inner) = (self.shape[self.axis], self.shape[self.axis + 1..].iter().product());
        let (on, off) = (inputs[0].clone().into_scalars()?, inputs[1].clone().into_scalars()?);
        Tensor::build(NAME, shape, |out| {
            let encodings = out.chunks_exact_mut((self.classes.len() * depth).max(1));
            for (out, (&on, &off)) in encodings.zip(on.iter().zip(&off)) {
                write_onehot(&self.classes, |class| class, depth, inner, on, off, overwriting(out));
            }
        })
    }
}

impl<F: Float> Primitive<F> for OneHotValues {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [on, _] = arity(NAME, inputs)?;
        Ok(on.iter().chain(&self.shape).copied().collect())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(OneHotValues)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.apply([tangents.get_or_zeros(0, at)?, tangents.get_or_zeros(1, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let mask = self.apply([Tensor::<F>::try_full(&[], F::one())?, Tensor::try_full(&[], F::zero())?])?;
        let mask = Tensor::<S>::constant(mask);
        let sum = Sum::over(cotangent.ndim() - self.shape.len()..cotangent.ndim());
        // Each is summed over its own positions: the total less the other would cancel.
        for (input, gate) in [Binary::Gate, Binary::GateNot].into_iter().enumerate() {
            if inputs.wants(input) {
                inputs.add(input, sum.apply([Tensor::binary(gate, &mask, &cotangent)?])?)?;
            }
        }
        Ok(())
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&self.classes[..])
    }
}
