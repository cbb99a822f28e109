//! Recovered loops as the loop nests of exported code.
//!
//! The plan of a [`Looped`](super::Looped) has a row of a table for each block of lanes, and such source would
//! grow with the problem. Here [`layout`] places values so that regular code has regular indices, [`columns`] makes
//! those the arguments of a body, and [`fold`] turns the list of all calls into nested loops. [`sweep`] writes
//! a pass over the nests, and [`methods`] strings the passes together.

mod columns;
mod fold;
mod layout;
mod methods;
mod order;
mod sweep;

use std::ops::Range;

use dualtape_core::Float;

use self::columns::Argument;
use self::fold::Nest;
pub use self::methods::Colors;
use super::Timing;
use super::body::Body;
use crate::export::Module;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Area {
    Input,
    Parameters,
    Data,
    Work,
    Output,
}

/// A number that each copy of a task has: an offset, plus one of the task's arguments if it varies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    offset: usize,
    argument: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Column {
    Literal(u64),
    Cells(Area, Place),
}

enum Action {
    /// Its accesses point at columns. It adds to those from `first_term` on.
    Body { body: Box<Body>, first_term: usize, guard_numbers: Vec<Place> },
    /// Copies or adds the first column to the second.
    Move { adds: bool },
}

/// All the copies of one piece of code.
struct Task {
    action: Action,
    columns: Vec<Column>,
    arguments: Vec<Argument>,
}

/// Some consecutive copies of a task.
#[derive(Clone)]
struct Turn {
    task: usize,
    copies: Range<usize>,
    timing: Timing,
}

/// A closure on one branch, as nests of loops.
pub struct Nests {
    tasks: Vec<Task>,
    /// The entries of one plane of the work space. The first `sums` are added to.
    arena: usize,
    sums: usize,
    /// Every call, for a sweep that only goes forwards.
    forward: Vec<Nest>,
    /// The calls that first go backwards, every call, and those that go backwards last.
    both_ways: [Vec<Nest>; 3],
}

impl Nests {
    /// `None` if too little of the trace repeats. The trace has no tensors.
    pub fn new<F: Float>(mut trace: Trace<F>, module: &mut Module) -> Option<Self> {
        let found = super::find::find(&mut trace)?;
        let layout::Layout { tasks, turns, arena, sums } = layout::lay_out(&trace, found, &mut module.tables);
        let mut nests = |wanted: Option<Timing>, may_turn: bool| {
            let turns = turns.iter().filter(|turn| wanted.is_none_or(|timing| timing == turn.timing));
            order::nests(&tasks, &turns.collect::<Vec<_>>(), may_turn, &mut module.tables)
        };
        let forward = nests(None, false);
        let both_ways =
            [nests(Some(Timing::First), false), nests(None, true), nests(Some(Timing::Last), false)];
        Some(Self { tasks, arena, sums, forward, both_ways })
    }
}
