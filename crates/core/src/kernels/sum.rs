//! Pairwise sums, whose order depends on the shape alone.

use rayon::prelude::*;

use super::{is_parallel, vectorized};
use crate::builtin::Sum;
use crate::{Error, Float, Shape, Tensor};

const LANES: usize = 16;
/// Terms that one accumulator adds in sequence.
const RUN: usize = 128;

pub(super) fn pairwise<F: Float>(entries: &[F]) -> F {
    if entries.len() < LANES {
        return in_order(entries);
    }
    if entries.len() <= LANES * RUN {
        return vectorized(
            #[inline(always)]
            || in_lanes(entries),
        );
    }
    let (low, high) = entries.split_at((entries.len() / 2).next_multiple_of(LANES));
    let (low, high) = if is_parallel(entries.len()) {
        rayon::join(|| pairwise(low), || pairwise(high))
    } else {
        (pairwise(low), pairwise(high))
    };
    low + high
}

#[inline(always)]
fn in_order<F: Float>(entries: &[F]) -> F {
    entries.iter().fold(F::zero(), |sum, &entry| sum + entry)
}

#[inline(always)]
fn in_lanes<F: Float>(entries: &[F]) -> F {
    let (groups, rest) = entries.as_chunks::<LANES>();
    let mut lanes = [F::zero(); LANES];
    for group in groups {
        lanes = std::array::from_fn(|lane| lanes[lane] + group[lane]);
    }
    let eight: [F; 8] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 8]);
    let four: [F; 4] = std::array::from_fn(|lane| eight[lane] + eight[lane + 4]);
    (four[0] + four[2]) + (four[1] + four[3]) + in_order(rest)
}

/// Adds the rows of `rows`, each as long as `out`.
fn add_rows<F: Float>(rows: &[F], out: &mut [F]) {
    let count = rows.len() / out.len();
    if count > RUN {
        let (low, high) = rows.split_at(count / 2 * out.len());
        let mut other = vec![F::zero(); out.len()];
        if is_parallel(rows.len()) {
            rayon::join(|| add_rows(low, out), || add_rows(high, &mut other));
        } else {
            add_rows(low, out);
            add_rows(high, &mut other);
        }
        return out.iter_mut().zip(other).for_each(|(sum, term)| *sum += term);
    }
    vectorized(
        #[inline(always)]
        || {
            let (first, rest) = rows.split_at(out.len());
            out.copy_from_slice(first);
            for row in rest.chunks_exact(out.len()) {
                for (sum, &term) in out.iter_mut().zip(row) {
                    *sum += term;
                }
            }
        },
    );
}

/// Sums `[outer, len, inner]` over its middle axis. None of the three is zero.
fn over_middle<F: Float>(entries: &[F], len: usize, inner: usize, out: &mut [F]) {
    let slabs = |entries: &[F], out: &mut [F]| match (inner, len) {
        (1, LANES..=RUN) => vectorized(
            #[inline(always)]
            || {
                for (out, row) in out.iter_mut().zip(entries.chunks_exact(len)) {
                    *out = in_lanes(row);
                }
            },
        ),
        (1, _) => out.iter_mut().zip(entries.chunks_exact(len)).for_each(|(out, row)| *out = pairwise(row)),
        _ => out
            .chunks_exact_mut(inner)
            .zip(entries.chunks_exact(len * inner))
            .for_each(|(out, rows)| add_rows(rows, out)),
    };
    if is_parallel(entries.len()) {
        let task = (super::PARALLEL_LEN / 8).div_ceil(len * inner) * inner;
        out.par_chunks_mut(task)
            .zip(entries.par_chunks(task * len))
            .for_each(|(out, entries)| slabs(entries, out));
    } else {
        slabs(entries, out);
    }
}

pub(crate) fn over_axes<F: Float>(op: Sum, x: &mut Tensor<F>, shape: &[usize]) -> Result<Tensor<F>, Error> {
    if x.is_empty() {
        return Tensor::build("sum", shape, |out| out.fill(F::zero()));
    }
    let mut lens = Shape::from_slice(x.shape());
    // Each pass removes the innermost group of adjacent summed axes.
    while let Some(last) = (0..lens.len()).rfind(|&axis| op.covers(axis) && lens[axis] > 1) {
        let first = (0..last).rfind(|&axis| !op.covers(axis) && lens[axis] > 1).map_or(0, |kept| kept + 1);
        let (len, inner) = (lens[first..=last].iter().product(), lens[last + 1..].iter().product());
        lens[first..=last].fill(1);
        let entries = x.make_contiguous("sum")?;
        *x = Tensor::build("sum", &lens, |out| over_middle(entries, len, inner, out))?;
    }
    x.reshaped(shape)
}
