//! Turns the costly selects of a recurrence back into branches.
//!
//! In one lane a select computes both arms, and waits for them and for its mask. A branch runs one, and the processor
//! predicts which. So all that follows such a mask is written twice, once for each answer, in which every gate and every
//! slope of a gate folds away. The two never join again.

use dualtape_core::table::{Binary, Unary};

use super::code::NOWHERE;
use crate::graph::{Buffer, Builder, Graph, Id, Op, Place};
use crate::native::{Fork, Path};

/// A row forks at most this often, which gives it up to eight ends.
const DEEPEST: usize = 3;
/// The search for a mask takes time that grows with the square of a body's length.
const MOST_OPERATIONS: usize = 800;

/// The mask that an operation asks about, and whether it is open or true where that is set.
fn question(op: Op, is_zero: impl Fn(Id) -> bool) -> Option<(Id, bool)> {
    match op {
        Op::Binary(Binary::Gate, mask, _) => Some((mask, true)),
        Op::Binary(Binary::GateNot, mask, _) => Some((mask, false)),
        Op::Binary(Binary::NotEqual, mask, zero) if is_zero(zero) => Some((mask, true)),
        Op::Binary(Binary::Equal, mask, zero) if is_zero(zero) => Some((mask, false)),
        _ => None,
    }
}

/// The graph where a mask is set, or clear, and the mask's name in it. It loads the operations that have a place.
fn assuming(graph: &Graph, mask: Id, is_set: bool, places: &[Option<Place>]) -> (Graph, Id) {
    let mut built = Builder::like(graph);
    let mut names: Vec<Id> = Vec::with_capacity(graph.ops.len());
    for id in graph.ids() {
        let op = graph.op(id).map(|operand| names[operand as usize]);
        let holds = question(op, |id| built.value(id) == Some(0.0)).and_then(|(asked, if_set)| {
            let known = (names.get(mask as usize) == Some(&asked)).then_some(is_set);
            Some(known.or(built.value(asked).map(|value| value != 0.0))? == if_set)
        });
        names.push(match (places.get(id as usize), op, holds) {
            (Some(&Some(place)), ..) => built.add(Op::Load(place)),
            (_, Op::Binary(Binary::Gate | Binary::GateNot, _, gated), Some(true)) => gated,
            (_, Op::Binary(Binary::Gate | Binary::GateNot, ..), Some(false)) => built.constant(-0.0),
            (_, _, Some(holds)) => built.constant(holds.into()),
            _ => built.add(op),
        });
    }
    (built.graph, names[mask as usize])
}

fn latency(op: Op) -> usize {
    match op {
        Op::Unary(Unary::Neg | Unary::Abs, _) => 1,
        // A select is two gates and their sum, and takes about as long as the sum.
        Op::Binary(Binary::Gate | Binary::GateNot, ..) => 1,
        _ if op.cycles() == 1 => 3,
        _ => 2 * op.cycles(),
    }
}

/// Marks what the results, the checks and one more operation need.
fn needed(graph: &Graph, more: Option<Id>) -> Vec<bool> {
    let is_wanted = |id: Id| graph.is_root(id) && !matches!(graph.op(id), Op::Store(NOWHERE, _));
    let mut is_needed = Vec::from_iter(graph.ids().map(|id| is_wanted(id) || more == Some(id)));
    graph.mark_operands(&mut is_needed);
    is_needed
}

/// The cycles of all that is [`needed`], plus those of the longest way to a value, for which the next trip may wait.
fn cycles(graph: &Graph, more: Option<Id>) -> usize {
    let is_needed = needed(graph, more);
    let mut ready = vec![0; graph.ops.len()];
    let mut work = 0;
    let mut wait = 0;
    for id in graph.ids().filter(|&id| is_needed[id as usize]) {
        let op = graph.op(id);
        ready[id as usize] =
            latency(op) + graph.operands(id).iter().map(|&it| ready[it as usize]).max().unwrap_or(0);
        work += op.cycles();
        if let Op::Store(Place { buffer: Buffer::Value, .. }, _) = op {
            wait = wait.max(ready[id as usize]);
        }
    }
    work + wait
}

pub(super) struct Forker<'a> {
    /// What a fork must save on average, to make up for the times that it is mispredicted.
    pub(super) least_saving: usize,
    /// Makes the code of an end.
    pub(super) finish: &'a dyn Fn(&Graph) -> Graph,
}

impl Forker<'_> {
    /// `None` if no mask is worth a fork.
    pub(super) fn fork(&self, graph: &Graph) -> Option<Fork> {
        (graph.ops.len() <= MOST_OPERATIONS).then(|| self.fork_within(graph, DEEPEST, 0))?
    }

    fn best_mask(&self, graph: &Graph) -> Option<Id> {
        let is_needed = needed(graph, None);
        let asked = |id: Id| question(graph.op(id), |id| graph.op(id).constant() == Some(0.0));
        let mut masks = Vec::from_iter(
            graph.ids().filter(|&id| is_needed[id as usize]).filter_map(|id| Some(asked(id)?.0)),
        );
        masks.sort_unstable();
        masks.dedup();
        let forked = |mask: Id| {
            let arms = [false, true].map(|is_set| assuming(graph, mask, is_set, &[]));
            (arms.iter().map(|(arm, mask)| cycles(arm, Some(*mask))).sum::<usize>() / 2, mask)
        };
        let (least, mask) = masks.into_iter().map(forked).min()?;
        (least + self.least_saving < cycles(graph, None)).then_some(mask)
    }

    /// Earlier forks have used the places below `first`.
    fn fork_within(&self, graph: &Graph, depth: usize, first: usize) -> Option<Fork> {
        let mask = (depth > 0).then(|| self.best_mask(graph))??;
        let mut is_before = Vec::from_iter(graph.ids().map(|id| id == mask));
        graph.mark_operands(&mut is_before);
        let mut end = first;
        let place = |id: Id| {
            let is_passed = id == mask || is_before[id as usize] && !graph.operands(id).is_empty();
            end += usize::from(is_passed);
            is_passed.then(|| Buffer::Passed.at(end - 1))
        };
        let places = Vec::from_iter(graph.ids().map(place));
        let arms = [false, true].map(|is_set| {
            let (arm, _) = assuming(graph, mask, is_set, &places);
            self.fork_within(&arm, depth - 1, end)
                .map_or_else(|| Path::End((self.finish)(&arm)), |it| Path::Fork(it.into()))
        });
        let is_loaded = Vec::from_iter(arms.iter().flat_map(Path::graphs).flat_map(passed_to));
        let mut before = graph.emptied();
        let mut names = vec![Id::MAX; graph.ops.len()];
        for id in graph.ids().filter(|&id| is_before[id as usize]) {
            names[id as usize] = before.copy(graph, id, |operand| names[operand as usize]);
            if let Some(place) = places[id as usize].filter(|place| id == mask || is_loaded.contains(place)) {
                before.push(Op::Store(place, names[id as usize]));
            }
        }
        Some(Fork { before, mask: places[mask as usize]?, arms })
    }
}

/// The places that a graph reads from those before it.
fn passed_to(graph: &Graph) -> Vec<Place> {
    let loads = graph.ops.iter().zip(graph.uses()).filter_map(|(op, uses)| match *op {
        Op::Load(place) if place.buffer == Buffer::Passed && uses > 0 => Some(place),
        _ => None,
    });
    loads.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::parse;

    #[test]
    fn each_arm_keeps_its_own_function_and_what_they_share_comes_first() {
        let program = parse(
            "input b0[1]
             output b1[1]
             loop 0: 1 trips
               %0 = b0[0]
               %1 = Exp %0
               %2 = Less %0 %1
               %3 = Sin %1
               %4 = Ln %0
               %5 = Gate %2 %3
               %6 = GateNot %2 %4
               %7 = Add %5 %6 !
               b1[0] = %7
             run 0 0..1",
        );
        let mut graph = program.loops[0].body.graph.clone();
        graph.push(Op::Store(Buffer::Value.at(0), 7));
        let functions = |graph: &Graph| {
            let live = graph.ops.iter().zip(graph.uses()).filter(|(_, uses)| *uses > 0);
            Vec::from_iter(
                live.filter_map(|(op, _)| if let Op::Unary(op, _) = op { Some(*op) } else { None }),
            )
        };
        let fork = Forker { least_saving: 20, finish: &Graph::clone }.fork(&graph).unwrap();
        let found = Vec::from_iter(fork.graphs().into_iter().map(functions));
        assert_eq!(found, [[Unary::Exp], [Unary::Ln], [Unary::Sin]]);
        assert!(Forker { least_saving: 200, finish: &Graph::clone }.fork(&graph).is_none());
    }
}
