//! What passes from one row of a loop to the next, in vectors of its scratch memory.

use dualtape_core::table::Unary;
use dualtape_ir::graph::{Buffer, Op};
use dualtape_ir::native::{Access, Effect, Fork, Routine, Spread};

use crate::target::{Format, PASSAGES};

pub(crate) struct Slots {
    /// The lanes in which a guard has failed, and those that have become NaN. Each is looked at once.
    pub(crate) stale: Access,
    pub(crate) not_finite: Access,
    /// Stores, each with the lanes that its run has added so far.
    pub(crate) runs: Vec<(usize, Access)>,
    /// A load and a store of the routine's carries, and the number that passes between them.
    pub(crate) carries: Vec<([usize; 2], Access)>,
    /// What the graphs of a row that forks pass on.
    pub(crate) passed: Vec<Access>,
    /// Where a row of one lane gets the cosines that come with its sines.
    pub(crate) cosines: Vec<Access>,
    /// The first vector that is free.
    pub(crate) end: usize,
}

impl Slots {
    pub(crate) fn of(routine: &Routine, format: Format) -> Self {
        let mut end = PASSAGES + routine.turns();
        let mut take = || {
            end += 1;
            format.vector(0, end - 1)
        };
        let has_run = |&store: &usize| {
            let (access, effect) = routine.stores[store];
            routine.walk.has_runs && effect == Effect::Add && access.spread == Spread::Same
        };
        let runs = (0..routine.stores.len()).filter(has_run).map(|store| (store, take())).collect();
        let carries = routine.carries.iter().map(|&carry| (carry, take())).collect();
        let graphs = routine.fork.iter().flat_map(Fork::graphs);
        let ends = graphs.flat_map(|graph| &graph.ops).map(|op| match op {
            Op::Store(place, _) if place.buffer == Buffer::Passed => place.index + 1,
            _ => 0,
        });
        let passed = (0..ends.max().unwrap_or(0)).map(|_| take()).collect();
        let is_paired = |op: &&Op| format.lanes == 1 && matches!(op, Op::Unary(Unary::Sin | Unary::Cos, _));
        let cosines = routine.graph.ops.iter().filter(is_paired).map(|_| take()).collect();
        Self { stale: take(), not_finite: take(), runs, carries, passed, cosines, end }
    }

    pub(crate) fn of_run(&self, store: usize) -> Option<Access> {
        self.runs.iter().find(|(own, _)| *own == store).map(|&(_, slot)| slot)
    }

    pub(crate) fn of_load(&self, load: usize) -> Option<Access> {
        self.carries.iter().find(|([own, _], _)| *own == load).map(|&(_, slot)| slot)
    }

    pub(crate) fn contains(&self, access: Access) -> bool {
        let mut others = self.runs.iter().map(|it| it.1).chain(self.carries.iter().map(|it| it.1));
        access == self.stale || access == self.not_finite || others.any(|slot| slot == access)
    }
}
