//! Counts, line by line, the comparisons and roundings that would come out otherwise at a run's two other points.

use std::backtrace::Backtrace;
use std::cell::RefCell;

use dualtape_core::Float;

use crate::check::place::Line;
use crate::check::scoped::with_log;

thread_local! {
    static CROSSINGS: RefCell<Option<Crossings>> = const { RefCell::new(None) };
}

/// What one line did in one run.
pub(super) struct Tally {
    pub(super) line: Line,
    /// The boundaries that lie on the way to each of the two other points.
    pub(super) counts: [usize; 2],
    /// Its operands when it last ran.
    pub(super) latest: [f64; 2],
    /// What led to its first crossing.
    pub(super) calls: Option<Backtrace>,
}

impl Tally {
    pub(super) fn total(&self) -> usize {
        self.counts[0].saturating_add(self.counts[1])
    }
}

struct Crossings {
    tallies: Vec<Tally>,
    with_calls: bool,
}

/// The tallies are in the order in which their lines first ran.
pub(super) fn record<R>(with_calls: bool, run: impl FnOnce() -> R) -> (R, Vec<Tally>) {
    let (result, crossings) = with_log(&CROSSINGS, Crossings { tallies: Vec::new(), with_calls }, run);
    (result, crossings.tallies)
}

/// The piece of a comparison. A tie lies between the two sides.
pub(super) fn side(a: f64, b: f64) -> f64 {
    a.partial_cmp(&b).map_or(f64::NAN, |order| 0.5 * f64::from(order as i8))
}

/// Counts one operation, given its operands at the three points. `piece` numbers the regions in which it is continuous.
pub(super) fn count<F: Float>(line: Line, piece: fn(f64, f64) -> f64, a: [F; 3], b: [F; 3]) {
    count_wide(line, piece, a.map(Into::into), b.map(Into::into));
}

fn count_wide(line: Line, piece: fn(f64, f64) -> f64, a: [f64; 3], b: [f64; 3]) {
    CROSSINGS.with_borrow_mut(|crossings| {
        let Some(Crossings { tallies, with_calls }) = crossings else { return };
        let position = tallies.iter().position(|tally| std::ptr::eq(tally.line, line)).unwrap_or_else(|| {
            tallies.push(Tally { line, counts: [0; 2], latest: [0.0; 2], calls: None });
            tallies.len() - 1
        });
        let tally = &mut tallies[position];
        tally.latest = [a[0], b[0]];
        let here = piece(a[0], b[0]);
        for (count, point) in tally.counts.iter_mut().zip(1..) {
            // A NaN counts as none.
            *count = count.saturating_add((piece(a[point], b[point]) - here).abs().ceil() as usize);
        }
        if *with_calls && tally.calls.is_none() && tally.total() > 0 {
            tally.calls = Some(Backtrace::force_capture());
        }
    });
}
