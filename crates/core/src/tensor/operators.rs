//! Arithmetic operators on tensors.

use std::ops;

use ndarray::{Array, Dimension};

use super::{IntoTensor, Tensor};
use crate::error::OrRaise;
use crate::table::{Binary, Unary};
use crate::{Error, Number, Primitive};

#[doc(hidden)]
impl<S: Number> Tensor<S> {
    /// A function of the table, entry by entry.
    #[inline]
    pub fn unary(self, op: Unary) -> Result<Self, Error> {
        op.apply([self])
    }

    /// A function of the table on two operands that broadcast.
    #[inline]
    pub fn binary(op: Binary, a: impl IntoTensor<S>, b: impl IntoTensor<S>) -> Result<Self, Error> {
        op.apply([a.into_tensor()?, b.into_tensor()?])
    }
}

/// Implements `$Left op Tensor<$S>`, for the tensor by value and by reference.
macro_rules! impl_tensor_on_right {
    ([$($G:tt)*] $Op:ident $op:ident, $Left:ty, $S:ty) => {
        impl_tensor_on_right!(@one [$($G)*] $Op $op, $Left, Tensor<$S>, $S);
        impl_tensor_on_right!(@one [$($G)*] $Op $op, $Left, &Tensor<$S>, $S);
    };
    (@one [$($G:tt)*] $Op:ident $op:ident, $Left:ty, $Right:ty, $S:ty) => {
        impl<$($G)*> ops::$Op<$Right> for $Left {
            type Output = Tensor<$S>;
            #[inline]
            #[track_caller]
            fn $op(self, other: $Right) -> Self::Output {
                Tensor::binary(Binary::$Op, self, other).or_raise()
            }
        }
    };
}

macro_rules! operator {
    ($($Op:ident $op:ident $Assign:ident $assign:ident;)*) => {$(
        impl_tensor_on_right!(@one [S: Number, R: IntoTensor<S>] $Op $op, Tensor<S>, R, S);
        impl_tensor_on_right!(@one [S: Number, R: IntoTensor<S>] $Op $op, &Tensor<S>, R, S);
        impl_tensor_on_right!([S: Number<Float = f32>] $Op $op, f32, S);
        impl_tensor_on_right!([S: Number<Float = f64>] $Op $op, f64, S);
        impl_tensor_on_right!([S: Number, A: Number + Into<S>, D: Dimension + 'static] $Op $op, Array<A, D>, S);
        impl_tensor_on_right!([S: Number, A: Number + Into<S>, D: Dimension] $Op $op, &Array<A, D>, S);

        impl<S: Number, R: IntoTensor<S>> ops::$Assign<R> for Tensor<S> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                *self = Tensor::binary(Binary::$Op, &*self, other).or_raise();
            }
        }
    )*};
}

operator! {
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul MulAssign mul_assign;
    Div div DivAssign div_assign;
    Rem rem RemAssign rem_assign;
}

impl<S: Number> ops::Neg for Tensor<S> {
    type Output = Tensor<S>;

    #[track_caller]
    fn neg(self) -> Tensor<S> {
        self.unary(Unary::Neg).or_raise()
    }
}

impl<S: Number> ops::Neg for &Tensor<S> {
    type Output = Tensor<S>;

    #[track_caller]
    fn neg(self) -> Tensor<S> {
        -self.clone()
    }
}
