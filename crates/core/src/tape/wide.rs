//! Many seeds of plain floats, in vector lanes.

use std::ops::Range;

use super::Tape;
use super::lanes::Lanes;
use super::slots::{DEAD, Slots};
use crate::kernels::{is_regular, masked_product, vectorized};
use crate::spare::Spare;
use crate::{Error, Float, limits};

const GROUP: usize = 8;
const CACHE_LINE: usize = 64;

/// A row of lanes for each slot, with a flag for the rows that the seeds have reached.
pub(super) struct Wide<'a, F: Float> {
    slots: &'a [u32],
    buffer: Spare<Vec<F>>,
    /// Where the first row starts, on a cache line.
    start: usize,
    reached: Vec<bool>,
    seeds: usize,
    /// The groups of lanes in a row.
    groups: usize,
}

impl<'a, F: Float> Wide<'a, F> {
    pub(super) fn new(slots: &'a Slots, seeds: usize) -> Result<Self, Error> {
        let groups = seeds.div_ceil(GROUP);
        let len = limits::entry_count("tape", &[slots.count, groups, GROUP])? + CACHE_LINE;
        let mut buffer = Spare::<Vec<F>>::take();
        if buffer.len() < len {
            *buffer = limits::zeroed("tape", len)?;
        }
        let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<F>();
        let reached = limits::filled("tape", slots.count, false)?;
        Ok(Self { slots: &slots.of_scalar, buffer, start, reached, seeds, groups })
    }

    fn row(&self, slot: usize) -> Range<usize> {
        let first = self.start + slot * self.groups * GROUP;
        first..first + self.groups * GROUP
    }

    /// Runs a sweep with rows of a constant width where that is a common one, so that its loops unroll.
    #[inline(always)]
    fn sweep<const BACKWARD: bool>(&mut self, tape: &Tape<F>, scalars: Range<usize>) {
        if scalars.is_empty() {
            return;
        }
        let lanes = self.buffer[self.start..].as_chunks_mut().0;
        let mut rows = LaneRows { lanes, reached: &mut self.reached, slots: self.slots };
        let groups = self.groups;
        vectorized(
            #[inline(always)]
            || match groups {
                1 => rows.sweep::<BACKWARD>(1, tape, scalars),
                4 => rows.sweep::<BACKWARD>(4, tape, scalars),
                _ => rows.sweep::<BACKWARD>(groups, tape, scalars),
            },
        );
    }
}

struct LaneRows<'a, F> {
    lanes: &'a mut [[F; GROUP]],
    reached: &'a mut [bool],
    slots: &'a [u32],
}

impl<F: Float> LaneRows<'_, F> {
    #[inline(always)]
    fn sweep<const BACKWARD: bool>(&mut self, groups: usize, tape: &Tape<F>, scalars: Range<usize>) {
        if BACKWARD {
            for (scalar, node) in tape.numbered(scalars).rev() {
                let slot = self.slots[scalar] as usize;
                if self.reached.get_mut(slot).is_some_and(std::mem::take) {
                    tape.for_each_operand(
                        node,
                        #[inline(always)]
                        |operand, weight| {
                            self.chain(groups, self.slots[operand] as usize, weight, slot);
                        },
                    );
                }
            }
        } else {
            for (scalar, node) in tape.numbered(scalars) {
                let slot = self.slots[scalar] as usize;
                let Some(reached) = self.reached.get_mut(slot) else { continue };
                *reached = false;
                tape.for_each_operand(
                    node,
                    #[inline(always)]
                    |operand, weight| {
                        let from = self.slots[operand] as usize;
                        if self.reached[from] {
                            self.chain(groups, slot, weight, from);
                        }
                    },
                );
            }
        }
    }

    /// Adds `weight` times one row to another.
    #[inline(always)]
    fn chain(&mut self, groups: usize, to: usize, weight: F, from: usize) {
        let rows = [to * groups..(to + 1) * groups, from * groups..(from + 1) * groups];
        let [sums, factors] =
            self.lanes.get_disjoint_mut(rows).expect("a result and its operand have two slots");
        let pairs = sums[..groups].iter_mut().zip(&factors[..groups]);
        let started = std::mem::replace(&mut self.reached[to], true);
        if !is_regular(weight) {
            std::hint::cold_path();
            for (sum, factor) in pairs {
                let earlier = if started { *sum } else { [F::zero(); GROUP] };
                *sum = std::array::from_fn(|lane| earlier[lane] + masked_product(weight, factor[lane]));
            }
        } else if started {
            pairs.for_each(
                #[inline(always)]
                |(sum, &factor)| *sum = std::array::from_fn(|lane| sum[lane] + weight * factor[lane]),
            );
        } else {
            pairs.for_each(
                #[inline(always)]
                |(sum, &factor)| *sum = std::array::from_fn(|lane| weight * factor[lane]),
            );
        }
    }
}

impl<F: Float> Lanes<F> for Wide<'_, F> {
    fn reached(&self, scalar: usize) -> bool {
        self.slots[scalar] != DEAD && self.reached[self.slots[scalar] as usize]
    }

    fn read(&self, scalar: usize, mut visit: impl FnMut(usize, F)) {
        if self.reached(scalar) {
            let row = &self.buffer[self.row(self.slots[scalar] as usize)];
            row[..self.seeds].iter().enumerate().for_each(|(seed, &value)| visit(seed, value));
        }
    }

    fn take(&mut self, scalar: usize, visit: impl FnMut(usize, F)) {
        self.read(scalar, visit);
        if let Some(reached) = self.reached.get_mut(self.slots[scalar] as usize) {
            *reached = false;
        }
    }

    fn set(&mut self, scalar: usize, lane: impl Fn(usize) -> F) {
        self.take(scalar, |_, _| ());
        if self.slots[scalar] != DEAD {
            self.add(scalar, F::one(), lane);
        }
    }

    fn add(&mut self, scalar: usize, weight: F, lane: impl Fn(usize) -> F) {
        if (0..self.seeds).all(|seed| lane(seed) == F::zero()) {
            return;
        }
        let slot = self.slots[scalar] as usize;
        let row = self.row(slot);
        let row = &mut self.buffer[row];
        if !std::mem::replace(&mut self.reached[slot], true) {
            row.fill(F::zero());
        }
        row[..self.seeds]
            .iter_mut()
            .enumerate()
            .for_each(|(seed, sum)| *sum += weight.strong_mul(lane(seed)));
    }

    fn forward(&mut self, tape: &Tape<F>, scalars: Range<usize>) {
        self.sweep::<false>(tape, scalars);
    }

    fn backward(&mut self, tape: &Tape<F>, scalars: Range<usize>) {
        self.sweep::<true>(tape, scalars);
    }
}
