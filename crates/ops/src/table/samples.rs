//! Inputs for the cases. Their entries are all different, so no sample sits on a tie.

use dualtape_core::Shape;
use ndarray::{ArrayD, Dimension};

/// A shape, and the kind of values in it.
pub(super) struct Sample {
    shape: Shape,
    kind: Kind,
}

enum Kind {
    Signed,
    Within(f64, f64),
    Square { symmetric: bool },
}

/// Entries of either sign, of magnitude 0.3 to 1.5.
pub(super) fn any(shape: &[usize]) -> Sample {
    Sample { shape: shape.into(), kind: Kind::Signed }
}

/// Entries between `low` and `high`.
pub(super) fn within(low: f64, high: f64, shape: &[usize]) -> Sample {
    Sample { shape: shape.into(), kind: Kind::Within(low, high) }
}

/// Well-conditioned matrices in the last two axes. They are not symmetric.
pub(super) fn invertible(shape: &[usize]) -> Sample {
    Sample { shape: shape.into(), kind: Kind::Square { symmetric: false } }
}

/// Symmetric positive-definite matrices in the last two axes, whose eigenvalues lie well apart.
pub(super) fn definite(shape: &[usize]) -> Sample {
    Sample { shape: shape.into(), kind: Kind::Square { symmetric: true } }
}

impl Sample {
    /// The values, which differ from one `input` of a case to the next.
    pub(super) fn values(&self, input: usize) -> ArrayD<f64> {
        // Multiples of the golden ratio spread over 0..1 as evenly as any sequence can.
        let spread = |index: &[usize]| {
            let flat = index.iter().zip(&self.shape).fold(0, |flat, (at, len)| flat * len + at);
            ((1 + flat + 37 * input) as f64 * std::f64::consts::GOLDEN_RATIO).fract()
        };
        ArrayD::from_shape_fn(&self.shape[..], |index| match (&self.kind, index.slice()) {
            (Kind::Signed, index) => {
                let signed = 2.4 * spread(index) - 1.2;
                signed + 0.3_f64.copysign(signed)
            }
            (Kind::Within(low, high), index) => low + (high - low) * spread(index),
            (&Kind::Square { symmetric }, index) => {
                let (batch, &[row, column]) = index.split_last_chunk().expect("a matrix has two axes");
                let place = if symmetric { [row.max(column), row.min(column)] } else { [row, column] };
                let diagonal = if row == column { 1.5 + row as f64 } else { 0.0 };
                diagonal + 0.6 * spread(&[batch, &place].concat()) - 0.3
            }
        })
    }
}
