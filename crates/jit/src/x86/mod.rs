//! x86-64 with AVX2 or AVX-512, in the System V convention on every system.

mod codes;
mod memory;

use std::marker::PhantomData;

use dualtape_ir::graph::{Negated, Test, Width};
use dualtape_ir::native::{Access, Backend, Walk};
use iced_x86::Register::{AL, EAX, K2, R8, R9, R10, R11, R12, R13, R13D, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand};

use self::codes::{Codes, Size};
use self::memory::Move;
use crate::build::InstructionSet;
use crate::target::{Arithmetic, Callout, Format, Held, Operand, Recent, Register, Simple, Target};

/// The instruction sets that this processor runs, best first.
pub fn backends() -> Vec<&'static dyn Backend> {
    static AVX2: InstructionSet<X86> =
        InstructionSet { name: "avx2", vector_bytes: 32, target: PhantomData };
    static AVX512: InstructionSet<X86> =
        InstructionSet { name: "avx512", vector_bytes: 64, target: PhantomData };
    let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    let avx512 = avx2 && is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512vl");
    [(avx512, &AVX512), (avx2, &AVX2)].into_iter().filter(|set| set.0).map(|set| set.1 as _).collect()
}

const POINTERS: iced_x86::Register = RBX;
const ROW: iced_x86::Register = RBP;
const ROWS_LEFT: iced_x86::Register = R12;
const ALARMS: iced_x86::Register = R13;
/// Two vector registers for the steps within one instruction. Every encoding reaches them.
const SPARE: [Register; 2] = [14, 15];
/// The register of a held sum. Reading the sum back from memory would take as long as three more additions a row.
const SUM: Register = 13;

struct X86 {
    encoder: Encoder,
    len: usize,
    /// The end of each forward jump, and where it goes.
    jumps: Vec<(usize, usize)>,
    format: Format,
    codes: Codes,
    constants: usize,
    recent: Recent<iced_x86::Register, 10>,
    /// Whether K1 has the lanes that are not idle.
    has_lane_mask: bool,
    held_sum: Option<Access>,
}

impl X86 {
    fn put(&mut self, instruction: Result<Instruction, IcedError>) {
        let len = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.len as u64));
        self.len += len.expect("operands that the instruction takes");
    }

    fn forget(&mut self) {
        self.recent.forget();
        self.has_lane_mask = false;
    }

    fn jump_ahead(&mut self, code: Code) -> usize {
        self.put(Instruction::with_branch(code, 0));
        self.len
    }

    fn land(&mut self, jump: usize) {
        self.jumps.push((jump, self.len));
    }

    fn saved(is_loop: bool) -> &'static [iced_x86::Register] {
        // An even number, so that one more word aligns the stack.
        if is_loop { &[POINTERS, ALARMS, R14, R15, ROW, ROWS_LEFT] } else { &[POINTERS, ALARMS, R14, R15] }
    }

    /// Spares the scalar code that follows the cost of dirty upper halves.
    fn clear_upper_halves(&mut self) {
        if self.codes.size != Size::Scalar {
            self.put(Ok(Instruction::with(Code::VEX_Vzeroupper)));
        }
    }

    fn three(&mut self, code: Code, to: Register, a: Register, b: Operand) {
        let [to, a] = [to, a].map(|number| self.codes.register(number));
        let instruction = match b {
            Operand::Register(b) => Instruction::with3(code, to, a, self.codes.register(b)),
            Operand::Memory(access) => Instruction::with3(code, to, a, self.address(access)),
        };
        self.put(instruction);
    }

    /// Leaves the mask in K2 under AVX-512, and else in `to`. Returns that register.
    fn test(&mut self, test: Test, to: Register, operands: [Register; 2]) -> iced_x86::Register {
        let mask = if self.codes.size == Size::Zmm { K2 } else { self.codes.register(to) };
        let [a, b] = operands.map(|number| self.codes.register(number));
        let ordered = |predicate: i32| Instruction::with4(self.codes.compare(), mask, a, b, predicate);
        self.put(match test {
            Test::Equal => ordered(0),
            Test::Less => ordered(1),
            Test::LessOrEqual => ordered(2),
            Test::SameBits => Instruction::with3(self.codes.same_bits(), mask, a, b),
        });
        mask
    }
}

impl Target for X86 {
    const FOLDS: bool = true;

    fn new(format: Format, constants: usize) -> Self {
        let (encoder, recent) = (Encoder::new(64), Recent::new([R15, R14, R11, R10, R9, R8, RDI, RSI, RDX, RCX]));
        let codes = Codes::new(format);
        Self {
            encoder,
            len: 0,
            jumps: Vec::new(),
            format,
            codes,
            constants,
            recent,
            has_lane_mask: false,
            held_sum: None,
        }
    }

    fn registers(&self) -> Vec<Register> {
        let count = if self.codes.size == Size::Zmm { 32 } else { 16 };
        // One lane needs only the first spare.
        let spare = &SPARE[..if self.codes.size == Size::Scalar { 1 } else { 2 }];
        let held = self.held_sum.map(|_| SUM);
        (0..count).filter(|&register| !spare.contains(&register) && held != Some(register)).collect()
    }

    fn enter(&mut self, is_loop: bool) -> usize {
        let start = self.len;
        Self::saved(is_loop).iter().for_each(|&saved| self.put(Instruction::with1(Code::Push_r64, saved)));
        self.put(Instruction::with2(Code::Sub_rm64_imm8, RSP, 8));
        for (to, from) in
            [(POINTERS, RDI), (ROW, RSI), (ROWS_LEFT, RDX)].into_iter().take(if is_loop { 3 } else { 1 })
        {
            self.put(Instruction::with2(Code::Mov_r64_rm64, to, from));
        }
        self.put(Instruction::with2(Code::Xor_r32_rm32, R13D, R13D));
        self.forget();
        start
    }

    fn leave(&mut self, is_loop: bool) {
        self.clear_upper_halves();
        self.put(Instruction::with2(Code::Mov_r32_rm32, EAX, R13D));
        self.put(Instruction::with2(Code::Add_rm64_imm8, RSP, 8));
        Self::saved(is_loop)
            .iter()
            .rev()
            .for_each(|&saved| self.put(Instruction::with1(Code::Pop_r64, saved)));
        self.put(Ok(Instruction::with(Code::Retnq)));
    }

    fn hold_sum(&mut self, sum: Access) {
        self.one_entry(Move::Load, SUM, sum, 0);
        self.held_sum = Some(sum);
    }

    fn hold_pointers(&mut self, pointers: &[u32], words: usize) {
        for &pointer in self.recent.pinnable(pointers, words) {
            self.holding(Held::Pointer(pointer));
            self.recent.pin();
        }
    }

    fn each_row(&mut self, walk: Walk, body: &mut dyn FnMut(&mut Self, bool)) {
        let (top, step) = (self.len, 4 * walk.words as i32 * if walk.backward { -1 } else { 1 });
        let mut run = |this: &mut Self, has_idle_lanes| {
            this.forget();
            body(this, has_idle_lanes);
            this.put(Instruction::with2(Code::Add_rm64_imm32, ROW, step));
            this.put(Instruction::with1(Code::Dec_rm64, ROWS_LEFT));
            this.put(Instruction::with_branch(Code::Jne_rel32_64, top as u64));
        };
        if let Some(marker) = walk.marker {
            let count = MemoryOperand::with_base_displ(ROW, 4 * i64::from(marker));
            self.put(Instruction::with2(Code::Cmp_rm32_imm8, count, walk.lanes as i32));
            let to_special = self.jump_ahead(Code::Jne_rel32_64);
            run(self, false);
            let to_end = self.jump_ahead(Code::Jmp_rel32_64);
            self.land(to_special);
            run(self, true);
            self.land(to_end);
        } else {
            run(self, false);
        }
        self.put(Instruction::with2(Code::Sub_rm64_imm32, ROW, step));
        self.forget();
    }

    fn fork(&mut self, mask: Access, arm: &mut dyn FnMut(&mut Self, bool)) {
        let (load, add, bits) = match self.format.width {
            Width::Single => (Code::Mov_r32_rm32, Code::Add_r32_rm32, EAX),
            Width::Double => (Code::Mov_r64_rm64, Code::Add_r64_rm64, RAX),
        };
        let mask = self.address(mask);
        self.put(Instruction::with2(load, bits, mask));
        // Doubling the bits drops the sign.
        self.put(Instruction::with2(add, bits, bits));
        let to_set = self.jump_ahead(Code::Jne_rel32_64);
        let recent = self.recent.clone();
        arm(self, false);
        let to_end = self.jump_ahead(Code::Jmp_rel32_64);
        self.land(to_set);
        self.recent = recent;
        arm(self, true);
        self.land(to_end);
        self.forget();
    }

    fn finish(mut self) -> Vec<u8> {
        let mut code = self.encoder.take_buffer();
        for (from, to) in self.jumps {
            code[from - 4..from].copy_from_slice(&((to - from) as u32).to_le_bytes());
        }
        code
    }

    fn copy(&mut self, to: Register, from: Register) {
        if to != from {
            self.put(Instruction::with2(
                self.codes.copy(),
                self.codes.register(to),
                self.codes.register(from),
            ));
        }
    }

    fn load(&mut self, to: Register, access: Access, masked: bool) {
        self.read(to, access, masked);
    }

    fn store(&mut self, access: Access, from: Register, masked: bool) {
        self.write(access, from, masked);
    }

    fn add_lanes(&mut self, access: Access, from: Register) {
        self.accumulate(access, from);
    }

    fn load_pairs(&mut self, to: Register, access: Access, first: usize) {
        self.gather_pairs(to, access, first);
    }

    fn add_pairs(&mut self, access: Access, first: usize, from: Register) {
        self.accumulate_pairs(access, first, from);
    }

    fn add_in_order(&mut self, entry: Access, terms: &[Access]) {
        let sum = if self.held_sum == Some(entry) { SUM } else { SPARE[0] };
        if sum != SUM {
            self.one_entry(Move::Load, sum, entry, 0);
        }
        terms.iter().for_each(|&term| self.one_entry(Move::Add, sum, term, 0));
        self.one_entry(Move::Store, sum, entry, 0);
    }

    fn live_lanes(&mut self, to: Register) {
        self.read_live_lanes(to);
    }

    fn arithmetic(&mut self, op: Arithmetic, to: Register, a: Register, b: Operand) {
        self.three(self.codes.arithmetic(op), to, a, b);
    }

    fn simple(&mut self, op: Simple, to: Register, a: Register) {
        let [to, a] = [to, a].map(|number| self.codes.register(number));
        // The rounding mode, with the bit that keeps it quiet.
        let round = |mode: i32| Instruction::with3(self.codes.round(), to, a, mode | 8);
        self.put(match op {
            Simple::Sqrt if self.codes.size == Size::Scalar => {
                Instruction::with3(self.codes.sqrt(), to, a, a)
            }
            Simple::Sqrt => Instruction::with2(self.codes.sqrt(), to, a),
            Simple::Floor => round(1),
            Simple::Ceil => round(2),
            Simple::Trunc => round(3),
        });
    }

    fn mul_add(&mut self, negated: Negated, to: Register, a: Register, b: Operand, c: Operand) {
        let [times_last, plus_last, onto] = self.codes.mul_add(negated);
        let (a, b) = if b == Operand::Register(to) { (to, Operand::Register(a)) } else { (a, b) };
        match (b, c) {
            (_, Operand::Register(c)) if c == to => self.three(onto, to, a, b),
            (Operand::Register(b), _) if a == to => self.three(plus_last, to, b, c),
            (_, Operand::Register(c)) if a == to => self.three(times_last, to, c, b),
            _ => {
                match c {
                    Operand::Register(c) => self.copy(to, c),
                    Operand::Memory(c) => self.read(to, c, false),
                }
                self.three(onto, to, a, b);
            }
        }
    }

    fn compare(&mut self, test: Test, to: Register, operands: [Register; 2]) {
        if self.test(test, to, operands) == K2 {
            self.put(Instruction::with2(self.codes.mask_to_vector(), self.codes.register(to), K2));
        }
    }

    fn choose(&mut self, test: Test, to: Register, [a, b, then, otherwise]: [Register; 4]) {
        let mask = self.test(test, SPARE[0], [a, b]);
        let [to, then, otherwise] = [to, then, otherwise].map(|number| self.codes.register(number));
        self.put(match mask {
            K2 => Instruction::with3(self.codes.blend(), to, otherwise, then).map(memory::under(K2, false)),
            _ => Instruction::with4(self.codes.blend(), to, otherwise, then, mask),
        });
    }

    fn alarm(&mut self, bit: u8, mask: Register) {
        let signs = if self.codes.size == Size::Zmm { K2 } else { EAX };
        self.put(Instruction::with2(self.codes.signs(), signs, self.codes.register(mask)));
        if signs == K2 {
            self.put(Instruction::with2(Code::VEX_Kmovw_r32_kr, EAX, K2));
        }
        if self.codes.size == Size::Scalar {
            self.put(Instruction::with2(Code::And_rm32_imm8, EAX, 1));
        } else {
            self.put(Instruction::with2(Code::Test_rm32_r32, EAX, EAX));
            self.put(Instruction::with1(Code::Setne_rm8, AL));
        }
        // Only the low byte of the alarms counts.
        if bit > 1 {
            self.put(Instruction::with2(Code::Shl_rm32_imm8, EAX, bit.ilog2()));
        }
        self.put(Instruction::with2(Code::Or_r32_rm32, R13D, EAX));
    }

    fn call(&mut self, callout: Callout) {
        if let Some(memory) = callout.memory {
            let address = self.address(memory);
            self.put(Instruction::with2(Code::Lea_r64_m, RSI, address));
        }
        if self.format.lanes > 1 {
            for (register, index) in [(RDX, 1), (RCX, 2)] {
                let offset = self.format.byte_offset(self.format.passage(index));
                let address = MemoryOperand::with_base_displ(RSI, offset.into());
                self.put(Instruction::with2(Code::Lea_r64_m, register, address));
            }
        }
        self.put(Instruction::with2(Code::Mov_r64_imm64, RDI, callout.argument as u64));
        self.put(Instruction::with2(Code::Mov_r64_imm64, RAX, callout.function as u64));
        self.clear_upper_halves();
        self.put(Instruction::with1(Code::Call_rm64, RAX));
        self.forget();
    }
}
