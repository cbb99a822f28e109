//! A cart swings its pole from hanging at rest to standing at rest, with the least squared force.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use dualtape::Scalar;

use super::Program;
use super::problems::{DURATION, collocation};

pub struct SwingUp {
    pub knots: usize,
}

impl SwingUp {
    /// A straight line from the first state to the last, at rest.
    pub fn start(&self) -> Vec<f64> {
        let shares = (0..self.knots).map(|knot| knot as f64 / (self.knots - 1) as f64);
        shares.flat_map(|share| [share, PI * share, 0.0, 0.0, 0.0]).collect()
    }
}

impl Program for SwingUp {
    fn objective<S: Scalar>(&self, x: &[S]) -> S {
        let squares: S = (1..self.knots).map(|k| x[5 * k - 1].powi(2) + x[5 * k + 4].powi(2)).sum();
        squares * (0.5 * DURATION / (self.knots - 1) as f64)
    }

    fn constraints<S: Scalar>(&self, x: &[S]) -> Vec<S> {
        collocation(x)
    }

    fn bounds(&self) -> [Vec<RangeInclusive<f64>>; 2] {
        let bound = |(index, value): (usize, f64)| match (index / 5, index % 5) {
            (_, 4) => -20.0..=20.0,
            (knot, _) if knot == 0 || knot == self.knots - 1 => value..=value,
            (_, 0) => -2.0..=2.0,
            _ => f64::NEG_INFINITY..=f64::INFINITY,
        };
        [self.start().into_iter().enumerate().map(bound).collect(), vec![0.0..=0.0; 4 * (self.knots - 1)]]
    }
}
