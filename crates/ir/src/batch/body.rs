//! The body of a batch as a loop over the rows of the caller's tables.

use std::sync::OnceLock;

use dualtape_core::spare::Spare;
use dualtape_core::table::Binary;
use dualtape_core::{Error, Float, limits};
use ndarray::Axis;

use super::rows::Part;
use super::totals::Totals;
use crate::graph::{Buffer, Builder, Graph, Op, Test, fuse, schedule};
use crate::native::{Access, Effect, Generator, NOT_FINITE, Routine, Spread, Walk};
use crate::native::{PORTABLE_LANES, Runnable};

/// The points, the data, the seeds, the values and the first derivatives.
const TABLES: usize = 5;

/// What a load or a store reaches.
#[derive(Clone, Copy)]
enum Port {
    /// A table and a column of it.
    Column(usize, usize),
    Hoisted(u32),
    Total(u32),
    /// How many guards fail in each row.
    Failures,
}

pub(super) struct RowBody {
    graph: Graph,
    loads: Vec<Port>,
    stores: Vec<Port>,
    pub(super) totals: Totals,
    is_sieve: bool,
    generator: Generator,
    /// One for each set of the tables whose chosen rows are not consecutive in memory.
    runnables: [OnceLock<Runnable>; 1 << TABLES],
}

/// A graph that stores the number of guards that fail, in place of the guards.
fn counting_failures(graph: &Graph) -> Graph {
    let (mut built, mut names) = (Builder::like(graph), Vec::new());
    let [mut failures, one] = [0.0, 1.0].map(|value| built.constant(value));
    for id in graph.ids() {
        let op = graph.op(id).map(|operand| names[operand as usize]);
        let Op::Guard(test, answer, a, b) = op else {
            names.push(built.add(op));
            continue;
        };
        let holds = match test {
            Test::Less => built.binary(Binary::Less, a, b),
            Test::LessOrEqual => built.binary(Binary::LessEqual, a, b),
            Test::Equal => built.binary(Binary::Equal, a, b),
            // A NaN fails this, and its row is left to the tape.
            Test::SameBits => {
                let signs = [a, b].map(|value| built.binary(Binary::Copysign, one, value));
                let [values, signs] = [[a, b], signs].map(|[a, b]| built.binary(Binary::Equal, a, b));
                built.binary(Binary::Mul, values, signs)
            }
        };
        let fails = if answer { built.binary(Binary::Sub, one, holds) } else { holds };
        failures = built.binary(Binary::Add, failures, fails);
        names.push(failures);
    }
    built.add(Op::Store(Buffer::Value.at(0), failures));
    built.graph
}

impl RowBody {
    /// A graph with guards has no stores, and is a sieve.
    pub(super) fn new(graph: Graph, totals: Totals, sums_values: bool, generator: Generator) -> Self {
        let is_sieve = graph.ops.iter().any(|op| matches!(op, Op::Guard(..)));
        let mut graph = if is_sieve { counting_failures(&graph) } else { graph };
        if graph.relaxed {
            graph.watch(|buffer| buffer == Buffer::First);
        }
        let (mut graph, mut loads, mut stores) = (fuse(&schedule(&graph)), Vec::new(), Vec::new());
        for op in &mut graph.ops {
            let is_load = matches!(op, Op::Load(_));
            let (Op::Load(place) | Op::Store(place, _)) = op else { continue };
            let column = |table: usize| Port::Column(table, place.index as usize);
            let (ports, port) = match place.buffer {
                Buffer::Input => (&mut loads, column(0)),
                Buffer::Data => (&mut loads, column(1)),
                Buffer::Seed => (&mut loads, column(2)),
                Buffer::Shared => (&mut loads, Port::Hoisted(place.index)),
                _ if is_load => (&mut loads, Port::Total(place.index)),
                _ if is_sieve => (&mut stores, Port::Failures),
                Buffer::Value if !sums_values => (&mut stores, column(3)),
                Buffer::First => (&mut stores, column(4)),
                _ => (&mut stores, Port::Total(place.index)),
            };
            place.index = ports.len() as u32;
            ports.push(port);
        }
        Self { graph, loads, stores, totals, is_sieve, generator, runnables: Default::default() }
    }

    pub(super) fn operations(&self) -> usize {
        self.graph.operations()
    }

    pub(super) fn refusal(&self) -> Option<&str> {
        self.runnables.iter().filter_map(OnceLock::get).find_map(Runnable::refusal)
    }

    fn lanes(&self) -> usize {
        self.generator.map_or(PORTABLE_LANES, |backend| backend.lanes(self.graph.width))
    }

    /// A row of the loop's table has its count, its first lane, and then the words of each of the caller's tables.
    /// The pointers are the scratch, the hoisted values, the totals, the failures, and one for each port.
    fn runnable(&self, is_listed: [bool; TABLES]) -> &Runnable {
        let index = is_listed.into_iter().fold(0, |index, is_listed| 2 * index + usize::from(is_listed));
        self.runnables[index].get_or_init(|| {
            let (lanes, mut pointers) = (self.lanes(), 4..);
            let word = |table: usize| {
                2 + is_listed[..table].iter().map(|&it| if it { lanes } else { 1 }).sum::<usize>()
            };
            let mut access = |port: Port| {
                let (pointer, word, offset, spread) = match (port, pointers.next().expect("it is endless")) {
                    (Port::Column(table, _), pointer) if is_listed[table] => {
                        (pointer, Some(word(table)), 0, Spread::Listed)
                    }
                    (Port::Column(table, _), pointer) => (pointer, Some(word(table)), 0, Spread::Consecutive),
                    (Port::Hoisted(index), _) => (1, None, index as usize, Spread::Same),
                    (Port::Total(index), _) => (2, None, index as usize * lanes, Spread::Consecutive),
                    (Port::Failures, _) => (3, Some(1), 0, Spread::Consecutive),
                };
                Access { pointer, word: word.map(|word| word as u32), offset: offset as i32, spread }
            };
            let loads = self.loads.iter().map(|&port| access(port)).collect();
            let effect = |port: Port| if matches!(port, Port::Total(_)) { Effect::Add } else { Effect::Set };
            let stores = self.stores.iter().map(|&port| (access(port), effect(port))).collect();
            let walk = Walk { lanes, words: word(TABLES), backward: false, marker: Some(0), has_runs: false };
            Runnable::new(
                Routine {
                    shortcuts: Vec::new(),
                    graph: self.graph.clone(),
                    fork: None,
                    loads,
                    stores,
                    earlier_terms: Vec::new(),
                    carries: Vec::new(),
                    walk,
                    strict: self.is_sieve,
                },
                self.generator,
            )
        })
    }

    /// Runs the chosen rows, whose tables have the widths that the graph was made for. It marks the stale ones
    /// or leaves the totals, and notes whether all that it watched was finite.
    pub(super) fn run<F: Float>(&self, part: Part<F>, hoisted: &[F]) -> Result<(), Error> {
        let Part { chunk, inputs, mut outputs } = part;
        let (rows, lanes) = (&chunk.chosen, self.lanes());
        chunk.totals.clear();
        chunk.totals.resize(self.totals.len(), F::zero());
        chunk.finite = true;
        let (Some(&first), Some(&last)) = (rows.first(), rows.last()) else { return Ok(()) };
        let [x, data, seeds] = inputs.map(|table| table.insert_axis(Axis(1)).raw_view());
        let [values, slopes] = outputs.each_mut().map(|table| table.raw_view_mut().raw_view());
        let tables = [x, data, seeds, values, slopes];
        let strides = tables.each_ref().map(|table| if table.is_empty() { 1 } else { table.strides()[0] });
        if strides.iter().any(|stride| i32::try_from(stride.saturating_mul(last as isize)).is_err()) {
            return Err(Error::new(dualtape_core::ErrorKind::Limit, "compile", "the rows are too far apart"));
        }
        let has_gaps = (last - first) as usize >= rows.len();
        let is_listed = [0, 1, 2, 3, 4].map(|it| !tables[it].is_empty() && (has_gaps || strides[it] != 1));
        let runnable = self.runnable(is_listed);

        let (mut table, mut memory, mut pointers) =
            (Spare::<Vec<i32>>::take(), Spare::<Vec<F>>::take(), Spare::<Vec<usize>>::take());
        table.clear();
        for (block, start) in rows.chunks(lanes).zip((0..).step_by(lanes)) {
            table.extend([block.len() as i32, start]);
            for (is_listed, stride) in is_listed.into_iter().zip(strides) {
                let word = |lane: usize| (block[lane.min(block.len() - 1)] as isize * stride) as i32;
                table.extend((0..if is_listed { lanes } else { 1 }).map(word));
            }
        }
        let (totals, failures) =
            (self.totals.len() * lanes, if self.is_sieve { rows.len().next_multiple_of(lanes) } else { 0 });
        let len = totals + failures + runnable.scratch() + 16;
        if memory.len() < len {
            limits::reserve("compile", &mut memory, len)?;
            memory.resize(len, F::zero());
        }
        let start = memory.as_ptr().align_offset(64).min(16);
        let own = &mut memory[start..];
        own[..totals].fill(F::zero());
        let column = |&port: &Port| {
            let Port::Column(table, column) = port else { return std::ptr::null() };
            let (table, width) = (&tables[table], tables[table].len_of(Axis(2)));
            let [row, column] = [column / width, column % width].map(|index| index as isize);
            table.as_ptr().wrapping_offset(row * table.strides()[1] + column * table.strides()[2])
        };
        let at = own.as_mut_ptr().cast_const();
        let fixed = [at.wrapping_add(totals + failures), hoisted.as_ptr(), at, at.wrapping_add(totals)];
        pointers.clear();
        pointers.extend(
            fixed
                .into_iter()
                .chain(self.loads.iter().chain(&self.stores).map(column))
                .map(|it| it.expose_provenance()),
        );
        // SAFETY: each column is within the widths that the caller checked, and each word is the offset of a row
        // of this part, which no other task has. The hoisted values are those that `split` counted.
        chunk.finite = unsafe { runnable.run::<F>(&pointers, &table) } & NOT_FINITE == 0;
        let (totals, rest) = own.split_at(totals);
        for (index, parts) in totals.chunks_exact(lanes).enumerate() {
            self.totals.add(&mut chunk.totals, index, parts);
        }
        rows.iter()
            .zip(&rest[..failures])
            .for_each(|(&row, &failures)| chunk.stale[row as usize] |= failures != F::zero());
        Ok(())
    }
}
