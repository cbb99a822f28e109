//! `compile` and `compile_batch`, always at other inputs than the traced one.

mod batches;
mod changes;
mod edges;
mod fallen;
mod forks;
mod functions;
mod guards;
mod kernels;
mod large;
mod loops;
mod matrices;
mod modes;
mod nests;
mod patterns;
mod programs;
mod scans;
mod searches;
mod singular;
mod singular_cases;
mod small_tensors;
mod tensors;
mod vector_forms;

use dualtape::prelude::*;
use dualtape::{Compiled, SparseMatrix};
use dualtape_ir::plumbing::Tuning;
use dualtape_workspace::assert_close;

type Outcome = Result<(), dualtape::Error>;

/// Makes this test choose loops even where straight-line code seems quicker.
fn prefer_loops() {
    Tuning { most_straight_cycles: 0, ..Tuning::DEFAULT }.install();
}

/// Compares every first-order call of `f` at `x` with the value and the row-major Jacobian that are due.
#[track_caller]
fn assert_first_order(f: &mut Compiled<'_>, x: &[f64], value: &[f64], jacobian: &[f64], tolerance: f64) {
    let (m, n) = (value.len(), x.len());
    let (mut y, mut j) = (vec![f64::NAN; m], vec![f64::NAN; m * n]);
    f.value_into(x, &mut y).unwrap();
    assert_close(&y, value, tolerance);
    y.fill(f64::NAN);
    f.jacobian_into(x, &mut y, &mut j).unwrap();
    assert_close(y.iter().chain(&j), value.iter().chain(jacobian), tolerance);

    let matrix = ndarray::ArrayView2::from_shape((m, n), jacobian).unwrap();
    let seed = |len: usize| ndarray::Array1::from_shape_fn(len, |index| (index as f64 + 0.5).cos());
    let (mut pushed, mut pulled) = (vec![f64::NAN; m], vec![f64::NAN; n]);
    f.jvp_into(x, &seed(n).to_vec(), &mut y, &mut pushed).unwrap();
    assert_close(&pushed, &matrix.dot(&seed(n)), tolerance);
    f.vjp_into(x, &seed(m).to_vec(), &mut y, &mut pulled).unwrap();
    assert_close(&pulled, &seed(m).dot(&matrix), tolerance);

    let mut sparse = SparseMatrix::default();
    f.sparse_jacobian_into(x, &mut y, &mut sparse).unwrap();
    assert_close(y.iter().chain(&sparse.to_dense().unwrap()), value.iter().chain(jacobian), tolerance);
}

/// The same for the calls that need a closure of one number.
#[track_caller]
fn assert_second_order(f: &mut Compiled<'_>, x: &[f64], due: (f64, &[f64], &[f64]), tolerance: f64) {
    let ((value, gradient, hessian), n) = (due, x.len());
    let (mut g, mut h) = (vec![f64::NAN; n], vec![f64::NAN; n * n]);
    assert_close(&[f.value(x).unwrap(), f.grad_into(x, &mut g).unwrap()], &[value; 2], tolerance);
    assert_close(&g, gradient, tolerance);
    g.fill(f64::NAN);
    assert_close(&[f.hessian_into(x, &mut g, &mut h).unwrap()], &[value], tolerance);
    assert_close(g.iter().chain(&h), gradient.iter().chain(hessian), tolerance);

    let tangent = ndarray::Array1::from_shape_fn(n, |index| (index as f64 + 0.5).cos());
    let mut product = vec![f64::NAN; n];
    assert_close(&[f.hvp_into(x, &tangent.to_vec(), &mut g, &mut product).unwrap()], &[value], tolerance);
    assert_close(
        &product,
        &ndarray::ArrayView2::from_shape((n, n), hessian).unwrap().dot(&tangent),
        tolerance,
    );

    let mut sparse = SparseMatrix::default();
    assert_close(&[f.sparse_hessian_into(x, &mut g, &mut sparse).unwrap()], &[value], tolerance);
    assert_close(g.iter().chain(&sparse.to_dense().unwrap()), gradient.iter().chain(hessian), tolerance);
}

/// Compiles `$f` at `$traced`, and compares it at `$x` with forward mode, which shares no sweep with it.
macro_rules! assert_like_forward_mode {
    ($f:expr, $traced:expr, $x:expr) => {{
        let (mut compiled, x) = (compile($f, $traced)?, $x);
        let zero = x.iter().map(|_| 0.0).collect::<Vec<f64>>();
        let value: Vec<f64> = jvp($f, &x[..], &zero)?.0.to_vec();
        let jacobian: Vec<f64> = jacfwd($f, &x[..])?.iter().copied().collect();
        crate::assert_first_order(&mut compiled, &x[..], &value, &jacobian, 1e-11);
        compiled.stats()
    }};
}
use assert_like_forward_mode;

#[track_caller]
fn assert_reports(f: &Compiled<'_>, text: &str) {
    assert!(f.report().to_string().contains(text), "no `{text}` in:\n{}", f.report());
}
