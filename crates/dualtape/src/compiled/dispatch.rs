//! Finds the variant that answers a call, compiles one, or turns to the tape.
//!
//! This and all that it reaches is built here, once for each width, and not in the user's crate.

use std::sync::Arc;

use dualtape_core::precompiled;
use dualtape_ir::plumbing::{Executable, Reach, Verdict};

use super::cache::{CAPACITY, Cache};
use super::derive::Derived;
use super::looped::Looped;
use super::mode::Call;
use super::request::{Memory, Request};
use super::source::Source;
use super::taped;
use super::tier::{Obstacle, Tier};
use super::variant::Variant;
use crate::{Error, ErrorKind, Float};

/// All that a call at one point may change.
pub(super) struct State<'a, 'f, F: Float> {
    pub(super) source: &'a mut Source<'f, F>,
    pub(super) cache: &'a mut Cache<Variant<F>>,
    pub(super) memory: &'a mut Memory<F>,
}

type Outcome = Result<(), Error>;

/// Traces a closure for the first time.
#[inline]
pub(super) fn trace<F: Float>(source: &mut Source<'_, F>, inputs: [&[F]; 4]) -> Outcome {
    precompiled!(F, first_trace as fn(&mut Source<'_, F>, [&[F]; 4]) -> Outcome)(source, inputs)
}

/// Answers a call at one point, for which `tried` variants have failed already.
#[inline]
pub(super) fn at_point<F: Float>(
    state: State<'_, '_, F>,
    call: &Call,
    request: Request<'_, '_, F>,
    tried: usize,
) -> Outcome {
    type Answer<F> = fn(State<'_, '_, F>, &Call, Request<'_, '_, F>, usize) -> Outcome;
    precompiled!(F, answer_point as Answer<F>)(state, call, request, tried)
}

fn first_trace<F: Float>(source: &mut Source<'_, F>, inputs: [&[F]; 4]) -> Outcome {
    source.retrace(inputs, source.may_have_loops)
}

/// Straight-line code for the call at this point.
fn straight<F: Float>(
    source: &mut Source<'_, F>,
    call: &Call,
    request: &Request<'_, '_, F>,
) -> Result<Option<Variant<F>>, Error> {
    let Some(Derived { recording, layout }) =
        source.derive(call, request.frame.inputs, request.frame.lens(), false)?
    else {
        return Ok(None);
    };
    // The interpreter is slower than one sweep of the tape, and quicker than finding more anew.
    let is_worth_it =
        |it: &Executable<F>| !it.is_oversized() || layout.is_some() || call.mode.is_second_order();
    let executable = Executable::new(&recording, source.generator).filter(is_worth_it);
    Ok(executable.map(|executable| Variant::Straight(executable, layout)))
}

/// Loops that hold at the point, and what they made of the call: those of the latest trace, or of a new one.
fn loops<F: Float>(
    State { source, cache, memory }: State<'_, '_, F>,
    call: &Call,
    request: &mut Request<'_, '_, F>,
) -> Result<Option<(Variant<F>, Verdict)>, Error> {
    // The pattern of a sparse matrix must not depend on a region or a table.
    let mut reach = if request.matrix.is_some() { Reach::Selects } else { Reach::Regions };
    let mut attempts = vec![true, false];
    while let Some(is_fresh) = attempts.pop() {
        if is_fresh {
            source.retrace_within(request.frame.inputs, true, reach)?;
            call.check_outputs(request.frame.lens(), source.outputs)?;
        }
        let Some(function) = source.program.as_ref().filter(|_| is_fresh || source.extent.is_that_of(reach))
        else {
            continue;
        };
        let is_tried =
            |it: &Arc<Variant<F>>| matches!(&**it, Variant::Loops(it) if Arc::ptr_eq(&it.function, function));
        if cache.variants.iter().any(is_tried) {
            continue;
        }
        let mut looped = Looped::new(function, call.mode, source.generator);
        if looped.is_none() && request.matrix.is_some() && source.extent.has_merged {
            // Colours need the pattern, and the tape finds only that of its own path.
            (reach, attempts) = (Reach::Guards, vec![true]);
            continue;
        }
        if looped.is_none() && request.matrix.is_some() {
            let matrix = taped::answer(source, call, request.frame)?.expect("a sparse call gives a matrix");
            looped = Looped::colored(function, call.mode, matrix.pattern(), source.generator);
        }
        let Some(looped) =
            looped.filter(|looped| source.extent.has_calls || !looped.loses_to_straight_code())
        else {
            break;
        };
        let variant = Variant::Loops(looped);
        match variant.answer(call, request, memory) {
            Verdict::Stale => {}
            verdict => return Ok(Some((variant, verdict))),
        }
    }
    Ok(None)
}

/// Compiles a variant, and says what it made of the call.
fn compile<F: Float>(
    State { source, cache, memory }: State<'_, '_, F>,
    call: &Call,
    request: &mut Request<'_, '_, F>,
) -> Result<Verdict, Error> {
    let trip_bounds = source.speculation.trip_bounds.clone();
    let mut compiled =
        if source.is_long() { loops(State { source, cache, memory }, call, request)? } else { None };
    if compiled.is_none()
        && let Some(variant) = straight(source, call, request)?
    {
        let verdict = variant.answer(call, request, memory);
        compiled = Some((variant, verdict));
    }
    let Some((variant, verdict)) = compiled else {
        cache.give_up(source.obstacle);
        return Ok(Verdict::Stale);
    };
    let tier = Tier::of(source.generator, variant.refusal(), variant.is_oversized());
    source.stats.count_compilation(variant.operations(), tier);
    // Loops hold so many guards that if the first ones never held again, further ones will not either.
    // A bound on the trips only rises a few times.
    let is_hopeless = matches!(variant, Variant::Loops(_))
        && (cache.hits == 0 && !cache.variants.is_empty())
        && trip_bounds == source.speculation.trip_bounds;
    let index = cache.insert(variant, CAPACITY - 1);
    cache.promote(index);
    if is_hopeless {
        cache.give_up(Obstacle::Branches);
    }
    Ok(verdict)
}

/// The first variant whose guards hold, of which the first `tried` have just run, and what it made of the call.
fn find<F: Float>(
    cache: &Cache<Variant<F>>,
    call: &Call,
    request: &mut Request<'_, '_, F>,
    memory: &mut Memory<F>,
    tried: usize,
) -> Option<(usize, Verdict)> {
    let verdict = |(index, variant): (usize, &Arc<Variant<F>>)| {
        (index, if index < tried { memory.straight.failure() } else { variant.answer(call, request, memory) })
    };
    cache.variants.iter().enumerate().map(verdict).find(|&(_, verdict)| verdict != Verdict::Stale)
}

fn answer_point<F: Float>(
    State { source, cache, memory }: State<'_, '_, F>,
    call: &Call,
    mut request: Request<'_, '_, F>,
    tried: usize,
) -> Outcome {
    call.check(["`x`"], [request.frame.inputs[0].len()], [source.lens[0]])?;
    cache.method = call.name;
    let mut has_guard_failed = false;
    let mut verdict = Verdict::Stale;
    if cache.rest > 0 {
        cache.rest -= 1;
    } else {
        let found = find(cache, call, &mut request, memory, tried);
        has_guard_failed = found.is_none_or(|(index, _)| index > 0) && !cache.variants.is_empty();
        if let Some((index, answer)) = found {
            cache.promote(index);
            cache.hits += 1;
            verdict = answer;
        } else if cache.may_compile() {
            verdict = compile(State { source, cache, memory }, call, &mut request)?;
        }
        if verdict == Verdict::Stale {
            cache.missed();
        }
    }
    match verdict {
        Verdict::AnsweredWithCare
            if request.has_lone_nan() && confirm_nan(State { source, cache, memory }, call, &mut request) =>
        {
            note_taped(source)?;
        }
        Verdict::Answered | Verdict::AnsweredWithCare => source.witnesses.confirm()?,
        Verdict::InDoubt | Verdict::Stale => {
            on_tape_with_all_memory(State { source, cache, memory }, call, &mut request)?;
            note_taped(source)?;
            if verdict == Verdict::Stale { cache.count_taped(1) } else { cache.repeated += 1 }
        }
    }
    source.stats.count_call(has_guard_failed);
    Ok(())
}

fn on_tape<F: Float>(source: &mut Source<'_, F>, call: &Call, request: &mut Request<'_, '_, F>) -> Outcome {
    if let (Some(result), Some(matrix)) = (taped::answer(source, call, request.frame)?, &mut request.matrix) {
        **matrix = result;
    }
    Ok(())
}

/// If the tape runs out of memory, it gets what compiled code holds and tries again.
fn on_tape_with_all_memory<F: Float>(
    State { source, cache, memory }: State<'_, '_, F>,
    call: &Call,
    request: &mut Request<'_, '_, F>,
) -> Outcome {
    let holds_memory = source.program.is_some() || source.straight.is_some() || !cache.variants.is_empty();
    match on_tape(source, call, request) {
        Err(error) if error.kind() == ErrorKind::Limit && holds_memory => {
            source.program = None;
            source.straight = None;
            cache.variants.clear();
            *memory = Memory::default();
            on_tape(source, call, request)
        }
        outcome => outcome,
    }
}

fn note_taped<F: Float>(source: &mut Source<'_, F>) -> Outcome {
    source.witnesses.note_taped(source.stats.calls - source.stats.taped_calls)?;
    source.stats.taped_calls += 1;
    Ok(())
}

/// Loops follow each path by itself, so only the tape sees `v - v` cancel before an infinite derivative arrives.
/// Says whether the tape answered.
#[cold]
fn confirm_nan<F: Float>(
    State { source, cache, memory }: State<'_, '_, F>,
    call: &Call,
    request: &mut Request<'_, '_, F>,
) -> bool {
    let is_repeated = on_tape(source, call, request).is_ok();
    if is_repeated {
        cache.repeated += 1;
    } else {
        // There is no memory for a tape, so the NaN stands.
        cache.variants[0].answer(call, request, memory);
    }
    is_repeated
}
