//! Onehot encodings, diagonals and padding: each output entry copies one input entry or a fill value.

mod basis;

pub use basis::{Basis, basis};
