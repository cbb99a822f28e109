//! Distance-2 colouring: columns that share a row get different colours.

use std::cmp::Reverse;
use std::collections::VecDeque;

use dualtape_core::{Error, limits};

use super::{OPERATION, SparsityPattern, UNSEEDED};

/// A set of colours, one bit each.
pub(crate) type Palette = u64;
pub(crate) const PALETTE_SIZE: usize = Palette::BITS as usize;

/// The colour of each column, [`UNSEEDED`] for those without entries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Colors {
    pub of: Vec<u32>,
    pub count: usize,
}

impl Colors {
    pub fn unseeded(len: usize) -> Result<Self, Error> {
        Ok(Self { of: limits::filled(OPERATION, len, UNSEEDED)?, count: 0 })
    }

    #[inline]
    pub fn assign(&mut self, index: usize, color: usize) {
        self.of[index] = color as u32;
        self.count = self.count.max(color + 1);
    }
}

/// Colours the columns of `pattern`, trying further orderings unless the first is already the best possible.
pub(crate) fn color_columns(
    pattern: &SparsityPattern,
    transposed: &SparsityPattern,
) -> Result<Colors, Error> {
    let mut order = natural_order(transposed)?;
    let natural = first_fit(transposed, &order)?;
    if natural.count == pattern.longest_row() {
        return Ok(natural);
    }
    let other = if natural.count <= PALETTE_SIZE {
        by_saturation(pattern, transposed, natural.count - 1)?
    } else {
        order.sort_by_key(|&col| Reverse(transposed.row(col).len()));
        Some(first_fit(transposed, &order)?)
    };
    Ok(other.filter(|other| other.count < natural.count).unwrap_or(natural))
}

/// Colours the columns in their own order, for colours that are used only once.
pub(crate) fn color_quickly(transposed: &SparsityPattern) -> Result<Colors, Error> {
    first_fit(transposed, &natural_order(transposed)?)
}

/// The columns that have entries.
fn natural_order(transposed: &SparsityPattern) -> Result<Vec<usize>, Error> {
    let mut order = limits::with_capacity(OPERATION, transposed.nrows())?;
    order.extend((0..transposed.nrows()).filter(|&col| !transposed.row(col).is_empty()));
    Ok(order)
}

/// Gives each column in turn the lowest colour that none of its rows holds yet.
///
/// Each row keeps its colours as bits, so a dense row costs no more than its entries. Columns that find the
/// palette full wait for the next one.
fn first_fit(transposed: &SparsityPattern, order: &[usize]) -> Result<Colors, Error> {
    let mut colors = Colors::unseeded(transposed.nrows())?;
    let mut held = limits::zeroed::<Palette>(OPERATION, transposed.ncols())?;
    let mut waiting = limits::with_capacity(OPERATION, order.len())?;
    waiting.extend_from_slice(order);
    while !waiting.is_empty() {
        let first = colors.count;
        waiting.retain(|&col| {
            let rows = transposed.row(col);
            let taken = rows.iter().try_fold(0, |taken, &row| Some(taken | held[row]).filter(|&t| t != !0));
            let Some(color) = taken.map(Palette::trailing_ones) else { return true };
            rows.iter().for_each(|&row| held[row] |= 1 << color);
            colors.assign(col, first + color as usize);
            false
        });
        held.fill(0);
    }
    Ok(colors)
}

/// Always colours next the column with the most colours ruled out (Brélaz's ordering), which does not
/// depend on how a mesh is numbered. Gives up beyond `most` colours.
fn by_saturation(
    pattern: &SparsityPattern,
    transposed: &SparsityPattern,
    most: usize,
) -> Result<Option<Colors>, Error> {
    let mut colors = Colors::unseeded(pattern.ncols())?;
    // Full for a column that has its colour, so that it is never queued again.
    let mut ruled_out = limits::zeroed::<Palette>(OPERATION, pattern.ncols())?;
    let mut queues = vec![VecDeque::new(); most + 1];
    let mut top = 0;
    let mut starts = (0..pattern.ncols()).filter(|&col| !transposed.row(col).is_empty());
    loop {
        while top > 0 && queues[top].is_empty() {
            top -= 1;
        }
        let Some(col) = queues[top].pop_front().or_else(|| starts.next()) else { return Ok(Some(colors)) };
        if colors.of[col] != UNSEEDED {
            continue;
        }
        let color = std::mem::replace(&mut ruled_out[col], !0).trailing_ones() as usize;
        if color >= most {
            return Ok(None);
        }
        colors.assign(col, color);
        for &other in transposed.row(col).iter().flat_map(|&row| pattern.row(row)) {
            if ruled_out[other] & (1 << color) == 0 {
                ruled_out[other] |= 1 << color;
                let saturation = ruled_out[other].count_ones() as usize;
                queues[saturation].push_back(other);
                top = top.max(saturation);
            }
        }
    }
}

/// A division of the rows into long ones, seeded on their own, and the rest.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Split {
    /// Rows with more entries than this are long.
    pub longest_short: usize,
    /// No colouring of both parts has fewer colours in all.
    pub bound: usize,
}

/// The split with the lowest bound among those whose short rows have at most `limit` entries.
///
/// The short rows need as many colours as the longest has entries, and the long rows as many as meet in
/// one column.
pub(crate) fn best_split(pattern: &SparsityPattern, limit: usize) -> Result<Split, Error> {
    let mut rows = limits::with_capacity(OPERATION, pattern.nrows())?;
    rows.extend(pattern.rows());
    rows.sort_unstable_by_key(|cols| Reverse(cols.len()));
    let mut meeting = limits::zeroed::<u32>(OPERATION, pattern.ncols())?;
    let mut most_meeting = 0;
    let mut best = Split { longest_short: 0, bound: usize::MAX };
    for equally_long in rows.chunk_by(|a, b| a.len() == b.len()) {
        let longest_short = equally_long[0].len();
        if longest_short <= limit && longest_short + most_meeting < best.bound {
            best = Split { longest_short, bound: longest_short + most_meeting };
        }
        for &col in equally_long.iter().copied().flatten() {
            meeting[col] += 1;
            most_meeting = most_meeting.max(meeting[col] as usize);
        }
        if most_meeting >= best.bound {
            return Ok(best);
        }
    }
    Ok(if most_meeting < best.bound { Split { longest_short: 0, bound: most_meeting } } else { best })
}
