//! Inputs, outputs, seeds and buffers of every shape, right and wrong.

use dualtape::ErrorKind::Shape;
use dualtape::prelude::*;
use ndarray::{Array1, Array2, arr0, array, s};

use crate::{Outcome, assert_refused};

fn swirl<S: Scalar>(x: &[S]) -> Vec<S> {
    vec![x[0] * x[1], x[1] * x[1], x[0] - 1.0]
}

#[test]
fn empty_inputs_and_outputs_give_empty_results() -> Outcome {
    let none: Vec<f64> = Vec::new();
    assert_eq!(value_and_grad(|x| x.iter().sum::<Var>() + 2.0, &none)?, (2.0, vec![]));
    assert_eq!(jacobian(|_| [Var::from(1.0); 2], &none)?.shape(), [2, 0]);
    assert_eq!(jacfwd(|x| x.to_vec(), &none)?.shape(), [0, 0]);
    assert_eq!(jacrev(|x| x[..0].to_vec(), &[1.0_f64, 2.0])?.shape(), [0, 2]);
    assert_eq!(hessian(|x| x.iter().copied().product::<Var<Var>>(), &none)?.shape(), [0, 0]);
    let hollow = Array2::<f64>::zeros((0, 3));
    assert_eq!(grad(|x| x.exp().sum(), &hollow)?, hollow);
    assert_eq!(jacobian(|x| x.sum_axis(0), &hollow)?.shape(), [3, 0, 3]);
    assert_eq!(jacfwd(|x| x.sum_axis(0), &hollow)?.shape(), [3, 0, 3]);
    Ok(())
}

#[test]
fn rank_zero_works_as_input_and_output() -> Outcome {
    assert_eq!(grad(|x| x * x, &arr0(3.0_f64))?, arr0(6.0));
    assert_eq!(grad(|x| x * x, &3.0_f64)?, 6.0);
    assert_eq!(jacobian(|x| x * x, &arr0(3.0_f64))?, arr0(6.0).into_dyn());
    assert_eq!(jacfwd(|x| x * x, &3.0_f64)?, arr0(6.0));
    assert_eq!(hessian(|x| x * x * x, &arr0(2.0_f64))?, arr0(12.0));
    Ok(())
}

#[test]
fn constant_outputs_and_unused_inputs_have_zero_derivatives() -> Outcome {
    assert_eq!(value_and_grad(|_| Var::from(4.0), &[1.0_f64, 2.0])?, (4.0, [0.0; 2]));
    assert_eq!(grad(|x| x[1], &[1.0_f64, 2.0, 3.0])?, [0.0, 1.0, 0.0]);
    assert_eq!(hessian(|x| x[1] * 3.0, &[1.0_f64, 2.0])?, Array2::<f64>::zeros((2, 2)));
    assert_eq!(hvp(|x| x.sum(), &array![1.0_f64, 2.0], &array![1.0, 1.0])?, array![0.0, 0.0]);
    let (x, zeros) = (array![1.0_f64, 2.0], Array2::<f64>::zeros((3, 2)).into_dyn());
    assert_eq!(jacobian(|_| Tensor::<Var>::zeros(&[3]), &x)?, zeros);
    assert_eq!(jacrev(|x| x.stop_gradient().sum() + Tensor::zeros(&[3]), &x)?, zeros);
    assert_eq!(jacfwd(|x| x.floor().sum() + Tensor::zeros(&[3]), &x)?, zeros);
    Ok(())
}

#[test]
fn strided_and_reversed_views_are_read_in_logical_order() -> Outcome {
    let whole = Array1::from_iter((0..12).map(f64::from)).into_shape_with_order((3, 4)).expect("12 entries");
    for view in [whole.slice(s![..;-1, ..;2]), whole.t(), whole.slice(s![1.., ..;-3])] {
        assert_eq!(grad(|x| (x * x).sum(), &view)?, &view * 2.0);
        assert_eq!(jvp(|x| x * x, &view, &view)?.1, (&view * &view * 2.0).into_dyn());
        assert_eq!(vjp(|x| x * x, &view, &view)?.1, &view * &view * 2.0);
    }
    Ok(())
}

#[test]
fn buffers_receive_the_value_and_the_derivatives() -> Outcome {
    let mut gradient = [f64::NAN; 4];
    assert_eq!(grad_into(|x| (x * x).sum(), &array![[1.0, 2.0], [3.0, 4.0]].t(), &mut gradient)?, 30.0);
    assert_eq!(gradient, [2.0, 6.0, 4.0, 8.0]);
    let (mut value, mut entries) = ([f64::NAN; 3], [f64::NAN; 6]);
    jacobian_into(swirl, &[2.0, 3.0], &mut value, &mut entries)?;
    assert_eq!((value, entries), ([6.0, 9.0, 1.0], [3.0, 2.0, 0.0, 6.0, 1.0, 0.0]));
    Ok(())
}

#[test]
fn a_buffer_of_the_wrong_length_is_refused_and_left_alone() {
    let (mut short, mut value, mut entries) = ([7.0], [7.0; 3], [7.0; 6]);
    let x = [2.0, 3.0];
    assert_refused(grad_into(|x| x[0], &x, &mut short), Shape, &["grad_into", "1 entries", "2 are"]);
    assert_refused(jacobian_into(swirl, &x, &mut short, &mut entries), Shape, &["`value`", "3 are"]);
    assert_refused(jacobian_into(swirl, &x, &mut value, &mut short), Shape, &["`jacobian`", "6 are"]);
    assert_eq!((short, value, entries), ([7.0], [7.0; 3], [7.0; 6]));
}

#[test]
fn a_gradient_needs_one_number() {
    let x = [2.0, 3.0];
    assert_refused(grad(swirl, &x), Shape, &["grad", "[3]", "jacobian"]);
    assert_refused(hessian(swirl, &x), Shape, &["hessian", "[3]"]);
    assert_refused(hvp(swirl, &x, &x), Shape, &["hvp", "[3]"]);
    assert_refused(grad(|x| x.exp(), &array![1.0_f64]), Shape, &["grad", "[1]"]);
}

#[test]
fn a_seed_must_have_its_side_s_shape() -> Outcome {
    let x = [2.0, 3.0];
    assert_refused(jvp(swirl, &x, &[1.0; 3]), Shape, &["jvp", "[3]", "[2]"]);
    assert_refused(vjp(swirl, &x, &[1.0; 2]), Shape, &["vjp", "[2]", "[3]"]);
    assert_refused(hvp(|x| x[0], &x, &[1.0]), Shape, &["hvp", "[1]", "[2]"]);
    let linear = linearize(swirl, &x)?;
    assert_refused(linear.jvp(&[1.0]), Shape, &["jvp", "[1]", "[2]"]);
    assert_refused(linear.jvp_stacked(&array![1.0, 0.0]), Shape, &["jvp_stacked", "seed axis"]);
    assert_refused(linear.vjp_stacked(&array![[1.0, 0.0]]), Shape, &["vjp_stacked", "[1, 2]", "[3]"]);
    assert_eq!(linear.vjp_stacked(&Array2::zeros((0, 3)))?.shape(), [0, 2]);
    Ok(())
}

#[test]
#[should_panic(expected = "[2] and [3]")]
fn a_shape_mistake_in_a_closure_panics_with_both_shapes() {
    let _ = grad(|x| (x + array![1.0, 2.0, 3.0]).sum(), &array![1.0_f64, 2.0]);
}

#[test]
fn generic_code_takes_operands_by_reference() -> Outcome {
    fn weighted<S: Scalar>(x: &[S], weights: &[f64]) -> S {
        let pairs = || x.iter().zip(weights);
        let plain: f64 = weights.iter().map(|w| 2.0 * w + w * w - w * 2.0).sum();
        let left: S = pairs().map(|(x, w)| 3.0 * x + w * x + *w * x + w * *x).sum();
        left + pairs().map(|(x, w)| x * w + *x * w + x * 2.0 - x * x).sum::<S>() + plain
    }
    assert_eq!(value_and_grad(|x| weighted(x, &[10.0]), &[1.0])?, (154.0, [53.0]));
    Ok(())
}

#[test]
fn single_precision_works_in_every_transform() -> Outcome {
    let x = [2.0_f32, 3.0];
    let want = array![[3.0_f32, 2.0]];
    assert_eq!(jacobian(|x| [x[0] * x[1]], &x)?, want);
    assert_eq!(jacfwd(|x| [x[0] * x[1]], &x)?, want);
    assert_eq!(hessian(|x| x[0] * x[0] * x[1], &x)?, array![[6.0, 4.0], [4.0, 0.0]]);
    assert_eq!(hvp(|x| x[0] * x[0] * x[1], &x, &[0.0, 1.0])?, [4.0, 0.0]);
    Ok(())
}
