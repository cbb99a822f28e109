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

use races::{Race, cell, table_head};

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
const WORKLOADS: [(&str, [Option<Maker>; 3]); 6] = [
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
    ("logsumexp of a `Tensor`", [Some(with_dualtape::logsumexp_of_tensor), None, None]),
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
    let mut jax = env::var("PYTHON").ok().map(Jax::start).transpose()?;

    let candle = if cfg!(feature = "candle") { " | / candle" } else { "" };
    println!("{}", table_head(&format!("Workload | dualtape, ms | / JAX | / by hand{candle}")));
    for (name, makers) in WORKLOADS.into_iter().filter(|(name, _)| wanted(name)) {
        let [own, candle, by_hand, jax] = race(name, makers, &mut jax);
        let cells = [own * 1e3, own / jax, own / by_hand, own / candle].map(|figure| cell(figure, 2));
        println!("| {name} | {} |", cells[..3 + usize::from(cfg!(feature = "candle"))].join(" | "));
    }
    jax.map(|mut jax| jax.0.wait()).transpose()?;

    let (names, times): (Vec<_>, Vec<_>) = with_dualtape::small_operations()
        .into_iter()
        .filter(|(name, _)| wanted(name))
        .map(|(name, run)| {
            (format!("`{name}`"), cell(least_seconds(run) * 1e9 / with_dualtape::CHAIN as f64, 0))
        })
        .unzip();
    println!("\n{}", table_head(&format!("On 4 entries | {}", names.join(" | "))));
    println!("| Forward and backward, ns | {} |", times.join(" | "));
    Ok(())
}
