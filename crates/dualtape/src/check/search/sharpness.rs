//! How large an error a search that found none could have missed.
//!
//! Each derivative is weighed by the size of its input, so that the units of the inputs do not matter.

use dualtape_core::Shape;

use super::probe::Probe;
use super::{Outcome, Search};
use crate::check::tolerance::SAFETY;
use crate::check::{Finding, FindingKind, GradCheck};

/// A check is inconclusive if it leaves more than this share of a typical derivative open, so 1% never passes.
const COARSE: f64 = 9e-3;
/// The same for second derivatives, which are small near any inflection while the slopes that show them are not.
const COARSE_SECOND: f64 = 5e-2;
/// At an optimum the derivatives vanish, and this share of the slopes nearby stands in for them.
const NEARBY: f64 = 0.01;

/// What the differences resolved of some derivatives.
#[derive(Clone, Debug, Default)]
pub(in crate::check) struct Sharpness {
    /// The norm and the number of those that showed in the function's values.
    norm: f64,
    count: f64,
    /// The relative error that each was allowed.
    relative: f64,
    /// The most that any was allowed for the error of the differences, and that derivative.
    slack: f64,
    /// The most that the absolute tolerance allowed any.
    absolute: f64,
    loosest: Option<Finding>,
}

impl Sharpness {
    pub(super) fn add(&mut self, other: &Self) {
        self.norm = self.norm.hypot(other.norm);
        self.count += other.count;
        self.relative = self.relative.max(other.relative);
        self.absolute = self.absolute.max(other.absolute);
        if other.slack > self.slack {
            (self.slack, self.loosest) = (other.slack, other.loosest.clone());
        }
    }

    fn of(parts: &[Self]) -> Self {
        let mut all = Self::default();
        parts.iter().for_each(|part| all.add(part));
        all
    }

    /// The root mean square of the derivatives that showed.
    fn typical(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.norm / self.count.sqrt())
    }

    pub(super) fn leaves_open(&self, share: f64) -> bool {
        self.typical().is_some_and(|typical| self.slack > share * typical)
    }
}

impl Search<'_> {
    /// The sharpness along a probe that moves one `input`, or else all.
    pub(super) fn sharpness(&self, probe: &Probe, input: Option<usize>) -> Sharpness {
        // Along a direction one input has this share of the effect, at the least weight that it can get.
        let share = if input.is_some() { 1.0 } else { 0.65 / (probe.direction.len() as f64).sqrt() };
        let mut sharpness = Sharpness {
            relative: probe.relative / share,
            absolute: self.options.absolute_tolerance * probe.input,
            ..Sharpness::default()
        };
        let mode = self.outcome.modes[0];
        for output in 0..self.center.len() {
            let judge = self.judge(probe, output);
            let claimed = probe.claims.iter().map(|claims| claims[output].abs()).reduce(f64::max);
            let expected = judge.estimate.value;
            let slack = judge.slack(claimed.unwrap_or(f64::INFINITY)) * probe.input;
            if judge.doubt().is_some() {
                continue;
            }
            if expected.abs() > SAFETY * judge.estimate.error {
                sharpness.norm = sharpness
                    .norm
                    .hypot(share * probe.input * expected.abs().max(NEARBY * judge.estimate.swing));
                sharpness.count += 1.0;
            }
            if slack > sharpness.slack {
                let derivative = probe.claims.first().map_or(expected, |claims| claims[output]);
                let finding =
                    Finding::new(mode, FindingKind::Coarse, derivative, expected, judge.tolerance());
                (sharpness.slack, sharpness.loosest) =
                    (slack, Some(Finding { input, output: Some(output), ..finding }));
            }
        }
        sharpness
    }
}

impl Outcome {
    /// Works out the error that could have been missed. Each of the `members`, such as a bias, has its own scale.
    pub(in crate::check) fn settled(self, options: &GradCheck, members: &[Shape]) -> Self {
        self.settled_within(COARSE, options, members)
    }

    /// [`settled`](Self::settled) for a search of second derivatives.
    pub(in crate::check) fn settled_second(self, options: &GradCheck) -> Self {
        self.settled_within(COARSE_SECOND, options, &[])
    }

    fn settled_within(mut self, coarse: f64, options: &GradCheck, members: &[Shape]) -> Self {
        let parts = std::mem::take(&mut self.sharpness);
        let (all, mut rest) = (Sharpness::of(&parts), &parts[..]);
        let member = |shape: &Shape| rest.split_off(..shape.iter().product::<usize>()).map(Sharpness::of);
        let mut groups: Vec<Sharpness> =
            members.iter().filter(|_| !self.in_directions).filter_map(member).collect();
        if groups.is_empty() {
            groups.push(all.clone());
        }
        let nothing_found = self.findings.is_empty();
        for group in groups {
            let typical = group.typical().or(all.typical());
            let open = group.slack / typical.unwrap_or(1.0);
            let allowed = group.absolute / typical.unwrap_or(1.0);
            self.missed = self.missed.max(group.relative + open + allowed);
            let enough = options.tolerance.map_or(coarse - group.relative, |asked| asked.max(coarse));
            if nothing_found && typical.is_some() && open > enough.max(allowed) {
                self.findings.extend(group.loosest);
            }
        }
        self
    }
}
