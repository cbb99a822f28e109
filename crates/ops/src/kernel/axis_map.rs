//! Where the positions along one axis of an output come from.

use std::ops::Range;
use std::sync::Arc;

use dualtape_core::{Shape, limits};
use smallvec::SmallVec;

/// One map for each axis.
pub(crate) type AxisMaps = SmallVec<[AxisMap; 4]>;

/// The source positions `start`, `start + step`, and so on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Steps {
    pub start: usize,
    pub step: isize,
}

impl Steps {
    pub const fn up_from(start: usize) -> Self {
        Self { start, step: 1 }
    }

    #[inline]
    pub fn nth(self, k: usize) -> usize {
        self.start.wrapping_add_signed(k as isize * self.step)
    }
}

/// Maps each of `len` output positions to a source position, or to none: the fill.
#[derive(Clone, Debug)]
pub(crate) struct AxisMap {
    pub len: usize,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    Steps(Steps),
    Listed(Arc<Vec<usize>>),
    /// `kept` positions from `start` come after `before` others. Around them is the fill, or their ends.
    Framed {
        start: usize,
        kept: usize,
        before: usize,
        edges: bool,
    },
    /// Each period climbs `kept` positions from `start` and spends what is left of it going down again.
    Periodic {
        start: usize,
        kept: usize,
        period: usize,
        phase: usize,
    },
}

impl AxisMap {
    pub fn identity(len: usize) -> Self {
        Self::steps(0, 1, len)
    }

    pub fn steps(start: usize, step: isize, len: usize) -> Self {
        Self { len, rule: Rule::Steps(Steps { start, step }) }
    }

    pub fn listed(indices: Arc<Vec<usize>>) -> Self {
        Self { len: indices.len(), rule: Rule::Listed(indices) }
    }

    /// The positions `kept`, starting at output position `before`, amid the fill or their repeated `edges`.
    pub fn framed(kept: Range<usize>, before: usize, len: usize, edges: bool) -> Self {
        Self { len, rule: Rule::Framed { start: kept.start, kept: kept.len(), before, edges } }
    }

    /// The positions `kept`, starting at output position `before`, and repeating with `period`: their count
    /// to wrap, twice that to mirror, and two less to mirror without repeating the ends.
    pub fn periodic(kept: Range<usize>, before: usize, len: usize, period: usize) -> Self {
        let phase = (period - before % period) % period;
        Self { len, rule: Rule::Periodic { start: kept.start, kept: kept.len(), period, phase } }
    }

    pub fn is_identity(&self, source_len: usize) -> bool {
        self.len == source_len && self.as_steps() == Some(Steps::up_from(0))
    }

    /// The bytes of its list.
    pub fn heap_bytes(&self) -> usize {
        self.as_listed().map_or(0, size_of_val)
    }

    /// A bound on the output positions that share one source position.
    pub fn most_repeats(&self) -> usize {
        match self.rule {
            Rule::Steps(Steps { step: 0, .. }) => self.len,
            Rule::Steps(_) | Rule::Framed { edges: false, .. } => 1,
            Rule::Framed { kept, .. } => self.len + 1 - kept,
            Rule::Periodic { period, .. } => 2 * self.len.div_ceil(period),
            Rule::Listed(ref indices) => {
                // Indices that share a counter only raise the bound.
                let counters = (indices.len() / 8).next_power_of_two();
                let Ok(mut counts) = limits::zeroed::<usize>("gather", counters) else { return self.len };
                indices.iter().for_each(|index| counts[index & (counters - 1)] += 1);
                counts.into_iter().max().unwrap_or(0)
            }
        }
    }

    pub fn leaves_gaps(&self) -> bool {
        matches!(self.rule, Rule::Framed { edges: false, .. })
    }

    pub fn as_steps(&self) -> Option<Steps> {
        if let Rule::Steps(steps) = self.rule { Some(steps) } else { None }
    }

    pub(super) fn as_listed(&self) -> Option<&[usize]> {
        if let Rule::Listed(indices) = &self.rule { Some(indices) } else { None }
    }

    /// Cuts `positions` into non-empty runs, and calls `visit` in order with the length and source of each.
    #[inline(always)]
    pub(super) fn for_runs(&self, positions: Range<usize>, mut visit: impl FnMut(usize, Option<Steps>)) {
        let Range { start: mut at, end } = positions;
        let mut phase = match self.rule {
            Rule::Periodic { phase, .. } if at == 0 => phase,
            Rule::Periodic { phase, period, .. } => ((phase as u128 + at as u128) % period as u128) as usize,
            _ => 0,
        };
        while at < end {
            let (len, steps) = match self.rule {
                Rule::Steps(steps) => (usize::MAX, Some(Steps { start: steps.nth(at), ..steps })),
                Rule::Listed(ref indices) => (1, Some(Steps::up_from(indices[at]))),
                Rule::Framed { start, kept, before, edges } => match at.checked_sub(before) {
                    None => (before - at, edges.then_some(Steps { start, step: 0 })),
                    Some(inside) if inside < kept => (kept - inside, Some(Steps::up_from(start + inside))),
                    Some(_) => (usize::MAX, edges.then(|| Steps { start: start + kept - 1, step: 0 })),
                },
                Rule::Periodic { start, kept, period, .. } if phase < kept => {
                    let run = (kept - phase, Some(Steps::up_from(start + phase)));
                    phase = if kept == period { 0 } else { kept };
                    run
                }
                Rule::Periodic { start, kept, period, .. } => {
                    let left = period - std::mem::take(&mut phase);
                    let repeats_ends = period == 2 * kept;
                    (left, Some(Steps { start: start + left - usize::from(repeats_ends), step: -1 }))
                }
            };
            let len = len.min(end - at);
            visit(len, steps);
            at += len;
        }
    }
}

/// Drops the last maps while they copy one block of memory unchanged. One map always stays.
pub(super) fn without_blocks<'m>(
    maps: &'m [AxisMap],
    source_shape: &[usize],
    contiguous_axes: usize,
) -> &'m [AxisMap] {
    assert_eq!(maps.len(), source_shape.len());
    let last = maps.iter().zip(source_shape).skip(1).rev().take(contiguous_axes);
    &maps[..maps.len() - last.take_while(|&(map, &len)| map.is_identity(len)).count()]
}

/// The shape of the output of `maps`.
pub(crate) fn lengths(maps: &[AxisMap]) -> Shape {
    maps.iter().map(|map| map.len).collect()
}

/// The maps that keep all of `shape`.
pub(crate) fn identities(shape: &[usize]) -> AxisMaps {
    shape.iter().map(|&len| AxisMap::identity(len)).collect()
}

/// The maps that keep all of `shape` but one axis.
pub(crate) fn along(shape: &[usize], axis: usize, map: AxisMap) -> AxisMaps {
    let mut maps = identities(shape);
    maps[axis] = map;
    maps
}
