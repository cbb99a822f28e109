//! Times array gradients on one thread, beside JAX, candle and hand-written ndarray code.
//!
//! JAX runs if `PYTHON` names an interpreter that has it, and candle with the feature `candle`. Arguments pick the
//! workloads whose names contain them. The one argument `threads` times single kernels instead, at the sizes from
//! which they split, on as many threads as `RAYON_NUM_THREADS` says.

mod by_hand;
mod data;
#[cfg(feature = "candle")]
mod with_candle;
mod with_dualtape;

use std::env;
use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use races::Race;

/// Enters itself in a race under a library's name.
type Contender = Box<dyn FnOnce(&mut Race<'_>, &'static str)>;

/// Contenders must agree in the norms of their results.
fn contender<R>(work: impl FnMut() -> R + 'static, squares: impl Fn(R) -> f64 + 'static) -> Contender {
    Box::new(|race, library| race.enter(library, "", work, move |result| vec![squares(result).sqrt()]))
}

fn squares<'a>(entries: impl IntoIterator<Item = &'a f64>) -> f64 {
    entries.into_iter().map(|entry| entry * entry).sum()
}

fn new_race<'a>() -> Race<'a> {
    Race { rounds: 8, turn: Duration::from_millis(120), ..Race::default() }
}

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
    fn start(python: String) -> Result<Self, Box<dyn Error>> {
        let mut command = Command::new(python);
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/arrays.py"));
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn turn(&mut self, workload: &str, length: Duration) -> Result<(f64, Vec<f64>), Box<dyn Error>> {
        writeln!(self.0.stdin.as_mut().expect("it is piped"), "{} {workload}", length.as_secs_f64())?;
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().expect("it is piped")).read_line(&mut line)?;
        let (seconds, squares) =
            line.trim().split_once(' ').ok_or("no answer: set PYTHON to a Python with JAX")?;
        Ok((seconds.parse()?, vec![squares.parse::<f64>()?.sqrt()]))
    }
}

/// The least seconds of dualtape, candle, the hand-written code and JAX, or NaN for those that do not run.
fn race(name: &str, makers: [Option<Maker>; 3], jax: &mut Option<Jax>) -> [f64; 4] {
    const LIBRARIES: [&str; 4] = ["dualtape", "candle", "by hand", "JAX"];
    let mut race = new_race();
    for (library, make) in LIBRARIES.into_iter().zip(makers) {
        make.into_iter().for_each(|make| make()(&mut race, library));
    }
    if let Some(jax) = jax {
        race.enter_outside("JAX", |length| jax.turn(name, length).expect("JAX runs the workload"));
    }
    race.run();
    LIBRARIES.map(|library| race.seconds(library).unwrap_or(f64::NAN))
}

fn least_seconds(contender: Contender) -> f64 {
    let mut race = new_race();
    contender(&mut race, "dualtape");
    race.run();
    race.entrants[0].seconds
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
    let (mut jax, mut ratios) = (env::var("PYTHON").ok().map(Jax::start).transpose()?, Vec::new());

    println!(
        "| Workload | dualtape, ms | JAX, ms | candle, ms | by hand, ms | / JAX | / candle | / by hand |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (name, makers) in WORKLOADS.into_iter().filter(|(name, _)| wanted(name)) {
        let [own, candle, by_hand, jax] = race(name, makers, &mut jax).map(|seconds| seconds * 1e3);
        let cells = [own, jax, candle, by_hand, own / jax, own / candle, own / by_hand].map(cell);
        println!("| {name} | {} |", cells.join(" | "));
        ratios.push(own / jax);
    }
    println!("| geometric mean | | | | | {} | | |", cell(races::geometric_mean(&ratios)));
    jax.map(|mut jax| jax.0.wait()).transpose()?;

    println!("\n| Operation on 4 entries | forward and backward, ns |\n|---|---|");
    for (name, run) in with_dualtape::small_operations().into_iter().filter(|(name, _)| wanted(name)) {
        println!("| `{name}` | {:.0} |", least_seconds(run) * 1e9 / with_dualtape::CHAIN as f64);
    }
    Ok(())
}
