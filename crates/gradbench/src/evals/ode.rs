//! Runge-Kutta steps of y'ᵢ = xᵢ yᵢ₋₁. The tuned track takes them on tensors.

use anyhow::{Result, ensure};
use dualtape::Compiled;
use dualtape::prelude::*;
use ndarray::{Array1, s};
use serde::Deserialize;
use serde_json::Value;

use super::{Track, loops};
use crate::input::{check_size, parse};
use crate::timer::Timer;

/// Blocks of this many unknowns keep a step's vectors in the first-level cache.
const BLOCK: usize = 2048;

#[derive(Deserialize)]
struct Input {
    x: Vec<f64>,
    s: u32,
}

/// Takes a block of unknowns through every step. `edges` holds the unknown before the block, at each stage of
/// each step, and is left holding the block's last.
fn solve_block<S: Scalar>(x: &Tensor<S>, edges: &mut [[S; 4]]) -> Tensor<S> {
    // The step size is multiplied into the rates once: k3 is h times a slope, and the others are h/2 times one.
    let (half, whole) = (x / edges.len() as f64, x * (2.0 / edges.len() as f64));
    let stage = |y: Tensor<S>, rates: &Tensor<S>, edge: &mut S| {
        y.padded(&[(1, -1)], std::mem::replace(edge, y.at(&[y.len() - 1]))) * rates
    };
    edges.iter_mut().fold(Tensor::zeros(x.shape()), |y, edges| {
        let k1 = stage(y.clone(), &half, &mut edges[0]);
        let k2 = stage(&y + &k1, &half, &mut edges[1]);
        let k3 = stage(&y + &k2, &whole, &mut edges[2]);
        let sum = k2 * 2.0 + k1 + &k3;
        (sum + stage(k3 + &y, &half, &mut edges[3])) * (1.0 / 3.0) + y
    })
}

fn last_unknown<S: Scalar>(x: &Tensor<S>, steps: u32, block: usize) -> S {
    let (mut edges, mut last) = (vec![[S::from(1.0); 4]; steps as usize], S::from(0.0));
    for start in (0..x.len()).step_by(block) {
        let y = solve_block(&x.slice(s![start..x.len().min(start + block)]), &mut edges);
        last = y.at(&[y.len() - 1]);
    }
    last
}

fn slope<S: Scalar>(x: &[S], y: &[S], k: &mut [S]) {
    k[0] = x[0];
    for ((k, &x), &y) in k[1..].iter_mut().zip(&x[1..]).zip(y) {
        *k = x * y;
    }
}

fn primal<S: Scalar>(x: &[S], steps: u32) -> Vec<S> {
    let (n, h) = (x.len(), 2.0 / f64::from(steps));
    let [mut y, mut ahead, mut k1, mut k2, mut k3, mut k4] = std::array::from_fn(|_| vec![S::from(0.0); n]);
    for _ in 0..steps {
        slope(x, &y, &mut k1);
        (0..n).for_each(|i| ahead[i] = y[i] + h * k1[i] / 2.0);
        slope(x, &ahead, &mut k2);
        (0..n).for_each(|i| ahead[i] = y[i] + h * k2[i] / 2.0);
        slope(x, &ahead, &mut k3);
        (0..n).for_each(|i| ahead[i] = y[i] + h * k3[i]);
        slope(x, &ahead, &mut k4);
        (0..n).for_each(|i| y[i] += h * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]) / 6.0);
    }
    y
}

/// Seeds the last of all the outputs, so that compiling cannot drop the unknowns that do not reach it.
fn last_row(f: &mut Compiled, x: &[f64]) -> Result<Vec<f64>> {
    let [mut seed, mut y, mut gradient] = std::array::from_fn(|_| vec![0.0; x.len()]);
    seed[x.len() - 1] = 1.0;
    f.vjp_into(x, &seed, &mut y, &mut gradient)?;
    Ok(gradient)
}

pub fn evaluate(function: &str, input: &Value, track: Track, timer: &mut Timer) -> Result<Value> {
    let Input { x, s } = parse(input)?;
    ensure!(!x.is_empty(), "`x` is empty");
    check_size("s", s as usize, 1, 512)?;
    match (function, track) {
        ("primal", _) => timer.output(|| Ok(primal(&x, s))),
        ("gradient", Track::Plain) => {
            Ok(loops::time(timer, &x, |x| compile(|x| primal(x, s), x), last_row)?.into())
        }
        ("gradient", Track::Tuned) => {
            let x = Array1::from(x);
            Ok(timer.repeat(|| Ok(grad(|x| last_unknown(x, s, BLOCK), &x)?))?.to_vec().into())
        }
        _ => Err(super::unknown(function)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last unknown is a constant times the product of the rates. At `BLOCK` unknowns it leaves the floats.
    #[test]
    fn the_gradient_passes_from_block_to_block() -> Result<()> {
        let rates: Vec<f64> = (1..=20).map(|index| f64::from(index) / 2.0).collect();
        let last = primal(&rates, 9)[19];
        assert!(last > 0.1, "{last}");
        let gradient = grad(|x| last_unknown(x, 9, 6), &Array1::from(rates.clone()))?;
        for (slope, rate) in gradient.iter().zip(rates) {
            assert!((slope * rate / last - 1.0).abs() < 1e-12, "{slope} at the rate {rate}");
        }
        Ok(())
    }
}
