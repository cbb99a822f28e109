//! The Cholesky factorisation.

use super::matrix::{Matrix, MatrixMut};
use super::triangular::{Triangular, half};
use crate::real::Real;

/// Writes to `out` the upper triangular U for which Uᵀ U has the lower triangle of `matrix`.
///
/// Fails with the index of the first pivot that is not positive beyond rounding.
pub fn factor<F: Real>(matrix: Matrix<F>, out: &mut [F]) -> Result<(), usize> {
    let order = matrix.rows();
    matrix.t().copy_to(out);
    factor_block(MatrixMut::new(out, order, order), matrix, 0)?;
    (0..order).for_each(|i| out[i * order..][..i].fill(F::zero()));
    Ok(())
}

/// Factors in place the diagonal block that starts at row `first` of `original`.
fn factor_block<F: Real>(mut block: MatrixMut<F>, original: Matrix<F>, first: usize) -> Result<(), usize> {
    let order = block.rows();
    if order > 16 {
        let split = half(order);
        let (top, bottom) = block.split_rows(split);
        let ((mut corner, mut edge), (_, mut rest)) = (top.split_columns(split), bottom.split_columns(split));
        factor_block(corner.reborrow(), original, first)?;
        Triangular::upper(corner.view()).t().solve(edge.reborrow());
        subtract_gram(rest.reborrow(), edge.view());
        return factor_block(rest, original, first + split);
    }
    for k in 0..order {
        let (mut done, mut rest) = block.reborrow().split_rows(k + 1);
        let row = &mut done.row(k)[k..];
        if row[0].is_nan() || row[0] <= F::rounding() * original.at(first + k, first + k).abs() {
            return Err(first + k);
        }
        let root = row[0].sqrt();
        row[0] = root;
        row[1..].iter_mut().for_each(|entry| *entry /= root);
        for i in 1..row.len() {
            rest.row(i - 1)[k + i..].iter_mut().zip(&row[i..]).for_each(|(entry, &x)| *entry -= row[i] * x);
        }
    }
    Ok(())
}

/// Subtracts `factorᵀ · factor` from at least the upper triangle of `block`.
fn subtract_gram<F: Real>(mut block: MatrixMut<F>, factor: Matrix<F>) {
    let (depth, order) = (factor.rows(), block.rows());
    if order <= 64 {
        return block.subtract_product(factor.t(), factor);
    }
    let split = half(order);
    let (left, right) = (factor.block(0..depth, 0..split), factor.block(0..depth, split..order));
    let (top, bottom) = block.split_rows(split);
    let (corner, mut edge) = top.split_columns(split);
    subtract_gram(corner, left);
    edge.subtract_product(left.t(), right);
    subtract_gram(bottom.split_columns(split).1, right);
}
