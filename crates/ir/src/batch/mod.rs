//! One compiled body on many rows, a block of rows at a time in vector instructions.

mod blocks;
mod body;
mod rows;
mod split;
mod totals;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use dualtape_core::spare::Spare;
use dualtape_core::{Error, Float};

pub use self::blocks::Block;
use self::body::RowBody;
use self::rows::add_to;
pub use self::rows::{Progress, Tables};
use self::split::{Split, split};
use crate::derived::Verdict;
use crate::graph::{Buffer, Graph, Op, relax, vectorize};
use crate::lower::{Lens, Lowered, TensorStep, lower, uniform};
use crate::native::Generator;
use crate::straight::{Executable, Frame, Workspace};
use crate::trace::Recording;
use crate::trace::unroll::BATCH_UNROLL_LIMIT;

/// A recording of one row, compiled for many.
pub struct BatchProgram<F: Float> {
    lens: Lens,
    form: Form<F>,
}

enum Form<F: Float> {
    Lanes(Box<Lanes<F>>),
    /// For a body that calls kernels.
    RowByRow(Box<Executable<F>>),
}

struct Lanes<F: Float> {
    /// Finds the rows whose guards hold, so that the body runs on those alone.
    sieve: Option<Pass<F>>,
    fast: Pass<F>,
    /// Compiled from `source` when the fast pass first meets infinity or NaN.
    careful: OnceLock<Option<Pass<F>>>,
    source: Lowered<F>,
    sums_values: bool,
    generator: Generator,
}

/// One sweep over the rows, with what runs once before it and once after.
struct Pass<F: Float> {
    before: Executable<F>,
    body: RowBody,
    after: Executable<F>,
    hoisted: usize,
    operations: usize,
}

/// The graph without the operations that `drops` picks.
fn without(graph: &Graph, drops: impl Fn(Op) -> bool) -> Graph {
    Graph {
        ops: graph.ops.iter().map(|&op| if drops(op) { Op::Constant(0) } else { op }).collect(),
        ..graph.clone()
    }
}

impl<F: Float> BatchProgram<F> {
    /// The number of operations that a row takes.
    pub fn operations(&self) -> usize {
        match &self.form {
            Form::Lanes(lanes) => lanes.sieve.iter().chain([&lanes.fast]).map(|pass| pass.operations).sum(),
            Form::RowByRow(executable) => executable.operations(),
        }
    }

    /// Whether its rows run side by side.
    pub fn is_in_lanes(&self) -> bool {
        matches!(self.form, Form::Lanes(_))
    }

    /// Why the generator gave no code, if it was asked and did not.
    pub fn refusal(&self) -> Option<&str> {
        match &self.form {
            Form::Lanes(lanes) => lanes.fast.body.refusal(),
            Form::RowByRow(executable) => executable.refusal(),
        }
    }

    /// `None` if the recording is too large. Its second derivative is summed over the rows, and its value may be.
    pub fn new(recording: &Recording<F>, sums_values: bool, generator: Generator) -> Option<Self> {
        let lowered = lower(recording, BATCH_UNROLL_LIMIT)?;
        let lens = lowered.lens;
        let form = match Lanes::new(lowered, sums_values, generator) {
            Some(lanes) => Form::Lanes(Box::new(lanes)),
            None => Form::RowByRow(Box::new(Executable::new(recording, generator)?)),
        };
        Some(Self { lens, form })
    }

    /// Answers the pending rows whose guards hold, if the tables have the widths that it was made for.
    pub fn run(&self, tables: &mut Tables<F>, progress: &mut Progress<F>) -> Result<(), Error> {
        match &self.form {
            _ if tables.lens() != self.lens => {}
            Form::Lanes(lanes) => lanes.run(tables, progress),
            Form::RowByRow(executable) => {
                /// One row on its own costs about as much as this many in lanes.
                const SLOWDOWN: usize = 16;
                let operations = (executable.operations() + 100) * SLOWDOWN;
                progress.each_block(tables, 1, operations, &|block| {
                    let mut workspace = Spare::<Workspace<F>>::take();
                    let has_answered = executable.run(&mut block.frame, &mut workspace);
                    Ok(if has_answered { Verdict::Answered } else { workspace.failure() })
                })?;
            }
        }
        Ok(())
    }
}

impl<F: Float> Lanes<F> {
    fn new(mut source: Lowered<F>, sums_values: bool, generator: Generator) -> Option<Self> {
        let is_guard = |op: Op| matches!(op, Op::Guard(..));
        let mut guards =
            without(&source.graph, |op| matches!(op, Op::Store(place, _) if place.buffer != Buffer::Scratch));
        guards.kernels.iter_mut().for_each(|kernel| kernel.kept = false);
        // A hoisted kernel would run before the test of each row that protects it.
        let (uses, uniform) = (guards.uses(), uniform(&guards));
        let mut protected = guards.ids().skip_while(|&id| !is_guard(guards.op(id)) || uniform[id as usize]);
        if protected.any(|id| matches!(guards.op(id), Op::Kernel(_)) && uses[id as usize] > 0) {
            return None;
        }
        let has_guards = guards.ops.iter().any(|&op| is_guard(op));
        source.graph = without(&source.graph, is_guard);
        let watched = source.watched();
        let pass = |graph: &Graph| Pass::new(graph, &source.steps, source.lens, sums_values, generator);
        let fast = pass(&relax(watched.as_ref().unwrap_or(&source.graph)))?;
        let sieve = if has_guards { Some(pass(&guards)?) } else { None };
        Some(Self { sieve, fast, careful: OnceLock::new(), source, sums_values, generator })
    }

    fn run(&self, tables: &mut Tables<F>, progress: &mut Progress<F>) {
        for chunk in &mut progress.chunks {
            chunk.chosen.clone_from(&chunk.pending);
        }
        if let Some(sieve) = &self.sieve {
            progress.chunks.iter_mut().for_each(|chunk| chunk.stale.fill(false));
            if !sieve.over_rows(tables, progress) {
                return;
            }
            for chunk in progress.chunks.iter_mut().filter(|chunk| chunk.stale.contains(&true)) {
                chunk.chosen.retain(|&row| !chunk.stale[row as usize]);
            }
            if progress.chunks.iter().all(|chunk| chunk.chosen.is_empty()) {
                return;
            }
        }
        let Some(is_finite) = self.fast.run(tables, progress) else { return };
        if !is_finite {
            progress.has_taken_care = true;
            let Lowered { steps, lens, .. } = &self.source;
            let careful = self.careful.get_or_init(|| {
                Pass::new(&self.source.careful(), steps, *lens, self.sums_values, self.generator)
            });
            if careful.as_ref().and_then(|careful| careful.run(tables, progress)).is_none() {
                return;
            }
            // All that a careful pass watches is its doubt.
            if !progress.chunks.iter().all(|chunk| chunk.finite) {
                progress.workspace.is_in_doubt = true;
                return;
            }
        }
        add_to(tables.sums.iter_mut().flat_map(|sums| &mut **sums), &progress.sums);
        progress.chunks.iter_mut().for_each(rows::Chunk::settle);
    }
}

impl<F: Float> Pass<F> {
    fn new(
        graph: &Graph,
        steps: &Arc<[TensorStep<F>]>,
        lens: Lens,
        sums_values: bool,
        generator: Generator,
    ) -> Option<Self> {
        let Split { before, body, after, hoisted, totals } = split(graph, sums_values)?;
        // What the rows test must have the standard library's very bits.
        let is_sieve = body.ops.iter().any(|op| matches!(op, Op::Guard(..)));
        let before = if is_sieve { before } else { vectorize(before) };
        let (value, second) = (if sums_values { lens.value } else { 0 }, lens.second);
        let once = |graph, lens| Executable::of_graph(graph, steps.clone(), lens, generator);
        let seed = 1 + totals.len();
        let body = RowBody::new(body, totals, sums_values, generator);
        Some(Self {
            operations: body.operations(),
            before: once(before, Lens { shared: lens.shared, value: hoisted, ..Lens::default() }),
            body,
            after: once(vectorize(after), Lens { data: hoisted, seed, value, second, ..Lens::default() }),
            hoisted,
        })
    }

    /// Runs the hoisted work and then the body on the chosen rows. False if they are left unanswered.
    fn over_rows(&self, tables: &mut Tables<F>, progress: &mut Progress<F>) -> bool {
        let mut uniforms = std::mem::take(&mut progress.uniforms);
        uniforms.resize(self.hoisted, F::zero());
        let mut frame =
            Frame { inputs: [&[], tables.shared, &[], &[]], outputs: [&mut uniforms, &mut [], &mut []] };
        let is_fresh = self.before.run(&mut frame, &mut progress.workspace);
        let is_fresh = AtomicBool::new(is_fresh);
        if is_fresh.load(Ordering::Relaxed) {
            progress.for_each_part(tables, self.operations, &|_, part| {
                if self.body.run(part, &uniforms).is_err() {
                    is_fresh.store(false, Ordering::Relaxed);
                }
            });
        }
        progress.uniforms = uniforms;
        is_fresh.into_inner()
    }

    /// Also leaves the summed outputs in `progress.sums`, and says whether all that it watched was finite.
    fn run(&self, tables: &mut Tables<F>, progress: &mut Progress<F>) -> Option<bool> {
        self.over_rows(tables, progress).then_some(())?;
        let Progress { chunks, uniforms, totals, sums, workspace, .. } = progress;
        totals.clear();
        totals.resize(1 + self.body.totals.len(), F::zero());
        totals[0] = F::literal(chunks.iter().map(|chunk| chunk.chosen.len()).sum::<usize>() as f64);
        for (index, &part) in chunks.iter().flat_map(|chunk| chunk.totals.iter().enumerate()) {
            self.body.totals.add(&mut totals[1..], index, &[part]);
        }
        sums.resize(tables.sums[0].len() + tables.sums[1].len(), F::zero());
        let (value, second) = sums.split_at_mut(tables.sums[0].len());
        let mut frame = Frame {
            inputs: [&[], &[], &uniforms[..self.hoisted], totals],
            outputs: [value, &mut [], second],
        };
        self.after.run(&mut frame, workspace).then_some(())?;
        Some(chunks.iter().all(|chunk| chunk.finite) && second.iter().all(|sum| sum.is_finite()))
    }
}
