//! A region as a step: the schedule of its body, and where that reads and writes.

use dualtape_core::Error;

use super::{Address, Schedule, Span};
use crate::native::Generator;
use crate::program::{Access, Move, Passing, Port, Program, Region, Statement, Stop, View, Waves, Write};
use crate::tuning::Tuning;

/// More tasks than this would not share the work out any better.
const MOST_TASKS: usize = 64;
/// What it takes to begin a trip.
const TRIP_CYCLES: usize = 100;

/// A port, as the first trip sees it.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) span: Span,
    pub(crate) passing: Passing,
    pub(crate) adds: bool,
    /// Where it starts in the state, if it is carried, or in a task's totals, if all trips add to it.
    pub(crate) own: usize,
    /// For a carried input, another one whose very cells it takes over from the trip before.
    pub(crate) inherits: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Finish {
    AfterAll,
    WhenClear(Address),
    AfterCount(Address),
}

pub(crate) struct RegionStep {
    pub(crate) body: Schedule,
    pub(crate) trips: usize,
    pub(crate) finish: Finish,
    pub(crate) is_reversed: bool,
    pub(crate) inputs: Vec<Link>,
    pub(crate) outputs: Vec<Link>,
    /// The entries of its state, and those of one task's totals.
    pub(crate) state: usize,
    pub(crate) totals: usize,
    /// It does not depend on the number of threads.
    pub(crate) tasks: usize,
    /// Where the body's pieces of code start among those of the enclosing schedule.
    pub(crate) first_care: usize,
}

/// The links of some ports, and the entries of the state and of the totals among them.
fn links(
    ports: &[Port],
    trips: usize,
    address: &mut dyn FnMut(View) -> Address,
) -> (Vec<Link>, usize, usize) {
    let mut state = 0;
    let mut totals = 0;
    let link = |&Port { view, passing, adds }: &Port| {
        let take = |end: &mut usize| std::mem::replace(end, (*end + view.len).next_multiple_of(16));
        let (len, own) = match passing {
            Passing::Sliced => (view.len / trips.max(1), 0),
            Passing::Carried => (view.len, take(&mut state)),
            Passing::Whole => (view.len, if adds { take(&mut totals) } else { 0 }),
        };
        Link { span: Span { first: address(view), len }, passing, adds, own, inherits: None }
    };
    (ports.iter().map(link).collect(), state, totals)
}

/// Takes out of a body the copies of one part of the state to another, as in a leapfrog scheme. Returns the output
/// and the input that each was for, and the input that it copied.
fn take_swaps(region: &Region, body: &mut Program) -> Vec<[usize; 3]> {
    let copy_to = |output: usize| {
        let whole = |buffer| Access::consecutive(buffer, 0);
        let target = body.outputs[output];
        let copied = |(position, statement): (usize, &Statement)| {
            let &Statement::Trips(id, _) = statement else { return None };
            let looped = body.looped(id);
            let [Move::Copy(read)] = looped.moves()?[..] else { return None };
            let is_whole = looped.trips as usize == body.buffer(target).len && looped.waves == Waves::One;
            (is_whole && looped.writes[0] == Write::set(whole(target))).then_some(())?;
            Some((position, region.carries().find(|&(input, _)| *read == whole(body.inputs[input]))?))
        };
        body.statements.iter().enumerate().find_map(copied)
    };
    // What is handed on twice would have to outlive the room for it.
    let swap = |(input, output): (usize, usize)| {
        let (position, (source, its_output)) = copy_to(output)?;
        copy_to(its_output).is_none().then_some((position, [output, input, source]))
    };
    let (mut positions, swaps): (Vec<usize>, Vec<[usize; 3]>) = region.carries().filter_map(swap).unzip();
    positions.sort_unstable();
    positions.into_iter().rev().for_each(|position| _ = body.statements.remove(position));
    swaps
}

impl RegionStep {
    pub(super) fn new(
        region: &Region,
        generator: Generator,
        address: &mut dyn FnMut(View) -> Address,
    ) -> Result<Self, Error> {
        let is_added_to =
            |&output: &usize| region.outputs[output].adds && !region.outputs[output].is_carried();
        let mut body = Program::clone(&region.body);
        let swaps = take_swaps(region, &mut body);
        let unwritten = swaps.iter().map(|&[output, ..]| output);
        let left_alone = Vec::from_iter((0..region.outputs.len()).filter(is_added_to).chain(unwritten));
        let body = Schedule::of_verified(&body, generator, &left_alone)?;
        let (mut inputs, ..) = links(&region.inputs, region.trips, address);
        swaps.iter().for_each(|&[_, input, source]| inputs[input].inherits = Some(source));
        let (outputs, state, totals) = links(&region.outputs, region.trips, address);
        let finish = match region.stop {
            Stop::AfterAll => Finish::AfterAll,
            Stop::WhenClear(count) => Finish::WhenClear(address(count)),
            Stop::AfterCount(count) => Finish::AfterCount(address(count)),
        };
        let Region { trips, is_reversed, .. } = *region;
        let mut step = Self {
            body,
            trips,
            finish,
            is_reversed,
            inputs,
            outputs,
            state,
            totals,
            tasks: 1,
            first_care: 0,
        };
        if region.is_parallel() {
            let Tuning { shortest_task, merge_share, .. } = Tuning::current();
            step.tasks =
                (step.cycles() / shortest_task.max(merge_share * totals)).min(trips).clamp(1, MOST_TASKS);
        }
        Ok(step)
    }

    /// How many trips it is likely to run.
    pub(super) fn likely_trips(&self) -> usize {
        /// A search that converges takes about this many.
        const USUAL: usize = 8;
        if let Finish::AfterAll = self.finish { self.trips } else { USUAL }
    }

    pub(super) fn cycles(&self) -> usize {
        self.likely_trips().saturating_mul(self.body.cycles() + TRIP_CYCLES)
    }

    /// How many states it has at once.
    #[inline]
    pub(crate) fn states(&self) -> usize {
        2 + usize::from(self.inputs.iter().any(|link| link.inherits.is_some()))
    }

    /// The entries that it works in on one thread.
    pub(super) fn footprint(&self) -> usize {
        self.body.footprint
            + self.states() * self.state
            + if self.tasks > 1 { self.tasks * self.totals } else { 0 }
    }
}
