//! Checks a primitive: its rules with any inputs constant, and what else it declares.

mod stacked;
mod structure;

use dualtape_core::error::catch;
use dualtape_core::io::Lift;
use dualtape_core::{Error, Float, Number, Primitive, Shape, Structure, Tensor};

use self::stacked::Rules;
use super::erase::{Members, Replace, widened};
use super::modes::{Instances, first_order};
use super::search::Outcome;
use super::{CheckMode, CheckReport, GradCheck};

/// Up to this many inputs, every subset of them is held constant in turn.
const ALL_SUBSETS: usize = 4;

/// A primitive as a function of its active inputs.
struct Partial<'a, F: Float, P> {
    op: &'a P,
    inputs: &'a [Tensor<F>],
    active: &'a [bool],
}

pub(super) fn check<F: Float, P: Primitive<F>>(
    options: &GradCheck,
    op: &P,
    inputs: &[Tensor<F>],
) -> Result<CheckReport, Error> {
    let shapes: Vec<Shape> = inputs.iter().map(|input| Shape::from_slice(input.shape())).collect();
    let output_shape = Shape::from_slice(op.apply(inputs.iter().cloned())?.shape());
    let differentiable: Vec<bool> = (0..inputs.len()).map(|input| op.differentiates(input)).collect();
    let sparse = op.structure(&inputs.iter().map(Tensor::shape).collect::<Vec<_>>()) != Structure::Dense;
    let mut outcome = Outcome::default();
    for active in subsets(&differentiable) {
        let partial = Partial { op, inputs, active: &active };
        let mut found = partial.check_derivatives(options, active == differentiable)?;
        if active.contains(&true) {
            found
                .findings
                .extend(catch(|| Rules::of(&partial, &output_shape).check(options, &shapes, &active))?);
        }
        if sparse && active == differentiable && found.findings.is_empty() {
            let mode = if found.modes.contains(&CheckMode::Reverse) {
                CheckMode::Reverse
            } else {
                CheckMode::Forward
            };
            found.findings = structure::check::<F>(&|x| partial.call(x), &partial.point(), mode)?;
        }
        outcome.merge(in_all_inputs(found, &shapes, &active, &differentiable));
        if outcome.findings.iter().any(|finding| finding.kind.is_failure()) {
            break;
        }
    }
    Ok(CheckReport::new(outcome, Members::unnamed(shapes), &output_shape))
}

impl<F: Float, P: Primitive<F>> Partial<'_, F, P> {
    fn call<T: Number<Float = F>>(&self, entries: &[T]) -> Result<(Shape, Vec<T>), Error> {
        let mut replace = Replace(entries);
        let operands = self.inputs.iter().zip(self.active).map(|(input, &active)| match active {
            true => replace.tensor(input.clone()),
            false => Ok(Tensor::constant(input)),
        });
        let output = self.op.apply(operands.collect::<Result<Vec<_>, Error>>()?)?;
        Ok((Shape::from_slice(output.shape()), output.into_scalars()?))
    }

    fn point(&self) -> Vec<f64> {
        let active = self.inputs.iter().zip(self.active).filter(|(_, active)| **active);
        active.flat_map(|(input, _)| widened(&input.to_scalars())).collect()
    }

    fn check_derivatives(&self, options: &GradCheck, second_order: bool) -> Result<Outcome, Error> {
        let instances = Instances::<F> {
            tape: &|x| self.call(x),
            dual: &|x| self.call(x),
            tape_twice: &|x| self.call(x),
            dual_twice: &|x| self.call(x),
        };
        let checked = match second_order {
            true => instances.both_orders(options, &self.point(), &[]),
            false => first_order(options, instances.tape, Some(instances.dual), &self.point(), &[]),
        };
        Ok(checked?.0)
    }
}

/// The sets of active inputs to try, the full one first.
fn subsets(differentiable: &[bool]) -> Vec<Vec<bool>> {
    let free: Vec<usize> = (0..differentiable.len()).filter(|&input| differentiable[input]).collect();
    let holding = |constant: &dyn Fn(usize) -> bool| {
        let mut active = differentiable.to_vec();
        free.iter().enumerate().for_each(|(place, &input)| active[input] = !constant(place));
        active
    };
    let mut sets = vec![differentiable.to_vec()];
    if free.len() <= ALL_SUBSETS {
        sets.extend((1..(1 << free.len()) - 1).map(|bits: usize| holding(&|place| bits >> place & 1 == 1)));
    } else {
        for one in 0..free.len() {
            sets.extend([holding(&|place| place == one), holding(&|place| place != one)]);
        }
    }
    sets
}

/// Turns positions among the active inputs into positions among all, and drops doubts that the full set has too.
fn in_all_inputs(
    mut outcome: Outcome,
    shapes: &[Shape],
    active: &[bool],
    differentiable: &[bool],
) -> Outcome {
    let among_all = |mut position: usize| {
        let mut start = 0;
        for (shape, &active) in shapes.iter().zip(active) {
            let len: usize = shape.iter().product();
            if !active && start <= position {
                position += len;
            }
            start += len;
        }
        position
    };
    let constants: Vec<usize> =
        (0..active.len()).filter(|&input| differentiable[input] && !active[input]).collect();
    outcome.findings.retain(|finding| constants.is_empty() || finding.kind.is_failure());
    for finding in &mut outcome.findings {
        finding.input = finding.input.map(among_all);
        finding.second_input = finding.second_input.map(among_all);
        finding.constants.clone_from(&constants);
    }
    outcome
}
