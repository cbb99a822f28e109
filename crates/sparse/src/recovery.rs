//! Sends the seeds of a colouring through a recording, and reads the entries off the products.

use std::ops::Range;
use std::sync::Arc;

use dualtape_core::spare::bytes_of;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Number, Tensor, limits};

use super::itinerary::{Itinerary, LANES};
use super::{Coloring, OPERATION, SparseMatrix, SparsityPattern};

/// The most entries of a stacked tensor, unless one seed already takes more.
const STACKED_ENTRIES: usize = 1 << 18;

/// All that a sparse matrix needs besides the recording's weights.
#[derive(Clone, Debug)]
pub struct Recovery {
    pattern: Arc<SparsityPattern>,
    colors: usize,
    /// The forward seed of each input, and the reverse seed of each output.
    seed_of: [Vec<u32>; 2],
    /// Takes the place of the forward passes where it can.
    itinerary: Option<Itinerary>,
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
        let itinerary = recording
            .scalar_outputs()
            .filter(|_| S::PLAIN && (1..=LANES).contains(&coloring.columns.count))
            .map(|outputs| Itinerary::new(tape, outputs, &pattern, &coloring))
            .transpose()?;
        let widest = tape.shapes.iter().map(|shape| shape.iter().product()).fold(1, usize::max);
        let most = if tape.nodes.len() >= widest { LANES } else { (STACKED_ENTRIES / widest).max(1) };
        let passes = passes(if S::PLAIN { most } else { 1 }, itinerary.is_none(), &pattern, &coloring)?;
        let (colors, seed_of) = (coloring.colors(), [coloring.columns.of, coloring.rows.of]);
        Ok(Self { pattern: Arc::new(pattern), colors, seed_of, itinerary, passes })
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let pattern = size_of_val(self.pattern.row_offsets()) + size_of_val(self.pattern.col_indices());
        let reads: usize = self.passes.iter().map(|pass| bytes_of(&pass.reads)).sum();
        let seeds: usize = self.seed_of.iter().map(bytes_of).sum();
        pattern + reads + seeds + self.itinerary.as_ref().map_or(0, Itinerary::bytes)
    }

    /// The Jacobian of a recording.
    pub fn matrix<S: Number>(&self, recording: &Recording<S>) -> Result<SparseMatrix<S>, Error> {
        let mut values = limits::zeros(OPERATION, self.pattern.nnz())?;
        if S::PLAIN
            && let Some(itinerary) = &self.itinerary
        {
            let outputs = recording.scalar_outputs().expect("the outline holds scalars alone");
            itinerary.follow(recording.tape(), outputs, &mut values)?;
        }
        for pass in &self.passes {
            let seeds = summed_onehots(&self.seed_of[usize::from(pass.reverse)], &pass.seeds)?;
            let products = if pass.reverse { recording.vjp(seeds)? } else { recording.jvp(seeds)? };
            let products = products.into_scalars()?;
            pass.reads.iter().for_each(|&(entry, place)| values[entry] = products[place]);
        }
        Ok(SparseMatrix::from_parts(self.pattern.clone(), values, self.colors))
    }
}

/// Sweeps of at most `most` seeds each, for the reverse colours and, if asked, the `forward` ones.
fn passes(
    most: usize,
    forward: bool,
    pattern: &SparsityPattern,
    coloring: &Coloring,
) -> Result<Vec<Pass>, Error> {
    let skipped = if forward { 0 } else { coloring.columns.count };
    let directions = [
        (false, coloring.columns.count - skipped, pattern.nrows()),
        (true, coloring.rows.count, pattern.ncols()),
    ];
    let mut passes = Vec::new();
    // For each colour its pass, and where its product starts there.
    let mut colors = limits::with_capacity(OPERATION, coloring.colors())?;
    for (reverse, count, product_len) in directions {
        for first in (0..count).step_by(most) {
            let seeds = first..count.min(first + most);
            colors.extend((0..seeds.len()).map(|seed| (passes.len(), seed * product_len)));
            passes.push(Pass { reverse, seeds, reads: Vec::new() });
        }
    }
    let reads = || {
        let numbered = coloring.reads.iter().enumerate();
        numbered.filter_map(|(entry, read)| {
            Some((entry, colors[(read.color as usize).checked_sub(skipped)?], read.index))
        })
    };
    let mut counts = vec![0; passes.len()];
    reads().for_each(|(_, (pass, _), _)| counts[pass] += 1);
    for (pass, count) in passes.iter_mut().zip(counts) {
        pass.reads = limits::with_capacity(OPERATION, count)?;
    }
    reads()
        .for_each(|(entry, (pass, start), index)| passes[pass].reads.push((entry, start + index as usize)));
    Ok(passes)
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
