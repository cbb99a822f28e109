//! Short searches that wait for each other, as Newton's method does in each step of a simulation.
//!
//! Entering a region would cost more than such a search. So they share one loop with [`flags`](super::Loop::flags), in which each
//! has a statement. Trip `t` reads the state from cell `t` of some buffers and sets cell `t + 1`, and the flag is part of
//! that state. The trips before the first clear flag run, in either direction, and no others. A statement's last trip
//! only holds the last state: if its flag is set, the search has outgrown its room.
//!
//! Every trip sets the search's results, which is the one exception to the invariant. All but the last set them through a
//! closed gate, so derivatives need no rule of their own.

use super::{Access, BufferId, Index, Lists, LoopId, Program, Role, Statement, Stop};
use crate::room::has_room;
use crate::tuning::Tuning;

/// What a gradient pays for a search whatever its size, when each is a region.
const REGION_CYCLES: usize = 8000;
const TAPED_CYCLES: usize = 8;
/// A search that starts from the last one's result takes about so many.
const WARM_TRIPS: usize = 4;

impl Lists {
    /// The access in which each of so many trips has become `count` that reach its cell.
    pub fn stretched(&mut self, access: &Access, trips: u32, count: u32) -> Access {
        if access.is_uniform() || access.is_table() {
            return access.clone();
        }
        let cells =
            (0..trips as usize).flat_map(|trip| std::iter::repeat_n(access.at(trip) as u32, count as usize));
        self.access(access.buffer, &Vec::from_iter(cells))
    }
}

/// Whether there is memory for the lists of a loop of searches with so many trips.
pub fn has_room_for_searches(trips: usize) -> bool {
    const MOST_TRIPS: usize = 1 << 26;
    const BYTES: usize = 64;
    trips <= MOST_TRIPS && has_room(trips, BYTES)
}

impl Program {
    /// The same with so many times the room in each loop of searches. It has not been differentiated. `None` if there is
    /// no memory.
    pub fn with_longer_searches(&self, factor: u32) -> Option<Self> {
        let mut program = self.clone();
        for region in program.regions_mut() {
            region.body = region.body.with_longer_searches(factor)?.into();
        }
        for id in (0..self.loops.len() as LoopId).filter(|&id| self.looped(id).flags.is_some()) {
            has_room_for_searches(self.looped(id).trips as usize * factor as usize).then_some(())?;
            program.lengthen(id, factor);
        }
        Some(program)
    }

    fn lengthen(&mut self, id: LoopId, factor: u32) {
        let is_state = |access: &&Access| {
            access.index == Index::CONSECUTIVE && self.buffer(access.buffer).role == Role::Work
        };
        let states: Vec<BufferId> = self.looped(id).accesses().filter(is_state).map(|it| it.buffer).collect();
        let trips = self.looped(id).trips;
        let mut lists = Lists::default();
        for (own, looped) in (0..).zip(&mut self.loops) {
            for access in looped.accesses_mut() {
                match (own == id, states.contains(&access.buffer), &mut access.index) {
                    (true, false, _) => *access = lists.stretched(access, trips, factor),
                    // It sets the first state of each search.
                    (false, true, Index::Stride(room)) => *room *= factor as i32,
                    (false, true, _) => unreachable!("the searches have equal room"),
                    _ => {}
                }
            }
        }
        self.loops[id as usize].trips *= factor;
        states.iter().for_each(|&state| self.buffers[state as usize].len = (trips * factor) as usize + 1);
        for statement in &mut self.statements {
            if let Statement::Trips(own, trips) = statement
                && *own == id
            {
                *trips = trips.start * factor..trips.end * factor;
            }
        }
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
