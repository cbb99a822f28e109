//! How the cost of `taylor` grows with the order.

use std::hint::black_box;

use dualtape::prelude::*;
use dualtape::taylor;
use races::Race;

use crate::chirp;
use crate::networks::{layers, network, points};

fn waves<S: Scalar>(x: &[S]) -> S {
    x.windows(2).map(|w| (w[0] * w[1]).sin() * (-w[0] * w[0]).exp() / (w[1] * w[1] + 1.0).sqrt()).sum()
}

fn report<A, B>(name: &str, sixth: impl FnMut() -> A, twelfth: impl FnMut() -> B) {
    let mut race = Race { rounds: 30, ..Race::default() };
    race.enter_baseline("6", sixth);
    race.enter_baseline("12", twelfth);
    race.run();
    let [low, high] = ["6", "12"].map(|order| race.seconds(order).expect("it ran"));
    println!("| {name} | {:.2} | {:.2} |", low * 1e3, high * 1e3);
}

pub fn run() {
    println!("{}", races::table_head("`taylor` of | Order 6, ms | Order 12, ms"));
    let [x, direction] = &[0.0, 1.0].map(|phase| chirp(&[101], phase).to_scalars());
    report(
        "100 terms in `sin`, `exp`, `sqrt` and a quotient",
        || taylor::<_, _, _, 7>(waves, black_box(x), direction).expect("it is valid"),
        || taylor::<_, _, _, 13>(waves, black_box(x), direction).expect("it is valid"),
    );
    report("That network", of_network::<7>(), of_network::<13>());
}

fn of_network<const N: usize>() -> impl FnMut() -> [ndarray::ArrayD<f64>; N] {
    let layers = Vec::from_iter(layers(2).iter().map(|layer| Tensor::constant(layer * 0.2)));
    let points = points(2);
    move || taylor(|shift| network(&layers, &points, shift), &[0.0; 2], &[0.6, 0.8]).expect("it is valid")
}
