//! Reductions, and the operations that run along an axis.

mod axes;
mod carry;
mod confident;
mod cumprod;
mod cumsum;
mod extremum;
mod kernel;
mod log_softmax;
mod logsumexp;
mod norm;
mod position;
mod prod;
mod softmax;

use dualtape_core::error::OrRaise;
use dualtape_core::{Error, Number, Primitive, Tensor};
use ndarray::ArrayD;

use self::axes::Axes;
pub(crate) use self::axes::times;
use self::cumprod::CumProd;
use self::cumsum::CumSum;
use self::extremum::Extremum;
use self::log_softmax::LogSoftmax;
use self::logsumexp::LogSumExp;
use self::norm::Norm;
use self::prod::Prod;
use self::softmax::Softmax;
use crate::sealed::IsTensor;

/// Reductions of a [`Tensor`], whole or along an axis. Sealed.
///
/// An `_axis` form removes its axis. A negative axis counts from the end, and one that does not exist panics.
///
/// ```
/// # use dualtape_core::Tensor;
/// # use dualtape_ops::ReduceOps;
/// let x = Tensor::<f64>::constant(ndarray::array![[3.0, 4.0], [0.0, 1.0]]);
/// assert_eq!(x.norm_axis(-1).mean(), 3.0);
/// ```
pub trait ReduceOps<S: Number>: IsTensor<S> {
    /// The mean of all entries, or NaN if there are none.
    #[track_caller]
    fn mean(&self) -> S {
        self.borrow().sum() / S::from_f64(self.borrow().len() as f64)
    }

    /// The means along an axis.
    #[track_caller]
    fn mean_axis(&self, axis: isize) -> Tensor<S> {
        let x = self.borrow();
        let axes = Axes::one("mean_axis", axis, x.shape()).or_raise();
        axes.sum(x.clone()).or_raise() / S::from_f64(axes.lines(x.shape()).len as f64)
    }

    /// The product of all entries. Its derivatives are right where entries are zero.
    #[track_caller]
    fn prod(&self) -> S {
        whole(self.borrow(), Prod).or_raise()
    }

    /// The products along an axis.
    #[track_caller]
    fn prod_axis(&self, axis: isize) -> Tensor<S> {
        along("prod_axis", self.borrow(), axis, Prod).or_raise()
    }

    /// The largest entry, or NaN if there is one. Ties share the derivative equally.
    ///
    /// # Panics
    /// If there are no entries.
    #[track_caller]
    fn max(&self) -> S {
        whole(self.borrow(), |axes| Extremum { axes, largest: true }).or_raise()
    }

    /// The largest entries along an axis, which must not be empty.
    #[track_caller]
    fn max_axis(&self, axis: isize) -> Tensor<S> {
        along("max_axis", self.borrow(), axis, |axes| Extremum { axes, largest: true }).or_raise()
    }

    /// The smallest entry, or NaN if there is one. Ties share the derivative equally.
    ///
    /// # Panics
    /// If there are no entries.
    #[track_caller]
    fn min(&self) -> S {
        whole(self.borrow(), |axes| Extremum { axes, largest: false }).or_raise()
    }

    /// The smallest entries along an axis, which must not be empty.
    #[track_caller]
    fn min_axis(&self, axis: isize) -> Tensor<S> {
        along("min_axis", self.borrow(), axis, |axes| Extremum { axes, largest: false }).or_raise()
    }

    /// The Euclidean norm of all entries; for a matrix, the Frobenius norm. Its slope is 0 at the origin.
    #[track_caller]
    fn norm(&self) -> S {
        whole(self.borrow(), Norm).or_raise()
    }

    /// The Euclidean norms along an axis.
    #[track_caller]
    fn norm_axis(&self, axis: isize) -> Tensor<S> {
        along("norm_axis", self.borrow(), axis, Norm).or_raise()
    }

    /// ln Σ exp x over all entries, without overflow. If all are −∞, so is the result, with slope 0.
    #[track_caller]
    fn logsumexp(&self) -> S {
        whole(self.borrow(), LogSumExp).or_raise()
    }

    /// ln Σ exp x along an axis.
    #[track_caller]
    fn logsumexp_axis(&self, axis: isize) -> Tensor<S> {
        along("logsumexp_axis", self.borrow(), axis, LogSumExp).or_raise()
    }

    /// exp x / Σ exp x along an axis. An entry of −∞ gets weight 0; a line of nothing else is NaN.
    #[track_caller]
    fn softmax(&self, axis: isize) -> Tensor<S> {
        along("softmax", self.borrow(), axis, |axes| Softmax { axes, all_masked: f64::NAN }).or_raise()
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays finite where that underflows.
    #[track_caller]
    fn log_softmax(&self, axis: isize) -> Tensor<S> {
        along("log_softmax", self.borrow(), axis, LogSoftmax).or_raise()
    }

    /// The running sums along an axis.
    #[track_caller]
    fn cumsum(&self, axis: isize) -> Tensor<S> {
        along("cumsum", self.borrow(), axis, |axes| CumSum { axes, backwards: false }).or_raise()
    }

    /// The running products along an axis. Their derivatives are right where entries are zero.
    #[track_caller]
    fn cumprod(&self, axis: isize) -> Tensor<S> {
        along("cumprod", self.borrow(), axis, CumProd).or_raise()
    }

    /// Where the smallest entry is along an axis, which must not be empty. The first tie wins, or the first NaN.
    ///
    /// It reads the plain values, as [`Tensor::value`] does.
    #[track_caller]
    fn argmin_axis(&self, axis: isize) -> ArrayD<usize> {
        position::positions("argmin_axis", self.borrow(), axis, false).or_raise()
    }

    /// Where the largest entry is along an axis, as [`argmin_axis`](Self::argmin_axis).
    #[track_caller]
    fn argmax_axis(&self, axis: isize) -> ArrayD<usize> {
        position::positions("argmax_axis", self.borrow(), axis, true).or_raise()
    }
}

impl<S: Number> ReduceOps<S> for Tensor<S> {}

#[track_caller]
fn whole<S: Number, P: Primitive<S::Float>>(x: &Tensor<S>, op: fn(Axes) -> P) -> Result<S, Error> {
    op(Axes::all(x.shape())).apply([x.clone()])?.entry(0)
}

#[track_caller]
fn along<S: Number, P: Primitive<S::Float>>(
    operation: &str,
    x: &Tensor<S>,
    axis: isize,
    op: fn(Axes) -> P,
) -> Result<Tensor<S>, Error> {
    op(Axes::one(operation, axis, x.shape())?).apply([x.clone()])
}
