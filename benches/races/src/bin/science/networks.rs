//! The losses of physics-informed networks: an operator's mean squared residual at 512 points.

use std::f64::consts::FRAC_PI_3;

use dualtape::prelude::*;
use dualtape::{Error, Jet, laplacian, taylor};
use ndarray::ArrayD;
use races::Peer;

use crate::{chirp, inputs, race};

/// The weights and the biases of three hidden layers.
pub fn layers(dimension: usize) -> Vec<Tensor<f64>> {
    inputs(&[&[dimension, 64], &[64], &[64, 64], &[64], &[64, 64], &[64], &[64, 1], &[1]])
}

pub fn points(dimension: usize) -> Tensor<f64> {
    chirp(&[512, dimension], 3.0)
}

/// The network at the points, which all move by `shift`.
pub fn network<S: Scalar>(layers: &[Tensor<S>], points: &Tensor<f64>, shift: &[S]) -> Tensor<S> {
    let start = Tensor::<S>::constant(points) + Tensor::from_scalars(&[shift.len()], shift);
    let first = start.matmul(&layers[0]) + &layers[1];
    layers[2..].chunks(2).fold(first, |signal, layer| signal.tanh().matmul(&layer[0]) + &layer[1])
}

/// A differential operator of the network with these layers, at each of the points.
type Operator = fn(&[Tensor<Var>], &Tensor<f64>) -> Result<ArrayD<Var>, Error>;

fn gradient(operator: Operator, dimension: usize) -> impl Fn() -> Result<Vec<Tensor<f64>>, Error> {
    let (layers, points) = (layers(dimension), points(dimension));
    let loss = move |layers: &Vec<Tensor<Var>>| {
        let values = operator(&Vec::from_iter(layers.iter().map(|layer| layer * 0.2)), &points)?;
        Ok(values.iter().map(|value| (value - 1.0).powi(2)).sum::<Var>() / values.len() as f64)
    };
    move || grad(&loss, &layers)
}

pub fn run_laplacian(peer: &Peer) {
    let operator: Operator = |layers, points| {
        let layers = Vec::from_iter(layers.iter().map(Jet::lift_tensor));
        laplacian(|shift| network(&layers, points, shift), &[Var::lift(0.0); 3])
    };
    race("Laplacian", peer, &[("", &gradient(operator, 3))]);
}

pub fn run_biharmonic(peer: &Peer) {
    let twice: Operator = |layers, points| {
        let layers = Vec::from_iter(layers.iter().map(|layer| Jet::lift_tensor(&Jet::lift_tensor(layer))));
        laplacian(
            |at| laplacian(|shift| network(&layers, points, shift), &[at[0], at[1]]),
            &[Var::lift(0.0); 2],
        )
    };
    // In the plane, it is 8/9 of the sum of the fourth derivatives along three evenly spread lines.
    let along_lines: Operator = |layers, points| {
        let layers = Vec::from_iter(layers.iter().map(Jet::lift_tensor));
        let fourth = |line: f64| {
            let direction = [(line * FRAC_PI_3).cos(), (line * FRAC_PI_3).sin()].map(Var::lift);
            taylor(|shift| network(&layers, points, shift), &[Var::lift(0.0); 2], &direction)
                .map(|[_, _, _, _, it]| it)
        };
        Ok((fourth(0.0)? + fourth(1.0)? + fourth(2.0)?).mapv(|sum| sum * (8.0 / 9.0)))
    };
    race(
        "biharmonic",
        peer,
        &[
            (", by `laplacian` twice", &gradient(twice, 2)),
            (", by `taylor` along three lines", &gradient(along_lines, 2)),
        ],
    );
}
