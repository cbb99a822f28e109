//! Gradients derived on paper and written in ndarray, in place wherever it allows.

use ndarray::{Array1, Array2, ArrayRef2, Axis, Zip};

use crate::{Contender, contender, data, squares};

pub fn softmax_regression() -> Contender {
    let data::Regression { weights, features, labels } = data::regression();
    let gradient = move || {
        let mut logits = features.dot(&weights);
        let share = 1.0 / labels.nrows() as f64;
        for (mut row, label) in logits.rows_mut().into_iter().zip(labels.rows()) {
            let top = row.fold(f64::NEG_INFINITY, |top, &logit| top.max(logit));
            row.mapv_inplace(|logit| (logit - top).exp());
            let scale = 1.0 / row.sum();
            Zip::from(row).and(label).for_each(|weight, label| *weight = (*weight * scale - label) * share);
        }
        features.t().dot(&logits)
    };
    contender(gradient, |gradient| squares(&gradient))
}

pub fn network() -> Contender {
    let data::Network { layers: [first, second, third], inputs, targets } = data::network();
    let gradient = move || {
        let h1 = (inputs.dot(&first.0) + &first.1).mapv_into(f64::tanh);
        let h2 = (h1.dot(&second.0) + &second.1).mapv_into(f64::tanh);
        let d3 = (h2.dot(&third.0) + &third.1 - &targets) * (2.0 / targets.len() as f64);
        let d2 = through_tanh(d3.dot(&third.0.t()), &h2);
        let d1 = through_tanh(d2.dot(&second.0.t()), &h1);
        [layer_gradient(&inputs, &d1), layer_gradient(&h1, &d2), layer_gradient(&h2, &d3)]
    };
    contender(gradient, |layers| layers.iter().map(|(weights, bias)| squares(weights) + squares(bias)).sum())
}

fn through_tanh(mut cotangent: Array2<f64>, output: &Array2<f64>) -> Array2<f64> {
    cotangent.zip_mut_with(output, |cotangent, output| *cotangent *= 1.0 - output * output);
    cotangent
}

fn layer_gradient(input: &ArrayRef2<f64>, cotangent: &Array2<f64>) -> (Array2<f64>, Array1<f64>) {
    (input.t().dot(cotangent), cotangent.sum_axis(Axis(0)))
}
