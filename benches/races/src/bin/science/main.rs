//! Scientific operations and Taylor mode beside JAX, on one thread.
//!
//! ```text
//! operations PYTHON   gradients through fft, expm, svd, qr, lstsq and a convolution
//! laplacian PYTHON    the parameter gradient of a network's Laplacian loss
//! biharmonic PYTHON   the same for the biharmonic operator
//! orders              order 12 beside order 6
//! ```

mod networks;
mod operations;
mod orders;

use dualtape::{Error, Tensor};
use ndarray::ArrayD;
use races::{Peer, Race};

fn main() -> Result<(), Error> {
    races::use_one_thread();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let peer = |python: &str| Peer::start(python, "science.py");
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["operations", python] => operations::run(&peer(python)),
        ["laplacian", python] => networks::run_laplacian(&peer(python)),
        ["biharmonic", python] => networks::run_biharmonic(&peer(python)),
        ["orders"] => orders::run(),
        _ => {
            return Err(Error::user(
                "give orders, or one of operations, laplacian and biharmonic with a Python",
            ));
        }
    }
    Ok(())
}

/// Entries in -1..1 that give a matrix full rank.
fn chirp(shape: &[usize], phase: f64) -> Tensor<f64> {
    let entries =
        (0..shape.iter().product()).map(|index: usize| ((index * index % 10007) as f64 * 0.37 + phase).sin());
    Tensor::constant(ArrayD::from_shape_vec(shape, entries.collect()).expect("they fill the shape"))
}

/// The inputs of a workload, as `science.py` makes them.
fn inputs(shapes: &[&[usize]]) -> Vec<Tensor<f64>> {
    shapes.iter().enumerate().map(|(index, shape)| chirp(shape, index as f64)).collect()
}

type Gradient<'a> = &'a dyn Fn() -> Result<Vec<Tensor<f64>>, Error>;

/// Races our ways to a gradient against JAX's quickest, and gives the share of that time which our quickest takes.
fn race(name: &str, peer: &Peer, ways: &[(&'static str, Gradient<'_>)]) -> f64 {
    let mut race = Race { rounds: 30, turn: std::time::Duration::from_millis(10), ..Race::default() };
    for &(method, gradient) in ways {
        race.enter("dualtape", method, gradient, |parts| {
            vec![parts.expect("it is valid").iter().map(|x| x.powi(2).sum()).sum()]
        });
    }
    race.enter_outside("JAX", |length| peer.turn(name, length));
    race.run();
    let [best, jax] = ["dualtape", "JAX"].map(|library| race.seconds(library).expect("it ran"));
    for ours in &race.entrants[..ways.len()] {
        let (method, share) = (ours.method, ours.seconds / jax);
        println!(
            "{name} by {method}: {:.3} ms, JAX {:.3} ms; we take {share:.2} of it",
            ours.seconds * 1e3,
            jax * 1e3
        );
    }
    best / jax
}
