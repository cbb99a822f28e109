//! The one device that keeps generic code on plain floats out of users' builds.

use std::any::Any;

/// A pointer to a generic function, as compiled once for each float width in the calling crate.
///
/// `$F` names a type parameter in scope that is `f32` or `f64`. Neither the function's path nor its signature may
/// mention `Self` or another type parameter.
///
/// ```
/// # use dualtape_core::{Float, precompiled};
/// fn total<F: Float>(entries: &[F]) -> F {
///     entries.iter().sum()
/// }
///
/// fn mean<F: Float>(entries: &[F]) -> F {
///     precompiled!(F, total as fn(&[F]) -> F)(entries) / F::from_f64(entries.len() as f64)
/// }
///
/// assert_eq!((mean(&[1.0_f32, 2.0]), mean(&[1.0_f64, 4.0])), (1.5, 2.5));
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! precompiled {
    ($F:ident, $function:path as $Signature:ty) => {
        $crate::plumbing::of_width::<$Signature>(
            $crate::precompiled!(@at f32, $F, $function, $Signature),
            $crate::precompiled!(@at f64, $F, $function, $Signature),
        )
    };
    // A `static` is emitted where it is defined. A constant or a vtable would be copied into each user's crate.
    (@at $Width:ty, $F:ident, $function:path, $Signature:ty) => {{
        type $F = $Width;
        static FUNCTION: $Signature = $function;
        &FUNCTION
    }};
}

/// Whichever of the two is a `T`.
#[inline(always)]
pub fn of_width<T: Copy + 'static>(single: &dyn Any, double: &dyn Any) -> T {
    *double.downcast_ref().or(single.downcast_ref()).expect("a plain float is f32 or f64")
}
