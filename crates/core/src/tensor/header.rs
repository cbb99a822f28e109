//! The shared header of a tensor of plain floats: where its entries lie, and who owns them.
//!
//! A small operation costs little more than its bookkeeping. So a tensor is one pointer, and headers are
//! reused and written in place.

use smallvec::SmallVec;
use triomphe::{Arc, UniqueArc};

use super::Shape;
use super::buffer::{Buffer, with_pool};
use crate::{Float, precompiled};

/// The step in the buffer along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// The storage of a tensor of plain floats. Only `drop` empties it.
#[derive(Clone)]
pub struct Dense<F: Float>(Option<Arc<Header<F>>>);

pub struct Header<F: Float> {
    pub(super) layout: Layout,
    pub(super) memory: Memory<F>,
}

/// What a tensor takes besides its buffer.
pub(crate) const HEADER_BYTES: usize = size_of::<Header<f64>>();

#[derive(Default)]
pub(super) struct Layout {
    pub(super) offset: usize,
    pub(super) len: usize,
    pub(super) shape: Shape,
    /// Empty when the entries are consecutive in row-major order.
    pub(super) strides: Strides,
}

pub(super) enum Memory<F: Float> {
    Own(Buffer<F>),
    /// That of another tensor, which has its own.
    Of(Dense<F>),
}

/// Replaces the items. For so few, a call to `memcpy` costs more than the copy.
#[inline(always)]
pub fn overwrite<T: Copy + Default>(target: &mut SmallVec<[T; 4]>, items: &[T]) {
    #[cold]
    fn on_the_heap<T: Copy>(target: &mut SmallVec<[T; 4]>, items: &[T]) {
        *target = SmallVec::from_slice(items);
    }
    if items.len() > 4 || target.spilled() {
        return on_the_heap(target, items);
    }
    let item = |index: usize| items.get(index).copied().unwrap_or_default();
    *target = SmallVec::from_buf_and_len([item(0), item(1), item(2), item(3)], items.len());
}

impl Layout {
    #[inline(always)]
    pub(super) fn set_consecutive(&mut self, offset: usize, len: usize, shape: &[usize]) {
        (self.offset, self.len) = (offset, len);
        overwrite(&mut self.shape, shape);
        overwrite(&mut self.strides, &[]);
    }

    #[inline(always)]
    pub(super) fn set_strided(&mut self, offset: usize, shape: &[usize], strides: &[isize]) {
        let mut len = 1;
        let mut consecutive = true;
        for (&axis_len, &stride) in shape.iter().zip(strides).rev() {
            consecutive &= axis_len == 1 || stride == len as isize;
            len *= axis_len;
        }
        self.set_consecutive(if len == 0 { 0 } else { offset }, len, shape);
        if !consecutive && len > 0 {
            overwrite(&mut self.strides, strides);
        }
    }
}

impl<F: Float> Dense<F> {
    /// A new header, whose layout `describe` must set. Until it says otherwise, the memory is inline.
    #[inline(always)]
    pub(super) fn new(describe: impl FnOnce(&mut Header<F>)) -> Self {
        let mut header = with_pool::<F, _>(|pool| pool.take_header()).flatten().unwrap_or_else(allocate);
        describe(&mut header);
        Self(Some(header.shareable()))
    }

    #[inline(always)]
    pub(super) fn header(&self) -> &Header<F> {
        self.0.as_deref().expect("only `drop` empties it")
    }

    /// The header, if no clone and no view shares it.
    #[inline(always)]
    pub(super) fn header_mut(&mut self) -> Option<&mut Header<F>> {
        Arc::get_mut(self.0.as_mut()?)
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.header().layout.shape
    }

    /// The whole buffer.
    #[inline]
    pub(super) fn entries(&self) -> &[F] {
        let mut header = self.header();
        loop {
            match &header.memory {
                Memory::Own(buffer) => return buffer.entries(),
                Memory::Of(owner) => header = owner.header(),
            }
        }
    }

    /// The layout and the buffer, if no other tensor shares the buffer.
    #[inline]
    pub(super) fn exclusive(&mut self) -> Option<(&mut Layout, &mut Buffer<F>)> {
        let Header { layout, memory } = self.header_mut()?;
        let memory = match memory {
            Memory::Of(owner) => &mut owner.header_mut()?.memory,
            own => own,
        };
        let Memory::Own(buffer) = memory else { return None };
        Some((layout, buffer))
    }

    #[inline]
    pub(crate) fn buffer_extent(&self) -> (usize, usize) {
        let entries = self.entries();
        (entries.as_ptr().addr(), size_of_val(entries))
    }

    /// Copies the row-major entries from `start` on into `out`.
    pub(crate) fn read(&self, start: usize, out: &mut [F]) {
        let (entries, Layout { offset, shape, strides, .. }) = (self.entries(), &self.header().layout);
        if strides.is_empty() {
            out.copy_from_slice(&entries[offset + start..][..out.len()]);
        } else {
            crate::kernels::Walk::new(entries, *offset, shape, strides).read(start, out);
        }
    }
}

#[cold]
fn allocate<F: Float>() -> UniqueArc<Header<F>> {
    UniqueArc::new(Header { layout: Layout::default(), memory: Memory::Own(Buffer::inline()) })
}

impl<F: Float> Drop for Dense<F> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Ok(header)) = self.0.take().map(Arc::try_unique) {
            precompiled!(F, release as fn(UniqueArc<Header<F>>))(header);
        }
    }
}

fn release<F: Float>(mut header: UniqueArc<Header<F>>) {
    // Freeing the memory uses the pool too, so it comes first.
    if !matches!(header.memory, Memory::Own(Buffer::Inline(_))) {
        header.memory = Memory::Own(Buffer::inline());
    }
    with_pool::<F, _>(|pool| pool.put_header(header));
}
