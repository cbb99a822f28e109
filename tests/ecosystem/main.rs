//! Code written for other crates' traits, and structured inputs, under every transform.

mod generic;
mod tuples;

type Outcome = Result<(), dualtape::Error>;
