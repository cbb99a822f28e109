//! Finite differences along a line, extrapolated to a step of zero, with an estimate of their error.
//!
//! The steps fall geometrically. Each *window* of four steps gives a Richardson extrapolation of the central
//! difference, and a residual: the part of the samples, odd or even, that no smooth function explains. The even
//! part is what reveals a kink, where central differences converge to the mean of the two slopes.

mod descent;

use std::collections::VecDeque;

use self::descent::Descent;
use super::FindingKind;
use super::tolerance::{Precision, SAFETY};

/// From one step to the next. It is irrational, so that no periodic function looks smooth on the steps.
pub(super) const STEP_RATIO: f64 = 2.236_067_977_499_79;
const WINDOW: usize = 4;

/// What the differences say about the derivative of one output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) error: f64,
    /// The smallest step behind it.
    pub(super) step: f64,
    /// Whether a smooth function explains most of how the samples vary.
    pub(super) smooth: bool,
    /// Whether it explains them down to rounding.
    pub(super) converged: bool,
    /// The steepest secant among the samples, which curvature makes steep even where the slope is 0.
    pub(super) swing: f64,
    /// The same among the widest steps, and how far the output moves over those.
    pub(super) widest_swing: f64,
    pub(super) span: f64,
    /// Whether the widest steps show more slope than curvature, or change an output that the smallest leaves alone.
    pub(super) has_trend: bool,
    /// Whether the smallest step leaves the output unchanged.
    pub(super) is_flat: bool,
    /// The measured rounding of the output that it allows for, or 0.
    pub(super) noise: f64,
    pub(super) doubt: Option<FindingKind>,
    /// The least error among the smooth windows, chosen or not, that agree with the claimed derivative.
    pub(super) support: f64,
}

impl Estimate {
    pub(super) const fn none(doubt: FindingKind) -> Self {
        Self {
            value: f64::NAN,
            error: f64::INFINITY,
            step: 0.0,
            smooth: false,
            converged: false,
            swing: f64::NAN,
            widest_swing: f64::NAN,
            span: f64::NAN,
            has_trend: false,
            is_flat: false,
            noise: 0.0,
            doubt: Some(doubt),
            support: f64::INFINITY,
        }
    }

    /// Whether the slope could be zero.
    pub(super) fn vanishes(&self) -> bool {
        self.value.abs() <= SAFETY * self.error
    }

    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.value - other.value).abs() > SAFETY * (self.error + other.error)
    }
}

/// A function of one number `t`, with many outputs.
pub(super) struct Line<'a> {
    /// The outputs at `t`, or `None` where the function fails.
    pub(super) sample: &'a dyn Fn(f64) -> Option<Vec<f64>>,
    /// The outputs at 0.
    pub(super) center: &'a [f64],
    /// How much each output changes when all the inputs move by their own size.
    pub(super) reach: &'a [f64],
    /// The measured rounding of each output, or 0.
    pub(super) noise: &'a [f64],
    /// The derivatives under test, or NaN. Agreement with them only ends the descent early.
    pub(super) claims: &'a [f64],
    /// The change in `t` that moves an input by its own size, or by 1 if that is more.
    pub(super) unit: f64,
    /// The relative error that a claim may have.
    pub(super) relative: f64,
    pub(super) precision: Precision,
}

/// The outputs one step to either side.
struct Rung {
    step: f64,
    sides: Option<[Vec<f64>; 2]>,
}

impl Line<'_> {
    /// An estimate for each output, from as many of the falling `steps` as it takes.
    pub(super) fn estimates(&self, steps: impl Iterator<Item = f64>) -> Vec<Estimate> {
        let lacking =
            |center: &f64| if center.is_finite() { FindingKind::Unsettled } else { FindingKind::NotFinite };
        let mut descents: Vec<Descent> = self.center.iter().map(lacking).map(Descent::new).collect();
        let mut rungs = VecDeque::with_capacity(WINDOW);
        for step in steps {
            if descents.iter().all(|descent| descent.finished) {
                break;
            }
            if rungs.len() == WINDOW {
                rungs.pop_front();
            }
            let sides = (self.sample)(step).and_then(|above| Some([above, (self.sample)(-step)?]));
            rungs.push_back(Rung { step, sides });
            if rungs.len() < WINDOW {
                continue;
            }
            let weights = Weights::new(std::array::from_fn(|rung| rungs[rung].step / step));
            for (output, descent) in descents.iter_mut().enumerate().filter(|(_, descent)| !descent.finished)
            {
                match self.window(&rungs, &weights, output) {
                    Some(window) => descent.take(window, self, output),
                    None => *descent = Descent::new(FindingKind::DomainEdge),
                }
            }
        }
        descents
            .iter()
            .zip(self.noise)
            .map(|(descent, &noise)| descent.estimate(self.precision, noise))
            .collect()
    }

    /// `None` if a sample is missing or not finite.
    fn window(&self, rungs: &VecDeque<Rung>, weights: &Weights, output: usize) -> Option<Window> {
        let (center, step) = (self.center[output], rungs[WINDOW - 1].step);
        let (mut rise, mut odd, mut even, mut variation) = (0.0, 0.0, 0.0, 0.0_f64);
        let mut span = 0.0_f64;
        for (index, rung) in rungs.iter().enumerate() {
            let [above, below] = rung.sides.as_ref()?.each_ref().map(|side| side[output] - center);
            // Each rung is scaled to the smallest step, so that nothing overflows or underflows.
            let shrink = step / rung.step;
            rise += weights.limit[index] * 0.5 * (above - below) * shrink;
            odd += weights.last_term[index] * 0.5 * (above - below) * shrink;
            even += weights.last_term[index] * 0.5 * (above + below) * shrink * shrink;
            variation = variation.max(above.abs().max(below.abs()) * shrink);
            span = span.max(above.abs()).max(below.abs());
        }
        let Precision { epsilon, smallest, .. } = self.precision;
        let rounding = (4.0 * epsilon * center.abs()).max(self.noise[output])
            + self.precision.fine() * variation
            + smallest;
        let is_flat = rungs[WINDOW - 1].sides.iter().flatten().all(|side| side[output] == center);
        let window = Window {
            is_flat,
            span,
            rise,
            odd,
            even,
            residual: odd.abs().max(even.abs()),
            variation,
            rounding,
            step,
        };
        (rise + odd + even).is_finite().then_some(window)
    }
}

/// Richardson extrapolation in the square of the step, as weights of the rungs.
struct Weights {
    /// They give the limit.
    limit: [f64; WINDOW],
    /// They give what the smallest step added to the limit.
    last_term: [f64; WINDOW],
}

impl Weights {
    fn new(steps: [f64; WINDOW]) -> Self {
        let squares = steps.map(|step| step * step);
        let lagrange = |rung: usize, rungs: usize| -> f64 {
            let others = (0..rungs).filter(|&other| other != rung);
            others.map(|other| squares[other] / (squares[other] - squares[rung])).product()
        };
        let limit = std::array::from_fn(|rung| lagrange(rung, WINDOW));
        let coarser = |rung: usize| if rung < WINDOW - 1 { lagrange(rung, WINDOW - 1) } else { 0.0 };
        Self { limit, last_term: std::array::from_fn(|rung| limit[rung] - coarser(rung)) }
    }
}

/// One extrapolation. All but the step are in the units of the output, over the smallest step.
#[derive(Clone, Copy)]
struct Window {
    rise: f64,
    /// The residuals of the odd and the even part, with their signs.
    odd: f64,
    even: f64,
    residual: f64,
    variation: f64,
    /// The residual that rounding alone would leave.
    rounding: f64,
    step: f64,
    /// The furthest that a sample lies from the centre, not scaled to the step.
    span: f64,
    is_flat: bool,
}

impl Window {
    fn slope(&self) -> f64 {
        self.rise / self.step
    }

    fn error(&self) -> f64 {
        self.residual.max(self.rounding) / self.step
    }

    fn is_smooth(&self, precision: Precision) -> bool {
        self.residual <= precision.coarse() * self.variation + 16.0 * self.rounding
    }

    fn agrees_with(&self, claim: f64, relative: f64) -> bool {
        (claim - self.slope()).abs() <= SAFETY * self.error() + relative * self.slope().abs()
    }
}
