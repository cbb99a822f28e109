//! Leaves in a recurrence only what one trip needs of another. The rest runs in lanes, before it and after it.
//!
//! In a reverse that is most of the work: the values and their slopes come before, and the adjoints of parameters after.
//!
//! The parts take turns in short pieces, and all pieces pass their numbers in the same cells, which so stay in the
//! cache. Those cells are set more than once, so no derivative can be taken afterwards.

use std::ops::Range;
use std::sync::Arc;

use crate::graph::{Id, Op};
use crate::program::{
    Access, Body, Draft, Effect, Lists, Loop, LoopId, Program, Role, Statement, Trimmed, Waves, Write,
};
use crate::tuning::Tuning;

/// Waves this short on average leave most lanes idle.
const NARROW: usize = 3;
/// What it takes to pass a number from one part to another, in each trip.
const PASSING_CYCLES: usize = 2;
/// About the numbers that one piece passes.
const PASSED_AT_ONCE: usize = 1 << 11;

/// When an operation can run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Before,
    InTurn,
    After,
}

struct Splitter<'a> {
    looped: &'a Loop,
    /// That of each operation. `None` if it is a load or the same in every trip, so that each part has its own.
    phases: Vec<Option<Phase>>,
    of_writes: Vec<Phase>,
}

impl<'a> Splitter<'a> {
    /// `None` if no trip needs another.
    fn new(looped: &'a Loop) -> Option<Self> {
        let Loop { body, reads, writes, .. } = looped;
        let is_fed =
            Vec::from_iter(reads.iter().map(|read| writes.iter().any(|it| it.access.buffer == read.buffer)));
        is_fed.contains(&true).then_some(())?;
        let phase_of = |write: &Write| match reads.iter().any(|read| read.buffer == write.access.buffer) {
            true => Phase::InTurn,
            false => Phase::After,
        };
        let of_writes = Vec::from_iter(writes.iter().map(phase_of));
        let feeding = body.results.iter().zip(&of_writes).filter(|(_, phase)| **phase == Phase::InTurn);
        let feeds = body.behind(feeding.map(|(&result, _)| result));
        let waits = body.depending_on(&is_fed);
        let varies = body.depending_on(&Vec::from_iter(reads.iter().map(|read| !read.is_uniform())));
        let phase = |id: usize| match (waits[id], feeds[id]) {
            _ if !varies[id] || body.read_at(id as Id).is_some() => None,
            (false, true) => Some(Phase::Before),
            (true, true) => Some(Phase::InTurn),
            (_, false) => Some(Phase::After),
        };
        Some(Self { looped, phases: (0..waits.len()).map(phase).collect(), of_writes })
    }

    fn phase_of_check(&self, check: Id) -> Phase {
        self.phases[check as usize].unwrap_or(Phase::InTurn)
    }

    /// The values of earlier phases that a phase uses.
    fn needs(&self, phase: Phase) -> Vec<Id> {
        let body = &self.looped.body;
        let own = body.graph.ids().filter(|&id| self.phases[id as usize] == Some(phase));
        let results = body.results.iter().zip(&self.of_writes).filter(|(_, own)| **own == phase);
        let used = own.flat_map(|id| body.graph.operands(id)).chain(results.map(|(&result, _)| result));
        let mut needs =
            Vec::from_iter(used.filter(|&id| self.phases[id as usize].is_some_and(|own| own < phase)));
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    /// The write that sets a value anyway.
    fn home(&self, id: Id) -> Option<&Access> {
        let writes = self.looped.writes.iter().zip(&self.looped.body.results).zip(&self.of_writes);
        let mut sets =
            writes.filter(|((write, _), phase)| write.effect == Effect::Set && **phase == Phase::InTurn);
        sets.find(|((_, result), _)| **result == id).map(|((write, _), _)| &write.access)
    }

    /// Puts a phase back in turn unless it repays the numbers that it passes. Says whether it stays.
    fn keeps(&mut self, phase: Phase, needs: &[Id]) -> bool {
        let graph = &self.looped.body.graph;
        let own = graph.ids().filter(|&id| self.phases[id as usize] == Some(phase));
        let additions = self.of_writes.iter().filter(|own| **own == phase).count();
        let moved = own.map(|id| graph.op(id).cycles()).sum::<usize>() + additions;
        let passed = needs.iter().filter(|&&id| self.home(id).is_none()).count();
        let saving = moved.saturating_sub(PASSING_CYCLES * passed + graph.cycles() / 16 + 2);
        let stays = saving > 0 && saving * self.looped.trips as usize >= Tuning::current().hoisted_cycles;
        let phases = self.phases.iter_mut().flatten().chain(&mut self.of_writes);
        phases.filter(|own| **own == phase && !stays).for_each(|own| *own = Phase::InTurn);
        stays
    }

    /// The loop of one phase. It sets or reads the cells of the values that are `passed`.
    fn part(&self, phase: Phase, passed: &[(Id, Access)]) -> Loop {
        let Loop { body, reads, writes, .. } = self.looped;
        let draft = Draft::new(body.graph.width);
        let names = draft.import(body, |id, _| {
            let position = passed.binary_search_by_key(&id, |&(own, _)| own).ok()?;
            (self.phases[id as usize] < Some(phase)).then(|| draft.read(reads.len() + position))
        });
        let own = writes.iter().zip(&body.results).zip(&self.of_writes).filter(|(_, own)| **own == phase);
        let handed = passed.iter().filter(|(id, _)| self.phases[*id as usize] == Some(phase));
        let handed = handed.filter(|(id, _)| phase == Phase::Before || self.home(*id).is_none());
        let (writes, results): (Vec<Write>, Vec<Id>) = own
            .map(|((write, &result), _)| (write.clone(), names[result as usize]))
            .chain(handed.map(|(id, cells)| (Write::set(cells.clone()), names[*id as usize])))
            .unzip();
        let checks = body.checks().filter(|&check| self.phase_of_check(check) == phase);
        let checks = Vec::from_iter(checks.map(|check| names[check as usize]));
        let Trimmed { body, reads: kept } = Body::trimmed(&draft.finish_as(body, &names), &results, checks);
        let read = |read: usize| reads.get(read).unwrap_or_else(|| &passed[read - reads.len()].1).clone();
        self.looped.with(Arc::new(body), kept.into_iter().map(read).collect(), writes)
    }
}

/// Adds the parts of a loop that are worth having. Returns them in their order, and the length of their pieces.
/// `statements` has the trips of each.
fn split(looped: &Loop, statements: &[Range<u32>], program: &mut Program) -> Option<(Vec<LoopId>, usize)> {
    let mut splitter = Splitter::new(looped)?;
    let has_before = splitter.keeps(Phase::Before, &splitter.needs(Phase::InTurn));
    let has_after = splitter.keeps(Phase::After, &splitter.needs(Phase::After));
    (has_before || has_after).then_some(())?;
    let mut needs = [Phase::InTurn, Phase::After].map(|phase| splitter.needs(phase)).concat();
    needs.sort_unstable();
    needs.dedup();

    let len = (PASSED_AT_ONCE / needs.len().max(1)).max(1).next_multiple_of(64);
    let mut all = Vec::from_iter(statements.iter().flat_map(|trips| pieces(looped, trips.clone(), len)));
    all.sort_unstable_by_key(|piece| piece.start);
    let places =
        Lists::default().access(0, &Vec::from_iter(all.iter().flat_map(|piece| 0..piece.len() as u32)));
    let cells = |id: Id| match splitter.home(id) {
        Some(home) if splitter.phases[id as usize] == Some(Phase::InTurn) => (id, home.clone()),
        _ => (id, places.in_buffer(program.add_buffer(places.cells(looped.trips).end, Role::Work))),
    };
    let passed = Vec::from_iter(needs.into_iter().map(cells));

    let waves = Waves::starting_at(&Vec::from_iter(all.iter().map(|piece| piece.start)), looped.trips);
    let in_lanes =
        |phase: Phase| Loop { waves: waves.clone(), is_reversed: false, ..splitter.part(phase, &passed) };
    let parts = [
        has_before.then(|| in_lanes(Phase::Before)),
        Some(splitter.part(Phase::InTurn, &passed)),
        has_after.then(|| in_lanes(Phase::After)),
    ];
    Some((parts.into_iter().flatten().map(|part| program.add_loop(part)).collect(), len))
}

fn is_candidate(looped: &Loop) -> bool {
    /// The parts of a longer body would pass more numbers than stay in the cache.
    const MOST_OPERATIONS: usize = 1500;
    let is_narrow = match &looped.waves {
        Waves::One => false,
        Waves::OnePerTrip => true,
        Waves::Listed(starts) => NARROW * starts.len() >= looped.trips as usize,
    };
    let has_put = looped.body.graph.ops.iter().any(|op| matches!(op, Op::Put(..)));
    is_narrow && !has_put && looped.search.is_none() && looped.body.graph.ops.len() <= MOST_OPERATIONS
}

/// Some trips of a loop in pieces of about `len`, in the order in which they run.
fn pieces(looped: &Loop, trips: Range<u32>, len: usize) -> Vec<Range<u32>> {
    let next = |&start: &u32| {
        (start < trips.end)
            .then(|| (start + len as u32..trips.end).find(|&it| looped.is_boundary(it)).unwrap_or(trips.end))
    };
    let bounds = Vec::from_iter(std::iter::successors(Some(trips.start), next));
    let mut pieces = Vec::from_iter(bounds.array_windows().map(|&[start, end]| start..end));
    if looped.is_reversed {
        pieces.reverse();
    }
    pieces
}

/// Says whether any was split. Those stay in the list, for pruning.
pub fn split_recurrences(program: &mut Program) -> bool {
    /// Statements of fewer trips on average would not fill the lanes.
    const FEWEST_TRIPS: usize = 8;
    let turns = program.turns();
    let parts = |(id, statements): (usize, &Vec<Range<u32>>)| {
        let looped = &program.loops[id];
        (is_candidate(looped) && FEWEST_TRIPS * statements.len() <= looped.trips as usize).then_some(())?;
        split(&looped.clone(), statements, program)
    };
    let parts = Vec::from_iter(turns.iter().enumerate().map(parts));
    for statement in std::mem::take(&mut program.statements) {
        match &statement {
            Statement::Trips(id, trips) if let Some((loops, len)) = &parts[*id as usize] => {
                for piece in pieces(program.looped(*id), trips.clone(), *len) {
                    program
                        .statements
                        .extend(loops.iter().map(|&part| Statement::Trips(part, piece.clone())));
                }
            }
            _ => program.statements.push(statement),
        }
    }
    parts.iter().any(Option::is_some)
}

#[cfg(test)]
mod tests {
    use crate::optimize::prune;
    use crate::program::{Waves, parse};

    #[test]
    fn only_the_product_stays_in_turn() {
        let mut program = parse(
            "input b0[101]
             work b1[101]
             output b2[100]
             loop 0: 1 trips
               %0 = b0[0]
               b1[0] = %0
             loop 1: 100 trips in turn
               %0 = b1[0+1t]
               %1 = b0[1+1t]
               %2 = Exp %1
               %3 = Mul %0 %2
               %4 = Ln %3 !
               b1[1+1t] = %3
               b2[0+1t] = %4
             run 0 0..1
             run 1 0..100",
        );
        assert!(super::split_recurrences(&mut program));
        let program = prune(&program);
        let shapes =
            Vec::from_iter(program.loops[1..].iter().map(|it| (it.waves.clone(), it.body.operations())));
        assert_eq!(shapes, [(Waves::One, 1), (Waves::OnePerTrip, 1), (Waves::One, 1)], "{program}");
        let logarithms = &crate::run::evaluate(&program, &[&[1.0; 101]])[0];
        assert!(logarithms.iter().zip(1..).all(|(ln, due)| (ln - f64::from(due)).abs() < 1e-12));
    }
}
