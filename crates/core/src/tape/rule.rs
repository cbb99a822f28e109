//! A primitive on the tape, with its type erased.

use smallvec::SmallVec;

use crate::primitive::checked_output;
use crate::spare::spilled_bytes;
use crate::{Cotangents, Error, Number, Point, Primitive, Structure, Tangents, Tensor};

/// One recorded application of a primitive. The slices that it takes have a place for each tensor on the tape.
pub trait Rule<S: Number>: Send + Sync {
    /// The values and shapes that it kept.
    fn point(&self) -> &Point<S>;
    /// The number of each input, or `None` for a constant.
    fn inputs(&self) -> &[Option<u32>];
    /// The memory that it takes, apart from the tensors that it kept.
    fn bytes(&self) -> usize;
    /// Which entries depend on which.
    fn structure(&self) -> Structure;
    /// Runs the kernel on other plain inputs of the same shapes.
    fn primal(&self, inputs: &mut [Tensor<S::Float>]) -> Result<Tensor<S::Float>, Error>;
    /// The output's tangents, or `None` if no input has any.
    fn push_forward(&self, seeds: usize, tangents: &[Option<Tensor<S>>]) -> Result<Option<Tensor<S>>, Error> {
        self.jvp(self.tangents(seeds, tangents))
    }
    /// The tangents of its inputs.
    fn tangents(&self, seeds: usize, tangents: &[Option<Tensor<S>>]) -> Tangents<S> {
        Tangents::new(seeds, self.inputs().iter().map(|input| tangents[(*input)? as usize].clone()))
    }
    /// The output's tangents from those, which it may overwrite where nothing else holds them.
    fn jvp(&self, tangents: Tangents<S>) -> Result<Option<Tensor<S>>, Error>;
    /// Adds to the inputs' cotangents.
    fn pull_back(&self, cotangent: Tensor<S>, cotangents: &mut [Option<Tensor<S>>]) -> Result<(), Error> {
        self.pull_back_to(self.inputs(), cotangent, cotangents)
    }
    /// The same, with the given place in `sums` for each input that is not constant.
    fn pull_back_to(
        &self,
        places: &[Option<u32>],
        cotangent: Tensor<S>,
        sums: &mut [Option<Tensor<S>>],
    ) -> Result<(), Error>;
}

pub(crate) struct Applied<P, S: Number> {
    pub(crate) op: P,
    pub(crate) at: Point<S>,
    pub(crate) inputs: SmallVec<[Option<u32>; 2]>,
}

impl<S: Number, P: Primitive<S::Float>> Rule<S> for Applied<P, S> {
    fn point(&self) -> &Point<S> {
        &self.at
    }

    fn inputs(&self) -> &[Option<u32>] {
        &self.inputs
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + spilled_bytes(&self.inputs) + self.at.heap_bytes() + self.op.heap_bytes()
    }

    fn structure(&self) -> Structure {
        let shapes: Vec<&[usize]> = (0..self.at.arity()).map(|input| self.at.input_shape(input)).collect();
        self.op.structure(&shapes)
    }

    fn primal(&self, inputs: &mut [Tensor<S::Float>]) -> Result<Tensor<S::Float>, Error> {
        self.op.primal(inputs, self.at.output_shape())
    }

    fn jvp(&self, tangents: Tangents<S>) -> Result<Option<Tensor<S>>, Error> {
        let seeds = tangents.seeds();
        if (0..self.inputs.len()).all(|input| tangents.get(input).is_none()) {
            return Ok(None);
        }
        let tangent = self.op.jvp_owned(&self.at, tangents)?;
        checked_output(self.op.name(), "jvp", tangent, Some(seeds), self.at.output_shape()).map(Some)
    }

    fn pull_back_to(
        &self,
        places: &[Option<u32>],
        cotangent: Tensor<S>,
        sums: &mut [Option<Tensor<S>>],
    ) -> Result<(), Error> {
        let mut inputs = Cotangents::new(self.op.name(), &self.at, cotangent.shape()[0], places, sums);
        self.op.vjp(&self.at, cotangent, &mut inputs)
    }
}
