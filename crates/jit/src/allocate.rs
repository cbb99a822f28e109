//! Decides which values stay in registers.
//!
//! The whole program is known, so the value whose next use is furthest is the one to evict. Cranelift
//! then sees only short live ranges, which keeps its time linear and lets a program be cut anywhere.

use dualtape_ir::graph::{Buffer, Graph, Id, Op, Place};

pub(crate) enum Move {
    /// Brings a value into a register.
    Fetch(Id, Place),
    /// Saves a value that is in a register.
    Spill(Id, Place),
    /// Runs an operation whose operands are in registers.
    Run(Id, Op),
    /// Ends a piece of machine code; no value is in a register.
    Cut,
    /// Runs a kernel between two pieces.
    Kernel(u32),
}

#[derive(Default)]
pub(crate) struct Allocation {
    pub(crate) moves: Vec<Move>,
    pub(crate) constants: Vec<f64>,
    /// The length of the scratch buffer.
    pub(crate) scratch: usize,
}

/// The moves in one piece. Cranelift is quickest on functions of about this size.
const PIECE: usize = 2000;

struct Allocator {
    out: Allocation,
    capacity: usize,
    /// The values in registers.
    held: Vec<Id>,
    /// For each value, where a copy of it is in memory.
    homes: Vec<Option<Place>>,
    /// For each value, the next operation that uses it.
    next_use: Vec<Id>,
    free_slots: Vec<Place>,
}

const NEVER: Id = Id::MAX;

/// Allocates `registers` registers, all of which are lost in an operation that `calls`.
pub(crate) fn allocate(program: &Graph, registers: usize, calls: impl Fn(Op) -> bool) -> Allocation {
    let operands = |id: Id| match program.op(id) {
        Op::Kernel(_) | Op::Result(..) => Default::default(),
        _ => program.operands(id),
    };
    // Going backwards stacks up, for each operand in turn, the use that follows this one.
    let (mut next_use, mut later_uses) = (vec![NEVER; program.ops.len()], Vec::new());
    for id in program.ids().rev() {
        let operands = operands(id);
        later_uses.extend(operands.iter().rev().map(|&operand| next_use[operand as usize]));
        operands.into_iter().for_each(|operand| next_use[operand as usize] = id);
    }
    let mut allocator = Allocator {
        out: Allocation { scratch: program.staged, ..Default::default() },
        capacity: registers,
        held: Vec::new(),
        homes: vec![None; program.ops.len()],
        next_use,
        free_slots: Vec::new(),
    };
    let mut piece_start = 0;
    for id in program.ids() {
        let op = program.op(id);
        if let Some(home) = allocator.original_home(op) {
            allocator.homes[id as usize] = Some(home);
            continue;
        }
        if matches!(op, Op::Kernel(_)) || allocator.out.moves.len() - piece_start > PIECE {
            allocator.shrink_to(0, &[]);
            allocator.out.moves.push(Move::Cut);
            piece_start = allocator.out.moves.len();
        }
        if let Op::Kernel(index) = op {
            allocator.out.moves.push(Move::Kernel(index));
            continue;
        }
        let operands = operands(id);
        allocator.fetch(&operands);
        for &operand in &operands {
            allocator.next_use[operand as usize] = later_uses.pop().expect("one for each operand");
        }
        allocator.release_dead(&operands, program.staged);
        let defines = allocator.next_use[id as usize] != NEVER;
        allocator.shrink_to(if calls(op) { 0 } else { registers - usize::from(defines) }, &[]);
        let is_free = |id: Id| !allocator.held.contains(&id);
        let op = match op {
            // The instruction overwrites its first factor, which would have to be copied if it stays.
            Op::MulAdd(negated, [a, b, c]) if is_free(b) && !is_free(a) => Op::MulAdd(negated, [b, a, c]),
            op => op,
        };
        allocator.out.moves.push(Move::Run(id, op));
        allocator.held.extend(defines.then_some(id));
        match op {
            Op::Store(place, value) if place.buffer != Buffer::Scratch => {
                allocator.homes[value as usize].get_or_insert(place);
            }
            _ => {}
        }
    }
    allocator.out.moves.push(Move::Cut);
    allocator.out
}

impl Allocator {
    /// Where the value is, if it starts out in memory.
    fn original_home(&mut self, op: Op) -> Option<Place> {
        match op {
            Op::Load(place) => Some(place),
            Op::Result(_, index) => Some(Buffer::Scratch.at(index as usize)),
            Op::Constant(bits) => {
                self.out.constants.push(f64::from_bits(bits));
                Some(Buffer::Constants.at(self.out.constants.len() - 1))
            }
            _ => None,
        }
    }

    fn fetch(&mut self, operands: &[Id]) {
        let missing = operands.iter().filter(|operand| !self.held.contains(operand)).count();
        // Spills come first: only a load just before its use can become a memory operand.
        self.shrink_to(self.capacity - missing, operands);
        for &operand in operands {
            if !self.held.contains(&operand) {
                let home = self.homes[operand as usize].expect("a value is held or saved");
                self.out.moves.push(Move::Fetch(operand, home));
                self.held.push(operand);
            }
        }
    }

    fn release_dead(&mut self, operands: &[Id], staged: usize) {
        self.held.retain(|&id| self.next_use[id as usize] != NEVER);
        for &id in operands.iter().filter(|&&id| self.next_use[id as usize] == NEVER) {
            let is_slot = |home: &Place| home.buffer == Buffer::Scratch && home.index as usize >= staged;
            self.free_slots.extend(self.homes[id as usize].take().filter(is_slot));
        }
    }

    fn shrink_to(&mut self, count: usize, pinned: &[Id]) {
        while self.held.len() > count {
            let candidates = self.held.iter().enumerate().filter(|(_, id)| !pinned.contains(id));
            let furthest = candidates.max_by_key(|&(_, &id)| self.next_use[id as usize]);
            let id = self.held.swap_remove(furthest.expect("more registers than operands").0);
            if self.homes[id as usize].is_none() {
                let slot = self.free_slots.pop().unwrap_or_else(|| {
                    self.out.scratch += 1;
                    Buffer::Scratch.at(self.out.scratch - 1)
                });
                self.homes[id as usize] = Some(slot);
                self.out.moves.push(Move::Spill(id, slot));
            }
        }
    }
}
