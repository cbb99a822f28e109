//! Shares lane storage among scalars that are never live together, so that wide sweeps stay in cache.

use super::{Action, CONSTANT, Outputs, Recording, Term};
use crate::{Error, Number, limits};

/// The slot of a scalar that reaches no output.
pub(super) const DEAD: u32 = u32::MAX;

/// A slot for each scalar, held from its definition to its last use. It serves both directions.
pub(super) struct Slots {
    pub(super) of_scalar: Vec<u32>,
    pub(super) count: usize,
}

struct Allocator {
    slots: Slots,
    free: Vec<u32>,
}

impl Allocator {
    #[inline]
    fn used(&mut self, scalar: usize) {
        let slot = &mut self.slots.of_scalar[scalar];
        if *slot == DEAD {
            *slot = self.free.pop().unwrap_or_else(|| {
                self.slots.count += 1;
                (self.slots.count - 1) as u32
            });
        }
    }

    fn all_used<S>(&mut self, terms: &[Term<S>]) {
        terms.iter().filter(|term| term.node != CONSTANT).for_each(|term| self.used(term.node as usize));
    }
}

impl Slots {
    /// Walks backward: a scalar takes a slot at its last use, and frees it at its definition.
    pub(super) fn assign<S: Number>(recording: &Recording<S>) -> Result<Self, Error> {
        let tape = recording.tape();
        let of_scalar = limits::filled("tape", tape.scalar_count(), DEAD)?;
        let free = limits::with_capacity("tape", tape.scalar_count())?;
        let mut allocator = Allocator { slots: Self { of_scalar, count: 0 }, free };
        if let Outputs::Scalars(terms) = recording.outputs() {
            allocator.all_used(terms);
        }
        let mut end = tape.scalar_count();
        for entry in tape.entries.iter().rev().map(Some).chain([None]) {
            let start = entry.map_or(tape.inputs, |entry| entry.position);
            for (scalar, node) in tape.numbered(start..end).rev() {
                let slot = allocator.slots.of_scalar[scalar];
                if slot != DEAD {
                    // Operands are placed first, so that none shares the slot of their result.
                    tape.for_each_operand(node, |operand, _| allocator.used(operand));
                    allocator.free.push(slot);
                }
            }
            end = start;
            if let Some(Action::Pack { terms, .. }) = entry.map(|entry| &entry.action) {
                allocator.all_used(&tape.terms[terms.clone()]);
            }
        }
        Ok(allocator.slots)
    }
}
