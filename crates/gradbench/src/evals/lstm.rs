//! The loss of a stacked LSTM with elementwise weights.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use ndarray::ArcArray2;
use serde::Deserialize;
use serde_json::Value;

use super::{Track, loops};
use crate::input::{check_shape, entries, matrix, parse, rows};
use crate::timer::Timer;

#[derive(Deserialize)]
struct Input {
    #[serde(deserialize_with = "matrix")]
    main_params: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    extra_params: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    state: ArcArray2<f64>,
    #[serde(deserialize_with = "matrix")]
    sequence: ArcArray2<f64>,
}

/// Advances one layer of one channel, whose weights and then biases `parameter` gives, and returns h.
#[inline]
fn cell<S: Scalar>(x: S, h: &mut S, z: &mut S, parameter: impl Fn(usize) -> S) -> S {
    let gate = |index: usize, input: S| input * parameter(index) + parameter(4 + index);
    *z = *z * gate(0, x).sigmoid() + gate(1, *h).sigmoid() * gate(3, *h).tanh();
    *h = gate(2, x).sigmoid() * z.tanh();
    *h
}

/// `parameters` holds the main ones and then the extra ones.
fn primal<S: Scalar>(parameters: &[S], Input { main_params, state, sequence, .. }: &Input) -> S {
    let (b, (main, extra)) = (sequence.ncols(), parameters.split_at(main_params.len()));
    let mut state: Vec<S> = state.iter().map(|&entry| S::from(entry)).collect();
    let (mut x, mut total) = (vec![S::from(0.0); b], S::from(0.0));
    for (symbol, next) in rows(sequence).zip(rows(sequence).skip(1)) {
        (0..b).for_each(|i| x[i] = symbol[i] * extra[i]);
        for (layer, state) in main.chunks(8 * b).zip(state.chunks_mut(2 * b)) {
            let (h, z) = state.split_at_mut(b);
            (0..b).for_each(|i| x[i] = cell(x[i], &mut h[i], &mut z[i], |index| layer[index * b + i]));
        }
        (0..b).for_each(|i| x[i] = x[i] * extra[b + i] + extra[2 * b + i]);
        let normaliser = (2.0 + x.iter().map(|y| y.exp()).sum::<S>()).ln();
        total += x.iter().zip(next).map(|(&y, &bit)| bit * (normaliser - y)).sum::<S>();
    }
    total / ((sequence.nrows() - 1) * b) as f64
}

pub fn evaluate(function: &str, input: &Value, _: Track, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    let (layers, (c, b)) = (input.state.nrows() / 2, input.sequence.dim());
    ensure!(c >= 2 && b > 0, "`sequence` needs at least two rows and one column");
    check_shape("state", input.state.shape(), &[2 * layers, b])?;
    check_shape("main_params", input.main_params.shape(), &[2 * layers, 4 * b])?;
    check_shape("extra_params", input.extra_params.shape(), &[3, b])?;
    let parameters = [entries(&input.main_params), entries(&input.extra_params)].concat();
    match function {
        "objective" => timer.output(|| Ok(primal(&parameters, &input))),
        "jacobian" => Ok(loops::gradient(timer, &parameters, |x| primal(x, &input))?.into()),
        _ => Err(super::unknown(function)),
    }
}
