//! Points at which the chain rule needs more than each operation's slope.
//!
//! Both cases below ask for a number's *drift*: its derivative along one fixed, generic direction of the inputs, plus
//! a [`FINE`] share of the higher derivatives that it carries. A dual has that at hand, and a tape works it out when
//! it is first asked. No ordinary point does.
//!
//! - **A zero slope meets an infinite tangent.** [`ZeroSlope`](crate::table::ZeroSlope) says when the zero wins. Where
//!   it loses, the slope becomes NaN. An operand is *steep* if its drift is not finite, which is asked only once some
//!   function has been at one of its [`edges`](crate::table::Function::edges).
//! - **A second derivative passes a kink.** Shared slopes would give `|x|²` no curvature at 0. So each tie takes the side
//!   into which its operands drift. All ties then agree, and a smooth function of kinks has its own derivatives.
//!
//! The tip of a cone has no side to take. It keeps its slopes of zero but is made steep, so a square of it gives NaN.

mod ghost;
pub mod scalar;
pub mod tensor;

/// The weight in a drift of each further order, which decides only where the lower ones tie.
pub const FINE: f64 = 1.0 / (1 << 20) as f64;

/// The drift of a variable whose values carry derivatives at this `pace`, from its first derivative and its `pure` and
/// `mixed` second ones. Only the generic direction says whether it is steep.
#[inline]
pub(crate) fn refined(first: f64, pure: f64, mixed: f64, pace: f64) -> f64 {
    first + FINE * (if pure.is_finite() { pure } else { 0.0 } + FINE * mixed) / pace
}

/// An entry of the generic direction. They lie between 1 and 2, and no short integer combination of them is zero.
#[inline]
pub fn direction(index: u64) -> f64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    1.0 + (mix(mix(index + 1)) >> 41) as f64 / (1 << 23) as f64
}

/// What is known of a tensor's tangents without looking at them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It has none at this level.
    Constant,
    /// Compiled code will meet other values, so nothing may depend on these.
    Provisional,
    /// They have met no edge.
    Regular,
    /// Some may be infinite.
    Singular,
}

/// What a level notes about a tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// It comes from a function at an edge.
    Steep,
    /// It is the term by which ties take a side.
    Leaning,
}

/// The smallest normal number of both widths: a step that decides a side and changes nothing else.
const NUDGE: f64 = f32::MIN_POSITIVE as f64;

/// A nudge in the direction of `drift`, or zero if that has none.
#[inline]
fn nudge(drift: f64) -> f64 {
    if drift.abs() > 0.0 { NUDGE.copysign(drift) } else { 0.0 }
}

/// A factor that, taken twice, leaves nothing of a finite derivative, and lets infinity and NaN through.
#[inline]
fn damping<F: crate::Float>() -> F {
    <F::Native as num_traits::Float>::min_positive_value().into()
}
