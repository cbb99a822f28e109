//! Derivatives at zeros, ties, infinities and singular matrices, in forward and in reverse mode.

use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use ndarray::{Array, Array2, array};

use crate::Outcome;

macro_rules! both_modes {
    ($function:expr, $at:expr, $want:expr) => {
        assert_close(&jacfwd($function, &$at)?, &$want, 1e-13);
        assert_close(&jacrev($function, &$at)?, &$want, 1e-13);
    };
}

#[test]
fn norm_at_the_origin_and_at_the_ends_of_the_range() -> Outcome {
    both_modes!(|x| x.norm(), array![0.0_f64, 0.0], [0.0, 0.0]);
    both_modes!(
        |x| x.norm_axis(1).sum(),
        array![[0.0_f64, 0.0], [3e300, 4e300], [3e-300, -4e-300]],
        [0., 0., 0.6, 0.8, 0.6, -0.8]
    );
    Ok(())
}

#[test]
fn det_at_zero_triangular_and_singular_matrices() -> Outcome {
    both_modes!(|a| a.det(), Array2::<f64>::zeros((4, 4)), [0.0; 16]);
    both_modes!(
        |a| a.det(),
        array![[1.0_f64, 0., 0.], [0., 1., 0.], [0., 1., 1.]],
        [1., 0., 0., 0., 1., -1., 0., 0., 1.]
    );
    both_modes!(|a| a.det(), array![[0.0_f64, 1.], [0., 0.]], [0., 0., -1., 0.]);
    both_modes!(
        |a| a.det(),
        array![[1.0_f64, 2., 3.], [4., 5., 6.], [7., 8., 9.]],
        [-3., 6., -3., 6., -12., 6., -3., 6., -3.]
    );
    Ok(())
}

#[test]
fn logsumexp_of_infinite_and_huge_entries() -> Outcome {
    const INFINITY: f64 = f64::INFINITY;
    both_modes!(|x| (x * array![0.0, 1.0] - INFINITY).logsumexp(), array![1.0_f64], [0.0]);
    both_modes!(|x| x.logsumexp(), array![-INFINITY, 2.0], [0.0, 1.0]);
    both_modes!(|x| x.logsumexp(), array![INFINITY, 2.0], [1.0, 0.0]);
    both_modes!(|x| x.logsumexp(), array![1e300_f64, 1e300], [0.5, 0.5]);
    both_modes!(|x| x.log_softmax(0).at(&[1]), array![-INFINITY, 2.0, 2.0], [0.0, 0.5, -0.5]);
    Ok(())
}

#[test]
fn ties_share_the_derivative_and_a_nan_takes_it() -> Outcome {
    both_modes!(|x| x.max(), array![2.0_f64, 1.0, 2.0], [0.5, 0.0, 0.5]);
    both_modes!(|x| x.min_axis(0).sum(), array![[1.0_f64, 0.0], [1.0, 5.0]], [0.5, 1.0, 0.5, 0.0]);
    let x = array![f64::NAN, 1.0];
    assert!(jacfwd(|x| x.max(), &x)?.iter().chain(&jacrev(|x| x.max(), &x)?).all(|slope| slope.is_nan()));
    Ok(())
}

#[test]
fn products_with_zeros_and_with_partial_results_out_of_range() -> Outcome {
    both_modes!(|x| x.prod(), array![2.0_f64, 0.0, 3.0], [0.0, 6.0, 0.0]);
    both_modes!(|x| x.cumprod(0).sum(), array![2.0_f64, 0.0, 3.0], [1.0, 8.0, 0.0]);
    assert_close(
        &hessian(|x| x.prod(), &array![0.0_f64, 0.0, 3.0])?,
        &[0., 3., 0., 3., 0., 0., 0., 0., 0.],
        1e-13,
    );
    let want = [5e200, 5e200, 1.0, 5e-200, 5e-200];
    both_modes!(|x| x.prod(), array![1e-200_f64, 1e-200, 5.0, 1e200, 1e200], want);
    assert_close(
        [&Tensor::<f64>::constant(array![1e-200, 1e-200, 1e200, 1e200]).diag().det()],
        &[1.0],
        1e-13,
    );
    Ok(())
}

#[test]
fn an_exact_zero_wins_inside_products_and_solves() -> Outcome {
    const INFINITY: f64 = f64::INFINITY;
    let a = array![[INFINITY, 1.0], [2.0, 3.0]];
    both_modes!(|x| Tensor::constant(&a).matmul(x), array![1.0_f64, 1.0], [INFINITY, 1.0, 2.0, 3.0]);
    let diagonal = array![[2.0, 0.0], [0.0, 4.0]];
    let want = [INFINITY, 0.0, 0.0, 0.125];
    both_modes!(|x| Tensor::constant(&diagonal).solve(x.sqrt()), array![0.0_f64, 1.0], want);
    both_modes!(|x| Tensor::constant(&diagonal).solve_upper(x.sqrt()), array![0.0_f64, 1.0], want);

    // Large enough for the dense kernel, and for the one that skips the zeros of onehot seeds.
    for order in [9, 70] {
        let mut a = Array2::from_shape_fn((order, order), |(i, j)| (i * order + j) as f64);
        a[[3, 5]] = INFINITY;
        let entries: Vec<f64> = a.iter().copied().collect();
        both_modes!(|x| Tensor::constant(&a).matmul(x), Array::from_elem(order, 1.0_f64), entries);
    }
    Ok(())
}

#[test]
fn eigenvectors_of_a_repeated_eigenvalue_have_no_derivative() -> Outcome {
    // The eigenvalues are 1, 1 and 4, and the first two do not come out exactly equal.
    let a = array![[2.0_f64, 1.0, 1.0], [1.0, 2.0, 1.0], [1.0, 1.0, 2.0]];
    assert!(jacrev(|a| Ok(a.eigh()?.1.at(&[1, 0])), &a)?.iter().any(|slope| slope.is_nan()));
    assert!(jacfwd(|a| Ok(a.eigh()?.1.at(&[1, 0])), &a)?.iter().any(|slope| slope.is_nan()));
    // The simple eigenvector v moves by (I − v vᵀ) dA v / 3.
    let want = [2.0, 0.0, 0.0, 1.0, -1.0, 0.0, 1.0, -2.0, -1.0].map(|slope| slope / (9.0 * 3.0_f64.sqrt()));
    both_modes!(|a| Ok(a.eigh()?.1.at(&[0, 2])), a, want);
    both_modes!(|a| Ok(a.eigh()?.0.powi(2).sum()), a, [4., 0., 0., 4., 4., 0., 4., 4., 4.]);
    Ok(())
}

#[test]
fn equal_eigenvalues_share_the_derivative_of_their_sum() -> Outcome {
    // The sum of the two eigenvalues 1 moves by the trace of (I − v vᵀ) dA, where v is the third eigenvector.
    let a = array![[2.0_f64, 1.0, 1.0], [1.0, 2.0, 1.0], [1.0, 1.0, 2.0]];
    let want = [1.0, 0.0, 0.0, -1.0, 1.0, 0.0, -1.0, -1.0, 1.0].map(|slope| slope / 3.0);
    both_modes!(|a| Ok(a.eigh()?.0.at(&[0])), a, want);
    both_modes!(|a| Ok(a.eigh()?.0.at(&[1])), a, want);
    assert!(hessian(|a| Ok(a.eigh()?.0.powi(2).sum()), &a)?.iter().any(|entry| entry.is_nan()));
    Ok(())
}
