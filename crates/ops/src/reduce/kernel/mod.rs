//! Runs a computation on each line of a row-major array, in vector lanes and across threads.

mod bundle;
pub mod statistics;

use dualtape_core::kernels::{PARALLEL_LEN, is_parallel};
use dualtape_core::{Error, Float, Tensor};
use rayon::prelude::*;
use smallvec::SmallVec;

use self::bundle::WIDTH;
pub use self::bundle::{Bundle, Lanes, each, update};
use super::axes::Axes;
use crate::real::{Real, vectorised};

/// From this length on, a line fills the lanes better by itself than beside others.
const LONG_LINE: usize = 64;
/// A longer line is reduced in pieces that stay in cache from one pass to the next.
const PIECE: usize = 1 << 12;

/// An array seen as `[outer, len, inner]`. A line runs along the middle axis.
#[derive(Clone, Copy)]
pub struct Lines {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

/// Gives one number for each line.
pub trait Reduction: Sync {
    /// Reducing the results for the pieces of a line must give the result for the line.
    fn reduce<F: Real>(&self, bundle: Bundle<F>) -> Lanes<F>;
}

/// Gives each entry a new value that depends on its whole line.
pub trait LineMap: Sync {
    /// Fills `out`, which is laid out as `bundle` is.
    fn map<F: Real>(&self, bundle: Bundle<F>, out: &mut [F]);
}

type Task<'a, F> = dyn Fn(Lines, &[F], &mut [F]) + Sync + 'a;
type Scratch<F> = SmallVec<[F; 8 * WIDTH]>;

impl Lines {
    pub fn count(self) -> usize {
        self.outer * self.inner
    }

    fn is_shared_by_lanes(self) -> bool {
        self.count() < 4 || (self.len >= LONG_LINE && self.inner < 4)
    }

    /// Where line number `line` starts.
    #[inline(always)]
    fn start(self, line: usize) -> usize {
        if self.inner == 1 {
            line * self.len
        } else {
            line / self.inner * self.len * self.inner + line % self.inner
        }
    }

    /// Where the entries of line number `line` are.
    pub fn places(self, line: usize) -> impl DoubleEndedIterator<Item = usize> {
        let start = self.start(line);
        (0..self.len).map(move |step| start + step * self.inner)
    }

    /// Where the lines from `first` on start. Lanes past the last line repeat it.
    #[inline(always)]
    fn starts(self, first: usize) -> [usize; WIDTH] {
        std::array::from_fn(|lane| self.start((first + lane).min(self.count() - 1)))
    }

    #[inline(always)]
    fn line<'a, F: Real>(self, entries: &'a [F], line: usize, scratch: &'a mut Scratch<F>) -> &'a [F] {
        if self.inner == 1 {
            return &entries[line * self.len..][..self.len];
        }
        scratch.clear();
        scratch.extend(self.places(line).map(|place| entries[place]));
        scratch
    }

    #[inline(always)]
    fn interleave<F: Real>(self, entries: &[F], starts: &[usize; WIDTH], scratch: &mut [F]) {
        let adjacent = self.inner >= WIDTH && starts[WIDTH - 1] - starts[0] == WIDTH - 1;
        for (step, row) in scratch.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let entries = &entries[step * self.inner..];
            match adjacent {
                true => row.copy_from_slice(&entries[starts[0]..][..WIDTH]),
                false => *row = each(|lane| entries[starts[lane]]),
            }
        }
    }

    #[inline(always)]
    fn deinterleave<F: Real>(self, scratch: &[F], starts: &[usize; WIDTH], entries: &mut [F]) {
        let adjacent = self.inner >= WIDTH && starts[WIDTH - 1] - starts[0] == WIDTH - 1;
        for (step, row) in scratch.as_chunks::<WIDTH>().0.iter().enumerate() {
            let entries = &mut entries[step * self.inner..];
            match adjacent {
                true => entries[starts[0]..][..WIDTH].copy_from_slice(row),
                false => (0..WIDTH).for_each(|lane| entries[starts[lane]] = row[lane]),
            }
        }
    }

    /// Calls `task` on runs of whole slabs, with their share of `out`.
    fn split<F: Real>(self, entries: &[F], out: &mut [F], task: &Task<F>) {
        if self.outer == 1 || !is_parallel(entries.len()) {
            return task(self, entries, out);
        }
        let (slab, outputs) = (self.len * self.inner, out.len() / self.outer);
        let slabs = (PARALLEL_LEN / 8).div_ceil(slab).next_multiple_of(if slab < PIECE { WIDTH } else { 1 });
        let parts = entries.par_chunks(slabs * slab).zip(out.par_chunks_mut(slabs * outputs));
        parts.for_each(|(entries, out)| task(Self { outer: entries.len() / slab, ..self }, entries, out));
    }
}

fn reduce_line<F: Real>(op: &impl Reduction, line: &[F]) -> F {
    if line.len() <= PIECE {
        return vectorised!(op.reduce(Bundle::line(line))[0]);
    }
    let pieces: Vec<F> = match is_parallel(line.len()) {
        true => line.par_chunks(PIECE).map(|piece| reduce_line(op, piece)).collect(),
        false => line.chunks(PIECE).map(|piece| reduce_line(op, piece)).collect(),
    };
    reduce_line(op, &pieces)
}

fn reduce_lines<F: Real>(op: &impl Reduction, lines: Lines, entries: &[F], out: &mut [F]) {
    // The choice is made before the split, so that the number of threads cannot change the order of a sum.
    let shared = lines.is_shared_by_lanes();
    lines.split(entries, out, &|lines, entries, out| {
        let mut scratch = Scratch::new();
        if shared {
            for (line, result) in out.iter_mut().enumerate() {
                *result = reduce_line(op, lines.line(entries, line, &mut scratch));
            }
            return;
        }
        scratch.resize(lines.len * WIDTH, F::zero());
        vectorised!(for (group, results) in out.chunks_mut(WIDTH).enumerate() {
            lines.interleave(entries, &lines.starts(group * WIDTH), &mut scratch);
            results.copy_from_slice(&op.reduce(Bundle::interleaved(&scratch))[..results.len()]);
        });
    });
}

fn map_lines<F: Real>(op: &impl LineMap, lines: Lines, entries: &[F], out: &mut [F]) {
    let shared = lines.is_shared_by_lanes();
    lines.split(entries, out, &|lines, entries, out| {
        let (mut source, mut target) = (Scratch::new(), Scratch::new());
        if shared {
            target.resize(if lines.inner == 1 { 0 } else { lines.len }, F::zero());
            for line in 0..lines.count() {
                let (entries, out) = (lines.line(entries, line, &mut source), &mut out[lines.start(line)..]);
                let mapped = if lines.inner == 1 { &mut out[..lines.len] } else { &mut target[..] };
                vectorised!(op.map(Bundle::line(entries), mapped));
                out.iter_mut().step_by(lines.inner).zip(&target).for_each(|(entry, &value)| *entry = value);
            }
            return;
        }
        source.resize(lines.len * WIDTH, F::zero());
        target.resize(lines.len * WIDTH, F::zero());
        vectorised!(for first in (0..lines.count()).step_by(WIDTH) {
            let starts = lines.starts(first);
            lines.interleave(entries, &starts, &mut source);
            op.map(Bundle::interleaved(&source), &mut target);
            lines.deinterleave(&target, &starts, out);
        });
    });
}

/// Writes the running `combine` of each line, which is accumulated in 64 bits.
pub fn scan<F: Real>(
    lines: Lines,
    backwards: bool,
    x: &[F],
    out: &mut [F],
    combine: impl Fn(f64, f64) -> f64,
) {
    let Lines { len, inner, .. } = lines;
    let mut running = SmallVec::<[f64; 8]>::from_elem(0.0, inner);
    for (x, out) in x.chunks_exact(len * inner).zip(out.chunks_exact_mut(len * inner)) {
        for step in 0..len {
            let place = inner * if backwards { len - 1 - step } else { step };
            for ((running, &x), out) in running.iter_mut().zip(&x[place..]).zip(&mut out[place..]) {
                *running = if step == 0 { x.into() } else { combine(*running, x.into()) };
                *out = F::of(*running);
            }
        }
    }
}

/// Builds the tensor of `shape` that `fill` computes from the lines of `input`.
#[inline]
pub fn from_lines<F: Float>(
    operation: &str,
    input: &mut Tensor<F>,
    axes: Axes,
    shape: &[usize],
    fill: impl FnOnce(Lines, &[F], &mut [F]),
) -> Result<Tensor<F>, Error> {
    let lines = axes.lines(input.shape());
    let entries = input.make_contiguous(operation)?;
    Tensor::build(operation, shape, |out| {
        if !out.is_empty() {
            fill(lines, entries, out);
        }
    })
}

/// The reduction of each line of `input`.
pub fn reduced<F: Float + Real>(
    operation: &str,
    op: &impl Reduction,
    input: &mut Tensor<F>,
    axes: Axes,
    shape: &[usize],
) -> Result<Tensor<F>, Error> {
    from_lines(operation, input, axes, shape, |lines, entries, out| match out {
        [only] => *only = reduce_line(op, entries),
        _ => reduce_lines(op, lines, entries, out),
    })
}

/// The map of each line of `input`.
pub fn mapped<F: Float + Real>(
    operation: &str,
    op: &impl LineMap,
    input: &mut Tensor<F>,
    axes: Axes,
    shape: &[usize],
) -> Result<Tensor<F>, Error> {
    from_lines(operation, input, axes, shape, |lines, entries, out| map_lines(op, lines, entries, out))
}
