//! One place where something other than calculus decided a derivative.

use std::fmt;

use crate::check::Place;

/// What decided a derivative at the place of a [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NoteKind {
    /// A kink, a tie or a jump was hit, as by `abs` at 0, `max` of equals or `floor` of an integer.
    Kink,
    /// An operation was at the edge of its domain or beyond, or its slope overflowed.
    DomainEdge,
    /// An infinite slope met a derivative that is exactly zero, as after an underflow, and the zero won.
    ZeroBeatInfinity,
    /// A variable was compared with something equal to it, or so close that rounding could decide.
    CloseComparison,
    /// A variable that is zero here was compared with zero or with a small threshold.
    SpecialCaseAtZero,
    /// The value of a variable was read as a plain float.
    ValueRead,
    /// An input affects the result only through comparisons.
    OnlyCompared,
    /// The result jumps at many places close by, where a comparison or a rounding comes out otherwise.
    Jump,
}

impl NoteKind {
    fn remedy(self) -> &'static str {
        match self {
            Self::Kink => {
                "a convention chose the slope; if the whole function is smooth here, write it without the kink, \
                as `x * x` for `x.abs().powi(2)`"
            }
            Self::DomainEdge => {
                "move the point inside the domain, or rewrite the formula so that it stays there"
            }
            Self::ZeroBeatInfinity => {
                "the product counts as 0, whatever its limit; cancel the two by hand, or stay in logarithms, \
                as `ln_normal_cdf`, `log_softmax` and `logaddexp` do"
            }
            Self::CloseComparison | Self::SpecialCaseAtZero => {
                "only the branch taken is differentiated, so it must hold near the point too; use a series for a \
                formula, `dualtape::geometry` for a rotation, `ImplicitRoot` for a solver, or a cap on a step size"
            }
            Self::ValueRead => {
                "what is computed from it has no derivative; keep the variable, or write \
                `.stop_gradient().value()` where that is meant"
            }
            Self::OnlyCompared => {
                "no derivative passes through a comparison; for the result of a search or a solver, \
                use `ImplicitRoot`"
            }
            Self::Jump => {
                "such jumps add up to a slope that the derivative leaves out, as in an average over random paths; \
                replace the step by a narrow ramp, such as `((x - threshold) / width).sigmoid()`"
            }
        }
    }
}

/// One line at which something other than calculus decided a derivative. It prints with a remedy.
#[derive(Clone, Debug)]
pub struct Note {
    pub(super) kind: NoteKind,
    pub(super) place: Place,
    /// What happened the first time.
    pub(super) detail: String,
    pub(super) count: usize,
}

impl Note {
    /// What decided.
    pub fn kind(&self) -> NoteKind {
        self.kind
    }

    /// Where.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// How often it happened on this line.
    pub fn count(&self) -> usize {
        self.count
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.place, self.detail)?;
        if self.count > 1 {
            write!(formatter, " (and {} more)", self.count - 1)?;
        }
        write!(formatter, "\n    {}", self.kind.remedy())
    }
}
