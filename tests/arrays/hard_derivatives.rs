//! Array derivatives that other libraries have got wrong, in forward and in reverse mode.

use dualtape::prelude::*;
use ndarray::{Array, Array2, array, s};

use crate::Outcome;

#[track_caller]
fn close<'a>(got: impl IntoIterator<Item = &'a f64>, want: &[f64]) {
    let got: Vec<f64> = got.into_iter().copied().collect();
    let near = |(g, w): (&f64, &f64)| {
        g == w || (g - w).abs() <= 1e-13 * (1.0 + w.abs()) || (g.is_nan() && w.is_nan())
    };
    assert!(got.len() == want.len() && got.iter().zip(want).all(near), "{got:?} != {want:?}");
}

macro_rules! both_modes {
    ($function:expr, $at:expr, $want:expr) => {
        close(&jacfwd($function, &$at)?, &$want);
        close(&jacrev($function, &$at)?, &$want);
    };
}

#[test]
fn trace_of_a_rectangular_matrix() -> Outcome {
    both_modes!(|a| a.trace(), Array2::<f64>::zeros((4, 2)), [1., 0., 0., 1., 0., 0., 0., 0.]);
    Ok(())
}

#[test]
fn cross_correlation_with_a_permuted_kernel() -> Outcome {
    fn energy<S: Scalar>(kernel: &Tensor<S>) -> S {
        let image = Tensor::<S>::constant(Array::range(1.0, 19.0, 1.0)).reshape(&[2, 3, 3]);
        let kernel = kernel.swap_axes(0, 1);
        let tap = |(i, j): (usize, usize)| {
            kernel.slice(s![.., .., i, j]).matmul(image.slice(s![.., i..i + 2, j..j + 2]).reshape(&[2, 4]))
        };
        (tap((0, 0)) + tap((0, 1)) + tap((1, 0)) + tap((1, 1))).powi(2).sum()
    }
    let kernel = Array::range(1.0, 17.0, 1.0).into_shape_with_order((2, 2, 2, 2)).unwrap();
    let want = [
        16688., 21904., 32336., 37552., 24624., 32272., 47568., 55216., 63632., 68848., 79280., 84496.,
        93456., 101104., 116400., 124048.,
    ];
    both_modes!(energy, kernel, want);
    Ok(())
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
fn weighted_logsumexp_with_a_zero_weight() -> Outcome {
    both_modes!(|b| Tensor::zeros(&[2]).exp().dot(b).ln(), array![1.0_f64, 0.0], [1.0, 1.0]);
    Ok(())
}

#[test]
fn cholesky_differentiates_the_triangle_that_it_reads() -> Outcome {
    let a = array![[4.0_f64, 1.0], [1.0, 3.0]];
    let want = [0.20634445903611023, 0.3492443277111182, 0.0, 0.30151134457776363];
    both_modes!(|a| Ok(a.t().cholesky()?.t().sum()), a, want);
    let minus_inverse_square = [-10.0 / 121.0, 7.0 / 121.0, 7.0 / 121.0, -17.0 / 121.0];
    both_modes!(
        |a| Ok(((a + a.t()) * 0.5).cholesky()?.solve_lower(Array2::<f64>::eye(2))?.powi(2).sum()),
        a,
        minus_inverse_square
    );
    Ok(())
}

#[test]
fn ties_share_the_derivative_and_a_nan_takes_it() -> Outcome {
    both_modes!(|x| x.max(), array![2.0_f64, 1.0, 2.0], [0.5, 0.0, 0.5]);
    both_modes!(|x| x.min_axis(0).sum(), array![[1.0_f64, 0.0], [1.0, 5.0]], [0.5, 1.0, 0.5, 0.0]);
    both_modes!(|x| x.max(), array![f64::NAN, 1.0], [f64::NAN; 2]);
    Ok(())
}

#[test]
fn products_with_zeros_and_with_partial_results_out_of_range() -> Outcome {
    both_modes!(|x| x.prod(), array![2.0_f64, 0.0, 3.0], [0.0, 6.0, 0.0]);
    both_modes!(|x| x.cumprod(0).sum(), array![2.0_f64, 0.0, 3.0], [1.0, 8.0, 0.0]);
    close(&hessian(|x| x.prod(), &array![0.0_f64, 0.0, 3.0])?, &[0., 3., 0., 3., 0., 0., 0., 0., 0.]);
    let want = [5e200, 5e200, 1.0, 5e-200, 5e-200];
    both_modes!(|x| x.prod(), array![1e-200_f64, 1e-200, 5.0, 1e200, 1e200], want);
    close([&Tensor::<f64>::constant(array![1e-200, 1e-200, 1e200, 1e200]).diag().det()], &[1.0]);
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
