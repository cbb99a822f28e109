//! Sparsity: which entries of a Jacobian can be non-zero, and how few seeds recover them all.
//!
//! The [`Outline`] of a recording gives a [`Graph`] of dependencies, and that a [`SparsityPattern`]. A
//! [`Coloring`] of the pattern gives the seeds and where to read each entry, a [`KnownPattern`] sweeps them, and
//! a [`SparseMatrix`] holds the result. A dense Jacobian gains from structure too: see [`fill_by_samples`] and
//! [`fill_by_colors`]. The feature `solve` adds sparse linear systems.
//!
//! Depend on `dualtape`, which re-exports what is meant for users.

mod coloring;
mod compress;
mod compressed;
mod graph;
mod greedy;
mod itinerary;
mod known;
mod labels;
mod matrix;
mod outline;
mod passing;
mod placement;
mod recovery;
mod samples;
mod size;
#[cfg(feature = "solve")]
mod solve;
mod star;

pub use coloring::{Coloring, Read, UNSEEDED};
pub use compress::{Blank, fill_by_colors};
pub use compressed::SparsityPattern;
pub use graph::{Graph, Origin};
pub use known::{KnownPattern, Purpose};
pub use matrix::{Colors, SparseMatrix};
pub use outline::Outline;
pub use placement::Placement;
pub use samples::fill_by_samples;
#[cfg(feature = "solve")]
pub use solve::{Factorization, SparseFactors, SparseSystem};

use dualtape_core::{Error, limits};
use recovery::Recovery;

#[cfg(test)]
mod tests;

/// The operation that errors of this crate name.
const OPERATION: &str = "sparsity";

/// Makes room for `more` entries, doubling as `Vec` does, but within the budget and without aborting.
#[inline]
fn grow<T>(vec: &mut Vec<T>, more: usize) -> Result<(), Error> {
    if vec.capacity() - vec.len() >= more {
        return Ok(());
    }
    let needed = vec.len().saturating_add(more);
    limits::reserve(OPERATION, vec, needed.max(vec.len().saturating_mul(2)))
        .or_else(|_| limits::reserve(OPERATION, vec, needed.saturating_add(needed / 16)))
}
