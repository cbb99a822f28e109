//! Writes into a folder the code that the package beside this file builds, and what the tape gives for the robot arm.

#[path = "../../../benches/races/src/bin/compiled/models.rs"]
#[expect(dead_code, reason = "the race uses both models")]
mod models;

use std::path::PathBuf;

use dualtape::prelude::*;

/// Loops with tables and a guard.
fn springs<S: Scalar>(x: &[S]) -> S {
    let stretch = |edge: usize| x[edge * edge % 37] - x[edge * edge * edge % 41] + (edge as f64).sin();
    (0..600).map(stretch).map(|it| if it < 10.0 { it * it * it } else { it }).sum()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args().nth(1).ok_or("name a folder")?);
    let arm = compile(models::arm, &[0.1; 18])?.export("arm").jacobian().to_rust()?;
    let springs = compile(springs, &[0.0; 41])?.export("springs").sparse_hessian().to_rust()?;
    std::fs::write(folder.join("exported.rs"), arm + &springs)?;

    let x: Vec<f64> = (1..=18).map(|index| f64::from(index).sin()).collect();
    let (value, jacobian) = (models::arm(&x), Vec::from_iter(jacrev(models::arm, &x)?));
    let due = format!(r#"{{"x": {x:?}, "value": {value:?}, "jacobian": {jacobian:?}}}"#);
    Ok(std::fs::write(folder.join("due.json"), due)?)
}
