//! Tells whether an output that does not follow an input has only lost it in rounding.
//!
//! Terms that cancel can leave an output unchanged far beyond the steps of the differences, as in the cross-entropy of
//! a confident prediction. Such a plateau ends in a step that is higher than the derivative would have climbed.

use super::Search;
use super::probe::{FIRST_STEP, Probe};
use crate::check::tolerance::SAFETY;

/// Where the end of a plateau is looked for on each side, in multiples of the inputs. No input changes its sign.
const FACTORS: [[f64; 4]; 2] = [[0.875, 0.5, 0.25, 0.015625], [1.125, 2.0, 4.0, 16.0]];

/// Where a plateau ends along a direction.
struct Edge {
    distance: f64,
    height: f64,
}

impl Search<'_> {
    /// Whether rounding explains that the differences in one `input` are flat, although the `derivative` is not zero.
    pub(super) fn is_on_plateau(&self, probe: &Probe, input: usize, output: usize, derivative: f64) -> bool {
        let precision = self.subject.precision;
        let value = self.center[output].abs();
        let climb = |distance: f64| derivative.abs() * probe.input * distance;
        if !probe.estimates[output].is_flat {
            return false;
        }
        if climb(1.0) <= precision.epsilon.sqrt() * value {
            return true;
        }
        let size = probe.input.copysign(self.subject.point[input]);
        let alone: Vec<f64> = probe.direction.iter().map(|hot| hot * size).collect();
        let widest = FIRST_STEP.min(self.furthest(&alone));
        let changes = [-widest, widest].map(|t| self.change(&alone, t, output).unwrap_or(0.0));
        let risen = changes[0].max(changes[1]);
        let hides = |Edge { distance, height }: Edge| {
            // In `f64` a high step is a true jump, unless the steps follow the derivative.
            let may_be_rounding = precision.is_single()
                || value == 0.0
                || height <= precision.noisy() * value
                || height <= 64.0 * climb(distance);
            may_be_rounding
                && climb(distance) <= SAFETY * height
                && climb(widest) <= SAFETY * (height + risen)
        };
        let directions = [&alone[..], self.subject.point];
        let edges =
            |direction| FACTORS.iter().filter_map(move |factors| self.edge(direction, factors, output));
        directions.into_iter().flat_map(edges).any(hides)
    }

    /// How far along a direction the settings let the inputs move.
    fn furthest(&self, direction: &[f64]) -> f64 {
        let longest = direction.iter().fold(0.0, |longest, along| along.abs().max(longest));
        self.options.step.map_or(f64::INFINITY, |step| step / longest)
    }

    fn change(&self, direction: &[f64], t: f64, output: usize) -> Option<f64> {
        Some((self.sample(direction, t)?[output] - self.center[output]).abs())
            .filter(|change| change.is_finite())
    }

    fn edge(&self, direction: &[f64], factors: &[f64], output: usize) -> Option<Edge> {
        let furthest = self.furthest(direction);
        let change = |t: f64| self.change(direction, t.clamp(-furthest, furthest), output);
        let mut tried = factors.iter().map(|factor| factor - 1.0);
        let mut outside = tried.find(|&t| change(t).is_some_and(|change| change > 0.0))?;
        let mut inside = 0.0_f64;
        while (outside - inside).abs() > self.subject.precision.epsilon * outside.abs().max(1.0) {
            let middle = inside.midpoint(outside);
            *(if change(middle) == Some(0.0) { &mut inside } else { &mut outside }) = middle;
        }
        let height = change(outside)?;
        // An output that changes at once has no plateau, and one that bends away from it goes on rising.
        let is_step = inside != 0.0 && change(outside * (1.0 + 1e-4))? < SAFETY * height;
        is_step.then_some(Edge { distance: outside.abs(), height })
    }
}
