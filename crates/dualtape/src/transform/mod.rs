//! The transforms: from a closure to its derivatives.

pub(crate) mod forward;
mod gradient;
mod hessian;
pub(crate) mod jacobian;
mod linearize;
pub(crate) mod parts;

use std::borrow::Borrow;

use dualtape_core::io::{Constants, Returned};
use dualtape_core::tape::Recording;
use dualtape_core::{Error, ErrorKind, Input, Number, Output, Var};
use ndarray::{Array, DimAdd};

pub use self::forward::{derivative, gradfwd, jacfwd, jvp, value_and_derivative, value_and_gradfwd};
pub use self::gradient::{WithAux, grad, grad_into, value_and_grad, value_and_grad_with_aux, vjp};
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

/// [`record`], giving the entries of the result at the enclosing level, and its form.
#[inline]
#[expect(clippy::type_complexity, reason = "an alias would hide the triple from readers")]
fn record_entries<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    operation: &str,
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<(Recording<X::Number>, Vec<X::Number>, Y::Form), Error> {
    let mut form = None;
    let noting_form = |argument: &X::Argument<Var<X::Number>>| {
        let output = f(argument);
        form = Some(output.form());
        output
    };
    let (recording, entries) = record(operation, noting_form, x, primals)?;
    Ok((recording, entries, form.expect("the closure ran")))
}

/// [`record`], giving the result at the enclosing level in the closure's own form.
#[inline]
#[expect(clippy::type_complexity, reason = "an alias would hide the pair from readers")]
pub(crate) fn record_value<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    operation: &str,
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<(Recording<X::Number>, Y::Value<X::Number>), Error> {
    let (recording, entries, form) = record_entries(operation, f, x)?;
    Ok((recording, Y::assemble_output(&form, &mut entries.into_iter(), Constants::Kept)?))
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
        "the closure must return one number, but its result has shape {shape:?}; sum it, or use `jacobian`, \
        or `value_and_grad_with_aux` for a loss with extra values"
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
