//! Passes that make a program cheaper and leave its results as they are.

mod broadcasts;
mod deliver;
mod fuse;
mod hoist;
mod prune;
mod recurrences;
mod stencils;
mod strides;
mod terms;

use std::sync::Arc;

use self::broadcasts::share_broadcasts;
pub use self::deliver::deliver;
pub use self::fuse::fuse;
pub use self::hoist::hoist;
pub use self::prune::prune;
use self::recurrences::split_recurrences;
use self::stencils::gather_stencils;
pub use self::strides::gather_strides;
pub use self::terms::advance_terms;
use crate::program::Program;

fn fuse_everywhere(program: &mut Program) -> bool {
    let inside = program
        .regions_mut()
        .fold(false, |any, region| any | fuse_everywhere(Arc::make_mut(&mut region.body)));
    inside | fuse(program)
}

/// Says whether anything left its loop.
fn finish(program: &mut Program) -> bool {
    let inside =
        program.regions_mut().fold(false, |any, region| any | finish(Arc::make_mut(&mut region.body)));
    gather_strides(program);
    inside
        | share_broadcasts(program)
        | gather_stencils(program)
        | split_recurrences(program)
        | hoist(program)
}

/// Drops dead code and joins loops.
pub fn simplify(program: &Program) -> Program {
    let mut program = prune(program);
    if fuse_everywhere(&mut program) {
        program = prune(&program);
    }
    debug_assert_eq!(program.verify(), Ok(()));
    program
}

/// Finishes a program that will not be differentiated again.
pub fn optimize(program: &Program) -> Program {
    let mut program = simplify(program);
    if finish(&mut program) { prune(&program) } else { program }
}
