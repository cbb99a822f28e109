//! A simulation and a Monte Carlo sum that are too long to record trip by trip.

use dualtape::flow::{fold_rows, sum_rows};
use dualtape::prelude::*;
use ndarray::Array2;
use races::{alone, apart, peak_megabytes, table_head};

use crate::workloads::portable::spread;
use crate::{Outcome, gain_from_a_second_thread};

const SIDE: usize = 300;
const STEPS: usize = 2000;
const RECEIVERS: usize = 30;
const PATHS: usize = 1_000_000;
const DATES: usize = 16;

fn pulse<S: Scalar>() -> Vec<S> {
    let mut field = vec![S::from(0.0); SIDE * SIDE];
    field[SIDE * SIDE / 2 + SIDE / 2] = S::from(1.0);
    field
}

/// Overwrites the field of the step before with that of the next, and returns its misfit at the receivers.
fn advance<S: Scalar>(field: &mut [S], now: &[S], speed: &[S], record: &[S]) -> S {
    for i in 1..SIDE - 1 {
        for k in i * SIDE + 1..(i + 1) * SIDE - 1 {
            let laplacian = now[k - 1] + now[k + 1] + now[k - SIDE] + now[k + SIDE] - 4.0 * now[k];
            field[k] = 2.0 * now[k] - field[k] + speed[k] * laplacian;
        }
    }
    record
        .iter()
        .enumerate()
        .map(|(receiver, &seen)| (field[10 * SIDE + 10 + 9 * receiver] - seen).powi(2))
        .sum()
}

fn inversion<S: Scalar>(speed: &[S], records: &Array2<f64>) -> S {
    let start = (pulse(), pulse(), S::from(0.0));
    let (_, _, misfit) = fold_rows(&Tensor::constant(records), start, |(mut field, now, misfit), record| {
        let term = advance(&mut field, &now, speed, record);
        (now, field, misfit + term)
    });
    misfit
}

/// The price of a call on the mean of a path. `p` holds the spot price, the rate and the volatility.
fn asian_call<S: Scalar>(p: &[S], shocks: &Tensor<S>) -> S {
    let dt = 1.0 / DATES as f64;
    let drift = (p[1] - 0.5 * p[2] * p[2]) * dt;
    let width = p[2] * dt.sqrt();
    let payoff = |path: &[S]| {
        let (mut spot, mut total) = (p[0], S::from(0.0));
        for &shock in path {
            spot *= (drift + width * shock).exp();
            total += spot;
        }
        (total * dt - 1.0).max(0.0)
    };
    sum_rows(shocks, payoff) / PATHS as f64
}

/// Compares the sum of a gradient with a central difference along all inputs at once.
fn check(plain: impl Fn(&[f64]) -> f64, x: &[f64], gradient: &[f64]) {
    let shifted = |by: f64| plain(&Vec::from_iter(x.iter().map(|entry| entry + by)));
    let slope = (shifted(1e-7) - shifted(-1e-7)) / 2e-7;
    assert!((gradient.iter().sum::<f64>() / slope - 1.0).abs() < 1e-4, "the gradient is wrong");
}

/// Prints the seconds of the plain function, of the first gradient with its compiling and of a later one, and the memory.
fn first_and_later<'a>(
    plain: impl Fn(&[f64]) -> f64,
    traced: impl Fn(&[dualtape::Traced]) -> dualtape::Traced + Send + Sync + 'a,
    x: &[f64],
) -> Outcome<dualtape::Compiled<'a>> {
    let mut gradient = x.to_vec();
    let start = std::time::Instant::now();
    let mut f = compile(traced, x)?;
    f.grad_into(x, &mut gradient)?;
    let first = start.elapsed().as_secs_f64();
    let (mut function, mut later) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..4 {
        function = function.min(alone(1, || plain(x)).0);
        later = later.min(alone(1, || f.grad_into(x, &mut gradient).expect("it is valid")).0);
    }
    check(plain, x, &gradient);
    println!("{function} {first} {later} {}", peak_megabytes());
    Ok(f)
}

pub fn wave() -> Outcome {
    let records = spread(STEPS * RECEIVERS, 2, -0.5, 2e-3);
    let records = Array2::from_shape_vec((STEPS, RECEIVERS), records).expect("the lengths agree");
    let speed = spread(SIDE * SIDE, 1, 1.5, 0.1);
    first_and_later(|speed| inversion(speed, &records), |speed| inversion(speed, &records), &speed).map(drop)
}

pub fn paths() -> Outcome {
    let shocks = Array2::from_shape_vec((PATHS, DATES), spread(PATHS * DATES, 2, -0.5, 3.46));
    let shocks = Tensor::<f64>::constant(shocks.expect("the lengths agree"));
    let x = [1.0, 0.03, 0.25];
    let mut f =
        first_and_later(|p| asian_call(p, &shocks), |p| asian_call(p, &Tensor::constant(&shocks)), &x)?;
    println!("{}", gain_from_a_second_thread(&x, 2, |gradient| f.grad_into(&x, gradient)));
    Ok(())
}

/// Each has a process of its own, whose peak memory is then that of the work.
pub fn both() -> Outcome {
    println!(
        "{}",
        table_head("Work | Plain, ms | Gradient / plain | First / later | Peak, MB | One thread / two")
    );
    for (command, work) in [
        ("wave", "A wave inversion of 300 × 300 cells over 2,000 steps, by `fold_rows`"),
        ("paths", "A million Monte Carlo paths of 16 dates, by `sum_rows`"),
    ] {
        let figures = apart(2, &[command]);
        let &[plain, first, later, peak] = figures.first_chunk().expect("it printed them");
        let gain = races::cell(figures.get(4).copied(), 2);
        println!(
            "| {work} | {:.0} | {:.2} | {:.2} | {peak:.0} | {gain} |",
            plain * 1e3,
            later / plain,
            first / later
        );
    }
    Ok(())
}
