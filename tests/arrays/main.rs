//! Reductions, linear algebra and the elementwise kernels, beyond what the table of primitives checks.

mod hard_derivatives;
mod linear_algebra;
mod reductions;

type Outcome = Result<(), dualtape::Error>;
