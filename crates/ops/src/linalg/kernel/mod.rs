//! Dense kernels on plain floats. The factorisations recurse on halves, so most of their work is in `gemm`.

pub mod adjugate;
pub mod cholesky;
pub mod eigen;
pub mod lu;
pub mod matrix;
pub mod product;
pub mod triangular;
