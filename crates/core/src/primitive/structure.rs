//! How a primitive's output entries depend on its input entries.

/// Which entries of a primitive's output can depend on which entries of its inputs, at any values.
///
/// Sparsity detection reads it. Claiming too little makes sparse results wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Structure {
    /// Every output entry depends on every input entry.
    Dense,
    /// An output entry depends on the entries that broadcast to its position.
    Elementwise,
    /// An output entry is a copy of one input entry, or zero, and the shapes alone decide which.
    Copies,
    /// An input entry is added to one output entry, or to none, and the shapes alone decide which.
    Scatters,
    /// These axes of the inputs are removed, and an output entry depends on all the entries along them.
    Reduces(Vec<usize>),
    /// The shape is kept, and an output entry depends on all the entries in line with it along this axis.
    Along(usize),
    /// The product of two stacks of matrices, `[..., m, k]` and `[..., k, n]`, whose leading axes broadcast.
    MatMul,
}
