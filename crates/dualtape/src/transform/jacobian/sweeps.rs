//! Carries out a plan: pushes blocks of onehot seeds through a recording.

use dualtape_core::error::catch;
use dualtape_core::limits::SeedAxis;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Float, IntoTensor, Number, Tensor, precompiled};
use dualtape_ops::basis;
use dualtape_sparse::{Blank, fill_by_colors, fill_by_samples};
use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::plan::{Mode, Plan, Sweep};

/// About as many as a stencil has colours.
const FEW_OUTPUTS: usize = 12;

/// Overwrites `entries` with the row-major Jacobian of a recording.
#[inline]
pub(crate) fn fill<S: Number>(recording: &Recording<S>, entries: &mut [S], mode: Mode) -> Result<(), Error> {
    fill_over(recording, entries, false, mode)
}

/// The same, for entries that may be known to be zero.
#[inline]
pub(super) fn fill_over<S: Number>(
    recording: &Recording<S>,
    entries: &mut [S],
    is_zero: bool,
    mode: Mode,
) -> Result<(), Error> {
    if entries.is_empty() {
        return Ok(());
    }
    // Floats go to code that is compiled once. Other numbers record as they go, so they stay on this thread.
    if S::PLAIN {
        type Fill<S> = fn(&Recording<S>, &mut [S], bool, Mode) -> Result<(), Error>;
        return precompiled!(S, fill_in_parallel as Fill<S>)(recording, entries, is_zero, mode);
    }
    catch(|| {
        let plan = Plan::new(recording, mode)?;
        blocks(recording, entries, plan)
            .try_for_each(|(first, block)| sweep(recording, plan.sweep, first, block))
    })
}

fn fill_in_parallel<F: Float>(
    recording: &Recording<F>,
    entries: &mut [F],
    is_zero: bool,
    mode: Mode,
) -> Result<(), Error> {
    let plan = Plan::new(recording, mode)?;
    if !matches!(plan.sweep, Sweep::Rows) && by_structure(recording, entries, is_zero, plan, mode) {
        return Ok(());
    }
    if plan.is_parallel() && dualtape_core::kernels::threads() > 1 {
        let blocks: Vec<_> = blocks(recording, entries, plan).collect();
        let failure = blocks
            .into_par_iter()
            .find_map_first(|(first, block)| sweep(recording, plan.sweep, first, block).err());
        return failure.map_or(Ok(()), Err);
    }
    match (plan.sweep, recording.scalar_outputs()) {
        (Sweep::Rows, Some(outputs)) => recording.rows(outputs, entries).map(drop),
        _ => blocks(recording, entries, plan)
            .try_for_each(|(first, block)| sweep(recording, plan.sweep, first, block)),
    }
}

/// Fills the entries from a few summed seeds, if the recording's structure makes that pay.
///
/// Any error is left for the onehot seeds, which need fewer rules, and report it if they meet it too.
fn by_structure<F: Float>(
    recording: &Recording<F>,
    entries: &mut [F],
    is_zero: bool,
    plan: Plan,
    mode: Mode,
) -> bool {
    let (reverse, mut target) = (matches!(plan.sweep, Sweep::Reverse), Blank::new(entries, is_zero));
    let by_samples =
        |target: &mut Blank<'_, F>| catch(|| fill_by_samples(recording, target)).unwrap_or(false);
    let by_colors = |target: &mut Blank<'_, F>| {
        catch(|| fill_by_colors(recording, target, plan.cost / 10, reverse, mode == Mode::Cheaper))
            .unwrap_or(false)
    };
    // Each output of a sample takes a sweep, and the rows of a grid would pass for samples.
    let samples_first = recording.output_shape().iter().skip(1).product::<usize>() <= FEW_OUTPUTS;
    samples_first && by_samples(&mut target)
        || by_colors(&mut target)
        || !samples_first && by_samples(&mut target)
}

/// The parts of the Jacobian that the blocks fill, seed axis first, each with its first seed.
fn blocks<'a, S: Number>(
    recording: &Recording<S>,
    entries: &'a mut [S],
    plan: Plan,
) -> impl Iterator<Item = (usize, ArrayViewMut2<'a, S>)> + use<'a, S> {
    let shape = (recording.output_len(), recording.input_len());
    let matrix = ArrayViewMut2::from_shape(shape, entries).expect("the buffer was sized for the Jacobian");
    let by_seed = if matches!(plan.sweep, Sweep::Forward) { matrix.reversed_axes() } else { matrix };
    (0..).step_by(plan.block).zip(by_seed.into_axis_chunks_iter_mut(Axis(0), plan.block))
}

fn sweep<S: Number>(
    recording: &Recording<S>,
    sweep: Sweep,
    first: usize,
    mut block: ArrayViewMut2<'_, S>,
) -> Result<(), Error> {
    let seeds = first..first + block.nrows();
    let onehots = |len: usize| -> Result<Tensor<S>, Error> {
        basis(&[len]).range(seeds.clone()).stacked::<S>()?.into_tensor()
    };
    let _seed_axis = SeedAxis::allow();
    let swept = match sweep {
        Sweep::Rows => {
            let outputs = recording.scalar_outputs().expect("the plan chose rows for a scalar tape");
            return recording
                .rows(&outputs[seeds], block.as_slice_mut().expect("rows are consecutive"))
                .map(drop);
        }
        Sweep::Reverse => recording.vjp(onehots(recording.output_len())?)?,
        Sweep::Forward => recording.jvp(onehots(recording.input_len())?)?,
    };
    match block.as_slice_mut() {
        Some(rows) => S::unpack_tensor(swept.storage(), 0, rows),
        None => {
            let (columns, len) = (swept.into_scalars()?, block.ncols());
            for (place, mut row) in block.columns_mut().into_iter().enumerate() {
                row.iter_mut().enumerate().for_each(|(seed, entry)| *entry = columns[seed * len + place]);
            }
            Ok(())
        }
    }
}
