//! Sparsity patterns, colouring and sparse matrices for dualtape.
