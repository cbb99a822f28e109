//! Cranelift's instructions for one piece of a program.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{AbiParam, Function, InstBuilder, MemFlagsData, Signature, Type, Value, types};
use dualtape_core::Float;
use dualtape_core::table::{Binary, Unary};

use super::allocate::Move;
use dualtape_ir::graph::{Buffer, Graph, Id, Negated, Op, Place, Test, Width};
use dualtape_ir::native::{NOT_FINITE, STALE};

/// Whether an operation has no instructions of its own, and calls the table's function.
pub(crate) fn is_call(op: Op) -> bool {
    use Binary::*;
    use Unary::*;
    match op {
        Op::Unary(op, _) => !matches!(op, Neg | Abs | Sqrt | Floor | Ceil | Trunc | Sign | RecipPositive),
        Op::Binary(op, ..) => !matches!(
            op,
            Add | Sub
                | Mul
                | Div
                | StrongMul
                | Copysign
                | Max
                | Min
                | AtLeast
                | AtMost
                | Less
                | LessEqual
                | Equal
                | NotEqual
                | Gate
                | GateNot
                | Step
                | Above
        ),
        Op::SinCos(..) => true,
        _ => false,
    }
}

/// The distinct functions that a program calls. Its code holds their addresses.
pub(crate) struct Callouts(Box<[Op]>);

impl Callouts {
    pub(crate) fn of(program: &Graph) -> Self {
        let mut distinct = Vec::new();
        for op in program
            .ops
            .iter()
            .filter(|&&op| is_call(op) && !matches!(op, Op::SinCos(..)))
            .map(|op| op.map(|_| 0))
        {
            if !distinct.contains(&op) {
                distinct.push(op);
            }
        }
        Self(distinct.into())
    }

    fn address(&self, op: Op) -> *const Op {
        self.0.iter().find(|&&known| known == op.map(|_| 0)).expect("every call is listed")
    }
}

extern "C" fn callout<F: Float>(op: &Op, a: F, b: F) -> F {
    match *op {
        Op::Unary(op, _) => op.value(a),
        Op::Binary(op, ..) => op.value(a, b),
        _ => unreachable!("only functions are called"),
    }
}

extern "C" fn sin_cos<F: Float>(cosine: &mut F, angle: F, _: F) -> F {
    let sine;
    (sine, *cosine) = angle.sin_cos();
    sine
}

const BUFFERS: usize = Buffer::Constants as usize + 1;

pub(crate) struct Emitter<'a> {
    cursor: FuncCursor<'a>,
    program: &'a Graph,
    callouts: &'a Callouts,
    /// The register that each value was last given.
    values: &'a mut [Option<Value>],
    pointer: Type,
    float: Type,
    table: Value,
    bases: [Option<Value>; BUFFERS],
    /// Whether a guard has failed, and whether a watched result was not finite.
    stale: Option<Value>,
    not_finite: Option<Value>,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(
        function: &'a mut Function,
        pointer: Type,
        program: &'a Graph,
        callouts: &'a Callouts,
        values: &'a mut [Option<Value>],
    ) -> Self {
        function.signature.params.push(AbiParam::new(pointer));
        function.signature.returns.push(AbiParam::new(types::I8).uext());
        let block = function.dfg.make_block();
        let table = function.dfg.append_block_param(block, pointer);
        let mut cursor = FuncCursor::new(function);
        cursor.insert_block(block);
        let float = if program.width == Width::Single { types::F32 } else { types::F64 };
        let bases = [None; BUFFERS];
        Self {
            cursor,
            program,
            callouts,
            values,
            pointer,
            float,
            table,
            bases,
            stale: None,
            not_finite: None,
        }
    }

    pub(crate) fn piece(mut self, moves: &[Move]) {
        for step in moves {
            match *step {
                Move::Fetch(id, place) => {
                    let (base, offset) = self.address(place);
                    let value = self.cursor.ins().load(self.float, MemFlagsData::trusted(), base, offset);
                    self.values[id as usize] = Some(value);
                }
                Move::Spill(id, place) => self.store(place, id),
                Move::Run(id, op) => self.values[id as usize] = self.run(op),
                Move::Cut | Move::Kernel(_) => unreachable!("these come between pieces"),
            }
        }
        let mut alarms = self.cursor.ins().iconst(types::I8, 0);
        for (flag, bit) in [(self.stale, STALE), (self.not_finite, NOT_FINITE)] {
            if let Some(flag) = flag {
                let position = self.cursor.ins().iconst(types::I8, i64::from(bit.ilog2()));
                let shifted = self.cursor.ins().ishl(flag, position);
                alarms = self.cursor.ins().bor(alarms, shifted);
            }
        }
        self.cursor.ins().return_(&[alarms]);
    }

    fn address(&mut self, place: Place) -> (Value, i32) {
        let base = *self.bases[place.buffer as usize].get_or_insert_with(|| {
            let offset = place.buffer as i32 * self.pointer.bytes() as i32;
            self.cursor.ins().load(self.pointer, MemFlagsData::trusted(), self.table, offset)
        });
        let offset = u64::from(place.index) * u64::from(self.float.bytes());
        (base, offset.try_into().expect("the limit on a trace bounds its buffers"))
    }

    fn value(&self, id: Id) -> Value {
        self.values[id as usize].expect("operands are fetched first")
    }

    fn store(&mut self, place: Place, id: Id) {
        let ((base, offset), value) = (self.address(place), self.value(id));
        self.cursor.ins().store(MemFlagsData::trusted(), value, base, offset);
    }

    fn either(&mut self, earlier: Option<Value>, flag: Value) -> Option<Value> {
        Some(earlier.map_or(flag, |earlier| self.cursor.ins().bor(earlier, flag)))
    }

    fn run(&mut self, op: Op) -> Option<Value> {
        match op {
            Op::Unary(_, a) | Op::SinCos(a, _) if is_call(op) => return Some(self.call(op, a, a)),
            Op::Binary(_, a, b) if is_call(op) => return Some(self.call(op, a, b)),
            Op::Unary(op, a) => return Some(self.unary(op, self.value(a))),
            Op::Binary(op, a, b) => return Some(self.binary(op, self.value(a), self.value(b))),
            Op::MulAdd(negated, operands) => return Some(self.mul_add(negated, operands)),
            Op::Fused(operands) => return Some(self.mul_add(Negated::Neither, operands)),
            Op::Store(place, a) => self.store(place, a),
            Op::Guard(test, answer, a, b) => {
                let failed = self.fails(test, answer, self.value(a), self.value(b));
                self.stale = self.either(self.stale, failed);
            }
            Op::Watch(a) => {
                let a = self.value(a);
                let zero_if_finite = self.cursor.ins().fsub(a, a);
                let failed = self.cursor.ins().fcmp(FloatCC::Unordered, zero_if_finite, zero_if_finite);
                self.not_finite = self.either(self.not_finite, failed);
            }
            Op::Constant(_) | Op::Load(_) | Op::Result(..) | Op::Kernel(_) | Op::SinCos(..) => {
                unreachable!("{op:?} is not run")
            }
        }
        None
    }

    fn fails(&mut self, test: Test, answer: bool, a: Value, b: Value) -> Value {
        let condition = match test {
            Test::Less => FloatCC::LessThan,
            Test::LessOrEqual => FloatCC::LessThanOrEqual,
            Test::Equal => FloatCC::Equal,
            Test::SameBits => {
                let bits = self.float.as_int();
                let [a, b] = [a, b].map(|value| self.cursor.ins().bitcast(bits, MemFlagsData::new(), value));
                return self.cursor.ins().icmp(if answer { IntCC::NotEqual } else { IntCC::Equal }, a, b);
            }
        };
        let holds = self.cursor.ins().fcmp(condition, a, b);
        if !answer {
            return holds;
        }
        let one = self.cursor.ins().iconst(types::I8, 1);
        self.cursor.ins().bxor(holds, one)
    }

    fn call(&mut self, op: Op, a: Id, b: Id) -> Value {
        let mut signature = Signature::new(self.cursor.func.signature.call_conv);
        signature.params.extend([self.pointer, self.float, self.float].map(AbiParam::new));
        signature.returns.push(AbiParam::new(self.float));
        let known = self.cursor.func.dfg.signatures.keys().next();
        let signature = known.unwrap_or_else(|| self.cursor.func.import_signature(signature));
        let function = match (op, self.program.width) {
            (Op::SinCos(..), Width::Single) => sin_cos::<f32> as *const (),
            (Op::SinCos(..), Width::Double) => sin_cos::<f64> as *const (),
            (_, Width::Single) => callout::<f32> as *const (),
            (_, Width::Double) => callout::<f64> as *const (),
        };
        let first = if let Op::SinCos(_, index) = op {
            let (base, offset) = self.address(Buffer::Scratch.at(index as usize));
            let offset = self.cursor.ins().iconst(self.pointer, i64::from(offset));
            self.cursor.ins().iadd(base, offset)
        } else {
            self.cursor.ins().iconst(self.pointer, self.callouts.address(op).expose_provenance() as i64)
        };
        let function = self.cursor.ins().iconst(self.pointer, function.expose_provenance() as i64);
        let arguments = [first, self.value(a), self.value(b)];
        let call = self.cursor.ins().call_indirect(signature, function, &arguments);
        self.cursor.func.dfg.first_result(call)
    }

    fn mul_add(&mut self, negated: Negated, operands: [Id; 3]) -> Value {
        let [mut a, b, mut c] = operands.map(|id| self.value(id));
        match negated {
            Negated::Neither => {}
            Negated::Product => a = self.cursor.ins().fneg(a),
            Negated::Addend => c = self.cursor.ins().fneg(c),
        }
        self.cursor.ins().fma(a, b, c)
    }

    fn constant(&mut self, value: f64) -> Value {
        match self.program.width {
            Width::Single => self.cursor.ins().f32const(value as f32),
            Width::Double => self.cursor.ins().f64const(value),
        }
    }

    /// `then` if `a` and `b` meet the condition, and else `otherwise`.
    fn choose(&mut self, (a, condition, b): (Value, FloatCC, Value), then: Value, otherwise: Value) -> Value {
        let met = self.cursor.ins().fcmp(condition, a, b);
        self.cursor.ins().select(met, then, otherwise)
    }

    /// The constant of the first comparison that holds.
    fn first_of(&mut self, cases: &[((Value, FloatCC, Value), f64)], otherwise: f64) -> Value {
        let otherwise = self.constant(otherwise);
        cases.iter().rfold(otherwise, |later, &(comparison, value)| {
            let value = self.constant(value);
            self.choose(comparison, value, later)
        })
    }

    fn unary(&mut self, op: Unary, a: Value) -> Value {
        use FloatCC::{Equal, GreaterThan, LessThan};
        match op {
            Unary::Neg => self.cursor.ins().fneg(a),
            Unary::Abs => self.cursor.ins().fabs(a),
            Unary::Sqrt => self.cursor.ins().sqrt(a),
            Unary::Floor => self.cursor.ins().floor(a),
            Unary::Ceil => self.cursor.ins().ceil(a),
            Unary::Trunc => self.cursor.ins().trunc(a),
            Unary::Sign => {
                let zero = self.constant(0.0);
                let cases =
                    [((a, GreaterThan, zero), 1.0), ((a, LessThan, zero), -1.0), ((a, Equal, zero), 0.0)];
                self.first_of(&cases, f64::NAN)
            }
            Unary::RecipPositive => {
                let (zero, size) = (self.constant(0.0), self.cursor.ins().fabs(a));
                let dividend = self.first_of(&[((a, LessThan, zero), f64::NAN)], 1.0);
                self.cursor.ins().fdiv(dividend, size)
            }
            _ => unreachable!("{op:?} is a call"),
        }
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        use FloatCC::{Equal, GreaterThan, LessThan, LessThanOrEqual, NotEqual, Ordered, Unordered};
        let above = [((a, GreaterThan, b), 1.0), ((a, LessThan, b), 0.0), ((a, Equal, b), 0.5)];
        match op {
            Binary::Add => self.cursor.ins().fadd(a, b),
            Binary::Sub => self.cursor.ins().fsub(a, b),
            Binary::Mul => self.cursor.ins().fmul(a, b),
            Binary::Div => self.cursor.ins().fdiv(a, b),
            Binary::Copysign => self.cursor.ins().fcopysign(a, b),
            Binary::StrongMul => {
                let (zero, product) = (self.constant(0.0), self.cursor.ins().fmul(a, b));
                [a, b]
                    .into_iter()
                    .fold(product, |product, factor| self.choose((factor, Equal, zero), zero, product))
            }
            Binary::Max | Binary::Min | Binary::AtLeast | Binary::AtMost => {
                let yields = if matches!(op, Binary::Max | Binary::AtLeast) { LessThan } else { GreaterThan };
                let ordered = self.choose((a, yields, b), b, a);
                // `max` and `min` drop a NaN, and a clamp keeps it.
                let decides = if matches!(op, Binary::Max | Binary::Min) { a } else { b };
                self.choose((decides, Unordered, decides), b, ordered)
            }
            Binary::Less => self.first_of(&[((a, LessThan, b), 1.0)], 0.0),
            Binary::LessEqual => self.first_of(&[((a, LessThanOrEqual, b), 1.0)], 0.0),
            Binary::Equal => self.first_of(&[((a, Equal, b), 1.0)], 0.0),
            Binary::NotEqual => self.first_of(&[((a, NotEqual, b), 1.0)], 0.0),
            Binary::Gate | Binary::GateNot => {
                let (zero, closed) = (self.constant(0.0), self.constant(-0.0));
                self.choose((a, if op == Binary::Gate { NotEqual } else { Equal }, zero), b, closed)
            }
            Binary::Above => self.first_of(&above, f64::NAN),
            Binary::Step => {
                let beats_nan = [((a, Ordered, a), 1.0), ((b, Ordered, b), 0.0)];
                self.first_of(&[&above[..], &beats_nan].concat(), f64::NAN)
            }
            _ => unreachable!("{op:?} is a call"),
        }
    }
}
