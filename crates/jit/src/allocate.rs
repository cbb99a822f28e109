//! Assigns registers and has a target encode the instructions, in one pass.
//!
//! The whole program is known, so the value whose next use is furthest is the one to evict.

use dualtape_ir::graph::Id;
use dualtape_ir::native::{Access, Spread};

use crate::lower::Low;
use crate::residents::Resident;
use crate::target::{Arithmetic, Format, Operand, Register, Target};

const NEVER: Id = Id::MAX;
/// A value in memory that is used again this soon is worth a register.
const SOON: Id = 16;

/// The vectors behind one pointer that take the values for which no register is left.
pub(crate) struct Spills {
    pub(crate) pointer: u32,
    pub(crate) first: usize,
    /// The end of those that have been used.
    pub(crate) end: usize,
}

#[derive(Clone, Copy)]
struct Value {
    register: Option<Register>,
    /// Where a copy is in memory.
    home: Option<Access>,
    is_spilled: bool,
    next_use: Id,
}

struct Allocator<'a, T> {
    target: &'a mut T,
    program: &'a [Low],
    format: Format,
    has_idle_lanes: bool,
    residents: &'a [Resident],
    values: Vec<Value>,
    /// The values that are in registers.
    held: Vec<Id>,
    free: Vec<Register>,
    spills: &'a mut Spills,
    next_slot: usize,
    free_slots: Vec<Access>,
}

/// Encodes `program`. `at_kernel` is called where a kernel runs, with no value in a register.
pub(crate) fn encode<T: Target>(
    target: &mut T,
    program: &[Low],
    format: Format,
    has_idle_lanes: bool,
    residents: &[Resident],
    spills: &mut Spills,
    mut at_kernel: impl FnMut(&mut T, u32),
) {
    let unused = Value { register: None, home: None, is_spilled: false, next_use: NEVER };
    // Going backwards stacks up, for each operand in turn, the use that follows this one.
    let (mut values, mut later_uses) = (vec![unused; program.len()], Vec::new());
    for (id, low) in program.iter().enumerate().rev() {
        if low.has_effect() || values[id].next_use != NEVER {
            later_uses.extend(low.operands().iter().map(|&operand| values[operand as usize].next_use));
            low.operands().iter().for_each(|&operand| values[operand as usize].next_use = id as Id);
        }
    }
    let (mut free, next_slot) = (target.registers(), spills.first);
    free.retain(|&register| residents.iter().all(|it| it.register != register));
    free.reverse();
    let (held, free_slots) = Default::default();
    let mut allocator =
        Allocator { target, program, format, has_idle_lanes, residents, values, held, free, spills, next_slot, free_slots };
    for (id, &low) in (0..).zip(program) {
        match low {
            _ if !low.has_effect() && allocator.values[id as usize].next_use == NEVER => {}
            Low::Load(access) => allocator.values[id as usize].home = Some(access),
            Low::Kernel(index) => {
                allocator.vacate();
                at_kernel(allocator.target, index);
            }
            _ => {
                for (&operand, next_use) in
                    low.operands().iter().zip(later_uses.drain(later_uses.len() - low.operands().len()..))
                {
                    allocator.values[operand as usize].next_use = next_use;
                }
                allocator.run(id, low);
            }
        }
    }
}

impl<T: Target> Allocator<'_, T> {
    fn is_masked(&self, access: Access) -> bool {
        self.has_idle_lanes && access.word.is_some() && access.spread == Spread::Consecutive
    }

    fn resident(&self, access: Access) -> Option<Register> {
        self.residents.iter().find(|it| it.access == access).map(|it| it.register)
    }

    /// Whether an instruction can read the value where it is, and should.
    fn folds(&self, value: Id, now: Id) -> bool {
        let Value { register: None, home: Some(home), next_use, .. } = self.values[value as usize] else {
            return false;
        };
        let is_whole = self.format.lanes == 1 || home.spread == Spread::Consecutive && !self.is_masked(home);
        T::FOLDS && is_whole && next_use - now > SOON && self.resident(home).is_none()
    }

    fn evict(&mut self, position: usize) -> Register {
        let value = &mut self.values[self.held.swap_remove(position) as usize];
        let register = value.register.take().expect("a held value has a register");
        if value.home.is_none() {
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                self.next_slot += 1;
                self.spills.end = self.spills.end.max(self.next_slot);
                self.format.vector(self.spills.pointer, self.next_slot - 1)
            });
            (value.home, value.is_spilled) = (Some(slot), true);
            self.target.store(slot, register, false);
        }
        register
    }

    fn vacate(&mut self) {
        while !self.held.is_empty() {
            let register = self.evict(0);
            self.free.push(register);
        }
    }

    /// Gives `value` a register that none of `pinned` has.
    fn assign(&mut self, value: Id, pinned: &[Id]) -> Register {
        let register = self.free.pop().unwrap_or_else(|| {
            let candidates = (0..self.held.len()).filter(|&position| !pinned.contains(&self.held[position]));
            let furthest = candidates.max_by_key(|&position| self.values[self.held[position] as usize].next_use);
            self.evict(furthest.expect("more registers than operands"))
        });
        self.held.push(value);
        *self.values[value as usize].register.insert(register)
    }

    fn fetch(&mut self, value: Id, pinned: &[Id]) -> Register {
        if let Some(register) = self.values[value as usize].register {
            return register;
        }
        let home = self.values[value as usize].home.expect("a value is held or saved");
        if let Some(register) = self.resident(home) {
            return register;
        }
        let (register, masked) = (self.assign(value, pinned), self.is_masked(home));
        self.target.load(register, home, masked);
        // Saving these is cheaper than reading them again.
        if masked || home.spread == Spread::Listed {
            self.values[value as usize].home = None;
        }
        register
    }

    fn operand(&mut self, value: Id, folded: bool, pinned: &[Id]) -> Operand {
        match self.values[value as usize].home {
            Some(home) if folded => Operand::Memory(home),
            _ => Operand::Register(self.fetch(value, pinned)),
        }
    }

    fn release(&mut self, operands: &[Id]) {
        for &id in operands {
            let value = &mut self.values[id as usize];
            if value.next_use == NEVER {
                self.free_slots.extend(value.home.take().filter(|_| value.is_spilled));
                self.free.extend(value.register.take());
                self.held.retain(|&held| held != id);
            }
        }
    }

    /// Makes a resident the home of the result that is about to replace it, if this is the last use of its old value.
    fn updated_resident(&mut self, id: Id, operands: &[Id]) -> Option<Register> {
        let &Low::Store(slot, _) = self.program.get(self.values[id as usize].next_use as usize)? else { return None };
        let is_old_value = |&operand: &Id| {
            let Value { home, next_use, .. } = self.values[operand as usize];
            home == Some(slot) && next_use == NEVER
        };
        let register = self.resident(slot).filter(|_| operands.iter().any(is_old_value))?;
        self.values[id as usize].home = Some(slot);
        Some(register)
    }

    /// The register of a result: that of the last operand that dies, if any does.
    fn result(&mut self, id: Id, operands: &[Id]) -> Register {
        if let Some(register) = self.updated_resident(id, operands) {
            self.release(operands);
            return register;
        }
        // A slot that is folded into this instruction must not be reused before it runs.
        let dies_in_register = |&operand: &Id| {
            let value = self.values[operand as usize];
            value.next_use == NEVER && value.register.is_some()
        };
        if operands.iter().any(dies_in_register) {
            self.release(operands);
            return self.assign(id, operands);
        }
        let register = self.assign(id, operands);
        self.release(operands);
        register
    }

    fn fetched<const N: usize>(&mut self, operands: [Id; N]) -> [Register; N] {
        operands.map(|operand| self.fetch(operand, &operands))
    }

    fn run(&mut self, id: Id, low: Low) {
        match low {
            Low::LiveLanes => {
                let to = self.result(id, &[]);
                self.target.live_lanes(to);
            }
            Low::Arithmetic(op, [a, b]) => {
                use Arithmetic::{Add, And, Mul, Or, Xor};
                // Bit operations read a whole vector, even for one lane.
                let may_fold = a != b && !(self.format.lanes == 1 && matches!(op, And | Or | Xor));
                let swaps = matches!(op, Add | Mul | And | Or | Xor) && self.folds(a, id) && !self.folds(b, id);
                let ids @ [a, b] = if swaps { [b, a] } else { [a, b] };
                let (a, b) = (self.fetch(a, &ids), self.operand(b, may_fold && self.folds(b, id), &ids));
                let to = self.result(id, &ids);
                self.target.arithmetic(op, to, a, b);
            }
            Low::MulAdd(negated, [a, b, c]) => {
                let ids @ [a, b, c] = if self.folds(a, id) { [b, a, c] } else { [a, b, c] };
                let a = self.fetch(a, &ids);
                let folds_factor = b != c && self.folds(b, id);
                let b = self.operand(b, folds_factor, &ids);
                let c = self.operand(c, !folds_factor && self.folds(c, id), &ids);
                let to = self.result(id, &ids);
                self.target.mul_add(negated, to, a, b, c);
            }
            Low::Simple(op, ids) => {
                let ([a], to) = (self.fetched(ids), self.result(id, &ids));
                self.target.simple(op, to, a);
            }
            Low::Compare(test, ids) => {
                let (operands, to) = (self.fetched(ids), self.result(id, &ids));
                self.target.compare(test, to, operands);
            }
            Low::Choose(test, ids) => {
                let (operands, to) = (self.fetched(ids), self.result(id, &ids));
                self.target.choose(test, to, operands);
            }
            Low::Call(callout, ids) => {
                let [a, b] = self.fetched(ids);
                self.release(&ids);
                self.vacate();
                self.pass([a, b]);
                self.target.call(callout);
                if self.values[id as usize].next_use != NEVER {
                    self.free.retain(|&register| register != 0);
                    self.free.push(0);
                    self.assign(id, &[]);
                    if self.format.lanes > 1 {
                        self.target.load(0, self.format.passage(2), false);
                    }
                }
            }
            Low::Store(access, ids) => {
                let ([from], masked) = (self.fetched(ids), self.is_masked(access));
                match self.resident(access) {
                    Some(register) => self.target.copy(register, from),
                    None => self.target.store(access, from, masked),
                }
                self.release(&ids);
            }
            Low::AddEntry(sum, term) => self.target.add_in_order(sum, &[term]),
            Low::AddInOrder(sum, turns) => {
                let format = self.format;
                let of_lane = |lane: usize| (0..turns).map(move |turn| format.lane(format.turn(turn), lane));
                self.target.add_in_order(sum, &Vec::from_iter((0..format.lanes).flat_map(of_lane)));
            }
            Low::AddLanes(access, ids) => {
                let [from] = self.fetched(ids);
                self.target.add_lanes(access, from);
                self.release(&ids);
            }
            Low::LoadPairs(access, first) => {
                let to = self.result(id, &[]);
                self.target.load_pairs(to, access, first);
            }
            Low::AddPairs(access, first, ids) => {
                let [from] = self.fetched(ids);
                self.target.add_pairs(access, first, from);
                self.release(&ids);
            }
            Low::Pick(table, ids) => {
                let [indices] = self.fetched(ids);
                self.target.store(self.format.indices(), indices, false);
                let to = self.result(id, &ids);
                self.target.load(to, table, false);
            }
            Low::Scatter(table, ids) => {
                let [terms, indices] = self.fetched(ids);
                self.target.store(self.format.indices(), indices, false);
                self.target.add_lanes(table, terms);
                self.release(&ids);
            }
            Low::Alarm(bit, ids) => {
                let [mask] = self.fetched(ids);
                self.target.alarm(bit, mask);
                self.release(&ids);
            }
            Low::Load(_) | Low::Kernel(_) => unreachable!("{low:?} has no instruction"),
        }
    }

    /// Puts a call's operands where it takes them. No register holds anything else of use.
    fn pass(&mut self, [a, mut b]: [Register; 2]) {
        if self.format.lanes > 1 {
            self.target.store(self.format.passage(0), a, false);
            self.target.store(self.format.passage(1), b, false);
            return;
        }
        if b == 0 && a != 0 {
            b = if a == 2 { 3 } else { 2 };
            self.target.copy(b, 0);
        }
        self.target.copy(0, a);
        self.target.copy(1, b);
    }
}
