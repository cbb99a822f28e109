//! The suite's functions, one module each, written on dualtape's public API.

mod ba;
mod descent;
mod det;
mod gmm;
mod hello;
mod ht;
mod kmeans;
mod llsq;
mod lse;
mod lstm;
mod ode;
mod particle;
mod saddle;

use anyhow::{Error, Result, anyhow, bail};
use serde_json::Value;

use crate::timer::Timer;

/// Runs the named function on an input, and returns its output.
pub type Eval = fn(&str, &Value, &mut Timer) -> Result<Value>;

pub fn find(module: &str) -> Result<Eval> {
    Ok(match module {
        "ba" => ba::evaluate,
        "det" => det::evaluate,
        "gmm" => gmm::evaluate,
        "hello" => hello::evaluate,
        "ht" => ht::evaluate,
        "kmeans" => kmeans::evaluate,
        "llsq" => llsq::evaluate,
        "lse" => lse::evaluate,
        "lstm" => lstm::evaluate,
        "ode" => ode::evaluate,
        "particle" => particle::evaluate,
        "saddle" => saddle::evaluate,
        _ => bail!("unknown module `{module}`"),
    })
}

fn unknown(function: &str) -> Error {
    anyhow!("unknown function `{function}`")
}
