//! Traces a recording of many small tensors again as scalars, so that its loops can be found.
//!
//! The scalars are then differentiated in place of the primitives' rules, so only built-in operations qualify.

use dualtape_core::plumbing::{Level, Meaning};
use dualtape_core::table::{Binary, BinaryOp, Unary, UnaryOp};
use dualtape_core::{Error, Float, limits};

use super::operations::asking_at;
use super::replay::scalar;
use super::unroll::{Arithmetic, is_built_in, recipe};
use super::{Call, Node, Recording, Source, Trace, Traced, algebra, statistics, trace};
use crate::graph::{Id, Op};
use crate::room::collected;

/// With fewer tensors, straight-line code is as quick.
pub(super) const FEWEST_TENSORS: usize = 256;
/// Beyond this many entries, or terms of a product, a kernel is quicker than scalar code.
pub(super) const MOST_ENTRIES: usize = 64;
const MOST_TERMS: usize = 512;

struct Tracer;

impl<F: Float> Arithmetic<Traced<F>> for Tracer {
    fn zero(&mut self) -> Traced<F> {
        Traced::default()
    }

    fn unary(&mut self, op: Unary, a: Traced<F>) -> Traced<F> {
        op.of(a)
    }

    fn binary(&mut self, op: Binary, a: Traced<F>, b: Traced<F>) -> Traced<F> {
        op.of(a, b)
    }
}

impl<F: Float> Recording<F> {
    /// The same function without tensors, traced at `inputs`, where it holds.
    ///
    /// `None` unless it has many tensors, all of them small, and takes at most `limit` operations.
    pub fn scalarized(&self, inputs: [&[F]; 4], limit: usize) -> Option<Trace<F>> {
        // The scalar form of a statistic rounds otherwise than its kernel, so it serves only where no kernel can run.
        let is_statistic = |source: &Source<F>| matches!(source, Source::Applied { op, .. } if matches!(op.meaning(), Meaning::OfLines(_)));
        (self.tensors.len() >= FEWEST_TENSORS && !self.tensors.iter().any(|it| is_statistic(&it.source)))
            .then(|| self.without_tensors(inputs, limit))?
    }

    /// The same, however few its tensors are, and with statistics too.
    pub fn without_tensors(&self, inputs: [&[F]; 4], limit: usize) -> Option<Trace<F>> {
        let qualifies = self.tensors.iter().all(|tensor| match &tensor.source {
            Source::Applied { op, .. } if op.meaning() == Meaning::Factors => true,
            Source::Applied { op, inputs, .. } => is_small(
                &**op,
                &Vec::from_iter(inputs.iter().map(|&id| &self.tensor(id).shape[..])),
                &tensor.shape,
            ),
            _ => true,
        });
        let mut body = |inputs: [&[Traced<F>]; 4]| {
            self.replay_as_scalars(inputs).ok_or_else(|| Error::user("a kernel is needed"))
        };
        qualifies.then(|| trace(inputs, limit, false, &mut body).ok()?)?
    }

    fn replay_as_scalars(&self, inputs: [&[Traced<F>]; 4]) -> Option<[Vec<Traced<F>>; 3]> {
        let (index, last_reads) = (|id: Id| self.tensor_index(id), self.last_reads());
        let mut guard_places = self.guard_places.iter();
        let mut scalars = limits::with_capacity("compile", self.nodes.len()).ok()?;
        let mut tensors: Vec<Vec<Traced<F>>> = limits::with_capacity("compile", self.tensors.len()).ok()?;
        for (position, &node) in self.nodes.iter().enumerate() {
            scalars.push(match node {
                // Sharing has ordered the operands by age, which differs among the steps of a loop for constants.
                Node::Scalar(Op::Binary(op @ (Binary::Add | Binary::Mul), a, b))
                    if !Traced::is_provisional(&scalars[a as usize]) =>
                {
                    op.of(scalars[b as usize], scalars[a as usize])
                }
                Node::Scalar(op @ Op::Guard(..)) if let Some(place) = guard_places.next() => {
                    asking_at(place, || scalar(op, &scalars, inputs)).ok()?
                }
                Node::Scalar(op) => scalar(op, &scalars, inputs).ok()?,
                Node::Entry(tensor, at) => tensors[index(tensor)][at],
                Node::Tensor(own) => {
                    let tensor = &self.tensors[own as usize];
                    tensors.push(match &tensor.source {
                        Source::Constant(values) => {
                            collected(values.view().iter().map(|&value| Traced::from_float(value))).ok()?
                        }
                        Source::Scalars(ids) => collected(ids.iter().map(|&id| scalars[id as usize])).ok()?,
                        Source::Applied { op, inputs, .. } => {
                            let shapes: Vec<&[usize]> =
                                inputs.iter().map(|&id| &self.tensor(id).shape[..]).collect();
                            let entries: Vec<&[Traced<F>]> =
                                inputs.iter().map(|&id| &tensors[index(id)][..]).collect();
                            apply(&**op, &shapes, &entries, &tensor.shape)?
                        }
                    });
                    Traced::default()
                }
            });
            self.spent_at(position, &last_reads).for_each(|tensor| tensors[tensor] = Vec::new());
        }
        let [value, first, second] =
            self.outputs.each_ref().map(|ids| collected(ids.iter().map(|&id| scalars[id as usize])).ok());
        Some([value?, first?, second?])
    }
}

/// Whether an operation on these shapes may have a scalar form.
pub(super) fn is_small<F: Float>(op: &dyn Call<F>, inputs: &[&[usize]], shape: &[usize]) -> bool {
    let len = |shape: &[usize]| shape.iter().product::<usize>();
    (1..=MOST_ENTRIES).contains(&len(shape))
        && match is_built_in(op) {
            true => inputs.iter().all(|input| len(input) <= MOST_ENTRIES),
            false => op.meaning() != Meaning::Opaque,
        }
}

pub(super) fn apply<F: Float>(
    op: &dyn Call<F>,
    shapes: &[&[usize]],
    entries: &[&[Traced<F>]],
    shape: &[usize],
) -> Option<Vec<Traced<F>>> {
    match op.meaning() {
        Meaning::Factors => Some(Vec::new()),
        Meaning::Reshape => Some(entries[0].to_vec()),
        Meaning::Opaque | Meaning::Linear | Meaning::Product => {
            Some(recipe(op, shapes, shape, MOST_TERMS)?.follow(&mut Tracer, &entries.concat()))
        }
        Meaning::OfLines(statistic) => {
            (entries[0].len() <= MOST_TERMS).then_some(())?;
            statistics::apply(statistic, op.structure(shapes), shapes[0], entries[0])
        }
        meaning => {
            let is_solve = matches!(meaning, Meaning::Solve | Meaning::SolveLower | Meaning::SolveUpper);
            let &[order @ 1..=8, _] = shapes[0] else { return None };
            (shape.len() <= 2).then_some(())?;
            algebra::apply(meaning, order, entries[0], if is_solve { entries[1] } else { &[] })
        }
    }
}
