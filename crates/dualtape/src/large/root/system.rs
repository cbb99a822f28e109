//! The derivatives of a root `x(p)` of `F(x, p)`, from those of `F` and linear systems in `∂F/∂x`.

use std::fmt::Display;
use std::sync::Arc;

use dualtape_core::tape::Recording;
use dualtape_core::{Error, ErrorKind, Float, Tensor, Var};
use dualtape_ops::prelude::*;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, aview1, s};

use super::{NAME, Once};
use crate::large::kernels::{Driven, Kernels, zeros};
use crate::transform::record;
use crate::{SparseMatrix, sparse_jacobian};

/// How much `∂F/∂x` may change, relative to itself, over the Newton step that remains. At a multiple root
/// it changes by a quarter or more, however short the step.
const STEADY: f64 = 0.01;

pub(super) type LinearSolver<F> =
    dyn Fn(&SparseMatrix<F>, bool, ArrayViewMut2<'_, F>) -> Result<(), Error> + Send + Sync;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tolerance {
    pub(super) relative: f64,
    pub(super) absolute: f64,
}

/// Its point is the root and then the parameters. Seeds in the root's own entries count for nothing.
pub(super) struct Root<F: Float> {
    pub(super) residual: Driven<F, Once>,
    pub(super) tolerance: Tolerance,
    pub(super) solver: Option<Arc<LinearSolver<F>>>,
}

/// `∂F/∂x` at a root, ready to solve with.
enum System<'a, F: Float> {
    /// A recording of `solve`, which holds the factors. Its two sweeps solve with them and their transpose.
    Dense(Recording<F>),
    Custom(SparseMatrix<F>, &'a LinearSolver<F>),
}

#[cold]
fn numerical(cause: impl Display) -> Error {
    Error::new(ErrorKind::Numerical, NAME, cause)
}

#[cold]
fn singular(detail: impl Display) -> Error {
    numerical(format_args!(
        "the residual's Jacobian in x is singular, so the root has no derivative ({detail})"
    ))
}

fn all_finite<'a, F: Float>(entries: impl IntoIterator<Item = &'a F>) -> bool {
    entries.into_iter().all(|&entry| entry.is_finite())
}

impl<F: Float> System<'_, F> {
    /// Minus the solution for each row of `sides`.
    fn cancel(&self, transposed: bool, mut sides: Array2<F>) -> Result<Array2<F>, Error> {
        if sides.is_empty() {
            return Ok(sides);
        }
        let was_finite = all_finite(&sides);
        match self {
            Self::Dense(recording) => {
                let (shape, seeds) = (sides.dim(), Tensor::<F>::constant(sides));
                let solved = if transposed { recording.vjp(seeds)? } else { recording.jvp(seeds)? };
                sides = Array2::from_shape_vec(shape, solved.into_scalars()?).expect("the matrix is square");
            }
            Self::Custom(matrix, solve) => solve(matrix, transposed, sides.view_mut())?,
        }
        if was_finite && !all_finite(&sides) {
            return Err(singular("a linear solve was not finite"));
        }
        Ok(sides.mapv_into(|entry| F::zero() - entry))
    }
}

impl<F: Float> Root<F> {
    fn unknowns(&self) -> usize {
        self.residual.driver.unknowns
    }

    fn system(&self, point: &[F]) -> Result<System<'_, F>, Error> {
        let (x, params) = point.split_at(self.unknowns());
        let params: Vec<Var<F>> = params.iter().copied().map(Var::lift).collect();
        let residual = |x: &[Var<F>]| {
            let mut state = x.to_vec();
            self.residual.body.taped.call(0..1, &mut state, &params).map(|()| state)
        };
        let matrix = sparse_jacobian(residual, x)?;
        if let Some((row, col, slope)) = matrix.triplets().find(|&(.., slope)| !slope.is_finite()) {
            return Err(numerical(format_args!("the slope of residual {row} in x[{col}] is {slope}")));
        }
        if let Some(solve) = &self.solver {
            return Ok(System::Custom(matrix, &**solve));
        }
        let dense = Tensor::<Var<F>>::constant(matrix.to_dense()?);
        match record(NAME, |sides| dense.solve(sides), &Tensor::<F>::zeros(&[x.len()]), |_| Ok(())) {
            Ok((recording, ())) => Ok(System::Dense(recording)),
            Err(error) if error.kind() == ErrorKind::Numerical => Err(singular(error)),
            Err(error) => Err(error),
        }
    }

    /// The tangents with the root's entries set to follow the parameters: `dx = -(∂F/∂x)⁻¹ ∂F/∂p dp`.
    fn followed(&self, system: &System<F>, point: &[F], tangents: ArrayView2<F>) -> Result<Array2<F>, Error> {
        let mut followed = tangents.to_owned();
        followed.slice_mut(s![.., ..self.unknowns()]).fill(F::zero());
        let moves = system.cancel(false, self.residual.push(point, followed.view())?)?;
        followed.slice_mut(s![.., ..self.unknowns()]).assign(&moves);
        Ok(followed)
    }

    /// The transpose of [`followed`](Self::followed), for cotangents of the root alone.
    fn pulled(&self, system: &System<F>, point: &[F], cotangents: ArrayView2<F>) -> Result<Array2<F>, Error> {
        let mut pulled = self.residual.pull(point, system.cancel(true, cotangents.to_owned())?.view())?;
        pulled.slice_mut(s![.., ..self.unknowns()]).fill(F::zero());
        Ok(pulled)
    }

    /// Refuses a point from which Newton's method would still move, or would converge only slowly.
    fn check(&self, point: &[F]) -> Result<(), Error> {
        let residual = self.residual.value(point)?;
        if let Some(row) = residual.iter().position(|&entry| !entry.is_finite()) {
            return Err(numerical(format_args!("x is not a root: residual {row} is {}", residual[row])));
        }
        let system = self.system(point)?;
        let newton = system.cancel(false, aview1(&residual).insert_axis(Axis(0)).to_owned())?;
        let size = |entry: &F| Into::<f64>::into(*entry).abs();
        for (index, (x, step)) in point.iter().zip(&newton).enumerate() {
            let allowed = self.tolerance.relative * size(x) + self.tolerance.absolute;
            if size(step) > allowed {
                return Err(numerical(format_args!(
                    "x is not a root: a Newton step moves x[{index}] = {x:e} by {step:.2e}, and {allowed:.2e} is \
                     allowed; solve more accurately, or raise `tolerance`"
                )));
            }
        }
        let mut step = zeros(NAME, 1, point.len())?;
        step.slice_mut(s![.., ..self.unknowns()]).assign(&newton);
        let next: Vec<F> = point.iter().zip(&step).map(|(&entry, &step)| entry + step).collect();
        let change = self.residual.push(&next, step.view())? - self.residual.push(point, step.view())?;
        let limit = STEADY * newton.iter().map(size).fold(0.0, f64::max);
        if system.cancel(false, change)?.iter().all(|drift| size(drift) <= limit) {
            return Ok(());
        }
        Err(singular("it changes by over 1% within the error of x, as at a multiple root"))
    }
}

impl<F: Float> Kernels<F> for Root<F> {
    fn value(&self, point: &[F]) -> Result<Vec<F>, Error> {
        self.check(point).map(|()| point[..self.unknowns()].to_vec())
    }

    fn push(&self, point: &[F], tangents: ArrayView2<F>) -> Result<Array2<F>, Error> {
        Ok(self.followed(&self.system(point)?, point, tangents)?.slice_move(s![.., ..self.unknowns()]))
    }

    fn pull(&self, point: &[F], cotangents: ArrayView2<F>) -> Result<Array2<F>, Error> {
        self.pulled(&self.system(point)?, point, cotangents)
    }

    fn bend_push(
        &self,
        point: &[F],
        tangents: ArrayView2<F>,
        along: ArrayView2<F>,
    ) -> Result<Array2<F>, Error> {
        let system = self.system(point)?;
        let (tangents, along) =
            (self.followed(&system, point, tangents)?, self.followed(&system, point, along)?);
        system.cancel(false, self.residual.bend_push(point, tangents.view(), along.view())?)
    }

    fn bend_pull(
        &self,
        point: &[F],
        cotangents: ArrayView2<F>,
        along: ArrayView2<F>,
    ) -> Result<Array2<F>, Error> {
        let (system, unknowns) = (self.system(point)?, self.unknowns());
        let (multipliers, along) =
            (system.cancel(true, cotangents.to_owned())?, self.followed(&system, point, along)?);
        let mut bent = self.residual.bend_pull(point, multipliers.view(), along.view())?;
        let through_root = self.pulled(&system, point, bent.slice(s![.., ..unknowns]))?;
        bent.slice_mut(s![.., ..unknowns]).fill(F::zero());
        Ok(bent + through_root)
    }
}
