//! Small tensors: the fixed cost of an operation on the tape, and a filter that `compile` makes a loop of.

use std::hint::black_box;

use dualtape::Var;
use dualtape::prelude::*;
use ndarray::{Array1, Array2};
use races::{Race, alone};

use crate::Outcome;
use crate::problems::{kalman, kalman_on_arrays, ripple};

pub fn run() -> Outcome {
    const STEPS: usize = 1000;
    let square = &(Array2::from_shape_vec((2, 2), ripple(4, 1.0)).expect("it fits") * 0.7);
    type Step = fn(&Tensor<Var>, &Tensor<Var>) -> Tensor<Var>;
    let steps: [(&str, Step); 4] = [
        ("add", |y, x| y + x),
        ("mul", |y, x| y * x),
        ("sin", |y, _| y.sin()),
        ("matmul", |y, x| y.matmul(x)),
    ];
    let mut race = Race { rounds: 100, ..Race::default() };
    for (name, step) in steps {
        race.enter_baseline(name, move || {
            grad(|x| (0..100).fold(x.clone(), |y, _| step(&y, x)).sum(), square)
        });
    }
    race.run();
    race.entrants
        .iter()
        .for_each(|it| println!("{:6} {:4.0} ns, forward and backward", it.library, it.seconds * 1e7));

    let (readings, logs) = (&ripple(2 * STEPS, 0.0), &ripple(6, 1.0));
    let (first, f) = alone(3, || {
        let mut f = compile(|logs| kalman(logs, readings), &Array1::from(ripple(6, 4.0)))?;
        f.grad_into(logs, &mut [0.0; 6]).map(|_| f)
    });
    let (mut f, point, mut race) = (f?, &Array1::from(logs.clone()), Race { rounds: 60, ..Race::default() });
    println!("{}", f.report());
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
        "Kalman filter: plain {:.0} ns a step, first gradient {:.0} ms",
        plain * 1e9 / STEPS as f64,
        first * 1e3
    );
    println!(
        "  the gradient takes {:.1} times that compiled, and {:.0} on the tape",
        compiled / plain,
        tape / plain
    );
    Ok(())
}
