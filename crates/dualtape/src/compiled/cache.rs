//! The compiled variants of one kind of call, and when it is worth compiling another.

use std::sync::Arc;

use super::tier::{Obstacle, Tier};

/// How often each thing has happened to a compiled function. In a batch, a call is one row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompileStats {
    pub(super) calls: u64,
    pub(super) guard_failures: u64,
    pub(super) traces: u64,
    pub(super) compilations: u64,
    pub(super) operations: u64,
    pub(super) taped_calls: u64,
    pub(super) interpreted: u64,
}

impl CompileStats {
    /// The calls that have been answered.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// The calls that the first variant tried could not answer.
    pub fn guard_failures(&self) -> u64 {
        self.guard_failures
    }

    /// The times that the closure ran in order to be compiled.
    pub fn traces(&self) -> u64 {
        self.traces
    }

    /// The variants that have been compiled, over all kinds of call.
    pub fn compilations(&self) -> u64 {
        self.compilations
    }

    /// How many of those variants are interpreted, and not machine code.
    pub fn interpreted(&self) -> u64 {
        self.interpreted
    }

    /// The arithmetic operations in those variants. A loop's body counts once.
    pub fn operations(&self) -> u64 {
        self.operations
    }

    /// The calls that ran the closure on a tape.
    pub fn taped_calls(&self) -> u64 {
        self.taped_calls
    }

    #[inline]
    pub(super) fn count_call(&mut self, guard_failed: bool) {
        self.calls += 1;
        self.guard_failures += u64::from(guard_failed);
    }

    pub(super) fn count_compilation(&mut self, operations: usize, tier: Tier<'_>) {
        self.interpreted += u64::from(!matches!(tier, Tier::Native(_)));
        self.compilations += 1;
        self.operations += operations as u64;
    }
}

/// The most variants that are kept.
pub(super) const CAPACITY: usize = 8;
/// The variants that are compiled before any has answered a second call.
const TRUSTED: u64 = 4;
/// Compiling costs about as much as this many calls on the tape.
const PRICE: u64 = 2048;
/// The most calls that go straight to the tape before the variants are tried again.
const LONGEST_REST: u32 = 256;

pub(super) struct Cache<P> {
    /// In the order in which they are tried.
    pub(super) variants: Vec<Arc<P>>,
    /// The calls that a variant answered, other than the one that it was compiled for.
    pub(super) hits: u64,
    /// The calls that are still to skip the variants, and how many did so last time.
    pub(super) rest: u32,
    last_rest: u32,
    hits_at_last_rest: u64,
    pub(super) taped: u64,
    /// The calls that the tape repeated, since compiled code met a singular point that it could not settle.
    pub(super) repeated: u64,
    attempts: u64,
    /// The method that was called last, and why the tape answers when it does.
    pub(super) method: &'static str,
    pub(super) obstacle: Obstacle,
}

impl<P> Default for Cache<P> {
    fn default() -> Self {
        Self {
            variants: Vec::new(),
            hits: 0,
            rest: 0,
            last_rest: 0,
            hits_at_last_rest: 0,
            taped: 0,
            repeated: 0,
            attempts: 0,
            method: "",
            obstacle: Obstacle::Branches,
        }
    }
}

impl<P> Clone for Cache<P> {
    fn clone(&self) -> Self {
        Self { variants: self.variants.clone(), ..*self }
    }
}

impl<P> Cache<P> {
    /// A few variants are made on trust. Further ones must be paid for both by calls that the tape had to answer
    /// and by calls that compiled code did, or come ever more rarely, in case the calls have settled on a branch.
    pub(super) fn may_compile(&self) -> bool {
        let trusted = (TRUSTED + self.hits).min(CAPACITY as u64);
        let paid = self.hits.min(self.taped) / (2 * PRICE);
        self.attempts < trusted + paid + u64::from((1 + self.taped / PRICE).ilog2())
    }

    /// Keeps a variant as the last, or in place of the one at `evicted` if the cache is full. Returns its index.
    pub(super) fn insert(&mut self, variant: P, evicted: usize) -> usize {
        self.attempts += 1;
        if self.variants.len() == CAPACITY {
            self.variants[evicted] = Arc::new(variant);
            return evicted;
        }
        self.variants.push(Arc::new(variant));
        self.variants.len() - 1
    }

    /// Notes that the closure could not be compiled, which uses up the trust.
    pub(super) fn give_up(&mut self, obstacle: Obstacle) {
        self.obstacle = obstacle;
        self.attempts = (self.attempts + 1).max(TRUSTED);
    }

    pub(super) fn promote(&mut self, index: usize) {
        self.variants[..=index].rotate_right(1);
    }

    pub(super) fn count_taped(&mut self, calls: u64) {
        self.taped += calls;
    }

    /// Notes that no variant answered. They are tried less and less, unless they answer long runs of calls: a
    /// short one saves less than the checks of the closure on either side of it cost, which take up to four traces.
    pub(super) fn missed(&mut self) {
        const SHORTEST_RUN: u64 = 32;
        let run = self.hits - std::mem::replace(&mut self.hits_at_last_rest, self.hits);
        self.last_rest = if run >= SHORTEST_RUN { 0 } else { (2 * self.last_rest + 1).min(4 * LONGEST_REST) };
        self.rest = self.last_rest / 4;
    }
}
