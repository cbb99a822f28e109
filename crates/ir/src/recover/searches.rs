//! Calls of one short search that wait for each other, as [loops with stacks](crate::program::searches).

use std::ops::Range;
use std::sync::Arc;

use dualtape_core::table::Binary;
use rustc_hash::FxHashMap;

use super::Recoverer;
use super::cells::Place;
use super::columns::operation;
use super::find::{CALL, Kind};
use crate::graph::Id;
use crate::program::{Access, Body, Draft, Index, Loop, LoopId, Role, Search, Statement, Waves, Write};
use crate::trace::{CONSTANT, Callee, Code, Fragment, Repetition, Rigor, TracedCall};
use crate::tuning::Tuning;

/// The states that the stacks hold at first, for each search.
const ROOM: u32 = 8;
/// Calls side by side with more operations than this in a trip repay a region, which has lanes.
const LARGEST_GROUP: usize = 2048;

/// The calls of one kind, in the order of their groups.
pub(super) struct Searches<'a> {
    repetition: &'a Repetition,
    calls: Vec<&'a TracedCall>,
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
    draft.is_strict =
        fragment.instructions.iter().any(|it| matches!(it.code, Code::Guard(.., Rigor::Strict)));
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
        let are_many = |groups: &Vec<usize>| groups.len() >= Tuning::current().searches_in_turn;
        let mut kinds = Vec::from_iter(by_kind.into_values().filter(are_many));
        kinds.sort_by_key(|groups| groups[0]);
        let searches = |groups: &Vec<usize>| {
            let calls = Vec::from_iter(groups.iter().flat_map(|&group| self.calls_of(group)));
            let repetition = short_search(&calls[..1]).expect("it was chosen for that");
            Searches { repetition, calls, results: Vec::new(), loops: None, done: 0 }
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
        let loops = searches.loops.unwrap_or_else(|| self.write_loops(searches));
        let calls = searches.done..searches.done + count;
        searches.loops = Some(loops);
        searches.done = calls.end;
        let statements = calls.flat_map(|call| loops.map(|id| Statement::Trips(id, call..call + 1)));
        self.cells.program.statements.extend(statements);
    }

    /// A body that has some operands of all calls, their names in it, and its reads.
    fn operands(&mut self, searches: &Searches<'_>, operands: Range<usize>) -> (Draft, Vec<Id>, Vec<Access>) {
        let Searches { repetition, calls, .. } = searches;
        let draft = Draft::new(self.cells.program.width);
        let mut reads = Vec::new();
        let name = |operand: usize| {
            let mut places = Vec::from_iter(calls.iter().map(|call| self.place(call.operands[operand])));
            let bits = |&place: &Place| (place >= CONSTANT).then(|| self.cells.constant(place).to_bits());
            if let Some(first) =
                bits(&places[0]).filter(|&first| places.iter().all(|it| bits(it) == Some(first)))
            {
                return draft.constant(f64::from_bits(first));
            }
            reads.push(
                match repetition.body.tables.iter().find(|&&(at, _)| repetition.state() + at == operand) {
                    Some(&(_, len)) => Access {
                        index: Index::Within(len as u32),
                        ..self.cells.view(places[0], len).access()
                    },
                    None => self.cells.access(&mut places),
                },
            );
            draft.read(reads.len() - 1)
        };
        let names = operands.map(name).collect();
        (draft, names, reads)
    }

    fn write_loops(&mut self, searches: &Searches<'_>) -> [LoopId; 2] {
        let fragment = &searches.repetition.body;
        let room = ROOM * searches.calls.len() as u32;
        let add_stack = |_| self.cells.program.add_buffer(room as usize + 1, Role::Work);
        let stacks = Vec::from_iter((0..fragment.state).map(add_stack));
        let state = |start: u32| {
            stacks.iter().map(move |&buffer| Access { buffer, start, index: Index::Stacked(room) })
        };
        let results = Vec::from_iter(searches.results.iter().map(|&first| self.cells.run(first)));
        let looped = |body: Arc<Body>, reads: Vec<Access>, is_start: bool| {
            let writes = state(u32::from(!is_start)).chain(results.iter().cloned()).map(Write::set).collect();
            let search = state(0).next().map(|flags| Search { flags, is_start });
            Loop {
                waves: Waves::OnePerTrip,
                search,
                ..Loop::parallel(searches.calls.len(), body, reads, writes)
            }
        };

        let (draft, first, reads) = self.operands(searches, 0..searches.repetition.state());
        let starts = looped(leaving(draft, &first, fragment), reads, true);

        let (draft, invariants, mut reads) = self.operands(searches, searches.repetition.invariants());
        let (captured, constants) = invariants.split_at(fragment.captured);
        let before = (reads.len()..).take(stacks.len() - 1).map(|read| draft.read(read));
        let next = trip(&draft, fragment, &Vec::from_iter(before.chain(captured.iter().copied())), constants);
        reads.extend(state(0).skip(1));
        let trips = looped(leaving(draft, &next, fragment), reads, false);
        [starts, trips].map(|looped| self.cells.program.add_loop(looped))
    }
}
