//! QR by Householder's reflections.

use faer::dyn_stack::MemStack;
use faer::linalg::householder::apply_block_householder_on_the_left_in_place_with_conj as reflect;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::{Conj, MatRef, Par};

use super::{Failure, Wide, scratch};
use crate::rules::*;

/// Rows that differ in size by more than this are put in order first.
const GRADED: f64 = 1024.0;
/// Beyond this a reflection could overflow.
const HUGE: f64 = 1e300;

/// Writes Q and then R of a matrix that is not wide, row by row.
pub fn factor<F: Float>(matrix: MatRef<F>, out: &mut [F]) -> Result<(), Failure> {
    let mut packed = Wide::of(matrix)?;
    let [m, n] = packed.size;
    let [least, greatest] = row_sizes(&packed)?;
    let unit = if greatest > HUGE { f64::from(1 << 30) } else { 1.0 };
    if greatest > HUGE {
        packed.entries.iter_mut().for_each(|entry| *entry /= unit);
    }
    let swaps = if greatest > GRADED * least { pivot_rows(&packed)? } else { Vec::new() };
    swaps.iter().enumerate().for_each(|(i, &other)| packed.swap_rows(i, other));

    let block = recommended_block_size::<f64>(m, n);
    let (mut factors, mut q) = (Wide::zeros([block, n])?, Wide::zeros([m, n])?);
    let mut memory = scratch(qr_in_place_scratch::<f64>(m, n, block, Par::Seq, Default::default()))?;
    let stack = MemStack::new(&mut memory);
    qr_in_place(packed.view_mut(), factors.view_mut(), Par::Seq, stack, Default::default());

    // From the last block to the first, each reflection meets only the corner of the identity that it spans.
    q.view_mut().diagonal_mut().fill(1.0);
    for start in (0..n).step_by(block).rev() {
        let end = n.min(start + block);
        let (basis, factor) =
            (packed.view().get(start.., start..end), factors.view().get(..end - start, start..end));
        reflect(basis, factor, Conj::No, q.view_mut().get_mut(start.., start..), Par::Seq, stack);
    }
    swaps.iter().enumerate().rev().for_each(|(i, &other)| q.swap_rows(i, other));

    let signs = Vec::from_iter((0..n).map(|j| if packed.column(j)[j] < 0.0 { -1.0 } else { 1.0 }));
    let (upper, lower) = out.split_at_mut(m * n);
    q.write(&signs, upper);
    for (i, row) in lower.chunks_exact_mut(n).enumerate() {
        row[..i].fill(F::zero());
        (i..n).for_each(|j| row[j] = F::from_f64(packed.column(j)[i] * signs[i] * unit));
    }
    Ok(())
}

/// The least and the greatest of the rows' largest entries, without the rows of zeros.
fn row_sizes(matrix: &Wide) -> Result<[f64; 2], Failure> {
    let mut sizes = Wide::zeros([matrix.size[0], 1])?.entries;
    for j in 0..matrix.size[1] {
        for (size, &entry) in sizes.iter_mut().zip(matrix.column(j)) {
            *size = if f64::abs(entry) > *size { f64::abs(entry) } else { *size };
        }
    }
    let widen = |[least, greatest]: [f64; 2], size: f64| [f64::min(least, size), f64::max(greatest, size)];
    Ok(sizes.into_iter().filter(|&size| size > 0.0).fold([f64::INFINITY, 0.0], widen))
}

/// The row that elimination swaps into each place.
///
/// A reflection keeps the digits of light rows only if the largest entry of its column is on the diagonal.
fn pivot_rows(matrix: &Wide) -> Result<Vec<usize>, Failure> {
    let (mut work, [m, n]) = (Wide::of(matrix.view())?, matrix.size);
    let eliminate = |j: usize| {
        let size = |i: usize| f64::abs(work.column(j)[i]);
        let top = (j..m).fold(j, |top, i| if size(i) > size(top) { i } else { top });
        work.swap_rows(j, top);
        let (column, later) = work.entries[j * m..].split_at_mut(m);
        let pivot = if column[j] == 0.0 { 1.0 } else { column[j] };
        column[j + 1..].iter_mut().for_each(|entry| *entry /= pivot);
        for other in later.chunks_exact_mut(m) {
            let leading = other[j];
            other[j + 1..]
                .iter_mut()
                .zip(&column[j + 1..])
                .for_each(|(entry, share)| *entry -= share * leading);
        }
        top
    };
    Ok((0..n).map(eliminate).collect())
}
