//! Adding at positions along an axis: the transpose of `gather`.

use super::Gather;
use crate::index_map::Push;
use crate::kernel::lengths;
use crate::rules::*;

const NAME: &str = "scatter_add";

/// The primitive behind [`ShapeOps::scatter_add`](crate::ShapeOps::scatter_add). Its inputs are the array and
/// the updates, which do not broadcast here.
#[derive(Clone, Debug)]
pub struct ScatterAdd(Gather);

impl ScatterAdd {
    /// At these positions along `axis`.
    #[track_caller]
    pub fn new(axis: isize, indices: &[usize]) -> Self {
        Self(Gather::new(axis, indices))
    }

    /// The shape of the updates to an array of `shape`.
    pub(super) fn updates_shape(&self, shape: &[usize]) -> Result<Shape, Error> {
        Ok(lengths(&self.0.maps(NAME, shape)?))
    }

    fn push(&self, shape: &[usize]) -> Result<Push, Error> {
        Ok(Push::new(NAME, self.0.maps(NAME, shape)?))
    }
}

impl<F: Float> Primitive<F> for ScatterAdd {
    fn name(&self) -> &str {
        NAME
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x, updates] = arity(NAME, inputs)?;
        let due = self.updates_shape(x)?;
        if *updates != *due {
            let cause =
                format!("updates of shape {updates:?} are not the {due:?} that the indices pick from {x:?}");
            return Err(Error::new(ErrorKind::Shape, NAME, cause));
        }
        Ok(Shape::from_slice(x))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        self.push(shape)?.primal(inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.push(at.output_shape())?.jvp(at, tangents)
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        self.push(at.output_shape())?.vjp(at, cotangent, inputs)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Scatters
    }

    fn heap_bytes(&self) -> usize {
        Primitive::<F>::heap_bytes(&self.0)
    }
}
