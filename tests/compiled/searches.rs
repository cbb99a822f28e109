//! Loops that a comparison of numbers ends.

use super::*;

#[test]
fn a_search_whose_test_ends_at_a_kink_has_its_second_derivative() -> Outcome {
    #[dualtape::branching]
    fn roots<S: Scalar>(x: &[S]) -> S {
        let mut total = S::from(0.0);
        for &square in x {
            let mut root = square + 1.0;
            while (root * root - square).abs() > 1e-14 {
                root = (root + square / root) * 0.5;
            }
            total += root;
        }
        total
    }
    // The roots are exact, so most searches end with `abs` of zero.
    let x = Vec::from_iter((0..200).map(|index| (1.0 + f64::from(index) / 256.0).powi(2)));
    let (mut f, mut gradient, mut product) = (compile(roots, &x)?, x.clone(), x.clone());
    f.hvp_into(&x, &[1.0; 200], &mut gradient, &mut product)?;
    assert_close(&product, &Vec::from_iter(x.iter().map(|square| -0.25 * square.powf(-1.5))), 1e-9);
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn short_searches_that_wait_for_each_other_are_left_to_the_tape() -> Outcome {
    #[dualtape::branching]
    fn repeated_root<S: Scalar>(x: &[S]) -> S {
        let mut root = x[0];
        for _ in 0..300 {
            let square = root * root * x[1];
            while (root * root - square).abs() > 1e-15 * square {
                root = (root + square / root) * 0.5;
            }
        }
        root
    }
    let (mut f, mut gradient) = (compile(repeated_root, &[1.0, 1.01])?, [0.0; 2]);
    for growth in [1.01_f64, 1.02, 0.97, 1.001] {
        f.grad_into(&[2.0, growth], &mut gradient)?;
        assert_close(&gradient, &[growth.powi(150), 300.0 * growth.powi(149)], 1e-10);
    }
    assert_reports(&f, "searches wait for each other");
    Ok(())
}
