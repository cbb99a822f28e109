//! Derivatives as machine code.
//!
//! [`source`] traces the [`closure`]. [`differentiate`] takes one kind of derivative on any number type: under
//! a second trace, in [`derive`], that records it for the compiler, and on floats, in [`taped`], it answers
//! the calls that are not compiled. [`cache`] decides between the two, for a [`point`] or for a [`batch`].
//! A long closure's [`variant`] is [`looped`]: passes on its program, in which tensors are a [`kernel`].
//! [`matrices`] has the sparse methods.
//! Whenever the closure runs again, [`witness`] checks that it is still the same function.

mod batch;
mod cache;
mod closure;
mod derive;
mod differentiate;
mod dispatch;
mod export;
mod function;
mod higher;
mod host;
mod kernel;
#[cfg(feature = "sparse-solve")]
mod laplace;
mod looped;
mod matrices;
mod mode;
mod point;
mod report;
mod request;
mod scan;
mod seeds;
mod source;
mod taped;
mod tier;
mod variant;
mod witness;

pub use dualtape_ir::Traced;

pub use self::batch::{Batch, Rows, compile_batch};
pub use self::cache::CompileStats;
pub use self::export::Export;
pub use self::function::CompiledFunction;
pub(crate) use self::kernel::program_of_tensors;
#[cfg(feature = "sparse-solve")]
pub use self::laplace::Laplace;
pub use self::point::{Compiled, compile, compile_with};
pub use self::report::CompileReport;
pub use self::scan::{Scan, compile_scan};

pub(crate) mod prelude {
    pub use super::{Rows, compile, compile_batch, compile_scan, compile_with};
}
