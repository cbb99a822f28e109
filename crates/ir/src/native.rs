//! What a code generator gives back.

use std::any::Any;

use dualtape_core::Error;

use crate::graph::Graph;

/// A bit of the alarms that a program returns: a guard failed.
pub const STALE: u8 = 1;
/// A bit of the alarms that a program returns: a watched result is not finite.
pub const NOT_FINITE: u8 = 2;

/// A piece of a program. It takes the address of each [`Buffer`](crate::graph::Buffer), and returns alarms.
pub type Piece = unsafe extern "C" fn(*const *mut u8) -> u8;

/// Makes machine code, if there is a generator.
pub type Generator = Option<fn(&Graph) -> Result<Option<Native>, Error>>;

#[derive(Clone, Copy)]
pub enum Stage {
    Piece(Piece),
    /// An entry of the program's kernels.
    Kernel(u32),
}

pub struct Native {
    /// The pieces among these may be called while `self` lives.
    pub stages: Vec<Stage>,
    /// The contents of the buffer of constants.
    pub constants: Vec<f64>,
    /// The length of the scratch buffer.
    pub scratch: usize,
    pub code: Box<dyn Any + Send + Sync>,
}
