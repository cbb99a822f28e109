//! The number type of a compiled closure.

use std::cmp::Ordering;
use std::fmt;
use std::hint::cold_path;

use dualtape_core::plumbing::Level;
use dualtape_core::table::{BinaryOp, Bulk, Formula, UnaryOp};
use dualtape_core::{Error, Number, Var};

use super::active::{foreign_value, record};
use super::operations;
use super::recorder::{Link, Operand};
use super::{CONSTANT, Code, product};
use crate::graph::{Id, Test};

/// The number that a closure given to `compile` computes with.
///
/// It is a [`Scalar`](dualtape_core::Scalar) that notes each operation, so that the operations can be
/// compiled. Each comparison, and each value that is read or displayed, becomes a guard. It belongs to
/// one call of the closure, on one thread.
#[derive(Clone, Copy)]
pub struct Traced<S: Number = f64> {
    /// A constant during a trace. In a call that is not compiled it is the tape's variable, and all else idles.
    pub(super) inner: Var<S>,
    pub(super) link: Link,
}

#[inline(always)]
pub(super) fn is_constant<S: Number>(variable: Var<S>) -> bool {
    !variable.carries_derivative()
}

#[doc(hidden)]
impl<S: Number> Traced<S> {
    /// A variable of a tape, or a constant.
    #[inline(always)]
    pub fn taped(inner: Var<S>) -> Self {
        Self { inner, link: Link::default() }
    }

    /// The inverse of [`taped`](Self::taped).
    #[inline]
    pub fn into_taped(self) -> Result<Var<S>, Error> {
        if self.link.is_traced() { Err(foreign_value()) } else { Ok(self.inner) }
    }
}

impl<S: Number> Traced<S> {
    pub(crate) fn input(value: S::Float) -> Self {
        Self::linked(value, record(|recorder| recorder.instruction(Code::Input, [CONSTANT; 2])))
    }

    /// Whether it depends on the point of the active trace, as the tape's variable would.
    pub(super) fn follows_point(self) -> bool {
        self.link.is_traced() && operations::follows_point(self.link)
    }

    /// Its node in the active trace.
    pub(super) fn node(self) -> Id {
        record(|recorder| recorder.node(self.operand())).node
    }

    #[inline(always)]
    fn float(self) -> S::Float {
        self.inner.unguarded_float()
    }

    /// A number with a link is a constant of the tape.
    #[inline(always)]
    pub(crate) fn linked(value: S::Float, link: Link) -> Self {
        Self { inner: Var::from_float(value), link }
    }

    #[inline(always)]
    pub(crate) fn operand(self) -> Operand {
        Operand::of(self.float(), if is_constant(self.inner) { self.link } else { Link::TAPED })
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn test(&self, test: Test, other: &Self) -> bool {
        let answer = test.holds(self.float().into(), other.float().into());
        if self.link.is_recorded() | other.link.is_recorded() {
            cold_path();
            operations::guard(
                test,
                answer,
                [self.operand(), other.operand()],
                std::panic::Location::caller(),
            );
        }
        answer
    }

    /// `self * factor + addend`, rounded once, where one of them has a link.
    #[inline(never)]
    pub(super) fn linked_fused(self, factor: Self, addend: Self) -> Self {
        let operands = [self, factor, addend];
        let link = match operands.iter().any(|operand| operand.link.is_recorded()) {
            true => operations::fused(operands.map(Self::operand)),
            false => (self * factor + addend).link,
        };
        Self::linked(self.float().fused_product(factor.float(), addend.float()), link)
    }
}

// A trace runs once and the tape on every call, so recording is the cold path.
impl<S: Number> Formula for Traced<S> {
    const BULK: Bulk = Bulk::Large;

    #[inline(always)]
    fn literal(value: f64) -> Self {
        Self::taped(Var::literal(value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_unary<U: UnaryOp>(self, op: U) -> Self {
        if self.link.is_traced() {
            cold_path();
            let value = op.of(self.float());
            return Self::linked(value, product::unary(op, self.float(), self.link, value));
        }
        Self::taped(op.of(self.inner))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn apply_binary<B: BinaryOp>(self, op: B, other: Self) -> Self {
        if self.link.is_traced() | other.link.is_traced() {
            cold_path();
            let value = op.of(self.float(), other.float());
            let link =
                if is_constant(self.inner) & is_constant(other.inner) { self.link } else { Link::TAPED };
            return Self::linked(
                value,
                product::binary(op, self.float(), link, other.float(), other.link, value),
            );
        }
        Self::taped(op.of(self.inner, other.inner))
    }
}

/// A traced number in a comparison, which leaves a guard.
struct Guarded<S: Number>(Traced<S>);

impl<S: Number> Guarded<S> {
    #[inline(always)]
    #[track_caller]
    fn test(&self, test: Test, other: &Self) -> bool {
        self.0.test(test, &other.0)
    }
}

impl<S: Number> PartialEq for Guarded<S> {
    #[inline(always)]
    #[track_caller]
    fn eq(&self, other: &Self) -> bool {
        self.test(Test::Equal, other)
    }
}

impl<S: Number> PartialOrd for Guarded<S> {
    #[inline]
    #[track_caller]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let order = <Var<S> as PartialOrd>::partial_cmp(&self.0.inner, &other.0.inner);
        // The fewest guards that imply this order.
        match order {
            Some(Ordering::Less) => self.test(Test::Less, other),
            Some(Ordering::Equal) => self.test(Test::Equal, other),
            Some(Ordering::Greater) => other.test(Test::Less, self),
            None => self.test(Test::LessOrEqual, other) | other.test(Test::LessOrEqual, self),
        };
        order
    }

    #[inline(always)]
    #[track_caller]
    fn lt(&self, other: &Self) -> bool {
        self.test(Test::Less, other)
    }

    #[inline(always)]
    #[track_caller]
    fn le(&self, other: &Self) -> bool {
        self.test(Test::LessOrEqual, other)
    }

    #[inline(always)]
    #[track_caller]
    fn gt(&self, other: &Self) -> bool {
        other.test(Test::Less, self)
    }

    #[inline(always)]
    #[track_caller]
    fn ge(&self, other: &Self) -> bool {
        other.test(Test::LessOrEqual, self)
    }
}

/// Shows the value, and makes no guard.
impl<S: Number> fmt::Debug for Traced<S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Traced").field(&self.inner.unguarded_float()).finish()
    }
}

dualtape_core::impl_order_by!([] Traced<S>, |a, b| (Guarded(*a), Guarded(*b)), Guarded<S>);
dualtape_core::impl_number!([] Traced<S>);
