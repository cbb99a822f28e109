//! Adds the terms of long sums in the order in which they were written.

use dualtape_core::Float;

use crate::loops::{Addition, Terms};

/// This many sums side by side hide the latency of an addition.
const TOGETHER: usize = 4;

pub(super) fn in_order<F: Float>(start: F, terms: &[F]) -> F {
    terms.iter().fold(start, |sum, &term| sum + term)
}

/// Adds up the first terms of each list in turn, and then the rest of each.
#[inline(always)]
fn together<F: Float, T>(
    mut sums: [F; TOGETHER],
    lists: [&[T]; TOGETHER],
    term: impl Fn(&T) -> F,
) -> [F; TOGETHER] {
    let common = lists.iter().map(|list| list.len()).min().unwrap_or(0);
    let heads = lists.map(|list| &list[..common]);
    for at in 0..common {
        sums.iter_mut().zip(heads).for_each(|(sum, head)| *sum += term(&head[at]));
    }
    std::array::from_fn(|index| lists[index][common..].iter().fold(sums[index], |sum, it| sum + term(it)))
}

/// The additions need nothing of each other.
pub(super) fn add_up<F: Float>(arena: &mut [F], additions: &[Addition]) {
    for additions in additions.chunks(TOGETHER) {
        let entries = |run: &std::ops::Range<u32>| &arena[run.start as usize..run.end as usize];
        let (mut sums, mut runs, mut lists) =
            ([F::zero(); TOGETHER], [&[][..]; TOGETHER], [&[][..]; TOGETHER]);
        for (index, addition) in additions.iter().enumerate() {
            sums[index] = arena[addition.from as usize];
            match &addition.terms {
                Terms::Listed(places) => lists[index] = places,
                Terms::Runs(all) if let [run] = &all[..] => runs[index] = entries(run),
                Terms::Runs(all) => sums[index] = all.iter().map(entries).fold(sums[index], in_order),
            }
        }
        let sums = together(together(sums, runs, |&term| term), lists, |&place| arena[place as usize]);
        additions.iter().zip(sums).for_each(|(addition, sum)| arena[addition.sum as usize] = sum);
    }
}
