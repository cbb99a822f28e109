//! Every way of sweeping a recording gives the Jacobian that the mathematics does.

use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use dualtape_workspace::workloads::{chandrasekhar, forces, lattice, spread};
use ndarray::{Array1, Array2, array};

use crate::Outcome;

/// Running sums of squares: every output reaches all the earlier nodes.
fn running_squares<S: Scalar>(x: &[S], outputs: usize) -> Vec<S> {
    let mut sum = S::from(0.0);
    let step = |i: usize| {
        sum += x[i % x.len()] * x[i % x.len()];
        sum
    };
    (0..outputs).map(step).collect()
}

#[test]
fn deep_tapes_of_every_proportion() -> Outcome {
    for (rows, columns) in [(1, 1), (5, 1), (300, 7), (300, 8), (400, 33), (33, 400), (70, 70), (900, 300)] {
        let x = spread(columns, 1.0, 2.0);
        let uses = |(i, j): (usize, usize)| (j..=i).step_by(columns).count() as f64;
        let want = Array2::from_shape_fn((rows, columns), |(i, j)| 2.0 * x[j] * uses((i, j)));
        assert_close(&jacobian(|x| running_squares(x, rows), &x)?, &want, 1e-13);
        assert_close(&jacrev(|x| running_squares(x, rows), &x)?, &want, 1e-13);
        assert_close(&jacfwd(|x| running_squares(x, rows), &x)?, &want, 1e-13);
        let linear = linearize(|x| running_squares(x, rows), &x)?;
        assert_close(&linear.jvp_stacked(&basis(&[columns]).stacked()?)?, want.t(), 1e-13);
        assert_close(&linear.vjp_stacked(&basis(&[rows]).stacked()?)?, &want, 1e-13);
    }
    Ok(())
}

#[test]
fn rows_whose_nodes_lie_far_apart_leave_nothing_behind() -> Outcome {
    fn far_apart<S: Scalar>(x: &[S]) -> Vec<S> {
        let shared = x[0] * x[1];
        let powers: Vec<S> = (0..7).map(|_| (0..100).fold(x[2], |product, _| product * x[3])).collect();
        powers.iter().map(|power| power * shared).collect()
    }
    let want = Array2::from_shape_fn((7, 4), |(_, column)| [15.0, 10.0, 6.0, 3000.0][column]);
    for _ in 0..2 {
        assert_eq!(jacrev(far_apart, &[2.0, 3.0, 5.0, 1.0])?, want);
        assert_eq!(jacrev(|x| far_apart(x)[..3].to_vec(), &[2.0, 3.0, 5.0, 1.0])?.row(2), want.row(2));
    }
    Ok(())
}

#[test]
fn long_sums_match_the_closed_form() -> Outcome {
    for n in [3, 127, 128, 129, 300] {
        let h = spread(n, 1.0, 1.5);
        let node = |i: usize| (i as f64 + 0.5) / n as f64;
        let kernel = Array2::from_shape_fn((n, n), |(i, j)| 0.45 / n as f64 * node(i) / (node(i) + node(j)));
        let rest = 1.0 - kernel.dot(&Array1::from(h.clone()));
        let want =
            Array2::from_shape_fn((n, n), |(i, j)| f64::from(i == j) - kernel[[i, j]] / rest[i].powi(2));
        assert_close(&jacobian(chandrasekhar, &h)?, &want, 1e-13);
    }
    Ok(())
}

#[test]
fn a_dot_product_is_differentiated_in_both_factors() -> Outcome {
    for n in [0, 1, 4, 5, 200] {
        let x = spread(2 * n, -1.0, 1.0);
        let (value, gradient) = value_and_grad(|x| dualtape::dot(&x[..n], &x[n..]), &x)?;
        assert_close([&value], [&(0..n).map(|i| x[i] * x[n + i]).sum()], 1e-14);
        assert_eq!(gradient, [&x[n..], &x[..n]].concat());
        assert_eq!(grad(|y| dualtape::dot(y, &x), &x)?, x);
    }
    Ok(())
}

#[test]
fn scalars_and_tensors_interleave_under_many_seeds() -> Outcome {
    fn mixed<S: Scalar>(x: &[S]) -> Vec<S> {
        let products: Vec<S> = x.windows(2).map(|w| w[0] * w[1]).collect();
        let squares = Tensor::from_scalars(&[products.len()], &products).powi(2);
        squares.to_scalars().iter().zip(x).map(|(square, x)| square * x).collect()
    }
    let x = spread(70, 1.0, 2.0);
    let want = Array2::from_shape_fn((69, 70), |(i, j)| match j.wrapping_sub(i) {
        0 => 3.0 * (x[i] * x[i + 1]).powi(2),
        1 => 2.0 * x[i].powi(3) * x[i + 1],
        _ => 0.0,
    });
    assert_close(&jacobian(mixed, &x)?, &want, 1e-14);
    assert_close(&jacfwd(mixed, &x)?, &want, 1e-14);
    assert_close(&linearize(mixed, &x)?.jvp_stacked(&basis(&[70]).stacked()?)?, want.t(), 1e-14);
    Ok(())
}

#[test]
fn one_infinite_entry_does_not_spread() -> Outcome {
    fn roots<S: Scalar>(x: &[S]) -> Vec<S> {
        (0..40).map(|i| (x[0] + x[1]).sqrt() * f64::from(i == 0) + x[2] * x[3]).collect()
    }
    let x = [0.0, 0.0, 2.0, 3.0];
    let mut want = array![0.0, 0.0, 3.0, 2.0].broadcast((40, 4)).expect("rows repeat").to_owned();
    (want[[0, 0]], want[[0, 1]]) = (f64::INFINITY, f64::INFINITY);
    let linear = linearize(roots, &x)?;
    assert_eq!(jacobian(roots, &x)?, want);
    assert_eq!(jacfwd(roots, &x)?, want);
    assert_eq!(linear.vjp_stacked(&basis(&[40]).stacked()?)?, want.clone().into_dyn());
    assert_eq!(linear.jvp_stacked(&basis(&[4]).stacked()?)?, want.t().into_dyn());
    Ok(())
}

#[test]
fn the_closure_runs_once() -> Outcome {
    let mut calls = 0;
    let counted = |x: &[Var]| {
        calls += 1;
        forces(x)
    };
    assert_eq!(jacobian(counted, &lattice::<2>(20))?.shape(), [40, 40]);
    assert_eq!(calls, 1);
    Ok(())
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() -> Outcome {
    let (bodies, grid) = (lattice::<2>(90), Array1::from(spread(600, -1.0, 1.0)));
    let on = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start");
        pool.install(|| {
            let shallow = jacobian(forces, &bodies)?;
            let deep = jacobian(|x| running_squares(x, 3000), &bodies)?;
            let tensor = jacobian(|x| (x * x.exp().sum()).tanh(), &grid)?;
            Ok(shallow.iter().chain(&deep).chain(&tensor).map(|entry| entry.to_bits()).collect::<Vec<_>>())
        })
    };
    let one: Result<_, dualtape::Error> = on(1);
    assert!(one? == on(3)?);
    Ok(())
}
