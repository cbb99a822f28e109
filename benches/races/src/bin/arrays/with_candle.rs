//! The workloads in candle, which has no Cholesky factor and no Jacobian.

use candle_core::{Device, Result, Tensor, Var};
use ndarray::{ArcArray, Dimension};

use crate::{Contender, contender, data};

fn constant<D: Dimension>(array: &ArcArray<f64, D>) -> Tensor {
    Tensor::from_vec(array.iter().copied().collect(), array.shape(), &Device::Cpu).expect("the shape fits")
}

fn variable<D: Dimension>(array: &ArcArray<f64, D>) -> Var {
    Var::from_tensor(&constant(array)).expect("a copy on the processor")
}

fn gradient(variables: Vec<Var>, loss: impl Fn(&[Var]) -> Result<Tensor> + 'static) -> Contender {
    let work = move || -> Result<Vec<Tensor>> {
        let mut gradients = loss(&variables)?.backward()?;
        Ok(variables.iter().filter_map(|variable| gradients.remove(variable)).collect())
    };
    let squares = |gradients: Vec<Tensor>| -> Result<f64> {
        gradients.iter().map(|gradient| gradient.sqr()?.sum_all()?.to_scalar::<f64>()).sum()
    };
    contender(work, move |gradients| gradients.and_then(squares).expect("candle runs the workload"))
}

pub fn softmax_regression() -> Contender {
    let data = data::regression();
    let (features, labels) = (constant(&data.features), constant(&data.labels));
    gradient(vec![variable(&data.weights)], move |weights| {
        let logits = features.matmul(&weights[0])?;
        let shifted = logits.broadcast_sub(&logits.detach().max_keepdim(1)?)?;
        let log_softmax = shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(1)?.log()?)?;
        (log_softmax * &labels)?.sum_all()? / -(labels.dim(0)? as f64)
    })
}

pub fn network() -> Contender {
    let data = data::network();
    let (inputs, targets) = (constant(&data.inputs), constant(&data.targets));
    let variables = data.layers.iter().flat_map(|(weights, bias)| [variable(weights), variable(bias)]);
    gradient(variables.collect(), move |p| {
        let layer = |x: &Tensor, k: usize| x.matmul(&p[2 * k])?.broadcast_add(&p[2 * k + 1]);
        let hidden = layer(&layer(&inputs, 0)?.tanh()?, 1)?.tanh()?;
        (layer(&hidden, 2)? - &targets)?.sqr()?.mean_all()
    })
}

pub fn logsumexp() -> Contender {
    gradient(vec![variable(&data::logits())], |x| x[0].log_sum_exp(0))
}
