//! Runs one statement of a loop of [searches](crate::program::searches).

use dualtape_core::{Error, Float};

use super::rows::Job;
use super::turns::Turns;
use super::{Call, Care, FATAL, noted};
use crate::native::STACK_FULL;
use crate::schedule::{Form, Stack};

impl<F: Float> Call<'_, F> {
    /// Returns the alarms.
    ///
    /// # Safety
    /// It is a row of a plan of this call's schedule, which has a stack.
    #[inline(always)]
    pub(super) unsafe fn search(&mut self, plan: u32, search: usize, cares: &[Care]) -> Result<u8, Error> {
        let plan = &self.schedule.plans[plan as usize];
        let (Some(Stack { flags, ends, word, room, is_start }), Some(own)) = (plan.stack, plan.turn_taker)
        else {
            unreachable!("searches take turns")
        };
        let care = &cares[plan.code];
        let code = &self.schedule.codes[plan.code];
        let compiled =
            code.compiled(Form { is_careful: care.is_taken, stages_sum: false }, self.schedule.generator);
        let walk = code.walk();
        let turns = &mut self.tools.turns[own as usize];
        if !turns.has_begun {
            Job { plan, compiled, walk, rows: 0..0 }.begin_turns(&self.areas, turns)?;
            turns.row.resize(walk.words, 0);
        }
        let Turns { memory, row, direct, .. } = turns;
        row.copy_from_slice(&plan.table[search * walk.words..][..walk.words]);
        let mut run = |position: u32| {
            row[word] = position as i32;
            // SAFETY: the pointers are set, and each position below lies within the room of every stack.
            unsafe {
                match direct {
                    Some(direct) => (direct.piece)(memory.pointers.as_ptr().cast(), row.as_ptr(), 1),
                    None => compiled.main.run::<F>(&memory.pointers, row),
                }
            }
        };
        let [flags, ends] = [flags, ends].map(|address| self.areas.pointer(address));
        let end_of = |search: usize| ends.wrapping_add(search).cast::<u32>();
        // SAFETY: each search has an entry there, and a float of either width has room for the integer.
        let first = search.checked_sub(1).map_or(0, |before| unsafe { *end_of(before) }.saturating_add(1));
        if first >= room {
            return Ok(STACK_FULL);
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
                    return Ok(STACK_FULL);
                }
                alarms |= run(top);
                top += 1;
            }
            // SAFETY: as for reading it.
            unsafe { *end_of(search) = top };
        }
        Ok(noted(alarms, || care))
    }
}
