//! A constant sparse matrix. Its product is a gather and a scatter, whose structure sparse Jacobians already read.

use dualtape_core::error::OrRaise;
use dualtape_core::{IntoTensor, limits};

use crate::primitives::{Gather, ScatterAdd};
use crate::rules::*;

const NAME: &str = "SparseConstant";

/// A sparse matrix that depends on no input, such as a stiffness matrix or a graph's Laplacian. Clones are cheap.
///
/// A product with it costs one term for each entry, and sparse Jacobians and Hessians see its pattern.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::SparseConstant;
/// let difference = SparseConstant::from_triplets([1, 3], [(0, 0, -1.0), (0, 2, 1.0)])?;
/// let x = Tensor::<f64>::constant(ndarray::array![1.0, 4.0, 9.0]);
/// assert_eq!(difference.matmul(&x).item(), 8.0);
/// # Ok::<(), dualtape_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SparseConstant<F: Float = f64> {
    shape: [usize; 2],
    /// The row and the column of each entry, as positions along the last axis but one.
    indices: [Gather; 2],
    /// A column of the entries.
    values: Tensor<F>,
}

impl<F: Float> SparseConstant<F> {
    /// From its rows and columns, and the row, column and value of each entry. Repeats add up.
    ///
    /// # Errors
    /// If an entry lies outside the shape.
    pub fn from_triplets(
        shape: [usize; 2],
        triplets: impl IntoIterator<Item = (usize, usize, F)>,
    ) -> Result<Self, Error> {
        let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (row, column, value) in triplets {
            if row >= shape[0] || column >= shape[1] {
                let cause = format!("entry ({row}, {column}) is outside shape {shape:?}");
                return Err(Error::new(ErrorKind::InvalidArgument, NAME, cause));
            }
            push(&mut rows, row)?;
            push(&mut columns, column)?;
            push(&mut values, value)?;
        }
        let indices = [Gather::new(-2, &rows), Gather::new(-2, &columns)];
        Ok(Self { shape, indices, values: Tensor::from_vec(&[values.len(), 1], values)? })
    }

    /// The number of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The transpose, which shares its memory.
    #[must_use]
    pub fn t(&self) -> Self {
        let ([rows, columns], [height, width]) = (self.indices.clone(), self.shape);
        Self { shape: [width, height], indices: [columns, rows], values: self.values.clone() }
    }

    /// This matrix times a vector, a matrix or a stack of matrices.
    ///
    /// # Panics
    /// If the shapes do not fit.
    #[track_caller]
    pub fn matmul<S: Number<Float = F>>(&self, x: &Tensor<S>) -> Tensor<S> {
        self.product(x).or_raise()
    }

    fn product<S: Number<Float = F>>(&self, x: &Tensor<S>) -> Result<Tensor<S>, Error> {
        let [height, width] = self.shape;
        if x.shape() == [width] {
            return Reshape::to(&[height], self.product(&Reshape::to(&[width, 1], x.into_tensor()?)?)?);
        }
        let Some(axis) = x.ndim().checked_sub(2).filter(|&axis| x.shape()[axis] == width) else {
            let cause = format!("shapes {:?} and {:?} do not fit", self.shape, x.shape());
            return Err(Error::new(ErrorKind::Shape, "matmul", cause));
        };
        let ([rows, columns], mut shape) = (&self.indices, Shape::from_slice(x.shape()));
        shape[axis] = height;
        let terms = columns.apply([x.clone()])? * Tensor::<S>::constant(&self.values);
        ScatterAdd::transposing(rows.clone()).apply([Tensor::try_full(&shape, S::zero())?, terms])
    }
}

fn push<T>(list: &mut Vec<T>, item: T) -> Result<(), Error> {
    if list.len() == list.capacity() {
        limits::reserve(NAME, list, 2 * list.len() + 16)?;
    }
    list.push(item);
    Ok(())
}
