//! Looks at each operand of a body over all its copies, and writes the body in terms of the distinct ones.

use std::hash::Hasher;
use std::sync::Arc;

use dualtape_core::table::{Binary, Unary};
use rustc_hash::{FxHashMap, FxHasher};

use super::cells::{Cells, Place};
use super::find::{OUTSIDE, Template};
use crate::graph::{Id, Op, Width};
use crate::program::{Access, Body, Draft};
use crate::trace::{CONSTANT, Code, Instruction};

/// The pieces of a trace that are the trips of one loop.
#[derive(Default)]
pub(super) struct Copies {
    pub(super) template: usize,
    /// The first instruction of each.
    pub(super) starts: Vec<Id>,
    /// The first trip of each wave.
    pub(super) waves: Vec<u32>,
    /// The place of each result of the first trip. Those of the others follow it.
    pub(super) results: Vec<Place>,
}

/// What a slot of a template is in one loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Literal(u64),
    Read(usize),
    /// The read of a table, and that of an offset for its indices if the trips have different ones.
    Table(usize, Option<usize>),
}

pub(super) struct Columns<'a> {
    functions: &'a [Unary],
    /// For each template, the slots that have been the same literal in all its loops.
    literals: Vec<Option<Vec<Option<u64>>>>,
    bodies: FxHashMap<(usize, Vec<Operand>), Arc<Body>>,
    spare: Vec<Place>,
}

fn is_constant(column: &[Place]) -> bool {
    column.iter().fold(CONSTANT, |all, place| all & place) != 0
}

/// For each column, the first one that is equal to it.
fn representatives(columns: &[&[Place]], cells: &Cells<'_>) -> Vec<usize> {
    let mut by_sample: FxHashMap<u64, usize> = FxHashMap::default();
    let are_equal = |a: &[Place], b: &[Place]| {
        let is_same = |(&a, &b): (&Place, &Place)| {
            a == b || a.min(b) >= CONSTANT && cells.constant(a).to_bits() == cells.constant(b).to_bits()
        };
        a == b || a.iter().zip(b).all(is_same)
    };
    let representative = |(index, column): (usize, &&[Place])| {
        let mut hasher = FxHasher::default();
        for &place in column.iter().step_by(column.len().div_ceil(64)) {
            hasher.write_u64(if place >= CONSTANT { !cells.constant(place).to_bits() } else { place.into() });
        }
        let known = by_sample.entry(hasher.finish()).or_insert(index);
        if !are_equal(columns[*known], column) {
            *known = index;
        }
        *known
    };
    columns.iter().enumerate().map(representative).collect()
}

impl<'a> Columns<'a> {
    pub(super) fn new(functions: &'a [Unary], templates: usize) -> Self {
        Self { functions, literals: vec![None; templates], bodies: FxHashMap::default(), spare: Vec::new() }
    }

    /// Room for the places of some operands.
    pub(super) fn take_operands(&mut self, len: usize) -> Vec<Place> {
        self.spare.resize(len, 0);
        std::mem::take(&mut self.spare)
    }

    /// `places` has a column for each slot and then for each label, with the place that each copy reads.
    pub(super) fn body_and_reads(
        &mut self,
        template: &Template,
        copies: &Copies,
        mut places: Vec<Place>,
        cells: &mut Cells<'_>,
    ) -> (Arc<Body>, Vec<Access>) {
        let trips = copies.starts.len();
        let columns = Vec::from_iter(places.chunks_exact(trips));
        let representatives = representatives(&columns, cells);
        let uniform_value = |column: &&[Place]| {
            let first = is_constant(column).then(|| cells.constant(column[0]).to_bits())?;
            column.iter().all(|&place| cells.constant(place).to_bits() == first).then_some(first)
        };
        let uniform_values = Vec::from_iter(columns.iter().map(uniform_value));
        // A constant that changes from one step of a simulation to the next must not be in the code.
        let literals = self.literals[copies.template].get_or_insert_with(|| uniform_values.clone());
        literals
            .iter_mut()
            .zip(&uniform_values)
            .filter(|(known, now)| *known != *now)
            .for_each(|it| *it.0 = None);

        let mut reads = Vec::new();
        let mut read_of: Vec<Option<usize>> = vec![None; representatives.len()];
        let mut table_of: Vec<Option<Operand>> = vec![None; representatives.len()];
        let mut operand = |(slot, column): (usize, &mut [Place])| {
            if template.is_table(slot) {
                return *table_of[representatives[slot]].get_or_insert_with(|| {
                    let (table, offsets) = cells.tables(column);
                    let operand = Operand::Table(reads.len(), offsets.as_ref().map(|_| reads.len() + 1));
                    reads.extend([table].into_iter().chain(offsets));
                    operand
                });
            }
            let add_read = || {
                reads.push(cells.access(if uniform_values[slot].is_some() {
                    &mut column[..1]
                } else {
                    column
                }));
                reads.len() - 1
            };
            let read = || Operand::Read(*read_of[representatives[slot]].get_or_insert_with(add_read));
            literals[slot].map_or_else(read, Operand::Literal)
        };
        let operands = places.chunks_exact_mut(trips).enumerate().map(&mut operand).collect();
        self.spare = places;
        let width = cells.program.width;
        let body = self.bodies.entry((copies.template, operands));
        let body = body
            .or_insert_with_key(|(_, operands)| Arc::new(body_of(template, operands, self.functions, width)));
        (body.clone(), reads)
    }
}

/// Adds one of some instructions to a body, in which its operands have these names.
pub(super) fn operation(
    draft: &Draft,
    Instruction { code, operands: [a, b] }: Instruction,
    instructions: &[Instruction],
    functions: &[Unary],
    name: &dyn Fn(Id) -> Id,
) -> Id {
    match code {
        Code::Unary(function) => draft.unary(functions[usize::from(function)], name(a)),
        Code::Binary(op) => draft.binary(op, name(a), name(b)),
        Code::Pick(_) => draft.add(Op::Pick(name(a), name(b))),
        Code::Factors => Id::MAX,
        Code::Fused => {
            let [x, y] = instructions[a as usize].operands;
            draft.add(Op::Fused([x, y, b].map(name)))
        }
        Code::Guard(test, answer, _) => draft.add(Op::Guard(test, answer, name(a), name(b))),
        Code::Term(true) => draft.unary(Unary::Neg, name(a)),
        Code::Term(false) => name(a),
        Code::Input | Code::Result | Code::OfTensors => unreachable!("a body holds arithmetic"),
    }
}

fn body_of(template: &Template, operands: &[Operand], functions: &[Unary], width: Width) -> Body {
    let mut draft = Draft::new(width);
    draft.is_strict = template.strict;
    let mut names: Vec<Id> = Vec::with_capacity(template.len());
    let mut labels = OUTSIDE + template.slots.len() as Id..OUTSIDE + operands.len() as Id;
    for instruction in &template.instructions {
        let name = |operand: Id| match operand.checked_sub(OUTSIDE).map(|slot| operands[slot as usize]) {
            Some(Operand::Literal(bits)) => draft.constant(f64::from_bits(bits)),
            Some(Operand::Read(read) | Operand::Table(read, _)) => draft.read(read),
            None => names[operand as usize],
        };
        let [a, b] = instruction.operands;
        names.push(match instruction.code {
            Code::Pick(_) if let Operand::Table(_, Some(offset)) = operands[(a - OUTSIDE) as usize] => {
                draft.add(Op::Pick(name(a), draft.binary(Binary::Add, name(b), draft.read(offset))))
            }
            Code::Guard(test, answer, _) if let Some(label) = labels.next().map(name) => {
                draft.add(Op::Guard(test, answer, a, b).map(|id| draft.binary(Binary::Gate, label, name(id))))
            }
            _ => operation(&draft, *instruction, &template.instructions, functions, &name),
        });
    }
    let results =
        Vec::from_iter(template.results.iter().chain(&template.terms).map(|&at| names[at as usize]));
    draft.finish(results.clone(), results)
}
