//! Gradients and dot products on dual numbers.

use dualtape::prelude::*;
use dualtape::{ErrorKind, dot};
use ndarray::array;

use super::{Outcome, assert_refused};

fn half_square<S: Scalar>(x: &[S]) -> S {
    0.5 * dot(x, x)
}

#[test]
fn a_forward_gradient_is_shaped_like_its_input() -> Outcome {
    assert_eq!(value_and_gradfwd(half_square, &[3.0, 4.0])?, (12.5, [3.0, 4.0]));
    assert_eq!(gradfwd(|x| x * x, &3.0_f32)?, 6.0);
    for len in [0, 1, 8, 9, 20] {
        let x: Vec<f64> = (0..len).map(f64::from).collect();
        assert_eq!(gradfwd(half_square, &x)?, x);
    }
    let matrix = array![[1.0_f64, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]];
    assert_eq!(
        gradfwd(|(scale, matrix)| matrix.powi(2).sum() * scale, &(0.5, &matrix))?,
        (285.0, matrix.clone())
    );
    Ok(())
}

#[test]
fn a_forward_gradient_refuses_many_outputs_and_foreign_variables() {
    assert_refused(gradfwd(|x| [x[0], x[0]], &[1.0_f64]), ErrorKind::Shape, &["gradfwd", "one number"]);
    let confused =
        gradfwd(|outer| Ok(outer[0] * gradfwd(|inner| inner[0] * outer[0], &[1.0])?[0]), &[1.0_f64]);
    assert_refused(confused, ErrorKind::ForeignVariable, &["another call"]);
}

#[test]
fn a_dot_product_on_many_lanes_keeps_exact_zeros() -> Outcome {
    let x: [f64; 16] = std::array::from_fn(|index| index as f64);
    assert_eq!(gradfwd(half_square, &x)?, x);
    let mut want = [0.0; 16];
    want[1..3].copy_from_slice(&[f64::INFINITY, 3.0]);
    assert_eq!(gradfwd(|x| dot(&[x[0].sqrt(), x[1], x[2]], &[0.0, f64::INFINITY, 3.0]), &x)?, want);
    Ok(())
}
