//! Cuts the trips of a loop into rows of lanes, so that most operands of a row are consecutive or the same.
//!
//! A row may end early, and any single lane is consecutive. So the edge of a stencil or of a triangle costs
//! a short row, and needs no code of its own.

use std::ops::Range;

use crate::native::Spread;
use crate::program::{Index, Waves};

/// All that the rows of a loop depend on.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub(super) trips: u32,
    pub(super) waves: Waves,
    /// The distinct indices that are not uniform, each with the number of accesses that have it.
    pub(super) indices: Vec<(Index, usize)>,
    /// The cycles of the body's arithmetic.
    pub(super) work: usize,
}

pub(crate) struct Blocks {
    pub(super) lanes: usize,
    /// The first trip of each row, and then the number of trips.
    pub(super) bounds: Vec<u32>,
    /// How each index of the shape lies within a row.
    pub(super) spreads: Vec<Spread>,
    /// About how many cycles the loop takes.
    pub(super) cycles: usize,
}

impl Blocks {
    pub(super) fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.bounds.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }
}

/// An index that could be one vector in each row.
struct Candidate {
    /// The rows that it would end early.
    breaks: usize,
    position: usize,
    spread: Spread,
}

fn candidate(position: usize, index: &Index, is_first: &[bool], inner: usize) -> Candidate {
    let (mut same, mut next) = (0_u32, 0_u32);
    match index {
        Index::Stride(stride) => next = if *stride == 1 { inner as u32 } else { 0 },
        Index::Within(_) | Index::Stacked(_) => {}
        Index::Listed(list) => {
            let offsets = list.offsets();
            for ((&before, &offset), &is_first) in offsets.iter().zip(&offsets[1..]).zip(&is_first[1..]) {
                same += u32::from(!is_first & (offset == before));
                next += u32::from(!is_first & (offset == before.wrapping_add(1)));
            }
        }
    }
    let spread = if same > next { Spread::Same } else { Spread::Consecutive };
    Candidate { breaks: inner - same.max(next) as usize, position, spread }
}

/// Marks the trips at which an index leaves its spread.
fn add_cuts(cuts: &mut [bool], index: &Index, spread: Spread) {
    let step = i32::from(spread == Spread::Consecutive);
    match index {
        Index::Stride(stride) => cuts.iter_mut().for_each(|cut| *cut |= *stride != step),
        Index::Within(_) | Index::Stacked(_) => {}
        Index::Listed(list) => {
            let pairs = list.offsets().iter().zip(&list.offsets()[1..]);
            cuts[1..]
                .iter_mut()
                .zip(pairs)
                .for_each(|(cut, (&before, &offset))| *cut |= offset != before + step);
        }
    }
}

fn row_bounds(cuts: &[bool], lanes: usize) -> Vec<u32> {
    let next = |&start: &usize| {
        let limit = cuts.len().min(start + lanes);
        (start < cuts.len()).then(|| (start + 1..limit).find(|&trip| cuts[trip]).unwrap_or(limit))
    };
    std::iter::successors(Some(0), next).map(|bound| bound as u32).collect()
}

/// Those of so many accesses with one index, in a row.
fn access_cycles(count: usize, spread: Spread, lanes: usize) -> usize {
    match spread {
        // They are likely to be neighbours, which move in pairs.
        Spread::Listed if count >= 4 => count * lanes.min(8) * 3 / 2,
        Spread::Listed => count * lanes.min(8) * 5 / 2,
        _ => 2 * count,
    }
}

/// The cheapest rows of so many lanes. Each index either cuts the rows or is gathered.
fn in_lanes(shape: &Shape, lanes: usize) -> Blocks {
    let trips = shape.trips as usize;
    let mut cuts = vec![false; trips];
    let waves = shape.waves.starts(shape.trips);
    waves.iter().for_each(|&start| cuts[start as usize] = true);
    let indices = shape.indices.iter().enumerate();
    let mut candidates =
        Vec::from_iter(indices.map(|(at, (index, _))| candidate(at, index, &cuts, trips - waves.len())));
    candidates.sort_by_cached_key(|candidate| candidate.breaks);
    let mut candidates = candidates.into_iter().peekable();
    let mut spreads = vec![Spread::Listed; shape.indices.len()];
    let mut best: Option<Blocks> = None;
    for most_breaks in [0, trips / 32, trips / 8, trips / 3] {
        let mut is_new = best.is_none();
        while let Some(Candidate { breaks, position, spread }) =
            candidates.next_if(|it| it.breaks <= most_breaks)
        {
            if breaks > 0 {
                add_cuts(&mut cuts, &shape.indices[position].0, spread);
            }
            spreads[position] = spread;
            is_new = true;
        }
        let accesses: usize = shape
            .indices
            .iter()
            .zip(&spreads)
            .map(|(&(_, count), &it)| access_cycles(count, it, lanes))
            .sum();
        let Some(bounds) = is_new.then(|| row_bounds(&cuts, lanes)) else { continue };
        let cycles = (bounds.len() - 1) * (shape.work * 4 / 3 + 12 + accesses);
        if best.as_ref().is_none_or(|best| cycles < best.cycles) {
            best = Some(Blocks { lanes, bounds, spreads: spreads.clone(), cycles });
        }
    }
    best.expect("the first choice is kept")
}

pub(super) fn cut(shape: &Shape, lanes: usize) -> Blocks {
    let accesses: usize = shape.indices.iter().map(|(_, count)| count).sum();
    let cycles = shape.trips as usize * (shape.work + 4 + accesses * 3 / 2);
    let wide = (shape.waves != Waves::OnePerTrip).then(|| in_lanes(shape, lanes));
    wide.filter(|wide| wide.cycles < cycles).unwrap_or_else(|| Blocks {
        lanes: 1,
        bounds: (0..=shape.trips).collect(),
        spreads: vec![Spread::Same; shape.indices.len()],
        cycles,
    })
}
