//! One body on many rows.

use dualtape::{Batch, Error, ErrorKind, Traced};
use dualtape_workspace::workloads::{self, spread};
use ndarray::{Array2, Array3, Axis, ShapeBuilder, array, s};

use super::*;

fn table(rows: usize, columns: usize, low: f64, high: f64) -> Array2<f64> {
    Array2::from_shape_vec((rows, columns), spread(rows * columns, low, high)).unwrap()
}

/// A function of a point, the shared inputs and the data, on the numbers of forward mode.
pub(super) type Reference<'a> =
    &'a dyn Fn(&[Dual<f64, 8>], &[Dual<f64, 8>], &[Dual<f64, 8>]) -> Vec<Dual<f64, 8>>;

/// Compares every call of `batch` with forward mode on each row.
pub(super) fn assert_like_each_row(
    batch: &mut Batch<'_>,
    reference: Reference<'_>,
    (points, shared, data): (&Array2<f64>, &[f64], &Array2<f64>),
) -> Outcome {
    const TOLERANCE: f64 = 1e-10;
    let (count, own) = points.dim();
    let (mut values, mut jacobians) = (Vec::new(), Vec::new());
    for (point, row) in points.rows().into_iter().zip(data.rows()) {
        let (inputs, row) = ([&point.to_vec(), shared].concat(), row.mapv(Dual::from).to_vec());
        let constants: Vec<_> = inputs.iter().map(|&input| Dual::from(input)).collect();
        values.extend(
            reference(&constants[..own], &constants[own..], &row).iter().map(|output| output.value()),
        );
        jacobians.extend(jacfwd(|x| reference(&x[..own], &x[own..], &row), &inputs)?);
    }
    let (m, n) = (values.len() / count, own + shared.len());
    let values = Array2::from_shape_vec((count, m), values).unwrap();
    let jacobians = Array3::from_shape_vec((count, m, n), jacobians).unwrap();
    let rows = Rows::new().points(points).shared(shared).data(data);
    for column_major in [false, true] {
        let mut y = Array2::from_elem((count, m).set_f(column_major), f64::NAN);
        let mut j = Array3::from_elem((count, m, n).set_f(column_major), f64::NAN);
        batch.jacobians_into(&rows, &mut y, &mut j)?;
        assert_close(y.iter().chain(&j), values.iter().chain(&jacobians), TOLERANCE);
        y.fill(f64::NAN);
        batch.values_into(&rows, &mut y)?;
        assert_close(&y, &values, TOLERANCE);
    }
    let (mut sum, mut summed) = (vec![f64::NAN; m], vec![f64::NAN; m * n]);
    batch.sum_into(&rows, &mut sum)?;
    assert_close(&sum, &values.sum_axis(Axis(0)), TOLERANCE);
    batch.sum_jacobian_into(&rows, &mut sum, &mut summed)?;
    assert_close(&sum, &values.sum_axis(Axis(0)), TOLERANCE);
    assert_close(&summed, &jacobians.sum_axis(Axis(0)), TOLERANCE);

    let cotangents = table(count, m, -1.0, 1.0);
    let products = (&jacobians * &cotangents.view().insert_axis(Axis(2))).sum_axis(Axis(1));
    let (mut y, mut own_products, mut gradient) = (&values * 0.0, points * 0.0, vec![f64::NAN; shared.len()]);
    batch.vjp_into(&rows, &cotangents, &mut y, &mut own_products, &mut gradient)?;
    assert_close(
        y.iter().chain(&own_products),
        values.iter().chain(products.slice(s![.., ..own])),
        TOLERANCE,
    );
    assert_close(&gradient, &products.slice(s![.., own..]).sum_axis(Axis(0)), TOLERANCE);
    if m == 1 {
        assert_close(&[batch.sum_grad_into(&rows, &mut gradient)?], &[values.sum()], TOLERANCE);
        assert_close(&gradient, &jacobians.slice(s![.., 0, own..]).sum_axis(Axis(0)), TOLERANCE);
    }
    Ok(())
}

macro_rules! assert_batch {
    ($f:expr, $points:expr, $shared:expr, $data:expr) => {{
        let (points, shared, data): (Array2<f64>, &[f64], Array2<f64>) = ($points, $shared, $data);
        let traced: Vec<f64> = shared.iter().map(|entry| entry + 0.25).collect();
        let mut batch = compile_batch($f, &Rows::new().points(&points).shared(&traced).data(&data))?;
        assert_like_each_row(&mut batch, &$f, (&points, shared, &data))?;
        batch.stats()
    }};
}

#[test]
fn any_number_of_rows_fills_the_lanes() -> Outcome {
    for count in [1, 7, 33, 64, 600] {
        let cameras = table(count, 15, 0.9, 1.1) * ndarray::aview1(&workloads::CAMERA);
        let stats = assert_batch!(
            |x, _, _| workloads::projection(x).to_vec(),
            cameras,
            &[],
            table(count, 0, 0.0, 0.0)
        );
        assert_eq!((stats.traces(), stats.taped_calls()), (1, 0));
    }
    Ok(())
}

#[test]
fn work_on_shared_inputs_is_hoisted_in_both_passes() -> Outcome {
    fn density<S: Scalar>(x: &[S], shared: &[S], row: &[S]) -> Vec<S> {
        let spread = shared[1].exp() + shared[0].sin().powi(2);
        vec![
            ((row[0] - shared[0] * x[0]) / spread).powi(2) + spread.ln() + shared[2] * 3.0 - x[0].max(row[1]),
        ]
    }
    fn constants<S: Scalar>(x: &[S], shared: &[S], row: &[S]) -> Vec<S> {
        vec![
            shared[0] * shared[1],
            S::from(2.0),
            row[0],
            x[0],
            shared[0].mul_add(x[0], 1.0),
            -(shared[0] * x[0]),
        ]
    }
    let stats = assert_batch!(density, table(300, 1, -1.0, 1.0), &[0.4, -0.3, 2.0], table(300, 2, -2.0, 2.0));
    assert_eq!(stats.taped_calls(), 0);
    let stats = assert_batch!(constants, table(70, 1, -1.0, 1.0), &[0.4, -0.3], table(70, 1, -2.0, 2.0));
    assert_eq!(stats.taped_calls(), 0);
    Ok(())
}

#[test]
fn rows_take_their_own_branches() -> Outcome {
    fn huber<S: Scalar>(x: &[S], shared: &[S], row: &[S]) -> Vec<S> {
        let error = shared[0] * x[0] - row[0];
        let loss = if error.abs() < 1.0 { 0.5 * error * error } else { error.abs() - 0.5 };
        vec![if shared[1] > 0.0 { loss } else { loss * shared[1] }]
    }
    fn stepped<S: Scalar>(x: &[S], shared: &[S], _: &[S]) -> Vec<S> {
        vec![(x[0] * shared[0]).powi(x[0].floor().value() as i32)]
    }
    let stats = assert_batch!(huber, table(700, 1, -1.0, 1.0), &[1.5, -0.1], table(700, 1, 2.0, -2.0));
    assert!(stats.guard_failures() > 0 && stats.taped_calls() == 0, "{stats:?}");
    // More branches than the cache holds.
    let stats = assert_batch!(stepped, table(100, 1, 0.0, 20.0), &[0.05], table(100, 0, 0.0, 0.0));
    assert!(stats.taped_calls() > 0 && stats.taped_calls() < stats.calls(), "{stats:?}");
    Ok(())
}

#[test]
fn rows_with_searches_and_tables_need_one_variant() -> Outcome {
    /// It takes between 2 and 60 trips, and has more outputs than inputs if `is_wide`.
    #[dualtape::branching]
    fn cooling<S: Scalar>(x: &[S], shared: &[S], row: &[S], is_wide: bool) -> Vec<S> {
        let (mut heat, mut dose) = (x[0] + row[0], S::from(0.0));
        while heat > 1.0 {
            heat -= 0.1 * shared[0] * heat;
            dose += heat.sqrt() * shared[1];
        }
        if is_wide { vec![dose, heat, dose * heat, shared[0] * row[0]] } else { vec![dose * heat] }
    }
    fn effect<S: Scalar>(x: &[S], shared: &[S], row: &[S]) -> Vec<S> {
        vec![(dualtape::flow::Table::new(shared).get(row[0]) * x[0]).sin(), x[0] * shared[0]]
    }
    for count in [1, 20, 300] {
        let (points, starts) = (table(count, 1, 0.0, 1.0), table(count, 1, 1.2, 40.0));
        let groups = Array2::from_shape_fn((count, 1), |(row, _)| (row * 5 % 7) as f64);
        let all = [
            assert_batch!(|x, s, d| cooling(x, s, d, false), points.clone(), &[0.6, 0.3], starts.clone()),
            assert_batch!(|x, s, d| cooling(x, s, d, true), points.clone(), &[0.6, 0.3], starts),
            assert_batch!(effect, points, &spread(7, -1.0, 1.0), groups),
        ];
        for stats in all {
            assert_eq!((stats.guard_failures(), stats.taped_calls()), (0, 0), "{stats:?}");
        }
    }
    Ok(())
}

#[test]
fn rows_with_a_search_may_have_no_outputs() -> Outcome {
    let points = table(40, 1, 2.0, 9.0);
    let rows = Rows::new().points(&points);
    let nothing = |x: &[Traced], _: &[Traced], _: &[Traced]| {
        dualtape::flow::iterate(x[0], |x| x.greater(1.0), |x| x * 0.5);
        Vec::<Traced>::new()
    };
    let (none, mut products) = (Array2::zeros((40, 0)), Array2::ones((40, 1)));
    compile_batch(nothing, &rows)?.vjp_into(&rows, &none, &mut none.clone(), &mut products, &mut [])?;
    assert_eq!(products, Array2::<f64>::zeros((40, 1)));
    Ok(())
}

#[test]
fn a_plain_branch_beside_a_table_gives_each_row_its_own_answer() -> Outcome {
    fn mixed<S: Scalar>(x: &[S], shared: &[S], row: &[S]) -> Vec<S> {
        let entry = dualtape::flow::Table::new(shared).get(row[0]);
        vec![if x[0] > 0.3 { entry * x[0] } else { (entry + x[0]).exp() }]
    }
    let groups = Array2::from_shape_fn((200, 1), |(row, _)| (row % 3) as f64);
    assert_batch!(mixed, table(200, 1, 0.0, 1.0), &[0.2, -0.5, 0.9], groups.clone());

    let (points, mut beyond) = (table(200, 1, 0.5, 1.0), groups);
    beyond[[150, 0]] = 3.0;
    let rows = Rows::new().points(&points).shared(&[0.2, -0.5, 0.9]).data(&beyond);
    let error = compile_batch(mixed, &rows)?.sum_into(&rows, &mut [0.0]).unwrap_err();
    assert!(error.to_string().contains("index"), "{error}");
    Ok(())
}

#[test]
fn tensors_are_unrolled_or_called_for_each_row() -> Outcome {
    fn unrolled<S: Scalar>(x: &[S], shared: &[S], _: &[S]) -> Vec<S> {
        let weights = Tensor::from_scalars(&[2, 2], shared).exp();
        vec![weights.matmul(&Tensor::from_scalars(&[2, 1], x)).tanh().sum() * weights.logsumexp()]
    }
    fn called<S: Scalar>(x: &[S], shared: &[S], _: &[S]) -> Vec<S> {
        vec![(Tensor::from_scalars(&[2, 2], shared) + Tensor::from_scalars(&[2], x).diag()).det()]
    }
    let shared = [0.1, -0.4, 0.7, 0.2];
    assert_eq!(
        assert_batch!(unrolled, table(40, 2, -1.0, 1.0), &shared, table(40, 0, 0.0, 0.0)).taped_calls(),
        0
    );
    assert_eq!(
        assert_batch!(called, table(40, 2, 1.0, 2.0), &shared, table(40, 0, 0.0, 0.0)).taped_calls(),
        0
    );
    Ok(())
}

#[test]
fn an_exact_zero_wins_in_a_row_and_in_a_sum() -> Outcome {
    let data = array![[4.0, 1.0], [0.0, 0.0], [1.0, 3.0]];
    let rows = Rows::new().shared(&[1.0]).data(&data);
    let mut batch = compile_batch(|_, scale, row| (scale[0] * row[0]).sqrt() * row[1], &rows)?;
    let (mut gradient, mut jacobians) = ([0.0], Array3::zeros((3, 1, 1)));
    assert_eq!([batch.sum_grad_into(&rows, &mut gradient)?, gradient[0]], [5.0, 2.5]);
    batch.jacobians_into(&rows, &mut Array2::zeros((3, 1)), &mut jacobians)?;
    assert_eq!(jacobians, array![[[1.0]], [[0.0]], [[1.5]]]);

    // Here the product is hoisted out of the rows.
    let rows = rows.shared(&[0.0, 0.0]);
    let (mut batch, mut jacobians) =
        (compile_batch(|_, w, _| w[0].sqrt() * w[1], &rows)?, Array3::ones((3, 1, 2)));
    batch.jacobians_into(&rows, &mut Array2::zeros((3, 1)), &mut jacobians)?;
    assert_eq!(jacobians, Array3::<f64>::zeros((3, 1, 2)));
    Ok(())
}

#[test]
fn sums_do_not_depend_on_the_threads() -> Outcome {
    let data = table(40_000, 2, -1.0, 1.0).mapv(|entry| entry as f32);
    let rows = Rows::new().shared(&[0.3_f32, 0.2]).data(&data);
    let loss = |_: &[Traced<f32>], w: &[Traced<f32>], row: &[Traced<f32>]| {
        let score = (w[0] * row[0] + w[1] * row[1]).tanh();
        if score > 0.1 { score.exp() } else { score * score }
    };
    let results = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut gradient = [0.0; 2];
        (pool.install(|| compile_batch(loss, &rows)?.sum_grad_into(&rows, &mut gradient)).unwrap(), gradient)
    });
    assert_eq!(results[0], results[1]);
    let scores = data.mapv(f64::from).dot(&array![0.3, 0.2]).mapv(f64::tanh);
    assert_close(
        &[results[0].0.into()],
        &[scores.mapv(|s| if s > 0.1 { s.exp() } else { s * s }).sum()],
        1e-4,
    );
    Ok(())
}

#[test]
fn mistakes_are_errors_and_no_rows_are_fine() -> Outcome {
    let (points, none) = (array![[1.0, 2.0], [-3.0, 4.0]], Array2::zeros((0, 2)));
    let checked =
        |x: &[Traced], _: &[_], _: &[_]| if x[0] < 0.0 { Err(Error::user("negative")) } else { Ok(x[0]) };
    let (mut batch, mut sum) = (compile_batch(checked, &Rows::new().points(&none))?, [1.0]);
    batch.sum_into(&Rows::new().points(&none), &mut sum)?;
    assert_eq!(sum, [0.0]);
    let rows = Rows::new().points(&points);
    assert_eq!(batch.sum_into(&rows, &mut sum).unwrap_err().kind(), ErrorKind::User);
    let failures = [
        (batch.values_into(&rows, &mut Array2::zeros((3, 1))), "`values` has 3 rows, but the inputs have 2"),
        (batch.values_into(&rows, &mut Array2::zeros((2, 2))), "a row of `values` holds 2 entries, but 1"),
        (batch.jacobians_into(&rows, &mut Array2::zeros((2, 1)), &mut Array3::zeros((2, 2, 1))), "[2, 1, 2]"),
        (batch.sum_into(&rows.shared(&[1.0]), &mut sum), "`shared` holds 1 entries, but 0"),
        (batch.sum_into(&rows.data(&none), &mut sum), "the points have 2 rows, but the data has 0"),
    ];
    for (outcome, cause) in failures {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Shape && error.to_string().contains(cause), "{error}");
    }
    let reversed = points.slice(s![..;-1, ..;-1]);
    batch.sum_into(&Rows::new().points(&reversed), &mut sum)?;
    assert_eq!(sum, [6.0]);
    Ok(())
}

/// Enough work on a shared input for its backward pass to run once, on totals.
fn long<S: Number>(s: S) -> S {
    (0..40).fold(s, |s, _| s + S::from_f64(0.01) * s.sin())
}

#[test]
fn terms_that_cancel_in_each_row_cancel_in_the_totals() -> Outcome {
    type Body<F> = fn(&[Traced<F>], &[Traced<F>]) -> Traced<F>;

    /// Each row has an end and a start, which are one apart and far from zero.
    fn check<F: dualtape::Float>(start: f64) -> Outcome {
        const ROWS: usize = 5003;
        let data = Array2::from_shape_fn((ROWS, 2), |(i, j)| F::from_f64(start + (7 * i + 1 - j) as f64));
        let shared = [0.5, 1.7, 1.7].map(F::from_f64);
        let rows = Rows::new().shared(&shared).data(&data);
        let slope = derivative(long, 0.5_f64)?;
        let bodies: [(Body<F>, f64); 3] = [
            (|s, r| (long(s[0]) * s[1]) * r[0] - (long(s[0]) * s[2]) * r[1], 1.7 * slope),
            (|s, r| (long(s[0]) / s[1]) * r[0] - (long(s[0]) / s[2]) * r[1], slope / 1.7),
            (|s, r| long(s[0] + s[1] - s[1]) * r[0] - long(s[0] + s[2] - s[2]) * r[1], slope),
        ];
        for (body, due) in bodies {
            let mut batch = compile_batch(move |_, s, r| body(s, r), &rows)?;
            let mut results = [[F::zero(); 3]; 3];
            let [gradient, jacobian, product] = &mut results;
            batch.sum_grad_into(&rows, gradient)?;
            batch.sum_jacobian_into(&rows, &mut [F::zero()], jacobian)?;
            let ones = Array2::ones((ROWS, 1));
            batch.vjp_into(&rows, &ones, &mut ones.clone(), &mut Array2::zeros((ROWS, 0)), product)?;
            assert_close(&results.map(|it| it[0].into() / ROWS as f64), &[due; 3], 1e-2);
            assert!(batch.stats().operations() < 3 * 20, "{}", batch.report());
        }
        Ok(())
    }
    // A row rounds by about a tenth, which averages out. The rounding of a total would not.
    check::<f32>(3e6)?;
    check::<f64>(1e15)
}

#[test]
fn an_infinite_total_stays_infinite() -> Outcome {
    let data = array![[1.0, 1.0], [f64::INFINITY, 2.0]];
    let rows = Rows::new().shared(&[0.5, 1.0]).data(&data);
    let (mut batch, mut gradient) =
        (compile_batch(|_, s, r| long(s[0]) * r[0] + long(s[1]) * r[1], &rows)?, [0.0; 2]);
    assert_eq!([batch.sum_grad_into(&rows, &mut gradient)?, gradient[0]], [f64::INFINITY; 2]);
    assert_close(&gradient[1..], &[3.0 * derivative(long, 1.0)?], 1e-14);
    Ok(())
}
