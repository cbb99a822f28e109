//! The forward sweeps that give a tape's variables their [drifts](crate::singular).

use super::lanes::chain_add;
use super::{Action, CONSTANT, Entry, Tape, Term};
use crate::error::catch;
use crate::primitive::stacked_shape;
use crate::singular::{self, direction};
use crate::{Error, Number, Tensor, limits};

/// A direction of the inputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Heading {
    Generic,
    /// That in which their values drift at the levels outside, scaled to a largest entry of 1. A tangent along it drifts
    /// by a pure second derivative, whose sign tells a minimum from a maximum. A mixed one has either sign.
    Outer,
}

/// The values of the inputs, if those carry derivatives.
#[derive(Default)]
pub(crate) struct Point<S: Number> {
    pub(crate) scalars: Vec<S>,
    pub(crate) tensors: Vec<Tensor<S>>,
}

/// The tangents along one direction, as far as they have been asked for.
#[derive(Default)]
pub(super) struct Drifts<S: Number> {
    scalars: Vec<S>,
    /// Each is `[1, shape...]`.
    pub(super) tensors: Vec<Tensor<S>>,
    entries: usize,
    /// What [`Heading::Outer`] was divided by, or zero before it is known.
    pub(super) pace: f64,
}

impl<S: Number> Drifts<S> {
    fn head_outwards(&mut self, tape: &Tape<S>) -> Result<(), Error> {
        let mut scalars = limits::filled("tape", tape.inputs, 0.0)?;
        scalars.iter_mut().zip(&tape.point.scalars).for_each(|(drift, value)| *drift = value.drift());
        let tensors =
            tape.point.tensors.iter().map(singular::tensor::drift).collect::<Result<Vec<_>, _>>()?;
        let sizes = scalars.iter().chain(tensors.iter().flatten()).map(|drift| drift.abs());
        let pace = sizes.filter(|size| size.is_normal()).reduce(f64::max).unwrap_or(1.0);
        self.scalars.extend(scalars.iter().map(|drift| S::literal(drift / pace)));
        for (drifts, shape) in tensors.iter().zip(&tape.shapes) {
            self.push_seeds(shape, &|place| drifts[place] / pace)?;
        }
        self.pace = pace;
        Ok(())
    }

    fn push_seeds(&mut self, shape: &[usize], seed: &dyn Fn(usize) -> f64) -> Result<(), Error> {
        self.tensors.push(Tensor::constant(singular::tensor::table(&stacked_shape(1, shape), seed)?));
        Ok(())
    }

    /// Sweeps forward over what the tape has gained since the last time.
    pub(super) fn catch_up(&mut self, tape: &Tape<S>, heading: Heading) -> Result<(), Error> {
        let _seed_axis = limits::SeedAxis::allow();
        let len = tape.scalar_count();
        if self.scalars.capacity() < len {
            limits::reserve("tape", &mut self.scalars, len + len / 4)?;
        }
        if heading == Heading::Outer && self.pace == 0.0 {
            self.head_outwards(tape)?;
        }
        let inputs = self.scalars.len()..tape.inputs;
        self.scalars.extend(inputs.map(|input| S::literal(direction(input as u64))));
        for entry in &tape.entries[self.entries..] {
            self.pass_scalars(tape, entry.position);
            self.pass_entry(tape, entry)?;
            self.entries += 1;
        }
        self.pass_scalars(tape, len);
        self.seed_tensors(tape, tape.shapes.len())
    }

    fn pass_scalars(&mut self, tape: &Tape<S>, end: usize) {
        for (_, node) in tape.numbered(self.scalars.len()..end) {
            let mut sum = None;
            tape.for_each_operand(node, |operand, weight| {
                sum = Some(chain_add(weight, self.scalars[operand], sum))
            });
            self.scalars.push(sum.unwrap_or(S::zero()));
        }
    }

    fn pass_entry(&mut self, tape: &Tape<S>, entry: &Entry<S>) -> Result<(), Error> {
        let (output, tangent) = match &entry.action {
            Action::Apply { output, rule } => {
                self.seed_tensors(tape, *output as usize)?;
                let of = |input: &Option<u32>| input.map(|number| self.tensors[number as usize].clone());
                let tangents = crate::Tangents::new(1, rule.inputs().iter().map(of));
                (*output, catch(|| rule.jvp(tangents)).ok().flatten())
            }
            Action::Pack { output, terms } => {
                self.seed_tensors(tape, *output as usize)?;
                let shape = stacked_shape(1, &tape.shapes[*output as usize]);
                (
                    *output,
                    Some(Tensor::from_each(&shape, &tape.terms[terms.clone()], |&term| self.of_term(term))?),
                )
            }
            &Action::Unpack { tensor, start, count } => {
                self.seed_tensors(tape, tensor as usize + 1)?;
                self.scalars.resize(entry.position + count, S::zero());
                let scalars = &mut self.scalars[entry.position..];
                return S::unpack_tensor(self.tensors[tensor as usize].storage(), start, scalars);
            }
        };
        // The output of a primitive that cannot go forward counts as one more input.
        self.tensors.extend(tangent);
        self.seed_tensors(tape, output as usize + 1)
    }

    /// Gives the tensors before `end` that have no tangent yet their part of the generic direction.
    fn seed_tensors(&mut self, tape: &Tape<S>, end: usize) -> Result<(), Error> {
        for number in self.tensors.len()..end {
            let first = (number as u64 + 1) << 32;
            self.push_seeds(&tape.shapes[number], &|place| direction(first + place as u64))?;
        }
        Ok(())
    }

    pub(super) fn of_term(&self, term: Term<S>) -> S {
        if term.node == CONSTANT {
            S::zero()
        } else {
            chain_add(term.weight, self.scalars[term.node as usize], None)
        }
    }
}
