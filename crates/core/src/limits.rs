//! The stated limits, checked size arithmetic and fallible allocation.

use std::any::TypeId;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Zeroable;
use num_traits::Zero;

use crate::error::{Error, ErrorKind};
use crate::precompiled::same_type;

/// The most axes that an array may have.
pub const MAX_RANK: usize = 32;

static BUDGET: AtomicU64 = AtomicU64::new(16 << 30);

/// The most bytes that one result or one tape may take. The default is 16 GiB.
#[inline]
pub fn memory_budget() -> u64 {
    BUDGET.load(Ordering::Relaxed)
}

/// Sets [`memory_budget`] for the whole process.
pub fn set_memory_budget(bytes: u64) {
    BUDGET.store(bytes, Ordering::Relaxed);
}

thread_local! {
    static SEED_AXES: Cell<usize> = const { Cell::new(0) };
}

/// While it lives, this thread's arrays may have one more axis, so that seeds do not count toward the rank.
pub struct SeedAxis(std::marker::PhantomData<*const ()>);

impl SeedAxis {
    /// Allows one more.
    #[inline]
    pub fn allow() -> Self {
        SEED_AXES.set(SEED_AXES.get() + 1);
        Self(std::marker::PhantomData)
    }

    fn max_rank() -> usize {
        // A set of axes must fit one 64-bit word.
        (MAX_RANK + SEED_AXES.get()).min(62)
    }
}

impl Drop for SeedAxis {
    #[inline]
    fn drop(&mut self) {
        SEED_AXES.set(SEED_AXES.get() - 1);
    }
}

/// The number of entries in `shape`, unless its rank or its size is beyond the limits.
#[inline]
pub fn entry_count(operation: &str, shape: &[usize]) -> Result<usize, Error> {
    // As in ndarray, the non-empty axes must fit even when another axis is empty.
    let span = shape.iter().try_fold(1_usize, |span, &len| span.checked_mul(len.max(1)));
    match span {
        Some(span)
            if span <= isize::MAX as usize
                && (shape.len() <= MAX_RANK || shape.len() <= SeedAxis::max_rank()) =>
        {
            Ok(if shape.contains(&0) { 0 } else { span })
        }
        _ => Err(oversized(operation, shape)),
    }
}

#[cold]
fn oversized(operation: &str, shape: &[usize]) -> Error {
    let cause = match shape.len() {
        rank if rank > MAX_RANK => format!("rank {rank} is beyond the limit of {MAX_RANK}"),
        _ => format!("the size of shape {shape:?} overflows"),
    };
    Error::new(ErrorKind::Limit, operation, cause)
}

/// Refuses `len` entries of `T` if they exceed the memory budget.
#[inline]
pub fn within_budget<T>(operation: &str, len: usize) -> Result<(), Error> {
    let bytes = len as u128 * size_of::<T>() as u128;
    if bytes > u128::from(memory_budget()) { Err(over_budget(operation, bytes)) } else { Ok(()) }
}

#[cold]
pub(crate) fn over_budget(operation: &str, bytes: u128) -> Error {
    let budget = memory_budget();
    let cause = format!("{bytes} bytes exceed the memory budget of {budget}; `set_memory_budget` raises it");
    Error::new(ErrorKind::Limit, operation, cause)
}

#[cold]
pub(crate) fn out_of_memory(operation: &str, bytes: usize) -> Error {
    Error::new(ErrorKind::Limit, operation, format!("{bytes} bytes could not be allocated"))
}

/// How many bytes a structure may gain between two calls of [`check_headroom`].
pub const HEADROOM_STEP: usize = 4 << 20;

/// How many rules and tensors it may gain between two calls, however small they are.
///
/// Each takes up to a few blocks, and glibc spends a page on every block once it is short of address space.
pub(crate) const HEADROOM_OBJECTS: usize = 4096;

/// Fails unless the allocator has room well beyond the next step, in bytes or in objects.
///
/// A `Box` or an `Arc` aborts the process when memory runs out. Asking first for a large block, which is never
/// touched, makes that an error instead.
#[cold]
pub fn check_headroom(operation: &str) -> Result<(), Error> {
    let bytes = 16 * HEADROOM_STEP;
    let mut block = Vec::<u8>::new();
    block.try_reserve_exact(bytes).map_err(|_| out_of_memory(operation, bytes))?;
    std::hint::black_box(block);
    Ok(())
}

/// Makes room for `len` entries in all.
#[inline]
pub fn reserve<T>(operation: &str, vec: &mut Vec<T>, len: usize) -> Result<(), Error> {
    within_budget::<T>(operation, len)?;
    vec.try_reserve_exact(len.saturating_sub(vec.len()))
        .map_err(|_| out_of_memory(operation, len.saturating_mul(size_of::<T>())))
}

/// An empty vector with room for `len` entries.
#[inline]
pub fn with_capacity<T>(operation: &str, len: usize) -> Result<Vec<T>, Error> {
    let mut vec = Vec::new();
    reserve(operation, &mut vec, len)?;
    Ok(vec)
}

/// `len` copies of `value`.
pub fn filled<T: Clone>(operation: &str, len: usize, value: T) -> Result<Vec<T>, Error> {
    let mut vec = with_capacity(operation, len)?;
    vec.resize(len, value);
    Ok(vec)
}

/// `len` zeros from the allocator, which need not touch the pages.
pub fn zeroed<T: Zeroable>(operation: &str, len: usize) -> Result<Vec<T>, Error> {
    within_budget::<T>(operation, len)?;
    bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory(operation, len.saturating_mul(size_of::<T>())))
}

/// `len` zeros of any number type. Many plain ones come from the allocator, as in [`zeroed`].
#[inline]
pub fn zeros<S: Zero + Clone + 'static>(operation: &str, len: usize) -> Result<Vec<S>, Error> {
    const FEW: usize = 4096;
    match TypeId::of::<S>() {
        id if id == TypeId::of::<f64>() && len > FEW => zeroed::<f64>(operation, len).map(same_type),
        id if id == TypeId::of::<f32>() && len > FEW => zeroed::<f32>(operation, len).map(same_type),
        _ => filled(operation, len, S::zero()),
    }
}
