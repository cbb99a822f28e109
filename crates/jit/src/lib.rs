//! Tracing and machine code for dualtape.
