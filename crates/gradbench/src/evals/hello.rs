//! The smoke test: x² and its derivative.

use anyhow::Result;
use dualtape::prelude::*;
use serde_json::Value;

use super::Track;
use crate::input::parse;
use crate::timer::Timer;

fn square<S: Scalar>(x: S) -> S {
    x * x
}

pub fn evaluate(function: &str, input: &Value, _: Track, timer: &mut Timer) -> Result<Value> {
    let x: f64 = parse(input)?;
    match function {
        "square" => timer.output(|| Ok(square(x))),
        "double" => timer.output(|| Ok(derivative(square, x)?)),
        _ => Err(super::unknown(function)),
    }
}
