//! ln Σ exp x, as one tensor operation.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::ArcArray1;
use serde::Deserialize;
use serde_json::Value;

use crate::input::parse;
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
}

pub fn plain(x: &[f64]) -> f64 {
    let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    top + x.iter().map(|x| (x - top).exp()).sum::<f64>().ln()
}

pub fn evaluate(function: &str, input: &Value, timer: &mut Timer) -> Result<Value> {
    let Input { x } = parse(input)?;
    ensure!(!x.is_empty(), "`x` is empty");
    match function {
        "primal" => timer.output(|| Ok(plain(&x))),
        "gradient" => {
            let x = Tensor::<f64>::constant(ArcArray1::from(x));
            Ok(timer.repeat(|| Ok(grad(|x| x.logsumexp(), &x)?))?.to_scalars().into())
        }
        _ => Err(super::unknown(function)),
    }
}
