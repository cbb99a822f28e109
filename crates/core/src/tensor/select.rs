//! Choosing between two values without a branch.

use super::{IntoTensor, Tensor};
use crate::error::OrRaise;
use crate::table::{Binary, BinaryOp, Gate, GateNot};
use crate::{Error, Number};

/// `if_set` where `mask` is not zero, and `if_clear` elsewhere, for numbers or for tensors that broadcast.
///
/// Masks come from [`greater`](Number::greater), [`less`](Number::less) and their kin. The arm that is not
/// chosen is harmless even if it is NaN. Unlike an `if`, both arms count in a sparsity pattern, and
/// compiled code needs no guard.
///
/// ```
/// # use dualtape_core::{Number, select};
/// let x = -4.0_f64;
/// assert_eq!(select(x.greater(0.0), x.sqrt(), 0.0), 0.0);
/// ```
#[inline(always)]
#[track_caller]
pub fn select<M: Select<A, B>, A, B>(mask: M, if_set: A, if_clear: B) -> M::Output {
    mask.choose(if_set, if_clear)
}

/// A mask that can [`select`] between an `A` and a `B`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mask that selects between `{A}` and `{B}`",
    note = "make the mask with a method such as `x.greater(0.0)`; for a `bool`, write an `if`"
)]
pub trait Select<A, B>: sealed::Sealed {
    /// The number or tensor that is chosen.
    type Output;

    #[doc(hidden)]
    #[track_caller]
    fn choose(self, if_set: A, if_clear: B) -> Self::Output;
}

mod sealed {
    pub trait Sealed {}

    impl<S: crate::Number> Sealed for S {}
    impl<S: crate::Number> Sealed for crate::Tensor<S> {}
    impl<S: crate::Number> Sealed for &crate::Tensor<S> {}
}

impl<S: Number, A: Into<S>, B: Into<S>> Select<A, B> for S {
    type Output = S;

    #[inline(always)]
    fn choose(self, if_set: A, if_clear: B) -> S {
        Gate.of(self, if_set.into()) + GateNot.of(self, if_clear.into())
    }
}

impl<S: Number, A: IntoTensor<S>, B: IntoTensor<S>> Select<A, B> for &Tensor<S> {
    type Output = Tensor<S>;

    fn choose(self, if_set: A, if_clear: B) -> Tensor<S> {
        let chosen = || -> Result<Tensor<S>, Error> {
            let set = Tensor::binary(Binary::Gate, self, if_set)?;
            Tensor::binary(Binary::Add, set, Tensor::binary(Binary::GateNot, self, if_clear)?)
        };
        chosen().or_raise()
    }
}

impl<S: Number, A: IntoTensor<S>, B: IntoTensor<S>> Select<A, B> for Tensor<S> {
    type Output = Tensor<S>;

    fn choose(self, if_set: A, if_clear: B) -> Tensor<S> {
        (&self).choose(if_set, if_clear)
    }
}
