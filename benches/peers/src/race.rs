//! Times several ways to one result, in turns, so that a slow spell of the machine hits them all.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 12;
const TURN: Duration = Duration::from_millis(2);

/// One way to write a row-major Jacobian.
pub struct Entrant<'a> {
    pub library: &'static str,
    pub method: &'static str,
    run: Box<dyn FnMut(&[f64], &mut [f64]) + 'a>,
    /// The least time of a call.
    pub seconds: f64,
}

/// The entrants for one workload.
pub struct Race<'a> {
    pub x: &'a [f64],
    pub outputs: usize,
    pub entrants: Vec<Entrant<'a>>,
}

impl<'a> Race<'a> {
    pub fn enter(
        &mut self,
        library: &'static str,
        method: &'static str,
        run: impl FnMut(&[f64], &mut [f64]) + 'a,
    ) {
        self.entrants.push(Entrant { library, method, run: Box::new(run), seconds: f64::INFINITY });
    }

    /// Checks that all but the plain function, which comes first, agree, and then times them.
    pub fn run(&mut self) {
        let mut jacobian = vec![0.0; self.outputs * self.x.len()];
        let mut first: Option<Vec<f64>> = None;
        for entrant in &mut self.entrants[1..] {
            jacobian.fill(f64::NAN);
            (entrant.run)(self.x, &mut jacobian);
            let want = first.get_or_insert_with(|| jacobian.clone());
            let agrees =
                jacobian.iter().zip(want).all(|(got, want)| (got - *want).abs() <= 1e-9 * (1.0 + want.abs()));
            assert!(agrees, "{} {} gives another derivative", entrant.library, entrant.method);
        }
        for _ in 0..ROUNDS {
            for entrant in &mut self.entrants {
                let (turn, mut calls) = (Instant::now(), 1);
                while turn.elapsed() < TURN {
                    let start = Instant::now();
                    (0..calls).for_each(|_| (entrant.run)(black_box(self.x), black_box(&mut jacobian)));
                    let seconds = start.elapsed().as_secs_f64();
                    entrant.seconds = entrant.seconds.min(seconds / f64::from(calls));
                    calls *= if seconds < 5e-5 { 2 } else { 1 };
                }
            }
        }
    }

    /// The least time of the entrants that `chosen` accepts.
    pub fn best(&self, chosen: impl Fn(&Entrant<'_>) -> bool) -> Option<f64> {
        self.entrants.iter().filter(|entrant| chosen(entrant)).map(|entrant| entrant.seconds).reduce(f64::min)
    }
}
