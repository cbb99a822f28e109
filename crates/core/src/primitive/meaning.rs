//! What a built-in primitive computes.

/// The mathematics of a primitive whose rules are exactly its derivatives, so that other code may stand in for
/// both. A [`Structure`](super::Structure) promises less: a user's rule may scale a copy's gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Only its kernel and its rules know.
    Opaque,
    /// The row-major entries in another shape.
    Reshape,
    /// A linear map.
    Linear,
    /// The product of two stacks of matrices.
    Product,
    /// Packed factors, which only the operations below read, beside the matrix itself.
    Factors,
    /// The first input's inverse times the second.
    Solve,
    /// The same for the first input's lower triangle.
    SolveLower,
    /// The same for its upper triangle.
    SolveUpper,
    /// The inverse of each matrix.
    Inverse,
    /// The Cholesky factor of each lower triangle.
    Cholesky,
    /// The determinant of each matrix.
    Determinant,
    /// The logarithm of its size.
    LnAbsDeterminant,
    /// A function of each line of entries that its structure names.
    OfLines(Statistic),
}

/// The function of [`Meaning::OfLines`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// The Euclidean norm.
    Norm,
    /// The product of the entries.
    Product,
    /// ln Σ exp x.
    LogSumExp,
    /// exp x / Σ exp x, which is NaN on a line that is all −∞.
    Softmax,
    /// Its logarithm.
    LogSoftmax,
}
