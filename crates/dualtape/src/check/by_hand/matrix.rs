//! The forms in which a closure may return derivatives, and the one that the checker works on.

use dualtape_core::plumbing::shaped;
use dualtape_core::{Error, ErrorKind, limits};
use ndarray::{Array, ArrayD, Dimension};

use crate::SparseMatrix;

/// Derivatives that were written by hand, as their closure returns them. Sealed.
///
/// A matrix has a row for each output, and a column for each input.
///
/// | Form | Types |
/// |---|---|
/// | Dense | an ndarray, a nalgebra matrix, or rows as `Vec<Vec<f64>>` or `[[f64; N]; M]` |
/// | Flat, row after row | `Vec<f64>`, `[f64; N]` |
/// | Sparse | a [`SparseMatrix`], or `Vec<(usize, usize, f64)>` of row, column and value, where repeats add up |
/// | Fallible | a `Result<_, dualtape::Error>` of any of these |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a form of derivatives that can be checked",
    note = "return a `Vec<f64>`, an array, an ndarray, rows, or a `Vec` of `(row, column, value)`"
)]
pub trait ByHand: Sealed {}

impl<T: Sealed> ByHand for T {}

pub trait Sealed {
    fn written(self) -> Result<Written, Error>;
}

pub enum Written {
    Dense(ArrayD<f64>),
    Sparse(Vec<(usize, usize, f64)>),
}

impl Sealed for Vec<f64> {
    fn written(self) -> Result<Written, Error> {
        Ok(Written::Dense(shaped(&[self.len()], self)))
    }
}

impl<const N: usize> Sealed for [f64; N] {
    fn written(self) -> Result<Written, Error> {
        self.to_vec().written()
    }
}

impl Sealed for Vec<Vec<f64>> {
    fn written(self) -> Result<Written, Error> {
        let columns = self.first().map_or(0, Vec::len);
        match self.iter().position(|row| row.len() != columns) {
            Some(row) => {
                Err(misfit(format!("row {row} has {} entries, but row 0 has {columns}", self[row].len())))
            }
            None => Ok(Written::Dense(shaped(&[self.len(), columns], self.concat()))),
        }
    }
}

impl<const N: usize, const M: usize> Sealed for [[f64; N]; M] {
    fn written(self) -> Result<Written, Error> {
        Ok(Written::Dense(shaped(&[M, N], self.as_flattened().to_vec())))
    }
}

impl<D: Dimension> Sealed for Array<f64, D> {
    fn written(self) -> Result<Written, Error> {
        Ok(Written::Dense(self.into_dyn()))
    }
}

#[cfg(feature = "nalgebra-0_35")]
const _: () = {
    use dualtape_core::plumbing::nalgebra::{Dim, Matrix, RawStorage};

    impl<R: Dim, C: Dim, M: RawStorage<f64, R, C>> Sealed for Matrix<f64, R, C, M> {
        fn written(self) -> Result<Written, Error> {
            Array::from_shape_fn(self.shape(), |index| self[index]).written()
        }
    }
};

impl Sealed for Vec<(usize, usize, f64)> {
    fn written(self) -> Result<Written, Error> {
        Ok(Written::Sparse(self))
    }
}

impl Sealed for SparseMatrix {
    fn written(self) -> Result<Written, Error> {
        Ok(Written::Sparse(self.triplets().collect()))
    }
}

impl<T: Sealed> Sealed for Result<T, Error> {
    fn written(self) -> Result<Written, Error> {
        self?.written()
    }
}

fn misfit(cause: String) -> Error {
    Error::new(ErrorKind::Shape, "derivatives by hand", cause)
}

/// The entries that are not zero, as `(column, row, value)` in that order and without repeats.
pub(super) struct Matrix {
    rows: usize,
    columns: usize,
    entries: Vec<(usize, usize, f64)>,
    /// Whether one triangle was given, and stands for both.
    pub(super) is_mirrored: bool,
}

impl Matrix {
    /// A sparse matrix that `is_symmetric` may be given as one triangle.
    pub(super) fn new(
        written: Written,
        [rows, columns]: [usize; 2],
        is_symmetric: bool,
    ) -> Result<Self, Error> {
        let (mut entries, mut is_mirrored) = (Vec::new(), false);
        let due =
            format!("there are {rows} outputs and {columns} inputs, so {rows} rows of {columns} are due");
        match written {
            Written::Dense(array) => {
                let is_vector = array.shape().iter().filter(|&&len| len != 1).count() <= 1;
                let fits = is_vector && (array.ndim() < 2 || rows == 1 || columns == 1)
                    || array.shape().last() == Some(&columns);
                if Some(array.len()) != rows.checked_mul(columns) || !fits {
                    let hint = if array.shape() == [columns, rows] { "; it looks transposed" } else { "" };
                    return Err(misfit(format!("the shape is {:?}, but {due}{hint}", array.shape())));
                }
                limits::reserve(
                    "gradcheck",
                    &mut entries,
                    array.iter().filter(|&&value| value != 0.0).count(),
                )?;
                let placed =
                    array.iter().enumerate().map(|(flat, &value)| (flat % columns, flat / columns, value));
                entries.extend(placed.filter(|entry| entry.2 != 0.0));
            }
            Written::Sparse(triplets) => {
                if let Some((row, column, _)) =
                    triplets.iter().find(|entry| entry.0 >= rows || entry.1 >= columns)
                {
                    return Err(misfit(format!("there is an entry at ({row}, {column}), but {due}")));
                }
                let (lower, upper) = (
                    triplets.iter().any(|entry| entry.0 > entry.1),
                    triplets.iter().any(|entry| entry.0 < entry.1),
                );
                is_mirrored = is_symmetric && lower != upper;
                limits::reserve("gradcheck", &mut entries, triplets.len() << u8::from(is_mirrored))?;
                entries.extend(triplets.iter().map(|&(row, column, value)| (column, row, value)));
                entries.extend(triplets.iter().filter(|entry| is_mirrored && entry.0 != entry.1));
            }
        }
        entries.sort_by_key(|&(column, row, _)| (column, row));
        entries.dedup_by(|later, kept| {
            let repeats = (later.0, later.1) == (kept.0, kept.1);
            kept.2 += if repeats { later.2 } else { 0.0 };
            repeats
        });
        Ok(Self { rows, columns, entries, is_mirrored })
    }

    /// The product with a direction. Columns that it leaves alone cost nothing, and their NaNs do no harm.
    pub(super) fn times(&self, direction: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.rows];
        for (column, along) in direction.iter().enumerate().filter(|(_, along)| **along != 0.0) {
            self.column(column).iter().for_each(|&(_, row, value)| product[row] += value * along);
        }
        product
    }

    fn column(&self, column: usize) -> &[(usize, usize, f64)] {
        let from = &self.entries[self.entries.partition_point(|entry| entry.0 < column)..];
        &from[..from.partition_point(|entry| entry.0 == column)]
    }

    /// The entry at `row` and `column` if the matrix is read column after column, which transposes a square one.
    pub(super) fn transposed_entry(&self, row: usize, column: usize) -> f64 {
        let flat = column * self.rows + row;
        let found = self.column(flat % self.columns).iter().find(|entry| entry.1 == flat / self.columns);
        found.map_or(0.0, |entry| entry.2)
    }
}
