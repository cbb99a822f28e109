//! `f32` and `f64` as numbers: the level at which kernels run.

use super::level::Level;
use super::operators::AnyOperand;
use super::{Number, Scalar};
use crate::kernels::Kernels;
use crate::math::vector::VectorMath;
use crate::primitive::{Operands, checked_output};
use crate::table::{BinaryOp, Formula, UnaryOp};
use crate::tensor::Dense;
use crate::{Error, Primitive, Tensor};

/// `f32` or `f64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a float, nor the number type that is in use here",
    label = "expected `f64`, `f32`, or a variable of the same transform",
    note = "write floats with a decimal point (`2.0`), and convert integers with `as f64`",
    note = "bring a variable of an enclosing transform in with `Var::lift` or `Dual::lift`"
)]
pub trait Float:
    Number<Float = Self>
    + Level<Self, Storage = Dense<Self>>
    + AnyOperand
    + Kernels
    + VectorMath
    + bytemuck::Pod
    + Into<f64>
{
    /// The gap between 1 and the next larger float.
    const EPSILON: Self;

    /// The same type, for reaching `num_traits` without its clashing method names.
    #[doc(hidden)]
    type Native: num_traits::Float
        + num_traits::FloatConst
        + num_traits::FromPrimitive
        + approx::UlpsEq<Epsilon = Self::Native>
        + std::fmt::UpperExp
        + Into<Self>
        + From<Self>;
}

macro_rules! plain {
    ($F:ident, $width:ident) => {
        impl Float for $F {
            const EPSILON: Self = $F::EPSILON;
            type Native = $F;
        }

        impl Number for $F {
            type Float = $F;
        }

        impl Scalar<$F> for $F {}

        impl Formula for $F {
            #[inline(always)]
            fn literal(value: f64) -> Self {
                value as $F
            }

            #[inline(always)]
            fn apply_unary<Op: UnaryOp>(self, op: Op) -> Self {
                op.$width(self)
            }

            #[inline(always)]
            fn apply_binary<Op: BinaryOp>(self, op: Op, other: Self) -> Self {
                op.$width(self, other)
            }
        }

        impl Level<$F> for $F {
            const PLAIN: bool = true;
            const TAPES: usize = 0;
            type Storage = Dense<$F>;

            #[inline(always)]
            fn from_float(value: $F) -> Self {
                value
            }

            #[inline(always)]
            fn to_float(self) -> $F {
                self
            }

            #[inline(always)]
            fn carries_derivative(&self) -> bool {
                false
            }

            #[inline(always)]
            fn fused_product(self, factor: Self, addend: Self) -> Self {
                $F::mul_add(self, factor, addend)
            }

            #[inline]
            fn shape_of(storage: &Dense<$F>) -> &[usize] {
                storage.shape()
            }

            #[inline]
            fn buffer_of(storage: &Dense<$F>) -> (usize, usize) {
                storage.buffer_extent()
            }

            #[inline]
            fn constant_tensor(values: Tensor<$F>) -> Dense<$F> {
                values.into_storage()
            }

            #[inline]
            fn tensor_values(storage: &Dense<$F>) -> Tensor<$F> {
                Tensor::from_storage(storage.clone())
            }

            fn pack_tensor(shape: &[usize], scalars: &[Self]) -> Result<Dense<$F>, Error> {
                Tensor::build("from_scalars", shape, |out| out.copy_from_slice(scalars))
                    .map(Tensor::into_storage)
            }

            fn unpack_tensor(storage: &Dense<$F>, start: usize, scalars: &mut [Self]) -> Result<(), Error> {
                storage.read(start, scalars);
                Ok(())
            }

            #[inline]
            fn apply_primitive<P: Primitive<$F>>(
                op: &P,
                mut inputs: Operands<Self>,
                shape: &[usize],
            ) -> Result<Tensor<Self>, Error> {
                checked_output(op.name(), "primal", op.primal(&mut inputs, shape)?, None, shape)
            }
        }
    };
}

plain!(f32, single);
plain!(f64, double);
