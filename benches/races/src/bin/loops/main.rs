//! Ordinary loops under `compile`.
//!
//! ```text
//! gradients [SET...]   nine sets of programs on one thread, beside Enzyme if `TWINS` names the folder of its builds
//! threads              the first set on one thread and on two
//! growth               the time and the memory to the first gradient, for ten times the size
//! sizes                six families from ten operations to ten million, with each method beside the tape
//! flipping             each method with a branch that flips on every call
//! rest                 a gradient where a slope is infinite
//! wave                 a wave inversion of 300 x 300 cells over 2,000 steps, by `fold_rows`
//! paths                a million Monte Carlo paths, by `sum_rows`
//! ```
//!
//! With the feature `scalar-peers`, `gradients` runs the Rust libraries on the first set. It draws a chart of the sets that
//! are held out if `CHART` names a file.

#![allow(clippy::needless_range_loop, clippy::assign_op_pattern, reason = "it times code as people write it")]

#[path = "../../../../../crates/gradbench/src/report/chart.rs"]
mod chart;
mod flow;
mod gradients;
mod guards;
mod sizes;
mod twins;
mod workloads;

use dualtape::{Compiled, compile};
use races::alone;

use crate::workloads::{NAMES, draws, eval, setup};

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    races::use_one_thread();
    match arguments[..] {
        ["gradients", ref sets @ ..] => gradients::run(sets),
        ["threads"] => threads(),
        ["growth"] => growth(),
        ["first", name, scale] => first_at_scale(name, scale.parse().expect("a number")),
        ["sizes"] => sizes::run(10 << 20),
        ["flipping"] => guards::flipping(),
        ["rest"] => guards::at_rest(),
        ["wave"] => flow::wave(),
        ["paths"] => flow::paths(),
        _ => Err(dualtape::Error::user(
            "give one of: gradients, threads, growth, sizes, flipping, rest, wave, paths",
        )),
    }
}

/// Traces at another point than `x`, and takes the first gradient at `x`.
fn first_gradient<'a>(name: &'a str, x: &[f64], data: &'a [f64]) -> Compiled<'a> {
    let traced: Vec<f64> = x.iter().map(|entry| entry * 1.001).collect();
    let mut f = compile(move |x| eval(name, x, data), &traced).expect("it is valid");
    f.grad_into(x, &mut vec![0.0; x.len()]).expect("it is valid");
    f
}

/// The least seconds of a gradient on one thread and on two, which take four turns each of so many calls.
fn on_one_and_two_threads(f: &mut Compiled<'_>, x: &[f64], calls: usize) -> [f64; 2] {
    let pools =
        [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool"));
    let mut gradients = [x.to_vec(), x.to_vec()];
    let mut least = [f64::INFINITY; 2];
    for side in [0, 1].repeat(4) {
        let call = || f.grad_into(x, &mut gradients[side]).expect("it is valid");
        least[side] = least[side].min(pools[side].install(|| alone(calls, call)).0);
    }
    assert!(gradients[0] == gradients[1], "the gradient depends on the number of threads");
    least
}

fn threads() -> Outcome {
    for name in NAMES {
        let (x, data) = setup(name);
        let [one, two] = on_one_and_two_threads(&mut first_gradient(name, &x, &data), &x, 40);
        println!("{name}: {:.2} times as fast on two threads", one / two);
    }
    Ok(())
}

/// Prints the seconds and the peak memory to the first gradient.
fn first_at_scale(name: &str, scale: usize) -> Outcome {
    let (x, data) = match name {
        "chain" => (draws(100_000 * scale, 1), Vec::new()),
        "pairs" => (draws(3 * (500.0 * (scale as f64).sqrt()) as usize, 1), Vec::new()),
        _ => (draws(30, 1), draws(20_000 * 31 * scale, 2)),
    };
    println!("{} {}", alone(1, || first_gradient(name, &x, &data)).0, races::peak_megabytes());
    Ok(())
}

fn growth() -> Outcome {
    for name in ["chain", "pairs", "regression"] {
        let [small, large] = ["1", "10"].map(|scale| races::apart(3, &["first", name, scale]));
        println!(
            "{name}: {:.1} times the time, {:.1} times the memory",
            large[0] / small[0],
            large[1] / small[1]
        );
    }
    Ok(())
}
