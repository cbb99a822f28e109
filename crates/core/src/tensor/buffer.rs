//! The memory behind a tensor of plain floats, and the pool that reuses it.

use std::any::Any;
use std::cell::RefCell;
use std::ops::RangeInclusive;

use ndarray::{ArcArray, IxDyn};
use triomphe::UniqueArc;

use super::header::Header;
use crate::{Error, Float, limits};

pub(super) const INLINE: usize = 8;
/// A vector load that straddles two cache lines costs twice as much, until memory itself is the limit.
const ALIGNED: RangeInclusive<usize> = 64..=1 << 18;
pub(super) const CACHE_LINE: usize = 64;
/// What one thread's pool may hold, for each float width.
const POOL_BYTES: usize = 256 << 20;
const POOL_LENGTHS: usize = 64;
const POOL_HEADERS: usize = 4096;

pub(super) enum Buffer<F: Float> {
    Inline([F; INLINE]),
    Pooled(Vec<F>),
    /// Memory from elsewhere, which would only pile up in the pool.
    Owned(Vec<F>),
    /// The user's array, which is contiguous in some order.
    Shared(Box<ArcArray<F, IxDyn>>),
}

impl<F: Float> Buffer<F> {
    #[inline]
    pub(super) fn inline() -> Self {
        Self::Inline([F::zeroed(); INLINE])
    }

    /// Room for `len` entries, and where in it they start. They hold whatever an earlier tensor left.
    pub(super) fn reused(operation: &str, len: usize) -> Result<(Self, usize), Error> {
        limits::within_budget::<F>(operation, len)?;
        let slack = if ALIGNED.contains(&len) { CACHE_LINE / size_of::<F>() - 1 } else { 0 };
        let entries = match with_pool::<F, _>(|pool| pool.take(len + slack)).flatten() {
            Some(spare) => spare,
            None => bytemuck::try_zeroed_vec(len + slack)
                .map_err(|()| limits::out_of_memory(operation, len.saturating_mul(size_of::<F>())))?,
        };
        let start = entries.as_ptr().align_offset(CACHE_LINE).min(slack);
        Ok((Self::Pooled(entries), start))
    }

    #[inline]
    pub(super) fn entries(&self) -> &[F] {
        match self {
            Self::Inline(entries) => entries,
            Self::Pooled(entries) | Self::Owned(entries) => entries,
            Self::Shared(array) => array.as_slice_memory_order().expect("shared arrays are contiguous"),
        }
    }

    #[inline]
    pub(super) fn entries_mut(&mut self) -> Option<&mut [F]> {
        match self {
            Self::Inline(entries) => Some(entries),
            Self::Pooled(entries) | Self::Owned(entries) => Some(entries),
            Self::Shared(_) => None,
        }
    }
}

impl<F: Float> Drop for Buffer<F> {
    #[inline]
    fn drop(&mut self) {
        if let Self::Pooled(entries) = self
            && entries.len() > INLINE
        {
            with_pool::<F, _>(|pool| pool.put(std::mem::take(entries)));
        }
    }
}

/// Spare buffers by length. Fresh memory costs a page fault every 4 KiB, more than most kernels do.
#[derive(Default)]
pub(super) struct Pool<F: Float> {
    /// The most recently used length is last.
    by_length: Vec<(usize, Vec<Vec<F>>)>,
    bytes: usize,
    headers: Vec<UniqueArc<Header<F>>>,
}

thread_local! {
    static POOLS: (RefCell<Pool<f32>>, RefCell<Pool<f64>>) = Default::default();
}

/// Runs `body` on the thread's pool; `None` while the thread is shutting down.
#[inline]
pub(super) fn with_pool<F: Float, R>(body: impl FnOnce(&mut Pool<F>) -> R) -> Option<R> {
    let of_width = |(single, double): &(RefCell<Pool<f32>>, RefCell<Pool<f64>>)| {
        let pool: &dyn Any = if size_of::<F>() == size_of::<f32>() { single } else { double };
        body(&mut pool.downcast_ref::<RefCell<Pool<F>>>().expect("it has this width").borrow_mut())
    };
    POOLS.try_with(of_width).ok()
}

impl<F: Float> Pool<F> {
    #[inline]
    pub(super) fn take_header(&mut self) -> Option<UniqueArc<Header<F>>> {
        self.headers.pop()
    }

    /// Keeps a header whose memory is inline.
    #[inline]
    pub(super) fn put_header(&mut self, header: UniqueArc<Header<F>>) {
        if self.headers.len() < POOL_HEADERS {
            self.headers.push(header);
        }
    }

    fn take(&mut self, len: usize) -> Option<Vec<F>> {
        let buffer = self.by_length.iter_mut().rfind(|(length, _)| *length == len)?.1.pop()?;
        self.bytes -= buffer.capacity() * size_of::<F>();
        Some(buffer)
    }

    fn put(&mut self, buffer: Vec<F>) {
        let bytes = buffer.capacity() * size_of::<F>();
        if bytes > POOL_BYTES {
            return;
        }
        match self.by_length.iter().rposition(|(length, _)| *length == buffer.len()) {
            Some(found) => self.by_length[found..].rotate_left(1),
            None => self.by_length.push((buffer.len(), Vec::new())),
        }
        self.by_length.last_mut().expect("the length was just placed last").1.push(buffer);
        self.bytes += bytes;
        while self.bytes > POOL_BYTES || self.by_length.len() > POOL_LENGTHS {
            match self.by_length[0].1.pop() {
                Some(oldest) => self.bytes -= oldest.capacity() * size_of::<F>(),
                None => drop(self.by_length.remove(0)),
            }
        }
    }
}
