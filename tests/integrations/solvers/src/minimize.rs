//! Gradients and Hessians for `argmin`.

use argmin::core::{CostFunction, Error, Gradient, Hessian};
use dualtape::{Scalar, grad, hessian};
use nalgebra::{DMatrix, DVector};

/// A function to minimise. It is a trait because a closure cannot be generic over its number type.
pub trait Objective {
    /// The value at `x`.
    fn value<S: Scalar>(&self, x: &[S]) -> S;
}

/// An [`Objective`] as a problem of `argmin`.
pub struct Differentiated<O>(pub O);

impl<O: Objective> CostFunction for Differentiated<O> {
    type Param = DVector<f64>;
    type Output = f64;

    fn cost(&self, x: &DVector<f64>) -> Result<f64, Error> {
        Ok(self.0.value(x.as_slice()))
    }
}

impl<O: Objective> Gradient for Differentiated<O> {
    type Param = DVector<f64>;
    type Gradient = DVector<f64>;

    fn gradient(&self, x: &DVector<f64>) -> Result<DVector<f64>, Error> {
        Ok(grad(|x| self.0.value(x), x.as_slice())?.into())
    }
}

impl<O: Objective> Hessian for Differentiated<O> {
    type Param = DVector<f64>;
    type Hessian = DMatrix<f64>;

    fn hessian(&self, x: &DVector<f64>) -> Result<DMatrix<f64>, Error> {
        Ok(DMatrix::from_row_iterator(x.len(), x.len(), hessian(|x| self.0.value(x), x.as_slice())?))
    }
}
