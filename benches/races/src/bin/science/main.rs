//! Scientific operations and Taylor mode beside JAX, on one thread.
//!
//! ```text
//! gradients PYTHON   through fft, expm, svd, qr, lstsq, a convolution, and a network's differential operators
//! orders             order 12 beside order 6
//! ```

mod networks;
mod operations;
mod orders;

use dualtape::{Error, Tensor};
use ndarray::ArrayD;
use races::{Entrant, Peer, Race};

fn main() -> Result<(), Error> {
    races::use_one_thread();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["gradients", python] => {
            let peer = Peer::start(python, "science.py");
            println!("{}", races::table_head("Gradient through | dualtape, ms | JAX, ms | / JAX"));
            operations::run(&peer);
            networks::run_laplacian(&peer);
            networks::run_biharmonic(&peer);
        }
        ["orders"] => orders::run(),
        _ => return Err(Error::user("give one of: gradients PYTHON, orders")),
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

/// Races our ways to a gradient against JAX's quickest, and prints a row for each.
fn race(name: &str, peer: &Peer, ways: &[(&'static str, Gradient<'_>)]) {
    let mut race = Race { rounds: 30, turn: std::time::Duration::from_millis(10), ..Race::default() };
    for &(method, gradient) in ways {
        race.enter("dualtape", method, gradient, |parts| {
            vec![parts.expect("it is valid").iter().map(|x| x.powi(2).sum()).sum()]
        });
    }
    race.enter_outside("JAX", |length| peer.turn(name, length));
    race.run();
    let jax = race.seconds("JAX").expect("it ran") * 1e3;
    for Entrant { method, seconds, .. } in &race.entrants[..ways.len()] {
        println!("| {name}{method} | {:.2} | {jax:.2} | {:.2} |", seconds * 1e3, seconds * 1e3 / jax);
    }
}
