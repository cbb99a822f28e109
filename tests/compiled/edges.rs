//! The table of derivatives at extreme points, through code that was traced at an ordinary one.

use dualtape::{Error, Float, Traced};
use dualtape_workspace::elementary::{Row, on_scalars, on_tensors, rows};
use ndarray::{Array2, Array3};

use super::*;

/// Enough independent calls to be gathered for a vector kernel.
const COPIES: usize = 4;

/// A call's name, its order and its result.
type Call<F> = (&'static str, usize, Vec<F>);

/// Each kind of call on a function of `x`.
fn each_call<F: Float>(f: &mut Compiled<'_, F>, x: &[F]) -> Result<Vec<Call<F>>, Error> {
    let (n, zeros) = (x.len(), |len| vec![F::from_f64(0.0); len]);
    let (mut gradient, mut pulled, mut pushed) = (zeros(n), zeros(n), zeros(n));
    let (mut hessian, mut products) = (zeros(n * n), zeros(n * n));
    let value = f.grad_into(x, &mut gradient)?;
    f.vjp_into(x, &[F::from_f64(1.0)], &mut zeros(1), &mut pulled)?;
    f.hessian_into(x, &mut zeros(n), &mut hessian)?;
    for (hot, product) in products.chunks_mut(n).enumerate() {
        let onehot: Vec<F> = (0..n).map(|index| F::from_f64(f64::from(index == hot))).collect();
        f.jvp_into(x, &onehot, &mut zeros(1), &mut pushed[hot..=hot])?;
        f.hvp_into(x, &onehot, &mut zeros(n), product)?;
    }
    let first = [("grad", gradient), ("vjp", pulled), ("jvp", pushed)].map(|(name, got)| (name, 1, got));
    Ok([&[("value", 0, vec![value]), ("hessian", 2, hessian), ("hvp", 2, products)][..], &first].concat())
}

/// What goes wrong on the rows of one function.
fn mismatches<F: Float>(rows: &[Row]) -> Result<Vec<String>, Error> {
    let (name, n) = (rows[0].name, rows[0].point.len());
    let ordinary: Vec<F> = [0.7, 0.4, 0.9][..n].iter().map(|&entry| F::from_f64(entry)).collect();
    let mut single = compile(|x| on_scalars(name, x), &ordinary)?;
    each_call(&mut single, &ordinary)?;
    let columns = |x: &[Traced<F>]| {
        let column = |index| {
            Tensor::from_scalars(&[COPIES], &x[index..].iter().copied().step_by(n).collect::<Vec<_>>())
        };
        on_tensors(name, &(0..n).map(column).collect::<Vec<_>>())
    };
    let mut copies = compile(columns, &ordinary.repeat(COPIES))?;
    let table = |x: &[F]| Array2::from_shape_vec((1, n), x.to_vec()).unwrap();
    let mut batch = compile_batch(|x, _, _| on_scalars(name, x), &Rows::new().points(&table(&ordinary)))?;

    let mut wrong = Vec::new();
    for (row, x) in rows.iter().filter_map(|row| Some((row, row.point_as::<F>()?))) {
        let mut outcomes = each_call(&mut single, &x)?;
        let (mut values, mut jacobian) = ([x[0]; COPIES], vec![x[0]; COPIES * COPIES * n]);
        copies.jacobian_into(&x.repeat(COPIES), &mut values, &mut jacobian)?;
        outcomes.extend([("tensor", 0, values[..1].to_vec()), ("tensor", 1, jacobian[..n].to_vec())]);
        let (mut values, mut blocks) = (Array2::default((1, 1)), Array3::default((1, 1, n)));
        batch.jacobians_into(&Rows::new().points(&table(&x)), &mut values, &mut blocks)?;
        outcomes
            .extend([("batch", 0, values.into_iter().collect()), ("batch", 1, blocks.into_iter().collect())]);
        wrong.extend(
            outcomes
                .iter()
                .filter_map(|(call, order, got)| Some(format!("{call}: {}", row.mismatch(*order, got)?))),
        );
    }
    for stats in [single.stats(), copies.stats(), batch.stats()] {
        assert_eq!((stats.traces(), stats.taped_calls()), (1, 0), "{name}");
    }
    Ok(wrong)
}

fn check_table<F: Float>() -> Outcome {
    let mut rows = rows();
    rows.sort_by_key(|row| (row.name, row.point.len()));
    let mut wrong = Vec::new();
    for function in rows.chunk_by(|a, b| (a.name, a.point.len()) == (b.name, b.point.len())) {
        wrong.extend(mismatches::<F>(function)?);
    }
    assert!(rows.len() > 1000 && wrong.is_empty(), "{} results differ:\n{}", wrong.len(), wrong.join("\n"));
    Ok(())
}

#[test]
fn double_precision_matches_the_table() -> Outcome {
    check_table::<f64>()
}

#[test]
fn single_precision_matches_the_table() -> Outcome {
    check_table::<f32>()
}

#[test]
fn a_scale_stays_in_range_away_from_the_traced_point() -> Outcome {
    let mut decay = compile(|x| (-x[0] / 1e9).exp().ln(), &[1.0_f32])?;
    let mut slope = [0.0];
    decay.grad_into(&[1.0], &mut slope)?;
    decay.grad_into(&[85e9], &mut slope)?;
    assert!((slope[0] / -1e-9 - 1.0).abs() < 1e-5, "{slope:?}");

    let mut softplus = compile(|x| ((x[0] * 1000.0).exp() + 1.0).ln() / 1000.0, &[0.0_f64])?;
    let mut slope = [0.0];
    softplus.grad_into(&[0.0], &mut slope)?;
    softplus.grad_into(&[0.705], &mut slope)?;
    assert_close(&slope, &[1.0], 1e-12);
    Ok(())
}

#[test]
fn a_long_chain_of_tensors_is_not_all_unrolled() -> Outcome {
    let chain = |x: &Tensor<dualtape::Traced>| (0..2000).fold(x.clone(), |y, _| y + 1.0).sum();
    let mut f = compile(chain, &ndarray::Array1::<f64>::zeros(512))?;
    assert_eq!(f.value(&[1.0; 512])?, 2001.0 * 512.0);
    assert!(f.stats().operations() < 200_000, "{}", f.report());
    Ok(())
}
