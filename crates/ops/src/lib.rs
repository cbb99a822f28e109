//! The array primitives of dualtape.

mod linalg;
mod reduce;

pub use linalg::*;
pub use reduce::*;
