//! Machine code for a scheduled program, by Cranelift.

mod allocate;
mod code;
mod emit;

use cranelift_module::Module;
use dualtape_core::Error;
use dualtape_core::table::{Binary, Unary};

use self::allocate::{Move, allocate};
use self::code::{Code, HOST};
use self::emit::{Callouts, Emitter};
use dualtape_ir::graph::{Graph, Id, Op, fuse};
use dualtape_ir::native::{Native, Stage};

/// Cranelift builds the mask of each negation anew, in two instructions. A product needs none, but it keeps the
/// sign of a NaN, so exact values stay as they are.
fn negations_as_products(program: &Graph) -> Graph {
    let exact = program.exact(&program.uses());
    let mut out = program.emptied();
    let minus_one = out.push(Op::Constant((-1.0_f64).to_bits()));
    for id in program.ids() {
        match program.op(id) {
            Op::Unary(Unary::Neg, a) if !exact[id as usize] => {
                out.push(Op::Binary(Binary::Mul, a + 1, minus_one))
            }
            _ => out.copy(program, id, |operand: Id| operand + 1),
        };
    }
    out
}

/// `None` on a processor that Cranelift does not know. Kernels keep their indices.
#[doc(hidden)]
pub fn compile(program: &Graph) -> Result<Option<Native>, Error> {
    let Some(host) = HOST.as_ref() else { return Ok(None) };
    let program = &if host.has_fma { fuse(program, true) } else { program.clone() };
    let program = &negations_as_products(program);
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
    Ok(Some(Native { stages, constants, scratch, code: Box::new((callouts, code)) }))
}
