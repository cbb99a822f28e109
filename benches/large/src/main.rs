//! Large problems. Each run measures one thing, so that the peak memory of the process is that of the work.
//!
//! ```text
//! sparse                          a Brusselator Jacobian with 10⁴ unknowns, beside echidna
//! scale scalars|tensors|hessian   the first call with 10⁵ and with 10⁶ unknowns
//! checkpoint                      the gradient of 10⁶ steps of a 100-state ODE
//! sum                             the gradient of a sum of 10⁶ terms, on one thread and on two
//! ```

#[path = "../../../tests/support/brusselator.rs"]
mod brusselator;
mod checkpoint;
mod sparse;
mod sum;

use std::hint::black_box;
use std::time::Instant;

type Outcome<T = ()> = Result<T, dualtape::Error>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["sparse"] => sparse::beside_echidna(),
        ["scale", form @ ("scalars" | "tensors" | "hessian")] => sparse::scale(form),
        ["checkpoint"] => checkpoint::run(),
        ["sum"] => sum::run(),
        _ => {
            Err(dualtape::Error::user("give one of: sparse, scale scalars|tensors|hessian, checkpoint, sum"))
        }
    }
}

/// The least seconds of some runs, and the last result.
fn least<T>(runs: usize, mut work: impl FnMut() -> Outcome<T>) -> Outcome<(f64, T)> {
    let mut seconds = f64::INFINITY;
    for run in 1.. {
        let start = Instant::now();
        let result = black_box(work()?);
        seconds = seconds.min(start.elapsed().as_secs_f64());
        if run >= runs {
            return Ok((seconds, result));
        }
    }
    unreachable!("the last run returns")
}

/// The most memory that the process has held so far, as Linux reports it.
fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("peak memory is read on Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the status has a peak");
    line.trim_end_matches("kB").trim().parse::<f64>().expect("it is a number") * 1024.0 / 1e6
}

fn assert_near(got: f64, want: f64) {
    assert!((got - want).abs() <= 1e-10 * (1.0 + want.abs()), "{got} is not {want}");
}
