//! QR by Householder's reflections.

use faer::dyn_stack::MemStack;
use faer::linalg::householder::apply_block_householder_on_the_left_in_place_with_conj as reflect;
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::{Conj, MatRef, Par};

use super::{Failure, Wide, scratch};
use crate::rules::*;

/// Writes Q and then R of a matrix that is not wide, row by row.
pub fn factor<F: Float>(matrix: MatRef<F>, out: &mut [F]) -> Result<(), Failure> {
    let mut packed = Wide::of(matrix)?;
    let [m, n] = packed.size;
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

    let signs = Vec::from_iter((0..n).map(|j| if packed.column(j)[j] < 0.0 { -1.0 } else { 1.0 }));
    let (upper, lower) = out.split_at_mut(m * n);
    q.write(&signs, upper);
    for (i, row) in lower.chunks_exact_mut(n).enumerate() {
        row[..i].fill(F::zero());
        (i..n).for_each(|j| row[j] = F::from_f64(packed.column(j)[i] * signs[i]));
    }
    Ok(())
}
