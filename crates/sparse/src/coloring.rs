//! The seeds that recover a sparse matrix, and where each entry is then read.

use dualtape_core::{Error, limits};

use super::greedy::{Colors, best_split, color_columns, color_quickly};
use super::{OPERATION, SparsityPattern};

/// The colour of a row or column that is in no seed.
pub const UNSEEDED: u32 = u32::MAX;

/// Where an entry is found: at `index` of the product with the seed of `color`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// The forward colours come first, then the reverse ones.
    pub color: u32,
    /// An output for a forward colour, an input for a reverse one.
    pub index: u32,
}

/// Groups of columns and of rows. The onehot seeds of a group add up to one seed.
#[derive(Clone, Debug)]
pub struct Coloring {
    pub(crate) columns: Colors,
    pub(crate) rows: Colors,
    pub(crate) reads: Vec<Read>,
}

impl Coloring {
    /// Colours the columns or the rows, whichever takes fewer colours, or some of each if a few are dense.
    pub fn jacobian(pattern: &SparsityPattern) -> Result<Self, Error> {
        let transposed = pattern.transposed()?;
        let symmetric = transposed == *pattern;
        let (forward_bound, reverse_bound) = (pattern.longest_row(), transposed.longest_row());
        let mut candidates = vec![(forward_bound, false, usize::MAX)];
        if !symmetric {
            candidates.push((reverse_bound, true, usize::MAX));
        }
        for (flipped, side) in [(false, pattern), (true, &transposed)].into_iter().take(candidates.len()) {
            // A second direction costs a second sweep, so it has to save more than one colour.
            let split = best_split(side, usize::MAX)?;
            if split.bound + 1 < forward_bound.min(reverse_bound) {
                candidates.push((split.bound, flipped, split.longest_short));
            }
        }
        candidates.sort_by_key(|&(bound, ..)| bound);

        let color = |flipped: bool, longest_short: usize| {
            let (side, other) = if flipped { (&transposed, pattern) } else { (pattern, &transposed) };
            let (short, long) = color_split(side, other, longest_short)?;
            let (columns, rows) = if flipped { (long, short) } else { (short, long) };
            Ok::<_, Error>((Self { columns, rows, reads: Vec::new() }, flipped))
        };
        let mut best = color(candidates[0].1, candidates[0].2)?;
        for &(bound, flipped, longest_short) in &candidates[1..] {
            if bound < best.0.colors() {
                let other = color(flipped, longest_short)?;
                best = std::cmp::min_by_key(best, other, |(coloring, _)| coloring.colors());
            }
        }
        best.0.with_reads(pattern, best.1)
    }

    /// Colours the rows alone if `reverse`, and otherwise the columns.
    pub(crate) fn one_way(pattern: &SparsityPattern, reverse: bool) -> Result<Self, Error> {
        let (columns, rows) = match reverse {
            true => (Colors::unseeded(pattern.ncols())?, color_quickly(pattern)?),
            false => (color_quickly(&pattern.transposed()?)?, Colors::unseeded(pattern.nrows())?),
        };
        Self { columns, rows, reads: Vec::new() }.with_reads(pattern, false)
    }

    /// An entry whose row and column are both seeded belongs to the one that was set apart as dense.
    fn with_reads(mut self, pattern: &SparsityPattern, dense_columns: bool) -> Result<Self, Error> {
        self.reads = limits::with_capacity(OPERATION, pattern.nnz())?;
        for (row, cols) in pattern.rows().enumerate() {
            let row_color = self.rows.of[row];
            self.reads.extend(cols.iter().map(|&col| {
                let color = self.columns.of[col];
                if row_color == UNSEEDED || dense_columns && color != UNSEEDED {
                    Read { color, index: row as u32 }
                } else {
                    Read { color: self.columns.count as u32 + row_color, index: col as u32 }
                }
            }));
        }
        Ok(self)
    }

    /// The number of seeds in both directions together.
    pub fn colors(&self) -> usize {
        self.columns.count + self.rows.count
    }

    /// The number of forward seeds, and the seed that each input is in.
    pub fn forward(&self) -> (usize, &[u32]) {
        (self.columns.count, &self.columns.of)
    }

    /// The number of reverse seeds, and the seed (counted from 0) that each output is in.
    pub fn reverse(&self) -> (usize, &[u32]) {
        (self.rows.count, &self.rows.of)
    }

    /// Where to read each entry of the pattern, in the pattern's order.
    pub fn reads(&self) -> &[Read] {
        &self.reads
    }
}

/// Colours the columns for the sake of the short rows, and the long rows among themselves.
fn color_split(
    pattern: &SparsityPattern,
    transposed: &SparsityPattern,
    longest_short: usize,
) -> Result<(Colors, Colors), Error> {
    if longest_short == usize::MAX {
        return Ok((color_columns(pattern, transposed)?, Colors::unseeded(pattern.nrows())?));
    }
    let short = pattern.filtered(|row, _| pattern.row(row).len() <= longest_short)?;
    let long = pattern.filtered(|row, _| pattern.row(row).len() > longest_short)?;
    Ok((color_columns(&short, &short.transposed()?)?, color_columns(&long.transposed()?, &long)?))
}
