//! The GradBench suite on dualtape: a tool that speaks its protocol, and a client that times such tools.

mod evals;
mod heap;
mod input;
mod protocol;
pub mod report;
mod timer;

pub use evals::Track;
pub use protocol::serve;
