//! Whether a program's searches are too small to repay the cost of entering a region.

use super::{Program, Stop};
use crate::tuning::Tuning;

/// What a gradient pays for a search whatever its size, when each has tables of its own.
const SEARCH_CYCLES: usize = 8000;
const TAPED_CYCLES: usize = 8;
/// A search that starts from the last one's result takes about so many.
const WARM_TRIPS: usize = 4;

impl Program {
    /// True of a simulation with a short search in each step, where no two can run side by side.
    pub fn has_searches_that_lose_to_the_tape(&self) -> bool {
        let searches = self.regions().filter(|region| region.stop != Stop::AfterAll).count();
        searches >= Tuning::current().many_searches
            && self.likely_operations().saturating_mul(TAPED_CYCLES) < searches * SEARCH_CYCLES
    }

    fn likely_operations(&self) -> usize {
        let in_regions = self.regions().map(|region| {
            let trips = if region.stop == Stop::AfterAll { region.trips } else { WARM_TRIPS };
            trips.saturating_mul(region.body.likely_operations())
        });
        in_regions.fold(self.operations(), usize::saturating_add)
    }
}
