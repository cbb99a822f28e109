//! Checking derivatives against finite differences, and against each other.
//!
//! The generic part is small: `erase` turns a closure into a function of flat slices, and `modes` turns that
//! into linear maps on `f64`. `search` compares those with the estimates of `differences`.

mod audit;
mod by_hand;
mod differences;
mod erase;
mod finding;
mod modes;
mod nan;
mod options;
mod pattern;
mod place;
mod primitive;
mod report;
mod scoped;
mod search;
mod tolerance;

use dualtape_core::{Error, Float, Input, IntoTensor, Output, Primitive, Var};

pub use self::audit::{Audit, Audited, Note, NoteKind, audit};
pub use self::by_hand::{ByHand, check_against_exact, check_gradient, check_hessian, check_jacobian};
pub use self::finding::{CheckMode, Finding, FindingKind};
pub use self::nan::{NonFinite, Watched, find_nan};
pub use self::options::GradCheck;
pub use self::place::Place;
pub use self::report::{CheckReport, Verdict};

pub(crate) mod prelude {
    pub use super::{GradCheck, check_primitive, find_nan, gradcheck};
    pub use crate::assert_gradcheck;
}

/// Checks the derivatives of `f` at `x` against finite differences, and JVPs against VJPs.
///
/// It chooses its own steps and tolerances; [`GradCheck`] sets them. At a kink or the edge of a domain the
/// verdict is inconclusive. `f` is called many times near `x`, where it may return NaN or an `Err`.
///
/// ```
/// use dualtape::prelude::*;
/// assert!(gradcheck(|x| x[0] * x[1].ln(), &[2.0_f64, 3e-8])?.passed());
///
/// let report = gradcheck(|x| x[0] * x[1].value(), &[2.0_f64, 3.0])?; // `value` loses a derivative
/// assert!(report.failed());
/// assert_eq!(report.findings()[0].input(), Some(1));
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn gradcheck<F: Float, X: Input<Number = F> + ?Sized, Y: Output<Var<F>>>(
    f: impl FnMut(&X::Argument<Var<F>>) -> Y,
    x: &X,
) -> Result<CheckReport, Error> {
    GradCheck::new().check(f, x)
}

/// Checks everything that a [`Primitive`] declares, at the given inputs.
///
/// That is both rules to second order, with any of the inputs constant, with stacked seeds and on strided
/// operands, and its [`structure`](Primitive::structure). A rule that it leaves out is listed in
/// [`CheckReport::skipped`].
pub fn check_primitive<F: Float, P: Primitive<F>>(
    op: &P,
    inputs: impl IntoIterator<Item: IntoTensor<F>>,
) -> Result<CheckReport, Error> {
    GradCheck::new().check_primitive(op, inputs)
}

/// Panics with the report unless [`gradcheck`] passes, on dual numbers and to second order too.
///
/// It takes a closure or a generic function, the point, and optionally a [`GradCheck`]. The function is
/// compiled for four number types, so a closure must not name the type of its argument. A mode that some rule
/// does not give also panics: for a rule without second derivatives, pass [`GradCheck::first_order`].
///
/// ```
/// use dualtape::prelude::*;
/// assert_gradcheck!(|x| x[0].powf(x[1]), &[1.5_f64, 2.5]);
/// assert_gradcheck!(|x| x.tanh(), &ndarray::array![0.5_f32, 2.0], GradCheck::new().tolerance(1e-2));
/// ```
#[macro_export]
macro_rules! assert_gradcheck {
    ($f:expr, $x:expr $(,)?) => {
        $crate::assert_gradcheck!($f, $x, $crate::GradCheck::new())
    };
    ($f:expr, $x:expr, $options:expr $(,)?) => {
        $crate::CheckReport::assert_complete($crate::GradCheck::check_every_mode(
            &$options, $x, $f, $f, $f, $f,
        ))
    };
}
