//! Whole programs, through every crate at once.

#[cfg(feature = "compile")]
mod compiled;
mod nist;
mod random;
