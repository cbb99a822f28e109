//! A trace as it is recorded: every operation in its order, with constants set apart as data.

use std::panic::Location;

use dualtape_core::table::{Binary, Unary};
use dualtape_core::{Float, limits};
use rustc_hash::FxHashMap;

use super::{INPUTS, Node, Recording, Source, TensorNode, TracedCall};
use crate::graph::{Id, Op, Test};
use crate::room::try_push;

/// An operand with this bit is an index into the constants.
pub(crate) const CONSTANT: Id = 1 << 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Code {
    /// The inputs come first, one buffer after the other.
    Input,
    /// One of the results of a [`TracedCall`].
    Result,
    /// The entry of a table, which is named by its first entry, at an index. Tables that cannot share a buffer
    /// have different numbers here, once they are [listed](super::Listing).
    Pick(u16),
    /// An entry of [`Trace::functions`].
    Unary(u16),
    Binary(Binary),
    /// The two factors of the `Fused` that follows, whose operands are this and the addend.
    Factors,
    Fused,
    Guard(Test, bool, Rigor),
    /// A term of a long sum, which may be negated. The second operand is [`CONSTANT`] plus the index of the sum.
    Term(bool),
    /// The first operand is an entry of [`Trace::tensor_nodes`].
    OfTensors,
}

/// Whether the functions before a guard must give the standard library's very bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Rigor {
    Strict,
    /// It checks an index or a mask, which may come from vector forms in any case.
    Lenient,
}

/// An operand that it does not read looks like a constant, so that passes need not ask how many it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub(crate) code: Code,
    pub(crate) operands: [Id; 2],
}

impl Instruction {
    pub(crate) const INPUT: Self = Self { code: Code::Input, operands: [CONSTANT; 2] };
    pub(crate) const RESULT: Self = Self { code: Code::Result, operands: [CONSTANT; 2] };

    /// The index of the sum that a term belongs to.
    #[inline(always)]
    pub(crate) fn sum(&self) -> usize {
        (self.operands[1] - CONSTANT) as usize
    }

    /// The operands that are numbers.
    #[inline(always)]
    pub(crate) fn reads(&self) -> &[Id] {
        &self.operands[..match self.code {
            Code::Input | Code::Result | Code::OfTensors => 0,
            Code::Unary(_) | Code::Term(_) => 1,
            _ => 2,
        }]
    }
}

/// Where the closure asked about a number, and a digest of the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub location: &'static Location<'static>,
    /// Whether it read the number itself, and did not compare it.
    pub reads_value: bool,
    pub(super) answer: u64,
}

impl Decision {
    /// Whether it concerns the pivots of a small matrix, so that the closure did not ask it.
    pub fn is_of_pivots(&self) -> bool {
        self.location.file() == super::algebra::FILE
    }
}

/// What a closure computed at one point, and the guards under which it computes the same elsewhere.
pub struct Trace<F: Float> {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) constants: Vec<f64>,
    pub(crate) functions: Vec<Unary>,
    pub(super) tensor_nodes: Vec<Node>,
    pub(super) tensors: Vec<TensorNode<F>>,
    pub input_lens: [usize; 4],
    pub outputs: [Vec<Id>; 3],
    /// Its regions and tables, and the kernels that have taken the place of its tensors, in order.
    pub(crate) calls: Vec<TracedCall>,
    pub(super) repeatable: bool,
    pub decisions: Vec<Decision>,
}

impl<F: Float> Trace<F> {
    /// The number of operations.
    pub fn operations(&self) -> usize {
        self.instructions.len() - self.input_lens.iter().sum::<usize>()
    }

    /// An [`Op::Guard`] for each decision.
    pub fn guards(&self) -> impl Iterator<Item = Op> {
        self.instructions.iter().filter_map(|&Instruction { code, operands: [a, b] }| match code {
            Code::Guard(test, answer, _) => Some(Op::Guard(test, answer, a, b)),
            _ => None,
        })
    }

    /// False if the closure went on after an operation failed, for which there is no guard.
    pub fn is_repeatable(&self) -> bool {
        self.repeatable
    }

    /// Whether it applies any primitive.
    pub fn has_tensors(&self) -> bool {
        !self.tensors.is_empty()
    }

    /// Whether it has regions or tables, so that only a program can stand for it.
    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// A copy without its decisions, unless it has tensors.
    pub fn scalar_copy(&self) -> Option<Self> {
        (!self.has_tensors()).then(|| Self {
            instructions: self.instructions.clone(),
            constants: self.constants.clone(),
            functions: self.functions.clone(),
            tensor_nodes: Vec::new(),
            tensors: Vec::new(),
            outputs: self.outputs.clone(),
            calls: self.calls.clone(),
            decisions: Vec::new(),
            ..*self
        })
    }

    /// The same with each distinct operation once. `None` if there are more than `limit`, if memory runs out, or if
    /// it has calls.
    pub fn distinct(self, limit: usize) -> Option<Recording<F>> {
        self.calls.is_empty().then_some(())?;
        let Self {
            instructions, constants, functions, tensor_nodes, mut tensors, input_lens, outputs, ..
        } = self;
        let names = limits::with_capacity("compile", instructions.len()).ok()?;
        let mut known = FxHashMap::default();
        known.try_reserve(instructions.len().min(1 << 16)).ok()?;
        let mut interner = Interner { constants, nodes: Vec::new(), names, known, is_full: false };
        let mut places = INPUTS
            .into_iter()
            .zip(input_lens)
            .flat_map(|(buffer, len)| (0..len).map(move |at| buffer.at(at)));
        let mut decisions = self.decisions.iter();
        let mut guard_places = limits::with_capacity("compile", decisions.len()).ok()?;
        for &Instruction { code, operands: [a, b] } in &instructions {
            if interner.is_full || interner.known.len() + tensors.len() > limit {
                return None;
            }
            let name = match code {
                Code::Input => {
                    interner.push(Node::Scalar(Op::Load(places.next().expect("one for each input"))))
                }
                Code::Unary(function) => interner.add(Op::Unary(functions[usize::from(function)], a)),
                Code::Binary(op) => interner.add(Op::Binary(op, a, b)),
                Code::Factors => Id::MAX,
                Code::Fused => {
                    let [x, y] = instructions[a as usize].operands;
                    interner.add(Op::Fused([x, y, b]))
                }
                Code::Guard(test, answer, _) => {
                    let known = interner.nodes.len() as Id;
                    let name = interner.add(Op::Guard(test, answer, a, b));
                    guard_places.extend(decisions.next().filter(|_| name >= known).map(|it| it.location));
                    name
                }
                Code::OfTensors => match tensor_nodes[a as usize] {
                    Node::Entry(tensor, at) => {
                        interner.push(Node::Entry(interner.names[tensor as usize], at))
                    }
                    node => {
                        if let Node::Tensor(index) = node
                            && let Source::Scalars(ids) | Source::Applied { inputs: ids, .. } =
                                &mut tensors[index as usize].source
                        {
                            ids.iter_mut().for_each(|id| *id = interner.name(*id));
                        }
                        interner.push(node)
                    }
                },
                Code::Result | Code::Pick(_) => return None,
                Code::Term(_) => unreachable!("only loop recovery makes terms"),
            };
            interner.names.push(name);
        }
        let outputs = outputs.map(|ids| ids.into_iter().map(|id| interner.name(id)).collect());
        (!interner.is_full).then_some(Recording {
            nodes: interner.nodes,
            tensors,
            input_lens,
            outputs,
            derivative: None,
            is_partial: false,
            repeatable: self.repeatable,
            guard_places,
        })
    }
}

struct Interner {
    constants: Vec<f64>,
    nodes: Vec<Node>,
    names: Vec<Id>,
    known: FxHashMap<Op, Id>,
    /// Whether memory has run out. The names since then mean nothing.
    is_full: bool,
}

impl Interner {
    fn push(&mut self, node: Node) -> Id {
        let name = try_push(&mut self.nodes, node);
        self.is_full |= name.is_none();
        name.unwrap_or(0)
    }

    fn intern(&mut self, op: Op) -> Id {
        if self.known.try_reserve(1).is_err() {
            self.is_full = true;
            return 0;
        }
        let next = self.nodes.len() as Id;
        let name = *self.known.entry(op).or_insert(next);
        if name == next { self.push(Node::Scalar(op)) } else { name }
    }

    fn constant(&self, operand: Id) -> Option<f64> {
        operand.checked_sub(CONSTANT).map(|index| self.constants[index as usize])
    }

    fn name(&mut self, operand: Id) -> Id {
        match self.constant(operand) {
            Some(value) => self.intern(Op::Constant(value.to_bits())),
            None => self.names[operand as usize],
        }
    }

    fn add(&mut self, op: Op) -> Id {
        match op {
            Op::Binary(Binary::Mul, a, b) if self.constant(b) == Some(1.0) => self.name(a),
            Op::Binary(Binary::Mul, a, b) if self.constant(a) == Some(1.0) => self.name(b),
            _ => match op.map(|operand| self.name(operand)) {
                Op::Binary(op @ (Binary::Add | Binary::Mul | Binary::StrongMul), a, b) => {
                    self.intern(Op::Binary(op, a.min(b), a.max(b)))
                }
                op => self.intern(op),
            },
        }
    }
}
