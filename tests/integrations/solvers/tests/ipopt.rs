//! Ipopt reaches known answers with dualtape's derivatives.

#[path = "../../../support/problems.rs"]
#[expect(dead_code, reason = "only the collocation is solved")]
mod problems;
mod swing_up;

use std::ffi::CString;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use dualtape::{Error, Scalar};
use dualtape_solvers::ipopt::{Program, Setting, solve};
use swing_up::SwingUp;

/// MUMPS, which Ipopt factors with, is not safe on several threads.
static TURN: Mutex<()> = Mutex::new(());

/// Problem 71 of Hock and Schittkowski.
struct Hs71;

impl Program for Hs71 {
    fn objective<S: Scalar>(&self, x: &[S]) -> S {
        x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]
    }

    fn constraints<S: Scalar>(&self, x: &[S]) -> Vec<S> {
        vec![x.iter().copied().product(), x.iter().map(|&x| x * x).sum()]
    }

    fn bounds(&self) -> [Vec<RangeInclusive<f64>>; 2] {
        [vec![1.0..=5.0; 4], vec![25.0..=f64::INFINITY, 40.0..=40.0]]
    }
}

#[test]
fn hock_schittkowski_71_passes_the_derivative_test() -> Result<(), Box<dyn std::error::Error>> {
    let (_turn, log) = (TURN.lock(), concat!(env!("CARGO_TARGET_TMPDIR"), "/hs71.log"));
    let options = [
        (c"derivative_test", Setting::Text(c"second-order")),
        (c"output_file", Setting::Text(&CString::new(log)?)),
        (c"file_print_level", Setting::Integer(5)),
        (c"print_level", Setting::Integer(0)),
        (c"tol", Setting::Number(1e-10)),
        (c"bound_relax_factor", Setting::Number(0.0)),
    ];
    let solution = solve(&Hs71, &[1.0, 5.0, 5.0, 1.0], &options)?;
    assert!((solution.objective - 17.0140173).abs() < 5e-8, "{}", solution.objective);
    let log = std::fs::read_to_string(log)?;
    assert!(log.contains("No errors detected by derivative checker"), "{log}");
    Ok(())
}

#[test]
fn a_cart_swings_its_pole_up() -> Result<(), Error> {
    let (_turn, quiet) = (TURN.lock(), [(c"print_level", Setting::Integer(0))]);
    let [coarse, fine] = [200, 1000].map(|knots| SwingUp { knots }).map(|it| solve(&it, &it.start(), &quiet));
    let (coarse, fine) = (coarse?, fine?);
    assert!(fine.x.len() == 5000 && problems::collocation(&fine.x).iter().all(|defect| defect.abs() < 1e-7));
    // The trapezoidal rule is of second order, so two grids agree on the effort.
    assert!(fine.objective > 1.0 && (coarse.objective / fine.objective - 1.0).abs() < 5e-3);
    Ok(())
}

#[test]
fn a_branch_outside_the_pattern_stops_the_solver_with_its_cause() {
    struct Switch;

    impl Program for Switch {
        fn objective<S: Scalar>(&self, x: &[S]) -> S {
            (x[0] + 3.0).powi(2) + x[1].powi(2) + if x[0] < 0.0 { x[0] * x[0] * x[1] } else { S::from(0.0) }
        }

        fn constraints<S: Scalar>(&self, _: &[S]) -> Vec<S> {
            Vec::new()
        }

        fn bounds(&self) -> [Vec<RangeInclusive<f64>>; 2] {
            [vec![-4.0..=4.0; 2], Vec::new()]
        }
    }

    let (_turn, outcome) =
        (TURN.lock(), solve(&Switch, &[1.0, 1.0], &[(c"print_level", Setting::Integer(0))]));
    let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains("outside the fixed pattern"), "{message}");
}
