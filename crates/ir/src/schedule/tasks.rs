//! Splits a large loop into tasks whose additions cannot collide.
//!
//! The split depends on the loop alone, so sums do not depend on the number of threads.

use super::storage::Address;
use crate::program::{Effect, Index, Loop, Waves};
use crate::tuning::Tuning;

const MOST_TASKS: usize = 32;

/// The entries that one write adds to.
pub(super) struct Sums {
    pub(super) first: Address,
    pub(super) len: usize,
    pub(super) pointer: usize,
    pub(super) index: Index,
}

/// Entries that each task adds to in a copy of its own.
#[derive(Clone, Copy)]
pub(crate) struct Private {
    /// The pointer through which it does.
    pub(crate) pointer: usize,
    pub(crate) first: Address,
    pub(crate) len: usize,
}

/// The pointers through which two tasks could reach one entry, each with all that it reaches.
fn collisions(mut sums: Vec<Sums>) -> Vec<Private> {
    sums.sort_by_cached_key(|sums| sums.first);
    let mut reaches: Vec<Option<(Private, bool)>> =
        vec![None; sums.iter().map(|it| it.pointer + 1).max().unwrap_or(0)];
    let mut furthest = None;
    for (position, &Sums { first, len, pointer, ref index }) in sums.iter().enumerate() {
        let meets_next = sums.get(position + 1).is_some_and(|next| next.first < first + len);
        let (reach, collides) = reaches[pointer].get_or_insert((Private { pointer, first, len }, false));
        reach.len = reach.len.max(first.entry + len - reach.first.entry);
        *collides = *collides || meets_next || Some(first) < furthest || !index.is_distinct();
        furthest = furthest.max(Some(first + len));
    }
    reaches.into_iter().flatten().filter_map(|(reach, collides)| collides.then_some(reach)).collect()
}

/// The number of tasks, and what each needs a copy of.
pub(super) fn split(looped: &Loop, cycles: usize, sums: Vec<Sums>, totals: usize) -> (usize, Vec<Private>) {
    let shortest = Tuning::current().shortest_task;
    let mut set = looped.writes.iter().filter(|write| write.effect == Effect::Set);
    if looped.waves != Waves::One
        || cycles / 2 < shortest
        || !set.all(|write| write.access.index.is_distinct())
    {
        return (1, Vec::new());
    }
    let privates = collisions(sums);
    let overhead = 8 * totals + privates.iter().map(|private| private.len).sum::<usize>() / 2;
    let affordable = cycles / shortest.max(Tuning::current().merge_share * overhead);
    let tasks = 1 << affordable.clamp(1, MOST_TASKS).ilog2();
    (tasks, if tasks > 1 { privates } else { Vec::new() })
}
