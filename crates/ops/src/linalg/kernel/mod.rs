//! Dense kernels on plain floats: calls to faer, with what differentiation asks for beyond it.

pub mod adjugate;
pub mod cholesky;
pub mod eigen;
pub mod lu;
pub mod matrix;
pub mod product;
pub mod triangular;
