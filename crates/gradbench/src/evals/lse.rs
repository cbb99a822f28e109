//! ln Σ exp x, shifted by the largest entry.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::ArcArray1;
use serde::Deserialize;
use serde_json::Value;

use super::{Track, loops};
use crate::input::parse;
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
}

pub fn primal<S: Scalar>(x: &[S]) -> S {
    let top = x[1..].iter().fold(x[0], |top, &x| top.max(x));
    x.iter().map(|&x| (x - top).exp()).sum::<S>().ln() + top
}

fn on_tensors<S: Scalar>(x: &Tensor<S>) -> S {
    let top = x.max();
    (x - top).exp().sum().ln() + top
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let Input { x } = parse(input)?;
    ensure!(!x.is_empty(), "`x` is empty");
    match (function, track) {
        ("primal", _) => timer.output(|| Ok(primal(&x))),
        ("gradient", Track::Plain) => Ok(loops::gradient(timer, &x, primal)?.into()),
        ("gradient", Track::Tuned) => {
            let x = Tensor::<f64>::constant(ArcArray1::from(x));
            Ok(timer.repeat(|| Ok(grad(on_tensors, &x)?))?.to_scalars().into())
        }
        _ => Err(super::unknown(function)),
    }
}
