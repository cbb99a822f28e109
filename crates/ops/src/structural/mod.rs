//! Onehot encodings, diagonals and padding: each output entry copies one input entry or a fill value.

mod basis;
mod diag;
mod diag_part;
mod matrix_diag;
mod matrix_diag_part;
mod onehot;
mod padded;
mod padded_mode;
mod widths;

pub use basis::{Basis, basis};
pub use diag::diag;
pub use diag_part::diag_part;
pub use matrix_diag::matrix_diag;
pub use matrix_diag_part::matrix_diag_part;
pub use onehot::OneHot;
pub use padded::padded;
pub use padded_mode::{PadMode, padded_mode};
