//! What can stand where a tensor is expected.

use ndarray::{ArcArray, Array, ArrayBase, ArrayRef, ArrayView, ArrayViewD, CowArray, Data, Dimension};

use super::{Tensor, same_type};
use crate::error::OrRaise;
use crate::{Error, Number, limits, precompiled};

/// An operand of a tensor operation: a tensor, a number, or an ndarray of floats or of `S`. Sealed.
///
/// An owned or shared (`ArcArray`) array of floats enters without a copy; a borrowed one is copied.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of a tensor of `{S}`",
    note = "pass a `Tensor`, a number or an ndarray of the same float width; write `2.0`, not `2`",
    note = "`Tensor::from_scalars` makes a tensor from a slice"
)]
pub trait IntoTensor<S: Number>: sealed::Sealed {
    /// Converts it.
    #[doc(hidden)]
    fn into_tensor(self) -> Result<Tensor<S>, Error>;
}

pub(crate) mod sealed {
    use super::{ArrayBase, ArrayRef, Data, Number, Tensor};

    /// Keeps `IntoTensor` closed.
    pub trait Sealed {}

    impl<R: Number> Sealed for R {}
    impl Sealed for &f32 {}
    impl Sealed for &f64 {}
    impl<S: Number> Sealed for Tensor<S> {}
    impl<S: Number> Sealed for &Tensor<S> {}
    impl<A: Data, D> Sealed for ArrayBase<A, D> {}
    impl<A: Data, D> Sealed for &ArrayBase<A, D> {}
    impl<A, D> Sealed for &ArrayRef<A, D> {}
}

impl<S: Number> IntoTensor<S> for Tensor<S> {
    #[inline]
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        Ok(self)
    }
}

impl<S: Number> IntoTensor<S> for &Tensor<S> {
    #[inline]
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        Ok(self.clone())
    }
}

impl<S: Number, R: Number + Into<S>> IntoTensor<S> for R {
    #[inline]
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        S::pack_tensor(&[], &[self.into()]).map(Tensor::from_storage)
    }
}

/// Makes `&$R` an operand of a tensor of `$S`, as a number in a tuple input arrives by reference.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_borrowed_operand {
    ([$($G:tt)*] $R:ty, $S:ty) => {
        impl<$($G)*> $crate::IntoTensor<$S> for &$R {
            #[inline]
            fn into_tensor(self) -> Result<$crate::Tensor<$S>, $crate::Error> {
                <$R as $crate::IntoTensor<$S>>::into_tensor(*self)
            }
        }
    };
}

impl_borrowed_operand!([S: Number<Float = f32>] f32, S);
impl_borrowed_operand!([S: Number<Float = f64>] f64, S);

/// The entries keep their derivatives, as for the result of a nested transform.
impl<S: Number, D: Dimension + 'static> From<Array<S, D>> for Tensor<S> {
    #[track_caller]
    fn from(entries: Array<S, D>) -> Self {
        entries.into_tensor().or_raise()
    }
}

/// A tensor with one axis. The entries keep their derivatives.
impl<S: Number> FromIterator<S> for Tensor<S> {
    #[track_caller]
    fn from_iter<I: IntoIterator<Item = S>>(entries: I) -> Self {
        Array::from_iter(entries).into()
    }
}

/// A constant of `S` from plain floats, which `Into<S>` shows to have its width.
fn lifted<S: Number, A: Number>(values: Tensor<A::Float>) -> Tensor<S> {
    Tensor::from_storage(S::constant_tensor(same_type(values)))
}

/// Whether entries of `A` are exactly the floats under `S`.
const fn are_floats<S: Number, A: Number>() -> bool {
    A::PLAIN && size_of::<A>() == size_of::<S::Float>()
}

impl<S: Number, A: Number + Into<S>, D: Dimension> IntoTensor<S> for &ArrayRef<A, D> {
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        let len = limits::entry_count("constant", self.shape())?;
        if const { are_floats::<S, A>() } {
            let copy =
                precompiled!(A, Tensor::from_view as fn(ArrayViewD<'_, A>) -> Result<Tensor<A>, Error>);
            return copy(self.view().into_dyn()).map(|values| lifted::<S, A>(same_type(values)));
        }
        let mut scalars = limits::with_capacity::<S>("from_scalars", len)?;
        scalars.extend(self.iter().map(|&entry| entry.into()));
        S::pack_tensor(self.shape(), &scalars).map(Tensor::from_storage)
    }
}

impl<S: Number, A: Number + Into<S>, D: Dimension + 'static> IntoTensor<S> for Array<A, D> {
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        if const { !are_floats::<S, A>() } {
            return (&*self).into_tensor();
        }
        limits::entry_count("constant", self.shape())?;
        Ok(lifted::<S, A>(Tensor::from_owned::<D>(same_type(self))))
    }
}

impl<S: Number, A: Number + Into<S>, D: Dimension> IntoTensor<S> for ArcArray<A, D> {
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        if const { !are_floats::<S, A>() } {
            return (&*self).into_tensor();
        }
        limits::entry_count("constant", self.shape())?;
        Tensor::from_shared(same_type(self.into_dyn())).map(lifted::<S, A>)
    }
}

impl<S: Number, A: Number + Into<S>, D: Dimension> IntoTensor<S> for &ArcArray<A, D> {
    fn into_tensor(self) -> Result<Tensor<S>, Error> {
        self.clone().into_tensor()
    }
}

macro_rules! borrowed {
    ($($Array:ty),*) => {$(
        impl<S: Number, A: Number + Into<S>, D: Dimension> IntoTensor<S> for $Array {
            fn into_tensor(self) -> Result<Tensor<S>, Error> {
                let array: &ArrayRef<A, D> = &self;
                array.into_tensor()
            }
        }
    )*};
}

borrowed!(&Array<A, D>, ArrayView<'_, A, D>, &ArrayView<'_, A, D>, &CowArray<'_, A, D>);
