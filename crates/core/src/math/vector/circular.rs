//! Angles and lengths in the plane.

use num_traits::{One, Zero};

use super::{Format, long_polynomial, polynomial, select};

/// sin(x + `quarter_turns` π/2).
#[inline(always)]
fn turned_sin<F: Format>(x: F, quarter_turns: F) -> F {
    let rounder = F::ROUNDER + quarter_turns;
    let shifted = x.mul_add(F::FRAC_2_PI(), rounder);
    let k = rounder - shifted;
    let [middle, last] = F::HALF_PI_TAIL;
    let r = k.mul_add(last, k.mul_add(middle, k.mul_add(F::FRAC_PI_2(), x)));
    let square = r * r;
    let sine = (r * square).mul_add(polynomial(F::SIN, square), r);
    let cosine = square.mul_add(polynomial(F::COS, square), F::one());
    let quadrant = shifted.bits();
    let value = select((quadrant & F::Bits::one()).is_zero(), sine, cosine);
    let signed = F::with_bits(value.bits() ^ ((quadrant >> 1) << (8 * size_of::<F>() - 1)));
    select(x.abs() <= F::TRIG_LIMIT, signed, F::nan())
}

/// Declines angles beyond [`Format::TRIG_LIMIT`].
#[inline(always)]
pub fn sin<F: Format>(x: F) -> F {
    let sign = x.bits() & F::neg_zero().bits();
    F::with_bits(turned_sin(x.abs(), F::zero()).bits() ^ sign)
}

/// Declines angles beyond [`Format::TRIG_LIMIT`].
#[inline(always)]
pub fn cos<F: Format>(x: F) -> F {
    turned_sin(x, F::one())
}

/// Declines angles beyond [`Format::TRIG_LIMIT`].
#[inline(always)]
pub fn tan<F: Format>(x: F) -> F {
    sin(x) / cos(x)
}

/// Declines infinity.
#[inline(always)]
pub fn atan<F: Format>(x: F) -> F {
    atan2(x, F::one())
}

/// The other side of a right triangle whose hypotenuse is 1. It is rounded once before the root.
#[inline(always)]
fn other_side<F: Format>(x: F) -> F {
    (-x).mul_add(x, F::one()).sqrt()
}

#[inline(always)]
pub fn asin<F: Format>(x: F) -> F {
    atan2(x, other_side(x))
}

#[inline(always)]
pub fn acos<F: Format>(x: F) -> F {
    atan2(other_side(x), x)
}

/// Declines where |x| + |y| overflows.
#[inline(always)]
pub fn atan2<F: Format>(y: F, x: F) -> F {
    let is_steep = y.abs() > x.abs();
    let small = select(is_steep, x.abs(), y.abs());
    let large = select(is_steep, y.abs(), x.abs());
    // The angle is a number of eighth turns plus atan t, with |t| ≤ 1/2. Near the diagonal the difference is exact.
    let is_diagonal = small + small > large;
    let rise = select(is_diagonal, small - large, small);
    let run = select(is_diagonal, small + large, large);
    let t = rise / select(run == F::zero(), F::one(), run);
    let square = t * t;
    let rest = (t * square).mul_add(long_polynomial(F::ATAN, square), t);

    let is_behind = x.is_sign_negative();
    let eighths = select(is_diagonal, F::one(), F::zero());
    let eighths = select(is_steep, F::of(2.0) - eighths, eighths);
    let eighths = select(is_behind, F::of(4.0) - eighths, eighths);
    let rest = select(is_steep == is_behind, rest, -rest);
    let angle = eighths.mul_add(F::FRAC_PI_4(), eighths.mul_add(F::HALF_PI_TAIL[0] * F::of(0.5), rest));
    select(small + large < F::infinity(), angle.copysign(y), F::nan())
}

/// Declines where a² + b² overflows, or loses digits to underflow.
#[inline(always)]
pub fn hypot<F: Format>(a: F, b: F) -> F {
    // In this order the result does not depend on which operand is which.
    let is_ordered = a.abs() < b.abs();
    let small = select(is_ordered, a, b);
    let large = select(is_ordered, b, a);
    let square = large.mul_add(large, small * small);
    let has_digits = (square >= F::min_positive_value() / F::epsilon()) | (large == F::zero());
    select(has_digits & (square < F::infinity()), square.sqrt(), F::nan())
}

/// a / hypot(a, b), and zero at the origin. Declines where [`hypot`] does.
#[inline(always)]
pub fn direction<F: Format>(a: F, b: F) -> F {
    let length = hypot(a, b);
    a / select(length == F::zero(), F::one(), length)
}
