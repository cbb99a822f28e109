//! Trains a small network to tell three spirals apart, with `OneHot` labels and momentum. Needs the feature `derive`.

use std::f64::consts::TAU;

use dualtape::ndarray::{Array1, Array2};
use dualtape::prelude::*;
use dualtape::{Differentiable, Error};

const CLASSES: usize = 3;
const POINTS: usize = 150;
const HIDDEN: usize = 24;

/// The points and their classes.
fn spirals() -> (Array2<f64>, Array1<usize>) {
    let classes = Array1::from_shape_fn(POINTS, |point| point % CLASSES);
    let points = Array2::from_shape_fn((POINTS, 2), |(point, axis)| {
        let radius = 0.3 + 2.0 * point as f64 / POINTS as f64;
        let angle = 1.5 * radius + TAU * classes[point] as f64 / CLASSES as f64;
        [radius * angle.cos(), radius * angle.sin()][axis]
    });
    (points, classes)
}

#[derive(Differentiable)]
struct Layer<S: Number> {
    weights: Tensor<S>,
    bias: Tensor<S>,
}

#[derive(Differentiable)]
struct Network<S: Number> {
    hidden: Layer<S>,
    last: Layer<S>,
}

impl Layer<f64> {
    fn scattered(inputs: usize, outputs: usize, scale: f64) -> Self {
        let scattered = |i: usize, j: usize| scale * (((3 + i) * (7 + j)) as f64).sin();
        Self {
            weights: Array2::from_shape_fn((inputs, outputs), |(i, j)| scattered(i, j)).into(),
            bias: (0..outputs).map(|j| scattered(inputs, j)).collect(),
        }
    }
}

impl<S: Scalar> Network<S> {
    fn logits(&self, points: &Array2<f64>) -> Tensor<S> {
        let through = |layer: &Layer<S>, x: Tensor<S>| x.matmul(&layer.weights) + &layer.bias;
        through(&self.last, through(&self.hidden, Tensor::constant(points)).tanh())
    }
}

fn main() -> Result<(), Error> {
    let (points, classes) = spirals();
    let labels = OneHot::new(CLASSES).encode(&classes, 1.0, 0.0)?;

    let mut network =
        Network { hidden: Layer::scattered(2, HIDDEN, 1.0), last: Layer::scattered(HIDDEN, CLASSES, 0.1) };
    let mut velocity = network.zip_map(&network, |_, _| 0.0)?;
    for step in 0..=300 {
        let (loss, gradient) = value_and_grad(
            |network| -(network.logits(&points).log_softmax(-1) * &labels).sum_axis(-1).mean(),
            &network,
        )?;
        velocity = velocity.zip_map(&gradient, |velocity, slope| 0.9 * velocity - 0.2 * slope)?;
        network = network.zip_map(&velocity, |weight, velocity| weight + velocity)?;
        if step % 50 == 0 {
            println!("step {step:3}: cross-entropy {loss:.4}");
        }
    }

    // The same function runs on plain floats.
    let scores = network.logits(&points);
    let accuracy = (&scores * &labels).sum_axis(-1).greater_equal(scores.max_axis(-1)).mean();
    println!("accuracy {:.1}%", 100.0 * accuracy);
    assert!(accuracy > 0.98);
    Ok(())
}
