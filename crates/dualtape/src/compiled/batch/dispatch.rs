//! Gives each row to a variant, compiles one for the rows that are left, or turns to the tape.

use dualtape_core::precompiled;
use dualtape_ir::plumbing::{BatchProgram, Progress, Tables, Verdict};

use super::Batch;
use super::region::RowRegion;
use crate::compiled::cache::CAPACITY;
use crate::compiled::mode::Call;
use crate::compiled::source::Source;
use crate::compiled::taped;
use crate::compiled::tier::Tier;
use crate::{Error, Float};

/// The code for one kind of call on one path through a row.
pub(super) enum Variant<F: Float> {
    Straight(BatchProgram<F>),
    Region(Box<RowRegion>),
}

impl<F: Float> Variant<F> {
    /// A variant that holds at one row. It is a region if that is allowed, and the row has loops or tables of `flow`.
    fn at(
        source: &mut Source<'_, F>,
        call: &Call,
        tables: &Tables<'_, F>,
        row: usize,
        allows_region: bool,
    ) -> Result<Option<Self>, Error> {
        let [x, data, seed] = tables.inputs.each_ref().map(|table| table.row(row).to_vec());
        let inputs = [&x, tables.shared, &data, &seed];
        if source.stats.traces == 0 {
            source.retrace(inputs, false)?;
        }
        if allows_region
            && source.wants_regions
            && let Some(region) = RowRegion::new(source, call, inputs, tables)?
        {
            return Ok(Some(Self::Region(Box::new(region))));
        }
        let derived = source.derive(call, inputs, tables.lens(), true)?;
        let program = derived
            .and_then(|it| BatchProgram::new(&it.recording, call.mode.sums_values(), source.generator));
        Ok(program.map(Self::Straight))
    }

    fn run(&self, tables: &mut Tables<'_, F>, progress: &mut Progress<F>) -> Result<(), Error> {
        match self {
            Self::Straight(program) => program.run(tables, progress),
            Self::Region(region) => region.run(tables, progress),
        }
    }

    fn operations(&self) -> usize {
        match self {
            Self::Straight(program) => program.operations(),
            Self::Region(region) => region.derived.schedule.operations(),
        }
    }

    /// Why the system gave no executable memory, if it did not.
    pub(super) fn refusal(&self) -> Option<&str> {
        match self {
            Self::Straight(program) => program.refusal(),
            Self::Region(region) => region.derived.schedule.refusal(),
        }
    }

    /// How it runs, in words.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Straight(program) if program.is_in_lanes() => {
                format!("{} operations a row, in lanes", self.operations())
            }
            Self::Straight(_) => {
                format!("{} operations a row, one row at a time, as it calls kernels", self.operations())
            }
            Self::Region(region) => format!("loops over {} rows at a time", region.lanes),
        }
    }
}

/// Answers a call on the rows of a batch.
#[inline]
pub(super) fn over_rows<F: Float>(
    batch: &mut Batch<'_, F>,
    call: &Call,
    tables: &mut Tables<'_, F>,
) -> Result<(), Error> {
    type Answer<F> = fn(&mut Batch<'_, F>, &Call, &mut Tables<'_, F>) -> Result<(), Error>;
    precompiled!(F, answer_rows as Answer<F>)(batch, call, tables)
}

/// The variants keep their order, so that a repeated call adds its rows up in the same one.
fn answer_rows<F: Float>(
    batch: &mut Batch<'_, F>,
    call: &Call,
    tables: &mut Tables<'_, F>,
) -> Result<(), Error> {
    /// A row on the tape costs at least as much as this many operations in lanes.
    const TAPED_OPERATIONS: usize = 4096;
    let Batch { source, caches, progress } = batch;
    let cache = &mut caches[call.mode as usize];
    let rows = tables.inputs[0].nrows();
    cache.method = call.name;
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
    // A guard that differs between rows fails whole blocks of a region, so a second one would fare no better.
    let mut allows_region = pending == rows;
    while let Some(row) = progress.first_pending().filter(|_| cache.may_compile() && !progress.is_in_doubt())
    {
        let Some(program) = Variant::at(source, call, tables, row, std::mem::take(&mut allows_region))?
        else {
            cache.give_up(source.obstacle);
            break;
        };
        let is_of_row = matches!(program, Variant::Straight(_));
        program.run(tables, progress)?;
        let tier = Tier::of(source.generator, program.refusal(), false);
        source.stats.count_compilation(program.operations(), tier);
        let least_used = (0..CAPACITY).min_by_key(|&index| answered[index]).expect("the cache has room");
        let index = cache.insert(program, least_used);
        answered[index] = pending - progress.pending();
        pending -= answered[index];
        cache.hits += answered[index].saturating_sub(1) as u64;
        if is_of_row && progress.first_pending() == Some(row) {
            break;
        }
    }
    if pending > 0 {
        progress.each_block(tables, 1, TAPED_OPERATIONS, &|block| {
            taped::answer(source, call, &mut block.frame).map(|_| Verdict::Answered)
        })?;
        source.witnesses.check_taped()?;
    }
    let failures = if cache.variants.is_empty() { 0 } else { rows - answered[0] };
    if progress.is_in_doubt() {
        cache.repeated += pending as u64;
    } else {
        cache.count_taped(pending as u64);
    }
    source.stats.calls += rows as u64;
    source.stats.guard_failures += failures as u64;
    source.stats.taped_calls += pending as u64;
    Ok(())
}
