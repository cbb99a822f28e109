//! Finds the shared tensors that are slices, transposes or other copies of the inputs.

use dualtape_core::plumbing::Meaning;
use dualtape_core::tape::{Action, CONSTANT, Leaf, Recording, Rule, Term};
use dualtape_core::{Error, Float, Structure, limits};

use super::roles::{Batch, Role, labels_of};
use crate::OPERATION;

/// In a list of columns: the entry is constant.
const NO_COLUMN: usize = usize::MAX;

/// The column of the Jacobian that each entry of a tensor is.
#[derive(Clone)]
pub(super) enum Columns {
    From(usize),
    Listed(Vec<usize>),
}

impl Columns {
    #[inline(always)]
    pub(super) fn of(&self, entry: usize) -> Option<usize> {
        match self {
            Self::From(first) => Some(first + entry),
            Self::Listed(list) => Some(list[entry]).filter(|&column| column != NO_COLUMN),
        }
    }

    fn new(list: Vec<usize>) -> Self {
        let is_run = list[0] != NO_COLUMN && list.iter().zip(list[0]..).all(|(&column, due)| column == due);
        if is_run { Self::From(list[0]) } else { Self::Listed(list) }
    }
}

/// The columns of each input, and of each shared tensor that only copies inputs.
pub(super) fn of_shared<F: Float>(
    recording: &Recording<F>,
    batch: &mut Batch<F>,
) -> Result<Vec<Option<Columns>>, Error> {
    let tape = recording.tape();
    let mut copies = limits::filled(OPERATION, tape.shapes.len(), None)?;
    let (mut of_scalars, mut first) = (limits::with_capacity(OPERATION, tape.inputs)?, 0);
    for leaf in recording.leaves() {
        match leaf {
            Leaf::Scalars(range) => of_scalars.extend(first..first + range.len()),
            Leaf::Tensor(number) => copies[*number] = Some(Columns::From(first)),
        }
        first += recording.leaf_len(leaf);
    }
    for entry in &tape.entries {
        match &entry.action {
            Action::Apply { output, rule } if batch.roles[*output as usize] == Role::Shared => {
                copies[*output as usize] = through(*output as usize, rule, &copies, batch)?;
            }
            Action::Pack { output, terms } if batch.roles[*output as usize] == Role::Shared => {
                let column = |&Term { weight, node }: &Term<F>| match node {
                    CONSTANT => Some(NO_COLUMN),
                    _ => of_scalars.get(node as usize).copied().filter(|_| weight == F::one()),
                };
                let list: Option<Vec<usize>> = tape.terms[terms.clone()].iter().map(column).collect();
                copies[*output as usize] = list.map(Columns::new);
            }
            _ => {}
        }
    }
    Ok(copies)
}

fn through<F: Float>(
    output: usize,
    rule: &Rule<F>,
    copies: &[Option<Columns>],
    batch: &mut Batch<F>,
) -> Result<Option<Columns>, Error> {
    let operands =
        rule.inputs().iter().enumerate().filter_map(|(operand, number)| Some((operand, (*number)?)));
    let operands: Option<Vec<(usize, &Columns)>> =
        operands.map(|(operand, number)| Some((operand, copies[number as usize].as_ref()?))).collect();
    let Some(operands) = operands.filter(|_| rule.structure() == Structure::Copies) else { return Ok(None) };
    if rule.meaning() == Meaning::Reshape {
        return Ok(Some(operands[0].1.clone()));
    }
    batch.read_map(output, rule)?;
    let mut list = limits::filled(OPERATION, batch.maps[output].len(), NO_COLUMN)?;
    for (operand, columns) in operands {
        let labels = labels_of(rule, operand);
        for (column, &label) in list.iter_mut().zip(&batch.maps[output]) {
            if labels.contains(&(label as usize)) {
                *column = columns.of(label as usize - labels.start).unwrap_or(NO_COLUMN);
            }
        }
    }
    Ok(Some(Columns::new(list)))
}
