//! The loss of a stacked LSTM with elementwise weights, as a compiled recurrence between tensor operations.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use dualtape::{Error, Scan, Traced};
use ndarray::{ArcArray2, Array2, Array3, NewAxis, s};
use serde::Deserialize;
use serde_json::Value;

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

/// Compiles on ones, so that the code holds nothing of the input but its number of layers.
fn compile_layers(layers: usize) -> Result<Scan> {
    let step = |state: &mut [Traced], parameters: &[Traced], input: &[Traced]| {
        let mut x = input[0];
        for ([h, z], layer) in state.as_chunks_mut().0.iter_mut().zip(parameters.chunks(8)) {
            x = cell(x, h, z, |index| layer[index]);
        }
    };
    let scan = compile_scan(step, [2 * layers, 8 * layers, 1])?;
    let (state, parameters) = (Array2::<f64>::ones([2 * layers, 1]), Array2::<f64>::ones([8 * layers, 1]));
    grad(|inputs| Ok(scan.eval(&state, &parameters, inputs)?.sum()), &Array3::<f64>::ones([1, 1, 1]))?;
    Ok(scan)
}

fn loss<S: Scalar>(layers: &Scan, (main, extra): &(Tensor<S>, Tensor<S>), input: &Input) -> Result<S, Error> {
    let (steps, b) = (input.sequence.nrows() - 1, input.sequence.ncols());
    let [scale_in, scale_out, bias] = [0, 1, 2].map(|row| extra.slice(s![row, ..]));
    let x = scale_in * input.sequence.slice(s![..steps, NewAxis, ..]);
    let states = layers.eval(&input.state, main.reshape(&[main.len() / b, b]), x)?;
    let y = states.slice(s![.., -2, ..]) * scale_out + bias;
    let normalisers = (y.exp().sum_axis(1) + 2.0).ln().reshape(&[steps, 1]);
    Ok(((normalisers - y) * input.sequence.slice(s![1.., ..])).mean())
}

fn plain(Input { main_params, extra_params, state, sequence }: &Input) -> f64 {
    let (b, extra) = (sequence.ncols(), entries(extra_params));
    let (mut state, mut x, mut total) = (entries(state).to_vec(), vec![0.0; b], 0.0);
    for (symbol, next) in rows(sequence).zip(rows(sequence).skip(1)) {
        (0..b).for_each(|i| x[i] = symbol[i] * extra[i]);
        for (layer, state) in entries(main_params).chunks(8 * b).zip(state.chunks_mut(2 * b)) {
            let (h, z) = state.split_at_mut(b);
            (0..b).for_each(|i| x[i] = cell(x[i], &mut h[i], &mut z[i], |index| layer[index * b + i]));
        }
        (0..b).for_each(|i| x[i] = x[i] * extra[b + i] + extra[2 * b + i]);
        let normaliser = (2.0 + x.iter().map(|y| y.exp()).sum::<f64>()).ln();
        total += x.iter().zip(next).map(|(y, bit)| bit * (normaliser - y)).sum::<f64>();
    }
    total / ((sequence.nrows() - 1) * b) as f64
}

pub fn evaluate(function: &str, input: &Value, timer: &mut Timer) -> Result<Value> {
    let input: Input = parse(input)?;
    let (layers, (c, b)) = (input.state.nrows() / 2, input.sequence.dim());
    ensure!(c >= 2 && b > 0, "`sequence` needs at least two rows and one column");
    check_shape("state", input.state.shape(), &[2 * layers, b])?;
    check_shape("main_params", input.main_params.shape(), &[2 * layers, 4 * b])?;
    check_shape("extra_params", input.extra_params.shape(), &[3, b])?;
    match function {
        "objective" => timer.output(|| Ok(plain(&input))),
        "jacobian" => {
            let (scan, at) =
                (timer.compile(|| compile_layers(layers))?, (&input.main_params, &input.extra_params));
            let (main, extra) = timer.repeat(|| Ok(grad(|at| loss(&scan, at, &input), &at)?))?;
            Ok(main.into_iter().chain(extra).collect())
        }
        _ => Err(super::unknown(function)),
    }
}
