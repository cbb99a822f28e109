//! The one form in which the compiler holds a function: loops, regions and kernels over flat buffers.
//!
//! One invariant closes it under differentiation: **a cell is either set once or added to, and only afterwards
//! read.** A cell that is added to starts at zero. Inputs and constants are only read, and outputs are only written.
//! So reverse mode can run the statements backwards, with each read as an addition and each write as a read, and
//! what comes out is a program again.
//!
//! Nothing here knows of vector lanes, threads or addresses. Those are for `schedule`.

mod access;
mod body;
mod kernel;
mod loops;
mod memo;
#[cfg(test)]
mod parse;
mod region;
pub(crate) mod searches;
mod split;
mod text;
mod verify;

use std::ops::Range;
use std::sync::Arc;

pub use self::access::{Access, Index, List, Lists};
pub use self::body::{Body, Draft, Trimmed};
pub use self::kernel::{Kernel, KernelCall, KernelMemory, View};
pub use self::loops::{Effect, Loop, Move, Ranks, Waves, Write};
pub use self::memo::PerBody;
#[cfg(test)]
pub(crate) use self::parse::parse;
pub use self::region::{Data, MOST_TRIPS, Passing, Port, Region, Stop};
pub use self::searches::Search;
pub use self::split::Split;
use crate::graph::Width;

/// The position of a buffer in its program.
pub type BufferId = u32;
/// The position of a loop in its program.
pub type LoopId = u32;

/// The room for a column of cells. It is an odd number of pairs of cache lines, since a load waits for an earlier store
/// whose address differs by whole pages, and such columns would share their sets in the cache.
pub fn padded(len: usize) -> usize {
    if len < 16 { len } else { (len + 1).next_multiple_of(16) | 16 }
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub len: usize,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Input,
    Output,
    /// What statements pass to each other.
    Work,
    Constant(Arc<[f64]>),
    Data(Data),
}

#[derive(Clone)]
pub enum Statement {
    /// Some whole waves of a loop. The statements of a loop run each of its trips once.
    Trips(LoopId, Range<u32>),
    Kernel(Box<KernelCall>),
    Region(Box<Region>),
}

impl Statement {
    /// What it reads, unless it runs a loop.
    pub fn views_read(&self) -> Vec<View> {
        match self {
            Self::Trips(..) => Vec::new(),
            Self::Kernel(call) => call.inputs.clone(),
            Self::Region(region) => region.views_read().collect(),
        }
    }

    /// What it writes, likewise.
    pub fn views_written(&self) -> Vec<View> {
        match self {
            Self::Trips(..) => Vec::new(),
            Self::Kernel(call) => vec![call.output],
            Self::Region(region) => region.views_written().collect(),
        }
    }
}

#[derive(Clone)]
pub struct Program {
    pub width: Width,
    pub buffers: Vec<Buffer>,
    pub inputs: Vec<BufferId>,
    pub outputs: Vec<BufferId>,
    /// They stand apart from the statements, since the loops inside a time step take turns.
    pub loops: Vec<Loop>,
    pub statements: Vec<Statement>,
}

impl Program {
    pub fn new(width: Width) -> Self {
        Self {
            width,
            buffers: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            loops: Vec::new(),
            statements: Vec::new(),
        }
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id as usize]
    }

    pub fn looped(&self, id: LoopId) -> &Loop {
        &self.loops[id as usize]
    }

    /// An input or an output comes after those that the program has.
    pub fn add_buffer(&mut self, len: usize, role: Role) -> BufferId {
        let id = self.buffers.len() as BufferId;
        match role {
            Role::Input => self.inputs.push(id),
            Role::Output => self.outputs.push(id),
            Role::Work | Role::Constant(_) | Role::Data(_) => {}
        }
        self.buffers.push(Buffer { len, role });
        id
    }

    pub fn add_constants(&mut self, values: Arc<[f64]>) -> BufferId {
        self.add_buffer(values.len(), Role::Constant(values))
    }

    /// Adds a loop that no statement runs yet.
    pub fn add_loop(&mut self, looped: Loop) -> LoopId {
        self.loops.push(looped);
        self.loops.len() as LoopId - 1
    }

    /// Adds a loop, and returns the statement that would run all of it.
    pub fn whole(&mut self, looped: Loop) -> Statement {
        let trips = 0..looped.trips;
        Statement::Trips(self.add_loop(looped), trips)
    }

    /// Adds a loop, and runs it last.
    pub fn push(&mut self, looped: Loop) {
        let statement = self.whole(looped);
        self.statements.push(statement);
    }

    /// Keeps the outputs at these positions, in this order. The others become work that may be dead.
    pub fn with_outputs(mut self, positions: &[usize]) -> Self {
        let kept: Vec<BufferId> = positions.iter().map(|&position| self.outputs[position]).collect();
        for &output in self.outputs.iter().filter(|output| !kept.contains(output)) {
            self.buffers[output as usize].role = Role::Work;
        }
        Self { outputs: kept, ..self }
    }

    /// Makes these buffers its inputs and outputs. They include those that it has.
    pub fn with_ends(mut self, inputs: Vec<BufferId>, outputs: Vec<BufferId>) -> Self {
        inputs.iter().for_each(|&input| self.buffers[input as usize].role = Role::Input);
        outputs.iter().for_each(|&output| self.buffers[output as usize].role = Role::Output);
        Self { inputs, outputs, ..self }
    }

    /// Moves each access and each view to the buffer that `home` gives for its own, at the offset that it gives.
    pub fn relocate(&mut self, home: impl Fn(BufferId) -> (BufferId, u32)) {
        for access in self.loops.iter_mut().flat_map(Loop::accesses_mut) {
            let (buffer, offset) = home(access.buffer);
            access.buffer = buffer;
            access.start += offset;
        }
        let relocate = |view: &mut View| {
            let (buffer, offset) = home(view.buffer);
            *view = View { buffer, start: view.start + offset as usize, len: view.len };
        };
        for statement in &mut self.statements {
            match statement {
                Statement::Trips(..) => {}
                Statement::Kernel(call) => {
                    call.inputs.iter_mut().chain([&mut call.output]).for_each(relocate)
                }
                Statement::Region(region) => region.views_mut().for_each(relocate),
            }
        }
    }

    /// Runs a program last, on these of its own cells.
    pub fn inline(&mut self, callee: &Self, inputs: &[View], outputs: &[View]) {
        let given = callee.inputs.iter().zip(inputs).chain(callee.outputs.iter().zip(outputs));
        let home = |(id, buffer): (BufferId, &Buffer)| match given.clone().find(|(own, _)| **own == id) {
            Some((_, view)) => (view.buffer, view.start as u32),
            None => (self.add_buffer(buffer.len, buffer.role.clone()), 0),
        };
        let homes = Vec::from_iter((0..).zip(&callee.buffers).map(home));
        let mut callee = callee.clone();
        callee.relocate(|buffer| homes[buffer as usize]);
        let first = self.loops.len() as LoopId;
        self.loops.append(&mut callee.loops);
        self.statements.extend(callee.statements.into_iter().map(|statement| match statement {
            Statement::Trips(id, trips) => Statement::Trips(first + id, trips),
            other => other,
        }));
    }

    /// The same results, for a program whose guards, watches and failures another one meets.
    pub fn without_checks(&self) -> Self {
        let mut program = self.clone();
        let mut bodies: PerBody<(), Arc<Body>> = PerBody::default();
        for looped in program.loops.iter_mut().filter(|looped| looped.body.has_checks()) {
            looped.body = bodies.get(&looped.body, (), |()| Arc::new(looped.body.without_checks())).clone();
        }
        for statement in &mut program.statements {
            if let Statement::Kernel(call) = statement {
                call.may_fail = false;
            }
        }
        program.map_bodies(Self::without_checks);
        program
    }

    pub fn has_kernels(&self) -> bool {
        self.statements.iter().any(|statement| matches!(statement, Statement::Kernel(_)))
    }

    /// The kernels, the regions, and the first statement of each loop.
    pub fn distinct_statements(&self) -> Vec<&Statement> {
        let mut is_seen = vec![false; self.loops.len()];
        let is_new = |statement: &&Statement| match statement {
            Statement::Trips(id, _) => !std::mem::replace(&mut is_seen[*id as usize], true),
            Statement::Kernel(_) | Statement::Region(_) => true,
        };
        self.statements.iter().filter(is_new).collect()
    }

    /// For each loop, the trips of each of its statements.
    pub fn turns(&self) -> Vec<Vec<Range<u32>>> {
        let mut turns = vec![Vec::new(); self.loops.len()];
        for statement in &self.statements {
            if let Statement::Trips(id, trips) = statement {
                turns[*id as usize].push(trips.clone());
            }
        }
        turns
    }

    pub fn buffers_read<'a>(&'a self, statement: &'a Statement) -> impl Iterator<Item = BufferId> + 'a {
        let looped = if let Statement::Trips(id, _) = statement { Some(self.looped(*id)) } else { None };
        let reads = looped.into_iter().flat_map(|looped| looped.reads.iter().chain(looped.flags()));
        reads.map(|read| read.buffer).chain(statement.views_read().into_iter().map(|view| view.buffer))
    }

    pub fn buffers_written<'a>(&'a self, statement: &'a Statement) -> impl Iterator<Item = BufferId> + 'a {
        let writes = if let Statement::Trips(id, _) = statement { &self.looped(*id).writes[..] } else { &[] };
        let views = statement.views_written().into_iter();
        writes.iter().map(|write| write.access.buffer).chain(views.map(|view| view.buffer))
    }

    /// The cells of a buffer that are read, in order, leaving one loop aside. `None` if they are read more than `most`
    /// times, or otherwise than by the accesses of loops.
    pub fn cells_read(&self, buffer: BufferId, aside: Option<LoopId>, most: usize) -> Option<Vec<u32>> {
        let mut cells = Vec::new();
        for statement in self.distinct_statements() {
            statement.views_read().iter().all(|view| view.buffer != buffer).then_some(())?;
            let &Statement::Trips(id, _) = statement else { continue };
            let looped = self.looped(id);
            for read in looped.reads.iter().filter(|read| read.buffer == buffer && Some(id) != aside) {
                let trips = if read.is_uniform() { 1 } else { looped.trips as usize };
                (read.is_static() && cells.len() + trips <= most).then_some(())?;
                cells.extend((0..trips).map(|trip| read.at(trip) as u32));
            }
        }
        cells.sort_unstable();
        cells.dedup();
        Some(cells)
    }

    /// For each buffer, one more than the position of the last statement that writes it.
    pub fn complete_after(&self) -> Vec<usize> {
        let mut complete_after = vec![0; self.buffers.len()];
        for (position, statement) in self.statements.iter().enumerate() {
            self.buffers_written(statement).for_each(|buffer| complete_after[buffer as usize] = position + 1);
        }
        complete_after
    }

    /// The operations that a call runs in its loops.
    pub fn operations(&self) -> usize {
        self.loops.iter().map(|looped| looped.trips as usize * looped.body.operations().max(1)).sum()
    }

    /// About the cycles of its arithmetic and its outputs, one number at a time.
    pub fn scalar_cycles(&self) -> usize {
        let additions =
            |looped: &Loop| looped.writes.iter().filter(|write| write.effect != Effect::Set).count();
        let of_loop = |looped: &Loop| {
            // Independent calls of a function run in vectors there too.
            let most = if looped.waves == Waves::OnePerTrip { usize::MAX } else { 6 };
            let arithmetic: usize = looped.body.graph.ops.iter().map(|op| op.cycles().min(most)).sum();
            // A step of a recurrence waits for the one before, in any code.
            let least = if looped.waves == Waves::OnePerTrip { 8 } else { 0 };
            looped.trips as usize * (arithmetic + additions(looped)).max(least)
        };
        self.loops.iter().map(of_loop).chain(self.outputs.iter().map(|&id| self.buffer(id).len)).sum()
    }

    /// The bytes of its constants and its lists of indices.
    pub fn bytes(&self) -> usize {
        let constants = self.buffers.iter().filter(|buffer| matches!(buffer.role, Role::Constant(_)));
        let indices = self.loops.iter().flat_map(Loop::accesses).map(|access| access.index.shared_bytes());
        let bodies = self.regions().map(|region| region.body.bytes());
        constants.map(|buffer| buffer.len * size_of::<f64>()).chain(indices).chain(bodies).sum()
    }
}
