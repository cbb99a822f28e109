//! Runs some rows of a loop, on several threads if it is large.

use std::iter;
use std::ops::Range;
use std::sync::Mutex;

use dualtape_core::{Error, Float};

use super::areas::Areas;
use super::helpers::{locked, with_helpers};
use super::turns::{Direct, Turns};
use crate::native::{NOT_FINITE, Runnable, Walk};
use crate::schedule::{Aligned, Compiled, OWN, Plan, Private, SCRATCH, Span, WINDOW};

/// What one task works in. No two share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct TaskMemory<F> {
    /// Its totals and windows, its private sums, and the scratch of its code.
    entries: Aligned<F>,
    pub(super) pointers: Vec<usize>,
    alarms: u8,
}

/// The plan and the code are of the schedule that the areas are for, which every `unsafe` method here relies on.
pub(super) struct Job<'a> {
    pub(super) plan: &'a Plan,
    pub(super) compiled: &'a Compiled,
    pub(super) walk: Walk,
    pub(super) rows: Range<usize>,
}

impl Job<'_> {
    /// Each private sum, and where a task keeps it.
    fn privates(&self) -> impl Iterator<Item = (&Private, Range<usize>)> {
        self.plan.privates.iter().scan(self.plan.own, |end, private| {
            let start = end.next_multiple_of(16);
            *end = start + private.len;
            Some((private, start..*end))
        })
    }

    /// Where the scratch of the code begins in a task's memory.
    fn scratch(&self) -> usize {
        self.privates().last().map_or(self.plan.own, |(_, copy)| copy.end).next_multiple_of(16)
    }

    /// Runs the tasks one after another, and returns the alarms.
    ///
    /// # Safety
    /// See [`Job`].
    #[inline]
    pub(super) unsafe fn run<F: Float>(
        &self,
        areas: &mut Areas<'_, F>,
        memory: &mut TaskMemory<F>,
    ) -> Result<u8, Error> {
        let scratch = self.scratch();
        memory.entries.reserve(scratch + self.compiled.scratch)?;
        // SAFETY: as the caller promises, and the memory has just been made long enough.
        Ok((0..self.plan.tasks).fold(0, |alarms, task| unsafe {
            self.work(task, areas, memory, scratch);
            alarms | self.merge(areas, memory)
        }))
    }

    /// The same for one statement of a loop that takes turns with others, and so has one task.
    ///
    /// # Safety
    /// See [`Job`]. `turns` is the loop's own.
    #[inline(always)]
    pub(super) unsafe fn take_turn<F: Float>(
        &self,
        areas: &mut Areas<'_, F>,
        turns: &mut Turns<F>,
    ) -> Result<u8, Error> {
        if !turns.has_begun {
            self.begin_turns(areas, turns)?;
        }
        let (memory, scratch) = (&mut turns.memory, self.scratch());
        // SAFETY: as the caller promises, and the first statement has made the memory long enough.
        unsafe {
            memory.alarms =
                self.walk_rows(self.rows.clone(), &mut memory.entries, &mut memory.pointers, scratch);
            Ok(if self.plan.totals.is_empty() { memory.alarms } else { self.merge(areas, memory) })
        }
    }

    /// Prepares the memory and the pointers of a loop that takes turns, for all its statements in one call.
    pub(super) fn begin_turns<F: Float>(
        &self,
        areas: &Areas<'_, F>,
        turns: &mut Turns<F>,
    ) -> Result<(), Error> {
        let TaskMemory { entries, pointers, .. } = &mut turns.memory;
        entries.reserve(self.scratch() + self.compiled.scratch)?;
        self.resolve(areas, pointers);
        pointers[SCRATCH] = entries.as_mut_ptr().wrapping_add(self.scratch()).expose_provenance();
        turns.has_begun = true;
        turns.direct = self.direct();
        Ok(())
    }

    fn direct(&self) -> Option<Direct> {
        (self.plan.totals.is_empty() && self.compiled.deferred.is_empty()).then_some(Direct {
            piece: self.compiled.main.piece()?,
            table: self.plan.table.as_ptr().expose_provenance(),
            row_bytes: self.walk.words * size_of::<i32>(),
            is_backward: self.walk.backward,
            code: self.plan.code,
        })
    }

    /// As [`run`](Self::run), on several threads. The caller takes tasks from the front, and adds to a running sum as it
    /// goes. Helpers take them from the back, with the code `staging`, which leaves their terms for the caller to add.
    ///
    /// # Safety
    /// See [`Job`].
    pub(super) unsafe fn share<F: Float>(
        &self,
        staging: &Compiled,
        areas: &mut Areas<'_, F>,
        memories: &mut Vec<TaskMemory<F>>,
    ) -> Result<u8, Error> {
        let (tasks, scratch) = (self.plan.tasks, self.scratch());
        let room = scratch + self.compiled.scratch.max(staging.scratch);
        memories.resize_with(memories.len().max(tasks), TaskMemory::default);
        let memories = &mut memories[..tasks];
        memories.iter_mut().try_for_each(|memory| memory.entries.reserve(room))?;
        let helper = Job { compiled: staging, rows: self.rows.clone(), ..*self };
        let waiting = Mutex::new(memories.iter_mut().enumerate());
        let waiting = || locked(&waiting);
        let mut own_tasks = 0;
        // SAFETY: as the caller promises, and each memory has just been made long enough.
        unsafe {
            let help = || {
                let from_back = iter::from_fn(|| waiting().next_back());
                from_back.for_each(|(task, memory)| helper.work(task, areas, memory, scratch));
            };
            with_helpers(tasks.min(rayon::current_num_threads()) - 1, &help, || {
                for (task, memory) in iter::from_fn(|| waiting().next()) {
                    self.work(task, areas, memory, scratch);
                    own_tasks += 1;
                }
            });
            let [start, end] = [own_tasks, tasks].map(|task| self.plan.first_trip(self.first_row(task)));
            self.add_staged(areas, start..end);
            Ok(memories.iter().fold(0, |alarms, memory| alarms | self.merge(areas, memory)))
        }
    }

    /// # Safety
    /// See [`Job`]. The trips have run in the form that stages its terms, and so leaves the sum alone.
    unsafe fn add_staged<F: Float>(&self, areas: &Areas<'_, F>, trips: Range<usize>) {
        let Some(running) = &self.plan.running_sum else { return };
        let sum = areas.pointer(running.sum);
        // SAFETY: as the caller promises.
        unsafe {
            *sum = match (&running.staged[..], &running.gaps[..]) {
                (&[first], []) => {
                    let terms = areas.entries(Span { first: first + trips.start, len: trips.len() });
                    terms.iter().fold(*sum, |sum, &term| sum + term)
                }
                (staged, gaps) => trips.fold(*sum, |sum, trip| {
                    let shifts = gaps.iter().map(|gap| (gap.first, gap.index.at(trip)));
                    let earlier = shifts
                        .filter(|&(_, shift)| shift != 0)
                        .map(|(zero, shift)| areas.pointer(zero).offset(shift));
                    earlier
                        .chain(staged.iter().map(|&first| areas.pointer(first + trip)))
                        .fold(sum, |sum, term| sum + *term)
                }),
            };
        }
    }

    fn first_row(&self, task: usize) -> usize {
        self.rows.start + ((self.rows.len() * task) >> self.plan.tasks.ilog2())
    }

    /// # Safety
    /// See [`Job`]. The memory has room for the scratch entries from `scratch` on.
    #[inline]
    unsafe fn work<F: Float>(
        &self,
        task: usize,
        areas: &Areas<'_, F>,
        memory: &mut TaskMemory<F>,
        scratch: usize,
    ) {
        let TaskMemory { entries, pointers, alarms } = memory;
        self.resolve(areas, pointers);
        for (private, copy) in self.privates() {
            let inside = self.plan.pointers[private.pointer - OWN - 1].entry - private.first.entry;
            entries[copy.clone()].fill(F::zero());
            pointers[private.pointer] =
                entries.as_mut_ptr().wrapping_add(copy.start + inside).expose_provenance();
        }
        // SAFETY: as the caller promises.
        *alarms = unsafe {
            self.walk_rows(self.first_row(task)..self.first_row(task + 1), entries, pointers, scratch)
        };
    }

    #[inline]
    fn resolve<F: Float>(&self, areas: &Areas<'_, F>, pointers: &mut Vec<usize>) {
        pointers.resize(OWN + 1, 0);
        pointers.extend(self.plan.pointers.iter().map(|&address| areas.pointer(address).expose_provenance()));
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// As for [`work`](Self::work). The pointers are [resolved](Self::resolve).
    #[inline(always)]
    unsafe fn walk_rows<F: Float>(
        &self,
        rows: Range<usize>,
        entries: &mut [F],
        pointers: &mut [usize],
        scratch: usize,
    ) -> u8 {
        let Compiled { main, deferred, .. } = self.compiled;
        if !self.plan.totals.is_empty() {
            entries[..self.plan.totals.len() * self.walk.lanes].fill(F::zero());
        }
        let own = entries.as_mut_ptr();
        pointers[SCRATCH] = own.wrapping_add(scratch).expose_provenance();
        pointers[OWN] = own.expose_provenance();
        let words = self.walk.words;
        let table = &self.plan.table[rows.start * words..rows.end * words];
        // SAFETY: the program was verified, so each access lies within its buffer, and the task's memory has room
        // for the rest. A task adds to a private copy wherever another could reach the same entry.
        let run = |runnable: &Runnable, table: &[i32]| unsafe { runnable.run::<F>(pointers, table) };
        let window =
            |table: &[i32]| deferred.iter().fold(run(main, table), |alarms, it| alarms | run(it, table));
        let alarms = match deferred.is_empty() {
            true => run(main, table),
            false => table.chunks(WINDOW * words).map(window).fold(0, |all, alarms| all | alarms),
        };
        self.add_up_lanes(entries);
        alarms
    }

    /// Replaces the lanes of the totals by one entry for each, so that little is left for the thread that merges.
    #[inline(always)]
    fn add_up_lanes<F: Float>(&self, entries: &mut [F]) {
        for index in 0..self.plan.totals.len() {
            let lanes = entries[index * self.walk.lanes..][..self.walk.lanes].as_chunks::<2>().0;
            let [even, odd] = lanes.iter().fold([F::zero(); 2], |[a, b], &[c, d]| [a + c, b + d]);
            entries[index] = even + odd;
        }
    }

    /// Adds what a task kept to itself, and returns its alarms.
    ///
    /// # Safety
    /// See [`Job`].
    #[inline]
    unsafe fn merge<F: Float>(&self, areas: &mut Areas<'_, F>, memory: &TaskMemory<F>) -> u8 {
        let mut zero_if_finite = F::zero();
        for (&address, &total) in self.plan.totals.iter().zip(&*memory.entries) {
            // SAFETY: as the caller promises.
            unsafe { *areas.pointer(address) += total };
            zero_if_finite += total * F::zero();
        }
        for (&Private { first, len, .. }, copy) in self.privates() {
            // SAFETY: as the caller promises.
            let entries = unsafe { areas.entries_mut(Span { first, len }) };
            entries.iter_mut().zip(&memory.entries[copy]).for_each(|(entry, &term)| *entry += term);
        }
        memory.alarms | if zero_if_finite.is_finite() { 0 } else { NOT_FINITE }
    }
}
