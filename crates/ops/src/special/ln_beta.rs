//! The logarithm of the beta function.

use dualtape_core::{Number, select};

use super::{split, within_domain};

/// From here on, [`stirling_remainder`] is exact to rounding.
pub const STIRLING_START: f64 = 10.0;

/// ln Γ(z) − (z − ½) ln z + z − ½ ln 2π.
pub fn stirling_remainder<S: Number>(z: S) -> S {
    /// B₂ⱼ / (2j (2j − 1)), from the highest j down.
    const TERMS: [f64; 9] = [
        43867.0 / 244188.0,
        -3617.0 / 122400.0,
        1.0 / 156.0,
        -691.0 / 360360.0,
        1.0 / 1188.0,
        -1.0 / 1680.0,
        1.0 / 1260.0,
        -1.0 / 360.0,
        1.0 / 12.0,
    ];
    let inverse = z.recip();
    let square = inverse.powi(2);
    TERMS.into_iter().fold(S::zero(), |sum, term| sum * square + S::from_f64(term)) * inverse
}

pub fn ln_beta<S: Number>(a: S, b: S) -> S {
    let [a, b] = within_domain(a.greater(S::zero()) * b.greater(S::zero()), [a, b]);
    let is_ordered = a.less(b);
    let (small, large) = (select(is_ordered, a, b), select(is_ordered, b, a));
    small.ln_gamma() - ln_rising(large, small)
}

/// ln Γ(a + b) − ln Γ(a) for b ≤ a, from terms that are each a multiple of b.
fn ln_rising<S: Number>(a: S, b: S) -> S {
    // Π (1 + b / (a + j)) − 1 carries a into the range of Stirling's series.
    let excess = (0..STIRLING_START as u32).fold(S::zero(), |excess, j| {
        let ratio = b / (a + S::from_f64(j.into()));
        excess + ratio * (excess + S::one())
    });
    let z = a + S::from_f64(STIRLING_START);
    let (ratio, half) = (b / z, S::from_f64(0.5));
    // The slope of a tiny ratio underflows before z can scale it back, so there the first term of a series stands in.
    let by_series = || -ratio * (b + S::one()) * half;
    let leading =
        split(ratio, S::from_f64(1e-16), by_series, || (z - half) * ratio.ln_1p() - b) + b * (z + b).ln();
    leading + (stirling_remainder(z + b) - stirling_remainder(z)) - excess.ln_1p()
}
