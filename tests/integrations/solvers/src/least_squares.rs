//! Jacobians for `levenberg-marquardt`.

use dualtape::{Scalar, jacobian};
use levenberg_marquardt::LeastSquaresProblem;
use nalgebra::{DMatrix, DVector, Dyn, Owned};

/// Residuals whose sum of squares is to be least.
pub trait Model {
    /// The residuals for these parameters.
    fn residuals<S: Scalar>(&self, parameters: &[S]) -> Vec<S>;
}

/// A [`Model`] as a problem of `levenberg-marquardt`.
pub struct Fit<M> {
    /// What is fitted.
    pub model: M,
    /// The starting point, and afterwards the result.
    pub parameters: DVector<f64>,
}

impl<M: Model> LeastSquaresProblem<f64, Dyn, Dyn> for Fit<M> {
    type ParameterStorage = Owned<f64, Dyn>;
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;

    fn set_params(&mut self, parameters: &DVector<f64>) {
        self.parameters.copy_from(parameters);
    }

    fn params(&self) -> DVector<f64> {
        self.parameters.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(self.model.residuals(self.parameters.as_slice()).into())
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let j = jacobian(|b| self.model.residuals(b), self.parameters.as_slice()).ok()?;
        Some(DMatrix::from_row_iterator(j.nrows(), j.ncols(), j))
    }
}
