//! Dual numbers: the forward mode of dualtape.
//!
//! Depend on `dualtape`, which re-exports what is meant for users.

mod dual;
mod lanes;
mod seeding;
mod tensor;
mod wide;

pub use dual::Dual;
#[doc(hidden)]
pub use seeding::{Directions, Seeder};
