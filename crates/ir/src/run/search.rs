//! Runs one statement of a loop of [searches](crate::program::searches).

use std::sync::atomic::Ordering;

use dualtape_core::{Error, Float, limits};

use super::rows::Job;
use super::turns::Turns;
use super::{Call, Care, FATAL, noted};
use crate::native::STACK_FULL;
use crate::schedule::{Plan, Stack};

impl<F: Float> Call<'_, F> {
    #[cold]
    fn begin_searches(&mut self, plan: &Plan, own: usize, cares: &[Care]) -> Result<(), Error> {
        let turns = &mut self.tools.turns[own];
        Job::of(self.schedule, plan, cares, 0..0).begin_turns(&self.areas, turns)?;
        turns.table.clear();
        limits::reserve("compile", &mut turns.table, plan.table.len())?;
        turns.table.extend_from_slice(&plan.table);
        Ok(())
    }

    /// Returns the alarms.
    ///
    /// # Safety
    /// It is a row of a plan of this call's schedule, which has a stack.
    #[inline(always)]
    pub(super) unsafe fn search(&mut self, plan: u32, search: usize, cares: &[Care]) -> Result<u8, Error> {
        let schedule = self.schedule;
        let plan = &schedule.plans[plan as usize];
        let (Some(Stack { flags, ends, word, room, is_start }), Some(own)) = (plan.stack, plan.turn_taker)
        else {
            unreachable!("searches take turns")
        };
        if !self.tools.turns[own as usize].has_begun {
            self.begin_searches(plan, own as usize, cares)?;
        }
        let walk = schedule.codes[plan.code].walk();
        let Turns { memory, table, direct, .. } = &mut self.tools.turns[own as usize];
        let row = &mut table[search * walk.words..][..walk.words];
        let piece = direct.map(|direct| direct.piece);
        let mut run = |position: u32| {
            row[word] = position as i32;
            // SAFETY: the pointers are set, and each position below lies within the room of every stack.
            unsafe {
                match piece {
                    Some(piece) => piece(memory.pointers.as_ptr().cast(), row.as_ptr(), 1),
                    None => schedule.compiled(plan, cares, false).main.run::<F>(&memory.pointers, row),
                }
            }
        };
        let [flags, ends] = [flags, ends].map(|address| self.areas.pointer(address));
        let end_of = |search: usize| ends.wrapping_add(search).cast::<u32>();
        // SAFETY: each search has an entry there, and a float of either width has room for the integer.
        let first = search.checked_sub(1).map_or(0, |before| unsafe { *end_of(before) }.saturating_add(1));
        let full = || {
            cares[plan.code].full_stack.fetch_max(room, Ordering::Relaxed);
            STACK_FULL
        };
        if first >= room {
            return Ok(full());
        }
        let mut alarms = 0;
        if is_start {
            alarms = run(first);
        } else if walk.backward {
            // SAFETY: likewise.
            (first..room.min(unsafe { *end_of(search) })).rev().for_each(|position| alarms |= run(position));
        } else {
            let mut top = first;
            // SAFETY: the position is within the room.
            while alarms & FATAL == 0 && unsafe { *flags.add(top as usize) } != F::zero() {
                if top + 1 == room {
                    return Ok(full());
                }
                alarms |= run(top);
                top += 1;
            }
            // SAFETY: as for reading it.
            unsafe { *end_of(search) = top };
        }
        Ok(noted(alarms, || &cares[plan.code]))
    }
}
