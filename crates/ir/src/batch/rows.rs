//! The rows of one call: their tables, which of them still need an answer, and how threads share them.

use dualtape_core::{Error, Float};
use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use rayon::iter::{ParallelBridge, ParallelIterator};

use super::blocks::{Answer, Blocks};
use crate::lower::Lens;
use crate::straight::Workspace;

/// The buffers of one call of a batch. Every table has the same number of rows, and may have no columns.
pub struct Tables<'a, F> {
    /// Each row's differentiated inputs, data and seed.
    pub inputs: [ArrayView2<'a, F>; 3],
    /// The inputs that all rows share.
    pub shared: &'a [F],
    /// Each row's value and first derivative.
    pub outputs: [ArrayViewMut3<'a, F>; 2],
    /// The value and the second output, summed over the rows. The value is either here or in `outputs`.
    pub sums: [&'a mut [F]; 2],
}

impl<F> Tables<'_, F> {
    /// The length of each buffer of one row, as [`Frame::lens`](crate::straight::Frame::lens) gives them.
    pub fn lens(&self) -> Lens {
        let [x, data, seed] = self.inputs.each_ref().map(ArrayView2::ncols);
        let [value, first] =
            self.outputs.each_ref().map(|table| table.len_of(Axis(1)) * table.len_of(Axis(2)));
        Lens::new([x, self.shared.len(), data, seed], [value + self.sums[0].len(), first, self.sums[1].len()])
    }
}

/// The rows that one task takes. They are counted from the chunk's start.
#[derive(Clone, Default)]
pub(super) struct Chunk<F> {
    /// The rows without an answer, and those of them that the current program serves.
    pub(super) pending: Vec<u32>,
    pub(super) chosen: Vec<u32>,
    pub(super) stale: Vec<bool>,
    pub(super) totals: Vec<F>,
    pub(super) finite: bool,
    pub(super) has_taken_care: bool,
    pub(super) is_in_doubt: bool,
}

impl<F> Chunk<F> {
    /// Counts the chosen rows as answered.
    pub(super) fn settle(&mut self) {
        if self.chosen.len() == self.pending.len() {
            self.pending.clear();
        }
        self.pending.retain(|&row| self.stale[row as usize]);
    }
}

/// One chunk with its part of each table.
pub(super) struct Part<'a, 'b, F> {
    pub(super) chunk: &'a mut Chunk<F>,
    pub(super) inputs: [ArrayView2<'a, F>; 3],
    pub(super) outputs: [ArrayViewMut3<'b, F>; 2],
}

/// The state of a call, kept between calls for its memory.
#[derive(Clone, Default)]
pub struct Progress<F: Float> {
    pub(super) chunks: Vec<Chunk<F>>,
    chunk_len: usize,
    /// Set when rows in lanes meet an infinity or a NaN. Only the caller clears it.
    pub has_taken_care: bool,
    pub(super) workspace: Workspace<F>,
    /// The hoisted values; the number of rows and the totals; the summed outputs.
    pub(super) uniforms: Vec<F>,
    pub(super) totals: Vec<F>,
    pub(super) sums: Vec<F>,
}

/// Chunks depend on the number of rows alone, so sums do not depend on the number of threads.
const MOST_CHUNKS: usize = 64;
/// A whole number of blocks for any vectors.
const SHORTEST_CHUNK: usize = 256;
/// From this many operations in all, threads pay.
const PARALLEL_WORK: usize = 1 << 19;

impl<F: Float> Progress<F> {
    /// Starts a call in which no row has an answer.
    pub fn start(&mut self, rows: usize) {
        self.workspace.is_in_doubt = false;
        self.chunk_len = rows.div_ceil(MOST_CHUNKS).max(1).next_multiple_of(SHORTEST_CHUNK);
        self.chunks.resize_with(rows.div_ceil(self.chunk_len), Chunk::default);
        for (chunk, start) in self.chunks.iter_mut().zip((0..).step_by(self.chunk_len)) {
            let len = self.chunk_len.min(rows - start);
            chunk.pending.clear();
            chunk.pending.extend(0..len as u32);
            chunk.stale.resize(len, false);
        }
    }

    /// Whether some rows have no answer because only the tape can settle their singular points.
    pub fn is_in_doubt(&self) -> bool {
        self.workspace.is_in_doubt
    }

    /// The number of rows without an answer.
    pub fn pending(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.pending.len()).sum()
    }

    /// The first row without an answer.
    pub fn first_pending(&self) -> Option<usize> {
        let first = |(index, chunk): (usize, &Chunk<F>)| {
            Some(index * self.chunk_len + *chunk.pending.first()? as usize)
        };
        self.chunks.iter().enumerate().find_map(first)
    }

    /// Calls `task` with the index and the part of each chunk that has pending rows, which cost `operations` each.
    pub(super) fn for_each_part(
        &mut self,
        tables: &mut Tables<F>,
        operations: usize,
        task: &(dyn Fn(usize, Part<F>) + Sync),
    ) {
        let is_parallel = self.chunks.len() > 1
            && self.pending().saturating_mul(operations) >= PARALLEL_WORK
            && dualtape_core::kernels::threads() > 1;
        if let [chunk] = &mut self.chunks[..] {
            let (inputs, outputs) =
                (tables.inputs.each_ref().map(|t| t.view()), tables.outputs.each_mut().map(|t| t.view_mut()));
            return task(0, Part { chunk, inputs, outputs });
        }
        let len = self.chunk_len;
        let mut inputs = tables.inputs.each_ref().map(|table| table.axis_chunks_iter(Axis(0), len));
        let mut outputs = tables.outputs.each_mut().map(|table| table.axis_chunks_iter_mut(Axis(0), len));
        let parts = self.chunks.iter_mut().map(|chunk| Part {
            chunk,
            inputs: inputs.each_mut().map(|parts| parts.next().expect("tables of equal height")),
            outputs: outputs.each_mut().map(|parts| parts.next().expect("tables of equal height")),
        });
        let run = |(index, part)| task(index, part);
        if is_parallel {
            parts.enumerate().par_bridge().for_each(run)
        } else {
            parts.enumerate().for_each(run)
        }
    }

    /// Offers the pending rows, which cost `operations` each, in blocks of so many lanes.
    pub fn each_block(
        &mut self,
        tables: &mut Tables<F>,
        lanes: usize,
        operations: usize,
        answer: &Answer<F>,
    ) -> Result<(), Error> {
        let blocks = Blocks {
            lens: tables.lens(),
            lanes,
            shared: tables.shared,
            sums_values: !tables.sums[0].is_empty(),
        };
        let first_error = std::sync::Mutex::new(None::<(usize, Error)>);
        self.for_each_part(tables, operations, &|index, mut part| {
            if let Err(error) = blocks.offer(&mut part, answer) {
                let mut first = first_error.lock().expect("nothing panics under this lock");
                if first.as_ref().is_none_or(|(earlier, _)| index < *earlier) {
                    *first = Some((index, error));
                }
            }
        });
        if let Some((_, error)) = first_error.into_inner().expect("nothing panics under this lock") {
            return Err(error);
        }
        for chunk in &self.chunks {
            add_to(tables.sums.iter_mut().flat_map(|sums| &mut **sums), &chunk.totals);
            self.has_taken_care |= chunk.has_taken_care;
            self.workspace.is_in_doubt |= chunk.is_in_doubt;
        }
        Ok(())
    }
}

pub(super) fn add_to<'a, F: Float>(sums: impl IntoIterator<Item = &'a mut F>, terms: &[F]) {
    sums.into_iter().zip(terms).for_each(|(sum, &term)| *sum += term);
}
