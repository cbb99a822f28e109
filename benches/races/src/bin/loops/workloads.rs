//! The sets of programs that have twins in `benches/enzyme`.

use dualtape::Scalar;

/// These run on the numbers of the other Rust libraries too.
pub mod portable {
    use races::LoopScalar as Scalar;

    include!("../../../../../tests/support/ordinary_loops.rs");
}

pub use portable::{NAMES, draws, setup};
use portable::{listed, spread};

include!("../../../../../tests/support/branching_loops.rs");
include!("../../../../../tests/support/varied_loops.rs");
include!("../../../../../tests/support/assorted_loops.rs");
include!("../../../../../tests/support/assorted_branching.rs");
include!("../../../../../tests/support/further_loops.rs");
include!("../../../../../tests/support/further_branching.rs");
include!("../../../../../tests/support/held_out_loops.rs");
include!("../../../../../tests/support/held_out_branching.rs");

type Setup = fn(&str) -> (Vec<f64>, Vec<f64>);

pub struct Set {
    /// The name of its twins' file.
    pub name: &'static str,
    pub programs: &'static [&'static str],
    pub setup: Setup,
    /// Whether it is timed over the points of `wander`, so that its branches change.
    pub wanders: bool,
    /// Whether the compiler was not tuned to it.
    pub is_held_out: bool,
}

pub static SETS: [Set; 9] = [
    Set { name: "loops", programs: &NAMES, setup, wanders: false, is_held_out: false },
    Set { name: "varied", programs: &VARIED, setup: setup_varied, wanders: false, is_held_out: false },
    Set { name: "branches", programs: &BRANCHING, setup: setup_branching, wanders: true, is_held_out: false },
    Set { name: "assorted", programs: &ASSORTED, setup: setup_assorted, wanders: false, is_held_out: false },
    Set {
        name: "assorted_branches",
        programs: &ASSORTED_BRANCHING,
        setup: setup_assorted_branching,
        wanders: true,
        is_held_out: false,
    },
    Set { name: "further", programs: &FURTHER, setup: setup_further, wanders: false, is_held_out: false },
    Set {
        name: "further_branches",
        programs: &FURTHER_BRANCHING,
        setup: setup_further_branching,
        wanders: true,
        is_held_out: false,
    },
    Set { name: "held_out", programs: &HELD_OUT, setup: setup_held_out, wanders: false, is_held_out: true },
    Set {
        name: "held_out_branches",
        programs: &HELD_OUT_BRANCHING,
        setup: setup_held_out_branching,
        wanders: true,
        is_held_out: true,
    },
];

/// Runs a program of any set.
pub fn eval<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        _ if NAMES.contains(&name) => portable::eval(name, x, data),
        _ if VARIED.contains(&name) => eval_varied(name, x, data),
        _ if BRANCHING.contains(&name) => eval_branching(name, x, data),
        _ if ASSORTED.contains(&name) => eval_assorted(name, x, data),
        _ if ASSORTED_BRANCHING.contains(&name) => eval_assorted_branching(name, x, data),
        _ if FURTHER.contains(&name) => eval_further(name, x, data),
        _ if FURTHER_BRANCHING.contains(&name) => eval_further_branching(name, x, data),
        _ if HELD_OUT.contains(&name) => eval_held_out(name, x, data),
        _ => eval_held_out_branching(name, x, data),
    }
}
