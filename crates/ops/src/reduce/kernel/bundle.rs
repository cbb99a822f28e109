//! The unit of vector work along an axis: many short lines side by side, or one long line.
//!
//! `black_box` hides whatever tells one lane from another. The compiler would otherwise split the lanes
//! into vectors of uneven widths, or vectorise across the rows with a gather for each lane.

use std::hint::black_box;

use crate::real::Real;

/// The number of lanes. It is the same on every processor, and so is the order of every sum.
pub const WIDTH: usize = 16;

/// One value for each lane.
pub type Lanes<F> = [F; WIDTH];

/// Sums are blocked on three levels, the first two of this many terms.
const BLOCK: usize = 64;

/// `f` of each lane's index.
#[inline(always)]
pub fn each<F: Real>(f: impl Fn(usize) -> F) -> Lanes<F> {
    let mut lanes = [F::zero(); WIDTH];
    for (lane, value) in lanes.iter_mut().enumerate() {
        *value = f(lane);
    }
    lanes
}

/// Entries dealt out to the lanes in turn.
#[derive(Clone, Copy)]
pub struct Bundle<'a, F> {
    entries: &'a [F],
    one_line: bool,
}

impl<'a, F: Real> Bundle<'a, F> {
    /// One line, which all the lanes share.
    #[inline(always)]
    pub fn line(entries: &'a [F]) -> Self {
        Self { entries, one_line: true }
    }

    /// A line in each lane.
    #[inline(always)]
    pub fn interleaved(entries: &'a [F]) -> Self {
        Self { entries, one_line: false }
    }

    /// Combines `term(entry, lane)` over each lane's line.
    #[inline(always)]
    pub fn fold(self, neutral: F, term: impl Fn(F, usize) -> F, combine: impl Fn(F, F) -> F) -> Lanes<F> {
        self.sweep(None, neutral, term, combine)
    }

    /// Writes `term(entry, lane)` to `out`, and returns the sum over each lane's line.
    #[inline(always)]
    pub fn map_and_sum(self, out: &mut [F], term: impl Fn(F, usize) -> F) -> Lanes<F> {
        self.sweep(Some(out), F::zero(), term, |sum, term| sum + term)
    }

    #[inline(always)]
    fn sweep(
        self,
        mut out: Option<&mut [F]>,
        neutral: F,
        term: impl Fn(F, usize) -> F,
        combine: impl Fn(F, F) -> F,
    ) -> Lanes<F> {
        let (rows, tail) = self.entries.as_chunks::<WIDTH>();
        let (mut total, mut done) = ([neutral; WIDTH], 0);
        for blocks in rows.chunks(BLOCK * BLOCK) {
            let mut subtotal = [neutral; WIDTH];
            for block in blocks.chunks(BLOCK) {
                let mut partial = [neutral; WIDTH];
                for row in block {
                    let terms = each(
                        #[inline(always)]
                        |lane| term(row[lane], lane),
                    );
                    if let Some(out) = &mut out {
                        out[done..done + WIDTH].copy_from_slice(&terms);
                        done += WIDTH;
                    }
                    partial = each(|lane| combine(partial[lane], terms[lane]));
                }
                subtotal = each(|lane| combine(subtotal[lane], partial[lane]));
            }
            total = each(|lane| combine(total[lane], subtotal[lane]));
        }
        if !tail.is_empty() {
            // The last full row's worth of entries ends with the tail; the lanes before it are masked.
            let skipped = black_box(WIDTH - tail.len());
            let row = match self.entries.last_chunk() {
                Some(row) => *row,
                None => each(|lane| tail[lane.saturating_sub(skipped)]),
            };
            let terms = each(
                #[inline(always)]
                |lane| term(row[lane], lane),
            );
            if let Some(out) = &mut out {
                match out.last_chunk_mut() {
                    Some(last) => *last = terms,
                    None => out.copy_from_slice(&terms[skipped..]),
                }
            }
            total = each(|lane| combine(total[lane], if lane < skipped { neutral } else { terms[lane] }));
        }
        if !self.one_line {
            return total;
        }
        let mut total = black_box(total);
        for half in [8, 4, 2, 1] {
            (0..half).for_each(|lane| total[lane] = combine(total[lane], total[lane + half]));
        }
        [total[0]; WIDTH]
    }
}

/// Replaces each entry of a bundle's output by `change(entry, lane)`.
#[inline(always)]
pub fn update<F: Real>(out: &mut [F], change: impl Fn(F, usize) -> F) {
    let (rows, tail) = out.as_chunks_mut::<WIDTH>();
    for row in rows {
        let row = black_box(row);
        *row = each(|lane| change(row[lane], lane));
    }
    // Only a single line has a tail, and then all the lanes are alike.
    for entry in tail {
        *entry = change(*entry, 0);
    }
}
