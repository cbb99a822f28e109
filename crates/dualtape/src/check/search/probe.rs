//! Moves the inputs along one line, and gathers the differences and the JVPs there.

use std::iter::successors;
use std::ops::Range;

use dualtape_core::Error;
use fastrand::Rng;

use super::{HOT, Search, random_weight};
use crate::check::FindingKind;
use crate::check::differences::{Estimate, Line, STEP_RATIO};
use crate::check::tolerance::Judge;

/// The largest step, relative to an input's scale.
pub(super) const FIRST_STEP: f64 = 0.125;
/// The smallest step, in roundings of an input.
const LAST_STEP: f64 = 32.0;
/// Sharpens the tolerance along a direction, where other inputs dilute a fault. Narrowing clears a false alarm.
const DIRECTION_SHARE: f64 = 0.01;

/// What sets the scale of an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scaling {
    /// Its own size, as for the argument of a logarithm.
    Relative,
    /// At least 1, as for an angle that happens to be small.
    AtLeastOne,
}

/// The derivatives of every output along one direction.
pub(super) struct Probe {
    pub(super) direction: Vec<f64>,
    pub(super) estimates: Vec<Estimate>,
    /// From each mode that pushes.
    pub(super) claims: Vec<Vec<f64>>,
    /// The size of the input that moves, or 1.
    pub(super) input: f64,
    pub(super) relative: f64,
}

impl Search<'_> {
    pub(super) fn judge(&self, probe: &Probe, output: usize) -> Judge<'_> {
        self.judge_estimate(probe, output, probe.estimates[output])
    }

    fn judge_estimate(&self, probe: &Probe, output: usize, estimate: Estimate) -> Judge<'_> {
        Judge {
            options: self.options,
            precision: self.subject.precision,
            estimate,
            reach: self.reach[output],
            widest_reach: self.widest_reach,
            input: probe.input,
            relative: probe.relative,
            output: self.center[output],
        }
    }

    /// Whether the two scalings of an input differ enough to try both.
    pub(super) fn is_small(&self, entry: f64) -> bool {
        self.options.step.is_none() && self.scale(entry, Scaling::Relative) < FIRST_STEP
    }

    fn scale(&self, entry: f64, scaling: Scaling) -> f64 {
        let precision = self.subject.precision;
        match (self.options.step, scaling) {
            (Some(step), _) => step / FIRST_STEP,
            (None, Scaling::Relative) if entry.abs() * precision.epsilon > precision.smallest => entry.abs(),
            (None, _) => entry.abs().max(1.0),
        }
    }

    /// A random direction that moves each finite input by about its scale.
    pub(super) fn direction(&self, scaling: Scaling, rng: &mut Rng) -> Vec<f64> {
        let along = |&entry: &f64| match entry.is_finite() {
            true => (self.subject.precision.round)(random_weight(rng) * self.scale(entry, scaling)),
            false => 0.0,
        };
        self.subject.point.iter().map(along).collect()
    }

    pub(super) fn next_direction(&mut self, scaling: Scaling) -> Vec<f64> {
        let mut rng = self.rng.fork();
        self.direction(scaling, &mut rng)
    }

    pub(super) fn measure_reach(&mut self) -> Result<(), Error> {
        self.reach = vec![0.0; self.center.len()];
        for _ in 0..2 {
            let direction = self.next_direction(Scaling::Relative);
            let changes = match self.subject.pushes.first() {
                Some(linear) => (linear.apply)(&direction)?,
                None => {
                    let probe = self.probe_direction(&direction, 0..direction.len())?;
                    probe.estimates.iter().map(|estimate| estimate.value).collect()
                }
            };
            for (reach, change) in self.reach.iter_mut().zip(changes).filter(|(_, change)| change.is_finite())
            {
                *reach = reach.max(change.abs());
            }
        }
        self.widest_reach = self.reach.iter().copied().fold(0.0, f64::max);
        Ok(())
    }

    /// The relative tolerance, where one wrong input would have only a `share` of the effect.
    pub(super) fn relative(&self, share: f64) -> f64 {
        self.options.tolerance.unwrap_or(self.subject.precision.relative() * share)
    }

    /// A probe that still lacks its estimates.
    fn pushed(&self, direction: Vec<f64>, input: f64, share: f64) -> Result<Probe, Error> {
        let seed: Vec<f64> = direction.iter().map(|entry| entry * HOT).collect();
        let mut claims = Vec::new();
        for linear in &self.subject.pushes {
            claims.push((linear.apply)(&seed)?.iter().map(|claim| claim / HOT + 0.0).collect());
        }
        Ok(Probe { direction, estimates: Vec::new(), claims, input, relative: self.relative(share) })
    }

    /// The derivatives that the differences may stop at.
    fn guide(&self, probe: &Probe) -> Vec<f64> {
        match (probe.claims.first(), self.rows.first()) {
            (Some(claims), _) => claims.clone(),
            (None, Some(rows)) => rows.iter().map(|row| probe.along(row)).collect(),
            (None, None) => vec![f64::NAN; self.center.len()],
        }
    }

    /// The outputs at `t` along a direction, or `None` where the function fails.
    pub(super) fn sample(&self, direction: &[f64], t: f64) -> Option<Vec<f64>> {
        let moved = |(&entry, &along): (&f64, &f64)| if along == 0.0 { entry } else { entry + t * along };
        let point: Vec<f64> = self.subject.point.iter().zip(direction).map(moved).collect();
        (self.subject.value)(&point).ok().filter(|outputs| outputs.len() == self.center.len())
    }

    fn estimates(
        &self,
        probe: &Probe,
        guide: &[f64],
        noise: &[f64],
        steps: impl Iterator<Item = f64>,
    ) -> Vec<Estimate> {
        Line {
            sample: &|t| self.sample(&probe.direction, t),
            center: &self.center,
            reach: &self.reach,
            noise,
            claims: guide,
            unit: probe.input.max(1.0),
            relative: probe.relative,
            precision: self.subject.precision,
        }
        .estimates(steps)
    }

    /// Fills in the estimates, which `estimate` gives for a guide and the noise of each output.
    ///
    /// They are first taken without noise. Where that does not confirm the guide, they are taken again with it.
    fn complete(
        &self,
        mut probe: Probe,
        estimate: impl Fn(&Probe, &[f64], &[f64]) -> Vec<Estimate>,
    ) -> Probe {
        let guide = self.guide(&probe);
        probe.estimates = estimate(&probe, &guide, &vec![0.0; guide.len()]);
        let may_be_noise = |&output: &usize| {
            let judge = self.judge(&probe, output);
            let is_open = match judge.verdict(guide[output]) {
                Some(kind) => matches!(kind, FindingKind::Mismatch | FindingKind::Unsettled),
                None => judge.estimate.vanishes() && judge.estimate.has_trend,
            };
            is_open && self.noise(output).size > 0.0
        };
        let open: Vec<usize> = (0..guide.len()).filter(may_be_noise).collect();
        if !open.is_empty() {
            let noise: Vec<f64> = (0..guide.len()).map(|output| self.noise(output).size).collect();
            let noisy = estimate(&probe, &guide, &noise);
            for output in open {
                let judge = self.judge(&probe, output);
                probe.estimates[output] = self.noise(output).choose(&judge, noisy[output], guide[output]);
            }
        }
        probe
    }

    /// The falling steps for a line whose inputs have the given scale and size.
    fn steps(&self, scale: f64, size: f64) -> impl Iterator<Item = f64> + use<> {
        let last = LAST_STEP * self.subject.precision.epsilon * scale.max(size);
        successors(Some(FIRST_STEP * scale), |step| Some(step / STEP_RATIO))
            .take_while(move |step| *step > last)
    }

    /// Moves the inputs in `part` together.
    pub(super) fn probe_direction(&self, direction: &[f64], part: Range<usize>) -> Result<Probe, Error> {
        let mut restricted = vec![0.0; direction.len()];
        restricted[part.clone()].copy_from_slice(&direction[part.clone()]);
        let probe = self.pushed(restricted, 1.0, DIRECTION_SHARE / (part.len() as f64).sqrt())?;
        Ok(self
            .complete(probe, |probe, guide, noise| self.estimates(probe, guide, noise, self.steps(1.0, 1.0))))
    }

    /// Moves one input, on its own scale, and then on that of 1 if it is small and that did not settle it.
    pub(super) fn probe_input(&self, input: usize) -> Result<Probe, Error> {
        let (entry, precision) = (self.subject.point[input], self.subject.precision);
        let mut direction = vec![0.0; self.subject.point.len()];
        direction[input] = 1.0;
        let mut probe = self.pushed(direction, if entry == 0.0 { 1.0 } else { entry.abs() }, 1.0)?;
        if !entry.is_finite() {
            probe.estimates = vec![Estimate::none(FindingKind::NotFinite); self.center.len()];
            return Ok(probe);
        }
        let steps = |scaling: Scaling| {
            // A step that the input holds exactly adds no error of its own.
            let exact = |step: f64| (precision.round)(entry.abs() + step) - entry.abs();
            self.steps(self.scale(entry, scaling), entry.abs()).map(exact)
        };
        Ok(self.complete(probe, |probe, guide, noise| {
            let near = self.estimates(probe, guide, noise, steps(Scaling::Relative));
            let settled = |(output, &estimate): (usize, &Estimate)| {
                self.judge_estimate(probe, output, estimate).verdict(guide[output]).is_none()
                    && estimate.error < precision.relative() * estimate.value.abs()
                    && estimate.step > precision.fine()
            };
            if !self.is_small(entry) || near.iter().enumerate().all(settled) {
                return near;
            }
            let wide = self.estimates(probe, guide, noise, steps(Scaling::AtLeastOne));
            near.into_iter().zip(wide).map(|(near, wide)| better(near, wide)).collect()
        }))
    }
}

impl Probe {
    /// A row of the Jacobian times the direction, where an exact zero wins.
    pub(super) fn along(&self, row: &[f64]) -> f64 {
        let moved = row.iter().zip(&self.direction).filter(|(_, along)| **along != 0.0);
        moved.fold(0.0, |sum, (slope, along)| sum + slope * along)
    }
}

/// Chooses between the estimates from steps on a small input's own scale, and from wider steps.
fn better(near: Estimate, wide: Estimate) -> Estimate {
    let usable = wide.doubt.is_none() && near.doubt != Some(FindingKind::Kink) && wide.step > near.step;
    // Steps that are lost in the function's rounding leave some or all of its terms unchanged.
    let lost = near.swing == 0.0 && wide.smooth || wide.converged && wide.conflicts_with(&near);
    let chosen = if usable && (lost || wide.error < near.error && (wide.smooth || !near.smooth)) {
        wide
    } else {
        near
    };
    Estimate { support: near.support.min(wide.support), ..chosen }
}
