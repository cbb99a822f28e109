//! Tensor closures and custom rules, both unrolled and as kernels.

use dualtape::ErrorKind;
use dualtape_workspace::workloads::spread;
use ndarray::{Array2, array};

use super::*;

fn layer<S: Scalar>(x: &Tensor<S>) -> S {
    let hidden = (x.matmul(&x.t()) * 0.1).tanh().padded_mode(&[(1, 0), (0, 2)], PadMode::Reflect);
    hidden.logsumexp_axis(-1).sum() + (x * x.at(&[0, 1])).sum_axis(0).norm()
}

#[test]
fn small_and_large_tensors_agree_with_the_tape() -> Outcome {
    for shape in [(3, 2), (26, 24)] {
        let matrix = |low, high| Array2::from_shape_vec(shape, spread(shape.0 * shape.1, low, high)).unwrap();
        let (mut f, x) = (compile(layer, &matrix(0.0, 1.0))?, matrix(-1.0, 0.7));
        let (value, gradient) = value_and_grad(layer, &x)?;
        let (flat, tangent) = (x.as_slice().unwrap(), matrix(1.0, 2.0));
        let (mut g, mut product) = (vec![0.0; x.len()], vec![0.0; x.len()]);
        assert_close(&[f.grad_into(flat, &mut g)?], &[value], 1e-13);
        assert_close(&g, &gradient, 1e-13);
        f.hvp_into(flat, tangent.as_slice().unwrap(), &mut g, &mut product)?;
        assert_close(&product, &hvp(layer, &x, &tangent)?, 1e-12);
        assert_eq!((f.stats().traces(), f.stats().taped_calls()), (1, 0));
    }
    Ok(())
}

#[test]
fn a_tuple_is_flat_in_order() -> Outcome {
    let (scale, matrix) = (1.0, array![[1.0, 1.0], [1.0, 1.0]]);
    let mut f = compile(|(s, m, v)| (m * *s).diag_part() * v[0], &(scale, &matrix, [1.0]))?;
    drop(matrix);
    let j = [21.0, 14.0, 0.0, 0.0, 0.0, 6.0, 42.0, 0.0, 0.0, 0.0, 14.0, 12.0];
    assert_first_order(&mut f, &[2.0, 3.0, 4.0, 5.0, 6.0, 7.0], &[42.0, 84.0], &j, 1e-15);
    Ok(())
}

#[test]
fn a_kernel_that_fails_is_met_by_the_closure() -> Outcome {
    let (b, identity, singular) = (array![2.0, 8.0], array![[1.0, 0.0], [0.0, 1.0]], [1.0; 4]);
    let mut f = compile(|a| Ok(a.solve(&b)?.sum()), &identity)?;
    assert_first_order(&mut f, &[2.0, 0.0, 0.0, 4.0], &[3.0], &[-0.5, -1.0, -0.25, -0.5], 1e-15);
    assert_eq!(f.value(&singular).unwrap_err().kind(), ErrorKind::Numerical);

    // Here only success or failure matters, and the closure goes on after either.
    let either = |a: &Tensor<dualtape::Traced>| if a.solve(&b).is_ok() { a.sum() } else { -a.sum() };
    for traced in [identity.clone(), Array2::ones((2, 2))] {
        let mut f = compile(either, &traced)?;
        for _ in 0..2 {
            assert_second_order(&mut f, &[2.0, 0.0, 0.0, 4.0], (6.0, &[1.0; 4], &[0.0; 16]), 0.0);
            assert_second_order(&mut f, &singular, (-4.0, &[-1.0; 4], &[0.0; 16]), 0.0);
        }
    }
    Ok(())
}

#[test]
fn a_custom_rule_is_called_at_each_point() -> Outcome {
    let rule = CustomRule::new(
        "x²y",
        |x: &[f64]| x[0] * x[0] * x[1],
        |x, g| g.copy_from_slice(&[2.0 * x[0] * x[1], x[0] * x[0]]),
    );
    let mut f = compile(|x| rule.eval(x) + x[1], &[1.0, 1.0])?;
    assert_first_order(&mut f, &[3.0, 2.0], &[20.0], &[12.0, 10.0], 1e-15);
    assert_eq!(f.stats().taped_calls(), 0);
    assert_eq!(
        f.hessian_into(&[3.0, 2.0], &mut [0.0; 2], &mut [0.0; 4]).unwrap_err().kind(),
        ErrorKind::MissingRule
    );

    let rule =
        rule.clone().with_hessian(|x, h| h.copy_from_slice(&[2.0 * x[1], 2.0 * x[0], 2.0 * x[0], 0.0]));
    let mut f = compile(|x| rule.eval(x) + x[1], &[1.0, 1.0])?;
    assert_second_order(&mut f, &[3.0, 2.0], (20.0, &[12.0, 10.0], &[4.0, 6.0, 6.0, 0.0]), 1e-15);
    assert_eq!(f.stats().taped_calls(), 0);

    let points = array![[3.0, 2.0], [1.0, 5.0]];
    let (rows, mut sum, mut jacobian) = (Rows::new().points(&points), [0.0], [0.0; 2]);
    compile_batch(|x, _, _| rule.eval(x), &rows)?.sum_jacobian_into(&rows, &mut sum, &mut jacobian)?;
    assert_eq!((sum, jacobian), ([23.0], [22.0, 10.0]));
    Ok(())
}

#[test]
fn an_entry_without_a_derivative_can_be_zero() -> Outcome {
    fn f<S: Scalar>(x: &Tensor<S>) -> S {
        if num_traits::Zero::is_zero(&x.floor().at(&[0])) { x.sum() } else { x.sum() * 10.0 }
    }
    let x = ndarray::array![0.5, 2.0];
    assert_eq!((value_and_grad(f, &x)?.0, compile(f, &x)?.value(&[0.5, 2.0])?), (2.5, 2.5));
    Ok(())
}
