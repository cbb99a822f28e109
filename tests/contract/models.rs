//! User code that fixes the names of the features beyond `tour.rs`. Every expected value is worked out on paper.
//! If a line cannot type-check on stable Rust, change the least that you can, and say what and why.

use dualtape::prelude::*;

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
