//! Steers a charged particle to the origin: a derivative through a loop of derivatives.

use std::marker::PhantomData;

use anyhow::Result;
use dualtape::prelude::*;
use dualtape::{Error, Traced};
use serde::Deserialize;
use serde_json::Value;

use super::descent::{Forward, Mode, Objective, Reverse, argmin, descend};
use super::{Track, loops};
use crate::input::parse;
use crate::timer::Timer;

const TIME_STEP: f64 = 0.1;
/// A particle that is still in the air after this many steps has escaped.
const MOST_STEPS: usize = 1_000_000;
/// The steps between two tests for a landing in compiled code.
const GLIDE: usize = 16;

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

/// The position and the velocity.
type State<T> = [T; 4];

fn launch<T: Scalar>() -> State<T> {
    [0.0, 8.0, 0.75, 0.0].map(T::from)
}

/// The height after one more step.
#[inline(always)]
fn ahead<T: Scalar>([_, height, _, climb]: State<T>) -> T {
    height + climb * TIME_STEP
}

#[inline(always)]
fn step<M: Mode, T: Scalar>(state: State<T>, w: T) -> Result<State<T>, Error> {
    let ([p0, p1, v0, v1], (_, slope)) = (state, M::gradient(&Potential { w }, [state[0], state[1]])?);
    Ok([p0 + v0 * TIME_STEP, p1 + v1 * TIME_STEP, v0 - slope[0] * TIME_STEP, v1 - slope[1] * TIME_STEP])
}

/// The squared distance from the origin to where the particle lands, if `advance` takes it there.
#[inline(always)]
fn miss<T: Scalar>(mut advance: impl FnMut(State<T>) -> Result<State<T>, Error>) -> Result<T, Error> {
    let mut state = launch::<T>();
    for _ in 0..MOST_STEPS {
        if ahead(state) <= 0.0 {
            let [p0, p1, v0, v1] = state;
            return Ok((p0 - v0 * p1 / v1).powi(2));
        }
        state = advance(state)?;
    }
    Err(Error::user("the particle does not land"))
}

/// The miss as a function of `w`, with forces taken in mode `M`.
struct Miss<M>(PhantomData<M>);

impl<M: Mode> Objective<f64, 1> for Miss<M> {
    fn at<T: Scalar>(&self, w: &[T], _: impl Fn(f64) -> T) -> Result<T, Error> {
        miss(
            #[inline(always)]
            |state| step::<M, T>(state, w[0]),
        )
    }
}

/// Takes many steps without a branch, and leaves a particle that has landed where it is. So the flights of
/// different lengths share a few variants of the compiled code.
fn glide<M: Mode>(state: State<Traced>, w: Traced) -> Result<State<Traced>, Error> {
    (0..GLIDE).try_fold(state, |state, _| {
        let (has_landed, next) = (ahead(state).less_equal(0.0), step::<M, _>(state, w)?);
        Ok(std::array::from_fn(|index| select(has_landed, state[index], next[index])))
    })
}

fn steer<Outer: Mode, Inner: Mode>(w: f64, track: Track, timer: &mut Timer) -> Result<Value> {
    Ok(match track {
        Track::Plain => timer.repeat(|| Ok(argmin::<Outer, _, 1>(&Miss::<Inner>(PhantomData), [w])?[0]))?,
        Track::Tuned => loops::time(
            timer,
            &[w],
            |w| compile(|w| miss(|state| glide::<Inner>(state, w[0])), w),
            |f, w| Ok(descend(|w| Outer::compiled(f, w), [w[0]])?[0]),
        )?,
    }
    .into())
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let Input { w } = parse(input)?;
    let steer = match function {
        "ff" => steer::<Forward, Forward>,
        "fr" => steer::<Forward, Reverse>,
        "rf" => steer::<Reverse, Forward>,
        "rr" => steer::<Reverse, Reverse>,
        _ => return Err(super::unknown(function)),
    };
    steer(w, track, timer)
}
