//! Scalar graphs, and the passes that turn one into a good straight-line program.
//!
//! A graph is built by [`Builder`], made cheaper by `relax`, ordered by `schedule` and then
//! `fuse`d. Nothing here is generic: constants are `f64`, rounded to the graph's [`Width`].

mod builder;
mod cost;
mod fuse;
mod relax;
mod schedule;
pub(crate) mod singular;
pub(crate) mod symbol;
mod vectorize;
mod watch;

use dualtape_core::table::{Binary, Function, Unary};
use smallvec::{SmallVec, smallvec};

pub use builder::Builder;
pub use fuse::fuse;
pub use relax::relax;
pub use schedule::schedule;
pub use vectorize::{pair_sines, vectorize};

/// The position of an operation in its graph.
pub type Id = u32;

/// The float type that a graph computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Single,
    Double,
}

impl Width {
    pub const fn of<F>() -> Self {
        if size_of::<F>() == 4 { Self::Single } else { Self::Double }
    }

    pub fn bytes(self) -> usize {
        if self == Self::Single { 4 } else { 8 }
    }

    pub fn round(self, value: f64) -> f64 {
        match self {
            Self::Single => f64::from(value as f32),
            Self::Double => value,
        }
    }
}

/// The memory that a program reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// The differentiated inputs; in a batch, those of one row.
    Input,
    /// The differentiated inputs that all rows of a batch share.
    Shared,
    /// The inputs that are not differentiated.
    Data,
    /// A tangent or a cotangent.
    Seed,
    /// The function's value.
    Value,
    /// The first derivative that a call returns.
    First,
    /// The second derivative that a call returns.
    Second,
    /// Operands and results of kernels, then spilled registers.
    Scratch,
    /// What the graphs of a row that forks pass on. A back end keeps it in its scratch memory.
    Passed,
}

/// One entry of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub buffer: Buffer,
    pub index: u32,
}

impl Buffer {
    pub fn is_derivative(self) -> bool {
        matches!(self, Self::First | Self::Second)
    }

    pub fn at(self, index: usize) -> Place {
        Place { buffer: self, index: index as u32 }
    }
}

/// A question about two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Less,
    LessOrEqual,
    Equal,
    SameBits,
}

impl Test {
    #[inline(always)]
    pub fn holds(self, a: f64, b: f64) -> bool {
        match self {
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Equal => a == b,
            Self::SameBits => a.to_bits() == b.to_bits(),
        }
    }
}

/// Which parts of `a * b + c` are negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Negated {
    Neither,
    Product,
    Addend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of an `f64`.
    Constant(u64),
    Load(Place),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// A product and a sum that a back end may round once or twice.
    MulAdd(Negated, [Id; 3]),
    /// `a * b + c`, rounded once.
    Fused([Id; 3]),
    /// The sine, which leaves the cosine at this index of the scratch buffer, as a [`Result`](Self::Result).
    SinCos(Id, u32),
    Store(Place, Id),
    /// The entry of a table at an index. The table is a load that reaches many cells.
    Pick(Id, Id),
    /// A number, with the index of the entry that it is added to. Only a write may use it.
    Put(Id, Id),
    /// The program is stale unless the test gives this answer.
    Guard(Test, bool, Id, Id),
    /// The careful program must run unless this number is finite.
    Watch(Id),
    /// An entry of [`Graph::kernels`].
    Kernel(u32),
    /// What a kernel left at this index of the scratch buffer.
    Result(Id, u32),
}

/// Work done outside the straight-line code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// An entry of the program's table of tensor operations.
    Tensor(u32),
    /// A function of `len` scratch entries, or pairs of them, in vector instructions. The operands start
    /// at `start`, one argument after the other, and the results follow them.
    Vector { op: Op, start: u32, len: u32 },
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub work: Work,
    /// The stores and kernels that must come before it.
    pub after: Vec<Id>,
    /// Whether it runs even if nothing reads its result: it writes an output, or it may fail.
    pub kept: bool,
    /// Whether it reads or writes, by itself, a buffer that differs between the rows of a batch.
    pub reaches_rows: bool,
}

/// Operations in an order in which they can run.
#[derive(Clone, Debug)]
pub struct Graph {
    pub width: Width,
    pub ops: Vec<Op>,
    pub kernels: Vec<Kernel>,
    /// The entries of the scratch buffer that kernels use.
    pub staged: usize,
    /// Whether the arithmetic of derivatives may be regrouped and contracted.
    pub relaxed: bool,
}

impl Op {
    pub fn constant(self) -> Option<f64> {
        if let Self::Constant(bits) = self { Some(f64::from_bits(bits)) } else { None }
    }

    /// For its first operand and for any other, whether the slope in it is anything but zero.
    pub fn varies(self) -> [bool; 2] {
        match self {
            Self::Pick(..) | Self::Put(..) => [true, false],
            _ => self.row().map_or([true; 2], Function::varies),
        }
    }

    /// The same operation on other operands. Those of a kernel are in its [`Kernel`].
    #[inline(always)]
    pub fn map(self, mut f: impl FnMut(Id) -> Id) -> Self {
        match self {
            Self::Constant(_) | Self::Load(_) | Self::Kernel(_) => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::MulAdd(negated, operands) => Self::MulAdd(negated, operands.map(f)),
            Self::Fused(operands) => Self::Fused(operands.map(f)),
            Self::SinCos(a, index) => Self::SinCos(f(a), index),
            Self::Store(place, a) => Self::Store(place, f(a)),
            Self::Pick(table, index) => Self::Pick(f(table), f(index)),
            Self::Put(a, index) => Self::Put(f(a), f(index)),
            Self::Guard(test, answer, a, b) => Self::Guard(test, answer, f(a), f(b)),
            Self::Watch(a) => Self::Watch(f(a)),
            Self::Result(kernel, index) => Self::Result(f(kernel), index),
        }
    }
}

impl Graph {
    /// A graph with this one's settings and no operations.
    pub fn emptied(&self) -> Self {
        Self { ops: Vec::with_capacity(self.ops.len()), kernels: Vec::new(), ..*self }
    }

    pub fn op(&self, id: Id) -> Op {
        self.ops[id as usize]
    }

    /// The index that an operation loads, if it is a load.
    pub fn read_at(&self, id: Id) -> Option<usize> {
        if let Op::Load(place) = self.op(id) { Some(place.index as usize) } else { None }
    }

    /// The operations that do more than move a number.
    pub fn operations(&self) -> usize {
        let is_work =
            |op: &&Op| !matches!(op, Op::Constant(_) | Op::Load(_) | Op::Store(..) | Op::Result(..));
        self.ops.iter().filter(is_work).count()
    }

    pub fn has_tables(&self) -> bool {
        self.ops.iter().any(|op| matches!(op, Op::Pick(..) | Op::Put(..)))
    }

    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.ops.len() as Id
    }

    pub fn push(&mut self, op: Op) -> Id {
        self.ops.push(op);
        self.ops.len() as Id - 1
    }

    pub fn push_kernel(&mut self, kernel: Kernel) -> Id {
        self.kernels.push(kernel);
        self.push(Op::Kernel(self.kernels.len() as u32 - 1))
    }

    /// Appends operation `id` of `source`, with its operands renamed.
    pub fn copy(&mut self, source: &Self, id: Id, rename: impl FnMut(Id) -> Id) -> Id {
        match source.op(id) {
            Op::Kernel(index) => {
                let kernel = &source.kernels[index as usize];
                self.push_kernel(Kernel {
                    after: kernel.after.iter().copied().map(rename).collect(),
                    ..*kernel
                })
            }
            op => self.push(op.map(rename)),
        }
    }

    #[inline]
    pub fn operands(&self, id: Id) -> SmallVec<[Id; 4]> {
        match self.op(id) {
            Op::Constant(_) | Op::Load(_) => SmallVec::new(),
            Op::Unary(_, a) | Op::Store(_, a) | Op::Watch(a) | Op::Result(a, _) | Op::SinCos(a, _) => {
                smallvec![a]
            }
            Op::Binary(_, a, b) | Op::Guard(_, _, a, b) | Op::Pick(a, b) | Op::Put(a, b) => smallvec![a, b],
            Op::MulAdd(_, operands) | Op::Fused(operands) => SmallVec::from_slice(&operands),
            Op::Kernel(index) => SmallVec::from_slice(&self.kernels[index as usize].after),
        }
    }

    /// The same without a list, for the passes that go over a whole graph.
    #[inline(always)]
    pub fn for_each_operand(&self, id: Id, mut visit: impl FnMut(Id)) {
        match self.op(id) {
            Op::Kernel(index) => self.kernels[index as usize].after.iter().copied().for_each(visit),
            op => {
                op.map(|operand| {
                    visit(operand);
                    operand
                });
            }
        }
    }

    /// Whether the operation is wanted for its effect.
    #[inline]
    pub fn is_root(&self, id: Id) -> bool {
        match self.op(id) {
            Op::Store(place, _) => place.buffer != Buffer::Scratch,
            Op::Guard(..) | Op::Watch(_) => true,
            Op::Kernel(index) => self.kernels[index as usize].kept,
            _ => false,
        }
    }

    /// How often live operations use each one. A root counts as a use of itself, so zero means dead.
    pub fn uses(&self) -> Vec<u32> {
        let mut uses = vec![0; self.ops.len()];
        for id in self.ids().rev() {
            uses[id as usize] += u32::from(self.is_root(id));
            if uses[id as usize] > 0 {
                self.for_each_operand(id, |operand| uses[operand as usize] += 1);
            }
        }
        uses
    }

    /// Adds to `marked` everything that a marked operation depends on.
    pub fn mark_operands(&self, marked: &mut [bool]) {
        for id in self.ids().rev() {
            if marked[id as usize] {
                self.for_each_operand(id, |operand| marked[operand as usize] = true);
            }
        }
    }

    /// The operations that must be computed just as they were written: those behind the function's
    /// value, a guard, or any operation that could hide a NaN or magnify a rounding error.
    /// The rest are sums and products that lead only to derivatives.
    pub fn exact(&self, uses: &[u32]) -> Vec<bool> {
        let mut exact = vec![!self.relaxed; self.ops.len()];
        for id in self.ids().filter(|&id| uses[id as usize] > 0) {
            match self.op(id) {
                Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::StrongMul, ..)
                | Op::Unary(Unary::Neg, _)
                | Op::MulAdd(..)
                | Op::Watch(_)
                | Op::Store(Place { buffer: Buffer::First | Buffer::Second, .. }, _) => {}
                Op::Binary(Binary::Div, _, second) | Op::Put(_, second) => exact[second as usize] = true,
                _ => exact[id as usize] = true,
            }
        }
        self.mark_operands(&mut exact);
        exact
    }
}
