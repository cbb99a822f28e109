//! The inputs that transforms differentiate with respect to.

use std::borrow::Borrow;

use ndarray::{Array, ArrayBase, ArrayRef, Data, Dimension, Ix0, Ix1, IxDyn};

use super::composite::to_vec;
use super::{Lift, Member, Parts, Path, SealedInput, Visit};
use crate::tensor::shaped;
use crate::{Error, IntoTensor, Number, Shape, Tensor};

/// The number of dual lanes that suits an input, as a type.
pub struct Lanes<const N: usize>;

/// The lanes for an input whose size is not in its type.
pub const SLICE_LANES: usize = 8;

/// A point to differentiate at. Sealed.
///
/// | Input | The closure gets | Its gradient |
/// |---|---|---|
/// | a number | `&T` | a number |
/// | a slice or a `Vec` | `&[T]` | a `Vec` |
/// | an array `[S; N]` | `&[T]` | `[S; N]` |
/// | an ndarray | `&Tensor<T>` | an ndarray of the same dimension |
/// | a [`Tensor`] | `&Tensor<T>` | a `Tensor` |
/// | a nalgebra vector or matrix (feature `nalgebra-0_35`) | `&OMatrix<T, R, C>` | an `OMatrix` |
/// | a `Vec` of tensors | `&Vec<Tensor<T>>` | a `Vec` of tensors |
/// | a struct that derives `Differentiable` (feature `derive`) | the same struct over `T` | the same struct |
/// | a tuple of these, or of references to them | a tuple of `T`, `Vec<T>` and `Tensor<T>` | a tuple |
///
/// In a Jacobian or a Hessian the last three have one axis, along which their members follow each other in
/// row-major order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input that dualtape can differentiate with respect to",
    label = "expected a number, slice, array, `Vec`, ndarray, `Tensor` or tuple of floats",
    note = "write floats with a decimal point, as in `&[1.0, 2.0]`, and convert integers with `as f64`",
    note = "a matrix is an ndarray, not nested `Vec`s, and the members of a tuple have one float width",
    note = "a struct of your own needs `#[derive(Differentiable)]`, from the feature `derive`"
)]
pub trait Input: SealedInput {
    /// The type of its entries: a float, or a variable of an enclosing transform.
    type Number: Number;
    /// What the closure gets a reference to, with entries of type `T`.
    type Argument<T: Number>: ?Sized;
    /// The same, as a member of a tuple.
    type Member<T: Number>: Borrow<Self::Argument<T>>;
    /// An owned value of the same shape.
    type Gradient;
    /// Its axes in a Jacobian.
    type Dim: Dimension;

    #[doc(hidden)]
    type Lanes;

    /// All that the closure's argument needs besides its entries.
    #[doc(hidden)]
    type Template: Send + Sync + 'static;

    /// Its axes in a Jacobian.
    #[doc(hidden)]
    fn input_shape(&self) -> Shape;

    /// The number of its entries.
    #[doc(hidden)]
    #[inline]
    fn input_len(&self) -> usize {
        self.input_shape().iter().product()
    }

    /// Shows each member of a tuple or a struct, or else itself.
    #[doc(hidden)]
    fn visit_members(&self, path: &Path<'_>, visit: Visit<'_>) {
        visit(Member { path, shape: &self.input_shape(), is_tensor: self.scalar_count() == 0 });
    }

    /// The shape of each member.
    #[doc(hidden)]
    fn member_shapes(&self) -> Vec<Shape> {
        let mut shapes = Vec::new();
        self.visit_members(&Path::Root, &mut |member| shapes.push(Shape::from_slice(member.shape)));
        shapes
    }

    /// The name of each member, which is empty outside a struct.
    #[doc(hidden)]
    fn member_names(&self) -> Vec<String> {
        vec![String::new()]
    }

    /// How many of its entries are outside tensors.
    #[doc(hidden)]
    fn scalar_count(&self) -> usize;

    /// The closure's argument.
    #[doc(hidden)]
    fn lift_with<L: Lift<Self::Number>>(&self, lift: &mut L) -> Result<Self::Member<L::Lifted>, Error>;

    #[doc(hidden)]
    fn template(&self) -> Self::Template;

    /// The closure's argument from its entries, when the input itself is gone.
    #[doc(hidden)]
    fn rebuild<T: Number<Float = <Self::Number as Number>::Float>>(
        template: &Self::Template,
        parts: &mut impl Parts<T>,
    ) -> Result<Self::Member<T>, Error>;

    /// Gives the argument's memory back.
    #[doc(hidden)]
    #[inline]
    fn recycle<L: Lift<Self::Number>>(_argument: Self::Member<L::Lifted>, _lift: &mut L) {}

    /// Calls `f` on the closure's argument.
    #[doc(hidden)]
    #[inline(always)]
    fn call_lifted<T: Number, L: Lift<Self::Number, Lifted = T>, Y>(
        &self,
        lift: &mut L,
        f: impl FnOnce(&Self::Argument<T>) -> Y,
    ) -> Result<Y, Error> {
        let argument = self.lift_with(lift)?;
        let output = f(argument.borrow());
        Self::recycle(argument, lift);
        Ok(output)
    }

    /// A value of the same shape.
    #[doc(hidden)]
    fn assemble(&self, parts: &mut impl Parts<Self::Number>) -> Result<Self::Gradient, Error>;
}

impl<S: Number> SealedInput for S {}

impl<S: Number> Input for S {
    type Number = S;
    type Argument<T: Number> = T;
    type Member<T: Number> = T;
    type Gradient = S;
    type Dim = Ix0;
    type Lanes = Lanes<1>;
    type Template = ();

    fn input_shape(&self) -> Shape {
        Shape::new()
    }

    fn scalar_count(&self) -> usize {
        1
    }

    fn lift_with<L: Lift<S>>(&self, lift: &mut L) -> Result<L::Lifted, Error> {
        lift.scalar(*self)
    }

    fn template(&self) {}

    fn rebuild<T: Number>(_: &(), parts: &mut impl Parts<T>) -> Result<T, Error> {
        Ok(parts.scalars(1)[0])
    }

    fn assemble(&self, parts: &mut impl Parts<S>) -> Result<S, Error> {
        Ok(parts.scalars(1)[0])
    }
}

#[inline(always)]
fn to_array<S: Number, const N: usize>(entries: &[S]) -> Result<[S; N], Error> {
    Ok(std::array::from_fn(|index| entries[index]))
}

/// A small array is lifted on the stack, where the compiler can see through it.
#[inline(always)]
fn call_on_array<S: Number, L: Lift<S>, Y, const N: usize>(
    values: &[S; N],
    lift: &mut L,
    f: impl FnOnce(&[L::Lifted]) -> Y,
) -> Result<Y, Error> {
    const STACK_BYTES: usize = 8 << 10;
    if const { N * size_of::<L::Lifted>() > STACK_BYTES } {
        return values[..].call_lifted(lift, f);
    }
    let mut lifted = [L::Lifted::default(); N];
    for index in 0..N {
        lifted[index] = lift.scalar(values[index])?;
    }
    Ok(f(&lifted))
}

macro_rules! scalars {
    ($([$($G:tt)*] $X:ty, $Gradient:ty, $lanes:ident, $collect:ident $(, $len:ident)?;)*) => {$(
        impl<S: Number, $($G)*> SealedInput for $X {}

        impl<S: Number, $($G)*> Input for $X {
            type Number = S;
            type Argument<T: Number> = [T];
            type Member<T: Number> = Vec<T>;
            type Gradient = $Gradient;
            type Dim = Ix1;
            type Lanes = Lanes<$lanes>;
            type Template = usize;

            #[inline]
            fn input_shape(&self) -> Shape {
                Shape::from_slice(&[self.len()])
            }

            #[inline]
            fn input_len(&self) -> usize {
                self.len()
            }

            #[inline]
            fn scalar_count(&self) -> usize {
                self.len()
            }

            #[inline]
            fn lift_with<L: Lift<S>>(&self, lift: &mut L) -> Result<Vec<L::Lifted>, Error> {
                lift.scalars(&self[..])
            }

            fn template(&self) -> usize {
                self.len()
            }

            fn rebuild<T: Number>(len: &usize, parts: &mut impl Parts<T>) -> Result<Vec<T>, Error> {
                parts.vector(*len)
            }

            #[inline]
            fn recycle<L: Lift<S>>(argument: Vec<L::Lifted>, lift: &mut L) {
                lift.recycle(argument);
            }

            $(
                #[inline(always)]
                fn call_lifted<T: Number, L: Lift<S, Lifted = T>, Y>(
                    &self,
                    lift: &mut L,
                    f: impl FnOnce(&[T]) -> Y,
                ) -> Result<Y, Error> {
                    call_on_array::<S, L, Y, $len>(self, lift, f)
                }
            )?

            #[inline]
            fn assemble(&self, parts: &mut impl Parts<S>) -> Result<$Gradient, Error> {
                $collect(parts.scalars(self.len()))
            }
        }
    )*};
}

scalars! {
    [] [S], Vec<S>, SLICE_LANES, to_vec;
    [] &[S], Vec<S>, SLICE_LANES, to_vec;
    [] Vec<S>, Vec<S>, SLICE_LANES, to_vec;
    [] &Vec<S>, Vec<S>, SLICE_LANES, to_vec;
    [const N: usize] [S; N], [S; N], N, to_array, N;
    [const N: usize] &[S; N], [S; N], N, to_array, N;
}

fn to_ndarray<S: Number, D: Dimension>(tensor: Tensor<S>) -> Result<Array<S, D>, Error> {
    let shape = Shape::from_slice(tensor.shape());
    Ok(shaped(&shape, tensor.into_scalars()?).into_dimensionality().expect("it has the input's shape"))
}

macro_rules! tensors {
    ($([$($G:tt)*] $X:ty, $Gradient:ty, $Dim:ty, $Operand:ty, $collect:ident;)*) => {$(
        impl<S: Number, $($G)*> SealedInput for $X {}

        impl<S: Number, $($G)*> Input for $X {
            type Number = S;
            type Argument<T: Number> = Tensor<T>;
            type Member<T: Number> = Tensor<T>;
            type Gradient = $Gradient;
            type Dim = $Dim;
            type Lanes = Lanes<SLICE_LANES>;
            type Template = Shape;

            fn input_shape(&self) -> Shape {
                Shape::from_slice(self.shape())
            }

            fn scalar_count(&self) -> usize {
                0
            }

            fn lift_with<L: Lift<S>>(&self, lift: &mut L) -> Result<Tensor<L::Lifted>, Error> {
                let operand: &$Operand = self;
                lift.tensor(operand.into_tensor()?)
            }

            fn template(&self) -> Shape {
                self.input_shape()
            }

            fn rebuild<T: Number>(shape: &Shape, parts: &mut impl Parts<T>) -> Result<Tensor<T>, Error> {
                parts.tensor(shape)
            }

            fn assemble(&self, parts: &mut impl Parts<S>) -> Result<$Gradient, Error> {
                parts.tensor(self.shape()).and_then($collect)
            }
        }
    )*};
}

tensors! {
    [] Tensor<S>, Tensor<S>, IxDyn, Tensor<S>, Ok;
    [] &Tensor<S>, Tensor<S>, IxDyn, Tensor<S>, Ok;
    [D: Dimension] ArrayRef<S, D>, Array<S, D>, D, ArrayRef<S, D>, to_ndarray;
    [A: Data<Elem = S>, D: Dimension] ArrayBase<A, D, S>, Array<S, D>, D, ArrayRef<S, D>, to_ndarray;
    [A: Data<Elem = S>, D: Dimension] &ArrayBase<A, D, S>, Array<S, D>, D, ArrayRef<S, D>, to_ndarray;
}
