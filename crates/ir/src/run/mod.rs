//! Runs a schedule.

mod areas;
mod helpers;
mod region;
mod rows;
mod search;
mod sums;
mod turns;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use dualtape_core::spare::Reusable;
use dualtape_core::{Error, Float, limits};

use self::areas::Areas;
use self::region::RegionMemory;
use self::rows::{Job, TaskMemory};
use self::turns::Turns;
use crate::graph::Width;
use crate::native::{IN_DOUBT, NOT_FINITE, OUTGROWN, STACK_FULL, STALE};
use crate::program::KernelMemory;
use crate::schedule::{Aligned, Compiled, Form, KernelStep, Plan, Schedule, Step};

/// The alarms after which nothing more is computed.
const FATAL: u8 = STALE | OUTGROWN | STACK_FULL;

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Regular,
    /// A derivative on the way was not finite, or a tie was met. Every zero has won.
    Careful,
    /// A kernel met a singular point that it could not settle.
    InDoubt,
    /// A guard or a kernel failed.
    Stale,
    /// A `while` had more trips than there was room to keep.
    Outgrown,
    /// So had the searches that share a loop, whose stacks have this much.
    StackFull(u32),
}

impl Ending {
    /// Whether the outputs were not all filled.
    pub fn is_early(self) -> bool {
        matches!(self, Self::Stale | Self::Outgrown | Self::StackFull(_))
    }
}

/// Whether one piece of code runs in its careful form, and whether it needed that.
#[derive(Default)]
struct Care {
    is_taken: bool,
    is_needed: AtomicBool,
    /// The room of a stack that it has filled, or zero.
    full_stack: AtomicU32,
}

/// Passes on the alarms of some code, whose care they may show to be needed.
#[inline(always)]
fn noted<'a>(alarms: u8, care: impl FnOnce() -> &'a Care) -> u8 {
    if alarms & NOT_FINITE != 0 {
        care().is_needed.store(true, Ordering::Relaxed);
    }
    alarms
}

/// What the steps of one schedule work in.
#[derive(Default)]
struct Workspace<F: Float> {
    arena: Aligned<F>,
    tools: Tools<F>,
}

/// All of that but the arena.
#[derive(Default)]
struct Tools<F: Float> {
    tasks: Vec<TaskMemory<F>>,
    /// One for each loop that takes turns with others.
    turns: Vec<Turns<F>>,
    kernels: KernelMemory<F>,
    regions: RegionMemory<F>,
}

impl<F: Float> Workspace<F> {
    fn bytes(&self) -> usize {
        size_of_val(&*self.arena) + self.tools.regions.bytes()
    }

    /// A call without its inputs and outputs.
    fn call<'a>(&'a mut self, schedule: &'a Schedule) -> Result<Call<'a, F>, Error> {
        self.arena.reserve(schedule.arena)?;
        let Tools { tasks, turns, .. } = &mut self.tools;
        tasks.resize_with(tasks.len().max(1), TaskMemory::default);
        turns.resize_with(turns.len().max(schedule.turn_takers), Turns::default);
        Ok(Call { schedule, areas: Areas::new(schedule, &mut self.arena), tools: &mut self.tools })
    }
}

/// The memory that calls work in. It grows on first use and is then reused.
#[derive(Default)]
pub struct Memory<F: Float> {
    workspace: Workspace<F>,
    /// For the latest schedules, the care that each piece of code took last time. The latest is the last.
    cares: Vec<(u64, Vec<Care>)>,
}

impl<F: Float> Clone for Memory<F> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<F: Float> Reusable for Memory<F> {
    fn recycle(&mut self) -> usize {
        self.bytes()
    }
}

impl<F: Float> Memory<F> {
    pub fn bytes(&self) -> usize {
        self.workspace.bytes()
    }

    /// The bodies that met an infinity or a NaN in the last call of a schedule.
    pub fn careful_bodies(&self, schedule: &Schedule) -> usize {
        let cares = self.cares.iter().filter(|(id, _)| *id == schedule.id).flat_map(|(_, cares)| cares);
        cares.filter(|care| care.is_taken).count()
    }

    fn take_cares(&mut self, schedule: &Schedule) -> Vec<Care> {
        const MOST: usize = 16;
        match self.cares.iter().rposition(|(id, _)| *id == schedule.id) {
            Some(position) => self.cares.remove(position).1,
            None => {
                self.cares.drain(..self.cares.len().saturating_sub(MOST));
                (0..schedule.cares).map(|_| Care::default()).collect()
            }
        }
    }
}

impl<'a> Job<'a> {
    fn of(schedule: &'a Schedule, plan: &'a Plan, cares: &[Care], rows: Range<usize>) -> Self {
        Self {
            plan,
            compiled: schedule.compiled(plan, cares, false),
            walk: schedule.codes[plan.code].walk(),
            rows,
        }
    }
}

impl Schedule {
    /// The code of a plan, in its careful form if it takes care in this round.
    fn compiled(&self, plan: &Plan, cares: &[Care], stages_sum: bool) -> &Compiled {
        self.codes[plan.code]
            .compiled(Form { is_careful: cares[plan.code].is_taken, stages_sum }, self.generator)
    }

    /// Fills the outputs, unless it ends stale. It is an error if there is no memory.
    ///
    /// # Panics
    /// If a buffer has the wrong length.
    pub fn run<F: Float>(
        &self,
        inputs: &[&[F]],
        outputs: &mut [&mut [F]],
        memory: &mut Memory<F>,
    ) -> Result<Ending, Error> {
        // Nothing below checks bounds, so this is what makes it safe.
        assert!(
            Width::of::<F>() == self.width
                && inputs.iter().map(|it| it.len()).eq(self.input_lens.iter().copied())
        );
        assert!(outputs.iter().map(|it| it.len()).eq(self.output_lens.iter().copied()));
        limits::within_budget::<F>("compile", self.footprint)?;
        let mut cares = memory.take_cares(self);
        let mut call = memory.workspace.call(self)?;
        call.areas
            .inputs
            .iter_mut()
            .zip(inputs)
            .for_each(|(start, input)| *start = input.as_ptr().cast_mut());
        call.areas.outputs.iter_mut().zip(outputs).for_each(|(start, output)| *start = output.as_mut_ptr());
        let ending = call.settled(&mut cares);
        drop(call);
        memory.cares.push((self.id, cares));
        ending
    }
}

/// One call. Its areas have the lengths that its schedule was made for.
struct Call<'a, F: Float> {
    schedule: &'a Schedule,
    areas: Areas<'a, F>,
    tools: &'a mut Tools<F>,
}

impl<F: Float> Call<'_, F> {
    /// Repeats the steps until a body takes care exactly if it needs to. What the last call left only saves a round.
    fn settled(&mut self, cares: &mut [Care]) -> Result<Ending, Error> {
        /// From this round on care is never dropped, so that the rounds end.
        const LAST_TO_DROP: usize = 2;
        for round in 0.. {
            cares.iter_mut().for_each(|care| *care = Care { is_taken: care.is_taken, ..Care::default() });
            match self.steps(cares)? {
                alarms if alarms & STALE != 0 => return Ok(Ending::Stale),
                alarms if alarms & OUTGROWN != 0 => return Ok(Ending::Outgrown),
                alarms if alarms & STACK_FULL != 0 => {
                    let rooms = cares.iter_mut().map(|care| *care.full_stack.get_mut());
                    return Ok(Ending::StackFull(rooms.fold(0, u32::max)));
                }
                alarms if alarms & IN_DOUBT != 0 => return Ok(Ending::InDoubt),
                _ => {}
            }
            let mut is_settled = true;
            for care in &mut *cares {
                let is_wanted = *care.is_needed.get_mut() || care.is_taken && round >= LAST_TO_DROP;
                is_settled &= std::mem::replace(&mut care.is_taken, is_wanted) == is_wanted;
            }
            if is_settled {
                break;
            }
        }
        Ok(if cares.iter().any(|care| care.is_taken) { Ending::Careful } else { Ending::Regular })
    }

    /// Runs each step once, unless one ends the call, and returns the alarms.
    fn steps(&mut self, cares: &[Care]) -> Result<u8, Error> {
        let mut alarms = 0;
        self.tools.turns[..self.schedule.turn_takers].iter_mut().for_each(Turns::reset);
        for step in &self.schedule.steps {
            // SAFETY: the step is the schedule's, for which the areas are long enough.
            alarms |= unsafe {
                match step {
                    Step::Rows { plan, rows, turn_taker } => self.rows(*plan, rows, *turn_taker, cares)?,
                    Step::Search { plan, row } => self.search(*plan, *row as usize, cares)?,
                    _ => self.step(step, cares)?,
                }
            };
            if alarms & FATAL != 0 {
                break;
            }
        }
        Ok(alarms)
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// The step is one of this call's schedule.
    #[inline(never)]
    unsafe fn step(&mut self, step: &Step, cares: &[Care]) -> Result<u8, Error> {
        // SAFETY: every address of a schedule lies within its area, and only outputs and the arena are written.
        unsafe {
            match step {
                Step::Clear(span) => self.areas.entries_mut(*span).fill(F::zero()),
                Step::Transfer(transfer) => self.areas.transfer(transfer),
                Step::Sums(additions) => sums::add_up(&mut self.areas, additions),
                Step::Kernel(step) => return self.kernel(step),
                Step::Region(step) => {
                    return self.tools.regions.run(step, &self.areas, &cares[step.first_care..]);
                }
                Step::Rows { .. } | Step::Search { .. } => unreachable!("loops begin without a call"),
            }
        }
        Ok(0)
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// They are some rows of a plan of this call's schedule, with its turn taker.
    #[inline(always)]
    unsafe fn rows(
        &mut self,
        plan: u32,
        rows: &Range<u32>,
        turn_taker: Option<u32>,
        cares: &[Care],
    ) -> Result<u8, Error> {
        // SAFETY: as the caller promises.
        unsafe {
            match turn_taker.map(|own| &self.tools.turns[own as usize]) {
                Some(turns @ &Turns { direct: Some(direct), .. }) => {
                    Ok(noted(turns.run_directly(direct, rows), || &cares[direct.code]))
                }
                _ => self.job(plan, rows, turn_taker, cares),
            }
        }
    }

    /// # Safety
    /// As for [`rows`](Self::rows).
    #[inline(never)]
    unsafe fn job(
        &mut self,
        plan: u32,
        rows: &Range<u32>,
        turn_taker: Option<u32>,
        cares: &[Care],
    ) -> Result<u8, Error> {
        let plan = &self.schedule.plans[plan as usize];
        let job = Job::of(self.schedule, plan, cares, rows.start as usize..rows.end as usize);
        let Tools { tasks, turns, .. } = &mut *self.tools;
        // SAFETY: every address of a schedule lies within its area, and only outputs and the arena are written.
        let alarms = unsafe {
            match turn_taker {
                Some(own) => job.take_turn(&mut self.areas, &mut turns[own as usize])?,
                None if plan.is_worth_sharing() && dualtape_core::kernels::threads() > 1 => {
                    let staging = self.schedule.compiled(plan, cares, plan.running_sum.is_some());
                    job.share(staging, &mut self.areas, tasks)?
                }
                None => job.run(&mut self.areas, &mut tasks[0])?,
            }
        };
        Ok(noted(alarms, || &cares[plan.code]))
    }

    /// # Safety
    /// As for [`step`](Self::step).
    unsafe fn kernel(&mut self, step: &KernelStep) -> Result<u8, Error> {
        let KernelMemory { input, output, .. } = &mut self.tools.kernels;
        input.clear();
        output.clear();
        limits::reserve("compile", input, step.kernel.lens()[0])?;
        limits::reserve("compile", output, step.output.len)?;
        // SAFETY: as the caller promises.
        step.inputs.iter().for_each(|&span| input.extend_from_slice(unsafe { self.areas.entries(span) }));
        output.resize(step.output.len, F::zero());
        let alarms = step.kernel.run(&mut self.tools.kernels);
        // SAFETY: as the caller promises.
        unsafe { self.areas.entries_mut(step.output) }.copy_from_slice(&self.tools.kernels.output);
        Ok(alarms)
    }
}

/// The outputs of a program on the interpreter.
#[cfg(test)]
pub(crate) fn evaluate(program: &crate::program::Program, inputs: &[&[f64]]) -> Vec<Vec<f64>> {
    let schedule = Schedule::new(&crate::optimize::optimize(program), None).expect("it is small");
    let mut outputs = Vec::from_iter(schedule.output_lens.iter().map(|&len| vec![f64::NAN; len]));
    let mut slices = Vec::from_iter(outputs.iter_mut().map(Vec::as_mut_slice));
    assert_ne!(
        schedule.run(inputs, &mut slices, &mut Memory::default()).expect("it is small"),
        Ending::Stale
    );
    outputs
}
