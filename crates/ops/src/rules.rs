//! The names that the file of a primitive needs.

pub(crate) use dualtape_core::builtin::{Reshape, Sum, resolve_axis};
pub(crate) use dualtape_core::plumbing::{arity, stacked_shape};
pub(crate) use dualtape_core::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Structure, Tangents, Tensor,
};

/// What `axis` becomes behind a seed axis. One that counts from the end stays.
pub(crate) fn behind_seeds(axis: isize) -> isize {
    axis + isize::from(axis >= 0)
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
