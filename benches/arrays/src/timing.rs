//! Times a piece of work, and sums the squares of its result so that the contenders can be compared.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// How long one contender runs before the next has its turn.
pub const TURN: Duration = Duration::from_millis(120);

/// The least time of one call, and the sum of the squares of the result.
#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    pub squares: f64,
}

/// Runs a workload for one turn.
pub type Contender = Box<dyn FnMut() -> Sample>;

pub fn contender<R>(
    mut work: impl FnMut() -> R + 'static,
    squares: impl Fn(R) -> f64 + 'static,
) -> Contender {
    Box::new(move || {
        let mut sample = Sample { seconds: f64::INFINITY, squares: squares(work()) };
        let begun = Instant::now();
        while begun.elapsed() < TURN {
            let start = Instant::now();
            black_box(work());
            sample.seconds = sample.seconds.min(start.elapsed().as_secs_f64());
        }
        sample
    })
}

pub fn squares<'a>(entries: impl IntoIterator<Item = &'a f64>) -> f64 {
    entries.into_iter().map(|entry| entry * entry).sum()
}
