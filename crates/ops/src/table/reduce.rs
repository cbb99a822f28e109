//! The rows of the reductions, and of the operations that run along an axis.

use super::row::{Erased, Row, case, row};
use super::samples::any;
use crate::{ReduceOps, ShapeOps};

#[rustfmt::skip]
pub(super) fn rows<E: Erased>() -> Vec<Row<E>> {
    vec![
        row("`x.sum()`, `x.sum_axis(axis)`", "The sum, added pairwise.", [
            case!(|x| x.sum(); [any(&[2, 3])], [any(&[])], [any(&[0])]),
            case!(|x| x.sum_axis(0); [any(&[2, 3])], [any(&[0, 2])], [any(&[2, 0])]),
            case!(|x| x.sum_axis(-2); [any(&[2, 3, 2])]),
        ]),
        row("`x.mean()`, `x.mean_axis(axis)`", "The mean. It is NaN if there are no entries.", [
            case!(|x| x.mean(); [any(&[2, 3])], [any(&[])]),
            case!(|x| x.mean_axis(-1); [any(&[2, 3])], [any(&[0, 2])]),
        ]),
        row("`x.prod()`, `x.prod_axis(axis)`", "The product. Its derivatives are right where entries are zero.", [
            case!(|x| x.prod(); [any(&[2, 2])], [any(&[])], [any(&[0])]),
            case!(|x| x.prod_axis(-2); [any(&[2, 3, 2])], [any(&[0, 2])], [any(&[2, 0])]),
        ]),
        row("`x.max()`, `x.min()`, `x.max_axis(axis)`, `x.min_axis(axis)`", "The largest or smallest entry, of which there must be one. Ties share the derivative equally, and a NaN wins.", [
            case!(|x| x.max() * x.min(); [any(&[2, 3])], [any(&[])]),
            case!(|x| x.max_axis(0); [any(&[3, 2])], [any(&[2, 0])]),
            case!(|x| x.min_axis(-1); [any(&[2, 2, 3])], [any(&[0, 2])]),
        ]),
        row("`x.argmax_axis(axis)`, `x.argmin_axis(axis)`", "Where the largest or smallest entry is, as an ndarray of indices with no derivative. The first tie wins.", [
            case!(|x| x.gather(0, &Vec::from_iter(x.argmax_axis(0))); [any(&[3, 2])], [any(&[2, 0])]),
            case!(|x| x.gather(1, &Vec::from_iter(x.argmin_axis(-1))); [any(&[2, 3])]),
        ]),
        row("`x.norm()`, `x.norm_axis(axis)`", "The Euclidean norm, without overflow in the squares. Its slope is 0 at the origin.", [
            case!(|x| x.norm(); [any(&[2, 3])], [any(&[])], [any(&[0])]),
            case!(|x| x.norm_axis(1); [any(&[2, 3, 2])], [any(&[2, 0])], [any(&[0, 2])]),
        ]),
        row("`x.logsumexp()`, `x.logsumexp_axis(axis)`", "ln Σ exp x, without overflow. If every entry is −∞ so is the result, with slope 0.", [
            case!(|x| x.logsumexp(); [any(&[2, 3])], [any(&[])]),
            case!(|x| x.logsumexp_axis(0); [any(&[3, 2])], [any(&[2, 0])]),
            case!(|x| x.logsumexp_axis(-1); [any(&[2, 2, 3])], [any(&[0, 2])]),
        ]),
        row("`x.softmax(axis)`, `x.log_softmax(axis)`", "exp x / Σ exp x along an axis, and its logarithm. An entry of −∞ is masked out.", [
            case!(|x| x.softmax(-2); [any(&[2, 3, 2])], [any(&[2, 0])], [any(&[0, 2])]),
            case!(|x| x.log_softmax(1); [any(&[2, 3])], [any(&[2, 0])], [any(&[0, 2])]),
        ]),
        row("`x.cumsum(axis)`, `x.cumprod(axis)`", "Running sums and products. Their derivatives are right where entries are zero.", [
            case!(|x| x.cumsum(-1); [any(&[2, 3])], [any(&[2, 0])]),
            case!(|x| x.cumprod(1); [any(&[2, 3, 2])], [any(&[1, 4])], [any(&[2, 0])], [any(&[0, 2])]),
        ]),
    ]
}
