//! Decides when each step runs backwards. Under a final sum, value and gradient take one pass.

use dualtape_core::Float;
use dualtape_core::table::{Binary, Unary};

use crate::loops::body::{Body, Column};
use crate::loops::find::{Groups, OUTSIDE};
use crate::loops::{Looped, Step, Timing, Work};
use crate::trace::{Code, Instruction};

/// Whether its adjoints need none of the values.
fn is_linear(Body { template, functions, wiring, .. }: &Body) -> bool {
    let is_constant = |operand: u32| {
        let column =
            operand.checked_sub(OUTSIDE).map(|slot| wiring.columns[wiring.slots[slot as usize] as usize]);
        matches!(column, Some(Column::Literal(_) | Column::Constants(_)))
    };
    template.instructions.iter().all(|&Instruction { code, operands: [a, b] }| match code {
        Code::Binary(Binary::Add | Binary::Sub) | Code::Term(_) | Code::Guard(..) | Code::Fused => true,
        Code::Binary(Binary::Mul) | Code::Factors => is_constant(a) || is_constant(b),
        Code::Binary(Binary::Div) => is_constant(b),
        Code::Unary(function) => functions[usize::from(function)] == Unary::Neg,
        _ => false,
    })
}

/// `works` are in order, each with its group.
pub(super) fn timed<F: Float>(looped: &Looped<F>, groups: &Groups, works: Vec<(usize, Work)>) -> Vec<Step> {
    let linear: Vec<bool> = looped.bodies.iter().map(is_linear).collect();
    let mut reads = groups.reads.clone();
    reads.sort_unstable();
    // Whether the adjoints of a group's results wait for the forward pass.
    let mut waits = vec![false; groups.templates.len()];
    let time = |(group, work): (usize, Work)| {
        let timing = match work {
            _ if waits[group] => Timing::Last,
            Work::Rows(index, _) if !linear[looped.loops[index].body] => {
                let is_large = !looped.bodies[looped.loops[index].body].wiring.walk.backward;
                if is_large { Timing::AtOnce } else { Timing::Last }
            }
            _ => Timing::First,
        };
        while let Some((reader, read)) = reads.pop_if(|&mut (reader, _)| reader as usize >= group) {
            waits[read as usize] |= reader as usize == group && timing != Timing::First;
        }
        Step { work, timing }
    };
    let mut steps: Vec<Step> = works.into_iter().rev().map(time).collect();
    steps.reverse();
    steps
}

pub(super) fn has_linear_guards<F: Float>(looped: &Looped<F>) -> bool {
    let guarded: Vec<bool> = looped.bodies.iter().map(|body| body.template.has_guards()).collect();
    looped.steps.iter().any(|step| match step.work {
        Work::Rows(index, _) => step.timing == Timing::First && guarded[looped.loops[index].body],
        Work::Sums(_) => false,
    })
}
