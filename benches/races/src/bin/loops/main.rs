//! Ordinary loops under `compile`.
//!
//! ```text
//! gradients SET...     each program of these sets on one thread, beside Enzyme if `TWINS` names the folder of its builds
//! means SET...         one row for each of these sets; the tables of `gradients` go to the standard error
//! threads              the first set on one thread and on two
//! growth               the time and the memory to the first gradient, for ten times the size
//! sizes                six families from ten operations to ten million, with each method beside the tape
//! flipping             each method with a branch that flips on every call
//! rest                 a gradient where a slope is infinite
//! flow                 a wave inversion by `fold_rows`, and a million Monte Carlo paths by `sum_rows`
//! ```
//!
//! With the feature `scalar-peers`, the Rust libraries run on the set `loops`. `gradients` draws a chart if `CHART` names
//! a file.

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
use races::{alone, table_head};

use crate::workloads::{NAMES, draws, eval, setup};

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    races::use_one_thread();
    match arguments[..] {
        ["gradients", ref sets @ ..] => gradients::each_program(sets),
        ["means", ref sets @ ..] => gradients::each_set(sets),
        ["threads"] => threads(),
        ["growth"] => growth(),
        ["first", name, scale] => first_at_scale(name, scale.parse().expect("a number")),
        ["sizes"] => sizes::run(10 << 20),
        ["flipping"] => guards::flipping(),
        ["rest"] => guards::at_rest(),
        ["wave"] => flow::wave(),
        ["paths"] => flow::paths(),
        ["flow"] => flow::both(),
        _ => Err(dualtape::Error::user(
            "give one of: gradients, means, threads, growth, sizes, flipping, rest, flow",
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

/// How many times as fast `method` is on two threads as on one. Each takes eight turns of so many calls.
fn gain_from_a_second_thread<R: Send>(
    x: &[f64],
    calls: usize,
    mut method: impl FnMut(&mut [f64]) -> Outcome<R> + Send,
) -> f64 {
    let pools =
        [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool"));
    let mut gradients = [x.to_vec(), x.to_vec()];
    let mut least = [f64::INFINITY; 2];
    for side in [0, 1].repeat(8) {
        let call = || method(&mut gradients[side]).expect("it is valid");
        least[side] = least[side].min(pools[side].install(|| alone(calls, call)).0);
    }
    assert!(gradients[0] == gradients[1], "the gradient depends on the number of threads");
    least[0] / least[1]
}

fn threads() -> Outcome {
    let gains = NAMES.map(|name| {
        let (x, data) = setup(name);
        let mut f = first_gradient(name, &x, &data);
        [
            gain_from_a_second_thread(&x, 40, |gradient| f.grad_only_into(&x, gradient)),
            gain_from_a_second_thread(&x, 40, |gradient| f.grad_into(&x, gradient)),
        ]
    });
    println!("{}", table_head(&format!("One thread / two | {}", NAMES.join(" | "))));
    for (index, method) in ["grad_only_into", "grad_into"].into_iter().enumerate() {
        println!("| `{method}` | {} |", gains.map(|gain| format!("{:.2}", gain[index])).join(" | "));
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
    let growths = ["chain", "pairs", "regression"].map(|name| {
        let [small, large] = ["1", "10"].map(|scale| races::apart(3, &["first", name, scale]));
        [large[0] / small[0], large[1] / small[1]]
    });
    let [time, memory] = [0, 1].map(|kind| growths.iter().map(|growth| growth[kind]).fold(0.0, f64::max));
    println!(
        "At ten times the size, the first gradient of chain, pairs and regression takes at most {time:.1} times the time\n\
         and {memory:.1} times the memory."
    );
    Ok(())
}
