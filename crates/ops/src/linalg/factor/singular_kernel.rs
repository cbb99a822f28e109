//! The singular value decomposition, and how far each singular value can be trusted.

use faer::dyn_stack::MemStack;
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::{ColMut, MatRef, Par};

use super::{Failure, Wide, scratch};
use crate::rules::*;

/// Beyond this many columns Jacobi's method takes too long beside the bidiagonal one.
const JACOBI_COLUMNS: usize = 128;
/// It converges quadratically, so this is far more than it takes.
const MOST_SWEEPS: usize = 60;

/// The share of its terms' size by which a singular value may be off, in a matrix whose longer side has this length.
pub fn resolution<F: Float>(length: usize) -> f64 {
    4.0 * (f64::EPSILON * (length as f64).sqrt()).max(F::EPSILON.into() / 2.0)
}

/// Writes V, a row of the singular values, a row of the radii of their rounding, and U, for a matrix that is not wide.
///
/// With `refines`, the small values of a graded matrix get their own precision, and U has no column for a zero one.
pub fn decompose<F: Float>(matrix: MatRef<F>, refines: bool, out: &mut [F]) -> Result<(), Failure> {
    let mut a = Wide::of(matrix)?;
    let [m, n] = a.size;
    // Scaling by a power of two is exact, and keeps the squares in the solver within range.
    let unit = libm::scalbn(1.0, libm::ilogb(largest(&a.entries).max(f64::MIN_POSITIVE)));
    a.entries.iter_mut().for_each(|entry| *entry /= unit);
    let (mut u, mut v, mut values) = (Wide::zeros([m, n])?, Wide::zeros([n, n])?, vec![0.0; n]);
    let thin = ComputeSvdVectors::Thin;
    let mut memory = scratch(svd_scratch::<f64>(m, n, thin, thin, Par::Seq, Default::default()))?;
    let (diagonal, stack) =
        (ColMut::from_slice_mut(&mut values).as_diagonal_mut(), MemStack::new(&mut memory));
    svd(a.view(), diagonal, Some(u.view_mut()), Some(v.view_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| "has singular values that did not converge")?;

    let mut radii = vec![resolution::<F>(m) * values[0]; n];
    let is_crowded = |k: usize| values[k] - values.get(k + 1).unwrap_or(&0.0) <= 32.0 * radii[k];
    if refines && n <= JACOBI_COLUMNS && (0..n).any(is_crowded) && is_graded(&a) {
        orthogonalise(&a, &mut u, &mut v, &mut values);
        let terms = |k: usize, j: usize| magnitude(a.column(j), u.column(k)) * f64::abs(v.column(k)[j]);
        (0..n).for_each(|k| radii[k] = resolution::<F>(m) * (0..n).map(|j| terms(k, j)).sum::<f64>());
    }

    let signs = Vec::from_iter((0..n).map(|k| sign_of(v.column(k))));
    let (above, below) = out.split_at_mut((n + 2) * n);
    v.write(&signs, &mut above[..n * n]);
    above[n * n..]
        .iter_mut()
        .zip(values.iter().chain(&radii))
        .for_each(|(to, x)| *to = F::from_f64(x * unit));
    u.write(&signs, below);
    Ok(())
}

fn largest<'a>(entries: impl IntoIterator<Item = &'a f64>) -> f64 {
    entries.into_iter().fold(0.0, |largest, &entry| f64::max(largest, f64::abs(entry)))
}

/// That of the first of the large entries. Taking the very largest would let rounding decide ties.
fn sign_of(vector: &[f64]) -> f64 {
    let large = 0.9 * largest(vector);
    vector.iter().find(|&&entry| f64::abs(entry) >= large).map_or(1.0, |&entry| f64::signum(entry))
}

/// Σ |x y|.
fn magnitude(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| f64::abs(x * y)).sum()
}

/// Whether some row or column is far smaller than the largest entry, which is near 1.
fn is_graded(a: &Wide) -> bool {
    let [m, n] = a.size;
    let rows = (0..m).map(|i| largest(a.entries[i..].iter().step_by(m)));
    rows.chain((0..n).map(|j| largest(a.column(j)))).any(|size| size > 0.0 && size < 1.0 / 16.0)
}

/// One-sided Jacobi: turns pairs of columns until each product of two is only the rounding of its own terms.
fn orthogonalise(a: &Wide, u: &mut Wide, v: &mut Wide, values: &mut [f64]) {
    /// The largest entry goes near the top of the range of squares, which leaves room below.
    const RAISED: f64 = f64::from_bits((1023 + 450) << 52);
    let [m, n] = a.size;
    u.entries.iter_mut().zip(&a.entries).for_each(|(to, entry)| *to = entry * RAISED);
    v.entries.fill(0.0);
    v.entries.iter_mut().step_by(n + 1).for_each(|entry| *entry = 1.0);
    let pairs = || (0..n).flat_map(|p| (p + 1..n).map(move |q| (p, q)));
    let mut turn = |&(p, q): &(usize, usize)| {
        let (x, y) = (u.column(p), u.column(q));
        let coupling = dualtape_core::dot(x, y);
        if f64::abs(coupling) <= resolution::<f64>(m) * magnitude(x, y) {
            return false;
        }
        let half_gap = 0.5 * (dualtape_core::dot(y, y) - dualtape_core::dot(x, x));
        let tangent = coupling / (half_gap + half_gap.hypot(coupling).copysign(half_gap));
        let cosine = tangent.hypot(1.0).recip();
        for matrix in [&mut *u, &mut *v] {
            update_columns(matrix, [p, q], |x, y| (cosine * (x - tangent * y), cosine * (y + tangent * x)));
        }
        true
    };
    for _ in 0..MOST_SWEEPS {
        if pairs().filter(&mut turn).count() == 0 {
            break;
        }
    }

    for (column, value) in u.entries.chunks_exact_mut(m).zip(&mut *values) {
        let norm = dualtape_core::dot::<f64, f64>(column, column).sqrt();
        column.iter_mut().for_each(|entry| *entry /= norm.max(f64::MIN_POSITIVE));
        *value = norm / RAISED;
    }
    for p in 0..n {
        let top = (p..n).fold(p, |top, q| if values[q] > values[top] { q } else { top });
        if top != p {
            values.swap(p, top);
            [&mut *u, &mut *v].into_iter().for_each(|matrix| update_columns(matrix, [p, top], |x, y| (y, x)));
        }
    }
}

/// Replaces the entries of columns `p` and `q`, of which `p` is the first.
fn update_columns(matrix: &mut Wide, [p, q]: [usize; 2], update: impl Fn(f64, f64) -> (f64, f64)) {
    let len = matrix.size[0];
    let (left, right) = matrix.entries.split_at_mut(q * len);
    left[p * len..][..len].iter_mut().zip(right).for_each(|(x, y)| (*x, *y) = update(*x, *y));
}
