//! AArch64 with NEON.

#![allow(clippy::useless_conversion, reason = "the assembler converts every register number")]

use std::marker::PhantomData;

use dualtape_ir::graph::{Negated, Test, Width};
use dualtape_ir::native::{Access, Backend, Spread, Walk};
use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};

use crate::build::InstructionSet;
use crate::target::{
    Arithmetic, CONSTANTS, Callout, Format, Held, Operand, Recent, Register, Simple, Target,
};

/// The instruction sets that this processor runs.
pub fn backends() -> Vec<&'static dyn Backend> {
    static NEON: InstructionSet<Arm> =
        InstructionSet { name: "neon", vector_bytes: 16, target: PhantomData };
    vec![&NEON]
}

/// X19 has the pointers, X20 the row, X21 the rows left and W22 the alarms. X16 and X17 hold passing values.
struct Arm {
    code: VecAssembler<Aarch64Relocation>,
    format: Format,
    constants: usize,
    recent: Recent<u8, 14>,
}

/// Two vector registers for the steps within one instruction.
const SPARE: [Register; 2] = [30, 31];

macro_rules! put {
    ($this:ident $($instructions:tt)*) => { dynasm!($this.code; .arch aarch64 $($instructions)*) };
}

/// One instruction on registers that all have the code's format.
macro_rules! in_format {
    ($this:ident, $op:ident $($register:expr),*) => {
        match ($this.format.lanes, $this.format.width) {
            (1, Width::Single) => put!($this; $op $(S($register)),*),
            (1, Width::Double) => put!($this; $op $(D($register)),*),
            _ => in_vectors!($this, $op $($register),*),
        }
    };
}

macro_rules! in_vectors {
    ($this:ident, $op:ident $($register:expr),*) => {
        match $this.format.width {
            Width::Single => put!($this; $op $(V($register).S4),*),
            Width::Double => put!($this; $op $(V($register).D2),*),
        }
    };
}

impl Arm {
    fn set(&mut self, to: u8, value: u64) {
        let [a, b, c, d] = [0, 16, 32, 48].map(|shift| u32::from((value >> shift) as u16));
        put!(self; movz X(to), a);
        if value >> 16 != 0 {
            put!(self; movk X(to), b, lsl 16);
        }
        if value >> 32 != 0 {
            put!(self; movk X(to), c, lsl 32; movk X(to), d, lsl 48);
        }
    }

    /// A register and an offset that a move of `bytes` can encode.
    fn reach(&mut self, base: u8, offset: i64, bytes: usize) -> (u8, u32) {
        match usize::try_from(offset) {
            Ok(offset) if offset % bytes == 0 && offset / bytes < 4096 => (base, offset as u32),
            _ => {
                self.set(17, offset as u64);
                put!(self; add x16, X(base), x17);
                (16, 0)
            }
        }
    }

    fn holding(&mut self, held: Held) -> u8 {
        let (register, is_new) = self.recent.find(held);
        match held {
            _ if !is_new => {}
            Held::Pointer(CONSTANTS) => self.set(register, self.constants as u64),
            Held::Pointer(index) => {
                let (base, offset) = self.reach(19, 8 * i64::from(index), 8);
                put!(self; ldr X(register), [XSP(base), offset]);
            }
            Held::Word(index) => {
                let (base, offset) = self.reach(20, 4 * i64::from(index), 4);
                put!(self; ldrsw X(register), [XSP(base), offset]);
            }
        }
        register
    }

    fn address(&mut self, access: Access, bytes: usize) -> (u8, u32) {
        let mut base = self.holding(Held::Pointer(access.pointer));
        if let Some(word) = access.word {
            let index = match self.format.computed(word) {
                Some(index) => {
                    let (scratch, offset) = self.address(index, 4);
                    put!(self; ldrsw x17, [XSP(scratch), offset]);
                    17
                }
                None => self.holding(Held::Word(word)),
            };
            let shift = self.format.width.bytes().ilog2();
            put!(self; add x16, X(base), X(index), lsl shift);
            base = 16;
        }
        self.reach(base, self.format.byte_offset(access).into(), bytes)
    }

    /// A register with the whole address, for the moves that take no offset.
    fn exact_address(&mut self, access: Access) -> u8 {
        let (base, offset) = self.address(access, 1);
        if offset == 0 {
            return base;
        }
        put!(self; add x16, XSP(base), offset);
        16
    }

    fn load_entry(&mut self, to: Register, access: Access) {
        let (base, offset) = self.address(access, self.format.width.bytes());
        match self.format.width {
            Width::Single => put!(self; ldr S(to), [XSP(base), offset]),
            Width::Double => put!(self; ldr D(to), [XSP(base), offset]),
        }
    }

    fn store_entry(&mut self, access: Access, from: Register) {
        let (base, offset) = self.address(access, self.format.width.bytes());
        match self.format.width {
            Width::Single => put!(self; str S(from), [XSP(base), offset]),
            Width::Double => put!(self; str D(from), [XSP(base), offset]),
        }
    }

    /// Moves one lane to the low end of the second spare register.
    fn extract(&mut self, from: Register, lane: usize) {
        match self.format.width {
            Width::Single => put!(self; dup S(SPARE[1]), V(from).S[lane as u32]),
            Width::Double => put!(self; dup D(SPARE[1]), V(from).D[lane as u32]),
        }
    }

    fn add_spares(&mut self) {
        match self.format.width {
            Width::Single => put!(self; fadd S(SPARE[0]), S(SPARE[0]), S(SPARE[1])),
            Width::Double => put!(self; fadd D(SPARE[0]), D(SPARE[0]), D(SPARE[1])),
        }
    }

    /// Runs `body` for the lanes of consecutive entries that are not idle. A row that ends a run may have no idle one.
    fn each_live_lane(&mut self, access: Access, mut body: impl FnMut(&mut Self, Access, usize)) {
        // Lane 0 is never idle, and loads all the registers that the others use.
        let (count, end) = (self.holding(Held::Word(0)), self.code.new_dynamic_label());
        for lane in 0..self.format.lanes {
            put!(self; cmp XSP(count), lane as u32; b.le =>end);
            body(self, self.format.lane(access, lane), lane);
        }
        put!(self; =>end);
    }

    fn load_lane(&mut self, to: Register, entry: Access, lane: usize) {
        if lane == 0 {
            return self.load_entry(to, entry);
        }
        let base = self.exact_address(entry);
        match self.format.width {
            Width::Single => put!(self; ld1 {V(to).S * 1}[lane as u32], [XSP(base)]),
            Width::Double => put!(self; ld1 {V(to).D * 1}[lane as u32], [XSP(base)]),
        }
    }

    fn store_lane(&mut self, entry: Access, from: Register, lane: usize) {
        self.extract(from, lane);
        self.store_entry(entry, SPARE[1]);
    }
}

fn register(operand: Operand) -> Register {
    let Operand::Register(register) = operand else { unreachable!("this target folds no loads") };
    register
}

impl Target for Arm {
    const FOLDS: bool = false;

    fn new(format: Format, constants: usize) -> Self {
        let recent = Recent::new(std::array::from_fn(|index| index as u8 + 2));
        Self { code: VecAssembler::new(0), format, constants, recent }
    }

    /// V8 to V15 are left alone, since the caller expects them back.
    fn registers(&self) -> Vec<Register> {
        (0..8).chain(16..SPARE[0]).collect()
    }

    fn enter(&mut self, _: bool) -> usize {
        let start = self.code.offset().0;
        put!(self
            ; stp x29, x30, [sp, -48]!; mov x29, sp; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]
            ; mov x19, x0; mov x20, x1; mov x21, x2; movz w22, 0
        );
        self.recent.forget();
        start
    }

    fn leave(&mut self, _: bool) {
        put!(self; mov w0, w22; ldp x21, x22, [sp, 32]; ldp x19, x20, [sp, 16]; ldp x29, x30, [sp], 48; ret);
    }

    // Conditional branches reach only a megabyte, so each of them skips an unconditional one.
    fn hold_pointers(&mut self, pointers: &[u32], words: usize) {
        for &pointer in self.recent.pinnable(pointers, words) {
            self.holding(Held::Pointer(pointer));
            self.recent.pin();
        }
    }

    fn each_row(&mut self, walk: Walk, body: &mut dyn FnMut(&mut Self, bool)) {
        let [top, special, next] = [(); 3].map(|()| self.code.new_dynamic_label());
        put!(self; =>top);
        self.recent.forget();
        if let Some(marker) = walk.marker {
            let count = self.holding(Held::Word(marker));
            put!(self; cmp WSP(count), walk.lanes as u32; b.eq 8; b =>special);
        }
        body(self, false);
        if walk.marker.is_some() {
            put!(self; b =>next; =>special);
            self.recent.forget();
            body(self, true);
        }
        put!(self; =>next);
        self.set(17, (4 * walk.words as i64 * if walk.backward { -1 } else { 1 }) as u64);
        put!(self; add x20, x20, x17; subs x21, x21, 1; b.eq 8; b =>top; sub x20, x20, x17);
        self.recent.forget();
    }

    fn fork(&mut self, mask: Access, arm: &mut dyn FnMut(&mut Self, bool)) {
        let [set, end] = [(); 2].map(|()| self.code.new_dynamic_label());
        self.load_entry(SPARE[0], mask);
        match self.format.width {
            Width::Single => put!(self; fcmp S(SPARE[0]), 0.0),
            Width::Double => put!(self; fcmp D(SPARE[0]), 0.0),
        }
        put!(self; b.eq 8; b =>set);
        let recent = self.recent.clone();
        arm(self, false);
        put!(self; b =>end; =>set);
        self.recent = recent;
        arm(self, true);
        put!(self; =>end);
        self.recent.forget();
    }

    fn finish(self) -> Vec<u8> {
        self.code.finalize().expect("every label is placed, and within reach")
    }

    fn copy(&mut self, to: Register, from: Register) {
        if to != from {
            put!(self; mov V(to).B16, V(from).B16);
        }
    }

    fn load(&mut self, to: Register, access: Access, masked: bool) {
        match access.spread {
            _ if self.format.lanes == 1 => self.load_entry(to, access),
            Spread::Same => match (self.exact_address(access), self.format.width) {
                (base, Width::Single) => put!(self; ld1r {V(to).S4 * 1}, [XSP(base)]),
                (base, Width::Double) => put!(self; ld1r {V(to).D2 * 1}, [XSP(base)]),
            },
            Spread::Listed => {
                (0..self.format.lanes)
                    .for_each(|lane| self.load_lane(to, self.format.lane(access, lane), lane));
            }
            Spread::Computed(_) => unreachable!("it is lowered to a list"),
            Spread::Consecutive if masked => {
                self.each_live_lane(access, |this, entry, lane| this.load_lane(to, entry, lane));
            }
            Spread::Consecutive => {
                let (base, offset) = self.address(access, 16);
                put!(self; ldr Q(to), [XSP(base), offset]);
            }
        }
    }

    fn store(&mut self, access: Access, from: Register, masked: bool) {
        if self.format.lanes == 1 {
            self.store_entry(access, from);
        } else if access.spread == Spread::Listed {
            // Backwards, so that an idle lane never overwrites the lane whose word it repeats.
            (0..self.format.lanes)
                .rev()
                .for_each(|lane| self.store_lane(self.format.lane(access, lane), from, lane));
        } else if masked {
            self.each_live_lane(access, |this, entry, lane| this.store_lane(entry, from, lane));
        } else {
            let (base, offset) = self.address(access, 16);
            put!(self; str Q(from), [XSP(base), offset]);
        }
    }

    fn load_pairs(&mut self, to: Register, access: Access, first: usize) {
        let (base, offset) = self.address(self.format.lane(access, first), 16);
        put!(self; ldr Q(to), [XSP(base), offset]);
    }

    fn add_pairs(&mut self, access: Access, first: usize, from: Register) {
        let (base, offset) = self.address(self.format.lane(access, first), 16);
        put!(self; ldr Q(SPARE[0]), [XSP(base), offset]);
        put!(self; fadd V(SPARE[0]).D2, V(SPARE[0]).D2, V(from).D2; str Q(SPARE[0]), [XSP(base), offset]);
    }

    fn add_in_order(&mut self, sum: Access, terms: &[Access]) {
        self.load_entry(SPARE[0], sum);
        for &term in terms {
            self.load_entry(SPARE[1], term);
            self.add_spares();
        }
        self.store_entry(sum, SPARE[0]);
    }

    fn add_lanes(&mut self, access: Access, from: Register) {
        let (lanes, is_listed) = (self.format.lanes, access.spread == Spread::Listed);
        for lane in 0..lanes {
            let entry = self.format.lane(access, lane);
            if is_listed || lane == 0 {
                self.load_entry(SPARE[0], entry);
            }
            self.extract(from, lane);
            self.add_spares();
            if is_listed || lane == lanes - 1 {
                self.store_entry(entry, SPARE[0]);
            }
        }
    }

    /// Reads a window on the vector of ones and the vector of zeros that the constants begin with.
    fn live_lanes(&mut self, to: Register) {
        let (base, count) = (self.holding(Held::Pointer(CONSTANTS)), self.holding(Held::Word(0)));
        let shift = self.format.width.bytes().ilog2();
        put!(self; sub x16, X(base), X(count), lsl shift; ldr Q(to), [x16, 16]);
    }

    fn arithmetic(&mut self, op: Arithmetic, to: Register, a: Register, b: Operand) {
        let b = register(b);
        match op {
            Arithmetic::Add => in_format!(self, fadd to, a, b),
            Arithmetic::Sub => in_format!(self, fsub to, a, b),
            Arithmetic::Mul => in_format!(self, fmul to, a, b),
            Arithmetic::Div => in_format!(self, fdiv to, a, b),
            Arithmetic::And => put!(self; and V(to).B16, V(a).B16, V(b).B16),
            Arithmetic::Or => put!(self; orr V(to).B16, V(a).B16, V(b).B16),
            Arithmetic::Xor => put!(self; eor V(to).B16, V(a).B16, V(b).B16),
            Arithmetic::Firsts => put!(self; zip1 V(to).D2, V(a).D2, V(b).D2),
            Arithmetic::Seconds => put!(self; zip2 V(to).D2, V(a).D2, V(b).D2),
        }
    }

    fn simple(&mut self, op: Simple, to: Register, a: Register) {
        match op {
            Simple::Sqrt => in_format!(self, fsqrt to, a),
            Simple::Floor => in_format!(self, frintm to, a),
            Simple::Ceil => in_format!(self, frintp to, a),
            Simple::Trunc => in_format!(self, frintz to, a),
        }
    }

    fn mul_add(&mut self, negated: Negated, to: Register, a: Register, b: Operand, c: Operand) {
        let (b, c) = (register(b), register(c));
        macro_rules! scalar {
            ($op:ident) => {
                match self.format.width {
                    Width::Single => put!(self; $op S(to), S(a), S(b), S(c)),
                    Width::Double => put!(self; $op D(to), D(a), D(b), D(c)),
                }
            };
        }
        if self.format.lanes == 1 {
            return match negated {
                Negated::Neither => scalar!(fmadd),
                Negated::Product => scalar!(fmsub),
                Negated::Addend => scalar!(fnmsub),
            };
        }
        let sum = if to == a || to == b { SPARE[0] } else { to };
        if negated == Negated::Addend {
            in_vectors!(self, fneg sum, c)
        } else {
            self.copy(sum, c)
        }
        if negated == Negated::Product {
            in_vectors!(self, fmls sum, a, b)
        } else {
            in_vectors!(self, fmla sum, a, b)
        }
        self.copy(to, sum);
    }

    fn compare(&mut self, test: Test, to: Register, [a, b]: [Register; 2]) {
        match test {
            Test::Less => in_format!(self, fcmgt to, b, a),
            Test::LessOrEqual => in_format!(self, fcmge to, b, a),
            Test::Equal => in_format!(self, fcmeq to, a, b),
            Test::SameBits => in_vectors!(self, cmeq to, a, b),
        }
    }

    fn choose(&mut self, test: Test, to: Register, [a, b, then, otherwise]: [Register; 4]) {
        let mask = if to == then || to == otherwise { SPARE[0] } else { to };
        self.compare(test, mask, [a, b]);
        put!(self; bsl V(mask).B16, V(then).B16, V(otherwise).B16);
        self.copy(to, mask);
    }

    fn alarm(&mut self, bit: u8, mut mask: Register) {
        if self.format.lanes > 1 {
            put!(self; umaxv S(SPARE[0]), V(mask).S4);
            mask = SPARE[0];
        }
        put!(self; fmov w16, S(mask); and w16, w16, 1; orr w22, w22, w16, lsl bit.ilog2());
    }

    fn call(&mut self, callout: Callout) {
        if let Some(memory) = callout.memory {
            let address = self.exact_address(memory);
            put!(self; mov x1, X(address));
        }
        if self.format.lanes > 1 {
            put!(self; add x2, x1, 16);
            put!(self; add x3, x1, 32);
        }
        self.set(0, callout.argument as u64);
        self.set(16, callout.function as u64);
        put!(self; blr x16);
        self.recent.forget();
    }
}
