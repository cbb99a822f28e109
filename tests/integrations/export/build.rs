//! Writes the Jacobian of the model where the program can include it.

#[path = "src/model.rs"]
mod model;

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let hand =
        dualtape::compile_with(|angles, lengths| model::hand(angles, lengths), &[0.0_f32; 2], &[1.0; 2])?;
    let source = hand.export("hand").jacobian().to_rust()?;
    std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("hand.rs"), source)?;
    println!("cargo::rerun-if-changed=src/model.rs");
    Ok(())
}
