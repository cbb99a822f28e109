//! A compiled function of one point.

mod interpret;
mod program;
mod runnable;
mod tensors;

use std::sync::{Arc, OnceLock};

use dualtape_core::spare::{Reusable, bytes_of};
use dualtape_core::{Error, Float, Tensor};

use self::program::Program;
pub(crate) use self::runnable::{PORTABLE_LANES, Runnable};
pub(crate) use self::tensors::TensorStep;
use crate::graph::{Buffer, Graph, Op, relax, watch, watch_all};
use crate::lower::{Lowered, lower};
use crate::native::{Generator, NOT_FINITE, STALE};
use crate::trace::Recording;

/// A tensor operation of up to this many scalar ones is quicker unrolled than as a kernel.
pub(crate) const UNROLL_LIMIT: usize = 512;

/// The buffers of one call.
pub struct Frame<'a, F> {
    /// The point, the inputs that a batch shares, the inputs that are not differentiated, and the seed.
    pub inputs: [&'a [F]; 4],
    /// The value and up to two derivatives.
    pub outputs: [&'a mut [F]; 3],
}

impl<F> Frame<'_, F> {
    /// The length of each buffer.
    #[inline(always)]
    pub fn lens(&self) -> [usize; 7] {
        let ([a, b, c, d], [e, f, g]) = (&self.inputs, &self.outputs);
        [a.len(), b.len(), c.len(), d.len(), e.len(), f.len(), g.len()]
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
}

impl<F: Float> Workspace<F> {
    pub fn bytes(&self) -> usize {
        bytes_of(&self.scratch)
    }
}

impl<F: Float> Reusable for Workspace<F> {
    fn recycle(&mut self) -> usize {
        self.tensors.clear();
        bytes_of(&self.scratch)
    }
}

/// A recording, compiled. It can be run from many threads at once.
pub struct Executable<F: Float> {
    lens: [usize; 7],
    steps: Arc<[TensorStep<F>]>,
    generator: Generator,
    fast: Program<F>,
    /// The graph as it was written, which is compiled when the fast program first meets infinity or NaN.
    careful: Option<(Graph, OnceLock<Option<Program<F>>>)>,
}

impl<F: Float> Executable<F> {
    /// `None` if the recording is too large.
    pub fn new(recording: &Recording<F>, generator: Generator) -> Result<Option<Self>, Error> {
        let Some(Lowered { graph, steps, lens }) = lower(recording, UNROLL_LIMIT) else { return Ok(None) };
        let mut relaxed = relax(&graph);
        let watched = watch(&relaxed, Buffer::is_derivative);
        watch_all(&mut relaxed, &watched);
        let careful =
            relaxed.ops.iter().any(|op| matches!(op, Op::Watch(_))).then(|| (graph, OnceLock::new()));
        Ok(Some(Self {
            lens,
            fast: Program::new(relaxed, &steps, lens, generator)?,
            generator,
            steps,
            careful,
        }))
    }

    /// Compiles a graph that has no careful form to fall back on.
    pub(crate) fn of_graph(
        graph: Graph,
        steps: Arc<[TensorStep<F>]>,
        lens: [usize; 7],
        generator: Generator,
    ) -> Result<Self, Error> {
        Ok(Self {
            lens,
            fast: Program::new(graph, &steps, lens, generator)?,
            generator,
            steps,
            careful: None,
        })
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

    /// Fills the outputs, unless a buffer has another length, a guard fails or a kernel does.
    #[inline(always)]
    pub fn run(&self, frame: &mut Frame<F>, workspace: &mut Workspace<F>) -> bool {
        let differences =
            frame.lens().into_iter().zip(self.lens).fold(0, |any, (got, want)| any | got ^ want);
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
        let (graph, program) = self.careful.as_ref().expect("a watched program has a careful form");
        let program =
            program.get_or_init(|| Program::new(graph.clone(), &self.steps, self.lens, self.generator).ok());
        // SAFETY: as the caller promises.
        program
            .as_ref()
            .is_some_and(|program| unsafe { program.run(&self.steps, frame, workspace) } & STALE == 0)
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
