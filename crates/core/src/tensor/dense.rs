//! A strided view of shared floats: what every tensor holds at the bottom.

use ndarray::{ArcArray, Array, ArrayD, ArrayViewD, Dimension, IxDyn, ShapeBuilder};

use super::buffer::{Buffer, CACHE_LINE, INLINE};
use super::header::{Dense, Layout, Memory, Strides, overwrite};
use super::{Shape, Tensor, inline_copy, same_shape};
use crate::{Error, Float, limits, precompiled};

/// The strides of consecutive entries in row-major order.
pub fn row_major_strides(shape: &[usize]) -> Strides {
    let mut strides = if shape.len() <= 4 {
        Strides::from_buf_and_len([1; 4], shape.len())
    } else {
        Strides::from_elem(1, shape.len())
    };
    let mut step = 1;
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        *stride = step;
        step *= len.max(1) as isize;
    }
    strides
}

/// How far the first entry lies from the lowest address.
fn lead(shape: &[usize], strides: &[isize]) -> usize {
    shape
        .iter()
        .zip(strides)
        .map(|(&len, &stride)| len.saturating_sub(1) * stride.min(0).unsigned_abs())
        .sum()
}

/// Whether a view has a size that can be counted, and all its entries in a buffer of `len`.
fn lies_within(len: usize, offset: usize, shape: &[usize], strides: &[isize]) -> bool {
    let (mut size, mut below, mut above) = (1_usize, 0_usize, 0_usize);
    for (&axis_len, &stride) in shape.iter().zip(strides) {
        let side = if stride < 0 { &mut below } else { &mut above };
        *side = side.saturating_add(axis_len.saturating_sub(1).saturating_mul(stride.unsigned_abs()));
        size = size.saturating_mul(axis_len.max(1));
    }
    let in_buffer = below <= offset && offset.saturating_add(above) < len;
    shape.len() == strides.len() && size <= isize::MAX as usize && (in_buffer || shape.contains(&0))
}

/// Access to the entries, for kernels.
impl<F: Float> Tensor<F> {
    fn owning(buffer: Buffer<F>, describe: impl FnOnce(&mut Layout)) -> Self {
        Self::from_storage(Dense::new(|header| {
            describe(&mut header.layout);
            header.memory = Memory::Own(buffer);
        }))
    }

    #[inline(always)]
    fn layout(&self) -> &Layout {
        &self.storage().header().layout
    }

    /// Another layout over the same buffer.
    #[inline(always)]
    fn relaid(&self, describe: impl FnOnce(&mut Layout)) -> Self {
        let owner = match &self.storage().header().memory {
            Memory::Own(_) => self.storage(),
            Memory::Of(owner) => owner,
        };
        Self::from_storage(Dense::new(|header| {
            describe(&mut header.layout);
            header.memory = Memory::Of(owner.clone());
        }))
    }

    /// The entries, without a copy.
    pub fn view(&self) -> ArrayViewD<'_, F> {
        let Layout { offset, shape, strides, .. } = self.layout();
        match self.as_slice() {
            Some(entries) => ArrayViewD::from_shape(&shape[..], entries),
            None => {
                let steps: Shape = strides.iter().map(|&stride| stride as usize).collect();
                let entries = &self.storage().entries()[offset - lead(shape, strides)..];
                ArrayViewD::from_shape(IxDyn(shape).strides(IxDyn(&steps)), entries)
            }
        }
        .expect("a tensor's layout lies within its buffer")
    }

    /// A new tensor whose row-major entries `fill` must all overwrite.
    #[doc(hidden)]
    #[inline(always)]
    pub fn build(operation: &str, shape: &[usize], fill: impl FnOnce(&mut [F])) -> Result<Self, Error> {
        let mut tensor = precompiled!(F, Tensor::blank as fn(&str, &[usize]) -> Result<Tensor<F>, Error>)(
            operation, shape,
        )?;
        fill(tensor.as_slice_mut().expect("a new tensor is not shared"));
        Ok(tensor)
    }

    /// A new tensor whose entries are whatever an earlier one left.
    fn blank(operation: &str, shape: &[usize]) -> Result<Self, Error> {
        let len = limits::entry_count(operation, shape)?;
        if len <= INLINE {
            return Ok(Self::from_storage(Dense::new(|header| header.layout.set_consecutive(0, len, shape))));
        }
        let (buffer, offset) = Buffer::reused(operation, len)?;
        Ok(Self::owning(buffer, |layout| layout.set_consecutive(offset, len, shape)))
    }

    /// The entries, if they are consecutive in row-major order.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_slice(&self) -> Option<&[F]> {
        let layout = self.layout();
        layout.strides.is_empty().then(|| &self.storage().entries()[layout.offset..][..layout.len])
    }

    /// The entries for writing, if they are consecutive and no other tensor shares them.
    #[doc(hidden)]
    #[inline(always)]
    pub fn as_slice_mut(&mut self) -> Option<&mut [F]> {
        let (layout, buffer) =
            self.storage_mut().exclusive().filter(|(layout, _)| layout.strides.is_empty())?;
        Some(&mut buffer.entries_mut()?[layout.offset..][..layout.len])
    }

    /// The entries for writing a result of `shape`, which this tensor broadcasts to, if it is as large and
    /// not shared. It takes that shape, since a slope lacks only the axis of one seed.
    #[inline(always)]
    pub(crate) fn writable_as(&mut self, shape: &[usize]) -> Option<&mut [F]> {
        let (layout, buffer) =
            self.storage_mut().exclusive().filter(|(layout, _)| layout.strides.is_empty())?;
        let entries = &mut buffer.entries_mut()?[layout.offset..][..layout.len];
        if !same_shape(&layout.shape, shape) {
            if layout.len != shape.iter().product() {
                return None;
            }
            overwrite(&mut layout.shape, shape);
        }
        Some(entries)
    }

    /// The entries in row-major order, after a copy if they were not consecutive.
    #[doc(hidden)]
    pub fn make_contiguous(&mut self, operation: &str) -> Result<&[F], Error> {
        if self.as_slice().is_none() {
            *self = self.copied(operation)?;
        }
        Ok(self.as_slice().expect("a copy is consecutive"))
    }

    /// The entries for writing, after a copy if they were shared or not consecutive.
    #[doc(hidden)]
    #[inline]
    pub fn make_mut(&mut self, operation: &str) -> Result<&mut [F], Error> {
        if self.as_slice_mut().is_none() {
            *self = self.copied(operation)?;
        }
        Ok(self.as_slice_mut().expect("a copy is consecutive and not shared"))
    }

    fn copied(&self, operation: &str) -> Result<Self, Error> {
        let mut copy = Self::build(operation, self.shape(), |_| ())?;
        F::unpack_tensor(self.storage(), 0, copy.as_slice_mut().expect("a new tensor is not shared"))?;
        Ok(copy)
    }

    /// The whole buffer, and where in it the first entry is.
    #[doc(hidden)]
    #[inline]
    pub fn memory(&self) -> (&[F], usize) {
        (self.storage().entries(), self.layout().offset)
    }

    /// The step in [`memory`](Self::memory) along each axis.
    #[doc(hidden)]
    #[inline]
    pub fn strides(&self) -> Strides {
        match &self.layout().strides[..] {
            [] => row_major_strides(self.shape()),
            strides => inline_copy(strides),
        }
    }

    /// The lengths and the strides of the last two axes, which must exist.
    #[doc(hidden)]
    #[inline]
    pub fn matrix_layout(&self) -> ([usize; 2], [isize; 2]) {
        let size = *self.shape().last_chunk::<2>().expect("a matrix has two axes");
        (size, self.layout().strides.last_chunk().copied().unwrap_or([size[1] as isize, 1]))
    }

    /// Another view of the same buffer, whose first entry lies `shift` from this one's.
    ///
    /// # Panics
    /// If it reaches outside the buffer.
    #[doc(hidden)]
    pub fn restrided(&self, shift: isize, shape: &[usize], strides: &[isize]) -> Self {
        type View<F> = fn(&Tensor<F>, isize, &[usize], &[isize]) -> Tensor<F>;
        precompiled!(F, Tensor::checked_view as View<F>)(self, shift, shape, strides)
    }

    fn checked_view(&self, shift: isize, shape: &[usize], strides: &[isize]) -> Self {
        let (entries, offset) = self.memory();
        let offset = offset.wrapping_add_signed(shift);
        assert!(
            lies_within(entries.len(), offset, shape, strides),
            "a view of shape {shape:?} and strides {strides:?} reaches outside its buffer"
        );
        self.relaid(|layout| layout.set_strided(offset, shape, strides))
    }

    /// The same entries in another shape of the same size; a view wherever strides can express it.
    pub(crate) fn reshaped(&mut self, shape: &[usize]) -> Result<Self, Error> {
        assert_eq!(limits::entry_count("reshape", shape)?, self.layout().len, "a reshape keeps the size");
        if let strides @ [_, ..] = &self.layout().strides[..] {
            // Adding or dropping axes of length 1 is the common case, and never needs a copy.
            let mut long = self.shape().iter().zip(strides).filter(|(len, _)| **len != 1);
            let stride_of = |&len: &usize| match len {
                1 => Some(0),
                _ => long.next().filter(|(old, _)| **old == len).map(|(_, stride)| *stride),
            };
            if let Some(strides) = shape.iter().map(stride_of).collect::<Option<Strides>>() {
                return Ok(self.restrided(0, shape, &strides));
            }
            self.make_contiguous("reshape")?;
        }
        Ok(self.relaid(|layout| layout.set_consecutive(self.layout().offset, self.layout().len, shape)))
    }

    /// Takes over as many row-major entries as `shape` holds.
    pub(super) fn from_plain_vec(shape: &[usize], entries: Vec<F>) -> Self {
        let len = entries.len();
        Self::owning(Buffer::Owned(entries), |layout| layout.set_consecutive(0, len, shape))
    }

    /// Takes over an array's memory.
    pub(super) fn from_owned<D: Dimension>(array: Array<F, D>) -> Self {
        let (shape, strides) = (Shape::from_slice(array.shape()), Strides::from_slice(array.strides()));
        let (entries, offset) = array.into_raw_vec_and_offset();
        Self::owning(Buffer::Owned(entries), |layout| {
            layout.set_strided(offset.unwrap_or(0), &shape, &strides)
        })
    }

    /// Shares an array's memory, unless it has gaps.
    pub(super) fn from_shared(array: ArcArray<F, IxDyn>) -> Result<Self, Error> {
        if array.as_slice_memory_order().is_none() {
            return Self::from_view(array.view());
        }
        let (shape, strides) = (Shape::from_slice(array.shape()), Strides::from_slice(array.strides()));
        let describe = |layout: &mut Layout| layout.set_strided(lead(&shape, &strides), &shape, &strides);
        Ok(Self::owning(Buffer::Shared(Box::new(array)), describe))
    }

    /// Copies a view, keeping its order in memory where it has no gaps.
    pub(super) fn from_view(view: ArrayViewD<'_, F>) -> Result<Self, Error> {
        let Some(entries) = view.as_slice_memory_order() else {
            return Self::build("constant", view.shape(), |out| {
                let out = ndarray::ArrayViewMutD::from_shape(view.shape(), out);
                out.expect("the buffer was sized for this shape").assign(&view);
            });
        };
        let copy = Self::build("constant", view.shape(), |out| out.copy_from_slice(entries))?;
        if view.is_standard_layout() {
            return Ok(copy);
        }
        Ok(copy.restrided(lead(view.shape(), view.strides()) as isize, view.shape(), view.strides()))
    }

    /// The entries in row-major order, in this tensor's own buffer if it alone holds just them.
    pub(crate) fn into_plain_vec(mut self) -> Result<Vec<F>, Error> {
        if let Some((layout, Buffer::Pooled(entries) | Buffer::Owned(entries))) =
            self.storage_mut().exclusive()
            && layout.strides.is_empty()
            && (entries.len() - layout.len) * size_of::<F>() < CACHE_LINE
        {
            if layout.offset > 0 {
                entries.copy_within(layout.offset..layout.offset + layout.len, 0);
            }
            entries.truncate(layout.len);
            return Ok(std::mem::take(entries));
        }
        let mut entries = limits::zeroed("to_scalars", self.layout().len)?;
        F::unpack_tensor(self.storage(), 0, &mut entries)?;
        Ok(entries)
    }
}

/// An array of `shape` from exactly as many row-major entries.
pub fn shaped<T>(shape: &[usize], entries: Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, entries).expect("the entries fill the shape")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_view_reaches_outside_its_buffer() {
        let x = Tensor::<f64>::constant(ndarray::Array1::range(0.0, 10.0, 1.0));
        assert_eq!(x.restrided(9, &[2, 2], &[-8, -1]).to_scalars(), [9.0, 8.0, 1.0, 0.0]);
        assert!(x.restrided(99, &[0, 5], &[1, 7]).is_empty());
        let outside: [(isize, &[usize], &[isize]); 7] = [
            (0, &[11], &[1]),
            (10, &[], &[]),
            (-1, &[1], &[1]),
            (3, &[5], &[-1]),
            (0, &[2, 100], &[1]),
            (0, &[5], &[1 << (isize::BITS - 2)]),
            (0, &[usize::MAX / 2 + 1, 2], &[0, 0]),
        ];
        for (shift, shape, strides) in outside {
            let view = std::panic::AssertUnwindSafe(|| x.restrided(shift, shape, strides));
            assert!(std::panic::catch_unwind(view).is_err(), "{shift} {shape:?} {strides:?}");
        }
    }
}
