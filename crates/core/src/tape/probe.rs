//! What a tape knows about the [singular points](crate::singular) that it has passed. An ordinary tape has none.

use std::collections::HashSet;

use super::drifts::{Drifts, Heading};
use super::{Action, Tape, Term};
use crate::{Error, Number, Tensor, limits};

#[derive(Default)]
pub(crate) struct Probe<S: Number> {
    /// Whether some function has been at an edge, so that a tangent may be infinite.
    pub(crate) is_singular: bool,
    /// The terms by which ties took a side: the numbers of their scalars, and of their tensors.
    pub(crate) leaning_scalars: Vec<u32>,
    pub(crate) leaning_tensors: HashSet<u32>,
    /// One bit for each scalar of which some function has levelled off.
    levelled: Vec<u64>,
    /// The scalars that [`Tape::spoil_levelled`] has been through, and the tensors that it has entered.
    pub(super) spoiled: HashSet<u32>,
    pub(super) spoiled_tensors: HashSet<u32>,
    /// One for each [`Heading`].
    drifts: [Drifts<S>; 2],
}

impl<S: Number> Probe<S> {
    pub(crate) fn note_levelled(&mut self, scalar: u32) -> Result<(), Error> {
        let word = scalar as usize / 64;
        if word >= self.levelled.len() {
            limits::reserve("tape", &mut self.levelled, 2 * word + 1)?;
            self.levelled.resize(2 * word + 1, 0);
        }
        self.levelled[word] |= 1 << (scalar % 64);
        Ok(())
    }

    pub(crate) fn is_levelled(&self, scalar: u32) -> bool {
        self.levelled.get(scalar as usize / 64).is_some_and(|word| word >> (scalar % 64) & 1 == 1)
    }

    /// Makes NaN of a zero `weight` in a scalar that levelled off. Gives the scalar back if its weight is not zero.
    pub(super) fn spoil(&self, scalar: u32, weight: &mut S) -> Option<u32> {
        let is_zero = weight.unguarded_float() == S::Float::from_f64(0.0);
        if is_zero && self.is_levelled(scalar) {
            *weight = S::literal(f64::NAN);
        }
        (!is_zero).then_some(scalar)
    }

    /// Forgets the last tape, and returns the bytes that it keeps for the next.
    #[inline(never)]
    pub(super) fn recycle(&mut self) -> usize {
        self.levelled.clear();
        *self = Self { levelled: std::mem::take(&mut self.levelled), ..Self::default() };
        self.levelled.capacity() * size_of::<u64>()
    }
}

impl<S: Number> Tape<S> {
    /// Its probe, which it gets on the first use.
    pub(crate) fn probe(&mut self) -> &mut Probe<S> {
        self.probe.get_or_insert_default()
    }

    #[inline]
    pub(crate) fn is_singular(&self) -> bool {
        self.probe.as_ref().is_some_and(|probe| probe.is_singular)
    }

    pub(crate) fn has_levelled(&self) -> bool {
        self.probe.as_ref().is_some_and(|probe| !probe.levelled.is_empty())
    }

    fn caught_up(&mut self, heading: Heading) -> Result<&Drifts<S>, Error> {
        let mut probe = self.probe.take().unwrap_or_default();
        let outcome = probe.drifts[heading as usize].catch_up(self, heading);
        self.probe = Some(probe);
        outcome.map(|()| &self.probe().drifts[heading as usize])
    }

    /// The tangent of a term along a direction.
    pub(crate) fn tangent(&mut self, heading: Heading, term: Term<S>) -> Result<S, Error> {
        Ok(self.caught_up(heading)?.of_term(term))
    }

    /// The same for a tensor, behind a seed axis.
    pub(crate) fn tangents(&mut self, heading: Heading, tensor: u32) -> Result<Tensor<S>, Error> {
        Ok(self.caught_up(heading)?.tensors[tensor as usize].clone())
    }

    /// The largest drift of an input's value, or 1 if none drifts.
    pub(crate) fn outer_pace(&mut self) -> Result<f64, Error> {
        Ok(self.caught_up(Heading::Outer)?.pace)
    }

    /// Makes the ties that took a side share their derivatives again, and tells whether there were any.
    pub(super) fn share_ties(&mut self) -> bool {
        let Some(probe) = &self.probe else { return false };
        for &scalar in &probe.leaning_scalars {
            self.nodes[scalar as usize - self.inputs].weights = [S::zero(); 2];
        }
        for entry in &mut self.entries {
            if let Action::Apply { output, rule } = &mut entry.action
                && probe.leaning_tensors.contains(output)
            {
                rule.inputs.fill(None);
            }
        }
        !probe.leaning_scalars.is_empty() || !probe.leaning_tensors.is_empty()
    }
}
