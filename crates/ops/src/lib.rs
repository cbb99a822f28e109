//! The array primitives of dualtape.

mod kernel;
mod linalg;
mod reduce;
mod structural;

pub use linalg::*;
pub use reduce::*;
pub use structural::*;
