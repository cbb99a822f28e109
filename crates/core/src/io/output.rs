//! What a differentiated closure may return.

use ndarray::{Array, ArrayD, Dimension, Ix0, Ix1, IxDyn};

use super::SealedOutput;
use crate::tensor::shaped;
use crate::{Error, Number, Tensor, limits};

/// A closure's result, whatever its type.
#[allow(missing_docs)]
pub enum Returned<'a, T: Number> {
    Scalars { shape: &'a [usize], entries: &'a [T] },
    Tensor(&'a Tensor<T>),
}

impl<T: Number> Returned<'_, T> {
    /// Its axes in a Jacobian.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Scalars { shape, .. } => shape,
            Self::Tensor(tensor) => tensor.shape(),
        }
    }

    /// A part of each entry, such as its value, in row-major order.
    #[inline]
    pub fn project<S: Number>(
        &self,
        of_scalar: impl Fn(&T) -> S,
        of_tensor: impl FnOnce(&Tensor<T>) -> Result<Tensor<S>, Error>,
    ) -> Result<Vec<S>, Error> {
        match self {
            Self::Scalars { entries, .. } => {
                let mut parts = limits::with_capacity("output", entries.len())?;
                parts.extend(entries.iter().map(of_scalar));
                Ok(parts)
            }
            Self::Tensor(tensor) => of_tensor(tensor)?.into_scalars(),
        }
    }
}

/// The result of a closure over the number type `T`. Sealed.
///
/// It is a number, a `Vec`, an array, an ndarray or a [`Tensor`] of `T`, or a `Result<_, Error>` of one.
/// The feature `nalgebra-0_35` adds nalgebra's vectors and matrices.
#[diagnostic::on_unimplemented(
    message = "a differentiated closure cannot return `{Self}`",
    label = "expected `{T}`, or a `Vec`, array, ndarray or `Tensor` of it, or a `Result<_, dualtape::Error>` of one",
    note = "a function of plain floats cannot be differentiated: declare it as `fn f<S: Scalar>(x: &[S]) -> S`",
    note = "compute the result from the closure's argument without `.value()`; a constant becomes a number with `.into()`",
    note = "return several results as an array `[a, b]`, and end an iterator with `.collect::<Vec<_>>()`",
    note = "wrap your own error with `Error::user`"
)]
pub trait Output<T: Number>: SealedOutput {
    /// A value of the same shape with entries of type `S`. For a tensor it is an `ArrayD`.
    type Value<S: Number>;
    /// Its axes in a Jacobian.
    type Dim: Dimension;

    /// Shows the result to `read`, or returns the closure's error.
    #[doc(hidden)]
    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error>;

    /// A value of the result's shape, from as many row-major entries.
    #[doc(hidden)]
    fn assemble<S: Number>(shape: &[usize], entries: impl Iterator<Item = S>) -> Self::Value<S>;
}

const ENOUGH: &str = "there is an entry for each output";

impl<T: Number> SealedOutput for T {}

impl<T: Number> Output<T> for T {
    type Value<S: Number> = S;
    type Dim = Ix0;

    #[inline]
    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        read(Returned::Scalars { shape: &[], entries: &[self] })
    }

    #[inline]
    fn assemble<S: Number>(_: &[usize], mut entries: impl Iterator<Item = S>) -> S {
        entries.next().expect(ENOUGH)
    }
}

impl<T> SealedOutput for Vec<T> {}

impl<T: Number> Output<T> for Vec<T> {
    type Value<S: Number> = Vec<S>;
    type Dim = Ix1;

    #[inline]
    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        read(Returned::Scalars { shape: &[self.len()], entries: &self })
    }

    #[inline]
    fn assemble<S: Number>(_: &[usize], entries: impl Iterator<Item = S>) -> Vec<S> {
        entries.collect()
    }
}

impl<T, const N: usize> SealedOutput for [T; N] {}

impl<T: Number, const N: usize> Output<T> for [T; N] {
    type Value<S: Number> = [S; N];
    type Dim = Ix1;

    #[inline]
    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        read(Returned::Scalars { shape: &[N], entries: &self })
    }

    #[inline]
    fn assemble<S: Number>(_: &[usize], mut entries: impl Iterator<Item = S>) -> [S; N] {
        std::array::from_fn(|_| entries.next().expect(ENOUGH))
    }
}

impl<T, D> SealedOutput for Array<T, D> {}

impl<T: Number, D: Dimension> Output<T> for Array<T, D> {
    type Value<S: Number> = Array<S, D>;
    type Dim = D;

    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        let ordered = self.as_standard_layout();
        read(Returned::Scalars {
            shape: self.shape(),
            entries: ordered.as_slice().expect("the layout is standard"),
        })
    }

    fn assemble<S: Number>(shape: &[usize], entries: impl Iterator<Item = S>) -> Array<S, D> {
        shaped(shape, entries.collect()).into_dimensionality().expect("it has the output's shape")
    }
}

impl<T: Number> SealedOutput for Tensor<T> {}

impl<T: Number> Output<T> for Tensor<T> {
    type Value<S: Number> = ArrayD<S>;
    type Dim = IxDyn;

    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        read(Returned::Tensor(&self))
    }

    fn assemble<S: Number>(shape: &[usize], entries: impl Iterator<Item = S>) -> ArrayD<S> {
        shaped(shape, entries.collect())
    }
}

impl<Y> SealedOutput for Result<Y, Error> {}

impl<T: Number, Y: Output<T>> Output<T> for Result<Y, Error> {
    type Value<S: Number> = Y::Value<S>;
    type Dim = Y::Dim;

    #[inline]
    fn read<R>(self, read: impl FnOnce(Returned<'_, T>) -> Result<R, Error>) -> Result<R, Error> {
        self?.read(read)
    }

    #[inline]
    fn assemble<S: Number>(shape: &[usize], entries: impl Iterator<Item = S>) -> Y::Value<S> {
        Y::assemble(shape, entries)
    }
}
