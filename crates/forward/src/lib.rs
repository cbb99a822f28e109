//! Dual numbers: the forward mode of dualtape.
