//! From a program to the steps of a call.
//!
//! [`storage`] places the buffers in one arena, where those that are dead make room for later ones. [`blocks`] cuts
//! each loop into rows of vector lanes, and [`table`] lists where each row reads and writes, most of it as is [`usual`]. [`plan`] and its [`wirer`] tie a body to
//! those, [`tasks`] splits the rows among threads, and [`code`] is what a back end gets. [`sums`] keeps the order of
//! the closure's additions. The body of a [`region`] has a schedule of its own.

mod aligned;
mod blocks;
mod carries;
mod code;
mod plan;
mod region;
mod storage;
mod sums;
mod table;
mod tasks;
mod usual;
mod wirer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dualtape_core::{Error, ErrorKind, limits};
use rustc_hash::FxHashMap;

pub(crate) use self::aligned::Aligned;
pub(crate) use self::code::{Code, Compiled, Form, WINDOW};
use self::plan::{Gaps, Planner, Target};
pub(crate) use self::plan::{OWN, Plan, SCRATCH};
pub(crate) use self::region::{Finish, Link, RegionStep};
pub(crate) use self::storage::{Address, Area};
use self::storage::{Constants, Storage};
use self::sums::OrderedSums;
pub(crate) use self::sums::{Addition, Terms};
pub(crate) use self::tasks::Private;
use crate::graph::Width;
use crate::native::Generator;
use crate::program::{
    Access, Buffer, BufferId, Data, Effect, Index, Kernel, KernelCall, Lists, Loop, LoopId, Move, Program,
    Region, Role, Statement, View, Waves, Write,
};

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

struct Scheduler<'a> {
    program: &'a Program,
    generator: Generator,
    storage: Storage<'a>,
    constants: Constants,
    sums: OrderedSums,
    planner: Planner,
    steps: Vec<Step>,
    /// For each loop that has begun, its plan and where its writes go.
    begun: Vec<Option<(u32, Vec<Target>)>>,
}

impl Schedule {
    /// It is an error if the program is too large.
    ///
    /// # Panics
    /// If an access of the program lies outside its buffer.
    pub fn new(program: &Program, generator: Generator) -> Result<Self, Error> {
        assert_eq!(program.verify_bounds(), Ok(()));
        Self::of_verified(program, generator, &[])
    }

    /// It does not clear the outputs at the positions `added_to`.
    fn of_verified(program: &Program, generator: Generator, added_to: &[usize]) -> Result<Self, Error> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        // Asking for it all at once finds out whether the many smaller allocations can succeed.
        let trips: usize = program.loops.iter().map(|looped| looped.trips as usize).sum();
        drop(std::hint::black_box(limits::with_capacity::<u8>(OPERATION, 3 * program.bytes() + 16 * trips)?));
        let mut scheduler = Scheduler {
            program,
            generator,
            storage: Storage::new(program),
            constants: Constants::default(),
            sums: OrderedSums::new(program),
            planner: Planner::new(program, generator),
            steps: Vec::new(),
            begun: vec![None; program.loops.len()],
        };
        scheduler.steps.extend(scheduler.storage.unwritten_outputs(added_to).into_iter().map(Step::Clear));
        program.statements.iter().try_for_each(|statement| scheduler.statement(statement))?;
        let Scheduler { mut storage, constants, planner, mut steps, .. } = scheduler;
        for &output in &program.outputs {
            steps.extend(storage.clearings(output, 0..program.buffer(output).len).map(Step::Clear));
        }
        let mut cares = planner.codes.len();
        let mut inside = 0;
        for step in &mut steps {
            let Step::Region(region) = step else { continue };
            region.first_care = cares;
            cares += region.body.cares;
            inside = inside.max(region.footprint());
        }
        let data =
            |buffer: &Buffer| if let Role::Data(data) = &buffer.role { Some(data.clone()) } else { None };
        // Code reaches data only in slices.
        let lens = program.buffers.iter().filter(|buffer| data(buffer).is_none()).map(|buffer| buffer.len);
        if lens.chain([storage.arena(), constants.len()]).any(|len| len >= LARGEST_AREA) {
            return Err(Error::new(ErrorKind::Limit, OPERATION, "the loops pass on more than 2^28 numbers"));
        }
        let lens = |buffers: &[u32]| buffers.iter().map(|&id| program.buffer(id).len).collect();
        Ok(Self {
            id: NEXT.fetch_add(1, Ordering::Relaxed),
            width: program.width,
            generator,
            input_lens: lens(&program.inputs),
            output_lens: lens(&program.outputs),
            arena: storage.arena(),
            footprint: storage.arena() + inside,
            cares,
            turn_takers: planner.turn_takers,
            data: program.buffers.iter().filter_map(data).collect(),
            constants: constants.finish(program.width)?,
            steps,
            plans: planner.plans,
            codes: planner.codes,
        })
    }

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

impl Scheduler<'_> {
    fn statement(&mut self, statement: &Statement) -> Result<(), Error> {
        match statement {
            Statement::Kernel(call) => self.kernel(call),
            Statement::Region(region) => self.region(region)?,
            Statement::Trips(id, trips) => {
                let looped = self.program.looped(*id);
                let is_whole = trips.len() == looped.trips as usize;
                match looped.as_moves().or_else(|| looped.as_moves_in_turn().filter(|_| is_whole)) {
                    Some(moves) => self.transfers(looped, &moves),
                    None => self.rows(*id, trips.clone()),
                }
            }
        }
        let additions = self.sums.take_complete(&self.storage);
        self.steps.extend((!additions.is_empty()).then(|| Step::Sums(additions.into())));
        Ok(())
    }

    fn clear_for(&mut self, access: &Access, trips: u32) {
        for span in self.storage.clearings(access.buffer, access.cells(trips)) {
            match self.steps.last_mut() {
                Some(Step::Clear(last)) if let Some(both) = last.joined(span) => *last = both,
                _ => self.steps.push(Step::Clear(span)),
            }
        }
    }

    /// For each write, whether it is the first to reach its cells, and sets them all. They then count as cleared.
    fn starts(&mut self, looped: &Loop) -> Vec<bool> {
        /// Fewer cells are cleared sooner than another form of the code is compiled.
        const FEWEST: u32 = 64;
        let mut reached: FxHashMap<BufferId, usize> = FxHashMap::default();
        let is_worthwhile = looped.waves == Waves::One && looped.trips >= FEWEST;
        looped
            .accesses()
            .filter(|_| is_worthwhile)
            .for_each(|it| *reached.entry(it.buffer).or_default() += 1);
        let starts = |Write { access, effect }: &Write| {
            *effect == Effect::Add
                && reached.get(&access.buffer) == Some(&1)
                && self.skips_clearing(access, looped.trips)
        };
        looped.writes.iter().map(starts).collect()
    }

    /// Clears only the cells between those of an access, if those are few and nothing has reached its buffer.
    fn skips_clearing(&mut self, access: &Access, trips: u32) -> bool {
        let cells = access.cells(trips);
        let is_dense = (trips as usize..=trips as usize * 17 / 16).contains(&cells.len());
        let is_ascending = || access.index != Index::Stride(-1) && access.index.is_distinct();
        if !(is_dense && is_ascending() && self.storage.skip_clearing(access.buffer, cells.clone())) {
            return false;
        }
        if cells.len() > trips as usize {
            let gaps =
                (1..trips as usize).flat_map(|trip| access.at(trip - 1) as u32 + 1..access.at(trip) as u32);
            let gaps = Vec::from_iter(gaps);
            let to = self.strided(&Lists::default().access(access.buffer, &gaps));
            let zeros = Transfer { trips: gaps.len(), from: Source::Value(0.0), to, adds: false };
            self.steps.push(Step::Transfer(Box::new(zeros)));
        }
        true
    }

    /// The cells of a view, which are cleared now if they must be.
    fn span(&mut self, view: View) -> Span {
        self.clear_for(&view.access(), view.len as u32);
        Span { first: self.strided(&view.access()).first, len: view.len }
    }

    fn region(&mut self, region: &Region) -> Result<(), Error> {
        let step = RegionStep::new(region, self.generator, &mut |view| self.span(view).first)?;
        self.steps.push(Step::Region(Box::new(step)));
        Ok(())
    }

    fn kernel(&mut self, call: &KernelCall) {
        let inputs = call.inputs.iter().map(|&view| self.span(view)).collect();
        let output = self.span(call.output);
        self.steps.push(Step::Kernel(Box::new(KernelStep { kernel: call.kernel.clone(), inputs, output })));
    }

    fn strided(&mut self, access: &Access) -> Strided {
        let buffer = match &self.program.buffer(access.buffer).role {
            Role::Constant(values) => self.constants.whole(access.buffer, values),
            _ => self.storage.address(access.buffer),
        };
        Strided { first: buffer + access.start as usize, index: access.index.clone() }
    }

    fn transfers(&mut self, looped: &Loop, moves: &[Move<'_>]) {
        let trips = looped.trips as usize;
        let starts = self.starts(looped);
        looped.accesses().for_each(|access| self.clear_for(access, looped.trips));
        for ((write, &what), starts) in looped.writes.iter().zip(moves).zip(starts) {
            let from = match what {
                Move::Copy(access) => Source::Entries(self.strided(access)),
                Move::Fill(value) => Source::Value(value),
            };
            let to = if let Effect::AddInOrder(_) = write.effect {
                let first = self.storage.reserve(trips);
                self.sums.stage(write, 0..trips, first);
                Strided { first, index: Index::CONSECUTIVE }
            } else {
                self.strided(&write.access)
            };
            self.steps.push(Step::Transfer(Box::new(Transfer {
                trips,
                from,
                to,
                adds: write.effect == Effect::Add && !starts,
            })));
        }
    }

    fn rows(&mut self, id: LoopId, trips: Range<u32>) {
        let looped = self.program.looped(id);
        let (plan, targets) = self.begun[id as usize].take().unwrap_or_else(|| self.begin(id));
        let planned = &self.planner.plans[plan as usize];
        let rows = planned.rows_of(trips.clone());
        self.steps.extend((!rows.is_empty()).then_some(Step::Rows {
            plan,
            rows,
            turn_taker: planned.turn_taker,
        }));
        for (write, target) in looped.writes.iter().zip(&targets) {
            if let &Target::Staged(first) = target {
                self.sums.stage(write, trips.start as usize..trips.end as usize, first);
            }
        }
        self.begun[id as usize] = Some((plan, targets));
    }

    /// Prepares for the first statement of a loop, and plans it.
    fn begin(&mut self, id: LoopId) -> (u32, Vec<Target>) {
        let looped = self.program.looped(id);
        let starts = self.starts(looped);
        looped.accesses().for_each(|access| self.clear_for(access, looped.trips));
        let (running, before) = self.sums.run_within(looped, &self.storage).unzip();
        self.steps.extend(before.map(|addition| Step::Sums([addition].into())));
        let target = |(index, write): (usize, &Write)| match write.effect {
            Effect::AddInOrder(_) => {
                let first = self.storage.reserve(looped.trips as usize);
                let turn = running.iter().flat_map(|it| &it.writes).position(|&write| write == index);
                turn.map_or(Target::Staged(first), |turn| Target::Running { staged: first, turn })
            }
            Effect::Add if starts[index] => Target::Uncleared,
            Effect::Set | Effect::Add => Target::Cells,
        };
        let targets = Vec::from_iter(looped.writes.iter().enumerate().map(target));
        let gaps = running.map_or_else(Gaps::default, |running| self.gaps(looped, &running.gaps));
        (self.planner.plan(self.program, id, &targets, gaps, &self.storage, &mut self.constants), targets)
    }

    /// Gives every trip as many terms to add before its own as any has. Most of them are a zero.
    fn gaps(&mut self, looped: &Loop, gaps: &[(u32, Vec<u32>)]) -> Gaps {
        let Some(widest) = gaps.iter().map(|(_, entries)| entries.len()).max() else {
            return Gaps::default();
        };
        let zero = self.storage.reserve(1);
        let to = Strided { first: zero, index: Index::SAME };
        // Only the negative zero leaves every sum as it is.
        self.steps.push(Step::Transfer(Box::new(Transfer {
            trips: 1,
            from: Source::Value(-0.0),
            to,
            adds: false,
        })));
        let terms = (0..widest).map(|position| {
            let mut entries = vec![zero.entry as u32; looped.trips as usize];
            for (trip, own) in gaps.iter().filter(|(_, own)| position < own.len()) {
                entries[*trip as usize] = own[position];
            }
            Strided { first: zero, index: Lists::default().index(&entries) }
        });
        Gaps { trips: gaps.iter().map(|&(trip, _)| trip).collect(), terms: terms.collect() }
    }
}
