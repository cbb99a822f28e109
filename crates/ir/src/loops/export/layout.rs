//! Gives each value that passes between bodies a place in the work space, and lists the turns of a call.
//!
//! The results of a body lie in the order of its copies, without gaps. A sum whose terms come in their order is
//! added up as they come. The terms of any other wait in the work space.

use std::ops::Range;
use std::sync::Arc;

use dualtape_core::Float;
use rustc_hash::FxHashMap;

use super::columns::Columns;
use super::sweep::needs_values;
use super::{Action, Area, Column, Task, Turn};
use crate::export::code::Tables;
use crate::export::guard_numbers;
use crate::graph::{Id, Width};
use crate::loops::Timing;
use crate::loops::body::{self, Adding, Body, Wiring};
use crate::loops::find::{Found, Groups, SUMS, Sum, Template};
use crate::native::{Access, Spread, Walk};
use crate::trace::{CONSTANT, Code, Trace};

pub(super) struct Layout {
    pub(super) tasks: Vec<Task>,
    pub(super) turns: Vec<Turn>,
    pub(super) arena: usize,
    pub(super) sums: usize,
}

/// A position in an area, or the bits of a constant.
type Source = (Area, u64);

/// The copies of a task so far, and those of each of its turns.
struct Copies<T> {
    all: Vec<T>,
    turns: Vec<Range<usize>>,
}

/// The moves from one area to another, which add or not.
type Route = (Area, Area, bool);

struct Placer<'a, F: Float> {
    trace: &'a Trace<F>,
    sums: &'a [Sum],
    /// The place of each instruction's value. That of a sum is its index.
    places: Vec<u32>,
    /// Where the terms of each sum wait, if they do.
    stages: Vec<Option<usize>>,
    arena: usize,
    /// The guards of the trace, each with its number.
    guards: Vec<(Id, u32)>,
    /// The place of each copy that is made first, for a column that reads the work space in other copies.
    copied: FxHashMap<Source, u32>,
    first_moves: Vec<(Source, u32)>,
    /// The tasks that move come after those of the bodies.
    bodies: usize,
    moves: Vec<(Route, Copies<(u64, u32)>)>,
    turns: Vec<Turn>,
}

pub(super) fn lay_out<F: Float>(trace: &Trace<F>, found: Found, tables: &mut Tables) -> Layout {
    let Found { templates, sums, groups, spare: places } = found;
    let is_guard = |id: &Id| matches!(trace.instructions[*id as usize].code, Code::Guard(..));
    let guards = (0..trace.instructions.len() as Id).filter(is_guard).zip(guard_numbers(trace).1).collect();
    let (stages, copied, first_moves, moves, turns) = Default::default();
    let (arena, bodies) = (sums.len(), templates.iter().filter(|it| !it.is_dead()).count());
    let mut placer = Placer {
        trace,
        sums: &sums,
        places,
        stages,
        arena,
        guards,
        copied,
        first_moves,
        bodies,
        moves,
        turns,
    };
    let mut running = placer.stage_sums(&templates, &groups);
    let added_to = placer.arena;

    // Each live template with its copies, and for each group its task and its copies there.
    let (mut live, mut of_template) = (Vec::new(), Vec::new());
    for template in templates {
        of_template.push((!template.is_dead()).then_some(live.len()));
        live.extend((!template.is_dead()).then(|| (template, Copies { all: Vec::new(), turns: Vec::new() })));
    }
    let of_group = |group: usize| {
        let task = (*of_template.get(groups.templates[group] as usize)?)?;
        Some((task, live[task].1.extend(groups.members(group).iter().copied())))
    };
    let of_groups: Vec<Option<(usize, Range<usize>)>> = (0..groups.templates.len()).map(of_group).collect();
    live.iter().for_each(|(template, copies)| placer.place_results(template, &copies.all));
    let mut tasks: Vec<Task> =
        live.into_iter().map(|(template, copies)| placer.body(template, &copies, tables)).collect();

    let is_linear: Vec<bool> = tasks.iter().map(|task| !needs_values(task)).collect();
    let timings =
        timings(&groups, |group| of_groups[group].as_ref().is_none_or(|(task, _)| is_linear[*task]));
    let copies = std::mem::take(&mut placer.first_moves);
    placer.transfer(copies, Area::Work, false, Timing::Last);
    for (group, (turn, &timing)) in of_groups.into_iter().zip(&timings).enumerate() {
        // A start goes backwards when its sum does.
        let timing_of = |sum: usize| timings[groups.ready_after[sums[sum].result() as usize] as usize - 1];
        let starting: Vec<usize> =
            std::iter::from_fn(|| running.pop_if(|it| it.0 == group)).map(|it| it.1).collect();
        for timing in [Timing::First, Timing::Last] {
            let starts = starting.iter().filter(|&&sum| timing_of(sum) == timing);
            let moves = starts.map(|&sum| (placer.source(sums[sum].start), sum as u32)).collect();
            placer.transfer(moves, Area::Work, true, timing);
        }
        placer.turns.extend(turn.map(|(task, copies)| Turn { task, copies, timing }));
        if groups.templates[group] == SUMS {
            groups.members(group).iter().for_each(|&sum| placer.add_up(sum as usize, timing));
        }
    }
    let outputs = trace.outputs[0].iter().zip(0..).map(|(&output, at)| (placer.source(output), at)).collect();
    placer.transfer(outputs, Area::Output, false, Timing::First);
    for ((from, to, adds), Copies { all, turns }) in placer.moves {
        let (mut columns, (sources, targets)) = (Columns::new(tables, &turns), all.into_iter().unzip());
        columns.read(from, sources);
        columns.write(to, targets);
        tasks.push(columns.into_task(Action::Move { adds }));
    }
    Layout { tasks, turns: placer.turns, arena: placer.arena, sums: added_to }
}

/// When each group runs backwards.
fn timings(groups: &Groups, is_linear: impl Fn(usize) -> bool) -> Vec<Timing> {
    let mut reads = groups.reads.clone();
    reads.sort_unstable();
    let mut timings = vec![Timing::First; groups.templates.len()];
    for group in (0..timings.len()).rev() {
        if timings[group] == Timing::First && !is_linear(group) {
            timings[group] = Timing::AtOnce;
        }
        while let Some((_, read)) = reads.pop_if(|&mut (reader, _)| reader as usize == group) {
            if timings[group] != Timing::First {
                timings[read as usize] = Timing::Last;
            }
        }
    }
    timings
}

impl<T> Copies<T> {
    /// Adds a turn.
    fn extend(&mut self, copies: impl Iterator<Item = T>) -> Range<usize> {
        let start = self.all.len();
        self.all.extend(copies);
        self.turns.push(start..self.all.len());
        start..self.all.len()
    }
}

impl<F: Float> Placer<'_, F> {
    fn allocate(&mut self, len: usize) -> usize {
        self.arena += len;
        self.arena - len
    }

    fn source(&self, operand: Id) -> Source {
        let ([inputs, _, parameters, _], at) = (self.trace.input_lens, operand as usize);
        match operand.checked_sub(CONSTANT) {
            Some(constant) => (Area::Data, self.trace.constants[constant as usize].to_bits()),
            None if at < inputs => (Area::Input, at as u64),
            None if at < inputs + parameters => (Area::Parameters, (at - inputs) as u64),
            None => (Area::Work, self.places[at].into()),
        }
    }

    /// Returns the sums that need no stage, each after the group of its first term, the latest first.
    fn stage_sums(&mut self, templates: &[Template], groups: &Groups) -> Vec<(usize, usize)> {
        // How many terms of each sum have come in their order, and after its start.
        let (mut in_order, mut running) = (vec![0; self.sums.len()], Vec::new());
        for (group, &template) in
            groups.templates.iter().enumerate().filter(|&(_, &template)| template != SUMS)
        {
            let terms = &templates[template as usize].terms;
            for term in groups.members(group).iter().flat_map(|start| terms.iter().map(move |at| start + at))
            {
                let index = self.trace.instructions[term as usize].sum();
                let Sum { start, terms } = &self.sums[index];
                let has_started =
                    groups.ready_after.get(*start as usize).is_none_or(|&after| after as usize <= group);
                in_order[index] += usize::from(has_started && terms[in_order[index]] == term);
                running.extend((terms[0] == term).then_some((group, index)));
            }
        }
        for (index, (sum, in_order)) in self.sums.iter().zip(in_order).enumerate() {
            self.places[sum.result() as usize] = index as u32;
            let stage = (in_order < sum.terms.len()).then(|| self.allocate(sum.terms.len()));
            self.stages.push(stage);
        }
        running.into_iter().rev().filter(|&(_, sum)| self.stages[sum].is_none()).collect()
    }

    fn place_results(&mut self, template: &Template, starts: &[Id]) {
        for id in starts.iter().flat_map(|start| template.results.iter().map(move |at| start + at)) {
            self.places[id as usize] = self.allocate(1) as u32;
        }
    }

    /// The entry that a term is added to.
    fn place_of_term(&self, term: Id) -> u32 {
        let sum = self.trace.instructions[term as usize].sum();
        self.stages[sum].map_or(sum, |stage| stage + self.sums[sum].terms.partition_point(|&it| it < term))
            as u32
    }

    fn in_work(&mut self, source @ (area, at): Source) -> u64 {
        let [inputs, _, parameters, _] = self.trace.input_lens;
        // The point is copied whole, so that neighbours stay neighbours.
        let (first, len) = match area {
            Area::Input => (0, inputs),
            Area::Parameters => (0, parameters),
            Area::Data => (at, 1),
            Area::Work | Area::Output => return source.1,
        };
        let start = *self.copied.entry((area, first)).or_insert_with(|| {
            self.first_moves.extend((0..len).map(|it| ((area, first + it as u64), (self.arena + it) as u32)));
            self.arena += len;
            (self.arena - len) as u32
        });
        u64::from(start) + (at - first)
    }

    fn body(&mut self, template: Template, copies: &Copies<Id>, tables: &mut Tables) -> Task {
        let mut columns = Columns::new(tables, &copies.turns);
        let ids = |at: u32| copies.all.iter().map(move |start| start + at);
        let slot = |&(at, side): &(u32, u8)| {
            let operand =
                |id: Id| self.source(self.trace.instructions[id as usize].operands[usize::from(side)]);
            let sources: Vec<Source> = ids(at).map(operand).collect();
            match sources.iter().all(|&(area, _)| area == sources[0].0) {
                true => columns.read(sources[0].0, sources.iter().map(|&(_, at)| at).collect()) as u32,
                false => {
                    columns.read(Area::Work, sources.iter().map(|&it| self.in_work(it)).collect()) as u32
                }
            }
        };
        let slots = template.slots.iter().map(slot).collect();
        let access =
            |column: usize| Access { pointer: column as u32, word: None, offset: 0, spread: Spread::Same };
        let wired = |(index, &column): (usize, &Column)| match column {
            Column::Literal(bits) => body::Column::Literal(bits),
            Column::Cells(Area::Data | Area::Parameters, _) => body::Column::Constants(access(index)),
            Column::Cells(..) => body::Column::Variables(access(index), Adding::Directly),
        };
        let read = columns.columns.iter().enumerate().map(wired).collect();
        let mut written = |at: u32, place: &dyn Fn(Id) -> u32| {
            access(columns.write(Area::Work, ids(at).map(place).collect()))
        };
        let results =
            template.results.iter().map(|&at| written(at, &|id| self.places[id as usize])).collect();
        let terms = template.terms.iter().map(|&at| [written(at, &|id| self.place_of_term(id)); 2]).collect();
        let number = |id: Id| self.guards[self.guards.partition_point(|&(guard, _)| guard < id)].1;
        let guards =
            template.instructions.iter().zip(0..).filter(|(it, _)| matches!(it.code, Code::Guard(..)));
        let guard_numbers = guards.map(|(_, at)| columns.place(ids(at).map(number).collect())).collect();

        let walk = Walk { lanes: 1, words: 0, backward: false, ragged: false };
        let wiring =
            Wiring { walk, columns: read, slots, results, terms, running_sum: None, window_word: None };
        let first_term = columns.columns.len() - template.terms.len();
        let body = Body::new(Arc::new(template), self.trace.functions[..].into(), wiring, Width::of::<F>());
        columns.into_task(Action::Body { body: Box::new(body), first_term, guard_numbers })
    }

    fn add_up(&mut self, sum: usize, timing: Timing) {
        let Some(stage) = self.stages[sum] else { return };
        let Sum { start, terms } = &self.sums[sum];
        let terms = (stage..stage + terms.len()).map(|at| (Area::Work, at as u64));
        for parts in [vec![self.source(*start)], terms.collect()] {
            self.transfer(
                parts.into_iter().map(|part| (part, sum as u32)).collect(),
                Area::Work,
                true,
                timing,
            );
        }
    }

    /// Adds a turn for each area that the moves read. They need no order between those.
    fn transfer(&mut self, mut moves: Vec<(Source, u32)>, to: Area, adds: bool, timing: Timing) {
        moves.sort_by_key(|&((area, _), _)| area as usize);
        for moves in moves.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
            let route = (moves[0].0.0, to, adds);
            let index = self.moves.iter().position(|(known, _)| *known == route).unwrap_or_else(|| {
                self.moves.push((route, Copies { all: Vec::new(), turns: Vec::new() }));
                self.moves.len() - 1
            });
            let copies = self.moves[index].1.extend(moves.iter().map(|&((_, from), to)| (from, to)));
            self.turns.push(Turn { task: self.bodies + index, copies, timing });
        }
    }
}
