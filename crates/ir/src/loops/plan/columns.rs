//! Looks at each operand over all the lanes of a loop, and writes the table that reaches them.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use dualtape_core::Float;
use dualtape_core::table::{Binary, Unary};
use rustc_hash::{FxHashMap, FxHasher};

use super::blocks::{Blocks, cut, steps};
use super::tasks::{Target, split};
use super::{INPUT, LARGEST_AREA, Lanes, Planner};
use crate::graph::Width;
use crate::loops::body::{Adding, Body, Column, WINDOW, Wiring};
use crate::loops::find::Template;
use crate::loops::run::Aligned;
use crate::loops::{Area, Base, Gathering, Loop};
use crate::native::{Access, Spread, Walk};
use crate::trace::{CONSTANT, Code};

/// Up to this many columns each have a base of their own, so that the steps of a simulation share their code.
const MOST_BASES: usize = 48;

/// A distinct operand. Its index is that of its cells: the place that each lane reads.
#[derive(Clone, Copy)]
enum Kind {
    Literal(u64),
    Constants { is_uniform: bool },
    Variables { area: Area, is_uniform: bool, has_adjoint: bool },
}

/// Collects the words of the rows, each distinct list once, and the bases.
struct Table<'a> {
    blocks: &'a Blocks,
    words: usize,
    lists: FxHashMap<Vec<i32>, u32>,
    bases: Vec<Base>,
    shared_bases: Option<FxHashMap<(Area, Option<u32>), usize>>,
}

impl Table<'_> {
    /// The word that has one number for each row, or the first of those that have one for each lane.
    fn word(&mut self, list: Vec<i32>) -> u32 {
        let per_row = list.len() / self.blocks.rows.len();
        *self.lists.entry(list).or_insert_with(|| {
            self.words += per_row;
            (self.words - per_row) as u32
        })
    }

    fn word_of(&mut self, cells: &[u32], spread: Spread) -> u32 {
        let (Blocks { rows, lanes, .. }, from_first) =
            (self.blocks, |lane: usize| cells[lane] as i32 - cells[0] as i32);
        self.word(match spread {
            Spread::Listed => {
                let mut list = Vec::with_capacity(rows.len() * lanes);
                rows.iter().for_each(|row| {
                    list.extend((0..*lanes).map(|at| from_first((row.start + at).min(row.end - 1))))
                });
                list
            }
            _ => rows.iter().map(|row| from_first(row.start)).collect(),
        })
    }

    fn access(&mut self, area: Area, first: usize, word: Option<u32>, spread: Spread) -> Access {
        let next = self.bases.len();
        let base =
            self.shared_bases.as_mut().map_or(next, |shared| *shared.entry((area, word)).or_insert(next));
        if base == next {
            self.bases.push(Base { area, start: first, private: None });
        }
        Access { pointer: base as u32, word, offset: first as i32 - self.bases[base].start as i32, spread }
    }

    fn entries(&self) -> Vec<i32> {
        let (rows, words) = (self.blocks.rows.len(), self.words.max(1));
        let mut entries = vec![0; rows * words];
        entries
            .iter_mut()
            .step_by(words)
            .zip(&self.blocks.rows)
            .for_each(|(count, row)| *count = row.len() as i32);
        for (list, &word) in &self.lists {
            for (row, numbers) in entries.chunks_exact_mut(words).zip(list.chunks_exact(list.len() / rows)) {
                row[word as usize..].iter_mut().zip(numbers).for_each(|(entry, &number)| *entry = number);
            }
        }
        entries
    }
}

fn bounds(cells: &[u32]) -> Range<usize> {
    let (low, high) = cells.iter().fold((u32::MAX, 0), |(low, high), &cell| (low.min(cell), high.max(cell)));
    low as usize..high as usize + 1
}

/// The stride of cells that go over the same few entries again and again, and are not consecutive.
fn reused_stride(cells: &[u32], is_first: &[bool]) -> Option<isize> {
    let strides = || cells.windows(2).map(|pair| pair[1] as i32 - pair[0] as i32);
    let [same, next] = steps(cells, is_first);
    (2 * (same + next) < cells.len()).then_some(())?;
    let vote = |(leader, lead): (i32, u32), stride| match lead {
        0 => (stride, 1),
        _ => (leader, if stride == leader { lead + 1 } else { lead - 1 }),
    };
    let (stride, _) = strides().fold((0, 0), vote);
    let (size, entries) = (stride.unsigned_abs(), bounds(cells));
    let is_worth_it = !matches!(stride, 0 | 1)
        && 3 * entries.len().div_ceil(size as usize) <= cells.len()
        && 2 * strides().filter(|&other| other == stride).count() >= cells.len()
        && cells.iter().all(|&cell| (cell - entries.start as u32).is_multiple_of(size));
    is_worth_it.then_some(stride as isize)
}

impl<F: Float> Planner<'_, F> {
    fn constant(&self, cell: u32) -> u64 {
        self.trace.constants[(cell - CONSTANT) as usize].to_bits()
    }

    /// About the cycles that the arithmetic of one block takes.
    fn work(&self, template: &Template) -> usize {
        let cycles = |code: Code| match code {
            Code::Unary(function) => match self.functions[usize::from(function)] {
                Unary::Neg | Unary::Abs | Unary::Powi(_) => 1,
                Unary::Sqrt | Unary::Recip => 8,
                _ => 25,
            },
            Code::Binary(Binary::Div) => 8,
            _ => 1,
        };
        template.instructions.iter().map(|instruction| cycles(instruction.code)).sum()
    }

    /// The cells of each slot, and then those of the sum of each term, one after the other.
    fn read_cells(&mut self, template: &Template, starts: &[u32]) -> Vec<u32> {
        let (mut cells, count) = (std::mem::take(&mut self.cells), starts.len());
        cells.resize((template.slots.len() + template.terms.len()) * count, 0);
        // Sixteen lanes at a time fill whole cache lines of each column.
        for (tile, starts) in starts.chunks(16).enumerate() {
            let mut columns = cells.chunks_exact_mut(count).map(|column| &mut column[16 * tile..]);
            let operand = |start: u32, at: u32, side: u8| {
                self.trace.instructions[(start + at) as usize].operands[usize::from(side)]
            };
            for (&(at, side), column) in template.slots.iter().zip(&mut columns) {
                column
                    .iter_mut()
                    .zip(starts)
                    .for_each(|(cell, &start)| *cell = self.place(operand(start, at, side)));
            }
            for (&at, column) in template.terms.iter().zip(columns) {
                let sums = self.out.parameters as u32;
                column
                    .iter_mut()
                    .zip(starts)
                    .for_each(|(cell, &start)| *cell = sums + (operand(start, at, 1) - CONSTANT));
            }
        }
        cells
    }

    /// The distinct columns with the index of their cells, and which of them each list of cells is.
    fn distinct(&mut self, lanes: &Lanes, cells: &mut [u32], slots: usize) -> (Vec<(usize, Kind)>, Vec<u32>) {
        let count = lanes.starts.len();
        let (mut kinds, mut names) = (Vec::new(), Vec::new());
        let mut by_hash = FxHashMap::<u64, u32>::default();
        let earlier_literals = self.literals[lanes.template as usize].take();
        let mut literals = vec![None; slots];
        for (index, column) in cells.chunks_exact(count).enumerate() {
            let is_constant = column.iter().fold(CONSTANT, |all, cell| all & cell) != 0;
            let content = |&cell: &u32| if is_constant { self.constant(cell) } else { cell.into() };
            let is_uniform = column.iter().all(|cell| content(cell) == content(&column[0]));
            let literal = (is_constant && is_uniform).then(|| content(&column[0]));
            // A constant that changes from one step of a simulation to the next must not be in the code.
            let literal =
                literal.filter(|_| earlier_literals.as_ref().is_none_or(|earlier| earlier[index] == literal));
            literals.get_mut(index).into_iter().for_each(|known| *known = literal);
            let mut hasher = FxHasher::default();
            (index < slots, is_constant, literal).hash(&mut hasher);
            let sample = column.iter().step_by(count.div_ceil(64));
            sample.for_each(|cell| hasher.write_u64(content(cell)));
            let is_same = |&name: &u32| {
                let (other, kind): (usize, Kind) = kinds[name as usize];
                let mut pairs = cells[other * count..].iter().zip(column);
                (other < slots, matches!(kind, Kind::Variables { .. })) == (index < slots, !is_constant)
                    && pairs.all(|(a, b)| content(a) == content(b))
            };
            names.push(by_hash.get(&hasher.finish()).copied().filter(is_same).unwrap_or_else(|| {
                by_hash.insert(hasher.finish(), kinds.len() as u32);
                let variables = Kind::Variables { area: Area::Arena, is_uniform, has_adjoint: index < slots };
                let other = if is_constant { Kind::Constants { is_uniform } } else { variables };
                kinds.push((index, literal.map_or(other, Kind::Literal)));
                kinds.len() as u32 - 1
            }));
        }
        self.literals[lanes.template as usize] = Some(literals);
        (kinds, names)
    }

    /// Brings the cells of a column of variables into one area, and returns that.
    fn settle(&mut self, cells: &mut [u32]) -> Area {
        let (all, any) = cells.iter().fold((!0, 0), |(all, any), cell| (all & cell, any | cell));
        if all & INPUT != 0 && any < CONSTANT {
            cells.iter_mut().for_each(|cell| *cell -= INPUT);
            return Area::Input;
        }
        if any >= INPUT {
            cells.iter_mut().filter(|cell| **cell >= INPUT).for_each(|cell| *cell = self.in_arena(*cell));
        }
        Area::Arena
    }

    /// Points the cells at a consecutive copy of their entries.
    fn gather(&mut self, cells: &mut [u32], area: Area, stride: isize, of_seeds: bool) -> Option<Gathering> {
        let (entries, size) = (bounds(cells), stride.unsigned_abs());
        let origin = if stride > 0 { entries.start } else { entries.end - 1 };
        let wanted = Gathering { area, origin, stride, len: entries.len().div_ceil(size), copy: 0, of_seeds };
        let copy = if area == Area::Input { self.gather_input(wanted) } else { self.allocate(wanted.len) };
        cells.iter_mut().for_each(|cell| *cell = copy as u32 + cell.abs_diff(origin as u32) / size as u32);
        (area != Area::Input).then_some(Gathering { copy, ..wanted })
    }

    /// Lays the constants out row by row, and returns the access to each column of them.
    fn lay_out(&self, table: &mut Table, columns: &[(&[u32], bool)]) -> Option<(Aligned<F>, Vec<Access>)> {
        let Blocks { rows, lanes, .. } = table.blocks;
        let is_same_in =
            |cells: &[u32]| cells.iter().all(|&cell| self.constant(cell) == self.constant(cells[0]));
        // The entries that a column takes in each row.
        let size = |&(cells, is_uniform): &(&[u32], bool)| match is_uniform {
            true => 0,
            false if rows.iter().all(|row| is_same_in(&cells[row.clone()])) => 1,
            false => *lanes,
        };
        let sizes: Vec<usize> = columns.iter().map(size).collect();
        let vectors = sizes.iter().filter(|&&size| size > 1).count() * lanes;
        let pitch = sizes.iter().sum::<usize>().next_multiple_of(if vectors > 0 { *lanes } else { 1 });
        let len = Some(pitch * rows.len() + columns.len()).filter(|&len| len < LARGEST_AREA)?;
        let mut data = Aligned::zeros(len).ok()?;
        let word = (pitch > 0).then(|| table.word((0..rows.len()).map(|row| (row * pitch) as i32).collect()));
        let (mut next, mut accesses) = ([pitch * rows.len(), vectors, 0], Vec::new());
        for (&(cells, _), size) in columns.iter().zip(sizes) {
            let first = next[size.min(2)];
            next[size.min(2)] += size.max(1);
            for (index, row) in rows.iter().enumerate().take(if size == 0 { 1 } else { rows.len() }) {
                let entries = data[first + index * pitch..][..size.max(1)].iter_mut();
                entries
                    .zip(&cells[row.clone()])
                    .for_each(|(entry, &cell)| *entry = F::literal(f64::from_bits(self.constant(cell))));
            }
            let spread = if size > 1 { Spread::Consecutive } else { Spread::Same };
            accesses.push(table.access(Area::Data, first, word.filter(|_| size > 0), spread));
        }
        Some((data, accesses))
    }

    /// Adds the loop, and returns the rows of each of its groups.
    pub(super) fn make_loop(&mut self, lanes: &Lanes) -> Option<Vec<Range<usize>>> {
        let (template, count) = (self.templates[lanes.template as usize].clone(), lanes.starts.len());
        let (slots, mut cells) = (template.slots.len(), self.read_cells(&template, lanes.starts));
        let (mut kinds, mut names) = self.distinct(lanes, &mut cells, slots);
        let (mut is_first, mut gatherings) = (vec![false; count], Vec::new());
        lanes.groups.iter().for_each(|&lane| is_first[lane] = true);
        for (index, kind) in &mut kinds {
            let Kind::Variables { area, is_uniform, has_adjoint } = kind else { continue };
            let cells = &mut cells[*index * count..][..count];
            *area = self.settle(cells);
            *has_adjoint &=
                *area == Area::Input || cells.iter().any(|&cell| cell as usize >= self.out.parameters);
            let may_copy = !*is_uniform && (lanes.is_large || *area == Area::Input);
            if let Some(stride) = may_copy.then(|| reused_stride(cells, &is_first)).flatten() {
                gatherings.extend(self.gather(cells, *area, stride, *index >= slots));
                *area = Area::Arena;
            }
        }
        let of = |index: usize| &cells[index * count..][..count];
        let varying =
            kinds.iter().filter(|(_, kind)| matches!(kind, Kind::Variables { is_uniform: false, .. }));
        let varying: Vec<&[u32]> = varying.map(|&(index, _)| of(index)).collect();
        let blocks = cut(&varying, &is_first, self.work(&template), self.lanes);
        let shares = kinds.len() + template.results.len() + template.terms.len() > MOST_BASES;
        let (lists, bases, shared_bases) =
            (FxHashMap::default(), Vec::new(), shares.then(FxHashMap::default));
        let mut table =
            Table { blocks: &blocks, words: usize::from(blocks.lanes > 1), lists, bases, shared_bases };

        let constants = kinds.iter().filter_map(|&(index, kind)| match kind {
            Kind::Constants { is_uniform } => Some((of(index), is_uniform)),
            _ => None,
        });
        let (data, constants) = self.lay_out(&mut table, &constants.collect::<Vec<_>>())?;
        let (mut constants, mut spreads, mut targets) =
            (constants.into_iter(), blocks.spreads.iter(), Vec::new());
        // The consecutive columns that are added to, by where their middle lane is.
        let mut neighbours = Vec::new();
        let column = |(name, &(index, kind)): (usize, &(usize, Kind))| match kind {
            Kind::Literal(bits) => Column::Literal(bits),
            Kind::Constants { .. } => Column::Constants(constants.next().expect("one for each")),
            Kind::Variables { area, is_uniform, has_adjoint } => {
                let (cells, spread) = (of(index), if is_uniform { None } else { spreads.next().copied() });
                let word = spread.map(|spread| table.word_of(cells, spread));
                let access = table.access(area, cells[0] as usize, word, spread.unwrap_or(Spread::Same));
                if !has_adjoint {
                    return Column::Variables(access, Adding::Never);
                }
                let is_total = is_uniform && blocks.lanes > 1;
                if lanes.is_large {
                    let (base, is_distinct) =
                        ((!is_total).then_some(access.pointer as usize), cells.is_sorted_by(|a, b| a < b));
                    targets.push(Target { area, entries: bounds(cells), base, is_distinct });
                    let middle =
                        blocks.rows[blocks.rows.len() / 2..].iter().take(8).max_by_key(|row| row.len());
                    let middle = middle.filter(|_| spread == Some(Spread::Consecutive));
                    neighbours.extend(middle.map(|row| (area, cells[row.start] as usize, name)));
                }
                Column::Variables(access, if is_total { Adding::Totalled } else { Adding::Directly })
            }
        };
        let mut columns: Vec<Column> = kinds.iter().enumerate().map(column).collect();
        // The additions of a running sum wait on each other for longer than one overlap stalls.
        let hides_stalls = lanes.running_sum.is_some() && neighbours.len() <= 2;
        if let (true, &[a, b]) = (hides_stalls, &neighbours[..])
            && let Column::Variables(_, adding @ Adding::Directly) = &mut columns[a.min(b).2]
        {
            *adding = Adding::Last;
        }
        let window_word =
            (!hides_stalls && defer_overlaps(&mut columns, neighbours, blocks.lanes)).then(|| {
                table.word((0..blocks.rows.len()).map(|row| (row % WINDOW * blocks.lanes) as i32).collect())
            });

        let lane_word = table.word(blocks.rows.iter().map(|row| row.start as i32).collect());
        let mut written = |first: usize, column: usize| {
            table.access(Area::Arena, first + column * lanes.pitch, Some(lane_word), Spread::Consecutive)
        };
        let results = (0..template.results.len()).map(|column| written(lanes.results, column)).collect();
        let term = |(column, sum): (usize, u32)| match columns[sum as usize] {
            Column::Variables(sum, _) => [written(lanes.terms, column), sum],
            _ => unreachable!("a sum is a variable"),
        };
        let terms = names.split_off(slots).into_iter().enumerate().map(term).collect();
        let running_sum =
            lanes.running_sum.map(|(term, sum)| (term, table.access(Area::Arena, sum, None, Spread::Same)));
        let ragged = blocks.rows.iter().any(|row| row.len() < blocks.lanes);
        let walk = Walk { lanes: blocks.lanes, words: table.words, backward: !lanes.is_large, ragged };
        let wiring = Wiring { walk, columns, slots: names, results, terms, running_sum, window_word };
        let body = *self.bodies.entry((lanes.template, wiring)).or_insert_with_key(|(_, wiring)| {
            self.out.bodies.push(Body::new(
                template.clone(),
                self.functions.clone(),
                wiring.clone(),
                Width::of::<F>(),
            ));
            self.out.bodies.len() - 1
        });
        let (entries, mut bases) = (table.entries(), table.bases);
        let table = self.tables.get(&entries[..]).cloned().unwrap_or_else(|| {
            let table = Arc::<[i32]>::from(entries);
            self.tables.insert(table.clone());
            table
        });
        let tasks = if lanes.is_large { split(blocks.cost, targets, &mut bases) } else { [1, 1] };
        let spent = lanes.results
            ..lanes.results + if lanes.is_large { template.results.len() * lanes.pitch } else { 0 };
        let running_sum = lanes.running_sum.map(|(term, sum)| {
            let first = lanes.terms + term * lanes.pitch;
            (first..first + count, sum)
        });
        self.out.loops.push(Loop {
            body,
            table,
            data,
            bases,
            gatherings,
            spent,
            running_sum,
            copies: count,
            tasks,
        });
        self.cells = cells;
        let firsts =
            blocks.rows.iter().enumerate().filter(|(_, row)| is_first[row.start]).map(|(index, _)| index);
        let bounds: Vec<usize> = firsts.chain([blocks.rows.len()]).collect();
        Some(bounds.windows(2).map(|pair| pair[0]..pair[1]).collect())
    }
}

/// Defers the additions to vectors that overlap an earlier one, and says whether there are any.
fn defer_overlaps(columns: &mut [Column], mut neighbours: Vec<(Area, usize, usize)>, lanes: usize) -> bool {
    /// More windows than this would not stay in the cache.
    const MOST: usize = 8;
    neighbours.sort_unstable();
    let (mut direct, mut deferred) = (None, 0);
    for (area, place, name) in neighbours {
        match (direct, &mut columns[name]) {
            (Some((same, at)), Column::Variables(_, adding))
                if same == area && (1..2 * lanes).contains(&(place - at)) && deferred < MOST =>
            {
                (*adding, deferred) = (Adding::Deferred, deferred + 1);
            }
            _ => direct = Some((area, place)),
        }
    }
    deferred > 0
}
