//! A dense Jacobian whose outputs are the samples of a batch, from one backward pass.
//!
//! While each entry of a tensor serves one sample, the samples' seeds can be summed. [`roles`] finds those
//! tensors. Where they read a tensor that the samples share, [`boundary`] keeps each sample's cotangent apart.
//! If the shared tensor only [`copies`] inputs, that is the result. Otherwise stacked seeds go on from there.

mod boundary;
mod copies;
mod roles;

use dualtape_core::plumbing::stacked_shape;
use dualtape_core::tape::{Action, Leaf, Outputs, Recording, Rule, Seeds, Stack};
use dualtape_core::{Error, Float, Tensor, limits};

use self::boundary::Rows;
use self::copies::Columns;
use self::roles::{Batch, Role};
use super::{Blank, OPERATION};

/// With fewer samples or inputs, or less work for all seeds together, stacked seeds are as quick.
const FEWEST_SEEDS: usize = 16;
const LEAST_WORK: usize = 1 << 16;

/// Fills the Jacobian and returns true, if the output's first axis is a batch and that saves much work.
///
/// A cotangent that is not finite is left to the onehot seeds, so that no product here needs the zero rule.
pub fn fill_by_samples<F: Float>(
    recording: &Recording<F>,
    jacobian: &mut Blank<'_, F>,
) -> Result<bool, Error> {
    let (Outputs::Tensor(Some(output)), &[samples, ..]) = (recording.outputs(), recording.output_shape())
    else {
        return Ok(false);
    };
    let (tape, rows, columns) = (recording.tape(), recording.output_len(), recording.input_len());
    let len = |number: usize| tape.shapes[number].iter().product::<usize>();
    let (width, seeds) = (rows / samples, rows.min(columns));
    if seeds / width < FEWEST_SEEDS || (0..tape.shapes.len()).map(len).sum::<usize>() * seeds < LEAST_WORK {
        return Ok(false);
    }
    let _seed_axis = limits::SeedAxis::allow();
    let Some(mut batch) = Batch::of(tape, output, samples)? else { return Ok(false) };
    let copies = copies::of_shared(recording, &mut batch)?;
    let (mut own, mut computed) = (0, tape.nodes.len());
    for (number, role) in batch.roles.iter().enumerate() {
        own += if matches!(role, Role::Own(_)) { len(number) } else { 0 };
        computed += if *role == Role::Shared && copies[number].is_none() { len(number) } else { 0 };
    }
    if (own + computed) * seeds < 2 * width * (4 * own + samples * computed) {
        return Ok(false);
    }
    let entries = jacobian.cleared();
    for place in 0..width {
        let seed =
            Tensor::build(OPERATION, &stacked_shape(1, recording.output_shape()), |seed: &mut [F]| {
                seed.fill(F::zero());
                seed[place..].iter_mut().step_by(width).for_each(|entry| *entry = F::one());
            })?;
        let (result, pitch) = (&mut entries[place * columns..], width * columns);
        let (own, shared) = (limits::filled(OPERATION, copies.len(), None)?, vec![Vec::new(); copies.len()]);
        let mut sweep = Sweep { recording, batch: &batch, copies: &copies, result, pitch, own, shared };
        sweep.own[output as usize] = Some(seed);
        if !sweep.through_the_samples()? {
            return Ok(false);
        }
        sweep.through_the_shared()?;
    }
    Ok(true)
}

/// One backward pass, for one output of each sample.
struct Sweep<'a, F: Float> {
    recording: &'a Recording<F>,
    batch: &'a Batch<F>,
    copies: &'a [Option<Columns>],
    /// A row for each sample, `pitch` entries apart.
    result: &'a mut [F],
    pitch: usize,
    /// The summed cotangent of each tensor that has a batch axis.
    own: Vec<Option<Tensor<F>>>,
    /// `[samples, entries]` for each shared tensor that is no copy of inputs, or nothing.
    shared: Vec<Vec<F>>,
}

impl<F: Float> Sweep<'_, F> {
    /// False if it meets a number that is not finite.
    fn through_the_samples(&mut self) -> Result<bool, Error> {
        let (tape, roles) = (self.recording.tape(), &self.batch.roles);
        for entry in tape.entries.iter().rev() {
            if let Action::Apply { output, rule } = &entry.action
                && let Some(cotangent) = self.own[*output as usize].take()
                && !self.pull_back(*output as usize, rule, cotangent)?
            {
                return Ok(false);
            }
        }
        for leaf in self.recording.leaves() {
            if let &Leaf::Tensor(number) = leaf
                && let (Some(mut cotangent), Role::Own(stride)) = (self.own[number].take(), roles[number])
                && !self.rows(number)?.add_terms(stride, cotangent.make_contiguous(OPERATION)?, Some)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn pull_back(&mut self, output: usize, rule: &Rule<F>, mut cotangent: Tensor<F>) -> Result<bool, Error> {
        let (batch, mut places) = (self.batch, rule.inputs().to_vec());
        for (operand, place) in places.iter_mut().enumerate() {
            if let Some(number) = place.take_if(|number| batch.roles[*number as usize] == Role::Shared) {
                let terms = cotangent.make_contiguous(OPERATION)?;
                if !boundary::cross(batch, output, rule, operand, terms, self.rows(number as usize)?)? {
                    return Ok(false);
                }
            }
        }
        if places.iter().any(Option::is_some) {
            rule.vjp(&places, cotangent, &mut self.own)?;
        }
        Ok(true)
    }

    /// Where each sample's cotangent of a tensor goes.
    fn rows(&mut self, number: usize) -> Result<Rows<'_, F>, Error> {
        let samples = self.batch.samples;
        if let Some(columns) = &self.copies[number] {
            return Ok(Rows { entries: self.result, samples, pitch: self.pitch, columns });
        }
        let (pitch, entries) =
            (self.recording.tape().shapes[number].iter().product(), &mut self.shared[number]);
        if entries.is_empty() {
            *entries = limits::zeros(OPERATION, limits::entry_count(OPERATION, &[samples, pitch])?)?;
        }
        Ok(Rows { entries, samples, pitch, columns: &Columns::From(0) })
    }

    fn through_the_shared(self) -> Result<(), Error> {
        let Self { recording, batch, result, pitch, shared, .. } = self;
        if shared.iter().all(Vec::is_empty) {
            return Ok(());
        }
        let stacked = shared.into_iter().zip(&recording.tape().shapes).map(|(entries, shape)| {
            let shape = stacked_shape(batch.samples, shape);
            (!entries.is_empty()).then(|| Tensor::from_vec(&shape, entries)).transpose()
        });
        let mut stack = Stack::default();
        recording.pull_back(batch.samples, Seeds::Inside(stacked.collect::<Result<_, _>>()?), &mut stack)?;
        let mut pulled = recording.flatten(stack)?;
        let rows = pulled.make_contiguous(OPERATION)?.chunks_exact(recording.input_len());
        for (sums, terms) in result.chunks_mut(pitch).zip(rows) {
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
        }
        Ok(())
    }
}
