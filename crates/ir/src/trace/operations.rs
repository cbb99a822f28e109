//! Records the operations of scalars, and folds those of a sweep that have a constant operand.

use std::panic::Location;

use dualtape_core::table::{Binary, BinaryOp, Function, Slope, Unary, UnaryOp};

use super::active::{active, record};
use super::recorder::{Link, Operand, Recorder};
use super::{CONSTANT, Code, Node, Rigor};
use crate::graph::{Id, Test};

#[inline(never)]
pub(super) fn unary(op: Unary, a: f64, link: Link) -> Link {
    record(|recorder| {
        let (function, a) = (recorder.function(op), Operand::Linked(link, a));
        let a = match recorder.masks.is_masked() {
            true => recorder.within_domain(Function::Unary(op), [a; 2])[0],
            false => recorder.node(a),
        };
        recorder.instruction(Code::Unary(function), [a, CONSTANT])
    })
}

/// The link of `op(a, b)`, which is no link if the result is a constant.
///
/// The closure's own operations never fold, since that would make the copies of a loop's body differ.
#[inline(never)]
pub(super) fn binary(op: Binary, a: f64, left: Link, b: f64, right: Link) -> Link {
    let a = Operand::of(a, left);
    let b = Operand::of(b, right);
    let plain = active(|recorder| {
        (recorder.is_open() && !recorder.in_sweep && op != Binary::StrongMul).then(|| {
            let operands = match recorder.masks.is_masked() {
                true => recorder.within_domain(Function::Binary(op), [a, b]),
                false => [recorder.node(a), recorder.node(b)],
            };
            Link { node: recorder.instruction(Code::Binary(op), operands), trace: recorder.id }
        })
    });
    plain.unwrap_or_else(|| folded_binary(op, a, b))
}

#[inline(never)]
fn folded_binary(op: Binary, a: Operand, b: Operand) -> Link {
    let constant = match (a, b) {
        (Operand::Constant(constant), other) | (other, Operand::Constant(constant)) => {
            Some((constant, other))
        }
        _ => None,
    };
    let is_dropped = matches!((op, constant), (Binary::StrongMul, Some((0.0, _))))
        && active(|recorder| recorder.drops_zero_products);
    let link = record(|recorder| match (op, constant) {
        (Binary::StrongMul, Some((factor, other))) if is_dropped || factor == 1.0 => recorder.node(other),
        (Binary::Add, Some((0.0, other))) | (Binary::Mul, Some((1.0, other))) if recorder.in_sweep => {
            recorder.node(other)
        }
        _ => {
            let operands = [recorder.node(a), recorder.node(b)];
            recorder.instruction(Code::Binary(op), operands)
        }
    });
    if is_dropped { Link::default() } else { link }
}

/// The link of `a * b + c`, rounded once.
#[inline(never)]
pub(super) fn fused(operands: [Operand; 3]) -> Link {
    record(|recorder| {
        let [a, b, c] = operands.map(|operand| recorder.node(operand));
        let factors = recorder.instruction(Code::Factors, [a, b]);
        recorder.instruction(Code::Fused, [factors, c])
    })
}

#[inline(never)]
pub(super) fn guard(test: Test, answer: bool, operands: [Operand; 2], location: &'static Location<'static>) {
    record(|recorder| {
        recorder.masked_guard(test, answer, Rigor::Strict, operands, operands.map(Operand::value), location);
        0
    });
    super::masks::count_decision();
}

/// Runs `body`, whose guards count as asked at `location`.
pub(super) fn asking_at<R>(location: &'static Location<'static>, body: impl FnOnce() -> R) -> R {
    let (earlier, result) = (active(|recorder| recorder.decisions.len()), body());
    active(|recorder| recorder.decisions[earlier..].iter_mut().for_each(|it| it.location = location));
    result
}

/// Whether a value would be a variable on a tape. Outside the closure's own trace every value counts as one,
/// since a sweep's numbers can be differentiated again.
#[inline(never)]
pub(super) fn follows_point(link: Link) -> bool {
    active(|recorder| {
        let Recorder { id, varies: Some(varies), overflowed: false, instructions, .. } = recorder else {
            return true;
        };
        if *id != link.trace {
            return true;
        }
        for instruction in instructions.iter().take(link.node as usize + 1).skip(varies.len()) {
            let follows = |&operand: &Id| varies.get(operand as usize) == Some(&true);
            let [a, b] = instruction.operands.each_ref().map(follows);
            varies.push(match instruction.code {
                Code::Input => false,
                Code::Result => true,
                Code::Unary(function) => {
                    a && !matches!(recorder.functions[usize::from(function)].slope(1.0, 1.0), Slope::Zero)
                }
                Code::Binary(op) => a && op.varies()[0] || b && op.varies()[1],
                Code::OfTensors => match recorder.tensor_nodes[instruction.operands[0] as usize] {
                    Node::Tensor(index) => {
                        (recorder.tensor_varies)(&*recorder.tensors[index as usize], &follows)
                    }
                    Node::Entry(tensor, _) => follows(&tensor),
                    Node::Scalar(_) => unreachable!("scalars have instructions of their own"),
                },
                _ => a || b,
            });
        }
        varies[link.node as usize]
    })
}
