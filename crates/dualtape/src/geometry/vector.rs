//! Arithmetic on short arrays.

use crate::Number;

pub(super) fn dot<S: Number>(a: [S; 3], b: [S; 3]) -> S {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn cross<S: Number>(a: [S; 3], b: [S; 3]) -> [S; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub(super) fn sum<S: Number, const N: usize>(a: [S; N], b: [S; N]) -> [S; N] {
    std::array::from_fn(|axis| a[axis] + b[axis])
}

pub(super) fn scaled<S: Number, const N: usize>(a: [S; N], factor: S) -> [S; N] {
    a.map(|entry| entry * factor)
}

/// The same direction with a largest entry of size 1, so that its squares are in range. The divisor is a constant.
pub(super) fn rescaled<S: Number, const N: usize>(a: [S; N]) -> [S; N] {
    let largest = a.iter().fold(S::zero(), |largest, entry| largest.max(entry.stop_gradient().abs()));
    a.map(|entry| entry / largest)
}

/// `x + first (w × x) + second (w × (w × x))`, the form of every power series in the cross product with `w`.
pub(super) fn turned<S: Number>(x: [S; 3], w: [S; 3], first: S, second: S) -> [S; 3] {
    let once = cross(w, x);
    sum(x, sum(scaled(once, first), scaled(cross(w, once), second)))
}
