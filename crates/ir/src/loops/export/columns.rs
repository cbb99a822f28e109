//! Describes what each copy of a task reads and writes, by as few and as regular arguments as it can.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::fold::{Numbers, call_sites, fold};
use super::{Action, Area, Column, Place, Task};
use crate::export::code::Tables;
use crate::export::index::Index;

/// An argument of each copy: its first number, plus, if there is a list, the entry of that at its second.
pub(super) struct Argument {
    pub(super) numbers: Vec<Vec<u32>>,
    list: Option<usize>,
}

impl Argument {
    /// Its value, from the next of the numbers of a call.
    pub(super) fn value(&self, numbers: &mut impl Iterator<Item = Index>) -> Index {
        let mut next = || numbers.next().expect("a call has the numbers of each argument");
        let base = next();
        self.list.map_or(base.clone(), |list| base + Index::listed(list, next()))
    }
}

/// Whether loops can give these numbers in fewer lines than a table would take.
fn is_regular(numbers: &[&[u32]]) -> bool {
    let len = numbers[0].len();
    let calls = (0..len).map(|copy| (0, numbers.iter().map(|it| i64::from(it[copy])).collect::<Numbers>()));
    call_sites(&fold(calls)) <= (8 + len / 64).min(64)
}

/// Each distinct part of `values` once, and the position of every value among those.
fn pooled<T: Copy + Eq + std::hash::Hash>(values: &[T], parts: &[Range<usize>]) -> (Vec<T>, Vec<u32>) {
    let (mut pool, mut positions, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
    for part in parts {
        let start = *known.entry(&values[part.clone()]).or_insert_with_key(|part| {
            pool.extend_from_slice(part);
            pool.len() - part.len()
        });
        positions.extend((start as u32..).take(part.len()));
    }
    (pool, positions)
}

/// Collects the columns of one task.
pub(super) struct Columns<'a> {
    tables: &'a mut Tables,
    /// The copies of each of its turns.
    turns: &'a [Range<usize>],
    pub(super) columns: Vec<Column>,
    /// The position of each column that is read.
    read: FxHashMap<Column, usize>,
    constants: FxHashMap<Vec<u64>, Column>,
    /// The position of each argument.
    arguments: FxHashMap<Vec<u32>, usize>,
}

impl<'a> Columns<'a> {
    pub(super) fn new(tables: &'a mut Tables, turns: &'a [Range<usize>]) -> Self {
        let (columns, read, constants, arguments) = Default::default();
        Self { tables, turns, columns, read, constants, arguments }
    }

    /// Numbers that differ from others by a constant share their argument.
    pub(super) fn place(&mut self, mut numbers: Vec<u32>) -> Place {
        let (offset, next) = (numbers.iter().copied().min().unwrap_or(0), self.arguments.len());
        numbers.iter_mut().for_each(|number| *number -= offset);
        let varies = numbers.iter().any(|&number| number != 0);
        Place {
            offset: offset as usize,
            argument: varies.then(|| *self.arguments.entry(numbers).or_insert(next)),
        }
    }

    /// The position of a column that is read. In the data, a cell is the bits of a constant.
    pub(super) fn read(&mut self, area: Area, cells: Vec<u64>) -> usize {
        let column = match area {
            Area::Data => self.constants(cells),
            _ => Column::Cells(area, self.place(cells.into_iter().map(|cell| cell as u32).collect())),
        };
        *self.read.entry(column).or_insert_with(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    pub(super) fn write(&mut self, area: Area, cells: Vec<u32>) -> usize {
        let place = self.place(cells);
        self.columns.push(Column::Cells(area, place));
        self.columns.len() - 1
    }

    /// Constants that come again and again, as in each row or each step of time, are kept once.
    fn constants(&mut self, values: Vec<u64>) -> Column {
        if values.iter().all(|&value| value == values[0]) {
            return Column::Literal(values[0]);
        }
        if let Some(&known) = self.constants.get(&values) {
            return known;
        }
        let singly: Vec<Range<usize>> = (0..values.len()).map(|copy| copy..copy + 1).collect();
        let mut choices = [&singly[..], self.turns].into_iter().map(|parts| pooled(&values, parts));
        let (pool, positions) = choices
            .find(|(pool, positions)| 2 * pool.len() <= values.len() && is_regular(&[positions]))
            .unwrap_or_else(|| (values.clone(), (0..values.len() as u32).collect()));
        let column =
            Column::Cells(Area::Data, Place { offset: self.tables.data.len(), ..self.place(positions) });
        self.tables.data.extend(pool);
        self.constants.insert(values, column);
        column
    }

    pub(super) fn into_task(mut self, action: Action) -> Task {
        let mut arguments: Vec<(Vec<u32>, usize)> = self.arguments.drain().collect();
        arguments.sort_unstable_by_key(|&(_, position)| position);
        let arguments = arguments.into_iter().map(|(numbers, _)| self.argument(numbers)).collect();
        Task { action, columns: self.columns, arguments }
    }

    /// Irregular numbers go in a list. The turns of a simulation on a mesh share one, each from its own base.
    fn argument(&mut self, numbers: Vec<u32>) -> Argument {
        if is_regular(&[&numbers]) {
            return Argument { numbers: vec![numbers], list: None };
        }
        let mut bases = Vec::with_capacity(numbers.len());
        for turn in self.turns {
            bases.resize(turn.end, numbers[turn.clone()].iter().copied().min().unwrap_or(0));
        }
        let offsets: Vec<u32> = numbers.iter().zip(&bases).map(|(number, base)| number - base).collect();
        let (mut list, mut positions) = pooled(&offsets, self.turns);
        if !is_regular(&[&bases, &positions]) {
            (bases, positions, list) = (vec![0; numbers.len()], (0..numbers.len() as u32).collect(), numbers);
        }
        Argument { numbers: vec![bases, positions], list: Some(self.tables.list(list)) }
    }
}
