//! The loops behind the structural and shape primitives. They fill, copy and add whole runs.

mod axis_map;
mod diagonal;
mod output;
mod pull;
mod push;
mod strided;

pub(crate) use axis_map::{AxisMap, AxisMaps, lengths};
pub(crate) use diagonal::{diagonal_start, embed_diagonals, row_major};
pub(crate) use output::{Output, fill_then, new_array};
pub(crate) use pull::{copy, pull};
pub(crate) use push::push_add;
pub(crate) use strided::Strided;

/// The lengths of an array's axes.
pub(crate) type Dims = smallvec::SmallVec<[usize; 4]>;

/// Below this many bytes, one thread finishes before a second has woken.
const PARALLEL_BYTES: usize = 2 << 20;

fn worth_splitting<T>(entries: &[T]) -> bool {
    size_of_val(entries) >= PARALLEL_BYTES && rayon::current_num_threads() > 1
}
