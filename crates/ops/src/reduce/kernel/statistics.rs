//! The folds that several reductions share.

use dualtape_core::math::vector::is_fused;

use super::{Bundle, Lanes, each};
use crate::real::Real;

/// The largest `term` of each line, or NaN if there is one.
#[inline(always)]
pub fn largest<F: Real>(bundle: Bundle<F>, term: impl Fn(F) -> F) -> Lanes<F> {
    let larger = |best: F, next: F| if (next > best) | next.is_nan() { next } else { best };
    bundle.fold(F::neg_infinity(), |x, _| term(x), larger)
}

/// The largest number of each line. Passing over a NaN is three times as quick, and a sum of exponentials finds it.
#[inline(always)]
pub fn shift<F: Real>(bundle: Bundle<F>) -> Lanes<F> {
    bundle.fold(F::neg_infinity(), |x, _| x, |best, next| if next > best { next } else { best })
}

/// The sum of `term(entry, lane)` over each line.
#[inline(always)]
pub fn total<F: Real>(bundle: Bundle<F>, term: impl Fn(F, usize) -> F) -> Lanes<F> {
    bundle.fold(F::zero(), term, |sum, term| sum + term)
}

/// `x − top`, taking an infinite `top` minus itself as zero.
#[inline(always)]
pub fn below<F: Real>(x: F, top: F) -> F {
    if x == top { F::zero() } else { x - top }
}

/// The largest entry of each line, and ln Σ exp(x − largest).
#[inline(always)]
pub fn split_logsumexp<F: Real>(bundle: Bundle<F>) -> (Lanes<F>, Lanes<F>) {
    let top = shift(bundle);
    if !is_fused() {
        let sum = total(bundle, |x, lane| below(x, top[lane]).exp());
        return (top, each(|lane| sum[lane].ln()));
    }
    let sum = total(
        bundle,
        #[inline(always)]
        |x, lane| below(x, top[lane]).vector_exp(),
    );
    (
        top,
        each(
            #[inline(always)]
            |lane| sum[lane].vector_ln(),
        ),
    )
}
