//! Jacobians in WebAssembly, with no bindings generator. `run.mjs` calls these functions from Node.

use std::cell::RefCell;

use dualtape::Error;
use dualtape::ndarray::{Array, Array1, ArrayD, array};
use dualtape::prelude::*;

thread_local! {
    /// The latest Jacobian in row-major order, or the latest error.
    static RESULT: RefCell<Result<Vec<f64>, String>> = const { RefCell::new(Ok(Vec::new())) };
}

/// A 4 x 4 matrix: `x²` on the diagonal, padded with `x[0]`, plus onehot rows of `x[1]` on `x[2]`.
fn structured<S: Scalar>(x: &Tensor<S>) -> Result<Tensor<S>, Error> {
    let rows = OneHot::new(4).tensor(&array![3, 0, 2, 1], x.at(&[1]), x.at(&[2]))?;
    Ok((x * x).diag().padded(&[(1, 0), (0, 1)], x.at(&[0])) + rows)
}

/// Keeps a result for [`entries`], and returns its length. For an error that is minus its length in bytes.
fn keep(jacobian: Result<ArrayD<f64>, Error>) -> isize {
    let result = jacobian.map(|j| j.into_iter().collect::<Vec<_>>()).map_err(|error| error.to_string());
    let len = result.as_ref().map_or_else(|message| -(message.len() as isize), |j| j.len() as isize);
    RESULT.set(result);
    len
}

/// The address of the latest result in the module's memory. It is valid until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn entries() -> *const u8 {
    RESULT
        .with_borrow(|result| result.as_ref().map_or_else(|message| message.as_ptr(), |j| j.as_ptr().cast()))
}

/// The Jacobian of [`structured`], through the tape or on dual numbers.
#[unsafe(no_mangle)]
pub extern "C" fn structured_jacobian(a: f64, b: f64, c: f64, forward: bool) -> isize {
    let x = array![a, b, c];
    keep(if forward { jacfwd(structured, &x) } else { jacobian(structured, &x) })
}

/// The Jacobian of `x * sum(x)` at `0, 1, 2, ...`. A large one takes the paths that use threads elsewhere.
#[unsafe(no_mangle)]
pub extern "C" fn dense_jacobian(len: usize) -> isize {
    keep(jacobian(|x| x * x.sum(), &Array1::from_shape_fn(len, |index| index as f64)))
}

/// The Hessian of the determinant of `[[a, b], [b, c]]`, by way of its Cholesky factor.
#[unsafe(no_mangle)]
pub extern "C" fn determinant_hessian(a: f64, b: f64, c: f64) -> isize {
    let determinant = |x: &[_]| {
        let matrix = Tensor::from_scalars(&[2, 2], &[x[0], x[1], x[1], x[2]]);
        Ok(matrix.cholesky()?.diag_part().powi(2).prod())
    };
    keep(hessian(determinant, &[a, b, c]).map(Array::into_dyn))
}
