//! A dense Jacobian from the summed seeds of a colouring, where that pays.

use dualtape_core::spare::Spare;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Float, Tensor};

use super::{Coloring, KnownPattern, OPERATION, Outline, Purpose};

/// The nanoseconds that finding a pattern takes for each number on the tape, each tensor and each entry found.
const NUMBER_COST: usize = 20;
const TENSOR_COST: usize = 1000;
const ENTRY_COST: usize = 50;
/// Colours must be this many times fewer than the onehot seeds.
const SAVING: usize = 4;

/// The row-major entries of a dense Jacobian, of which only some will be written.
pub struct Blank<'a, F> {
    entries: &'a mut [F],
    is_zero: bool,
}

impl<'a, F: Float> Blank<'a, F> {
    /// Entries that are known to be zero are not cleared again.
    pub fn new(entries: &'a mut [F], is_zero: bool) -> Self {
        Self { entries, is_zero }
    }

    pub(crate) fn cleared(&mut self) -> &mut [F] {
        if !std::mem::take(&mut self.is_zero) {
            self.entries.fill(F::zero());
        }
        self.entries
    }
}

pub(crate) fn all_finite<F: Float>(entries: &[F]) -> bool {
    entries.iter().fold(true, |all, entry| all & entry.is_finite())
}

/// Fills the Jacobian and returns true, if that is quicker than onehot seeds, which take `nanoseconds`.
///
/// They go backward if `reverse`, and the colours do likewise, unless the other way is allowed and much better.
/// A result that is not finite is left to the onehot seeds, since the order of a sum can decide a NaN.
pub fn fill_by_colors<F: Float>(
    recording: &Recording<F>,
    jacobian: &mut Blank<'_, F>,
    nanoseconds: usize,
    reverse: bool,
    either_way: bool,
) -> Result<bool, Error> {
    let (tape, rows, columns) = (recording.tape(), recording.output_len(), recording.input_len());
    let numbers = tape.shapes.iter().map(|shape| shape.iter().product::<usize>()).sum::<usize>();
    let fixed =
        (numbers + tape.scalar_count() + tape.terms.len()) * NUMBER_COST + tape.entries.len() * TENSOR_COST;
    let (seeds, affordable) = (if reverse { rows } else { columns }, nanoseconds / 2);
    let Some(left) = affordable.checked_sub(fixed).filter(|_| seeds >= 64) else { return Ok(false) };
    let most = (left / ENTRY_COST).min(rows * columns / (2 * SAVING));
    if nonzeros_of_one_seed(recording, seeds, reverse)? * seeds > most {
        return Ok(false);
    }
    let detect = |outline: &Outline| {
        let pattern = outline.pattern_within(most)?;
        let mut coloring = Coloring::one_way(&pattern, reverse)?;
        if either_way && SAVING * coloring.colors() > seeds {
            coloring = Coloring::jacobian(&pattern)?;
        }
        Ok((SAVING * coloring.colors() <= seeds).then_some((pattern, coloring)))
    };
    let purpose = Purpose::Dense { nanoseconds, reverse, either_way };
    let Some(matrix) = Spare::<KnownPattern>::take().matrix(purpose, recording, detect)? else {
        return Ok(false);
    };
    if !all_finite(matrix.values()) {
        return Ok(false);
    }
    let entries = jacobian.cleared();
    matrix.triplets().for_each(|(row, col, value)| entries[row * columns + col] = value);
    Ok(true)
}

/// One row or column tells a dense Jacobian at a small share of its cost.
fn nonzeros_of_one_seed<F: Float>(
    recording: &Recording<F>,
    seeds: usize,
    reverse: bool,
) -> Result<usize, Error> {
    let seed = Tensor::build(OPERATION, &[1, seeds], |entries: &mut [F]| {
        entries.fill(F::zero());
        entries[seeds * 3 / 7] = F::one();
    })?;
    let mut product = if reverse { recording.vjp(seed)? } else { recording.jvp(seed)? };
    Ok(product.make_contiguous(OPERATION)?.iter().filter(|entry| !entry.is_zero()).count())
}
