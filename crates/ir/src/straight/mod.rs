//! A compiled function of one point.

mod interpret;
mod program;
mod tensors;

use std::sync::{Arc, OnceLock};

use dualtape_core::spare::{Reusable, bytes_of};
use dualtape_core::{Float, Tensor};

use self::program::Program;
use crate::derived::Verdict;
use crate::graph::{Buffer, Graph, Op, relax, vectorize};
use crate::lower::{Lens, Lowered, TensorStep, lower};
use crate::native::{Generator, NOT_FINITE};
use crate::room::{COMPILING_BYTES, has_room};
use crate::trace::Recording;
use crate::trace::unroll::UNROLL_LIMIT;

/// The buffers of one call.
pub struct Frame<'a, F> {
    /// The point, the inputs that a batch shares, the inputs that are not differentiated, and the seed.
    pub inputs: [&'a [F]; 4],
    /// The value and up to two derivatives.
    pub outputs: [&'a mut [F]; 3],
}

impl<F> Frame<'_, F> {
    #[inline(always)]
    pub fn lens(&self) -> Lens {
        let ([x, shared, data, seed], [value, first, second]) = (&self.inputs, &self.outputs);
        Lens::new([x.len(), shared.len(), data.len(), seed.len()], [value.len(), first.len(), second.len()])
    }

    /// A copy to pass out of line, so that the original can stay in registers.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Frame<'_, F> {
        let [value, first, second] = &mut self.outputs;
        Frame { inputs: self.inputs, outputs: [value, first, second] }
    }
}

/// The memory that a call works in. It grows on first use and is then reused.
#[derive(Clone, Default)]
pub struct Workspace<F: Float> {
    scratch: Vec<F>,
    /// The result of each tensor step that something has yet to read.
    tensors: Vec<Option<Tensor<F>>>,
    /// Set by a run whose guards held, but which met a singular point that only the tape can settle.
    pub is_in_doubt: bool,
}

impl<F: Float> Workspace<F> {
    pub fn bytes(&self) -> usize {
        bytes_of(&self.scratch)
    }

    /// Why the code that has just run in it gave no answer.
    pub fn failure(&mut self) -> Verdict {
        if std::mem::take(&mut self.is_in_doubt) { Verdict::InDoubt } else { Verdict::Stale }
    }
}

impl<F: Float> Reusable for Workspace<F> {
    fn recycle(&mut self) -> usize {
        self.tensors.clear();
        self.is_in_doubt = false;
        bytes_of(&self.scratch)
    }
}

/// A recording, compiled. It can be run from many threads at once.
pub struct Executable<F: Float> {
    lens: Lens,
    steps: Arc<[TensorStep<F>]>,
    generator: Generator,
    fast: Program<F>,
    /// What the careful program is compiled from, when the fast one first raises its alarm.
    careful: Option<(Lowered<F>, OnceLock<Program<F>>)>,
}

impl<F: Float> Executable<F> {
    /// `None` if the recording is too large.
    pub fn new(recording: &Recording<F>, generator: Generator) -> Option<Self> {
        let mut lowered = lower(recording, UNROLL_LIMIT)?;
        let mut relaxed = relax(lowered.watched().as_ref().unwrap_or(&lowered.graph));
        relaxed.watch(Buffer::is_derivative);
        let is_watched = relaxed.ops.iter().any(|op| matches!(op, Op::Watch(_)));
        let fast = Self::of_graph(vectorize(relaxed), lowered.steps.clone(), lowered.lens, generator);
        Some(Self { careful: is_watched.then(|| (lowered, OnceLock::new())), ..fast })
    }

    /// Compiles a graph that has no careful form to fall back on.
    pub(crate) fn of_graph(
        graph: Graph,
        steps: Arc<[TensorStep<F>]>,
        lens: Lens,
        generator: Generator,
    ) -> Self {
        Self { lens, fast: Program::new(graph, &steps, lens, generator), generator, steps, careful: None }
    }

    /// The number of scalar operations that a call runs.
    pub fn operations(&self) -> usize {
        self.fast.operations
    }

    /// Whether it is too large for machine code.
    pub fn is_oversized(&self) -> bool {
        self.fast.is_oversized
    }

    /// Why the generator gave no code, if it was asked and did not.
    pub fn refusal(&self) -> Option<&str> {
        self.fast.refusal.as_deref()
    }

    /// The bytes of its code.
    pub fn bytes(&self) -> usize {
        self.fast.bytes()
    }

    /// Fills the outputs, unless a buffer has another length, a guard or a kernel fails, or it ends in doubt.
    #[inline(always)]
    pub fn run(&self, frame: &mut Frame<F>, workspace: &mut Workspace<F>) -> bool {
        let differences =
            frame.lens().in_order().zip(self.lens.in_order()).fold(0, |any, (got, want)| any | got ^ want);
        if differences != 0 {
            return false;
        }
        // SAFETY: the buffers have the lengths that the program was made for.
        match unsafe { self.fast.run(&self.steps, frame, workspace) } {
            0 => true,
            // SAFETY: as above.
            NOT_FINITE => unsafe { self.run_carefully(&mut frame.reborrow(), workspace) },
            _ => false,
        }
    }

    /// # Safety
    /// The buffers have the lengths `self.lens`.
    #[cold]
    unsafe fn run_carefully(&self, frame: &mut Frame<F>, workspace: &mut Workspace<F>) -> bool {
        // The careful graph has a shadow and marks beside each operation.
        let careful = self.careful.as_ref().filter(|(lowered, program)| {
            program.get().is_some() || has_room(lowered.graph.ops.len(), 2 * COMPILING_BYTES)
        });
        let alarms = careful.map_or(NOT_FINITE, |(lowered, program)| {
            let program = program.get_or_init(|| {
                Program::new(vectorize(lowered.careful()), &self.steps, self.lens, self.generator)
            });
            // SAFETY: as the caller promises.
            unsafe { program.run(&self.steps, frame, workspace) }
        });
        workspace.is_in_doubt |= alarms == NOT_FINITE;
        alarms == 0
    }
}

/// All the memory of a call, by [`Buffer`].
struct Memory<'a, 'b, F> {
    frame: &'a mut Frame<'b, F>,
    scratch: &'a mut [F],
}

impl<F> Memory<'_, '_, F> {
    fn read(&self, buffer: Buffer) -> &[F] {
        self.frame.inputs.get(buffer as usize).copied().unwrap_or(self.scratch)
    }

    fn write(&mut self, buffer: Buffer) -> &mut [F] {
        match self.frame.outputs.get_mut(buffer as usize - Buffer::Value as usize) {
            Some(output) => output,
            None => self.scratch,
        }
    }
}
