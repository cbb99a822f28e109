//! Runs the trips of a region, on several threads if they need nothing of each other.

use std::ops::Range;
use std::slice;
use std::sync::{Mutex, PoisonError};

use dualtape_core::{Error, ErrorKind, Float, limits};

use super::areas::Areas;
use super::helpers::{locked, with_helpers};
use super::{Call, Care, FATAL, Workspace};
use crate::native::OUTGROWN;
use crate::program::{MOST_TRIPS, Passing};
use crate::schedule::{Aligned, Finish, Link, RegionStep};

/// What the regions of one schedule work in, one after the other.
#[derive(Default)]
pub(super) struct RegionMemory<F: Float> {
    /// The states around a trip, or the totals of each task.
    own: Aligned<F>,
    /// One for each thread.
    bodies: Vec<Workspace<F>>,
}

/// A region in one call. The step is of the schedule that the areas are for, which every `unsafe` here relies on.
struct Trips<'a, F> {
    step: &'a RegionStep,
    areas: &'a Areas<'a, F>,
    cares: &'a [Care],
}

/// Where a trip finds the ports that are not in the enclosing areas.
#[derive(Clone, Copy)]
struct Own<F> {
    /// `None` in the first trip, and the one before that in the second too.
    state_before: Option<*mut F>,
    older_state: Option<*mut F>,
    state_after: *mut F,
    /// `None` if it adds straight to the cells.
    totals: Option<*mut F>,
}

impl<F: Float> RegionMemory<F> {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.own) + self.bodies.iter().map(Workspace::bytes).sum::<usize>()
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// The step is of the schedule that the areas are for.
    pub(super) unsafe fn run(
        &mut self,
        step: &RegionStep,
        areas: &Areas<'_, F>,
        cares: &[Care],
    ) -> Result<u8, Error> {
        let threads = if step.tasks > 1 { step.tasks.min(dualtape_core::kernels::threads()) } else { 1 };
        self.bodies.resize_with(self.bodies.len().max(threads), Workspace::default);
        let trips = Trips { step, areas, cares };
        let own = if step.tasks > 1 { step.tasks * step.totals } else { step.states() * step.state };
        self.own.reserve(own)?;
        // SAFETY: as the caller promises, and the memory has just been made long enough.
        unsafe {
            match step.tasks {
                1 => trips.in_turn(&mut self.bodies[0].call(&step.body)?, &mut self.own),
                _ => trips.in_tasks(&mut self.bodies[..threads], &mut self.own[..own]),
            }
        }
    }
}

impl<F: Float> Trips<'_, F> {
    #[inline(always)]
    fn start(&self, link: &Link, trip: usize) -> *mut F {
        self.areas
            .pointer(link.span.first + if link.passing == Passing::Sliced { trip * link.span.len } else { 0 })
    }

    #[inline(always)]
    fn input(&self, link: &Link, trip: usize, own: Own<F>) -> *mut F {
        // Nothing is handed on twice.
        let (link, state) = match link.inherits.filter(|_| own.state_before.is_some()) {
            Some(source) => (&self.step.inputs[source], own.older_state),
            None => (link, own.state_before),
        };
        match (link.passing, state) {
            (Passing::Carried, Some(state)) => state.wrapping_add(link.own),
            _ => self.start(link, trip),
        }
    }

    /// # Safety
    /// See [`Trips`]. There is room for the trip, and `own` has room for the state and the totals.
    unsafe fn run(&self, call: &mut Call<'_, F>, trip: usize, own: Own<F>) -> Result<u8, Error> {
        let output = |link: &Link| match (link.passing, own.totals) {
            (Passing::Carried, _) => own.state_after.wrapping_add(link.own),
            (Passing::Whole, Some(totals)) => totals.wrapping_add(link.own),
            _ => self.start(link, trip),
        };
        let Areas { inputs, outputs, .. } = &mut call.areas;
        inputs
            .iter_mut()
            .zip(&self.step.inputs)
            .for_each(|(start, link)| *start = self.input(link, trip, own));
        outputs.iter_mut().zip(&self.step.outputs).for_each(|(start, link)| *start = output(link));
        call.steps(self.cares)
    }

    /// The trips that a `while` may take. Where it keeps none of them, that is as many as a derivative could keep.
    fn most_trips(&self) -> usize {
        let affordable = limits::memory_budget() / (self.step.state * size_of::<F>()).max(1) as u64;
        MOST_TRIPS.min(affordable.try_into().unwrap_or(usize::MAX))
    }

    /// # Safety
    /// See [`Trips`]. `states` has room for as many as the step has.
    unsafe fn in_turn(&self, call: &mut Call<'_, F>, states: &mut [F]) -> Result<u8, Error> {
        let RegionStep { trips, finish, is_reversed, ref inputs, ref outputs, state, .. } = *self.step;
        let first = states.as_mut_ptr();
        let mut places =
            (0..self.step.states()).map(|place| first.wrapping_add(place * state)).cycle().skip(1);
        let mut own = Own { state_before: None, older_state: None, state_after: first, totals: None };
        let is_kept = inputs.iter().chain(outputs).any(|link| link.passing == Passing::Sliced);
        let count = match finish {
            Finish::AfterAll => trips,
            Finish::AfterCount(count) => {
                // SAFETY: as the caller promises.
                trips.min(Into::<f64>::into(unsafe { *self.areas.pointer(count) }) as usize)
            }
            Finish::WhenClear(_) => usize::MAX,
        };
        let mut alarms = 0;
        for done in 0..count {
            if let Finish::WhenClear(counter) = finish {
                // SAFETY: as the caller promises.
                let flags =
                    unsafe { slice::from_raw_parts(self.input(&inputs[0], 0, own), inputs[0].span.len) };
                if flags.iter().all(|flag| *flag == F::zero()) {
                    // SAFETY: likewise.
                    unsafe { *self.areas.pointer(counter) = F::literal(done as f64) };
                    break;
                } else if done == self.most_trips() {
                    return Err(endless(done));
                } else if done == trips && is_kept {
                    return Ok(OUTGROWN);
                }
            }
            // SAFETY: as the caller promises, and a trip past the room has no sliced port.
            alarms |= unsafe { self.run(call, if is_reversed { count - 1 - done } else { done }, own) }?;
            if alarms & FATAL != 0 {
                return Ok(alarms);
            }
            own.older_state = own.state_before.replace(own.state_after);
            own.state_after = places.next().expect("they go round");
        }
        let is_carried = |link: &&Link| link.passing == Passing::Carried;
        for (input, output) in inputs.iter().filter(is_carried).zip(outputs.iter().filter(is_carried)) {
            // SAFETY: as the caller promises, and the two are of one length.
            unsafe { self.deliver(self.input(input, 0, own), output) };
        }
        Ok(alarms)
    }

    /// # Safety
    /// See [`Trips`]. `from` has as many entries as the link, and none of its cells.
    unsafe fn deliver(&self, from: *const F, link: &Link) {
        // SAFETY: as the caller promises.
        let (from, to) = unsafe {
            (
                slice::from_raw_parts(from, link.span.len),
                slice::from_raw_parts_mut(self.start(link, 0), link.span.len),
            )
        };
        match link.adds {
            true => to.iter_mut().zip(from).for_each(|(cell, &term)| *cell += term),
            false => to.copy_from_slice(from),
        }
    }

    fn trips_of(&self, task: usize) -> Range<usize> {
        let first = |task: usize| task * self.step.trips / self.step.tasks;
        first(task)..first(task + 1)
    }

    /// Each task adds to totals of its own, which are added up in order.
    ///
    /// # Safety
    /// See [`Trips`]. `totals` is as long as those of all tasks.
    unsafe fn in_tasks(&self, bodies: &mut [Workspace<F>], totals: &mut [F]) -> Result<u8, Error> {
        let RegionStep { tasks, totals: len, .. } = *self.step;
        let mut shares = totals.chunks_exact_mut(len.max(1));
        let waiting = Mutex::new((0..tasks).map(|task| (task, shares.next().unwrap_or_default())));
        let next = || locked(&waiting).next();
        let work = |workspace: &mut Workspace<F>| {
            let mut call = workspace.call(&self.step.body)?;
            let mut alarms = 0;
            while let Some((task, totals)) = next().filter(|_| alarms & FATAL == 0) {
                totals.fill(F::zero());
                let own = Own {
                    state_before: None,
                    older_state: None,
                    state_after: std::ptr::null_mut(),
                    totals: Some(totals.as_mut_ptr()),
                };
                for trip in self.trips_of(task) {
                    // SAFETY: as the caller promises. Nothing is carried, and the trips write slices of their own.
                    alarms |= unsafe { self.run(&mut call, trip, own) }?;
                }
            }
            Ok(alarms)
        };
        let helpers = bodies.len() - 1;
        let idle = Mutex::new(bodies.iter_mut());
        let outcome = Mutex::new(Ok(0));
        let take_part = || {
            let workspace = locked(&idle).next().expect("one for each thread");
            let own: Result<u8, Error> = work(workspace);
            let mut all = locked(&outcome);
            *all = std::mem::replace(&mut *all, Ok(0)).and_then(|alarms| Ok(alarms | own?));
        };
        with_helpers(helpers, &take_part, take_part);
        for totals in totals.chunks_exact(len.max(1)) {
            for link in self.step.outputs.iter().filter(|link| link.passing == Passing::Whole) {
                // SAFETY: as the caller promises.
                unsafe { self.deliver(totals[link.own..].as_ptr(), link) };
            }
        }
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cold]
fn endless(trips: usize) -> Error {
    let cause =
        format!("a loop has not ended after {trips} trips, and the memory budget has room for no more");
    Error::new(ErrorKind::Limit, "iterate", cause)
}
