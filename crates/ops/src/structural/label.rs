//! The integer types that name classes.

use std::fmt::Display;

/// A type of label for [`OneHot`](crate::OneHot): any built-in integer. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a onehot label",
    label = "expected an integer type",
    note = "round floats as you see fit, as in `labels.mapv(|label| label.round() as i64)`"
)]
pub trait Label: Copy + Display + Sync + Integer {}

/// Keeps [`Label`] closed.
pub trait Integer {
    /// The class that it names, with `wrap` added if it is negative, or at least `isize::MAX`
    /// if it names none at any depth.
    #[doc(hidden)]
    fn onehot_class(self, wrap: usize) -> usize;
}

macro_rules! labels {
    ($($I:ty)*) => {$(
        impl Label for $I {}

        impl Integer for $I {
            #[inline]
            fn onehot_class(self, wrap: usize) -> usize {
                let label = isize::try_from(self).unwrap_or(isize::MAX);
                (if label < 0 { wrap } else { 0 }).wrapping_add_signed(label)
            }
        }
    )*};
}

labels!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
