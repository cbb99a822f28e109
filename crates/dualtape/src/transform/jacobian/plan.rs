//! Chooses how to sweep a recording for its Jacobian. The choice depends on the recording alone.

use dualtape_core::tape::Recording;
use dualtape_core::{Error, Number, limits};

/// The directions that the caller allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Cheaper,
    Reverse,
}

/// How the onehot seeds pass through the recording.
#[derive(Clone, Copy)]
pub(super) enum Sweep {
    /// Backward from one output at a time, over the nodes that it reaches.
    Rows,
    /// Backward, with stacked seeds.
    Reverse,
    /// Forward, with stacked seeds.
    Forward,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) sweep: Sweep,
    /// The seeds in one task.
    pub(super) block: usize,
    /// About the time that all the seeds take, in the unit of the costs below.
    pub(super) cost: usize,
}

/// Seeds in a block of a scalar tape: enough to hide the cost of reading a node, few enough for the cache.
const LANES: usize = 32;
/// Entries of the widest stacked tensor in a block.
const BLOCK_ENTRIES: usize = 1 << 17;
/// The costs below are in tenths of a nanosecond. This much work is worth a second thread.
const PARALLEL_COST: usize = 2_000_000;
const ROW_OPERAND_COST: usize = 16;
const SLOT_OPERAND_COST: usize = 15;

impl Plan {
    /// Whether there is enough work to wake other threads.
    pub(super) fn is_parallel(self) -> bool {
        self.cost > PARALLEL_COST
    }

    #[inline]
    pub(super) fn new<S: Number>(recording: &Recording<S>, mode: Mode) -> Result<Self, Error> {
        let (tape, rows, columns) = (recording.tape(), recording.output_len(), recording.input_len());
        let (sweep, seeds) = if mode == Mode::Cheaper && columns < rows {
            (Sweep::Forward, columns)
        } else {
            (Sweep::Reverse, rows)
        };
        let operands = 2 * tape.nodes.len() + tape.terms.len();
        if recording.scalar_outputs().is_some() && rows <= 4 {
            return Ok(Self { sweep: Sweep::Rows, block: rows, cost: 0 });
        }
        let block_cost = operands.saturating_mul(12 + 3 * seeds.min(LANES).div_ceil(8));
        let scalar_cost = block_cost.saturating_mul(seeds.div_ceil(LANES));
        if let Some(row_cost) = row_cost(recording)? {
            let stacked_cost = if S::PLAIN {
                scalar_cost.saturating_add(operands * SLOT_OPERAND_COST).saturating_add(rows * columns * 10)
            } else {
                operands.saturating_mul(seeds).saturating_mul(ROW_OPERAND_COST)
            };
            let cost = row_cost.saturating_mul(rows);
            if cost <= stacked_cost {
                let block = (PARALLEL_COST / 8).div_ceil(row_cost);
                return Ok(Self { sweep: Sweep::Rows, block, cost });
            }
        }
        let lens = tape.shapes.iter().map(|shape| shape.iter().product::<usize>());
        let (widest, total) = lens.fold((rows.max(columns), 0_usize), |(widest, total), len| {
            (widest.max(len), total.saturating_add(len))
        });
        let fitting = (BLOCK_ENTRIES / widest).max(if widest < 16 * BLOCK_ENTRIES { 8 } else { 1 });
        let block = match (S::PLAIN, operands > total) {
            (true, true) => LANES.min(fitting.max(8)),
            (false, true) => 1,
            (_, false) => fitting,
        };
        let cost = scalar_cost.saturating_add(total.saturating_mul(seeds).saturating_mul(5));
        Ok(Self { sweep, block, cost })
    }
}

/// The cost of a row of a scalar tape, from a sample of three.
fn row_cost<S: Number>(recording: &Recording<S>) -> Result<Option<usize>, Error> {
    let Some(outputs) = recording.scalar_outputs() else { return Ok(None) };
    let mut row = limits::zeros("jacobian", recording.input_len())?;
    let mut visited = 0;
    for sixths in [1, 3, 5] {
        visited += recording.rows(&outputs[outputs.len() * sixths / 6..][..1], &mut row)?;
    }
    Ok(Some(100 + visited / 3 * ROW_OPERAND_COST + row.len() + recording.tape().nodes.len() / 2048))
}
