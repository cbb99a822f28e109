//! Fourier transforms, and the complex tensors that they give.

mod plan;
mod transform;

use std::ops;

use dualtape_core::IntoTensor;
use dualtape_core::builtin::{Broadcast, broadcast_shape};
use dualtape_core::error::OrRaise;

use self::transform::{Kind, transformed};
use crate::rules::*;
use crate::sealed::IsTensor;

/// Fourier transforms of a real [`Tensor`] along an axis of any length but 0, as in NumPy. Sealed.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::FourierOps;
/// let x = Tensor::<f64>::constant(ndarray::array![1.0, 0.0, -1.0, 0.0]);
/// assert_eq!(x.rfft(0).norm_sqr().to_scalars(), [0.0, 4.0, 0.0]);
/// assert_eq!(x.fft(0).ifft(0).re(), &x);
/// ```
pub trait FourierOps<S: Number>: IsTensor<S> {
    /// Σⱼ xⱼ exp(−2πi jk / n), for every frequency k below the length n.
    #[track_caller]
    fn fft(&self, axis: isize) -> ComplexTensor<S> {
        complex(transformed("fft", Kind::FromReal { is_whole: true }, &[self.borrow()], axis).or_raise())
    }

    /// The first n / 2 + 1 frequencies of [`fft`](Self::fft). The others are their conjugates.
    #[track_caller]
    fn rfft(&self, axis: isize) -> ComplexTensor<S> {
        complex(transformed("rfft", Kind::FromReal { is_whole: false }, &[self.borrow()], axis).or_raise())
    }
}

impl<S: Number> FourierOps<S> for Tensor<S> {}

fn complex<S: Number>(parts: Vec<Tensor<S>>) -> ComplexTensor<S> {
    ComplexTensor { re: parts[0].clone(), im: parts[1].clone() }
}

/// A tensor of complex numbers: a pair of real tensors of one shape, each with its derivatives.
///
/// `+`, `-`, `*` and `/` take two of them, by value or by reference, and broadcast.
#[derive(Clone, Debug, PartialEq)]
pub struct ComplexTensor<S: Number> {
    re: Tensor<S>,
    im: Tensor<S>,
}

impl<S: Number> ComplexTensor<S> {
    /// From its real and imaginary parts, which broadcast against each other.
    #[track_caller]
    pub fn new(re: impl IntoTensor<S>, im: impl IntoTensor<S>) -> Self {
        let (re, im) = (re.into_tensor().or_raise(), im.into_tensor().or_raise());
        let shape = broadcast_shape("ComplexTensor", re.shape(), im.shape()).or_raise();
        Self { re: Broadcast::to(&shape, re).or_raise(), im: Broadcast::to(&shape, im).or_raise() }
    }

    /// The real parts.
    pub fn re(&self) -> &Tensor<S> {
        &self.re
    }

    /// The imaginary parts.
    pub fn im(&self) -> &Tensor<S> {
        &self.im
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.re.shape()
    }

    /// The conjugate of each entry.
    #[must_use]
    #[track_caller]
    pub fn conj(&self) -> Self {
        Self { re: self.re.clone(), im: -&self.im }
    }

    /// The squared size of each entry.
    #[track_caller]
    pub fn norm_sqr(&self) -> Tensor<S> {
        self.re.powi(2) + self.im.powi(2)
    }

    /// The size of each entry, without overflow. Its slopes at 0 are 0.
    #[track_caller]
    pub fn abs(&self) -> Tensor<S> {
        self.re.hypot(&self.im)
    }

    /// Each entry times a real factor, which broadcasts.
    #[must_use]
    #[track_caller]
    pub fn scale(&self, factor: impl IntoTensor<S>) -> Self {
        let factor = factor.into_tensor().or_raise();
        Self { re: &self.re * &factor, im: &self.im * factor }
    }

    /// Σⱼ xⱼ exp(−2πi jk / n) along an axis of length n.
    #[must_use]
    #[track_caller]
    pub fn fft(&self, axis: isize) -> Self {
        complex(transformed("fft", Kind::Complex { inverse: false }, &[&self.re, &self.im], axis).or_raise())
    }

    /// The inverse of [`fft`](Self::fft).
    #[must_use]
    #[track_caller]
    pub fn ifft(&self, axis: isize) -> Self {
        complex(transformed("ifft", Kind::Complex { inverse: true }, &[&self.re, &self.im], axis).or_raise())
    }

    /// The real signal of length `len` whose [`rfft`](FourierOps::rfft) this is.
    ///
    /// The imaginary parts that such a transform lacks, at frequencies 0 and `len / 2` exactly, are not read.
    ///
    /// # Panics
    /// If the axis does not hold `len / 2 + 1` frequencies.
    #[track_caller]
    pub fn irfft(&self, axis: isize, len: usize) -> Tensor<S> {
        transformed("irfft", Kind::ToReal { len, is_whole: false }, &[&self.re, &self.im], axis)
            .or_raise()
            .swap_remove(0)
    }

    #[track_caller]
    fn quotient(&self, other: &Self) -> Self {
        // Any constant of about the divisor's size keeps its square within range.
        let unit = other.re.abs().maximum(other.im.abs()).log2().floor().exp2();
        let direction = Self { re: &other.re / &unit, im: &other.im / &unit };
        let (Self { re, im }, size) = (self * direction.conj(), direction.norm_sqr());
        Self { re: re / &size / &unit, im: im / size / unit }
    }
}

macro_rules! operators {
    ($($Op:ident $op:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl<S: Number, R: std::borrow::Borrow<ComplexTensor<S>>> ops::$Op<R> for &ComplexTensor<S> {
            type Output = ComplexTensor<S>;

            #[track_caller]
            fn $op(self, other: R) -> ComplexTensor<S> {
                let ($a, $b) = (self, other.borrow());
                $result
            }
        }

        impl<S: Number, R: std::borrow::Borrow<Self>> ops::$Op<R> for ComplexTensor<S> {
            type Output = Self;

            #[track_caller]
            fn $op(self, other: R) -> Self {
                ops::$Op::$op(&self, other)
            }
        }
    )*};
}

operators! {
    Add add |a, b| ComplexTensor { re: &a.re + &b.re, im: &a.im + &b.im };
    Sub sub |a, b| ComplexTensor { re: &a.re - &b.re, im: &a.im - &b.im };
    Mul mul |a, b| ComplexTensor { re: &a.re * &b.re - &a.im * &b.im, im: &a.re * &b.im + &a.im * &b.re };
    Div div |a, b| a.quotient(b);
}

impl<S: Number> ops::Neg for &ComplexTensor<S> {
    type Output = ComplexTensor<S>;

    #[track_caller]
    fn neg(self) -> ComplexTensor<S> {
        ComplexTensor { re: -&self.re, im: -&self.im }
    }
}

impl<S: Number> ops::Neg for ComplexTensor<S> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        -&self
    }
}
