//! The polygamma functions and the normal distribution function.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};

/// The positive zero of digamma, in two parts.
const DIGAMMA_ROOT: [f64; 2] = [1.4616321449683622, 9.549995429965697e-17];

/// A Chebyshev fit of ψ(root + t) / t for root + t in [1, 2], highest power first.
const DIGAMMA_OVER_OFFSET: &[f64] = &[
    -8.153978973309418e-5,
    0.00019426548768522768,
    -0.00019476490125987326,
    0.00019075640343160688,
    -0.0003193696671207108,
    0.0005180490833340102,
    -0.000747499595599249,
    0.0010766128230576774,
    -0.0015749355480831084,
    0.0023053483271584774,
    -0.0033700709071922902,
    0.004926769418388227,
    -0.0072045109574719185,
    0.010538791788919843,
    -0.015424767205798105,
    0.022597648248248545,
    -0.033161126430834756,
    0.04880428816323914,
    -0.07219956125728176,
    0.10782405069127954,
    -0.16394270544239933,
    0.2584997609556509,
    -0.44276316898359214,
    0.9676722454476212,
];

/// B₂ⱼ / (2j)! for j from 1, the coefficients of the Euler-Maclaurin formula.
const EULER_MACLAURIN: [f64; 12] = [
    0.08333333333333333,
    -0.001388888888888889,
    3.306878306878307e-5,
    -8.267195767195768e-7,
    2.08767569878681e-8,
    -5.284190138687493e-10,
    1.3382536530684679e-11,
    -3.3896802963225827e-13,
    8.586062056277845e-15,
    -2.174868698558062e-16,
    5.5090028283602295e-18,
    -1.3954464685812522e-19,
];

/// What the rounded 1/√2 lacks.
const FRAC_1_SQRT_2_TAIL: f64 = -4.833646656726457e-17;

/// The probability that a standard normal variable is at most `x`, to full relative accuracy.
pub fn normal_cdf(x: f64) -> f64 {
    let z = -x * FRAC_1_SQRT_2;
    let rounded = 0.5 * libm::erfc(z);
    if !(1.0..28.0).contains(&z) {
        return rounded;
    }
    // In the lower tail erfc magnifies the rounding of its argument 2z² times; one Taylor term undoes that.
    let lost = (-x).mul_add(FRAC_1_SQRT_2, -z) - x * FRAC_1_SQRT_2_TAIL;
    rounded - lost * 0.5 * FRAC_2_SQRT_PI * (-z * z).exp()
}

/// The derivative of digamma of the given order; order 0 is digamma itself.
///
/// At a pole the result is the limit where both sides agree or the sign of a zero picks a side, else NaN.
pub fn polygamma(order: u32, x: f64) -> f64 {
    let even = order.is_multiple_of(2);
    if x.is_nan() || x == f64::NEG_INFINITY {
        return f64::NAN;
    }
    if x <= 0.0 && x == x.floor() {
        return match (even, x == 0.0) {
            (false, _) => f64::INFINITY,
            (true, true) => -1.0 / x,
            (true, false) => f64::NAN,
        };
    }
    if order == 0 {
        return digamma(x);
    }
    let sign = if even { -1.0 } else { 1.0 };
    if x > 0.0 {
        return sign * magnitude(order, x);
    }
    // The series Σ (x + k)^-(order + 1), split into its positive and its negative bases.
    let (above, below) = (x - x.floor(), x.ceil() - x);
    let poles = match even && above == below {
        true => 0.0,
        false => sign * magnitude(order, above) + magnitude(order, below),
    };
    poles - magnitude(order, 1.0 - x)
}

fn digamma(x: f64) -> f64 {
    if x < 0.0 {
        let offset = x - x.round();
        let cotangent = match offset.abs() > 0.25 {
            true => (PI * (0.5_f64.copysign(offset) - offset)).tan(),
            false => (PI * offset).tan().recip(),
        };
        return digamma(1.0 - x) - PI * cotangent;
    }
    if x >= 10.0 {
        let inverse_square = (x * x).recip();
        let (mut series, mut weight) = (0.0, inverse_square);
        for (j, coefficient) in (1..).zip(EULER_MACLAURIN) {
            series += coefficient * weight;
            weight *= f64::from(2 * j * (2 * j + 1)) * inverse_square;
        }
        return x.ln() - 0.5 / x - series;
    }
    let (mut x, mut shift) = if x < 1.0 { (x + 1.0, -1.0 / x) } else { (x, 0.0) };
    while x > 2.0 {
        x -= 1.0;
        shift += 1.0 / x;
    }
    let offset = x - DIGAMMA_ROOT[0] - DIGAMMA_ROOT[1];
    shift + offset * DIGAMMA_OVER_OFFSET.iter().fold(0.0, |sum, coefficient| sum * offset + coefficient)
}

/// order! Σ (x + k)^-(order + 1) over k ≥ 0, for x > 0 and order ≥ 1.
fn magnitude(order: u32, x: f64) -> f64 {
    if x == f64::INFINITY {
        return 0.0;
    }
    let order = f64::from(order);
    let power = order + 1.0;
    // Terms are taken relative to x^-order, so that none overflows before the result does.
    let term = |base: f64| (x / base).powf(order) / base;
    let (mut sum, mut base) = (0.0, x);
    while base < 10.0 + power {
        let next = term(base);
        sum += next;
        if next <= sum * 1e-19 {
            return factorial_over_power(order, x) * sum;
        }
        base += 1.0;
    }
    let (mut tail, mut weight) = (base / order + 0.5, power / base);
    for (j, coefficient) in (1..).zip(EULER_MACLAURIN) {
        tail += coefficient * weight;
        let factor = power + f64::from(2 * j);
        weight *= (factor - 1.0) / base * (factor / base);
    }
    factorial_over_power(order, x) * (sum + term(base) * tail)
}

/// n! / xⁿ.
fn factorial_over_power(n: f64, x: f64) -> f64 {
    if n > 170.0 {
        return (libm::lgamma(n + 1.0) - n * x.ln()).exp();
    }
    let half_power = x.powf(-0.5 * n);
    (2..=n as u32).map(f64::from).product::<f64>() * half_power * half_power
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn polygamma_matches_mpmath() {
        #[rustfmt::skip]
        let cases = [
            (0, 1e-9, -1000000000.5772156), (0, 0.3, -3.502524222200133),
            (0, 1.4616321449683622, -9.241265521729427e-17), (0, 2.0, 0.42278433509846713),
            (0, 9.75, 2.225109535044576), (0, 1234.5, 7.118016231827998), (0, -1e-9, 999999999.4227843),
            (0, -0.5, 0.03648997397857652), (0, -3.3, 3.620353460592126), (0, -250.125, 13.108434053152937),
            (1, 1e-9, 9.999999999999999e17), (1, 0.3, 12.245364546107732),
            (1, 1.4616321449683622, 0.9676722454476212), (1, 2.0, 0.6449340668482264),
            (1, 9.75, 0.10800324333663186), (1, 1234.5, 0.0008103727271269667),
            (1, -1e-9, 9.999999999999999e17), (1, -0.5, 8.934802200544679), (1, -3.3, 14.817739525515929),
            (1, -250.125, 67.3898843832688), (2, 1e-9, -1.9999999999999998e27),
            (2, 0.3, -75.27253658872604), (2, 1.4616321449683622, -0.8855263379671844),
            (2, 2.0, -0.4041138063191886), (2, 9.75, -0.011653444287958333),
            (2, 1234.5, -6.567039209328715e-7), (2, -1e-9, 1.9999999999999998e27),
            (2, -0.5, -0.82879664423432), (2, -3.3, 68.76944547748523), (2, -250.125, 1022.294374964233),
            (3, 1e-9, 5.999999999999999e36), (3, 0.3, 743.1417646550498),
            (3, 1.4616321449683622, 1.5509985657339065), (3, 2.0, 0.49393940226682914),
            (3, 9.75, 0.0025123789213988943), (3, 1234.5, 1.0643497781489607e-9),
            (3, -1e-9, 5.999999999999999e36), (3, -0.5, 193.40909103400244), (3, -3.3, 768.9856582554286),
            (3, -250.125, 24591.00232443278), (7, 1e-9, 5.039999999999998e75), (7, 0.3, 76818182.99849322),
            (7, 1.4616321449683622, 245.97361234728137), (7, 2.0, 20.54987523763947),
            (7, 9.75, 0.00012097382631891826), (7, 1234.5, 1.6524400526640436e-19),
            (7, -1e-9, 5.039999999999998e75), (7, -0.5, 2580680.218185598), (7, -3.3, 76905684.2789488),
            (7, -250.125, 84557185319.09268), (0, 1e300, 690.7755278982137), (1, 1e200, 1e-200),
            (40, 0.5, -1.794216682422424e60), (40, 55.0, -6.979030777998693e-24),
            (100, 2000.0, -7.547742835794974e-175), (200, 80.0, -2.589571292426464e-8),
        ];
        for (order, x, expected) in cases {
            let tolerance = if order > 170 { 1e-12 } else { 1e-14 };
            assert_relative_eq!(polygamma(order, x), expected, epsilon = 0.0, max_relative = tolerance);
        }
    }

    #[test]
    fn polygamma_at_poles_and_infinity() {
        assert_eq!(polygamma(0, 0.0), f64::NEG_INFINITY);
        assert_eq!(polygamma(0, -0.0), f64::INFINITY);
        assert_eq!(polygamma(1, -3.0), f64::INFINITY);
        assert_eq!(polygamma(2, 1e-200), f64::NEG_INFINITY);
        assert_eq!(polygamma(0, f64::INFINITY), f64::INFINITY);
        assert_eq!(polygamma(3, f64::INFINITY), 0.0);
        for (order, x) in [(0, -2.0), (2, -1.0), (1, f64::NAN), (1, f64::NEG_INFINITY)] {
            assert!(polygamma(order, x).is_nan());
        }
    }

    #[test]
    fn normal_cdf_matches_mpmath_in_both_tails() {
        for (x, expected) in [
            (-37.3, 8.205494844930773e-305),
            (-20.1, 3.6896808637213897e-90),
            (-8.7, 1.6594208699647843e-18),
            (-3.0, 0.0013498980316300946),
            (-0.4, 0.3445782583896758),
            (0.0, 0.5),
            (1.3, 0.9031995154143897),
            (7.9, 0.9999999999999986),
        ] {
            assert_relative_eq!(normal_cdf(x), expected, epsilon = 0.0, max_relative = 1e-15);
        }
        assert_eq!(normal_cdf(f64::NEG_INFINITY), 0.0);
        assert_eq!(normal_cdf(f64::INFINITY), 1.0);
        assert!(normal_cdf(f64::NAN).is_nan());
    }
}
