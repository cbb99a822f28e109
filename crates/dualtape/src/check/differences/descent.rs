//! Follows one output down the steps, and keeps the window that tells most about its derivative.

use super::{Estimate, Line, WINDOW, Window};
use crate::check::FindingKind;
use crate::check::tolerance::{Precision, SAFETY};

/// A smooth function's residual falls by less than this from one window to the next.
const ABRUPT: f64 = 1e3;

/// What one output has shown so far.
pub(super) struct Descent {
    widest: Option<Window>,
    best: Option<Window>,
    /// The sharpest of the earlier bests, in case the present one is smooth only by chance.
    displaced: Option<Window>,
    previous: Option<Window>,
    /// The sharpest window that was smooth to the tolerance twice in a row, as it was measured.
    settled: Option<Window>,
    /// A bit for each window since then with a far larger residual, set if its sign changed. The latest is lowest.
    flips: u64,
    /// The largest of those residuals.
    peak: f64,
    /// The rounding noise that the function was seen to have.
    noise: f64,
    /// For how many windows the gap between the slopes on the two sides has held steady.
    steady: u32,
    /// The order of that gap, if there is one.
    kink: Option<f64>,
    support: f64,
    /// Why there is no estimate, if there is none.
    lacking: FindingKind,
    pub(super) finished: bool,
}

impl Descent {
    pub(super) fn new(lacking: FindingKind) -> Self {
        Self {
            widest: None,
            best: None,
            displaced: None,
            previous: None,
            settled: None,
            flips: 0,
            peak: 0.0,
            noise: 0.0,
            steady: 0,
            kink: None,
            support: f64::INFINITY,
            lacking,
            finished: lacking == FindingKind::NotFinite,
        }
    }

    pub(super) fn take(&mut self, measured: Window, line: &Line<'_>, output: usize) {
        let (precision, claim) = (line.precision, line.claims[output]);
        // The most that rounding in the function's own terms plausibly comes to.
        let plausible = precision.fine() * (line.center[output].abs() + line.reach[output]);
        // A smaller step may leave some of those terms unchanged, and so show the slope of the others.
        let felt = measured.step > precision.fine() * line.unit;
        self.widest.get_or_insert(measured);
        if let Some(previous) = self.previous.replace(measured) {
            if let Some(settled) = self.settled_above_a_floor(&previous, &measured, precision) {
                *self = Self {
                    widest: self.widest,
                    best: Some(settled),
                    finished: true,
                    ..Self::new(self.lacking)
                };
                return;
            }
            // Truncation falls fast with the step, and noise does not.
            if measured.residual > 0.25 * previous.residual && measured.residual <= plausible {
                self.noise = self.noise.max(measured.residual);
            }
            self.watch_for_kink(&previous, &measured);
            // One residual may be small by chance, and two in a row hardly are.
            let confirmed = Window { residual: measured.residual.max(previous.residual), ..measured };
            if confirmed.residual < precision.relative() * confirmed.variation
                && self.settled.is_none_or(|settled| confirmed.error() < settled.error())
            {
                (self.settled, self.flips, self.peak) = (Some(confirmed), 0, 0.0);
            }
            let quiet = self.settled.map_or(f64::INFINITY, |settled| settled.residual.max(settled.rounding));
            if measured.residual > 16.0 * quiet {
                self.flips = self.flips << 1 | u64::from((measured.odd < 0.0) != (previous.odd < 0.0));
                self.peak = self.peak.max(measured.residual);
            }
            let telling =
                confirmed.residual <= 0.03 * confirmed.variation && (felt || measured.variation > 0.0);
            if telling && confirmed.agrees_with(claim, line.relative) {
                self.support = self.support.min(confirmed.error());
            }
        }
        let window = Window { residual: measured.residual.max(self.noise), ..measured };
        let best = self.best.get_or_insert(window);
        // What smaller steps show was there at the larger ones too.
        for earlier in self.displaced.iter_mut().chain([&mut *best]) {
            earlier.residual = earlier.residual.max(window.residual);
        }
        let sharper = window.error() < best.error();
        let conflicts = (window.slope() - best.slope()).abs() > SAFETY * (window.error() + best.error());
        let only_rounding = best.residual <= plausible;
        let replace = match (best.is_smooth(precision), window.is_smooth(precision)) {
            _ if only_rounding && window.variation == 0.0 => false,
            (false, smooth) => smooth || sharper,
            (true, false) => false,
            // The derivative is local, so a finer feature is the truth.
            _ if conflicts => felt && !only_rounding,
            _ => sharper,
        };
        if replace {
            let sharpest = self.displaced.filter(|displaced| displaced.error() < best.error());
            self.displaced = sharpest.or(Some(*best));
            *best = window;
        }
        self.finished = measured.residual <= measured.rounding && best.agrees_with(claim, line.relative);
    }

    /// The settled window, if noise grew from there on and has now stopped all at once.
    ///
    /// Such steps are lost in an algorithm's rounding, as where it adds their square to 1. It then takes the same
    /// shortcut as at the point, and would confirm the derivative that the shortcut spoilt.
    fn settled_above_a_floor(
        &self,
        previous: &Window,
        window: &Window,
        precision: Precision,
    ) -> Option<Window> {
        let stopped = window.residual <= window.rounding && previous.residual > ABRUPT * window.rounding;
        // The tail of a true feature keeps its sign, until the feature itself is in the window.
        let was_noise = (self.flips >> WINDOW).count_ones() >= 2;
        let had_grown = |settled: &Window| settled.residual < precision.coarse() * self.peak;
        self.settled.filter(had_grown).filter(|_| stopped && was_noise && self.kink.is_none())
    }

    /// A kink leaves an even residual in proportion to the step.
    fn watch_for_kink(&mut self, previous: &Window, window: &Window) {
        let (gap, earlier) = (window.even / window.step, previous.even / previous.step);
        let holds = (gap - earlier).abs() < 0.01 * gap.abs() && window.even.abs() > 16.0 * window.rounding;
        self.steady = if holds { self.steady + 1 } else { 0 };
        if self.steady >= 2 {
            self.kink = Some(self.kink.map_or(gap.abs(), |kink| kink.min(gap.abs())));
        }
    }

    pub(super) fn estimate(&self, precision: Precision, noise: f64) -> Estimate {
        let Some((best, widest)) = self.best.zip(self.widest) else { return Estimate::none(self.lacking) };
        let fallback =
            self.displaced.filter(|other| !best.is_smooth(precision) && other.error() < best.error());
        let best = fallback.unwrap_or(best);
        // Near a degenerate point an algorithm's noise grows as the step falls. If no smaller step resolved
        // anything, larger steps that were free of it still hold.
        let undisturbed = |settled: &Window| {
            settled.step >= best.step
                && settled.residual < precision.coarse() * best.residual
                && self.kink.is_none()
        };
        let best = self.settled.filter(undisturbed).unwrap_or(best);
        // A kink beside the point is left behind by smaller steps, which then resolve more than its gap.
        let at_kink = self.kink.is_some_and(|kink| best.error() > 0.1 * kink);
        Estimate {
            value: best.slope(),
            error: best.error(),
            step: best.step,
            smooth: best.is_smooth(precision),
            converged: best.residual <= 16.0 * best.rounding,
            swing: best.variation / best.step,
            widest_swing: widest.variation / widest.step,
            span: widest.span,
            has_trend: widest.rise.abs() > 0.5 * widest.variation || best.is_flat && widest.span > 0.0,
            is_flat: best.is_flat,
            noise,
            doubt: at_kink.then_some(FindingKind::Kink),
            support: self.support,
        }
    }
}
