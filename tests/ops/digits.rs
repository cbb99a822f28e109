//! Rules keep the digits that their primal keeps: for a confident class, and over long runs in `f32`.

use dualtape::prelude::*;
use ndarray::{Array1, Array2, array};

use crate::{Outcome, assert_relative};

#[test]
fn softmax_and_its_kin_with_a_confident_class() -> Outcome {
    for lead in [3.0, 20.0, 40.0, 300.0_f64] {
        let x = array![0.0, lead, 1.0];
        let y = x.exp() / x.exp().sum();
        // δᵢⱼ − yⱼ, as a sum of the other weights.
        let slope = |i: usize, j: usize| if i == j { y[(j + 1) % 3] + y[(j + 2) % 3] } else { -y[j] };
        let of_logs = || (0..9).map(|k| slope(k / 3, k % 3));
        let of_weights = || (0..9).map(|k| y[k / 3] * slope(k / 3, k % 3));
        assert_relative(&jacfwd(|x| x.log_softmax(0), &x)?, of_logs(), 1e-13);
        assert_relative(&jacrev(|x| x.log_softmax(0), &x)?, of_logs(), 1e-13);
        assert_relative(&jacfwd(|x| x.softmax(0), &x)?, of_weights(), 1e-13);
        assert_relative(&jacrev(|x| x.softmax(0), &x)?, of_weights(), 1e-13);

        assert_relative(&hessian(|x| x.logsumexp(), &x)?, of_weights(), 1e-13);
        assert_relative(&jacrev(|x| grad(|x| x.logsumexp(), x), &x)?, of_weights(), 1e-13);
        for class in 0..3 {
            assert_relative(&hessian(|x| -x.log_softmax(0).at(&[class]), &x)?, of_weights(), 1e-13);
            let twice = jacrev(|x| grad(|x| -x.log_softmax(0).at(&[class]), x), &x)?;
            assert_relative(&twice, of_weights(), 1e-13);
        }
    }
    Ok(())
}

#[test]
fn only_some_lines_are_confident() -> Outcome {
    let x = array![[20.0_f32, 0.0, 0.0], [0.0, 0.0, 30.0]];
    let labels = array![[1.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let [first, last] = [-20.0, -30.0].map(|gap: f64| 1.0 / (1.0 + (-gap).exp()));
    let want = [first, 0.5, -last, -first, -0.5, last];
    assert_relative(&grad(|x| (x.log_softmax(0) * &labels).sum(), &x)?, want, 1e-5);
    assert_relative(&jacfwd(|x| (x.t().log_softmax(1) * labels.t()).sum(), &x)?, want, 1e-5);
    Ok(())
}

const RUN: usize = 300_000;
const TOTAL: f64 = RUN as f64 * 0.01;

#[test]
fn many_terms_meet_in_one_entry() -> Outcome {
    let (x, indices) = (Array1::<f32>::ones(2), Vec::from_iter((0..2 * RUN).map(|k| k % 2)));
    assert_relative(&grad(|x| (x.gather(0, &indices) * 0.01).sum(), &x)?, [TOTAL; 2], 1e-6);
    let rows = Array2::<f32>::ones((1, 2));
    assert_relative(&grad(|x| (x.gather(0, &[0; RUN]) * 0.01).sum(), &rows)?, [TOTAL; 2], 1e-6);
    let sums = Tensor::<f32>::zeros(&[2]).scatter_add(0, &indices, Tensor::full(&[], 0.01_f32));
    assert_relative(&sums.value(), [TOTAL; 2], 1e-6);

    let width = RUN as isize - 1;
    for mode in [PadMode::Edge, PadMode::Wrap, PadMode::Reflect, PadMode::Symmetric] {
        let slopes = grad(|x| (x.padded_mode(&[(width, width)], mode) * 0.01).sum(), &x)?;
        assert_relative(&slopes, [TOTAL; 2], 1e-6);
    }
    Ok(())
}

#[test]
fn long_products_and_recurrences() -> Outcome {
    let data = Array2::from_elem((RUN, 2), 0.01_f32).into_shared();
    let x = Array1::<f32>::ones(2);
    assert_relative(&grad(|x| Tensor::constant(&data).matmul(x).sum(), &x)?, [TOTAL; 2], 5e-5);
    let slopes = grad(|x| (x.cumprod(0) * 0.01).sum(), &Array1::<f32>::ones(RUN))?;
    assert_relative([&slopes[0]], [TOTAL], 1e-6);
    Ok(())
}
