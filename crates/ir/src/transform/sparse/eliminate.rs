//! Applies the chain rule to the trips of the loops, once, on slots in place of numbers.
//!
//! Each cell gets a row: its derivative in the inputs. The Jacobian is the rows of the outputs. The Hessian is
//! the sum over the trips of Jᵀ H J, where H is the local Hessian and J has the rows of the trip's reads.

use std::rc::Rc;

use dualtape_core::{Error, limits};
use rustc_hash::FxHashMap;

use super::local::{Local, Locals, Partial, Value};
use super::products::{ONE, Products, Slot, Writer, ZERO, push};
use super::rows::{Entry, Row, Rows, span};
use super::{OPERATION, Order, Pattern};
use crate::program::{Access, Effect, Loop, LoopId, Program, Statement};
use crate::transform::activity::Activity;
use crate::tuning::Tuning;

/// A mark of a cell: the outputs depend on it.
const LIVE: u8 = 1;
/// A mark of a cell: the matrix needs its row.
const NEEDED: u8 = 2;
/// A mark of a cell: its row is needed more than once.
const SHARED: u8 = 4;
/// The row of a sum that is still a list of terms.
const OPEN: Row = [u32::MAX; 2];

/// Where one loop's local derivatives of one order are stored.
pub(super) struct Block {
    pub(super) of: LoopId,
    pub(super) order: Order,
    pub(super) start: usize,
    /// The distance between its planes.
    pub(super) pitch: usize,
}

pub(super) struct Elimination {
    pub(super) blocks: Vec<Block>,
    pub(super) products: Products,
    pub(super) pattern: Pattern,
}

/// Numbers the cells of the active buffers, those of the first input first.
struct Numbering {
    firsts: Vec<usize>,
    len: usize,
}

impl Numbering {
    fn new(program: &Program, activity: &Activity) -> Self {
        let mut numbering = Self { firsts: vec![0; program.buffers.len()], len: 0 };
        for buffer in activity.with_derivatives(program, &[0]) {
            numbering.firsts[buffer as usize] = numbering.len;
            numbering.len += program.buffer(buffer).len;
        }
        numbering
    }

    #[inline(always)]
    fn of(&self, access: &Access, trip: usize) -> usize {
        self.firsts[access.buffer as usize] + access.at(trip)
    }
}

/// One trip of a loop.
#[derive(Clone, Copy)]
struct Trip<'a> {
    numbering: &'a Numbering,
    looped: &'a Loop,
    index: usize,
}

impl Trip<'_> {
    #[inline(always)]
    fn read(&self, read: usize) -> usize {
        self.numbering.of(&self.looped.reads[read], self.index)
    }

    #[inline(always)]
    fn written(&self, write: usize) -> usize {
        self.numbering.of(&self.looped.writes[write].access, self.index)
    }

    #[inline(always)]
    fn is_live(&self, marks: &[u8], curvature: &Partial) -> bool {
        curvature.writes.iter().any(|&write| marks[self.written(write as usize)] & LIVE != 0)
    }
}

/// The loop of a statement, and its trips in the order in which they run.
fn trips<'a>(
    program: &'a Program,
    numbering: &'a Numbering,
    statement: &Statement,
) -> (usize, impl DoubleEndedIterator<Item = Trip<'a>> + use<'a>) {
    let Statement::Trips(id, range) = statement.clone() else { unreachable!("a kernel is not assembled") };
    let looped = program.looped(id);
    let mirror = range.start + range.end - 1;
    let indices = range.map(move |trip| if looped.is_reversed { mirror - trip } else { trip });
    (id as usize, indices.map(move |index| Trip { numbering, looped, index: index as usize }))
}

/// Which local derivatives of a loop the matrix reads.
#[derive(Clone, Copy, Default)]
struct Uses {
    slopes: bool,
    curvatures: bool,
}

/// Follows the marks of the outputs back to the inputs.
fn mark(program: &Program, numbering: &Numbering, locals: &[Rc<Locals>], marks: &mut [u8]) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); program.loops.len()];
    for statement in program.statements.iter().rev() {
        let (id, trips) = trips(program, numbering, statement);
        let uses = &mut uses[id];
        for trip in trips.rev() {
            for &Partial { at: [write, read], .. } in &locals[id].slopes.partials {
                let mark = marks[trip.written(write)] & !SHARED;
                let earlier = &mut marks[trip.read(read)];
                *earlier |= mark | if *earlier & mark & NEEDED != 0 { SHARED } else { 0 };
                uses.slopes |= mark & NEEDED != 0;
            }
            for curvature in &locals[id].curvatures.partials {
                if trip.is_live(marks, curvature) {
                    curvature.at.iter().for_each(|&read| marks[trip.read(read)] |= NEEDED | SHARED);
                    uses.curvatures = true;
                }
            }
        }
    }
    uses
}

/// The slot of one entry of a local derivative, for each trip of a loop.
#[derive(Clone, Copy)]
struct Slots {
    first: Slot,
    step: Slot,
}

impl Slots {
    #[inline(always)]
    fn of(self, trip: Trip<'_>) -> Slot {
        self.first + self.step * trip.index as Slot
    }
}

struct Eliminator {
    marks: Vec<u8>,
    long_row: usize,
    writer: Writer,
    blocks: Vec<Block>,
    rows: Rows,
    row_of: Vec<Row>,
    /// The rows of the terms of each open sum.
    terms: FxHashMap<usize, Vec<Entry>>,
    /// The terms of the Hessian's lower triangle.
    curved: Vec<[u32; 4]>,
}

/// It is an error if more than `room` numbers would have to be kept.
pub(super) fn eliminate(
    program: &Program,
    activity: &Activity,
    locals: &[Rc<Locals>],
    order: Order,
    room: usize,
) -> Result<Elimination, Error> {
    let numbering = Numbering::new(program, activity);
    let inputs = program.buffer(program.inputs[0]).len;
    let outputs = inputs..inputs + program.buffer(program.outputs[0]).len;
    let mut marks = limits::zeroed(OPERATION, numbering.len)?;
    marks[outputs.clone()].fill(if order == Order::First { NEEDED } else { LIVE });
    let uses = mark(program, &numbering, locals, &mut marks);
    let mut this = Eliminator {
        marks,
        long_row: Tuning::current().long_row,
        writer: Writer::new(program.width, room),
        blocks: Vec::new(),
        rows: Rows::new(inputs)?,
        row_of: limits::zeroed(OPERATION, numbering.len)?,
        terms: FxHashMap::default(),
        curved: Vec::new(),
    };
    this.row_of.iter_mut().zip(0..inputs as u32).for_each(|(row, input)| *row = [input, input + 1]);
    let mut slots = Vec::with_capacity(uses.len());
    for ((id, locals), uses) in (0..).zip(locals).zip(uses) {
        let mut lay_out = |order: Order, is_used: bool| match is_used {
            true => this.lay_out(id, program.looped(id), order, locals.of(order)),
            false => Ok(Vec::new()),
        };
        slots.push([lay_out(Order::First, uses.slopes)?, lay_out(Order::Second, uses.curvatures)?]);
    }
    for statement in &program.statements {
        let (id, trips) = trips(program, &numbering, statement);
        let [slopes, curvatures] = &slots[id];
        for trip in trips.take_while(|_| slopes.len() + curvatures.len() > 0) {
            this.curve(trip, &locals[id].curvatures.partials, curvatures)?;
            this.chain(trip, &locals[id].slopes.partials, slopes)?;
        }
    }
    let (pattern, entries) = match order {
        Order::First => {
            outputs.clone().try_for_each(|cell| this.row(cell).map(drop))?;
            this.rows.matrix(&this.row_of[outputs])?
        }
        Order::Second => this.rows.symmetric(&mut this.writer, this.curved)?,
    };
    Ok(Elimination { blocks: this.blocks, products: this.writer.finish(entries), pattern })
}

impl Eliminator {
    /// Makes room for a loop's local derivatives of one order, and returns the slots of each.
    fn lay_out(
        &mut self,
        of: LoopId,
        looped: &Loop,
        order: Order,
        local: &Local,
    ) -> Result<Vec<Slots>, Error> {
        let pitch = crate::program::padded(looped.trips as usize);
        let start = self.writer.block(local.planes().saturating_mul(pitch))?;
        self.blocks.extend((local.planes() > 0).then_some(Block { of, order, start, pitch }));
        let slots = local.partials.iter().map(|partial| match partial.value {
            Value::Constant(value) => Slots { first: self.writer.constant(value), step: 0 },
            Value::Stored(plane) => Slots { first: (start + plane * pitch) as Slot, step: 1 },
        });
        Ok(slots.collect())
    }

    /// The row of a cell. A sum is complete once it is read. No row may be open.
    #[inline(always)]
    fn row(&mut self, cell: usize) -> Result<Row, Error> {
        if self.row_of[cell] == OPEN {
            for (input, slot) in self.terms.remove(&cell).unwrap_or_default() {
                self.rows.add(&mut self.writer, input, ONE, slot)?;
            }
            self.row_of[cell] = self.rows.close();
        }
        Ok(self.row_of[cell])
    }

    fn may_hand_on(&self, cell: usize) -> bool {
        let row = self.row_of[cell];
        self.marks[cell] & SHARED == 0 && (row == OPEN || span(row).len() >= self.long_row)
    }

    /// Makes the row of `from`, which nothing else needs, the first terms of `to`.
    fn hand_on(&mut self, from: usize, to: usize) {
        let terms = match self.row_of[from] {
            OPEN => self.terms.remove(&from).unwrap_or_default(),
            row => self.rows.entries[span(row)].to_vec(),
        };
        self.terms.insert(to, terms);
    }

    /// Gives the cells that a trip writes their rows, or those of their terms.
    fn chain(&mut self, trip: Trip<'_>, slopes: &[Partial], mut slots: &[Slots]) -> Result<(), Error> {
        for partials in slopes[..slots.len()].chunk_by(|a, b| a.at[0] == b.at[0]) {
            let own = slots.split_off(..partials.len()).expect("one for each");
            let write = partials[0].at[0];
            let cell = trip.written(write);
            if self.marks[cell] & NEEDED == 0 {
                continue;
            }
            let is_set = trip.looped.writes[write].effect == Effect::Set;
            if is_set && partials.len() == 1 && own[0].first == ONE {
                self.row_of[cell] = self.row(trip.read(partials[0].at[1]))?;
                continue;
            }
            let is_partial_sum =
                |&at: &usize| own[at].first == ONE && self.may_hand_on(trip.read(partials[at].at[1]));
            let partial_sum = (0..partials.len()).find(is_partial_sum).filter(|_| is_set);
            let others = || (0..partials.len()).filter(|&at| Some(at) != partial_sum);
            if !self.terms.is_empty() {
                others().try_for_each(|at| self.row(trip.read(partials[at].at[1])).map(drop))?;
            }
            for at in others() {
                self.rows.add_row(
                    &mut self.writer,
                    own[at].of(trip),
                    self.row_of[trip.read(partials[at].at[1])],
                )?;
            }
            if let Some(at) = partial_sum {
                self.hand_on(trip.read(partials[at].at[1]), cell);
            }
            if is_set && partial_sum.is_none() {
                self.row_of[cell] = self.rows.close();
            } else {
                let terms = self.terms.entry(cell).or_default();
                self.rows.drain().try_for_each(|entry| push(terms, entry))?;
                self.row_of[cell] = OPEN;
            }
        }
        Ok(())
    }

    /// Adds a trip's terms to the Hessian.
    fn curve(&mut self, trip: Trip<'_>, curvatures: &[Partial], slots: &[Slots]) -> Result<(), Error> {
        for (partial, slots) in curvatures.iter().zip(slots) {
            if !trip.is_live(&self.marks, partial) {
                continue;
            }
            let rows = [self.row(trip.read(partial.at[0]))?, self.row(trip.read(partial.at[1]))?];
            let [left, right] = rows.map(|row| &self.rows.entries[span(row)]);
            let is_diagonal = partial.at[0] == partial.at[1];
            for (count, &(p, slope)) in (1..).zip(left).take_while(|_| !right.is_empty()) {
                let scaled = self.writer.multiply_add(slots.of(trip), slope, ZERO)?;
                for &(q, other) in if is_diagonal { &right[..count] } else { right } {
                    // Off its own diagonal, a local entry stands for its mirror image too.
                    for _ in 0..1 + usize::from(p == q && !is_diagonal) {
                        self.writer.push(&mut self.curved, [p.max(q), p.min(q), scaled, other])?;
                    }
                }
            }
        }
        Ok(())
    }
}
