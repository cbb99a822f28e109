//! Elementary functions without branches or tables, so that a loop over a slice vectorises.

use num_traits::{One, WrappingAdd, WrappingSub, Zero};

use super::format::Format;

/// Functions within 4 ulp, with exact special values, for loops inside `pulp::Arch::dispatch`.
pub trait VectorMath: Copy {
    /// The largest magnitude at which `vector_sin` and `vector_cos` are right.
    const TRIG_LIMIT: Self;

    /// eˣ.
    fn vector_exp(self) -> Self;
    /// The natural logarithm.
    fn vector_ln(self) -> Self;
    /// The hyperbolic tangent.
    fn vector_tanh(self) -> Self;
    /// 1 / (1 + e⁻ˣ).
    fn vector_sigmoid(self) -> Self;
    /// The sine, up to [`Self::TRIG_LIMIT`].
    fn vector_sin(self) -> Self;
    /// The cosine, up to [`Self::TRIG_LIMIT`].
    fn vector_cos(self) -> Self;
}

/// Whether the target has, or can be asked at run time for, a fused multiply-add.
const MAY_FUSE: bool =
    cfg!(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64", target_feature = "fma"));

/// Whether [`VectorMath`] beats the scalar functions here. Its polynomials need a fused multiply-add, which is a
/// slow call where the processor has none.
#[inline]
pub fn is_fused() -> bool {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if matches!(pulp::Arch::new(), pulp::Arch::Scalar) {
        return cfg!(target_feature = "fma");
    }
    MAY_FUSE
}

macro_rules! impl_vector_math {
    ($($float:ty: $limit:expr),*) => {$(
        impl VectorMath for $float {
            const TRIG_LIMIT: Self = $limit;
            impl_vector_math!(@ vector_exp exp Self::exp, vector_ln ln Self::ln, vector_tanh tanh Self::tanh);
            impl_vector_math!(@ vector_sin sin Self::sin, vector_cos cos Self::cos);
            impl_vector_math!(@ vector_sigmoid sigmoid |x: Self| logistic(x, (-x.abs()).exp()));
        }
    )*};
    (@ $($method:ident $fused:ident $scalar:expr),*) => {$(
        #[inline(always)]
        fn $method(self) -> Self {
            if MAY_FUSE { $fused(self) } else { $scalar(self) }
        }
    )*};
}

impl_vector_math!(f32: 1e5, f64: 1e12);

#[inline(always)]
fn polynomial<F: Format>(coefficients: &[F], x: F) -> F {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The same for an odd number of coefficients, in two chains that the processor overlaps.
#[inline(always)]
fn long_polynomial<F: Format>(coefficients: &[F], x: F) -> F {
    let (square, last) = (x * x, coefficients.len() - 1);
    let (mut even, mut odd) = (coefficients[0], coefficients[1]);
    for pair in coefficients[2..last].as_chunks::<2>().0 {
        (even, odd) = (even.mul_add(square, pair[0]), odd.mul_add(square, pair[1]));
    }
    odd.mul_add(x, even.mul_add(square, coefficients[last]))
}

/// Writes eˣ as 2ᵏ (1 + q). Returns q, and bits whose low end is k + `offset`.
#[inline(always)]
fn split_exp<F: Format>(x: F, offset: F) -> (F, F::Bits) {
    let rounder = F::ROUNDER + offset;
    let shifted = x.mul_add(F::LOG2_E(), rounder);
    let k = shifted - rounder;
    let r = k.mul_add(-F::LN_2_TAIL, k.mul_add(-F::LN_2(), x));
    ((r * r).mul_add(long_polynomial(F::EXP, r), r), shifted.bits())
}

/// The power of two whose exponent field is the low end of `field`.
#[inline(always)]
fn power_of_two<F: Format>(field: F::Bits) -> F {
    F::with_bits(field << F::FRACTION_BITS)
}

#[inline(always)]
fn exp<F: Format>(x: F) -> F {
    // Unlike `max` and `min`, these comparisons keep a NaN.
    let [low, high] = F::EXP_RANGE;
    let x = if x < low { low } else { x };
    let x = if x > high { high } else { x };
    // 2ᵏ is applied in two halves, which reach the subnormals and the largest finite numbers.
    let (q, fields) = split_exp(x, F::BIAS + F::BIAS);
    let field = fields >> 1;
    let first: F = power_of_two(field);
    q.mul_add(first, first) * power_of_two(fields.wrapping_sub(&field))
}

#[inline(always)]
fn ln<F: Format>(x: F) -> F {
    let (one, two) = (F::one(), F::one() + F::one());
    let subnormal = x < F::min_positive_value();
    let normal = if subnormal { x / F::epsilon() } else { x };
    // x = 2ᵏ m, with m between 1/√2 and √2.
    let lowest = F::FRAC_1_SQRT_2().bits();
    let field = normal.bits().wrapping_add(&(one.bits() - lowest)) >> F::FRACTION_BITS;
    let m = F::with_bits(normal.bits().wrapping_sub(&(field << F::FRACTION_BITS)).wrapping_add(&one.bits()));
    let lift = F::from(F::FRACTION_BITS).unwrap_or_else(F::nan);
    let origin = if subnormal { F::ROUNDER + F::BIAS + lift } else { F::ROUNDER + F::BIAS };
    let k = F::with_bits(F::ROUNDER.bits() | field) - origin;
    // ln m = 2 atanh s, and 2s = f − s f keeps the leading term exact.
    let f = m - one;
    let s = f / (f + two);
    let square = s * s;
    let ln_m = s.mul_add(square.mul_add(polynomial(F::LN, square), -f), f);
    let regular = k.mul_add(F::LN_2(), k.mul_add(F::LN_2_TAIL, ln_m));
    let result = if x < F::infinity() { regular } else { x };
    let result = if x < F::zero() { F::nan() } else { result };
    if x == F::zero() { F::neg_infinity() } else { result }
}

#[inline(always)]
fn tanh<F: Format>(x: F) -> F {
    let size = if x.abs() > F::TANH_SATURATION { F::TANH_SATURATION } else { x.abs() };
    let (q, field) = split_exp(size + size, F::BIAS);
    let scale: F = power_of_two(field);
    let exp_m1 = q.mul_add(scale, scale - F::one());
    (exp_m1 / (exp_m1 + (F::one() + F::one()))).copysign(x)
}

#[inline(always)]
fn sigmoid<F: Format>(x: F) -> F {
    logistic(x, exp(-x.abs()))
}

/// The sigmoid of `x`, given e^-|x|.
#[inline(always)]
fn logistic<F: Format>(x: F, small: F) -> F {
    (if x < F::zero() { small } else { F::one() }) / (F::one() + small)
}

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
    let value = if (quadrant & F::Bits::one()).is_zero() { sine } else { cosine };
    F::with_bits(value.bits() ^ ((quadrant >> 1) << (8 * size_of::<F>() - 1)))
}

#[inline(always)]
fn sin<F: Format>(x: F) -> F {
    let sign = x.bits() & F::neg_zero().bits();
    F::with_bits(turned_sin(x.abs(), F::zero()).bits() ^ sign)
}

#[inline(always)]
fn cos<F: Format>(x: F) -> F {
    turned_sin(x, F::one())
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use super::*;

    type Case<F> = (&'static str, fn(F) -> F, fn(f64) -> f64, f64);

    fn cases<F: VectorMath + Into<f64>>() -> [Case<F>; 6] {
        let logistic = |x: f64| x.min(0.0).exp() / (1.0 + (-x.abs()).exp());
        [
            ("exp", F::vector_exp, f64::exp, f64::INFINITY),
            ("ln", F::vector_ln, f64::ln, f64::INFINITY),
            ("tanh", F::vector_tanh, f64::tanh, f64::INFINITY),
            ("sigmoid", F::vector_sigmoid, logistic, f64::INFINITY),
            ("sin", F::vector_sin, f64::sin, F::TRIG_LIMIT.into()),
            ("cos", F::vector_cos, f64::cos, F::TRIG_LIMIT.into()),
        ]
    }

    /// Every exponent, the ranges where the functions bend or overflow, and the zeros of sine and cosine.
    fn samples() -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(4);
        let mut points = vec![0.0, 1.0, 5e-324, 1e-45, 709.78, 745.1, 88.72, 103.9, f64::MAX, f64::INFINITY];
        for _ in 0..4000 {
            points.extend([f64::from_bits(random.u64(..)), f32::from_bits(random.u32(..)).into()]);
            points.extend([0.5, 2.0, 20.0, 110.0, 750.0, 1e5, 1e12].map(|range| range * random.f64()));
            points.extend([60_000, 600_000_000_000].map(|turns| random.u64(..turns) as f64 * FRAC_PI_2));
            points.push(1.0 + (random.f64() - 0.5) * 1e-3);
        }
        points.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).collect()
    }

    fn check<F: VectorMath + Format<Bits: Into<u64>> + Into<f64>>(narrow: fn(f64) -> F) {
        let points = samples();
        for (name, function, reference, limit) in cases::<F>() {
            for x in points.iter().map(|&x| narrow(x)) {
                let wide: f64 = x.into();
                if wide.abs() > limit {
                    continue;
                }
                let (got, expected) = (function(x), narrow(reference(wide)));
                let exact = wide == 0.0 || wide.is_infinite() || expected.is_infinite();
                let right = match expected.is_nan() {
                    true => got.is_nan(),
                    false => got.bits().into().abs_diff(expected.bits().into()) <= if exact { 0 } else { 3 },
                };
                assert!(right, "{name}({wide:e}) = {:e}, not {:e}", got.into(), expected.into());
            }
        }
    }

    #[test]
    fn f64_is_within_four_ulp_and_exact_at_special_values() {
        check(|x| x);
    }

    #[test]
    fn f32_is_within_four_ulp_and_exact_at_special_values() {
        check(|x| x as f32);
    }
}
