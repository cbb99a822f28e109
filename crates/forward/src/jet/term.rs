//! The arithmetic of one term, so that a recurrence is written once for numbers and for tensors.

use std::ops::Range;

use dualtape_core::error::OrRaise;
use dualtape_core::table::{Binary, BinaryOp, Unary, UnaryOp};
use dualtape_core::{IntoTensor, Number, Tensor};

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

pub trait Term: Clone {
    fn constant(value: f64) -> Self;
    fn apply(op: Unary, x: Self) -> Self;
    fn apply_to_pair(op: Binary, a: Self, b: Self) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The product in which an exact zero wins.
    fn times(self, other: Self) -> Self;
    fn scaled(self, factor: f64) -> Self;
}

/// A number as a term.
#[derive(Clone, Copy)]
pub struct Single<S>(pub S);

impl<S: Number> Term for Single<S> {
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

impl<S: Number> Term for Tensor<S> {
    fn constant(value: f64) -> Self {
        S::literal(value).into_tensor().or_raise()
    }

    fn apply(op: Unary, x: Self) -> Self {
        x.unary(op).or_raise()
    }

    fn apply_to_pair(op: Binary, a: Self, b: Self) -> Self {
        Self::combine(op, a, b).or_raise()
    }

    fn plus(self, other: Self) -> Self {
        Self::apply_to_pair(Binary::Add, self, other)
    }

    fn times(self, other: Self) -> Self {
        Self::apply_to_pair(Binary::StrongMul, self, other)
    }

    fn scaled(self, factor: f64) -> Self {
        if factor == 1.0 { self } else { Self::apply_to_pair(Binary::Mul, self, Term::constant(factor)) }
    }
}

/// The sum of two terms, where `None` is zero.
#[inline]
pub fn added<T: Term>(a: Option<T>, b: Option<T>) -> Option<T> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.plus(b)),
        (only, None) | (None, only) => only,
    }
}

/// Those summands of Leibniz's rule for derivative `order` of a product that differentiate `a` so many times.
#[inline]
pub fn leibniz<T: Term>(order: usize, times: Range<usize>, a: &[Option<T>], b: &[Option<T>]) -> Option<T> {
    let product = |j: usize| Some(a[j].clone()?.times(b[order - j].clone()?).scaled(BINOMIALS[order][j]));
    times.filter_map(product).reduce(T::plus)
}
