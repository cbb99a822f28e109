//! The suite's functions, one module each, written on dualtape's public API.

mod ba;
mod descent;
mod det;
mod gmm;
mod hello;
mod ht;
mod kmeans;
mod llsq;
mod loops;
mod lse;
mod lstm;
mod ode;
mod particle;
mod saddle;

use std::str::FromStr;

use anyhow::{Error, Result, anyhow, bail};
use serde_json::Value;

use crate::timer::Timer;

/// How the derivatives are written.
#[derive(Clone, Copy, Debug, Default)]
pub enum Track {
    /// As scalar loops that follow the suite's C++.
    Plain,
    /// With whatever part of the library is fastest.
    #[default]
    Tuned,
}

impl Track {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Tuned => "tuned",
        }
    }
}

impl FromStr for Track {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let tracks = [Self::Plain, Self::Tuned];
        tracks.into_iter().find(|track| track.name() == text).ok_or("a track is `plain` or `tuned`")
    }
}

/// Runs the named function on an input, and returns its output.
pub type Eval = fn(&str, &Value, Track, &mut Timer) -> Result<Value>;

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
