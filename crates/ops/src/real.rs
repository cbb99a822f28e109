//! What the reduction and linear algebra kernels need of a float.

use std::fmt::Debug;

use dualtape_core::math::vector::VectorMath;
use gemm_common::Parallelism;
use num_traits::{Float, NumAssign};

/// `out = α out + β left · right`; each matrix is a pointer, a column stride and a row stride.
#[rustfmt::skip]
type Gemm<F> = unsafe fn(
    usize, usize, usize,
    *mut F, isize, isize, bool,
    *const F, isize, isize,
    *const F, isize, isize,
    F, F, bool, bool, bool, Parallelism,
);

/// `f32` or `f64`.
pub trait Real: Float + NumAssign + VectorMath + Into<f64> + Debug + Send + Sync + 'static {
    /// The nearest value to `value`.
    fn of(value: f64) -> Self;

    /// The matrix product for this processor.
    fn gemm() -> Gemm<Self>;

    /// The relative size up to which the result of a cancellation is only rounding.
    #[inline(always)]
    fn rounding() -> Self {
        Self::of(4.0) * Self::epsilon()
    }

    /// The product in which an exact zero wins over infinity and NaN.
    #[inline(always)]
    fn strong_times(self, other: Self) -> Self {
        if self.is_zero() | other.is_zero() { Self::zero() } else { self * other }
    }
}

impl Real for f32 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    fn gemm() -> Gemm<Self> {
        gemm_f32::gemm::f32::get_gemm_fn()
    }
}

impl Real for f64 {
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }

    fn gemm() -> Gemm<Self> {
        gemm_f64::gemm::f64::get_gemm_fn()
    }
}

/// Compiles the expression, and all that it inlines, for each vector width; runs the widest there is.
macro_rules! vectorised {
    ($body:expr) => {
        dualtape_core::kernels::vectorized(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;
