//! The user's closure, and what its latest traces gave.

use std::sync::Arc;

use dualtape_ir::native::Generator;
use dualtape_ir::plumbing::{
    Decision, Lens, Reach, Recording, Speculated, Speculation, Trace, Tuning, function_of,
};
use dualtape_ir::program::Program;

use super::cache::CompileStats;
use super::closure::{Closure, TRACE_LIMIT, affordable_operations, straight_limit};
use super::derive::{Derived, derive};
use super::kernel::program_of_tensors;
use super::mode::Call;
use super::tier::Obstacle;
use super::witness::{Run, Witnesses};
use crate::{Error, Float};

/// A trace of up to this many operations is kept as straight-line code beside its loops.
const KEPT_BESIDE_LOOPS: usize = 4096;

/// Which other paths a trace stands for.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    reach: Reach,
    /// Whether there are any, so that the tape's pattern is not its own.
    pub(super) has_merged: bool,
    /// Whether it has regions, tables or loops that end early, which straight-line code does not hold.
    pub(super) has_calls: bool,
    is_held_back: bool,
}

impl Extent {
    /// Whether a trace of this reach would be no different.
    pub(super) fn is_that_of(self, reach: Reach) -> bool {
        match reach {
            _ if reach > self.reach => !self.is_held_back,
            Reach::Guards => !self.has_merged,
            Reach::Selects => !self.has_calls,
            Reach::Regions => true,
        }
    }
}

#[derive(Clone)]
pub(super) struct Source<'f, F: Float> {
    pub(super) closure: Arc<Closure<'f, F>>,
    /// The lengths of its three arguments.
    pub(super) lens: [usize; 3],
    pub(super) generator: Generator,
    /// Kept so that another kind of call on the same branch need not run the closure.
    pub(super) straight: Option<Arc<Recording<F>>>,
    pub(super) program: Option<Arc<Program>>,
    /// The branches and loops that are traced as they run, and why.
    pub(super) speculation: Speculation,
    /// What the trace of `program` could hold.
    pub(super) extent: Extent,
    /// Whether the latest trace would have held regions or tables, had it been allowed to.
    pub(super) wants_regions: bool,
    /// True once its searches have proved slower than the tape. Traces then follow one path.
    pub(super) has_serial_searches: bool,
    /// False once a long trace has shown no loops.
    pub(super) may_have_loops: bool,
    /// The operations, the outputs and the decisions of the latest trace.
    pub(super) operations: usize,
    pub(super) outputs: usize,
    decisions: Arc<Vec<Decision>>,
    /// Where a trace has first differed from the one before.
    pub(super) failed_guards: Vec<Decision>,
    /// Why the latest attempt gave no code.
    pub(super) obstacle: Obstacle,
    pub(super) witnesses: Witnesses<'f, F>,
    pub(super) stats: CompileStats,
}

impl<'f, F: Float> Source<'f, F> {
    pub(super) fn new(closure: Arc<Closure<'f, F>>, lens: [usize; 3]) -> Result<Self, Error> {
        Ok(Self::untraced(closure, lens, super::host::generator()?))
    }

    /// Another closure, with `more` entries of data.
    pub(super) fn with_closure(&self, closure: Arc<Closure<'f, F>>, more: usize) -> Self {
        let lens = [self.lens[0], self.lens[1], self.lens[2] + more];
        Self {
            witnesses: self.witnesses.clone(),
            speculation: self.speculation.clone(),
            ..Self::untraced(closure, lens, self.generator)
        }
    }

    fn untraced(closure: Arc<Closure<'f, F>>, lens: [usize; 3], generator: Generator) -> Self {
        Self {
            closure,
            lens,
            generator,
            straight: None,
            program: None,
            speculation: Speculation::new(generator),
            extent: Extent::default(),
            wants_regions: false,
            has_serial_searches: false,
            may_have_loops: true,
            operations: 0,
            outputs: 0,
            decisions: Arc::default(),
            failed_guards: Vec::new(),
            obstacle: Obstacle::TooLarge,
            witnesses: Witnesses::default(),
            stats: CompileStats::default(),
        }
    }

    /// A trace that leaves `self` as it is. No other will follow it, so no loop in it ends early.
    pub(super) fn record(
        &self,
        inputs: [&[F]; 4],
        limit: usize,
        reach: Reach,
    ) -> Result<Speculated<F>, Error> {
        let mut speculation = self.speculation.within(reach);
        speculation.trip_bounds = None;
        Ok(self.witnesses.clone().trace(&self.closure, inputs, limit, speculation)?.traced)
    }

    /// Traces the closure, and looks for its loops or else keeps it as straight-line code.
    pub(super) fn retrace(&mut self, inputs: [&[F]; 4], wants_loops: bool) -> Result<(), Error> {
        self.retrace_within(inputs, wants_loops, if wants_loops { Reach::Regions } else { Reach::Selects })
    }

    /// The same, with less reach wherever more gives no code.
    pub(super) fn retrace_within(
        &mut self,
        inputs: [&[F]; 4],
        wants_loops: bool,
        reach: Reach,
    ) -> Result<(), Error> {
        self.stats.traces += 1;
        let limit = if wants_loops { affordable_operations() } else { straight_limit() };
        (self.straight, self.obstacle) = (None, Obstacle::TooLarge);
        self.program.take_if(|_| wants_loops);
        let speculation =
            self.speculation.within(if self.has_serial_searches { Reach::Guards } else { reach });
        let Run { traced, outputs, .. } = self.witnesses.trace(&self.closure, inputs, limit, speculation)?;
        let Speculated { trace, speculation, has_merged, is_held_back, has_ended_early } = traced;
        self.outputs = outputs.unwrap_or(self.outputs);
        self.wants_regions = is_held_back;
        let has_calls = has_ended_early || trace.as_ref().is_some_and(Trace::has_calls);
        match trace {
            Some(trace) => {
                self.speculation = speculation.unwrap_or_else(|| self.speculation.clone());
                self.keep(trace, inputs, wants_loops, limit);
                self.straight.take_if(|_| has_ended_early);
            }
            None if has_merged => return self.retrace_within(inputs, wants_loops, Reach::Guards),
            None => self.may_have_loops &= !wants_loops,
        }
        let loses = |program: &Arc<Program>| program.has_searches_that_lose_to_the_tape();
        if wants_loops && !self.has_serial_searches && self.program.as_ref().is_some_and(loses) {
            self.has_serial_searches = true;
            return self.retrace_within(inputs, wants_loops, reach);
        }
        if wants_loops {
            self.extent = Extent { reach, has_merged, has_calls, is_held_back };
        }
        if has_calls && self.program.is_none() {
            self.may_have_loops = true;
            return self.retrace_within(inputs, wants_loops, Reach::Selects);
        }
        Ok(())
    }

    fn keep(&mut self, mut trace: Trace<F>, inputs: [&[F]; 4], wants_loops: bool, limit: usize) {
        let decisions = std::mem::take(&mut trace.decisions);
        if let Some((failed, _)) = self.decisions.iter().zip(&decisions).find(|(before, now)| before != now)
            && self.failed_guards.iter().all(|known| known.location != failed.location)
        {
            self.failed_guards.push(*failed);
        }
        (self.operations, self.decisions) = (trace.operations(), Arc::new(decisions));
        if !trace.is_repeatable() {
            self.obstacle = Obstacle::CaughtError;
            return;
        }
        let elementwise_work = trace.elementwise_work().filter(|_| wants_loops);
        self.operations += elementwise_work.unwrap_or(0);
        let is_long =
            wants_loops && (trace.has_calls() || self.operations > Tuning::current().fewest_operations);
        let scalars = if is_long && !trace.has_tensors() {
            // Straight-line code may yet be the cheaper, and should not need another trace.
            let is_short = self.operations <= KEPT_BESIDE_LOOPS && !trace.has_calls();
            let copy = is_short.then(|| trace.scalar_copy()).flatten();
            self.straight = copy.and_then(|copy| copy.distinct(TRACE_LIMIT)).map(Arc::new);
            Some(trace)
        } else if is_long && (elementwise_work.is_some() || trace.has_calls() || trace.is_mostly_scalar()) {
            trace.with_calls(&|recording, point| program_of_tensors(recording, point, self.generator))
        } else {
            self.straight = trace.distinct(straight_limit().min(TRACE_LIMIT)).map(Arc::new);
            let [x, shared, data, _] = inputs;
            let straight = self.straight.as_ref().filter(|_| wants_loops);
            let scalars = straight.and_then(|it| it.scalarized([x, shared, data, &[]], limit));
            scalars.filter(|it| it.operations() > Tuning::current().fewest_operations)
        };
        self.operations = self.operations.max(scalars.as_ref().map_or(0, Trace::operations));
        if is_long || scalars.is_some() {
            self.program = scalars.and_then(function_of).map(Arc::new);
            self.may_have_loops = self.program.is_some();
        }
    }

    /// Whether the latest trace was long enough to look for loops in.
    pub(super) fn is_long(&self) -> bool {
        self.may_have_loops
            && (self.operations > Tuning::current().fewest_operations
                || self.straight.is_none()
                || self.extent.is_held_back)
    }

    /// The call's result as a recording that holds at `inputs`, or `None` if straight-line code cannot give it.
    pub(super) fn derive(
        &mut self,
        call: &Call,
        inputs: [&[F]; 4],
        lens: Lens,
        batch: bool,
    ) -> Result<Option<Derived<F>>, Error> {
        let Lens { value, first, second, .. } = lens;
        let attempt =
            |recording: &Recording<F>| derive(call, recording, inputs, [value, first, second], batch);
        self.obstacle = Obstacle::TooLarge;
        if let Some(latest) = self.straight.as_deref()
            && call.check_outputs(lens, latest.output_lens()[0]).is_ok()
            && let Ok(derived) = attempt(latest)
        {
            return Ok(derived);
        }
        self.retrace(inputs, false)?;
        let Some(latest) = self.straight.as_deref() else { return Ok(None) };
        call.check_outputs(lens, latest.output_lens()[0])?;
        // A rule that runs only on plain floats fails here and works on the tape, which also reports true errors.
        Ok(attempt(latest).inspect_err(|_| self.obstacle = Obstacle::PlainRule).ok().flatten())
    }
}
