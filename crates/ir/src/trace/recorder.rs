//! The lists that a trace in progress appends to.

use std::any::Any;
use std::panic::Location;

use dualtape_core::limits;
use dualtape_core::table::{Function, Unary};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::active::mark_strayed;
use super::capture::{Captured, Captures};
use super::masks::Masks;
use super::product::ProductTape;
use super::{CONSTANT, Callee, Code, Decision, Instruction, Node, Rigor, TracedCall};
use crate::graph::{Id, Test};
use crate::room::try_push;

/// No trace has more nodes, so every buffer of a program has 32-bit offsets.
const MAX_NODES: usize = 1 << 27;

/// This bit is in the number of every trace but that of a [`ProductTape`].
pub(super) const RECORDED: u32 = 1 << 31;

/// Which node of which trace a value is. Trace 0 means that it is in none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Link {
    pub(crate) node: Id,
    pub(super) trace: u32,
}

impl Link {
    /// Stands for a variable of a tape, which has no place in a trace. No trace has this number.
    pub(super) const TAPED: Self = Self { node: 0, trace: u32::MAX };

    /// That of a later node.
    pub(crate) fn after(self, nodes: Id) -> Self {
        Self { node: self.node + nodes, ..self }
    }

    pub(super) fn to_bits(self) -> u64 {
        u64::from(self.trace) << 32 | u64::from(self.node)
    }

    pub(super) fn from_bits(bits: u64) -> Self {
        Self { node: bits as Id, trace: (bits >> 32) as u32 }
    }

    #[inline(always)]
    pub(crate) fn is_traced(self) -> bool {
        self.trace != 0
    }

    /// Whether its trace keeps its operations, unlike that of a [`ProductTape`].
    #[inline(always)]
    pub(super) fn is_recorded(self) -> bool {
        self.trace & RECORDED != 0
    }
}

/// A scalar as the recorder sees it.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Linked(Link, f64),
    Constant(f64),
}

impl Operand {
    #[inline(always)]
    pub(super) fn of(value: impl Into<f64>, link: Link) -> Self {
        if link.is_traced() { Self::Linked(link, value.into()) } else { Self::Constant(value.into()) }
    }

    pub(crate) fn value(self) -> f64 {
        let (Self::Linked(_, value) | Self::Constant(value)) = self;
        value
    }
}

type Varies<'a> = &'a dyn Fn(&Id) -> bool;

pub(crate) struct Recorder {
    pub(super) id: u32,
    pub(crate) instructions: Vec<Instruction>,
    pub(super) constants: Vec<f64>,
    pub(crate) functions: Vec<Unary>,
    function_codes: FxHashMap<Unary, u16>,
    pub(super) tensor_nodes: Vec<Node>,
    /// Each is a `TensorNode` of the trace's width.
    pub(super) tensors: Vec<Box<dyn Any>>,
    pub(super) decisions: Vec<Decision>,
    pub(crate) calls: Vec<TracedCall>,
    /// The name of the table of constants at each address.
    constant_tables: FxHashMap<usize, Id>,
    /// The latest call that has filled a table, by its first operand.
    filled_tables: FxHashMap<Id, usize>,
    pub(crate) masks: Masks,
    /// What it has taken from enclosing traces, if it is of a body.
    pub(super) captures: Captures,
    pub(super) limit: usize,
    /// False for a trace that must succeed if it can, since the tape needs it.
    is_limited: bool,
    tensor_bytes: usize,
    /// In a trace of the closure, whether each of the first instructions depends on the point.
    pub(super) varies: Option<Vec<bool>>,
    /// The same for an entry of `tensors`, given the answer for its operands.
    pub(super) tensor_varies: fn(&dyn Any, Varies) -> bool,
    pub(super) overflowed: bool,
    pub(super) repeatable: bool,
    /// Whether the operations now come from the sweep of a transform, and not from the closure.
    pub(super) in_sweep: bool,
    /// Whether a product in which a constant zero wins becomes a constant, and so leaves the pattern.
    pub(super) drops_zero_products: bool,
    /// Takes the operations in place of the lists above, while it can.
    pub(super) product: ProductTape,
    /// The trace of a value that did not belong here.
    pub(super) foreign: Option<u32>,
}

impl Recorder {
    pub(super) const IDLE: Self = Self {
        id: 0,
        instructions: Vec::new(),
        constants: Vec::new(),
        functions: Vec::new(),
        function_codes: FxHashMap::with_hasher(FxBuildHasher),
        tensor_nodes: Vec::new(),
        tensors: Vec::new(),
        decisions: Vec::new(),
        calls: Vec::new(),
        constant_tables: FxHashMap::with_hasher(FxBuildHasher),
        filled_tables: FxHashMap::with_hasher(FxBuildHasher),
        masks: Masks::IDLE,
        captures: Captures::NONE,
        limit: 0,
        is_limited: true,
        tensor_bytes: 0,
        varies: None,
        tensor_varies: |_, _| false,
        overflowed: false,
        repeatable: true,
        in_sweep: false,
        drops_zero_products: false,
        product: ProductTape::IDLE,
        foreign: None,
    };

    pub(super) fn new(id: u32, limit: usize) -> Self {
        Self { id, limit: limit.min(MAX_NODES), is_limited: limit < usize::MAX, ..Self::IDLE }
    }

    /// Whether nodes are being kept.
    #[inline(always)]
    pub(crate) fn is_open(&mut self) -> bool {
        self.overflowed |= self.id != 0 && self.instructions.len() >= self.limit;
        self.id != 0 && !self.overflowed
    }

    pub(crate) fn has_overflowed(&self) -> bool {
        self.overflowed && self.id & RECORDED != 0
    }

    /// Appends to one of the lists, and returns the position.
    #[inline(always)]
    fn append<T>(&mut self, list: impl Fn(&mut Self) -> &mut Vec<T>, entry: T) -> Id {
        if !self.is_open() {
            return 0;
        }
        try_push(list(self), entry).unwrap_or_else(|| {
            self.overflowed = true;
            0
        })
    }

    #[inline(always)]
    pub(crate) fn instruction(&mut self, code: Code, operands: [Id; 2]) -> Id {
        self.append(|this| &mut this.instructions, Instruction { code, operands })
    }

    /// Counts a tensor operation that holds some bytes. Compiling one takes far more than its node.
    pub(super) fn charge_tensor(&mut self, bytes: usize) {
        const COMPILING: usize = 1024;
        /// Beyond this many the code would be interpreted, and slower than the tape.
        const MOST: usize = 1 << 18;
        let steps_before = self.tensor_bytes / limits::HEADROOM_STEP;
        self.tensor_bytes = self.tensor_bytes.saturating_add(bytes + COMPILING);
        let has_grown = self.tensor_bytes / limits::HEADROOM_STEP > steps_before && !self.overflowed;
        self.overflowed |= self.id != 0
            && (self.tensor_bytes as u64 > limits::memory_budget()
                || has_grown && limits::check_headroom("compile").is_err()
                || self.is_limited && self.tensors.len() >= MOST);
    }

    /// Records a tensor, or an entry of one.
    pub(super) fn push(&mut self, node: Node) -> Id {
        let index = self.append(|this| &mut this.tensor_nodes, node);
        self.instruction(Code::OfTensors, [index, CONSTANT])
    }

    pub(super) fn guard(
        &mut self,
        test: Test,
        answer: bool,
        rigor: Rigor,
        operands: [Id; 2],
        location: &'static Location<'static>,
    ) {
        let value = operands[1].checked_sub(CONSTANT).and_then(|index| self.constants.get(index as usize));
        let read = value.filter(|_| test == Test::SameBits).map(|value| value.to_bits());
        self.append(
            |this| &mut this.decisions,
            Decision { location, reads_value: test == Test::SameBits, answer: read.unwrap_or(answer.into()) },
        );
        self.instruction(Code::Guard(test, answer, rigor), operands);
    }

    /// Records a guard that counts only where the mask is set. Elsewhere its operands are these, which pass it.
    pub(crate) fn masked_guard(
        &mut self,
        test: Test,
        answer: bool,
        rigor: Rigor,
        operands: [Operand; 2],
        passing: [f64; 2],
        location: &'static Location<'static>,
    ) {
        let operands = [0, 1].map(|side| self.where_masked(operands[side], passing[side]));
        self.guard(test, answer, rigor, operands, location);
    }

    /// Records a call, and returns the name of its first result.
    pub(crate) fn call(&mut self, callee: Callee, operands: Vec<Id>, results: usize) -> Id {
        let position = self.instructions.len() as Id;
        if let Callee::Constants(table) = &callee
            && let known = *self.constant_tables.entry(table.address()).or_insert(position)
            && known != position
        {
            return known;
        }
        // Rows that each make the same table share it.
        if let (Callee::Table, Some(&first)) = (&callee, operands.first()) {
            let known = self.filled_tables.get(&first).and_then(|&call| self.calls.get(call));
            match known
                .filter(|it| it.callee == callee && it.results.len() == results && it.operands == operands)
            {
                Some(known) => return known.results.start,
                None => _ = self.filled_tables.insert(first, self.calls.len()),
            }
        }
        // Its operands take memory as instructions do.
        self.limit = self.limit.saturating_sub(operands.len() / 4);
        (0..results).for_each(|_| _ = self.instruction(Code::Result, [CONSTANT; 2]));
        let results = position..position + results as Id;
        self.append(|this| &mut this.calls, TracedCall { callee, position, operands, results });
        position
    }

    pub(crate) fn link(&self, node: Id) -> Link {
        Link { node, trace: self.id }
    }

    /// Where an operand of a function is not taken it may lie outside the domain, which would cost the rare path of
    /// every derivative. So it is replaced there.
    #[cold]
    pub(super) fn within_domain(&mut self, function: Function, mut operands: [Operand; 2]) -> [Id; 2] {
        let side = function.edges().map(|edges| edges.operand).filter(|_| !self.in_sweep);
        if let Some(side) = side.filter(|&side| matches!(operands[side], Operand::Linked(..))) {
            let harmless = if function == Function::Unary(Unary::Acosh) { 2.0 } else { 0.5 };
            let node = self.where_masked(operands[side], harmless);
            operands[side] = Operand::Linked(self.link(node), harmless);
        }
        operands.map(|operand| self.node(operand))
    }

    pub(super) fn function(&mut self, op: Unary) -> u16 {
        if !self.is_open() {
            return 0;
        }
        *self.function_codes.entry(op).or_insert_with(|| {
            self.overflowed |= self.functions.len() > u16::MAX.into();
            self.functions.push(op);
            (self.functions.len() - 1) as u16
        })
    }

    #[inline(always)]
    pub(crate) fn node(&mut self, operand: Operand) -> Id {
        match operand {
            Operand::Linked(link, _) if link.trace == self.id => link.node,
            Operand::Constant(value) => CONSTANT | self.append(|this| &mut this.constants, value),
            Operand::Linked(link, value) => self.capture(link, Captured::Number(value)),
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, trace: u32) -> Id {
        self.foreign = Some(trace);
        mark_strayed(trace);
        0
    }
}
