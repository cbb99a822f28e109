//! The special functions that are outside the prelude.

mod incomplete;
mod ln_beta;

use dualtape_core::builtin::{Broadcast, broadcast_shape};
use dualtape_core::error::OrRaise;
use dualtape_core::table::Unary;
use dualtape_core::{Error, IntoTensor, Number, Shape, Tensor, select};

use self::incomplete::Tail;
use crate::sealed::IsTensor;

/// Calls `$emit! { "doc" method function; ... }` with the functions of one argument.
macro_rules! unary_functions {
    ($emit:ident) => {
        $emit! {
            "The x at which `normal_cdf` has this value." normal_quantile Unary::NormalQuantile;
            "The Bessel function J₀." bessel_j0 Unary::BesselJ(0);
            "The Bessel function J₁." bessel_j1 Unary::BesselJ(1);
            "The modified Bessel function I₀(x), times e^−|x|." bessel_i0e Unary::ScaledBesselI0(0);
            "The modified Bessel function I₁(x), times e^−|x|." bessel_i1e Unary::ScaledBesselI1(0);
        }
    };
}

macro_rules! of_numbers {
    ($($doc:literal $method:ident Unary::$Op:ident $(($n:literal))?;)*) => {$(
        #[doc = $doc]
        #[inline]
        fn $method(self) -> Self {
            self.apply_unary(dualtape_core::table::$Op $(($n))?)
        }
    )*};
}

macro_rules! of_tensors {
    ($($doc:literal $method:ident $op:expr;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        fn $method(&self) -> Tensor<S> {
            self.borrow().clone().unary($op).or_raise()
        }
    )*};
}

/// Special functions of a number. Sealed, and not in the prelude. Outside its domain each is NaN.
///
/// ```
/// # use dualtape_ops::SpecialFunctions;
/// // A chi-squared variable of 2 degrees of freedom exceeds 100 with probability e⁻⁵⁰.
/// assert!(((100.0_f64 / 2.0).gamma_q(1.0).ln() + 50.0).abs() < 1e-13);
/// ```
pub trait SpecialFunctions: Number {
    unary_functions!(of_numbers);

    /// ln B(`self`, `b`) of positive arguments, which keeps its digits where one is far larger than the other.
    fn ln_beta(self, b: impl Into<Self>) -> Self {
        ln_beta::ln_beta(self, b.into())
    }

    /// The regularised lower incomplete gamma function P(`a`, `self`), for a shape `a` of at most 2²⁴.
    #[track_caller]
    fn gamma_p(self, a: impl Into<Self>) -> Self {
        incomplete::gamma(Tail::Lower, a.into(), self)
    }

    /// 1 − [`gamma_p`](Self::gamma_p), accurate where it is small.
    #[track_caller]
    fn gamma_q(self, a: impl Into<Self>) -> Self {
        incomplete::gamma(Tail::Upper, a.into(), self)
    }

    /// The regularised incomplete beta function at `self`, for shapes `a` and `b` of at most 2²⁴.
    #[track_caller]
    fn beta_inc(self, a: impl Into<Self>, b: impl Into<Self>) -> Self {
        incomplete::beta(a.into(), b.into(), self)
    }
}

impl<S: Number> SpecialFunctions for S {}

/// The [`SpecialFunctions`] of each entry of a [`Tensor`]. Sealed, and not in the prelude. Operands broadcast.
pub trait SpecialOps<S: Number>: IsTensor<S> {
    unary_functions!(of_tensors);

    /// As [`SpecialFunctions::ln_beta`].
    #[track_caller]
    fn ln_beta(&self, b: impl IntoTensor<S>) -> Tensor<S> {
        by_entry("ln_beta", [self.borrow().clone(), b.into_tensor().or_raise()], |[a, b]| a.ln_beta(b))
            .or_raise()
    }

    /// As [`SpecialFunctions::gamma_p`].
    #[track_caller]
    fn gamma_p(&self, a: impl IntoTensor<S>) -> Tensor<S> {
        by_entry("gamma_p", [self.borrow().clone(), a.into_tensor().or_raise()], |[x, a]| x.gamma_p(a))
            .or_raise()
    }

    /// As [`SpecialFunctions::gamma_q`].
    #[track_caller]
    fn gamma_q(&self, a: impl IntoTensor<S>) -> Tensor<S> {
        by_entry("gamma_q", [self.borrow().clone(), a.into_tensor().or_raise()], |[x, a]| x.gamma_q(a))
            .or_raise()
    }

    /// As [`SpecialFunctions::beta_inc`].
    #[track_caller]
    fn beta_inc(&self, a: impl IntoTensor<S>, b: impl IntoTensor<S>) -> Tensor<S> {
        let operands = [self.borrow().clone(), a.into_tensor().or_raise(), b.into_tensor().or_raise()];
        by_entry("beta_inc", operands, |[x, a, b]| x.beta_inc(a, b)).or_raise()
    }
}

impl<S: Number> SpecialOps<S> for Tensor<S> {}

/// Applies a function of numbers to operands that broadcast.
fn by_entry<S: Number, const N: usize>(
    operation: &str,
    operands: [Tensor<S>; N],
    function: fn([S; N]) -> S,
) -> Result<Tensor<S>, Error> {
    let shape =
        operands.iter().try_fold(Shape::new(), |shape, x| broadcast_shape(operation, &shape, x.shape()))?;
    let entries = operands.into_iter().map(|operand| Broadcast::to(&shape, operand)?.into_scalars());
    let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
    for place in 0..entries[0].len() {
        entries[0][place] = function(std::array::from_fn(|operand| entries[operand][place]));
    }
    Tensor::from_vec(&shape, entries.swap_remove(0))
}

/// `below()` if `x < bound`, and otherwise `rest()`. Compiled code computes both, and so needs no guard.
fn split<S: Number>(x: S, bound: S, below: impl FnOnce() -> S, rest: impl FnOnce() -> S) -> S {
    if x.is_provisional() || bound.is_provisional() {
        select(x.less(bound), below(), rest())
    } else if x < bound {
        below()
    } else {
        rest()
    }
}

/// The arguments if the mask is set, and otherwise NaN, with NaN for their slopes.
fn within_domain<S: Number, const N: usize>(mask: S, arguments: [S; N]) -> [S; N] {
    let factor = select(mask, S::one(), S::from_f64(f64::NAN));
    arguments.map(|argument| argument * factor)
}
