//! Numbers, tensors and the reverse-mode tape of dualtape.
//!
//! Depend on `dualtape`, which re-exports what is meant for users. The hidden modules are plumbing that
//! dualtape's own crates share, and may change in any release.

#[doc(hidden)]
pub mod builtin;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod io;
#[doc(hidden)]
pub mod kernels;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod math;
mod number;
#[doc(hidden)]
pub mod observe;
mod pages;
mod precompiled;
mod primitive;
mod rare;
#[doc(hidden)]
pub mod singular;
#[doc(hidden)]
pub mod spare;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod tag;
#[doc(hidden)]
pub mod tape;
mod tensor;
mod var;

pub use error::{Error, ErrorKind};
pub use io::{Input, Output};
pub use limits::{memory_budget, set_memory_budget};
#[cfg(feature = "nalgebra-0_35")]
pub use number::real_field::RealScalar;
pub use number::{Float, Number, Scalar, dot};
pub use primitive::{Cotangents, Keep, Point, Primitive, Structure, Tangents};
pub use tensor::{IntoTensor, Select, Shape, Tensor, select};
pub use var::Var;

#[doc(hidden)]
pub mod plumbing {
    pub use {approx, ndarray, num_traits};
    #[cfg(feature = "nalgebra-0_35")]
    pub use {nalgebra_0_35 as nalgebra, simba_0_10 as simba};

    pub use crate::number::level::{Level, are_alike};
    pub use crate::number::operators::{AnyOperand, RightOperand};
    pub use crate::number::{LeftOfTensor, generic, shortcuts};
    pub use crate::precompiled::{function_as, same_type};
    pub use crate::primitive::{Forward, Meaning, Operands, Statistic, arity, checked_output, stacked_shape};
    pub use crate::tensor::{
        SealedOperand, Strides, inline_copy, overwrite, row_major_strides, same_shape, shaped,
    };
}
