//! The rows of the sums.

use super::row::{Erased, Row, case, row};
use super::samples::any;

#[rustfmt::skip]
pub(super) fn rows<E: Erased>() -> Vec<Row<E>> {
    vec![
        row("`x.sum()`, `x.sum_axis(axis)`", "The sum, added pairwise.", [
            case!(|x| x.sum(); [any(&[2, 3])], [any(&[])], [any(&[0])]),
            case!(|x| x.sum_axis(0); [any(&[2, 3])], [any(&[0, 2])], [any(&[2, 0])]),
            case!(|x| x.sum_axis(-2); [any(&[2, 3, 2])]),
        ]),
    ]
}
