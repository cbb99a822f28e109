//! Ends a masked loop early, where a generous limit on its trips is far from being reached.
//!
//! A series that reads its index, as in `for i in 1..100 { .. break .. }`, cannot be a region, so each copy would run
//! all its trips. Once many copies have all ended early, each is traced only up to a bound, with a guard that it has ended.
//! Where that fails, the next trace finds a higher bound.

use super::active::active;
use super::masks::Masks;
use super::recorder::Operand;
use super::speculation::unwind;
use super::{Reach, Rigor, Site, Traced};
use crate::graph::Test;

/// The longest of so many copies says enough about other points.
const SAMPLE: usize = 64;
const LOWEST: usize = 16;

/// What one trace has seen of the loop at a site that has no bound.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    copies: usize,
    longest: usize,
}

/// A bound with room to spare beyond a trip.
fn bound_for(trip: usize) -> usize {
    (trip + trip / 2).next_multiple_of(LOWEST / 2).max(LOWEST)
}

enum Course {
    GoesOn,
    Ends,
    /// The trace must begin again, so that all copies have the same bound.
    Restarts,
}

impl Masks {
    fn course(&mut self, site: Site, trip: usize, left: usize, is_new_copy: bool) -> Course {
        let is_live = self.is_taken();
        let may_end = !self.is_in_body() && !self.is_blind();
        let Some(bounds) = self.speculation.trip_bounds.as_ref().filter(|_| may_end) else {
            return Course::GoesOn;
        };
        let is_worthwhile = |bound: usize| 2 * bound <= trip + left;
        let wanted = match bounds.iter().find(|(own, _)| *own == site) {
            Some(&(_, bound)) if trip != bound || !is_worthwhile(bound) => return Course::GoesOn,
            Some(&(_, bound)) => is_live.then_some(2 * bound),
            None => {
                let Sample { copies, longest } = self.samples.entry(site).or_default();
                *copies += usize::from(is_new_copy);
                *longest = if is_live { trip.max(*longest) } else { *longest };
                if *copies != SAMPLE || !is_new_copy || !is_worthwhile(bound_for(*longest)) {
                    return Course::GoesOn;
                }
                Some(bound_for(*longest))
            }
        };
        // A sparse pattern must stand for every trip.
        if !self.allows(Reach::Regions) {
            return Course::GoesOn;
        }
        let Some(bound) = wanted else {
            self.has_ended_early = true;
            return Course::Ends;
        };
        let bounds = self.speculation.trip_bounds.get_or_insert_default();
        bounds.retain(|(own, _)| *own != site);
        bounds.push((site, bound));
        self.is_abandoned = true;
        Course::Restarts
    }
}

/// Whether the innermost scope, a loop that some calls have left, ends before this trip. It has so many left.
/// `is_new_copy` says that this is the first time that it asks.
pub fn ends_early(site: Site, trip: usize, left: usize, is_new_copy: bool) -> bool {
    match active(|recorder| recorder.masks.course(site, trip, left, is_new_copy)) {
        Course::GoesOn => false,
        Course::Restarts => unwind(),
        Course::Ends => {
            let live: Traced = active(|recorder| recorder.ambient()).to_mask();
            active(|recorder| {
                let operands = [live.operand(), Operand::Constant(0.0)].map(|it| recorder.node(it));
                recorder.guard(Test::Equal, true, Rigor::Lenient, operands, site);
            });
            true
        }
    }
}
