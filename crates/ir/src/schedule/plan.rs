//! How one loop runs: its rows, its table, its code and its tasks.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::blocks::{Blocks, Shape, cut};
use super::carries::carries;
use super::code::{Code, Store, Wiring};
use super::storage::{Address, Constants, Storage};
use super::table::{Table, Tables, Word};
use super::tasks::{Private, split};
use super::wirer::{Sharing, Stores, Wirer};
use super::{LARGEST_AREA, Strided};
use crate::native::{self, Generator, PORTABLE_LANES, Shortcut, Spread, Walk};
use crate::program::{Access, Index, Loop, LoopId, PerBody, Program, Role, Search, Waves};
use crate::tuning::Tuning;

/// The pointer to the scratch memory of a loop's code.
pub(crate) const SCRATCH: usize = 0;
/// The pointer to a task's own memory: its totals, and then its windows.
pub(crate) const OWN: usize = 1;
/// Up to this many accesses can each have a pointer of their own, so that the steps of a simulation share their code.
const MOST_POINTERS: usize = 48;
/// A body gets code for so many ways in which its accesses lie within their buffers.
const MOST_LAYOUTS: usize = 4;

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

/// How a loop of [searches](crate::program::searches) finds its place in their stacks.
#[derive(Clone, Copy)]
pub(crate) struct Stack {
    pub(crate) flags: Address,
    /// For each search, an entry that holds the position of its last state as an integer.
    pub(crate) ends: Address,
    /// The word of a row that is to hold a position, which is less than `room`.
    pub(crate) word: usize,
    pub(crate) room: u32,
    pub(crate) is_start: bool,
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
    pub(crate) turn_taker: Option<u32>,
    pub(crate) stack: Option<Stack>,
}

impl Plan {
    pub(super) fn trips(&self) -> usize {
        self.first_trip(self.blocks.count())
    }

    pub(super) fn cycles(&self) -> usize {
        self.blocks.cycles
    }

    /// A running sum stays with one thread, so a loop that it bounds gains nothing from more.
    #[inline]
    pub(crate) fn is_worth_sharing(&self) -> bool {
        let terms = || self.running_sum.as_ref().map_or(0, |sum| sum.staged.len() * self.trips());
        self.tasks > 1 && Tuning::current().staged_cycles * terms() <= self.cycles()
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
    /// For each of those, the distances within buffers that have code so far.
    layouts: FxHashMap<usize, Vec<Vec<u32>>>,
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
            layouts: FxHashMap::default(),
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

    fn sharing(&mut self, looped: &Loop) -> Sharing {
        let body = Arc::as_ptr(&looped.body).addr();
        if self.users[&body] == 1 || looped.reads.len() + looped.writes.len() > MOST_POINTERS {
            return Sharing::WithinAreas;
        }
        let distance = |access: &Access| {
            let first = looped.accesses().find(|first| first.buffer == access.buffer).unwrap_or(access);
            access.start.wrapping_sub(first.start)
        };
        let layout = Vec::from_iter(looped.accesses().map(distance));
        let layouts = self.layouts.entry(body).or_default();
        if !layouts.contains(&layout) {
            if layouts.len() == MOST_LAYOUTS {
                return Sharing::None;
            }
            layouts.push(layout);
        }
        Sharing::WithinBuffers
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
        let mut wirer = Wirer::new(looped, storage, &blocks, spreads, self.sharing(looped));
        let constant_reads = looped.reads.iter().filter(|read| is_constant(program, read)).cloned().collect();
        let packed = self.tables.pack(program, &blocks, constant_reads, constants).to_vec();
        let mut unwired = packed.iter();
        let load = |read: &Access| match is_constant(program, read).then(|| unwired.next()).flatten() {
            Some(packed) => wirer.entries(packed.first, packed.pitch.map(Word::RowTimes), packed.spread),
            None => match &program.buffer(read.buffer).role {
                Role::Constant(values) => {
                    wirer.indexed(constants.whole(read.buffer, values) + read.start as usize, &read.index)
                }
                _ => wirer.cells(read, false),
            },
        };
        let loads = Vec::from_iter(looped.reads.iter().map(load));
        let Stores { stores, totals, own, sums, running_sum } = wirer.stores(targets);
        let reach =
            |term: &Strided| wirer.entries(term.first, Some(Word::First(term.index.clone())), Spread::Same);
        let earlier_terms = gaps.terms.iter().map(reach).collect();
        let running_sum = running_sum.map(|sum| RunningSum { gaps: gaps.terms, ..sum });

        let stack = looped.search.as_ref().map(|Search { flags, is_start }| Stack {
            flags: storage.address(flags.buffer) + flags.start as usize,
            ends: storage.ends(flags.buffer),
            word: wirer.words.position(Word::First(flags.index.clone())) as usize,
            room: flags.cells(1).len() as u32,
            is_start: *is_start,
        });
        let run_indices = wirer.run_indices();
        let has_runs = !run_indices.is_empty();
        let seeks_shortcuts = is_worth_shortcuts(looped, &blocks);
        if has_runs || seeks_shortcuts {
            wirer.words.position(Word::Marker(run_indices));
        }
        let table = self.tables.table(&blocks, &wirer.words, seeks_shortcuts);
        let mut shortcuts = by_leaders(&table, &loads, &stores);
        let packed_loads = looped.reads.iter().zip(&loads).filter(|(read, _)| is_constant(program, read));
        for ((_, &general), &read) in packed_loads.zip(&packed).filter(|_| seeks_shortcuts) {
            let Some(offset) = self.tables.steady_offset(&table, read, blocks.lanes, constants) else {
                continue;
            };
            let usual = native::Access { word: None, offset: general.offset + offset as i32, ..general };
            shortcuts.push(Shortcut { general, usual });
        }
        let walk = Walk {
            lanes: blocks.lanes,
            words: wirer.words.len(),
            backward: looped.is_reversed && looped.waves != Waves::One,
            marker: table.marker,
            has_runs,
        };
        let turns = &self.turns[id as usize];
        let carries = carries(looped, turns);
        let code = *self.code_of.get(
            &looped.body,
            Wiring {
                walk,
                loads,
                stores,
                earlier_terms,
                carries,
                shortcuts,
                least_saving: least_saving(looped, walk),
            },
            |wiring| {
                self.codes.push(Code::new(looped.body.clone(), wiring.clone()));
                self.codes.len() - 1
            },
        );
        let pointers = wirer.pointers;
        let (tasks, privates) = split(looped, blocks.cycles, sums, totals.len());
        let turn_taker = (turns.len() > 1).then_some(self.turn_takers as u32);
        self.turn_takers += usize::from(turn_taker.is_some());
        self.plans.push(Plan {
            code,
            table: table.entries.clone(),
            blocks,
            pointers,
            totals,
            own,
            privates,
            tasks,
            running_sum,
            turn_taker,
            stack,
        });
        self.plans.len() as u32 - 1
    }
}

/// Whether it reads constants in an order that is known, so that they can be packed.
fn is_constant(program: &Program, read: &Access) -> bool {
    !read.is_table() && matches!(program.buffer(read.buffer).role, Role::Constant(_))
}

/// Only a long recurrence in one lane may fork.
fn least_saving(looped: &Loop, walk: Walk) -> Option<usize> {
    let Tuning { forking_trips, fork_cycles, .. } = Tuning::current();
    let is_long =
        looped.search.is_some() || looped.waves != Waves::One && looped.trips as usize >= forking_trips;
    (is_long && walk.lanes == 1 && walk.marker.is_none()).then_some(fork_cycles)
}

/// A long body hides the reading of words behind its arithmetic.
fn is_worth_shortcuts(looped: &Loop, blocks: &Blocks) -> bool {
    const MOST_OPERATIONS: usize = 600;
    blocks.lanes > 1
        && blocks.count() >= Tuning::current().rows_for_shortcuts
        && looped.body.graph.ops.len() <= MOST_OPERATIONS
}

/// The accesses whose words follow others.
fn by_leaders(table: &Table, loads: &[native::Access], stores: &[Store]) -> Vec<Shortcut> {
    let shortcut = |general: native::Access| {
        let follower = table.followers.iter().find(|follower| Some(follower.word) == general.word)?;
        let offset = Some(general.offset + follower.distance)
            .filter(|it| (it.unsigned_abs() as usize) < LARGEST_AREA)?;
        Some(Shortcut { general, usual: native::Access { word: Some(follower.leader), offset, ..general } })
    };
    loads.iter().copied().chain(stores.iter().map(|store| store.access())).filter_map(shortcut).collect()
}
