//! Gives every trip of a region the same cells, where its slices would all hold one number.
//!
//! That is the adjoint of the terms of a sum. One thread would write it for all rows, before the others could begin.

use crate::program::{Access, BufferId, Loop, Move, Passing, Port, Program, Role, Statement, Write};

/// The cell that is copied to all of a buffer, if nothing else writes that.
fn source(program: &Program, buffer: BufferId) -> Option<Access> {
    let mut writers =
        program.statements.iter().filter(|it| program.buffers_written(it).any(|it| it == buffer));
    let (Some(&Statement::Trips(id, _)), None) = (writers.next(), writers.next()) else { return None };
    let looped = program.looped(id);
    let [Move::Copy(cell)] = looped.moves()?[..] else { return None };
    let is_whole = looped.writes[0].access == Access::consecutive(buffer, 0)
        && looped.trips as usize == program.buffer(buffer).len;
    (is_whole && cell.is_uniform()).then(|| cell.clone())
}

/// Says whether any port changed. Its old buffer is left for pruning.
pub fn share_broadcasts(program: &mut Program) -> bool {
    /// Fewer trips would not repay the search for the writer.
    const FEWEST_TRIPS: usize = 64;
    let mut copies = Vec::new();
    for position in 0..program.statements.len() {
        let Statement::Region(region) = &program.statements[position] else { continue };
        if region.trips < FEWEST_TRIPS || !region.is_parallel() {
            continue;
        }
        let mut region = region.clone();
        for port in region.inputs.iter_mut().filter(|port| port.passing == Passing::Sliced) {
            let Some(cell) = source(program, port.view.buffer) else { continue };
            let slice = program.add_view(port.view.len / region.trips, Role::Work);
            copies.push((position, Loop::copy(program.width, slice.len, cell, Write::set(slice.access()))));
            *port = Port::new(slice, Passing::Whole);
        }
        program.statements[position] = Statement::Region(region);
    }
    let has_changed = !copies.is_empty();
    for (position, copy) in copies.into_iter().rev() {
        let statement = program.whole(copy);
        program.statements.insert(position, statement);
    }
    has_changed
}
