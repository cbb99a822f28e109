//! Running a closure once to record what it computes.

mod active;
pub(crate) mod algebra;
mod bounds;
mod call;
mod capture;
mod fingerprint;
mod flag;
mod flat;
mod kernels;
mod level;
mod listing;
mod masks;
mod moving;
mod number;
mod operations;
mod product;
mod recorder;
mod replay;
mod scalarize;
mod speculation;
mod statistics;
mod tensor;
pub(crate) mod unroll;

use std::panic::Location;
use std::sync::Arc;

use dualtape_core::{Error, Float, Shape, Tensor, limits};

pub(crate) use self::active::{active, record};
pub use self::active::{drop_zero_products, sweeping};
pub use self::bounds::ends_early;
pub(crate) use self::call::{Callee, Fragment, Repetition, Shared, TracedCall};
pub(crate) use self::capture::{Capture, Captured, Inner};
pub use self::flag::Flag;
pub(crate) use self::flat::{CONSTANT, Code, Instruction, Rigor};
pub use self::flat::{Decision, Trace};
pub(crate) use self::listing::{Input, Listing};
pub(crate) use self::masks::require_values;
pub use self::masks::{Depth, Scope};
pub use self::number::Traced;
pub use self::product::{HessianProduct, hessian_product};
pub(crate) use self::recorder::{Link, Operand, Recorder};
pub use self::replay::Replay;
pub(crate) use self::speculation::unwind;
pub use self::speculation::{
    Cause, Reach, Refusal, Site, Speculated, Speculation, abandon, is_speculating, speculate,
};
pub(crate) use self::tensor::Call;
use crate::graph::singular::Derivative;
use crate::graph::{Buffer, Id, Op};
use crate::room::collected;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Node {
    Scalar(Op),
    /// An entry of [`Recording::tensors`].
    Tensor(u32),
    /// The entry of a tensor at a row-major position.
    Entry(Id, usize),
}

pub(crate) struct TensorNode<F: Float> {
    pub(crate) shape: Shape,
    pub(crate) source: Source<F>,
    /// The values of the scalars that it packs, if it does.
    packed: Option<Tensor<F>>,
}

pub(crate) enum Source<F: Float> {
    Constant(Tensor<F>),
    Scalars(Vec<Id>),
    Applied { op: Arc<dyn Call<F>>, inputs: Vec<Id>, in_sweep: bool },
}

/// A [`Trace`] with each distinct operation once.
pub struct Recording<F: Float> {
    pub(crate) nodes: Vec<Node>,
    pub(crate) tensors: Vec<TensorNode<F>>,
    pub(crate) input_lens: [usize; 4],
    pub outputs: [Vec<Id>; 3],
    /// Which derivative its outputs hold beside the value, if any.
    pub derivative: Option<Derivative>,
    /// Whether it is a kernel of a larger function, which may level off behind any of its results.
    pub is_partial: bool,
    repeatable: bool,
    /// Where each guard was first asked, if the trace still had its decisions.
    guard_places: Vec<&'static Location<'static>>,
}

/// The buffers that a recording reads, in the order in which every function here takes them.
pub(crate) const INPUTS: [Buffer; 4] = [Buffer::Input, Buffer::Shared, Buffer::Data, Buffer::Seed];
/// The buffers that it writes.
pub(crate) const OUTPUTS: [Buffer; 3] = [Buffer::Value, Buffer::First, Buffer::Second];

/// A function from the buffers that compiled code reads to those that it writes.
type Body<'a, F> = dyn FnMut([&[Traced<F>]; 4]) -> Result<[Vec<Traced<F>>; 3], Error> + 'a;

/// Records `body` at `inputs`. `None` if it takes more than `limit` operations, or more memory than there is.
///
/// In a trace of the user's closure, only the point and the shared inputs count as variables.
pub fn trace<F: Float>(
    inputs: [&[F]; 4],
    limit: usize,
    is_closure: bool,
    body: &mut Body<'_, F>,
) -> Result<Option<Trace<F>>, Error> {
    let input_lens = inputs.map(<[F]>::len);
    let tracing = active::Tracing::begin(limit);
    let varies = is_closure.then(|| limits::filled("compile", input_lens[0] + input_lens[1], true));
    let Ok(varies) = varies.transpose() else { return Ok(None) };
    active(|recorder| {
        recorder.varies = varies;
        recorder.tensor_varies =
            |node, varies| match node.downcast_ref::<TensorNode<F>>().map(|node| &node.source) {
                Some(Source::Scalars(ids)) => ids.iter().any(varies),
                Some(Source::Applied { op, inputs, .. }) => {
                    inputs.iter().enumerate().any(|(input, id)| varies(id) && op.differentiates(input))
                }
                _ => false,
            };
    });
    let traced = inputs.map(|values| collected(values.iter().map(|&value| Traced::input(value))));
    let [Ok(x), Ok(shared), Ok(data), Ok(seed)] = traced else { return Ok(None) };
    let outputs = dualtape_core::error::catch(|| body([&x, &shared, &data, &seed]));
    let outputs =
        outputs.map(|outputs| outputs.map(|values| collected(values.into_iter().map(Traced::node))));
    let recorder = tracing.end()?;
    // An error after the limit is that of an abandoned sweep, or one that the tape will meet again.
    if recorder.overflowed {
        return Ok(None);
    }
    let [Ok(value), Ok(first), Ok(second)] = outputs? else { return Ok(None) };
    Ok(Some(recorder.into_trace(input_lens, [value, first, second])))
}

impl Recorder {
    fn into_trace<F: Float>(self, input_lens: [usize; 4], outputs: [Vec<Id>; 3]) -> Trace<F> {
        let Self {
            instructions,
            constants,
            functions,
            tensor_nodes,
            tensors,
            calls,
            decisions,
            repeatable,
            ..
        } = self;
        let tensors =
            tensors.into_iter().map(|node| *node.downcast().expect("one width in a trace")).collect();
        Trace {
            instructions,
            constants,
            functions,
            tensor_nodes,
            tensors,
            input_lens,
            outputs,
            calls,
            repeatable,
            decisions,
        }
    }
}

impl<F: Float> Recording<F> {
    /// The lengths of the three outputs.
    pub fn output_lens(&self) -> [usize; 3] {
        self.outputs.each_ref().map(Vec::len)
    }

    /// Whether it applies any primitive.
    pub fn has_tensors(&self) -> bool {
        !self.tensors.is_empty()
    }

    /// The number of operations.
    pub fn operations(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn tensor(&self, id: Id) -> &TensorNode<F> {
        &self.tensors[self.tensor_index(id)]
    }

    fn tensor_index(&self, id: Id) -> usize {
        match self.nodes[id as usize] {
            Node::Tensor(index) => index as usize,
            node => unreachable!("{node:?} is not a tensor"),
        }
    }

    /// The tensors that the node at `position` reads or makes.
    fn tensors_at(&self, position: usize) -> impl Iterator<Item = usize> {
        let (own, read) = match &self.nodes[position] {
            Node::Entry(tensor, _) => (None, std::slice::from_ref(tensor)),
            &Node::Tensor(own) => match &self.tensors[own as usize].source {
                Source::Applied { inputs, .. } => (Some(own as usize), &inputs[..]),
                _ => (Some(own as usize), &[][..]),
            },
            Node::Scalar(_) => (None, &[][..]),
        };
        read.iter().map(|&id| self.tensor_index(id)).chain(own)
    }

    /// For each tensor, the position of the last node that needs it.
    fn last_reads(&self) -> Vec<usize> {
        let mut last_reads = vec![0; self.tensors.len()];
        for position in (0..self.nodes.len()).filter(|_| self.has_tensors()) {
            self.tensors_at(position).for_each(|tensor| last_reads[tensor] = position);
        }
        last_reads
    }

    /// The tensors that a replay must free at `position`, since no budget counts them.
    fn spent_at(&self, position: usize, last_reads: &[usize]) -> impl Iterator<Item = usize> {
        self.tensors_at(position).filter(move |&tensor| last_reads[tensor] == position)
    }
}
