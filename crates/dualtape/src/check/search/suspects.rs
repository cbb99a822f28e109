//! Picks the outputs along a probe that deserve a look in every mode.

use std::ops::Range;

use dualtape_core::Error;

use super::probe::Probe;
use super::{HOT, OUTPUTS_PER_INPUT, Search, random_weight};
use crate::check::tolerance::severity;

/// A Jacobian with no more rows and entries than these is pulled back row by row, once.
const KEPT_ROWS: usize = 64;
const KEPT_ENTRIES: usize = 1 << 22;

/// What the VJPs along a probe should come to for one output.
#[derive(Clone, Copy)]
struct Target {
    value: f64,
    tolerance: f64,
}

impl Search<'_> {
    fn row(&self, pull: usize, output: usize) -> Result<Vec<f64>, Error> {
        let mut seed = vec![0.0; self.center.len()];
        seed[output] = HOT;
        Ok((self.subject.pulls[pull].apply)(&seed)?.iter().map(|slope| slope / HOT).collect())
    }

    pub(super) fn keep_rows(&mut self) -> Result<(), Error> {
        let outputs = self.center.len();
        if outputs == 1 || outputs <= KEPT_ROWS && self.subject.point.len() <= KEPT_ENTRIES / outputs {
            let rows = |pull: usize| (0..outputs).map(|output| self.row(pull, output)).collect();
            self.rows = (0..self.subject.pulls.len()).map(rows).collect::<Result<_, Error>>()?;
        }
        Ok(())
    }

    /// The derivative of one output along a probe, from a mode that pulls.
    pub(super) fn pulled_entry(&self, pull: usize, probe: &Probe, output: usize) -> Result<f64, Error> {
        match self.rows.get(pull) {
            Some(rows) => Ok(probe.along(&rows[output])),
            None => Ok(probe.along(&self.row(pull, output)?)),
        }
    }

    /// The outputs that are wrong or doubtful in some mode, worst first.
    pub(super) fn suspects(&mut self, probe: &Probe) -> Result<Vec<usize>, Error> {
        let mut suspects: Vec<(usize, f64)> = Vec::new();
        let mut targets = Vec::with_capacity(self.center.len());
        for output in 0..self.center.len() {
            let judge = self.judge(probe, output);
            let estimated = Target { value: judge.estimate.value, tolerance: judge.tolerance() };
            let claimed = |claims: &Vec<f64>| Target {
                value: claims[output],
                tolerance: judge.mode_tolerance(claims[output]),
            };
            let target = probe.claims.first().map_or(estimated, claimed);
            let first = judge.verdict(target.value).map(|kind| match kind.is_failure() {
                true => severity(target.value, estimated.value, estimated.tolerance),
                false => 1.0,
            });
            let gaps =
                probe.claims.iter().map(|claims| severity(claims[output], target.value, target.tolerance));
            suspects.extend(
                first.or(gaps.reduce(f64::max).filter(|gap| *gap > 1.0)).map(|worst| (output, worst)),
            );
            targets.push(target);
        }
        for pull in 0..self.subject.pulls.len() {
            let limit = suspects.len() + OUTPUTS_PER_INPUT;
            self.compare_pulled(pull, probe, &targets, 0..targets.len(), &mut suspects, limit)?;
        }
        suspects.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        suspects.dedup_by_key(|suspect| suspect.0);
        suspects.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(suspects.into_iter().map(|suspect| suspect.0).collect())
    }

    /// Tests <Jv, w> = <v, Jᵀw> with random weights on some outputs, and halves them until one differs.
    fn compare_pulled(
        &mut self,
        pull: usize,
        probe: &Probe,
        targets: &[Target],
        outputs: Range<usize>,
        suspects: &mut Vec<(usize, f64)>,
        limit: usize,
    ) -> Result<(), Error> {
        if outputs.len() == 1 || !self.rows.is_empty() {
            for output in outputs {
                let Target { value, tolerance } = targets[output];
                let gap = severity(self.pulled_entry(pull, probe, output)?, value, tolerance);
                suspects.extend((gap > 1.0).then_some((output, gap)));
            }
            return Ok(());
        }
        let usable =
            outputs.clone().filter(|&output| (targets[output].value + targets[output].tolerance).is_finite());
        let widest = usable.clone().map(|output| targets[output].tolerance).fold(0.0, f64::max);
        let least = (widest * self.subject.precision.epsilon).max(f64::MIN_POSITIVE);
        let (mut seed, mut sum, mut spread) = (vec![0.0; targets.len()], 0.0, 0.0_f64);
        for output in usable {
            // Weighting by the inverse tolerance keeps a large output from hiding a small one.
            let Target { value, tolerance } = targets[output];
            let weight = random_weight(&mut self.rng) * least / tolerance.max(least);
            seed[output] = (self.subject.precision.round)(weight);
            sum += seed[output] * value;
            spread = spread.hypot(seed[output] * tolerance);
        }
        if severity(probe.along(&(self.subject.pulls[pull].apply)(&seed)?), sum, spread) <= 1.0 {
            return Ok(());
        }
        let middle = outputs.start.midpoint(outputs.end);
        for half in [outputs.start..middle, middle..outputs.end] {
            if suspects.len() < limit {
                self.compare_pulled(pull, probe, targets, half, suspects, limit)?;
            }
        }
        Ok(())
    }
}
