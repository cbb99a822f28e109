//! Loops over plain floats. They are compiled here, once for each width, whatever the user's profile.

mod arithmetic;
mod elementwise;
mod slices;
mod sum;
mod walk;

pub use slices::{is_regular, masked_product};
pub(crate) use walk::Walk;

use crate::builtin::Sum;
use crate::table::{Binary, Unary};
use crate::tensor::{LocalPool, Pool};
use crate::{Error, Float, Tensor};

/// Entries from which an elementwise kernel or a sum is split across threads.
pub const PARALLEL_LEN: usize = 1 << 17;

/// Whether work on `len` entries is worth splitting across threads.
#[inline]
pub fn is_parallel(len: usize) -> bool {
    len >= PARALLEL_LEN && rayon::current_num_threads() > 1
}

/// Runs an `#[inline(always)]` closure compiled for the best vector instructions of this processor.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// `out[i] = op(x[i])`, on slices of one length.
#[inline]
pub fn unary<F: Float>(op: Unary, x: &[F], out: &mut [F]) {
    F::unary_slices(op, x, out);
}

/// `out[i] = op(a[i], b[i])`, on slices of one length.
#[inline]
pub fn binary<F: Float>(op: Binary, a: &[F], b: &[F], out: &mut [F]) {
    F::binary_slices(op, a, b, out);
}

/// The sum, added pairwise in an order that depends on the length alone.
#[inline]
pub fn sum<F: Float>(entries: &[F]) -> F {
    F::sum_slice(entries)
}

/// The entry points that are compiled for each width.
#[allow(missing_docs)]
pub trait Kernels: Sized {
    /// `None` while the thread is shutting down.
    fn with_pool<R>(body: impl FnOnce(&mut Pool<Self>) -> R) -> Option<R>
    where
        Self: Float;
    fn combined(op: Binary, a: Tensor<Self>, b: Tensor<Self>) -> Result<Tensor<Self>, Error>
    where
        Self: Float;
    fn blank_tensor(operation: &str, shape: &[usize]) -> Result<Tensor<Self>, Error>
    where
        Self: Float;
    fn unary_slices(op: Unary, x: &[Self], out: &mut [Self]);
    fn binary_slices(op: Binary, a: &[Self], b: &[Self], out: &mut [Self]);
    fn add_products(a: &[Self], b: &[Self], sums: &mut [Self]);
    fn sum_slice(entries: &[Self]) -> Self;
    fn unary_tensor(op: Unary, x: &mut Tensor<Self>) -> Result<Tensor<Self>, Error>
    where
        Self: Float;
    fn binary_tensor(
        op: Binary,
        a: &mut Tensor<Self>,
        b: &mut Tensor<Self>,
        shape: &[usize],
    ) -> Result<Tensor<Self>, Error>
    where
        Self: Float;
    fn sum_tensor(op: Sum, x: &mut Tensor<Self>, shape: &[usize]) -> Result<Tensor<Self>, Error>
    where
        Self: Float;
}

macro_rules! kernels {
    ($($F:ty),*) => {$(
        impl Kernels for $F {
            #[inline]
            fn with_pool<R>(body: impl FnOnce(&mut Pool<Self>) -> R) -> Option<R> {
                thread_local!(static POOL: LocalPool<$F> = LocalPool::default());
                POOL.try_with(|pool| body(&mut pool.borrow_mut())).ok()
            }

            fn combined(op: Binary, a: Tensor<Self>, b: Tensor<Self>) -> Result<Tensor<Self>, Error> {
                elementwise::combined(op, a, b)
            }

            fn blank_tensor(operation: &str, shape: &[usize]) -> Result<Tensor<Self>, Error> {
                Tensor::blank(operation, shape)
            }

            fn unary_slices(op: Unary, x: &[Self], out: &mut [Self]) {
                slices::unary(op, x, out);
            }

            fn binary_slices(op: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                slices::binary(op, a, b, out);
            }

            fn add_products(a: &[Self], b: &[Self], sums: &mut [Self]) {
                arithmetic::add_products(a, b, sums);
            }

            fn sum_slice(entries: &[Self]) -> Self {
                sum::pairwise(entries)
            }

            fn unary_tensor(op: Unary, x: &mut Tensor<Self>) -> Result<Tensor<Self>, Error> {
                elementwise::unary(op, x)
            }

            fn binary_tensor(op: Binary, a: &mut Tensor<Self>, b: &mut Tensor<Self>, shape: &[usize]) -> Result<Tensor<Self>, Error> {
                elementwise::binary(op, a, b, shape)
            }

            fn sum_tensor(op: Sum, x: &mut Tensor<Self>, shape: &[usize]) -> Result<Tensor<Self>, Error> {
                sum::over_axes(op, x, shape)
            }
        }
    )*};
}

kernels!(f32, f64);
