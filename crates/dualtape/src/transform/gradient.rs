//! One backward sweep: gradients and vector-Jacobian products.

use dualtape_core::io::Parts;
use dualtape_core::tape::{Leaf, Recording, Seeds, Stack};
use dualtape_core::{Error, Input, Number, Output, Shape, Var};

use super::parts::{Flat, Gradient};
use super::{check_buffer, record, scalar_value, value_of};

/// The gradient of `f` at `x`, shaped like `x`, by reverse mode. `f` must return one number.
///
/// ```
/// use dualtape::prelude::*;
/// assert_eq!(grad(|x| x[0] * x[0] * x[1], &[3.0_f64, 2.0])?, [12.0, 9.0]);
/// # Ok::<(), dualtape::Error>(())
/// ```
#[inline]
pub fn grad<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<X::Gradient, Error> {
    Ok(gradient("grad", f, x, |_, stack| x.assemble(&mut Gradient::new(stack)))?.1)
}

/// The value of `f` at `x`, and its [`grad`].
#[inline]
pub fn value_and_grad<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<(X::Number, X::Gradient), Error> {
    gradient("value_and_grad", f, x, |_, stack| x.assemble(&mut Gradient::new(stack)))
}

/// Writes the [`grad`] of `f` into `gradient` in row-major order, and returns the value.
///
/// For a closure over scalars, a repeated call allocates nothing. On an error the buffer is unchanged.
#[inline]
pub fn grad_into<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
    gradient: &mut [X::Number],
) -> Result<X::Number, Error> {
    check_buffer("grad_into", "gradient", gradient.len(), x.input_shape().iter().product())?;
    Ok(self::gradient("grad_into", f, x, |recording, stack| write_flat(recording, stack, gradient))?.0)
}

#[inline]
fn gradient<X: Input + ?Sized, Y: Output<Var<X::Number>>, R>(
    operation: &str,
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
    read: impl FnOnce(&Recording<X::Number>, &mut Stack<X::Number>) -> Result<R, Error>,
) -> Result<(X::Number, R), Error> {
    let (mut recording, value) = record(operation, f, x, |output| scalar_value(operation, output))?;
    Ok((value, recording.with_gradient(Seeds::Scalars(&[Number::from_f64(1.0)]), read)?))
}

/// Copies the one gradient in `stack` into a buffer as long as the input.
#[inline]
pub(super) fn write_flat<S: Number>(
    recording: &Recording<S>,
    stack: &mut Stack<S>,
    mut out: &mut [S],
) -> Result<(), Error> {
    let mut parts = Gradient::new(stack);
    for leaf in recording.leaves() {
        let part = out.split_off_mut(..recording.leaf_len(leaf)).expect("the buffer was checked");
        match leaf {
            Leaf::Scalars(_) => part.copy_from_slice(parts.scalars(part.len())),
            Leaf::Tensor(number) => {
                S::unpack_tensor(parts.tensor(&recording.tape().shapes[*number])?.storage(), 0, part)?
            }
        }
    }
    Ok(())
}

/// The value of `f` at `x`, and `cotangent` times its Jacobian, shaped like `x`.
///
/// `cotangent` has the shape of the output.
#[expect(clippy::type_complexity, reason = "an alias would hide the pair from readers")]
pub fn vjp<X: Input + ?Sized, Y: Output<Var<X::Number>>, W: Input<Number = X::Number> + ?Sized>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
    cotangent: &W,
) -> Result<(Y::Value<X::Number>, X::Gradient), Error> {
    let (mut recording, value) = record("vjp", f, x, value_of::<_, Y>)?;
    let seed = Flat::seed("vjp", "output", cotangent, &[Shape::from_slice(recording.output_shape())])?;
    Ok((value, recording.with_gradient(seed.as_seed(), |_, stack| x.assemble(&mut Gradient::new(stack)))?))
}
