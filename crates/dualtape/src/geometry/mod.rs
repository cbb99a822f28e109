//! Rotations and rigid motions in the plane and in space, with derivatives that are right at the identity.
//!
//! The usual formulas divide by the angle and take a shortcut where it is zero, which loses the derivative just
//! where an optimiser linearises. These use series there, and [`select`](crate::select) in place of branches, so
//! compiled code needs no guard.
//!
//! | Type | `exp` takes, and `log` gives | With the feature `nalgebra-0_35`, converts to and from |
//! |---|---|---|
//! | [`Rotation`] | the axis times the angle | `UnitQuaternion`, `Rotation3` |
//! | [`Pose`] | a velocity `[x, y, z]`, then an axis times an angle | `Isometry3` |
//! | [`Rotation2`] | the angle | `UnitComplex`, `Rotation2` |
//! | [`Pose2`] | a velocity `[x, y]`, then an angle | `Isometry2` |
//!
//! `a.compose(&b)`, also written `a * b`, applies `b` first. To optimise over one of these types, differentiate
//! with respect to a step from the present estimate:
//!
//! ```
//! use dualtape::{geometry::Rotation, prelude::*};
//! let estimate = Rotation::<f64>::identity();
//! let slopes = jacobian(|step| (estimate.cast() * Rotation::exp([step[0], step[1], step[2]])).log(), &[0.0_f64; 3])?;
//! assert_eq!(slopes, ndarray::Array2::<f64>::eye(3));
//! # Ok::<(), dualtape::Error>(())
//! ```

mod half_angle;
#[cfg(feature = "nalgebra-0_35")]
mod nalgebra;
mod plane;
mod pose;
mod rotation;
mod vector;

pub use self::plane::{Pose2, Rotation2};
pub use self::pose::Pose;
pub use self::rotation::Rotation;

/// Gives each type what follows from its `identity` and `compose`.
macro_rules! groups {
    ($($Group:ident),*) => {$(
        impl<S: crate::Number> Default for $Group<S> {
            fn default() -> Self {
                Self::identity()
            }
        }

        impl<S: crate::Number> std::ops::Mul for $Group<S> {
            type Output = Self;

            fn mul(self, first: Self) -> Self {
                self.compose(&first)
            }
        }
    )*};
}

groups!(Rotation, Pose, Rotation2, Pose2);
