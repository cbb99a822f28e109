//! The rows of the operations that reorder, cut and join.

use ndarray::{NewAxis, s};

use super::row::{Erased, Row, case, row};
use super::samples::any;
use crate::ShapeOps;

#[rustfmt::skip]
pub(super) fn rows<E: Erased>() -> Vec<Row<E>> {
    vec![
        row("`x.reshape(&shape)`", "The same row-major entries in another shape. A view, unless the strides forbid it.", [
            case!(|x| x.reshape(&[x.len(), 1]); [any(&[2, 3])], [any(&[])], [any(&[2, 0])]),
        ]),
        row("`x.broadcast_to(&shape)`", "A view that repeats the entries, as in NumPy.", [
            case!(|x| x.broadcast_to(&[2, 2, 3]); [any(&[2, 1])], [any(&[3])], [any(&[])]),
            case!(|x| x.broadcast_to(&[0, 2]); [any(&[1, 2])]),
        ]),
        row("`x.t()`", "A view with the axes in reverse order.", [
            case!(|x| x.t(); [any(&[2, 3])], [any(&[2, 2, 2])], [any(&[])], [any(&[0, 2])]),
        ]),
        row("`x.swap_axes(a, b)`", "A view with two axes exchanged.", [
            case!(|x| x.swap_axes(-1, 1); [any(&[2, 2, 3])], [any(&[2, 0, 3])]),
        ]),
        row("`x.permute(&order)`", "A view whose axis `k` is axis `order[k]` of `x`.", [
            case!(|x| x.permute(&[1, 2, 0]); [any(&[2, 2, 3])], [any(&[2, 0, 1])]),
        ]),
        row("`x.slice(s![..])`", "A view by ndarray's ranges, steps, indices and `NewAxis`.", [
            case!(|x| x.slice(s![1.., ..;-2]); [any(&[3, 4])], [any(&[1, 3])], [any(&[2, 0])]),
            case!(|x| x.slice(s![NewAxis, -1, ..2]) * x.slice(s![0, 1..]); [any(&[2, 3])], [any(&[1, 3])]),
        ]),
        row("`x.flip(axis)`", "A view with an axis reversed.", [
            case!(|x| x.flip(0); [any(&[3, 2])], [any(&[0])]),
            case!(|x| x.flip(-1); [any(&[2, 3])]),
        ]),
        row("`x.roll(axis, shift)`", "Entries move `shift` places towards the end, and return at the start.", [
            case!(|x| x.roll(0, 1); [any(&[3, 2])], [any(&[1])], [any(&[0, 2])]),
            case!(|x| x.roll(-1, -7); [any(&[2, 3])]),
        ]),
        row("`x.gather(axis, &indices)`", "Positions along an axis, in any order. The cotangents of repeats add up.", [
            case!(|x| x.gather(0, &[2, 0, 2]); [any(&[3, 2])], [any(&[4])], [any(&[3, 0])]),
            case!(|x| x.gather(-1, &[1, 1]); [any(&[2, 3])]),
            case!(|x| x.gather(0, &[]); [any(&[2])], [any(&[0])]),
        ]),
        row("`x.scatter_add(axis, &indices, updates)`", "`x` with position `k` of `updates` added at `indices[k]`. Repeats add up, and `updates` broadcasts.", [
            case!(|x, u| x.scatter_add(0, &[2, 0, 2], u); [any(&[3, 2]), any(&[3, 2])], [any(&[4]), any(&[])], [any(&[3, 0]), any(&[3, 0])]),
            case!(|x, u| x.scatter_add(-1, &[1, 1], u); [any(&[2, 3]), any(&[2, 2])]),
            case!(|x| x.scatter_add(0, &[1, 1], x); [any(&[2])]),
        ]),
        row("`x.tril(offset)`, `x.triu(offset)`", "The lower or upper triangle of the last two axes, from the diagonal `offset` places above the main one.", [
            case!(|x| x.tril(0); [any(&[3, 3])], [any(&[2, 2, 3])], [any(&[2, 0])]),
            case!(|x| x.triu(1); [any(&[3, 2])], [any(&[0, 2, 2])]),
        ]),
        row("`Tensor::concatenate(axis, &[x, y])`", "Any number of tensors, joined along an axis.", [
            case!(|x, y| Tensor::concatenate(0, &[x, y, x]); [any(&[1, 2]), any(&[2, 2])], [any(&[0]), any(&[2])]),
            case!(|x, y| Tensor::concatenate(-1, &[x, y]); [any(&[2, 1]), any(&[2, 2])], [any(&[0, 1]), any(&[0, 2])]),
        ]),
        row("`Tensor::stack(axis, &[x, y])`", "Tensors of one shape, joined along a new axis.", [
            case!(|x, y| Tensor::stack(0, &[x, y]); [any(&[2]), any(&[2])], [any(&[]), any(&[])]),
            case!(|x, y| Tensor::stack(-2, &[y, x, y]); [any(&[2, 2]), any(&[2, 2])], [any(&[2, 0]), any(&[2, 0])]),
        ]),
        row("`x.at(&index)`, `x.item()`, `x.to_scalars()`, `x.to_array()`, `Tensor::from_scalars(&shape, &scalars)`", "From a tensor to numbers and back, with their derivatives.", [
            case!(|x| x.at(&[1, 0]) * x.at(&[0, 1]); [any(&[2, 2])]),
            case!(|x| x.item().powi(2); [any(&[1, 1])]),
            case!(|x| Tensor::from_scalars(&[x.len()], &Vec::from_iter(x.to_array())); [any(&[2, 2])]),
            case!(|x| Tensor::from_scalars(&[x.len()], &x.to_scalars()); [any(&[2, 3])], [any(&[0])]),
        ]),
    ]
}
