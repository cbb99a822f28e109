//! Compiled sparse matrices. A Jacobian comes with the value, and a Hessian has both triangles, on both sides.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::Duration;

use dualtape::prelude::*;
use dualtape::{Compiled, Error, SparseMatrix};
use races::{Peer, Race, alone, cell, table_head};

use crate::brusselator::with_scalars;
use crate::problems::{collocation, edges, pose_graph, ripple};
use crate::{Outcome, checksum};

struct Problem<'a> {
    x: Vec<f64>,
    plain: &'a dyn Fn(&[f64]) -> Vec<f64>,
    compile: &'a dyn Fn(&[f64]) -> Result<Compiled<'a>, Error>,
}

/// The problem that `$f` is at the point `$x`.
macro_rules! problem {
    ($f:expr, $x:expr) => {
        Problem { x: $x, plain: &$f, compile: &|x| compile($f, x) }
    };
}

impl Problem<'_> {
    /// From the closure to a function that has made the matrix once, and makes it again on each call.
    fn prepare<'a>(
        &'a self,
        order: &'a str,
        matrix: &'a RefCell<SparseMatrix>,
        mut value: Vec<f64>,
    ) -> impl FnMut() + 'a {
        let mut f = (self.compile)(&ripple(self.x.len(), 0.0)).expect("it compiles");
        let weights = ripple(value.len(), 3.0);
        let mut call = move || {
            let (x, matrix) = (black_box(&self.x), &mut matrix.borrow_mut());
            let outcome = match order {
                "Jacobian" => f.sparse_jacobian_into(x, &mut value, matrix),
                _ => f.sparse_weighted_hessian_into(x, &weights, matrix),
            };
            outcome.expect("it is valid");
        };
        call();
        call
    }

    fn race(&self, name: &str, order: &str, peer: Option<&Peer>) {
        let (name, value, matrix) = (&format!("{name} {order}"), (self.plain)(&self.x), &RefCell::default());
        let mut race = Race { rounds: 40, ..Race::default() };
        race.enter("dualtape", "", self.prepare(order, matrix, value.clone()), |()| {
            checksum(matrix.borrow().values())
        });
        race.enter_baseline("plain", || (self.plain)(black_box(&self.x)));
        peer.inspect(|&peer| race.enter_outside("CasADi", move |length| peer.turn(name, length)));
        race.run();
        let [ours, plain] = ["dualtape", "plain"].map(|it| race.seconds(it).expect("it ran"));
        let (first, _) = alone(5, || self.prepare(order, matrix, value.clone()));
        let lead = cell(race.seconds("CasADi").map(|theirs| theirs / ours), 1);
        let their_first = peer.map(|peer| peer.turn(&format!("first {name}"), Duration::from_millis(500)).0);
        let first_lead = cell(their_first.map(|theirs| theirs / first), 0);
        println!(
            "| {name} | {:.0} | {:.1} | {lead} | {:.1} | {first_lead} |",
            ours * 1e6,
            ours / plain,
            first * 1e3
        );
    }
}

pub fn run(peer: Option<&Peer>) -> Outcome {
    let edges = &edges(2500);
    let titles =
        "Matrix | Time, µs | / plain function | CasADi / dualtape | First, ms | CasADi's first / dualtape's";
    println!("{}", table_head(titles));
    for order in ["Jacobian", "Hessian"] {
        problem!(collocation, ripple(5000, 1.0)).race("collocation", order, peer);
        problem!(collocation, vec![0.0; 5000]).race("resting collocation", order, None);
        problem!(|x| pose_graph(x, edges), ripple(7500, 1.0)).race("poses", order, peer);
        problem!(|x| with_scalars(71, x), ripple(2 * 71 * 71, 1.0)).race("Brusselator", order, peer);
    }
    Ok(())
}

/// Prints the seconds of the first call, of a later one, and of the plain function.
pub fn at_size(order: &str, unknowns: usize) -> Outcome {
    let (problem, matrix) = (problem!(collocation, ripple(unknowns, 1.0)), &RefCell::default());
    let value = collocation(&problem.x);
    let (first, mut call) = alone(1, || problem.prepare(order, matrix, value.clone()));
    println!("{first} {} {}", alone(20, &mut call).0, alone(20, || collocation(black_box(&problem.x))).0);
    Ok(())
}

pub fn growth() -> Outcome {
    println!("{}", table_head("Collocation, 10⁶ unknowns / 10⁵ | First call | Later call | Plain function"));
    for order in ["Jacobian", "Hessian"] {
        let [small, large] =
            ["100000", "1000000"].map(|unknowns| races::apart(3, &["size", order, unknowns]));
        println!("| {order} | {} |", [0, 1, 2].map(|call| cell(large[call] / small[call], 1)).join(" | "));
    }
    Ok(())
}
