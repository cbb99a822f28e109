//! The table that a loop's code walks, and its constants in the same order.
//!
//! Each row has a few *words*. The first counts its lanes, if there can be several, and the others are offsets.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::blocks::Blocks;
use super::code::WINDOW;
use super::storage::{Address, Constants};
use super::usual::{Follower, Survey, are_steady};
use crate::native::Spread;
use crate::program::{Access, Index, Program, Role};

/// What one word, or one for each lane, holds in every row.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Word {
    /// The offset of the row's first trip.
    First(Index),
    /// That of each lane. Idle lanes repeat the last one.
    EachLane(Index),
    /// The number of the row times this.
    RowTimes(usize),
    /// The place of the row's lanes in its window.
    Window,
    /// The lanes of a usual row, and 0 in any other. One after which any of these indices changes is not usual.
    Marker(Vec<Index>),
}

/// The distinct words of one table.
pub(super) struct Words {
    lanes: usize,
    words: Vec<Word>,
    positions: FxHashMap<Word, u32>,
    len: usize,
}

impl Words {
    pub(super) fn new(lanes: usize) -> Self {
        Self { lanes, words: Vec::new(), positions: FxHashMap::default(), len: usize::from(lanes > 1) }
    }

    /// The length of a row.
    pub(super) fn len(&self) -> usize {
        self.len.max(1)
    }

    pub(super) fn position(&mut self, word: Word) -> u32 {
        *self.positions.entry(word).or_insert_with_key(|word| {
            let position = self.len as u32;
            self.len += if matches!(word, Word::EachLane(_)) { self.lanes } else { 1 };
            self.words.push(word.clone());
            position
        })
    }

    fn entries(&self, blocks: &Blocks) -> Vec<i32> {
        let mut entries = vec![0; blocks.count() * self.len()];
        entries
            .iter_mut()
            .step_by(self.len())
            .zip(blocks.rows())
            .for_each(|(count, row)| *count = row.len() as i32);
        for word in &self.words {
            let position = self.positions[word] as usize;
            let rows = entries.chunks_exact_mut(self.len()).map(|row| &mut row[position..]);
            for ((number, trips), row) in blocks.rows().enumerate().zip(rows) {
                match word {
                    Word::First(index) => row[0] = index.at(trips.start) as i32,
                    Word::EachLane(index) => {
                        let lanes = (trips.start..).zip(&mut row[..self.lanes]);
                        lanes.for_each(|(trip, entry)| *entry = index.at(trip.min(trips.end - 1)) as i32);
                    }
                    Word::RowTimes(pitch) => row[0] = (number * pitch) as i32,
                    Word::Marker(indices) => {
                        let is_last = number + 1 == blocks.count();
                        let goes_on = |it: &Index| !is_last && it.at(trips.start) == it.at(trips.end);
                        row[0] = if indices.iter().all(goes_on) { trips.len() as i32 } else { 0 };
                    }
                    Word::Window => row[0] = (number % WINDOW * self.lanes) as i32,
                }
            }
        }
        entries
    }

    /// The position of the marker.
    fn marker(&self) -> Option<u32> {
        self.words.iter().find(|word| matches!(word, Word::Marker(_))).map(|word| self.positions[word])
    }

    fn table(&self, blocks: &Blocks, seeks_followers: bool) -> Table {
        let mut entries = self.entries(blocks);
        if self.lanes == 1 {
            return Table { entries: entries.into(), marker: None, followers: Vec::new(), usual: Vec::new() };
        }
        let marker = self.marker().unwrap_or(0);
        let marks = entries[marker as usize..].iter().step_by(self.len());
        let is_usual = |(row, &mark): (u32, &i32)| (mark as usize == self.lanes).then_some(row);
        let mut survey = Survey::new(&entries, self.len(), (0..).zip(marks).filter_map(is_usual).collect());
        let firsts = self.words.iter().filter(|word| matches!(word, Word::First(_)));
        let followers = match seeks_followers && !survey.usual.is_empty() {
            true => survey.followers(firsts.map(|word| self.positions[word])),
            false => Vec::new(),
        };
        let usual = survey.usual;
        if !followers.is_empty() {
            entries[marker as usize..].iter_mut().step_by(self.len()).for_each(|mark| *mark = 0);
            usual
                .iter()
                .for_each(|&row| entries[row as usize * self.len() + marker as usize] = self.lanes as i32);
        }
        Table {
            entries: entries.into(),
            marker: (usual.len() < blocks.count()).then_some(marker),
            followers,
            usual,
        }
    }
}

pub(super) struct Table {
    pub(super) entries: Arc<[i32]>,
    /// As in a [`Walk`](crate::native::Walk).
    pub(super) marker: Option<u32>,
    pub(super) followers: Vec<Follower>,
    usual: Vec<u32>,
}

/// Where one read of constants lies.
#[derive(Clone, Copy)]
pub(super) struct PackedRead {
    pub(super) first: Address,
    pub(super) spread: Spread,
    /// The distance between its rows, unless all have the same number.
    pub(super) pitch: Option<usize>,
}

/// What loops of the same rows share. Rows are known by their address, and live as long as this.
#[derive(Default)]
pub(super) struct Tables {
    tables: FxHashMap<(usize, Vec<Word>, bool), Rc<Table>>,
    /// By the address of a table and the first entry of a packed read.
    steady: FxHashMap<(usize, usize), bool>,
    packed: FxHashMap<(usize, Vec<Access>), Vec<PackedRead>>,
}

impl Tables {
    /// With `seeks_followers`, the words must include a marker.
    pub(super) fn table(&mut self, blocks: &Arc<Blocks>, words: &Words, seeks_followers: bool) -> Rc<Table> {
        let key = (Arc::as_ptr(blocks).addr(), words.words.clone(), seeks_followers);
        self.tables.entry(key).or_insert_with(|| Rc::new(words.table(blocks, seeks_followers))).clone()
    }

    /// How far from its first row a packed read finds the numbers that it has in every usual row, if those are the same.
    pub(super) fn steady_offset(
        &mut self,
        table: &Rc<Table>,
        read: PackedRead,
        lanes: usize,
        constants: &Constants,
    ) -> Option<usize> {
        let (pitch, &row) = read.pitch.zip(table.usual.first())?;
        let entries =
            read.first.entry..read.first.entry + if read.spread == Spread::Same { 1 } else { lanes };
        let is_steady = self.steady.entry((Rc::as_ptr(table).addr(), read.first.entry));
        let is_steady =
            is_steady.or_insert_with(|| are_steady(constants.entries(), entries, pitch, &table.usual));
        is_steady.then_some(row as usize * pitch)
    }

    /// Lays some reads of constants out row by row, so that they are one stream.
    pub(super) fn pack(
        &mut self,
        program: &Program,
        blocks: &Arc<Blocks>,
        reads: Vec<Access>,
        constants: &mut Constants,
    ) -> &[PackedRead] {
        let entry = self.packed.entry((Arc::as_ptr(blocks).addr(), reads));
        entry.or_insert_with_key(|(_, reads)| pack(program, blocks, reads, constants))
    }
}

fn pack(program: &Program, blocks: &Blocks, reads: &[Access], constants: &mut Constants) -> Vec<PackedRead> {
    let values = |read: &Access| match &program.buffer(read.buffer).role {
        Role::Constant(values) => &values[..],
        _ => unreachable!("only constants are packed"),
    };
    // The entries that a read takes in each row.
    let size = |read: &Access| {
        let bits = |trip: usize| values(read)[read.at(trip)].to_bits();
        match read.is_uniform() {
            true => 0,
            false if blocks.rows().all(|row| row.clone().all(|trip| bits(trip) == bits(row.start))) => 1,
            false => blocks.lanes,
        }
    };
    let sizes = Vec::from_iter(reads.iter().map(size));
    let vectors: usize = sizes.iter().filter(|&&size| size > 1).sum();
    let pitch = sizes.iter().sum::<usize>().next_multiple_of(if vectors > 0 { blocks.lanes } else { 1 });
    let uniform = sizes.iter().filter(|&&size| size == 0).count();
    let (first, entries) = constants.reserve(pitch * blocks.count() + uniform);
    // Where the next read of each size goes: after the rows, after the vectors of a row, or at its start.
    let mut next = [pitch * blocks.count(), vectors, 0];
    let place = |&size: &usize| {
        next[size.min(2)] += size.max(1);
        next[size.min(2)] - size.max(1)
    };
    let places = Vec::from_iter(sizes.iter().map(place));
    for ((read, &size), &place) in reads.iter().zip(&sizes).zip(&places) {
        let values = values(read);
        for (number, row) in blocks.rows().enumerate().take(if size == 0 { 1 } else { usize::MAX }) {
            let lanes = entries[place + number * pitch..][..size.max(1)].iter_mut();
            lanes.zip(row).for_each(|(entry, trip)| *entry = values[read.at(trip)]);
        }
    }
    let packed = |(size, place): (usize, usize)| PackedRead {
        first: first + place,
        spread: if size > 1 { Spread::Consecutive } else { Spread::Same },
        pitch: (size > 0).then_some(pitch),
    };
    sizes.into_iter().zip(places).map(packed).collect()
}
