//! Rows that hold searches, long loops or tables. A block of them is one function, which is compiled as any other, so
//! that their loops run side by side in the regions of `flow`.

use std::sync::Arc;

use dualtape_core::limits;
use dualtape_core::spare::Spare;
use dualtape_ir::plumbing::{Block, Derived, Lens, Memory, Pass, Progress, Tables, Tuning, Verdict};
use ndarray::ArrayView1;

use crate::compiled::Traced;
use crate::compiled::closure::Closure;
use crate::compiled::mode::{Call, Mode};
use crate::compiled::source::Source;
use crate::{Error, Float};

/// How the derivative of a block gives that of its rows.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// It is the one that the call asks for, if any.
    Direct,
    /// The rows' Jacobians, with a pass for each input.
    ByColumns,
    /// The same with a pass for each output. Each lane has its own copy of the shared inputs.
    ByRows,
}

impl Way {
    /// Those of each shared input in a block.
    fn copies(self, lanes: usize) -> usize {
        if self == Self::ByRows { lanes } else { 1 }
    }
}

pub(super) struct RowRegion {
    pub(super) derived: Derived,
    pub(super) lanes: usize,
    mode: Mode,
    way: Way,
    /// Those of one row.
    lens: Lens,
}

/// Few rows get a narrow block, since idle lanes cost as much as the others.
fn lanes_for<F>(tables: &Tables<'_, F>) -> usize {
    const FEWEST: usize = 16;
    let most = Tuning::current().most_lanes;
    if tables.inputs[0].nrows() <= 2 * FEWEST { FEWEST.min(most) } else { most }
}

/// The entries of one lane, from a buffer in which those of each column lie together.
fn lane_of<T: Copy>(buffer: &[T], lane: usize, lanes: usize) -> Vec<T> {
    buffer.iter().skip(lane).step_by(lanes).copied().collect()
}

fn in_each_lane<T: Copy>(entries: &[T], lanes: usize) -> impl Iterator<Item = T> {
    entries.iter().flat_map(move |&entry| std::iter::repeat_n(entry, lanes))
}

/// The closure of a block. Its point is those of the rows, and then `copies` of each shared input.
fn side_by_side<'f, F: Float>(
    row: Arc<Closure<'f, F>>,
    own: usize,
    lanes: usize,
    copies: usize,
) -> Arc<Closure<'f, F>> {
    Arc::new(move |x, [_, data]| {
        let (points, shared) = x.split_at(own * lanes);
        let of_lane = |lane: usize| {
            let shared = lane_of(shared, lane % copies, copies);
            row(lane_of(points, lane, lanes).into(), [&shared, &lane_of(data, lane, lanes)])
        };
        let rows: Vec<Vec<Traced<F>>> = (0..lanes).map(of_lane).collect::<Result<_, _>>()?;
        let columns = 0..rows.iter().map(Vec::len).min().unwrap_or(0);
        Ok(columns.flat_map(|column| rows.iter().map(move |row| row[column])).collect())
    })
}

impl RowRegion {
    /// `None` if the rows turn out to need no region, or cannot have one.
    pub(super) fn new<F: Float>(
        source: &mut Source<'_, F>,
        call: &Call,
        [x, shared, data, _]: [&[F]; 4],
        tables: &Tables<'_, F>,
    ) -> Result<Option<Self>, Error> {
        let lens = tables.lens();
        let way = match call.mode {
            Mode::Jacobian | Mode::SummedJacobian if (1..=lens.value).contains(&(x.len() + shared.len())) => {
                Way::ByColumns
            }
            Mode::Jacobian | Mode::SummedJacobian => Way::ByRows,
            _ => Way::Direct,
        };
        let lanes = lanes_for(tables);
        let copies = way.copies(lanes);
        let point = Vec::from_iter(in_each_lane(x, lanes).chain(in_each_lane(shared, copies)));
        let data = Vec::from_iter(in_each_lane(data, lanes));
        let mut block = source.with_closure(side_by_side(source.closure.clone(), x.len(), lanes, copies), 0);
        block.lens = [point.len(), 0, data.len()];
        block.retrace([&point, &[], &data, &[]], true)?;
        source.stats.traces += 1;
        source.speculation = block.speculation;
        let Some(function) = block.program.filter(|_| block.extent.has_calls) else {
            source.wants_regions = false;
            return Ok(None);
        };
        call.check_outputs(lens, block.outputs / lanes)?;
        let passes = match (call.mode, way) {
            (Mode::Value | Mode::SummedValue, _) => Vec::new(),
            (Mode::Jvp, _) | (_, Way::ByColumns) => vec![Pass::Jvp],
            _ => vec![Pass::Vjp],
        };
        let derived = Derived::new(&function, passes, source.generator);
        Ok(derived.map(|derived| Self { derived, lanes, mode: call.mode, way, lens }))
    }

    /// Answers the blocks of pending rows in which every guard holds.
    pub(super) fn run<F: Float>(
        &self,
        tables: &mut Tables<'_, F>,
        progress: &mut Progress<F>,
    ) -> Result<(), Error> {
        if tables.lens() != self.lens || lanes_for(tables) != self.lanes {
            return Ok(());
        }
        // A row's cycles in lanes stand for its operations. Without the memory it is for the tape to give the error.
        let operations = self.derived.schedule.cycles() / (self.lanes / 8).max(1);
        progress.each_block(tables, self.lanes, operations, &|block| {
            Ok(self.answer(block).unwrap_or(Verdict::Stale))
        })
    }

    fn pushes_forward(&self) -> bool {
        self.mode == Mode::Jvp || self.way == Way::ByColumns
    }

    fn passes(&self) -> usize {
        match self.way {
            Way::Direct => 1,
            Way::ByColumns => self.lens.x + self.lens.shared,
            Way::ByRows => self.lens.value,
        }
    }

    /// Idle lanes get zeros, and so add nothing to what is shared.
    fn fill_seed<F: Float>(&self, pass: usize, Block { frame, live }: &Block<'_, F>, seed: &mut [F]) {
        let [points, _, _, given] = frame.inputs;
        seed.fill(F::zero());
        match self.way {
            Way::ByColumns if pass >= self.lens.x => seed[points.len() + pass - self.lens.x] = F::one(),
            Way::Direct if self.mode != Mode::SummedGradient => {
                for (own, given) in seed.chunks_exact_mut(self.lanes).zip(given.chunks_exact(self.lanes)) {
                    own[..*live].copy_from_slice(&given[..*live]);
                }
            }
            _ => seed[pass * self.lanes..][..*live].fill(F::one()),
        }
    }

    fn deliver<F: Float>(&self, pass: usize, product: &[F], Block { frame, live }: &mut Block<'_, F>) {
        let [_, first, second] = &mut frame.outputs;
        if self.way == Way::Direct {
            first.copy_from_slice(&product[..first.len()]);
            second.copy_from_slice(&product[product.len() - second.len()..]);
            return;
        }
        for (index, lanes) in product.chunks_exact(self.lanes).enumerate() {
            let [output, input] = if self.way == Way::ByRows { [pass, index] } else { [index, pass] };
            let entry = output * (self.lens.x + self.lens.shared) + input;
            match self.mode {
                Mode::SummedJacobian => second[entry] = ArrayView1::from(&lanes[..*live]).sum(),
                _ => first[entry * self.lanes..][..self.lanes].copy_from_slice(lanes),
            }
        }
    }

    fn answer<F: Float>(&self, block: &mut Block<'_, F>) -> Result<Verdict, Error> {
        let [points, shared, data, _] = block.frame.inputs;
        let copies = self.way.copies(self.lanes);
        let inputs = points.len() + shared.len() * copies;
        let mut spare = Spare::<Vec<F>>::take();
        let len = 2 * inputs + self.lens.value * self.lanes;
        limits::reserve("compile", &mut spare, len)?;
        spare.clear();
        spare.extend(points.iter().copied().chain(in_each_lane(shared, copies)));
        spare.resize(len, F::zero());
        let (x, rest) = spare.split_at_mut(inputs);
        let (seed, product) =
            rest.split_at_mut(if self.pushes_forward() { inputs } else { rest.len() - inputs });
        let mut memory = Spare::<Memory<F>>::take();
        if self.mode.derivative().is_none() {
            return self.derived.run(&[x, data], &mut [block.frame.outputs[0]], &mut memory);
        }
        let mut worst = Verdict::Answered;
        for pass in 0..self.passes() {
            self.fill_seed(pass, block, seed);
            worst = worst.max(self.derived.run(
                &[x, data, seed],
                &mut [block.frame.outputs[0], product],
                &mut memory,
            )?);
            self.deliver(pass, product, block);
        }
        // Only the tape sees `v - v` cancel before an infinite derivative arrives.
        let has_nan = || block.frame.outputs[1..].iter().any(|it| it.iter().any(|entry| entry.is_nan()));
        Ok(if worst == Verdict::AnsweredWithCare && has_nan() { Verdict::InDoubt } else { worst })
    }
}
