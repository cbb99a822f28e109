//! The regularised incomplete gamma and beta functions.
//!
//! Their derivatives in a shape are no known functions, so each is a series or a continued fraction in plain
//! arithmetic, which every mode differentiates. Its length follows from the size of the shapes and not from a test
//! of convergence: at a whole shape the value's terms end early, and those of the derivative do not.

use std::f64::consts::TAU;

use dualtape_core::{Number, select};

use super::ln_beta::{STIRLING_START, ln_beta, stirling_remainder};
use super::{split, within_domain};

const LARGEST_SHAPE: f64 = (1 << 24) as f64;
/// Compiled code takes all shapes up to this one in the same way.
const COMPILED_SHAPE: f64 = 256.0;
/// The terms that a continued fraction needs where it converges most slowly, at small shapes.
const SLOWEST_FRACTION: f64 = 110.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Tail {
    Lower,
    Upper,
}

fn k<S: Number>(value: f64) -> S {
    S::from_f64(value)
}

fn is_shape<S: Number>(a: S) -> S {
    a.greater(S::zero()) * a.less_equal(k::<S>(LARGEST_SHAPE))
}

/// A power of 4 that `shape` does not exceed.
#[track_caller]
fn bound_of<S: Number>(shape: S) -> f64 {
    let mut bound = if shape.is_provisional() { COMPILED_SHAPE } else { 4.0 };
    while shape > k::<S>(bound) {
        bound *= 4.0;
    }
    bound
}

/// The indices of so many terms, from the last to the first.
fn backwards<S: Number>(terms: f64) -> impl Iterator<Item = S> {
    (1..=terms as u32).rev().map(|index| k(index.into()))
}

/// `x` to the power `a`, times e^`exponent`, where `ln_x` is the logarithm of `x`.
fn scaled_power<S: Number>(x: S, ln_x: S, a: S, exponent: S) -> S {
    // `powf` has the right slopes at and near 0, and the logarithm cannot leave the range too early.
    let small = || {
        // A constant moves from one factor to the other, which keeps both in range.
        let shift = (exponent.max(S::zero()) / a.max(S::one())).stop_gradient();
        (x * shift.exp()).powf(a) * (exponent - a * shift).exp()
    };
    let is_small = x.less(k::<S>(0.5)) * a.less(k::<S>(STIRLING_START));
    split(is_small, k(0.5), || (a * ln_x + exponent).exp(), small)
}

#[track_caller]
pub fn gamma<S: Number>(tail: Tail, a: S, x: S) -> S {
    /// Beyond this the upper tail is 0 for every shape.
    const FAR: f64 = 1e30;
    let bound = bound_of(a * is_shape(a));
    let [a, x] = within_domain(is_shape(a) * x.greater_equal(S::zero()), [a, x]);
    let (x, one) = (select(x.greater(k::<S>(FAR)), k::<S>(FAR), x), S::one());

    // xᵃ e⁻ˣ / Γ(a + 1)
    let direct = || scaled_power(x, x.ln(), a, -x - (a + one).ln_gamma());
    let by_stirling = || {
        let ln_ratio = split(x, a * k::<S>(0.5), || (x / a).ln(), || ((x - a) / a).ln_1p());
        (a * ln_ratio - (x - a) - stirling_remainder(a)).exp() / (a * k::<S>(TAU)).sqrt()
    };
    let front = split(a, k(STIRLING_START), direct, by_stirling);

    let lower =
        || front * backwards::<S>(9.5 * bound.sqrt() + 22.0).fold(one, |sum, j| x / (a + j) * sum + one);
    let upper = || {
        let slow = if x.is_provisional() || x < k::<S>(8.0) { SLOWEST_FRACTION } else { 20.0 };
        let offset = x - a + one;
        let rest = backwards::<S>(slow + 7.0 * bound.cbrt())
            .fold(S::zero(), |rest, j| (j - a) * j / (offset + (j + j) - rest));
        front * a / (offset - rest)
    };
    match tail {
        Tail::Lower => split(x, a + one, lower, || one - upper()),
        Tail::Upper => split(x, a + one, || one - lower(), upper),
    }
}

#[track_caller]
pub fn beta<S: Number>(a: S, b: S, x: S) -> S {
    let (one, are_shapes) = (S::one(), is_shape(a) * is_shape(b));
    let bound = bound_of(a.max(b) * are_shapes);
    let [a, b, x] = within_domain(are_shapes * x.greater_equal(S::zero()) * x.less_equal(one), [a, b, x]);

    // The fraction converges below the mean. Above it, Iₓ(a, b) = 1 − I₁₋ₓ(b, a).
    let is_upper = (x * (a + b + k::<S>(2.0))).greater(a + one);
    let swapped = |lower: S, upper: S| [select(is_upper, upper, lower), select(is_upper, lower, upper)];
    let ([p, q], [u, _], [ln_u, ln_v]) = (swapped(a, b), swapped(x, one - x), swapped(x.ln(), (-x).ln_1p()));
    let front = scaled_power(u, ln_u, p, q * ln_v - ln_beta(a, b)) / p;

    let pairs = (10.0 * bound.sqrt() + 8.0).min(SLOWEST_FRACTION) + 7.0 * bound.cbrt();
    let sum = p + q;
    let fraction = backwards::<S>(pairs).fold(one, |rest, j| {
        let (m, top) = (j - one, p + (j + j));
        let even = (q - j) * j * u / (top * (top - one) * rest) + one;
        one - (p + m) * (sum + m) * u / ((p + (m + m)) * (top - one) * even)
    });
    let tail = front / fraction;
    select(is_upper, one - tail, tail)
}
