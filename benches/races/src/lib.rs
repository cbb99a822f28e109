//! The harness of every timing: the entrants agree first, then take turns, and each keeps its least time.
//!
//! Each file or folder under `src/bin` is one set of races. Heavy peers are behind features.

mod derivatives;
#[macro_use]
mod number;
mod peer;
mod race;
#[cfg(feature = "scalar-peers")]
pub mod rust_peers;

pub use derivatives::Derivatives;
pub use number::{LoopScalar, Scalar, Workload};
pub use peer::Peer;
pub use race::{Entrant, Race, alone, apart};

/// Keeps all of rayon's work on the calling thread. Call it before anything else.
pub fn use_one_thread() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("it is the first pool");
}

/// The first two lines of a Markdown table, from its titles with ` | ` between them. Only the first column holds text.
pub fn table_head(titles: &str) -> String {
    format!("| {titles} |\n|---|{}", "---:|".repeat(titles.matches(" | ").count()))
}

/// A figure with so many decimals, or nothing if there is none.
pub fn cell(figure: impl Into<Option<f64>>, decimals: usize) -> String {
    figure.into().filter(|it| it.is_finite()).map_or_else(String::new, |it| format!("{it:.decimals$}"))
}

/// The geometric mean.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// The most memory that the process has held so far, as Linux reports it.
pub fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("peak memory is read on Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("the status has a peak");
    line.trim_end_matches("kB").trim().parse::<f64>().expect("it is a number") * 1024.0 / 1e6
}
