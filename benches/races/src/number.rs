//! One interface over every library's numbers, so that all run the same workloads.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

/// What the small workloads need of a number.
pub trait Scalar:
    Copy
    + From<f64>
    + Sum
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + AddAssign
    + SubAssign
{
    fn recip(self) -> Self;
    fn sqrt(self) -> Self;
    fn exp(self) -> Self;
    fn sin(self) -> Self;
    fn cos(self) -> Self;
}

/// What the ordinary loops need besides.
pub trait LoopScalar: Scalar + Div<f64, Output = Self> {
    fn ln(self) -> Self;
    fn tanh(self) -> Self;
    fn max(self, other: Self) -> Self;
}

/// Defines functions of one argument by those of `$Trait`.
macro_rules! functions {
    ($Trait:path, |$x:ident| $argument:expr, $wrap:expr; $($function:ident)*) => {$(
        #[inline(always)]
        fn $function(self) -> Self {
            let $x = self;
            $wrap(<_ as $Trait>::$function($argument))
        }
    )*};
}

impl<S: dualtape::Scalar> Scalar for S {
    functions!(dualtape::Number, |x| x, std::convert::identity; recip sqrt exp sin cos);
}

impl<S: dualtape::Scalar> LoopScalar for S {
    functions!(dualtape::Number, |x| x, std::convert::identity; ln tanh);

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        dualtape::Number::max(self, other)
    }
}

/// A function that runs on any library's numbers.
pub trait Workload {
    /// Its outputs.
    type Out<S: LoopScalar>: AsRef<[S]> + Into<Vec<S>>;

    /// Runs it.
    fn eval<S: LoopScalar>(&self, x: &[S]) -> Self::Out<S>;
}
