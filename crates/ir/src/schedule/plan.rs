//! Wires the body of one loop to memory.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Strided;
use super::blocks::{Blocks, Shape, cut};
use super::carries::carries;
use super::code::{Code, Store, WINDOW, Wiring};
use super::storage::{Address, Area, Constants, Storage};
use super::table::{Tables, Word, Words};
use super::tasks::{Private, Sums, split};
use crate::native::{self, Generator, PORTABLE_LANES, Spread, Walk};
use crate::program::{Access, BufferId, Effect, Index, Loop, LoopId, PerBody, Program, Role, Waves, padded};
use crate::tuning::Tuning;

/// The pointer to the scratch memory of a loop's code.
pub(crate) const SCRATCH: usize = 0;
/// The pointer to a task's own memory: its totals, and then its windows.
pub(crate) const OWN: usize = 1;
/// Up to this many accesses each have a pointer of their own, so that the steps of a simulation share their code.
const MOST_POINTERS: usize = 48;

/// Where a write goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Cells,
    /// It is the first to add to its cells, which have not been cleared.
    Uncleared,
    /// An ordered term waits at consecutive entries.
    Staged(Address),
    /// It is added at once, in its turn among those of a trip. It is staged only if threads share the loop.
    Running {
        staged: Address,
        turn: usize,
    },
}

/// A sum that a loop adds to as it goes.
pub(crate) struct RunningSum {
    pub(crate) sum: Address,
    /// Where the terms of each turn wait, if threads share the loop.
    pub(crate) staged: Vec<Address>,
    /// The terms of other loops that come before those of each trip.
    pub(crate) gaps: Vec<Strided>,
}

/// The terms of other loops that interrupt a running sum.
#[derive(Default)]
pub(super) struct Gaps {
    /// The trips before which any come. Each begins a row.
    pub(super) trips: Vec<u32>,
    pub(super) terms: Vec<Strided>,
}

/// How one loop runs.
pub(crate) struct Plan {
    /// An entry of [`Schedule::codes`](super::Schedule::codes).
    pub(crate) code: usize,
    pub(crate) table: Arc<[i32]>,
    blocks: Arc<Blocks>,
    /// Those after [`OWN`].
    pub(crate) pointers: Vec<Address>,
    /// The entry that each total is added to.
    pub(crate) totals: Vec<Address>,
    /// The entries behind [`OWN`].
    pub(crate) own: usize,
    pub(crate) privates: Vec<Private>,
    /// It does not depend on the number of threads.
    pub(crate) tasks: usize,
    pub(crate) running_sum: Option<RunningSum>,
    /// Its number among the loops that have several statements, and so one task.
    pub(crate) turn_taker: Option<usize>,
}

impl Plan {
    pub(super) fn trips(&self) -> usize {
        self.first_trip(self.blocks.count())
    }

    pub(super) fn cycles(&self) -> usize {
        self.blocks.cycles
    }

    /// A running sum stays with one thread, so a loop that it bounds gains nothing from more.
    pub(crate) fn is_worth_sharing(&self) -> bool {
        let terms = self.running_sum.as_ref().map_or(0, |sum| sum.staged.len() * self.trips());
        self.tasks > 1 && Tuning::current().staged_cycles * terms <= self.cycles()
    }

    /// That of a row, or the number of trips after the last one.
    pub(crate) fn first_trip(&self, row: usize) -> usize {
        self.blocks.bounds[row] as usize
    }

    pub(super) fn rows_of(&self, trips: Range<u32>) -> Range<u32> {
        let row = |trip: u32| self.blocks.bounds.partition_point(|&bound| bound < trip) as u32;
        row(trips.start)..row(trips.end)
    }

    /// Its share of its table and its rows.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.table) / Arc::strong_count(&self.table)
            + size_of_val(&self.blocks.bounds[..]) / Arc::strong_count(&self.blocks)
    }
}

pub(super) struct Planner {
    pub(super) plans: Vec<Plan>,
    pub(super) codes: Vec<Code>,
    pub(super) turn_takers: usize,
    lanes: usize,
    /// As [`Program::turns`] gives them.
    turns: Vec<Vec<Range<u32>>>,
    /// How many loops have the body at each address.
    users: FxHashMap<usize, usize>,
    blocks: FxHashMap<Shape, Arc<Blocks>>,
    tables: Tables,
    code_of: PerBody<Wiring, usize>,
}

impl Planner {
    pub(super) fn new(program: &Program, generator: Generator) -> Self {
        let mut users = FxHashMap::default();
        program
            .loops
            .iter()
            .for_each(|looped| *users.entry(Arc::as_ptr(&looped.body).addr()).or_default() += 1);
        Self {
            plans: Vec::new(),
            codes: Vec::new(),
            turn_takers: 0,
            lanes: generator.map_or(PORTABLE_LANES, |backend| backend.lanes(program.width)),
            turns: program.turns(),
            users,
            blocks: FxHashMap::default(),
            tables: Tables::default(),
            code_of: PerBody::default(),
        }
    }

    /// The rows of a loop, and how each of its indices lies in them.
    fn rows(
        &mut self,
        program: &Program,
        looped: &Loop,
        targets: &[Target],
        waves: Waves,
    ) -> (Arc<Blocks>, FxHashMap<Index, Spread>) {
        let reads = looped.reads.iter().filter(|read| !is_constant(program, read)).map(|read| &read.index);
        let writes = looped.writes.iter().zip(targets).map(|(write, target)| match target {
            Target::Cells | Target::Uncleared => &write.access.index,
            Target::Staged(_) | Target::Running { .. } => &Index::Stride(1),
        });
        let mut positions: FxHashMap<&Index, usize> = FxHashMap::default();
        let mut indices: Vec<(Index, usize)> = Vec::new();
        for index in reads.chain(writes).filter(|index| !matches!(index, Index::Stride(0) | Index::Within(_)))
        {
            let position = *positions.entry(index).or_insert(indices.len());
            indices.extend((position == indices.len()).then(|| (index.clone(), 0)));
            indices[position].1 += 1;
        }
        let shape = Shape { trips: looped.trips, waves, indices, work: looped.body.graph.cycles() };
        let blocks = self.blocks.entry(shape).or_insert_with_key(|shape| Arc::new(cut(shape, self.lanes)));
        let spreads =
            positions.into_iter().map(|(index, position)| (index.clone(), blocks.spreads[position]));
        (blocks.clone(), spreads.collect())
    }

    /// Returns the position of the plan.
    pub(super) fn plan(
        &mut self,
        program: &Program,
        id: LoopId,
        targets: &[Target],
        gaps: Gaps,
        storage: &Storage<'_>,
        constants: &mut Constants,
    ) -> u32 {
        let looped = program.looped(id);
        let waves = if gaps.trips.is_empty() {
            looped.waves.clone()
        } else {
            Waves::Listed([&[0], &gaps.trips[..]].concat().into())
        };
        let (blocks, spreads) = self.rows(program, looped, targets, waves);
        let is_alone = self.users[&Arc::as_ptr(&looped.body).addr()] == 1;
        let shares_pointers = is_alone || looped.reads.len() + looped.writes.len() > MOST_POINTERS;
        let mut wirer = Wirer {
            looped,
            storage,
            blocks: &blocks,
            spreads,
            words: Words::new(blocks.lanes),
            pointers: Vec::new(),
            shared_pointers: FxHashMap::default(),
            shares_pointers,
        };
        let has_runs = wirer.mark_runs();
        let constant_reads = looped.reads.iter().filter(|read| is_constant(program, read)).cloned().collect();
        let mut packed = self.tables.pack(program, &blocks, constant_reads, constants).iter();
        let load = |read: &Access| match is_constant(program, read).then(|| packed.next()).flatten() {
            Some(packed) => wirer.reach(packed.first, packed.pitch.map(Word::RowTimes), packed.spread, None),
            None => match &program.buffer(read.buffer).role {
                Role::Constant(values) => wirer.indexed(
                    constants.whole(read.buffer, values) + read.start as usize,
                    &read.index,
                    None,
                ),
                _ => wirer.cells(read, None),
            },
        };
        let loads = looped.reads.iter().map(load).collect();
        let Stores { stores, totals, own, sums, running_sum } = wirer.stores(targets);
        let reach = |term: &Strided| {
            wirer.reach(term.first, Some(Word::First(term.index.clone())), Spread::Same, None)
        };
        let earlier_terms = gaps.terms.iter().map(reach).collect();
        let running_sum = running_sum.map(|sum| RunningSum { gaps: gaps.terms, ..sum });
        let walk = Walk {
            lanes: blocks.lanes,
            words: wirer.words.len(),
            backward: looped.is_reversed && looped.waves != Waves::One,
            ragged: blocks.count() * blocks.lanes != looped.trips as usize,
            has_runs,
        };
        let turns = &self.turns[id as usize];
        let carries = carries(looped, turns);
        let code = *self.code_of.get(
            &looped.body,
            Wiring { walk, loads, stores, earlier_terms, carries },
            |wiring| {
                self.codes.push(Code::new(looped.body.clone(), wiring.clone()));
                self.codes.len() - 1
            },
        );
        let table = self.tables.table(&blocks, &wirer.words);
        let pointers = wirer.pointers;
        let (tasks, privates) = split(looped, blocks.cycles, sums, totals.len());
        let turn_taker = (self.turns[id as usize].len() > 1).then_some(self.turn_takers);
        self.turn_takers += usize::from(turn_taker.is_some());
        self.plans.push(Plan {
            code,
            table,
            blocks,
            pointers,
            totals,
            own,
            privates,
            tasks,
            running_sum,
            turn_taker,
        });
        self.plans.len() as u32 - 1
    }
}

/// Whether it reads constants in an order that is known, so that they can be packed.
fn is_constant(program: &Program, read: &Access) -> bool {
    !read.is_table() && matches!(program.buffer(read.buffer).role, Role::Constant(_))
}

struct Wirer<'a> {
    looped: &'a Loop,
    storage: &'a Storage<'a>,
    blocks: &'a Blocks,
    spreads: FxHashMap<Index, Spread>,
    words: Words,
    pointers: Vec<Address>,
    /// By area and word, and by buffer for those that are added through, since a task may redirect them.
    shared_pointers: FxHashMap<(Area, Option<u32>, Option<BufferId>), usize>,
    shares_pointers: bool,
}

#[derive(Default)]
struct Stores {
    stores: Vec<Store>,
    totals: Vec<Address>,
    own: usize,
    /// What the tasks would add to.
    sums: Vec<Sums>,
    running_sum: Option<RunningSum>,
}

impl Wirer<'_> {
    /// Adds the word that marks runs, if they are long. Their lanes are then summed once, and not in each row.
    fn mark_runs(&mut self) -> bool {
        let additions = self.looped.writes.iter().filter(|write| write.effect == Effect::Add);
        let indices = additions.map(|write| &write.access.index);
        let mut indices =
            Vec::from_iter(indices.filter(|it| self.spreads.get(it) == Some(&Spread::Same)).cloned());
        indices.dedup();
        if indices.is_empty() || self.blocks.lanes == 1 || self.looped.waves != Waves::One {
            return false;
        }
        let changes =
            |&trip: &&u32| indices.iter().any(|it| it.at(*trip as usize - 1) != it.at(*trip as usize));
        let runs = self.blocks.bounds[1..self.blocks.count()].iter().filter(changes).count();
        2 * runs < self.blocks.count() && self.words.position(Word::Run(indices)) == 1
    }

    fn reach(
        &mut self,
        first: Address,
        word: Option<Word>,
        spread: Spread,
        added_to: Option<BufferId>,
    ) -> native::Access {
        let word = word.map(|word| self.words.position(word));
        let next = self.pointers.len();
        let is_shared = self.shares_pointers || first.area == Area::Constants;
        let key = (first.area, word, added_to);
        // Neighbours are moved together if the code can see that they are.
        let is_beside =
            |&index: &usize| spread == Spread::Listed && self.pointers[index].entry.abs_diff(first.entry) < 4;
        let index =
            self.shared_pointers.get(&key).copied().filter(|it| is_shared || is_beside(it)).unwrap_or(next);
        self.shared_pointers.insert(key, index);
        self.pointers.extend((index == next).then_some(first));
        let offset = first.entry.wrapping_sub(self.pointers[index].entry) as i32;
        native::Access { pointer: (OWN + 1 + index) as u32, word, offset, spread }
    }

    fn indexed(&mut self, first: Address, index: &Index, added_to: Option<BufferId>) -> native::Access {
        if let Index::Within(len) = *index {
            return self.reach(first, None, Spread::Computed(len), added_to);
        }
        let spread = self.spreads.get(index).copied();
        let word = spread.map(|spread| if spread == Spread::Listed { Word::EachLane } else { Word::First });
        self.reach(first, word.map(|word| word(index.clone())), spread.unwrap_or(Spread::Same), added_to)
    }

    fn address(&self, access: &Access) -> Address {
        self.storage.address(access.buffer) + access.start as usize
    }

    fn cells(&mut self, access: &Access, added_to: Option<BufferId>) -> native::Access {
        self.indexed(self.address(access), &access.index, added_to)
    }

    fn stores(&mut self, targets: &[Target]) -> Stores {
        let mut all = Stores::default();
        let mut staged_turns = Vec::new();
        for (write, &target) in self.looped.writes.iter().zip(targets) {
            let access = &write.access;
            let store = match target {
                Target::Staged(first) => Store::Set(self.indexed(first, &Index::CONSECUTIVE, None)),
                Target::Running { staged, turn } => {
                    staged_turns.resize(staged_turns.len().max(turn + 1), staged);
                    staged_turns[turn] = staged;
                    all.running_sum = Some(RunningSum {
                        sum: self.address(access),
                        staged: staged_turns.clone(),
                        gaps: Vec::new(),
                    });
                    let staged = self.indexed(staged, &Index::CONSECUTIVE, None);
                    Store::Running { staged, sum: self.cells(access, None), turn }
                }
                Target::Uncleared => Store::Start(self.cells(access, None)),
                Target::Cells if write.effect == Effect::Set => {
                    let store = self.cells(access, None);
                    assert!(store.spread != Spread::Same || self.blocks.lanes == 1, "a cell is set once");
                    Store::Set(store)
                }
                Target::Cells if access.is_uniform() && self.blocks.lanes > 1 => {
                    all.totals.push(self.address(access));
                    Store::Total(own_access(&mut all.own, None, self.blocks.lanes))
                }
                Target::Cells => {
                    let store = self.cells(access, Some(access.buffer));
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
