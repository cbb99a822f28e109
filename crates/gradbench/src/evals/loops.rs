//! Compiles a whole function of scalar loops, and times its derivative.

use anyhow::Result;
use dualtape::prelude::*;
use dualtape::{Compiled, Error, Traced};

use crate::timer::Timer;

/// Another point than `x`, so that no timed run is the one that was traced.
pub fn elsewhere(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| 0.75 * x + 0.125).collect()
}

/// Times `build` and a first `call` at another point as the compilation, and then the calls at `x`.
pub fn time<'f, T>(
    timer: &mut Timer,
    x: &[f64],
    build: impl FnOnce(&[f64]) -> Result<Compiled<'f>, Error>,
    call: impl Fn(&mut Compiled<'f>, &[f64]) -> Result<T>,
) -> Result<T> {
    let traced = elsewhere(x);
    let mut f = timer.compile(|| {
        let mut f = build(&traced)?;
        call(&mut f, &traced)?;
        Ok(f)
    })?;
    let result = timer.repeat(|| call(&mut f, x))?;
    timer.explain(f.report());
    Ok(result)
}

pub fn gradient_at(f: &mut Compiled, x: &[f64]) -> Result<Vec<f64>> {
    let mut gradient = vec![0.0; x.len()];
    f.grad_into(x, &mut gradient)?;
    Ok(gradient)
}

/// [`time`] for the gradient of a function that captures its data.
pub fn gradient(
    timer: &mut Timer,
    x: &[f64],
    f: impl Fn(&[Traced]) -> Traced + Send + Sync,
) -> Result<Vec<f64>> {
    time(timer, x, |x| compile(f, x), gradient_at)
}
