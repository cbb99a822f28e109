//! A tensor seen as a stack of matrices: the shape rules, and the loop that kernels share.

use dualtape_core::builtin::broadcast_into;
use dualtape_core::kernels::is_parallel;
use dualtape_core::{Error, ErrorKind, Float, Shape, Tensor};
use faer::MatRef;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::kernel::matrix::strided;
use crate::real::Real;

/// The leading axes of a shape, and the size of its matrices.
#[inline]
pub fn split<'a>(operation: &str, shape: &'a [usize]) -> Result<(&'a [usize], [usize; 2]), Error> {
    let (batch, size) = shape.split_last_chunk().ok_or_else(|| {
        misfit(operation, format_args!("shape {shape:?} is not a matrix or a stack of matrices"))
    })?;
    Ok((batch, *size))
}

/// The leading axes of a shape, and the order of its square matrices.
pub fn split_square<'a>(operation: &str, shape: &'a [usize]) -> Result<(&'a [usize], usize), Error> {
    match split(operation, shape)? {
        (batch, [rows, columns]) if rows == columns => Ok((batch, rows)),
        _ => Err(misfit(operation, format_args!("shape {shape:?} is not square"))),
    }
}

/// The shape of the product of two stacks of matrices.
#[inline]
pub fn product_shape(operation: &str, left: &[usize], right: &[usize]) -> Result<Shape, Error> {
    let (left_batch, [rows, depth]) = split(operation, left)?;
    let (right_batch, [other_depth, columns]) = split(operation, right)?;
    if left_batch.is_empty() && right_batch.is_empty() && depth == other_depth {
        return Ok(Shape::from_buf_and_len([rows, columns, 0, 0], 2));
    }
    let mut shape = Shape::new();
    if depth != other_depth || broadcast_into(operation, left_batch, right_batch, &mut shape).is_err() {
        return Err(mismatch(operation, left, right));
    }
    shape.push(rows);
    shape.push(columns);
    Ok(shape)
}

/// The shape of a stack of matrices.
#[inline]
pub fn stacked(batch: &[usize], size: [usize; 2]) -> Shape {
    batch.iter().copied().chain(size).collect()
}

#[cold]
pub fn misfit(operation: &str, cause: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::Shape, operation, cause)
}

#[cold]
pub fn mismatch(operation: &str, left: &[usize], right: &[usize]) -> Error {
    misfit(operation, format_args!("shapes {left:?} and {right:?} do not fit"))
}

/// The error for the matrix at row-major `index` in a stack of `shape`.
#[cold]
pub fn unfit(operation: &str, shape: &[usize], index: usize, cause: impl std::fmt::Display) -> Error {
    let subject = match shape.len() {
        2 => format!("the matrix of shape {shape:?}"),
        _ => format!("matrix {index} in the stack of shape {shape:?}"),
    };
    Error::new(ErrorKind::Numerical, operation, format!("{subject} {cause}"))
}

/// The first matrix of a tensor.
#[inline(always)]
pub fn first_matrix<F: Float>(tensor: &Tensor<F>) -> MatRef<'_, F> {
    let ((memory, first), (size, strides)) = (tensor.memory(), tensor.matrix_layout());
    strided(memory, first, size, strides)
}

/// The matrices of a tensor, broadcast to the leading axes of a result.
pub struct Stack<'a, F> {
    memory: &'a [F],
    first: usize,
    pub size: [usize; 2],
    pub strides: [isize; 2],
    /// The length and stride of each leading axis, innermost first, merged where one continues the last.
    pub batch: SmallVec<[(usize, isize); 2]>,
}

impl<'a, F: Float + Real> Stack<'a, F> {
    #[inline]
    pub fn new(tensor: &'a Tensor<F>, batch_shape: &[usize]) -> Self {
        let ((memory, first), shape, strides) = (tensor.memory(), tensor.shape(), tensor.strides());
        let rank = shape.len() - 2;
        let mut own = shape[..rank].iter().zip(&strides[..rank]).rev();
        let mut batch = SmallVec::<[(usize, isize); 2]>::new();
        for &len in batch_shape.iter().rev() {
            let stride = own.next().filter(|(own_len, _)| **own_len != 1).map_or(0, |(_, &stride)| stride);
            match batch.last_mut() {
                _ if len == 1 => {}
                Some((inner, step)) if stride == *step * *inner as isize => *inner *= len,
                _ => batch.push((len, stride)),
            }
        }
        Self {
            memory,
            first,
            size: [shape[rank], shape[rank + 1]],
            strides: [strides[rank], strides[rank + 1]],
            batch,
        }
    }

    /// The matrices of a tensor as it is.
    pub fn of(tensor: &'a Tensor<F>) -> Self {
        Self::new(tensor, &tensor.shape()[..tensor.ndim() - 2])
    }

    /// The matrix at a row-major position.
    #[inline(always)]
    pub fn get(&self, mut index: usize) -> MatRef<'a, F> {
        let mut shift = 0;
        if let Some((&(_, outermost), inner)) = self.batch.split_last() {
            for &(len, stride) in inner {
                shift += (index % len) as isize * stride;
                index /= len;
            }
            shift += index as isize * outermost;
        }
        strided(self.memory, self.first.wrapping_add_signed(shift), self.size, self.strides)
    }

    /// Keeps every `count`th matrix, where `count` divides the innermost leading axis.
    pub fn drop_innermost(&mut self, count: usize) {
        match self.batch[0] {
            (len, _) if len == count => drop(self.batch.remove(0)),
            (len, stride) => self.batch[0] = (len / count, stride * count as isize),
        }
    }

    /// Whether there are several places in the stack, all with the same matrix.
    pub fn repeats_one(&self) -> bool {
        matches!(self.batch[..], [(_, 0)])
    }
}

/// A new tensor, made of blocks of `block_len` entries that `fill(index, block)` each writes.
///
/// `depth` is the rough number of operations for one entry. The first error in order is returned.
#[inline]
pub fn from_blocks<F: Float>(
    operation: &str,
    shape: &[usize],
    block_len: usize,
    depth: usize,
    fill: impl Fn(usize, &mut [F]) -> Result<(), Error> + Sync,
) -> Result<Tensor<F>, Error> {
    /// The operations that cost about as much as one entry of an elementwise kernel.
    const PER_ENTRY: usize = 4;
    let run = |first: usize, blocks: &mut [F]| {
        blocks.chunks_exact_mut(block_len).zip(first..).find_map(|(block, index)| fill(index, block).err())
    };
    let mut failure = None;
    let tensor = Tensor::build(operation, shape, |out| {
        if out.len() > block_len && is_parallel(out.len().saturating_mul(depth.div_ceil(PER_ENTRY))) {
            failure = across_threads(out, block_len, &run);
        } else if !out.is_empty() {
            failure = run(0, out);
        }
    })?;
    failure.map_or(Ok(tensor), Err)
}

type Run<'a, F> = dyn Fn(usize, &mut [F]) -> Option<Error> + Sync + 'a;

fn across_threads<F: Float>(out: &mut [F], block_len: usize, run: &Run<F>) -> Option<Error> {
    let blocks = (out.len() / block_len).div_ceil(4 * rayon::current_num_threads());
    let parts = out.par_chunks_mut(blocks * block_len).enumerate();
    parts.map(|(part, out)| run(part * blocks, out)).reduce(|| None, Option::or)
}

/// Calls `body` with room for the entries of `shape`, from the pool of buffers.
pub fn with_scratch<F: Float, R: Default>(
    operation: &str,
    shape: &[usize],
    body: impl FnOnce(&mut [F]) -> R,
) -> Result<R, Error> {
    let mut result = R::default();
    Tensor::build(operation, shape, |scratch| result = body(scratch))?;
    Ok(result)
}
