//! `num_traits` for the number types.

/// Implements `num_traits::Float` and its companions.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_num_float {
    ([$($G:tt)*] $T:ty) => {};
}
