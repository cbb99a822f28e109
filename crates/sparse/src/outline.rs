//! The structure of a recording without its values: all that its sparsity pattern depends on.

use std::ops::Range;

use dualtape_core::spare::bytes_of;
use dualtape_core::tape::{Action, CONSTANT, Leaf, Outputs, Recording, Rule, SUM};
use dualtape_core::{Error, Number, Shape, Structure, Tensor, limits};
use smallvec::SmallVec;

use super::labels::{Labels, read_labels};
use super::passing::{Link, Origins};
use super::{Graph, OPERATION, Origin, SparsityPattern};

/// Two recordings with equal outlines have the same pattern.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    /// Plain floats are swept in another way than numbers that carry derivatives.
    plain: bool,
    /// Where each part of the input is on the tape, and its number of entries.
    leaves: Vec<(Place, usize)>,
    scalar_inputs: usize,
    tensor_count: usize,
    nodes: Vec<[u32; 2]>,
    terms: Vec<u32>,
    sums: Vec<Range<usize>>,
    /// Each step that involves a tensor, after the number of scalars that came before it.
    steps: Vec<(usize, TensorStep)>,
    output_terms: Vec<u32>,
    output_tensor: Option<u32>,
    output_len: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Scalars,
    Tensor(usize),
}

#[derive(Clone, Debug, PartialEq)]
enum TensorStep {
    Apply { output: u32, link: Link },
    Pack { output: u32, terms: Range<usize> },
    Unpack { tensor: u32, entries: Range<usize> },
}

fn refill<T>(vec: &mut Vec<T>, entries: impl ExactSizeIterator<Item = T>) -> Result<(), Error> {
    vec.clear();
    limits::reserve(OPERATION, vec, entries.len())?;
    vec.extend(entries);
    Ok(())
}

impl Outline {
    /// Becomes the outline of `recording`, in the memory that it already has.
    pub fn trace<S: Number>(&mut self, recording: &Recording<S>) -> Result<(), Error> {
        let tape = recording.tape();
        let place = |leaf: &Leaf| match leaf {
            Leaf::Scalars(_) => Place::Scalars,
            Leaf::Tensor(number) => Place::Tensor(*number),
        };
        refill(
            &mut self.leaves,
            recording.leaves().iter().map(|leaf| (place(leaf), recording.leaf_len(leaf))),
        )?;
        refill(&mut self.nodes, tape.nodes.iter().map(|node| node.operands))?;
        refill(&mut self.terms, tape.terms.iter().map(|term| term.node))?;
        refill(&mut self.sums, tape.sums.iter().cloned())?;
        let (terms, tensor) = match recording.outputs() {
            Outputs::Scalars(terms) => (terms, None),
            Outputs::Tensor(number) => (&[][..], number),
        };
        refill(&mut self.output_terms, terms.iter().map(|term| term.node))?;
        (self.output_tensor, self.output_len) = (tensor, recording.output_len());
        (self.plain, self.scalar_inputs, self.tensor_count) = (S::PLAIN, tape.inputs, tape.shapes.len());

        self.steps.clear();
        limits::reserve(OPERATION, &mut self.steps, tape.entries.len())?;
        let _seed_axis = limits::SeedAxis::allow();
        let mut seeds = limits::filled(OPERATION, tape.shapes.len(), None)?;
        let mut labels = Labels::up_to(0)?;
        for entry in &tape.entries {
            let step = match &entry.action {
                Action::Apply { output, rule } => {
                    TensorStep::Apply { output: *output, link: link(rule, &mut labels, &mut seeds)? }
                }
                Action::Pack { output, terms } => TensorStep::Pack { output: *output, terms: terms.clone() },
                &Action::Unpack { tensor, start, count } => {
                    TensorStep::Unpack { tensor, entries: start..start + count }
                }
            };
            self.steps.push((entry.position, step));
        }
        Ok(())
    }

    /// The memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        let map_bytes = |(_, step): &(usize, TensorStep)| match step {
            TensorStep::Apply { link, .. } => bytes_of(&link.map),
            _ => 0,
        };
        let scalars = bytes_of(&self.nodes) + bytes_of(&self.terms) + bytes_of(&self.sums);
        let ends = bytes_of(&self.leaves) + bytes_of(&self.output_terms);
        scalars + ends + bytes_of(&self.steps) + self.steps.iter().map(map_bytes).sum::<usize>()
    }

    /// Which outputs depend on which inputs.
    pub fn pattern(&self) -> Result<SparsityPattern, Error> {
        self.pattern_within(usize::MAX)
    }

    /// The same, or an error if it looks set to have more than `most` entries.
    pub(crate) fn pattern_within(&self, most: usize) -> Result<SparsityPattern, Error> {
        let mut graph = Graph::new(self.leaves.iter().map(|&(_, len)| len).sum())?;
        let mut scalars = limits::with_capacity(OPERATION, self.scalar_inputs + self.nodes.len())?;
        let mut tensors = limits::filled(OPERATION, self.tensor_count, Origins::default())?;
        let mut column = 0;
        for &(place, len) in &self.leaves {
            let inputs = (column..column + len).map(|column| graph.input(column));
            match place {
                Place::Scalars => scalars.extend(inputs),
                Place::Tensor(number) => tensors[number] = collect(inputs)?,
            }
            column += len;
        }
        let of_terms = |terms: &[u32], scalars: &[Origin]| {
            collect(
                terms
                    .iter()
                    .map(|&node| if node == CONSTANT { Origin::CONSTANT } else { scalars[node as usize] }),
            )
        };
        for (position, step) in &self.steps {
            self.join_scalars(&mut graph, &mut scalars, *position)?;
            match step {
                TensorStep::Apply { output, link } => {
                    tensors[*output as usize] = link.pass(&mut graph, &tensors)?
                }
                TensorStep::Pack { output, terms } => {
                    tensors[*output as usize] = of_terms(&self.terms[terms.clone()], &scalars)?;
                }
                TensorStep::Unpack { tensor, entries } => {
                    scalars.extend_from_slice(&tensors[*tensor as usize][entries.clone()]);
                }
            }
        }
        self.join_scalars(&mut graph, &mut scalars, self.scalar_inputs + self.nodes.len())?;
        let outputs = match self.output_tensor {
            Some(number) => tensors[number as usize].clone(),
            None if self.output_terms.is_empty() => collect((0..self.output_len).map(|_| Origin::CONSTANT))?,
            None => of_terms(&self.output_terms, &scalars)?,
        };
        drop((scalars, tensors));
        graph.pattern_within(&outputs, most)
    }

    /// Adds the scalars up to `end` to the graph.
    fn join_scalars(&self, graph: &mut Graph, scalars: &mut Vec<Origin>, end: usize) -> Result<(), Error> {
        for &operands in &self.nodes[scalars.len() - self.scalar_inputs..end - self.scalar_inputs] {
            let origin = |&node: &u32| scalars[node as usize];
            let joined = match operands {
                [SUM, sum] => graph.join(self.terms[self.sums[sum as usize].clone()].iter().map(origin))?,
                _ => graph.join(operands.iter().map(origin))?,
            };
            scalars.push(joined);
        }
        Ok(())
    }
}

pub(crate) fn collect(origins: impl ExactSizeIterator<Item = Origin>) -> Result<Origins, Error> {
    let mut collected = Vec::new();
    refill(&mut collected, origins)?;
    Ok(Origins::new(collected))
}

/// How dependencies pass through one primitive. `seeds` has an empty place for each tensor on the tape.
///
/// An index map is read off the primitive's own rules, by sending each entry's number through them.
pub(crate) fn link<S: Number>(
    rule: &Rule<S>,
    labels: &mut Labels<S::Float>,
    seeds: &mut [Option<Tensor<S>>],
) -> Result<Link, Error> {
    let at = rule.point();
    let active = rule.inputs().iter().enumerate().filter_map(|(input, number)| Some((input, (*number)?)));
    let inputs: SmallVec<[(u32, Shape); 2]> =
        active.map(|(input, number)| (number, Shape::from_slice(at.input_shape(input)))).collect();
    let shape = Shape::from_slice(at.output_shape());
    let (structure, mut map) = (rule.structure(), Vec::new());
    match structure {
        Structure::Copies => {
            labels.reach(inputs.iter().map(|(_, shape)| shape.iter().product::<usize>()).sum())?;
            let mut first = 1;
            for (number, shape) in &inputs {
                seeds[*number as usize] = Some(labels.seeds(first, shape));
                first += shape.iter().product::<usize>();
            }
            read_labels(rule.jvp(rule.tangents(labels.digits(), seeds))?, &shape, &mut map)?;
            inputs.iter().for_each(|(number, _)| seeds[*number as usize] = None);
        }
        Structure::Scatters => {
            labels.reach(shape.iter().product())?;
            // A place for each operand, since one tensor may be several of them.
            let places: Vec<_> =
                (0..).zip(rule.inputs()).map(|(place, input)| input.map(|_| place)).collect();
            let mut arrived = vec![None; places.len()];
            rule.vjp(&places, labels.seeds(1, &shape), &mut arrived)?;
            for (&place, (_, shape)) in places.iter().flatten().zip(&inputs) {
                read_labels(arrived[place as usize].take(), shape, &mut map)?;
            }
        }
        _ => {}
    }
    // Only a product tells its operands apart, and it has to know when the first is constant.
    Ok(Link { structure, first_is_active: rule.inputs()[0].is_some(), inputs, shape, map })
}
