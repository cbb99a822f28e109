//! Every number that chooses between two ways to compile, where both give the right result.

use std::cell::Cell;

/// The thresholds in force. Limits on size are not among them.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A trace of fewer operations is not searched for loops.
    pub fewest_operations: usize,
    /// Straight-line code of up to this many cycles is chosen over loops wherever it seems quicker.
    pub short_straight_cycles: usize,
    /// Up to this many it must seem three times as quick, to repay its compilation. Beyond them loops are chosen.
    pub most_straight_cycles: usize,
    /// A sum of fewer terms stays in its body.
    pub long_sum: u8,
    /// A loop around loops has those unrolled into its body if it has this many trips.
    pub trips_around_loops: usize,
    /// A group of this many copies is a loop of its own. Smaller ones take turns in one that they share.
    pub wide_group: usize,
    /// An operand that mixes this many inputs with other numbers reads them from a copy of the whole input.
    pub many_inputs: usize,
    /// Work that is the same in every trip leaves its loop if that saves this many cycles.
    pub hoisted_cycles: usize,
    /// Cells at a stride get a consecutive copy if each is read this often on average.
    pub reads_for_copy: usize,
    /// The reverse of a stencil of this many trips gathers its terms.
    pub gathering_trips: usize,
    /// A loop of so many rows is searched for words that follow each other.
    pub rows_for_shortcuts: usize,
    /// A recurrence of so many trips branches on a mask, if that saves more than so many cycles in each.
    pub forking_trips: usize,
    pub fork_cycles: usize,
    /// A task of fewer cycles is not worth waking a thread for.
    pub shortest_task: usize,
    /// A task takes at least this many times as long as clearing and merging its private sums.
    pub merge_share: usize,
    /// Adding a term that another thread has staged takes about this many cycles.
    pub staged_cycles: usize,
    /// A sum of this many terms in a row is added up inside their loop.
    pub running_sum: usize,
    /// Beyond this many seeds, it is tried whether a dense matrix is cheaper to assemble like a sparse one.
    pub few_seeds: usize,
    /// In assembly, a partial sum whose row has so many entries hands it on, since copies would take quadratic time.
    pub long_row: usize,
    /// A loop of `flow` that takes at most this many operations in all is traced like a plain one.
    pub plain_operations: usize,
    /// A trip of a region holds as many steps or rows as make this many operations.
    pub trip_operations: usize,
    /// So many calls of a body run side by side. More would make a search wait too long for the slowest.
    pub most_lanes: usize,
    /// From so many short searches that wait for each other, those share a loop.
    pub searches_in_turn: usize,
    /// From so many that are regions, it is asked whether the tape is quicker.
    pub many_searches: usize,
    /// An arm of this many cycles is skipped where no lane takes it.
    pub costly_arm: usize,
    /// A trace interprets so many operations of a region before it compiles that.
    pub interpreted_operations: usize,
    /// Reverse mode keeps every state of a region if they take at most this much.
    pub kept_bytes: usize,
    /// Its checkpoints take at most this much, unless no placement achieves that.
    pub checkpoint_bytes: usize,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        fewest_operations: 512,
        short_straight_cycles: 1 << 14,
        most_straight_cycles: 1 << 17,
        long_sum: 200,
        trips_around_loops: 32,
        wide_group: 64,
        many_inputs: 64,
        hoisted_cycles: 1024,
        reads_for_copy: 3,
        gathering_trips: 512,
        rows_for_shortcuts: 16,
        forking_trips: 64,
        fork_cycles: 20,
        shortest_task: 60_000,
        merge_share: 20,
        staged_cycles: 8,
        running_sum: 64,
        few_seeds: 2,
        long_row: 8,
        plain_operations: 512,
        trip_operations: 8192,
        most_lanes: 64,
        searches_in_turn: 4,
        many_searches: 256,
        costly_arm: 1000,
        interpreted_operations: 1 << 18,
        kept_bytes: 32 << 20,
        checkpoint_bytes: 256 << 20,
    };

    /// Makes a small program take the paths of a large one.
    pub const EAGER: Self = Self {
        fewest_operations: 0,
        short_straight_cycles: 0,
        most_straight_cycles: 0,
        long_sum: 3,
        trips_around_loops: 32,
        wide_group: 3,
        many_inputs: 64,
        hoisted_cycles: 0,
        reads_for_copy: 3,
        gathering_trips: 8,
        rows_for_shortcuts: 1,
        forking_trips: 2,
        fork_cycles: 0,
        shortest_task: 1,
        merge_share: 0,
        staged_cycles: 0,
        running_sum: 2,
        few_seeds: 1,
        long_row: 2,
        plain_operations: 0,
        trip_operations: 12,
        most_lanes: 64,
        searches_in_turn: 2,
        many_searches: usize::MAX,
        costly_arm: 0,
        interpreted_operations: 20,
        kept_bytes: 0,
        checkpoint_bytes: 0,
    };

    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Sets the thresholds of this thread. Tests use it to force each path.
    pub fn install(self) {
        CURRENT.set(self);
    }

    /// Sets them only while `work` runs.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let before = CURRENT.replace(self);
        let result = work();
        before.install();
        result
    }
}

thread_local!(static CURRENT: Cell<Tuning> = const { Cell::new(Tuning::DEFAULT) });
