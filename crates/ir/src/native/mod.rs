//! What a code generator is given, and what it gives back.

mod runnable;

use std::any::Any;

pub(crate) use self::runnable::{PORTABLE_LANES, Runnable};
use crate::graph::{Graph, Place, Width};

/// A bit of the alarms that a program returns: a guard failed.
pub const STALE: u8 = 1;
/// A bit of the alarms that a program returns: a watched result is not finite.
pub const NOT_FINITE: u8 = 2;
/// A bit that only a kernel sets: it cannot settle a singular point alone.
pub const IN_DOUBT: u8 = 4;
/// A bit that only a region sets: a `while` has more trips than it has room to keep.
pub const OUTGROWN: u8 = 8;
/// The same for the stacks of a loop of searches.
pub const STACK_FULL: u8 = 16;

/// Machine code. It takes a list of pointers, the first row of a table and the number of rows, which is
/// not zero, and returns alarms. Straight-line code has a pointer for each [`Buffer`](crate::graph::Buffer).
#[cfg(target_arch = "x86_64")]
pub type Piece = unsafe extern "sysv64" fn(*const *mut u8, *const i32, usize) -> u8;
#[cfg(not(target_arch = "x86_64"))]
pub type Piece = unsafe extern "C" fn(*const *mut u8, *const i32, usize) -> u8;

/// How the lanes of a block lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spread {
    /// All at one entry.
    Same,
    Consecutive,
    /// Each lane has its own word of the row. The words of idle lanes repeat the last one.
    Listed,
    /// Each lane is one of so many entries, which the body picks. An index past them stands for the last.
    Computed(u32),
}

/// The entries at `pointers[pointer] + row[word] + offset`.
///
/// Idle lanes of consecutive entries are left alone if there is a word. Without one, all lanes have room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub pointer: u32,
    pub word: Option<u32>,
    pub offset: i32,
    pub spread: Spread,
}

/// What a store does to its entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    Set,
    /// Adds to a zero that is not in memory yet.
    Start,
    Add,
    /// Adds the lanes to one entry, one after the other. All such stores of a routine go to the same entry, and within
    /// each lane they take the turns that they are given here.
    AddInOrder(u8),
}

/// How a loop walks its table. Each row is a block of lanes, and its first word counts those that are not idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Walk {
    pub lanes: usize,
    /// The words in a row.
    pub words: usize,
    /// Whether rows go from the last to the first.
    pub backward: bool,
    /// The word that equals `lanes` in the *usual* rows alone, unless all rows are usual. Those have no idle lanes.
    pub marker: Option<u32>,
    /// Whether each *run* ends in a row that is not usual. Within a run, each addition of all lanes to one entry goes to
    /// the same one, and nothing reads that.
    pub has_runs: bool,
}

/// Another way to the same numbers, which holds in the usual rows and reads fewer words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shortcut {
    pub general: Access,
    pub usual: Access,
}

/// A row of one lane that goes on in one of two ways.
#[derive(Clone, Debug)]
pub struct Fork {
    /// It stores only what it [passes](crate::graph::Buffer::Passed) on, and that includes the mask.
    pub before: Graph,
    pub mask: Place,
    /// Where the mask is zero, and where it is not.
    pub arms: [Path; 2],
}

#[derive(Clone, Debug)]
pub enum Path {
    Fork(Box<Fork>),
    /// It makes all the row's stores and checks.
    End(Graph),
}

impl Fork {
    /// Its own graph, and then those of each arm.
    pub fn graphs(&self) -> Vec<&Graph> {
        [&self.before].into_iter().chain(self.arms.iter().flat_map(Path::graphs)).collect()
    }
}

impl Path {
    pub fn graphs(&self) -> Vec<&Graph> {
        match self {
            Self::Fork(fork) => fork.graphs(),
            Self::End(graph) => vec![graph],
        }
    }
}

/// The one loop form: a scheduled body, run for each row of a table. Pointer 0 is its own scratch memory.
///
/// A body never writes what it reads, apart from the entries that it adds to.
#[derive(Clone, Debug)]
pub struct Routine {
    /// The index of a load or a store is its position in one of the next two lists.
    pub graph: Graph,
    /// A quicker way to the same results, which a back end may take in place of the graph.
    pub fork: Option<Fork>,
    pub loads: Vec<Access>,
    pub stores: Vec<(Access, Effect)>,
    /// Single entries that each row adds to the entry of its ordered stores, before those.
    pub earlier_terms: Vec<Access>,
    /// Loads, each with a store that has left its number in the row before.
    pub carries: Vec<[usize; 2]>,
    pub shortcuts: Vec<Shortcut>,
    pub walk: Walk,
    /// Whether functions must give the standard library's very bits, as a guard depends on one.
    pub strict: bool,
}

impl Routine {
    /// How many terms each lane adds in order.
    pub fn turns(&self) -> usize {
        self.stores.iter().filter(|(_, effect)| matches!(effect, Effect::AddInOrder(_))).count()
    }
}

#[derive(Clone, Copy)]
pub enum Stage {
    Piece(Piece),
    /// An entry of the program's kernels.
    Kernel(u32),
}

pub struct Native {
    /// The pieces among these may be called while `self` lives. A loop is one piece.
    pub stages: Vec<Stage>,
    /// The entries of scratch memory that it needs.
    pub scratch: usize,
    /// The bytes of code.
    pub bytes: usize,
    /// Frees the code when it is dropped.
    pub owner: Box<dyn Any + Send + Sync>,
}

/// A code generator for this processor. Its errors say why the system gave no executable memory.
///
/// # Safety
/// Its code is run. Each piece makes only the loads and stores of its graph, besides using the scratch memory that
/// it asks for, and can be called until its owner is dropped.
pub unsafe trait Backend: Sync {
    /// The instruction set.
    fn name(&self) -> &'static str;
    fn lanes(&self, width: Width) -> usize;
    /// Kernels keep their indices.
    fn straight(&self, program: &Graph) -> std::io::Result<Native>;
    fn looped(&self, routine: &Routine) -> std::io::Result<Native>;
}

/// Without one, programs are interpreted.
pub type Generator = Option<&'static dyn Backend>;
