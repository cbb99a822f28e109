//! Jacobian-vector products for the implicit solvers of `diffsol`.

use diffsol::{
    DiffsolError, NalgebraContext, NalgebraMat, NalgebraVec, OdeBuilder, OdeEquationsImplicit,
    OdeSolverProblem,
};
use dualtape::{Scalar, jvp};

/// The equations `dy/dt = rates(t, y)`.
pub trait System {
    /// The rate of change of each state.
    fn rates<S: Scalar>(&self, t: f64, y: &[S]) -> Vec<S>;
}

/// The equations that [`problem`] builds.
pub trait Equations:
    OdeEquationsImplicit<T = f64, V = NalgebraVec<f64>, M = NalgebraMat<f64>, C = NalgebraContext>
{
}

impl<E: OdeEquationsImplicit<T = f64, V = NalgebraVec<f64>, M = NalgebraMat<f64>, C = NalgebraContext>>
    Equations for E
{
}

/// Completes `builder`, which holds the tolerances, with `system` and its state at the start.
pub fn problem(
    builder: OdeBuilder<NalgebraMat<f64>>,
    system: &impl System,
    start: &[f64],
) -> Result<OdeSolverProblem<impl Equations>, DiffsolError> {
    builder
        .rhs_implicit(
            |y, _, t, rates| rates.copy_from_slice(&system.rates(t, y)),
            |y, _, t, direction, product| {
                let (_, tangent) =
                    jvp(|y| system.rates(t, y), y, direction).expect("the system is differentiable");
                product.copy_from_slice(&tangent);
            },
        )
        .init(|_, _, y| y.copy_from_slice(start), start.len())
        .build()
}
