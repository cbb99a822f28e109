//! Sparsity: which entries of a Jacobian can be non-zero, and how few seeds recover them all.
//!
//! The [`Outline`] of a recording gives a [`Graph`] of dependencies, and that a [`SparsityPattern`]. A
//! [`Coloring`] of the pattern gives the seeds and where to read each entry, a [`Recovery`] sweeps them, and
//! a [`SparseMatrix`] holds the result.
//!
//! Depend on `dualtape`, which re-exports what is meant for users.

mod coloring;
mod compressed;
mod graph;
mod greedy;
mod itinerary;
mod labels;
mod matrix;
mod outline;
mod passing;
mod recovery;
mod star;

pub use coloring::{Coloring, Read, UNSEEDED};
pub use compressed::SparsityPattern;
pub use graph::{Graph, Origin};
pub use matrix::SparseMatrix;
pub use outline::Outline;
pub use recovery::Recovery;

use dualtape_core::{Error, limits};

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
