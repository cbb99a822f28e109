//! The one device that keeps generic code on plain floats out of users' builds.

use std::any::Any;

/// A pointer to a generic function, as compiled once for each float width in the calling crate.
///
/// `$F` names a type parameter in scope that is `f32` or `f64`. Neither the function's path nor its signature may
/// mention `Self` or another type parameter. With `S in [f64]` the parameter may be any `Number`: the listed types,
/// which are floats or a `Var` of one, are precompiled, and every other type gets the generic function.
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
        $crate::plumbing::function_as::<$Signature>(if const { size_of::<$F>() == size_of::<f32>() } {
            $crate::precompiled!(@at f32, $F, $function, $Signature)
        } else {
            $crate::precompiled!(@at f64, $F, $function, $Signature)
        })
    };
    ($S:ident in [$($Listed:ty),+], $function:path as $Signature:ty) => {
        $(if const { $crate::plumbing::are_alike::<$S, $Listed>() } {
            $crate::plumbing::function_as::<$Signature>($crate::precompiled!(@at $Listed, $S, $function, $Signature))
        } else)+ {
            $function as $Signature
        }
    };
    // A `static` is emitted where it is defined. A constant or a vtable would be copied into each user's crate.
    (@at $Listed:ty, $F:ident, $function:path, $Signature:ty) => {{
        type $F = $Listed;
        static FUNCTION: $Signature = $function;
        &FUNCTION
    }};
}

/// The function pointer that the caller knows to be a `T`.
#[inline(always)]
pub fn function_as<T: Copy + 'static>(function: &dyn Any) -> T {
    match function.downcast_ref() {
        Some(function) => *function,
        None => unreachable!("the function was compiled for another number type"),
    }
}

/// Renames a type that the caller knows to be the same.
#[inline(always)]
pub fn same_type<A: 'static, B: 'static>(value: A) -> B {
    let mut slot = Some(value);
    (&mut slot as &mut dyn Any)
        .downcast_mut::<Option<B>>()
        .and_then(Option::take)
        .expect("the types are equal")
}
