//! Reordering axes.

use dualtape_core::plumbing::{inline_copy, same_type};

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

    fn view<F: Float>(&self, lead: usize, x: &Tensor<F>) -> Tensor<F> {
        let (lens, steps) = (x.shape(), x.strides());
        let (mut shape, mut strides) = (inline_copy(lens), inline_copy(&steps));
        for (to, &from) in (lead..).zip(&self.order) {
            (shape[to], strides[to]) = (lens[lead + from], steps[lead + from]);
        }
        x.restrided(0, &shape, &strides)
    }
}

linear!(Permute);

impl Linear for Permute {
    fn label(&self) -> &'static str {
        NAME
    }

    fn output_shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        if self.order.len() != x.len() || !(0..x.len()).all(|axis| self.order.contains(&axis)) {
            let cause = format!("{:?} does not name each axis of shape {x:?} once", self.order);
            return Err(Error::new(ErrorKind::InvalidArgument, NAME, cause));
        }
        Ok(self.order.iter().map(|&axis| x[axis]).collect())
    }

    fn map<F: Float + Real>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        _: &[usize],
    ) -> Result<Tensor<F>, Error> {
        Ok(self.view(lead, &inputs[0]))
    }

    fn transpose<S: Number>(
        &self,
        lead: usize,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let mut inverse = inline_copy(&self.order);
        self.order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
        let inverse = Self { order: inverse };
        // The checks of `apply` would cost more than the view.
        match cotangent.as_plain() {
            Some(plain) => inputs.add(0, same_type(inverse.view(lead + 1, plain))),
            None => inputs.add(0, inverse.behind(lead + 1).apply([cotangent])?),
        }
    }
}
