//! Functions that hot loops call only rarely.

/// Defines a cold function that leaves its caller's floats in their registers.
///
/// The System V convention on x86-64 lets a call overwrite every vector register, so even a call that never happens
/// moves a loop's sums to the stack. That of Windows keeps ten of them, and works on every system.
#[doc(hidden)]
#[macro_export]
macro_rules! rarely_called {
    ($(#[$meta:meta])* $visibility:vis fn $($function:tt)*) => {
        $(#[$meta])*
        #[cfg(target_arch = "x86_64")]
        #[cold]
        #[inline(never)]
        #[allow(improper_ctypes_definitions, reason = "only Rust calls it")]
        $visibility extern "win64-unwind" fn $($function)*

        $(#[$meta])*
        #[cfg(not(target_arch = "x86_64"))]
        #[cold]
        #[inline(never)]
        $visibility fn $($function)*
    };
}
