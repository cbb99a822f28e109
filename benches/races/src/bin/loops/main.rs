//! Ordinary loops under `compile`.
//!
//! ```text
//! gradients [PEER...]   ten workloads on one thread, beside programs that print `name plain gradient value` in ms
//! threads               the same on one thread and on two
//! growth                the time and the memory to the first gradient, for ten times the size
//! branches              a branch that flips on every call, and a start at rest
//! simulation            a 200 x 200 wave over 300 steps, with checkpoints
//! ```

#![allow(clippy::needless_range_loop, clippy::assign_op_pattern, reason = "it times code as people write it")]

mod simulation;

use std::process::Command;

use dualtape::{Compiled, Scalar, compile, grad_into};
use races::{Race, alone, geometric_mean};

include!("../../../../../tests/support/ordinary_loops.rs");

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    if arguments != ["threads"] {
        races::use_one_thread();
    }
    match arguments[..] {
        ["gradients", ref peers @ ..] => gradients(peers),
        ["threads"] => threads(),
        ["growth"] => growth(),
        ["first", name, scale] => first_at_scale(name, scale.parse().expect("a number")),
        ["branches"] => branches(),
        ["simulation"] => simulation::run(),
        _ => Err(dualtape::Error::user("give one of: gradients, threads, growth, branches, simulation")),
    }
}

/// Traces at another point than `x`, and takes the first gradient at `x`.
fn first_gradient<'a>(name: &'a str, x: &[f64], data: &'a [f64]) -> Compiled<'a> {
    let traced: Vec<f64> = x.iter().map(|entry| entry * 1.001).collect();
    let mut f = compile(move |x| eval(name, x, data), &traced).expect("it is valid");
    f.grad_into(x, &mut vec![0.0; x.len()]).expect("it is valid");
    f
}

/// The seconds of each gradient that a peer got right, and its value.
fn peer_times(peers: &[&str]) -> Vec<(String, f64, f64)> {
    let mut rows = Vec::new();
    for peer in peers {
        let output = Command::new(peer).output().expect("the peer runs").stdout;
        for line in String::from_utf8_lossy(&output).lines() {
            if let [name, _, gradient, value] = line.split_whitespace().collect::<Vec<_>>()[..] {
                let [milliseconds, value] = [gradient, value].map(|it| it.parse::<f64>().expect("a number"));
                rows.push((name.to_owned(), milliseconds / 1e3, value));
            }
        }
    }
    rows
}

fn gradients(peers: &[&str]) -> Outcome {
    let (mut theirs, mut ours) = (peer_times(peers), Vec::new());
    for name in NAMES {
        let (x, data) = setup(name);
        let (first, mut f) = alone(2, || first_gradient(name, &x, &data));
        let operations: f64 =
            f.report().to_string().split(' ').next().and_then(|it| it.parse().ok()).expect("a count");
        let (mut second, tangent, mut product) = (f.clone(), draws(x.len(), 9), x.clone());
        let mut gradient = x.clone();
        let mut race = Race { rounds: 8, turn: std::time::Duration::from_millis(30), ..Race::default() };
        race.enter_into("tape", "", x.len(), |out| {
            _ = grad_into(|x| eval(name, x, &data), &x, out).expect("it is valid")
        });
        race.enter_into("compiled", "", x.len(), |out| _ = f.grad_into(&x, out).expect("it is valid"));
        race.enter_baseline("hvp", || {
            second.hvp_into(&x, &tangent, &mut gradient, &mut product).expect("it is valid")
        });
        race.run();
        let [tape, compiled, hvp] = ["tape", "compiled", "hvp"].map(|it| race.seconds(it).expect("it ran"));
        ours.push((name, eval(name, &x, &data), [tape, compiled, hvp, first, first / operations]));
    }
    theirs.extend(peer_times(peers));
    println!(
        "| Workload | Gradient, ms | Time / peer's | Tape / compiled | HVP / gradient | First, ns an operation | Pays after |"
    );
    let (mut ratios, mut costs) = (Vec::new(), Vec::new());
    for (name, value, [tape, compiled, hvp, first, cost]) in ours {
        let rows = theirs.iter().filter(|row| row.0 == name);
        assert!(
            rows.clone().all(|row| (row.2 / value - 1.0).abs() < 1e-9),
            "the peer's {name} has another value"
        );
        let ratio = compiled / rows.map(|row| row.1).fold(f64::NAN, f64::min);
        let (gain, curve, calls) = (tape / compiled, hvp / compiled, first / (tape - compiled));
        println!(
            "| {name} | {:.2} | {ratio:.2} | {gain:.0} | {curve:.1} | {:.0} | {calls:.0} |",
            compiled * 1e3,
            cost * 1e9
        );
        ratios.push(ratio);
        costs.push(cost * 1e9);
    }
    println!(
        "geometric means: {:.2} of the peer's time, {:.0} ns an operation",
        geometric_mean(&ratios),
        geometric_mean(&costs)
    );
    Ok(())
}

fn threads() -> Outcome {
    let pools =
        [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a pool"));
    for name in NAMES {
        let (x, data) = setup(name);
        let (mut f, mut gradient, mut least) =
            (first_gradient(name, &x, &data), x.clone(), [f64::INFINITY; 2]);
        for (turn, pool) in pools.iter().cycle().take(8).enumerate() {
            let (seconds, _) = pool.install(|| alone(40, || f.grad_into(&x, &mut gradient).is_ok()));
            least[turn % 2] = least[turn % 2].min(seconds);
        }
        println!("{name}: {:.2} times as fast on two threads", least[0] / least[1]);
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

/// Each size has a process of its own, so that none finds memory that another has freed.
fn growth() -> Outcome {
    let once = |name: &str, scale: &str| {
        let mut this = Command::new(std::env::current_exe().expect("it has a path"));
        let output = this.args(["first", name, scale]).output().expect("it runs").stdout;
        String::from_utf8_lossy(&output)
            .split_whitespace()
            .map(|it| it.parse().expect("a number"))
            .collect::<Vec<f64>>()
    };
    for name in ["chain", "pairs", "regression"] {
        let least = |scale| {
            (0..3).map(|_| once(name, scale)).min_by(|a, b| a[0].total_cmp(&b[0])).expect("three runs")
        };
        let (small, large) = (least("1"), least("10"));
        println!(
            "{name}: {:.1} times the time, {:.1} times the memory",
            large[0] / small[0],
            large[1] / small[1]
        );
    }
    Ok(())
}

fn branches() -> Outcome {
    fn huber<S: Scalar>(x: &[S]) -> S {
        let loss = |r: S| if r.abs() < 0.3 { r * r * 0.5 } else { (r.abs() - 0.15) * 0.3 };
        x.windows(2).map(|w| loss(w[1] - w[0] * w[0])).sum()
    }
    fn drag<S: Scalar>(v: &[S]) -> S {
        v.windows(2).map(|v| v[0] * (v[0] * v[0] + v[1] * v[1]).sqrt()).sum()
    }
    let points: Vec<Vec<f64>> = (1..=200).map(|seed| draws(50_000, seed)).collect();
    let (mut f, mut gradient) = (compile(huber, &points[0])?, vec![0.0; 50_000]);
    let (mut taped, mut compiled) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..4 {
        taped = taped.min(alone(1, || points.iter().all(|x| grad_into(huber, x, &mut gradient).is_ok())).0);
        compiled = compiled.min(alone(1, || points.iter().all(|x| f.grad_into(x, &mut gradient).is_ok())).0);
    }
    println!("a flipping branch: {:.2} times the tape\n{}", compiled / taped, f.report());
    let mut f = compile(drag, &points[0])?;
    let [moving, at_rest] =
        [&points[1], &vec![0.0; 50_000]].map(|v| alone(200, || f.grad_into(v, &mut gradient)).0);
    println!("at rest: {:.2} times the time in motion", at_rest / moving);
    Ok(())
}
