//! Whole programs, through every crate at once.

mod nist;
mod random;
