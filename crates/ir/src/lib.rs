//! The tracer, the compiler and the portable interpreter of dualtape.
//!
//! Depend on `dualtape` with the feature `compile` or `jit`. A closure is traced, and the loops in a long trace are
//! recovered as a [`program`]. Its derivatives are programs too, which are scheduled and run. A short trace is
//! replayed under a transform instead, inside a second trace, which records its derivative as straight-line code.
//! Either way the arithmetic is a scalar [`graph`], which is interpreted or given to a code generator.

#![allow(missing_docs, reason = "all but `Traced` is plumbing")]

mod batch;
mod derived;
#[doc(hidden)]
pub mod flow;
mod formula;
#[doc(hidden)]
pub mod graph;
mod lower;
#[doc(hidden)]
pub mod native;
mod optimize;
#[doc(hidden)]
pub mod program;
mod recover;
mod room;
mod run;
mod schedule;
mod straight;
mod trace;
mod transform;
mod tuning;

pub use trace::Traced;

#[doc(hidden)]
pub mod plumbing {
    pub use crate::batch::{BatchProgram, Block, Progress, Tables};
    pub use crate::derived::{Derivation, Derived, Pass, Verdict, function_of, labelled_function_of};
    pub use crate::graph::singular::Derivative;
    pub use crate::lower::{Lens, Lowered, cost, lower};
    pub use crate::optimize::prune;
    pub use crate::recover::{BYTES_PER_OPERATION, loops_of_tensors};
    pub use crate::room::{collected, has_room};
    pub use crate::run::Memory;
    pub use crate::schedule::{Outline, outline};
    pub use crate::straight::{Executable, Frame, Workspace};
    pub use crate::trace::unroll::UNROLL_LIMIT;
    pub use crate::trace::{
        Cause, Decision, Depth, Flag, HessianProduct, Reach, Recording, Refusal, Replay, Scope, Site,
        Speculated, Speculation, Trace, abandon, drop_zero_products, ends_early, hessian_product,
        is_speculating, speculate, sweeping, trace,
    };
    pub use crate::transform::sparse::{Order, Pattern, Sloped, sloped_bodies};
    pub use crate::transform::{Hazards, settle, watch_ties};
    pub use crate::tuning::Tuning;
}
