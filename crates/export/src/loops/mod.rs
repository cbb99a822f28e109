//! A program of loops as the loop nests of exported code.
//!
//! [`methods`] strings sweeps together, and a [`sweep`] is one derived [`Program`]. That lists the cell of each
//! trip, and such source would grow with the problem. So [`storage`] places its buffers, [`tasks`] and [`columns`]
//! make those cells the arguments of each distinct [`body`], and [`order`] has [`fold`] turn the list of all calls
//! into nested loops. [`sums`] keeps the closure's order of additions, and [`rows`] takes all seeds at once. A
//! [`region`] is a procedure that loops over its body.

mod body;
mod columns;
mod fold;
mod methods;
mod order;
mod region;
mod rows;
mod storage;
mod sums;
mod sweep;
mod tasks;

use dualtape_core::Float;
use dualtape_ir::plumbing::{Trace, Tuning, labelled_function_of};
use dualtape_ir::program::{Effect, Program, Role, Write};

pub use self::methods::Colors;
use super::guards::Guards;
use super::{Method, Module};

/// All copies of a body are one loop, and no pass adds a loop that only vector lanes would repay. So the shape of
/// a program does not change with its size.
const TUNING: Tuning = Tuning {
    // Only a region prints as a `while`.
    searches_in_turn: usize::MAX,
    wide_group: 1 << 24,
    many_inputs: 1,
    hoisted_cycles: usize::MAX,
    reads_for_copy: usize::MAX,
    gathering_trips: usize::MAX,
    trip_operations: 1,
    most_lanes: 1,
    kept_bytes: 1 << 20,
    checkpoint_bytes: 16 << 20,
    ..Tuning::DEFAULT
};

/// Short sums and inner loops stay loops. Machine code unrolls those into the body around them, for its vector lanes.
const ROLLED: Tuning = Tuning { long_sum: 16, trips_around_loops: usize::MAX, ..TUNING };

/// Copies of a body that read unlike operands, such as data here and results there, make their loop gather those in
/// the work space. From this many numbers on, it is tried whether wide groups do better in loops of their own.
const MANY_GATHERED: usize = 1024;
const WIDE_GROUP: usize = 16;

/// A closure on one branch, as a program whose guards are labelled with their numbers.
pub struct Loops(Program);

impl Loops {
    /// `None` if the trace has tensors or kernels, or too little of it repeats. Reverse mode has room for
    /// `most_trips` of each search.
    pub fn new<F: Float>(trace: &Trace<F>, most_trips: usize) -> Option<Self> {
        let labels = Guards::of(trace).1;
        let attempt = |tuning: Tuning| {
            let copy = trace.scalar_copy()?;
            let program = tuning.during(|| labelled_function_of(copy, &labels))?;
            (!program.anywhere(&Program::has_kernels)).then(|| Self(program.with_room(&|_| most_trips)))
        };
        let attempts = [TUNING, ROLLED].into_iter().flat_map(|tuning| {
            let shared = attempt(tuning);
            let gathers = shared.as_ref().is_some_and(|loops| loops.gathered() >= MANY_GATHERED);
            let apart = gathers.then(|| attempt(Tuning { wide_group: WIDE_GROUP, ..tuning }));
            shared.into_iter().chain(apart.flatten())
        });
        attempts.min_by_key(|loops| loops.size(trace).unwrap_or(usize::MAX))
    }

    /// How many numbers it copies into the work space.
    fn gathered(&self) -> usize {
        let is_work = |write: &Write| {
            write.effect == Effect::Set && self.0.buffer(write.access.buffer).role == Role::Work
        };
        let copies =
            self.0.loops.iter().filter(|it| it.as_moves().is_some() && it.writes.iter().all(is_work));
        copies.map(|looped| looped.trips as usize).sum()
    }

    /// The lines of code for the value, with some weight for its work space.
    fn size<F: Float>(&self, trace: &Trace<F>) -> Option<usize> {
        const WORK_FOR_A_LINE: usize = 32;
        let mut module = Module::new("value", trace).ok()?;
        module.add_looped(Method::Value, self, None).ok()?;
        Some(module.lines() + module.functions[0].work / WORK_FOR_A_LINE)
    }
}
