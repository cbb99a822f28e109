//! Small programs, written the way that comes to mind first.

use dualtape::Error;
use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use ndarray::{Array2, array};

use crate::Outcome;

/// A Kalman filter's negative log-likelihood, in the transition and the variances of both noises.
fn surprise<S: Scalar>(
    (a, q, r): &(Tensor<S>, Tensor<S>, S),
    observations: &Array2<f64>,
) -> Result<S, Error> {
    let h = Tensor::constant(array![[1.0, 0.0]]);
    let (mut mean, mut covariance) = (Tensor::zeros(&[2]), Tensor::ones(&[2]).diag());
    let mut total = S::zero();
    for y in observations.rows() {
        mean = a.matmul(&mean);
        covariance = a.matmul(&covariance).matmul(a.t()) + q.diag();
        let innovation = y - h.matmul(&mean);
        let spread = h.matmul(&covariance).matmul(h.t()) + r;
        let gain = spread.solve(h.matmul(&covariance))?.t();
        total += 0.5 * (spread.ln_abs_det()? + innovation.dot(spread.solve(&innovation)?));
        mean += gain.matmul(&innovation);
        covariance -= gain.matmul(&spread).matmul(gain.t());
    }
    Ok(total)
}

#[test]
fn a_kalman_filter_has_a_gradient_in_all_its_parameters() -> Outcome {
    let x = (array![[1.0, 2.0], [0.0, 0.5]], array![2.0, 0.25], 1.0);
    assert!(gradcheck(|x| surprise(x, &array![[4.0], [1.0], [-2.0]]), &x)?.passed());

    // One observation y has the variance s = a00² + a01² + q0 + r = 8, and the slope in s is (s - y²) / 2s².
    let slope = -1.0 / 16.0;
    let (in_a, in_q, in_r) = grad(|x| surprise(x, &array![[4.0]]), &x)?;
    assert_close(
        in_a.iter().chain(&in_q).chain([&in_r]),
        &[2.0, 4.0, 0.0, 0.0, 1.0, 0.0, 1.0].map(|k| k * slope),
        1e-15,
    );
    Ok(())
}

#[test]
fn the_manipulability_of_an_arm_is_a_function_of_its_jacobian() -> Outcome {
    fn hand<S: Scalar>(angles: &[S]) -> Tensor<S> {
        let headings = angles.iter().copied().collect::<Tensor<_>>().cumsum(0);
        Tensor::stack(0, &[headings.cos(), headings.sin()]).matmul(array![3.0, 2.0])
    }
    // The determinant is 3 * 2 * sin(elbow).
    let g = grad(|angles| Ok(Tensor::from(jacobian(hand, angles)?).det()), &[0.3, 0.5])?;
    assert_close(&g, &[0.0, 6.0 * 0.5_f64.cos()], 1e-14);
    Ok(())
}
