//! Splits a large loop into tasks whose additions cannot collide.
//!
//! The split depends on the loop alone, so sums do not depend on the number of threads.

use std::ops::Range;

use crate::loops::{Area, Base};

/// A task of fewer cycles is not worth waking a thread for.
const SHORTEST_TASK: usize = 60_000;
/// Each has a bit in one word while they run.
const MOST_TASKS: usize = 32;

/// The entries that the adjoints of one column are added to.
pub(super) struct Target {
    pub(super) area: Area,
    pub(super) entries: Range<usize>,
    /// The base that it goes through, unless it is a total.
    pub(super) base: Option<usize>,
    /// Whether each lane has an entry of its own.
    pub(super) is_distinct: bool,
}

/// The number of tasks forwards and backwards. Marks the bases that need a private copy in each task.
pub(super) fn split(cost: usize, mut targets: Vec<Target>, bases: &mut [Base]) -> [usize; 2] {
    let power_of_two = |tasks: usize| 1 << tasks.clamp(1, MOST_TASKS).ilog2();
    let forward = power_of_two(cost / SHORTEST_TASK);
    targets.sort_unstable_by_key(|target| (target.area, target.entries.start));
    let (mut reaches, mut collides) = (vec![None::<Range<usize>>; bases.len()], vec![false; bases.len()]);
    let mut furthest = (Area::Input, 0);
    for (index, Target { area, entries, base, is_distinct }) in targets.iter().enumerate() {
        let meets_next =
            targets.get(index + 1).is_some_and(|next| next.area == *area && next.entries.start < entries.end);
        if let &Some(base) = base {
            collides[base] |= !is_distinct || meets_next || (*area, entries.start) < furthest;
            let reach = reaches[base].get_or_insert(entries.clone());
            reach.end = reach.end.max(entries.end);
        }
        furthest = furthest.max((*area, entries.end));
    }
    reaches.iter_mut().zip(collides).filter(|(_, collides)| !collides).for_each(|(reach, _)| *reach = None);
    let totals = targets.iter().filter(|target| target.base.is_none()).count();
    let overhead = 1 + 8 * totals + reaches.iter().flatten().map(Range::len).sum::<usize>() / 2;
    // A backward pass costs about three forward ones, and clearing and merging may add a twentieth.
    let backward = power_of_two((3 * cost / SHORTEST_TASK).min(3 * cost / (20 * overhead)));
    if backward > 1 {
        bases.iter_mut().zip(reaches).for_each(|(base, reach)| base.private = reach);
    }
    [forward, backward]
}
