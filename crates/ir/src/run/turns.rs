//! Loops that take turns, where a statement may be only a row or two, and must begin within a few cycles.

use std::ops::Range;

use dualtape_core::Float;

use super::rows::TaskMemory;
use crate::native::Piece;

/// What one such loop keeps from its first statement in a call to its last.
#[derive(Default)]
pub(super) struct Turns<F> {
    pub(super) memory: TaskMemory<F>,
    pub(super) has_begun: bool,
    /// Its machine code, if a statement is no more than a call of that.
    pub(super) direct: Option<Direct>,
    /// In a loop of searches, a copy of its table, into which positions are written.
    pub(super) table: Vec<i32>,
}

#[derive(Clone, Copy)]
pub(super) struct Direct {
    pub(super) piece: Piece,
    /// The exposed address of the table, and the bytes in one of its rows.
    pub(super) table: usize,
    pub(super) row_bytes: usize,
    pub(super) is_backward: bool,
    /// An entry of [`Schedule::codes`](crate::schedule::Schedule::codes).
    pub(super) code: usize,
}

impl<F: Float> Turns<F> {
    /// Makes the next statement the first of a call.
    pub(super) fn reset(&mut self) {
        self.has_begun = false;
        self.direct = None;
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// `direct` is this loop's own in this call, and the rows are some of its rows.
    #[inline(always)]
    pub(super) unsafe fn run_directly(&self, direct: Direct, rows: &Range<u32>) -> u8 {
        let first = if direct.is_backward { rows.end - 1 } else { rows.start };
        let first = std::ptr::with_exposed_provenance(direct.table + first as usize * direct.row_bytes);
        // SAFETY: as the caller promises. The first statement has set the pointers.
        unsafe { (direct.piece)(self.memory.pointers.as_ptr().cast(), first, rows.len()) }
    }
}
