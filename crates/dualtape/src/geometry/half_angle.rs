//! Functions of half an angle, h, written in h². That is smooth in a rotation vector, where h has a kink at zero.

use crate::{Number, select};

/// `Σ coefficient(k) xᵏ` for `k` below `terms`.
fn series<S: Number>(x: S, terms: u32, coefficient: impl Fn(u32) -> f64) -> S {
    let coefficients = (0..terms).rev().map(|k| S::from_f64(coefficient(k)));
    coefficients.reduce(|sum, coefficient| sum * x + coefficient).unwrap_or_default()
}

/// Stumpff's functions of h².
pub(super) struct HalfAngle<S> {
    /// cos h.
    pub(super) cos: S,
    /// sin h / h.
    pub(super) sinc: S,
    /// (1 - cos h) / h².
    pub(super) cos_tail: S,
    /// (h - sin h) / h³.
    pub(super) sin_tail: S,
}

impl<S: Number> HalfAngle<S> {
    /// From the square of the whole angle.
    pub(super) fn new(angle_squared: S) -> Self {
        let (one, square) = (S::one(), angle_squared * S::from_f64(0.25));
        // Each form gets a harmless argument where the other is chosen.
        let is_small = square.less(one);
        let (small, large) = (select(is_small, square, S::zero()), select(is_small, one, square));
        let tail =
            |order: u32| series(-small, 10, |k| (1..=order + 2 * k).map(f64::from).product::<f64>().recip());
        let half = large.sqrt();
        let cos_tail = select(is_small, tail(2), (one - half.cos()) / large);
        let sin_tail = select(is_small, tail(3), (one - half.sin() / half) / large);
        Self { cos: one - square * cos_tail, sinc: one - square * sin_tail, cos_tail, sin_tail }
    }
}

/// h / sin h for h up to a quarter turn, from sin² h and cos h.
pub(super) fn over_sine<S: Number>(sine_squared: S, cos: S) -> S {
    let (one, is_small) = (S::one(), sine_squared.less(S::from_f64(0.03)));
    // atan(t) / t is a series in t², here the square of the tangent.
    let near_one = select(is_small, cos, one);
    let tangent_squared = select(is_small, sine_squared, S::zero()) / (near_one * near_one);
    let small = series(-tangent_squared, 13, |k| f64::from(2 * k + 1).recip()) / near_one;
    let sine = select(is_small, one, sine_squared).sqrt();
    select(is_small, small, sine.atan2(cos) / sine)
}
