//! Feeds strided and broadcast tensors to the slice kernels, one cache-sized block at a time.

use std::iter::repeat_n;

use arrayvec::ArrayVec;
use rayon::prelude::*;

use super::arithmetic::{self, Side};
use super::{Walk, is_parallel};
use crate::builtin::{broadcast_into, broadcast_strides};
use crate::table::{Binary, Unary};
use crate::{Error, Float, Shape, Tensor};

/// Three blocks fit the first-level cache with room to spare.
const BLOCK: usize = 512;
const TASK: usize = 32 * BLOCK;

/// Room to lay an operand out. It lasts from block to block.
type Scratch<F> = ArrayVec<F, { 2 * BLOCK }>;

/// Where a kernel's operand comes from.
enum Feed<'a, F> {
    Direct(Side<'a, F>),
    Strided(Walk<'a, F>),
}

/// A tensor as the operand for `len` results, unless its entries must be gathered.
#[inline(always)]
fn direct<F: Float>(tensor: Option<&Tensor<F>>, len: usize) -> Option<Side<'_, F>> {
    let Some(tensor) = tensor else { return Some(Side::Output) };
    match tensor.as_slice()? {
        entries if entries.len() == len => Some(Side::Slice(entries)),
        &[only] => Some(Side::Number(only)),
        _ => None,
    }
}

impl<'a, F: Float> Feed<'a, F> {
    /// `None` stands for the output buffer.
    fn new(tensor: Option<&'a Tensor<F>>, shape: &[usize]) -> Self {
        if let Some(operand) = direct(tensor, shape.iter().product()) {
            return Self::Direct(operand);
        }
        let tensor = tensor.expect("the output buffer is a direct operand");
        let (entries, offset) = tensor.memory();
        let walk = Walk::new(entries, offset, shape, &broadcast_strides(tensor, shape));
        walk.uniform().map_or(Self::Strided(walk), |only| Self::Direct(Side::Number(only)))
    }

    /// The operand for the `len` entries from `start` on.
    #[inline]
    fn operand<'s>(&'s self, start: usize, len: usize, scratch: &'s mut Scratch<F>) -> Side<'s, F> {
        match self {
            Self::Direct(Side::Slice(entries)) => Side::Slice(&entries[start..][..len]),
            Self::Direct(operand) => *operand,
            Self::Strided(walk) => Side::Slice(gathered(walk, start, len, scratch)),
        }
    }

    /// The same as a slice, for the block `out`.
    #[inline]
    fn slice<'s>(&'s self, start: usize, out: &[F], scratch: &'s mut Scratch<F>) -> &'s [F] {
        let len = out.len();
        match self {
            Self::Direct(Side::Slice(entries)) => &entries[start..][..len],
            Self::Direct(Side::Number(only)) => {
                scratch.extend(repeat_n(*only, len.saturating_sub(scratch.len())));
                &scratch[..len]
            }
            Self::Direct(Side::Output) => {
                scratch.clear();
                scratch.try_extend_from_slice(out).expect("a block fits the scratch space");
                scratch
            }
            Self::Strided(walk) => gathered(walk, start, len, scratch),
        }
    }
}

/// `len` entries of a view from `start` on. No block is longer than the first.
fn gathered<'s, F: Float>(
    walk: &'s Walk<'_, F>,
    start: usize,
    len: usize,
    scratch: &'s mut Scratch<F>,
) -> &'s [F] {
    if let Some(entries) = walk.borrow(start, len) {
        return entries;
    }
    // An operand that repeats within a block, such as a short row, is laid out once.
    let period = walk.period().filter(|&period| period <= BLOCK);
    if scratch.is_empty() {
        scratch.extend(repeat_n(F::zero(), len + period.map_or(0, |period| period - 1)));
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

/// Calls `task(start, part)` on parts that cover `out`.
#[inline]
fn split<F: Float>(out: &mut [F], task: impl Fn(usize, &mut [F]) + Sync) {
    if is_parallel(out.len()) {
        out.par_chunks_mut(TASK).enumerate().for_each(|(index, part)| task(index * TASK, part));
    } else {
        task(0, out);
    }
}

fn unary_in_blocks<F: Float>(op: Unary, x: &Feed<'_, F>, out: &mut [F]) {
    split(out, |start, part| {
        let mut scratch = Scratch::new();
        for (start, block) in (start..).step_by(BLOCK).zip(part.chunks_mut(BLOCK)) {
            super::unary(op, x.slice(start, block, &mut scratch), block);
        }
    });
}

/// `None` stands for the output buffer.
#[inline(always)]
fn run_binary<F: Float>(op: Binary, [a, b]: [Option<&Tensor<F>>; 2], shape: &[usize], out: &mut [F]) {
    match (arithmetic::kernel(op), direct(a, out.len()), direct(b, out.len())) {
        // The seed of a gradient is 1.
        (_, Some(Side::Output), Some(Side::Number(factor)))
            if op == Binary::StrongMul && factor == F::one() => {}
        (Some(kernel), Some(a), Some(b)) if !is_parallel(out.len()) => kernel(a, b, out),
        _ => binary_in_blocks(op, [a, b], shape, out),
    }
}

#[inline(never)]
fn binary_in_blocks<F: Float>(op: Binary, operands: [Option<&Tensor<F>>; 2], shape: &[usize], out: &mut [F]) {
    let [a, b] = operands.map(|operand| Feed::new(operand, shape));
    split(out, |start, part| {
        let mut left = Scratch::new();
        let mut right = Scratch::new();
        for (start, block) in (start..).step_by(BLOCK).zip(part.chunks_mut(BLOCK)) {
            let len = block.len();
            match arithmetic::kernel(op) {
                Some(kernel) => {
                    kernel(a.operand(start, len, &mut left), b.operand(start, len, &mut right), block)
                }
                None => super::binary(
                    op,
                    a.slice(start, block, &mut left),
                    b.slice(start, block, &mut right),
                    block,
                ),
            }
        }
    });
}

pub(crate) fn unary<F: Float>(op: Unary, x: &mut Tensor<F>) -> Result<Tensor<F>, Error> {
    if matches!(op, Unary::StopGradient | Unary::Powi(1)) {
        return Ok(x.clone());
    }
    if let Some(out) = x.as_slice_mut() {
        unary_in_blocks(op, &Feed::Direct(Side::Output), out);
        return Ok(x.clone());
    }
    Tensor::build(op.name(), x.shape(), |out| match x.as_slice() {
        Some(entries) if entries.len() <= TASK => super::unary(op, entries, out),
        _ => unary_in_blocks(op, &Feed::new(Some(x), x.shape()), out),
    })
}

/// Where the result of an operator is.
enum Written<F: Float> {
    First,
    Second,
    New(Tensor<F>),
}

#[inline(always)]
fn write<F: Float>(
    op: Binary,
    a: &mut Tensor<F>,
    b: &mut Tensor<F>,
    shape: &[usize],
) -> Result<Written<F>, Error> {
    if let Some(out) = a.writable_as(shape) {
        run_binary(op, [None, Some(b)], shape, out);
        return Ok(Written::First);
    }
    if let Some(out) = b.writable_as(shape) {
        run_binary(op, [Some(a), None], shape, out);
        return Ok(Written::Second);
    }
    Tensor::build(op.name(), shape, |out| run_binary(op, [Some(a), Some(b)], shape, out)).map(Written::New)
}

pub(crate) fn binary<F: Float>(
    op: Binary,
    a: &mut Tensor<F>,
    b: &mut Tensor<F>,
    shape: &[usize],
) -> Result<Tensor<F>, Error> {
    Ok(match write(op, a, b, shape)? {
        Written::First => a.clone(),
        Written::Second => b.clone(),
        Written::New(result) => result,
    })
}

/// The same with its shape rule, for operands that it may keep.
pub(crate) fn combined<F: Float>(op: Binary, mut a: Tensor<F>, mut b: Tensor<F>) -> Result<Tensor<F>, Error> {
    let mut shape = Shape::new();
    broadcast_into(op.name(), a.shape(), b.shape(), &mut shape)?;
    Ok(match write(op, &mut a, &mut b, &shape)? {
        Written::First => a,
        Written::Second => b,
        Written::New(result) => result,
    })
}
