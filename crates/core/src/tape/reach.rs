//! Rows of the Jacobian one at a time, visiting only the nodes that each output reaches.

use super::lanes::chain_add;
use super::{CONSTANT, Outputs, Recording, Tape, Term};
use crate::spare::{Reusable, Spare, bytes_of};
use crate::{Error, Number, limits, precompiled};

/// The adjoints of one row, with a two-level bit set of the nodes that wait to pass theirs on.
#[derive(Default)]
struct Frontier<S> {
    adjoints: Vec<S>,
    words: Vec<u64>,
    summary: Vec<u64>,
}

impl<S: Number> Reusable for Frontier<S> {
    fn recycle(&mut self) -> usize {
        bytes_of(&self.adjoints) + bytes_of(&self.words) + bytes_of(&self.summary)
    }
}

impl<S: Number> Frontier<S> {
    fn for_tape(tape: &Tape<S>) -> Result<Spare<Self>, Error> {
        let mut spare = Spare::<Self>::take();
        let Self { adjoints, words, summary } = &mut *spare;
        if adjoints.len() < tape.nodes.len() {
            *adjoints = limits::filled("tape", tape.nodes.len(), S::zero())?;
        }
        for (bits, len) in
            [(words, tape.nodes.len().div_ceil(64)), (summary, tape.nodes.len().div_ceil(64 * 64))]
        {
            bits.clear();
            limits::reserve("tape", bits, len)?;
            bits.resize(len, 0);
        }
        Ok(spare)
    }

    /// Adds the gradient of `output` to `row`, and returns the number of operands that it visited.
    fn sweep(&mut self, tape: &Tape<S>, output: Term<S>, row: &mut [S]) -> usize {
        let Self { adjoints, words, summary } = self;
        let (adjoints, words, summary) = (&mut adjoints[..], &mut words[..], &mut summary[..]);
        let Some(top) = (output.node as usize).checked_sub(row.len()) else {
            row[output.node as usize] += output.weight;
            return 1;
        };
        if output.node == CONSTANT {
            return 0;
        }
        adjoints[top] = output.weight;
        let (mut word, mut bits, mut visited) = (top / 64, 1_u64 << (top % 64), 0);
        loop {
            while bits != 0 {
                let bit = bits.ilog2();
                bits ^= 1 << bit;
                let index = word * 64 + bit as usize;
                let adjoint = adjoints[index];
                tape.for_each_operand(
                    &tape.nodes[index],
                    #[inline(always)]
                    |operand, weight| {
                        visited += 1;
                        if let Some(sum) = row.get_mut(operand) {
                            *sum = chain_add(weight, adjoint, Some(*sum));
                            return;
                        }
                        let index = operand - row.len();
                        let flag = 1 << (index % 64);
                        // The current word stays in a register.
                        let waiting = if index / 64 == word {
                            let waiting = bits & flag;
                            bits |= flag;
                            waiting
                        } else {
                            summary[index / 4096] |= 1 << (index / 64 % 64);
                            let waiting = words[index / 64] & flag;
                            words[index / 64] |= flag;
                            waiting
                        };
                        adjoints[index] = chain_add(weight, adjoint, (waiting != 0).then(|| adjoints[index]));
                    },
                );
            }
            let Some(group) = summary[..=word / 64].iter().rposition(|&group| group != 0) else {
                return visited;
            };
            word = group * 64 + summary[group].ilog2() as usize;
            summary[group] ^= 1 << (word % 64);
            bits = std::mem::take(&mut words[word]);
        }
    }
}

impl<S: Number> Recording<S> {
    /// The output's terms, if the tape holds scalars alone.
    #[inline]
    pub fn scalar_outputs(&self) -> Option<&[Term<S>]> {
        match self.outputs() {
            Outputs::Scalars(terms) if self.tape().shapes.is_empty() => Some(terms),
            _ => None,
        }
    }

    /// Writes the gradients of some [`scalar_outputs`](Self::scalar_outputs) as consecutive `rows`, and
    /// returns the number of operands that it visited.
    pub fn rows(&self, outputs: &[Term<S>], rows: &mut [S]) -> Result<usize, Error> {
        type Rows<S> = fn(&Tape<S>, &[Term<S>], &mut [S]) -> Result<usize, Error>;
        let sweep = if S::PLAIN { precompiled!(S, super::pairs::rows as Rows<S>) } else { self::rows };
        sweep(self.tape(), outputs, rows)
    }
}

pub(super) fn rows<S: Number>(tape: &Tape<S>, outputs: &[Term<S>], rows: &mut [S]) -> Result<usize, Error> {
    let mut frontier = Frontier::for_tape(tape)?;
    let sweep = |(row, &output): (&mut [S], _)| {
        row.fill(S::zero());
        frontier.sweep(tape, output, row)
    };
    Ok(rows.chunks_exact_mut(tape.inputs.max(1)).zip(outputs).map(sweep).sum())
}
