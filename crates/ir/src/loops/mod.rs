//! A trace as loops, and their derivatives.
//!
//! [`find`] recovers the bodies and the groups of their copies. [`plan`] gives every value a place and each
//! loop a table of where its blocks of lanes read and write. [`derive`] differentiates one [`body`] for each
//! loop, and [`run`] walks the loops forwards and backwards. [`sparse`] assembles matrices from the bodies'
//! own derivatives.

mod body;
mod derive;
pub(crate) mod export;
mod find;
mod plan;
mod run;
mod sparse;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dualtape_core::{Float, limits};

use self::body::Body;
pub use self::derive::Order;
pub use self::run::{Planes, Sweep};
pub use self::sparse::Assembly;
use crate::native::Generator;
use crate::trace::Trace;

/// The most memory that finding the loops takes for each operation, the trace included.
pub const BYTES_PER_OPERATION: usize = 48;

/// The memory that a loop reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Area {
    /// The caller's point, where it is.
    Input,
    /// The parameters, and all that one loop passes to another.
    Arena,
    /// The loop's own constants.
    Data,
}

/// Entries at a stride, which are read so often that they are worth a consecutive copy in the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Gathering {
    area: Area,
    origin: usize,
    stride: isize,
    len: usize,
    copy: usize,
    /// Whether it is their adjoints that are read.
    of_seeds: bool,
}

impl Gathering {
    /// The position of each entry, and that of its copy.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.len)
            .map(|index| (self.origin.wrapping_add_signed(index as isize * self.stride), self.copy + index))
    }
}

/// What one pointer of a loop points at.
struct Base {
    area: Area,
    start: usize,
    /// The entries that are added to through it, if each task does that in a copy of its own.
    private: Option<Range<usize>>,
}

/// One body, and the table of all the groups that run it.
struct Loop<F> {
    body: usize,
    table: Arc<[i32]>,
    data: run::Aligned<F>,
    bases: Vec<Base>,
    gatherings: Vec<Gathering>,
    /// The adjoints that are spent once it has run backwards.
    spent: Range<usize>,
    /// The terms that it adds to a sum as it goes, and the place of that sum.
    running_sum: Option<(Range<usize>, usize)>,
    copies: usize,
    /// The tasks that it is split into forwards, and backwards. Neither depends on the number of threads.
    tasks: [usize; 2],
}

/// The places of some terms.
enum Terms {
    Runs(Vec<Range<u32>>),
    Listed(Vec<u32>),
}

/// Adds terms, in their order, to the value at `from`.
struct Addition {
    sum: u32,
    from: u32,
    terms: Terms,
    /// The start of the whole sum, if these are its last terms.
    start: Option<u32>,
}

enum Work {
    /// A loop and some rows of its table.
    Rows(usize, Range<usize>),
    Sums(Vec<Addition>),
}

/// When a step runs backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Timing {
    /// Before anything else, since it and all that follow from it are linear.
    First,
    /// As it runs forwards, since all that follow from it are linear.
    AtOnce,
    Last,
}

struct Step {
    work: Work,
    timing: Timing,
}

/// A closure on one branch, as loops. It can be run from many threads at once.
pub struct Looped<F: Float> {
    id: u64,
    generator: Generator,
    inputs: usize,
    /// They come first in the arena.
    parameters: usize,
    outputs: Vec<u32>,
    arena: usize,
    /// The constants that lie among variables, and where.
    constants: Vec<(usize, Vec<F>)>,
    /// The adjoints that are spent only when the call ends.
    spent: Range<usize>,
    input_gatherings: Vec<Gathering>,
    bodies: Vec<Body>,
    loops: Vec<Loop<F>>,
    steps: Vec<Step>,
    /// Whether a step that runs backwards first holds a guard.
    has_linear_guards: bool,
}

/// One body of a [`Looped`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Outline {
    pub operations: usize,
    pub copies: usize,
    pub lanes: usize,
    /// The operands that are read lane by lane.
    pub gathered: usize,
}

impl<F: Float> Looped<F> {
    /// `None` if too little of the trace repeats, or there is no memory. The trace has no tensors.
    pub fn new(mut trace: Trace<F>, generator: Generator) -> Option<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        assert!(!trace.has_tensors() && trace.input_lens[1] + trace.input_lens[3] == 0);
        // Asking for it all at once finds out whether the many smaller allocations can succeed.
        let bytes = trace.instructions.len().saturating_mul(BYTES_PER_OPERATION);
        drop(std::hint::black_box(limits::with_capacity::<u8>("compile", bytes).ok()?));
        let found = find::find(&mut trace, find::LONG_SUM)?;
        plan::plan(&trace, found, generator, NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// The number of outputs.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// Its bodies, those with the most work first.
    pub fn outline(&self) -> Vec<Outline> {
        let mut outlines: Vec<Outline> = self.bodies.iter().map(Body::outline).collect();
        self.loops.iter().for_each(|it| outlines[it.body].copies += it.copies);
        outlines.sort_by_key(|it| std::cmp::Reverse(it.operations * it.copies));
        outlines
    }

    /// Why some of its loops are interpreted although there is a generator, if any are.
    pub fn refusal(&self) -> Option<&str> {
        self.bodies.iter().find_map(Body::refusal)
    }

    /// The bytes of its tables, constants and code.
    pub fn bytes(&self) -> usize {
        // A table that several loops share counts once.
        let of_loop =
            |it: &Loop<F>| size_of_val(&*it.table) / Arc::strong_count(&it.table) + size_of_val(&*it.data);
        let of_addition = |addition: &Addition| match &addition.terms {
            Terms::Runs(runs) => size_of_val(&runs[..]),
            Terms::Listed(places) => size_of_val(&places[..]),
        };
        let of_step = |step: &Step| match &step.work {
            Work::Rows(..) => size_of::<Step>(),
            Work::Sums(additions) => additions.iter().map(of_addition).sum(),
        };
        let parts = self.loops.iter().map(of_loop).chain(self.steps.iter().map(of_step));
        parts.chain(self.bodies.iter().map(Body::code_bytes)).sum::<usize>() + size_of_val(&self.outputs[..])
    }
}
