//! A truth value that may be another one when the trace runs again.

use std::ops::Not;

use dualtape_core::Number;
use dualtape_core::table::{Binary, BinaryOp, Gate, GateNot};

use super::active::active;
use super::operations;
use super::recorder::{Link, Operand, Recorder};
use super::{Code, Site};
use crate::graph::{Id, Test};

/// It is *known* if it is the same at every point. Otherwise it is a number of the trace, which is true unless zero.
#[derive(Clone, Copy)]
pub struct Flag {
    value: bool,
    link: Link,
    /// If so, it is true where the number is zero. That spares an operation for each `!` and each `else`.
    is_negated: bool,
}

impl Not for Flag {
    type Output = Self;

    fn not(self) -> Self {
        Self { value: !self.value, is_negated: !self.is_negated, ..self }
    }
}

impl From<bool> for Flag {
    fn from(value: bool) -> Self {
        Self::known(value)
    }
}

impl Flag {
    pub const fn known(value: bool) -> Self {
        Self { value, link: Link { node: 0, trace: 0 }, is_negated: false }
    }

    /// Whether a mask is not zero.
    pub fn of_mask<S: Number>(mask: S) -> Self {
        let value = Into::<f64>::into(mask.unguarded_float()) != 0.0;
        Self { value, link: Link::from_bits(mask.trace_link()), is_negated: false }
    }

    pub fn is_known(self) -> bool {
        !self.link.is_traced()
    }

    /// What it is at the traced point.
    pub fn value_here(self) -> bool {
        self.value
    }

    fn number(self) -> Operand {
        Operand::of(u8::from(self.value != self.is_negated), self.link)
    }

    /// Its value, under a guard.
    pub fn settle(self, site: Site) -> bool {
        if !self.is_known() {
            operations::guard(
                Test::Equal,
                self.value == self.is_negated,
                [self.number(), Operand::Constant(0.0)],
                site,
            );
        }
        self.value
    }

    pub fn and(self, other: Self) -> Self {
        active(|recorder| recorder.and(self, other))
    }

    pub fn or(self, other: Self) -> Self {
        !(!self).and(!other)
    }

    fn gate<S: Number>(self, is_open: bool, number: S) -> S {
        let mask = S::from_trace(S::Float::from_f64(self.number().value()), self.link.to_bits());
        if is_open == self.is_negated { GateNot.of(mask, number) } else { Gate.of(mask, number) }
    }

    /// The number where it is true, and elsewhere a zero that leaves every sum as it is.
    pub fn keep<S: Number>(self, number: S) -> S {
        self.gate(true, number)
    }

    /// `S` is traced, unless the flag is known.
    pub fn select<S: Number>(self, if_true: S, if_false: S) -> S {
        match (self.is_known(), self.value) {
            (true, true) => if_true,
            (true, false) => if_false,
            // Both orders of one choice are recorded alike, so that copies of a body do not differ by it.
            _ if self.is_negated => (!self).select(if_false, if_true),
            _ => self.gate(true, if_true) + self.gate(false, if_false),
        }
    }

    /// It as a number that is not zero where it is true.
    pub fn to_mask<S: Number>(self) -> S {
        let number = S::from_trace(S::Float::from_f64(self.number().value()), self.link.to_bits());
        if self.is_negated { Binary::Equal.of(number, S::zero()) } else { number }
    }
}

impl Recorder {
    fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Id {
        let operands = [self.node(a), self.node(b)];
        self.instruction(Code::Binary(op), operands)
    }

    pub(super) fn and(&mut self, a: Flag, b: Flag) -> Flag {
        if a.is_known() || b.is_known() {
            let (known, other) = if a.is_known() { (a, b) } else { (b, a) };
            return if known.value { other } else { known };
        }
        let node = match (a.is_negated, b.is_negated) {
            (false, false) => self.binary(Binary::Gate, a.number(), b.number()),
            (true, false) => self.binary(Binary::GateNot, a.number(), b.number()),
            (false, true) => self.binary(Binary::GateNot, b.number(), a.number()),
            (true, true) => {
                let clear = self.binary(Binary::Equal, b.number(), Operand::Constant(0.0));
                self.binary(
                    Binary::GateNot,
                    a.number(),
                    Operand::Linked(self.link(clear), u8::from(b.value).into()),
                )
            }
        };
        Flag { value: a.value && b.value, link: self.link(node), is_negated: false }
    }

    /// The node of a number that is `operand` under the mask of all open scopes, and `otherwise` elsewhere.
    pub(super) fn where_masked(&mut self, operand: Operand, otherwise: f64) -> Id {
        if !self.masks.is_masked()
            || matches!(operand, Operand::Constant(value) if value.to_bits() == otherwise.to_bits())
        {
            return self.node(operand);
        }
        let mask = self.ambient();
        let mut arms = [operand, Operand::Constant(otherwise)];
        arms.rotate_left(usize::from(mask.is_negated));
        let gates = [
            self.binary(Binary::Gate, mask.number(), arms[0]),
            self.binary(Binary::GateNot, mask.number(), arms[1]),
        ];
        self.instruction(Code::Binary(Binary::Add), gates)
    }
}
