//! Machine code for dualtape's programs.
//!
//! Depend on `dualtape` with the feature `jit`. A program is lowered to a few kinds of instruction, registers
//! are assigned in one pass, and a target encodes the result: x86-64 with AVX2 or AVX-512, or AArch64.

#[cfg(target_arch = "aarch64")]
#[path = "aarch64.rs"]
mod host;
#[cfg(target_arch = "x86_64")]
#[path = "x86/mod.rs"]
mod host;

cfg_select! {
    any(target_arch = "x86_64", target_arch = "aarch64") => {
        mod allocate;
        mod build;
        mod callouts;
        mod lower;
        mod target;

        #[doc(hidden)]
        pub use host::backends;
    }
    _ => {
        #[doc(hidden)]
        pub fn backends() -> Vec<&'static dyn dualtape_ir::native::Backend> {
            Vec::new()
        }
    }
}
