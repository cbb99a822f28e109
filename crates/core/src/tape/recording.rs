//! Runs a closure on a tape, and holds the result.

use std::ops::Range;
use std::sync::OnceLock;

use super::slots::Slots;
use super::{Handle, Seeds, Stack, Tape, Term, active, sweep};
use crate::error::catch;
use crate::io::{Lift, Returned};
use crate::limits::{self, SeedAxis};
use crate::spare::{Reusable, Spare, bytes_of};
use crate::var::VarTensor;
use crate::{Error, ErrorKind, Number, Shape, Tensor, Var, tag};

/// A part of the input.
#[derive(Clone, Debug)]
pub enum Leaf {
    /// These scalars.
    Scalars(Range<usize>),
    /// The tensor of this number.
    Tensor(usize),
}

/// Where the output is on the tape.
pub enum Outputs<'a, S> {
    /// One term for each entry.
    Scalars(&'a [Term<S>]),
    /// The tensor of this number, or a constant.
    Tensor(Option<u32>),
}

/// The tape with the other buffers of a call, so that one look-up finds them all.
#[derive(Default)]
struct Workspace<S: Number> {
    tape: Tape<S>,
    ends: Ends<S>,
    gradient: Stack<S>,
    slots: OnceLock<Slots>,
}

/// How the tape meets the closure's argument and its result.
#[derive(Default)]
struct Ends<S: Number> {
    leaves: Vec<Leaf>,
    variables: Vec<Var<S>>,
    output_terms: Vec<Term<S>>,
    output_tensor: Option<Option<u32>>,
    output_shape: Shape,
}

impl<S: Number> Reusable for Workspace<S> {
    #[inline]
    fn recycle(&mut self) -> usize {
        self.ends.leaves.clear();
        self.ends.output_terms.clear();
        self.gradient.tensors.clear();
        self.slots.take();
        self.tape.recycle()
            + bytes_of(&self.ends.variables)
            + bytes_of(&self.ends.output_terms)
            + bytes_of(&self.gradient.scalars)
    }
}

/// Makes the variables of a recording in progress, and takes its output.
pub struct Recorder<'a, S: Number> {
    operation: &'a str,
    tag: u32,
    scalars: Range<usize>,
    ends: &'a mut Ends<S>,
}

impl<S: Number> Recorder<'_, S> {
    #[inline]
    fn take_scalars(&mut self, count: usize) -> usize {
        let first = self.scalars.start;
        assert!(count <= self.scalars.len(), "more scalar inputs than were announced");
        self.scalars.start += count;
        self.ends.leaves.push(Leaf::Scalars(first..first + count));
        first
    }

    /// Refuses a number that depends on a variable of another call.
    #[inline]
    pub fn check(&self, number: &Var<S>) -> Result<(), Error> {
        tag::check(self.operation, self.tag, number.handle().tag())
    }

    /// Marks what the closure returned as the output.
    #[inline]
    pub fn finish(&mut self, output: &Returned<'_, Var<S>>) -> Result<(), Error> {
        self.ends.output_shape.clear();
        self.ends.output_shape.extend(output.shape().iter().copied());
        let tags = match output {
            Returned::Scalars { entries, .. } => {
                limits::reserve(self.operation, &mut self.ends.output_terms, entries.len())?;
                self.ends.output_terms.extend(entries.iter().map(Var::term));
                self.ends.output_tensor = None;
                entries.iter().fold(0, |tags, entry| tags | entry.handle().tag())
            }
            Returned::Tensor(tensor) => {
                let handle = tensor.storage().handle;
                self.ends.output_tensor = Some(handle.index());
                handle.tag()
            }
        };
        tag::check(self.operation, self.tag, tags)
    }
}

impl<S: Number> Lift<S> for Recorder<'_, S> {
    type Lifted = Var<S>;

    #[inline]
    fn scalar(&mut self, value: S) -> Result<Var<S>, Error> {
        Ok(Var::recorded(value, Handle::new(self.tag, self.take_scalars(1) as u32)))
    }

    #[inline]
    fn scalars(&mut self, values: &[S]) -> Result<Vec<Var<S>>, Error> {
        let (first, tag) = (self.take_scalars(values.len()), self.tag);
        let mut variables = std::mem::take(&mut self.ends.variables);
        variables.clear();
        limits::reserve(self.operation, &mut variables, values.len())?;
        let variable = |(index, &value)| Var::recorded(value, Handle::new(tag, (first + index) as u32));
        variables.extend(values.iter().enumerate().map(variable));
        Ok(variables)
    }

    fn tensor(&mut self, primal: Tensor<S>) -> Result<Tensor<Var<S>>, Error> {
        let number = active::with_tape(self.tag, |tape: &mut Tape<S>| {
            assert!(tape.entries.is_empty(), "inputs come before any operation");
            tape.shapes.push(Shape::from_slice(primal.shape()));
            Ok((tape.shapes.len() - 1) as u32)
        })?;
        let number = number.expect("the recorder's tape is active");
        self.ends.leaves.push(Leaf::Tensor(number as usize));
        Ok(Tensor::from_storage(VarTensor { primal, handle: Handle::new(self.tag, number) }))
    }

    #[inline]
    fn recycle(&mut self, scalars: Vec<Var<S>>) {
        self.ends.variables = scalars;
    }
}

/// A finished tape: the linear map that one call of a closure defined.
pub struct Recording<S: Number>(Spare<Workspace<S>>);

impl<S: Number> Recording<S> {
    /// Runs `body` on a new tape. It lifts its inputs, with `scalars` scalars among them, and then finishes.
    #[inline]
    pub fn record<R>(
        operation: &str,
        scalars: usize,
        body: impl FnOnce(&mut Recorder<'_, S>) -> Result<R, Error>,
    ) -> Result<(Self, R), Error> {
        if scalars > super::MAX_LEN {
            return Err(super::too_long());
        }
        let mut workspace = Spare::<Workspace<S>>::take();
        let Workspace { tape, ends, .. } = &mut *workspace;
        tape.inputs = scalars;
        let mut recorder = Recorder { operation, tag: tag::fresh(), scalars: 0..scalars, ends };
        let result = active::activate(tape, recorder.tag, || catch(|| body(&mut recorder)))?;
        match &tape.failure {
            Some(cause) => Err(Error::new(ErrorKind::Limit, operation, cause)),
            None => Ok((Self(workspace), result)),
        }
    }

    /// What was recorded.
    #[inline]
    pub fn tape(&self) -> &Tape<S> {
        &self.0.tape
    }

    /// The parts of the input, in order.
    #[inline]
    pub fn leaves(&self) -> &[Leaf] {
        &self.0.ends.leaves
    }

    /// The number of entries in a part of the input.
    #[inline]
    pub fn leaf_len(&self, leaf: &Leaf) -> usize {
        match leaf {
            Leaf::Scalars(range) => range.len(),
            Leaf::Tensor(number) => self.tape().shapes[*number].iter().product(),
        }
    }

    /// The number of entries in the whole input.
    #[inline]
    pub fn input_len(&self) -> usize {
        self.leaves().iter().map(|leaf| self.leaf_len(leaf)).sum()
    }

    /// Where the output is.
    #[inline]
    pub fn outputs(&self) -> Outputs<'_, S> {
        self.0.ends.output_tensor.map_or(Outputs::Scalars(&self.0.ends.output_terms), Outputs::Tensor)
    }

    /// The shape of the output.
    #[inline]
    pub fn output_shape(&self) -> &[usize] {
        &self.0.ends.output_shape
    }

    /// The number of entries in the output.
    #[inline]
    pub fn output_len(&self) -> usize {
        self.output_shape().iter().product()
    }

    pub(super) fn slots(&self) -> Result<&Slots, Error> {
        if let Some(slots) = self.0.slots.get() {
            return Ok(slots);
        }
        let slots = Slots::assign(self)?;
        Ok(self.0.slots.get_or_init(|| slots))
    }

    /// Pulls `count` stacked cotangents of the output back to the inputs.
    #[inline]
    pub fn pull_back(
        &self,
        count: usize,
        cotangents: Seeds<'_, S>,
        inputs: &mut Stack<S>,
    ) -> Result<(), Error> {
        let _seed_axis = SeedAxis::allow();
        inputs.seeds = count;
        catch(|| sweep::pull_back(self, cotangents, inputs))
    }

    /// Pulls one cotangent back into buffers that the recording keeps, and lends them to `read`.
    #[inline]
    pub fn with_gradient<R>(
        &mut self,
        cotangent: Seeds<'_, S>,
        read: impl FnOnce(&Self, &mut Stack<S>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let mut gradient = std::mem::take(&mut self.0.gradient);
        let result = self.pull_back(1, cotangent, &mut gradient).and_then(|()| read(self, &mut gradient));
        self.0.gradient = gradient;
        result
    }

    /// Pushes stacked tangents of the inputs forward, to `[seeds, output...]`.
    pub fn push_forward(&self, tangents: Stack<S>) -> Result<Tensor<S>, Error> {
        let _seed_axis = SeedAxis::allow();
        catch(|| sweep::push_forward(self, tangents))
    }

    /// From `[seeds, ...]` over the output's entries to `[seeds, inputs]`.
    pub fn vjp(&self, cotangents: Tensor<S>) -> Result<Tensor<S>, Error> {
        let mut stack = Stack::default();
        self.pull_back(cotangents.shape()[0], Seeds::Tensor(cotangents), &mut stack)?;
        self.flatten(stack)
    }

    /// From `[seeds, ...]` over the input's entries to `[seeds, output...]`.
    pub fn jvp(&self, tangents: Tensor<S>) -> Result<Tensor<S>, Error> {
        let _seed_axis = SeedAxis::allow();
        self.push_forward(self.unflatten(tangents)?)
    }
}
