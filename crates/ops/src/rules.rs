//! The names that the file of a primitive needs.

pub(crate) use dualtape_core::builtin::{Reshape, Sum, resolve_axis};
pub(crate) use dualtape_core::plumbing::{Meaning, arity, stacked_shape};
pub(crate) use dualtape_core::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor,
};

pub(crate) use crate::linear::{Linear, linear};
pub(crate) use crate::real::Real;

/// The index of `axis`, which counts without the `lead` seed axes of `shape`.
pub(crate) fn axis_behind(
    operation: &str,
    lead: usize,
    axis: isize,
    shape: &[usize],
) -> Result<usize, Error> {
    Ok(lead + resolve_axis(operation, axis, &shape[lead..])?)
}

/// `Op::kernel`, which has the signature of `Primitive::primal`, as compiled in this crate for the `F` in scope.
macro_rules! compiled {
    ($Op:ident) => {
        dualtape_core::precompiled!(
            F,
            $Op::kernel as fn(&$Op, &mut [Tensor<F>], &[usize]) -> Result<Tensor<F>, Error>
        )
    };
}
pub(crate) use compiled;
