//! Which cell each trip of a loop reaches.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};

use super::BufferId;

/// The cell `start + index(trip)` of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub buffer: BufferId,
    pub start: u32,
    pub index: Index,
}

/// How far from the first trip's cell that of each trip lies.
#[derive(Clone, Debug)]
pub enum Index {
    Stride(i32),
    /// Lists are compared by identity. [`Lists`] makes equal ones identical.
    Listed(Arc<List>),
    /// The body computes it, and reaches one of so many cells: see [`Op::Pick`](crate::graph::Op::Pick).
    Within(u32),
    /// The position that a search has reached in a stack with so much room.
    Stacked(u32),
}

#[derive(Debug)]
pub struct List {
    offsets: Box<[i32]>,
    least: i32,
    most: i32,
}

impl List {
    pub fn offsets(&self) -> &[i32] {
        &self.offsets
    }
}

impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stride(a), Self::Stride(b)) => a == b,
            (Self::Within(a), Self::Within(b)) | (Self::Stacked(a), Self::Stacked(b)) => a == b,
            (Self::Listed(a), Self::Listed(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Eq for Index {}

impl Hash for Index {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self {
            Self::Stride(stride) => stride.hash(hasher),
            Self::Within(len) | Self::Stacked(len) => len.hash(hasher),
            Self::Listed(list) => Arc::as_ptr(list).hash(hasher),
        }
    }
}

impl Index {
    /// Every trip reaches the same cell.
    pub const SAME: Self = Self::Stride(0);
    pub const CONSECUTIVE: Self = Self::Stride(1);

    #[inline(always)]
    pub fn at(&self, trip: usize) -> isize {
        match self {
            Self::Stride(stride) => *stride as isize * trip as isize,
            Self::Listed(list) => list.offsets[trip] as isize,
            Self::Within(_) | Self::Stacked(_) => 0,
        }
    }

    /// The offsets between which all of so many trips lie.
    pub fn bounds(&self, trips: u32) -> Range<i64> {
        match self {
            Self::Stride(stride) => {
                let last = i64::from(*stride) * (i64::from(trips) - 1).max(0);
                last.min(0)..last.max(0) + 1
            }
            Self::Listed(list) => list.least.into()..i64::from(list.most) + 1,
            Self::Within(len) | Self::Stacked(len) => 0..i64::from(*len),
        }
    }

    /// Whether it is plain to see that no two trips share a cell.
    pub fn is_distinct(&self) -> bool {
        match self {
            Self::Stride(stride) => *stride != 0,
            Self::Listed(list) => list.offsets.is_sorted_by(|a, b| a < b),
            Self::Within(_) | Self::Stacked(_) => false,
        }
    }

    /// Whether it is a list whose cells mostly follow each other, to judge by a sample.
    pub fn has_long_runs(&self) -> bool {
        let Self::Listed(list) = self else { return false };
        let sample = || list.offsets[list.offsets.len() / 2..].windows(2).take(64);
        8 * sample().filter(|pair| pair[1] != pair[0] + 1).count() < sample().count()
    }

    /// Its share of the memory of its list.
    pub(super) fn shared_bytes(&self) -> usize {
        match self {
            Self::Stride(_) | Self::Within(_) | Self::Stacked(_) => 0,
            Self::Listed(list) => size_of_val(&*list.offsets) / Arc::strong_count(list),
        }
    }
}

impl Access {
    pub fn cell(buffer: BufferId, cell: usize) -> Self {
        Self { buffer, start: cell as u32, index: Index::SAME }
    }

    pub fn consecutive(buffer: BufferId, start: usize) -> Self {
        Self { buffer, start: start as u32, index: Index::CONSECUTIVE }
    }

    /// The same cells of another buffer.
    pub fn in_buffer(&self, buffer: BufferId) -> Self {
        Self { buffer, ..self.clone() }
    }

    pub fn is_uniform(&self) -> bool {
        self.index == Index::SAME
    }

    pub fn is_table(&self) -> bool {
        matches!(self.index, Index::Within(_))
    }

    /// Whether the cell of each trip is known before it runs.
    pub fn is_static(&self) -> bool {
        !matches!(self.index, Index::Within(_) | Index::Stacked(_))
    }

    #[inline(always)]
    pub fn at(&self, trip: usize) -> usize {
        (self.start as usize).wrapping_add_signed(self.index.at(trip))
    }

    /// The cells between which all of so many trips lie, in a program that has been verified.
    pub fn cells(&self, trips: u32) -> Range<usize> {
        let bounds = self.index.bounds(trips);
        (i64::from(self.start) + bounds.start) as usize..(i64::from(self.start) + bounds.end) as usize
    }
}

/// Makes indices, with each distinct list once.
#[derive(Default)]
pub struct Lists {
    by_sample: FxHashMap<u64, Vec<Arc<List>>>,
}

impl Lists {
    /// The access that reaches these cells. There is at least one.
    pub fn access(&mut self, buffer: BufferId, cells: &[u32]) -> Access {
        Access { buffer, start: cells[0], index: self.index(cells) }
    }

    pub fn index(&mut self, cells: &[u32]) -> Index {
        /// A list is hashed by this many of its entries.
        const SAMPLE: usize = 64;
        let offset = |cell: &u32| cell.wrapping_sub(cells[0]) as i32;
        let stride = cells.get(1).map_or(0, offset);
        let has_stride = |pairs: &[u32]| {
            let steps = pairs.iter().zip(&pairs[1..]).map(|(before, cell)| cell.wrapping_sub(*before) as i32);
            steps.fold(true, |all, step| all & (step == stride))
        };
        if has_stride(&cells[..cells.len().min(SAMPLE)]) && has_stride(cells) {
            return Index::Stride(stride);
        }
        let mut hasher = FxHasher::default();
        cells.len().hash(&mut hasher);
        cells.iter().step_by(cells.len().div_ceil(SAMPLE)).for_each(|cell| offset(cell).hash(&mut hasher));
        let candidates = self.by_sample.entry(hasher.finish()).or_default();
        let is_equal = |list: &&Arc<List>| {
            let pairs = list.offsets.iter().zip(cells);
            list.offsets.len() == cells.len()
                && pairs.fold(true, |all, (&own, cell)| all & (own == offset(cell)))
        };
        // Lists that differ only outside the sample must not make the search quadratic.
        if let Some(known) = candidates.iter().rev().take(8).find(is_equal) {
            return Index::Listed(known.clone());
        }
        let offsets: Box<[i32]> = cells.iter().map(offset).collect();
        let least = offsets.iter().fold(0, |least, &offset| offset.min(least));
        let most = offsets.iter().fold(0, |most, &offset| offset.max(most));
        let list = Arc::new(List { offsets, least, most });
        candidates.push(list.clone());
        Index::Listed(list)
    }
}
