//! The inputs of a batch.

use ndarray::{ArrayRef2, ArrayView2};

use crate::{Error, ErrorKind, Float};

/// The inputs of a [`Batch`](crate::Batch): the three arguments of its closure, for every row.
///
/// A part that is left out is empty. The tables may have any strides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows<'a, F: Float = f64> {
    points: Option<&'a ArrayRef2<F>>,
    pub(super) shared: &'a [F],
    data: Option<&'a ArrayRef2<F>>,
}

impl<'a, F: Float> Rows<'a, F> {
    /// No rows, and nothing shared.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each row's own differentiated inputs, as `[rows, inputs]`.
    #[must_use]
    pub fn points(self, points: &'a ArrayRef2<F>) -> Self {
        Self { points: Some(points), ..self }
    }

    /// The differentiated inputs that all rows have in common.
    #[must_use]
    pub fn shared(self, shared: &'a [F]) -> Self {
        Self { shared, ..self }
    }

    /// Each row's inputs that are not differentiated, as `[rows, columns]`.
    #[must_use]
    pub fn data(self, data: &'a ArrayRef2<F>) -> Self {
        Self { data: Some(data), ..self }
    }

    /// The points and the data, which have equally many rows.
    pub(super) fn tables(&self, operation: &str) -> Result<[ArrayView2<'a, F>; 2], Error> {
        let rows = self.points.or(self.data).map_or(0, |table| table.nrows());
        let [points, data] = [self.points, self.data]
            .map(|table| table.map_or_else(|| no_columns(rows), |table| table.view()));
        if data.nrows() != rows {
            let cause = format!("the points have {rows} rows, but the data has {}", data.nrows());
            return Err(Error::new(ErrorKind::Shape, operation, cause));
        }
        if u32::try_from(rows).is_err() {
            return Err(Error::new(ErrorKind::Limit, operation, format!("{rows} rows are 2^32 or more")));
        }
        Ok([points, data])
    }
}

pub(super) fn no_columns<'a, F>(rows: usize) -> ArrayView2<'a, F> {
    ArrayView2::from_shape((rows, 0), &[]).expect("an empty table needs no entries")
}
