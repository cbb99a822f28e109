//! Measures the rounding error of a derivative whose terms cancel, so that it is not laid to a rule.

use super::probe::Probe;
use super::{Search, random_weight};
use crate::check::CheckMode;

/// The points at which a derivative is taken again. They are many, since it may be exact at most of them.
const NEIGHBOURS: usize = 64;

impl Search<'_> {
    /// How far a mode's derivative of one output strays from a straight line, over points a few roundings apart.
    ///
    /// The checked point is not among them, so a branch that is wrong only there does not pass as noise.
    /// Where the mode fails or is not finite, nothing is measured.
    pub(super) fn scatter(&self, mode: CheckMode, probe: &Probe, output: usize) -> f64 {
        let (subject, precision) = (&self.subject, self.subject.precision);
        let mut rng = fastrand::Rng::with_seed(self.options.seed);
        let size = |&entry: &f64| if entry == 0.0 { 1.0 } else { entry };
        let shift = |entry: &f64| size(entry) * random_weight(&mut rng) * precision.neighbour();
        let shifts: Vec<f64> = subject.point.iter().map(shift).collect();
        let mut hot = vec![0.0; self.center.len()];
        hot[output] = 1.0;
        let derivative = |count: usize| -> Option<f64> {
            let moved = |(entry, shift): (&f64, &f64)| entry + count as f64 * shift;
            let point: Vec<f64> = subject.point.iter().zip(&shifts).map(moved).collect();
            let derivative = match subject.pushes.iter().find(|linear| linear.mode == mode) {
                Some(push) => *(push.apply_at)(&point, &probe.direction).ok()?.get(output)?,
                None => {
                    let pull = subject.pulls.iter().find(|linear| linear.mode == mode)?;
                    probe.along(&(pull.apply_at)(&point, &hot).ok()?)
                }
            };
            derivative.is_finite().then_some(derivative)
        };
        let derivatives: Vec<f64> = (1..=NEIGHBOURS).map_while(derivative).collect();
        derivatives.windows(3).map(|three| (three[0] - 2.0 * three[1] + three[2]).abs()).fold(0.0, f64::max)
    }
}
