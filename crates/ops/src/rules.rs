//! The names that the file of a primitive needs.

pub(crate) use dualtape_core::builtin::{Reshape, Sum, resolve_axis};
pub(crate) use dualtape_core::plumbing::{Meaning, Statistic, arity, stacked_shape};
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

/// As [`compiled!`], but left to the crates that use it, so that no other waits for it to build.
macro_rules! on_demand {
    ($Op:ident) => {
        on_demand!($Op::kernel as fn(&$Op, &mut [Tensor<F>], &[usize]) -> Result<Tensor<F>, Error>)
    };
    ($Op:ident::$method:ident as $Signature:ty) => {
        if const { size_of::<F>() == size_of::<f32>() } {
            on_demand!(@at f32, $Op::$method, $Signature)
        } else {
            on_demand!(@at f64, $Op::$method, $Signature)
        }
    };
    (@at $Width:ty, $function:path, $Signature:ty) => {
        dualtape_core::plumbing::function_as::<$Signature>(&{
            type F = $Width;
            $function as $Signature
        })
    };
}
pub(crate) use on_demand;
