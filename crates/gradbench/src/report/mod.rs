//! Times this tool and its peers through the protocol, and prints Markdown tables.

mod case;
mod chart;
mod client;

use std::path::Path;
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

pub use self::case::{Case, compare, folder};
pub use self::client::{Measurement, Tool};
use crate::Track;

/// Each eval, with the name of its primal, the function without a derivative, if it has one.
const EVALS: [(&str, Option<&str>); 11] = [
    ("gmm", Some("objective")),
    ("ba", Some("objective")),
    ("ht", Some("objective")),
    ("lstm", Some("objective")),
    ("kmeans", Some("cost")),
    ("llsq", Some("primal")),
    ("lse", Some("primal")),
    ("ode", Some("primal")),
    ("det", Some("primal")),
    ("particle", None),
    ("saddle", None),
];
const LEAST_RUNS: u32 = 5;
/// How closely a peer must agree for its time to count.
const PEER_TOLERANCE: f64 = 1e-4;
/// How much faster than the primal's work the derivative's cost may grow.
const GROWTH_ALLOWED: f64 = 1.5;

/// What to time, and for how long.
pub struct Options {
    /// How the derivatives are written.
    pub track: Track,
    /// The evals, or none for all.
    pub only: Vec<String>,
    /// How long each timing repeats.
    pub seconds: f64,
    /// How often each is taken anew.
    pub rounds: u32,
}

/// Another GradBench tool, written `NAME=COMMAND`.
pub struct Peer {
    name: String,
    command: String,
}

impl FromStr for Peer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, command) = text.split_once('=').ok_or("a peer is written NAME=COMMAND")?;
        Ok(Self { name: name.into(), command: command.into() })
    }
}

impl Options {
    fn evals(&self) -> Result<Vec<(&'static str, Option<&'static str>)>> {
        for name in &self.only {
            ensure!(EVALS.iter().any(|(module, _)| module == name), "`{name}` is not an eval that is timed");
        }
        let is_chosen = |module: &str| self.only.is_empty() || self.only.iter().any(|name| name == module);
        Ok(EVALS.into_iter().filter(|(module, _)| is_chosen(module)).collect())
    }

    /// Each measurement has a process of its own, so that it finds no buffers of another.
    fn measure(&self, command: &mut Command, case: &Case, function: &str) -> Result<Measurement> {
        // glibc then keeps freed memory, so that no tool is timed on the kernel's page faults.
        command.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", (1_u64 << 36).to_string());
        Tool::start(command)?.measure(case, function, LEAST_RUNS, self.seconds)
    }

    fn measure_own(&self, case: &Case, function: &str) -> Result<Measurement> {
        self.measure(
            Command::new(std::env::current_exe()?).args(["--track", self.track.name()]),
            case,
            function,
        )
    }

    /// Fails if the peer lacks the eval or disagrees with `own`.
    fn time_peer(&self, peer: &Peer, case: &Case, own: &Measurement) -> Result<f64> {
        let measured = self.measure(Command::new("sh").args(["-c", &peer.command]), case, &case.function)?;
        compare(&measured.output, &own.output, PEER_TOLERANCE)?;
        Ok(measured.milliseconds)
    }

    /// The least of each figure over the rounds. Taking turns spreads the machine's slow spells evenly.
    fn least(&self, mut round: impl FnMut() -> Result<Vec<Option<f64>>>) -> Result<Vec<Option<f64>>> {
        let mut least = round()?;
        for _ in 1..self.rounds {
            for (least, next) in least.iter_mut().zip(round()?) {
                *least = least.zip(next).map(|(least, next)| least.min(next));
            }
        }
        Ok(least)
    }

    /// The primal's time, then the derivative's time, megabytes and time to a first result, then each peer's time.
    fn figures(&self, case: &Case, primal: Option<&str>, peers: &[Peer]) -> Result<Vec<Option<f64>>> {
        let primal = primal.map(|primal| self.measure_own(case, primal)).transpose()?;
        let own = self.measure_own(case, &case.function)?;
        if !case.output.is_null() {
            compare(&own.output, &case.output, 1e-7).with_context(|| format!("{} is wrong", case.module))?;
        }
        let megabytes = own.peak_bytes.map(|bytes| bytes as f64 / 1e6);
        let mut figures = vec![
            primal.map(|primal| primal.milliseconds),
            Some(own.milliseconds),
            megabytes,
            Some(own.first_milliseconds),
        ];
        for peer in peers {
            let explain = |error: &_| eprintln!("{} on {}: {error:#}", peer.name, case.module);
            figures.push(self.time_peer(peer, case, &own).inspect_err(explain).ok());
        }
        Ok(figures)
    }
}

fn ratio(over: Option<f64>, under: Option<f64>) -> Option<f64> {
    Some(over? / under?)
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// Three significant digits, or nothing.
fn figure(value: impl Into<Option<f64>>) -> String {
    value.into().map_or_else(String::new, |value| {
        format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize)
    })
}

fn print_row(cells: impl IntoIterator<Item = impl std::fmt::Display>) {
    println!("|{}", cells.into_iter().map(|cell| format!(" {cell} |")).collect::<String>());
}

fn print_header(titles: &[&str]) {
    print_row(titles);
    print_row((0..titles.len()).map(|column| if column == 0 { "---" } else { "---:" }));
}

/// Prints each eval's times and memory beside the peers' times, and draws them if a `chart` is named.
pub fn times(options: &Options, peers: &[Peer], chart: Option<&Path>) -> Result<()> {
    let evals = options.evals()?;
    let names: Vec<&str> = peers.iter().map(|peer| &*peer.name).collect();
    let lead: &[&str] = if peers.is_empty() { &[] } else { &["best peer / dualtape"] };
    let own = ["eval", "primal", "dualtape", "first result", "peak MB"];
    print_header(&[&own, &names[..], lead].concat());
    // For each peer and then the best, the logarithm of dualtape's lead in each eval.
    let (mut lines, mut log_leads) = (Vec::new(), vec![Vec::new(); peers.len() + 1]);
    for (module, primal) in evals {
        let cases = if primal.is_some() { vec![Case::timed(module)?] } else { Case::modes(module)? };
        let mut of_modes = vec![Vec::new(); log_leads.len()];
        for case in cases {
            let label = if primal.is_some() { module.into() } else { format!("{module} {}", case.function) };
            let figures = options.least(|| options.figures(&case, primal, peers))?;
            let (&[primal, time, megabytes, first], others) =
                figures.split_first_chunk().expect("four are its own");
            let lead = ratio(others.iter().flatten().copied().reduce(f64::min), time);
            let own = [primal, time, first, megabytes];
            let cells = own.iter().chain(others).chain((!peers.is_empty()).then_some(&lead));
            print_row([label.clone()].into_iter().chain(cells.copied().map(figure)));
            let leads = others.iter().map(|&other| ratio(other, time)).chain([lead]);
            of_modes.iter_mut().zip(leads).for_each(|(logs, lead)| logs.extend(lead.map(f64::ln)));
            lines.push((label, [&[time], others].concat()));
        }
        log_leads.iter_mut().zip(&of_modes).for_each(|(logs, modes)| logs.extend(mean(modes)));
    }
    println!("\nTimes are in milliseconds.");
    let peer_means = names.iter().chain(&["the best"]).zip(&log_leads);
    let means = peer_means.filter_map(|(name, logs)| Some(format!("{name} {}", figure(mean(logs)?.exp()))));
    let means = Vec::from_iter(means).join(", ");
    if !means.is_empty() {
        println!("The peers' times over dualtape's, in geometric mean over their evals: {means}.");
    }
    let Some(path) = chart else { return Ok(()) };
    let svg = chart::draw(&[&["dualtape"], &names[..]].concat(), &lines);
    std::fs::write(path, svg).with_context(|| path.display().to_string())
}

/// Prints how each eval's cost grows with ten times the data, and fails if that is too fast.
pub fn scaling(options: &Options) -> Result<()> {
    let evals = options.evals()?;
    print_header(&["eval", "primal time", "time", "memory"]);
    let mut too_steep = Vec::new();
    for (module, primal) in evals.into_iter().filter(|(_, primal)| primal.is_some()) {
        let case = Case::timed(module)?;
        let larger = case.tenfold()?;
        let both =
            || Ok([options.figures(&case, primal, &[])?, options.figures(&larger, primal, &[])?].concat());
        let figures = options.least(both)?;
        let (small, large) = figures.split_at(figures.len() / 2);
        let growth = [0, 1, 2].map(|kind| ratio(large[kind], small[kind]));
        print_row([module.to_owned()].into_iter().chain(growth.map(figure)));
        if growth[1..].iter().flatten().any(|&growth| growth > 10.0 * GROWTH_ALLOWED) {
            too_steep.push(module);
        }
    }
    ensure!(too_steep.is_empty(), "{too_steep:?} grew by more than {GROWTH_ALLOWED} times the work");
    Ok(())
}
