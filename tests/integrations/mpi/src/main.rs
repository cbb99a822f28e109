//! Logistic regression on a data set that is split over MPI ranks: `mpirun -n 2 dualtape-mpi`.
//!
//! The loss is a sum over observations, so each rank differentiates its own share and the gradients add up.
//! Every rank then checks the result against a descent over the whole data set in one process.

use std::ops::Range;

use dualtape::prelude::*;
use dualtape::{Error, dot};
use mpi::collective::SystemOperation;
use mpi::traits::{Communicator, CommunicatorCollectives};

/// A prime, so that the shares are uneven.
const OBSERVATIONS: usize = 1009;
const TRUE_WEIGHTS: [f64; 3] = [0.5, -2.0, 1.0];
const STEPS: usize = 150;
const STEP_SIZE: f64 = 8.0;

/// The features of one observation, and its probability under the true weights.
fn observation(index: usize) -> ([f64; 3], f64) {
    let t = index as f64;
    let features = [1.0, (0.7 * t).sin(), (1.9 * t).cos()];
    (features, dot(&TRUE_WEIGHTS, &features).sigmoid())
}

/// What the observations in `share` add to the mean cross-entropy.
fn loss<S: Scalar>(weights: &[S], share: Range<usize>) -> S {
    let cross_entropy = |(features, label): ([f64; 3], f64)| {
        let logit = dot(weights, &features);
        logit.softplus() - label * logit
    };
    share.map(observation).map(cross_entropy).sum::<S>() / OBSERVATIONS as f64
}

/// Gradient descent from zero, where `total` turns the gradient of `share` into that of all the data.
fn descend(
    share: Range<usize>,
    steps: usize,
    total: impl Fn([f64; 3]) -> [f64; 3],
) -> Result<[f64; 3], Error> {
    let mut weights = [0.0; 3];
    for _ in 0..steps {
        let gradient = total(grad(|weights| loss(weights, share.clone()), &weights)?);
        weights = std::array::from_fn(|k| weights[k] - STEP_SIZE * gradient[k]);
    }
    Ok(weights)
}

fn largest_gap(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).expect("there are weights")
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let share = rank * OBSERVATIONS / ranks..(rank + 1) * OBSERVATIONS / ranks;
    let all_reduce = |own: [f64; 3]| {
        let mut total = [0.0; 3];
        world.all_reduce_into(&own[..], &mut total[..], SystemOperation::sum());
        total
    };

    // One step shows the gradient itself, which convergence would hide. Only the order of the sum differs.
    for steps in [1, STEPS] {
        let together = descend(share.clone(), steps, all_reduce)?;
        let gap = largest_gap(together, descend(0..OBSERVATIONS, steps, |own| own)?);
        assert!(gap < 1e-13, "rank {rank} is {gap:e} away from the single process after {steps} steps");
        assert!(steps < STEPS || largest_gap(together, TRUE_WEIGHTS) < 1e-6, "{together:?} is not the fit");
        if rank == 0 {
            println!("{ranks} ranks, step {steps}: {together:.6?}, {gap:.1e} from the single process");
        }
    }
    Ok(())
}
