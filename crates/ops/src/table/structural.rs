//! The rows of onehot encoding, diagonals and padding.

use ndarray::array;

use super::row::{Erased, Row, case, row};
use super::samples::any;
use crate::PadMode::{Edge, Reflect, Symmetric, Wrap};
use crate::{OneHot, StructuralOps};

#[rustfmt::skip]
pub(super) fn rows<E: Erased>() -> Vec<Row<E>> {
    vec![
        row("`OneHot::new(depth).tensor(&labels, on, off)?`", "A new axis of length `depth`, which is `on` at each label and `off` elsewhere. Both are differentiated.", [
            case!(|on, off| OneHot::new(3).tensor(&[2, -1, 0], on.item(), off.item())?; [any(&[]), any(&[])]),
            case!(|on, off| OneHot::new(2).axis(1).wrap_negative().tensor(&array![[0, -1], [5, 1]], on.item(), off.item())?; [any(&[]), any(&[])]),
            case!(|on, off| OneHot::new(0).tensor(&[1], on.item(), off.item())?; [any(&[]), any(&[])]),
        ]),
        row("`x.diag()`", "Shape `S` becomes `S ++ S`, with `x[i]` at `[i, i]`. Rank 0 is unchanged.", [
            case!(|x| x.diag(); [any(&[3])], [any(&[2, 2])], [any(&[])], [any(&[2, 0])]),
        ]),
        row("`x.diag_part()`", "A view of `x[i, i]`: shape `S ++ S` becomes `S`.", [
            case!(|x| x.diag_part(); [any(&[3, 3])], [any(&[2, 2, 2, 2])], [any(&[])], [any(&[0, 0])]),
        ]),
        row("`x.matrix_diag(offset)`", "The last axis as the diagonal of a square matrix, `offset` places above the main one.", [
            case!(|x| x.matrix_diag(0); [any(&[2, 2])], [any(&[0])]),
            case!(|x| x.matrix_diag(-1); [any(&[2])], [any(&[2, 0])]),
        ]),
        row("`x.matrix_diag_part(offset)`", "A view of a diagonal of the last two axes, which need not be equally long.", [
            case!(|x| x.matrix_diag_part(1); [any(&[2, 2, 3])], [any(&[2, 1])], [any(&[0, 2])]),
            case!(|x| x.matrix_diag_part(-1) * x.matrix_diag_part(0); [any(&[3, 2])]),
        ]),
        row("`x.padded(&widths, fill)`", "`(before, after)` entries of `fill` on each axis. A negative width crops. The fill is differentiated.", [
            case!(|x, fill| x.padded(&[(1, 0), (1, 2)], fill.item()); [any(&[2, 2]), any(&[])], [any(&[0, 1]), any(&[])]),
            case!(|x, fill| x.padded(&[(-1, 2), (1, -2)], fill.item()); [any(&[3, 3]), any(&[])], [any(&[2, 1]), any(&[])]),
            case!(|x, fill| x.padded(&[(-4, 3)], fill.item()); [any(&[3]), any(&[])]),
            case!(|x, fill| x.padded(&[], fill.item()); [any(&[]), any(&[])]),
        ]),
        row("`x.padded_mode(&widths, mode)`", "Each axis continued by `Reflect`, `Symmetric`, `Edge` or `Wrap`, as in NumPy. A negative width crops first.", [
            case!(|x| x.padded_mode(&[(0, 0), (5, 1)], Reflect); [any(&[2, 3])], [any(&[2, 1])], [any(&[0, 2])]),
            case!(|x| x.padded_mode(&[(1, 1), (-1, 3)], Symmetric); [any(&[2, 3])]),
            case!(|x| x.padded_mode(&[(2, 1), (0, -1)], Edge); [any(&[2, 3])]),
            case!(|x| x.padded_mode(&[(4, 2)], Wrap); [any(&[3])]),
        ]),
    ]
}
