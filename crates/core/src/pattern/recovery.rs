//! Sends the seeds of a colouring through a recording, and reads the entries off the products.

use std::ops::Range;
use std::sync::Arc;

use super::{Coloring, OPERATION, SparseMatrix, SparsityPattern};
use crate::tape::Recording;
use crate::{Error, Number, Tensor, limits};

/// The most seeds in one sweep over scalars.
const LANES: usize = 32;
/// The most entries of a stacked tensor, unless one seed already takes more.
const STACKED_ENTRIES: usize = 1 << 18;

/// All that a sparse matrix needs besides the recording's weights.
#[derive(Clone, Debug)]
pub struct Recovery {
    pattern: Arc<SparsityPattern>,
    /// The forward seed of each input, and the reverse seed of each output.
    seed_of: [Vec<u32>; 2],
    passes: Vec<Pass>,
}

/// One sweep with a stack of seeds.
#[derive(Clone, Debug)]
struct Pass {
    reverse: bool,
    seeds: Range<usize>,
    /// Each entry that it recovers, and where that is in the stacked product.
    reads: Vec<(usize, usize)>,
}

impl Recovery {
    /// For recordings with the outline of this one.
    pub fn new<S: Number>(
        recording: &Recording<S>,
        pattern: SparsityPattern,
        coloring: Coloring,
    ) -> Result<Self, Error> {
        let tape = recording.tape();
        let widest = tape.shapes.iter().map(|shape| shape.iter().product()).fold(1, usize::max);
        let most = if tape.nodes.len() >= widest { LANES } else { (STACKED_ENTRIES / widest).max(1) };
        Self::in_passes_of(if S::PLAIN { most } else { 1 }, pattern, coloring)
    }

    fn in_passes_of(most: usize, pattern: SparsityPattern, coloring: Coloring) -> Result<Self, Error> {
        let mut passes = Vec::new();
        // For each colour its pass, and where its product starts there.
        let mut colors = limits::with_capacity(OPERATION, coloring.colors())?;
        let directions =
            [(false, coloring.columns.count, pattern.nrows()), (true, coloring.rows.count, pattern.ncols())];
        for (reverse, count, product_len) in directions {
            for first in (0..count).step_by(most) {
                let seeds = first..count.min(first + most);
                colors.extend((0..seeds.len()).map(|seed| (passes.len(), seed * product_len)));
                passes.push(Pass { reverse, seeds, reads: Vec::new() });
            }
        }
        let mut counts = limits::zeroed::<usize>(OPERATION, colors.len())?;
        coloring.reads.iter().for_each(|read| counts[read.color as usize] += 1);
        let mut counts = counts.into_iter();
        for pass in &mut passes {
            pass.reads = limits::with_capacity(OPERATION, counts.by_ref().take(pass.seeds.len()).sum())?;
        }
        for (entry, read) in coloring.reads.iter().enumerate() {
            let (pass, start) = colors[read.color as usize];
            passes[pass].reads.push((entry, start + read.index as usize));
        }
        Ok(Self { pattern: Arc::new(pattern), seed_of: [coloring.columns.of, coloring.rows.of], passes })
    }

    /// The Jacobian of a recording.
    pub fn matrix<S: Number>(&self, recording: &Recording<S>) -> Result<SparseMatrix<S>, Error> {
        let mut values = limits::zeros(OPERATION, self.pattern.nnz())?;
        for pass in &self.passes {
            let seeds = summed_onehots(&self.seed_of[usize::from(pass.reverse)], &pass.seeds)?;
            let products = if pass.reverse { recording.vjp(seeds)? } else { recording.jvp(seeds)? };
            let products = products.into_scalars()?;
            pass.reads.iter().for_each(|&(entry, place)| values[entry] = products[place]);
        }
        let colors = self.passes.iter().map(|pass| pass.seeds.len()).sum();
        Ok(SparseMatrix::from_parts(self.pattern.clone(), values, colors))
    }
}

/// `[seeds, members]`: for each seed, the sum of the onehots of its members.
fn summed_onehots<S: Number>(seed_of: &[u32], seeds: &Range<usize>) -> Result<Tensor<S>, Error> {
    let stacked = Tensor::<S::Float>::build(OPERATION, &[seeds.len(), seed_of.len()], |entries| {
        for (row, seed) in entries.chunks_exact_mut(seed_of.len()).zip(seeds.start as u32..) {
            for (entry, &own) in row.iter_mut().zip(seed_of) {
                *entry = Number::from_f64(if own == seed { 1.0 } else { 0.0 });
            }
        }
    })?;
    Ok(Tensor::from_storage(S::constant_tensor(stacked)))
}
