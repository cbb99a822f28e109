//! Any transform inside any other, to third order.

use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use ndarray::array;

use crate::Outcome;

/// A function of one number that any level can run.
trait Curve {
    fn at<S: Number<Float = f64>>(x: S) -> S;
}

/// The derivative of `C` by forward mode.
struct Forward<C>(C);
/// The derivative of `C` by reverse mode.
struct Reverse<C>(C);

impl<C: Curve> Curve for Forward<C> {
    fn at<S: Number<Float = f64>>(x: S) -> S {
        derivative(C::at, x).expect("the curve is smooth")
    }
}

impl<C: Curve> Curve for Reverse<C> {
    fn at<S: Number<Float = f64>>(x: S) -> S {
        grad(|&x| C::at(x), &x).expect("the curve is smooth")
    }
}

/// x³ eˣ, with products of different variables and a long sum.
struct Scalars;

impl Curve for Scalars {
    fn at<S: Number<Float = f64>>(x: S) -> S {
        let parts = Vec::from([x * x * x.exp() / 5.0; 5]);
        let other = dualtape::dot(&parts, &[1.0; 5]);
        other * x
    }
}

/// The same through tensors.
struct Tensors;

impl Curve for Tensors {
    fn at<S: Number<Float = f64>>(x: S) -> S {
        let pair = Tensor::from_scalars(&[2], &[x, x]);
        (&pair * &pair * pair.exp()).sum() * pair.at(&[1]) / 2.0
    }
}

fn every_order_of_modes<C: Curve>() {
    // At 0 the first two derivatives vanish, so every adjoint that carries the third is zero.
    for x in [0.0_f64, 0.7] {
        let second = [
            Forward::<Forward<C>>::at(x),
            Forward::<Reverse<C>>::at(x),
            Reverse::<Forward<C>>::at(x),
            Reverse::<Reverse<C>>::at(x),
        ];
        assert_close(&second, &[(x * x * x + 6.0 * x * x + 6.0 * x) * x.exp(); 4], 1e-14);
        let third = [
            Forward::<Forward<Forward<C>>>::at(x),
            Forward::<Forward<Reverse<C>>>::at(x),
            Forward::<Reverse<Forward<C>>>::at(x),
            Forward::<Reverse<Reverse<C>>>::at(x),
            Reverse::<Forward<Forward<C>>>::at(x),
            Reverse::<Forward<Reverse<C>>>::at(x),
            Reverse::<Reverse<Forward<C>>>::at(x),
            Reverse::<Reverse<Reverse<C>>>::at(x),
        ];
        assert_close(&third, &[(x * x * x + 9.0 * x * x + 18.0 * x + 6.0) * x.exp(); 8], 1e-14);
    }
}

#[test]
fn scalars_nest_to_third_order() {
    every_order_of_modes::<Scalars>();
}

#[test]
fn tensors_nest_to_third_order() {
    every_order_of_modes::<Tensors>();
}

#[test]
fn the_levels_do_not_confuse_their_perturbations() -> Outcome {
    // d/dx [x * d/dy (x + y)] is 1.
    assert_eq!(derivative(|x| Ok(x * derivative(|y| Dual::lift(x) + y, Dual::from(1.0))?), 1.0_f64)?, 1.0);
    assert_eq!(derivative(|x| Ok(x * grad(|y| Var::lift(x) + y, &Dual::from(1.0))?), 1.0_f64)?, 1.0);
    assert_eq!(grad(|&x| Ok(x * derivative(|y| Dual::lift(x) + y, Var::from(1.0))?), &1.0_f64)?, 1.0);
    assert_eq!(grad(|&x| Ok(x * grad(|y| Var::lift(x) + y, &Var::from(1.0))?), &1.0_f64)?, 1.0);
    Ok(())
}

#[test]
fn a_zero_adjoint_carries_its_tangent() -> Outcome {
    fn bowl<S: Scalar>(x: &[S]) -> S {
        let shifted = x[0] + x[1] - 1.0;
        shifted * shifted + x[0] * x[0]
    }
    assert_eq!(hessian(|x| (x[0] - 1.0).powi(2) + x[0].powi(2), &[1.0_f64])?, array![[4.0]]);
    assert_eq!(hessian(bowl, &[1.0, 0.0])?, array![[4.0, 2.0], [2.0, 2.0]]);
    assert_eq!(hvp(bowl, &[1.0, 0.0], &[1.0, 0.0])?, [4.0, 2.0]);
    let x = array![1.0_f64, 0.0];
    assert_eq!(hessian(|x| (x.sum() - 1.0).powi(2), &x)?, array![[2.0, 2.0], [2.0, 2.0]]);
    assert_eq!(hvp(|x| (x.sum() - 1.0).powi(2), &x, &x)?, array![2.0, 2.0]);
    Ok(())
}

#[test]
fn jacobians_and_hessians_are_differentiable() -> Outcome {
    fn cubes<S: Scalar>(x: &[S]) -> Vec<S> {
        (0..6).map(|i| x[0] * x[0] * x[1] * f64::from(i + 1)).collect()
    }
    // The entries of the Jacobian add up to 21 (2 x y + x²).
    let (x, want) = ([2.0, 3.0], [21.0 * 10.0, 21.0 * 4.0]);
    assert_eq!(grad(|x| Ok(jacobian(cubes, x)?.sum()), &x)?, want);
    assert_eq!(grad(|x| Ok(jacrev(cubes, x)?.sum()), &x)?, want);
    assert_eq!(grad(|x| Ok(jacfwd(cubes, x)?.sum()), &x)?, want);
    assert_eq!(jvp(|x| Ok(jacobian(cubes, x)?.sum()), &x, &[1.0, 0.0])?.1, want[0]);
    // The Hessian of x² y is [[2 y, 2 x], [2 x, 0]].
    let third = jacobian(|x| hessian(|x| cubes(x)[0], x), &x)?;
    assert_eq!(third, array![[[0.0, 2.0], [2.0, 0.0]], [[2.0, 0.0], [0.0, 0.0]]]);
    let (value, gradient, second) = value_grad_hessian(|x| cubes(x)[0], &x)?;
    assert_eq!((value, gradient, second), (12.0, [12.0, 4.0], array![[6.0, 4.0], [4.0, 0.0]]));
    Ok(())
}

#[test]
fn a_tensor_is_lifted_into_an_inner_transform() -> Outcome {
    // The inner gradient of sum(x y²) at y = x is 2 x².
    let x = array![1.0_f64, 2.0];
    let reverse = grad(|x| Ok(grad(|y| (Var::lift_tensor(x) * y * y).sum(), x)?.sum()), &x)?;
    let forward = grad(|x| Ok(jacfwd(|y| (Dual::lift_tensor(x) * y * y).sum(), x)?.sum()), &x)?;
    assert_eq!((reverse, forward), (array![4.0, 8.0], array![4.0, 8.0]));
    Ok(())
}

#[test]
fn recursion_at_second_order_fits_an_ordinary_stack() -> Outcome {
    fn nested<S: Scalar>(x: &[S], depth: u32) -> S {
        if depth == 0 { x[0] * x[0] } else { [nested(x, depth - 1) * x[1].powi(2) / x[1]].into_iter().sum() }
    }
    // It is x² y¹⁰⁰.
    assert_eq!(hessian(|x| nested(x, 100), &[1.0, 1.0])?, array![[2.0, 200.0], [200.0, 9900.0]]);
    assert_eq!(hvp(|x| nested(x, 100), &[1.0, 1.0], &[1.0, 0.0])?, [2.0, 200.0]);
    Ok(())
}

#[test]
fn stop_gradient_holds_at_every_level() -> Outcome {
    assert_eq!(hessian(|x| x[0] * x[0] * x[0].stop_gradient(), &[3.0_f64])?, array![[6.0]]);
    assert_eq!(hvp(|x| (x * x * x.stop_gradient()).sum(), &array![3.0_f64], &array![1.0])?, array![6.0]);
    Ok(())
}
