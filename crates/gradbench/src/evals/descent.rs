//! The gradient descent that particle and saddle share, and the two modes that it can differentiate in.

use dualtape::prelude::*;
use dualtape::{Compiled, Error};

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

    /// The same from compiled code.
    fn compiled<const N: usize>(f: &mut Compiled, x: [f64; N]) -> Result<(f64, [f64; N]), Error>;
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

    fn compiled<const N: usize>(f: &mut Compiled, x: [f64; N]) -> Result<(f64, [f64; N]), Error> {
        let (mut value, mut gradient) = ([0.0], [0.0; N]);
        for input in 0..N {
            let onehot: [f64; N] = std::array::from_fn(|index| f64::from(index == input));
            f.jvp_into(&x, &onehot, &mut value, &mut gradient[input..=input])?;
        }
        Ok((value[0], gradient))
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

    fn compiled<const N: usize>(f: &mut Compiled, x: [f64; N]) -> Result<(f64, [f64; N]), Error> {
        let mut gradient = [0.0; N];
        Ok((f.grad_into(&x, &mut gradient)?, gradient))
    }
}

fn is_negligible<S: Scalar>(entries: impl Iterator<Item = S>) -> bool {
    entries.fold(S::from(0.0), |sum, entry| sum + entry.stop_gradient().powi(2)).sqrt() <= TOLERANCE
}

/// Descends from `x` with an adaptive step. The result can be differentiated through every step.
pub fn argmin<M: Mode, S: Scalar, const N: usize>(
    f: &impl Objective<S, N>,
    x: [S; N],
) -> Result<[S; N], Error> {
    descend(
        #[inline(always)]
        |x| M::gradient(f, x),
        x,
    )
}

/// The same, given the value and the gradient at any point.
pub fn descend<S: Scalar, const N: usize>(
    mut at: impl FnMut([S; N]) -> Result<(S, [S; N]), Error>,
    mut x: [S; N],
) -> Result<[S; N], Error> {
    let (mut value, mut gradient) = at(x)?;
    let (mut rate, mut successes) = (1e-5, 0);
    while !is_negligible(gradient.into_iter()) {
        if successes == 10 {
            (rate, successes) = (2.0 * rate, 0);
        }
        let mut next = x;
        for i in 0..N {
            next[i] -= gradient[i] * rate;
        }
        if is_negligible((0..N).map(|i| x[i].stop_gradient() - next[i].stop_gradient())) {
            break;
        }
        let (next_value, next_gradient) = at(next)?;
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
