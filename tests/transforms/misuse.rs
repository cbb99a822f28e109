//! A variable outside its call or its thread gives an error, never a number.

use std::panic::catch_unwind;
use std::{fmt, thread};

use dualtape::prelude::*;
use dualtape::{Error, ErrorKind};
use ndarray::array;
use rayon::prelude::*;

use crate::{Outcome, assert_refused};

#[track_caller]
fn assert_foreign<T: fmt::Debug>(result: Result<T, Error>) {
    assert_refused(result, ErrorKind::ForeignVariable, &["another call or thread", "lift", ".value()"]);
}

/// The last of many variables of a finished call, so that its index is beyond any later tape.
fn stale_variable() -> Result<Var, Error> {
    let mut kept = Var::from(0.0);
    let keep = |x: &[Var]| {
        kept = x.iter().fold(x[0], |product, x| product * x);
        kept
    };
    grad(keep, &vec![1.0; 5000])?;
    Ok(kept)
}

#[test]
fn a_variable_kept_from_an_earlier_call() -> Outcome {
    let (stale, x) = (stale_variable()?, [2.0, 3.0]);
    assert_foreign(grad(|_| stale, &x));
    assert_foreign(grad(|x| x[0] * stale.sin(), &x));
    assert_foreign(grad(|x| x[0] + stale * stale, &x));
    assert_foreign(grad(|x| x[0].mul_add(x[1], stale), &x));
    assert_foreign(grad(|x| select(x[0].greater(0.0), x[1], stale), &x));
    assert_foreign(jacobian(|x| [x[0], stale], &x));
    assert_foreign(linearize(|x| [stale, x[0]], &x));
    assert_foreign(hessian(|x| x[0] * x[1] * Var::lift(stale), &x));
    assert_foreign(grad(|x| (x * stale).sum(), &array![1.0]));
    assert_foreign(grad(|x| x.map(|entry| entry * stale).sum(), &array![1.0]));
    assert_foreign(grad(|x| x.map(|_| stale).sum(), &array![1.0]));
    assert_foreign(grad(|x| Tensor::from_scalars(&[2], &[x[0], stale]).sum(), &x));
    for len in [1, 2, 3, 5, 128, 129, 400] {
        for place in [0, len - 1] {
            let terms = |x: Var| (0..len).map(move |i| if i == place { stale } else { x }).filter(|_| true);
            assert_foreign(grad(|x| terms(x[0]).sum::<Var>(), &x));
            assert_foreign(grad(|x| dualtape::dot(&terms(x[0]).collect::<Vec<_>>(), &vec![x[1]; len]), &x));
        }
    }
    assert_eq!(grad(|x| x[0] * stale.value(), &x)?, [1.0, 0.0]);
    Ok(())
}

#[test]
fn a_foreign_term_that_no_second_derivative_reads() -> Outcome {
    let (stale, x) = (Var::lift(stale_variable()?), [2.0, 3.0]);
    assert_foreign(value_grad_hessian(|x| x[0] * x[1] + stale, &x));
    assert_foreign(value_grad_hessian(|_| stale, &x));
    assert_foreign(value_grad_hessian(|x| (x * x + stale).sum(), &array![1.0]));
    assert_foreign(hessian(|x| x[0] * x[1] + stale, &x));
    assert_foreign(PreparedSparsity::new().value_grad_hessian(|x| x[0] * x[1] + stale, &x));
    let mut dual = Dual::from(0.0);
    derivative(|x| std::mem::replace(&mut dual, x), 1.0_f64)?;
    assert_foreign(hvp(|x| x[0] * x[1] + Var::lift(dual), &x, &x));
    Ok(())
}

#[test]
fn a_dual_or_a_tensor_kept_from_an_earlier_call() -> Outcome {
    let x = array![1.0_f64, 2.0];
    let (mut dual, mut duals, mut vars) = (Dual::from(0.0), Tensor::zeros(&[]), Tensor::zeros(&[]));
    derivative(|x| std::mem::replace(&mut dual, x), 1.0_f64)?;
    jvp(|x| std::mem::replace(&mut duals, x.exp()), &x, &x)?;
    grad(|x| std::mem::replace(&mut vars, x.exp().exp()), &x)?;
    assert_foreign(derivative(|x| x * dual, 2.0));
    assert_foreign(derivative(|_| dual, 2.0));
    assert_foreign(hvp(|x| x[0] * x[0] * Var::lift(dual), &[1.0], &[1.0]));
    assert_foreign(jvp(|x| x * &duals, &x, &x));
    assert_foreign(derivative(|x| x * duals.at(&[0]), 2.0));
    assert_foreign(grad(|x| (x * &vars).sum(), &x));
    assert_foreign(grad(|x| x.sum() + vars.at(&[1]), &x));
    assert_foreign(grad(|x| x.sum() + vars.map(|entry| entry.sin()).sum(), &x));
    assert_foreign(jacobian(|_| vars.clone(), &x));
    Ok(())
}

#[test]
fn a_variable_captured_by_an_inner_transform() {
    // Each is d/dx [x * d/dy (x + y)], with x not lifted.
    assert_foreign(derivative(|x| Ok(x * derivative(|y| x + y, 1.0)?), 1.0_f64));
    assert_foreign(grad(|&x| Ok(x * grad(|y| x + y, &1.0)?), &1.0_f64));
    assert_foreign(grad(|x| Ok(x.sum() * grad(|y| (x + y).sum(), &array![1.0])?[0]), &array![1.0_f64]));
}

#[test]
fn an_inner_variable_that_escapes_to_the_outer_transform() {
    let leaky = |x: &[Var]| {
        let mut escaped = x[0];
        grad(|y| std::mem::replace(&mut escaped, y[0] * y[1]).stop_gradient(), &[1.0, 2.0])?;
        Ok(x[0] * escaped)
    };
    assert_foreign(grad(leaky, &[1.0]));
}

#[test]
fn an_independent_transform_works_inside_another() -> Outcome {
    let outer = |x: &[Var]| {
        let before = x[0] * x[1];
        let inner = grad(|y| y[0] * y[1], &[5.0_f64, 7.0])?;
        Ok(before * inner[0] + x[1] * x[0] * inner[1])
    };
    assert_eq!(grad(outer, &[2.0, 3.0])?, [36.0, 24.0]);
    Ok(())
}

#[test]
fn a_variable_used_on_another_thread() {
    fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
        thread::scope(|scope| scope.spawn(work).join().expect("it does not panic"))
    }
    let x = [2.0_f64, 3.0];
    assert_foreign(grad(|x| elsewhere(|| x[0] * x[1]), &x));
    assert_foreign(grad(|x| elsewhere(|| x.iter().cycle().take(9).sum::<Var>()), &x));
    assert_foreign(grad(|x| elsewhere(|| x.exp()).sum(), &array![1.0_f64]));
    assert_foreign(grad(|x| Ok(x[0] * elsewhere(|| grad(|y| y * x[1], &1.0))?), &x));
    // The other thread has a tape of its own, which must not take the product.
    let beside_a_tape = |x: &[Var]| {
        let mut product = x[0];
        elsewhere(|| grad(|&y| (product = x[0] * x[1], y).1, &1.0_f64))?;
        Ok(product)
    };
    assert_foreign(grad(beside_a_tape, &x));
}

#[test]
fn a_panic_leaves_the_thread_and_the_outer_call_usable() -> Outcome {
    let panics = || catch_unwind(|| grad(|x| x[0] * x[1] * x[2], &vec![1.0_f64, 2.0])).is_err();
    assert!(panics());
    assert_eq!(grad(|x| x[0] * x[1], &[2.0_f64, 3.0])?, [3.0, 2.0]);
    let outer = |x: &[Var]| {
        let before = x[0] * x[1];
        assert!(panics());
        before * x[1]
    };
    assert_eq!(grad(outer, &[2.0, 3.0])?, [9.0, 12.0]);
    Ok(())
}

#[test]
fn transforms_run_side_by_side_in_a_rayon_loop() -> Outcome {
    // A thread that waits for its own Jacobian's blocks takes other iterations meanwhile.
    let diagonal = |scale: u32| {
        let x = ndarray::Array1::from_elem(300, f64::from(scale));
        let outer =
            |y: &[Var]| Ok(y[0] * y[1] * jacobian(|x| (x * x).exp().ln(), &(&x / 16.0))?.sum() * y[0]);
        grad(outer, &[1.0, 1.0])
    };
    let gradients: Vec<_> = (1..13).into_par_iter().map(diagonal).collect::<Result<_, _>>()?;
    for (scale, gradient) in (1..).zip(gradients) {
        let trace = 600.0 * f64::from(scale) / 16.0;
        dualtape_workspace::assert_close(&gradient, &[2.0 * trace, trace], 1e-12);
    }
    Ok(())
}

#[test]
fn the_user_s_own_error_comes_back() {
    let parse = |x: &[Var]| Ok(x[0] * "two".parse::<f64>().map_err(Error::user)?);
    let error = jacobian(parse, &[1.0]).expect_err("the closure fails");
    assert_eq!(error.kind(), ErrorKind::User);
    let error = error.downcast::<fmt::Error>().expect_err("it has another type");
    assert_eq!(error.downcast().ok(), "two".parse::<f64>().err());
}

#[test]
fn a_variable_carried_from_entry_to_entry_of_a_map() {
    let sum = std::sync::Mutex::new(Var::from(0.0));
    let running = |entry: Var| {
        let mut sum = sum.lock().unwrap();
        *sum += entry;
        *sum
    };
    assert_foreign(grad(|x| x.map(running).sum(), &array![1.0, 2.0, 3.0]));
}
