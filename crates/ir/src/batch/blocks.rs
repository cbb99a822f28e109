//! Copies rows between the caller's tables and blocks, in which the lanes of each column lie together.

use dualtape_core::spare::Spare;
use dualtape_core::{Error, Float, limits};
use ndarray::{ArrayView1, ArrayViewMut1, Axis, s};

use super::rows::{Part, add_to};
use crate::derived::Verdict;
use crate::lower::Lens;
use crate::straight::Frame;

/// Some rows side by side. Its second output is their sum, and a block of one lane is the frame of a point.
pub struct Block<'a, F> {
    pub frame: Frame<'a, F>,
    /// The first so many lanes count. The others repeat the last of those.
    pub live: usize,
}

/// A function of one block.
pub type Answer<'a, F> = dyn Fn(&mut Block<F>) -> Result<Verdict, Error> + Sync + 'a;

/// The blocks of one call.
pub(super) struct Blocks<'a, F> {
    /// Those of one row.
    pub(super) lens: Lens,
    pub(super) lanes: usize,
    pub(super) shared: &'a [F],
    pub(super) sums_values: bool,
}

/// The rows as a range, if they leave none out.
fn as_range(rows: &[u32]) -> Option<std::ops::Range<usize>> {
    Some(rows[0] as usize..rows[rows.len() - 1] as usize + 1).filter(|range| range.len() == rows.len())
}

fn pack<F: Float>(column: ArrayView1<F>, rows: &[u32], lanes: &mut [F]) {
    let (live, idle) = lanes.split_at_mut(rows.len());
    match as_range(rows) {
        Some(range) => ArrayViewMut1::from(&mut *live).assign(&column.slice(s![range])),
        None => live.iter_mut().zip(rows).for_each(|(lane, &row)| *lane = column[row as usize]),
    }
    idle.fill(live[live.len() - 1]);
}

fn unpack<F: Float>(lanes: &[F], rows: &[u32], mut column: ArrayViewMut1<F>) {
    match as_range(rows) {
        Some(range) => column.slice_mut(s![range]).assign(&ArrayView1::from(&lanes[..rows.len()])),
        None => lanes.iter().zip(rows).for_each(|(&lane, &row)| column[row as usize] = lane),
    }
}

impl<F: Float> Blocks<'_, F> {
    /// Offers the pending rows of a part, and leaves the sums of those that were answered in its totals.
    pub(super) fn offer(
        &self,
        Part { chunk, inputs, outputs }: &mut Part<F>,
        answer: &Answer<F>,
    ) -> Result<(), Error> {
        let Self { lens, lanes, shared, sums_values } = *self;
        let of_rows = [lens.x, lens.data, lens.seed, lens.value, lens.first].map(|len| len * lanes);
        let mut memory = Spare::<Vec<F>>::take();
        let len = of_rows.iter().sum::<usize>() + lens.second;
        limits::reserve("compile", &mut memory, len)?;
        memory.resize(len, F::zero());
        let mut second = &mut memory[..];
        let [x, data, seed, value, first] =
            of_rows.map(|len| second.split_off_mut(..len).expect("room for each"));
        let summed_values = if sums_values { lens.value } else { 0 };
        chunk.totals.clear();
        chunk.totals.resize(summed_values + lens.second, F::zero());
        [chunk.has_taken_care, chunk.is_in_doubt] = [false; 2];
        for rows in chunk.pending.chunks(lanes) {
            for (buffer, table) in [&mut *x, data, seed].into_iter().zip(&*inputs) {
                buffer
                    .chunks_exact_mut(lanes)
                    .zip(table.columns())
                    .for_each(|(lanes, column)| pack(column, rows, lanes));
            }
            let frame = Frame { inputs: [x, shared, data, seed], outputs: [value, first, second] };
            let verdict = answer(&mut Block { frame, live: rows.len() })?;
            chunk.has_taken_care |= verdict == Verdict::AnsweredWithCare;
            chunk.is_in_doubt |= verdict == Verdict::InDoubt;
            rows.iter().for_each(|&row| chunk.stale[row as usize] = verdict >= Verdict::InDoubt);
            if verdict >= Verdict::InDoubt {
                continue;
            }
            for (buffer, table) in [&*value, first].into_iter().zip(&mut *outputs) {
                let columns = buffer.chunks_exact(lanes).zip(table.lanes_mut(Axis(0)));
                columns.for_each(|(lanes, column)| unpack(lanes, rows, column));
            }
            let (value_totals, second_totals) = chunk.totals.split_at_mut(summed_values);
            for (total, lanes) in value_totals.iter_mut().zip(value.chunks_exact(lanes)) {
                *total += ArrayView1::from(&lanes[..rows.len()]).sum();
            }
            add_to(second_totals, second);
        }
        chunk.pending.retain(|&row| chunk.stale[row as usize]);
        Ok(())
    }
}
