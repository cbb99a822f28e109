//! The conditions under which factors have derivatives.

use faer::MatRef;

use super::singular_kernel::resolution;
use super::size;
use crate::linalg::stack::{Stack, stacked, unfit};
use crate::rules::*;

#[derive(Clone, Copy, Debug)]
pub enum Demand {
    /// Of the triangle R: no column lies within rounding of those before it.
    FullRank,
    /// Of a row of singular values: rounding tells them from each other and from zero.
    Distinct,
}

/// The identity, or an error. As a primitive, it checks each point of compiled code too.
#[derive(Clone, Copy, Debug)]
pub struct Checked {
    pub operation: &'static str,
    pub demand: Demand,
    /// That of the matrices that were factored.
    pub size: [usize; 2],
}

impl Checked {
    fn holds<F: Float>(&self, factor: MatRef<F>) -> bool {
        let (entry, n) = (|i: usize, j: usize| -> f64 { factor[(i, j)].into() }, factor.ncols());
        let length = self.size[0].max(self.size[1]);
        match self.demand {
            Demand::FullRank => {
                let noise = (16.0 * length as f64 * f64::EPSILON).max(4.0 * F::EPSILON.into());
                let share =
                    |j: usize| (0..j).map(|i| (entry(i, j) / entry(j, j) * noise).powi(2)).sum::<f64>();
                (0..n).all(|j| entry(j, j) > 0.0 && share(j) < 1.0)
            }
            Demand::Distinct => (0..n).all(|j| {
                let next = if j + 1 < n { entry(0, j + 1) } else { 0.0 };
                entry(0, j) - next > 2.0 * resolution::<F>(length) * entry(0, 0)
            }),
        }
    }

    fn kernel<F: Float + Real>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (factors, [rows, columns]) = (Stack::of(&inputs[0]), size(shape));
        let count = inputs[0].len() / (rows * columns).max(1);
        let Some(index) = (0..count).find(|&index| !self.holds(factors.get(index))) else {
            return Ok(inputs[0].clone());
        };
        let cause = match self.demand {
            Demand::FullRank => "has a deficient rank, to within rounding",
            Demand::Distinct => {
                "has a singular value that is repeated or zero, so its factors have no derivative"
            }
        };
        Err(unfit(self.operation, &stacked(&shape[..shape.len() - 2], self.size), index, cause))
    }
}

impl<F: Float> Primitive<F> for Checked {
    fn name(&self) -> &str {
        self.operation
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        on_demand!(Checked)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        tangents.get_or_zeros(0, at)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, cotangent)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Elementwise
    }
}
