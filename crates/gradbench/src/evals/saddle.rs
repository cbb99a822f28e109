//! Finds a saddle point: a derivative through a whole inner descent.

use std::marker::PhantomData;

use anyhow::Result;
use dualtape::Error;
use dualtape::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::descent::{Forward, Mode, Objective, Reverse, argmin, descend};
use super::{Track, loops};
use crate::input::parse;
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    start: [f64; 2],
}

#[inline(always)]
fn payoff<S: Scalar>(x: &[S], y: &[S]) -> S {
    (x[0].powi(2) + x[1].powi(2)) - (y[0].powi(2) + y[1].powi(2))
}

/// What the maximising player loses against `x`.
struct Loss<S> {
    x: [S; 2],
}

impl<S: Scalar> Objective<S, 2> for Loss<S> {
    #[inline(always)]
    fn at<T: Scalar>(&self, y: &[T], lift: impl Fn(S) -> T) -> Result<T, Error> {
        Ok(-payoff(&[lift(self.x[0]), lift(self.x[1])], y))
    }
}

/// The payoff after the best response, which is found in mode `M`.
#[inline(always)]
fn answered<M: Mode, T: Scalar>(x: &[T], start: [T; 2]) -> Result<T, Error> {
    Ok(payoff(x, &argmin::<M, _, 2>(&Loss { x: [x[0], x[1]] }, start)?))
}

struct Answered<M> {
    start: [f64; 2],
    mode: PhantomData<M>,
}

impl<M: Mode> Objective<f64, 2> for Answered<M> {
    fn at<T: Scalar>(&self, x: &[T], lift: impl Fn(f64) -> T) -> Result<T, Error> {
        answered::<M, T>(x, self.start.map(lift))
    }
}

fn saddle<Outer: Mode, Inner: Mode>(start: [f64; 2], track: Track, timer: &mut Timer) -> Result<Value> {
    let with_response = |x: [f64; 2]| Ok([x, argmin::<Outer, _, 2>(&Loss { x }, start)?].concat());
    let outer = Answered::<Inner> { start, mode: PhantomData };
    Ok(match track {
        Track::Plain => timer.repeat(|| with_response(argmin::<Outer, _, 2>(&outer, start)?))?,
        // The inner descent starts from parameters, so that the code takes all its steps on every call.
        Track::Tuned => loops::time(
            timer,
            &start,
            |x| compile_with(|x, start| answered::<Inner, _>(x, [start[0], start[1]]), x, x),
            |f, start| {
                f.set_parameters(start)?;
                with_response(descend(|x| Outer::compiled(f, x), [start[0], start[1]])?)
            },
        )?,
    }
    .into())
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let Input { start } = parse(input)?;
    let saddle = match function {
        "ff" => saddle::<Forward, Forward>,
        "fr" => saddle::<Forward, Reverse>,
        "rf" => saddle::<Reverse, Forward>,
        "rr" => saddle::<Reverse, Reverse>,
        _ => return Err(super::unknown(function)),
    };
    saddle(start, track, timer)
}
