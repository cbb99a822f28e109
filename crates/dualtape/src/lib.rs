//! Automatic differentiation for stable Rust.

mod check;
#[cfg(feature = "compile")]
mod compiled;
mod custom;
mod differentiable;
pub mod geometry;
mod large;
mod sparse;
mod taylor;
mod transform;

#[cfg(feature = "nalgebra-0_35")]
pub use dualtape_core::RealScalar;
pub use dualtape_core::{
    Cotangents, Error, ErrorKind, Float, Input, IntoTensor, Keep, Number, Output, Point, Primitive, Scalar,
    Select, Shape, Structure, Tangents, Tensor, Var, dot, memory_budget, select, set_memory_budget,
};
#[cfg(feature = "derive")]
pub use dualtape_derive::Differentiable;
pub use dualtape_forward::{Dual, Jet};
pub use dualtape_ops::{
    ArrayOps, Basis, FactorOps, Label, LinalgOps, MatrixFunctionOps, OneHot, PadMode, ReduceOps, ShapeOps,
    SparseConstant, SpecialFunctions, SpecialOps, StructuralOps, WindowOps, basis, condition_number, diag,
    diag_part, matrix_diag, matrix_diag_part, padded, padded_mode, primitives,
};
#[cfg(feature = "fft")]
pub use dualtape_ops::{ComplexTensor, FourierOps};
pub use ndarray;

pub use crate::check::{
    Audit, Audited, ByHand, CheckMode, CheckReport, Finding, FindingKind, GradCheck, NonFinite, Note,
    NoteKind, Place, Verdict, Watched, audit, check_against_exact, check_gradient, check_hessian,
    check_jacobian, check_primitive, find_nan, gradcheck,
};
#[cfg(feature = "compile")]
pub use crate::compiled::{
    Batch, CompileReport, CompileStats, Compiled, CompiledFunction, Export, Rows, Scan, Traced, compile,
    compile_batch, compile_scan, compile_with,
};
pub use crate::custom::CustomRule;
pub use crate::differentiable::Differentiable;
pub use crate::large::{Checkpointed, ImplicitRoot, ParallelSum, Precision, Residual, Step, Term};
pub use crate::sparse::{PreparedSparsity, SparseMatrix, SparsityPattern, sparse_hessian, sparse_jacobian};
pub use crate::taylor::{laplacian, taylor};
pub use crate::transform::{
    Jacobian, Linearization, WithAux, derivative, grad, grad_into, gradfwd, hessian, hvp, jacfwd, jacobian,
    jacobian_into, jacrev, jvp, linearize, value_and_derivative, value_and_grad, value_and_grad_with_aux,
    value_and_gradfwd, value_and_jacobian, value_grad_hessian, vjp,
};

/// What the code from the derive macro calls.
#[doc(hidden)]
pub mod __derive {
    pub use dualtape_core::io::{Fields, Lift, Path, Visit, composite};
    pub use dualtape_core::{impl_composite_input, impl_composite_output};
}

/// The names that most programs need: `use dualtape::prelude::*`.
pub mod prelude {
    pub use dualtape_ops::prelude::*;

    pub use crate::check::prelude::*;
    #[cfg(feature = "compile")]
    pub use crate::compiled::prelude::*;
    pub use crate::large::{Checkpointed, ImplicitRoot, ParallelSum, Residual, Step, Term};
    pub use crate::sparse::{PreparedSparsity, sparse_hessian, sparse_jacobian};
    pub use crate::{
        CustomRule, Dual, Number, Scalar, Tensor, Var, derivative, grad, grad_into, gradfwd, hessian, hvp,
        jacfwd, jacobian, jacobian_into, jacrev, jvp, linearize, select, value_and_derivative,
        value_and_grad, value_and_gradfwd, value_and_jacobian, value_grad_hessian, vjp,
    };
}
