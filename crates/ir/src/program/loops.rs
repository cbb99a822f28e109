//! A loop: one body, run for many trips.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Access, Body, Draft, Index, Search, View};
use crate::graph::{Id, Op, Width};

#[derive(Clone)]
pub struct Loop {
    pub trips: u32,
    pub waves: Waves,
    /// Whether the waves run from the last to the first.
    pub is_reversed: bool,
    pub body: Arc<Body>,
    /// The cells that the body's loads stand for.
    pub reads: Vec<Access>,
    /// Where each result of the body goes.
    pub writes: Vec<Write>,
    pub search: Option<Search>,
}

/// How the trips depend on each other. Those of one wave do not, and the waves run one after the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Waves {
    One,
    /// A recurrence.
    OnePerTrip,
    /// The first trip of each.
    Listed(Arc<[u32]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Write {
    pub access: Access,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Set,
    /// Adds in any order.
    Add,
    /// Adds in the order in which the closure did, so that its value keeps every bit. Only a later statement may
    /// read the sum.
    AddInOrder(Ranks),
}

/// The place `start + index(trip)` of each term among all ordered terms. Those of one sum have consecutive places.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ranks {
    pub start: u32,
    pub index: Index,
}

/// What a loop does if it computes nothing.
#[derive(Clone, Copy)]
pub enum Move<'a> {
    Copy(&'a Access),
    Fill(f64),
}

impl Ranks {
    #[inline(always)]
    pub fn at(&self, trip: usize) -> usize {
        (self.start as usize).wrapping_add_signed(self.index.at(trip))
    }
}

impl Waves {
    /// The first trip of each.
    pub fn starts(&self, trips: u32) -> Vec<u32> {
        match self {
            Self::One => vec![0],
            Self::OnePerTrip => (0..trips).collect(),
            Self::Listed(starts) => starts.to_vec(),
        }
    }

    /// The waves that start at these trips, the first of which is 0.
    pub fn starting_at(starts: &[u32], trips: u32) -> Self {
        match starts.len() {
            1 => Self::One,
            count if count == trips as usize => Self::OnePerTrip,
            _ => Self::Listed(starts.into()),
        }
    }
}

impl Write {
    pub fn set(access: Access) -> Self {
        Self { access, effect: Effect::Set }
    }

    pub fn add(access: Access) -> Self {
        Self { access, effect: Effect::Add }
    }

    /// The write of a derivative to the same cells of another buffer. A derivative's sum may have any order.
    pub fn in_buffer(&self, buffer: super::BufferId) -> Self {
        let access = self.access.in_buffer(buffer);
        if self.effect == Effect::Set { Self::set(access) } else { Self::add(access) }
    }
}

impl Loop {
    /// A loop whose trips need nothing of each other.
    pub fn parallel(trips: usize, body: Arc<Body>, reads: Vec<Access>, writes: Vec<Write>) -> Self {
        Self { trips: trips as u32, waves: Waves::One, is_reversed: false, body, reads, writes, search: None }
    }

    pub fn copy(width: Width, trips: usize, from: Access, to: Write) -> Self {
        // All copies share a body, so that each pass looks at it once.
        static BODIES: [OnceLock<Arc<Body>>; 2] = [const { OnceLock::new() }; _];
        let body = BODIES[width as usize].get_or_init(|| {
            let draft = Draft::new(width);
            let results = vec![draft.read(0)];
            Arc::new(draft.finish(results, Vec::new()))
        });
        Self::parallel(trips, body.clone(), vec![from], vec![to])
    }

    pub fn fill(width: Width, cells: View, value: f64) -> Self {
        let draft = Draft::new(width);
        let results = vec![draft.constant(value)];
        let body = Arc::new(draft.finish(results, Vec::new()));
        Self::parallel(cells.len, body, Vec::new(), vec![Write::set(cells.access())])
    }

    /// The same trips with other work.
    pub fn with(&self, body: Arc<Body>, reads: Vec<Access>, writes: Vec<Write>) -> Self {
        Self {
            trips: self.trips,
            waves: self.waves.clone(),
            is_reversed: self.is_reversed,
            body,
            reads,
            writes,
            search: self.search.clone(),
        }
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.reads.iter().chain(self.writes.iter().map(|write| &write.access)).chain(self.flags())
    }

    pub fn flags(&self) -> Option<&Access> {
        self.search.as_ref().map(|search| &search.flags)
    }

    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let written = self.writes.iter_mut().map(|write| &mut write.access);
        self.reads.iter_mut().chain(written).chain(self.search.as_mut().map(|search| &mut search.flags))
    }

    /// Whether a statement may begin or end at this trip.
    pub fn is_boundary(&self, trip: u32) -> bool {
        match &self.waves {
            _ if trip == 0 || trip >= self.trips => trip <= self.trips,
            Waves::One => false,
            Waves::OnePerTrip => true,
            Waves::Listed(starts) => starts.binary_search(&trip).is_ok(),
        }
    }

    /// Some whole waves, in the order in which they run.
    pub fn waves_in(&self, trips: Range<u32>) -> Vec<Range<u32>> {
        let mut starts: Vec<u32> = match &self.waves {
            Waves::One => vec![trips.start],
            Waves::OnePerTrip => trips.clone().collect(),
            Waves::Listed(starts) => {
                let position = |trip: u32| starts.partition_point(|&start| start < trip);
                starts[position(trips.start)..position(trips.end)].to_vec()
            }
        };
        starts.push(trips.end);
        let mut waves: Vec<Range<u32>> = starts.windows(2).map(|pair| pair[0]..pair[1]).collect();
        if self.is_reversed {
            waves.reverse();
        }
        waves
    }

    /// What it writes, if it computes nothing.
    pub fn moves(&self) -> Option<Vec<Move<'_>>> {
        let as_move = |&result: &Id| match self.body.graph.op(result) {
            Op::Load(place) => Some(Move::Copy(&self.reads[place.index as usize])),
            op => op.constant().map(Move::Fill),
        };
        let is_plain = || self.search.is_none() && !self.body.has_checks();
        self.body.results.iter().map(as_move).collect::<Option<_>>().filter(|_| is_plain())
    }

    /// The same, if its trips are in turn only for the order of a sum.
    pub fn as_moves_in_turn(&self) -> Option<Vec<Move<'_>>> {
        let is_read = |write: &Write| self.reads.iter().any(|read| read.buffer == write.access.buffer);
        (self.waves == Waves::OnePerTrip && self.writes.len() <= 2 && !self.writes.iter().any(is_read))
            .then(|| self.moves())?
    }

    /// The same, if it has one wave and only moves a number or two in each trip.
    pub fn as_moves(&self) -> Option<Vec<Move<'_>>> {
        // Vector code repays its compilation on long sums and on long runs of cells.
        let is_sum = self.writes.iter().any(|write| write.effect == Effect::Add && write.access.is_uniform());
        let suits_vectors =
            self.trips >= 256 && (is_sum || self.accesses().any(|it| it.index.has_long_runs()));
        let is_short = self.writes.len() <= 2 && !suits_vectors || self.trips == 1;
        (self.waves == Waves::One && is_short).then(|| self.moves())?
    }
}
