//! Writes a graph's operations in the few that every target has.

mod rows;

use dualtape_core::table::{Binary, Function, Unary};
use dualtape_ir::graph::{Buffer, Graph, Id, Negated, Op, Place, Test, Width};
use dualtape_ir::native::{Access, NOT_FINITE, STALE, Spread};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::rows::{Forked, Rows, lower_loop};
use crate::callouts::Callouts;
use crate::target::{Arithmetic, CONSTANTS, Callout, Format, Simple};

/// An instruction whose operands are earlier ones.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Low {
    Load(Access),
    LiveLanes,
    Arithmetic(Arithmetic, [Id; 2]),
    Simple(Simple, [Id; 1]),
    MulAdd(Negated, [Id; 3]),
    Compare(Test, [Id; 2]),
    Choose(Test, [Id; 4]),
    Call(Callout, [Id; 2]),
    Store(Access, [Id; 1]),
    AddLanes(Access, [Id; 1]),
    /// As [`Target::load_pairs`](crate::target::Target::load_pairs), and the addition to those entries.
    LoadPairs(Access, usize),
    AddPairs(Access, usize, [Id; 1]),
    /// The entries of a table at indices, which are integers.
    Pick(Access, [Id; 1]),
    /// Adds terms to such entries.
    Scatter(Access, [Id; 2]),
    /// Adds the terms of so many turns, which have been stored.
    AddInOrder(Access, usize),
    /// Adds the second entry to the first, which is such a sum.
    AddEntry(Access, Access),
    Alarm(u8, [Id; 1]),
    Kernel(u32),
}

impl Low {
    pub(crate) fn operands(&self) -> &[Id] {
        match self {
            Self::Load(_) | Self::LoadPairs(..) | Self::LiveLanes | Self::Kernel(_) => &[],
            Self::AddInOrder(..) | Self::AddEntry(..) => &[],
            Self::Simple(_, ids) | Self::Alarm(_, ids) | Self::Pick(_, ids) => ids,
            Self::Store(_, ids) | Self::AddLanes(_, ids) | Self::AddPairs(_, _, ids) => ids,
            Self::Arithmetic(_, ids) | Self::Compare(_, ids) => ids,
            Self::Call(_, ids) | Self::Scatter(_, ids) => ids,
            Self::MulAdd(_, ids) => ids,
            Self::Choose(_, ids) => ids,
        }
    }

    /// The memory that it reaches itself.
    pub(crate) fn access(&self) -> Option<Access> {
        match *self {
            Self::Load(access) | Self::LoadPairs(access, _) | Self::Pick(access, _) => Some(access),
            Self::Store(access, _) | Self::AddLanes(access, _) | Self::AddPairs(access, ..) => Some(access),
            Self::Scatter(access, _) | Self::AddInOrder(access, _) | Self::AddEntry(_, access) => Some(access),
            _ => None,
        }
    }

    pub(crate) fn has_effect(&self) -> bool {
        match self {
            Self::Call(callout, _) => callout.memory.is_some(),
            Self::Store(..) | Self::AddLanes(..) | Self::AddPairs(..) | Self::Scatter(..) => true,
            Self::AddInOrder(..) | Self::AddEntry(..) | Self::Alarm(..) | Self::Kernel(_) => true,
            _ => false,
        }
    }
}

/// What the code refers to by address.
pub(crate) struct Pool {
    /// The bits of each constant, in its own width.
    pub(crate) constants: Vec<u64>,
    positions: FxHashMap<u64, usize>,
    pub(crate) callouts: Callouts,
}

impl Pool {
    pub(crate) fn new(callouts: Callouts) -> Self {
        Self { constants: vec![!0, 0], positions: [(!0, 0), (0, 1)].into_iter().collect(), callouts }
    }
}

struct Lowerer<'a> {
    format: Format,
    pool: &'a mut Pool,
    out: Vec<Low>,
    loaded: FxHashMap<u64, Id>,
    /// The constants of the graph that are ordinary numbers at either width.
    bounds: FxHashSet<Id>,
    /// Each [`decay`](Self::decay) so far, by its operands in order.
    decays: FxHashMap<[Id; 2], Id>,
}

/// Straight-line code.
pub(crate) fn lower(graph: &Graph, format: Format, pool: &mut Pool) -> Vec<Low> {
    let mut lowerer = Lowerer::new(format, pool);
    lowerer.out.reserve(graph.ops.len() * 5 / 4);
    let (uses, mut names) = (graph.uses(), vec![Id::MAX; graph.ops.len()]);
    for id in graph.ids().filter(|&id| uses[id as usize] > 0) {
        names[id as usize] = lowerer.operation(graph.op(id).map(|operand| names[operand as usize]));
    }
    lowerer.out
}

fn entry(place: Place) -> Access {
    Access { pointer: place.buffer as u32, word: None, offset: place.index as i32, spread: Spread::Same }
}

impl<'a> Lowerer<'a> {
    fn new(format: Format, pool: &'a mut Pool) -> Self {
        let (out, loaded, bounds, decays) = Default::default();
        Self { format, pool, out, loaded, bounds, decays }
    }

    fn push(&mut self, low: Low) -> Id {
        self.out.push(low);
        self.out.len() as Id - 1
    }

    fn arithmetic(&mut self, op: Arithmetic, a: Id, b: Id) -> Id {
        self.push(Low::Arithmetic(op, [a, b]))
    }

    fn bits(&mut self, bits: u64) -> Id {
        if let Some(&id) = self.loaded.get(&bits) {
            return id;
        }
        let Pool { constants, positions, .. } = self.pool;
        let position = *positions.entry(bits).or_insert_with(|| {
            constants.push(bits);
            constants.len() - 1
        });
        let id = self.push(Low::Load(self.format.vector(CONSTANTS, position)));
        *self.loaded.entry(bits).or_insert(id)
    }

    fn bits_of(&self, value: f64) -> u64 {
        match self.format.width {
            Width::Single => (value as f32).to_bits().into(),
            Width::Double => value.to_bits(),
        }
    }

    fn constant(&mut self, value: f64) -> Id {
        self.bits(self.bits_of(value))
    }

    fn operation(&mut self, op: Op) -> Id {
        match op {
            Op::Constant(bits) => {
                let id = self.constant(f64::from_bits(bits));
                self.bounds.extend((f64::from_bits(bits) as f32).is_normal().then_some(id));
                id
            }
            Op::Load(place) => self.push(Low::Load(entry(place))),
            Op::Result(_, index) => self.push(Low::Load(entry(Buffer::Scratch.at(index as usize)))),
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::MulAdd(negated, operands) => self.push(Low::MulAdd(negated, operands)),
            Op::Fused(operands) => self.push(Low::MulAdd(Negated::Neither, operands)),
            Op::SinCos(a, index) => self.sine(a, entry(Buffer::Scratch.at(index as usize))),
            Op::Store(place, a) => self.push(Low::Store(entry(place), [a])),
            Op::Guard(test, answer, a, b) => {
                let fails = self.failures(test, answer, [a, b]);
                self.push(Low::Alarm(STALE, [fails]))
            }
            Op::Watch(a) => {
                let zero_if_finite = self.arithmetic(Arithmetic::Sub, a, a);
                self.alarm_at_nan(zero_if_finite)
            }
            Op::Kernel(index) => self.push(Low::Kernel(index)),
            Op::Pick(..) | Op::Put(..) => unreachable!("only loops have tables"),
        }
    }

    /// It also leaves the cosine in memory.
    fn sine(&mut self, angle: Id, cosine: Access) -> Id {
        let callout = self.pool.callouts.sin_cos(cosine);
        self.push(Low::Call(callout, [angle, angle]))
    }

    fn not(&mut self, mask: Id) -> Id {
        let ones = self.bits(!0);
        self.arithmetic(Arithmetic::Xor, mask, ones)
    }

    /// Ones in the lanes where a test does not give this answer.
    fn failures(&mut self, test: Test, answer: bool, operands: [Id; 2]) -> Id {
        let holds = self.push(Low::Compare(test, operands));
        if answer { self.not(holds) } else { holds }
    }

    fn alarm_at_nan(&mut self, a: Id) -> Id {
        let fails = self.failures(Test::Equal, true, [a, a]);
        self.push(Low::Alarm(NOT_FINITE, [fails]))
    }

    fn call(&mut self, function: Function, operands: [Id; 2]) -> Id {
        let callout = self.pool.callouts.of(function);
        self.push(Low::Call(callout, operands))
    }

    fn negated(&mut self, a: Id) -> Id {
        let sign = self.constant(-0.0);
        self.arithmetic(Arithmetic::Xor, a, sign)
    }

    fn abs(&mut self, a: Id) -> Id {
        let all_but_sign = self.all_but_sign();
        self.arithmetic(Arithmetic::And, a, all_but_sign)
    }

    fn all_but_sign(&mut self) -> Id {
        self.bits(u64::MAX >> (65 - 8 * self.format.width.bytes()))
    }

    /// Whether a value is the smaller of a size and `most`.
    fn is_clamped(&mut self, a: Id, most: Id) -> bool {
        let all_but_sign = self.all_but_sign();
        let Low::Choose(Test::Less, operands @ [size, ..]) = self.out[a as usize] else { return false };
        operands == [size, most, size, most]
            && matches!(self.out[size as usize], Low::Arithmetic(Arithmetic::And, [_, mask]) if mask == all_but_sign)
    }

    fn choose(&mut self, (a, test, b): (Id, Test, Id), then: Id, otherwise: Id) -> Id {
        // A mask that is tested against zero gives way to the comparison that made it.
        if let (Test::Equal, Low::Choose(inner, [x, y, set, clear])) = (test, self.out[a as usize])
            && self.is_constant(b, 0.0)
        {
            match [set, clear].map(|id| [0.0, 1.0].map(|value| self.is_constant(id, value))) {
                [[_, true], [true, _]] => return self.choose((x, inner, y), otherwise, then),
                [[true, _], [_, true]] => return self.choose((x, inner, y), then, otherwise),
                _ => {}
            }
        }
        self.push(Low::Choose(test, [a, b, then, otherwise]))
    }

    fn is_constant(&self, id: Id, value: f64) -> bool {
        self.loaded.get(&self.bits_of(value)) == Some(&id)
    }

    /// A sum. That of two gates, one of which is closed, is one choice.
    fn sum(&mut self, a: Id, b: Id) -> Id {
        if let [Low::Choose(test, [x, y, a_if, a_else]), Low::Choose(other, [u, v, b_if, b_else])] =
            [a, b].map(|id| self.out[id as usize])
            && (test, x, y) == (other, u, v)
        {
            match [a_if, a_else, b_if, b_else].map(|id| self.is_constant(id, -0.0)) {
                [_, true, true, _] => return self.choose((x, test, y), a_if, b_else),
                [true, _, _, true] => return self.choose((x, test, y), b_if, a_else),
                _ => {}
            }
        }
        self.arithmetic(Arithmetic::Add, a, b)
    }

    /// The constant of the first comparison that holds.
    fn first_of(&mut self, cases: &[((Id, Test, Id), f64)], otherwise: f64) -> Id {
        let otherwise = self.constant(otherwise);
        cases.iter().rfold(otherwise, |later, &(comparison, value)| {
            let value = self.constant(value);
            self.choose(comparison, value, later)
        })
    }

    /// `exp(-|a - b|)`, and 1 at equal infinities. `softplus` and `logaddexp` share this one call with their slopes.
    fn decay(&mut self, a: Id, b: Id) -> Id {
        let pair = [a.min(b), a.max(b)];
        if let Some(&id) = self.decays.get(&pair) {
            return id;
        }
        let zero = self.constant(0.0);
        let gap = if b == zero {
            a
        } else {
            let difference = self.arithmetic(Arithmetic::Sub, a, b);
            self.choose((a, Test::Equal, b), zero, difference)
        };
        let sign = self.constant(-0.0);
        let exponent = self.arithmetic(Arithmetic::Or, gap, sign);
        let id = self.unary(Unary::Exp, exponent);
        *self.decays.entry(pair).or_insert(id)
    }

    /// `ln(eᵃ + eᵇ)`, in the very operations of the scalar function, so that a guard may read it.
    fn soft_maximum(&mut self, a: Id, b: Id) -> Id {
        let decay = self.decay(a, b);
        let excess = self.unary(Unary::Ln1p, decay);
        let larger = self.choose((a, Test::Less, b), b, a);
        self.arithmetic(Arithmetic::Add, larger, excess)
    }

    /// `eᵃ / (eᵃ + eᵇ)`, likewise. `weight` is the dividend where `a` is not the smaller.
    fn soft_share(&mut self, a: Id, b: Id, weight: Id) -> Id {
        let decay = self.decay(a, b);
        let one = self.constant(1.0);
        let dividend = self.choose((a, Test::Less, b), decay, weight);
        let divisor = self.arithmetic(Arithmetic::Add, decay, one);
        self.arithmetic(Arithmetic::Div, dividend, divisor)
    }

    fn unary(&mut self, op: Unary, a: Id) -> Id {
        use Test::{Equal, Less};
        match op {
            Unary::Neg => self.negated(a),
            Unary::Abs => self.abs(a),
            Unary::Sqrt => self.push(Low::Simple(Simple::Sqrt, [a])),
            Unary::Floor => self.push(Low::Simple(Simple::Floor, [a])),
            Unary::Ceil => self.push(Low::Simple(Simple::Ceil, [a])),
            Unary::Trunc => self.push(Low::Simple(Simple::Trunc, [a])),
            Unary::Sign => {
                let zero = self.constant(0.0);
                let cases = [((zero, Less, a), 1.0), ((a, Less, zero), -1.0), ((a, Equal, zero), 0.0)];
                self.first_of(&cases, f64::NAN)
            }
            Unary::RecipPositive => {
                let (zero, size) = (self.constant(0.0), self.abs(a));
                let dividend = self.first_of(&[((a, Less, zero), f64::NAN)], 1.0);
                self.arithmetic(Arithmetic::Div, dividend, size)
            }
            Unary::Softplus => {
                let zero = self.constant(0.0);
                self.soft_maximum(a, zero)
            }
            Unary::Sigmoid => {
                let (zero, one) = (self.constant(0.0), self.constant(1.0));
                self.soft_share(a, zero, one)
            }
            _ => self.call(Function::Unary(op), [a, a]),
        }
    }

    fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        use Test::{Equal, Less, LessOrEqual};
        let above = [((b, Less, a), 1.0), ((a, Less, b), 0.0), ((a, Equal, b), 0.5)];
        match op {
            Binary::Add => self.sum(a, b),
            Binary::Sub => self.arithmetic(Arithmetic::Sub, a, b),
            Binary::Mul => self.arithmetic(Arithmetic::Mul, a, b),
            Binary::Div => self.arithmetic(Arithmetic::Div, a, b),
            Binary::Copysign => {
                let (size, sign_bit) = (self.abs(a), self.constant(-0.0));
                let sign = self.arithmetic(Arithmetic::And, b, sign_bit);
                self.arithmetic(Arithmetic::Or, size, sign)
            }
            Binary::StrongMul => {
                let (zero, product) = (self.constant(0.0), self.arithmetic(Arithmetic::Mul, a, b));
                [a, b].into_iter().fold(product, |product, factor| self.choose((factor, Equal, zero), zero, product))
            }
            // No NaN can come from such a bound, and no tie between two zeros.
            Binary::Max | Binary::Min if self.bounds.contains(&b) => {
                self.choose(if op == Binary::Max { (b, Less, a) } else { (a, Less, b) }, a, b)
            }
            Binary::Max | Binary::Min | Binary::AtLeast | Binary::AtMost => {
                let yields = if matches!(op, Binary::Max | Binary::AtLeast) { (a, Less, b) } else { (b, Less, a) };
                let ordered = self.choose(yields, b, a);
                // `max` and `min` drop a NaN, and a clamp keeps it.
                let decides = if matches!(op, Binary::Max | Binary::Min) { a } else { b };
                self.choose((decides, Equal, decides), ordered, b)
            }
            Binary::Less => self.first_of(&[((a, Less, b), 1.0)], 0.0),
            Binary::LessEqual => self.first_of(&[((a, LessOrEqual, b), 1.0)], 0.0),
            Binary::Equal => self.first_of(&[((a, Equal, b), 1.0)], 0.0),
            Binary::NotEqual => self.first_of(&[((a, Equal, b), 0.0)], 1.0),
            Binary::Gate | Binary::GateNot => {
                let (zero, closed) = (self.constant(0.0), self.constant(-0.0));
                let (if_clear, if_set) = if op == Binary::Gate { (closed, b) } else { (b, closed) };
                self.choose((a, Equal, zero), if_clear, if_set)
            }
            Binary::Above => self.first_of(&above, f64::NAN),
            Binary::Step => {
                let beats_nan = [((a, Equal, a), 1.0), ((b, Equal, b), 0.0)];
                self.first_of(&[&above[..], &beats_nan].concat(), f64::NAN)
            }
            Binary::LogAddExp => self.soft_maximum(a, b),
            Binary::Share => {
                let lowest = self.constant(f64::NEG_INFINITY);
                let weight = self.first_of(&[((a, Equal, lowest), 0.0)], 1.0);
                self.soft_share(a, b, weight)
            }
            _ => self.call(Function::Binary(op), [a, b]),
        }
    }
}
