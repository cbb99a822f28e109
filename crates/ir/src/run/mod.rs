//! A compiled function of one point.

mod interpret;
mod program;
mod runnable;
mod tensors;

use std::sync::{Arc, OnceLock};

use dualtape_core::spare::{Reusable, bytes_of};
use dualtape_core::{Float, Tensor};

use self::program::Program;
pub(crate) use self::runnable::{PORTABLE_LANES, Runnable};
pub(crate) use self::tensors::TensorStep;
use crate::graph::{Buffer, Graph, Op, relax, vectorize};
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

/// The length of each [`Buffer`] of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lens {
    pub x: usize,
    pub shared: usize,
    pub data: usize,
    pub seed: usize,
    pub value: usize,
    pub first: usize,
    pub second: usize,
}

impl Lens {
    #[inline(always)]
    pub(crate) fn new([x, shared, data, seed]: [usize; 4], [value, first, second]: [usize; 3]) -> Self {
        Self { x, shared, data, seed, value, first, second }
    }

    /// In the order of [`Buffer`].
    #[inline(always)]
    fn in_order(self) -> impl Iterator<Item = usize> {
        [self.x, self.shared, self.data, self.seed, self.value, self.first, self.second].into_iter()
    }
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
    lens: Lens,
    steps: Arc<[TensorStep<F>]>,
    generator: Generator,
    fast: Program<F>,
    /// The graph as it was written, which is compiled when the fast program first meets infinity or NaN.
    careful: Option<(Graph, OnceLock<Program<F>>)>,
}

impl<F: Float> Executable<F> {
    /// `None` if the recording is too large.
    pub fn new(recording: &Recording<F>, generator: Generator) -> Option<Self> {
        let Lowered { graph, steps, lens } = lower(recording, UNROLL_LIMIT)?;
        let mut relaxed = relax(&graph);
        relaxed.watch(Buffer::is_derivative);
        let careful =
            relaxed.ops.iter().any(|op| matches!(op, Op::Watch(_))).then(|| (graph, OnceLock::new()));
        Some(Self { careful, ..Self::of_graph(vectorize(relaxed), steps, lens, generator) })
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

    /// Fills the outputs, unless a buffer has another length, a guard fails or a kernel does.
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
        let (graph, program) = self.careful.as_ref().expect("a watched program has a careful form");
        let program = program
            .get_or_init(|| Program::new(vectorize(graph.clone()), &self.steps, self.lens, self.generator));
        // SAFETY: as the caller promises.
        unsafe { program.run(&self.steps, frame, workspace) & STALE == 0 }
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
