//! Makes the steps of a schedule, one statement after another.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use dualtape_core::{Error, ErrorKind, limits};
use rustc_hash::FxHashMap;

use super::plan::{Gaps, Planner, Target};
use super::storage::{Constants, Storage};
use super::sums::OrderedSums;
use super::{
    KernelStep, LARGEST_AREA, OPERATION, RegionStep, Schedule, Source, Span, Step, Strided, Transfer,
};
use crate::native::Generator;
use crate::program::{
    Access, Buffer, BufferId, Effect, Index, KernelCall, Lists, Loop, LoopId, Move, Program, Region, Role,
    Statement, View, Waves, Write,
};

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
    pub(super) fn of_verified(
        program: &Program,
        generator: Generator,
        added_to: &[usize],
    ) -> Result<Self, Error> {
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
        match planned.stack {
            _ if rows.is_empty() => {}
            Some(_) => self.steps.push(Step::Search { plan, row: rows.start }),
            None => self.steps.push(Step::Rows { plan, rows, turn_taker: planned.turn_taker }),
        }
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
