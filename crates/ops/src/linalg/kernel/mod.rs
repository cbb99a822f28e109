//! Dense kernels on plain floats: calls to faer, with what differentiation asks for beyond it.

pub mod adjugate;
mod balance;
pub mod cholesky;
pub mod eigen;
mod jacobi;
pub mod lu;
pub mod matrix;
pub mod product;
pub mod triangular;
