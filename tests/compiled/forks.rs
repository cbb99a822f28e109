//! Recurrences whose machine code branches.

use dualtape::flow::branch;

use super::*;

const STEPS: usize = 400;

/// A level that rises until a costly reset. Each arm is NaN at some of the steps that take the other.
#[dualtape::branching]
fn reset<S: Scalar>(x: &[S]) -> S {
    let (mut level, mut total) = (x[0], S::from(0.0));
    for step in 0..STEPS {
        if level > 2.0 {
            level = x[1] * (level - 1.9).ln().tanh();
        } else if level < 0.0 {
            level = (-level).sqrt() * level.sin() + level.cos();
        } else {
            level += x[2] * (2.5 - level).sqrt() / (1.0 + 0.1 * (step % 3) as f64);
        }
        total += level;
    }
    total
}

#[test]
fn each_arm_of_a_recurrence_has_its_own_derivatives() -> Outcome {
    prefer_loops();
    let mut f = compile(reset, &[0.1, 0.5, 0.3])?;
    let [mut gradient, mut product] = [[0.0; 3]; 2];
    for x in [[0.3, 0.4, 0.35], [5.0, -0.2, 0.5], [-1.0, 0.1, 0.001]] {
        assert_eq!(f.grad_into(&x, &mut gradient)?, reset(&x));
        assert_close(&gradient, &jacfwd(reset, &x)?, 1e-9);
        f.hvp_into(&x, &[1.0, -0.5, 0.25], &mut gradient, &mut product)?;
        assert_close(&product, &hvp(reset, &x, &[1.0, -0.5, 0.25])?, 1e-8);
    }
    assert_eq!((f.stats().guard_failures(), f.stats().taped_calls()), (0, 0));
    Ok(())
}

#[test]
fn a_mask_is_clear_at_either_zero_and_set_at_anything_else() -> Outcome {
    fn powers<S: Number>(x: &[S], masks: &[S]) -> S {
        let step = |y: S, &mask: &S| branch(mask, || (y.ln() + x[1].ln()).exp(), || y / x[2]);
        masks.iter().fold(x[0], step)
    }
    fn check<F: dualtape::Float>(tolerance: f64) -> Outcome {
        let kinds = [0.0, -0.0, 1.0, -3.0, f64::NAN, 1e-30, f64::NEG_INFINITY, 0.0];
        let masks = Vec::from_iter((0..STEPS).map(|step| F::from_f64(kinds[step % 8])));
        let mut f = compile_with(powers, &[F::one(); 3], &[F::one(); STEPS])?;
        f.set_parameters(&masks)?;
        let mut gradient = [F::zero(); 3];
        let value =
            f.grad_into(&[2.0, 1.0 + 1.0 / 256.0, 1.0 + 1.0 / 128.0].map(F::from_f64), &mut gradient)?;
        let due = 2.0 * (257.0_f64 / 256.0).powi(250) / (129.0_f64 / 128.0).powi(150);
        let slopes = [due / 2.0, 250.0 * due * 256.0 / 257.0, -150.0 * due * 128.0 / 129.0];
        assert_close(&[value.into()], &[due], tolerance);
        assert_close(&gradient.map(Into::into), &slopes, tolerance);
        assert_eq!(f.stats().taped_calls(), 0);
        Ok(())
    }
    prefer_loops();
    check::<f64>(1e-12)?;
    check::<f32>(1e-4)
}
