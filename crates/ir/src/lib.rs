//! The tracer, the compiler and the portable interpreter of dualtape.
//!
//! Depend on `dualtape` with the feature `compile` or `jit`, which offers this as `compile`. A closure is traced into a
//! recording. Replaying that under a transform, inside a second trace, records its derivative. The result
//! is lowered to a scalar graph and ordered, and then becomes machine code for one point or instructions for
//! a vector machine that runs many rows.

#![allow(missing_docs, reason = "all but `Traced` is plumbing")]

#[doc(hidden)]
pub mod graph;
mod lanes;
mod loops;
mod lower;
#[doc(hidden)]
pub mod native;
mod run;
mod trace;

pub use trace::Traced;

#[doc(hidden)]
pub mod plumbing {
    pub use crate::lanes::{BatchProgram, Lane, Progress, Tables};
    pub use crate::loops::{BYTES_PER_OPERATION, Looped, Outline, Planes, Sweep};
    pub use crate::lower::cost;
    pub use crate::run::{Executable, Frame, Workspace};
    pub use crate::trace::{Decision, Recording, Replay, Trace, sweeping, trace};
}
