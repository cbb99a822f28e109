//! Functions of plain floats that the standard library lacks, or cannot vectorise.
