//! The two sweeps. They walk the tensor entries, and leave the scalars between them to [`Lanes`].

use super::lanes::{Lanes, Nested};
use super::rows::Rows;
use super::wide::Wide;
use super::{Action, CONSTANT, DEAD, Entry, Leaf, Outputs, Recording, Seeds, Stack, Term};
use crate::builtin::Reshape;
use crate::primitive::{accumulate, stacked_shape};
use crate::spare::Spare;
use crate::{Error, Float, Number, Tensor, limits, precompiled};

/// Fills `inputs`, whose number of seeds is set.
#[inline]
pub(super) fn pull_back<S: Number>(
    recording: &Recording<S>,
    cotangents: Seeds<'_, S>,
    inputs: &mut Stack<S>,
) -> Result<(), Error> {
    if S::PLAIN {
        type PullBack<S> = fn(&Recording<S>, Seeds<'_, S>, &mut Stack<S>) -> Result<(), Error>;
        return precompiled!(S, pull_back_floats as PullBack<S>)(recording, cotangents, inputs);
    }
    if const { suits_rows::<S>() } {
        return pull_back_in_rows(recording, cotangents, inputs);
    }
    let mut lanes = Nested::new(recording.tape(), inputs.seeds)?;
    backward(recording, &mut lanes, cotangents, inputs)?;
    collect_inputs(recording, &mut lanes, inputs)
}

fn pull_back_floats<F: Float>(
    recording: &Recording<F>,
    cotangents: Seeds<'_, F>,
    inputs: &mut Stack<F>,
) -> Result<(), Error> {
    if inputs.seeds != 1 {
        let mut lanes = Wide::new(recording.slots()?, inputs.seeds)?;
        backward(recording, &mut lanes, cotangents, inputs)?;
        return collect_inputs(recording, &mut lanes, inputs);
    }
    pull_back_in_rows(recording, cotangents, inputs)
}

/// Whether `S` is a dual of plain floats, or the like.
const fn suits_rows<S: Number>() -> bool {
    S::FIRST_ORDER && S::TAPES == 0 && !S::IS_TRACED
}

fn pull_back_in_rows<S: Number>(
    recording: &Recording<S>,
    cotangents: Seeds<'_, S>,
    inputs: &mut Stack<S>,
) -> Result<(), Error> {
    let (tape, seeds) = (recording.tape(), inputs.seeds);
    let mut adjoints = std::mem::take(&mut inputs.scalars);
    backward(recording, &mut Rows::new(tape, seeds, &mut adjoints)?, cotangents, inputs)?;
    // The inputs come first, so the adjoints of all the scalars become one gradient by truncation.
    for seed in 1..seeds {
        let start = seed * tape.scalar_count();
        adjoints.copy_within(start..start + tape.inputs, seed * tape.inputs);
    }
    adjoints.truncate(seeds * tape.inputs);
    inputs.scalars = adjoints;
    Ok(())
}

/// Returns `[seeds, output...]`.
#[inline]
pub(super) fn push_forward<S: Number>(
    recording: &Recording<S>,
    tangents: Stack<S>,
) -> Result<Tensor<S>, Error> {
    if S::PLAIN {
        type PushForward<S> = fn(&Recording<S>, Stack<S>) -> Result<Tensor<S>, Error>;
        return precompiled!(S, push_forward_floats as PushForward<S>)(recording, tangents);
    }
    forward(recording, &mut Nested::new(recording.tape(), tangents.seeds)?, tangents)
}

fn push_forward_floats<F: Float>(recording: &Recording<F>, tangents: Stack<F>) -> Result<Tensor<F>, Error> {
    if tangents.seeds != 1 {
        return forward(recording, &mut Wide::new(recording.slots()?, tangents.seeds)?, tangents);
    }
    forward(recording, &mut Rows::new(recording.tape(), 1, &mut Spare::<Vec<F>>::take())?, tangents)
}

fn zeros<S: Number>(seeds: usize, len: usize) -> Result<Vec<S>, Error> {
    limits::filled("seeds", limits::entry_count("seeds", &[seeds, len])?, S::zero())
}

fn collect_inputs<S: Number>(
    recording: &Recording<S>,
    lanes: &mut impl Lanes<S>,
    inputs: &mut Stack<S>,
) -> Result<(), Error> {
    let count = recording.tape().inputs;
    inputs.scalars = zeros(inputs.seeds, count)?;
    for input in 0..count {
        lanes.take(input, |seed, adjoint| inputs.scalars[seed * count + input] = adjoint);
    }
    Ok(())
}

/// Adds `[seeds, terms]` to the terms' scalars.
#[inline]
fn scatter<S: Number>(lanes: &mut impl Lanes<S>, terms: &[Term<S>], cotangents: &[S]) {
    for (place, term) in terms.iter().enumerate().filter(|(_, term)| term.node != CONSTANT) {
        lanes.add(term.node as usize, term.weight, |seed| cotangents[seed * terms.len() + place]);
    }
}

/// The tangents of the terms, as `[seeds, shape...]`.
fn gather<S: Number>(
    lanes: &impl Lanes<S>,
    terms: &[Term<S>],
    seeds: usize,
    shape: &[usize],
) -> Result<Tensor<S>, Error> {
    let mut tangents = zeros(seeds, terms.len())?;
    for (place, term) in terms.iter().enumerate().filter(|(_, term)| term.node != CONSTANT) {
        lanes.read(term.node as usize, |seed, tangent| {
            tangents[seed * terms.len() + place] = term.weight.strong_mul(tangent);
        });
    }
    Tensor::from_vec(&stacked_shape(seeds, shape), tangents)
}

fn backward<S: Number>(
    recording: &Recording<S>,
    lanes: &mut impl Lanes<S>,
    cotangents: Seeds<'_, S>,
    inputs: &mut Stack<S>,
) -> Result<(), Error> {
    let (tape, seeds) = (recording.tape(), inputs.seeds);
    let tensors = &mut inputs.tensors;
    tensors.clear();
    if !tape.shapes.is_empty() {
        limits::reserve("tape", tensors, tape.shapes.len())?;
        tensors.resize_with(tape.shapes.len(), || None);
    }
    let stacked = || stacked_shape(seeds, recording.output_shape());
    match (recording.outputs(), cotangents) {
        (Outputs::Scalars(terms), Seeds::Scalars(cotangents)) => scatter(lanes, terms, cotangents),
        (Outputs::Scalars(terms), Seeds::Tensor(cotangents)) => {
            scatter(lanes, terms, &cotangents.into_scalars()?)
        }
        (_, Seeds::Inside(cotangents)) => *tensors = cotangents,
        (Outputs::Tensor(None), _) => {}
        (Outputs::Tensor(Some(number)), Seeds::Scalars(cotangents)) => {
            tensors[number as usize] = Some(Tensor::try_from_scalars(&stacked(), cotangents)?);
        }
        (Outputs::Tensor(Some(number)), Seeds::Tensor(cotangents)) => {
            tensors[number as usize] = Some(Reshape::to(&stacked(), cotangents)?);
        }
    }
    if tape.shapes.is_empty() {
        lanes.backward(tape, tape.inputs..tape.scalar_count());
        return Ok(());
    }
    backward_through_tensors(recording, lanes, seeds, tensors)
}

fn backward_through_tensors<S: Number>(
    recording: &Recording<S>,
    lanes: &mut impl Lanes<S>,
    seeds: usize,
    tensors: &mut Vec<Option<Tensor<S>>>,
) -> Result<(), Error> {
    let tape = recording.tape();
    // What scalars read from each tensor add to its cotangent. Gathering that apart keeps n reads O(n).
    let mut from_scalars: Vec<Vec<S>> = limits::filled("tape", tape.shapes.len(), Vec::new())?;
    let total = |number: usize, tensors: &mut [Option<Tensor<S>>], from_scalars: &mut [Vec<S>]| {
        if !from_scalars[number].is_empty() {
            let entries = std::mem::take(&mut from_scalars[number]);
            accumulate(
                &mut tensors[number],
                Tensor::from_vec(&stacked_shape(seeds, &tape.shapes[number]), entries)?,
            )?;
        }
        Ok::<_, Error>(tensors[number].take())
    };
    // Lanes do not tell a zero cotangent from none. Where a rule minds that, the slots tell which scalars are read.
    let minds_zeros =
        |entry: &Entry<S>| matches!(&entry.action, Action::Apply { rule, .. } if rule.op.minds_zeros());
    let slots = tape.entries.iter().any(minds_zeros).then(|| recording.slots()).transpose()?;
    let is_read = |scalar: usize| slots.is_some_and(|slots| slots.of_scalar[scalar] != DEAD);
    let mut end = tape.scalar_count();
    for entry in tape.entries.iter().rev() {
        lanes.backward(tape, entry.scalars().end..end);
        end = entry.position;
        match &entry.action {
            Action::Apply { output, rule } => {
                if let Some(cotangent) = total(*output as usize, tensors, &mut from_scalars)? {
                    rule.vjp(rule.inputs(), cotangent, tensors)?;
                }
            }
            Action::Pack { output, terms } => {
                if let Some(cotangent) = total(*output as usize, tensors, &mut from_scalars)? {
                    scatter(lanes, &tape.terms[terms.clone()], &cotangent.into_scalars()?);
                }
            }
            Action::Unpack { tensor, start, .. } => {
                let (sums, len) =
                    (&mut from_scalars[*tensor as usize], tape.shapes[*tensor as usize].iter().product());
                for (place, scalar) in (*start..).zip(entry.scalars()) {
                    if sums.is_empty() && (lanes.reached(scalar) || is_read(scalar)) {
                        *sums = zeros(seeds, len)?;
                    }
                    lanes.take(scalar, |seed, adjoint| sums[seed * len + place] += adjoint);
                }
            }
        }
    }
    lanes.backward(tape, tape.inputs..end);
    let inputs = recording.leaves().iter().filter(|leaf| matches!(leaf, Leaf::Tensor(_))).count();
    for number in 0..inputs {
        tensors[number] = total(number, tensors, &mut from_scalars)?;
    }
    tensors.truncate(inputs);
    Ok(())
}

fn forward<S: Number>(
    recording: &Recording<S>,
    lanes: &mut impl Lanes<S>,
    inputs: Stack<S>,
) -> Result<Tensor<S>, Error> {
    let tape = recording.tape();
    let Stack { seeds, scalars, mut tensors } = inputs;
    for input in 0..tape.inputs {
        lanes.set(input, |seed| scalars[seed * tape.inputs + input]);
    }
    limits::reserve("tape", &mut tensors, tape.shapes.len())?;
    tensors.resize_with(tape.shapes.len(), || None);
    let last_uses = last_uses(recording)?;
    let mut start = tape.inputs;
    for (step, entry) in tape.entries.iter().enumerate() {
        lanes.forward(tape, start..entry.position);
        start = entry.scalars().end;
        let free_last_uses = |tensors: &mut [Option<Tensor<S>>]| {
            let dead = entry.tensors_read().filter(|&number| last_uses[number] == Some(step));
            dead.for_each(|number| tensors[number] = None);
        };
        match &entry.action {
            Action::Apply { output, .. } | Action::Pack { output, .. }
                if last_uses[*output as usize].is_none() => {}
            Action::Apply { output, rule } => {
                let tangents = rule.tangents(seeds, &tensors);
                free_last_uses(&mut tensors);
                tensors[*output as usize] = rule.jvp(tangents)?;
            }
            Action::Pack { output, terms } => {
                let shape = &tape.shapes[*output as usize];
                tensors[*output as usize] = Some(gather(lanes, &tape.terms[terms.clone()], seeds, shape)?);
            }
            Action::Unpack { tensor, start, count } => {
                let mut entries = zeros(seeds, *count)?;
                if let Some(tangent) = tensors[*tensor as usize].as_ref().filter(|_| *count > 0) {
                    let len: usize = tape.shapes[*tensor as usize].iter().product();
                    for (seed, row) in entries.chunks_exact_mut(*count).enumerate() {
                        S::unpack_tensor(tangent.storage(), seed * len + start, row)?;
                    }
                }
                for (place, scalar) in entry.scalars().enumerate() {
                    lanes.set(scalar, |seed| entries[seed * count + place]);
                }
            }
        }
        free_last_uses(&mut tensors);
    }
    lanes.forward(tape, start..tape.scalar_count());
    match recording.outputs() {
        Outputs::Scalars(terms) => gather(lanes, terms, seeds, recording.output_shape()),
        Outputs::Tensor(number) => match number.and_then(|number| tensors[number as usize].take()) {
            Some(tangent) => Ok(tangent),
            None => Tensor::try_full(&stacked_shape(seeds, recording.output_shape()), S::zero()),
        },
    }
}

/// For each tensor, the last entry that needs its tangent, so that it is freed there or never formed.
fn last_uses<S: Number>(recording: &Recording<S>) -> Result<Vec<Option<usize>>, Error> {
    let tape = recording.tape();
    let mut last_uses = limits::filled("tape", tape.shapes.len(), None)?;
    if let Outputs::Tensor(Some(number)) = recording.outputs() {
        last_uses[number as usize] = Some(usize::MAX);
    }
    for (step, entry) in tape.entries.iter().enumerate().rev() {
        if !matches!(entry.action, Action::Apply { output, .. } if last_uses[output as usize].is_none()) {
            entry.tensors_read().for_each(|number| _ = last_uses[number].get_or_insert(step));
        }
    }
    Ok(last_uses)
}
