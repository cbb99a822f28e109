//! Chooses what stays in registers for all rows of a loop: sums, carries, constants, shared operands and pointers.

use std::cmp::Reverse;

use dualtape_ir::native::{Access, Spread};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lower::Low;
use crate::slots::Slots;
use crate::target::{Format, Register};

/// A body this short waits for what passes through memory, so that gets registers even if other values then lack them.
const SHORT_BODY: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Resident {
    pub(crate) access: Access,
    pub(crate) register: Register,
    pub(crate) is_written: bool,
}

/// The most values that are live at once, apart from those at fixed addresses.
fn pressure(body: &[Low]) -> usize {
    let mut first_uses = vec![usize::MAX; body.len()];
    for (id, low) in body.iter().enumerate().rev() {
        if low.has_effect() || first_uses[id] != usize::MAX {
            low.operands().iter().for_each(|&operand| first_uses[operand as usize] = id);
        }
    }
    let mut is_live = vec![false; body.len()];
    let (mut live, mut most) = (0, 0);
    for (id, low) in body.iter().enumerate().rev() {
        if matches!(low, Low::Load(_)) || !low.has_effect() && !is_live[id] {
            continue;
        }
        live -= usize::from(is_live[id]);
        for operand in low.operands().iter().map(|&operand| operand as usize) {
            // A load is made at its first use.
            let is_counted = !matches!(body[operand], Low::Load(Access { word: None, .. }));
            live += usize::from(is_counted && !std::mem::replace(&mut is_live[operand], true));
        }
        most = most.max(live);
        for operand in low.operands().iter().map(|&operand| operand as usize) {
            if matches!(body[operand], Low::Load(_)) && first_uses[operand] == id {
                live -= usize::from(std::mem::take(&mut is_live[operand]));
            }
        }
    }
    most
}

/// `body` is the loop's usual row, `stores` is all that any row stores to, and `registers` are free.
pub(crate) fn residents(body: &[Low], stores: &[Access], slots: &Slots, format: Format, registers: &[Register]) -> Vec<Resident> {
    if body.iter().any(|low| matches!(low, Low::Call(..))) {
        return Vec::new();
    }
    let span = |access: Access| {
        let len = if access.spread == Spread::Consecutive { format.lanes } else { 1 };
        access.offset..access.offset + len as i32
    };
    let overlaps = |a: Access, b: Access| {
        a.pointer == b.pointer && b.word.is_none() && span(a).start < span(b).end && span(b).start < span(a).end
    };
    let (mut written, mut read) = (Vec::new(), Vec::new());
    for low in body {
        let &Low::Load(access @ Access { word: None, spread: Spread::Same | Spread::Consecutive, .. }) = low else { continue };
        let is_total = format.lanes > 1 && access.spread == Spread::Consecutive && stores.contains(&access);
        let list = match () {
            () if slots.contains(access) || is_total => &mut written,
            () if stores.iter().any(|&store| overlaps(access, store)) => continue,
            () => &mut read,
        };
        if list.len() < registers.len() && !list.contains(&access) {
            list.push(access);
        }
    }
    let spare = registers.len().saturating_sub(pressure(body) + 3);
    let needed = if body.len() <= SHORT_BODY { written.len().min(registers.len() / 3) } else { 0 };
    let chosen = written.iter().map(|&it| (it, true)).chain(read.iter().map(|&it| (it, false)));
    let resident = |((access, is_written), &register)| Resident { access, register, is_written };
    chosen.zip(registers.iter().rev()).take(spare.max(needed)).map(resident).collect()
}

/// The pointers that a row reads through, the most used first, and how many words it adds to them.
pub(crate) fn addressing(body: &[Low], residents: &[Resident]) -> (Vec<u32>, usize) {
    let mut uses: FxHashMap<u32, usize> = FxHashMap::default();
    let mut words = FxHashSet::default();
    for access in body.iter().filter_map(Low::access).filter(|&access| residents.iter().all(|it| it.access != access)) {
        *uses.entry(access.pointer).or_default() += 1;
        words.extend(access.word.filter(|_| access.spread != Spread::Listed));
    }
    let mut pointers = Vec::from_iter(uses.keys().copied());
    pointers.sort_by_key(|pointer| (Reverse(uses[pointer]), *pointer));
    (pointers, words.len())
}
