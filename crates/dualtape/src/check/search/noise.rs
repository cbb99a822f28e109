//! Measures the rounding in a function's values, so that it is not taken for their slope.
//!
//! Where large terms cancel, as in a cross-entropy, a small output moves in coarse steps, and its size does not tell
//! how coarse. Small moves of an input then show the slope of some terms or of none. The noise is measured only once a
//! derivative seems wrong, with all the inputs moving, since one alone may never change the output.

use std::iter::successors;

use fastrand::Rng;

use super::Search;
use super::probe::{FIRST_STEP, Scaling};
use crate::check::FindingKind;
use crate::check::differences::Estimate;
use crate::check::tolerance::{Judge, Precision, SAFETY};

/// Each level samples three groups of five equally spaced points. One kink or jump spoils only one group.
const POINTS: usize = 15;
const SPACING_RATIO: f64 = 5.0;

/// The rounding of one output.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub(super) size: f64,
    /// How much the output varies along the line.
    span: f64,
}

impl Noise {
    fn of(levels: &[Level], precision: Precision) -> Self {
        let span = levels.iter().map(|level| level.span).fold(0.0, f64::max);
        let is_small = |size: &f64| *size <= precision.noisy() * span;
        // Rounding shows at the wide spacings too. What grows towards the point is an algorithm's special case.
        let most = 32.0 * levels.iter().take(2).map(|level| level.roughest).fold(0.0, f64::max);
        let scatter = |(index, level): (usize, &Level)| {
            let narrower = &levels[index + 1..];
            // Truncation falls fast with the spacing. A large ripple that narrower levels resolve is the function's own.
            let is_noise = narrower.iter().take(2).any(|next| level.scatter <= 3.0 * next.scatter)
                && (is_small(&level.scatter) || !narrower.iter().any(|next| next.is_smooth));
            is_noise.then_some(level.scatter.min(most))
        };
        // In `f64` a high step is a true jump.
        let steps =
            levels.iter().map(|level| level.step).filter(|step| precision.is_single() || is_small(step));
        Self { size: levels.iter().enumerate().filter_map(scatter).chain(steps).fold(0.0, f64::max), span }
    }

    /// Adds what shows when small inputs move on the scale of 1. The function may be far larger there, and so may
    /// its own rounding, which says nothing of the point.
    fn add_wide(&mut self, levels: &[Level], precision: Precision) {
        if self.span == 0.0 {
            *self = Self::of(levels, precision);
        } else if precision.is_single() {
            let is_cancellation = |level: &&Level| level.step > 64.0 * precision.epsilon * level.largest;
            self.size =
                levels.iter().filter(is_cancellation).fold(self.size, |size, level| size.max(level.step));
        }
    }

    /// Chooses between the estimate that `plain` judges, and a `noisy` one that allowed for this noise.
    pub(super) fn choose(self, plain: &Judge<'_>, noisy: Estimate, claim: f64) -> Estimate {
        let precision = plain.precision;
        let doubted = Estimate { doubt: Some(FindingKind::Unsettled), ..noisy };
        let tolerances_apart = (claim - noisy.value).abs() / Judge { estimate: noisy, ..*plain }.tolerance();
        let is_refuted = tolerances_apart > 1.0;
        if noisy.doubt.is_some() {
            plain.estimate
        } else if plain.verdict(claim).is_none() {
            // A flat stretch confirmed a zero. Between low steps it may be rounding that hides a lost derivative.
            let is_low = self.size <= precision.noisy().max(precision.coarse()) * self.span;
            if is_refuted && is_low { doubted } else { plain.estimate }
        } else if is_refuted {
            // Noise that the claim itself could make over the smallest step may be a true ripple.
            let may_be_ripple = self.size <= 64.0 * precision.epsilon * claim.abs() * plain.input;
            let is_only_noise = plain.doubt().is_some() && noisy.vanishes() && !may_be_ripple;
            let shows_more = plain.estimate.is_flat && !noisy.vanishes() && tolerances_apart > SAFETY;
            if claim.is_finite() && (is_only_noise || shows_more) { noisy } else { plain.estimate }
        } else if self.is_surely_rounding(plain, &noisy) {
            noisy
        } else if claim.is_nan() {
            // No mode pushes, so there is nothing to doubt yet.
            plain.estimate
        } else {
            doubted
        }
    }

    /// It is not if it is large and small steps show a slope of their own, which may be that of a true ripple.
    fn is_surely_rounding(self, plain: &Judge<'_>, noisy: &Estimate) -> bool {
        let is_small = self.size <= plain.precision.noisy() * self.span;
        self.size <= 0.01 * plain.precision.relative() * (self.span + plain.output.abs())
            || plain.estimate.is_flat
            || !plain.estimate.smooth && (is_small || noisy.vanishes())
            || is_small && !plain.resolves() && !noisy.conflicts_with(&plain.estimate)
    }
}

/// What one output shows at one spacing.
struct Level {
    /// What no smooth function explains, all along the line.
    scatter: f64,
    /// The same where it is most.
    roughest: f64,
    /// The highest step in a stretch that is otherwise smooth.
    step: f64,
    span: f64,
    /// The size of the values.
    largest: f64,
    is_smooth: bool,
}

impl Level {
    /// `None` if a value is not finite.
    fn of(values: [f64; POINTS]) -> Option<Self> {
        let rises: [f64; POINTS - 1] = std::array::from_fn(|point| values[point + 1] - values[point]);
        let mut fourth_differences = [0, 5, 10].map(|start| {
            let group = &rises[start..];
            (group[3] - group[0] + 3.0 * (group[1] - group[2])).abs()
        });
        fourth_differences.sort_by(f64::total_cmp);
        // For values that are rounded at random, this is about one rounding unit.
        let [_, scatter, roughest] = fourth_differences.map(|difference| 0.5 * difference);
        let step = rises.windows(5).map(step_in_middle).fold(0.0, f64::max);
        let span: f64 = rises.iter().map(|rise| rise.abs()).sum();
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let is_smooth = !rises.contains(&0.0) && scatter < 1e-2 * span;
        span.is_finite().then_some(Self { scatter, roughest, step, span, largest, is_smooth })
    }
}

/// How far the middle one of five rises lies off a straight line, or 0 unless the other four lie on it.
fn step_in_middle(rises: &[f64]) -> f64 {
    let inner = rises[1].midpoint(rises[3]);
    let step = (rises[2] - inner).abs();
    let bend = (rises[0].midpoint(rises[4]) - inner).abs();
    let twist = (0.5 * (rises[4] - rises[0]) - (rises[3] - rises[1])).abs();
    if 16.0 * (bend + twist) < step { step } else { 0.0 }
}

impl Search<'_> {
    pub(super) fn noise(&self, output: usize) -> Noise {
        let measure = || {
            let precision = self.subject.precision;
            let near = self.levels(Scaling::Relative);
            let mut noise: Vec<Noise> = near.iter().map(|levels| Noise::of(levels, precision)).collect();
            if self.subject.point.iter().any(|&entry| self.is_small(entry)) {
                for (noise, wide) in noise.iter_mut().zip(self.levels(Scaling::AtLeastOne)) {
                    noise.add_wide(&wide, precision);
                }
            }
            for (noise, &value) in noise.iter_mut().zip(&self.center) {
                // A constant zero does not tell how large its terms are. Taking them for 1 turns a failure into a doubt.
                if noise.span == 0.0 && value == 0.0 {
                    noise.size = precision.epsilon;
                }
            }
            noise
        };
        self.noise.get_or_init(measure)[output]
    }

    /// For each output, from wide to narrow.
    fn levels(&self, scaling: Scaling) -> Vec<Vec<Level>> {
        let precision = self.subject.precision;
        let direction = self.direction(scaling, &mut Rng::with_seed(self.options.seed));
        let half = (POINTS / 2) as f64;
        let spacings = successors(Some(FIRST_STEP / half), |spacing| Some(spacing / SPACING_RATIO));
        let mut levels: Vec<Vec<Level>> = self.center.iter().map(|_| Vec::new()).collect();
        for spacing in spacings.take_while(|&spacing| spacing > 4.0 * precision.epsilon) {
            let sample = |point: usize| self.sample(&direction, (point as f64 - half) * spacing);
            let Some(samples) = (0..POINTS).map(sample).collect::<Option<Vec<_>>>() else { continue };
            for (output, levels) in levels.iter_mut().enumerate() {
                levels.extend(Level::of(std::array::from_fn(|point| samples[point][output])));
            }
        }
        levels
    }
}
