//! Translates a program for the accumulator machine.
//!
//! The accumulator is a block of rows in vector registers. An instruction combines it with a slot or with a
//! number that all rows share, so a chain of operations costs one load each and a single store.

use dualtape_core::table::{Binary, Unary};
use rustc_hash::FxHashMap;

use super::table::TILE;
use crate::graph::{Buffer, Graph, Id, Negated, Op, Place, Test};

/// An index into the slots.
pub(super) type Slot = u32;
pub(super) const NO_SLOT: Slot = Slot::MAX;
/// An index into the hoisted values, which the constants follow.
pub(super) type Uniform = u32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Instruction {
    Load(Slot),
    Add(Slot),
    Sub(Slot),
    SubFrom(Slot),
    Mul(Slot),
    Div(Slot),
    DivInto(Slot),
    LoadUniform(Uniform),
    AddUniform(Uniform),
    SubUniform(Uniform),
    SubFromUniform(Uniform),
    MulUniform(Uniform),
    DivUniform(Uniform),
    DivIntoUniform(Uniform),
    Product(Slot, Slot),
    AddProduct(Slot, Slot),
    SubProduct(Slot, Slot),
    Scaled(Slot, Uniform),
    AddScaled(Slot, Uniform),
    SubScaled(Slot, Uniform),
    Neg,
    Square,
    Sqrt,
    /// Adds the accumulator's rows to a total.
    Total(u32),
    /// Notes whether the accumulator is finite.
    Watch,
    /// Runs an entry of [`Assembly::steps`], and leaves nothing in the accumulator.
    Step(u32),
}

/// Work on whole slots in memory.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// Moves a number of neighbouring columns, from a place on.
    Read(Place, [Slot; TILE], u8),
    Write(Place, [Slot; TILE], u8),
    Unary(Unary, [Slot; 2]),
    Binary(Binary, [Slot; 3]),
    Fused([Slot; 4]),
    Guard(Test, bool, [Slot; 2]),
}

#[derive(Default)]
pub(super) struct Assembly {
    /// Each with the slot that the accumulator is then stored in, or [`NO_SLOT`].
    pub(super) instructions: Vec<(Instruction, Slot)>,
    pub(super) steps: Vec<Step>,
    pub(super) constants: Vec<f64>,
    pub(super) slots: usize,
    pub(super) totals: usize,
}

#[derive(Clone, Copy)]
enum Operand {
    Slot(Slot),
    Uniform(Uniform),
}

struct Assembler<'a> {
    program: &'a Graph,
    out: Assembly,
    /// For each value, its uses that are still to come, and where it is in memory.
    remaining: Vec<u32>,
    homes: Vec<Option<Operand>>,
    accumulator: Option<Id>,
    free: Vec<Slot>,
    /// The value of each input, and of each output that has been computed.
    values: FxHashMap<Place, Id>,
}

/// `lens` gives the length of each buffer.
pub(super) fn assemble(program: &Graph, lens: [usize; 7], hoisted: usize, sums_values: bool) -> Assembly {
    let remaining = program.uses();
    let mut watched = program.watched(Buffer::is_derivative);
    let load = |id| if let Op::Load(place) = program.op(id) { Some((place, id)) } else { None };
    let homes = vec![None; program.ops.len()];
    let mut a = Assembler {
        program,
        out: Assembly::default(),
        remaining,
        homes,
        accumulator: None,
        free: Vec::new(),
        values: program.ids().filter_map(load).collect(),
    };
    for id in program.ids() {
        match program.op(id) {
            Op::Constant(bits) => {
                a.homes[id as usize] = Some(Operand::Uniform((hoisted + a.out.constants.len()) as u32));
                a.out.constants.push(f64::from_bits(bits));
            }
            Op::Load(Place { buffer: Buffer::Shared, index }) => {
                a.homes[id as usize] = Some(Operand::Uniform(index))
            }
            Op::Load(_) => {}
            Op::Store(place, value)
                if place.buffer == Buffer::Second || sums_values && place.buffer == Buffer::Value =>
            {
                a.out.totals = a.out.totals.max(place.index as usize + 1);
                a.inspect(value, Instruction::Total(place.index));
            }
            Op::Store(place, value) => {
                if std::mem::take(&mut watched[value as usize]) {
                    a.remaining[value as usize] += 1;
                    a.inspect(value, Instruction::Watch);
                }
                a.write(place, value, lens[place.buffer as usize]);
            }
            Op::Guard(test, answer, x, y) => {
                a.step(&[x, y], None, |s| Step::Guard(test, answer, [s[0], s[1]]))
            }
            Op::Unary(Unary::Neg, x) => a.in_place(id, x, 1, Instruction::Neg),
            Op::Unary(Unary::Sqrt, x) => a.in_place(id, x, 1, Instruction::Sqrt),
            Op::Unary(op, x) => a.step(&[x], Some(id), |s| Step::Unary(op, [s[0], s[1]])),
            Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), x, y) => {
                a.arithmetic(id, op, x, y)
            }
            Op::Binary(op, x, y) => a.step(&[x, y], Some(id), |s| Step::Binary(op, [s[0], s[1], s[2]])),
            Op::MulAdd(negated, operands) => a.mul_add(id, negated, operands),
            Op::Fused(operands) => a.step(&operands, Some(id), |s| Step::Fused([s[0], s[1], s[2], s[3]])),
            op @ (Op::Watch(_) | Op::Kernel(_) | Op::Result(..) | Op::SinCos(..)) => {
                unreachable!("{op:?} in the body of a batch")
            }
        }
    }
    a.out
}

/// The places that move together with `place`, if its buffer has them all.
fn tile(place: Place) -> [Place; TILE] {
    std::array::from_fn(|offset| place.buffer.at(place.index as usize / TILE * TILE + offset))
}

impl Assembler<'_> {
    fn emit(&mut self, instruction: Instruction) {
        self.out.instructions.push((instruction, NO_SLOT));
    }

    fn emit_step(&mut self, step: Step) {
        self.save_accumulator(0);
        self.accumulator = None;
        self.emit(Instruction::Step(self.out.steps.len() as u32));
        self.out.steps.push(step);
    }

    /// The most recently freed slot, which is the likeliest to be in cache.
    fn new_slot(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| {
            self.out.slots += 1;
            self.out.slots as Slot - 1
        })
    }

    fn store_accumulator(&mut self) -> Slot {
        let slot = self.new_slot();
        match self.out.instructions.last_mut().expect("something filled the accumulator") {
            (_, target) if *target == NO_SLOT => *target = slot,
            &mut (_, stored) => self.out.instructions.push((Instruction::Load(stored), slot)),
        }
        slot
    }

    /// Stores the accumulator if it has more uses than the next instruction makes.
    fn save_accumulator(&mut self, imminent_uses: u32) {
        if let Some(id) = self.accumulator
            && self.remaining[id as usize] > imminent_uses
            && self.homes[id as usize].is_none()
        {
            self.homes[id as usize] = Some(Operand::Slot(self.store_accumulator()));
        }
    }

    /// Brings an input from the caller's rows on its first use. The accumulator may be lost.
    fn read_inputs(&mut self, operands: &[Id]) {
        for &id in operands {
            if let (Op::Load(place), None) = (self.program.op(id), self.homes[id as usize]) {
                let (first, ids) = self.whole_tile(place).unwrap_or((place, vec![id]));
                let mut slots = [0; TILE];
                for (slot, &id) in slots.iter_mut().zip(&ids) {
                    *slot = self.new_slot();
                    self.homes[id as usize] = Some(Operand::Slot(*slot));
                }
                self.emit_step(Step::Read(first, slots, ids.len() as u8));
            }
        }
    }

    /// The first place and the values of the tile around `place`, if all of them are known.
    fn whole_tile(&self, place: Place) -> Option<(Place, Vec<Id>)> {
        let places = tile(place);
        Some((places[0], places.iter().map(|place| self.values.get(place).copied()).collect::<Option<_>>()?))
    }

    /// An output of a buffer of `len` entries waits for the rest of its tile.
    fn write(&mut self, place: Place, value: Id, len: usize) {
        self.values.insert(place, value);
        let is_alone = tile(place)[TILE - 1].index as usize >= len;
        if let Some((first, ids)) = if is_alone { Some((place, vec![value])) } else { self.whole_tile(place) }
        {
            let padded = |slots: &[Slot]| std::array::from_fn(|index| slots[index % slots.len()]);
            self.step(&ids, None, |slots| Step::Write(first, padded(slots), ids.len() as u8));
        }
    }

    fn home(&self, id: Id) -> Operand {
        self.homes[id as usize].expect("a live value is in the accumulator or in memory")
    }

    fn release(&mut self, id: Id) {
        self.remaining[id as usize] -= 1;
        if let (0, Some(Operand::Slot(slot))) = (self.remaining[id as usize], self.homes[id as usize]) {
            self.free.push(slot);
        }
    }

    fn load(&mut self, id: Id) {
        if self.accumulator != Some(id) {
            self.save_accumulator(0);
            self.emit(match self.home(id) {
                Operand::Slot(slot) => Instruction::Load(slot),
                Operand::Uniform(index) => Instruction::LoadUniform(index),
            });
            self.accumulator = Some(id);
        }
    }

    /// An instruction that reads the accumulator and leaves it unchanged.
    fn inspect(&mut self, value: Id, instruction: Instruction) {
        self.read_inputs(&[value]);
        self.load(value);
        self.emit(instruction);
        self.release(value);
    }

    /// An instruction that turns `operand`, which it uses `uses` times, into `result`.
    fn in_place(&mut self, result: Id, operand: Id, uses: u32, instruction: Instruction) {
        self.read_inputs(&[operand]);
        self.load(operand);
        self.save_accumulator(uses);
        self.emit(instruction);
        (0..uses).for_each(|_| self.release(operand));
        self.accumulator = Some(result);
    }

    fn arithmetic(&mut self, result: Id, op: Binary, x: Id, y: Id) {
        if op == Binary::Mul && x == y {
            return self.in_place(result, x, 2, Instruction::Square);
        }
        self.read_inputs(&[x, y]);
        let reversed = self.accumulator == Some(y);
        let (held, other) = if reversed { (y, x) } else { (x, y) };
        if op == Binary::Mul && self.accumulator != Some(held) {
            self.save_accumulator(0);
            self.product([x, y], Instruction::Product, Instruction::Scaled);
        } else {
            self.load(held);
            self.save_accumulator(1);
            self.combine(op, reversed, other);
            self.release(held);
        }
        self.accumulator = Some(result);
    }

    /// Combines the accumulator with a value in memory, which comes first if `reversed`.
    fn combine(&mut self, op: Binary, reversed: bool, other: Id) {
        use Instruction as I;
        type With<Operand> = fn(Operand) -> I;
        let (with_slot, with_uniform): (With<Slot>, With<Uniform>) = match (op, reversed) {
            (Binary::Add, _) => (I::Add, I::AddUniform),
            (Binary::Mul, _) => (I::Mul, I::MulUniform),
            (Binary::Sub, false) => (I::Sub, I::SubUniform),
            (Binary::Sub, true) => (I::SubFrom, I::SubFromUniform),
            (_, false) => (I::Div, I::DivUniform),
            (_, true) => (I::DivInto, I::DivIntoUniform),
        };
        self.emit(match self.home(other) {
            Operand::Slot(slot) => with_slot(slot),
            Operand::Uniform(index) => with_uniform(index),
        });
        self.release(other);
    }

    fn product(
        &mut self,
        factors: [Id; 2],
        of_slots: fn(Slot, Slot) -> Instruction,
        scaled: fn(Slot, Uniform) -> Instruction,
    ) {
        self.emit(match factors.map(|factor| self.home(factor)) {
            [Operand::Slot(a), Operand::Slot(b)] => of_slots(a, b),
            [Operand::Slot(a), Operand::Uniform(b)] | [Operand::Uniform(b), Operand::Slot(a)] => scaled(a, b),
            [Operand::Uniform(_), Operand::Uniform(_)] => unreachable!("such a product is hoisted"),
        });
        factors.into_iter().for_each(|factor| self.release(factor));
    }

    fn mul_add(&mut self, result: Id, negated: Negated, [x, y, addend]: [Id; 3]) {
        self.read_inputs(&[x, y, addend]);
        if self.accumulator == Some(addend) && negated != Negated::Addend {
            self.save_accumulator(1);
            match negated {
                Negated::Product => self.product([x, y], Instruction::SubProduct, Instruction::SubScaled),
                _ => self.product([x, y], Instruction::AddProduct, Instruction::AddScaled),
            }
            self.release(addend);
            self.accumulator = Some(result);
        } else {
            // The product passes through the accumulator under the result's name.
            self.arithmetic(result, Binary::Mul, x, y);
            let op = if negated == Negated::Neither { Binary::Add } else { Binary::Sub };
            self.combine(op, negated == Negated::Product, addend);
        }
    }

    /// A step that takes the slots of `operands` and then, if it has a result, a distinct one for that.
    fn step(&mut self, operands: &[Id], result: Option<Id>, make: impl FnOnce(&[Slot]) -> Step) {
        self.read_inputs(operands);
        self.save_accumulator(0);
        let (mut slots, mut temporary) = (Vec::new(), Vec::new());
        for &id in operands {
            slots.push(match self.home(id) {
                Operand::Slot(slot) => slot,
                Operand::Uniform(_) => {
                    self.load(id);
                    temporary.push(self.store_accumulator());
                    temporary[temporary.len() - 1]
                }
            });
        }
        if let Some(result) = result {
            let slot = self.new_slot();
            self.homes[result as usize] = Some(Operand::Slot(slot));
            slots.push(slot);
        }
        self.emit_step(make(&slots));
        operands.iter().for_each(|&id| self.release(id));
        self.free.extend(temporary);
    }
}
