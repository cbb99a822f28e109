//! From a trace to a program.
//!
//! [`find`] recovers the bodies and the groups of their copies. A wide group becomes a loop of its own, and the
//! narrow groups of one body become the waves of a loop that they share. [`cells`] gives every value that passes
//! between them a place, and [`columns`] turns what the copies of a body read into accesses. Most operations on large
//! [`tensors`] are loops from the start. [`calls`] of one kind run side by side, and a body that is to [`repeat`]
//! becomes a region, with [`checkpoints`] if it is long. Short [`searches`] that wait for each other share a loop.

mod calls;
mod cells;
mod checkpoints;
mod columns;
pub(crate) mod find;
mod repeat;
mod searches;
mod tensors;

use dualtape_core::limits;
use rustc_hash::FxHashMap;

use self::cells::{Cells, Place};
use self::columns::{Columns, Copies};
use self::find::{CALL, Found, Groups, SUMS, Sum, Template};
use self::searches::Searches;
pub use self::tensors::loops_of_tensors;
use crate::graph::Id;
use crate::program::{Effect, Loop, LoopId, Program, Ranks, Role, Statement, Waves, Write};
use crate::trace::{CONSTANT, Code, Instruction, Listing, TracedCall};
use crate::tuning::Tuning;

/// The most memory that finding the loops takes for each operation, the trace included.
pub const BYTES_PER_OPERATION: usize = 48;

/// `None` if there is no memory, or if too little of the trace repeats and a program is not needed for it.
/// `labels` is empty, or has a number for each guard.
pub(crate) fn recover(mut trace: Listing, labels: &[u32], is_needed: bool) -> Option<Program> {
    // Asking for it all at once finds out whether the many smaller allocations can succeed.
    let bytes = trace.instructions.len().saturating_mul(BYTES_PER_OPERATION);
    drop(std::hint::black_box(limits::with_capacity::<u8>("compile", bytes).ok()?));
    let found = find::find(&mut trace, Tuning::current().long_sum, is_needed)?;
    let labels = place_labels(&mut trace, labels);
    program_of(&trace, found, labels)
}

/// Makes each label a constant, and returns the place of each guard's.
fn place_labels(trace: &mut Listing, labels: &[u32]) -> FxHashMap<Id, Place> {
    let first = CONSTANT + trace.constants.len() as Place;
    trace.constants.extend(labels.iter().map(|&label| f64::from(label)));
    let guards = (0..).zip(&trace.instructions).filter(|(_, it)| matches!(it.code, Code::Guard(..)));
    guards.take(labels.len()).map(|(id, _)| id).zip(first..).collect()
}

fn program_of(trace: &Listing, found: Found, labels: FxHashMap<Id, Place>) -> Option<Program> {
    let Listing { instructions, calls, functions, .. } = trace;
    let Found { templates, sums, groups, spare: mut places } = found;
    let cells = Cells::new(trace.width, &trace.inputs, &trace.constants);
    let given = trace
        .inputs
        .iter()
        .enumerate()
        .flat_map(|(at, input)| (cells.input(at)..).take(input.instructions()));
    places.iter_mut().zip(given).for_each(|(place, given)| *place = given);
    let mut recoverer = Recoverer {
        instructions,
        calls,
        templates: &templates,
        sums: &sums,
        groups: &groups,
        columns: Columns::new(functions, templates.len()),
        cells,
        places,
        first_ranks: Vec::new(),
        labels,
    };
    let mut homes = recoverer.assign_groups();
    recoverer.place_values(&mut homes);
    recoverer.write_statements(&mut homes)?;
    trace.outputs.iter().for_each(|outputs| recoverer.write_outputs(outputs));
    let program = recoverer.cells.finish();
    program.has_countable_tables().then_some(program)
}

/// The loops that groups run in.
struct Homes<'a> {
    loops: Vec<Copies>,
    /// The position among those of each group of pieces that has one.
    loop_of_groups: Vec<Option<usize>>,
    searches: Vec<Searches<'a>>,
    searches_of_groups: FxHashMap<usize, usize>,
}

struct Recoverer<'a> {
    instructions: &'a [Instruction],
    calls: &'a [TracedCall],
    templates: &'a [Template],
    sums: &'a [Sum],
    groups: &'a Groups,
    columns: Columns<'a>,
    cells: Cells<'a>,
    /// The place of each instruction's value. For a term of a sum other than its last, it is the term's rank.
    places: Vec<Place>,
    /// The rank of each sum's start, which its terms follow.
    first_ranks: Vec<u32>,
    labels: FxHashMap<Id, Place>,
}

impl<'a> Recoverer<'a> {
    #[inline(always)]
    fn place(&self, operand: Id) -> Place {
        if operand < CONSTANT { self.places[operand as usize] } else { operand }
    }

    fn assign_groups(&self) -> Homes<'a> {
        /// Compiling a loop costs as much as this many traced operations.
        const LOOP_PRICE: usize = 2000;
        let wide = Tuning::current().wide_group;
        let template_of = |group: usize| self.groups.templates[group] as usize;
        let has_loop =
            |&group: &usize| self.templates.get(template_of(group)).is_some_and(|it| !it.is_dead());
        let groups = || (0..self.groups.templates.len()).filter(has_loop);
        let mut counts = vec![0; self.templates.len()];
        groups().for_each(|group| counts[template_of(group)] += 1);
        let mut loops: Vec<Copies> = Vec::new();
        let mut shared: Vec<Option<usize>> = vec![None; self.templates.len()];
        let mut loop_of_groups = vec![None; self.groups.templates.len()];
        for group in groups() {
            let template = template_of(group);
            let members = self.groups.members(group);
            let is_wide = members.len() >= 4 * wide
                || 2 * members.len() >= wide && members.len() * self.templates[template].len() >= 128 * wide
                || members.len() >= wide && counts[template] * LOOP_PRICE <= self.instructions.len();
            let index = if is_wide { loops.len() } else { *shared[template].get_or_insert(loops.len()) };
            if index == loops.len() {
                loops.push(Copies { template, ..Copies::default() });
            }
            let copies = &mut loops[index];
            copies.waves.push(copies.starts.len() as u32);
            copies.starts.extend_from_slice(members);
            loop_of_groups[group] = Some(index);
        }
        let (searches, searches_of_groups) = self.find_searches();
        Homes { loops, loop_of_groups, searches, searches_of_groups }
    }

    fn place_values(&mut self, homes: &mut Homes<'_>) {
        for copies in &mut homes.loops {
            let positions = &self.templates[copies.template].results;
            copies.results = positions.iter().map(|_| self.cells.allocate(copies.starts.len())).collect();
            for (trip, &start) in (0..).zip(&copies.starts) {
                for (&position, &first) in positions.iter().zip(&copies.results) {
                    self.places[(start + position) as usize] = first + trip;
                }
            }
        }
        let mut rank = 0;
        for sum in self.sums {
            self.first_ranks.push(rank);
            sum.terms.iter().zip(rank + 1..).for_each(|(&term, rank)| self.places[term as usize] = rank);
            rank += 1 + sum.terms.len() as u32;
        }
        for group in (0..self.groups.templates.len()).filter(|&group| self.groups.templates[group] == SUMS) {
            let members = self.groups.members(group);
            for (&sum, place) in members.iter().zip(self.cells.allocate(members.len())..) {
                self.places[self.sums[sum as usize].result() as usize] = place;
            }
        }
        for group in (0..self.groups.templates.len()).filter(|&group| self.groups.templates[group] == CALL) {
            if !homes.searches_of_groups.contains_key(&group) {
                self.place_results(&self.calls_of(group));
            }
        }
        homes.searches.iter_mut().for_each(|searches| self.place_searches(searches));
    }

    /// The long sums whose starts can be added once so many groups have run. Those of one list are of one group.
    fn sums_by_start(&self) -> FxHashMap<u32, Vec<Vec<usize>>> {
        let mut by_start: FxHashMap<u32, Vec<Vec<usize>>> = FxHashMap::default();
        for group in (0..self.groups.templates.len()).filter(|&group| self.groups.templates[group] == SUMS) {
            let ready_after =
                |&sum: &usize| self.groups.ready_after.get(self.sums[sum].start as usize).map_or(0, |it| *it);
            let mut members = Vec::from_iter(self.groups.members(group).iter().map(|&sum| sum as usize));
            members.sort_by_key(ready_after);
            for sums in members.chunk_by(|a, b| ready_after(a) == ready_after(b)) {
                by_start.entry(ready_after(&sums[0])).or_default().push(sums.to_vec());
            }
        }
        by_start
    }

    fn write_statements(&mut self, homes: &mut Homes<'_>) -> Option<()> {
        let Homes { loops, loop_of_groups, searches, searches_of_groups } = homes;
        let mut sums_by_start = self.sums_by_start();
        // The name of each loop, and its trips that have a statement.
        let mut progress: Vec<(Option<LoopId>, u32)> = vec![(None, 0); loops.len()];
        let mut has_sum_ended = false;
        for (group, &index) in loop_of_groups.iter().enumerate() {
            sums_by_start.remove(&(group as u32)).iter().flatten().for_each(|sums| self.write_starts(sums));
            let members = self.groups.members(group);
            has_sum_ended |= self.groups.templates[group] == SUMS;
            if self.groups.templates[group] == CALL {
                match searches_of_groups.get(&group) {
                    Some(&own) => self.write_searches(&mut searches[own], members.len() as u32),
                    None => self.write_calls(&self.calls_of(group))?,
                }
            }
            let Some(index) = index else { continue };
            let (id, done) = &mut progress[index];
            let id = *id.get_or_insert_with(|| self.write_loop(&loops[index]));
            let trips = *done..*done + members.len() as u32;
            *done = trips.end;
            // Consecutive turns are one statement, which is how a recurrence becomes a real loop.
            match self.cells.program.statements.last_mut() {
                Some(Statement::Trips(last, earlier)) if *last == id && !has_sum_ended => {
                    earlier.end = trips.end
                }
                _ => self.cells.program.statements.push(Statement::Trips(id, trips)),
            }
            has_sum_ended = false;
        }
        Some(())
    }

    fn write_loop(&mut self, copies: &Copies) -> LoopId {
        let template = &self.templates[copies.template];
        let mut operands = self.columns.take_operands(template.slots.len() * copies.starts.len());
        // Sixteen copies at a time fill whole cache lines of each column.
        for (tile, starts) in copies.starts.chunks(16).enumerate() {
            for (&(at, side), column) in
                template.slots.iter().zip(operands.chunks_exact_mut(copies.starts.len()))
            {
                for (place, &start) in column[16 * tile..].iter_mut().zip(starts) {
                    *place = self.place(self.instructions[(start + at) as usize].operands[usize::from(side)]);
                }
            }
        }
        for at in template.guards().filter(|_| !self.labels.is_empty()) {
            operands.extend(copies.starts.iter().map(|start| self.labels[&(start + at)]));
        }
        let (body, reads) = self.columns.body_and_reads(template, copies, operands, &mut self.cells);
        let mut writes =
            Vec::from_iter(copies.results.iter().map(|&first| Write::set(self.cells.run(first))));
        writes.extend(template.terms.iter().map(|&at| self.term(copies, at)));
        let trips = copies.starts.len();
        let waves = Waves::starting_at(&copies.waves, trips as u32);
        self.cells.program.add_loop(Loop { waves, ..Loop::parallel(trips, body, reads, writes) })
    }

    /// The addition that each copy makes at a position of its template.
    fn term(&mut self, copies: &Copies, at: u32) -> Write {
        let target = |&start: &Id| {
            let index = self.instructions[(start + at) as usize].sum();
            let sum = &self.sums[index];
            let last_rank = self.first_ranks[index] + sum.terms.len() as u32;
            (
                self.place(sum.result()),
                if start + at == sum.result() { last_rank } else { self.place(start + at) },
            )
        };
        let (mut sums, ranks): (Vec<Place>, Vec<u32>) = copies.starts.iter().map(target).unzip();
        self.ordered(&mut sums, &ranks)
    }

    fn ordered(&mut self, sums: &mut [Place], ranks: &[u32]) -> Write {
        let ranks = Ranks { start: ranks[0], index: self.cells.lists.index(ranks) };
        Write { access: self.cells.access(sums), effect: Effect::AddInOrder(ranks) }
    }

    fn write_starts(&mut self, sums: &[usize]) {
        let places =
            |of: fn(&Sum) -> Id| Vec::from_iter(sums.iter().map(|&sum| self.place(of(&self.sums[sum]))));
        let [mut starts, mut totals] = [places(|sum| sum.start), places(Sum::result)];
        let ranks = Vec::from_iter(sums.iter().map(|&sum| self.first_ranks[sum]));
        let addition = self.ordered(&mut totals, &ranks);
        self.cells.copy(&mut starts, addition);
    }

    /// One loop for each buffer that they come from, so that those stay apart.
    fn write_outputs(&mut self, outputs: &[Id]) {
        let buffer = self.cells.program.add_buffer(outputs.len(), Role::Output);
        let mut positions = Vec::from_iter(0..outputs.len() as u32);
        let place = |position: &u32| self.place(outputs[*position as usize]);
        let sources = Vec::from_iter(positions.iter().map(|position| self.cells.segment_of(place(position))));
        positions.sort_by_key(|&position| sources[position as usize]);
        let chunks = positions.chunk_by(|a, b| sources[*a as usize] == sources[*b as usize]);
        let chunks = Vec::from_iter(chunks.map(|chunk| (chunk, Vec::from_iter(chunk.iter().map(place)))));
        for (positions, mut places) in chunks {
            let target = self.cells.lists.access(buffer, positions);
            self.cells.copy(&mut places, Write::set(target));
        }
    }
}
