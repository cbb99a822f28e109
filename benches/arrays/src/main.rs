//! Times array gradients on one thread, beside JAX, candle and hand-written ndarray code.
//!
//! `PYTHON` names an interpreter that has JAX; the default is `python3`. The feature `candle` adds that
//! column. Arguments pick the workloads whose names contain them. The one argument `threads` times single
//! kernels instead, at the sizes from which they split, on as many threads as `RAYON_NUM_THREADS` says.

mod by_hand;
mod data;
mod timing;
#[cfg(feature = "candle")]
mod with_candle;
mod with_dualtape;

use std::env;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use timing::{Contender, Sample, TURN};

/// The contenders take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 8;

type Maker = fn() -> Contender;

macro_rules! candle {
    ($name:ident) => {
        cfg_select! {
            feature = "candle" => Some(with_candle::$name),
            _ => None,
        }
    };
}

/// Each workload in dualtape, in candle and by hand.
const WORKLOADS: [(&str, [Option<Maker>; 3]); 5] = [
    (
        "softmax regression",
        [
            Some(with_dualtape::softmax_regression),
            candle!(softmax_regression),
            Some(by_hand::softmax_regression),
        ],
    ),
    ("three-layer network", [Some(with_dualtape::network), candle!(network), Some(by_hand::network)]),
    ("Gaussian process", [Some(with_dualtape::gaussian_process), None, None]),
    ("logsumexp", [Some(with_dualtape::logsumexp), candle!(logsumexp), None]),
    ("Jacobian of a layer", [Some(with_dualtape::layer_jacobian), None, None]),
];

struct Jax(Child);

impl Jax {
    fn start() -> Result<Self, Box<dyn Error>> {
        let mut command = Command::new(env::var("PYTHON").unwrap_or("python3".into()));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/with_jax.py")).arg(TURN.as_secs_f64().to_string());
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn run(&mut self, workload: &str) -> Result<Sample, Box<dyn Error>> {
        writeln!(self.0.stdin.as_mut().expect("it is piped"), "{workload}")?;
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().expect("it is piped")).read_line(&mut line)?;
        let (seconds, squares) =
            line.trim().split_once(' ').ok_or("no answer: set PYTHON to a Python with JAX")?;
        Ok(Sample { seconds: seconds.parse()?, squares: squares.parse()? })
    }
}

/// The least seconds of dualtape, candle, the hand-written code and JAX, once their results agree.
fn race(name: &str, makers: [Option<Maker>; 3], jax: &mut Jax) -> Result<[f64; 4], Box<dyn Error>> {
    let mut contenders = makers.map(|maker| maker.map(|make| make()));
    let mut least = [f64::NAN; 4];
    for _ in 0..ROUNDS {
        let reference = jax.run(name)?;
        let samples = contenders.iter_mut().map(|contender| contender.as_mut().map(|run| run()));
        for (least, sample) in least.iter_mut().zip(samples.chain([Some(reference)])) {
            let Some(Sample { seconds, squares }) = sample else { continue };
            assert!(
                (squares / reference.squares - 1.0).abs() < 1e-9,
                "{name}: {squares} is not JAX's {}",
                reference.squares
            );
            *least = least.min(seconds);
        }
    }
    Ok(least)
}

fn least_seconds(mut run: Contender) -> f64 {
    (0..ROUNDS).map(|_| run().seconds).fold(f64::INFINITY, f64::min)
}

fn main() -> Result<(), Box<dyn Error>> {
    let filters: Vec<String> = env::args().skip(1).collect();
    if filters == ["threads"] {
        println!("| Kernel | µs |\n|---|---|");
        for (name, run) in with_dualtape::split_kernels() {
            println!("| {name} | {:.0} |", least_seconds(run) * 1e6);
        }
        return Ok(());
    }
    // SAFETY: there is no other thread yet. Both rayon and candle read this variable.
    unsafe { env::set_var("RAYON_NUM_THREADS", "1") };
    let wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let cell = |value: f64| if value.is_nan() { String::new() } else { format!("{value:.2}") };
    let (mut jax, mut log_ratios) = (Jax::start()?, Vec::new());

    println!(
        "| Workload | dualtape, ms | JAX, ms | candle, ms | by hand, ms | / JAX | / candle | / by hand |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (name, makers) in WORKLOADS.into_iter().filter(|(name, _)| wanted(name)) {
        let [own, candle, by_hand, jax] = race(name, makers, &mut jax)?.map(|seconds| seconds * 1e3);
        let cells = [own, jax, candle, by_hand, own / jax, own / candle, own / by_hand].map(cell);
        println!("| {name} | {} |", cells.join(" | "));
        log_ratios.push((own / jax).ln());
    }
    let mean = log_ratios.iter().sum::<f64>() / log_ratios.len() as f64;
    println!("| geometric mean | | | | | {} | | |", cell(mean.exp()));
    jax.0.wait()?;

    println!("\n| Operation on 4 entries | forward and backward, ns |\n|---|---|");
    for (name, run) in with_dualtape::small_operations().into_iter().filter(|(name, _)| wanted(name)) {
        println!("| `{name}` | {:.0} |", least_seconds(run) * 1e9 / with_dualtape::CHAIN as f64);
    }
    Ok(())
}
