//! The workloads as a user of dualtape writes them.

use dualtape::prelude::*;
use ndarray::array;

use crate::{Contender, contender, data, squares};

type Variable = Tensor<Var<f64>>;

pub fn softmax_regression() -> Contender {
    let data::Regression { weights, features, labels } = data::regression();
    let loss = move |weights: &Variable| {
        -(Tensor::constant(&features).matmul(weights).log_softmax(-1) * &labels).sum() / labels.nrows() as f64
    };
    contender(move || grad(&loss, &weights).unwrap(), |gradient| squares(&gradient))
}

pub fn network() -> Contender {
    let data::Network { layers: [first, second, third], inputs, targets } = data::network();
    let layers = (first, second, third);
    let gradient = move || {
        grad(
            |((w1, b1), (w2, b2), (w3, b3))| {
                let hidden = ((Tensor::constant(&inputs).matmul(w1) + b1).tanh().matmul(w2) + b2).tanh();
                (hidden.matmul(w3) + b3 - &targets).powi(2).mean()
            },
            &layers,
        )
        .unwrap()
    };
    contender(gradient, |(a, b, c)| {
        [a, b, c].iter().map(|(weights, bias)| squares(weights) + squares(bias)).sum()
    })
}

pub fn gaussian_process() -> Contender {
    let data::Process { logs, distances, identity, observed } = data::process();
    let loss = move |logs: &[Var<f64>]| {
        let (rate, signal, jitter) = (logs[0].exp(), logs[1].exp(), logs[2].exp());
        let [distances, identity] = [&distances, &identity].map(Variable::constant);
        let covariance = (distances * -rate).exp() * signal + identity * jitter;
        let lower = covariance.cholesky()?;
        let whitened = lower.solve_lower(&observed)?;
        Ok(0.5 * whitened.dot(&whitened) + lower.diag_part().ln().sum())
    };
    contender(move || grad(&loss, &logs).unwrap(), |gradient| squares(&gradient))
}

pub fn logsumexp() -> Contender {
    let x = data::logits();
    contender(move || grad(|x| x.logsumexp(), &x).unwrap(), |gradient| squares(&gradient))
}

/// With a tensor as the input, neither it nor the gradient is copied.
pub fn logsumexp_of_tensor() -> Contender {
    let x = Tensor::<f64>::constant(data::logits());
    contender(move || grad(|x| x.logsumexp(), &x).unwrap(), |gradient| gradient.powi(2).sum())
}

pub fn layer_jacobian() -> Contender {
    let data::Layer { x, weights, bias } = data::layer();
    let work = move || jacobian(|x| (Tensor::constant(&weights).matmul(x) + &bias).tanh(), &x).unwrap();
    contender(work, |jacobian| squares(&jacobian))
}

/// The operations in each chain of [`small_operations`].
pub const CHAIN: usize = 200;

/// Gradients of chains of one operation on a 2 x 2 tensor. `p` is a variable too.
pub fn small_operations() -> Vec<(&'static str, Contender)> {
    let chain = |step: fn(&Variable, &Variable) -> Variable| {
        let p = array![[0.96, 0.28], [-0.28, 0.96]];
        let work = move || grad(|p| (0..CHAIN).fold(p.clone(), |x, _| step(&x, p)).sum(), &p).unwrap();
        contender(work, |gradient| squares(&gradient))
    };
    vec![
        ("x + p", chain(|x, p| x + p)),
        ("x * p", chain(|x, p| x * p)),
        ("x * 0.99", chain(|x, _| x * 0.99)),
        ("x.tanh()", chain(|x, _| x.tanh())),
        ("x.t()", chain(|x, _| x.t())),
        ("x.matmul(p)", chain(|x, p| x.matmul(p))),
        ("x.softmax(-1)", chain(|x, _| x.softmax(-1))),
    ]
}

const PARALLEL_LEN: usize = 1 << 17;

/// Kernels on plain floats, each at the least size that it splits across threads.
pub fn split_kernels() -> Vec<(&'static str, Contender)> {
    let kernel = |shape: &[usize], run: fn(&Tensor<f64>) -> Tensor<f64>| {
        let x = Tensor::constant(data::noise(1, shape));
        contender(move || run(&x), |result| result.sum())
    };
    vec![
        ("`x * x`", kernel(&[PARALLEL_LEN], |x| x * x)),
        ("`x.exp()`", kernel(&[PARALLEL_LEN], |x| x.exp())),
        ("`x.sum_axis(0)`", kernel(&[PARALLEL_LEN], |x| x.sum_axis(0))),
        ("`x.softmax(-1)`", kernel(&[PARALLEL_LEN / 128, 128], |x| x.softmax(-1))),
        ("`x.matmul(x)`", kernel(&[257, 257], |x| x.matmul(x))),
    ]
}
