//! How close a derivative must come, and when the differences cannot tell.

use dualtape_core::Float;

use super::differences::Estimate;
use super::{FindingKind, GradCheck};

/// The multiple of an error estimate that is allowed.
pub(super) const SAFETY: f64 = 4.0;

/// The float type under test.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    pub(super) epsilon: f64,
    /// The smallest normal number.
    pub(super) smallest: f64,
    pub(super) round: fn(f64) -> f64,
}

impl Precision {
    pub(super) fn of<F: Float>() -> Self {
        if size_of::<F>() == size_of::<f32>() {
            let round = |value: f64| f64::from(value as f32);
            Self { epsilon: f32::EPSILON.into(), smallest: f32::MIN_POSITIVE.into(), round }
        } else {
            Self { epsilon: f64::EPSILON, smallest: f64::MIN_POSITIVE, round: |value| value }
        }
    }

    pub(super) fn is_single(self) -> bool {
        self.epsilon > f64::EPSILON
    }

    fn by_width(self, single: f64, double: f64) -> f64 {
        if self.is_single() { single } else { double }
    }

    /// The relative error at which an extrapolation has converged.
    pub(super) fn fine(self) -> f64 {
        self.by_width(6e-6, 2e-12)
    }

    /// The default relative tolerance.
    pub(super) fn relative(self) -> f64 {
        self.by_width(1e-3, 1e-7)
    }

    /// The relative error beyond which an estimate confirms nothing.
    pub(super) fn coarse(self) -> f64 {
        self.by_width(2e-2, 1e-3)
    }

    /// The share of how an output varies up to which a ripple may be the rounding of large terms that cancel.
    pub(super) fn noisy(self) -> f64 {
        self.by_width(5e-2, 1e-6)
    }

    /// The relative gap that rounding leaves between two ways to compute one derivative.
    pub(super) fn rounding(self) -> f64 {
        256.0 * self.epsilon
    }

    /// A relative shift of the inputs that changes how a derivative rounds, and not how it bends.
    pub(super) fn neighbour(self) -> f64 {
        self.by_width(4.0, 1024.0) * self.epsilon
    }
}

/// Judges the derivatives of one output along one line.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) options: &'a GradCheck,
    pub(super) precision: Precision,
    pub(super) estimate: Estimate,
    /// The output's value.
    pub(super) output: f64,
    /// How much the output changes when all the inputs move by their own size.
    pub(super) reach: f64,
    /// The most of that among all the outputs.
    pub(super) widest_reach: f64,
    /// The size of the input that moves, or 1 for a zero and along a direction.
    pub(super) input: f64,
    /// The relative error that a derivative may have.
    pub(super) relative: f64,
}

impl Judge<'_> {
    /// A slope that matters for this output.
    fn typical_slope(&self) -> f64 {
        (self.reach / self.input.max(1.0)).max(self.estimate.swing)
    }

    /// What a derivative may be off by when terms cancel in it, and leave nothing to measure it against.
    fn cancellation(&self) -> f64 {
        if self.estimate.vanishes() { SAFETY * self.precision.fine() * self.typical_slope() } else { 0.0 }
    }

    /// Whether a gap is small enough to be what terms that cancel leave, if the derivative also scatters as much.
    ///
    /// Terms that cancel exactly in the output leave no trace of their size, so they may be as large as 1.
    pub(super) fn may_be_remainder(&self, gap: f64) -> bool {
        let slope = self.typical_slope().max((self.reach + self.output.abs()) / self.input).max(1.0);
        self.estimate.vanishes() || gap <= SAFETY * self.precision.fine() * slope
    }

    /// Whether the output changes only by rounding, and the derivative would change it no more.
    fn is_negligible(&self, derivative: f64) -> bool {
        let Estimate { noise, span, error, .. } = self.estimate;
        let last_digit = self.precision.epsilon * self.output.abs();
        // An output that is large for its slope, such as `x + 1e20`, confirms only a zero.
        let unseen =
            if error <= self.precision.coarse() { 16.0 } else { self.precision.epsilon } * last_digit;
        span <= SAFETY * noise.max(2.0 * last_digit) && derivative.abs() * self.input <= unseen
    }

    /// The gap allowed between a derivative and the estimate.
    pub(super) fn tolerance(&self) -> f64 {
        self.slack(f64::INFINITY)
            + self.relative * self.estimate.value.abs()
            + self.options.absolute_tolerance
    }

    /// The part of the tolerance that no setting asked for. Where the differences vanish, a derivative of the given
    /// `size` is off by no more than that.
    pub(super) fn slack(&self, size: f64) -> f64 {
        SAFETY * self.estimate.error + self.precision.smallest + self.cancellation().min(size)
    }

    /// The gap allowed between a derivative and the same one from another mode.
    pub(super) fn mode_tolerance(&self, derivative: f64) -> f64 {
        let size = derivative.abs().max(self.typical_slope());
        // The error of the differences measures the cancellation inside the function.
        let inner = (SAFETY * self.estimate.error).min(self.precision.relative() * size);
        // An output that is constant by symmetry has no slope to measure their rounding against.
        let constant = if self.estimate.vanishes() { self.output.abs() } else { 0.0 };
        let last_digits = self.precision.rounding() * constant / self.input.max(1.0);
        self.options.tolerance.unwrap_or(self.precision.rounding()) * derivative.abs()
            + self.precision.rounding() * self.reach / self.input.max(1.0)
            + inner
            + self.cancellation().max(last_digits)
            + self.options.absolute_tolerance
    }

    /// Why the differences can neither confirm nor refute any derivative.
    pub(super) fn doubt(&self) -> Option<FindingKind> {
        let Estimate { value, error, step, smooth, span, doubt, .. } = self.estimate;
        let overflows = smooth && !(self.precision.round)(value).is_finite();
        let rough = !smooth && error * step > self.precision.relative() * self.output.abs().max(span);
        doubt.or(overflows.then_some(FindingKind::NotFinite)).or(rough.then_some(FindingKind::Unsettled))
    }

    /// What is wrong with a derivative, if anything.
    pub(super) fn verdict(&self, derivative: f64) -> Option<FindingKind> {
        let Estimate { value, error, support, .. } = self.estimate;
        let gap = (derivative - value).abs();
        if let Some(doubt) = self.doubt() {
            Some(doubt)
        } else if gap <= self.tolerance() {
            let coarse = self.precision.coarse().max(self.options.tolerance.unwrap_or(0.0));
            let elsewhere = (self.widest_reach / self.input.max(1.0)).max(self.estimate.widest_swing);
            let slope = value.abs().max(self.typical_slope()).max(elsewhere);
            let is_sharp = error <= coarse * slope + self.options.absolute_tolerance;
            (!is_sharp && !self.is_negligible(derivative)).then_some(FindingKind::Unsettled)
        } else if 32.0 * support < gap {
            Some(FindingKind::Unsettled)
        } else {
            Some(FindingKind::Mismatch)
        }
    }

    /// Whether the differences give leading digits of the derivative, and not just a bound.
    pub(super) fn resolves(&self) -> bool {
        self.estimate.error < self.precision.coarse() * self.estimate.value.abs()
    }
}

/// How many tolerances apart two values are. Only one of them being finite is the worst.
pub(super) fn severity(derivative: f64, expected: f64, tolerance: f64) -> f64 {
    if derivative == expected || derivative.is_nan() && expected.is_nan() {
        return 0.0;
    }
    let ratio = (derivative - expected).abs() / tolerance;
    if ratio.is_nan() { f64::INFINITY } else { ratio }
}
