//! Writing a result once, into memory that nothing has initialised.

use std::mem::MaybeUninit;

use dualtape_core::limits::{entry_count, with_capacity};
use dualtape_core::{Error, Float, Tensor};
use ndarray::{Array, Dimension};
use rayon::prelude::*;

use super::worth_splitting;

/// Room for a result in row-major order. A kernel proves that it wrote all of it by returning it as `&mut [T]`.
pub(crate) type Output<'a, T> = &'a mut [MaybeUninit<T>];

/// A new array whose entries `kernel` writes.
pub(crate) fn new_array<T: Copy, D: Dimension>(
    operation: &str,
    shape: D,
    kernel: impl FnOnce(Output<'_, T>) -> &mut [T],
) -> Result<Array<T, D>, Error> {
    let len = entry_count(operation, shape.as_array_view().as_slice().expect("a shape is a slice"))?;
    let mut entries = with_capacity::<T>(operation, len)?;
    let first = entries.as_ptr();
    let written = kernel(&mut entries.spare_capacity_mut()[..len]);
    assert!(written.as_ptr() == first && written.len() == len);
    // SAFETY: the kernel returned exactly these entries as an initialised slice.
    unsafe { entries.set_len(len) };
    Ok(Array::from_shape_vec(shape, entries).expect("the entries were counted"))
}

/// A new tensor, in a reused buffer, whose entries `kernel` writes.
pub(crate) fn new_tensor<F: Float>(
    operation: &str,
    shape: &[usize],
    kernel: impl FnOnce(Output<'_, F>) -> &mut [F],
) -> Result<Tensor<F>, Error> {
    Tensor::build(operation, shape, |entries| _ = kernel(overwriting(entries)))
}

/// Lets a kernel write over entries that hold values already.
pub(crate) fn overwriting<T: Copy>(entries: &mut [T]) -> Output<'_, T> {
    // SAFETY: the layouts are the same, and kernels write nothing but initialised values.
    unsafe { &mut *(std::ptr::from_mut(entries) as *mut [MaybeUninit<T>]) }
}

/// How many runs of `unit` entries stay in the first-level cache together, or 1 if none does.
pub(super) fn units_in_block<T>(unit: usize) -> usize {
    const BLOCK_BYTES: usize = 16 << 10;
    (BLOCK_BYTES / size_of::<T>().max(1) / unit).max(1)
}

/// Fills `out` with `value`, and lets `set` change it a block at a time while the block is still in cache.
/// A block is a whole number of `unit`s, and `set` is told how many units come before it.
pub(crate) fn fill_then<T: Copy + Send + Sync>(
    out: Output<'_, T>,
    value: T,
    unit: usize,
    set: impl Fn(usize, &mut [T]) + Sync,
) -> &mut [T] {
    if out.is_empty() {
        return fill(out, value);
    }
    let units = units_in_block::<T>(unit);
    let write = |(k, block)| set(k * units, fill(block, value));
    if worth_splitting(out) {
        out.par_chunks_mut(units * unit).enumerate().for_each(write);
    } else {
        out.chunks_mut(units * unit).enumerate().for_each(write);
    }
    // SAFETY: the blocks cover `out`, and each was filled.
    unsafe { out.assume_init_mut() }
}

#[inline]
pub(super) fn fill<T: Copy + Send + Sync>(out: Output<'_, T>, value: T) -> &mut [T] {
    #[inline(never)]
    fn in_halves<T: Copy + Send + Sync>(out: Output<'_, T>, value: T) {
        let (front, back) = out.split_at_mut(out.len() / 2);
        rayon::join(|| fill(front, value), || fill(back, value));
    }
    if worth_splitting(out) && out.len() > 1 {
        in_halves(out, value);
    } else {
        out.fill(MaybeUninit::new(value));
    }
    // SAFETY: either way, every entry was written.
    unsafe { out.assume_init_mut() }
}
