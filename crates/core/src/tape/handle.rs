//! How a variable names its place on a tape.

use crate::tag;

/// A call's tag and a number on its tape, or zero for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle(pub(super) u64);

impl Handle {
    pub(crate) const CONSTANT: Self = Self(0);
    /// That of a result whose operands the tape did not accept.
    pub(super) const MIXED: Self = Self::new(tag::MIXED, 0);

    #[inline(always)]
    pub(crate) const fn new(tag: u32, index: u32) -> Self {
        Self((tag as u64) << 32 | index as u64)
    }

    /// The handle of what the tape recorded, if it accepted the operands.
    #[inline(always)]
    pub(crate) fn recorded(tag: u32, index: Option<u32>) -> Self {
        index.map_or(Self::MIXED, |index| Self::new(tag, index))
    }

    #[inline(always)]
    pub(crate) fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn index(self) -> Option<u32> {
        (self != Self::CONSTANT).then_some(self.0 as u32)
    }
}
