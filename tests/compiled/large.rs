//! Checkpointed loops, parallel sums and implicit roots, which compiled code calls as kernels.

use dualtape::{Error, ErrorKind};

use super::*;

struct Scale;

impl Step for Scale {
    /// Multiplies by the parameter's magnitude, with a branch that no guard sees.
    fn step<S: Scalar>(&self, _: usize, state: &mut [S], params: &[S]) -> Outcome {
        state[0] *= if params[0] > 0.0 { params[0] } else { -params[0] };
        Ok(())
    }
}

impl Term for Scale {
    fn term<S: Scalar>(&self, index: usize, params: &[S]) -> Result<S, Error> {
        Ok(params[0] * params[1] * params[1] * index as f64)
    }
}

impl Residual for Scale {
    fn residual<S: Scalar>(&self, x: &[S], params: &[S]) -> Result<Vec<S>, Error> {
        Ok(vec![x[0] * params[1] - params[0]])
    }
}

#[test]
fn a_loop_and_a_sum_need_one_trace() -> Outcome {
    let (cube, sum) = (Checkpointed::new(Scale, 3), ParallelSum::new(Scale, 5));
    let mut f = compile(|x| Ok(cube.eval(&x[..1], &x[1..])?[0] + sum.eval(x)?), &[1.0, 1.0])?;
    // For b < 0 it is -a b³ + 10 a b².
    assert_first_order(&mut f, &[3.0, -2.0], &[144.0], &[48.0, -156.0], 1e-14);
    assert_second_order(&mut f, &[3.0, -2.0], (144.0, &[48.0, -156.0], &[0.0, -52.0, -52.0, 96.0]), 1e-14);
    assert_eq!(f.stats().traces(), 1);
    Ok(())
}

#[test]
fn a_root_follows_the_input_or_is_refused() -> Outcome {
    let root = ImplicitRoot::new(Scale);
    let mut f = compile(|p| Ok(root.eval(&[p[0].value() / p[1].value()], p)?[0]), &[1.0, 1.0])?;
    assert_first_order(&mut f, &[6.0, 2.0], &[3.0], &[0.5, -1.5], 1e-14);
    assert_second_order(&mut f, &[6.0, 2.0], (3.0, &[0.5, -1.5], &[0.0, -0.25, -0.25, 1.5]), 1e-14);

    let mut fixed = compile(|p| Ok(root.eval(&[1.0], p)?[0]), &[1.0, 1.0])?;
    assert_first_order(&mut fixed, &[2.0, 2.0], &[1.0], &[0.5, -0.5], 1e-14);
    assert_eq!(fixed.grad_into(&[6.0, 2.0], &mut [0.0; 2]).unwrap_err().kind(), ErrorKind::Numerical);
    Ok(())
}
