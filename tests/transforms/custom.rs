//! Derivatives that the user supplies: scalar rules, and primitives written outside dualtape.

use dualtape::ErrorKind::{MissingRule, Shape as WrongShape};
use dualtape::prelude::*;
use dualtape::{Cotangents, Error, Point, Primitive, Shape, Tangents};
use ndarray::array;

use crate::{Outcome, assert_refused};

/// `gain * x² y`.
fn rule(gain: f64) -> CustomRule {
    CustomRule::new(
        "boxed",
        move |x: &[f64]| gain * x[0] * x[0] * x[1],
        move |x, gradient| gradient.copy_from_slice(&[2.0 * gain * x[0] * x[1], gain * x[0] * x[0]]),
    )
}

fn second_order_rule() -> CustomRule {
    rule(1.0).with_hessian(|x, hessian| hessian[..3].copy_from_slice(&[2.0 * x[1], 2.0 * x[0], 2.0 * x[0]]))
}

#[test]
fn a_scalar_rule_serves_both_directions() -> Outcome {
    let (rule, x) = (rule(0.5), [2.0, 3.0]);
    assert_eq!(rule.eval(&x), 6.0);
    assert_eq!(value_and_grad(|x| rule.eval(&[x[0] * x[1], x[1]]), &x)?, (54.0, [54.0, 54.0]));
    assert_eq!(jacfwd(|x| rule.eval(&[x[0] * x[1], x[1]]), &x)?, array![54.0, 54.0]);
    assert_eq!(derivative(|x| rule.eval(&[x, 3.0.into()]), 2.0)?, 6.0);
    Ok(())
}

#[test]
fn a_scalar_rule_takes_any_number_of_inputs() -> Outcome {
    let count =
        CustomRule::new("count", |x: &[f32]| x.iter().sum::<f32>() + 1.0, |_, gradient| gradient.fill(1.0));
    for len in [0, 1, 300] {
        assert_eq!(value_and_grad(|x| count.eval(x), &vec![1.0; len])?, (len as f32 + 1.0, vec![1.0; len]));
    }
    Ok(())
}

#[test]
fn an_infinite_partial_of_a_rule_stays_in_its_place() -> Outcome {
    let steep =
        CustomRule::new("steep", |x: &[f64]| x[1], |_, slopes| slopes.copy_from_slice(&[f64::INFINITY, 1.0]));
    assert_eq!(value_and_grad(|x| steep.eval(x), &[0.0, 2.0])?, (2.0, [f64::INFINITY, 1.0]));
    assert_eq!(jacfwd(|x| steep.eval(x), &[0.0, 2.0])?, array![f64::INFINITY, 1.0]);
    Ok(())
}

#[test]
fn a_scalar_rule_gives_the_orders_it_has_and_refuses_the_next() -> Outcome {
    let (first, second, x) = (rule(1.0), second_order_rule(), [2.0, 3.0]);
    let want = array![[6.0, 4.0], [4.0, 0.0]];
    assert_eq!(hessian(|x| second.eval(x), &x)?, want);
    assert_eq!(jacfwd(|x| jacfwd(|x| second.eval(x), x), &x)?, want);
    assert_eq!(hvp(|x| second.eval(x), &x, &[1.0, 0.0])?, [6.0, 4.0]);
    let words = ["boxed", "order 2", "with_hessian"];
    assert_refused(hessian(|x| first.eval(x), &x), MissingRule, &words);
    assert_refused(hvp(|x| first.eval(x), &x, &x), MissingRule, &words);
    assert_refused(derivative(|x| derivative(|x| first.eval(&[x, x]), x), 1.0), MissingRule, &words);
    assert_refused(jacobian(|x| hessian(|x| second.eval(x), x), &x), MissingRule, &["order 3"]);
    Ok(())
}

/// x³ for each entry, with a choice of rules.
#[derive(Clone, Copy, PartialEq)]
enum Cube {
    Right,
    OnPlainFloats,
    WithoutSeedAxis,
}

impl Cube {
    fn chain<S: Number<Float = f64>>(self, at: &Point<S>, seeds: Tensor<S>) -> Result<Tensor<S>, Error> {
        Ok(match self {
            Self::Right => seeds.strong_mul(at.input(0).powi(2) * 3.0),
            Self::OnPlainFloats => {
                seeds.strong_mul(Tensor::constant(at.input(0).to_plain()?.mapv(|x| 3.0 * x * x)))
            }
            Self::WithoutSeedAxis => seeds.sum_axis(0),
        })
    }
}

impl Primitive for Cube {
    fn name(&self) -> &str {
        "cube"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].into())
    }

    fn primal(&self, inputs: &mut [Tensor<f64>], _: &[usize]) -> Result<Tensor<f64>, Error> {
        Ok(Tensor::constant(inputs[0].value().mapv(|x| x * x * x)))
    }

    fn jvp<S: Number<Float = f64>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.chain(at, tangents.get_or_zeros(0, at)?)
    }

    fn vjp<S: Number<Float = f64>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, self.chain(at, cotangent)?)
    }
}

/// The identity, with no rules.
#[derive(Clone)]
struct Opaque;

impl Primitive for Opaque {
    fn name(&self) -> &str {
        "opaque"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].into())
    }

    fn primal(&self, inputs: &mut [Tensor<f64>], _: &[usize]) -> Result<Tensor<f64>, Error> {
        Ok(inputs[0].clone())
    }
}

fn total<S: Scalar>(op: &impl Primitive, x: &Tensor<S>) -> Result<S, Error> {
    Ok(op.apply([x.clone()])?.sum())
}

#[test]
fn a_primitive_in_tensor_operations_nests() -> Outcome {
    let x = array![1.0, 2.0];
    assert_eq!(grad(|x| total(&Cube::Right, x), &x)?, array![3.0, 12.0]);
    assert_eq!(jacfwd(|x| total(&Cube::Right, x), &x)?, array![3.0, 12.0]);
    assert_eq!(hessian(|x| total(&Cube::Right, x), &x)?, array![[6.0, 0.0], [0.0, 12.0]]);
    Ok(())
}

#[test]
fn a_primitive_that_lacks_a_rule_or_an_order_is_an_error() -> Outcome {
    let x = array![1.0, 2.0];
    assert_eq!(grad(|x| total(&Cube::OnPlainFloats, x), &x)?, array![3.0, 12.0]);
    assert_refused(hessian(|x| total(&Cube::OnPlainFloats, x), &x), MissingRule, &["higher order"]);
    assert_refused(hvp(|x| total(&Cube::OnPlainFloats, x), &x, &x), MissingRule, &["higher order"]);
    assert_refused(grad(|x| total(&Opaque, x), &x), MissingRule, &["opaque", "`vjp`"]);
    assert_refused(jacfwd(|x| total(&Opaque, x), &x), MissingRule, &["opaque", "`jvp`"]);
    assert_refused(grad(|x| total(&Cube::WithoutSeedAxis, x), &x), WrongShape, &["cube", "seed axis"]);
    assert_refused(jacfwd(|x| total(&Cube::WithoutSeedAxis, x), &x), WrongShape, &["cube", "seed axis"]);
    Ok(())
}
