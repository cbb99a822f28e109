//! The results of a region at the traced point. A short one is interpreted, and a long one compiled.

use std::sync::Arc;

use dualtape_core::{Error, ErrorKind, Float, limits};

use crate::derived::{Derived, Verdict};
use crate::graph::{Id, Width};
use crate::recover::recover;
use crate::run::Memory;
use crate::trace::{
    CONSTANT, Callee, Code, Fragment, Instruction, Listing, Repetition, Shared, TracedCall, active,
    require_values,
};
use crate::tuning::Tuning;

#[derive(Clone)]
pub(super) enum Value {
    Number(f64),
    /// As a number it is the first entry.
    Table(Arc<[f64]>),
}

impl Value {
    fn number<F: Float>(&self) -> F {
        F::literal(match self {
            Self::Number(value) => *value,
            Self::Table(entries) => entries[0],
        })
    }
}

/// `None` if a guard in the body fails. Most closures never look at the results of a long loop, so those are zeros
/// until one does.
pub(super) fn evaluate<F: Float>(
    repetition: &Repetition,
    operands: &[Value],
) -> Result<Option<Vec<F>>, Error> {
    let mut interpreter = Interpreter { fuel: Tuning::current().interpreted_operations };
    if repetition.trips.is_some()
        && repetition.body.always_succeeds()
        && active(|it| it.masks.is_blind() || repetition.work() > interpreter.fuel && it.masks.goes_blind())
    {
        return limits::zeros("compile", repetition.results()).map(Some);
    }
    require_values();
    match interpreter.repeat::<F>(repetition, operands) {
        Ok(results) => Ok(Some(results.iter().map(Value::number).collect())),
        Err(Halt::Stale) => Ok(None),
        Err(Halt::TooLong) => compiled(repetition, operands),
    }
}

fn compiled<F: Float>(repetition: &Repetition, operands: &[Value]) -> Result<Option<Vec<F>>, Error> {
    let mut listing = Listing::new(Width::of::<F>());
    let name = |operand: &Value| match operand {
        Value::Number(value) => listing.add_constant(*value),
        Value::Table(entries) => listing.add_call(Callee::Constants(Shared(entries.clone())), Vec::new(), 1),
    };
    let operands = operands.iter().map(name).collect();
    let first = listing.add_call(Callee::Repeat(repetition.clone()), operands, repetition.results());
    listing.outputs = vec![(first..).take(repetition.results()).collect()];
    let generator = active(|recorder| recorder.masks.generator());
    let irregular = || Error::new(ErrorKind::MissingRule, "compile", "a body is too long");
    let program = Arc::new(recover(listing, &[], true).ok_or_else(irregular)?);
    let compiled = Derived::new(&program, Vec::new(), generator).ok_or_else(irregular)?;
    let mut results = limits::zeros("compile", repetition.results())?;
    let verdict = compiled.run(&[], &mut [&mut results], &mut Memory::default())?;
    Ok((verdict != Verdict::Stale).then_some(results))
}

enum Halt {
    Stale,
    /// It has run out of fuel, or has met a kernel.
    TooLong,
}

struct Interpreter {
    fuel: usize,
}

impl Interpreter {
    fn repeat<F: Float>(&mut self, repetition: &Repetition, operands: &[Value]) -> Result<Vec<Value>, Halt> {
        let Repetition { body, trips, data, is_summed, .. } = repetition;
        if repetition.work() > self.fuel {
            return Err(Halt::TooLong);
        }
        let (captured, constants) = operands[repetition.invariants()].split_at(body.captured);
        let entry = |at: usize| match data {
            Some(data) => Value::Number(bytemuck::cast_slice::<u8, F>(data.bytes())[at].into()),
            None => operands[repetition.invariants().end + at].clone(),
        };
        let mut state = operands[..repetition.state()].to_vec();
        let mut results = Vec::new();
        let mut values = Vec::with_capacity(body.instructions.len());
        for trip in 0..trips.unwrap_or(usize::MAX) {
            if trips.is_none() && state[0].number::<F>() == F::zero() {
                break;
            }
            self.fuel = self.fuel.checked_sub(body.size()).ok_or(Halt::TooLong)?;
            let row = (trip * body.row..(trip + 1) * body.row).map(entry);
            let inputs = state[..body.state].iter().cloned().chain(row).chain(captured.iter().cloned());
            self.run::<F>(body, &mut inputs.into_iter(), constants, &mut values)?;
            let mut outputs = body.outputs.iter().map(|&output| read(&values, constants, output).clone());
            state.iter_mut().zip(&mut outputs).for_each(|(entry, next)| *entry = next);
            results.extend(outputs);
        }
        if *is_summed {
            results = vec![Value::Number(results.iter().map(Value::number::<F>).sum::<F>().into())];
        }
        Ok([state, results].concat())
    }

    fn run<F: Float>(
        &mut self,
        body: &Fragment,
        inputs: &mut dyn Iterator<Item = Value>,
        constants: &[Value],
        values: &mut Vec<Value>,
    ) -> Result<(), Halt> {
        values.clear();
        let mut calls = body.calls.iter().peekable();
        loop {
            while let Some(call) = calls.next_if(|call| call.position as usize == values.len()) {
                let operands =
                    Vec::from_iter(call.operands.iter().map(|&it| read(values, constants, it).clone()));
                values.extend(self.call::<F>(call, &operands)?);
            }
            let Some(&Instruction { code, operands: [a, b] }) = body.instructions.get(values.len()) else {
                return Ok(());
            };
            let number = |operand: Id| read(values, constants, operand).number::<F>();
            let result = match code {
                Code::Input => {
                    values.extend(inputs.next());
                    continue;
                }
                Code::Unary(function) => body.functions[usize::from(function)].value(number(a)),
                Code::Binary(op) => op.value(number(a), number(b)),
                Code::Fused => {
                    let [x, y] = body.instructions[a as usize].operands.map(number);
                    x.mul_add(y, number(b))
                }
                Code::Pick(_) => match read(values, constants, a) {
                    Value::Table(entries) => F::literal(entries[position(number(b), entries.len())]),
                    Value::Number(_) => unreachable!("only a table is picked from"),
                },
                Code::Guard(test, answer, _) if test.holds(number(a).into(), number(b).into()) != answer => {
                    return Err(Halt::Stale);
                }
                Code::Guard(..) | Code::Factors => F::zero(),
                Code::Result | Code::Term(_) | Code::OfTensors => {
                    unreachable!("{code:?} is no operation of a fragment")
                }
            };
            values.push(Value::Number(result.into()));
        }
    }

    fn call<F: Float>(&mut self, call: &TracedCall, operands: &[Value]) -> Result<Vec<Value>, Halt> {
        match &call.callee {
            Callee::Program(_) => Err(Halt::TooLong),
            Callee::Repeat(repetition) => self.repeat::<F>(repetition, operands),
            Callee::Constants(entries) => Ok(vec![Value::Table(entries.0.clone())]),
            Callee::Table => {
                let (entries, additions) = operands.split_at(call.results.len());
                let mut entries = Vec::from_iter(entries.iter().map(Value::number::<F>));
                for [index, term] in additions.as_chunks().0 {
                    entries[position(index.number::<F>(), call.results.len())] += term.number::<F>();
                }
                let entries: Arc<[f64]> = entries.into_iter().map(Into::into).collect();
                let later = Vec::from_iter(entries[1..].iter().map(|&entry| Value::Number(entry)));
                Ok([vec![Value::Table(entries)], later].concat())
            }
        }
    }
}

fn read<'a>(values: &'a [Value], constants: &'a [Value], operand: Id) -> &'a Value {
    operand
        .checked_sub(CONSTANT)
        .map_or_else(|| &values[operand as usize], |index| &constants[index as usize])
}

/// The entry that compiled code takes, which is some entry of the table for any index.
pub(super) fn position<F: Float>(index: F, len: usize) -> usize {
    (Into::<f64>::into(index).abs() as usize).min(len - 1)
}
