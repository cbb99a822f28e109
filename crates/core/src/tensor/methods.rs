//! Elementwise functions, sums and changes of shape.

use super::{IntoTensor, Tensor};
use crate::builtin::{Broadcast, Reshape, Sum, resolve_axis};
use crate::error::OrRaise;
use crate::number::functions::{binary_functions, unary_functions};
use crate::table::{Binary, Unary};
use crate::{Number, Primitive};

macro_rules! unary_methods {
    ($($doc:literal $method:ident $Op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(&self) -> Self {
            self.clone().unary(Unary::$Op).or_raise()
        }
    )*};
}

macro_rules! binary_methods {
    ($($doc:literal $method:ident $Op:ident;)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(&self, other: impl IntoTensor<S>) -> Self {
            Self::binary(Binary::$Op, self, other).or_raise()
        }
    )*};
}

/// Functions applied to each entry. Two operands broadcast against each other.
impl<S: Number> Tensor<S> {
    unary_functions!(unary_methods);
    binary_functions!(binary_methods);

    binary_methods! {
        "The larger of each pair, as [`Number::max`]." maximum Max;
        "The smaller of each pair, as [`Number::min`]." minimum Min;
    }

    /// Each entry to an integer power.
    #[track_caller]
    pub fn powi(&self, n: i32) -> Self {
        self.clone().unary(Unary::Powi(n)).or_raise()
    }

    /// The derivative of [`ln_gamma`](Self::ln_gamma).
    #[track_caller]
    pub fn digamma(&self) -> Self {
        self.polygamma(0)
    }

    /// The derivative of [`digamma`](Self::digamma) of the given order.
    #[track_caller]
    pub fn polygamma(&self, order: u32) -> Self {
        self.clone().unary(Unary::Polygamma(order)).or_raise()
    }

    /// The logarithm to a given base.
    #[track_caller]
    pub fn log(&self, base: impl IntoTensor<S>) -> Self {
        self.ln() / base.into_tensor().or_raise().ln()
    }

    /// Radians as degrees.
    #[track_caller]
    pub fn to_degrees(&self) -> Self {
        self * S::one().to_degrees()
    }

    /// Degrees as radians.
    #[track_caller]
    pub fn to_radians(&self) -> Self {
        self * S::one().to_radians()
    }

    /// Each entry held between `low` and `high`, as [`Number::clamp`].
    #[track_caller]
    pub fn clamp(&self, low: impl IntoTensor<S>, high: impl IntoTensor<S>) -> Self {
        Self::binary(Binary::AtMost, Self::binary(Binary::AtLeast, self, low).or_raise(), high).or_raise()
    }

    /// A mask: 1 where `self > other`, and 0 elsewhere.
    #[track_caller]
    pub fn greater(&self, other: impl IntoTensor<S>) -> Self {
        Self::binary(Binary::Less, other, self).or_raise()
    }

    /// A mask: 1 where `self >= other`, and 0 elsewhere.
    #[track_caller]
    pub fn greater_equal(&self, other: impl IntoTensor<S>) -> Self {
        Self::binary(Binary::LessEqual, other, self).or_raise()
    }

    /// Applies a scalar function to each entry, as one tape node.
    ///
    /// A function that captures other variables is right too, and is recorded entry by entry. It may be called
    /// twice on an entry, so it must keep no state. For a running sum or a counter, loop over
    /// [`to_scalars`](Self::to_scalars).
    ///
    /// ```compile_fail
    /// # use dualtape_core::Tensor;
    /// let sum = std::cell::Cell::new(0.0);
    /// Tensor::<f64>::zeros(&[3]).map(|entry| sum.replace(sum.get() + entry));
    /// ```
    #[track_caller]
    pub fn map(&self, function: impl Fn(S) -> S + Sync) -> Self {
        S::map_tensor(self, function).or_raise()
    }
}

/// Sums and changes of shape.
impl<S: Number> Tensor<S> {
    /// The sum of all entries, added pairwise.
    #[track_caller]
    pub fn sum(&self) -> S {
        Sum::over(0..self.ndim()).apply([self.clone()]).and_then(|sum| sum.entry(0)).or_raise()
    }

    /// The sums along an axis, which is removed. A negative axis counts from the end.
    #[track_caller]
    pub fn sum_axis(&self, axis: isize) -> Self {
        let axis = resolve_axis("sum_axis", axis, self.shape()).or_raise();
        Sum::over([axis]).apply([self.clone()]).or_raise()
    }

    /// The same row-major entries in another shape of the same size.
    #[track_caller]
    pub fn reshape(&self, shape: &[usize]) -> Self {
        Reshape::new(shape).apply([self.clone()]).or_raise()
    }

    /// A view that repeats the entries to fill `shape`, as in NumPy.
    #[track_caller]
    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        Broadcast::new(shape).apply([self.clone()]).or_raise()
    }
}
