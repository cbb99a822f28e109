//! One derivative that is wrong, or that could not be confirmed.

use std::fmt;

use super::tolerance::severity;

/// A way to compute derivatives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum CheckMode {
    /// No derivative: a primitive's kernel.
    Primal,
    /// VJPs, backward over the tape.
    Reverse,
    /// JVPs, forward over the tape.
    Forward,
    /// JVPs on dual numbers.
    Dual,
    /// VJPs of a VJP.
    ReverseOverReverse,
    /// JVPs of a VJP.
    ForwardOverReverse,
    /// JVPs of a JVP, on nested dual numbers.
    DualOverDual,
    /// Your own closure, as given to [`check_jacobian`](crate::check_jacobian) and its kin.
    ByHand,
}

impl fmt::Display for CheckMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Primal => "primal",
            Self::Reverse => "reverse",
            Self::Forward => "forward",
            Self::Dual => "dual",
            Self::ReverseOverReverse => "reverse over reverse",
            Self::ForwardOverReverse => "forward over reverse",
            Self::DualOverDual => "dual over dual",
            Self::ByHand => "by hand",
        })
    }
}

/// What a [`Finding`] says: a failure, or a reason why finite differences cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FindingKind {
    /// The derivative differs from the finite differences.
    Mismatch,
    /// The derivative differs from that of another mode by more than rounding.
    DiffersFrom(CheckMode),
    /// A rule gives another result for a stack of this many seeds than for one at a time.
    StackedSeeds(usize),
    /// A primitive gives another result on strided operands than on their copies.
    Strides,
    /// A primitive's declared structure leaves out a derivative that is not zero.
    Structure,
    /// The slopes on the two sides differ.
    Kink,
    /// The function fails, or is not finite, however close to the point.
    DomainEdge,
    /// The input or the output is not finite, or the derivative overflows.
    NotFinite,
    /// The differences settle on no one value, because of a jump, noise or rounding.
    Unsettled,
    /// The derivative agrees, but so would one that is off by a large share of a typical derivative.
    Coarse,
}

impl FindingKind {
    /// Whether something is wrong, and not just unconfirmed.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Kink | Self::DomainEdge | Self::NotFinite | Self::Unsettled | Self::Coarse)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch => write!(formatter, "differs from finite differences"),
            Self::DiffersFrom(mode) => write!(formatter, "differs from {mode} mode"),
            Self::StackedSeeds(seeds) => write!(formatter, "{seeds} stacked seeds differ from one at a time"),
            Self::Strides => write!(formatter, "strided operands differ from their copies"),
            Self::Structure => write!(formatter, "outside the declared structure"),
            Self::Kink => write!(formatter, "inconclusive: a kink"),
            Self::DomainEdge => write!(formatter, "inconclusive: the edge of the domain"),
            Self::NotFinite => write!(formatter, "inconclusive: not finite"),
            Self::Unsettled => write!(formatter, "inconclusive: a jump, noise or rounding"),
            Self::Coarse => write!(formatter, "inconclusive: the differences are too coarse"),
        }
    }
}

/// One derivative that is wrong, or that could not be confirmed.
///
/// Positions count entries in row-major order, through the members of a tuple or a struct, or the inputs of a primitive.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) mode: CheckMode,
    pub(super) kind: FindingKind,
    pub(super) output: Option<usize>,
    pub(super) input: Option<usize>,
    pub(super) second_input: Option<usize>,
    pub(super) derivative: f64,
    pub(super) expected: f64,
    pub(super) tolerance: f64,
    /// The inputs of a primitive that were constant.
    pub(super) constants: Vec<usize>,
}

impl Finding {
    pub(super) fn new(
        mode: CheckMode,
        kind: FindingKind,
        derivative: f64,
        expected: f64,
        tolerance: f64,
    ) -> Self {
        let (output, input, second_input) = (None, None, None);
        Self {
            mode,
            kind,
            output,
            input,
            second_input,
            derivative,
            expected,
            tolerance,
            constants: Vec::new(),
        }
    }

    /// The mode that gave the derivative.
    pub fn mode(&self) -> CheckMode {
        self.mode
    }

    /// What was found.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// The position in the output, unless the finding is about a sum over it.
    pub fn output(&self) -> Option<usize> {
        self.output
    }

    /// The position in the input, unless the finding is about a direction.
    pub fn input(&self) -> Option<usize> {
        self.input
    }

    /// The other position in the input, for a second derivative.
    pub fn second_input(&self) -> Option<usize> {
        self.second_input
    }

    /// What the mode gave.
    pub fn derivative(&self) -> f64 {
        self.derivative
    }

    /// What it was compared with, or NaN if there was nothing.
    pub fn expected(&self) -> f64 {
        self.expected
    }

    /// The gap that was allowed between the two.
    pub fn tolerance(&self) -> f64 {
        self.tolerance
    }

    /// Higher is worse, and every failure is above every doubt.
    pub(super) fn severity(&self) -> f64 {
        if self.kind.is_failure() { severity(self.derivative, self.expected, self.tolerance) } else { -1.0 }
    }
}
