//! Where a sweep keeps the seeds of each scalar: the interface, and its most general form.

use std::ops::Range;

use super::Tape;
use crate::spare::Spare;
use crate::{Error, Number, limits};

/// The tangents or adjoints of the scalars, one lane for each seed. All start at zero.
pub(super) trait Lanes<S: Number> {
    /// Whether any lane of a scalar may be non-zero.
    fn reached(&self, scalar: usize) -> bool;
    /// Calls `visit(seed, value)` for the lanes of a scalar that it reached.
    fn read(&self, scalar: usize, visit: impl FnMut(usize, S));
    /// Reads a scalar for the last time.
    fn take(&mut self, scalar: usize, visit: impl FnMut(usize, S)) {
        self.read(scalar, visit);
    }
    /// Gives a scalar its tangents.
    fn set(&mut self, scalar: usize, lane: impl Fn(usize) -> S);
    /// Adds `weight` times the lanes to a scalar's adjoints.
    fn add(&mut self, scalar: usize, weight: S, lane: impl Fn(usize) -> S);
    /// Forms the tangents of a range of nodes.
    fn forward(&mut self, tape: &Tape<S>, scalars: Range<usize>);
    /// Passes on the adjoints of a range of nodes.
    fn backward(&mut self, tape: &Tape<S>, scalars: Range<usize>);
}

/// `weight * seed + sum`, where an exact zero wins in the product.
#[inline(always)]
pub(super) fn chain_add<S: Number>(weight: S, seed: S, sum: Option<S>) -> S {
    let term = weight.strong_mul(seed);
    if let Some(sum) = sum { sum + term } else { term }
}

/// Lanes of numbers that are recorded or traced themselves, or are large.
///
/// One that is zero here may not be elsewhere, and belongs in a pattern. So only unreached lanes are skipped.
pub(super) struct Nested<S: Number> {
    lanes: Spare<Vec<Option<S>>>,
    seeds: usize,
}

impl<S: Number> Nested<S> {
    pub(super) fn new(tape: &Tape<S>, seeds: usize) -> Result<Self, Error> {
        let len = limits::entry_count("tape", &[tape.scalar_count(), seeds])?;
        let mut lanes = Spare::<Vec<Option<S>>>::take();
        lanes.clear();
        limits::reserve("tape", &mut lanes, len)?;
        lanes.resize(len, None);
        Ok(Self { lanes, seeds })
    }

    #[inline(always)]
    fn chain(&mut self, to: usize, weight: S, from: usize) {
        let (seeds, lanes) = (self.seeds, &mut self.lanes[..]);
        for seed in 0..seeds {
            if let Some(factor) = lanes[from * seeds + seed] {
                let sum = &mut lanes[to * seeds + seed];
                *sum = Some(chain_add(weight, factor, *sum));
            }
        }
    }
}

impl<S: Number> Lanes<S> for Nested<S> {
    fn reached(&self, scalar: usize) -> bool {
        self.lanes[scalar * self.seeds..][..self.seeds].iter().any(Option::is_some)
    }

    fn read(&self, scalar: usize, mut visit: impl FnMut(usize, S)) {
        for (seed, lane) in self.lanes[scalar * self.seeds..][..self.seeds].iter().enumerate() {
            lane.iter().for_each(|&value| visit(seed, value));
        }
    }

    fn set(&mut self, scalar: usize, lane: impl Fn(usize) -> S) {
        for seed in 0..self.seeds {
            self.lanes[scalar * self.seeds + seed] = Some(lane(seed));
        }
    }

    fn add(&mut self, scalar: usize, weight: S, lane: impl Fn(usize) -> S) {
        for seed in 0..self.seeds {
            let sum = &mut self.lanes[scalar * self.seeds + seed];
            *sum = Some(chain_add(weight, lane(seed), *sum));
        }
    }

    fn forward(&mut self, tape: &Tape<S>, scalars: Range<usize>) {
        for (scalar, node) in tape.numbered(scalars) {
            tape.for_each_operand(node, |operand, weight| self.chain(scalar, weight, operand));
        }
    }

    fn backward(&mut self, tape: &Tape<S>, scalars: Range<usize>) {
        for (scalar, node) in tape.numbered(scalars).rev() {
            tape.for_each_operand(
                node,
                #[inline(always)]
                |operand, weight| self.chain(operand, weight, scalar),
            );
        }
    }
}
