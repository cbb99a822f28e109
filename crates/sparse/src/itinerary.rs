//! The forward colours of a scalar tape, in a sweep that is laid out once for a fixed structure.
//!
//! A general sweep needs a row of lanes for every input and every output. Here the inputs of one colour share
//! a onehot row, and an output is read as soon as it is formed, so the few rows in use stay in the cache.

use std::ops::Range;

use dualtape_core::kernels::{masked_product, vectorized};
use dualtape_core::spare::bytes_of;
use dualtape_core::tape::{DEAD, SUM, SlotAllocator, Tape, Term};
use dualtape_core::{Error, Number, limits};

use super::graph::numbered;
use super::{Coloring, OPERATION, SparsityPattern};

/// The most colours that it takes.
pub(crate) const LANES: usize = 32;
/// The slots below are the onehots, and this one is zero.
const ZERO: u32 = LANES as u32;

#[derive(Clone, Debug)]
pub(crate) struct Itinerary {
    colors: usize,
    slot_count: usize,
    /// For each node its own slot, and those of its two operands.
    nodes: Vec<[u32; 3]>,
    /// The slot of each term of a sum.
    terms: Vec<u32>,
    /// The outputs that hold entries, in the order that they are formed.
    stops: Vec<Stop>,
    /// Each entry and its lane, output by output.
    reads: Vec<[u32; 2]>,
}

#[derive(Clone, Debug)]
struct Stop {
    /// How many nodes come before it is read.
    after: u32,
    output: u32,
    slot: u32,
    reads: Range<u32>,
}

/// The entries that forward colours recover, grouped by output, and where each output's group starts.
fn reads_by_output(
    pattern: &SparsityPattern,
    coloring: &Coloring,
) -> Result<(Vec<[u32; 2]>, Vec<u32>), Error> {
    numbered(pattern.nnz())?;
    let forward =
        || (0..).zip(&coloring.reads).filter(|(_, read)| (read.color as usize) < coloring.columns.count);
    // Shifted by one, so that each cursor ends where the next group starts.
    let mut starts = limits::zeroed::<u32>(OPERATION, pattern.nrows() + 2)?;
    forward().for_each(|(_, read)| starts[read.index as usize + 2] += 1);
    (2..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
    let mut reads = limits::zeroed(OPERATION, starts[starts.len() - 1] as usize)?;
    for (entry, read) in forward() {
        let cursor = &mut starts[read.index as usize + 1];
        reads[*cursor as usize] = [entry, read.color];
        *cursor += 1;
    }
    Ok((reads, starts))
}

impl Itinerary {
    pub(crate) fn bytes(&self) -> usize {
        bytes_of(&self.nodes) + bytes_of(&self.terms) + bytes_of(&self.stops) + bytes_of(&self.reads)
    }

    pub(crate) fn new<S: Number>(
        tape: &Tape<S>,
        outputs: &[Term<S>],
        pattern: &SparsityPattern,
        coloring: &Coloring,
    ) -> Result<Self, Error> {
        let (reads, starts) = reads_by_output(pattern, coloring)?;
        let mut stops = limits::with_capacity(OPERATION, outputs.len())?;
        for ((output, term), ends) in (0..).zip(outputs).zip(starts.windows(2)) {
            // The mirror image of a Hessian's entry may be read from a constant, and stays zero.
            if ends[0] < ends[1] && (term.node as usize) < tape.scalar_count() {
                let after = (term.node + 1).saturating_sub(tape.inputs as u32);
                stops.push(Stop { after, output, slot: DEAD, reads: ends[0]..ends[1] });
            }
        }
        stops.sort_unstable_by_key(|stop| stop.after);

        numbered(tape.nodes.len() + LANES + 1)?;
        let mut allocator = SlotAllocator::new(tape.scalar_count(), ZERO as usize + 1)?;
        for (slot, &color) in allocator.slots.of_scalar.iter_mut().zip(&coloring.columns.of) {
            *slot = color.min(ZERO);
        }
        let mut nodes = limits::filled(OPERATION, tape.nodes.len(), [DEAD; 3])?;
        let mut terms = limits::zeroed(OPERATION, tape.terms.len())?;
        let mut waiting = stops.iter_mut().rev().peekable();
        for after in (0..=tape.nodes.len()).rev() {
            while let Some(stop) = waiting.next_if(|stop| stop.after as usize == after) {
                stop.slot = allocator.used(outputs[stop.output as usize].node as usize);
            }
            let Some(node) = after.checked_sub(1) else { break };
            let own = allocator.slots.of_scalar[tape.inputs + node];
            if own == DEAD {
                continue;
            }
            allocator.free(own);
            nodes[node] = match tape.nodes[node].operands {
                [SUM, sum] => {
                    for term in tape.sums[sum as usize].clone() {
                        terms[term] = allocator.used(tape.terms[term].node as usize);
                    }
                    [own, SUM, sum]
                }
                [first, second] => [own, allocator.used(first as usize), allocator.used(second as usize)],
            };
        }
        Ok(Self {
            colors: coloring.columns.count,
            slot_count: allocator.slots.count,
            nodes,
            terms,
            stops,
            reads,
        })
    }

    /// Writes its entries of the Jacobian of a tape of plain floats with the same structure.
    pub(crate) fn follow<F: Number>(
        &self,
        tape: &Tape<F>,
        outputs: &[Term<F>],
        values: &mut [F],
    ) -> Result<(), Error> {
        let mut sweep = |careful| match self.colors {
            ..=8 => self.sweep::<F, 8>(tape, outputs, values, careful),
            9..=16 => self.sweep::<F, 16>(tape, outputs, values, careful),
            _ => self.sweep::<F, LANES>(tape, outputs, values, careful),
        };
        // A zero that met an infinity leaves a NaN in every entry that it affects.
        if sweep(false)? {
            sweep(true)?;
        }
        Ok(())
    }

    /// Returns whether an entry is NaN. If `careful`, an exact zero wins in every product.
    fn sweep<F: Number, const N: usize>(
        &self,
        tape: &Tape<F>,
        outputs: &[Term<F>],
        values: &mut [F],
        careful: bool,
    ) -> Result<bool, Error> {
        let mut rows = limits::filled(OPERATION, self.slot_count, Row([F::zero(); N]))?;
        (0..N).for_each(|lane| rows[lane].0[lane] = F::one());
        Ok(vectorized(
            #[inline(always)]
            || {
                let (rows, mut done, mut any_nan) = (&mut rows[..], 0, false);
                for stop in &self.stops {
                    let nodes = done..stop.after as usize;
                    done = nodes.end;
                    for (&[own, first, second], node) in
                        self.nodes[nodes.clone()].iter().zip(&tape.nodes[nodes])
                    {
                        if own == DEAD {
                            continue;
                        }
                        let mut row = Row([F::zero(); N]);
                        if first == SUM {
                            let terms = tape.sums[second as usize].clone();
                            for (&slot, term) in self.terms[terms.clone()].iter().zip(&tape.terms[terms]) {
                                row.add(term.weight, &rows[slot as usize], careful);
                            }
                        } else {
                            row.add(node.weights[0], &rows[first as usize], careful);
                            row.add(node.weights[1], &rows[second as usize], careful);
                        }
                        rows[own as usize] = row;
                    }
                    let (weight, row) = (outputs[stop.output as usize].weight, &rows[stop.slot as usize].0);
                    for &[entry, lane] in &self.reads[stop.reads.start as usize..stop.reads.end as usize] {
                        let tangent = row[lane as usize % N];
                        let value = if careful { masked_product(weight, tangent) } else { weight * tangent };
                        values[entry as usize] = value;
                        any_nan |= value.is_nan();
                    }
                }
                any_nan
            },
        ))
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row<F, const N: usize>([F; N]);

impl<F: Number, const N: usize> Row<F, N> {
    #[inline(always)]
    fn add(&mut self, weight: F, other: &Self, careful: bool) {
        if careful {
            std::hint::cold_path();
            self.0 = std::array::from_fn(|lane| self.0[lane] + masked_product(weight, other.0[lane]));
        } else {
            self.0 = std::array::from_fn(|lane| self.0[lane] + weight * other.0[lane]);
        }
    }
}
