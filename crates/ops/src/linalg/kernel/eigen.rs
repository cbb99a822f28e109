//! The symmetric eigenproblem.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{ColMut, MatRef, Par};

use super::matrix::{by_rows, by_rows_mut};
use crate::real::Real;

/// Writes to `out` the eigenvectors as rows, then a row of their eigenvalues, ascending.
///
/// Reads the lower triangle. `work` holds a square. Fails if an entry is not finite.
pub fn decompose<F: Real>(matrix: MatRef<F>, work: &mut [F], out: &mut [F]) -> Result<(), &'static str> {
    let order = matrix.nrows();
    for (i, row) in work.chunks_exact_mut(order).enumerate() {
        row.iter_mut().enumerate().for_each(|(j, entry)| *entry = matrix[(i.max(j), i.min(j))]);
    }
    if !work.iter().all(|entry| entry.is_finite()) {
        return Err("has an entry that is not finite");
    }
    // Scaling by a power of two is exact, and keeps the squares in the solver within range.
    let largest = work.iter().fold(F::min_positive_value(), |largest, entry| largest.max(entry.abs()));
    let scale = F::of(libm::scalbn(1.0, libm::ilogb(largest.into())));
    work.iter_mut().for_each(|entry| *entry /= scale);

    let (vectors, values) = out.split_at_mut(order * order);
    let needed = self_adjoint_evd_scratch::<F>(order, ComputeEigenvectors::Yes, Par::Seq, Default::default());
    let mut scratch = MemBuffer::try_new(needed).map_err(|_| "needs more memory than there is")?;
    self_adjoint_evd(
        by_rows(work, order, order).transpose(),
        ColMut::from_slice_mut(values).as_diagonal_mut(),
        Some(by_rows_mut(vectors, order, order).transpose_mut()),
        Par::Seq,
        MemStack::new(&mut scratch),
        Default::default(),
    )
    .map_err(|_| "has eigenvalues that did not converge")?;
    values.iter_mut().for_each(|value| *value *= scale);
    vectors.chunks_exact_mut(order).for_each(fix_sign);
    Ok(())
}

/// Makes the first of the large entries positive. Taking the very largest would let rounding decide ties.
fn fix_sign<F: Real>(vector: &mut [F]) {
    let large = F::of(0.9) * vector.iter().fold(F::zero(), |largest, entry| largest.max(entry.abs()));
    if vector.iter().find(|entry| entry.abs() >= large).is_some_and(|entry| *entry < F::zero()) {
        vector.iter_mut().for_each(|entry| *entry = F::zero() - *entry);
    }
}
