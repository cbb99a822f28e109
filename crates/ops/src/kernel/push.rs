//! The transpose of `pull`: adding each entry back where it came from.

use std::ops::{AddAssign, Range};

use super::axis_map::{Steps, without_blocks};
use super::{AxisMap, Strided, worth_splitting};

/// Does `total[maps[0](i), maps[1](j), ..] += terms[i, j, ..]`, where `total` has `shape` in row-major order.
/// Terms that meet are added in row-major order, on any number of threads.
pub(crate) fn push_add<T: Copy + Into<Sum> + Sync, Sum: AddAssign + Send>(
    terms: Strided<'_, T>,
    maps: &[AxisMap],
    shape: &[usize],
    total: &mut [Sum],
) {
    match without_blocks(maps, shape, terms.contiguous_axes()) {
        _ if total.is_empty() || terms.shape().contains(&0) => {}
        [] => total[0] += terms.value().into(),
        maps => add(terms, maps, shape, total.len() / shape[0], total),
    }
}

/// `total` has `row` entries for each position on its first axis.
fn add<T: Copy + Into<Sum> + Sync, Sum: AddAssign + Send>(
    terms: Strided<'_, T>,
    maps: &[AxisMap],
    shape: &[usize],
    row: usize,
    total: &mut [Sum],
) {
    let map = &maps[0];
    if shape.len() == 1 {
        return add_vector(terms, map, total);
    }
    let inner_row = row / shape[1];
    let add_row = |position: usize, total: &mut [Sum]| match &maps[1..] {
        [] => {
            let terms = terms.at(position).as_slice().expect("the rest is one block");
            total.iter_mut().zip(terms).for_each(|(total, &term)| *total += term.into());
        }
        inner => add(terms.at(position), inner, &shape[1..], inner_row, total),
    };
    // Rows that cannot meet may be shared out, if there is enough to add and not just a large total.
    let dense = || terms.shape().iter().product::<usize>() >= total.len() / 2;
    if worth_splitting(total) && map.is_identity(shape[0]) && dense() {
        return in_halves(0..map.len, row, total, &add_row);
    }
    let mut position = 0;
    map.for_runs(0..map.len, |len, steps| {
        if let Some(steps) = steps {
            (0..len).for_each(|k| add_row(position + k, &mut total[steps.nth(k) * row..][..row]));
        }
        position += len;
    });
}

fn in_halves<T: Send>(
    positions: Range<usize>,
    row: usize,
    total: &mut [T],
    add_row: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    if worth_splitting(total) && positions.len() > 1 {
        let middle = positions.start + positions.len() / 2;
        let (front, back) = total.split_at_mut((middle - positions.start) * row);
        rayon::join(
            || in_halves(positions.start..middle, row, front, add_row),
            || in_halves(middle..positions.end, row, back, add_row),
        );
    } else {
        positions.zip(total.chunks_exact_mut(row)).for_each(|(position, total)| add_row(position, total));
    }
}

fn add_vector<T: Copy + Into<Sum>, Sum: AddAssign>(terms: Strided<'_, T>, map: &AxisMap, total: &mut [Sum]) {
    if let Some(indices) = map.as_listed() {
        return indices.iter().enumerate().for_each(|(k, &index)| total[index] += terms.at(k).value().into());
    }
    let mut position = 0;
    map.for_runs(0..map.len, |len, steps| {
        match steps {
            Some(Steps { start, step: 1 }) => {
                terms.zip(Steps::up_from(position), &mut total[start..start + len], |sum, term| {
                    *sum += term.into()
                });
            }
            Some(steps) => {
                (0..len).for_each(|k| total[steps.nth(k)] += terms.at(position + k).value().into())
            }
            None => {}
        }
        position += len;
    });
}
