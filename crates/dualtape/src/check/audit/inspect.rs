//! Tells whether one operation or comparison is at a place where calculus does not decide.
//!
//! Kinks, jumps and edges are found from the values and slopes in the table, so a new row needs nothing here,
//! unless its value jumps: then it has `pieces`.

use dualtape_core::Float;
use dualtape_core::table::{Binary, BinaryOp, Slope, Unary, UnaryOp};

use super::log::{self, Trail};
use super::number::{NEARER, Tracked};
use super::{NoteKind, crossings};
use crate::check::nan::parameter;
use crate::check::place::Line;
use crate::check::tolerance::Precision;

/// A threshold up to this marks a special case for zero.
pub(super) const SMALL: f64 = 1e-3;
/// A gap counts as none if it is this share of how it changes on the way to the far point.
const NEGLIGIBLE: f64 = 1e-3;
pub(super) const READ: &str = "the value of a variable was read";

/// A row of the table. A function of one argument ignores the second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Binary),
}

impl Function {
    fn value<F: Float>(self, [a, b]: [F; 2]) -> F {
        match self {
            Self::Unary(op) => op.of(a),
            Self::Binary(op) => op.of(a, b),
        }
    }

    fn slope<F: Float>(self, operand: usize, [a, b]: [F; 2], value: F) -> Slope<F> {
        match (self, operand) {
            (Self::Unary(op), 0) => op.slope(a, value),
            (Self::Unary(_), _) => Slope::Zero,
            (Self::Binary(op), 0) => op.left(a, b, value),
            (Self::Binary(op), _) => op.right(a, b, value),
        }
    }

    /// The value and the slope in one operand.
    fn both<F: Float>(self, operand: usize, at: [F; 2]) -> [f64; 2] {
        let value = self.value(at);
        [value.into(), self.slope(operand, at, value).factor().into()]
    }

    fn spell<F: Float>(self, [a, b]: [F; 2]) -> String {
        match self {
            Self::Unary(op) => match parameter(op) {
                Some(held) => format!("{}({a:?}, {held})", op.name()),
                None => format!("{}({a:?})", op.name()),
            },
            Self::Binary(op) => format!("{}({a:?}, {b:?})", op.name()),
        }
    }

    /// If its value can jump, a numbering of the regions between the jumps.
    fn pieces(self) -> Option<fn(f64, f64) -> f64> {
        use {Binary as B, Unary as U};
        Some(match self {
            Self::Binary(B::Less | B::LessEqual | B::Step | B::Above) => crossings::side,
            Self::Unary(U::Signum | U::Sign) => |a, _| crossings::side(a, 0.0),
            Self::Binary(B::Copysign) => |_, b| crossings::side(b, 0.0),
            Self::Binary(B::Atan2) => |a, b| if a < 0.0 && b < 0.0 { 1.0 } else { 0.0 },
            Self::Unary(U::Floor) => |a, _| a.floor(),
            Self::Unary(U::Ceil) => |a, _| a.ceil(),
            Self::Unary(U::Round | U::RoundTiesEven) => |a, _| a.round(),
            Self::Unary(U::Trunc | U::Fract) => |a, _| a.trunc(),
            Self::Binary(B::Rem) => |a, b| (a / b).trunc(),
            Self::Binary(B::RemEuclid | B::DivEuclid) => f64::div_euclid,
            _ => return None,
        })
    }

    /// Whether a slope of zero means that the operand was not chosen, so that nothing behind it matters.
    fn chooses(self) -> bool {
        use Binary::{AtLeast, AtMost, Gate, GateNot, Max, Min};
        matches!(self, Self::Binary(Gate | GateNot | Max | Min | AtLeast | AtMost))
    }
}

/// Applies a function, and notes on its result what decided its derivative.
pub(super) fn apply<F: Float>(function: Function, operands: [Tracked<F>; 2], line: Line) -> Tracked<F> {
    use Binary::{Add, Equal, Less, LessEqual, Mul, NotEqual, Sub};
    let [a, b] = operands;
    let arithmetic =
        |values: [F; 3]| Tracked { values, varies: a.varies || b.varies, trail: a.trail.join(b.trail) };
    let ([a0, a1, a2], [b0, b1, b2]) = (a.values, b.values);
    if let Some(piece) = function.pieces() {
        crossings::count(line, piece, a.values, b.values);
    }
    match function {
        // Most operations are these, which are smooth everywhere.
        Function::Binary(Add) => arithmetic([a0 + b0, a1 + b1, a2 + b2]),
        Function::Binary(Sub) => arithmetic([a0 - b0, a1 - b1, a2 - b2]),
        Function::Binary(Mul) => arithmetic([a0 * b0, a1 * b1, a2 * b2]),
        Function::Unary(Unary::StopGradient) => Tracked { varies: false, trail: Trail::NONE, ..a },
        Function::Binary(Less | LessEqual | Equal | NotEqual) => {
            let trail = match judge_comparison(a, b, line) {
                Some(kind) => {
                    Trail::NONE.noted(line, kind, &|| describe_comparison(kind, a0.into(), b0.into()))
                }
                None => a.notes_alone().join(b.notes_alone()),
            };
            Tracked { trail, ..Tracked::constant(function.value([a0, b0])) }
        }
        _ => apply_any(function, operands, line),
    }
}

fn apply_any<F: Float>(function: Function, operands: [Tracked<F>; 2], line: Line) -> Tracked<F> {
    let at = [0, 1, 2].map(|point| operands.map(|operand| operand.values[point]));
    let mut result = Tracked { values: at.map(|at| function.value(at)), varies: false, trail: Trail::NONE };
    let slopes = [0, 1].map(|operand| function.slope(operand, at[0], result.values[0]));
    // A result that is not finite from operands that are not either was noted where they arose.
    let operands_are_finite = at[0].iter().all(|operand| operand.is_finite());
    let (mut same_piece, mut found) = (at, None);
    for (index, (operand, slope)) in operands.into_iter().zip(slopes).enumerate() {
        let passes = !matches!(slope, Slope::Zero);
        result.varies |= passes && operand.varies;
        if !passes {
            same_piece.iter_mut().for_each(|point| point[index] = operand.values[0]);
            result.trail = result.trail.join(operand.notes_alone());
            if operand.varies && !log::is_own(line) {
                operand.trail.compared(line);
            }
        } else if !(function.chooses() && slope.factor().is_zero()) {
            result.trail = result.trail.join(operand.trail);
        }
        if operand.varies && operands_are_finite && found.is_none() {
            found = if !slope.factor().is_finite() {
                let beaten = operand.is_flat() && !result.values[0].is_nan();
                Some(if beaten { NoteKind::ZeroBeatInfinity } else { NoteKind::DomainEdge })
            } else if (1..3).all(|point| is_linear(function, index, slopes, at[0], at[point])) {
                None
            } else {
                find_break(function, index, at[0])
            };
        }
    }
    if same_piece != at {
        result.values = same_piece.map(|at| function.value(at));
    }
    if let Some(piece) = function.pieces() {
        // Past a jump that is not frozen above, as of `fract`, the piece goes on along its tangent.
        let pieces = same_piece.map(|[a, b]| piece(a.into(), b.into()));
        for point in (1..3).filter(|&point| (pieces[point] - pieces[0]).abs() > 0.0) {
            let [first, second] = [0, 1].map(|index| slopes[index].times(at[point][index] - at[0][index]));
            result.values[point] = result.values[0] + first + second;
        }
    }
    if let Some(kind) = found {
        result.trail = result.trail.noted(line, kind, &|| describe_operation(kind, &function.spell(at[0])));
    }
    result
}

/// Whether the slopes at `here` hold as far as `there`, and explain the value there.
fn is_linear<F: Float>(
    function: Function,
    operand: usize,
    slopes: [Slope<F>; 2],
    here: [F; 2],
    there: [F; 2],
) -> bool {
    let ([value, slope], [later_value, later_slope]) =
        (function.both(operand, here), function.both(operand, there));
    let [first, second]: [f64; 2] =
        [0, 1].map(|index| slopes[index].times(there[index] - here[index]).into());
    let allowed = 0.1 * (first.abs() + second.abs()) + 8.0 * F::EPSILON.into() * value.abs();
    (later_slope - slope).abs() <= 0.01 * slope.abs()
        && (later_value - value - first - second).abs() <= allowed
}

/// Looks a few roundings to either side of one operand, for a value or a slope that jumps or ends.
fn find_break<F: Float>(function: Function, operand: usize, at: [F; 2]) -> Option<NoteKind> {
    let Precision { epsilon, smallest, .. } = Precision::of::<F>();
    let centre: f64 = at[operand].into();
    let step =
        if centre == 0.0 { smallest.sqrt() } else { (4.0 * epsilon * centre.abs()).max(smallest * epsilon) };
    let [below, above, far_below, far_above] = [-1.0, 1.0, -256.0, 256.0].map(|steps| {
        let mut moved = at;
        moved[operand] = F::from_f64(centre + steps * step);
        function.both(operand, moved)
    });
    if below[0].is_nan() || above[0].is_nan() {
        return Some(NoteKind::DomainEdge);
    }
    // The gap across a smooth place shrinks with the step.
    let jumps = |order: usize| {
        let gap = (above[order] - below[order]).abs();
        gap > 0.5 * (far_above[order] - far_below[order]).abs() && gap > 64.0 * epsilon * above[order].abs()
    };
    (jumps(0) || jumps(1)).then_some(NoteKind::Kink)
}

pub(super) fn describe_operation(kind: NoteKind, call: &str) -> String {
    match kind {
        NoteKind::Kink => format!("{call} is at a kink, a tie or a jump"),
        NoteKind::ZeroBeatInfinity => {
            format!("the infinite slope of {call} met a derivative that is exactly zero")
        }
        _ => format!("{call} is at the edge of its domain or its range, or beyond"),
    }
}

pub(super) fn describe_comparison(kind: NoteKind, a: f64, b: f64) -> String {
    match kind {
        NoteKind::SpecialCaseAtZero => {
            format!("a variable that is zero decided a branch ({a:?} against {b:?})")
        }
        NoteKind::CloseComparison => format!("a comparison at or near equality ({a:?} against {b:?})"),
        _ => "a variable was compared".into(),
    }
}

pub(super) fn are_equal_to_rounding<F: Float>(a: f64, b: f64) -> bool {
    (a - b).is_finite() && (a - b).abs() <= 4.0 * F::EPSILON.into() * a.abs().max(b.abs())
}

/// Whether a quantity is zero at the point and not beside it. Rounding noise would not grow with the distance.
fn vanishes_only_here([here, far, near]: [f64; 3]) -> bool {
    let (far, near) = ((far - here).abs(), (near - here).abs());
    here.abs() <= NEGLIGIBLE * far && near > 0.0 && far >= 0.5 * NEARER * near
}

/// Logs a comparison, and tells whether its answer is peculiar to this point.
pub(super) fn judge_comparison<F: Float>(a: Tracked<F>, b: Tracked<F>, line: Line) -> Option<NoteKind> {
    // A number is compared with itself to test for NaN.
    let is_itself = a.trail == b.trail && a.values == b.values;
    if is_itself || !(a.moves() || b.moves()) || log::is_own(line) {
        return None;
    }
    [a, b].iter().filter(|side| side.varies).for_each(|side| side.trail.compared(line));
    let [a, b] = [a, b].map(|side| side.values.map(Into::<f64>::into));
    let is_zero_against = |own: [f64; 3], other: [f64; 3]| vanishes_only_here(own) && other[0].abs() <= SMALL;
    if a[0] == 0.0 && b[0] == 0.0 || is_zero_against(a, b) || is_zero_against(b, a) {
        return Some(NoteKind::SpecialCaseAtZero);
    }
    let gap = [0, 1, 2].map(|point| a[point] - b[point]);
    (are_equal_to_rounding::<F>(a[0], b[0]) || vanishes_only_here(gap)).then_some(NoteKind::CloseComparison)
}
