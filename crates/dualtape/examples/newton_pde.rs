//! Newton's method on Bratu's equation, -Δu = λ eᵘ on the unit square with u = 0 on its edge.
//!
//! The Jacobian has 2,401 columns and takes a handful of seeds. Its pattern is found once.

use dualtape::prelude::*;
use dualtape::{Error, SparseMatrix};
use ndarray::{Array1, Array2, s};

const SIDE: usize = 49;
const LAMBDA: f64 = 6.0;

#[allow(clippy::reversed_empty_ranges)] // In a slice, a negative end counts from the back.
fn residual<S: Scalar>(u: &Tensor<S>) -> Tensor<S> {
    let spacing = 1.0 / (SIDE + 1) as f64;
    let halo = u.padded(&[(1, 1), (1, 1)], 0.0);
    let vertical = halo.slice(s![..-2, 1..-1]) + halo.slice(s![2.., 1..-1]);
    let horizontal = halo.slice(s![1..-1, ..-2]) + halo.slice(s![1..-1, 2..]);
    u * 4.0 - vertical - horizontal - u.exp() * (LAMBDA * spacing * spacing)
}

/// Conjugate gradients. With the feature `faer-0_24`, `matrix.into()` leads to faer's direct solvers.
fn solve(matrix: &SparseMatrix, mut remainder: Array1<f64>) -> Array1<f64> {
    let (mut solution, mut direction) = (Array1::zeros(matrix.ncols()), remainder.clone());
    let mut squared = remainder.dot(&remainder);
    let enough = 1e-12 * squared;
    while squared > enough {
        let mut image = Array1::zeros(matrix.nrows());
        matrix.triplets().for_each(|(row, col, entry)| image[row] += entry * direction[col]);
        let length = squared / direction.dot(&image);
        solution.scaled_add(length, &direction);
        remainder.scaled_add(-length, &image);
        let earlier = std::mem::replace(&mut squared, remainder.dot(&remainder));
        direction = direction * (squared / earlier) + &remainder;
    }
    solution
}

fn main() -> Result<(), Error> {
    let mut u = Array2::<f64>::zeros((SIDE, SIDE));
    let mut prepared = PreparedSparsity::new();
    for iteration in 0..10 {
        let (misfit, jacobian) = prepared.value_and_jacobian(residual, &u)?;
        let misfit = Array1::from_iter(misfit);
        let norm = misfit.dot(&misfit).sqrt();
        println!("iteration {iteration}: residual {norm:.1e}");
        if norm < 1e-12 {
            let (entries, colors, detections) = (jacobian.nnz(), jacobian.colors(), prepared.detections());
            println!("{entries} entries from {colors} seeds; patterns found: {detections}");
            println!("u at the centre: {:.4}", u[[SIDE / 2, SIDE / 2]]);
            return Ok(());
        }
        u.iter_mut().zip(solve(&jacobian, misfit)).for_each(|(u, step)| *u -= step);
    }
    Err(Error::user("Newton's method did not converge"))
}
