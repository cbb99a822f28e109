//! The settings of a check, and the calls that run one.

use dualtape_core::{Error, ErrorKind, Float, Input, IntoTensor, Output, Primitive, Var, precompiled};
use dualtape_forward::Dual;

use super::erase::{FlatInput, Function, erased, flatten};
use super::modes::{Instances, check_instances, check_tape};
use super::{CheckReport, primitive};

/// The settings of [`gradcheck`](crate::gradcheck). The defaults suit exact rules of either float width.
///
/// ```
/// use dualtape::prelude::*;
/// let loose = GradCheck::new().step(1e-3).tolerance(1e-4);
/// assert!(loose.check(|x| x[0].exp(), &[0.5_f64])?.passed());
/// # Ok::<(), dualtape::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GradCheck {
    pub(super) step: Option<f64>,
    pub(super) tolerance: Option<f64>,
    pub(super) absolute_tolerance: f64,
    pub(super) entry_limit: Option<usize>,
    pub(super) second_order: bool,
    pub(super) seed: u64,
}

impl Default for GradCheck {
    fn default() -> Self {
        Self::new()
    }
}

impl GradCheck {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            step: None,
            tolerance: None,
            absolute_tolerance: 0.0,
            entry_limit: None,
            second_order: true,
            seed: 0,
        }
    }

    /// The furthest that any input is moved. Smaller steps follow from it. By default it scales with each input.
    pub const fn step(mut self, largest: f64) -> Self {
        self.step = Some(largest);
        self
    }

    /// The relative error that a derivative may have, besides the estimated error of the differences.
    ///
    /// By default it is 1e-7 for `f64` and 1e-3 for `f32`, and two modes must agree much more closely.
    pub const fn tolerance(mut self, relative: f64) -> Self {
        self.tolerance = Some(relative);
        self
    }

    /// An error that any derivative may have, whatever its size. The default is 0.
    pub const fn absolute_tolerance(mut self, absolute: f64) -> Self {
        self.absolute_tolerance = absolute;
        self
    }

    /// The most inputs that are checked one by one; more are checked in random directions.
    ///
    /// The default is 64, and up to 1,024 where directions are too coarse, as in `f32`.
    pub const fn entry_limit(mut self, inputs: usize) -> Self {
        self.entry_limit = Some(inputs);
        self
    }

    /// Leaves second derivatives out of [`assert_gradcheck!`](crate::assert_gradcheck) and
    /// [`check_primitive`](Self::check_primitive), for a rule that gives none.
    pub const fn first_order(mut self) -> Self {
        self.second_order = false;
        self
    }

    /// The seed of the random directions. The default is 0.
    pub const fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// [`gradcheck`](crate::gradcheck) with these settings.
    pub fn check<F: Float, X: Input<Number = F> + ?Sized, Y: Output<Var<F>>>(
        &self,
        f: impl FnMut(&X::Argument<Var<F>>) -> Y,
        x: &X,
    ) -> Result<CheckReport, Error> {
        type Check<F> = fn(&GradCheck, &Function<'_, Var<F>>, &FlatInput) -> Result<CheckReport, Error>;
        precompiled!(F in [f64], check_tape as Check<F>)(self, &erased::<Var<F>, _, _>(f, x), &flatten(x)?)
    }

    /// [`check_primitive`](crate::check_primitive) with these settings.
    pub fn check_primitive<F: Float, P: Primitive<F>>(
        &self,
        op: &P,
        inputs: impl IntoIterator<Item: IntoTensor<F>>,
    ) -> Result<CheckReport, Error> {
        let inputs: Result<Vec<_>, Error> = inputs.into_iter().map(IntoTensor::into_tensor).collect();
        primitive::check(self, op, &inputs?)
    }

    /// What [`assert_gradcheck!`](crate::assert_gradcheck) runs, with one function at four types.
    #[doc(hidden)]
    pub fn check_every_mode<F: Float, X: Input<Number = F> + ?Sized, A, B, C, D>(
        &self,
        x: &X,
        tape: impl FnMut(&X::Argument<Var<F>>) -> A,
        dual: impl FnMut(&X::Argument<Dual<F>>) -> B,
        tape_twice: impl FnMut(&X::Argument<Var<Var<F>>>) -> C,
        dual_twice: impl FnMut(&X::Argument<Dual<Dual<F>>>) -> D,
    ) -> Result<CheckReport, Error>
    where
        A: Output<Var<F>>,
        B: Output<Dual<F>>,
        C: Output<Var<Var<F>>>,
        D: Output<Dual<Dual<F>>>,
    {
        let instances = Instances {
            tape: &erased::<Var<F>, _, _>(tape, x),
            dual: &erased::<Dual<F>, _, _>(dual, x),
            tape_twice: &erased::<Var<Var<F>>, _, _>(tape_twice, x),
            dual_twice: &erased::<Dual<Dual<F>>, _, _>(dual_twice, x),
        };
        check_instances(&instances, self, &flatten(x)?)
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        let refuse = |cause: String| Err(Error::new(ErrorKind::InvalidArgument, "gradcheck", cause));
        if let Some(step) = self.step.filter(|step| !(step.is_finite() && *step > 0.0)) {
            return refuse(format!("the step must be positive and finite, but is {step}"));
        }
        let mut tolerances = self.tolerance.into_iter().chain([self.absolute_tolerance]);
        match tolerances.find(|tolerance| !(0.0..f64::INFINITY).contains(tolerance)) {
            Some(tolerance) => {
                refuse(format!("a tolerance must be finite and not negative, but is {tolerance}"))
            }
            None => Ok(()),
        }
    }
}
