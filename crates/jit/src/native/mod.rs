//! Machine code for a scheduled program, by Cranelift.

mod allocate;
mod code;
mod emit;

use cranelift_module::Module;
use dualtape_core::Error;

use self::allocate::{Move, allocate};
use self::code::{Code, HOST, Piece};
use self::emit::{Callouts, Emitter};
use crate::graph::{Graph, fuse};

/// A bit of the alarms that a program returns: a guard failed.
pub(crate) const STALE: u8 = 1;
/// A bit of the alarms that a program returns: a watched result is not finite.
pub(crate) const NOT_FINITE: u8 = 2;

#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Piece(Piece),
    /// An entry of the program's kernels.
    Kernel(u32),
}

pub(crate) struct Native {
    /// The pieces among these may be called while `self` lives.
    pub(crate) stages: Vec<Stage>,
    /// The contents of the buffer of constants.
    pub(crate) constants: Vec<f64>,
    /// The length of the scratch buffer.
    pub(crate) scratch: usize,
    _callouts: Callouts,
    _code: Code,
}

/// `None` on a processor that Cranelift does not know. Kernels keep their indices.
pub(crate) fn compile(program: &Graph) -> Result<Option<Native>, Error> {
    let Some(host) = HOST.as_ref() else { return Ok(None) };
    let program = &if host.has_fma { fuse(program, true) } else { program.clone() };
    let allocation = allocate(program, host.registers, emit::is_call);
    let (mut code, callouts) = (Code::new(host), Callouts::of(program));
    let mut context = code.module().make_context();
    let mut values = vec![None; program.ops.len()];
    let mut stages = Vec::new();
    for moves in allocation.moves.split(|step| matches!(step, Move::Cut)) {
        let moves = match moves {
            [Move::Kernel(index), rest @ ..] => {
                stages.push(Err(*index));
                rest
            }
            _ => moves,
        };
        if !moves.is_empty() {
            let pointer = code.module().target_config().pointer_type();
            Emitter::new(&mut context.func, pointer, program, &callouts, &mut values).piece(moves);
            stages.push(Ok(code.define(&mut context)?));
        }
    }
    code.make_executable()?;
    let stages =
        stages.into_iter().map(|stage| stage.map_or_else(Stage::Kernel, |id| Stage::Piece(code.piece(id))));
    let (stages, constants, scratch) = (stages.collect(), allocation.constants, allocation.scratch);
    Ok(Some(Native { stages, constants, scratch, _callouts: callouts, _code: code }))
}
