//! The loss of a logistic regression. The rows repeat, so that the data takes no more memory with more terms.

use dualtape::prelude::*;
use races::{peak_megabytes, table_head};

use crate::{Outcome, assert_near, least};

const FEATURES: usize = 10;
const ROWS: usize = 4096;

#[derive(Clone)]
struct Logistic(Vec<[f64; FEATURES]>);

impl Term for Logistic {
    fn term<S: Scalar>(&self, index: usize, weights: &[S]) -> Outcome<S> {
        Ok(dualtape::dot(weights, &self.0[index % ROWS]).softplus())
    }
}

pub fn run() -> Outcome {
    let data =
        Logistic((0..ROWS).map(|row| std::array::from_fn(|k| ((row * FEATURES + k) as f64).sin())).collect());
    let weights = [0.1; FEATURES];
    let pools = [1, 2]
        .map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("threads start"));
    let mut gradient = weights;
    println!("{}", table_head("Way | Terms | ms | One thread / two | Peak so far, MB"));
    for (terms, runs) in [(1_000_000, 20), (30_000_000, 1)] {
        let loss = ParallelSum::new(data.clone(), terms);
        let on = |pool: &rayon::ThreadPool| pool.install(|| least(runs, || grad(|w| loss.eval(w), &weights)));
        let ((one, alone), (two, together)) = (on(&pools[0])?, on(&pools[1])?);
        assert_eq!(alone, together);
        let (ratio, peak) = (one / two, peak_megabytes());
        println!("| `ParallelSum` | {terms} | {:.0} | {ratio:.2} | {peak:.0} |", one * 1e3);
        if terms == 1_000_000 {
            gradient = alone;
        }
    }
    let serial = |w: &[Var]| (0..1_000_000).map(|index| data.term(index, w)).sum::<Outcome<Var>>();
    let (seconds, taped) = least(5, || grad(serial, &weights))?;
    gradient.into_iter().zip(taped).for_each(|(got, want)| assert_near(got, want));
    println!("| One tape | 1000000 | {:.0} | | {:.0} |", seconds * 1e3, peak_megabytes());
    Ok(())
}
