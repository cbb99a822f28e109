//! Runs one statement of a loop of [searches](crate::program::searches).

use std::ops::Range;

use dualtape_core::{Error, Float};

use super::{Call, Care, FATAL};
use crate::native::OUTGROWN;

impl<F: Float> Call<'_, F> {
    /// Returns the alarms.
    ///
    /// # Safety
    /// As for [`rows`](Self::rows).
    #[inline(always)]
    pub(super) unsafe fn search(
        &mut self,
        plan: u32,
        rows: &Range<u32>,
        turn_taker: Option<u32>,
        cares: &[Care],
    ) -> Result<u8, Error> {
        let planned = &self.schedule.plans[plan as usize];
        let flags = self.areas.pointer(planned.flags.expect("a search has flags"));
        // SAFETY: the program was verified, so each row has a flag.
        let is_clear = |row: u32| unsafe { *flags.add(row as usize) } == F::zero();
        if self.schedule.codes[planned.code].walk().backward {
            return match rows.clone().find(|&row| is_clear(row)) {
                None => Ok(OUTGROWN),
                Some(end) if end == rows.start => Ok(0),
                // SAFETY: as the caller promises.
                Some(end) => unsafe { self.rows(plan, &(rows.start..end), turn_taker, cares) },
            };
        }
        let mut alarms = 0;
        let mut row = rows.start;
        while !is_clear(row) && alarms & FATAL == 0 {
            if row + 1 == rows.end {
                return Ok(OUTGROWN);
            }
            // SAFETY: as the caller promises.
            alarms |= unsafe { self.rows(plan, &(row..row + 1), turn_taker, cares) }?;
            row += 1;
        }
        Ok(alarms)
    }
}
