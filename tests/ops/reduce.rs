//! The reductions against plain loops, at sizes that reach each way of filling the vector lanes.

use approx::assert_relative_eq;
use dualtape::prelude::*;
use ndarray::{Array1, ArrayD, ArrayView1, Axis, array};

use crate::assert_same_on_any_number_of_threads;

const SHAPES: [&[usize]; 9] =
    [&[1], &[17], &[9000], &[37, 3], &[5, 70], &[70, 3], &[3, 20, 35], &[6, 65, 2], &[2, 4100]];

fn random(shape: &[usize]) -> ArrayD<f64> {
    crate::random(shape.iter().sum::<usize>() as u64, shape).value() * 4.0
}

fn each_axis(check: impl Fn(&ArrayD<f64>, &Tensor<f64>, usize)) {
    for array in SHAPES.map(random) {
        (0..array.ndim()).for_each(|axis| check(&array, &Tensor::constant(&array), axis));
    }
}

fn logsumexp(line: ArrayView1<f64>) -> f64 {
    line.exp().sum().ln()
}

#[test]
fn reductions_match_plain_loops() {
    type Case = (fn(&Tensor<f64>, isize) -> Tensor<f64>, fn(ArrayView1<f64>) -> f64);
    let cases: [Case; 6] = [
        (|x, axis| x.mean_axis(axis), |line| line.sum() / line.len() as f64),
        (|x, axis| (x * 0.01 + 1.0).prod_axis(axis), |line| line.iter().map(|x| x * 0.01 + 1.0).product()),
        (|x, axis| x.max_axis(axis), |line| line.fold(f64::MIN, |top, &x| top.max(x))),
        (|x, axis| x.min_axis(axis), |line| line.fold(f64::MAX, |low, &x| low.min(x))),
        (|x, axis| x.norm_axis(axis), |line| line.dot(&line).sqrt()),
        (|x, axis| x.logsumexp_axis(axis), logsumexp),
    ];
    each_axis(|array, tensor, axis| {
        for (reduce, plain) in cases {
            let want = array.map_axis(Axis(axis), plain);
            assert_relative_eq!(
                reduce(tensor, axis as isize).value(),
                want,
                epsilon = 1e-13,
                max_relative = 1e-12
            );
        }
    });
}

#[test]
fn maps_along_an_axis_match_plain_loops() {
    each_axis(|array, tensor, axis| {
        let logs = array - array.map_axis(Axis(axis), logsumexp).insert_axis(Axis(axis));
        assert_relative_eq!(tensor.log_softmax(axis as isize).value(), logs, epsilon = 1e-13);
        assert_relative_eq!(tensor.softmax(axis as isize).value(), logs.exp(), max_relative = 1e-13);
        let mut sums = array.clone();
        sums.accumulate_axis_inplace(Axis(axis), |earlier, sum| *sum += earlier);
        assert_eq!(tensor.cumsum(axis as isize).value(), sums);

        let least = array.map_axis(Axis(axis), |line| line.fold(f64::MAX, |low, &x| low.min(x)));
        let chosen = (array - least.insert_axis(Axis(axis))).mapv(|gap| f64::from(gap == 0.0));
        assert_eq!(grad(|x| x.min_axis(axis as isize).sum(), array).unwrap(), chosen);
    });
}

#[test]
fn long_single_precision_sums_keep_their_digits() {
    let x = Tensor::<f32>::constant(Array1::from_elem(250_000, 0.1_f32));
    assert_relative_eq!(x.norm(), 50.0, max_relative = 2e-6);
    assert_relative_eq!(x.logsumexp(), 0.1 + 250_000_f32.ln(), max_relative = 1e-6);
    assert_relative_eq!(x.cumsum(0).at(&[249_999]), 25_000.0, max_relative = 1e-6);
}

#[test]
fn empty_infinite_and_nan_lines() {
    let empty = Tensor::<f64>::zeros(&[2, 0]);
    assert_eq!((empty.prod(), empty.norm(), empty.logsumexp()), (1.0, 0.0, f64::NEG_INFINITY));
    assert_eq!(empty.logsumexp_axis(1).to_scalars(), [f64::NEG_INFINITY; 2]);
    assert!(empty.mean().is_nan());

    let masked = Tensor::<f64>::full(&[3], f64::NEG_INFINITY);
    assert_eq!((masked.logsumexp(), masked.norm()), (f64::NEG_INFINITY, f64::INFINITY));
    assert!(masked.softmax(0).sum().is_nan() && masked.log_softmax(0).sum().is_nan());
    assert_eq!(Tensor::<f64>::constant(array![0.0, -2000.0]).log_softmax(0).to_scalars(), [0.0, -2000.0]);

    for place in [0, 20, 40] {
        let x =
            Tensor::<f64>::constant(Array1::from_shape_fn(41, |i| if i == place { f64::NAN } else { 1.0 }));
        assert!([x.max(), x.min(), x.norm(), x.logsumexp(), x.prod()].iter().all(|value| value.is_nan()));
    }
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let (long, short) =
        (Tensor::<f64>::constant(random(&[140_000])), Tensor::<f64>::constant(random(&[7001, 19])));
    assert_same_on_any_number_of_threads(|| {
        (long.logsumexp(), long.norm(), short.norm_axis(1), short.softmax(1))
    });
}

#[test]
#[should_panic(expected = "softmax: shape [2, 3] has no axis -3")]
fn a_missing_axis_names_the_operation_and_the_shape() {
    Tensor::<f64>::zeros(&[2, 3]).softmax(-3);
}

#[test]
#[should_panic(expected = "max: shape [2, 0] has no entries to choose from")]
fn an_empty_axis_has_no_maximum() {
    Tensor::<f64>::zeros(&[2, 0]).max_axis(1);
}

#[test]
fn a_nan_among_logits_of_minus_infinity_is_not_lost() {
    for (len, at) in [(2, 0), (2, 1), (70, 0), (70, 33), (70, 69), (9000, 4500)] {
        let mut logits = Array1::from_elem(len, f64::NEG_INFINITY);
        logits[at] = f64::NAN;
        let logits = Tensor::<f64>::constant(logits);
        assert!(logits.logsumexp().is_nan(), "{at} of {len}");
        assert!(logits.softmax(-1).to_scalars().iter().all(|share| share.is_nan()), "{at} of {len}");
    }
}
