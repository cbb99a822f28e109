//! Euler steps of the Lorenz 96 system, with a forcing too weak for chaos.

use dualtape::prelude::*;
use races::{peak_megabytes, table_head};

use crate::{Outcome, assert_near, least};

const STATES: usize = 100;
const STEP: f64 = 1e-5;

/// Its parameters are the forcing and the damping.
struct Lorenz;

impl Step for Lorenz {
    fn step<S: Scalar>(&self, _: usize, state: &mut [S], params: &[S]) -> Outcome {
        let ring = [&state[STATES - 2..], state, &state[..1]].concat();
        for (next, w) in state.iter_mut().zip(ring.windows(4)) {
            *next += STEP * ((w[3] - w[0]) * w[1] - params[1] * w[2] + params[0]);
        }
        Ok(())
    }
}

fn unrolled<S: Scalar>(steps: usize, x: &[S]) -> Outcome<S> {
    let mut state = x[..STATES].to_vec();
    (0..steps).try_for_each(|index| Lorenz.step(index, &mut state, &x[STATES..]))?;
    Ok(dualtape::dot(&state, &state))
}

pub fn run() -> Outcome {
    let x: Vec<f64> = (0..STATES).map(|k| (k as f64).sin()).chain([0.8, 1.0]).collect();
    let checkpointed = |ode: &Checkpointed| {
        grad(|x| ode.eval(&x[..STATES], &x[STATES..]).map(|end| dualtape::dot(&end, &end)), &x)
    };
    let report = |name: &str, steps: usize, seconds: f64| {
        let (per_step, peak) = (seconds * 1e9 / steps as f64, peak_megabytes());
        println!("| {name} | {steps} | {per_step:.0} | {peak:.0} |");
    };
    println!("{}", table_head("Way | Steps | ns a step | Peak so far, MB"));
    let (long, ode) = (1_000_000, Checkpointed::new(Lorenz, 1_000_000));
    report("No derivative", long, least(3, || unrolled(long, &x))?.0);
    report("`Checkpointed`", long, least(2, || checkpointed(&ode))?.0);
    report("The same with 1000 snapshots", long, least(2, || checkpointed(&ode.clone().snapshots(1000)))?.0);
    for steps in [100, 10_000, 50_000] {
        let (seconds, taped) = least(5, || grad(|x| unrolled(steps, x), &x))?;
        report("One tape", steps, seconds);
        let same = checkpointed(&Checkpointed::new(Lorenz, steps))?;
        same.into_iter().zip(taped).for_each(|(got, want)| assert_near(got, want));
    }
    Ok(())
}
