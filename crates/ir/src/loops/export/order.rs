//! The calls of some turns, as nests.

use std::collections::BTreeSet;

use super::fold::{Nest, call_sites, fold};
use super::{Task, Turn};
use crate::export::code::Tables;
use crate::export::index::{Counter, Index};
use crate::loops::Timing;

/// The task that the function of a [`Nest::Call`] stands for, and whether it also runs backwards at once.
pub(super) fn task_of(function: usize) -> (usize, bool) {
    (function / 2, function % 2 == 1)
}

fn numbers(task: &Task) -> impl Iterator<Item = &[u32]> {
    task.arguments.iter().flat_map(|argument| &argument.numbers).map(Vec::as_slice)
}

/// With `may_turn`, the calls that run backwards at once are marked so.
pub(super) fn nests(tasks: &[Task], turns: &[&Turn], may_turn: bool, tables: &mut Tables) -> Vec<Nest> {
    let function = |turn: &Turn| 2 * turn.task + usize::from(may_turn && turn.timing == Timing::AtOnce);
    let calls = turns.iter().flat_map(|&turn| {
        let of_copy = |copy: usize| numbers(&tasks[turn.task]).map(|it| i64::from(it[copy])).collect();
        turn.copies.clone().map(move |copy| (function(turn), of_copy(copy)))
    });
    let (folded, functions) = (fold(calls), BTreeSet::from_iter(turns.iter().map(|turn| function(turn))));
    if call_sites(&folded) <= 128 + 4 * functions.len() {
        return folded;
    }

    // The tasks follow each other in no pattern, as under branches on data. So one loop reads them from tables.
    let mut of_turn = |entry: &dyn Fn(&Turn) -> usize| {
        Index::listed(tables.list(turns.iter().map(|turn| entry(turn) as u32).collect()), Counter::Loop(0))
    };
    let (chosen, count) = (of_turn(&function), of_turn(&|turn| turn.copies.len()));
    let copy = of_turn(&|turn| turn.copies.start) + Counter::Loop(1).into();
    let mut of_copy = |numbers: &[u32]| {
        let step = |pair: &[u32]| i64::from(pair[1]) - i64::from(pair[0]);
        let stride = numbers.windows(2).next().map_or(0, step);
        match numbers.windows(2).all(|pair| step(pair) == stride) {
            true => Index::of(numbers[0] as usize) + copy.clone() * stride,
            false => Index::listed(tables.list(numbers.to_vec()), copy.clone()),
        }
    };
    let case = |function: usize| {
        let call = Nest::Call(function, numbers(&tasks[task_of(function).0]).map(&mut of_copy).collect());
        Nest::When(chosen.clone(), function, vec![Nest::Loop(count.clone(), vec![call])])
    };
    vec![Nest::Loop(Index::of(turns.len()), functions.into_iter().map(case).collect())]
}
