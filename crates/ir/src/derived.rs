//! One derivative of a program, ready to run at any point.

use std::sync::{Arc, OnceLock};

use dualtape_core::{Error, ErrorKind, Float, limits};

use crate::native::Generator;
use crate::optimize::{advance_terms, deliver, gather_strides, optimize, prune, simplify};
use crate::program::Program;
use crate::recover::recover;
use crate::room::{COMPILING_BYTES, has_room};
use crate::run::{Ending, Memory};
use crate::schedule::Schedule;
use crate::trace::{Callee, Trace};
use crate::transform::sparse::{Order, Pattern, assemble};
use crate::transform::{Hazards, jvp, separate_aliases, settle, stack, vjp, watch_ties};

/// The program of a trace without tensors, ready to be differentiated. `None` if too little of it repeats, or there
/// is no memory.
pub fn function_of<F: Float>(trace: Trace<F>) -> Option<Program> {
    labelled_function_of(trace, &[])
}

/// The same with a label for each guard, none of which is 0. Each operand of a guard is then the `Gate` of its label
/// and itself, which changes no number and stays with the guard through every pass.
pub fn labelled_function_of<F: Float>(trace: Trace<F>, labels: &[u32]) -> Option<Program> {
    let is_needed = trace.calls.iter().any(|call| !matches!(call.callee, Callee::Program(_)));
    let mut program = simplify(&recover(trace.into_listing(), labels, is_needed)?);
    separate_aliases(&mut program);
    arrange(&mut program);
    Some(program)
}

fn arrange(program: &mut Program) {
    for body in program.regions_mut().map(|region| Arc::make_mut(&mut region.body)) {
        if deliver(body) {
            *body = prune(body);
        }
        arrange(body);
    }
    // Made here, the copies get adjoints that are consecutive too.
    gather_strides(program);
    advance_terms(program);
}

/// A step from a function to one of its derivatives. Each is in the first input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pass {
    /// It adds an input for the tangent, and an output for the tangent of each.
    Jvp,
    /// It adds an input for the cotangent of each output, and an output for that of the point.
    Vjp,
    /// It adds an output for the entries of a sparse matrix. A Hessian adds the buffers of `Vjp` before that.
    Assemble(Order),
    /// It gives each entry of the last input, and of the last output, so many seeds side by side.
    Stack(usize),
    /// It keeps the outputs at these positions.
    Keep(Vec<usize>),
}

impl Pass {
    fn order(&self) -> usize {
        match self {
            Self::Jvp | Self::Vjp | Self::Assemble(Order::First) => 1,
            Self::Assemble(Order::Second) => 2,
            Self::Stack(_) | Self::Keep(_) => 0,
        }
    }
}

/// What some passes gave.
pub struct Derivation {
    pub program: Program,
    /// That of the last matrix that was assembled, and how many products it takes.
    pub pattern: Option<Pattern>,
    pub products: usize,
}

impl Derivation {
    /// `None` if a kernel has no rule for one of the passes, or a matrix is too dense to assemble.
    pub fn of(function: &Program, passes: &[Pass]) -> Option<Self> {
        let mut program = function.clone();
        let mut pattern = None;
        let mut products = 0;
        for (position, pass) in passes.iter().enumerate() {
            if position > 0 && matches!(pass, Pass::Jvp | Pass::Vjp) {
                program = simplify(&program);
            }
            program = match pass {
                Pass::Jvp => jvp(&program, &[0])?,
                Pass::Vjp => vjp(&program, &[0])?,
                Pass::Assemble(order) => {
                    let assembly = assemble(&prune(&program), *order)?;
                    pattern = Some(assembly.pattern);
                    products += assembly.products;
                    assembly.program
                }
                Pass::Stack(count) => stack(&prune(&program), *count)?,
                Pass::Keep(positions) => program.with_outputs(positions),
            };
        }
        Some(Self { program: optimize(&program), pattern, products })
    }
}

/// As many straight-line operations would take about the same memory to compile.
fn compiling_load(function: &Program) -> usize {
    /// The trips whose entries in tables take the room of one operation.
    const TRIPS: usize = 32;
    let loops = function.loops.iter().map(|looped| looped.body.operations() + looped.trips as usize / TRIPS);
    function.statements.len() + loops.sum::<usize>()
}

/// What became of a call, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Answered,
    /// It is answered, though a derivative on the way was not finite.
    AnsweredWithCare,
    /// The guards hold, but it met a singular point that only the tape can settle.
    InDoubt,
    /// A guard or a kernel failed.
    Stale,
}

/// The last output of its program is the derivative of highest order.
pub struct Derived {
    pub schedule: Schedule,
    /// The pattern of the last matrix that it assembles, for the caller to take, and how many products that needs.
    pub pattern: Option<Pattern>,
    pub products: usize,
    /// About the cycles that the same arithmetic would take one number at a time.
    pub scalar_cycles: usize,
    function: Arc<Program>,
    passes: Vec<Pass>,
    hazards: Hazards,
    /// What tells a harmless singular point from one that matters, and the derivative that takes the sides of ties.
    /// Each is compiled when a call first needs it.
    probe: OnceLock<Option<Schedule>>,
    sided: OnceLock<Option<Schedule>>,
    /// The same with room for more trips, once a `while` has needed that.
    roomier: OnceLock<Option<Box<Derived>>>,
}

impl Derived {
    /// `None` if the passes cannot be applied, the result is too large, or there is no memory to compile in.
    pub fn new(function: &Arc<Program>, passes: Vec<Pass>, generator: Generator) -> Option<Self> {
        let order: usize = passes.iter().map(Pass::order).sum();
        has_room(compiling_load(function) * (order + 1), COMPILING_BYTES).then_some(())?;
        let hazards = if order > 0 { Hazards::of(function, order > 1) } else { Hazards::default() };
        let Derivation { program, pattern, products } =
            Derivation::of(&watch_ties(function, hazards), &passes)?;
        let schedule = Schedule::new(&program, generator).ok()?;
        let [probe, sided] = Default::default();
        let scalar_cycles = program.scalar_cycles();
        Some(Self {
            schedule,
            pattern,
            products,
            scalar_cycles,
            function: function.clone(),
            passes,
            hazards,
            probe,
            sided,
            roomier: OnceLock::new(),
        })
    }

    /// It is an error if there is no memory.
    ///
    /// # Panics
    /// If a buffer has the wrong length.
    #[inline]
    pub fn run<F: Float>(
        &self,
        inputs: &[&[F]],
        outputs: &mut [&mut [F]],
        memory: &mut Memory<F>,
    ) -> Result<Verdict, Error> {
        if let Some(Some(roomier)) = self.roomier.get() {
            return roomier.run(inputs, outputs, memory);
        }
        Ok(match self.schedule.run(inputs, outputs, memory)? {
            ending @ (Ending::Outgrown | Ending::StackFull(_)) => {
                self.roomier::<F>(ending)?.run(inputs, outputs, memory)?
            }
            Ending::Regular => Verdict::Answered,
            Ending::Careful if self.hazards.are_possible() => self.settle(inputs, outputs, memory)?,
            Ending::Careful => Verdict::AnsweredWithCare,
            Ending::InDoubt => Verdict::InDoubt,
            Ending::Stale => Verdict::Stale,
        })
    }

    #[cold]
    fn roomier<F>(&self, ending: Ending) -> Result<&Self, Error> {
        const GROWTH: usize = 4;
        let grow = || {
            let function = Arc::new(match ending {
                Ending::StackFull(room) => self.function.with_taller_stacks(room, GROWTH as u32)?,
                _ => self.function.with_room(&|trips| GROWTH * trips),
            });
            let roomier = Self::new(&function, self.passes.clone(), self.schedule.generator)?;
            limits::within_budget::<F>("iterate", roomier.schedule.footprint).ok().map(|()| Box::new(roomier))
        };
        let cause = "the states of all its trips do not fit in the memory budget";
        self.roomier
            .get_or_init(grow)
            .as_deref()
            .ok_or_else(|| Error::new(ErrorKind::Limit, "iterate", cause))
    }

    /// The settled function with some of its outputs, and then some passes.
    fn settled(&self, outputs: &[usize], passes: &[Pass]) -> Option<Schedule> {
        let program =
            Derivation::of(&prune(&settle(&self.function, self.hazards).with_outputs(outputs)), passes)?
                .program;
        Schedule::new(&program, self.schedule.generator).ok()
    }

    /// Finds out whether every zero had the right to win, and takes the sides of ties.
    #[cold]
    fn settle<F: Float>(
        &self,
        inputs: &[&[F]],
        outputs: &mut [&mut [F]],
        memory: &mut Memory<F>,
    ) -> Result<Verdict, Error> {
        let Some(probe) = self.probe.get_or_init(|| self.settled(&[1, 2], &[])) else {
            return Ok(Verdict::InDoubt);
        };
        let mut doubts = limits::zeros::<F>("compile", probe.output_lens[0])?;
        let mut flags = [F::zero(); 2];
        let ending =
            probe.run(&inputs[..self.function.inputs.len()], &mut [&mut doubts, &mut flags], memory)?;
        let [hides_doubt, has_tie] = flags.map(|flag| flag.is_nan());
        if ending.is_early() || hides_doubt || doubts.iter().any(|doubt| doubt.is_nan()) {
            return Ok(Verdict::InDoubt);
        }
        if !has_tie {
            return Ok(Verdict::AnsweredWithCare);
        }
        // The shadow does not pass through a kernel, so ties on its two sides might disagree.
        let highest = self.sided.get_or_init(|| {
            let passes = [&self.passes[..], &[Pass::Keep(vec![outputs.len() - 1])]].concat();
            let sided =
                (!self.function.anywhere(&Program::has_kernels)).then(|| self.settled(&[0], &passes))??;
            (sided.output_lens.last() == self.schedule.output_lens.last()).then_some(sided)
        });
        let (Some(highest), Some(last)) = (highest, outputs.last_mut()) else { return Ok(Verdict::InDoubt) };
        let is_stale = highest.run(inputs, &mut [last], memory)?.is_early();
        Ok(if is_stale { Verdict::InDoubt } else { Verdict::AnsweredWithCare })
    }
}
