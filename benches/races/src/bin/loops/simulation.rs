//! A long simulation whose step is a compiled function.

use dualtape::CompiledFunction;
use dualtape::prelude::*;
use races::{alone, peak_megabytes};

use crate::{Outcome, draws};

const SIDE: usize = 200;
const CELLS: usize = SIDE * SIDE;
const STEPS: usize = 300;
/// The steps in one compiled function. More of them spread the cost of passing the state in and out.
const STRIDE: usize = 20;

/// `state` is the field, and then the field one step earlier. `steps` is even.
#[inline(never)]
fn advance<S: Scalar>(state: &mut [S], speed: &[S], steps: usize) {
    let (mut now, mut before) = state.split_at_mut(CELLS);
    for _ in 0..steps {
        for i in 1..SIDE - 1 {
            for k in i * SIDE + 1..(i + 1) * SIDE - 1 {
                let laplacian = now[k - 1] + now[k + 1] + now[k - SIDE] + now[k + SIDE] - now[k] * 4.0;
                before[k] = now[k] * 2.0 - before[k] + speed[k] * laplacian;
            }
        }
        std::mem::swap(&mut now, &mut before);
    }
}

fn energy<S: Scalar>(state: &[S]) -> S {
    state[..CELLS].iter().map(|&u| u * u).sum()
}

struct Stride(CompiledFunction);

impl Step for Stride {
    fn step<S: Scalar>(&self, _: usize, state: &mut [S], speed: &[S]) -> Outcome {
        state.copy_from_slice(&self.0.eval(&[&*state, speed].concat())?);
        Ok(())
    }
}

pub fn run() -> Outcome {
    let speed: Vec<f64> = draws(CELLS, 1).iter().map(|u| 0.1 + 0.1 * u).collect();
    let start = draws(CELLS, 2).repeat(2);
    let plain = |speed: &[f64]| {
        let mut state = start.clone();
        advance(&mut state, speed, STEPS);
        energy(&state)
    };
    let stride = |point: &[dualtape::Traced]| {
        let mut state = point[..2 * CELLS].to_vec();
        advance(&mut state, &point[2 * CELLS..], STRIDE);
        state
    };
    let (compiling, stride) = alone(1, || compile(stride, &vec![0.1; 3 * CELLS]));
    let stride = stride?.into_function();
    let simulation = Checkpointed::new(Stride(stride.clone()), STEPS / STRIDE).snapshots(STEPS / STRIDE);
    let (plain_seconds, value) = alone(20, || plain(&speed));
    let shifted = |by: f64| plain(&speed.iter().map(|speed| speed + by).collect::<Vec<f64>>());
    let slope = (shifted(1e-7) - shifted(-1e-7)) / 2e-7;
    for way in ["a loop of `eval_tensor`", "a loop of `eval`", "`Checkpointed`"] {
        let run = |speed: &[dualtape::Var]| {
            let mut state: Vec<dualtape::Var> = start.iter().map(|&u| u.into()).collect();
            if way.ends_with("tensor`") {
                let [state, speed] = [&state[..], speed].map(|it| Tensor::from_scalars(&[it.len()], it));
                let step = |state, _| stride.eval_tensor(&Tensor::concatenate(0, &[state, speed.clone()]));
                return Ok(energy(&(0..STEPS / STRIDE).try_fold(state, step)?.to_scalars()));
            }
            if way == "`Checkpointed`" {
                return Ok(energy(&simulation.eval(&state, speed)?));
            }
            for _ in 0..STEPS / STRIDE {
                state.extend(speed);
                state = stride.eval(&state)?;
            }
            Ok(energy(&state))
        };
        let (seconds, result) = alone(8, || value_and_grad(run, &speed));
        let (got, gradient) = result?;
        assert!(
            got == value && (gradient.iter().sum::<f64>() / slope - 1.0).abs() < 1e-4,
            "the gradient is wrong"
        );
        let (ratio, megabytes) = (seconds / plain_seconds, peak_megabytes());
        println!(
            "{way}: {ratio:.1} times the plain function, {megabytes:.0} MB, after {compiling:.2} s of compiling"
        );
    }
    Ok(())
}
