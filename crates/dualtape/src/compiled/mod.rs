//! Derivatives as machine code.

pub(crate) mod prelude {}
