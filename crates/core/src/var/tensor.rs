//! Tensors in reverse mode: a tensor of the enclosing level, and one number on the tape.

use smallvec::SmallVec;

use super::singular::{note_edge, with_tape};
use super::{Handle, Var};
use crate::primitive::{Forward, Operands};
use crate::singular::tensor::may_be_singular;
use crate::singular::{self, Note, Role};
use crate::spare::Spare;
use crate::table::Binary;
use crate::tape::{Heading, MAX_LEN, Rule, Tape, active};
use crate::{Error, Number, Point, Primitive, Tensor, limits, precompiled, tag};

/// The storage of a `Tensor<Var<S>>`.
#[derive(Clone)]
pub struct VarTensor<S: Number> {
    /// The values at the enclosing level.
    pub primal: Tensor<S>,
    pub(crate) handle: Handle,
}

/// A primitive that can be copied to the tape.
trait Recordable<S: Number>: Forward<S> {
    fn rule(&self) -> Box<Rule<S>>;
}

impl<S: Number, P: Primitive<S::Float>> Recordable<S> for P {
    fn rule(&self) -> Box<Rule<S>> {
        Rule::boxed(self.clone())
    }
}

impl<S: Number> Var<S> {
    /// Brings a tensor of the enclosing level in as a constant of this one.
    pub fn lift_tensor(tensor: &Tensor<S>) -> Tensor<Self> {
        Tensor::from_storage(VarTensor::constant(tensor.clone()))
    }
}

impl<S: Number> VarTensor<S> {
    #[inline]
    pub(super) fn constant(primal: Tensor<S>) -> Self {
        Self { primal, handle: Handle::CONSTANT }
    }

    fn recorded(primal: Tensor<S>, tags: u32, rule: Box<Rule<S>>) -> Result<Self, Error> {
        let handle = Handle::recorded(tags, active::with_tape(tags, |tape| tape.push_rule(rule))?);
        Ok(Self { primal, handle })
    }

    #[inline]
    pub(super) fn apply<P: Primitive<S::Float>>(
        op: &P,
        operands: Operands<Var<S>>,
        shape: &[usize],
    ) -> Result<Self, Error> {
        type Apply<S> = fn(&dyn Recordable<S>, Operands<Var<S>>, &[usize]) -> Result<VarTensor<S>, Error>;
        precompiled!(S in [f64], VarTensor::apply_erased as Apply<S>)(op, operands, shape)
    }

    #[inline(never)]
    fn apply_erased(
        op: &dyn Recordable<S>,
        operands: Operands<Var<S>>,
        shape: &[usize],
    ) -> Result<Self, Error> {
        if !may_be_singular(op, &operands) {
            return Self::record(op, operands, shape);
        }
        let ordinary = |operands| Self::record(op, operands, shape).map(Tensor::from_storage);
        singular::tensor::apply(op, operands, &ordinary).map(Tensor::into_storage)
    }

    #[inline(never)]
    fn record(op: &dyn Recordable<S>, operands: Operands<Var<S>>, shape: &[usize]) -> Result<Self, Error> {
        let passes = |index: usize, handle: Handle| handle != Handle::CONSTANT && op.passes(index);
        let first = (0..operands.len()).find(|&index| passes(index, operands[index].storage().handle));
        let mut rule = first.map(|_| op.rule());
        let (mut primals, mut active, mut tags) = (Operands::new(), SmallVec::<[bool; 8]>::new(), 0);
        for (index, operand) in operands.into_iter().enumerate() {
            let Self { primal, handle } = operand.into_storage();
            primals.push(primal);
            if let Some(rule) = &mut rule {
                let is_active = Some(index) == first || Some(index) > first && passes(index, handle);
                tags |= if is_active { handle.tag() } else { 0 };
                rule.inputs.push(handle.index().filter(|_| is_active));
                active.push(is_active);
            }
        }
        let Some(mut rule) = rule else { return op.value(primals, shape).map(Self::constant) };
        let primal = rule.at.fill(op, primals, &active, shape)?;
        Self::recorded(primal, tags, rule)
    }

    #[inline]
    pub(super) fn role(&self) -> Role {
        match S::tensor_role(self.primal.storage()) {
            Role::Provisional => Role::Provisional,
            _ if self.handle == Handle::CONSTANT => Role::Constant,
            _ if active::is_singular::<S>(self.handle.tag()) => Role::Singular,
            _ => Role::Regular,
        }
    }

    pub(super) fn add_drift(&self, drifts: &mut [f64]) -> Result<(), Error> {
        let Some(number) = self.handle.index() else { return Ok(()) };
        let tag = self.handle.tag();
        let tangents = |heading| active::with_tape(tag, |tape: &mut Tape<S>| tape.tangents(heading, number));
        let Some(generic) = tangents(Heading::Generic)? else { return Ok(()) };
        if const { S::ORDER > 0 }
            && let Some(outer) = tangents(Heading::Outer)?
            && let Some(pace) = active::with_tape(tag, Tape::<S>::outer_pace)?
        {
            return singular::tensor::refined_drift([&generic, &outer], pace, drifts);
        }
        singular::tensor::drift_of(&generic, &[1.0], drifts)
    }

    pub(super) fn note(&self, note: Note) {
        match note {
            Note::Steep => note_edge::<S>(self.handle),
            Note::Leaning => {
                with_tape(self.handle, |tape: &mut Tape<S>| {
                    tape.probe().leaning_tensors.extend(self.handle.index());
                    Ok(())
                });
            }
        }
    }

    pub(super) fn pack(shape: &[usize], scalars: &[Var<S>]) -> Result<Self, Error> {
        let primal = Tensor::from_each(shape, scalars, |scalar| scalar.value)?;
        let tags = scalars.iter().fold(0, |tags, scalar| tags | scalar.handle.tag());
        if tags == 0 {
            return Ok(Self::constant(primal));
        }
        let number = active::with_tape(tags, |tape| tape.push_pack(shape, scalars.iter().map(Var::term)))?;
        Ok(Self { primal, handle: Handle::recorded(tags, number) })
    }

    pub(super) fn unpack(&self, start: usize, scalars: &mut [Var<S>]) -> Result<(), Error> {
        let (tag, count) = (self.handle.tag(), scalars.len());
        let record =
            |tensor| active::with_tape(tag, |tape: &mut Tape<S>| tape.push_unpack(tensor, start, count));
        let first = self.handle.index().map(record).transpose()?;
        self.primal.for_each_entry(start, count, |place, value| {
            scalars[place] = match first {
                None => Var::lift(value),
                Some(first) => {
                    Var::recorded(value, Handle::recorded(tag, first.map(|first| first + place as u32)))
                }
            };
        })
    }

    /// Maps each entry as a variable of a private tape, on which a function of that entry alone records
    /// nothing and leaves its slope in the scale. `None` if the function used other variables, or met a
    /// singular point.
    pub(super) fn map(&self, function: &impl Fn(Var<S>) -> Var<S>) -> Result<Option<Self>, Error> {
        let Some(input) = self.handle.index().filter(|_| self.primal.len() <= MAX_LEN) else {
            return Ok(None);
        };
        let mut values = self.primal.clone().into_scalars()?;
        let mut slopes = limits::with_capacity("map", values.len())?;
        let tag = tag::fresh();
        let mut private = Spare::<Tape<S>>::take();
        private.inputs = values.len();
        let mut varies = false;
        let alone = active::activate(&mut private, tag, || {
            values.iter_mut().enumerate().all(|(index, value)| {
                // Each entry has its own handle, so that one kept from an earlier entry cannot pass for it.
                let entry = Handle::new(tag, index as u32);
                let mapped = function(Var::recorded(*value, entry));
                *value = mapped.value;
                varies |= !mapped.is_constant();
                slopes.push(if mapped.is_constant() { S::zero() } else { mapped.scale });
                mapped.is_constant() || mapped.handle == entry
            })
        });
        // Neither tape knows what is steep on the other, or what has levelled off.
        let is_level = || slopes.iter().any(|slope: &S| super::scale::is_zero(*slope));
        let minds_level = private.has_levelled() || self.role() == Role::Singular;
        if !alone || private.is_singular() || minds_level && is_level() {
            return Ok(None);
        }
        let shape = self.primal.shape();
        if !varies {
            return Tensor::from_vec(shape, values).map(|values| Some(Self::constant(values)));
        }
        let mut rule = Rule::boxed(Binary::StrongMul);
        (rule.at, rule.inputs) =
            (Point::scaling(Tensor::from_vec(shape, slopes)?), [Some(input), None].into());
        Self::recorded(Tensor::from_vec(shape, values)?, self.handle.tag(), rule).map(Some)
    }
}
