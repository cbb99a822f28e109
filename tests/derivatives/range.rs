//! Every value and the derivative are in range, and the product of the first slopes is not.

use approx::assert_relative_eq;
use dualtape::prelude::*;
use dualtape::{Error, ErrorKind, dot};
use ndarray::array;

/// Each function is the identity to rounding near 0.705, by way of e^705.
fn identities<S: Scalar>(x: S, one: S) -> Vec<S> {
    let (argument, back) = (x * 1000.0, |y: S| y.ln() / 1000.0);
    let half = (argument / 2.0).exp();
    // Its slope is finite, and twice that is not.
    let nearly = (argument - 2.5).exp();
    vec![
        back(argument.exp() + 1.0),
        back(half * half),
        back(half.powi(2)),
        back(half * 352.5_f64.exp()) * 2.0 - 0.705,
        back(half * (one * half)),
        back(dot(&[half; 8], &[half; 8])) - 8_f64.ln() / 1000.0,
        back(nearly + nearly) + (2.5 - 2_f64.ln()) / 1000.0,
        back(Tensor::from_scalars(&[1], &[x]).map(|x| (x * 1000.0).exp()).item()),
    ]
}

#[test]
fn a_product_that_overflows() -> Result<(), Error> {
    for case in 0..identities(0.705, 1.0).len() {
        let (value, slopes) = value_and_grad(|x| identities(x[0], x[1])[case], &[0.705, 1.0])?;
        assert_relative_eq!(value, 0.705, max_relative = 1e-12);
        assert!((slopes[0] - 1.0).abs() < 1e-12, "case {case}: {slopes:?}");
    }
    Ok(())
}

#[test]
fn a_product_that_underflows() -> Result<(), Error> {
    // Once to a subnormal number, and once to zero.
    for unit in [1e5_f32, 1e9] {
        let x = [85.0 * unit];
        let slopes = [
            grad(|x| (-x[0] / unit).exp().ln(), &x)?[0],
            jacobian(|x| [(-x[0] / unit).exp().ln(); 9], &x)?[[8, 0]],
            sparse_jacobian(|x| [(-x[0] / unit).exp().ln()], &x)?.values()[0],
            value_grad_hessian(|x| (-x[0] / unit).exp().ln(), &x)?.1[0],
            grad(|x| x.map(|x| (-x / unit).exp().ln()).sum(), &array![x[0]])?[0],
        ];
        slopes.iter().for_each(|&slope| assert_relative_eq!(slope * unit, -1.0, max_relative = 1e-5));
    }
    Ok(())
}

#[test]
fn a_chain_that_leaves_the_range_and_comes_back() -> Result<(), Error> {
    let there_and_back = |x: Var, factor: f64| x * factor * factor / factor / factor;
    assert_relative_eq!(grad(|&x| there_and_back(x, 2e154), &1e-200)?, 1.0, max_relative = 1e-14);
    assert_relative_eq!(grad(|&x| there_and_back(x, 1e-154), &1e200)?, 1.0, max_relative = 1e-14);
    Ok(())
}

#[test]
fn a_scale_that_leaves_the_range_on_another_thread_is_an_error() {
    let softplus = |x: Var| ((x * 1000.0).exp() + 1.0).ln();
    let result =
        grad(|&x| std::thread::spawn(move || softplus(x)).join().expect("it does not panic"), &0.705);
    assert_eq!(result.err().map(|error| error.kind()), Some(ErrorKind::ForeignVariable));
}
