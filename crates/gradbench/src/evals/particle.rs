//! Steers a charged particle to the origin: a derivative through a loop of derivatives.

use std::marker::PhantomData;

use anyhow::Result;
use dualtape::Error;
use dualtape::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::Track;
use super::descent::{Forward, Mode, Objective, Reverse, argmin};
use crate::input::parse;
use crate::timer::Timer;

const TIME_STEP: f64 = 0.1;
/// A particle that is still in the air after this many steps has escaped.
const MOST_STEPS: usize = 1_000_000;

#[derive(Deserialize)]
struct Input {
    w: f64,
}

/// The potential of two charges, the first of which `w` moves.
struct Potential<S> {
    w: S,
}

impl<S: Scalar> Objective<S, 2> for Potential<S> {
    #[inline(always)]
    fn at<T: Scalar>(&self, p: &[T], lift: impl Fn(S) -> T) -> Result<T, Error> {
        let (across, upper, lower) = ((p[0] - 10.0).powi(2), p[1] - lift(10.0 - self.w), p[1]);
        Ok((across + upper.powi(2)).sqrt().recip() + (across + lower.powi(2)).sqrt().recip())
    }
}

/// The squared distance from the origin to where the particle lands, with forces taken in mode `M`.
struct Miss<M>(PhantomData<M>);

impl<M: Mode> Objective<f64, 1> for Miss<M> {
    fn at<T: Scalar>(&self, w: &[T], _: impl Fn(f64) -> T) -> Result<T, Error> {
        let w = w[0];
        let (mut p, mut v) = ([0.0, 8.0].map(T::from), [0.75, 0.0].map(T::from));
        for _ in 0..MOST_STEPS {
            let next = [p[0] + v[0] * TIME_STEP, p[1] + v[1] * TIME_STEP];
            if next[1] <= 0.0 {
                return Ok((p[0] - v[0] * p[1] / v[1]).powi(2));
            }
            let (_, slope) = M::gradient(&Potential { w }, p)?;
            (p, v) = (next, [v[0] - slope[0] * TIME_STEP, v[1] - slope[1] * TIME_STEP]);
        }
        Err(Error::user(format!("the particle does not land for w = {w}")))
    }
}

fn steer<Outer: Mode, Inner: Mode>(w: f64) -> Result<f64> {
    Ok(argmin::<Outer, _, 1>(&Miss::<Inner>(PhantomData), [w])?[0])
}

pub fn evaluate(function: &str, input: &Value, _: Track, timer: &mut Timer) -> Result<Value> {
    let Input { w } = parse(input)?;
    let steer = match function {
        "ff" => steer::<Forward, Forward>,
        "fr" => steer::<Forward, Reverse>,
        "rf" => steer::<Reverse, Forward>,
        "rr" => steer::<Reverse, Reverse>,
        _ => return Err(super::unknown(function)),
    };
    timer.output(|| steer(w))
}
