//! The chain rule on the scale of a variable, which it keeps within the range of its float.
//!
//! A scale is a product of slopes, taken from the input's end. It can overflow or underflow although the
//! derivative of the result does not. The part so far then goes on the tape, and a new product starts.

use std::hint::cold_path;

use super::{Handle, Var, singular};
use crate::table::{BinaryOp, Bulk, Function, Inner, Slope, StrongMul, ZeroSlope};
use crate::tape::active;
use crate::{Float, Number, precompiled, rarely_called};

/// The scale and the handle of `function`, of which only the operand on this `side` is a variable.
#[inline(always)]
pub(super) fn chained<S: Number>(
    function: Function,
    side: usize,
    slope: Slope<S>,
    scale: S,
    handle: Handle,
) -> (S, Handle) {
    let product = product(slope, scale);
    if fits(
        product,
        slope,
        scale,
        #[inline(always)]
        || is_watched(function, side, slope, scale, handle),
    ) {
        return (product, handle);
    }
    chained_rarely(function, side, slope.factor(), scale, handle)
}

rarely_called! {
    fn chained_rarely<S: Number>(function: Function, side: usize, slope: S, scale: S, handle: Handle) -> (S, Handle) {
        type Chain<S> = fn(Function, usize, S, S, Handle) -> (S, Handle);
        precompiled!(S in [f64, Var<f64>], chained_carefully as Chain<S>)(function, side, slope, scale, handle)
    }
}

/// The same for a function of two variables.
#[inline(always)]
pub(super) fn joined<S: Number>(
    function: Function,
    slopes: [Slope<S>; 2],
    scales: [S; 2],
    handles: [Handle; 2],
) -> (S, Handle) {
    let weights = [product(slopes[0], scales[0]), product(slopes[1], scales[1])];
    if handles[0] == handles[1] {
        // If the sum is normal, no term overflowed, and what one lost by underflow is below its rounding.
        let sum = (Inner(weights[0]) + Inner(weights[1])).0;
        let is_certain =
            |side: usize| !matches!(slopes[side], Slope::Of(slope) if is_uncertain(slope, scales[side]));
        if is_normal(sum.unguarded_float()) && is_certain(0) && is_certain(1) {
            return (sum, handles[0]);
        }
        cold_path();
        if S::PLAIN && is_zero(sum) && is_zero(scales[0]) && is_zero(scales[1]) {
            return (sum, handles[0]);
        }
    } else if both_fit(function, weights, slopes, scales, handles) {
        // Nested weights are formed only once, since the tape around this one records them.
        if !S::PLAIN {
            return (S::one(), active::push(weights, handles));
        } else if let Some(handle) = active::try_push(weights, handles) {
            return (S::one(), handle);
        }
    }
    let [left, right] = [slopes[0].factor(), slopes[1].factor()];
    joined_rarely(function, left, scales[0], handles[0], right, scales[1], handles[1])
}

rarely_called! {
    /// Takes its arguments one by one, so that the fast path need not lay them out in memory.
    fn joined_rarely<S: Number>(
        function: Function,
        left: S,
        a: S,
        first: Handle,
        right: S,
        b: S,
        second: Handle,
    ) -> (S, Handle) {
        type Join<S> = fn(Function, S, S, Handle, S, S, Handle) -> (S, Handle);
        precompiled!(S in [f64, Var<f64>], joined_carefully as Join<S>)(function, left, a, first, right, b, second)
    }
}

#[inline(always)]
fn both_fit<S: Number>(
    function: Function,
    weights: [S; 2],
    slopes: [Slope<S>; 2],
    scales: [S; 2],
    handles: [Handle; 2],
) -> bool {
    fits(
        weights[0],
        slopes[0],
        scales[0],
        #[inline(always)]
        || {
            is_watched(function, 0, slopes[0], scales[0], handles[0])
                || vanishes(function, slopes[0]) && vanishes(function, slopes[1])
        },
    ) && fits(
        weights[1],
        slopes[1],
        scales[1],
        #[inline(always)]
        || is_watched(function, 1, slopes[1], scales[1], handles[1]),
    )
}

/// Whether the tape must see a slope whose product with the scale is zero. Behind an arm that is not taken it need not.
#[inline(always)]
fn is_watched<S: Number>(function: Function, side: usize, slope: Slope<S>, scale: S, handle: Handle) -> bool {
    if !function.is_watched(side) {
        return false;
    }
    // A nested scale of zero may have a derivative, which can be infinite or become so.
    !is_zero(scale)
        || !S::PLAIN
            && (!slope.factor().unguarded_float().is_finite() || active::is_singular::<S>(handle.tag()))
}

/// Whether `slope` is the zero that a factor gives.
#[inline(always)]
fn vanishes<S: Number>(function: Function, slope: Slope<S>) -> bool {
    function.zero_slopes()[1] == ZeroSlope::Factor && matches!(slope, Slope::Of(slope) if is_zero(slope))
}

/// For plain floats it leaves a zero that meets an infinity to the careful path.
#[inline(always)]
fn product<S: Number>(slope: Slope<S>, scale: S) -> S {
    match slope {
        Slope::Of(slope) if S::PLAIN => slope * scale,
        // Each node starts a scale of 1, and this test is far cheaper than a call.
        Slope::Of(slope)
            if const { matches!(S::BULK, Bulk::Large) && !S::IS_TRACED } && is_constant_one(scale) =>
        {
            slope
        }
        slope => slope.times(scale),
    }
}

#[inline(always)]
fn is_constant_one<S: Number>(number: S) -> bool {
    !number.carries_derivative() && number.unguarded_float() == <S::Float as Number>::from_f64(1.0)
}

/// Whether `product` is that of `slope` and `scale` to rounding, and the tape need not see a slope that `is_watched`.
#[inline(always)]
fn fits<S: Number>(product: S, slope: Slope<S>, scale: S, is_watched: impl FnOnce() -> bool) -> bool {
    let Slope::Of(slope) = slope else { return true };
    if is_uncertain(slope, scale) {
        return false;
    }
    if is_normal(product.unguarded_float()) {
        return true;
    }
    cold_path();
    is_zero(product) && (is_zero(slope) || is_zero(scale)) && !is_watched()
}

/// Whether a product in a trace could leave the range at another point, where nothing would look at it.
#[inline(always)]
fn is_uncertain<S: Number>(slope: S, scale: S) -> bool {
    let is_mild = |factor: S| {
        let size: f64 = factor.unguarded_float().abs().into();
        !factor.is_provisional() && (size == 0.0 || (1.0 / 1024.0..=1024.0).contains(&size))
    };
    (slope.is_provisional() || scale.is_provisional()) && !is_mild(slope) && !is_mild(scale)
}

#[inline(always)]
pub(super) fn is_zero<S: Number>(number: S) -> bool {
    number.unguarded_float() == <S::Float as Number>::from_f64(0.0)
}

/// Whether `x` is finite and has all its digits, or all but one. Only then does one more rounding unit move it.
#[inline(always)]
fn is_normal<F: Float>(x: F) -> bool {
    let moved = x * (F::one() + F::EPSILON);
    (moved < x) | (moved > x)
}

#[inline(never)]
fn chained_carefully<S: Number>(
    function: Function,
    side: usize,
    slope: S,
    scale: S,
    handle: Handle,
) -> (S, Handle) {
    let slope = singular::vetted(function, side, slope, scale, handle);
    let product = StrongMul.of(Inner(slope), Inner(scale)).0;
    let in_range = slope.unguarded_float().is_finite() && scale.unguarded_float().is_finite();
    let is_lost = !in_range && !is_uncertain(slope, scale);
    if handle == Handle::CONSTANT || is_lost || fits(product, Slope::Of(slope), scale, || false) {
        return (product, handle);
    }
    (slope, active::push([scale, S::zero()], [handle; 2]))
}

#[inline(never)]
fn joined_carefully<S: Number>(
    function: Function,
    mut left: S,
    a: S,
    first: Handle,
    mut right: S,
    b: S,
    second: Handle,
) -> (S, Handle) {
    let is_zero_twice = is_zero(left) && !left.is_provisional() && vanishes(function, Slope::Of(right));
    if is_zero_twice && singular::vanish_together([a, b], [first, second]) {
        (left, right) = (S::literal(f64::NAN), S::literal(f64::NAN));
    }
    let (a, first) = chained_carefully(function, 0, left, a, first);
    let (b, second) = chained_carefully(function, 1, right, b, second);
    if first != second || (a.unguarded_float() + b.unguarded_float()).is_infinite() {
        return (S::one(), active::push([a, b], [first, second]));
    }
    let sum = (Inner(a) + Inner(b)).0;
    let has_cancelled = is_zero(sum) && !is_zero(a);
    (if has_cancelled { singular::unless_steep(sum, a, first) } else { sum }, first)
}
