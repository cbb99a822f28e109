//! The determinant and its derivatives of every order, at singular matrices too.
//!
//! With P A Q = L D U, for the scaled A and unit triangles L and U with small entries, det(A + E) is
//! ± det(D + L⁻¹ P E Q U⁻¹). At a diagonal matrix each derivative is a short sum of products, in
//! which nothing is divided by a zero.

use faer::MatRef;
use smallvec::SmallVec;

use super::balance::{exponent, middle};
use super::lu::{self, Packed};
use super::matrix::{by_rows, by_rows_mut, copy};
use super::triangular::Triangular;
use crate::real::Real;
use crate::scaled::Scaled;

/// Row pivoting is kept while no entry of U exceeds this; beyond it higher derivatives would lose digits.
const GROWTH_LIMIT: f64 = 256.0;

/// Writes L, D and U in the layout of [`Packed`], with the row swaps and the column swaps.
pub fn factor<F: Real>(matrix: MatRef<F>, packed: &mut [F]) {
    let order = matrix.nrows();
    lu::factor(matrix, false, packed);
    (0..order).for_each(|k| packed[(order + 3) * order + k] = F::of(k as f64));
    let square = Packed(by_rows(packed, order, order)).square();
    let is_tame = |entry: F, pivot: F| pivot.is_finite() && entry.abs() <= pivot.abs() * F::of(GROWTH_LIMIT);
    if !(0..order).all(|j| (0..=j).all(|k| is_tame(square[(k, j)], square[(k, k)]))) {
        let entries = || (0..order).flat_map(|i| (0..order).map(move |j| matrix[(i, j)]));
        if entries().all(F::is_finite) {
            lu::factor_completely(matrix, packed);
        } else if entries().any(F::is_nan) {
            packed[..order * order].fill(F::nan());
        }
    }
    let mut square = by_rows_mut(packed, order, order).transpose_mut();
    for j in 0..order {
        for k in 0..j {
            let pivot = square[(k, k)];
            if !pivot.is_zero() {
                square[(k, j)] /= pivot;
            }
        }
    }
}

/// A matrix as [`factor`] packed it.
#[derive(Clone, Copy)]
pub struct Factored<'a, F>(pub Packed<'a, F>);

impl<F: Real> Factored<'_, F> {
    fn order(self) -> usize {
        self.0.square().nrows()
    }

    fn pivot(self, k: usize) -> f64 {
        self.0.square()[(k, k)].into()
    }

    /// The sign of the permutations times the product of the pivots that are `wanted`.
    fn signed_product(self, wanted: impl Fn(f64) -> bool) -> Scaled {
        let swaps = self.0.row_swaps().count() + self.0.column_swaps().count();
        let sign = Scaled::new(if swaps.is_multiple_of(2) { 1.0 } else { -1.0 });
        let pivots = (0..self.order()).map(|k| self.pivot(k)).filter(|&pivot| wanted(pivot));
        pivots.fold(sign, |product, pivot| product * Scaled::new(pivot))
    }

    pub fn determinant(self) -> F {
        F::of((self.signed_product(|_| true) * Scaled::power_of_two(-self.0.scaling().total())).value())
    }

    /// Writes the gradient of the determinant's derivative along all of `directions`.
    ///
    /// `work` holds a square for each direction. If `strong`, zeros win in the solves.
    pub fn cofactors(self, directions: &[MatRef<F>], strong: bool, work: &mut [F], out: &mut [F]) {
        let (order, square) = (self.order(), self.0.square());
        let (row_swaps, column_swaps) = (self.0.row_swaps(), self.0.column_swaps());
        let lower = Triangular::lower(square).with_unit_diagonal();
        let upper = Triangular::upper(square).with_unit_diagonal();
        // The scaled problem is worked near 1, and its power of two is put back at the end.
        let (scaling, mut power) = (self.0.scaling(), -self.0.scaling().total());
        for (&direction, moved) in directions.iter().zip(work.chunks_exact_mut(order * order)) {
            let mut moved = by_rows_mut(moved, order, order);
            copy(direction, moved.as_mut());
            if !scaling.is_trivial() {
                let places = (0..order).flat_map(|i| (0..order).map(move |j| (i, j)));
                let size =
                    middle(places.filter_map(|(i, j)| Some(exponent(moved[(i, j)])? + scaling.at(i, j))));
                scaling.apply(-size, moved.as_mut());
                power += size;
            }
            row_swaps.apply(moved.as_mut());
            column_swaps.apply(moved.as_mut().transpose_mut());
            lower.solve(strong, moved.as_mut());
            upper.t().solve(strong, moved.transpose_mut());
        }
        out.fill(F::zero());
        let ordinary = |pivot: f64| pivot != 0.0 && pivot.is_finite();
        let mut expansion = Expansion {
            factored: self,
            directions: work,
            special: (0..order).filter(|&k| !ordinary(self.pivot(k))).collect(),
            rows: SmallVec::new(),
            depth: directions.len() + 1,
            cofactors: out,
        };
        let weight = self.signed_product(ordinary);
        let size = if scaling.is_trivial() { 0 } else { weight.exponent() };
        expansion.choose_rows(weight * Scaled::power_of_two(-size));
        let mut cofactors = by_rows_mut(out, order, order);
        upper.solve(strong, cofactors.as_mut().transpose_mut());
        lower.t().solve(strong, cofactors.as_mut());
        column_swaps.undo(cofactors.as_mut().transpose_mut());
        row_swaps.undo(cofactors.as_mut());
        scaling.apply(power + size, cofactors);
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
    cofactors: &'a mut [F],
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
            self.cofactors[self.rows[0] * order + columns[0]] += F::of(term.value());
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
