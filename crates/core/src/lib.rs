//! Numbers, tensors and the reverse-mode tape of dualtape.
//!
//! Depend on `dualtape`, which re-exports what is meant for users.

#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod math;

pub use error::{Error, ErrorKind};
