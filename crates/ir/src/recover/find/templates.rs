//! The shapes of pieces. What a piece reads from outside, constants included, is no part of its shape.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use super::sums::{Sum, completed};
use super::{Flow, variables};
use crate::graph::Id;
use crate::trace::{CONSTANT, Callee, Code, Instruction, Rigor};

/// An operand of a template with this bit is one of its slots.
pub(crate) const OUTSIDE: Id = 1 << 31;

pub(crate) struct Template {
    pub(crate) instructions: Vec<Instruction>,
    /// The position and the side of each operand from outside.
    pub(crate) slots: Vec<(u32, u8)>,
    /// The positions of the values that some copy passes on, and those of the terms.
    pub(crate) results: Vec<u32>,
    pub(crate) terms: Vec<u32>,
    /// The positions that a guard depends on in some copy.
    guarded: Vec<bool>,
    /// Whether its functions must give the standard library's very bits.
    pub(crate) strict: bool,
    pub(crate) copies: usize,
    /// Where its first copy starts.
    example: usize,
}

impl Template {
    fn new(flow: &Flow, piece: Range<usize>) -> Self {
        let (mut instructions, mut slots) = (flow.instructions[piece.clone()].to_vec(), Vec::new());
        for (position, instruction) in (0..).zip(&mut instructions) {
            for side in 0..instruction.reads().len() {
                instruction.operands[side] = local(instruction.operands[side], &piece).unwrap_or_else(|| {
                    slots.push((position, side as u8));
                    OUTSIDE | (slots.len() as Id - 1)
                });
            }
        }
        let is_term = |&position: &u32| matches!(instructions[position as usize].code, Code::Term(_));
        let terms = (0..piece.len() as u32).filter(is_term).collect();
        let (results, guarded) = (Vec::new(), vec![false; piece.len()]);
        Self { instructions, slots, results, terms, guarded, strict: false, copies: 0, example: piece.start }
    }

    pub(crate) fn len(&self) -> usize {
        self.instructions.len()
    }

    /// The positions of its guards.
    pub(crate) fn guards(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.instructions).filter(|(_, it)| matches!(it.code, Code::Guard(..))).map(|(at, _)| at)
    }

    /// Whether a slot is the name of a table.
    pub(crate) fn is_table(&self, slot: usize) -> bool {
        let is_picked_from = |&(at, side): &(u32, u8)| {
            side == 0 && matches!(self.instructions[at as usize].code, Code::Pick(_))
        };
        self.slots.get(slot).is_some_and(is_picked_from)
    }

    /// Whether nothing comes of it.
    pub(crate) fn is_dead(&self) -> bool {
        self.results.is_empty() && self.terms.is_empty() && self.guards().next().is_none()
    }

    /// Makes it strict if a guard depends on a function whose vector form `differs` from the scalar one.
    pub(super) fn restrict_strictness(&mut self, differs: impl Fn(Code) -> bool) {
        self.strict =
            self.instructions.iter().zip(&self.guarded).any(|(it, &guarded)| guarded && differs(it.code));
    }
}

#[inline(always)]
fn local(operand: Id, piece: &Range<usize>) -> Option<Id> {
    Some(operand.wrapping_sub(piece.start as Id)).filter(|&position| (position as usize) < piece.len())
}

/// The operands as positions in the piece. One from outside is the piece's length.
#[inline(always)]
fn wiring(Instruction { operands: [a, b], .. }: &Instruction, piece: &Range<usize>) -> [Id; 2] {
    let position = |operand: Id| operand.wrapping_sub(piece.start as Id).min((piece.end - piece.start) as Id);
    [position(*a), position(*b)]
}

#[inline(always)]
pub(super) fn alike(flow: &Flow, a: Range<usize>, b: Range<usize>) -> bool {
    let mut pairs = flow.instructions[a.clone()].iter().zip(&flow.instructions[b.clone()]);
    let same_code =
        |x: Code, y: Code| if let (Code::Binary(x), Code::Binary(y)) = (x, y) { x == y } else { x == y };
    a.len() == b.len() && pairs.all(|(x, y)| same_code(x.code, y.code) & (wiring(x, &a) == wiring(y, &b)))
}

/// The template of each piece, and the templates.
pub(super) fn classify(flow: &Flow, starts: &[Id]) -> (Vec<u32>, Vec<Template>) {
    let (mut templates, mut by_hash) = (Vec::<Template>::new(), FxHashMap::<u64, Vec<u32>>::default());
    // The template that followed each one last time, which is nearly always the one that does so again.
    let (mut successors, mut previous) = (vec![0], 0);
    let kinds = starts.windows(2).map(|bounds| {
        let piece = bounds[0] as usize..bounds[1] as usize;
        let fits = |kind: &u32| {
            let template = templates.get(*kind as usize);
            template.is_some_and(|it| alike(flow, it.example..it.example + it.len(), piece.clone()))
        };
        let kind = Some(successors[previous]).filter(fits).ok_or(()).or_else(|()| {
            let mut hasher = FxHasher::default();
            flow.instructions[piece.clone()]
                .iter()
                .for_each(|it| (it.code, wiring(it, &piece)).hash(&mut hasher));
            let candidates = by_hash.entry(hasher.finish()).or_default();
            candidates.iter().copied().find(fits).ok_or(candidates)
        });
        let kind = kind.unwrap_or_else(|candidates| {
            candidates.push(templates.len() as u32);
            templates.push(Template::new(flow, piece));
            successors.push(0);
            templates.len() as u32 - 1
        });
        templates[kind as usize].copies += 1;
        (successors[previous], previous) = (kind, kind as usize);
        kind
    });
    (kinds.collect(), templates)
}

/// Finds the results of each template, and what its guards and those of later pieces depend on.
pub(super) fn annotate(flow: &Flow, starts: &[Id], kinds: &[u32], sums: &[Sum], templates: &mut [Template]) {
    let mut passed_on: Vec<Vec<bool>> =
        templates.iter().map(|template| vec![false; template.len()]).collect();
    for (bounds, &kind) in starts.windows(2).zip(kinds) {
        let last_uses = &flow.last_uses[bounds[0] as usize..bounds[1] as usize];
        passed_on[kind as usize]
            .iter_mut()
            .zip(last_uses)
            .for_each(|(passed, &last)| *passed |= last >= bounds[1]);
    }
    for (template, passed_on) in templates.iter_mut().zip(passed_on) {
        let is_value = |at: usize| !matches!(template.instructions[at].code, Code::Term(_));
        template.results =
            (0..template.len()).filter(|&at| passed_on[at] && is_value(at)).map(|at| at as u32).collect();
    }
    let is_guard = |instruction: &Instruction| matches!(instruction.code, Code::Guard(.., Rigor::Strict));
    if !templates.iter().any(|template| template.instructions.iter().any(is_guard)) {
        return;
    }
    let mut guarded = vec![false; flow.instructions.len()];
    let kernels = flow.calls.iter().filter(|call| matches!(call.callee, Callee::Program(_)));
    let operands = kernels.flat_map(|call| &call.operands).filter(|&&operand| operand < CONSTANT);
    operands.for_each(|&operand| guarded[operand as usize] = true);
    for (bounds, &kind) in starts.windows(2).zip(kinds).rev() {
        for id in (bounds[0] as usize..bounds[1] as usize).rev() {
            let instruction = &flow.instructions[id];
            if !guarded[id] && !is_guard(instruction) {
                continue;
            }
            variables(instruction).for_each(|operand| guarded[operand] = true);
            templates[kind as usize].guarded[id - bounds[0] as usize] = true;
            if let Some(sum) = completed(sums, instruction, id) {
                let parts = sum.terms.iter().chain([&sum.start]).filter(|&&part| part < CONSTANT);
                parts.for_each(|&part| guarded[part as usize] = true);
            }
        }
    }
}
