//! Trains a small network to tell three spirals apart, with `OneHot` labels and momentum.

use std::f64::consts::TAU;

use dualtape::Error;
use dualtape::ndarray::{Array1, Array2};
use dualtape::prelude::*;

const CLASSES: usize = 3;
const POINTS: usize = 150;
const HIDDEN: usize = 24;

/// The points, with a third coordinate of 1 that stands in for a bias, and their classes.
fn spirals() -> (Array2<f64>, Array1<usize>) {
    let classes = Array1::from_shape_fn(POINTS, |point| point % CLASSES);
    let points = Array2::from_shape_fn((POINTS, 3), |(point, axis)| {
        let radius = 0.3 + 2.0 * point as f64 / POINTS as f64;
        let angle = 1.5 * radius + TAU * classes[point] as f64 / CLASSES as f64;
        [radius * angle.cos(), radius * angle.sin(), 1.0][axis]
    });
    (points, classes)
}

fn logits<S: Scalar>(points: &Array2<f64>, first: &Tensor<S>, second: &Tensor<S>) -> Tensor<S> {
    Tensor::constant(points).matmul(first).tanh().matmul(second)
}

fn main() -> Result<(), Error> {
    let (points, classes) = spirals();
    let labels = OneHot::new(CLASSES).encode(&classes, 1.0, 0.0)?;

    let scattered = |shape| Array2::from_shape_fn(shape, |(i, j)| (((3 + i) * (7 + j)) as f64).sin());
    let mut weights = (scattered((3, HIDDEN)), scattered((HIDDEN, CLASSES)) * 0.1);
    let mut velocity = (&weights.0 * 0.0, &weights.1 * 0.0);
    for step in 0..=300 {
        let (loss, gradient) = value_and_grad(
            |(first, second)| -(logits(&points, first, second).log_softmax(-1) * &labels).sum_axis(-1).mean(),
            &weights,
        )?;
        velocity = (velocity.0 * 0.9 - gradient.0 * 0.2, velocity.1 * 0.9 - gradient.1 * 0.2);
        weights = (weights.0 + &velocity.0, weights.1 + &velocity.1);
        if step % 50 == 0 {
            println!("step {step:3}: cross-entropy {loss:.4}");
        }
    }

    // The same function runs on plain floats.
    let scores = logits::<f64>(&points, &Tensor::constant(weights.0), &Tensor::constant(weights.1));
    let accuracy = (&scores * &labels).sum_axis(-1).greater_equal(scores.max_axis(-1)).mean();
    println!("accuracy {:.1}%", 100.0 * accuracy);
    assert!(accuracy > 0.98);
    Ok(())
}
