//! Long loops, sums over data, and roots of equations.

pub(crate) mod prelude {}
