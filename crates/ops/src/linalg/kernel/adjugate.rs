//! The determinant and its derivatives of every order, at singular matrices too.
//!
//! With P A Q = L D U, for unit triangles L and U with small entries, det(A + E) is
//! ± det(D + L⁻¹ P E Q U⁻¹). At a diagonal matrix each derivative is a short sum of products, in
//! which nothing is divided by a zero.

use smallvec::SmallVec;

use super::lu::{self, Swaps};
use super::matrix::{Matrix, MatrixMut};
use super::triangular::Triangular;
use crate::real::Real;
use crate::scaled::Scaled;

/// Row pivoting is kept while no entry of U exceeds this; beyond it higher derivatives would lose digits.
const GROWTH_LIMIT: f64 = 256.0;

/// Writes L, D and U to one square of `packed`, then a row of row swaps and a row of column swaps.
pub fn factor<F: Real>(matrix: Matrix<F>, packed: &mut [F]) {
    let order = matrix.rows();
    matrix.copy_to(packed);
    lu::factor(packed, order);
    (0..order).for_each(|k| packed[(order + 1) * order + k] = F::of(k as f64));
    let right_of_pivot = |k: usize| k * order + k + 1..(k + 1) * order;
    let grew = (0..order).any(|k| {
        let limit = packed[k * order + k].abs() * F::of(GROWTH_LIMIT);
        packed[right_of_pivot(k)].iter().any(|entry| entry.abs() > limit)
    });
    if grew {
        matrix.copy_to(packed);
        lu::factor_completely(packed, order);
    }
    for k in 0..order {
        let pivot = packed[k * order + k];
        if !pivot.is_zero() {
            packed[right_of_pivot(k)].iter_mut().for_each(|entry| *entry /= pivot);
        }
    }
    // A NaN beside a zero pivot would otherwise never reach the diagonal.
    if packed[..order * order].iter().any(|entry| entry.is_nan()) {
        let poisoned = (0..order).any(|i| (0..order).any(|j| matrix.at(i, j).is_nan()));
        (0..order).filter(|_| poisoned).for_each(|k| packed[k * order + k] = F::nan());
    }
}

/// A matrix as [`factor`] packed it.
#[derive(Clone, Copy)]
pub struct Factored<'a, F>(pub Matrix<'a, F>);

impl<'a, F: Real> Factored<'a, F> {
    fn order(self) -> usize {
        self.0.columns()
    }

    fn swaps(self) -> [Swaps<'a, F>; 2] {
        [0, 1].map(|row| Swaps(self.0.block(self.order() + row..self.order() + row + 1, 0..self.order())))
    }

    fn triangles(self) -> [Triangular<'a, F>; 2] {
        let square = self.0.block(0..self.order(), 0..self.order());
        [Triangular::lower(square).with_unit_diagonal(), Triangular::upper(square).with_unit_diagonal()]
    }

    fn pivot(self, k: usize) -> f64 {
        self.0.at(k, k).into()
    }

    /// The sign of the permutations times the product of the pivots that are `wanted`.
    fn signed_product(self, wanted: impl Fn(f64) -> bool) -> Scaled {
        let swaps: usize = self.swaps().iter().map(|swaps| swaps.pairs().count()).sum();
        let sign = Scaled::new(if swaps.is_multiple_of(2) { 1.0 } else { -1.0 });
        let pivots = (0..self.order()).map(|k| self.pivot(k)).filter(|&pivot| wanted(pivot));
        pivots.fold(sign, |product, pivot| product * Scaled::new(pivot))
    }

    pub fn determinant(self) -> F {
        F::of(self.signed_product(|_| true).value())
    }

    /// Writes the gradient of the determinant's derivative along all of `directions`.
    ///
    /// `work` holds a square for each direction and one more. If `strong`, zeros win in the solves.
    pub fn cofactors(self, directions: &[Matrix<F>], strong: bool, work: &mut [F], out: &mut [F]) {
        let order = self.order();
        let ([row_swaps, column_swaps], [lower, upper]) = (self.swaps(), self.triangles());
        let (turned, moved) = work.split_at_mut(order * order);
        for (direction, square) in directions.iter().zip(moved.chunks_exact_mut(order * order)) {
            direction.t().copy_to(turned);
            let mut sides = MatrixMut::new(turned, order, order);
            column_swaps.pairs().for_each(|(k, to)| sides.swap_rows(k, to));
            upper.t().solve_if(strong, sides.reborrow());
            sides.view().t().copy_to(square);
            let mut sides = MatrixMut::new(square, order, order);
            row_swaps.pairs().for_each(|(k, to)| sides.swap_rows(k, to));
            lower.solve_if(strong, sides);
        }
        turned.fill(F::zero());
        let ordinary = |pivot: f64| pivot != 0.0 && pivot.is_finite();
        let mut expansion = Expansion {
            factored: self,
            directions: moved,
            special: (0..order).filter(|&k| !ordinary(self.pivot(k))).collect(),
            rows: SmallVec::new(),
            depth: directions.len() + 1,
            adjugate: turned,
        };
        expansion.choose_rows(self.signed_product(ordinary));
        let mut sides = MatrixMut::new(turned, order, order);
        upper.solve_if(strong, sides.reborrow());
        column_swaps.pairs().rev().for_each(|(k, to)| sides.swap_rows(k, to));
        sides.view().t().copy_to(out);
        let mut sides = MatrixMut::new(out, order, order);
        lower.t().solve_if(strong, sides.reborrow());
        row_swaps.pairs().rev().for_each(|(k, to)| sides.swap_rows(k, to));
    }
}

/// The Leibniz formula at a diagonal matrix, keeping the terms that take one row from the differentiated
/// entry and one from each direction.
struct Expansion<'a, F> {
    factored: Factored<'a, F>,
    directions: &'a [F],
    /// The pivots that cannot be divided out of a product.
    special: SmallVec<[usize; 4]>,
    rows: SmallVec<[usize; 4]>,
    depth: usize,
    adjugate: &'a mut [F],
}

impl<F: Real> Expansion<'_, F> {
    /// `weight` is the product of the ordinary pivots in the rows not yet chosen.
    fn choose_rows(&mut self, weight: Scaled) {
        if self.rows.len() == self.depth {
            let others = self.special.iter().filter(|k| !self.rows.contains(k));
            let weight = others.fold(weight, |weight, &k| weight * Scaled::new(self.factored.pivot(k)));
            if weight.value() != 0.0 {
                self.choose_columns(&mut self.rows.clone(), 1, weight);
            }
            return;
        }
        for row in 0..self.factored.order() {
            if !self.rows.contains(&row) {
                let pivot = if self.special.contains(&row) { 1.0 } else { self.factored.pivot(row) };
                self.rows.push(row);
                self.choose_rows(weight / Scaled::new(pivot));
                self.rows.pop();
            }
        }
    }

    /// Gives direction `place` and those after it each of the columns left, and the entry the last one.
    fn choose_columns(&mut self, columns: &mut [usize], place: usize, term: Scaled) {
        let order = self.factored.order();
        if place == self.depth {
            self.adjugate[columns[0] * order + self.rows[0]] += F::of(term.value());
            return;
        }
        for other in std::iter::once(0).chain(place..self.depth) {
            columns.swap(place, other);
            let entry: f64 =
                self.directions[((place - 1) * order + self.rows[place]) * order + columns[place]].into();
            if entry != 0.0 {
                let signed = if other == place { entry } else { -entry };
                self.choose_columns(columns, place + 1, term * Scaled::new(signed));
            }
            columns.swap(place, other);
        }
    }
}
