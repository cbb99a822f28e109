//! Full Jacobians from one call of the closure.

mod plan;
mod sweeps;

use dualtape_core::io::Returned;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Input, Number, Output, Shape, Var, limits, precompiled};
use ndarray::{Array, DimAdd, Dimension};

pub(crate) use self::plan::Mode;
pub(crate) use self::sweeps::fill;
use super::{Jacobian, check_buffer, primals, record, record_value};

/// The Jacobian of `f` at `x`: an ndarray with the output's axes, then the input's.
///
/// `f` runs once. Stacked onehot seeds then pass through the recording in whichever direction is cheaper,
/// in vector lanes and across threads. Seeds that touch nothing in common are summed into one where that pays,
/// as for a stencil or for the samples of a batch. The result does not depend on the number of threads.
///
/// ```
/// use dualtape::prelude::*;
/// let j = jacobian(|x| [x[0] * x[1], x[0] + 1.0], &[2.0_f64, 3.0])?;
/// assert_eq!(j, ndarray::array![[3.0, 2.0], [1.0, 0.0]]);
/// # Ok::<(), dualtape::Error>(())
/// ```
#[inline]
pub fn jacobian<X: Input + ?Sized, Y: Output<Var<X::Number>, Dim: DimAdd<X::Dim>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<Jacobian<X, Y::Dim>, Error> {
    dense("jacobian", &record("jacobian", f, x, |_| Ok(()))?.0, &x.input_shape(), Mode::Cheaper)
}

/// The value of `f` at `x`, and its [`jacobian`].
///
/// ```
/// use dualtape::prelude::*;
/// let (value, j) = value_and_jacobian(|x| [x[0] * x[1], x[1]], &[2.0_f64, 3.0])?;
/// assert_eq!((value[0], j[[0, 1]]), (6.0, 2.0));
/// # Ok::<(), dualtape::Error>(())
/// ```
#[inline]
#[allow(clippy::type_complexity)]
pub fn value_and_jacobian<X: Input + ?Sized, Y: Output<Var<X::Number>, Dim: DimAdd<X::Dim>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<(Y::Value<X::Number>, Jacobian<X, Y::Dim>), Error> {
    let (recording, value) = record_value("value_and_jacobian", f, x)?;
    Ok((value, dense("value_and_jacobian", &recording, &x.input_shape(), Mode::Cheaper)?))
}

/// The [`jacobian`] by backward sweeps alone, so that no primitive needs a JVP.
#[inline]
pub fn jacrev<X: Input + ?Sized, Y: Output<Var<X::Number>, Dim: DimAdd<X::Dim>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<Jacobian<X, Y::Dim>, Error> {
    dense("jacrev", &record("jacrev", f, x, |_| Ok(()))?.0, &x.input_shape(), Mode::Reverse)
}

/// Writes the value of `f` into `value` and its [`jacobian`] into `jacobian`, both in row-major order.
///
/// ```
/// use dualtape::prelude::*;
/// let (mut value, mut j) = ([0.0; 2], [0.0; 4]);
/// jacobian_into(|x| [x[0] * x[1], x[1]], &[2.0_f64, 3.0], &mut value, &mut j)?;
/// assert_eq!(j, [3.0, 2.0, 0.0, 1.0]);
/// # Ok::<(), dualtape::Error>(())
/// ```
#[inline]
pub fn jacobian_into<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
    value: &mut [X::Number],
    jacobian: &mut [X::Number],
) -> Result<(), Error> {
    const NAME: &str = "jacobian_into";
    let (recording, ()) = record(NAME, f, x, |output| {
        check_buffer(NAME, "value", value.len(), output.shape().iter().product())?;
        check_buffer(
            NAME,
            "jacobian",
            jacobian.len(),
            jacobian_len(NAME, output.shape(), &x.input_shape())?,
        )?;
        match output {
            Returned::Scalars { entries, .. } => {
                value.iter_mut().zip(*entries).for_each(|(value, entry)| *value = entry.primal());
            }
            tensor => value.copy_from_slice(&primals(tensor)?),
        }
        Ok(())
    })?;
    fill(&recording, jacobian, Mode::Cheaper)
}

/// The number of entries in a Jacobian, unless its rank or size is beyond the limits.
#[inline(always)]
pub(crate) fn jacobian_len(operation: &str, output: &[usize], input: &[usize]) -> Result<usize, Error> {
    match (output, input) {
        (&[rows], &[columns]) => limits::entry_count(operation, &[rows, columns]),
        _ => limits::entry_count(operation, &output.iter().chain(input).copied().collect::<Shape>()),
    }
}

/// Gives row-major entries the output's axes, then the input's.
#[inline]
pub(crate) fn into_array<S, D: Dimension>(output: &[usize], input: &[usize], entries: Vec<S>) -> Array<S, D> {
    let mut dim = D::zeros(output.len() + input.len());
    dim.slice_mut().iter_mut().zip(output.iter().chain(input)).for_each(|(axis, &len)| *axis = len);
    Array::from_shape_vec(dim, entries).expect("the entries fill the shape")
}

/// The whole Jacobian of a recording, as a new array.
#[inline]
pub(crate) fn dense<S: Number, D: Dimension>(
    operation: &str,
    recording: &Recording<S>,
    input: &[usize],
    mode: Mode,
) -> Result<Array<S, D>, Error> {
    fn entries<S: Number>(
        operation: &str,
        recording: &Recording<S>,
        input: &[usize],
        mode: Mode,
    ) -> Result<Vec<S>, Error> {
        let mut entries =
            limits::zeros(operation, jacobian_len(operation, recording.output_shape(), input)?)?;
        sweeps::fill_over(recording, &mut entries, true, mode).map(|()| entries)
    }
    type Entries<S> = fn(&str, &Recording<S>, &[usize], Mode) -> Result<Vec<S>, Error>;
    let entries = precompiled!(S in [f64], entries as Entries<S>)(operation, recording, input, mode)?;
    Ok(into_array(recording.output_shape(), input, entries))
}
