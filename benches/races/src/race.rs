//! Times several ways to one result, in turns, so that a slow spell of the machine hits them all.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// What a race asks of an entrant.
trait Runner {
    /// The numbers that must agree, or `None` for a baseline, which computes something else.
    fn result(&mut self) -> Option<Vec<f64>>;
    /// The least seconds of a call within a turn of this length.
    fn turn(&mut self, length: Duration) -> f64;
}

/// One way to the result.
pub struct Entrant<'a> {
    pub library: &'static str,
    pub method: &'static str,
    /// The least time of a call, once the race has run.
    pub seconds: f64,
    runner: Box<dyn Runner + 'a>,
}

/// The entrants for one workload.
pub struct Race<'a> {
    pub entrants: Vec<Entrant<'a>>,
    /// Results must agree to this share of 1 + their size.
    pub tolerance: f64,
    pub rounds: usize,
    /// How long an entrant runs before the next. It makes at least one call.
    pub turn: Duration,
}

impl Default for Race<'_> {
    fn default() -> Self {
        Self { entrants: Vec::new(), tolerance: 1e-9, rounds: 12, turn: Duration::from_millis(2) }
    }
}

impl<'a> Race<'a> {
    /// Enters `work`. Outside the timing, `numbers` turns its result into what must agree.
    pub fn enter<R>(
        &mut self,
        library: &'static str,
        method: &'static str,
        mut work: impl FnMut() -> R + 'a,
        numbers: impl Fn(R) -> Vec<f64> + 'a,
    ) {
        let call = move |wanted: bool| Some(black_box(work())).filter(|_| wanted).map(&numbers);
        self.push(library, method, Here(Box::new(call)));
    }

    /// Enters `work`, which writes all of a buffer of `len` numbers.
    pub fn enter_into(
        &mut self,
        library: &'static str,
        method: &'static str,
        len: usize,
        mut work: impl FnMut(&mut [f64]) + 'a,
    ) {
        let mut buffer = vec![f64::NAN; len];
        let call = move |wanted: bool| {
            work(black_box(&mut buffer));
            wanted.then(|| buffer.clone())
        };
        self.push(library, method, Here(Box::new(call)));
    }

    /// Enters `work` for its time alone, such as the plain function beside its derivatives.
    pub fn enter_baseline<R>(&mut self, library: &'static str, mut work: impl FnMut() -> R + 'a) {
        let call = move |_| {
            black_box(work());
            None
        };
        self.push(library, "", Here(Box::new(call)));
    }

    /// Enters a peer that times itself, as another process must. Given the length of a turn, it returns the least
    /// seconds of a call and its result.
    pub fn enter_outside(
        &mut self,
        library: &'static str,
        turn: impl FnMut(Duration) -> (f64, Vec<f64>) + 'a,
    ) {
        self.push(library, "", Outside(turn));
    }

    fn push(&mut self, library: &'static str, method: &'static str, runner: impl Runner + 'a) {
        self.entrants.push(Entrant { library, method, seconds: f64::INFINITY, runner: Box::new(runner) });
    }

    /// Times the entrants.
    ///
    /// # Panics
    /// If a result differs from the first, or holds a NaN.
    pub fn run(&mut self) {
        let mut first = None;
        for Entrant { library, method, runner, .. } in &mut self.entrants {
            let Some(got) = runner.result() else { continue };
            let want = first.get_or_insert_with(|| got.clone());
            let near = |(got, want): (&f64, &f64)| (got - want).abs() <= self.tolerance * (1.0 + want.abs());
            let agrees = got.len() == want.len() && got.iter().zip(&*want).all(near);
            assert!(agrees, "{library} {method} gives another result");
        }
        for _ in 0..self.rounds {
            for entrant in &mut self.entrants {
                entrant.seconds = entrant.seconds.min(entrant.runner.turn(self.turn));
            }
        }
    }

    /// The least time of the entrants that `chosen` accepts.
    pub fn best(&self, chosen: impl Fn(&Entrant<'_>) -> bool) -> Option<f64> {
        self.entrants.iter().filter(|entrant| chosen(entrant)).map(|entrant| entrant.seconds).reduce(f64::min)
    }

    /// The least time of a library's entrants.
    pub fn seconds(&self, library: &str) -> Option<f64> {
        self.best(|entrant| entrant.library == library)
    }
}

/// The least seconds of so many calls, and the last result, for work that has no peer or whose memory is measured.
pub fn alone<R>(calls: usize, mut work: impl FnMut() -> R) -> (f64, R) {
    let (mut least, mut last) = (f64::INFINITY, None);
    for _ in 0..calls {
        drop(last.take());
        least = least.min(least_seconds(Duration::ZERO, || last = Some(black_box(work()))));
    }
    (least, last.expect("there is at least one call"))
}

/// Runs this program again with other arguments, and keeps the least of each number that it prints. In a process of
/// its own, a first call finds no memory that another has freed.
pub fn apart(runs: usize, arguments: &[&str]) -> Vec<f64> {
    let once = |_| {
        let this = std::env::current_exe().expect("it has a path");
        let output = std::process::Command::new(this).args(arguments).output().expect("it runs").stdout;
        String::from_utf8_lossy(&output).split_whitespace().map(|it| it.parse().expect("a number")).collect()
    };
    let least = |a: Vec<f64>, b: Vec<f64>| a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect();
    (0..runs).map(once).reduce(least).expect("there is at least one run")
}

/// The one timing loop. Short calls are timed in batches, so that the clock's own cost does not count.
fn least_seconds(length: Duration, mut call: impl FnMut()) -> f64 {
    let (turn, mut calls, mut least) = (Instant::now(), 1, f64::INFINITY);
    loop {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        let seconds = start.elapsed().as_secs_f64();
        least = least.min(seconds / f64::from(calls));
        calls *= if seconds < 5e-5 { 2 } else { 1 };
        if turn.elapsed() >= length {
            return least;
        }
    }
}

/// Makes one call, and gives its numbers if they are wanted.
struct Here<'a>(Box<dyn FnMut(bool) -> Option<Vec<f64>> + 'a>);

impl Runner for Here<'_> {
    fn result(&mut self) -> Option<Vec<f64>> {
        self.0(true)
    }

    fn turn(&mut self, length: Duration) -> f64 {
        least_seconds(length, || drop(self.0(false)))
    }
}

struct Outside<T>(T);

impl<T: FnMut(Duration) -> (f64, Vec<f64>)> Runner for Outside<T> {
    fn result(&mut self) -> Option<Vec<f64>> {
        Some(self.0(Duration::ZERO).1)
    }

    fn turn(&mut self, length: Duration) -> f64 {
        self.0(length).0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entrants_take_turns_and_keep_their_least_time() {
        let order = std::cell::RefCell::new(String::new());
        let mut race = Race { rounds: 2, ..Race::default() };
        for (library, mut times) in [("a", vec![3.0, 2.0, 0.0]), ("b", vec![4.0, 5.0, 0.0])] {
            let order = &order;
            race.enter_outside(library, move |_| {
                order.borrow_mut().push_str(library);
                (times.pop().unwrap(), vec![1.0])
            });
        }
        race.run();
        assert_eq!((race.seconds("a"), race.seconds("b")), (Some(2.0), Some(4.0)));
        assert_eq!(*order.borrow(), "ababab");
    }

    #[test]
    #[should_panic(expected = "peer lazy gives another result")]
    fn an_entry_that_is_not_written_is_a_disagreement() {
        let mut race = Race::default();
        race.enter("ours", "", || [1.0, 0.0], Vec::from);
        race.enter_into("peer", "lazy", 2, |out| out[0] = 1.0);
        race.run();
    }
}
