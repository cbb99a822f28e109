//! The trace in progress on this thread.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dualtape_core::error::raise;
use dualtape_core::table::Binary;
use dualtape_core::{Error, ErrorKind};
use rustc_hash::FxHashMap;

use super::Node;
use crate::graph::{Id, Op, Test};

/// No trace has more nodes, so every buffer of a program has 32-bit offsets.
pub(super) const MAX_NODES: usize = 1 << 26;

/// Which node of which trace a value is. Trace 0 means that it is in none.
#[derive(Clone, Copy, Default)]
pub(super) struct Link {
    pub(super) node: Id,
    pub(super) trace: u32,
}

impl Link {
    #[inline(always)]
    pub(super) fn is_traced(self) -> bool {
        self.trace != 0
    }
}

/// A scalar as the recorder sees it.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Linked(Link),
    Constant(f64),
    /// A variable of a tape, which has no place in a trace.
    Taped,
}

#[derive(Default)]
pub(super) struct Recorder {
    id: u32,
    pub(super) nodes: Vec<Node>,
    /// Each is a `TensorNode` of the trace's width.
    pub(super) tensors: Vec<Box<dyn Any>>,
    known: FxHashMap<Op, Id>,
    limit: usize,
    pub(super) overflowed: bool,
    pub(super) repeatable: bool,
    /// Whether the operations now come from the sweep of a transform, and not from the closure.
    pub(super) in_sweep: bool,
    /// The trace of a value that did not belong here.
    foreign: Option<u32>,
}

thread_local!(static ACTIVE: RefCell<Recorder> = RefCell::default());

/// The traces in progress on all threads, and whether one of their values was used elsewhere.
static LIVE: Mutex<Vec<(u32, bool)>> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Vec<(u32, bool)>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn foreign_value() -> Error {
    let cause = "a traced value was kept from another call, captured from an enclosing one, or used on another \
                 thread; compute it inside the closure, or pass it in as a parameter";
    Error::new(ErrorKind::ForeignVariable, "compile", cause)
}

/// Makes a new trace the active one, until it is dropped.
pub(super) struct Tracing {
    id: u32,
    outer: Recorder,
}

impl Tracing {
    pub(super) fn begin(limit: usize) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed) % (u32::MAX - 1) + 1;
        live().push((id, false));
        Self { id, outer: ACTIVE.replace(Recorder { id, limit, repeatable: true, ..Recorder::default() }) }
    }

    pub(super) fn end(self) -> Result<Recorder, Error> {
        let recorder = ACTIVE.take();
        let strayed = live().contains(&(self.id, true));
        if strayed || recorder.foreign.is_some() { Err(foreign_value()) } else { Ok(recorder) }
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        live().retain(|&(id, _)| id != self.id);
        drop(ACTIVE.replace(std::mem::take(&mut self.outer)));
    }
}

/// Runs `body`, whose operations are those of a transform's sweep or else of the function itself.
/// In a sweep the sign of a zero does not matter, so adding a constant zero records nothing.
pub fn sweeping<R>(in_sweep: bool, body: impl FnOnce() -> R) -> R {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            ACTIVE.with_borrow_mut(|recorder| recorder.in_sweep = self.0);
        }
    }

    let _restore =
        Restore(ACTIVE.with_borrow_mut(|recorder| std::mem::replace(&mut recorder.in_sweep, in_sweep)));
    body()
}

/// Records something, and links to the node that `body` returns.
pub(super) fn record(body: impl FnOnce(&mut Recorder) -> Id) -> Link {
    ACTIVE.with_borrow_mut(|recorder| {
        // The sweeps of a large Jacobian would go on for long, to no purpose.
        if recorder.overflowed && recorder.in_sweep && cfg!(panic = "unwind") {
            raise(Error::new(ErrorKind::Limit, "compile", "the derivative is too large to trace"));
        }
        let node = body(recorder);
        // A foreign value taints its results, so that it is noticed where no trace is active too.
        let trace = if recorder.id == 0 { recorder.foreign.take() } else { Some(recorder.id) };
        Link { node, trace: trace.unwrap_or(0) }
    })
}

impl Recorder {
    /// Whether nodes are being kept.
    pub(super) fn is_open(&mut self) -> bool {
        self.overflowed |=
            self.known.len() + self.tensors.len() > self.limit || self.nodes.len() >= MAX_NODES;
        self.id != 0 && !self.overflowed
    }

    pub(super) fn push(&mut self, node: Node) -> Id {
        if !self.is_open() {
            return 0;
        }
        self.nodes.push(node);
        self.nodes.len() as Id - 1
    }

    pub(super) fn intern(&mut self, op: Op) -> Id {
        if !self.is_open() {
            return 0;
        }
        *self.known.entry(op).or_insert_with(|| {
            self.nodes.push(Node::Scalar(op));
            self.nodes.len() as Id - 1
        })
    }

    pub(super) fn node(&mut self, operand: Operand) -> Id {
        match operand {
            Operand::Linked(link) if link.trace == self.id => link.node,
            Operand::Constant(value) => self.intern(Op::Constant(value.to_bits())),
            Operand::Linked(link) => self.reject(link.trace),
            Operand::Taped => self.reject(u32::MAX),
        }
    }

    #[cold]
    fn reject(&mut self, trace: u32) -> Id {
        self.foreign = Some(trace);
        live().iter_mut().filter(|(id, _)| *id == trace).for_each(|(_, strayed)| *strayed = true);
        0
    }
}

/// The link of `op(a, b)`, which is no link if the result is a constant.
#[inline(never)]
pub(super) fn binary(op: Binary, a: Operand, b: Operand) -> Link {
    let constant = match (a, b) {
        (Operand::Constant(constant), other) | (other, Operand::Constant(constant)) => {
            Some((constant, other))
        }
        _ => None,
    };
    let link = record(|recorder| match (op, constant) {
        (Binary::Mul | Binary::StrongMul, Some((1.0, other))) | (Binary::StrongMul, Some((0.0, other))) => {
            recorder.node(other)
        }
        (Binary::Add, Some((0.0, other))) if recorder.in_sweep => recorder.node(other),
        _ => {
            let (a, b) = (recorder.node(a), recorder.node(b));
            let commutes = matches!(op, Binary::Add | Binary::Mul | Binary::StrongMul);
            recorder.intern(if commutes { Op::Binary(op, a.min(b), a.max(b)) } else { Op::Binary(op, a, b) })
        }
    });
    if matches!((op, constant), (Binary::StrongMul, Some((0.0, _)))) { Link::default() } else { link }
}

/// The link of `op`, whose ids count the `operands`.
#[inline(never)]
pub(super) fn operation(op: Op, operands: &[Operand]) -> Link {
    record(|recorder| {
        let op = op.map(|index| recorder.node(operands[index as usize]));
        recorder.intern(op)
    })
}

pub(super) fn guard(test: Test, answer: bool, a: Operand, b: Operand) {
    operation(Op::Guard(test, answer, 0, 1), &[a, b]);
}
