//! Gives each access of one loop its pointer and its word.

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::code::{Store, WINDOW};
use super::plan::{OWN, RunningSum, Target};
use super::storage::{Address, Area, Storage};
use super::table::{Word, Words};
use super::tasks::Sums;
use crate::native::{self, Spread};
use crate::program::{Access, BufferId, Effect, Index, Loop, Waves, padded};

/// Which accesses have a pointer in common. Their distances are then part of the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// Only neighbours in a list.
    None,
    WithinBuffers,
    WithinAreas,
}

/// What the accesses that share a pointer have in common.
#[derive(PartialEq, Eq, Hash)]
struct Company {
    area: Area,
    buffer: Option<BufferId>,
    word: Option<u32>,
    /// A task may redirect a pointer that it adds through.
    is_added_to: bool,
}

pub(super) struct Wirer<'a> {
    looped: &'a Loop,
    storage: &'a Storage<'a>,
    blocks: &'a Blocks,
    spreads: FxHashMap<Index, Spread>,
    sharing: Sharing,
    pub(super) words: Words,
    pub(super) pointers: Vec<Address>,
    shared_pointers: FxHashMap<Company, usize>,
}

#[derive(Default)]
pub(super) struct Stores {
    pub(super) stores: Vec<Store>,
    pub(super) totals: Vec<Address>,
    pub(super) own: usize,
    /// What the tasks would add to.
    pub(super) sums: Vec<Sums>,
    pub(super) running_sum: Option<RunningSum>,
}

impl<'a> Wirer<'a> {
    pub(super) fn new(
        looped: &'a Loop,
        storage: &'a Storage<'a>,
        blocks: &'a Blocks,
        spreads: FxHashMap<Index, Spread>,
        sharing: Sharing,
    ) -> Self {
        Self {
            looped,
            storage,
            blocks,
            spreads,
            sharing,
            words: Words::new(blocks.lanes),
            pointers: Vec::new(),
            shared_pointers: FxHashMap::default(),
        }
    }

    /// The indices whose changes end a run, if runs are long. Their lanes are then summed once, and not in each row.
    pub(super) fn run_indices(&self) -> Vec<Index> {
        let additions = self.looped.writes.iter().filter(|write| write.effect == Effect::Add);
        let indices = additions.map(|write| &write.access.index);
        let mut indices =
            Vec::from_iter(indices.filter(|it| self.spreads.get(it) == Some(&Spread::Same)).cloned());
        indices.dedup();
        if indices.is_empty() || self.blocks.lanes == 1 || self.looped.waves != Waves::One {
            return Vec::new();
        }
        let changes =
            |&trip: &&u32| indices.iter().any(|it| it.at(*trip as usize - 1) != it.at(*trip as usize));
        let runs = self.blocks.bounds[1..self.blocks.count()].iter().filter(changes).count();
        if 2 * runs < self.blocks.count() { indices } else { Vec::new() }
    }

    /// `buffer` is that of the entries, if they are cells.
    fn reach(
        &mut self,
        first: Address,
        word: Option<Word>,
        spread: Spread,
        buffer: Option<BufferId>,
        is_added_to: bool,
    ) -> native::Access {
        let word = word.map(|word| self.words.position(word));
        let sharing = match self.sharing {
            _ if first.area == Area::Constants => Sharing::WithinAreas,
            Sharing::WithinBuffers if buffer.is_none() => Sharing::None,
            sharing => sharing,
        };
        let company = Company {
            area: first.area,
            buffer: buffer.filter(|_| is_added_to || sharing == Sharing::WithinBuffers),
            word: word.filter(|_| is_added_to || sharing == Sharing::None),
            is_added_to,
        };
        // Neighbours are moved together if the code can see that they are.
        let is_beside =
            |&index: &usize| spread == Spread::Listed && self.pointers[index].entry.abs_diff(first.entry) < 4;
        let shared = self
            .shared_pointers
            .get(&company)
            .copied()
            .filter(|it| sharing != Sharing::None || is_beside(it));
        let index = shared.unwrap_or(self.pointers.len());
        self.shared_pointers.insert(company, index);
        self.pointers.extend(shared.is_none().then_some(first));
        let offset = first.entry.wrapping_sub(self.pointers[index].entry) as i32;
        native::Access { pointer: (OWN + 1 + index) as u32, word, offset, spread }
    }

    /// Entries that are no cells of a buffer, and that it only reads.
    pub(super) fn entries(&mut self, first: Address, word: Option<Word>, spread: Spread) -> native::Access {
        self.reach(first, word, spread, None, false)
    }

    fn word_and_spread(&self, index: &Index) -> (Option<Word>, Spread) {
        match (index, self.spreads.get(index)) {
            (&Index::Within(len), _) => (None, Spread::Computed(len)),
            (_, Some(Spread::Listed)) => (Some(Word::EachLane(index.clone())), Spread::Listed),
            (_, Some(&spread)) => (Some(Word::First(index.clone())), spread),
            (_, None) => (None, Spread::Same),
        }
    }

    pub(super) fn indexed(&mut self, first: Address, index: &Index) -> native::Access {
        let (word, spread) = self.word_and_spread(index);
        self.entries(first, word, spread)
    }

    fn address(&self, access: &Access) -> Address {
        self.storage.address(access.buffer) + access.start as usize
    }

    pub(super) fn cells(&mut self, access: &Access, is_added_to: bool) -> native::Access {
        let (word, spread) = self.word_and_spread(&access.index);
        self.reach(self.address(access), word, spread, Some(access.buffer), is_added_to)
    }

    pub(super) fn stores(&mut self, targets: &[Target]) -> Stores {
        let mut all = Stores::default();
        let mut staged_turns = Vec::new();
        for (write, &target) in self.looped.writes.iter().zip(targets) {
            let access = &write.access;
            let store = match target {
                Target::Staged(first) => Store::Set(self.indexed(first, &Index::CONSECUTIVE)),
                Target::Running { staged, turn } => {
                    staged_turns.resize(staged_turns.len().max(turn + 1), staged);
                    staged_turns[turn] = staged;
                    all.running_sum = Some(RunningSum {
                        sum: self.address(access),
                        staged: staged_turns.clone(),
                        gaps: Vec::new(),
                    });
                    let staged = self.indexed(staged, &Index::CONSECUTIVE);
                    Store::Running { staged, sum: self.cells(access, false), turn }
                }
                Target::Uncleared => Store::Start(self.cells(access, false)),
                Target::Cells if write.effect == Effect::Set => {
                    let store = self.cells(access, false);
                    assert!(store.spread != Spread::Same || self.blocks.lanes == 1, "a cell is set once");
                    Store::Set(store)
                }
                Target::Cells if access.is_uniform() && self.blocks.lanes > 1 => {
                    all.totals.push(self.address(access));
                    Store::Total(own_access(&mut all.own, None, self.blocks.lanes))
                }
                Target::Cells => {
                    let store = self.cells(access, true);
                    let cells = access.cells(self.looped.trips);
                    all.sums.push(Sums {
                        first: self.storage.address(access.buffer) + cells.start,
                        len: cells.len(),
                        pointer: store.pointer as usize,
                        index: access.index.clone(),
                    });
                    Store::Add(store)
                }
            };
            all.stores.push(store);
        }
        self.order_overlaps(&mut all);
        all
    }

    /// A vector load that overlaps a recent store only in part cannot be forwarded from it, and stalls. So additions
    /// to overlapping vectors are made in passes of their own over a window of rows.
    fn order_overlaps(&mut self, all: &mut Stores) {
        /// More windows than this would not stay in the cache.
        const MOST_DEFERRED: usize = 8;
        /// Fewer rows do not repay a second pass.
        const FEWEST_ROWS: usize = 8;
        let Blocks { lanes, .. } = *self.blocks;
        if self.looped.waves != Waves::One || self.blocks.count() < FEWEST_ROWS {
            return;
        }
        let middle =
            self.blocks.rows().skip(self.blocks.count() / 2).take(8).max_by_key(ExactSizeIterator::len);
        let trip = middle.map_or(0, |row| row.start);
        let is_vector =
            |store: &Store| matches!(store, Store::Add(access) if access.spread == Spread::Consecutive);
        let vectors =
            self.looped.writes.iter().enumerate().filter(|(index, _)| is_vector(&all.stores[*index]));
        let mut vectors =
            Vec::from_iter(vectors.map(|(index, it)| (it.access.buffer, it.access.at(trip), index)));
        vectors.sort_unstable();
        // The additions of a running sum wait on each other for longer than one overlap stalls.
        if let (Some(_), &[(.., lower), _]) = (&all.running_sum, &vectors[..]) {
            all.stores[lower] = Store::AddLast(all.stores[lower].access());
            return;
        }
        let mut direct = None;
        let overlaps = vectors.into_iter().filter(|&(buffer, cell, _)| {
            let overlaps =
                direct.is_some_and(|(same, at)| same == buffer && (1..2 * lanes).contains(&(cell - at)));
            direct = if overlaps { direct } else { Some((buffer, cell)) };
            overlaps
        });
        for (.., index) in overlaps.take(MOST_DEFERRED) {
            let kept =
                own_access(&mut all.own, Some(self.words.position(Word::Window)), padded(WINDOW * lanes));
            all.stores[index] = Store::Deferred { kept, target: all.stores[index].access() };
        }
    }
}

/// Takes more of a task's own memory.
fn own_access(own: &mut usize, word: Option<u32>, len: usize) -> native::Access {
    *own += len;
    native::Access { pointer: OWN as u32, word, offset: (*own - len) as i32, spread: Spread::Consecutive }
}
