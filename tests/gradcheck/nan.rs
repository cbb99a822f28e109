//! The NaN finder names the operation to blame.

use dualtape::prelude::*;
use dualtape::{Cotangents, Error, ErrorKind, NonFinite, Point, Primitive, Shape, Watched};
use dualtape_workspace::programs::Program;
use ndarray::array;

#[track_caller]
fn found(result: Result<Option<NonFinite>, Error>) -> String {
    result.unwrap().expect("something is not finite").to_string()
}

#[test]
fn the_first_scalar_operation_is_named_with_its_inputs() {
    assert_eq!(found(find_nan(|x| ((x[0] - 5.0).ln() * x[1]).sin(), &[3.0_f64, 2.0])), "ln(-2.0) is NaN");
    assert_eq!(found(find_nan(|x| x[0] / (x[1] - 2.0), &[3.0_f32, 2.0])), "div(3.0, 0.0) is inf");
    assert_eq!(found(find_nan(|x| x.exp() - x.exp(), &800.0_f64)), "exp(800.0) is inf");
    assert_eq!(found(find_nan(|x| x.powi(-2), &0.0_f64)), "powi(0.0, -2.0) is inf");
    assert_eq!(found(find_nan(|x| *x + f64::NAN, &1.0)), "add(1.0, NaN) is NaN");
    assert_eq!(found(find_nan(|x| x[1] * 2.0, &[0.0, f64::NAN])), "the input is NaN at index [1]");
    assert_eq!(found(find_nan(|_| Watched::from(f64::INFINITY), &1.0_f64)), "the output is inf");
}

#[test]
fn a_derivative_alone_is_named_too() {
    let asin = find_nan(|x| x[0].asin() + x[1], &[1.0_f64, 2.0]).unwrap().unwrap();
    assert_eq!((asin.operation(), asin.inputs()[0].sum(), asin.value()), ("asin", 1.0, 1.0_f64.asin()));
    assert_eq!(asin.to_string(), "the derivative of asin(1.0) is not finite");
    assert!(
        asin.reaches_result() && asin.backtrace().to_string().contains("a_derivative_alone_is_named_too")
    );
    // Every partial is finite here, and their product is not.
    let steep = found(find_nan(|x| (*x * 1e200).sin() * 1e200, &0.0_f64));
    assert_eq!(steep, "the derivative of mul(0.0, 1e200) is not finite");
    // The exponent is constant, so the logarithm of the base plays no part.
    assert!(find_nan(|x| x.powf(2.0), &-3.0_f64).unwrap().is_none());
    assert!(find_nan(|x| (*x * *x).sqrt(), &0.0_f64).unwrap().is_none(), "an exact zero wins");
}

#[test]
fn what_is_harmless_is_named_only_if_nothing_else_is_wrong() {
    let guarded = |x: Watched| select(x.greater(0.0), x.ln(), 0.0);
    assert_eq!(found(find_nan(|x| guarded(*x), &-1.0)), "ln(-1.0) is NaN, which does not reach the result");
    assert_eq!(found(find_nan(|x| guarded(*x) + x.sqrt(), &-1.0)), "sqrt(-1.0) is NaN");
    let masked = |x: &Tensor<Watched>| select(x.greater(0.0), x.ln(), 0.0).sum() / (x.sum() - 1.0);
    assert_eq!(found(find_nan(masked, &array![-1.0, 1.0, 1.0])), "div(0.0, 0.0) is NaN");
}

#[test]
fn a_tensor_operation_is_named_with_the_entry() {
    let x = array![[4.0_f64, 1.0], [0.0, 9.0]];
    assert_eq!(
        found(find_nan(|x| x.sqrt().sum(), &x)),
        "the derivative of sqrt(0.0) is not finite at index [1, 0]"
    );
    assert_eq!(
        found(find_nan(|x| (x / array![1.0, 0.0]).t().exp(), &x)),
        "div(1.0, 0.0) is inf at index [0, 1]"
    );
    assert_eq!(found(find_nan(|x| x.map(|entry| entry.ln()).cumsum(0), &x)), "ln(0.0) is -inf");
    let overflow = find_nan(|x| (x * 1e200).matmul(x * 1e200), &x).unwrap().unwrap();
    assert_eq!((overflow.operation(), overflow.index()), ("matmul", &[0, 0][..]));
    assert_eq!(overflow.inputs()[1], (&x * 1e200).into_dyn());
    assert_eq!(found(find_nan(|x| (-x).sqrt().cholesky(), &x)), "sqrt(-4.0) is NaN at index [0, 0]");
}

/// The identity, with only a VJP, which divides by the input.
#[derive(Clone)]
struct Careless;

impl Primitive for Careless {
    fn name(&self) -> &str {
        "careless"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn primal(&self, inputs: &mut [Tensor<f64>], _: &[usize]) -> Result<Tensor<f64>, Error> {
        Ok(inputs[0].clone())
    }

    fn vjp<S: Number<Float = f64>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        inputs.add(0, cotangent * at.output() / at.input(0))
    }
}

#[test]
fn a_users_own_rule_is_named() {
    let at = |x: f64| find_nan(|x| Careless.apply([x.clone()]), &array![1.0, x]).unwrap();
    assert!(at(2.0).is_none());
    assert_eq!(at(0.0).unwrap().operation(), "careless");
    let rule = CustomRule::new("table", |x: &[f64]| x[0], |_, slope| slope[0] = f64::NAN);
    assert_eq!(found(find_nan(|x| rule.eval(x), &[2.0])), "the derivative of table([2]) is not finite");
}

#[test]
fn finite_programs_have_nothing_that_reaches_the_result() {
    for program in (0..100).map(Program::new) {
        let found = find_nan(|x| program.run(x), program.point()).unwrap();
        assert!(found.is_none_or(|found| !found.reaches_result()), "{program:?}");
    }
}

#[test]
fn errors_and_closures_that_change_are_reported() {
    let failing = find_nan(|_| Err::<Watched, _>(Error::user("no")), &1.0_f64);
    assert_eq!(failing.unwrap_err().kind(), ErrorKind::User);
    let mut shift = -4.0;
    let drifting = |x: &Watched| {
        shift += 2.0;
        (*x + shift).sqrt()
    };
    assert!(find_nan(drifting, &1.0).unwrap_err().to_string().contains("must repeat itself"));
}
