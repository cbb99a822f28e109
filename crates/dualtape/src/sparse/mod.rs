//! Sparse Jacobians and Hessians.

pub(crate) mod prelude {}
