//! Variables at [singular points](crate::singular): what they tell their tape, and what they ask of it.

use super::{Handle, Var, scale};
use crate::error::OrRaise;
use crate::singular::refined;
use crate::singular::scalar::drift_of;
use crate::table::{Function, ZeroSlope};
use crate::tape::{Heading, Tape, active};
use crate::{Error, Number};

impl<S: Number> Var<S> {
    /// This zero as the operand of a cube root. Every other root is at its minimum there, so a zero tangent wins.
    /// But `∛(x³)` has the slope 1, so here the zero of a function that has levelled off becomes NaN.
    #[cold]
    #[inline(never)]
    pub(super) fn under_cube_root(self) -> Self {
        let Some(node) = self.handle.index().filter(|_| !self.value.is_provisional()) else { return self };
        let is_spoiled = with_tape(self.handle, |tape: &mut Tape<S>| {
            if !scale::is_zero(self.scale) {
                tape.spoil_levelled(node)?;
            }
            Ok(scale::is_zero(self.scale) && tape.probe().is_levelled(node))
        });
        if is_spoiled == Some(true) { Self { scale: S::literal(f64::NAN), ..self } } else { self }
    }

    fn tangent(&self, heading: Heading) -> S {
        with_tape(self.handle, |tape| tape.tangent(heading, self.term())).unwrap_or(S::zero())
    }

    pub(super) fn drift_on_tape(&self) -> f64 {
        let generic = self.tangent(Heading::Generic);
        if const { S::ORDER == 0 } {
            return drift_of(generic);
        }
        let pace = with_tape(self.handle, Tape::<S>::outer_pace).unwrap_or(1.0);
        refined(generic.unguarded_float().into(), self.tangent(Heading::Outer).drift(), generic.drift(), pace)
    }

    pub(super) fn on_own_node(self, is_leaning: bool) -> Self {
        if self.is_constant() {
            return self;
        }
        let handle = active::push([self.scale, S::zero()], [self.handle; 2]);
        if is_leaning {
            with_tape(handle, |tape: &mut Tape<S>| {
                tape.probe().leaning_scalars.extend(handle.index());
                Ok(())
            });
        }
        Self::recorded(self.value, handle)
    }
}

/// `None` for a constant or a foreign variable.
pub(super) fn with_tape<S: Number, R>(
    handle: Handle,
    work: impl FnOnce(&mut Tape<S>) -> Result<R, Error>,
) -> Option<R> {
    active::with_tape(handle.tag(), work).or_raise()
}

fn is_steep<S: Number>(scale: S, handle: Handle) -> bool {
    active::is_singular::<S>(handle.tag())
        && !drift_of(Var { value: scale, scale, handle }.tangent(Heading::Generic)).is_finite()
}

/// The slope of `function` in the variable on one `side`, once the tape has seen it if it is zero or infinite.
pub(super) fn vetted<S: Number>(function: Function, side: usize, slope: S, scale: S, handle: Handle) -> S {
    if slope.is_provisional() {
        return slope;
    }
    if scale::is_zero(slope) && function.zero_slopes()[side] == ZeroSlope::Stationary {
        note_levelled(scale, handle);
        return unless_steep(slope, scale, handle);
    }
    if slope.unguarded_float().is_infinite() && function.edges().is_some_and(|edges| edges.operand == side) {
        note_edge::<S>(handle);
    }
    slope
}

/// A `zero` slope, or NaN if its operand is steep.
#[cold]
#[inline(never)]
pub(super) fn unless_steep<S: Number>(zero: S, scale: S, handle: Handle) -> S {
    if !zero.is_provisional() && is_steep(scale, handle) { S::literal(f64::NAN) } else { zero }
}

/// Tells the tape that a later slope of zero in this variable may come from a function that levels off.
#[cold]
#[inline(never)]
pub(super) fn note_levelled<S: Number>(scale: S, handle: Handle) {
    if let Some(node) = handle.index().filter(|_| !scale.is_provisional() && !scale::is_zero(scale)) {
        with_tape(handle, |tape: &mut Tape<S>| tape.probe().note_levelled(node));
    }
}

/// Notes a product of two variables that are zero, and tells whether both are steep, so that its slopes lose.
pub(super) fn vanish_together<S: Number>(scales: [S; 2], handles: [Handle; 2]) -> bool {
    if handles[0] == handles[1] {
        note_levelled(scales[0], handles[0]);
    }
    is_steep(scales[0], handles[0]) && is_steep(scales[1], handles[1])
}

/// Tells the tape that a function is at an edge.
pub(super) fn note_edge<S: Number>(handle: Handle) {
    with_tape(handle, |tape: &mut Tape<S>| {
        tape.probe().is_singular = true;
        Ok(())
    });
}
