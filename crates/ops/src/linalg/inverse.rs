//! The inverse of a matrix.

use super::algebra::{banded, product, transposed};
use super::lu::Lu;
use super::solve::{Factors, Solve};
use super::stack::{split_square, stacked};
use crate::rules::*;

/// dY = −Y dA Y.
#[derive(Clone, Copy, Debug)]
pub struct Inverse;

impl<F: Float> Primitive<F> for Inverse {
    fn name(&self) -> &str {
        "inverse"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [matrix] = arity("inverse", inputs)?;
        split_square("inverse", matrix).map(|(batch, order)| stacked(batch, [order, order]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let solve = Solve { operation: "inverse", factors: Factors::Lu { transposed: false }, strong: true };
        let identity = banded(shape[shape.len() - 1], [0.0, 1.0, 0.0])?;
        solve.apply([inputs[0].clone(), identity, Lu("inverse").apply([inputs[0].clone()])?])
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        product(-at.output(), product(tangents.get_or_zeros(0, at)?, at.output().clone())?)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let turned = transposed(at.output().clone())?;
        inputs.add(0, product(-&turned, product(cotangent, turned)?)?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING.output()
    }

    fn built_in_meaning(&self) -> Meaning {
        Meaning::Inverse
    }
}
