//! Checks derivatives that were written by hand, with the same search as those of a transform.

mod matrix;

use std::cell::RefCell;

use dualtape_core::error::catch;
use dualtape_core::{Error, ErrorKind, Output, Shape, Var};

pub use self::matrix::ByHand;
use self::matrix::{Matrix, Written};
use super::erase::{FlatInput, Function, Members, constants, erased, flatten};
use super::modes::{first_order_beside, report_on_tape};
use super::pattern::fits;
use super::search::{Linear, Outcome, Subject, search};
use super::tolerance::Precision;
use super::{CheckMode, CheckReport, Finding, GradCheck};

/// A closure on plain floats is quick, so a Jacobian of up to this many entries is checked input by input.
const ENTRIES_ONE_BY_ONE: usize = 1 << 12;

type Derivatives<'a> = &'a dyn Fn(&[f64]) -> Result<Written, Error>;

/// Checks a `gradient` that was written by hand against finite differences of `f`, which returns one number.
///
/// Both closures take plain floats, and may borrow. The report is that of [`gradcheck`](crate::gradcheck), and
/// says when the error looks like a sign or a constant factor. [`ByHand`] lists the forms of the gradient.
///
/// ```
/// use dualtape::check_gradient;
/// let energy = |x: &[f64]| x[0] * x[0] * x[1];
/// assert!(check_gradient(energy, |x| [2.0 * x[0] * x[1], x[0] * x[0]], &[3.0, 2.0])?.passed());
/// assert!(check_gradient(energy, |x| [x[0] * x[1], x[0] * x[0]], &[3.0, 2.0])?.failed());
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn check_gradient<Y: Output<f64>, G: ByHand>(
    f: impl FnMut(&[f64]) -> Y,
    gradient: impl FnMut(&[f64]) -> G,
    x: &[f64],
) -> Result<CheckReport, Error> {
    GradCheck::new().check_gradient(f, gradient, x)
}

/// [`check_gradient`] for a function with several outputs, and its dense or sparse `jacobian`.
///
/// An entry that a sparse matrix leaves out is checked as a zero. The report also recognises a transpose.
///
/// ```
/// let (f, x) = (|x: &[f64]| [x[0] * x[1], x[1]], [3.0, 2.0]);
/// assert!(dualtape::check_jacobian(f, |x| [[x[1], x[0]], [0.0, 1.0]], &x)?.passed());
/// assert!(dualtape::check_jacobian(f, |x| vec![(0, 0, x[1]), (0, 1, x[0])], &x)?.failed()); // (1, 1) is missing
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn check_jacobian<Y: Output<f64>, J: ByHand>(
    f: impl FnMut(&[f64]) -> Y,
    jacobian: impl FnMut(&[f64]) -> J,
    x: &[f64],
) -> Result<CheckReport, Error> {
    GradCheck::new().check_jacobian(f, jacobian, x)
}

/// Checks a dense or sparse `hessian` against finite differences of a `gradient`, which [`check_gradient`] has passed.
///
/// A sparse matrix whose entries all lie in one triangle stands for both, and the report says so.
pub fn check_hessian<Y: Output<f64>, H: ByHand>(
    gradient: impl FnMut(&[f64]) -> Y,
    hessian: impl FnMut(&[f64]) -> H,
    x: &[f64],
) -> Result<CheckReport, Error> {
    GradCheck::new().check_hessian(gradient, hessian, x)
}

/// [`check_jacobian`] for a generic `f`, whose exact derivatives are compared too.
///
/// That finds errors down to about 1e-11. `by_hand` gives a gradient or a Jacobian. For a Hessian, let `f` call
/// [`grad`](crate::grad).
///
/// ```
/// use dualtape::{check_against_exact, prelude::*};
/// let rounded_constant = |x: &[f64]| [0.69314718 * x[0].exp2()];
/// assert!(check_against_exact(|x| x[0].exp2(), rounded_constant, &[1.5])?.failed());
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn check_against_exact<Y: Output<Var>, J: ByHand>(
    f: impl FnMut(&[Var]) -> Y,
    by_hand: impl FnMut(&[f64]) -> J,
    x: &[f64],
) -> Result<CheckReport, Error> {
    GradCheck::new().check_against_exact(f, by_hand, x)
}

impl GradCheck {
    /// [`check_gradient`] with these settings.
    pub fn check_gradient<Y: Output<f64>, G: ByHand>(
        &self,
        f: impl FnMut(&[f64]) -> Y,
        gradient: impl FnMut(&[f64]) -> G,
        x: &[f64],
    ) -> Result<CheckReport, Error> {
        on_floats(self, Kind::Gradient, &erased(f, x), &written(gradient), x)
    }

    /// [`check_jacobian`] with these settings.
    pub fn check_jacobian<Y: Output<f64>, J: ByHand>(
        &self,
        f: impl FnMut(&[f64]) -> Y,
        jacobian: impl FnMut(&[f64]) -> J,
        x: &[f64],
    ) -> Result<CheckReport, Error> {
        on_floats(self, Kind::Jacobian, &erased(f, x), &written(jacobian), x)
    }

    /// [`check_hessian`] with these settings.
    pub fn check_hessian<Y: Output<f64>, H: ByHand>(
        &self,
        gradient: impl FnMut(&[f64]) -> Y,
        hessian: impl FnMut(&[f64]) -> H,
        x: &[f64],
    ) -> Result<CheckReport, Error> {
        on_floats(self, Kind::Hessian, &erased(gradient, x), &written(hessian), x)
    }

    /// [`check_against_exact`] with these settings.
    pub fn check_against_exact<Y: Output<Var>, J: ByHand>(
        &self,
        f: impl FnMut(&[Var]) -> Y,
        by_hand: impl FnMut(&[f64]) -> J,
        x: &[f64],
    ) -> Result<CheckReport, Error> {
        on_tape(self, &erased(f, x), &written(by_hand), &flatten(x)?)
    }
}

fn written<J: ByHand>(derivatives: impl FnMut(&[f64]) -> J) -> impl Fn(&[f64]) -> Result<Written, Error> {
    let derivatives = RefCell::new(derivatives);
    move |x| derivatives.borrow_mut()(x).written()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Gradient,
    Jacobian,
    Hessian,
}

fn on_floats(
    options: &GradCheck,
    kind: Kind,
    f: &Function<'_, f64>,
    derivatives: Derivatives<'_>,
    point: &[f64],
) -> Result<CheckReport, Error> {
    options.validate()?;
    let (shape, inputs) = (f(point)?.0, vec![Shape::from_slice(&[point.len()])]);
    let outputs: usize = shape.iter().product();
    if kind == Kind::Gradient && outputs != 1 {
        let cause = format!("the function returns {outputs} numbers; use `check_jacobian`");
        return Err(Error::new(ErrorKind::Shape, "check_gradient", cause));
    }
    if kind == Kind::Hessian && outputs != point.len() {
        let cause =
            format!("the first closure must return the gradient, of {} entries, not {outputs}", point.len());
        return Err(Error::new(ErrorKind::Shape, "check_hessian", cause));
    }
    let (outcome, hints) = beside_matrix(options, kind, derivatives, point, outputs, &|options, by_hand| {
        let value = &|x: &[f64]| Ok(f(x)?.1);
        let (precision, pushes, pulls) = (Precision::of::<f64>(), vec![by_hand], Vec::new());
        Ok(search(options, Subject { point, precision, value, pushes, pulls })?.settled(options, &inputs))
    })?;
    Ok(CheckReport::new(outcome, Members::unnamed(inputs), &shape).with_hints(hints))
}

fn on_tape(
    options: &GradCheck,
    f: &Function<'_, Var>,
    derivatives: Derivatives<'_>,
    x: &FlatInput,
) -> Result<CheckReport, Error> {
    let shape = catch(|| f(&constants(&x.entries)))?.0;
    let (outcome, hints) = beside_matrix(
        options,
        Kind::Jacobian,
        derivatives,
        &x.entries,
        shape.iter().product(),
        &|options, by_hand| first_order_beside(options, f, Some(by_hand), &x.entries, &x.members.shapes),
    )?;
    Ok(report_on_tape(outcome, f, x, &shape).with_hints(hints))
}

/// Runs a search with the derivatives by hand as one of its modes, and says what their matrix suggests.
#[allow(clippy::type_complexity)]
fn beside_matrix(
    options: &GradCheck,
    kind: Kind,
    derivatives: Derivatives<'_>,
    point: &[f64],
    outputs: usize,
    run: &dyn Fn(&GradCheck, Linear<'_>) -> Result<Outcome, Error>,
) -> Result<(Outcome, Vec<String>), Error> {
    let matrix_at = |x: &[f64]| Matrix::new(derivatives(x)?, [outputs, point.len()], kind == Kind::Hessian);
    let matrix = matrix_at(point)?;
    let mut options = options.clone();
    if point.len().saturating_mul(outputs) <= ENTRIES_ONE_BY_ONE {
        options.entry_limit.get_or_insert(point.len());
    }
    let apply_at = &|x: &[f64], direction: &[f64]| Ok(matrix_at(x)?.times(direction));
    let outcome =
        run(&options, Linear { mode: CheckMode::ByHand, apply: &|along| Ok(matrix.times(along)), apply_at })?;

    let is_misplaced = |finding: &Finding| {
        let entry = finding.output.zip(finding.input).filter(|_| finding.mode == CheckMode::ByHand);
        entry.is_some_and(|(row, column)| fits(finding, matrix.transposed_entry(row, column)))
    };
    let mut failures = outcome.findings.iter().filter(|finding| finding.kind.is_failure());
    // Where a zero is due, any sparse matrix has one across the diagonal.
    let transposed = failures.clone().any(|finding| !fits(finding, 0.0)) && failures.all(is_misplaced);
    let hints = [
        (
            transposed,
            "it looks transposed: a row is due for each output, and a flat matrix goes row after row",
        ),
        (matrix.is_mirrored, "the one triangle that was given was taken for both"),
    ];
    Ok((outcome, hints.iter().filter(|hint| hint.0).map(|hint| hint.1.into()).collect()))
}
