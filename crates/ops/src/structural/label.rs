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
    /// The class that it names, with `wrap` added if it is negative, or `usize::MAX` if that is no `usize`.
    #[doc(hidden)]
    fn onehot_class(self, wrap: usize) -> usize;
}

macro_rules! labels {
    ($($I:ty)*) => {$(
        impl Label for $I {}

        impl Integer for $I {
            #[inline]
            fn onehot_class(self, wrap: usize) -> usize {
                let wrapped = || wrap.checked_add_signed(isize::try_from(self).ok()?);
                usize::try_from(self).ok().or_else(wrapped).unwrap_or(usize::MAX)
            }
        }
    )*};
}

labels!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
