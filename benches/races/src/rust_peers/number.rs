//! The peers' numbers, as the workloads need them.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use ad_trait::forward_ad::adfn::adfn;
use ad_trait::reverse_ad::adr::adr;
use ad_trait::{AD, F64};
use bytemuck::TransparentWrapper;
use echidna::{BReverse, Dual, DualVec, Reverse};
use num_dual::{Dual64, DualNum, DualSVec64};
use num_traits::Float;
use simba::scalar::ComplexField;

use crate::{LoopScalar, Scalar};

/// Another library's number, with the operators that it lacks.
#[derive(Clone, Copy, TransparentWrapper)]
#[repr(transparent)]
pub struct Peer<T>(pub T);

macro_rules! peer {
    ([$($G:tt)*] $T:ty: $constant:expr, $float:expr, $Trait:path, |$x:ident| $argument:expr) => {
        impl<$($G)*> Scalar for Peer<$T> {
            functions!($Trait, |$x| $argument, Peer; recip sqrt exp sin cos);
        }

        impl<$($G)*> LoopScalar for Peer<$T> {
            functions!($Trait, |$x| $argument, Peer; ln tanh);

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                if self.0 >= other.0 { self } else { other }
            }
        }

        impl<$($G)*> From<f64> for Peer<$T> {
            #[inline(always)]
            fn from(value: f64) -> Self {
                Peer($constant(value))
            }
        }

        peer!(@float [$($G)*] $T, $float, Add add);
        peer!(@float [$($G)*] $T, $float, Sub sub);
        peer!(@float [$($G)*] $T, $float, Mul mul);
        peer!(@float [$($G)*] $T, $float, Div div);
    };
    (@float [$($G:tt)*] $T:ty, $float:expr, $Op:ident $op:ident) => {
        impl<$($G)*> $Op<f64> for Peer<$T> {
            type Output = Self;
            #[inline(always)]
            fn $op(self, other: f64) -> Self {
                Peer($Op::$op(self.0, $float(other)))
            }
        }
    };
}

peer!([] Reverse<f64>: Reverse::constant, f64::from, Float, |x| x.0);
peer!([] BReverse<f64>: BReverse::constant, f64::from, Float, |x| x.0);
peer!([] Dual<f64>: Dual::constant, f64::from, Float, |x| x.0);
peer!([const N: usize] DualVec<f64, N>: DualVec::constant, f64::from, Float, |x| x.0);
peer!(['a] aad::Variable<'a, f64>: aad::Variable::constant, f64::from, aad::FloatLike<f64>, |x| x.0);
peer!([] adr: adr::constant, F64, ComplexField, |x| x.0);
peer!([const N: usize] adfn<N>: adfn::constant, F64, ComplexField, |x| x.0);
peer!([] Dual64: Dual64::from_re, f64::from, DualNum, |x| &x.0);
peer!([const N: usize] DualSVec64<N>: DualSVec64::from_re, f64::from, DualNum, |x| &x.0);

macro_rules! operators {
    ($($Op:ident $op:ident $($Assign:ident $assign:ident)?;)*) => {$(
        impl<T: $Op<Output = T>> $Op for Peer<T> {
            type Output = Self;
            #[inline(always)]
            fn $op(self, other: Self) -> Self {
                Peer(self.0.$op(other.0))
            }
        }

        $(impl<T: $Assign> $Assign for Peer<T> {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                self.0.$assign(other.0);
            }
        })?
    )*};
}

operators! {
    Add add AddAssign add_assign;
    Sub sub SubAssign sub_assign;
    Mul mul;
    Div div;
}

impl<T: Neg<Output = T>> Neg for Peer<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Peer(-self.0)
    }
}

impl<T: Add<Output = T>> Sum for Peer<T> {
    #[inline(always)]
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.reduce(Add::add).expect("no workload has an empty sum")
    }
}
