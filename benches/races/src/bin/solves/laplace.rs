//! `Laplace` beside TMB. Each starts its search for the mode from the last one.

use std::cell::RefCell;
use std::process::Command;

use dualtape::{Laplace, Traced};
use races::{Peer, Race};

use crate::sparse_models::{counts, spatial_field, state_space};
use crate::{Outcome, print_row};

type Density = fn(&[f64], &[Traced], &[Traced]) -> Traced;

/// The distance in each parameter between the two points, about that of an optimiser's steps halfway to the end.
const STEP: f64 = 0.05;

pub fn run(rscript: &str) -> Outcome {
    race(rscript, "state_space", state_space, 20_000, [0.8, -1.5, 1.2])?;
    race(rscript, "spatial_field", spatial_field, 10_000, [0.8, 0.5, -1.0])
}

fn race(rscript: &str, name: &str, density: Density, len: usize, point: [f64; 3]) -> Outcome {
    let counts = counts(len);
    let other = point.map(|parameter| parameter + STEP);
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tmb");
    let numbers = other.iter().chain(&point).chain(&counts).map(|number| format!("{number}\n"));
    std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::write(format!("{folder}/{name}.txt"), String::from_iter(numbers)))
        .map_err(dualtape::Error::user)?;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/r/laplace.R");
    let peers = ["CppAD", "TMBad"].map(|framework| {
        (framework, Peer::of(Command::new(rscript).args([script, folder, name, framework])))
    });

    let marginal = RefCell::new(Laplace::new(|u, p| density(&counts, u, p), &vec![0.0; len], &other)?);
    marginal.borrow_mut().grad_into(&other, &mut [0.0; 3])?;
    let at = |point: &[f64], result: &mut [f64]| {
        result[0] = marginal.borrow_mut().grad_into(point, &mut result[1..]).expect("there is a mode");
    };

    // A move is to the other point and back, and so takes two gradients.
    let mut race = Race { tolerance: 1e-7, ..Race::default() };
    race.enter_into("dualtape", "", 4, |result| {
        at(&other, result);
        at(&point, result);
    });
    for (framework, peer) in &peers {
        race.enter_outside(framework, |length| peer.turn("moving", length));
    }
    race.run();
    let tmb = race.best(|entrant| entrant.library != "dualtape").expect("there are peers");
    print_row(&format!("`Laplace` of `{name}`, {len} effects"), race.entrants[0].seconds / 2.0, tmb / 2.0);
    Ok(())
}
