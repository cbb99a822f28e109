//! Approximate equality of tensors. Like `==`, it compares shapes and values, not derivatives.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};

use super::Tensor;
use crate::number::generic::{self, Native};
use crate::{Float, Number};

impl<S: Number> Tensor<S> {
    fn all_pairs(&self, other: &Self, agree: impl Fn(S::Float, S::Float) -> bool) -> bool {
        let (ours, theirs) = (self.values(), other.values());
        self.shape() == other.shape() && ours.view().iter().zip(theirs.view()).all(|(&a, &b)| agree(a, b))
    }
}

impl<S: Number> AbsDiffEq for Tensor<S> {
    type Epsilon = S::Float;

    fn default_epsilon() -> S::Float {
        Float::EPSILON
    }

    fn abs_diff_eq(&self, other: &Self, epsilon: S::Float) -> bool {
        self.all_pairs(other, |a, b| generic::abs_diff_eq(a, b, epsilon))
    }
}

impl<S: Number> RelativeEq for Tensor<S> {
    fn default_max_relative() -> S::Float {
        Float::EPSILON
    }

    fn relative_eq(&self, other: &Self, epsilon: S::Float, max_relative: S::Float) -> bool {
        self.all_pairs(other, |a, b| generic::relative_eq(a, b, epsilon, max_relative))
    }
}

impl<S: Number> UlpsEq for Tensor<S> {
    fn default_max_ulps() -> u32 {
        Native::<S>::default_max_ulps()
    }

    fn ulps_eq(&self, other: &Self, epsilon: S::Float, max_ulps: u32) -> bool {
        self.all_pairs(other, |a, b| generic::ulps_eq(a, b, epsilon, max_ulps))
    }
}
