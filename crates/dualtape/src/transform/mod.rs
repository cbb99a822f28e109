//! The transforms: from a closure to its derivatives.

mod forward;
mod gradient;
mod hessian;
pub(crate) mod jacobian;
mod linearize;
pub(crate) mod parts;

use std::borrow::Borrow;

use dualtape_core::io::Returned;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, ErrorKind, Input, Number, Output, Var};
use ndarray::{Array, DimAdd};

pub use self::forward::{derivative, gradfwd, jacfwd, jvp, value_and_derivative, value_and_gradfwd};
pub use self::gradient::{grad, grad_into, value_and_grad, vjp};
pub(crate) use self::hessian::record_gradient;
pub use self::hessian::{hessian, hvp, value_grad_hessian};
pub use self::jacobian::{jacobian, jacobian_into, jacrev, value_and_jacobian};
pub use self::linearize::{Linearization, linearize};

/// The ndarray of derivatives of an output with axes `Out` in an input `X`: the output's axes, then the input's.
pub type Jacobian<X, Out> = Array<<X as Input>::Number, <Out as DimAdd<<X as Input>::Dim>>::Output>;

/// Calls `f` once on a new tape, and shows its result to `read`.
#[inline]
pub(crate) fn record<X: Input + ?Sized, Y: Output<Var<X::Number>>, R>(
    operation: &str,
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
    read: impl FnOnce(&Returned<'_, Var<X::Number>>) -> Result<R, Error>,
) -> Result<(Recording<X::Number>, R), Error> {
    Recording::record(operation, x.scalar_count(), |recorder| {
        let argument = x.lift_with(recorder)?;
        let output = f(argument.borrow());
        X::recycle(argument, recorder);
        output.read(|output| recorder.finish(&output).and_then(|()| read(&output)))
    })
}

/// The entries of a result at the enclosing level, in row-major order.
#[inline]
pub(crate) fn primals<S: Number>(output: &Returned<'_, Var<S>>) -> Result<Vec<S>, Error> {
    output.project(|entry| entry.primal(), |tensor| Ok(tensor.storage().primal.clone()))
}

/// The result at the enclosing level, in the closure's own form.
#[inline]
pub(crate) fn value_of<S: Number, Y: Output<Var<S>>>(
    output: &Returned<'_, Var<S>>,
) -> Result<Y::Value<S>, Error> {
    Ok(Y::assemble(output.shape(), primals(output)?.into_iter()))
}

/// The value of a result that must be one number.
#[inline]
pub(crate) fn scalar_value<S: Number>(operation: &str, output: &Returned<'_, Var<S>>) -> Result<S, Error> {
    match output {
        Returned::Scalars { shape: [], entries } => Ok(entries[0].primal()),
        Returned::Tensor(tensor) if tensor.ndim() == 0 => tensor.storage().primal.entry(0),
        _ => Err(not_scalar(operation, output.shape())),
    }
}

#[cold]
fn not_scalar(operation: &str, shape: &[usize]) -> Error {
    let cause = format!(
        "the closure must return one number, but its result has shape {shape:?}; sum it, or use `jacobian`"
    );
    Error::new(ErrorKind::Shape, operation, cause)
}

/// Refuses a caller's buffer that does not hold exactly `want` entries.
#[inline]
pub(crate) fn check_buffer(operation: &str, name: &str, len: usize, want: usize) -> Result<(), Error> {
    if len == want {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Shape,
        operation,
        format!("the buffer `{name}` holds {len} entries, but {want} are due"),
    ))
}
