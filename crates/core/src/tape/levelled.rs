//! The way back from a cube root at zero to the functions that levelled off before it, whose slopes become NaN.
//!
//! It follows only slopes that are not zero, so it ends at a constant factor of zero and at an arm that is not taken.

use super::{Action, CONSTANT, Entry, Heading, Node, Rule, SUM, Tape, Term, UNPACKED};
use crate::builtin::Broadcast;
use crate::error::catch;
use crate::primitive::stacked_shape;
use crate::singular::tensor::{is_curved, masked};
use crate::table::Binary;
use crate::{Error, Number, Shape, Tensor, limits};

/// What the walk has reached and not yet passed.
#[derive(Default)]
struct Pending {
    scalars: Vec<u32>,
    /// In the order of their numbers.
    tensors: Vec<Reached>,
}

struct Reached {
    tensor: u32,
    entries: Vec<bool>,
}

impl Pending {
    fn reach(&mut self, tensor: u32, entries: Vec<bool>) {
        match self.tensors.binary_search_by_key(&tensor, |reached| reached.tensor) {
            Ok(at) => self.tensors[at].entries.iter_mut().zip(entries).for_each(|(old, new)| *old |= new),
            Err(at) => self.tensors.insert(at, Reached { tensor, entries }),
        }
    }
}

/// For each entry, whether its being zero is as `wanted`.
fn where_zero<S: Number>(x: &Tensor<S>, wanted: bool) -> Result<Vec<bool>, Error> {
    let values = x.values().into_scalars()?;
    Ok(values.into_iter().map(|value| (value == S::Float::from_f64(0.0)) == wanted).collect())
}

impl<S: Number> Tape<S> {
    /// Makes NaN of the zero slopes through which `scalar` depends on a function that levelled off.
    #[cold]
    pub(crate) fn spoil_levelled(&mut self, scalar: u32) -> Result<(), Error> {
        let mut pending = Pending { scalars: vec![scalar], ..Pending::default() };
        loop {
            if let Some(scalar) = pending.scalars.pop() {
                self.spoil_scalar(scalar, &mut pending)?;
            } else if let Some(reached) = pending.tensors.pop() {
                self.spoil_tensor(&reached, &mut pending)?;
            } else {
                return Ok(());
            }
        }
    }

    fn spoil_scalar(&mut self, scalar: u32, pending: &mut Pending) -> Result<(), Error> {
        let Self { probe, nodes, terms, sums, inputs, .. } = self;
        let probe = probe.get_or_insert_default();
        let Some(index) = (scalar as usize).checked_sub(*inputs).filter(|_| probe.spoiled.insert(scalar))
        else {
            return Ok(());
        };
        let mut visit = |operand: u32, weight: &mut S| pending.scalars.extend(probe.spoil(operand, weight));
        match &mut nodes[index] {
            Node { operands: [UNPACKED, _], .. } => return self.enter_tensor(scalar as usize, pending),
            Node { operands: [SUM, sum], .. } => terms[sums[*sum as usize].clone()]
                .iter_mut()
                .for_each(|term| visit(term.node, &mut term.weight)),
            Node { operands, weights } => {
                operands.iter().zip(weights).for_each(|(&at, weight)| visit(at, weight))
            }
        }
        Ok(())
    }

    /// Goes on from a scalar to its tensor. All the level entries go together, so that each tensor is entered once.
    fn enter_tensor(&mut self, scalar: usize, pending: &mut Pending) -> Result<(), Error> {
        let source = self.entries.partition_point(|entry| entry.scalars().end <= scalar);
        let Action::Unpack { tensor, .. } = self.entries[source].action else { return Ok(()) };
        let tangent = self.tangent(Heading::Generic, Term { weight: S::one(), node: scalar as u32 })?;
        if tangent.unguarded_float() == S::Float::from_f64(0.0) && self.probe().spoiled_tensors.insert(tensor)
        {
            pending.reach(tensor, where_zero(&self.tangents(Heading::Generic, tensor)?, true)?);
        }
        Ok(())
    }

    fn spoil_tensor(&mut self, reached: &Reached, pending: &mut Pending) -> Result<(), Error> {
        let Self { probe, entries, terms, .. } = self;
        let probe = probe.get_or_insert_default();
        let is_source = |entry: &&mut Entry<S>| match entry.action {
            Action::Apply { output, .. } | Action::Pack { output, .. } => output == reached.tensor,
            Action::Unpack { .. } => false,
        };
        match entries.iter_mut().rfind(is_source).map(|entry| &mut entry.action) {
            Some(Action::Apply { rule, .. }) => {
                rule.spoil_levelled(&reached.entries)?;
                rule.pass_back(&reached.entries, pending)?;
            }
            Some(Action::Pack { terms: packed, .. }) => {
                for (term, &is_reached) in terms[packed.clone()].iter_mut().zip(&reached.entries) {
                    if is_reached && term.node != CONSTANT {
                        pending.scalars.extend(probe.spoil(term.node, &mut term.weight));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl<S: Number> Rule<S> {
    /// Puts NaN in the values from which it takes its slopes, where the `reached` entries of its output are level.
    fn spoil_levelled(&mut self, reached: &[bool]) -> Result<(), Error> {
        let Self { at, inputs, op } = self;
        let moves = |input: usize| inputs.get(input).is_none_or(Option::is_some);
        if !is_curved(op, [moves(0), moves(1)]) {
            return Ok(());
        }
        let is_kernel = op.function().is_none();
        let shape = Shape::from_slice(at.output_shape());
        let mut lost = reached.to_vec();
        // A function of the table levels off where its variables are zero.
        for (_, kept) in at.kept_mut().filter(|&(place, _)| !is_kernel && moves(place)).take(inputs.len()) {
            let zeros = where_zero(&Broadcast::to(&shape, kept.values())?, true)?;
            lost.iter_mut().zip(zeros).for_each(|(lost, is_zero)| *lost &= is_zero);
        }
        let Some(spoiler) = masked(&shape, f64::NAN, &|place| lost[place])? else { return Ok(()) };
        for (_, kept) in at.kept_mut().filter(|&(place, _)| is_kernel || moves(place)) {
            let is_aligned = !is_kernel && kept.shape() == &shape[..];
            let spoiler = if is_aligned {
                spoiler.clone()
            } else {
                Tensor::try_full(&[], S::Float::from_f64(f64::NAN))?
            };
            *kept = Tensor::combine(Binary::Add, kept.clone(), Tensor::constant(spoiler))?;
        }
        Ok(())
    }

    /// Reaches the entries of its inputs in which the `reached` entries of its output have a slope.
    fn pass_back(&self, reached: &[bool], pending: &mut Pending) -> Result<(), Error> {
        let _seed_axis = limits::SeedAxis::allow();
        // Seeds of NaN cannot cancel.
        let shape = stacked_shape(1, self.at.output_shape());
        let Some(seeds) = masked(&shape, f64::NAN, &|place| reached[place])? else { return Ok(()) };
        let places = Vec::from_iter(self.inputs.iter().zip(0..).map(|(input, place)| input.map(|_| place)));
        let mut sums = vec![None; places.len()];
        if catch(|| self.vjp(&places, Tensor::constant(seeds), &mut sums)).is_err() {
            // The way ends at a primitive that cannot go backward.
            return Ok(());
        }
        for (input, sum) in self.inputs.iter().zip(sums) {
            if let (Some(input), Some(sum)) = (input, sum) {
                pending.reach(*input, where_zero(&sum, false)?);
            }
        }
        Ok(())
    }
}
