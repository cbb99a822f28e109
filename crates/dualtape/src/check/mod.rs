//! Checking derivatives against finite differences.

pub(crate) mod prelude {}
