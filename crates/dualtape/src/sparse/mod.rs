//! Sparse Jacobians and Hessians.

use std::fmt;

use dualtape_core::error::catch;
use dualtape_core::spare::Spare;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Input, Number, Output, Var};
use dualtape_sparse::{Coloring, KnownPattern, Outline, Purpose};
pub use dualtape_sparse::{SparseMatrix, SparsityPattern};

use crate::transform::parts::Flat;
use crate::transform::{record, record_gradient, record_value};

/// The Jacobian of `f` at `x` as a sparse matrix, with a row for each output and a column for each input.
///
/// `f` runs once. Inputs that share no output share a seed, so the cost follows the number of
/// [colours](SparseMatrix::colors) and not the number of inputs. The pattern is structural: it holds an
/// entry that is zero only at this point, and both arms of `max` and `select`. Of an `if` it holds the
/// branch that ran. The thread keeps its last pattern. For several matrices in turn, give each a
/// [`PreparedSparsity`].
///
/// ```
/// use dualtape::prelude::*;
/// let j = sparse_jacobian(|x| [x[0] * x[1], x[2]], &[2.0_f64, 0.0, 5.0])?;
/// assert_eq!(j.triplets().collect::<Vec<_>>(), [(0, 0, 0.0), (0, 1, 2.0), (1, 2, 1.0)]);
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn sparse_jacobian<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
    f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
    x: &X,
) -> Result<SparseMatrix<X::Number>, Error> {
    kept_matrix(Purpose::Jacobian, &record("sparse_jacobian", f, x, |_| Ok(()))?.0)
}

/// The Hessian of `f` at `x` as a sparse matrix that holds both triangles. `f` returns one number.
///
/// Each pair of mirrored entries is computed once, which takes fewer colours than a [`sparse_jacobian`].
///
/// ```
/// use dualtape::prelude::*;
/// let h = sparse_hessian(|x| x[0] * x[1] + x[2].powi(2) + x[3], &[1.0_f64; 4])?;
/// assert_eq!(h.triplets().collect::<Vec<_>>(), [(0, 1, 1.0), (1, 0, 1.0), (2, 2, 2.0)]);
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn sparse_hessian<X: Input + ?Sized, Y: Output<Var<Var<X::Number>>>>(
    f: impl FnOnce(&X::Argument<Var<Var<X::Number>>>) -> Y,
    x: &X,
) -> Result<SparseMatrix<X::Number>, Error> {
    kept_matrix(Purpose::Hessian, &record_gradient("sparse_hessian", f, x)?.recording)
}

/// Keeps a sparsity pattern and its colours from one call to the next.
///
/// Each call runs its closure, and compares the operations with those that the pattern was found for. If they
/// differ (another branch, other indices, another size, or another closure), it finds the pattern again.
/// So a result always equals that of [`sparse_jacobian`] or [`sparse_hessian`]. It keeps one pattern: use
/// one of these for each matrix.
///
/// ```
/// use dualtape::prelude::*;
/// let mut prepared = PreparedSparsity::new();
/// for first in [1.0_f64, 2.0, -3.0] {
///     let j = prepared.jacobian(|x| [if x[0] > 0.0 { x[0] } else { x[1] }], &[first, 0.0])?;
///     assert_eq!(j.pattern().row(0), if first > 0.0 { [0] } else { [1] });
/// }
/// assert_eq!(prepared.detections(), 2);
/// # Ok::<(), dualtape::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct PreparedSparsity {
    known: KnownPattern,
}

impl PreparedSparsity {
    /// One that knows no pattern yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The [`sparse_jacobian`] of `f` at `x`.
    pub fn jacobian<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
        &mut self,
        f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
        x: &X,
    ) -> Result<SparseMatrix<X::Number>, Error> {
        matrix(&mut self.known, Purpose::Jacobian, &record("sparse_jacobian", f, x, |_| Ok(()))?.0)
    }

    /// The value of `f` at `x`, and its [`sparse_jacobian`].
    #[allow(clippy::type_complexity)]
    pub fn value_and_jacobian<X: Input + ?Sized, Y: Output<Var<X::Number>>>(
        &mut self,
        f: impl FnOnce(&X::Argument<Var<X::Number>>) -> Y,
        x: &X,
    ) -> Result<(Y::Value<X::Number>, SparseMatrix<X::Number>), Error> {
        let (recording, value) = record_value("sparse_jacobian", f, x)?;
        Ok((value, matrix(&mut self.known, Purpose::Jacobian, &recording)?))
    }

    /// The [`sparse_hessian`] of `f` at `x`.
    pub fn hessian<X: Input + ?Sized, Y: Output<Var<Var<X::Number>>>>(
        &mut self,
        f: impl FnOnce(&X::Argument<Var<Var<X::Number>>>) -> Y,
        x: &X,
    ) -> Result<SparseMatrix<X::Number>, Error> {
        matrix(&mut self.known, Purpose::Hessian, &record_gradient("sparse_hessian", f, x)?.recording)
    }

    /// The value of `f` at `x`, its gradient and its [`sparse_hessian`].
    #[allow(clippy::type_complexity)]
    pub fn value_grad_hessian<X: Input + ?Sized, Y: Output<Var<Var<X::Number>>>>(
        &mut self,
        f: impl FnOnce(&X::Argument<Var<Var<X::Number>>>) -> Y,
        x: &X,
    ) -> Result<(X::Number, X::Gradient, SparseMatrix<X::Number>), Error> {
        let recorded = record_gradient("sparse_hessian", f, x)?;
        let hessian = matrix(&mut self.known, Purpose::Hessian, &recorded.recording)?;
        Ok((recorded.value, x.assemble(&mut Flat::from_entries(recorded.gradient))?, hessian))
    }

    /// How many calls had to find and colour a pattern, the first included.
    ///
    /// A solver can keep its symbolic factorisation for as long as this stays the same.
    pub fn detections(&self) -> usize {
        self.known.detections()
    }
}

/// The Jacobian of a recording, by the pattern that this thread found last if that still holds.
pub(crate) fn kept_matrix<S: Number>(
    purpose: Purpose,
    recording: &Recording<S>,
) -> Result<SparseMatrix<S>, Error> {
    matrix(&mut Spare::<KnownPattern>::take(), purpose, recording)
}

fn matrix<S: Number>(
    known: &mut KnownPattern,
    purpose: Purpose,
    recording: &Recording<S>,
) -> Result<SparseMatrix<S>, Error> {
    let matrix = catch(|| known.matrix(purpose, recording, |outline| detect(purpose, outline).map(Some)))?;
    Ok(matrix.expect("it never declines"))
}

fn detect(purpose: Purpose, outline: &Outline) -> Result<(SparsityPattern, Coloring), Error> {
    let pattern = outline.pattern()?;
    if purpose == Purpose::Hessian {
        let pattern = pattern.symmetrized()?;
        return Coloring::hessian(&pattern).map(|coloring| (pattern, coloring));
    }
    Coloring::jacobian(&pattern).map(|coloring| (pattern, coloring))
}

impl fmt::Debug for PreparedSparsity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("PreparedSparsity")
            .field("detections", &self.detections())
            .finish_non_exhaustive()
    }
}
