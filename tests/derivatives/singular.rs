//! Zeros that meet infinite slopes, and second derivatives through kinks: in every mode, on numbers and on tensors.

use dualtape::prelude::*;
use dualtape::{Error, laplacian, taylor};
use ndarray::{Array1, Array2, array, aview1};

type Outcome = Result<(), Error>;

/// An entry that the chain rule cannot find: it must be NaN, and not another number.
const LOST: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// A function of two numbers, written on numbers and again on tensors.
trait Case {
    const TEXT: &str;
    fn on_numbers<S: Scalar>(x: S, y: S) -> S;
    fn on_tensors<S: Scalar>(x: &Tensor<S>, y: &Tensor<S>) -> Tensor<S>;
}

/// Calls `$check` on each function, with the point and what is due there.
macro_rules! cases {
    ($check:ident, |$x:ident, $y:ident| $($function:expr, at $point:expr => $due:expr;)*) => {$({
        struct This;
        #[allow(unused_variables)]
        impl Case for This {
            const TEXT: &str = stringify!($function);
            fn on_numbers<S: Scalar>($x: S, $y: S) -> S {
                $function
            }
            fn on_tensors<S: Scalar>($x: &Tensor<S>, $y: &Tensor<S>) -> Tensor<S> {
                $function
            }
        }
        $check(&Twice::of::<This>(), $point, $due)?;
    })*};
}

type Form<S> = fn(&[S]) -> S;

/// A case at each number type, so that the checks are built once.
struct Forms {
    label: String,
    var: Form<Var>,
    dual: Form<Dual>,
    lanes: Form<Dual<f64, 3>>,
    var_var: Form<Var<Var>>,
    var_dual: Form<Var<Dual>>,
    dual_dual: Form<Dual<Dual>>,
}

struct Twice([Forms; 2]);

impl Twice {
    fn of<C: Case>() -> Self {
        fn numbers<C: Case, S: Scalar>(x: &[S]) -> S {
            C::on_numbers(x[0], x[1])
        }
        fn tensors<C: Case, S: Scalar>(x: &[S]) -> S {
            C::on_tensors(&Tensor::from_scalars(&[1], &x[..1]), &Tensor::from_scalars(&[1], &x[1..2])).sum()
        }
        macro_rules! forms {
            ($form:ident) => {
                Forms {
                    label: format!("{} on {}", C::TEXT, stringify!($form)),
                    var: $form::<C, _>,
                    dual: $form::<C, _>,
                    lanes: $form::<C, _>,
                    var_var: $form::<C, _>,
                    var_dual: $form::<C, _>,
                    dual_dual: $form::<C, _>,
                }
            };
        }
        Self([forms!(numbers), forms!(tensors)])
    }
}

/// The names by which tensors know `max` and `min`.
trait Extremes: Scalar {
    fn maximum(self, other: impl Into<Self>) -> Self {
        self.max(other)
    }

    fn minimum(self, other: impl Into<Self>) -> Self {
        self.min(other)
    }
}

impl<S: Scalar> Extremes for S {}

#[track_caller]
fn assert_same<'a>(label: &str, mode: &str, got: impl IntoIterator<Item = &'a f64>, due: &[f64]) {
    let got = Vec::from_iter(got.into_iter().copied());
    let fits =
        |(got, due): (&f64, &f64)| got == due || (got - due).abs() < 1e-14 || got.is_nan() && due.is_nan();
    assert!(
        got.len() == due.len() && got.iter().zip(due).all(fits),
        "{label} by {mode}: {got:?} for {due:?}"
    );
}

const AXES: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];

fn has_gradient(case: &Twice, point: [f64; 2], due: [f64; 2]) -> Outcome {
    for f in &case.0 {
        assert_same(&f.label, "grad", &grad(|x| (f.var)(x), &point)?, &due);
        let along = |axis: usize| Ok::<_, Error>(jvp(|x| (f.dual)(x), &point, &AXES[axis])?.1);
        assert_same(&f.label, "jvp", &[along(0)?, along(1)?], &due);
        assert_same(&f.label, "gradfwd", &gradfwd(|x| (f.lanes)(x), &[point[0], point[1], 0.0])?[..2], &due);
        let columns = jacobian(|x| vec![(f.var)(x); 40], &point)?;
        assert_same(&f.label, "jacobian", columns.row(39), &due);
    }
    Ok(())
}

/// The Hessian from each way of nesting, row by row.
fn hessians(f: &Forms, point: [f64; 2]) -> Result<[(&'static str, Vec<f64>); 3], Error> {
    let product = |axis: usize| hvp(|x| (f.var_dual)(x), &point, &AXES[axis]);
    let forward = |row: usize, column: usize| {
        let slope = |x: &[Dual]| Ok(jvp(|x| (f.dual_dual)(x), x, &AXES[row].map(Dual::lift))?.1);
        Ok(jvp(|x| slope(x), &point, &AXES[column])?.1)
    };
    Ok([
        ("hessian", Vec::from_iter(hessian(|x| (f.var_var)(x), &point)?)),
        ("hvp", [product(0)?, product(1)?].concat()),
        ("jvp twice", (0..4).map(|at| forward(at / 2, at % 2)).collect::<Result<_, Error>>()?),
    ])
}

fn has_hessian(case: &Twice, point: [f64; 2], due: [f64; 4]) -> Outcome {
    for f in &case.0 {
        hessians(f, point)?.iter().for_each(|(mode, got)| assert_same(&f.label, mode, got, &due));
        let beside = value_grad_hessian(|x| (f.var_var)(x), &point)?.1;
        assert_same(&f.label, "value_grad_hessian", &beside, &grad(|x| (f.var)(x), &point)?);
    }
    Ok(())
}

fn has_hessian_or_nan(case: &Twice, point: [f64; 2], due: [f64; 4]) -> Outcome {
    for f in &case.0 {
        for (mode, got) in hessians(f, point)? {
            let mended = got.iter().zip(due).map(|(&got, due)| if got.is_nan() { due } else { got });
            assert_same(&f.label, mode, &Vec::from_iter(mended), &due);
        }
    }
    Ok(())
}

#[test]
fn a_computed_zero_loses_to_an_infinite_slope() -> Outcome {
    cases! { has_gradient, |x, y|
        x.cbrt().powi(3) + y, at [0.0, 1.0] => [LOST, 1.0];
        x.sqrt().cos() + y, at [0.0, 1.0] => [LOST, 1.0];
        x.sqrt() * x.sqrt() + y, at [0.0, 1.0] => [LOST, 1.0];
        x.powf(0.25).powf(4.0), at [0.0, 1.0] => [LOST, 0.0];
        x.ln().exp() + y, at [0.0, 1.0] => [LOST, 1.0];
        x.acos().cos(), at [1.0, 1.0] => [LOST, 0.0];
        x.recip().atan(), at [0.0, 1.0] => [LOST, 0.0];
        x.ln().logaddexp(y), at [0.0, 1.0] => [LOST, 1.0];
        x.sqrt().hypot(y), at [0.0, 1.0] => [LOST, 1.0];
        (x.sqrt() + y.sqrt()).powi(2), at [0.0, 0.0] => [LOST, LOST];
        (x.sqrt() + y.sqrt()) * (x.sqrt() - y.sqrt()), at [0.0, 0.0] => [LOST, LOST];
    }
    Ok(())
}

#[test]
fn a_zero_that_is_right_wins() -> Outcome {
    cases! { has_gradient, |x, y|
        x * x.sqrt() + x.sqrt() * y, at [0.0, 0.0] => [0.0, 0.0];
        x * (x * x + y * y).sqrt(), at [0.0, 0.0] => [0.0, 0.0];
        (x * x + y * y).sqrt().cos(), at [0.0, 0.0] => [0.0, 0.0];
        ((x * x).sqrt() - y).powi(2), at [0.0, 0.0] => [0.0, 0.0];
        x.sqrt() * 0.0 + y, at [0.0, 1.0] => [0.0, 1.0];
        select(x.greater(0.0), x.sqrt().cos(), y), at [0.0, 1.0] => [0.0, 1.0];
        x / (y.sqrt() + 1.0), at [0.0, 0.0] => [1.0, 0.0];
        x.sqrt() + (y - 1.0).powi(2), at [0.0, 1.0] => [INF, 0.0];
        x.maximum(0.0).cbrt() + (y * 0.0).cbrt(), at [-1.0, 1.0] => [0.0, 0.0];
        (-x.exp()).exp() + (y.exp() + 1.0).recip(), at [800.0, 800.0] => [0.0, 0.0];
    }
    Ok(())
}

#[test]
fn a_cube_root_does_not_hide_behind_a_stationary_point() -> Outcome {
    fn roots<S: Scalar>(x: &[S]) -> [S; 4] {
        [x[0].powi(3), x[0] * x[0] * x[0], x[0] - x[0].sin(), x[1] * x[0].powi(3)].map(S::cbrt)
    }
    // A number's difference from itself is a constant.
    assert_eq!(grad(|x| (x[0] - x[0]).cbrt(), &[0.0_f64])?, [0.0]);
    assert_eq!(gradfwd(|x| (x[0] - x[0]).cbrt(), &[0.0_f64])?, [0.0]);
    for slopes in [jacobian(roots, &[0.0, 1.0])?, jacfwd(roots, &[0.0, 1.0])?] {
        assert_same("cube roots", "jacobian", slopes.column(0), &[LOST; 4]);
    }
    Ok(())
}

#[test]
fn a_cube_root_looks_back_through_tensors() -> Outcome {
    // Each is a multiple of the first entry, around zero.
    fn roots<S: Scalar>(x: &Tensor<S>) -> Vec<S> {
        let thrice = x.gather(0, &[0, 0, 0]);
        let cubes = [
            x.powi(3),
            x.powf(3.0),
            x * x * x,
            x - x.sin(),
            (x.powi(3) * 2.0).sin().maximum(-1.0),
            x.map(|entry| entry.powi(3)),
            x.to_scalars().iter().map(|entry| entry.powi(3)).collect(),
        ];
        let totals = [thrice.powi(3).sum(), thrice.prod(), thrice.diag().det(), thrice.dot(thrice.powi(2))];
        cubes.iter().map(|cubes| cubes.cbrt().at(&[0])).chain(totals.map(S::cbrt)).collect()
    }
    let (x, along) = (array![0.0, 0.5], array![1.0, 0.0]);
    for root in 0..11 {
        let label = format!("root {root}");
        assert_same(&label, "grad", &grad(|x| roots(x)[root], &x)?, &[LOST, 0.0]);
        assert_same(&label, "jvp", &[jvp(|x| roots(x)[root], &x, &along)?.1], &[LOST]);
        let orders: [f64; 3] = taylor(|x| roots(x)[root], &x, &along)?;
        assert_same(&label, "taylor", &orders[..2], &[0.0, LOST]);
    }
    // An arm that is not taken still wins, and the entries beside a lost one keep their slopes.
    fn ramp<S: Scalar>(x: &Tensor<S>) -> S {
        x.powi(3).maximum(0.0).cbrt().sum()
    }
    assert_same("a ramp", "grad", &grad(ramp, &array![-1.0, 0.0, 2.0])?, &[0.0, LOST, 1.0]);
    assert_same("a ramp", "jvp", &[jvp(ramp, &array![-1.0, 2.0], &array![1.0, 1.0])?.1], &[1.0]);
    Ok(())
}

#[test]
fn a_zero_inside_a_kernel_loses_too() -> Outcome {
    let weights = array![0.0, 1.0];
    assert!(grad(|w| w.ln().logsumexp(), &weights)?[0].is_nan());
    assert!(jvp(|w| w.ln().logsumexp(), &weights, &array![1.0, 0.0])?.1.is_nan());
    assert!(grad(|w| w.sqrt().norm(), &weights)?[0].is_nan());
    assert!(grad(|w| w.map(|w| w.sqrt()).powi(2).sum(), &weights)?[0].is_nan());
    assert!(grad(|w| w.sqrt().map(|root| root.cos()).sum(), &weights)?[0].is_nan());
    let covariance = |v: &Tensor<Var>| v.sqrt().diag().matmul(v.sqrt().diag()).sum();
    assert_same("a covariance", "grad", &grad(covariance, &weights)?, &[LOST, 1.0]);
    Ok(())
}

#[test]
fn distances_with_a_zero_diagonal_keep_their_derivatives() -> Outcome {
    // It is 2 (|x₁ - x₀| - 1)², at its minimum.
    fn stress<S: Scalar>(x: &Tensor<S>) -> S {
        ((x.reshape(&[2, 1]) - x).powi(2).sqrt() - array![[0.0, 1.0], [1.0, 0.0]]).powi(2).sum()
    }
    let (_, slopes, curvature) = value_grad_hessian(stress, &array![0.0, 1.0])?;
    assert_eq!((slopes, curvature), (array![0.0, 0.0], array![[4.0, -4.0], [-4.0, 4.0]]));
    assert_eq!(grad(stress, &array![0.0, 2.0])?, array![-4.0, 4.0]);
    Ok(())
}

#[test]
fn a_smooth_function_of_kinks_has_its_hessian() -> Outcome {
    cases! { has_hessian, |x, y|
        x.abs().powi(2), at [0.0, 1.0] => [2.0, 0.0, 0.0, 0.0];
        (x - y).abs() * (y - x).abs(), at [1.0, 1.0] => [2.0, -2.0, -2.0, 2.0];
        x.maximum(y).powi(2) + y.minimum(x).powi(2), at [1.0, 1.0] => [2.0, 0.0, 0.0, 2.0];
        x.maximum(y) * x.minimum(y), at [1.0, 1.0] => [0.0, 1.0, 1.0, 0.0];
        (x - y).maximum(0.0).powi(2) + (y - x).maximum(0.0).powi(2), at [1.0, 1.0] => [2.0, -2.0, -2.0, 2.0];
        x.clamp(0.0, 1.0).powi(2) + x.clamp(-1.0, 0.0).powi(2), at [0.0, 1.0] => [2.0, 0.0, 0.0, 0.0];
        (x * x).abs() + (y * y).maximum(0.0), at [0.0, 0.0] => [2.0, 0.0, 0.0, 2.0];
        x.copysign(y).powi(2), at [0.0, -1.0] => [2.0, 0.0, 0.0, 0.0];
        x.abs() + x.maximum(y), at [0.0, 0.0] => [0.0; 4];
    }
    Ok(())
}

#[test]
fn a_kink_that_a_square_only_touches_is_right_along_every_vector() -> Outcome {
    /// It is `2 (x - y)² + (x - y + 2 z)²`, where the last square is the larger of two that tie in value and slope.
    fn on_numbers<S: Scalar>(v: &[S]) -> S {
        let (gap, sum) = (v[0] - v[1], v[0] - v[1] + v[2] * 2.0);
        (-gap * gap).abs() + (gap * gap).max(S::from(0.0)) + (v[2] + sum * sum).max(v[2]) - v[2]
    }
    fn on_tensors<S: Scalar>(v: &Tensor<S>) -> S {
        let mixed = v.matmul(array![[1.0, 1.0, 1.0], [-1.0, -1.0, -1.0], [0.0, 0.0, 2.0]]);
        (-mixed.powi(2)).abs().maximum(0.0).sum()
    }
    let due = array![[6.0, -6.0, 4.0], [-6.0, 6.0, -4.0], [4.0, -4.0, 8.0]];
    let x = array![1.0, 1.0, 0.0];
    for size in [1.0, -1.0, 2f64.powi(70), -2f64.powi(-70)] {
        for v in [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 0.0], [3.0, 1.0, -2.0]] {
            let v = aview1(&v).mapv(|entry| entry * size);
            let ([point, vector], product) = ([x.to_vec(), v.to_vec()], due.dot(&v));
            assert_eq!(hvp(on_numbers, &point[..], &vector[..])?, product.to_vec());
            assert_eq!(hvp(on_tensors, &x, &v)?, product);
            let slopes = jvp(|x| grad(on_numbers, x), &point[..], &vector[..])?.1;
            assert_eq!(slopes, product.to_vec());
        }
    }
    Ok(())
}

#[test]
fn a_squared_length_at_the_origin_has_its_hessian_or_nan() -> Outcome {
    cases! { has_hessian_or_nan, |x, y|
        x.hypot(y).powi(2), at [0.0, 0.0] => [2.0, 0.0, 0.0, 2.0];
        x.hypot(y) * y.hypot(x), at [0.0, 0.0] => [2.0, 0.0, 0.0, 2.0];
        (x * x + y * y).sqrt().cos(), at [0.0, 0.0] => [-1.0, 0.0, 0.0, -1.0];
    }
    Ok(())
}

#[test]
fn a_hessian_at_the_tip_of_a_cone_is_finite() -> Outcome {
    let zero = Array2::<f64>::zeros((2, 2));
    assert_eq!(hessian(|x| x.norm(), &array![0.0_f64, 0.0])?, zero);
    assert_eq!(hessian(|x| (x.norm() - 1.0).powi(2), &array![0.0_f64, 0.0])?, zero);
    assert_eq!(hessian(|v| v[0] * v[0].hypot(v[1]), &[0.0_f64, 0.0])?, zero);
    assert_eq!(hessian(|v| v[0] * (v[0] * v[0] + v[1] * v[1]).sqrt(), &[0.0_f64, 0.0])?, zero);
    assert_eq!(hvp(|x| x.norm(), &array![0.0_f32, 0.0], &array![1.0, 2.0])?, array![0.0, 0.0]);
    Ok(())
}

#[test]
fn entries_that_are_picked_by_their_order_take_one_side_together() -> Outcome {
    fn squares<S: Scalar>(x: &Tensor<S>) -> S {
        x.sort(0).powi(2).sum()
    }
    // The range of two numbers is the size of their difference.
    fn range<S: Scalar>(x: &Tensor<S>) -> S {
        (x.max() - x.min()).powi(2)
    }
    let (x, v) = (array![1.0, 3.0, 1.0, 1.0], array![1.0, 2.0, 3.0, 4.0]);
    assert_eq!(hessian(squares, &x)?, Array2::<f64>::eye(4) * 2.0);
    assert_same("sorted squares", "hvp", &hvp(squares, &x, &v)?, &[2.0, 4.0, 6.0, 8.0]);
    assert_eq!(hessian(range, &array![1.0, 1.0])?, array![[2.0, -2.0], [-2.0, 2.0]]);
    assert_eq!(value_grad_hessian(|x| x.max(), &array![1.0_f64, 1.0])?.1, array![0.5, 0.5]);
    Ok(())
}

#[test]
fn taylor_mode_follows_the_same_rules() -> Outcome {
    let (origin, up) = ([0.0_f64], [1.0]);
    assert_eq!(taylor(|x| x[0].abs() * (-x[0]).abs(), &origin, &up)?, [0.0, 0.0, 2.0, 0.0]);
    assert_eq!(taylor(|x| x.abs().powi(2).sum(), &aview1(&origin), &aview1(&up))?, [0.0, 0.0, 2.0]);
    assert_same(
        "cos √x",
        "taylor",
        &taylor::<_, _, _, 2>(|x| x[0].sqrt().cos(), &origin, &up)?,
        &[1.0, LOST],
    );
    assert_eq!(laplacian(|x| x[0].max(x[1]).powi(2) + x[1].min(x[0]).powi(2), &[1.0_f64; 2])?, 4.0);
    let squared = laplacian(|x| x[0].hypot(x[1]).powi(2), &[0.0_f64; 2])?;
    assert!(squared.is_nan() || squared == 4.0, "{squared}");
    Ok(())
}

#[test]
fn sums_of_ramps_that_make_a_quadratic_have_its_hessian() -> Outcome {
    let mut random = fastrand::Rng::with_seed(23);
    for _ in 0..50 {
        // Small integers put many of the rows exactly at their kink.
        let a = Array2::from_shape_fn((6, 4), |_| f64::from(random.i8(-1..=1)));
        let x = Array1::from_shape_fn(4, |_| f64::from(random.i8(0..=1)));
        let ramps = |x: &Tensor<Var<Var>>| {
            let rows = Tensor::constant(&a).matmul(x);
            rows.relu().powi(2).sum()
                + rows.to_scalars().iter().map(|&row| (-row).max(0.0).powi(2)).sum::<Var<Var>>()
        };
        assert_eq!(hessian(ramps, &x)?, a.t().dot(&a) * 2.0);
    }
    Ok(())
}
