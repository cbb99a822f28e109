//! Follows the batch axis back from the output.

use dualtape_core::plumbing::Meaning;
use dualtape_core::tape::{Action, Rule, Tape};
use dualtape_core::{Error, Float, Structure, Tensor, limits};

use crate::OPERATION;
use crate::labels::Labels;
use crate::outline::link;

/// Which samples read a tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Unread,
    /// Row-major entry `e` serves sample `e / stride % samples` alone. A reshape keeps that.
    Own(usize),
    Shared,
}

pub(super) struct Batch<F: Float> {
    pub(super) samples: usize,
    pub(super) roles: Vec<Role>,
    /// The [map](crate::passing::Link::map) behind each tensor, where it has been needed.
    pub(super) maps: Vec<Vec<u32>>,
    labels: Labels<F>,
    seeds: Vec<Option<Tensor<F>>>,
}

/// The row-major distance between neighbours along an axis.
pub(super) fn stride_of(shape: &[usize], axis: usize) -> usize {
    shape[axis + 1..].iter().product()
}

/// The numbers that the map of a rule gives to the entries of one operand.
pub(super) fn labels_of<F: Float>(rule: &Rule<F>, operand: usize) -> std::ops::Range<usize> {
    let len = |input: usize| rule.point().input_shape(input).iter().product::<usize>();
    let first = 1 + (0..operand).filter(|&input| rule.inputs()[input].is_some()).map(len).sum::<usize>();
    first..first + len(operand)
}

impl<F: Float> Batch<F> {
    /// `None` if no cotangent could be kept apart where samples share an operand.
    pub(super) fn of(tape: &Tape<F>, output: u32, samples: usize) -> Result<Option<Self>, Error> {
        let count = tape.shapes.len();
        let (roles, maps) = (limits::filled(OPERATION, count, Role::Unread)?, vec![Vec::new(); count]);
        let mut batch = Self { samples, roles, maps, labels: Labels::up_to(0)?, seeds: vec![None; count] };
        if tape.shapes.iter().any(|shape| shape.contains(&0)) {
            return Ok(None);
        }
        batch.roles[output as usize] = Role::Own(stride_of(&tape.shapes[output as usize], 0));
        for entry in tape.entries.iter().rev() {
            match &entry.action {
                Action::Apply { output, rule } => batch.pass(*output as usize, rule)?,
                Action::Pack { output, .. } if batch.roles[*output as usize] == Role::Unread => {}
                Action::Pack { output: tensor, .. } | Action::Unpack { tensor, .. } => {
                    batch.roles[*tensor as usize] = Role::Shared;
                }
            }
        }
        // An operand may have turned out to be shared only after the operation was passed.
        let is_sound = tape.entries.iter().all(|entry| match &entry.action {
            Action::Apply { output, rule } if let Role::Own(stride) = batch.roles[*output as usize] => {
                let is_shared = |number: u32| batch.roles[number as usize] == Role::Shared;
                let mut operands = rule.inputs().iter().enumerate();
                operands.all(|(operand, number)| {
                    !number.is_some_and(is_shared) || batch.crosses(rule, stride, operand)
                })
            }
            _ => true,
        });
        Ok((is_sound && batch.roles[output as usize] != Role::Shared).then_some(batch))
    }

    pub(super) fn read_map(&mut self, output: usize, rule: &Rule<F>) -> Result<(), Error> {
        if self.maps[output].is_empty() {
            self.maps[output] = link(rule, &mut self.labels, &mut self.seeds)?.map;
        }
        Ok(())
    }

    /// Hands the role of an output, all of whose readers have been seen, on to the operands.
    fn pass(&mut self, output: usize, rule: &Rule<F>) -> Result<(), Error> {
        let operands = || (0..rule.inputs().len()).filter(|&operand| rule.inputs()[operand].is_some());
        let mut strides = vec![None; rule.inputs().len()];
        match self.roles[output] {
            Role::Unread => return Ok(()),
            Role::Shared => {}
            Role::Own(stride) => {
                for operand in operands() {
                    strides[operand] = self.stride_in(output, rule, stride, operand)?;
                }
                if operands()
                    .any(|operand| strides[operand].is_none() && !self.crosses(rule, stride, operand))
                {
                    self.roles[output] = Role::Shared;
                    strides.fill(None);
                }
            }
        }
        for (number, stride) in rule.inputs().iter().zip(strides) {
            let Some(number) = *number else { continue };
            let (role, wanted) = (&mut self.roles[number as usize], stride.map_or(Role::Shared, Role::Own));
            *role = if *role == Role::Unread || *role == wanted { wanted } else { Role::Shared };
        }
        Ok(())
    }

    /// Whether [`cross`](super::boundary::cross) can keep the samples' cotangents of an operand apart.
    fn crosses(&self, rule: &Rule<F>, stride: usize, operand: usize) -> bool {
        let shape = rule.point().output_shape();
        match rule.structure() {
            Structure::Elementwise | Structure::Copies => true,
            // A row of the product, or a column for the left factor, must belong to one sample.
            Structure::MatMul if rule.meaning() == Meaning::Product => {
                self.axis(shape, stride).is_some_and(|(axis, _)| axis != shape.len() - 2 + operand)
            }
            _ => false,
        }
    }

    /// The axis that holds the samples, and how many places along it each takes at a time.
    fn axis(&self, shape: &[usize], stride: usize) -> Option<(usize, usize)> {
        (0..shape.len()).find_map(|axis| {
            let (step, fits) =
                (stride_of(shape, axis), |run: usize| shape[axis].is_multiple_of(run * self.samples));
            (stride.is_multiple_of(step) && fits(stride / step)).then_some((axis, stride / step))
        })
    }

    /// The stride of the samples in an operand, if each of its entries serves only one.
    fn stride_in(
        &mut self,
        output: usize,
        rule: &Rule<F>,
        stride: usize,
        operand: usize,
    ) -> Result<Option<usize>, Error> {
        let (shape, own, structure) =
            (rule.point().output_shape(), rule.point().input_shape(operand), rule.structure());
        if rule.meaning() == Meaning::Reshape || structure == Structure::Elementwise && own == shape {
            return Ok(Some(stride));
        }
        if matches!(structure, Structure::Copies | Structure::Scatters) {
            self.read_map(output, rule)?;
            return Ok(self.stride_under_map(&self.maps[output], rule, stride, operand));
        }
        let Some((axis, run)) = self.axis(shape, stride) else { return Ok(None) };
        let aligned = (axis + own.len()).checked_sub(shape.len());
        let own_axis = match structure {
            Structure::Elementwise => aligned,
            Structure::Along(along) => aligned.filter(|&axis| own == shape && axis != along),
            Structure::MatMul => aligned.filter(|_| axis + 1 + operand != shape.len()),
            Structure::Reduces(axes) if own.len() == shape.len() + axes.len() => {
                (0..own.len()).filter(|axis| !axes.contains(axis)).nth(axis)
            }
            _ => None,
        };
        Ok(own_axis
            .filter(|&own_axis| own[own_axis] == shape[axis])
            .map(|own_axis| run * stride_of(own, own_axis)))
    }

    fn stride_under_map(&self, map: &[u32], rule: &Rule<F>, stride: usize, operand: usize) -> Option<usize> {
        let (own, labels) = (rule.point().input_shape(operand), labels_of(rule, operand));
        let is_scatter = rule.structure() == Structure::Scatters;
        let sample = |entry: usize, stride: usize| entry as u32 / stride as u32 % self.samples as u32;
        let holds = |&candidate: &usize| {
            let agree = |output: usize, entry: usize| sample(output, stride) == sample(entry, candidate);
            if is_scatter {
                let mut targets = map[labels.start - 1..labels.end - 1].iter().enumerate();
                return targets.all(|(entry, &label)| label == 0 || agree(label as usize - 1, entry));
            }
            let mut sources = map.iter().map(|&label| label as usize).enumerate();
            sources.all(|(output, label)| !labels.contains(&label) || agree(output, label - labels.start))
        };
        let axes = (0..own.len()).filter(|&axis| own[axis].is_multiple_of(self.samples));
        axes.map(|axis| stride_of(own, axis) * own[axis] / self.samples).find(holds)
    }
}
