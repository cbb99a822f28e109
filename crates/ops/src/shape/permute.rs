//! Reordering axes.

use dualtape_core::plumbing::Strides;

use crate::rules::*;

const NAME: &str = "permute";

/// The primitive behind [`ShapeOps::permute`](crate::ShapeOps::permute).
#[derive(Clone, Debug)]
pub struct Permute {
    order: Shape,
}

impl Permute {
    /// Makes axis `order[k]` of the input axis `k` of the output.
    pub fn new(order: &[usize]) -> Self {
        Self { order: Shape::from_slice(order) }
    }

    /// Exchanges two of `rank` axes.
    pub(crate) fn swapping(rank: usize, a: usize, b: usize) -> Self {
        let mut order: Shape = (0..rank).collect();
        order.swap(a, b);
        Self { order }
    }
}

impl<F: Float> Primitive<F> for Permute {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        if self.order.len() != x.len() || !(0..x.len()).all(|axis| self.order.contains(&axis)) {
            let cause = format!("{:?} does not name each axis of shape {x:?} once", self.order);
            return Err(Error::new(ErrorKind::InvalidArgument, NAME, cause));
        }
        Ok(self.order.iter().map(|&axis| x[axis]).collect())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let strides = inputs[0].strides();
        Ok(inputs[0].restrided(0, shape, &self.order.iter().map(|&axis| strides[axis]).collect::<Strides>()))
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let order = [0].into_iter().chain(self.order.iter().map(|axis| axis + 1)).collect();
        Self { order }.apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let mut inverse = Shape::from_elem(0, cotangent.ndim());
        (1..).zip(&self.order).for_each(|(to, from)| inverse[from + 1] = to);
        inputs.add(0, Self { order: inverse }.apply([cotangent])?)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }
}
