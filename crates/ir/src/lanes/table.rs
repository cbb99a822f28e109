//! Moves columns of the caller's rows into slots, and back.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use dualtape_core::Float;
use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use pulp::Simd;

use super::vector::Lane;

/// The neighbouring columns that move together, transposed in registers.
pub(super) const TILE: usize = 4;
pub(super) const CACHE_LINE: usize = 64;

/// Some rows of a table, in increasing order.
#[derive(Clone, Copy)]
pub(super) enum Block<'a> {
    Span { start: usize, len: usize },
    Listed(&'a [u32]),
}

impl<'a> Block<'a> {
    /// `rows` is sorted and not empty.
    pub(super) fn new(rows: &'a [u32]) -> Self {
        let (start, len) = (rows[0] as usize, rows.len());
        if rows[len - 1] as usize - start == len - 1 { Self::Span { start, len } } else { Self::Listed(rows) }
    }

    pub(super) fn len(self) -> usize {
        match self {
            Self::Span { len, .. } => len,
            Self::Listed(rows) => rows.len(),
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

/// Asks for the next block of a column-major table's column, given its `len` entries in this one.
#[inline(always)]
fn prefetch_column<F>(first: *const F, stride: isize, len: usize) {
    if stride == 1 {
        let next = first.wrapping_add(len).cast::<u8>();
        (0..len * size_of::<F>()).step_by(CACHE_LINE).for_each(|offset| prefetch(next.wrapping_add(offset)));
    }
}

/// Walks over the next block of a row-major table, a little for each instruction of this block. Its memory then
/// arrives during the arithmetic; asking for it in bursts stalls as long as not asking.
#[derive(Clone, Copy)]
pub(super) struct Lookahead {
    address: *const u8,
    step: usize,
}

impl Lookahead {
    /// For a table of these `entries`, if they are in row-major order, and so many `rows`.
    #[inline(always)]
    pub(super) fn new<F>(
        entries: Option<&[F]>,
        rows: usize,
        next_block: Range<usize>,
        instructions: usize,
    ) -> Self {
        match entries.filter(|entries| !entries.is_empty()) {
            Some(entries) => {
                let row_bytes = size_of_val(entries) / rows;
                let address = entries.as_ptr().cast::<u8>().wrapping_add(next_block.start * row_bytes);
                Self { address, step: (next_block.len() * row_bytes).div_ceil(instructions.max(1)) }
            }
            // An address that is mapped, since a miss in the page tables is slow.
            None => Self { address: &0, step: 0 },
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}

/// Fills `slot` from a column. Spare lanes repeat the first row, so they raise no false alarm.
#[inline(always)]
pub(super) fn read<F: Copy>(table: &ArrayView2<F>, column: usize, block: Block, slot: &mut [F]) {
    let (used, spare) = slot.split_at_mut(block.len());
    match block {
        Block::Span { start, len } => {
            assert!(start + len <= table.nrows());
            let (first, stride) =
                (table.get_ptr([start, column]).expect("a column of the table"), table.strides()[0]);
            prefetch_column(first, stride, len);
            // SAFETY: the column exists, and so do `len` rows from `start`.
            unsafe { copy_strided(first, stride, used.as_mut_ptr(), 1, len) }
        }
        Block::Listed(rows) => {
            used.iter_mut().zip(rows).for_each(|(lane, &row)| *lane = table[[row as usize, column]])
        }
    }
    spare.fill(used[0]);
}

/// Copies `slot` to one entry of each row's matrix, counted row by row.
#[inline(always)]
pub(super) fn write<F: Copy>(table: &mut ArrayViewMut3<F>, entry: usize, block: Block, slot: &[F]) {
    let width = table.len_of(Axis(2));
    let (i, j) = if entry < width { (0, entry) } else { (entry / width, entry % width) };
    let used = &slot[..block.len()];
    match block {
        Block::Span { start, len } => {
            assert!(start + len <= table.len_of(Axis(0)));
            let stride = table.strides()[0];
            let first = table.get_mut_ptr([start, i, j]).expect("an entry of the table");
            prefetch_column(first, stride, len);
            // SAFETY: the entry exists, and so do `len` rows from `start`.
            unsafe { copy_strided(used.as_ptr(), 1, first, stride, len) }
        }
        Block::Listed(rows) => {
            used.iter().zip(rows).for_each(|(&lane, &row)| table[[row as usize, i, j]] = lane)
        }
    }
}

/// # Safety
/// Both pointers are valid for `len` entries at their strides, and the two sets do not overlap.
#[inline(always)]
unsafe fn copy_strided<F: Copy>(
    from: *const F,
    from_stride: isize,
    to: *mut F,
    to_stride: isize,
    len: usize,
) {
    // SAFETY: as the caller promises.
    unsafe {
        if from_stride == 1 && to_stride == 1 {
            return to.copy_from_nonoverlapping(from, len);
        }
        for lane in 0..len as isize {
            *to.offset(lane * to_stride) = *from.offset(lane * from_stride);
        }
    }
}

/// Interleaving may shuffle the lanes. This gives the lane that each group of [`TILE`] entries belongs to.
#[inline(always)]
fn lane_order<F: Float + Lane, S: Simd>(simd: S) -> [usize; 16] {
    let mut counting = F::Vector::<S>::zeroed();
    for (lane, entry) in cast_slice_mut::<_, F>(std::slice::from_mut(&mut counting)).iter_mut().enumerate() {
        *entry = F::literal(lane as f64);
    }
    let (groups, mut order) = (F::interleaved(simd, [counting; TILE]), [0; 16]);
    for (lane, group) in order.iter_mut().zip(cast_slice::<_, [F; TILE]>(&groups)) {
        *lane = group[0].into() as usize;
    }
    order
}

/// Fills [`TILE`] slots from the columns from `column` on, given the whole block's `rows` one after another.
#[inline(always)]
pub(super) fn read_tile<F: Float + Lane, S: Simd, const N: usize>(
    simd: S,
    rows: &[F],
    column: usize,
    slots: &mut [[F::Vector<S>; N]],
    chosen: [u32; TILE],
) {
    let (lanes, order) = (size_of::<F::Vector<S>>() / size_of::<F>(), lane_order::<F, S>(simd));
    let width = rows.len() / (N * lanes);
    for (vector, rows) in rows.chunks_exact(lanes * width).enumerate().take(N) {
        let mut groups = [F::Vector::<S>::zeroed(); TILE];
        for (group, lane) in cast_slice_mut::<_, [F; TILE]>(&mut groups).iter_mut().zip(order) {
            group.copy_from_slice(&rows[lane * width + column..][..TILE]);
        }
        for (slot, entries) in chosen.into_iter().zip(F::deinterleaved(simd, groups)) {
            slots[slot as usize][vector] = entries;
        }
    }
}

/// The inverse of [`read_tile`].
#[inline(always)]
pub(super) fn write_tile<F: Float + Lane, S: Simd, const N: usize>(
    simd: S,
    rows: &mut [F],
    column: usize,
    slots: &[[F::Vector<S>; N]],
    [a, b, c, d]: [u32; TILE],
) {
    let (lanes, order) = (size_of::<F::Vector<S>>() / size_of::<F>(), lane_order::<F, S>(simd));
    let width = rows.len() / (N * lanes);
    let [a, b, c, d] = [&slots[a as usize], &slots[b as usize], &slots[c as usize], &slots[d as usize]];
    for (vector, rows) in rows.chunks_exact_mut(lanes * width).enumerate().take(N) {
        let groups = F::interleaved(simd, [a[vector], b[vector], c[vector], d[vector]]);
        for (group, lane) in cast_slice::<_, [F; TILE]>(&groups).iter().zip(order) {
            rows[lane * width + column..][..TILE].copy_from_slice(group);
        }
    }
}
