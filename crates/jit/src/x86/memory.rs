//! Moves vectors from and to memory.
//!
//! Listed entries move one by one, since the gather instructions are slower than that on AMD's processors
//! and, with current microcode, on many of Intel's.

use dualtape_ir::graph::Width;
use dualtape_ir::native::{Access, Spread};
use iced_x86::Register::{K1, RAX};
use iced_x86::{Code, Instruction, MemoryOperand};

use super::codes::Size;
use super::{POINTERS, ROW, SPARE, X86};
use crate::target::{Arithmetic, COMPUTED, CONSTANTS, Held, Register, Target};

/// Makes an instruction act on the lanes of a mask register alone.
pub(super) fn under(mask: iced_x86::Register, zeroes_others: bool) -> impl Fn(Instruction) -> Instruction {
    move |mut instruction| {
        instruction.set_op_mask(mask);
        instruction.set_zeroing_masking(zeroes_others);
        instruction
    }
}

fn word(index: u32) -> MemoryOperand {
    MemoryOperand::with_base_displ(ROW, 4 * i64::from(index))
}

impl X86 {
    pub(super) fn holding(&mut self, held: Held) -> iced_x86::Register {
        let (register, is_new) = self.recent.find(held);
        if is_new {
            self.put(match held {
                Held::Pointer(CONSTANTS) => {
                    Instruction::with2(Code::Mov_r64_imm64, register, self.constants as u64)
                }
                Held::Pointer(index) => {
                    let pointer = MemoryOperand::with_base_displ(POINTERS, 8 * i64::from(index));
                    Instruction::with2(Code::Mov_r64_rm64, register, pointer)
                }
                Held::Word(index) => Instruction::with2(Code::Movsxd_r64_rm32, register, word(index)),
            });
        }
        register
    }

    fn indexed(&self, base: iced_x86::Register, index: iced_x86::Register, access: Access) -> MemoryOperand {
        let (scale, offset) = (self.format.width.bytes() as u32, self.format.byte_offset(access));
        MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale,
            offset.into(),
            u32::from(offset != 0),
        )
    }

    pub(super) fn address(&mut self, access: Access) -> MemoryOperand {
        let base = self.holding(Held::Pointer(access.pointer));
        match access.word {
            Some(word) if let Some(index) = self.format.computed(word) => {
                let index = self.address(index);
                self.put(Instruction::with2(Code::Movsxd_r64_rm32, RAX, index));
                self.indexed(base, RAX, access)
            }
            Some(word) => {
                let index = self.holding(Held::Word(word));
                self.indexed(base, index, access)
            }
            None => MemoryOperand::with_base_displ(base, self.format.byte_offset(access).into()),
        }
    }

    /// The words of listed entries pass through RAX, so that they push nothing out of the other registers.
    fn lane_address(&mut self, access: Access, lane: usize) -> MemoryOperand {
        let entry = self.format.lane(access, lane);
        let (Spread::Listed, Some(index @ ..COMPUTED)) = (access.spread, entry.word) else { return self.address(entry) };
        let base = self.holding(Held::Pointer(access.pointer));
        self.put(Instruction::with2(Code::Movsxd_r64_rm32, RAX, word(index)));
        self.indexed(base, RAX, entry)
    }

    /// Reads a window on the vector of ones and the vector of zeros that the constants begin with.
    pub(super) fn read_live_lanes(&mut self, to: Register) {
        let base = self.holding(Held::Pointer(CONSTANTS));
        self.put(Instruction::with2(Code::Movsxd_r64_rm32, RAX, word(0)));
        self.put(Instruction::with1(Code::Neg_rm64, RAX));
        let window = self.indexed(base, RAX, self.format.vector(CONSTANTS, 1));
        self.put(Instruction::with2(self.codes.load(), self.codes.register(to), window));
    }

    /// The register that masks a move.
    fn lane_mask(&mut self) -> iced_x86::Register {
        let spare = self.codes.register(SPARE[0]);
        if !self.has_lane_mask {
            self.read_live_lanes(SPARE[0]);
        }
        if self.codes.size != Size::Zmm {
            return spare;
        }
        if !std::mem::replace(&mut self.has_lane_mask, true) {
            self.put(Instruction::with2(self.codes.signs(), K1, spare));
        }
        K1
    }

    pub(super) fn read(&mut self, to: Register, access: Access, masked: bool) {
        if access.spread == Spread::Listed && self.codes.size != Size::Scalar {
            return self.gather(to, access);
        }
        let mask = masked.then(|| self.lane_mask());
        let (to, address) = (self.codes.register(to), self.address(access));
        self.put(match mask {
            None if access.spread == Spread::Same => Instruction::with2(self.codes.broadcast(), to, address),
            None => Instruction::with2(self.codes.load(), to, address),
            Some(K1) => Instruction::with2(self.codes.load(), to, address).map(under(K1, true)),
            Some(mask) => Instruction::with3(self.codes.masked_load(), to, mask, address),
        });
    }

    fn gather(&mut self, to: Register, access: Access) {
        let (scalar, per_part) = (self.codes.at(Size::Scalar), 16 / self.format.width.bytes());
        for part in 0..self.format.lanes / per_part {
            let spare = scalar.register(SPARE[part.min(1)]);
            for lane in 0..per_part {
                let address = self.lane_address(access, part * per_part + lane);
                self.put(match (lane, self.format.width) {
                    (0, _) => Instruction::with2(scalar.load(), spare, address),
                    (_, Width::Double) => {
                        Instruction::with3(Code::VEX_Vmovhpd_xmm_xmm_m64, spare, spare, address)
                    }
                    (_, Width::Single) => {
                        let code = Code::VEX_Vinsertps_xmm_xmm_xmmm32_imm8;
                        Instruction::with4(code, spare, spare, address, (lane as i32) << 4)
                    }
                });
            }
            if part > 0 {
                let [to, so_far] =
                    [to, if part == 1 { SPARE[0] } else { to }].map(|it| self.codes.register(it));
                self.put(Instruction::with4(self.codes.insert_part(), to, so_far, spare, part as i32));
            }
        }
    }

    pub(super) fn gather_pairs(&mut self, to: Register, access: Access, first: usize) {
        let to = self.codes.register(to);
        for part in 0..self.format.lanes / 2 {
            let address = self.lane_address(access, 2 * part + first);
            self.put(match part {
                0 => Instruction::with2(self.codes.broadcast_part(), to, address),
                _ => Instruction::with4(self.codes.insert_part(), to, to, address, part as i32),
            });
        }
    }

    pub(super) fn accumulate_pairs(&mut self, access: Access, first: usize, from: Register) {
        let spare = self.codes.at(Size::Scalar).register(SPARE[0]);
        for part in 0..self.format.lanes / 2 {
            match part {
                0 => self.copy(SPARE[0], from),
                _ => self.put(Instruction::with3(self.codes.extract_part(), spare, self.codes.register(from), part as i32)),
            }
            let address = self.lane_address(access, 2 * part + first);
            self.put(Instruction::with3(Code::VEX_Vaddpd_xmm_xmm_xmmm128, spare, spare, address));
            self.put(Instruction::with2(Code::VEX_Vmovupd_xmmm128_xmm, address, spare));
        }
    }

    pub(super) fn write(&mut self, access: Access, from: Register, masked: bool) {
        if access.spread == Spread::Listed && self.codes.size != Size::Scalar {
            self.write(self.format.passage(0), from, false);
            // Backwards, so that an idle lane never overwrites the lane whose word it repeats.
            for lane in (0..self.format.lanes).rev() {
                self.one_entry(Move::Load, SPARE[0], self.format.passage(0), lane);
                self.one_entry(Move::Store, SPARE[0], access, lane);
            }
            return;
        }
        let mask = masked.then(|| self.lane_mask());
        let (from, address) = (self.codes.register(from), self.address(access));
        self.put(match mask {
            None => Instruction::with2(self.codes.store(), address, from),
            Some(K1) => Instruction::with2(self.codes.store(), address, from).map(under(K1, false)),
            Some(mask) => Instruction::with3(self.codes.masked_store(), address, mask, from),
        });
    }

    /// Works on the low lane of a register.
    pub(super) fn one_entry(&mut self, what: Move, register: Register, access: Access, lane: usize) {
        let (codes, address) = (self.codes.at(Size::Scalar), self.lane_address(access, lane));
        let register = codes.register(register);
        self.put(match what {
            Move::Load => Instruction::with2(codes.load(), register, address),
            Move::Add => Instruction::with3(codes.arithmetic(Arithmetic::Add), register, register, address),
            Move::Store => Instruction::with2(codes.store(), address, register),
        });
    }

    pub(super) fn accumulate(&mut self, access: Access, from: Register) {
        let passage = self.format.passage(0);
        if access.spread == Spread::Same {
            self.sum_lanes(from);
            self.one_entry(Move::Add, SPARE[0], access, 0);
            return self.one_entry(Move::Store, SPARE[0], access, 0);
        }
        self.write(passage, from, false);
        let scalar = self.codes.at(Size::Scalar);
        let spare = scalar.register(SPARE[0]);
        for lane in 0..self.format.lanes {
            self.one_entry(Move::Load, SPARE[0], passage, lane);
            let address = self.lane_address(access, lane);
            self.put(Instruction::with3(scalar.arithmetic(Arithmetic::Add), spare, spare, address));
            self.put(Instruction::with2(scalar.store(), address, spare));
        }
    }

    /// Adds halves until the low lane of the first spare register has the sum.
    fn sum_lanes(&mut self, from: Register) {
        self.copy(SPARE[0], from);
        let [[x_sum, x_half], [y_sum, y_half], [z_sum, _]] = [Size::Scalar, Size::Ymm, Size::Zmm]
            .map(|size| SPARE.map(|spare| self.codes.at(size).register(spare)));
        let halves = [
            Instruction::with3(Code::EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8, y_half, z_sum, 1),
            Instruction::with3(Code::VEX_Vextractf128_xmmm128_ymm_imm8, x_half, y_sum, 1),
            Instruction::with3(Code::VEX_Vunpckhpd_xmm_xmm_xmmm128, x_half, x_sum, x_sum),
            Instruction::with2(Code::VEX_Vmovshdup_xmm_xmmm128, x_half, x_sum),
        ];
        let add = self.codes.at(Size::Ymm).arithmetic(Arithmetic::Add);
        let needed = halves.into_iter().skip(usize::from(self.codes.size != Size::Zmm));
        for half in needed.take(self.format.lanes.ilog2() as usize) {
            self.put(half);
            self.put(Instruction::with3(add, y_sum, y_sum, y_half));
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Move {
    Load,
    Add,
    Store,
}
