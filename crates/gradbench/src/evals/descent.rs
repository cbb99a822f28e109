//! The gradient descent that particle and saddle share, and the two modes that it can differentiate in.

use dualtape::Error;
use dualtape::prelude::*;

const TOLERANCE: f64 = 1e-5;

/// A function of `N` numbers that may hold variables of an enclosing derivative, of type `S`.
pub trait Objective<S: Scalar, const N: usize> {
    /// Its value on any number type that `S` can be lifted to.
    fn at<T: Scalar>(&self, x: &[T], lift: impl Fn(S) -> T) -> Result<T, Error>;
}

/// A way to take a value and its gradient.
pub trait Mode {
    fn gradient<S: Scalar, const N: usize>(f: &impl Objective<S, N>, x: [S; N])
    -> Result<(S, [S; N]), Error>;
}

pub struct Forward;
pub struct Reverse;

impl Mode for Forward {
    #[inline(always)]
    fn gradient<S: Scalar, const N: usize>(
        f: &impl Objective<S, N>,
        x: [S; N],
    ) -> Result<(S, [S; N]), Error> {
        value_and_gradfwd(
            #[inline(always)]
            |x| f.at(x, Dual::lift),
            &x,
        )
    }
}

impl Mode for Reverse {
    #[inline]
    fn gradient<S: Scalar, const N: usize>(
        f: &impl Objective<S, N>,
        x: [S; N],
    ) -> Result<(S, [S; N]), Error> {
        value_and_grad(|x| f.at(x, Var::lift), &x)
    }
}

fn is_negligible(entries: impl Iterator<Item = f64>) -> bool {
    entries.map(|entry| entry * entry).sum::<f64>().sqrt() <= TOLERANCE
}

/// Descends from `x` with an adaptive step. The result can be differentiated through every step.
pub fn argmin<M: Mode, S: Scalar, const N: usize>(
    f: &impl Objective<S, N>,
    mut x: [S; N],
) -> Result<[S; N], Error> {
    let (mut value, mut gradient) = M::gradient(f, x)?;
    let (mut rate, mut successes) = (1e-5, 0);
    while !is_negligible(gradient.iter().map(|slope| slope.value())) {
        if successes == 10 {
            (rate, successes) = (2.0 * rate, 0);
        }
        let mut next = x;
        for i in 0..N {
            next[i] -= gradient[i] * rate;
        }
        if is_negligible((0..N).map(|i| x[i].value() - next[i].value())) {
            break;
        }
        let (next_value, next_gradient) = M::gradient(f, next)?;
        if next_value < value {
            (x, value, gradient, successes) = (next, next_value, next_gradient, successes + 1);
        } else if next.iter().all(|entry| entry.is_finite()) {
            (rate, successes) = (rate / 2.0, 0);
        } else {
            return Err(Error::user("the descent met a step that is not finite"));
        }
    }
    Ok(x)
}
