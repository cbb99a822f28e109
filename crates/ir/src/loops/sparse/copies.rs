//! Reads back from the tables what each copy of a body reads and writes.

use std::ops::Range;

use dualtape_core::{Error, Float, limits};

use super::OPERATION;
use crate::loops::{Area, Looped};
use crate::native::{Access, Spread};

/// Numbers the values that pass between loops: the inputs, and then the places of the arena.
pub(super) struct Values<'a, F: Float> {
    pub(super) looped: &'a Looped<F>,
    /// The value at each place, which is another one if the place holds a copy.
    of_places: Vec<u32>,
}

/// One copy of a body.
pub(super) struct Member<'a> {
    /// Its position in each plane of its loop's blocks.
    pub(super) lane: usize,
    /// The value of each column that has an adjoint.
    pub(super) columns: &'a [u32],
    /// The value of each result, and then the sum that each term goes to.
    pub(super) ends: &'a [u32],
}

impl<'a, F: Float> Values<'a, F> {
    pub(super) fn new(looped: &'a Looped<F>) -> Result<Self, Error> {
        let mut values = Self { looped, of_places: limits::with_capacity(OPERATION, looped.arena)? };
        values.of_places.extend((looped.inputs as u32..).take(looped.arena));
        for gathering in
            looped.input_gatherings.iter().chain(looped.loops.iter().flat_map(|it| &it.gatherings))
        {
            for (entry, copy) in gathering.pairs() {
                values.of_places[copy] = values.at(gathering.area, entry);
            }
        }
        Ok(values)
    }

    pub(super) fn len(&self) -> usize {
        self.looped.inputs + self.looped.arena
    }

    #[inline(always)]
    pub(super) fn at(&self, area: Area, place: usize) -> u32 {
        if area == Area::Input { place as u32 } else { self.of_places[place] }
    }

    /// Visits the copies in some rows of a loop, in the order in which they run, or in reverse.
    pub(super) fn visit(
        &self,
        index: usize,
        rows: Range<usize>,
        backward: bool,
        visit: &mut dyn FnMut(Member<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let of = &self.looped.loops[index];
        let wiring = &self.looped.bodies[of.body].wiring;
        let (Some(lane_word), walk) = (wiring.lane_word(), wiring.walk) else { return Ok(()) };
        let accesses: Vec<Option<Access>> =
            wiring.columns.iter().map(|column| column.active()).chain(wiring.ends().map(Some)).collect();
        let mut cells = vec![0; accesses.len() * walk.lanes];
        for step in 0..rows.len() {
            let row = if backward { rows.end - 1 - step } else { rows.start + step };
            let row = &of.table[row * walk.words..][..walk.words];
            let lanes = if walk.lanes == 1 { 1 } else { row[0] as usize };
            for (position, access) in accesses.iter().enumerate() {
                let Some(Access { pointer, word, offset, spread }) = *access else { continue };
                let base = &of.bases[pointer as usize];
                let word = |lane: usize| word.map_or(0, |word| row[word as usize + lane]);
                for lane in 0..lanes {
                    let shift = match spread {
                        Spread::Same => word(0),
                        Spread::Consecutive => word(0) + lane as i32,
                        Spread::Listed => word(lane),
                    };
                    let place = base.start.wrapping_add_signed((offset + shift) as isize);
                    cells[lane * accesses.len() + position] = self.at(base.area, place);
                }
            }
            for (cells, lane) in
                cells.chunks_exact(accesses.len()).take(lanes).zip(row[lane_word as usize] as usize..)
            {
                let (columns, ends) = cells.split_at(wiring.columns.len());
                visit(Member { lane, columns, ends })?;
            }
        }
        Ok(())
    }
}
