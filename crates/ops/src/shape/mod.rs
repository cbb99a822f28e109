//! Reordering, cutting and joining tensors.

mod concatenate;
mod flip;
mod gather;
mod permute;
mod roll;
mod scatter_add;
mod slice;
mod stack;
mod triangle;

use std::borrow::Borrow;

use dualtape_core::IntoTensor;
use dualtape_core::builtin::{Broadcast, broadcast_shape};
use dualtape_core::error::OrRaise;
use ndarray::SliceInfoElem;

pub use self::concatenate::Concatenate;
pub use self::flip::Flip;
pub use self::gather::Gather;
pub use self::permute::Permute;
pub use self::roll::Roll;
pub use self::scatter_add::ScatterAdd;
pub use self::slice::Slice;
pub use self::stack::Stack;
pub use self::triangle::Triangle;
use crate::rules::*;
use crate::sealed::IsTensor;

/// Reordering, cutting and joining a [`Tensor`]. Sealed.
///
/// A negative axis counts from the end. A shape, axis or index that does not fit panics, as in ndarray;
/// the types in [`primitives`](crate::primitives) return the same as an `Err`.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::ShapeOps;
/// use ndarray::{array, s};
///
/// let x = Tensor::<f64>::constant(array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
/// let (last, picked) = (x.slice(s![.., -1]), x.slice(s![0, ..]).gather(0, &[1, 1]));
/// assert_eq!(Tensor::stack(0, &[last, picked]).t().to_scalars(), [3.0, 2.0, 6.0, 2.0]);
/// ```
pub trait ShapeOps<S: Number>: IsTensor<S> {
    /// A view with the axes in reverse order: the transpose of a matrix.
    #[track_caller]
    fn t(&self) -> Tensor<S> {
        self.permute(&(0..self.borrow().ndim()).rev().collect::<Shape>())
    }

    /// A view with two axes exchanged. `swap_axes(-1, -2)` transposes each of a stack of matrices.
    #[track_caller]
    fn swap_axes(&self, a: isize, b: isize) -> Tensor<S> {
        let shape = self.borrow().shape();
        let (a, b) =
            (resolve_axis("swap_axes", a, shape).or_raise(), resolve_axis("swap_axes", b, shape).or_raise());
        Permute::swapping(shape.len(), a, b).apply([self.borrow().clone()]).or_raise()
    }

    /// A view whose axis `k` is axis `order[k]` of this tensor.
    #[track_caller]
    fn permute(&self, order: &[usize]) -> Tensor<S> {
        Permute::new(order).apply([self.borrow().clone()]).or_raise()
    }

    /// A view cut by ndarray's `s![..]`, with its meaning of negative positions and steps.
    ///
    /// Its derivative costs only the entries in the view, so reading a tensor row by row is linear.
    #[track_caller]
    fn slice(&self, parts: impl AsRef<[SliceInfoElem]>) -> Tensor<S> {
        Slice::new(parts).apply([self.borrow().clone()]).or_raise()
    }

    /// A view with an axis reversed.
    #[track_caller]
    fn flip(&self, axis: isize) -> Tensor<S> {
        Flip::new(axis).apply([self.borrow().clone()]).or_raise()
    }

    /// Moves entries `shift` places towards the end of an axis; those that pass it return at the start.
    #[track_caller]
    fn roll(&self, axis: isize, shift: isize) -> Tensor<S> {
        Roll::new(axis, shift).apply([self.borrow().clone()]).or_raise()
    }

    /// Picks positions along an axis, in any order and any number of times each.
    #[track_caller]
    fn gather(&self, axis: isize, indices: &[usize]) -> Tensor<S> {
        Gather::new(axis, indices).apply([self.borrow().clone()]).or_raise()
    }

    /// A copy with position `k` of `updates` added at position `indices[k]` of an axis. Repeats add up.
    ///
    /// `updates` broadcasts to the shape that [`gather`](Self::gather) would give.
    #[track_caller]
    fn scatter_add(&self, axis: isize, indices: &[usize], updates: impl IntoTensor<S>) -> Tensor<S> {
        let (scatter, mut updates) = (ScatterAdd::new(axis, indices), updates.into_tensor().or_raise());
        let due = scatter.updates_shape(self.borrow().shape()).or_raise();
        if broadcast_shape("scatter_add", updates.shape(), &due).is_ok_and(|shape| shape == due) {
            updates = Broadcast::to(&due, updates).or_raise();
        }
        scatter.apply([self.borrow().clone(), updates]).or_raise()
    }

    /// Zeroes what is above a diagonal of the last two axes, which lies `offset` places above the main one.
    #[track_caller]
    fn tril(&self, offset: isize) -> Tensor<S> {
        Triangle::lower(offset).apply([self.borrow().clone()]).or_raise()
    }

    /// Zeroes what is below a diagonal of the last two axes, which lies `offset` places above the main one.
    #[track_caller]
    fn triu(&self, offset: isize) -> Tensor<S> {
        Triangle::upper(offset).apply([self.borrow().clone()]).or_raise()
    }

    /// Joins tensors along an axis. They must agree on the other axes.
    #[track_caller]
    fn concatenate(axis: isize, parts: &[impl Borrow<Tensor<S>>]) -> Tensor<S> {
        Concatenate::new(axis).apply(parts.iter().map(|part| part.borrow().clone())).or_raise()
    }

    /// Joins tensors of one shape along a new axis, which is `axis` of the result.
    #[track_caller]
    fn stack(axis: isize, parts: &[impl Borrow<Tensor<S>>]) -> Tensor<S> {
        Stack::new(axis).apply(parts.iter().map(|part| part.borrow().clone())).or_raise()
    }
}

impl<S: Number> ShapeOps<S> for Tensor<S> {}
