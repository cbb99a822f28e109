//! Fourier transforms against their defining sums.

use std::f64::consts::TAU;

use dualtape::ComplexTensor;
use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use ndarray::{Array2, array, s};

use crate::random;

#[test]
fn transforms_of_any_length_and_axis_match_their_sums() {
    for len in [1, 2, 3, 8, 15, 37, 96] {
        let [x, y] = [1, 2].map(|seed| Tensor::<f64>::constant(random(&[2, len, 3], seed)));
        let angles = Array2::from_shape_fn((len, len), |(j, k)| TAU * (j * k % len) as f64 / len as f64);
        let [cos, sin] = [angles.cos(), angles.sin()].map(Tensor::<f64>::constant);

        let z = ComplexTensor::new(&x, &y).fft(1);
        assert_close(&z.re().value(), &(cos.matmul(&x) + sin.matmul(&y)).value(), 1e-12);
        assert_close(&z.im().value(), &(cos.matmul(&y) - sin.matmul(&x)).value(), 1e-12);
        assert_close(&z.ifft(-2).im().value(), &y.value(), 1e-13);

        let half = x.rfft(1);
        assert_close(&half.re().value(), cos.matmul(&x).value().slice(s![.., ..len / 2 + 1, ..]), 1e-12);
        assert_close(&half.im().value(), (-sin.matmul(&x)).value().slice(s![.., ..len / 2 + 1, ..]), 1e-12);
        assert_close(&half.irfft(1, len).value(), &x.value(), 1e-13);
    }
}

#[test]
fn a_complex_quotient_stays_in_range() {
    let [z, w] = [[1.0, 7.0], [3.0, 1.0]]
        .map(|[re, im]| ComplexTensor::<f64>::new(array![re * 1e200], array![im * 1e200]));
    let quotient = z / w;
    assert_close(&[quotient.re().item(), quotient.im().item()], &[1.0, 2.0], 1e-15);
}

#[test]
#[should_panic(expected = "irfft: length 8 needs 5 frequencies along axis 0 of shape [3]")]
fn a_length_that_does_not_fit_the_spectrum_is_named() {
    Tensor::<f64>::ones(&[4]).rfft(0).irfft(0, 8);
}
