//! Calls of one short search that wait for each other, as a [loop of searches](crate::program::searches).

use std::sync::Arc;

use dualtape_core::table::Binary;
use rustc_hash::FxHashMap;

use super::Recoverer;
use super::cells::Place;
use super::columns::operation;
use super::find::{CALL, Kind};
use crate::graph::Id;
use crate::program::searches::has_room_for_searches;
use crate::program::{Access, Body, Draft, Index, Loop, LoopId, Role, Statement, Waves, Write};
use crate::trace::{CONSTANT, Callee, Code, Fragment, Repetition, TracedCall};
use crate::tuning::Tuning;

/// The trips that each search has at first.
const ROOM: u32 = 16;
/// Calls side by side with more operations than this in a trip repay a region, which has lanes.
const LARGEST_GROUP: usize = 2048;

/// The calls of one kind, in the order of their groups.
pub(super) struct Searches<'a> {
    repetition: &'a Repetition,
    calls: Vec<&'a TracedCall>,
    /// The first call of each group.
    waves: Vec<u32>,
    /// The place of each result of the first call. Those of the others follow it.
    results: Vec<Place>,
    /// The loop that begins each search and the one that runs it, once they are written.
    loops: Option<[LoopId; 2]>,
    /// The calls that have their statements.
    done: u32,
}

fn short_search<'a>(calls: &[&'a TracedCall]) -> Option<&'a Repetition> {
    let Callee::Repeat(repetition @ Repetition { body, trips: None, .. }) = &calls[0].callee else {
        return None;
    };
    (body.calls.is_empty() && calls.len() * body.size() <= LARGEST_GROUP).then_some(repetition)
}

/// The results of a trip that leaves this state: the part that the next one reads, and then all of it if it is the last.
fn leaving(mut draft: Draft, state: &[Id], fragment: &Fragment) -> Arc<Body> {
    draft.is_strict = fragment.instructions.iter().any(|it| matches!(it.code, Code::Guard(..)));
    let last = state.iter().map(|&entry| draft.binary(Binary::GateNot, state[0], entry));
    let results = Vec::from_iter(state[..fragment.state].iter().copied().chain(last));
    Arc::new(draft.finish(results.clone(), results))
}

/// Adds one trip, and returns the state after it. The inputs lack the flag, which is set in a trip that runs.
fn trip(draft: &Draft, fragment: &Fragment, inputs: &[Id], constants: &[Id]) -> Vec<Id> {
    let live = draft.constant(1.0);
    let mut inputs = [live].into_iter().chain(inputs.iter().copied());
    let mut names: Vec<Id> = Vec::with_capacity(fragment.instructions.len());
    let name = |names: &[Id], operand: Id| match operand.checked_sub(CONSTANT) {
        Some(index) => constants[index as usize],
        None => names[operand as usize],
    };
    for &instruction in &fragment.instructions {
        let [mask, gated] = instruction.operands;
        names.push(match instruction.code {
            Code::Input => inputs.next().expect("one for each"),
            Code::Binary(Binary::Gate) if name(&names, mask) == live => name(&names, gated),
            Code::Binary(Binary::GateNot) if name(&names, mask) == live => draft.constant(-0.0),
            _ => operation(draft, instruction, &fragment.instructions, &fragment.functions, &|it| {
                name(&names, it)
            }),
        });
    }
    fragment.outputs.iter().map(|&output| name(&names, output)).collect()
}

impl<'a> Recoverer<'a> {
    /// The searches that are to share loops, and the position among those of each of their groups.
    pub(super) fn find_searches(&self) -> (Vec<Searches<'a>>, FxHashMap<usize, usize>) {
        let mut by_kind: FxHashMap<Kind, Vec<usize>> = FxHashMap::default();
        for group in (0..self.groups.templates.len()).filter(|&group| self.groups.templates[group] == CALL) {
            let calls = self.calls_of(group);
            if let Some(kind) = short_search(&calls).and_then(|_| Kind::of(calls[0])) {
                by_kind.entry(kind).or_default().push(group);
            }
        }
        let suits = |groups: &Vec<usize>| {
            let calls: usize = groups.iter().map(|&group| self.groups.members(group).len()).sum();
            groups.len() >= Tuning::current().searches_in_turn && has_room_for_searches(calls * ROOM as usize)
        };
        let mut kinds = Vec::from_iter(by_kind.into_values().filter(suits));
        kinds.sort_by_key(|groups| groups[0]);
        let searches = |groups: &Vec<usize>| {
            let mut calls = Vec::new();
            let mut waves = Vec::new();
            for &group in groups {
                waves.push(calls.len() as u32);
                calls.extend(self.calls_of(group));
            }
            let repetition = short_search(&calls[..1]).expect("it was chosen for that");
            Searches { repetition, calls, waves, results: Vec::new(), loops: None, done: 0 }
        };
        let positions =
            kinds.iter().enumerate().flat_map(|(at, groups)| groups.iter().map(move |&it| (it, at)));
        (kinds.iter().map(searches).collect(), positions.collect())
    }

    pub(super) fn place_searches(&mut self, searches: &mut Searches<'_>) {
        let Searches { repetition, calls, results, .. } = searches;
        results.extend((0..repetition.state()).map(|_| self.cells.allocate(calls.len())));
        for (position, call) in (0..).zip(&*calls) {
            for (result, &first) in call.results.clone().zip(&*results) {
                self.places[result as usize] = first + position;
            }
        }
    }

    /// Runs the next so many calls, which are one group.
    pub(super) fn write_searches(&mut self, searches: &mut Searches<'_>, count: u32) {
        let [starts, trips] = searches.loops.unwrap_or_else(|| self.write_loops(searches));
        let calls = searches.done..searches.done + count;
        searches.loops = Some([starts, trips]);
        searches.done = calls.end;
        let statements = &mut self.cells.program.statements;
        statements.push(Statement::Trips(starts, calls.clone()));
        statements.extend(calls.map(|call| Statement::Trips(trips, call * ROOM..(call + 1) * ROOM)));
    }

    /// An operand of all calls in a body: a literal, or a further one of its reads, which has a trip for each call.
    fn operand(
        &mut self,
        searches: &Searches<'_>,
        operand: usize,
        draft: &Draft,
        reads: &mut Vec<Access>,
    ) -> Id {
        let Searches { repetition, calls, .. } = searches;
        let mut places = Vec::from_iter(calls.iter().map(|call| self.place(call.operands[operand])));
        let bits = |&place: &Place| (place >= CONSTANT).then(|| self.cells.constant(place).to_bits());
        if let Some(first) = bits(&places[0]).filter(|&first| places.iter().all(|it| bits(it) == Some(first)))
        {
            return draft.constant(f64::from_bits(first));
        }
        reads.push(
            match repetition.body.tables.iter().find(|&&(at, _)| repetition.state() + at == operand) {
                Some(&(_, len)) => {
                    Access { index: Index::Within(len as u32), ..self.cells.view(places[0], len).access() }
                }
                None => self.cells.access(&mut places),
            },
        );
        draft.read(reads.len() - 1)
    }

    fn write_loops(&mut self, searches: &Searches<'_>) -> [LoopId; 2] {
        let Repetition { body: fragment, .. } = searches.repetition;
        let count = searches.calls.len() as u32;
        let width = self.cells.program.width;
        let add_state = |_| self.cells.program.add_buffer((count * ROOM) as usize + 1, Role::Work);
        let states = Vec::from_iter((0..fragment.state).map(add_state));
        let results = Vec::from_iter(searches.results.iter().map(|&first| self.cells.run(first)));

        let draft = Draft::new(width);
        let mut reads = Vec::new();
        let first = (0..searches.repetition.state()).map(|it| self.operand(searches, it, &draft, &mut reads));
        let first = Vec::from_iter(first);
        let firsts =
            states.iter().map(|&buffer| Access { buffer, start: 0, index: Index::Stride(ROOM as i32) });
        let writes = firsts.chain(results.iter().cloned()).map(Write::set).collect();
        let starts = Loop::parallel(count as usize, leaving(draft, &first, fragment), reads, writes);
        let starts = Loop { waves: Waves::starting_at(&searches.waves, count), ..starts };

        let draft = Draft::new(width);
        let mut reads = Vec::new();
        let invariants =
            searches.repetition.invariants().map(|it| self.operand(searches, it, &draft, &mut reads));
        let invariants = Vec::from_iter(invariants);
        let (captured, constants) = invariants.split_at(fragment.captured);
        let state = (reads.len()..).take(states.len() - 1).map(|read| draft.read(read));
        let next = trip(&draft, fragment, &Vec::from_iter(state.chain(captured.iter().copied())), constants);
        let mut stretched = |access: &Access| self.cells.lists.stretched(access, count, ROOM);
        let before = states[1..].iter().map(|&state| Access::consecutive(state, 0));
        let reads = reads.iter().map(&mut stretched).chain(before).collect();
        let after = states.iter().map(|&state| Access::consecutive(state, 1));
        let writes = after.chain(results.iter().map(stretched)).map(Write::set).collect();
        let trips = Loop::parallel((count * ROOM) as usize, leaving(draft, &next, fragment), reads, writes);
        let trips =
            Loop { waves: Waves::OnePerTrip, flags: Some(Access::consecutive(states[0], 0)), ..trips };
        [starts, trips].map(|looped| self.cells.program.add_loop(looped))
    }
}
