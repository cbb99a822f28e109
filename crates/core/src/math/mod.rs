//! Functions of plain floats that the standard library lacks, or cannot vectorise.

mod format;
pub mod special;
pub mod vector;
