//! User code that fixes the names of the features beyond `tour.rs`. Every expected value is worked out on paper.
//! If a line cannot type-check on stable Rust, change the least that you can, and say what and why.

use dualtape::prelude::*;
use ndarray::{Array2, array};

type Outcome = Result<(), dualtape::Error>;

#[track_caller]
fn close<'a>(got: impl IntoIterator<Item = &'a f64>, want: &[f64]) {
    let got: Vec<f64> = got.into_iter().copied().collect();
    let near = |(g, w): (&f64, &f64)| (g - w).abs() <= 1e-12 * (1.0 + w.abs());
    assert!(got.len() == want.len() && got.iter().zip(want).all(near), "{got:?} != {want:?}");
}

mod loops {
    use super::*;

    #[test]
    fn a_compiled_function_is_one_node_of_another() -> Outcome {
        let step = compile(|u| [u[0] * u[1], u[1]], &[1.0_f64, 1.0])?.into_function();
        let g = grad(|x| Ok(step.eval(&step.eval(x)?)?[0]), &[2.0, 3.0])?;
        close(&g, &[9.0, 12.0]);
        Ok(())
    }
}

mod optimisation {
    use super::*;

    #[test]
    fn the_hessian_of_a_lagrangian() -> Outcome {
        let mut rows = compile(|x| [x[0] * x[1], x[2] * x[2], x[0] + x[2]], &[1.0_f64; 3])?;
        let mut h = dualtape::SparseMatrix::default();
        rows.sparse_weighted_hessian_into(&[5.0, 6.0, 7.0], &[3.0, 0.0, 1.0], &mut h)?;
        // A zero weight leaves its entries in the pattern.
        assert_eq!(h.lower_triangle().triplets().collect::<Vec<_>>(), [(1, 0, 3.0), (2, 2, 0.0)]);
        Ok(())
    }
}

mod export {
    use super::*;

    #[test]
    fn derivatives_become_source() -> Outcome {
        let f = compile(|x| x[0] * x[1].sin(), &[1.0_f64, 2.0])?;
        let code = f.export("swing").gradient().hessian();
        assert!(code.to_rust()?.contains("pub fn swing_gradient("));
        // Each function returns 0, or the number of a guard that failed. `parameters` may be null if there are none.
        let head = "int swing_gradient(const double *x, const double *parameters, double *value, double *gradient)";
        assert!(code.to_c()?.contains(head) && code.to_c()?.contains("int swing_hessian("));
        Ok(())
    }
}

mod own_code {
    use super::*;
    use dualtape::geometry::Rotation;
    use dualtape::{Differentiable, audit, check_gradient, check_jacobian};

    #[derive(Clone, Differentiable)]
    struct Layer<S: Number> {
        weights: Tensor<S>,
        gain: S,
    }

    #[derive(Clone, Differentiable)]
    struct Model<S: Number> {
        layers: Vec<Layer<S>>,
        centre: [S; 2],
        #[differentiable(constant)]
        repeats: usize,
    }

    fn loss<S: Scalar>(model: &Model<S>) -> S {
        let layers: S = model.layers.iter().map(|layer| (layer.gain * &layer.weights).sum()).sum();
        layers * model.repeats as f64 + model.centre[0] * model.centre[1]
    }

    #[test]
    fn a_struct_in_gives_a_struct_out() -> Outcome {
        let layer = Layer { weights: Tensor::constant(array![1.0, 2.0]), gain: 5.0 };
        let model = Model { layers: vec![layer], centre: [3.0, 4.0], repeats: 2 };
        let g: Model<f64> = grad(loss, &model)?;
        close([&g.layers[0].gain], &[6.0]);
        close(&g.to_flat(), &[10.0, 10.0, 6.0, 4.0, 3.0]);
        close(&model.zip_map(&g, |x, g| x - 0.5 * g)?.centre, &[1.0, 2.5]);
        close([&loss(&model.with_flat(&[1.0; 5])?)], &[5.0]);
        Ok(())
    }

    #[test]
    fn derivatives_written_by_hand_are_checked() -> Outcome {
        let stiffness = vec![3.0];
        let energy = |x: &[f64]| stiffness[0] * x[0] * x[1];
        assert!(check_gradient(energy, |x| vec![stiffness[0] * x[1], stiffness[0] * x[0]], &[1.0, 2.0])?.passed());
        let transposed = |x: &[f64]| array![[x[1], 0.0], [x[0], 1.0]];
        assert!(check_jacobian(|x| vec![x[0] * x[1], x[1]], transposed, &[1.0, 2.0])?.failed());
        Ok(())
    }

    #[test]
    fn a_failed_check_names_the_line() -> Outcome {
        let (report, line) = (gradcheck(|x| x[0] * x[1].value(), &[2.0_f64, 3.0])?, line!());
        assert!(report.to_string().contains(&format!("{}:{line}", file!())), "{report}");
        Ok(())
    }

    #[test]
    fn an_audit_names_each_place_where_a_convention_decided() -> Outcome {
        // The function is smooth, but `hypot` is at its kink, so the Hessian comes out as zeros.
        let (notes, line) = (audit(|x| x[0].hypot(x[1]).powi(2), &[0.0_f64, 0.0])?, line!());
        assert!(!notes.is_clean() && notes.to_string().contains(&format!("{}:{line}", file!())), "{notes}");
        assert!(audit(|x| x[0].hypot(x[1]).powi(2), &[3.0_f64, 4.0])?.is_clean());
        // The probability underflows, and its exact zero wins over the logarithm's infinite slope.
        assert!(!audit(|x| x[0].normal_cdf().ln(), &[-40.0_f64])?.is_clean());
        Ok(())
    }

    #[test]
    fn rotations_are_smooth_at_the_identity() -> Outcome {
        fn turned<S: Scalar>(w: &[S]) -> [S; 3] {
            Rotation::exp([w[0], w[1], w[2]]).apply([1.0, 0.0, 0.0].map(S::from))
        }
        close(&jacobian(turned, &[0.0; 3])?, &[0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, -1.0, 0.0]);
        let round_trip = jacobian(|w| Rotation::exp([w[0], w[1], w[2]]).log(), &[0.0_f64; 3])?;
        close(&round_trip, Array2::eye(3).as_slice().unwrap());
        Ok(())
    }
}
