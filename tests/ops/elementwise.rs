//! The elementwise kernels: their accuracy, every layout of their operands, and what they copy or keep.

use dualtape::prelude::*;
use ndarray::{ArcArray, Array1, ArrayD, Zip, array, s};

use crate::{Outcome, assert_same_on_any_number_of_threads, random};

/// Special values, then every exponent, then the ranges in which the functions bend or overflow.
fn arguments() -> Array1<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut points = vec![0.0, f64::INFINITY, f64::NAN, 1.0, 5e-324, f64::MAX];
    for _ in 0..300 {
        points.extend([f64::from_bits(random.u64(..)), f32::from_bits(random.u32(..)).into()]);
        points.extend([1.0, 20.0, 110.0, 750.0, 1e6, 1e13].map(|range| range * random.f64()));
    }
    points.iter().flat_map(|&x| [x, -x]).collect()
}

fn functions<S: Number>(x: &Tensor<S>) -> [Tensor<S>; 6] {
    [x.exp(), x.ln(), x.tanh(), x.sigmoid(), x.sin(), x.cos()]
}

#[test]
fn vector_functions_are_within_four_ulp_over_the_whole_range() {
    let logistic = |x: f64| x.min(0.0).exp() / (1.0 + (-x.abs()).exp());
    // These are within 1 ulp themselves, which leaves 3.
    let references = [f64::exp, f64::ln, f64::tanh, logistic, f64::sin, f64::cos];
    let (wide, narrow) = (arguments(), arguments().mapv(|x| x as f32));
    let allowed = |x: f64| if x == 0.0 || x.is_infinite() { 0 } else { 3 };
    for (got, reference) in functions::<f64>(&Tensor::constant(&wide)).iter().zip(references) {
        for (got, &x) in got.view().iter().zip(&wide) {
            let (want, both_nan) = (reference(x), got.is_nan() && reference(x).is_nan());
            assert!(
                both_nan || got.to_bits().abs_diff(want.to_bits()) <= allowed(x),
                "{x:e}: {got:e}, {want:e}"
            );
        }
    }
    for (got, reference) in functions::<f32>(&Tensor::constant(&narrow)).iter().zip(references) {
        for (got, x) in got.view().iter().zip(narrow.mapv(f64::from)) {
            let want = reference(x) as f32;
            let ulps = u64::from(got.to_bits().abs_diff(want.to_bits()));
            assert!(got.is_nan() && want.is_nan() || ulps <= allowed(x), "{x:e}: {got:e}, {want:e}");
        }
    }
}

#[test]
fn slopes_of_saturating_functions_keep_their_digits() -> Outcome {
    let x = array![-300.0_f64, -20.0, -0.5, 0.0, 3.0, 40.0];
    let tanh = x.mapv(|x| x.cosh().powi(-2));
    approx::assert_relative_eq!(grad(|x| x.tanh().sum(), &x)?, tanh, epsilon = 0.0, max_relative = 1e-14);
    let sigmoid = x.mapv(|x| (2.0 * (x / 2.0).cosh()).powi(-2));
    approx::assert_relative_eq!(
        grad(|x| x.sigmoid().sum(), &x)?,
        sigmoid,
        epsilon = 0.0,
        max_relative = 1e-14
    );
    Ok(())
}

/// A new tensor that broadcasts to `[rows, columns]`, and that nothing else shares.
fn operand(layout: usize, seed: u64, [rows, columns]: [usize; 2]) -> Tensor<f64> {
    match layout {
        0 => random(seed, &[rows, columns]),
        1 => random(seed, &[1, rows, columns]),
        2 => random(seed, &[columns]),
        3 => random(seed, &[rows, 1]),
        4 => random(seed, &[]),
        5 => random(seed, &[]).broadcast_to(&[rows, columns]),
        6 => random(seed, &[columns, rows]).t(),
        7 => random(seed, &[rows + 1, columns]).slice(s![1.., ..]),
        _ => random(seed, &[rows, columns + 2]).slice(s![..;-1, 1..columns + 1]),
    }
}

#[test]
fn every_pair_of_layouts_matches_ndarray_in_place_or_not() {
    type Case = (fn(Tensor<f64>, Tensor<f64>) -> Tensor<f64>, fn(f64, f64) -> f64);
    let cases: [Case; 2] = [(|a, b| a - b, |a, b| a - b), (|a, b| a % b, |a, b| a % b)];
    for size in [[2, 2], [0, 3], [37, 19], [2, 530]] {
        for (left, right) in (0..9).flat_map(|left| (0..9).map(move |right| (left, right))) {
            let (a, b) = (|| operand(left, 1, size), || operand(right, 2, size));
            let (kept_a, kept_b) = (a(), b());
            let zeros = ArrayD::<f64>::zeros((a().value() + b().value()).shape());
            for (operator, plain) in cases {
                let pairs = Zip::from(&zeros).and_broadcast(kept_a.view()).and_broadcast(kept_b.view());
                let want = pairs.map_collect(|_, &a, &b| plain(a, b));
                for (a, b) in [(a(), b()), (kept_a.clone(), b()), (kept_a.clone(), kept_b.clone())] {
                    assert_eq!(operator(a, b).value(), want, "layouts {left} and {right} of {size:?}");
                }
            }
            assert!(kept_a == a() && kept_b == b());
        }
    }
}

#[test]
fn assignment_overwrites_only_what_nothing_shares() {
    let mut x = Tensor::<f64>::constant(Array1::from_elem(100, 1.0));
    let address = x.view().as_ptr();
    x += 2.0;
    assert_eq!(x.view().as_ptr(), address);
    let part = x.slice(s![..2]);
    x *= 2.0;
    assert_eq!((x.sum(), part.sum()), (600.0, 6.0));
}

#[test]
fn owned_and_shared_constants_enter_without_a_copy() {
    let owned = Array1::<f64>::zeros(100);
    let address = owned.as_ptr();
    assert_eq!(Tensor::<f64>::constant(owned).view().as_ptr(), address);
    let shared = ArcArray::<f64, _>::ones((10, 10)).reversed_axes();
    assert_eq!(Tensor::<f64>::constant(&shared).view().as_ptr(), shared.as_ptr());
    assert_eq!((Tensor::<f64>::constant(&shared) + 1.0).sum(), 200.0);
    assert_eq!(shared.sum(), 100.0);
}

#[test]
fn a_node_keeps_only_what_its_rule_reads() -> Outcome {
    let (term, factor) = (ArcArray::<f64, _>::ones(20), ArcArray::<f64, _>::from_elem(20, 3.0));
    let loss = |x: &Tensor<Var<f64>>| {
        let value = ((x + &term) * &factor).sum();
        assert!(term.is_unique() && !factor.is_unique());
        value
    };
    assert_eq!(grad(loss, &Array1::zeros(20))?, Array1::from_elem(20, 3.0));
    assert!(factor.is_unique());
    Ok(())
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let (x, row) = (random(1, &[1100, 127]), random(2, &[127]));
    assert_same_on_any_number_of_threads(|| ((&x * &row).tanh() - &x, x.sum(), x.sum_axis(0), x.sum_axis(1)));
}
