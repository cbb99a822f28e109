//! Code written for other crates' traits, structured inputs, and small whole programs.

mod generic;
mod tuples;
mod whole_programs;

type Outcome = Result<(), dualtape::Error>;
