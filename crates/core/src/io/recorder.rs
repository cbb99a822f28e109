//! Runs a closure on a tape: from its input to variables, and from its result to the tape's outputs.

use std::ops::Range;

use super::{Lift, Returned};
use crate::spare::bytes_of;
use crate::tape::{Body, Ends, Handle, Leaf, Recording, Tape, active};
use crate::tensor::overwrite;
use crate::var::VarTensor;
use crate::{Error, Number, Shape, Tensor, Var, limits, precompiled, tag};

impl<S: Number> Recording<S> {
    /// Runs `body` on a new tape. It lifts its inputs, with `scalars` scalars among them, and then finishes.
    #[inline]
    pub fn record<R>(
        operation: &str,
        scalars: usize,
        body: impl FnOnce(&mut Recorder<'_, S>) -> Result<R, Error>,
    ) -> Result<(Self, R), Error> {
        type Run<S> = fn(&str, usize, Body<'_, S>) -> Result<Recording<S>, Error>;
        let (mut body, mut result) = (Some(body), None);
        let run = precompiled!(S in [f64, Var<f64>], Recording::on_new_tape as Run<S>);
        let recording = run(operation, scalars, &mut |tag, ends| {
            let body = body.take().expect("it runs once");
            result = Some(body(&mut Recorder { operation, tag, scalars: 0..scalars, ends })?);
            Ok(())
        })?;
        Ok((recording, result.expect("the body succeeded")))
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

    /// Keeps the next inputs, whose own derivatives may decide a tie.
    #[inline]
    fn keep_point(&self, values: &[S]) -> Result<(), Error> {
        if const { S::ORDER > 0 } {
            active::with_tape(self.tag, |tape: &mut Tape<S>| {
                limits::reserve(self.operation, &mut tape.point.scalars, self.scalars.end)?;
                tape.point.scalars.extend_from_slice(values);
                Ok(())
            })?;
        }
        Ok(())
    }

    #[inline]
    fn spare_argument(&mut self) -> &mut Vec<Var<S>> {
        let spare = self.ends.argument.get_or_insert_with(|| Box::new(Vec::<Var<S>>::new()));
        spare.downcast_mut().expect("a tape has one type of variable")
    }

    /// The bytes on the tape so far.
    pub fn tape_bytes(&self) -> Result<usize, Error> {
        let mut bytes = 0;
        active::with_tape(self.tag, |tape: &mut Tape<S>| {
            bytes = tape.bytes();
            Ok(0)
        })?;
        Ok(bytes)
    }

    /// Refuses a number that depends on a variable of another call.
    #[inline]
    pub fn check(&self, number: &Var<S>) -> Result<(), Error> {
        tag::check(self.operation, self.tag, number.handle().tag())
    }

    /// Marks what the closure returned as the output.
    #[inline]
    pub fn finish(&mut self, output: &Returned<'_, Var<S>>) -> Result<(), Error> {
        type Finish<S> = fn(&mut Recorder<'_, S>, &Returned<'_, Var<S>>) -> Result<(), Error>;
        precompiled!(S in [f64, Var<f64>], finish as Finish<S>)(self, output)
    }
}

fn finish<S: Number>(recorder: &mut Recorder<'_, S>, output: &Returned<'_, Var<S>>) -> Result<(), Error> {
    overwrite(&mut recorder.ends.output_shape, output.shape());
    let tags = match output {
        Returned::Scalars { entries, .. } => {
            limits::reserve(recorder.operation, &mut recorder.ends.output_terms, entries.len())?;
            recorder.ends.output_terms.extend(entries.iter().map(Var::term));
            recorder.ends.output_tensor = None;
            entries.iter().fold(0, |tags, entry| tags | entry.handle().tag())
        }
        Returned::Tensor(tensor) => {
            let handle = tensor.storage().handle;
            recorder.ends.output_tensor = Some(handle.index());
            handle.tag()
        }
    };
    tag::check(recorder.operation, recorder.tag, tags)
}

impl<S: Number> Lift<S> for Recorder<'_, S> {
    type Lifted = Var<S>;

    #[inline]
    fn scalar(&mut self, value: S) -> Result<Var<S>, Error> {
        self.keep_point(&[value])?;
        Ok(Var::recorded(value, Handle::new(self.tag, self.take_scalars(1) as u32)))
    }

    #[inline]
    fn scalars(&mut self, values: &[S]) -> Result<Vec<Var<S>>, Error> {
        self.keep_point(values)?;
        let (first, tag) = (self.take_scalars(values.len()), self.tag);
        let mut variables = std::mem::take(self.spare_argument());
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
            tape.point.tensors.extend((S::ORDER > 0).then(|| primal.clone()));
            Ok((tape.shapes.len() - 1) as u32)
        })?;
        let number = number.expect("the recorder's tape is active");
        self.ends.leaves.push(Leaf::Tensor(number as usize));
        Ok(Tensor::from_storage(VarTensor { primal, handle: Handle::new(self.tag, number) }))
    }

    #[inline]
    fn recycle(&mut self, scalars: Vec<Var<S>>) {
        self.ends.argument_bytes = bytes_of(&scalars);
        *self.spare_argument() = scalars;
    }
}
