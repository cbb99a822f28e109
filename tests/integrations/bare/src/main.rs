//! The code that `../generate.rs` wrote into the folder `EXPORTED`, as a whole program.

#![no_std]
#![no_main]
#![deny(warnings)]

use core::hint::black_box;

#[forbid(unsafe_code)]
mod exported {
    include!(concat!(env!("EXPORTED"), "/exported.rs"));
}

use exported::*;

/// Nothing defines the function that this calls, so the program links only if it cannot panic.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn exported_code_can_panic() -> !;
    }
    exported_code_can_panic()
}

/// Returns 0, or the number of a guard.
#[unsafe(no_mangle)]
extern "C" fn arm(x: &[f64; 18], value: &mut [f64; 6], jacobian: &mut [f64; 108]) -> u32 {
    arm_jacobian(x, &[], value, jacobian).err().unwrap_or(0)
}

/// Where the linker starts. It keeps what this reaches.
#[unsafe(no_mangle)]
extern "C" fn _start() {
    black_box(arm as *const ());
    black_box(springs_sparse_hessian_with_work as *const ());
}
