//! Finds the variant that answers a call, compiles one, or turns to the tape.
//!
//! This and all that it reaches is built here, once for each width, and not in the user's crate.

use std::any::Any;

use dualtape_ir::native::Generator;
use dualtape_ir::plumbing::{BatchProgram, Executable, Frame, Lane, Tables, Workspace};

use super::cache::{CAPACITY, Cache};
use super::derive::{Derived, Layout};
use super::mode::Call;
use super::source::Source;
use super::{Batch, taped};
use crate::{Error, Float, SparseMatrix};

#[cfg(feature = "jit")]
const GENERATOR: Generator = Some(dualtape_jit::compile);
#[cfg(not(feature = "jit"))]
const GENERATOR: Generator = None;

/// The buffers of a call at one point. The entries of `matrix` stand in for the second output.
pub(super) struct Request<'a, 'b, F> {
    pub(super) frame: &'a mut Frame<'b, F>,
    pub(super) matrix: Option<&'a mut SparseMatrix<F>>,
}

/// The code for one kind of call on one path through the closure.
pub(super) struct Variant<F: Float> {
    pub(super) executable: Executable<F>,
    layout: Option<Layout>,
}

/// All that a call at one point may change.
pub(super) type State<'a, 'f, F> = (&'a mut Source<'f, F>, &'a mut Cache<Variant<F>>, &'a mut Workspace<F>);

type Outcome = Result<(), Error>;

/// The entry points for one width.
pub(super) struct Engine<F: Float> {
    pub(super) trace: fn(&mut Source<'_, F>, [&[F]; 4]) -> Outcome,
    /// Takes the number of variants that were tried already.
    pub(super) at_point: fn(State<'_, '_, F>, &Call, Request<'_, '_, F>, usize) -> Outcome,
    pub(super) over_rows: fn(&mut Batch<'_, F>, &Call, &mut Tables<'_, F>) -> Outcome,
}

impl<F: Float> Engine<F> {
    pub(super) fn get() -> &'static Self {
        static SINGLE: Engine<f32> = Engine { trace, at_point, over_rows };
        static DOUBLE: Engine<f64> = Engine { trace, at_point, over_rows };
        let engines: [&'static dyn Any; 2] = [&DOUBLE, &SINGLE];
        engines.into_iter().find_map(<dyn Any>::downcast_ref).expect("a float is f32 or f64")
    }
}

fn trace<F: Float>(source: &mut Source<'_, F>, inputs: [&[F]; 4]) -> Outcome {
    source.retrace(inputs)
}

impl<F: Float> Variant<F> {
    fn answers(&self, request: &mut Request<'_, '_, F>, workspace: &mut Workspace<F>) -> bool {
        let (Some((pattern, colors)), Some(matrix)) = (&self.layout, &mut request.matrix) else {
            return self.executable.run(request.frame, workspace);
        };
        let Frame { inputs, outputs: [value, first, _] } = request.frame;
        let outputs = [value, first, matrix.refill(pattern, *colors)];
        self.executable.run(&mut Frame { inputs: *inputs, outputs }, workspace)
    }
}

fn at_point<F: Float>(
    (source, cache, workspace): State<'_, '_, F>,
    call: &Call,
    mut request: Request<'_, '_, F>,
    tried: usize,
) -> Outcome {
    let lens = request.frame.lens();
    call.check(["`x`"], [lens[0]], [source.lens[0]])?;
    let mut failed = false;
    if cache.rest > 0 {
        cache.rest -= 1;
    } else {
        let found = (tried..cache.variants.len())
            .find(|&index| cache.variants[index].answers(&mut request, workspace));
        failed = found != Some(0) && !cache.variants.is_empty();
        if let Some(index) = found {
            cache.promote(index);
            cache.hits += 1;
            source.stats.count_call(failed);
            return Ok(());
        }
        if cache.may_compile() {
            let derived = source.derive(call, request.frame.inputs, lens, false)?;
            if let Some(Derived { recording, layout }) = derived
                && let Some(executable) = Executable::new(&recording, GENERATOR)?
                // The interpreter is slower than one sweep of the tape, and quicker than finding more anew.
                && (!executable.is_interpreted() || layout.is_some() || call.mode.is_second_order())
            {
                source.stats.count_compilation(executable.operations());
                let index = cache.insert(Variant { executable, layout }, CAPACITY - 1);
                cache.promote(index);
                if cache.variants[0].answers(&mut request, workspace) {
                    source.stats.count_call(failed);
                    return Ok(());
                }
            } else {
                cache.give_up();
            }
        }
        cache.missed();
    }
    if let (Some(result), Some(matrix)) = (taped::answer(source, call, request.frame)?, request.matrix) {
        *matrix = result;
    }
    cache.count_taped(1);
    source.stats.taped_calls += 1;
    source.stats.count_call(failed);
    Ok(())
}

/// The variants keep their order, so that a repeated call adds its rows up in the same one.
fn over_rows<F: Float + Lane>(batch: &mut Batch<'_, F>, call: &Call, tables: &mut Tables<'_, F>) -> Outcome {
    /// A row on the tape costs at least as much as this many operations in lanes.
    const TAPED_OPERATIONS: usize = 4096;
    let Batch { source, caches, progress } = batch;
    let (cache, lens, rows) = (&mut caches[call.mode as usize], tables.lens(), tables.inputs[0].nrows());
    tables.sums.iter_mut().for_each(|sums| sums.fill(F::zero()));
    progress.start(rows);
    let (mut answered, mut pending) = ([0; CAPACITY], rows);
    for (index, variant) in cache.variants.iter().enumerate() {
        if pending > 0 {
            variant.run(tables, progress)?;
            answered[index] = pending - progress.pending();
            pending -= answered[index];
        }
    }
    cache.hits += (rows - pending) as u64;
    while let Some(row) = progress.first_pending().filter(|_| cache.may_compile()) {
        let [x, data, seed] = tables.inputs.each_ref().map(|table| table.row(row).to_vec());
        let derived = source.derive(call, [&x, tables.shared, &data, &seed], lens, true)?;
        let program =
            derived.map(|derived| BatchProgram::new(&derived.recording, call.mode.sums_values(), GENERATOR));
        let Some(program) = program.transpose()?.flatten() else {
            cache.give_up();
            break;
        };
        source.stats.count_compilation(program.operations());
        program.run(tables, progress)?;
        let least_used = (0..CAPACITY).min_by_key(|&index| answered[index]).expect("the cache has room");
        let index = cache.insert(program, least_used);
        answered[index] = pending - progress.pending();
        pending -= answered[index];
        cache.hits += answered[index].saturating_sub(1) as u64;
        if progress.first_pending() == Some(row) {
            break;
        }
    }
    if pending > 0 {
        let source = &*source;
        progress.each_row(tables, TAPED_OPERATIONS, &|frame, _| {
            taped::answer(source, call, frame).map(|_| true)
        })?;
    }
    let failures = if cache.variants.is_empty() { 0 } else { rows - answered[0] };
    cache.count_taped(pending as u64);
    source.stats.calls += rows as u64;
    source.stats.guard_failures += failures as u64;
    source.stats.taped_calls += pending as u64;
    Ok(())
}
