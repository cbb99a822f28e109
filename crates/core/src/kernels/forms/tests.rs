//! Each form against the scalar function, in both widths and in every instruction set of this processor.

use std::f64::consts::FRAC_PI_2;

use super::*;

#[rustfmt::skip]
const SPECIAL: [f64; 20] = [
    0.0, 5e-324, 1e-310, 1e-160, 1e-45, 1e-22, 0.5, 1.0, 2.0, 3.0, 8.0, 88.72, 103.9, 709.78, 745.1, 1e19,
    f32::MAX as f64, f64::MAX, f64::INFINITY, f64::NAN,
];

fn special() -> impl Iterator<Item = f64> {
    SPECIAL.into_iter().flat_map(|x| [x, -x])
}

/// From every exponent, the ranges where functions bend or overflow, and the neighbourhoods of their zeros.
fn sample(random: &mut fastrand::Rng) -> f64 {
    let size = match random.usize(..13) {
        0 => f64::from_bits(random.u64(..)),
        1 => f32::from_bits(random.u32(..)).into(),
        2 => (random.u64(..600_000_000_000) >> random.u32(..32)) as f64 * FRAC_PI_2,
        3 => [1.0, 1.4616321449683622, 2.0][random.usize(..3)] + (random.f64() - 0.5).powi(9),
        4 => random.u8(..40).into(),
        range => [0.6, 2.0, 6.0, 10.0, 40.0, 110.0, 750.0, 1e5][range - 5] * random.f64(),
    };
    if random.bool() { size } else { -size }
}

fn arguments(function: Function) -> Vec<[f64; 2]> {
    let mut random = fastrand::Rng::with_seed(4);
    let mut pairs: Vec<_> = special().flat_map(|a| special().map(move |b| [a, b])).collect();
    for _ in 0..6000 {
        let a = sample(&mut random);
        pairs.push([a, sample(&mut random)]);
        if function == Pow::FUNCTION {
            // The whole range of results, in either width.
            let b = [1500.0, 210.0][random.usize(..2)] * (random.f64() - 0.5) / a.abs().ln();
            pairs.push([a, if a < 0.0 { b.round() } else { b }]);
        }
    }
    pairs
}

fn results<F: Float>(function: Function, pairs: &[[f64; 2]]) -> Vec<Vec<F>> {
    let [a, b] = [0, 1].map(|side| pairs.iter().map(|pair| F::from_f64(pair[side])).collect::<Vec<_>>());
    let forms = [16, 32, 64].into_iter().filter_map(|bytes| VectorForm::new(function, bytes));
    let apply = |form: VectorForm<F>| {
        let mut out = a.clone();
        form.on_slices(&a, &b, &mut out);
        out
    };
    forms.map(apply).collect()
}

/// The gap between the floats around `x`.
fn ulp<F: Float>(x: f64) -> f64 {
    let smallest = if size_of::<F>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    f64::from_bits(x.abs().max(smallest).to_bits() >> 52 << 52) * F::EPSILON.into()
}

fn check<F: Float>(function: Function, ulps: f64) {
    assert!(has_vector_form(function));
    let pairs = arguments(function);
    for results in results::<F>(function, &pairs) {
        for (&got, pair) in results.iter().zip(&pairs) {
            let [a, b] = pair.map(F::from_f64);
            let [got, want, a, b]: [f64; 4] = [got, function.value(a, b), a, b].map(Into::into);
            // Its two terms can cancel, in the scalar function too.
            let size = if function == LogAddExp::FUNCTION { want.abs().max(-a.max(b)) } else { want };
            let is_exact =
                want.is_infinite() || want == 0.0 && size == 0.0 && [0.0, 1.0, 2.0].contains(&a.abs());
            let is_near = (got - want).abs() <= ulps * ulp::<F>(size)
                && (got.is_sign_negative() == want.is_sign_negative() || size != want);
            let is_right =
                got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan() || is_near && !is_exact;
            assert!(is_right, "{function:?}({a:e}, {b:e}) = {got:e}, not {want:e}");
        }
    }
}

fn check_both_widths(functions: &[Function], ulps: f64) {
    for &function in functions {
        check::<f64>(function, ulps);
        check::<f32>(function, ulps);
    }
}

#[test]
fn exponentials_and_logarithms_match_the_scalar_functions() {
    check_both_widths(&[Exp::FUNCTION, ExpM1::FUNCTION, Tanh::FUNCTION, Ln::FUNCTION, Ln1p::FUNCTION], 3.0);
    check_both_widths(&[Sigmoid::FUNCTION, Softplus::FUNCTION, LogAddExp::FUNCTION, Share::FUNCTION], 3.0);
}

#[test]
fn angles_and_lengths_match_the_scalar_functions() {
    check_both_widths(
        &[Sin::FUNCTION, Cos::FUNCTION, Atan2::FUNCTION, Hypot::FUNCTION, Direction::FUNCTION],
        3.0,
    );
    check_both_widths(&[Tan::FUNCTION, Asin::FUNCTION, Acos::FUNCTION, Atan::FUNCTION], 3.0);
}

#[test]
fn powers_match_the_scalar_functions() {
    check_both_widths(&[Pow::FUNCTION], 1.0);
    check_both_widths(&[Lowered::FUNCTION, LostParity::FUNCTION], 0.0);
}

#[test]
fn special_functions_match_the_scalar_functions() {
    check_both_widths(&[Erf::FUNCTION], 2.0);
    check_both_widths(&[LnGamma::FUNCTION, Digamma::FUNCTION, Trigamma::FUNCTION], 5.0);
}

#[test]
fn a_power_that_is_a_float_is_exact() {
    let mut pairs = Vec::new();
    let mut powers = Vec::new();
    for base in -60_i64..60 {
        for (exponent, power) in (0..54).filter_map(|exponent| Some((exponent, base.checked_pow(exponent)?)))
        {
            pairs.extend([[base as f64, exponent.into()], [(base * base) as f64, f64::from(exponent) / 2.0]]);
            powers.extend([power, power.saturating_abs()]);
        }
    }
    for (wide, narrow) in
        results::<f64>(Pow::FUNCTION, &pairs).iter().zip(results::<f32>(Pow::FUNCTION, &pairs))
    {
        for (index, &power) in powers.iter().enumerate() {
            assert!(power.unsigned_abs() > 1 << 53 || wide[index] == power as f64, "{:?}", pairs[index]);
            assert!(power.unsigned_abs() > 1 << 24 || narrow[index] == power as f32, "{:?}", pairs[index]);
        }
    }
}

#[test]
fn a_result_does_not_depend_on_the_length_of_the_slice() {
    let pairs = &arguments(Atan2::FUNCTION)[2000..2040];
    let whole = results::<f32>(Atan2::FUNCTION, pairs);
    for len in 0..pairs.len() {
        for (part, whole) in results::<f32>(Atan2::FUNCTION, &pairs[..len]).iter().zip(&whole) {
            assert_eq!(
                bytemuck::cast_slice::<f32, u32>(part),
                bytemuck::cast_slice::<f32, u32>(&whole[..len])
            );
        }
    }
}
