//! The arithmetic of one term, so that a recurrence is written once for numbers and for tensors.

use dualtape_core::error::OrRaise;
use dualtape_core::table::{Binary, BinaryOp, Unary, UnaryOp};
use dualtape_core::{IntoTensor, Number, Primitive, Tensor};
use smallvec::SmallVec;

use super::products::Products;

/// The most terms that a series may have.
pub const MOST_TERMS: usize = 32;

/// Pascal's triangle.
pub static BINOMIALS: [[f64; MOST_TERMS]; MOST_TERMS] = {
    let (mut rows, mut place) = ([[0.0; MOST_TERMS]; MOST_TERMS], 0);
    while place < MOST_TERMS * MOST_TERMS {
        let (n, k) = (place / MOST_TERMS, place % MOST_TERMS);
        if k <= n {
            rows[n][k] = if k == 0 { 1.0 } else { rows[n - 1][k - 1] + rows[n - 1][k] };
        }
        place += 1;
    }
    rows
};

/// A number, or a tensor where `None` is a zero that costs no work.
pub trait Term: Clone {
    fn zero() -> Self;
    fn constant(value: f64) -> Self;
    fn apply(op: Unary, x: Self) -> Self;
    fn apply_to_pair(op: Binary, a: Self, b: Self) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The product in which an exact zero wins.
    fn times(self, other: Self) -> Self;
    fn scaled(self, factor: f64) -> Self;

    /// Σ w a b over the summands (a, b, w).
    #[inline(always)]
    fn products(summands: impl Iterator<Item = (Self, Self, f64)>) -> Self {
        one_by_one(summands)
    }

    /// Leibniz's rule for the derivative of a product of the order at which `b` ends. Terms that `a` lacks are left out.
    #[inline(always)]
    fn leibniz(a: &[Self], b: &[Self]) -> Self {
        let summands = a.iter().zip(b.iter().rev()).zip(&BINOMIALS[b.len() - 1]);
        Self::products(summands.map(|((a, b), &weight)| (a.clone(), b.clone(), weight)))
    }
}

#[inline(always)]
fn one_by_one<T: Term>(summands: impl Iterator<Item = (T, T, f64)>) -> T {
    summands.fold(T::zero(), |sum, (a, b, weight)| sum.plus(a.times(b).scaled(weight)))
}

/// A number as a term.
#[derive(Clone, Copy)]
pub struct Single<S>(pub S);

impl<S: Number> Term for Single<S> {
    #[inline]
    fn zero() -> Self {
        Self(S::zero())
    }

    fn constant(value: f64) -> Self {
        Self(S::literal(value))
    }

    fn apply(op: Unary, x: Self) -> Self {
        Self(op.of(x.0))
    }

    fn apply_to_pair(op: Binary, a: Self, b: Self) -> Self {
        Self(op.of(a.0, b.0))
    }

    #[inline]
    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    #[inline]
    fn times(self, other: Self) -> Self {
        Self(self.0.strong_mul(other.0))
    }

    #[inline]
    fn scaled(self, factor: f64) -> Self {
        Self(self.0 * S::literal(factor))
    }
}

impl<S: Number> Term for Option<Tensor<S>> {
    fn zero() -> Self {
        None
    }

    fn constant(value: f64) -> Self {
        Some(S::literal(value).into_tensor().or_raise())
    }

    fn apply(op: Unary, x: Self) -> Self {
        Some(x.expect(VALUE).unary(op).or_raise())
    }

    fn apply_to_pair(op: Binary, a: Self, b: Self) -> Self {
        Some(Tensor::combine(op, a.expect(VALUE), b.expect(VALUE)).or_raise())
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (only, None) | (None, only) => only,
            (a, b) => Self::apply_to_pair(Binary::Add, a, b),
        }
    }

    fn times(self, other: Self) -> Self {
        Self::apply_to_pair(Binary::StrongMul, Some(self?), Some(other?))
    }

    fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 {
            self
        } else {
            Self::apply_to_pair(Binary::Mul, Some(self?), Self::constant(factor))
        }
    }

    fn products(summands: impl Iterator<Item = (Self, Self, f64)>) -> Self {
        let (mut operands, mut weights) = (Vec::new(), SmallVec::new());
        for (a, b, weight) in summands.filter_map(|(a, b, weight)| Some((a?, b?, weight))) {
            operands.extend([a, b]);
            weights.push(weight);
        }
        if Products::suits(&operands) {
            return Some(Products { weights }.apply(operands).or_raise());
        }
        let mut operands = operands.into_iter();
        one_by_one(weights.into_iter().map(|weight| (operands.next(), operands.next(), weight)))
    }
}

const VALUE: &str = "functions apply to values, which are never left out";
