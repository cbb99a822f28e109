//! A primitive on the tape.

use smallvec::SmallVec;

use crate::primitive::{Meaning, Reverse, checked_output};
use crate::spare::spilled_bytes;
use crate::{Cotangents, Error, Number, Point, Structure, Tangents, Tensor};

/// One recorded application of a primitive. The slices that it takes have a place for each tensor on the tape.
pub struct Rule<S: Number, P: ?Sized = dyn Reverse<S>> {
    pub(crate) at: Point<S>,
    pub(crate) inputs: SmallVec<[Option<u32>; 2]>,
    pub(crate) op: P,
}

impl<S: Number> Rule<S> {
    /// One with no inputs yet. It is written where it will stay: moving it would cost a small operation dearly.
    #[inline]
    pub(crate) fn boxed(op: impl Reverse<S> + 'static) -> Box<Self> {
        Box::new(Rule { at: Point::empty(), inputs: SmallVec::new(), op })
    }

    /// The values and shapes that it kept.
    pub fn point(&self) -> &Point<S> {
        &self.at
    }

    /// The number of each input, or `None` for a constant.
    pub fn inputs(&self) -> &[Option<u32>] {
        &self.inputs
    }

    /// The memory that it takes, apart from the tensors that it kept.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(self) + spilled_bytes(&self.inputs) + self.at.heap_bytes() + self.op.owned_bytes()
    }

    /// Which entries depend on which.
    pub fn structure(&self) -> Structure {
        let shapes: Vec<&[usize]> = (0..self.at.arity()).map(|input| self.at.input_shape(input)).collect();
        self.op.dependence(&shapes)
    }

    /// What it computes, if it is built in.
    pub fn meaning(&self) -> Meaning {
        self.op.meaning()
    }

    /// The tangents of its inputs.
    pub fn tangents(&self, seeds: usize, tangents: &[Option<Tensor<S>>]) -> Tangents<S> {
        Tangents::new(seeds, self.inputs.iter().map(|input| tangents[(*input)? as usize].clone()))
    }

    /// The output's tangents, or `None` if no input has any. It may overwrite those that nothing else holds.
    pub fn jvp(&self, tangents: Tangents<S>) -> Result<Option<Tensor<S>>, Error> {
        let seeds = tangents.seeds();
        if (0..self.inputs.len()).all(|input| tangents.get(input).is_none()) {
            return Ok(None);
        }
        let tangent = self.op.push(&self.at, tangents)?;
        checked_output(self.op.operation(), "jvp", tangent, Some(seeds), self.at.output_shape()).map(Some)
    }

    /// Adds to the inputs' cotangents, given the place in `sums` of each input that is not constant.
    pub fn vjp(
        &self,
        places: &[Option<u32>],
        cotangent: Tensor<S>,
        sums: &mut [Option<Tensor<S>>],
    ) -> Result<(), Error> {
        let mut inputs = Cotangents::new(self.op.operation(), &self.at, cotangent.shape()[0], places, sums);
        self.op.pull(&self.at, cotangent, &mut inputs)
    }
}
