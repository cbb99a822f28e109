//! Cuts the lanes of a loop into blocks, so that most operands of a block are consecutive or the same.
//!
//! A block may end early, and any single lane is consecutive. So the edge of a stencil or of a triangle costs
//! a short block, and needs no code of its own.

use std::ops::Range;

use crate::native::Spread;

/// The blocks of a loop.
pub(super) struct Blocks {
    pub(super) lanes: usize,
    pub(super) rows: Vec<Range<usize>>,
    /// How each column lies within a block.
    pub(super) spreads: Vec<Spread>,
    /// About how many cycles a pass takes.
    pub(super) cost: usize,
}

/// How often the next lane of the same group reads the same place, and how often the one after it.
pub(super) fn steps(column: &[u32], is_first: &[bool]) -> [usize; 2] {
    let (mut same, mut next) = (0_u32, 0_u32);
    for ((&before, &place), &is_first) in column.iter().zip(&column[1..]).zip(&is_first[1..]) {
        same += u32::from(!is_first & (place == before));
        next += u32::from(!is_first & (place == before.wrapping_add(1)));
    }
    [same as usize, next as usize]
}

fn rows(cuts: &[bool], lanes: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, limit) = (end, cuts.len().min(end + lanes));
        end = (start + 1..limit).find(|&lane| cuts[lane]).unwrap_or(limit);
        (start < end).then_some(start..end)
    })
}

/// `is_first` marks the first lane of each group, and `work` is the cost of the body's arithmetic.
pub(super) fn cut(columns: &[&[u32]], is_first: &[bool], work: usize, lanes: usize) -> Blocks {
    let (count, inner) = (is_first.len(), is_first.iter().filter(|&&is_first| !is_first).count());
    // For each column, the blocks that it would end early, and its spread in that case.
    let regular = |(index, column): (usize, &&[u32])| match steps(column, is_first) {
        [same, next] if same > next => (inner - same, index, Spread::Same),
        [_, next] => (inner - next, index, Spread::Consecutive),
    };
    let mut candidates: Vec<(usize, usize, Spread)> = columns.iter().enumerate().map(regular).collect();
    candidates.sort_unstable_by_key(|&(breaks, index, _)| (breaks, index));
    let scalar_cost = count * (work + 4 + columns.len() * 3 / 2);
    let (mut cuts, mut taken, mut best) = (is_first.to_vec(), 0, None::<(usize, usize, Vec<bool>)>);
    for most_breaks in [0, count / 32, count / 8, count / 3] {
        let before = taken;
        while let Some(&(breaks, index, spread)) = candidates.get(taken).filter(|it| it.0 <= most_breaks) {
            let (column, step) = (columns[index], u32::from(spread == Spread::Consecutive));
            let pairs = column.iter().zip(&column[1..]).take(if breaks == 0 { 0 } else { count });
            cuts[1..]
                .iter_mut()
                .zip(pairs)
                .for_each(|(cut, (&before, &place))| *cut |= place != before + step);
            taken += 1;
        }
        if taken > before || best.is_none() {
            let gathers = (columns.len() - taken) * lanes.min(8) * 5 / 2;
            let cost = rows(&cuts, lanes).count() * (work * 4 / 3 + 12 + 2 * taken + gathers);
            if cost < best.as_ref().map_or(usize::MAX, |best| best.0) {
                best = Some((cost, taken, cuts.clone()));
            }
        }
    }
    let (cost, taken, cuts) = best.expect("the first choice is kept");
    if scalar_cost <= cost {
        let rows = (0..count).map(|lane| lane..lane + 1).collect();
        return Blocks { lanes: 1, rows, spreads: vec![Spread::Same; columns.len()], cost: scalar_cost };
    }
    let mut spreads = vec![Spread::Listed; columns.len()];
    candidates[..taken].iter().for_each(|&(_, index, spread)| spreads[index] = spread);
    Blocks { lanes, rows: rows(&cuts, lanes).collect(), spreads, cost }
}
