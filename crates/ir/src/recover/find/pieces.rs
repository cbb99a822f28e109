//! Cuts a trace into runs of consecutive operations.

use super::{FOREVER, Flow, Groups, Template, variables};
use crate::graph::Id;
use crate::trace::Code;

impl Flow<'_> {
    /// The instruction that a piece must reach to take this one in.
    #[inline(always)]
    fn needed_until(&self, id: usize) -> Id {
        let instruction = &self.instructions[id];
        let later = |last_use: Id| if last_use > id as Id { last_use } else { FOREVER };
        match instruction.code {
            Code::Term(_) => FOREVER,
            _ if self.stands_alone.get(id) == Some(&true) => FOREVER,
            // A guard goes with the work that it protects, which reads the number that it tests.
            Code::Guard(..) => {
                let tested = variables(instruction).max().filter(|&tested| tested >= self.first);
                let user = tested.map_or(FOREVER, |tested| later(self.last_uses[tested]));
                let is_guard =
                    self.instructions.get(user as usize).is_some_and(|it| matches!(it.code, Code::Guard(..)));
                if is_guard { FOREVER } else { user }
            }
            _ => later(self.last_uses[id]),
        }
    }
}

/// Marks the costly values that a long recurrence takes in, but that wait for none of its steps.
///
/// Where the steps are irregular, those would be part of a different piece in each, and so run one at a time.
pub(super) fn side_work(flow: &Flow) -> Vec<bool> {
    /// A value is to the side of one whose path from the inputs is so much longer.
    const FAR: u32 = 256;
    /// About the cycles of a call, and the fewest that repay a loop of their own.
    const COSTLY: u8 = 16;
    let mut depths = vec![0_u32; flow.instructions.len()];
    let mut costs = vec![0_u8; flow.instructions.len()];
    let mut is_side_work = vec![false; flow.instructions.len()];
    for (id, instruction) in flow.instructions.iter().enumerate().skip(flow.first) {
        depths[id] = variables(instruction).map(|operand| depths[operand] + 1).max().unwrap_or(0);
        costs[id] = if matches!(instruction.code, Code::Unary(_)) { COSTLY } else { 1 };
        for operand in variables(instruction).filter(|&operand| flow.last_uses[operand] == id as Id) {
            let is_factors = flow.instructions[operand].code == Code::Factors;
            is_side_work[operand] =
                depths[operand] + FAR < depths[id] && costs[operand] >= COSTLY && !is_factors;
            costs[id] = costs[id].saturating_add(costs[operand]);
        }
    }
    is_side_work
}

/// The starts of pieces in which only the last operation has users outside, and then the end of the trace.
pub(super) fn cones(flow: &Flow, largest: usize) -> Vec<Id> {
    let end = flow.instructions.len();
    let (mut cone_starts, mut floor) = (vec![0 as Id; end], flow.first);
    for id in flow.first..end {
        floor = if flow.barriers[id] { id } else { floor };
        let mut start = id;
        while start > floor && flow.needed_until(start - 1) <= id as Id {
            start = cone_starts[start - 1] as usize;
        }
        cone_starts[id] = start as Id;
    }
    let (mut starts, mut next) = (vec![end as Id], end);
    // The start of the latest cone that was too large, and where it last lost an operation.
    let mut peeled = (usize::MAX, 0);
    while next > flow.first {
        let start = cone_starts[next - 1] as usize;
        // A recurrence is one cone, which loses one operation after another down to its first step.
        let is_recurrence = start == peeled.0 && peeled.1 - next < next - start;
        if next - start > largest || is_recurrence {
            next -= 1 + usize::from(flow.instructions[next - 1].code == Code::Fused);
            peeled = (start, next);
        } else {
            next = start;
        }
        starts.push(next as Id);
    }
    starts.reverse();
    starts
}

/// Joins neighbours that are in no loop into straight-line code. `None` if they are too few to matter.
pub(super) fn join_loose(
    flow: &Flow,
    starts: &[Id],
    kinds: &[u32],
    templates: &[Template],
    groups: &Groups,
) -> Option<Vec<Id>> {
    const LONGEST: Id = 512;
    /// A shorter piece is worth a loop only if so many of its kind follow each other.
    const SHORTEST_STEP: usize = 24;
    const FEWEST_IN_A_ROW: usize = 32;
    let runs = kinds.chunk_by(|a, b| a == b);
    let is_in_a_row = Vec::from_iter(runs.flat_map(|run| run.iter().map(|_| run.len() >= FEWEST_IN_A_ROW)));
    let is_loose = |piece: usize| {
        let template = &templates[kinds[piece] as usize];
        groups.width_of_piece(piece) < 3
            && (template.len() < SHORTEST_STEP && !is_in_a_row[piece] || template.copies < 4)
    };
    kinds.first()?;
    let mut joined: Vec<Id> = vec![starts[0]];
    for piece in 1..kinds.len() {
        let fits = starts[piece + 1] - joined[joined.len() - 1] <= LONGEST;
        if !(fits && is_loose(piece) && is_loose(piece - 1) && !flow.barriers[starts[piece] as usize]) {
            joined.push(starts[piece]);
        }
    }
    joined.push(starts[kinds.len()]);
    // A piece on its own costs about as much as a hundred operations in lanes.
    ((starts.len() - joined.len()) * 2000 > flow.instructions.len()).then_some(joined)
}
