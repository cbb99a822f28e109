//! Jacobi's method, which finds the small eigenvalues of a graded matrix to their own precision.

use crate::real::Real;

/// It converges quadratically, so this is far more than it takes.
const MOST_SWEEPS: usize = 60;

/// Writes the eigenvectors of the symmetric `matrix` as rows, and their eigenvalues, ascending.
///
/// `matrix` is overwritten. Returns whether it converged.
pub fn diagonalise<F: Real>(matrix: &mut [F], vectors: &mut [F], values: &mut [F]) -> bool {
    let order = values.len();
    vectors.fill(F::zero());
    vectors.iter_mut().step_by(order + 1).for_each(|entry| *entry = F::one());
    let pairs = || (0..order).flat_map(|p| (p + 1..order).map(move |q| (p, q)));
    let converged = (0..MOST_SWEEPS)
        .any(|_| pairs().filter(|&(p, q)| annihilate(matrix, vectors, order, [p, q])).count() == 0);

    values.iter_mut().zip(matrix.iter().step_by(order + 1)).for_each(|(value, &entry)| *value = entry);
    for p in 0..order {
        let least = (p..order).fold(p, |least, q| if values[q] < values[least] { q } else { least });
        values.swap(p, least);
        (0..order).for_each(|k| vectors.swap(p * order + k, least * order + k));
    }
    converged
}

/// Rotates entry (p, q) away, unless it is negligible beside the diagonal entries of its own row and column.
fn annihilate<F: Real>(matrix: &mut [F], vectors: &mut [F], order: usize, [p, q]: [usize; 2]) -> bool {
    let [first, coupling, second] = [(p, p), (p, q), (q, q)].map(|(i, j)| matrix[i * order + j]);
    if coupling.abs() <= F::epsilon() * first.abs().sqrt() * second.abs().sqrt() {
        return false;
    }
    let half_gap = (second - first) * F::of(0.5);
    let tangent = coupling / (half_gap + half_gap.hypot(coupling).copysign(half_gap));
    let cosine = tangent.hypot(F::one()).recip();
    for rows in [&mut *matrix, vectors] {
        let (above, below) = rows.split_at_mut(q * order);
        for (x, y) in above[p * order..][..order].iter_mut().zip(below) {
            (*x, *y) = (cosine * (*x - tangent * *y), cosine * (*y + tangent * *x));
        }
    }
    (matrix[p * order + p], matrix[p * order + q]) = (first - tangent * coupling, F::zero());
    (matrix[q * order + q], matrix[q * order + p]) = (second + tangent * coupling, F::zero());
    for k in 0..order {
        (matrix[k * order + p], matrix[k * order + q]) = (matrix[p * order + k], matrix[q * order + k]);
    }
    true
}
