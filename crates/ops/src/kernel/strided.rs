//! A borrowed array with any strides that, unlike a dynamic ndarray view, is free to index.

use std::marker::PhantomData;

use dualtape_core::{Float, Tensor};
use ndarray::{ArrayRef, Dimension};
use smallvec::{SmallVec, smallvec};

use super::axis_map::Steps;

/// Invariant: every index within `shape`, weighted by `strides`, leads from `first` to a `T` borrowed for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Strided<'a, T> {
    first: *const T,
    shape: &'a [usize],
    strides: &'a [isize],
    entries: PhantomData<&'a T>,
}

// SAFETY: it only hands out what a `&'a T` would.
unsafe impl<T: Sync> Send for Strided<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Strided<'_, T> {}

impl<'a, T: Copy> Strided<'a, T> {
    pub fn new<D: Dimension>(array: &'a ArrayRef<T, D>) -> Self {
        Self { first: array.as_ptr(), shape: array.shape(), strides: array.strides(), entries: PhantomData }
    }

    /// The entries of a tensor, given its `strides()`.
    pub fn of(tensor: &'a Tensor<T>, strides: &'a [isize]) -> Self
    where
        T: Float,
    {
        let ((entries, first), shape) = (tensor.memory(), tensor.shape());
        let reach = |side: fn(isize, isize) -> isize| {
            let steps =
                shape.iter().zip(strides).map(|(&len, &stride)| (len as i128 - 1) * side(stride, 0) as i128);
            first as i128 + steps.sum::<i128>()
        };
        assert_eq!(shape.len(), strides.len());
        assert!(tensor.is_empty() || reach(isize::min) >= 0 && reach(isize::max) < entries.len() as i128);
        Self { first: entries.as_ptr().wrapping_add(first), shape, strides, entries: PhantomData }
    }

    /// One value, with no axes.
    pub fn single(value: &'a T) -> Self {
        Self { first: value, shape: &[], strides: &[], entries: PhantomData }
    }

    pub fn shape(&self) -> &'a [usize] {
        self.shape
    }

    /// The entry of an array with no axes.
    #[inline]
    pub fn value(&self) -> T {
        assert!(self.shape.is_empty());
        // SAFETY: the empty index is within the empty shape.
        unsafe { *self.first }
    }

    /// The part at `index` on the first axis.
    #[inline]
    pub fn at(&self, index: usize) -> Self {
        assert!(index < self.shape[0]);
        let first = self.first.wrapping_offset((index as isize).wrapping_mul(self.strides[0]));
        Self { first, shape: &self.shape[1..], strides: &self.strides[1..], entries: PhantomData }
    }

    /// How many of the last axes lie in row-major order with no gaps.
    #[inline]
    pub fn contiguous_axes(&self) -> usize {
        let mut block = 1;
        let packed = |&(&len, &stride): &(&usize, &isize)| {
            let fits = len == 1 || stride == block;
            block *= len as isize;
            fits
        };
        self.shape.iter().zip(self.strides).rev().take_while(packed).count()
    }

    /// All entries, if they lie in row-major order with no gaps.
    #[inline]
    pub fn as_slice(&self) -> Option<&'a [T]> {
        let len = self.shape.iter().product();
        if len == 0 {
            return Some(&[]);
        }
        // SAFETY: with these strides, the indices within the shape lead to exactly the first `len` places.
        (self.contiguous_axes() == self.shape.len())
            .then(|| unsafe { std::slice::from_raw_parts(self.first, len) })
    }

    /// Calls `visit` with each place and the next entry of a vector, the entries being those of `steps`.
    #[inline(always)]
    pub fn zip<U>(&self, steps: Steps, places: &mut [U], mut visit: impl FnMut(&mut U, T)) {
        let (&[len], &[stride], Some(last)) = (self.shape, self.strides, places.len().checked_sub(1)) else {
            return assert!(places.is_empty());
        };
        let end = steps.start as i128 + last as i128 * steps.step as i128;
        assert!(steps.start < len && (0..len as i128).contains(&end));
        let first = self.first.wrapping_offset(steps.start as isize * stride);
        let mut walk = |stride: isize| {
            for (k, place) in places.iter_mut().enumerate() {
                // SAFETY: the first and the last index are within the vector, and so are those between.
                visit(place, unsafe { *first.offset(k as isize * stride) });
            }
        };
        // A known stride lets the loop use vector instructions.
        match steps.step.wrapping_mul(stride) {
            1 => walk(1),
            0 => walk(0),
            -1 => walk(-1),
            stride => walk(stride),
        }
    }

    /// Calls `read` with a diagonal of `shape`. For each axis of `self`, `axes` gives the axis of the
    /// diagonal that advances it, and the index at which it starts.
    pub fn with_diagonal<R>(
        &self,
        shape: &[usize],
        axes: impl Fn(usize) -> (usize, usize),
        read: impl FnOnce(Strided<'_, T>) -> R,
    ) -> R {
        let mut strides: SmallVec<[isize; 4]> = smallvec![0; shape.len()];
        let mut first = self.first;
        for (axis, (&len, &stride)) in self.shape.iter().zip(self.strides).enumerate() {
            let (follows, start) = axes(axis);
            assert!(shape[follows] == 0 || start < len && shape[follows] <= len - start);
            strides[follows] = strides[follows].wrapping_add(stride);
            first = first.wrapping_offset((start as isize).wrapping_mul(stride));
        }
        read(Strided { first, shape, strides: &strides, entries: PhantomData })
    }
}
