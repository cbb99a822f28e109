//! The array primitives of dualtape.

mod linalg;
mod reduce;
mod structural;

pub use linalg::*;
pub use reduce::*;
pub use structural::*;
