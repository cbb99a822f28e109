//! Short searches that wait for each other, as Newton's method does in each step of a simulation.
//!
//! Entering a region would cost more than such a search. So they share two loops, which have a trip and a statement
//! for each. Their states lie one after the other in some buffers, the *stacks*. The first loop pushes a search's first
//! state. The trip of the second repeats while the flag on top is set: it reads that state, and pushes the next. Reverse
//! mode visits the same positions backwards.
//!
//! Both loops set the search's results each time, which is the one exception to the invariant. All but the last time
//! they do so through a closed gate, so derivatives need no rule of their own.

use super::{Access, Index, Loop, MOST_TRIPS, Program, Stop};
use crate::tuning::Tuning;

/// What a gradient pays for a search whatever its size, when each is a region.
const REGION_CYCLES: usize = 8000;
const TAPED_CYCLES: usize = 8;
/// A search that starts from the last one's result takes about so many.
const WARM_TRIPS: usize = 4;

/// What makes a loop one of those two.
#[derive(Clone)]
pub struct Search {
    /// The top of the stack of flags.
    pub flags: Access,
    pub is_start: bool,
}

impl Program {
    /// The same with so many times the room in each stack of the size that was `full`. It has not been differentiated.
    /// `None` if those have as much as the longest search could need.
    pub fn with_taller_stacks(&self, full: u32, factor: u32) -> Option<Self> {
        let taller = (full as usize <= MOST_TRIPS).then(|| full * factor)?;
        let mut program = self.clone();
        for region in program.regions_mut() {
            region.body = region.body.with_taller_stacks(full, factor)?.into();
        }
        for access in program.loops.iter_mut().flat_map(Loop::accesses_mut) {
            if access.index == Index::Stacked(full) {
                access.index = Index::Stacked(taller);
                program.buffers[access.buffer as usize].len = taller as usize + 1;
            }
        }
        Some(program)
    }

    /// True of a simulation with a short search in each step, where those are regions since they hold further ones.
    pub fn has_searches_that_lose_to_the_tape(&self) -> bool {
        let searches = self.regions().filter(|region| region.stop != Stop::AfterAll).count();
        searches >= Tuning::current().many_searches
            && self.likely_operations().saturating_mul(TAPED_CYCLES) < searches * REGION_CYCLES
    }

    fn likely_operations(&self) -> usize {
        let in_regions = self.regions().map(|region| {
            let trips = if region.stop == Stop::AfterAll { region.trips } else { WARM_TRIPS };
            trips.saturating_mul(region.body.likely_operations())
        });
        in_regions.fold(self.operations(), usize::saturating_add)
    }
}
