//! Moves one column of the caller's rows into a slot, and back.

use ndarray::{ArrayView2, ArrayViewMut3, Axis};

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

/// Fills `slot` from a column. Spare lanes repeat the first row, so they raise no false alarm.
#[inline(always)]
pub(super) fn read<F: Copy>(table: &ArrayView2<F>, column: usize, block: Block, slot: &mut [F]) {
    let (used, spare) = slot.split_at_mut(block.len());
    match block {
        Block::Span { start, len } => {
            assert!(start + len <= table.nrows());
            let (first, stride) =
                (table.get_ptr([start, column]).expect("a column of the table"), table.strides()[0]);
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
