//! A body that was traced once, as a region.
//!
//! One trip of the region holds many copies of the body, in which loops are then found as in any trace: some steps
//! one after the other, for each of some calls side by side. Those calls are the *lanes* of a *block*, and each
//! buffer of theirs has the entries of one block after the other, with the lanes of an entry together.

use std::sync::Arc;

use super::cells::Place;
use super::checkpoints::{Steps, push_steps};
use super::{Recoverer, recover};
use crate::graph::{Id, Width};
use crate::program::{Access, Loop, Passing, Port, Program, Region, Role, Stop, View, Waves, Write};
use crate::trace::{CONSTANT, Input, Listing, Repetition, TracedCall};
use crate::tuning::Tuning;

/// Rows that need nothing of each other come at least this many to a trip, so that they fill some vectors.
const FEWEST_LANES: usize = 32;
/// The most operations that a trip may have for the sake of lanes.
const LARGEST_TRIP: usize = 1 << 19;
/// With up to so many operations for each lane that it fills, a body's own loops would gain nothing.
const SHORT_BODY: usize = 256;
/// What a body captures keeps to so many buffers, beyond which it shares the last.
const MOST_SHARED: usize = 8;

/// How some calls fill blocks. The last call stands in for those that the last block lacks.
#[derive(Clone, Copy)]
struct Blocks {
    count: usize,
    lanes: usize,
}

impl Blocks {
    fn of(repetition: &Repetition, calls: usize) -> Self {
        let most = (LARGEST_TRIP / repetition.body.size()).clamp(1, Tuning::current().most_lanes);
        let count = calls.div_ceil(most);
        let lanes = calls.div_ceil(count);
        Self { count, lanes: if count > 1 && lanes > 16 { lanes.next_multiple_of(16) } else { lanes } }
    }

    /// The lengths of the results' buffers for one call.
    fn results(repetition: &Repetition) -> impl Iterator<Item = usize> + '_ {
        repetition.parts.iter().copied().chain([repetition.results() - repetition.state()])
    }
}

/// Where the body finds an operand that is the same in all its trips.
#[derive(Clone, Copy)]
enum Binding {
    Constant(f64),
    /// An entry of an input, which all lanes share.
    Shared {
        input: usize,
        entry: usize,
    },
    /// The same where each lane has its own.
    Own {
        input: usize,
        entry: usize,
    },
}

/// The calls of one group, on their way to a statement.
struct Wiring<'a> {
    repetition: &'a Repetition,
    calls: &'a [&'a TracedCall],
    blocks: Blocks,
    /// The ports of all blocks: the parts of the state, the rows, and then the invariants.
    inputs: Vec<Port>,
    /// For each input, how the steps of one block use it.
    passings: Vec<Passing>,
    tables: Vec<usize>,
    bindings: Vec<Binding>,
}

impl Recoverer<'_> {
    pub(super) fn place_repeated(&mut self, repetition: &Repetition, calls: &[&TracedCall]) {
        let Blocks { count, lanes } = Blocks::of(repetition, calls.len());
        let mut start = 0;
        for len in Blocks::results(repetition) {
            let first = self.cells.allocate(count * len * lanes) as usize;
            for (member, call) in calls.iter().enumerate() {
                let own = first + member / lanes * len * lanes + member % lanes;
                let results = &mut self.places[call.results.start as usize + start..][..len];
                results
                    .iter_mut()
                    .zip((own..).step_by(lanes))
                    .for_each(|(result, place)| *result = place as Place);
            }
            start += len;
        }
    }

    /// The places of some operands of all calls, in the order of a buffer of theirs.
    fn laid_out(&self, wiring: &Wiring<'_>, operands: impl Iterator<Item = usize> + Clone) -> Vec<Place> {
        let Wiring { calls, blocks: Blocks { count, lanes }, .. } = *wiring;
        let place =
            |member: usize, operand: usize| self.place(calls[member.min(calls.len() - 1)].operands[operand]);
        let of_block = |block: usize| {
            operands.clone().flat_map(move |operand| {
                (block * lanes..(block + 1) * lanes).map(move |it| place(it, operand))
            })
        };
        (0..count).flat_map(of_block).collect()
    }

    fn wire_state_and_rows(&mut self, wiring: &mut Wiring<'_>) {
        let mut start = 0;
        for &len in &wiring.repetition.parts {
            let view = self.cells.consecutive(&mut self.laid_out(wiring, start..start + len));
            wiring.add_input(Port::new(view, Passing::Sliced), Passing::Carried);
            start += len;
        }
        let port = match &wiring.repetition.data {
            Some(data) => {
                let len = data.bytes().len() / self.cells.program.width.bytes();
                Port::new(self.cells.program.add_view(len, Role::Data(data.clone())), Passing::Whole)
            }
            None => {
                let mut rows =
                    self.laid_out(wiring, wiring.repetition.invariants().end..wiring.calls[0].operands.len());
                // Two ports must not add to the same adjoints, and a table is never an input's very cells.
                let is_input = rows.first().is_some_and(|&first| self.cells.is_input(first));
                let view =
                    if is_input { self.cells.consecutive(&mut rows) } else { self.cells.copies(&mut rows) };
                Port::new(view, Passing::Sliced)
            }
        };
        wiring.add_input(port, Passing::Sliced);
    }

    fn wire_invariants(&mut self, wiring: &mut Wiring<'_>) {
        let invariants = wiring.repetition.invariants();
        let mut shared: Vec<(Place, usize)> = Vec::new();
        // Those that are constants in all lanes, and the others.
        let mut own: [Vec<usize>; 2] = Default::default();
        for operand in invariants.clone() {
            let column = || wiring.calls.iter().map(|call| self.place(call.operands[operand]));
            let first = self.place(wiring.calls[0].operands[operand]);
            let bits = |place: Place| (place >= CONSTANT).then(|| self.cells.constant(place).to_bits());
            let mut binding = Binding::Constant(bits(first).map_or(0.0, f64::from_bits));
            match wiring.repetition.body.tables.iter().find(|&&(at, _)| invariants.start + at == operand) {
                Some(&(_, len)) => {
                    wiring.tables.push(wiring.inputs.len());
                    binding = Binding::Shared { input: wiring.inputs.len(), entry: 0 };
                    wiring.add_input(Port::new(self.cells.view(first, len), Passing::Whole), Passing::Whole);
                }
                None if first >= CONSTANT && column().all(|place| bits(place) == bits(first)) => {}
                None if column().all(|place| place == first) => shared.push((first, operand)),
                None => own[usize::from(column().any(|place| place < CONSTANT))].push(operand),
            }
            wiring.bindings.push(binding);
        }
        // A buffer for each that they come from, since a parameter has no derivative.
        shared.sort_unstable();
        let mut buffers = 1;
        let is_together = |a: &(Place, usize), b: &(Place, usize)| {
            let is_together =
                buffers == MOST_SHARED || self.cells.segment_of(a.0) == self.cells.segment_of(b.0);
            buffers += usize::from(!is_together);
            is_together
        };
        for chunk in Vec::from_iter(shared.chunk_by(is_together)) {
            let mut places: Vec<Place> = Vec::new();
            for &(place, operand) in chunk {
                places.extend((places.last() != Some(&place)).then_some(place));
                wiring.bindings[operand - invariants.start] =
                    Binding::Shared { input: wiring.inputs.len(), entry: places.len() - 1 };
            }
            wiring.add_input(Port::new(self.cells.copies(&mut places), Passing::Whole), Passing::Whole);
        }
        for operands in own.iter().filter(|operands| !operands.is_empty()) {
            for (entry, operand) in operands.iter().enumerate() {
                wiring.bindings[operand - invariants.start] =
                    Binding::Own { input: wiring.inputs.len(), entry };
            }
            let view = self.cells.copies(&mut self.laid_out(wiring, operands.iter().copied()));
            wiring.add_input(Port::new(view, Passing::Sliced), Passing::Whole);
        }
    }

    pub(super) fn write_repeated(&mut self, repetition: &Repetition, calls: &[&TracedCall]) -> Option<()> {
        let blocks = Blocks::of(repetition, calls.len());
        let (inputs, passings, tables, bindings) = Default::default();
        let mut wiring = Wiring { repetition, calls, blocks, inputs, passings, tables, bindings };
        self.wire_state_and_rows(&mut wiring);
        self.wire_invariants(&mut wiring);
        let mut results = calls[0].results.clone();
        let mut outputs = Vec::new();
        for len in Blocks::results(repetition) {
            let first = results.by_ref().take(len).min().map_or(0, |result| self.place(result));
            outputs.push(self.cells.view(first, blocks.count * len * blocks.lanes));
        }
        let sum = repetition.is_summed.then(|| {
            let terms = self.cells.program.add_view(repetition.trips.unwrap_or(0), Role::Work);
            (terms, std::mem::replace(&mut outputs[repetition.parts.len()], terms))
        });
        wiring.run(&mut self.cells.program, &outputs)?;
        if let Some((terms, sum)) = sum {
            let write = Write::add(Access::cell(sum.buffer, sum.start));
            let addition = Loop::copy(self.cells.program.width, terms.len, terms.access(), write);
            // One after the other, the terms keep their order.
            self.cells.program.push(Loop { waves: Waves::OnePerTrip, ..addition });
        }
        Some(())
    }
}

impl Wiring<'_> {
    fn add_input(&mut self, port: Port, within_block: Passing) {
        self.inputs.push(port);
        self.passings.push(within_block);
    }

    /// Runs all blocks, each of which is a trip of a region unless there is just one.
    fn run(&self, program: &mut Program, outputs: &[View]) -> Option<()> {
        let sliced = outputs.iter().map(|&view| Port::new(view, Passing::Sliced)).collect();
        let blocks = Steps { count: self.blocks.count, inputs: self.inputs.clone(), outputs: sliced };
        if blocks.count == 1 {
            return self.run_block(program, blocks);
        }
        let (mut block, ports) = blocks.share(1, program.width);
        self.run_block(&mut block, ports)?;
        program.push_region(blocks.into_region(Arc::new(block), self.blocks.count));
        Some(())
    }

    fn run_block(&self, program: &mut Program, mut steps: Steps) -> Option<()> {
        steps.inputs.iter_mut().zip(&self.passings).for_each(|(port, &passing)| port.passing = passing);
        steps
            .outputs
            .iter_mut()
            .take(self.repetition.parts.len())
            .for_each(|port| port.passing = Passing::Carried);
        let Some(trips) = self.repetition.trips else {
            /// A `while` begins with room for the trips that take so many cells.
            const FIRST_ROOM: usize = 1 << 20;
            let body = self.body(&steps, 1, program.width)?;
            let room = (FIRST_ROOM / (self.repetition.state() * self.blocks.lanes)).clamp(2, 32);
            let room = if self.ends_at_once() { 1 } else { room };
            let stop = Stop::WhenClear(program.add_view(1, Role::Work));
            steps.inputs.retain(|port| port.view.len > 0);
            steps.outputs.retain(|port| port.view.len > 0);
            program.push_region(Region { stop, ..steps.into_region(body, room) });
            return Some(());
        };
        steps.count = trips;
        let each = self.steps_in_trip().min(trips);
        let parts = steps.split(trips / each * each, program);
        for (part, each) in
            parts.into_iter().zip([each, trips % each]).filter_map(|(it, each)| Some((it?, each)))
        {
            let body = self.body(&part, each, program.width)?;
            let mut trips = Steps { count: part.count / each, ..part };
            trips.inputs.retain(|port| port.view.len > 0);
            trips.outputs.retain(|port| port.view.len > 0);
            push_steps(program, &body, trips);
        }
        Some(())
    }

    /// Whether a `while` never takes a second trip, as when it stands for an arm.
    fn ends_at_once(&self) -> bool {
        let fragment = &self.repetition.body;
        let constant = fragment.outputs[0].checked_sub(CONSTANT);
        constant.is_some_and(|at| {
            matches!(self.bindings[fragment.captured + at as usize], Binding::Constant(0.0))
        })
    }

    /// Enough to repay beginning a trip.
    fn steps_in_trip(&self) -> usize {
        let size = self.repetition.body.size() * self.blocks.lanes;
        let Tuning { trip_operations, most_lanes, .. } = Tuning::current();
        let enough = (trip_operations / size).max(1);
        let lanes = FEWEST_LANES.min(most_lanes);
        let for_lanes = if self.repetition.state() == 0 { lanes / self.blocks.lanes } else { 1 };
        1 << enough.max(for_lanes.min(LARGEST_TRIP / size)).ilog2()
    }

    /// The program of so many steps. It has no buffer for an empty port.
    fn body(&self, steps: &Steps, count: usize, width: Width) -> Option<Arc<Program>> {
        let Repetition { body: fragment, parts, data, .. } = self.repetition;
        let lanes = self.blocks.lanes;
        let mut listing = Listing::new(width);
        let add_input = |(input, port): (usize, &Port)| {
            let len = if port.passing == Passing::Sliced {
                port.view.len / steps.count * count
            } else {
                port.view.len
            };
            if len == 0 {
                0
            } else {
                listing.add_input(Input { len, is_table: self.tables.contains(&input) })
            }
        };
        let firsts: Vec<Id> = steps.inputs.iter().enumerate().map(add_input).collect();
        let result_lens = parts.iter().copied().chain([count * self.repetition.width()]);
        let mut outputs = Vec::from_iter(result_lens.map(|len| vec![0; len * lanes]));
        for lane in 0..lanes {
            let own = |input: usize, entry: usize| firsts[input] + (entry * lanes + lane) as Id;
            let name = |binding: &Binding| match *binding {
                Binding::Constant(value) => listing.add_constant(value),
                Binding::Shared { input, entry } => firsts[input] + entry as Id,
                Binding::Own { input, entry } => own(input, entry),
            };
            let invariants = Vec::from_iter(self.bindings.iter().map(name));
            let (captured, constants) = invariants.split_at(fragment.captured);
            let entries =
                || parts.iter().enumerate().flat_map(|(part, &len)| (0..len).map(move |entry| (part, entry)));
            let mut state = Vec::from_iter(entries().map(|(part, entry)| own(part, entry)));
            for step in 0..count {
                let of_row = |entry: usize| {
                    if data.is_some() { firsts[parts.len()] + entry as Id } else { own(parts.len(), entry) }
                };
                let row = Vec::from_iter((step * fragment.row..(step + 1) * fragment.row).map(of_row));
                let mut next =
                    listing.splice(fragment, &[&state[..fragment.state], &row, captured].concat(), constants);
                let results = next.split_off(state.len());
                let places =
                    outputs[parts.len()].iter_mut().skip(step * results.len() * lanes + lane).step_by(lanes);
                results.into_iter().zip(places).for_each(|(result, place)| *place = result);
                state = next;
            }
            entries().zip(state).for_each(|((part, entry), name)| outputs[part][entry * lanes + lane] = name);
        }
        outputs.retain(|names| !names.is_empty());
        listing.outputs = outputs;
        let is_short = fragment.size() <= SHORT_BODY * lanes.min(8);
        listing.copies = (is_short && count == 1 && lanes > 1).then_some(lanes);
        recover(listing, &[], true).map(Arc::new)
    }
}
