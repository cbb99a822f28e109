//! A tuple of a matrix, a vector and a number as the input of every transform.

use dualtape::ErrorKind;
use dualtape::prelude::*;
use ndarray::{Array1, Array2, array};

use crate::Outcome;

type Parameters = (Array2<f64>, Vec<f64>, f64);

fn point() -> Parameters {
    (array![[1.0, 2.0], [3.0, 4.0]], vec![5.0, 6.0], 7.0)
}

fn direction() -> Parameters {
    (array![[0.0, 1.0], [0.0, 0.0]], vec![0.0, 2.0], -1.0)
}

/// `c * A b`.
fn product<S: Scalar>((a, b, c): &(Tensor<S>, Vec<S>, S)) -> Tensor<S> {
    (a * Tensor::from_scalars(&[2], b)).sum_axis(1) * c
}

/// Its first entry, `c (a00 b0 + a01 b1)`.
fn first<S: Scalar>(x: &(Tensor<S>, Vec<S>, S)) -> S {
    product(x).at(&[0])
}

fn jacobian_of_product() -> Array2<f64> {
    array![[35.0, 42.0, 0.0, 0.0, 7.0, 14.0, 17.0], [0.0, 0.0, 35.0, 42.0, 21.0, 28.0, 39.0]]
}

fn gradient_of_first() -> Parameters {
    (array![[35.0, 42.0], [0.0, 0.0]], vec![7.0, 14.0], 17.0)
}

fn hessian_of_first() -> Array2<f64> {
    let mut upper = Array2::zeros((7, 7));
    for (row, column, entry) in [(0, 4, 7.0), (1, 5, 7.0), (0, 6, 5.0), (1, 6, 6.0), (4, 6, 1.0), (5, 6, 2.0)]
    {
        upper[(row, column)] = entry;
    }
    &upper + &upper.t()
}

#[test]
fn gradients_have_the_structure_of_the_input() -> Outcome {
    assert_eq!(grad(first, &point())?, gradient_of_first());
    assert_eq!(value_and_grad(first, &point())?, (119.0, gradient_of_first()));
    assert_eq!(vjp(product, &point(), &[1.0, 0.0])?.1, gradient_of_first());
    let mut flat = [0.0; 7];
    grad_into(first, &point(), &mut flat)?;
    assert_eq!(Array1::from(flat.to_vec()), jacobian_of_product().row(0));
    Ok(())
}

#[test]
fn jacobians_put_the_members_along_one_axis() -> Outcome {
    let want = jacobian_of_product().into_dyn();
    assert_eq!(jacobian(product, &point())?, want);
    assert_eq!(jacrev(product, &point())?, want);
    assert_eq!(jacfwd(product, &point())?, want);
    let (mut value, mut flat) = ([0.0; 2], [0.0; 14]);
    jacobian_into(product, &point(), &mut value, &mut flat)?;
    assert_eq!((value, &flat[..]), ([119.0, 273.0], want.as_slice().unwrap()));

    let linear = linearize(product, &point())?;
    assert_eq!(linear.jacobian()?, want);
    assert_eq!(linear.jvp_stacked(&basis(&[7]).stacked()?)?, want.t());
    assert_eq!(linear.jvp(&direction())?, array![53.0, 17.0].into_dyn());
    assert_eq!(jvp(product, &point(), &direction())?.1, array![53.0, 17.0].into_dyn());
    Ok(())
}

#[test]
fn second_derivatives_cross_the_members() -> Outcome {
    assert_eq!(hessian(first, &point())?, hessian_of_first());
    assert_eq!(value_grad_hessian(first, &point())?, (119.0, gradient_of_first(), hessian_of_first()));
    let want = (array![[-5.0, 8.0], [0.0, 0.0]], vec![-1.0, 5.0], 10.0);
    assert_eq!(hvp(first, &point(), &direction())?, want);
    Ok(())
}

#[test]
fn sparse_derivatives_and_the_checker_take_tuples() -> Outcome {
    let j = sparse_jacobian(product, &point())?;
    assert!(
        j.nnz() == 10
            && j.triplets().all(|(row, column, entry)| entry == jacobian_of_product()[(row, column)])
    );
    let h = sparse_hessian(first, &point())?;
    let non_zeros: Vec<_> = h.triplets().filter(|&(.., entry)| entry != 0.0).collect();
    assert!(
        non_zeros.len() == 12
            && non_zeros.iter().all(|&(row, column, entry)| entry == hessian_of_first()[(row, column)])
    );
    assert!(gradcheck(product, &point())?.passed());
    Ok(())
}

#[cfg(feature = "jit")]
#[test]
fn compiled_code_takes_the_members_in_one_slice() -> Outcome {
    let (mut value, mut flat) = ([0.0; 2], [0.0; 14]);
    compile(product, &direction())?.jacobian_into(
        &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0],
        &mut value,
        &mut flat,
    )?;
    assert_eq!((value, &flat[..]), ([119.0, 273.0], jacobian_of_product().as_slice().unwrap()));
    Ok(())
}

#[test]
fn members_may_be_borrowed_nested_empty_or_unused() -> Outcome {
    let (matrix, vector, _) = point();
    let x = (2.0, (&matrix.t(), &vector[..0]), [3.0, 4.0], &matrix);
    type Inner = (Tensor<Var>, Vec<Var>);
    let f = |(c, (transposed, _), pair, _): &(Var, Inner, Vec<Var>, Tensor<Var>)| {
        c * transposed.at(&[0, 1]) + pair[1]
    };
    let want = (3.0, (array![[0.0, 2.0], [0.0, 0.0]], vec![]), [0.0, 1.0], Array2::zeros((2, 2)));
    assert_eq!(grad(f, &x)?, want);

    // Eleven entries take two passes of lanes.
    let forward = jacfwd(|(c, (transposed, _), pair, _)| c * transposed.at(&[0, 1]) + pair[1], &x)?;
    assert_eq!(forward, array![3.0, 0.0, 2.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn tensors_alone_make_a_tuple_too() -> Outcome {
    let x = (array![1.0_f64, 2.0], array![[3.0], [4.0]]);
    let tangent = (array![1.0, 0.0], array![[0.0], [10.0]]);
    assert_eq!(jvp(|(a, b)| (a * b).sum(), &x, &tangent)?, (21.0, 37.0));
    assert_eq!(hvp(|(a, b)| (a * b).sum(), &x, &tangent)?, (array![10.0, 10.0], array![[1.0], [1.0]]));
    Ok(())
}

#[test]
fn a_tangent_of_another_structure_is_refused() {
    let swapped = (vec![0.0, 2.0], array![[0.0, 1.0], [0.0, 0.0]], -1.0);
    let error = jvp(product, &point(), &swapped).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert!(error.to_string().contains("[2], [2, 2], []"), "{error}");
    let error = linearize(product, &point()).unwrap().jvp(&swapped).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
}
