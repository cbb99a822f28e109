//! A strided view of shared floats: what every tensor holds at the bottom.

use std::sync::Arc;

use ndarray::{ArcArray, Array, ArrayD, ArrayViewD, Dimension, IxDyn, ShapeBuilder};
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::{Shape, Tensor};
use crate::{Error, Float, limits};

/// The step in the buffer along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// The storage of a tensor of plain floats.
#[derive(Clone)]
pub struct Dense<F: Float> {
    buffer: Arc<Buffer<F>>,
    offset: usize,
    len: usize,
    shape: Shape,
    /// `None` when the entries are consecutive in row-major order.
    strides: Option<Strides>,
}

/// The strides of consecutive entries in row-major order.
pub fn row_major_strides(shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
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

impl<F: Float> Dense<F> {
    fn strided(buffer: Arc<Buffer<F>>, offset: usize, shape: &[usize], strides: &[isize]) -> Self {
        let mut len = 1;
        let mut consecutive = true;
        for (&axis_len, &stride) in shape.iter().zip(strides).rev() {
            consecutive &= axis_len == 1 || stride == len as isize;
            len *= axis_len;
        }
        let strides = (!consecutive && len > 0).then(|| Strides::from_slice(strides));
        Self {
            buffer,
            offset: if len == 0 { 0 } else { offset },
            len,
            shape: Shape::from_slice(shape),
            strides,
        }
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub(crate) fn buffer_extent(&self) -> (usize, usize) {
        let entries = self.buffer.entries();
        (entries.as_ptr().addr(), size_of_val(entries))
    }

    /// Copies the row-major entries from `start` on into `out`.
    pub(crate) fn read(&self, start: usize, out: &mut [F]) {
        let entries = self.buffer.entries();
        match &self.strides {
            None => out.copy_from_slice(&entries[self.offset + start..][..out.len()]),
            Some(strides) => {
                crate::kernels::Walk::new(entries, self.offset, &self.shape, strides).read(start, out)
            }
        }
    }
}

/// Access to the entries, for kernels.
impl<F: Float> Tensor<F> {
    /// The entries, without a copy.
    pub fn view(&self) -> ArrayViewD<'_, F> {
        let dense = self.storage();
        let entries = dense.buffer.entries();
        match &dense.strides {
            None => ArrayViewD::from_shape(dense.shape(), &entries[dense.offset..][..dense.len]),
            Some(strides) => {
                let steps: Shape = strides.iter().map(|&stride| stride as usize).collect();
                let lowest = dense.offset - lead(&dense.shape, strides);
                ArrayViewD::from_shape(IxDyn(&dense.shape).strides(IxDyn(&steps)), &entries[lowest..])
            }
        }
        .expect("a tensor's layout lies within its buffer")
    }

    /// A new tensor whose row-major entries `fill` must all overwrite.
    #[doc(hidden)]
    #[inline]
    pub fn build(operation: &str, shape: &[usize], fill: impl FnOnce(&mut [F])) -> Result<Self, Error> {
        let len = limits::entry_count(operation, shape)?;
        let mut buffer = Buffer::reused(operation, len)?;
        fill(&mut buffer.entries_mut().expect("a new buffer is not shared")[..len]);
        let shape = Shape::from_slice(shape);
        Ok(Self::from_storage(Dense { buffer: Arc::new(buffer), offset: 0, len, shape, strides: None }))
    }

    /// The entries, if they are consecutive in row-major order.
    #[doc(hidden)]
    #[inline]
    pub fn as_slice(&self) -> Option<&[F]> {
        let dense = self.storage();
        dense.strides.is_none().then(|| &dense.buffer.entries()[dense.offset..][..dense.len])
    }

    /// The entries for writing, if they are consecutive and no other tensor shares them.
    #[doc(hidden)]
    #[inline]
    pub fn as_slice_mut(&mut self) -> Option<&mut [F]> {
        let dense = self.storage_mut();
        if dense.strides.is_some() || Arc::strong_count(&dense.buffer) > 1 {
            return None;
        }
        Some(&mut Arc::get_mut(&mut dense.buffer)?.entries_mut()?[dense.offset..][..dense.len])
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
    pub fn make_mut(&mut self, operation: &str) -> Result<&mut [F], Error> {
        if self.as_slice_mut().is_none() {
            *self = self.copied(operation)?;
        }
        Ok(self.as_slice_mut().expect("a copy is consecutive and not shared"))
    }

    fn copied(&self, operation: &str) -> Result<Self, Error> {
        Self::build(operation, self.shape(), |out| self.storage().read(0, out))
    }

    /// The whole buffer, and where in it the first entry is.
    #[doc(hidden)]
    #[inline]
    pub fn memory(&self) -> (&[F], usize) {
        (self.storage().buffer.entries(), self.storage().offset)
    }

    /// The step in [`memory`](Self::memory) along each axis.
    #[doc(hidden)]
    pub fn strides(&self) -> Strides {
        self.storage().strides.clone().unwrap_or_else(|| row_major_strides(self.shape()))
    }

    /// Another view of the same buffer, whose first entry lies `shift` from this one's.
    /// Reading panics if it reaches outside the buffer.
    #[doc(hidden)]
    pub fn restrided(&self, shift: isize, shape: &[usize], strides: &[isize]) -> Self {
        let dense = self.storage();
        Self::from_storage(Dense::strided(
            dense.buffer.clone(),
            dense.offset.wrapping_add_signed(shift),
            shape,
            strides,
        ))
    }

    /// The same entries in another shape of the same size; a view wherever strides can express it.
    pub(crate) fn reshaped(&mut self, shape: &[usize]) -> Result<Self, Error> {
        if let Some(strides) = &self.storage().strides {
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
        let Dense { buffer, offset, len, .. } = self.storage();
        let shape = Shape::from_slice(shape);
        Ok(Self::from_storage(Dense {
            buffer: buffer.clone(),
            offset: *offset,
            len: *len,
            shape,
            strides: None,
        }))
    }

    /// Takes over as many row-major entries as `shape` holds.
    pub(super) fn from_plain_vec(shape: &[usize], entries: Vec<F>) -> Self {
        let (len, shape) = (entries.len(), Shape::from_slice(shape));
        Self::from_storage(Dense {
            buffer: Arc::new(Buffer::Owned(entries)),
            offset: 0,
            len,
            shape,
            strides: None,
        })
    }

    /// Takes over an array's memory.
    pub(super) fn from_owned<D: Dimension>(array: Array<F, D>) -> Self {
        let (shape, strides) = (Shape::from_slice(array.shape()), Strides::from_slice(array.strides()));
        let (entries, offset) = array.into_raw_vec_and_offset();
        Self::from_storage(Dense::strided(
            Arc::new(Buffer::Owned(entries)),
            offset.unwrap_or(0),
            &shape,
            &strides,
        ))
    }

    /// Shares an array's memory, unless it has gaps.
    pub(super) fn from_shared(array: ArcArray<F, IxDyn>) -> Result<Self, Error> {
        if array.as_slice_memory_order().is_none() {
            return Self::from_view(array.view());
        }
        let (shape, strides) = (Shape::from_slice(array.shape()), Strides::from_slice(array.strides()));
        let buffer = Arc::new(Buffer::Shared(Box::new(array)));
        Ok(Self::from_storage(Dense::strided(buffer, lead(&shape, &strides), &shape, &strides)))
    }

    /// Copies a view, keeping its order in memory where it has no gaps.
    pub(super) fn from_view(view: ArrayViewD<'_, F>) -> Result<Self, Error> {
        let Some(entries) = view.as_slice_memory_order() else {
            return Self::build("constant", view.shape(), |out| {
                let out = ndarray::ArrayViewMutD::from_shape(view.shape(), out);
                out.expect("the buffer was sized for this shape").assign(&view);
            });
        };
        let flat = Self::build("constant", &[entries.len()], |out| out.copy_from_slice(entries))?;
        Ok(flat.restrided(lead(view.shape(), view.strides()) as isize, view.shape(), view.strides()))
    }

    /// The entries in row-major order, without a copy if this tensor alone holds exactly them.
    pub(crate) fn into_plain_vec(mut self) -> Result<Vec<F>, Error> {
        let dense = self.storage_mut();
        if let (None, Some(Buffer::Pooled(entries) | Buffer::Owned(entries))) =
            (&dense.strides, Arc::get_mut(&mut dense.buffer))
            && entries.len() == dense.len
        {
            return Ok(std::mem::take(entries));
        }
        let mut entries = limits::zeroed("to_scalars", dense.len)?;
        dense.read(0, &mut entries);
        Ok(entries)
    }
}

/// An array of `shape` from exactly as many row-major entries.
pub fn shaped<T>(shape: &[usize], entries: Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, entries).expect("the entries fill the shape")
}
