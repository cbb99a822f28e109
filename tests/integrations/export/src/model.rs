//! The model, which the build script and the program share. It needs neither dualtape nor the standard library.

use num_traits::Float;

/// Where the hand of an arm with two links is, in a plane.
pub fn hand<S: Float>(angles: &[S], lengths: &[S]) -> [S; 2] {
    let (shoulder, elbow) = (angles[0], angles[0] + angles[1]);
    [
        lengths[0] * shoulder.cos() + lengths[1] * elbow.cos(),
        lengths[0] * shoulder.sin() + lengths[1] * elbow.sin(),
    ]
}
