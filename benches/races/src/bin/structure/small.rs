//! A filter on small tensors, which `compile` makes a loop of.

use std::hint::black_box;

use dualtape::prelude::*;
use ndarray::Array1;
use races::Race;

use crate::Outcome;
use crate::problems::{kalman, kalman_on_arrays, ripple};

pub fn run() -> Outcome {
    const STEPS: usize = 1000;
    let (readings, logs) = (&ripple(2 * STEPS, 0.0), &ripple(6, 1.0));
    let mut f = compile(|logs| kalman(logs, readings), &Array1::from(ripple(6, 4.0)))?;
    let (point, mut race) = (&Array1::from(logs.clone()), Race { rounds: 60, ..Race::default() });
    race.enter(
        "tape",
        "",
        || grad(|logs| kalman(logs, readings), point),
        |it| it.expect("it is valid").to_vec(),
    );
    race.enter_into("compiled", "", 6, move |gradient| _ = f.grad_into(logs, gradient).expect("it is valid"));
    race.enter_baseline("plain", || kalman_on_arrays(black_box(logs), readings));
    race.run();
    let [tape, compiled, plain] = ["tape", "compiled", "plain"].map(|it| race.seconds(it).expect("it ran"));
    println!(
        "Beside a plain Kalman filter on fixed-size arrays, the gradient of one on 4 × 4 tensors takes {:.0} times as long\n\
         on the tape, and {:.1} times compiled.",
        tape / plain,
        compiled / plain
    );
    Ok(())
}
