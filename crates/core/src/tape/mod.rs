//! The tape: what reverse mode records, and the sweeps that push seeds through it.
//!
//! Scalars are numbered, inputs first. Each later one is a [`Node`]: a weighted sum of two earlier
//! scalars, or a marker. Tensors have numbers of their own, and an [`Entry`] for each operation on them.

pub(crate) mod active;
mod drifts;
mod handle;
mod lanes;
mod levelled;
mod pairs;
mod probe;
mod reach;
mod recording;
mod rows;
mod rule;
mod slots;
mod stack;
mod sweep;
mod wide;

use std::collections::HashSet;
use std::ops::Range;

pub(crate) use self::drifts::Heading;
use self::drifts::Point;
pub(crate) use self::handle::Handle;
use self::probe::Probe;
pub(crate) use self::recording::{Body, Ends};
pub use self::recording::{Leaf, Outputs, Recording};
pub use self::rule::Rule;
pub use self::slots::{DEAD, SlotAllocator};
pub use self::stack::{Seeds, Stack};
use crate::spare::{Reusable, bytes_of, spilled_bytes};
use crate::tensor::{HEADER_BYTES, overwrite};
use crate::{Error, ErrorKind, Number, Shape, limits, pages};

/// In place of a node's first operand: the node is the sum that its second operand numbers.
pub const SUM: u32 = u32::MAX;
/// In place of a node's first operand: an [`Action::Unpack`] defines the node.
pub const UNPACKED: u32 = u32::MAX - 1;
/// In place of a term's node: the term is constant.
pub const CONSTANT: u32 = u32::MAX;
/// The most scalars, and the most tensors, on one tape.
pub(crate) const MAX_LEN: usize = UNPACKED as usize;

/// A scalar whose differential is `weights[0] d operands[0] + weights[1] d operands[1]`.
#[derive(Clone, Copy, Debug)]
pub struct Node<S> {
    /// The partial derivatives.
    pub weights: [S; 2],
    /// Earlier scalars, or a marker and its argument.
    pub operands: [u32; 2],
}

const _: () = assert!(size_of::<Node<f64>>() == 24);

/// A weighted scalar.
#[derive(Clone, Copy, Debug)]
pub struct Term<S> {
    /// The partial derivative.
    pub weight: S,
    /// The scalar. Outside a sum it may be [`CONSTANT`].
    pub node: u32,
}

/// A step that involves a tensor.
pub struct Entry<S: Number> {
    /// How many scalars came before it.
    pub position: usize,
    /// What it does.
    pub action: Action<S>,
}

impl<S: Number> Entry<S> {
    /// The scalars that it defines.
    #[inline]
    pub fn scalars(&self) -> Range<usize> {
        let count = if let Action::Unpack { count, .. } = self.action { count } else { 0 };
        self.position..self.position + count
    }

    /// The tensors that it reads.
    pub fn tensors_read(&self) -> impl Iterator<Item = usize> {
        let (inputs, unpacked) = match &self.action {
            Action::Apply { rule, .. } => (rule.inputs(), None),
            Action::Pack { .. } => (&[][..], None),
            Action::Unpack { tensor, .. } => (&[][..], Some(*tensor)),
        };
        inputs.iter().flatten().copied().chain(unpacked).map(|number| number as usize)
    }
}

/// What an [`Entry`] does.
#[allow(missing_docs)]
pub enum Action<S: Number> {
    /// A primitive made the tensor `output`.
    Apply { output: u32, rule: Box<Rule<S>> },
    /// The tensor `output` was made of scalars, one term for each entry.
    Pack { output: u32, terms: Range<usize> },
    /// The next `count` scalars are the row-major entries of `tensor` from `start` on.
    Unpack { tensor: u32, start: usize, count: usize },
}

/// Everything that one call of a closure recorded.
#[derive(Default)]
pub struct Tape<S: Number> {
    /// The number of scalar inputs, which have no nodes.
    pub inputs: usize,
    /// The node of each later scalar.
    pub nodes: Vec<Node<S>>,
    /// The terms of every sum and every packed tensor.
    pub terms: Vec<Term<S>>,
    /// The terms of each sum.
    pub sums: Vec<Range<usize>>,
    /// The steps that involve tensors, in order.
    pub entries: Vec<Entry<S>>,
    /// The shape of each tensor, inputs first.
    pub shapes: Vec<Shape>,
    /// The bytes that rules hold on to.
    held: usize,
    /// The large buffers among them, which count once however many rules share them.
    held_buffers: HashSet<usize>,
    /// What `held` was when it last made sure that small allocations will succeed.
    checked: usize,
    /// The rules and tensors that it has gained since then.
    unchecked_objects: usize,
    /// Why the tape stopped recording, in case the closure swallowed the error.
    failure: Option<String>,
    probe: Option<Box<Probe<S>>>,
    pub(crate) point: Point<S>,
}

impl<S: Number> Tape<S> {
    /// The number of scalars, inputs included.
    #[inline]
    pub fn scalar_count(&self) -> usize {
        self.inputs + self.nodes.len()
    }

    /// The terms of the sum that a [`SUM`] node names.
    #[inline]
    pub fn sum(&self, number: u32) -> &[Term<S>] {
        &self.terms[self.sums[number as usize].clone()]
    }

    /// Calls `visit(operand, weight)` for each operand of a node.
    #[inline(always)]
    pub fn for_each_operand(&self, node: &Node<S>, mut visit: impl FnMut(usize, S)) {
        match node.operands {
            [SUM, number] => self.sum(number).iter().for_each(
                #[inline(always)]
                |term| visit(term.node as usize, term.weight),
            ),
            [UNPACKED, _] => {}
            [first, second] => {
                visit(first as usize, node.weights[0]);
                visit(second as usize, node.weights[1]);
            }
        }
    }

    /// The nodes of a range of scalars that holds no input, with their numbers.
    #[inline(always)]
    pub fn numbered(&self, scalars: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &Node<S>)> {
        let nodes = &self.nodes[scalars.start - self.inputs..scalars.end - self.inputs];
        scalars.zip(nodes)
    }

    /// The bytes in use.
    pub fn bytes(&self) -> usize {
        let scalars =
            size_of_val(&self.nodes[..]) + size_of_val(&self.terms[..]) + size_of_val(&self.sums[..]);
        (scalars + size_of_val(&self.entries[..]) + size_of_val(&self.shapes[..])).saturating_add(self.held)
    }

    /// How many more nodes fit without growing, within the limits.
    #[inline]
    fn room(&self) -> usize {
        let budget = usize::try_from(limits::memory_budget()).unwrap_or(usize::MAX);
        let affordable = budget.saturating_sub(self.bytes()) / size_of::<Node<S>>();
        (self.nodes.capacity() - self.nodes.len()).min(affordable).min(MAX_LEN - self.scalar_count())
    }

    /// Makes room for more nodes and terms, and for one more sum, entry and tensor.
    #[inline]
    fn reserve(&mut self, nodes: usize, terms: usize) -> Result<(), Error> {
        if let Some(cause) = &self.failure {
            return Err(Error::new(ErrorKind::Limit, "tape", cause));
        }
        self.try_reserve(nodes, terms).map_err(|error| self.fail(error))
    }

    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert_with(|| error.to_string());
        error
    }

    #[inline]
    fn try_reserve(&mut self, nodes: usize, terms: usize) -> Result<(), Error> {
        if nodes > MAX_LEN - self.scalar_count() || self.shapes.len() >= MAX_LEN {
            return Err(too_long());
        }
        let more =
            nodes as u128 * size_of::<Node<S>>() as u128 + terms as u128 * size_of::<Term<S>>() as u128;
        let bytes = self.bytes() as u128 + more;
        let Some(left) = u128::from(limits::memory_budget()).checked_sub(bytes) else {
            return Err(limits::over_budget("tape", bytes));
        };
        let left = usize::try_from(left).unwrap_or(usize::MAX);
        grow(&mut self.nodes, nodes, left)?;
        grow(&mut self.terms, terms, left)?;
        grow(&mut self.sums, 1, left)?;
        grow(&mut self.entries, 1, left)?;
        grow(&mut self.shapes, 1, left)
    }

    fn push_node(&mut self, operands: [u32; 2]) -> u32 {
        self.nodes.push(Node { weights: [S::zero(); 2], operands });
        (self.scalar_count() - 1) as u32
    }

    /// Numbers a new tensor.
    #[inline]
    fn push_shape(&mut self, shape: &[usize]) -> Result<u32, Error> {
        self.unchecked_objects += 1;
        if self.held - self.checked > limits::HEADROOM_STEP
            || self.unchecked_objects > limits::HEADROOM_OBJECTS
        {
            (self.checked, self.unchecked_objects) = (self.held, 0);
            limits::check_headroom("tape").map_err(|error| self.fail(error))?;
        }
        let copy = self.shapes.push_mut(Shape::new());
        overwrite(copy, shape);
        self.held = self.held.saturating_add(spilled_bytes(copy));
        if copy.spilled() {
            // With so many axes, each copy of the shape or the strides is a block of its own.
            self.unchecked_objects += 8;
        }
        Ok((self.shapes.len() - 1) as u32)
    }

    /// Records a sum, and returns its scalar.
    #[inline]
    pub(crate) fn push_sum(&mut self, terms: &[Term<S>]) -> Result<u32, Error> {
        self.reserve(1, terms.len())?;
        self.sums.push(self.terms.len()..self.terms.len() + terms.len());
        self.terms.extend_from_slice(terms);
        Ok(self.push_node([SUM, (self.sums.len() - 1) as u32]))
    }

    /// Records a primitive, and returns its output's number.
    #[inline]
    pub(crate) fn push_rule(&mut self, rule: Box<Rule<S>>) -> Result<u32, Error> {
        self.hold(&rule).map_err(|error| self.fail(error))?;
        self.reserve(0, 0)?;
        let output = self.push_shape(rule.point().output_shape())?;
        self.entries.push(Entry { position: self.scalar_count(), action: Action::Apply { output, rule } });
        Ok(output)
    }

    /// Counts what a rule keeps alive.
    fn hold(&mut self, rule: &Rule<S>) -> Result<(), Error> {
        let mut more = rule.bytes();
        for tensor in rule.point().kept() {
            self.unchecked_objects += 1;
            let (address, bytes) = S::buffer_of(tensor.storage());
            more = more.saturating_add(unshared_bytes(&mut self.held_buffers, address, bytes)?);
        }
        self.held = self.held.saturating_add(more);
        Ok(())
    }

    /// Records a tensor made of scalars, and returns its number.
    pub(crate) fn push_pack(
        &mut self,
        shape: &[usize],
        terms: impl ExactSizeIterator<Item = Term<S>>,
    ) -> Result<u32, Error> {
        self.reserve(0, terms.len())?;
        let range = self.terms.len()..self.terms.len() + terms.len();
        self.terms.extend(terms);
        let output = self.push_shape(shape)?;
        self.entries
            .push(Entry { position: self.scalar_count(), action: Action::Pack { output, terms: range } });
        Ok(output)
    }

    /// Records scalars read from a tensor, and returns the first.
    pub(crate) fn push_unpack(&mut self, tensor: u32, start: usize, count: usize) -> Result<u32, Error> {
        self.reserve(count, 0)?;
        let position = self.scalar_count();
        self.entries.push(Entry { position, action: Action::Unpack { tensor, start, count } });
        self.nodes
            .resize(self.nodes.len() + count, Node { weights: [S::zero(); 2], operands: [UNPACKED, 0] });
        Ok(position as u32)
    }
}

/// What a kept tensor adds to the tape: its header, and its buffer unless that is a large one already `held`.
fn unshared_bytes(held: &mut HashSet<usize>, address: usize, bytes: usize) -> Result<usize, Error> {
    const SMALL_BYTES: usize = 1024;
    if bytes > SMALL_BYTES {
        held.try_reserve(1).map_err(|_| limits::out_of_memory("tape", size_of::<usize>() * held.len()))?;
    }
    Ok(HEADER_BYTES + if bytes <= SMALL_BYTES || held.insert(address) { bytes } else { 0 })
}

#[cold]
fn too_long() -> Error {
    Error::new(ErrorKind::Limit, "tape", "it would exceed the limit of 2^32 entries")
}

/// Makes room for `more` entries, and for up to `left` bytes beyond them.
#[inline]
fn grow<T>(vec: &mut Vec<T>, more: usize, left: usize) -> Result<(), Error> {
    if vec.capacity() - vec.len() >= more { Ok(()) } else { reallocate(vec, more, left) }
}

/// Doubles a small vector, and adds a quarter to a large one so that little address space idles.
#[cold]
fn reallocate<T>(vec: &mut Vec<T>, more: usize, left: usize) -> Result<(), Error> {
    let step = if bytes_of(vec) < 32 << 20 { vec.capacity().max(16) } else { vec.capacity() / 4 };
    let more = more.max(step.min(left / size_of::<T>()));
    vec.try_reserve_exact(more).map_err(|_| {
        limits::out_of_memory("tape", vec.len().saturating_add(more).saturating_mul(size_of::<T>()))
    })?;
    pages::prefer_huge(vec);
    if more * size_of::<T>() > limits::HEADROOM_STEP { limits::check_headroom("tape") } else { Ok(()) }
}

impl<S: Number> Reusable for Tape<S> {
    #[inline]
    fn recycle(&mut self) -> usize {
        self.nodes.clear();
        self.terms.clear();
        self.sums.clear();
        self.point.scalars.clear();
        self.failure = None;
        if !self.shapes.is_empty() || self.held > 0 {
            self.entries.clear();
            self.shapes.clear();
            self.point.tensors.clear();
            self.held_buffers = HashSet::new();
            (self.held, self.checked, self.unchecked_objects) = (0, 0, 0);
        }
        self.probe.as_mut().map_or(0, |probe| probe.recycle())
            + bytes_of(&self.nodes)
            + bytes_of(&self.terms)
            + bytes_of(&self.sums)
            + bytes_of(&self.entries)
            + bytes_of(&self.shapes)
            + bytes_of(&self.point.scalars)
    }
}
