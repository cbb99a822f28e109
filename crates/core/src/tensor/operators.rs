//! Arithmetic operators on tensors.

use std::ops;

use ndarray::{Array, ArrayView, Dimension};

use super::{IntoTensor, Shape, Tensor};
use crate::builtin::{broadcast_into, broadcast_shape};
use crate::error::OrRaise;
use crate::kernels::elementwise;
use crate::number::operators::{AnyOperand, RightOperand};
use crate::primitive::Operands;
use crate::table::{Binary, BinaryOp, Unary};
use crate::{Error, Number, Primitive, limits, precompiled};

#[doc(hidden)]
impl<S: Number> Tensor<S> {
    /// A function of the table, entry by entry.
    #[inline]
    #[track_caller]
    pub fn unary(self, op: Unary) -> Result<Self, Error> {
        op.apply([self])
    }

    /// A function of the table on two operands that broadcast.
    #[inline]
    #[track_caller]
    pub fn binary(op: Binary, a: impl IntoTensor<S>, b: impl IntoTensor<S>) -> Result<Self, Error> {
        Self::combine(op, a.into_tensor()?, b.into_tensor()?)
    }

    /// What [`Primitive::apply`] does for `op`, with less bookkeeping.
    #[inline]
    #[track_caller]
    pub fn combine(op: Binary, a: Self, b: Self) -> Result<Self, Error> {
        if S::PLAIN {
            type Combine<S> = fn(Binary, Tensor<S>, Tensor<S>) -> Result<Tensor<S>, Error>;
            return precompiled!(S, elementwise::combined as Combine<S>)(op, a, b);
        }
        S::note_caller();
        let mut shape = Shape::new();
        broadcast_into(op.name(), a.shape(), b.shape(), &mut shape)?;
        limits::entry_count(op.name(), &shape)?;
        S::apply_primitive(&op, Operands::from_buf([a, b]), &shape)
    }

    /// `self = op(self, other)`, in this tensor's buffer if nothing else needs it.
    #[track_caller]
    fn update(&mut self, op: Binary, other: Self) -> Result<(), Error> {
        // A shape mistake must leave `self` as it was.
        broadcast_shape(op.name(), self.shape(), other.shape())?;
        let own = std::mem::replace(self, other.clone());
        *self = Self::combine(op, own, other)?;
        Ok(())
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
        impl_tensor_on_right!([S: Number, A: Number + Into<S>, D: Dimension] $Op $op, ArrayView<'_, A, D>, S);
        impl_tensor_on_right!([S: Number, A: Number + Into<S>, D: Dimension] $Op $op, &ArrayView<'_, A, D>, S);

        impl<S: Number, R: IntoTensor<S>> ops::$Assign<R> for Tensor<S> {
            #[track_caller]
            fn $assign(&mut self, other: R) {
                self.update(Binary::$Op, other.into_tensor().or_raise()).or_raise();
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

impl<S: Number> AnyOperand for Tensor<S> {}

impl<T: Number> RightOperand<T> for Tensor<T> {
    type Output = Self;

    fn after<Op: BinaryOp>(self, left: T, op: Op) -> Self {
        Tensor::binary(op.id(), left, self).or_raise()
    }
}

impl<T: Number> RightOperand<T> for &Tensor<T> {
    type Output = Tensor<T>;

    fn after<Op: BinaryOp>(self, left: T, op: Op) -> Tensor<T> {
        Tensor::binary(op.id(), left, self).or_raise()
    }
}
