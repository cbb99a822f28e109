//! The gradient of a weighted sum of each operation's results.

use dualtape::Error;
use dualtape::prelude::*;
use races::Peer;

use crate::{chirp, inputs, race};

type Loss = fn(&[Tensor<Var>], &[Tensor<Var>]) -> Result<Var, Error>;
type Shapes = &'static [&'static [usize]];

/// The name, the shapes of the inputs and of the weights, and the loss of both.
const WORKLOADS: [(&str, Shapes, Shapes, Loss); 6] = [
    ("fft", &[&[64, 1024]], &[&[64, 1024]], |x, w| Ok((x[0].fft(-1).norm_sqr() * &w[0]).sum())),
    ("expm", &[&[64, 64]], &[&[64, 64]], |x, w| Ok(((&x[0] * 0.25).expm()? * &w[0]).sum())),
    ("svd", &[&[128, 64]], &[&[128, 64], &[64], &[64, 64]], |x, w| {
        let (u, values, vt) = x[0].svd()?;
        Ok((u.powi(2) * &w[0]).sum() + (values * &w[1]).sum() + (vt.powi(2) * &w[2]).sum())
    }),
    ("qr", &[&[256, 64]], &[&[256, 64], &[64, 64]], |x, w| {
        let (q, r) = x[0].qr()?;
        Ok((q.powi(2) * &w[0]).sum() + (r.powi(2) * &w[1]).sum())
    }),
    ("lstsq", &[&[256, 64], &[256]], &[&[64]], |x, w| Ok((x[0].lstsq(&x[1])? * &w[0]).sum())),
    ("conv2d", &[&[16, 8, 32, 32], &[16, 8, 3, 3]], &[], |x, _| {
        Ok(x[0].conv2d(&x[1], [1, 1], [1, 1]).powi(2).sum())
    }),
];

pub fn run(peer: &Peer) {
    for (name, shapes, weights, loss) in WORKLOADS {
        let weights = Vec::from_iter(weights.iter().map(|shape| Var::lift_tensor(&chirp(shape, 2.0))));
        let x = inputs(shapes);
        race(name, peer, &[("", &|| grad(|x| loss(x, &weights), &x))]);
    }
}
