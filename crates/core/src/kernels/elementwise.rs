//! Feeds strided and broadcast tensors to the slice kernels, one cache-sized block at a time.

use arrayvec::ArrayVec;
use rayon::prelude::*;

use super::{Walk, is_parallel};
use crate::builtin::broadcast_strides;
use crate::table::{Binary, Unary};
use crate::{Error, Float, Tensor};

/// Three blocks fit the first-level cache with room to spare.
const BLOCK: usize = 512;
const TASK: usize = 32 * BLOCK;

/// Where a kernel's operand comes from.
enum Source<'a, F> {
    Slice(&'a [F]),
    Strided(Walk<'a, F>),
    /// The output buffer, which the kernel is about to overwrite.
    Output,
}

impl<'a, F: Float> Source<'a, F> {
    #[inline]
    fn new(tensor: &'a Tensor<F>, shape: &[usize], len: usize) -> Self {
        match tensor.as_slice() {
            Some(entries) if entries.len() == len => Self::Slice(entries),
            _ => {
                let (entries, offset) = tensor.memory();
                Self::Strided(Walk::new(entries, offset, shape, &broadcast_strides(tensor, shape)))
            }
        }
    }

    /// The operand for the block `out`, which begins at `start`. `scratch` lasts from block to block.
    #[inline]
    fn block<'s>(&'s self, start: usize, out: &[F], scratch: &'s mut ArrayVec<F, { 2 * BLOCK }>) -> &'s [F] {
        let len = out.len();
        let walk = match self {
            Self::Slice(entries) => return &entries[start..][..len],
            Self::Strided(walk) => walk,
            Self::Output => {
                scratch.clear();
                scratch.try_extend_from_slice(out).expect("a block fits the scratch space");
                return scratch;
            }
        };
        if let Some(entries) = walk.borrow(start, len) {
            return entries;
        }
        // An operand that repeats within a block, such as a number or a short row, is laid out once.
        let period = walk.uniform().map(|_| 1).or(walk.period()).filter(|&period| period <= BLOCK);
        if scratch.is_empty() {
            scratch.extend(std::iter::repeat_n(F::zero(), len + period.map_or(0, |period| period - 1)));
            if period.is_some() {
                walk.read(0, scratch);
            }
        }
        match period {
            Some(period) => &scratch[start % period..][..len],
            None => {
                walk.read(start, &mut scratch[..len]);
                &scratch[..len]
            }
        }
    }
}

/// Calls `task(start, part)` on parts that cover `out`.
#[inline]
fn split<F: Float>(out: &mut [F], task: impl Fn(usize, &mut [F]) + Sync) {
    if is_parallel(out.len()) {
        out.par_chunks_mut(TASK).enumerate().for_each(|(index, part)| task(index * TASK, part));
    } else {
        task(0, out);
    }
}

fn run_unary<F: Float>(op: Unary, x: &Source<'_, F>, out: &mut [F]) {
    split(out, |start, part| {
        let mut scratch = ArrayVec::new();
        for (index, block) in part.chunks_mut(BLOCK).enumerate() {
            F::unary_slices(op, x.block(start + index * BLOCK, block, &mut scratch), block);
        }
    });
}

fn run_binary<F: Float>(op: Binary, a: &Source<'_, F>, b: &Source<'_, F>, out: &mut [F]) {
    split(out, |start, part| {
        let mut left = ArrayVec::new();
        let mut right = ArrayVec::new();
        for (index, block) in part.chunks_mut(BLOCK).enumerate() {
            let start = start + index * BLOCK;
            F::binary_slices(op, a.block(start, block, &mut left), b.block(start, block, &mut right), block);
        }
    });
}

pub(super) fn unary<F: Float>(op: Unary, x: &mut Tensor<F>) -> Result<Tensor<F>, Error> {
    if matches!(op, Unary::StopGradient | Unary::Powi(1)) {
        return Ok(x.clone());
    }
    if let Some(out) = x.as_slice_mut() {
        run_unary(op, &Source::Output, out);
        return Ok(x.clone());
    }
    Tensor::build(op.name(), x.shape(), |out| run_unary(op, &Source::new(x, x.shape(), out.len()), out))
}

pub(super) fn binary<F: Float>(
    op: Binary,
    a: &mut Tensor<F>,
    b: &mut Tensor<F>,
    shape: &[usize],
) -> Result<Tensor<F>, Error> {
    if a.shape() == shape
        && let Some(out) = a.as_slice_mut()
    {
        run_binary(op, &Source::Output, &Source::new(b, shape, out.len()), out);
        return Ok(a.clone());
    }
    if b.shape() == shape
        && let Some(out) = b.as_slice_mut()
    {
        run_binary(op, &Source::new(a, shape, out.len()), &Source::Output, out);
        return Ok(b.clone());
    }
    Tensor::build(op.name(), shape, |out| {
        run_binary(op, &Source::new(a, shape, out.len()), &Source::new(b, shape, out.len()), out);
    })
}
