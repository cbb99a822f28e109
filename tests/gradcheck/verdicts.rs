//! Closures: scales, kinks, shapes, settings and the report.

use std::cell::Cell;

use dualtape::prelude::*;
use dualtape::{CheckMode, CheckReport, Error, ErrorKind, FindingKind, Float, Verdict};
use ndarray::{Array1, array};

type Unary<F> = fn(Var<F>) -> Var<F>;

#[track_caller]
fn checked(verdict: Verdict, result: Result<CheckReport, Error>) -> CheckReport {
    let report = result.unwrap();
    assert_eq!(report.verdict(), verdict, "{report}");
    report
}

#[track_caller]
fn expect(verdict: Verdict, result: Result<CheckReport, Error>) {
    drop(checked(verdict, result));
}

/// The same value, with a derivative that is off by the given fraction.
pub fn skewed<S: Number>(y: S, fraction: f64) -> S {
    y + (y - y.stop_gradient()) * S::from_f64(fraction)
}

fn smooth_functions<F: Float>() -> Vec<(&'static str, Unary<F>)> {
    vec![
        ("identity", |x| x),
        ("cube", |x| x * x * x),
        ("recip", |x| x.recip()),
        ("sqrt", |x| x.sqrt()),
        ("ln", |x| x.ln()),
        ("ln_1p", |x| x.ln_1p()),
        ("ln(1 + x)", |x| (x + Var::from_f64(1.0)).ln()),
        ("abs", |x| x.abs()),
        ("x ln x", |x| x * x.ln()),
        ("saturation", |x| (x / (x + x.stop_gradient().signum())).asinh() * x.sqrt()),
    ]
}

fn check_scales<F: Float>(fraction: f64) {
    for (name, f) in smooth_functions::<F>() {
        for exponent in -8..=8 {
            let x = F::from_f64(1.37 * 10_f64.powi(exponent));
            let right = gradcheck(|x| f(*x), &x).unwrap();
            assert!(right.passed(), "{name} at {x}: {right}");
            let wrong = gradcheck(|x| skewed(f(*x), fraction), &x).unwrap();
            assert!(wrong.failed(), "{name} at {x}: {wrong}");
        }
    }
}

#[test]
fn no_step_is_needed_from_tiny_to_huge_inputs() {
    check_scales::<f64>(1e-5);
}

#[test]
fn no_step_is_needed_in_single_precision() {
    check_scales::<f32>(2e-2);
}

#[test]
fn the_scale_of_a_function_need_not_be_that_of_its_input() {
    let cases: [(Unary<f64>, f64); 9] = [
        (|x| x.exp(), 1e-8),
        (|x| x.exp() - 1.0, 1e-8),
        (|x| 1.0 - x.cos(), 1e-4),
        (|x| x.sin(), 1e8),
        (|x| x + x.sin(), 1e8),
        (|x| x.fract(), 1e8 + 0.5),
        (|x| (x * 1e8).tanh(), 0.0),
        (|x| (-((x - 5.0) * 1e4).powi(2)).exp(), 5.0001),
        (|x| (x - 1.0).abs(), 1.0 + 1e-7),
    ];
    for (f, x) in cases {
        expect(Verdict::Passed, gradcheck(|x| f(*x), &x));
        expect(Verdict::Failed, gradcheck(|x| skewed(f(*x), 1e-4), &x));
        expect(Verdict::Failed, gradcheck(|x| f(*x).stop_gradient(), &x));
    }
}

#[test]
fn zero_derivatives_pass() {
    let cases: [(Unary<f64>, f64); 7] = [
        (|x| x.cos(), 0.0),
        (|x| x.powi(3), 0.0),
        (|x| x.floor(), 2.5),
        (|x| x.max(0.0), -1e-9),
        (|x| x.max(0.0).powi(2), 0.0),
        (|x| x.tanh(), 100.0),
        (|x| x.sin().powi(2) + x.cos().powi(2) - 1.0, 0.7),
    ];
    for (f, x) in cases {
        expect(Verdict::Passed, gradcheck(|x| f(*x), &x));
        expect(Verdict::Failed, gradcheck(|x| f(*x) + (*x - x.value()) * 1e-4, &x));
    }
}

#[test]
fn rounding_left_by_terms_that_cancel_is_not_laid_to_a_rule() {
    // The root of a rounded square is exact, so the differences see only the small term. The slopes round.
    let cancels = |x: Var| {
        let large = (x + 0.3).exp();
        (large * large).sqrt() - large + 1e-20 * x.sin()
    };
    let mut rounded = 0;
    for x in (0..200).map(|step| 0.01 * f64::from(step)) {
        rounded += usize::from(grad(|x| cancels(*x), &x).unwrap().abs() > 1e-18);
        expect(Verdict::Passed, gradcheck(|x| cancels(*x), &x));
        expect(Verdict::Failed, gradcheck(|x| cancels(*x) + (*x - x.value()) * 1e-12, &x));
    }
    assert!(rounded > 0, "no point shows the rounding");
}

#[test]
fn a_small_fault_is_not_taken_for_rounding() {
    expect(Verdict::Failed, gradcheck(|x| skewed(1e-20 * x.sin(), 1e-4), &0.7_f64));
    let shortcut = |x: &Var| if *x == 1.0 { 1e-20.into() } else { 1e-20 * *x };
    expect(Verdict::Failed, gradcheck(shortcut, &1.0));
}

#[test]
fn kinks_and_edges_are_inconclusive_and_located() {
    let cases: [(Unary<f64>, f64, FindingKind); 10] = [
        (|x| x.abs(), 0.0, FindingKind::Kink),
        (|x| x.exp() + 1e-5 * x.abs(), 0.0, FindingKind::Kink),
        (|x| x.max(1e8), 1e8, FindingKind::Kink),
        (|x| x.clamp(1e-8, 1.0), 1e-8, FindingKind::Kink),
        (|x| x.sqrt(), 0.0, FindingKind::DomainEdge),
        (|x| x.powf(2.5), 0.0, FindingKind::DomainEdge),
        (|x| x.asin(), 1.0, FindingKind::DomainEdge),
        (|x| x.ln(), -1.0, FindingKind::NotFinite),
        (|x| x.floor(), 2.0, FindingKind::Unsettled),
        (|x| x.cbrt(), 0.0, FindingKind::Unsettled),
    ];
    for (f, x, kind) in cases {
        let report = checked(Verdict::Inconclusive, gradcheck(|x| [x[0] * x[0], f(x[1])], &[3.0, x]));
        let finding = report.findings().last().unwrap();
        assert_eq!((finding.kind(), finding.output(), finding.input()), (kind, Some(1), Some(1)), "{report}");
        assert!(!report.passed() && !report.failed() && report.to_string().contains("inconclusive"));
    }
}

#[test]
fn a_derivative_that_drowns_in_rounding_does_not_pass() {
    expect(Verdict::Inconclusive, gradcheck(|x| *x + 1e20, &1.0_f64));
    expect(Verdict::Inconclusive, gradcheck(|x| x.sin(), &1e8_f32));
    let report = checked(Verdict::Passed, gradcheck(|x| x[0] * x[0] + x[1] * x[1], &[1e8_f64, 1e-8]));
    assert!(report.to_string().contains("only bounded"), "{report}");
}

#[test]
fn an_error_beside_the_point_is_an_edge_and_at_the_point_an_error() {
    let positive = |x: &Var| if *x >= 1.0 { Ok(x * x) } else { Err(Error::user("below one")) };
    expect(Verdict::Passed, gradcheck(positive, &1.001));
    let report = checked(Verdict::Inconclusive, gradcheck(positive, &1.0));
    assert_eq!(report.findings()[0].kind(), FindingKind::DomainEdge);
    assert_eq!(gradcheck(positive, &0.5).unwrap_err().kind(), ErrorKind::User);
}

#[test]
fn every_form_of_input_and_output_is_checked() {
    let matrix = array![[0.5_f64, -1.0, 2.0], [1.5, 0.25, -0.75]];
    assert_gradcheck!(|x| x.sin() * x.sum(), &matrix.t());
    assert_gradcheck!(|(a, v, s)| (a * *s).sum() * v[1].exp(), &(&matrix, [0.3, 0.7], 1.1));
    assert_gradcheck!(|x| vec![x[0] / x[1], x[1].sqrt()], &[1.5_f32, 2.5][..]);
    expect(Verdict::Passed, gradcheck(|x| x.exp(), &Tensor::<f64>::constant(&matrix)));
    expect(Verdict::Passed, gradcheck(|x| x.to_vec(), &[0.0_f64; 0]));
}

#[test]
fn the_report_names_the_worst_entry_first() {
    let point = (2.0_f64, array![[1.0, 2.0], [3.0, 4.0]]);
    let f = |(s, a): &(Var, Tensor<Var>)| [skewed(*s, 1e-3), skewed(a.at(&[1, 0]).powi(2), 0.5)];
    let report = checked(Verdict::Failed, gradcheck(f, &point));
    let worst = &report.findings()[0];
    assert_eq!((worst.mode(), worst.output(), worst.input()), (CheckMode::Reverse, Some(1), Some(3)));
    assert!(worst.derivative() == 9.0 && (worst.expected() - 6.0).abs() < 1e-10 && worst.tolerance() < 1e-6);
    assert_eq!(report.findings().len(), 4, "two entries in two modes: {report}");
    let text = report.to_string();
    let row: Vec<&str> = text.lines().nth(2).unwrap().split("  ").filter(|cell| !cell.is_empty()).collect();
    assert_eq!(row[..3].iter().map(|cell| cell.trim()).collect::<Vec<_>>(), ["reverse", "[1]", "1[1, 0]"]);
}

#[test]
fn a_large_input_is_checked_in_directions_and_narrowed() {
    let x = Array1::linspace(0.5_f64, 2.0, 2000).to_vec();
    let calls = Cell::new(0);
    let chain = |x: &[Var], fault: f64| -> Vec<Var> {
        calls.set(calls.get() + 1);
        let term = |i: usize| if i == 1234 { skewed(x[i], fault) } else { x[i] };
        (1..x.len()).map(|i| x[i - 1].sin() * term(i)).collect()
    };
    let report = checked(Verdict::Failed, gradcheck(|x| chain(x, 1e-4), &x));
    assert!(
        report.findings().iter().all(|found| (found.output(), found.input()) == (Some(1233), Some(1234)))
    );
    let report = checked(Verdict::Failed, gradcheck(|x| chain(x, 1e-4).into_iter().sum::<Var>(), &x));
    assert_eq!(report.findings()[0].input(), Some(1234));
    calls.set(0);
    expect(Verdict::Passed, gradcheck(|x| chain(x, 0.0), &x));
    assert!(calls.get() < 200, "{calls:?} calls");

    let kinked = |x: &[Var]| x.iter().map(|entry| (entry - 2.0).abs()).sum::<Var>();
    let report = checked(Verdict::Inconclusive, gradcheck(kinked, &x));
    assert_eq!((report.findings()[0].kind(), report.findings()[0].input()), (FindingKind::Kink, Some(1999)));
}

#[test]
fn small_entries_of_a_large_input_are_not_overlooked() {
    let x: Vec<f64> = (0..170).map(|i| 1.3 * 10_f64.powi(i % 9 - 8)).collect();
    let f = |x: &[Var], fault: f64| x.iter().map(|x| x.exp()).sum::<Var>() + skewed(x[90], fault);
    expect(Verdict::Passed, gradcheck(|x| f(x, 0.0), &x));
    assert_eq!(checked(Verdict::Failed, gradcheck(|x| f(x, 1e-4), &x)).findings()[0].input(), Some(90));
    expect(Verdict::Passed, gradcheck(|x| x.iter().map(|x| x.ln()).collect::<Vec<_>>(), &x));
}

#[test]
fn steps_and_tolerances_can_be_set() {
    let off = |x: &Var| skewed(x.exp(), 1e-4);
    expect(Verdict::Passed, GradCheck::new().tolerance(1e-3).check(off, &1.0));
    expect(Verdict::Passed, GradCheck::new().absolute_tolerance(1e-3).check(off, &1.0));
    expect(Verdict::Failed, GradCheck::new().tolerance(1e-10).check(|x| skewed(x.exp(), 1e-8), &1.0_f64));
    let confined = |x: &Var| {
        assert!((x.value() - 1.0).abs() < 1.1e-3);
        x.exp()
    };
    expect(Verdict::Passed, GradCheck::new().step(1e-3).check(confined, &1.0));
    for bad in [GradCheck::new().step(0.0), GradCheck::new().tolerance(f64::NAN)] {
        assert_eq!(bad.check(off, &1.0).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
#[should_panic(expected = "reverse over reverse")]
fn the_assertion_sees_a_fault_of_second_order_only() {
    assert_gradcheck!(|x| x[0] * x[0].stop_gradient() * 2.0 - x[0].stop_gradient().powi(2), &[1.5_f64]);
}

#[test]
fn exact_zeros_beside_small_derivatives_pass() {
    for unit in [6.674e-11, 1.6e-19, 1e-40] {
        expect(Verdict::Passed, gradcheck(|x| [x[0] * unit, x[1] * unit], &[1.0_f64, 2.0]));
        expect(Verdict::Failed, gradcheck(|x| [x[0] * unit, skewed(x[1] * unit, 0.01)], &[1.0_f64, 2.0]));
    }
}
