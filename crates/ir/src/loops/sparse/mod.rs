//! Sparse Jacobians and Hessians of loops, without seeds.
//!
//! Each loop stores the [local](super::derive::Local) derivatives of its body, in vector lanes. Going over the
//! [`copies`] once, [`eliminate`] works out which products of them each entry of the matrix is, and leaves
//! that as a [`Program`]. Where the loops read the inputs and write the outputs, it only picks entries.

mod copies;
mod eliminate;
mod program;
mod rows;

use dualtape_core::{Error, ErrorKind, Float, limits};

use self::program::Program;
use super::derive::{Order, local_cost};
use super::run::Planes;
use super::{Loop, Looped};

const OPERATION: &str = "compile";
/// The most operations in all the bodies' derivatives, which then take about a second to compile.
const MOST_CODE: usize = 1 << 19;
/// The most numbers that assembly may keep for each traced operation. Beyond that, seeds do less work.
const MOST_NUMBERS: usize = 12;

/// Compressed rows: where each starts, and the sorted columns.
pub type Pattern = [Vec<usize>; 2];

/// Where the planes of one loop's derivatives start, at each order that it stores.
pub(super) type Blocks = [Option<usize>; 2];

/// How a sparse matrix comes from the loops of one [`Looped`].
pub struct Assembly<F> {
    /// The loops that it was made for.
    pub(super) owner: u64,
    pub(super) blocks: Vec<Blocks>,
    pub(super) program: Program<F>,
}

impl<F> Loop<F> {
    /// The distance between the planes of its blocks.
    pub(super) fn pitch(&self) -> usize {
        super::plan::pitch(self.copies)
    }
}

fn too_much() -> Error {
    Error::new(ErrorKind::Limit, OPERATION, "the matrix is too dense to assemble")
}

impl<F: Float> Assembly<F> {
    /// The Jacobian, or both triangles of the Hessian of the weighted outputs. `None` if seeds would do better.
    pub fn new(looped: &Looped<F>, order: Order) -> Option<(Self, Pattern)> {
        let cost = |body| {
            local_cost(body, Order::First) + if order == Order::Second { local_cost(body, order) } else { 0 }
        };
        if looped.bodies.iter().map(cost).sum::<usize>() > MOST_CODE {
            return None;
        }
        let operations: usize =
            looped.loops.iter().map(|it| it.copies * looped.bodies[it.body].template.len()).sum();
        let affordable = usize::try_from(limits::memory_budget() / 64).unwrap_or(usize::MAX);
        let room =
            (operations + looped.inputs + looped.outputs.len()).saturating_mul(MOST_NUMBERS).min(affordable);
        eliminate::assemble(looped, order, room).ok()
    }

    /// The values of the pattern's entries, after a sweep that was given this assembly.
    pub fn entries<'a>(&'a self, planes: &'a Planes<F>) -> impl Iterator<Item = F> + 'a {
        self.program.entries(&planes.partials)
    }

    /// The bytes of its tables.
    pub fn bytes(&self) -> usize {
        self.program.bytes()
    }

    /// The products that follow the loops.
    pub fn products(&self) -> usize {
        self.program.products()
    }
}
