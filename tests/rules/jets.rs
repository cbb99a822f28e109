//! Taylor mode, which must find the higher orders of every operation from its first-order rule.

use dualtape::{Dual, Error, Jet, Tensor, derivative, laplacian, taylor};
use ndarray::ArrayD;

use crate::Point;
use crate::checks::{compare, tensors};
use crate::subject::Subject;

/// Four orders along a curve, on which the active inputs have derivatives of every order.
pub fn orders(f: &impl Subject, point: &Point, active: &[usize]) -> Result<(), Error> {
    const STEP: f64 = 1e-5;
    let series = |time: f64| -> Result<[ArrayD<f64>; 5], Error> {
        let on_curve = |t: &Jet<f64, _>| {
            let input = |(index, x): (usize, &ArrayD<f64>)| {
                let (start, rates) = (Tensor::constant(x), x.mapv(|entry| 0.3 * (7.0 * entry).sin()));
                if active.contains(&index) {
                    start + Tensor::from_scalars(&[], &[*t]).exp_m1() * rates
                } else {
                    start
                }
            };
            f.call(&Vec::from_iter(point.iter().enumerate().map(input)))
        };
        taylor(on_curve, &time, &1.0)
    };
    let (here, before, after) = (series(0.0)?, series(-STEP)?, series(STEP)?);
    compare("the value", &here[0], &f.call::<f64>(&tensors(point))?.value(), 1e-12)?;
    (1..5).try_for_each(|order| {
        let slope = (&after[order - 1] - &before[order - 1]) / (2.0 * STEP);
        compare(("the order and the inputs", order, active), &here[order], &slope, 1e-5)
    })
}

pub fn laplacians(f: &impl Subject, point: &Point) -> Result<(), Error> {
    let mut want = ArrayD::zeros(f.call::<f64>(&tensors(point))?.shape());
    for (input, entry) in
        (0..point.len()).flat_map(|input| (0..point[input].len()).map(move |entry| (input, entry)))
    {
        let mut axis = ArrayD::zeros(point[input].shape());
        axis.as_slice_mut().unwrap()[entry] = 1.0;
        let moved = |t: Dual<Dual>| {
            let mut inputs = Vec::from_iter(point.iter().map(Tensor::constant));
            inputs[input] += Tensor::<Dual<Dual>>::constant(&axis) * t;
            f.call(&inputs)
        };
        want += &derivative(|t| derivative(moved, t), 0.0_f64)?;
    }
    compare("the Laplacian", &laplacian(|x| f.call(x), &tensors::<f64>(point))?, &want, 1e-10)
}
