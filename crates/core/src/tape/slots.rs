//! Shares lane storage among scalars that are never live together, so that wide sweeps stay in cache.

use super::{Action, CONSTANT, Outputs, Recording, Term};
use crate::{Error, Number, limits};

/// The slot of a scalar that reaches no output.
pub const DEAD: u32 = u32::MAX;

/// A slot for each scalar, held from its definition to its last use. It serves both directions.
pub struct Slots {
    /// The slot of each scalar, or [`DEAD`].
    pub of_scalar: Vec<u32>,
    /// How many slots there are.
    pub count: usize,
}

/// Hands out slots while walking backward: a scalar takes one at its last use, and frees it at its definition.
pub struct SlotAllocator {
    /// Those handed out so far.
    pub slots: Slots,
    free: Vec<u32>,
}

impl SlotAllocator {
    /// For `scalars` scalars. The first `count` slots are the caller's own.
    pub fn new(scalars: usize, count: usize) -> Result<Self, Error> {
        let slots = Slots { of_scalar: limits::filled("tape", scalars, DEAD)?, count };
        Ok(Self { slots, free: limits::with_capacity("tape", scalars)? })
    }

    /// The slot of a scalar that is read here.
    #[inline]
    pub fn used(&mut self, scalar: usize) -> u32 {
        let slot = &mut self.slots.of_scalar[scalar];
        if *slot == DEAD {
            *slot = self.free.pop().unwrap_or_else(|| {
                self.slots.count += 1;
                (self.slots.count - 1) as u32
            });
        }
        *slot
    }

    /// Frees the slot of a scalar that is defined here.
    #[inline]
    pub fn free(&mut self, slot: u32) {
        self.free.push(slot);
    }

    fn all_used<S>(&mut self, terms: &[Term<S>]) {
        terms.iter().filter(|term| term.node != CONSTANT).for_each(|term| _ = self.used(term.node as usize));
    }
}

impl Slots {
    pub(super) fn assign<S: Number>(recording: &Recording<S>) -> Result<Self, Error> {
        let tape = recording.tape();
        let mut allocator = SlotAllocator::new(tape.scalar_count(), 0)?;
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
                    tape.for_each_operand(node, |operand, _| _ = allocator.used(operand));
                    allocator.free(slot);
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
