//! The array primitives of dualtape.
