//! Sparse solves and the Laplace approximation.
//!
//! The gradients of a cantilever and of a log-determinant run beside code written on faer. With an interpreter of R that
//! has TMB as the argument, so do two models beside TMB.

mod by_hand;
mod laplace;
#[path = "../../../../../tests/support/sparse_models.rs"]
mod sparse_models;
mod systems;

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    races::use_one_thread();
    println!("{}", races::table_head("Gradient of | ms | Baseline, ms | Ratio"));
    [(120, 40), (380, 127)].into_iter().try_for_each(systems::compliance)?;
    systems::root((120, 40))?;
    systems::determinant(300)?;
    std::env::args().nth(1).map_or(Ok(()), |rscript| laplace::run(&rscript))
}

fn print_row(name: &str, seconds: f64, baseline: f64) {
    println!("| {name} | {:.1} | {:.1} | {:.2} |", seconds * 1e3, baseline * 1e3, seconds / baseline);
}
