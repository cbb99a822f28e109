//! The identity as a primitive that moves entries in memory, in the value and in every derivative.

use dualtape::{Cotangents, Error, Float, Number, Point, Primitive, Shape, Tangents, Tensor};
use ndarray::{ArrayD, Axis, Slice};

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// Column-major.
    Transposed,
    /// Every stride is negative.
    Reversed,
    /// Every other place along each axis, from the second on. The gaps hold NaN.
    Spaced,
    /// Stride 0 along each axis on which the entries repeat.
    Broadcast,
    /// Row-major.
    Packed,
}

impl Layout {
    fn arrange<F: Float>(self, x: &Tensor<F>) -> Tensor<F> {
        let blank = |shape: Vec<usize>| ArrayD::from_elem(shape, Number::from_f64(f64::NAN));
        let (mut shape, mut values) = (x.shape().to_vec(), x.view());
        if let Self::Broadcast = self {
            for axis in (0..x.ndim()).map(Axis).filter(|_| !x.is_empty()) {
                if values.axis_iter(axis).all(|part| part == values.index_axis(axis, 0)) {
                    values.collapse_axis(axis, 0);
                    shape[axis.0] = 1;
                }
            }
        }
        let mut moved: ArrayD<F> = match self {
            Self::Transposed => blank(shape.into_iter().rev().collect()).reversed_axes(),
            Self::Spaced => blank(shape.into_iter().map(|len| 2 * len + 1).collect()),
            _ => blank(shape),
        };
        moved.slice_each_axis_inplace(|_| match self {
            Self::Reversed => Slice::new(0, None, -1),
            Self::Spaced => Slice::new(1, None, 2),
            _ => Slice::from(..),
        });
        moved.assign(&values);
        Tensor::<F>::constant(moved).broadcast_to(x.shape())
    }
}

impl<F: Float> Primitive<F> for Layout {
    fn name(&self) -> &str {
        "layout"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].into())
    }

    fn primal(&self, inputs: &mut [Tensor<F>], _: &[usize]) -> Result<Tensor<F>, Error> {
        Ok(self.arrange(&inputs[0]))
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, self.apply([cotangent])?)
    }
}
