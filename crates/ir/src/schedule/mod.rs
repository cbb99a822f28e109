//! From a program to the steps of a call.
//!
//! The [`scheduler`] goes through the statements. [`storage`] places the buffers in one arena, where those that are dead
//! make room for later ones. [`blocks`] cuts each loop into rows of vector lanes, [`table`] lists where each row reads and
//! writes, and [`usual`] finds what most rows share. [`plan`] and its [`wirer`] tie a body to those, [`tasks`] splits the
//! rows among threads, and [`code`], with its [`forks`], is what a back end gets. [`sums`] keeps the order of the
//! closure's additions. The body of a [`region`] has a schedule of its own.

mod aligned;
mod blocks;
mod carries;
mod code;
mod forks;
mod plan;
mod region;
mod scheduler;
mod storage;
mod sums;
mod table;
mod tasks;
mod usual;
mod wirer;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::aligned::Aligned;
pub(crate) use self::code::{Code, Compiled, Form, WINDOW};
pub(crate) use self::plan::{OWN, Plan, SCRATCH, Stack};
pub(crate) use self::region::{Finish, Link, RegionStep};
pub(crate) use self::storage::{Address, Area};
pub(crate) use self::sums::{Addition, Terms};
pub(crate) use self::tasks::Private;
use crate::graph::Width;
use crate::native::Generator;
use crate::program::{Data, Index, Kernel, Program};

const OPERATION: &str = "compile";
/// The most entries of any area, so that their offsets in bytes fit in 32 bits.
const LARGEST_AREA: usize = 1 << 28;

/// The entries `first + index(trip)`.
pub(crate) struct Strided {
    pub(crate) first: Address,
    pub(crate) index: Index,
}

pub(crate) enum Source {
    Entries(Strided),
    Value(f64),
}

/// A loop that only moves numbers needs no code of its own.
pub(crate) struct Transfer {
    pub(crate) trips: usize,
    pub(crate) from: Source,
    pub(crate) to: Strided,
    pub(crate) adds: bool,
}

impl Transfer {
    fn cycles(&self) -> usize {
        let is_listed = matches!(&self.from, Source::Entries(from) if from.index != Index::CONSECUTIVE);
        if is_listed || self.to.index != Index::CONSECUTIVE { self.trips } else { self.trips / 4 }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) first: Address,
    pub(crate) len: usize,
}

impl Span {
    /// The entries of both, if they are neighbours.
    fn joined(self, other: Self) -> Option<Self> {
        let is_adjacent = self.first + self.len == other.first || other.first + other.len == self.first;
        is_adjacent.then(|| Self { first: self.first.min(other.first), len: self.len + other.len })
    }
}

pub(crate) struct KernelStep {
    pub(crate) kernel: Arc<dyn Kernel>,
    pub(crate) inputs: Vec<Span>,
    pub(crate) output: Span,
}

pub(crate) enum Step {
    Clear(Span),
    Transfer(Box<Transfer>),
    /// One or more rows of an entry of [`Schedule::plans`], with its [`Plan::turn_taker`].
    Rows {
        plan: u32,
        rows: Range<u32>,
        turn_taker: Option<u32>,
    },
    /// One row of a plan that has a [`Stack`].
    Search {
        plan: u32,
        row: u32,
    },
    /// These need nothing of each other.
    Sums(Box<[Addition]>),
    Kernel(Box<KernelStep>),
    Region(Box<RegionStep>),
}

/// A program that is ready to run, from many threads at once. Every address in it lies within its area.
pub struct Schedule {
    pub(crate) id: u64,
    pub(crate) width: Width,
    pub(crate) generator: Generator,
    pub(crate) input_lens: Vec<usize>,
    pub(crate) output_lens: Vec<usize>,
    pub(crate) arena: usize,
    /// The entries of the arena, and those that its regions work in.
    pub(crate) footprint: usize,
    /// Its pieces of code, and then those of its regions.
    pub(crate) cares: usize,
    /// How many of its loops have several statements.
    pub(crate) turn_takers: usize,
    pub(crate) data: Vec<Data>,
    /// Floats of the program's width.
    pub(crate) constants: Aligned<f64>,
    pub(crate) steps: Vec<Step>,
    pub(crate) plans: Vec<Plan>,
    pub(crate) codes: Vec<Code>,
}

/// How the trips of one body run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline {
    pub operations: usize,
    pub copies: usize,
    pub lanes: usize,
    /// The operands that are read lane by lane.
    pub gathered: usize,
}

/// How the bodies of a program would run, those with the most work first.
pub fn outline(program: &Program, generator: Generator) -> Vec<Outline> {
    let Ok(schedule) = Schedule::new(program, generator) else { return Vec::new() };
    let mut outlines = schedule.outlines();
    outlines.sort_by_cached_key(|it| std::cmp::Reverse(it.operations * it.copies));
    outlines
}

impl Schedule {
    /// How many inputs and outputs it has.
    pub fn arity(&self) -> [usize; 2] {
        [self.input_lens.len(), self.output_lens.len()]
    }

    fn regions(&self) -> impl Iterator<Item = &RegionStep> {
        self.steps.iter().filter_map(|step| if let Step::Region(it) = step { Some(&**it) } else { None })
    }

    fn outlines(&self) -> Vec<Outline> {
        let mut outlines: Vec<Outline> = self.codes.iter().map(Code::outline).collect();
        self.plans.iter().for_each(|plan| outlines[plan.code].copies += plan.trips());
        for region in self.regions() {
            let repeated =
                |it: Outline| Outline { copies: it.copies.saturating_mul(region.likely_trips()), ..it };
            outlines.extend(region.body.outlines().into_iter().map(repeated));
        }
        outlines
    }

    /// The operations of all its code.
    pub fn operations(&self) -> usize {
        self.outlines().iter().map(|outline| outline.operations).sum()
    }

    /// About how many cycles a call takes.
    pub fn cycles(&self) -> usize {
        /// What it takes to begin a step.
        const STEP: usize = 60;
        let transfers =
            self.steps.iter().map(|step| if let Step::Transfer(it) = step { it.cycles() } else { 0 });
        let parts = self
            .plans
            .iter()
            .map(Plan::cycles)
            .chain(transfers)
            .chain(self.regions().map(RegionStep::cycles));
        parts.fold(STEP * self.steps.len(), usize::saturating_add)
    }

    /// Why some of its loops are interpreted although there is a generator, if any are.
    pub fn refusal(&self) -> Option<&str> {
        self.codes.iter().find_map(Code::refusal).or_else(|| self.regions().find_map(|it| it.body.refusal()))
    }

    /// The bytes of its tables, constants and code.
    pub fn bytes(&self) -> usize {
        let of_step = |step: &Step| match step {
            Step::Sums(additions) => additions.iter().map(Addition::bytes).sum(),
            Step::Region(region) => region.body.bytes(),
            _ => size_of::<Step>(),
        };
        let parts = self.plans.iter().map(Plan::bytes).chain(self.steps.iter().map(of_step));
        parts.chain(self.codes.iter().map(Code::bytes)).sum::<usize>() + size_of_val(&*self.constants)
    }
}
