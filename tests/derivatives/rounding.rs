//! A slope follows its value where an intermediate result would round another way.

use dualtape::Error;
use dualtape::prelude::*;
use ndarray::array;

#[test]
fn a_remainder_counts_its_own_quotient() -> Result<(), Error> {
    // 0.1 is a little above a tenth, so it goes into 1 nine times.
    let cases = [
        (1.0, 0.1, -9.0, -9.0),
        (1.0, -0.1, 9.0, 9.0),
        (-1.0, 0.1, 9.0, 10.0),
        (-1.0, -0.1, -9.0, -10.0),
        (-1e-30, 3.0, 0.0, 1.0),
        (-1.7e308, 1.5e308, 1.0, 2.0),
        (3e-323, 1e-323, -3.0, -3.0),
    ];
    for (a, b, truncated, euclidean) in cases {
        assert_eq!(grad(|x| x[0] % x[1], &[a, b])?, [1.0_f64, truncated], "{a} % {b}");
        assert_eq!(grad(|x| x[0].rem_euclid(x[1]), &[a, b])?, [1.0, euclidean], "{a} mod {b}");
        assert_eq!(derivative(|b| Dual::lift(a).rem_euclid(b), b)?, euclidean);
        let in_tensor = grad(|b| Tensor::full(&[20], a).rem_euclid(b).sum(), &array![b])?;
        assert_eq!(in_tensor[0], 20.0 * euclidean);
    }
    Ok(())
}

#[test]
fn an_even_power_keeps_its_parity_beyond_the_odd_floats() -> Result<(), Error> {
    const FIRST_GAP: f32 = 16_777_216.0;
    for b in [FIRST_GAP - 2.0, FIRST_GAP, FIRST_GAP + 2.0, 1e8, 2.0 - FIRST_GAP, -FIRST_GAP, -1e8] {
        for a in [-1.0_f32, 1.0] {
            assert_eq!(grad(|x| x[0].powf(b), &[a])?, [a * b], "{a}^{b}");
            assert_eq!(derivative(|x| x.powf(b), a)?, a * b);
            assert_eq!(grad(|x| x.powf(b).sum(), &ndarray::Array1::from_elem(20, a))?[19], a * b);
            approx::assert_relative_eq!(hessian(|x| x[0].powf(b), &[a])?[[0, 0]], b * b, max_relative = 1e-6);
        }
    }
    assert_eq!(derivative(|x| x.powf(1e308), -1.0_f64)?, -1e308);
    assert_eq!(derivative(|x| x.powi(i32::MIN), -1.0_f32)?, 2_147_483_648.0);
    Ok(())
}
