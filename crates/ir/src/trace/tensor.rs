//! Tensors of traced numbers. An operation on them is one node, which keeps its primitive.

use std::any::Any;
use std::panic::Location;
use std::sync::Arc;

use dualtape_core::plumbing::{Level, Meaning, Operands};
use dualtape_core::table::Function;
use dualtape_core::{Error, Float, Number, Primitive, Shape, Structure, Tensor, Var, limits};

use super::active::{active, record};
use super::number::is_constant;
use super::recorder::{Link, Operand, Recorder};
use super::{Captured, Node, Rigor, Source, TensorNode, Traced, scalarize};
use crate::graph::{Id, Test};

/// A primitive without its type, on each number type that a recording is run on.
pub trait Call<F: Float>: Any + Send + Sync {
    fn name(&self) -> &str;
    fn structure(&self, inputs: &[&[usize]]) -> Structure;
    fn meaning(&self) -> Meaning;
    fn heap_bytes(&self) -> usize;
    fn differentiates(&self, input: usize) -> bool;
    fn picks_among_ties(&self, first: &Tensor<F>) -> Result<bool, Error>;
    fn on_floats(&self, inputs: Operands<F>, shape: &[usize]) -> Result<Tensor<F>, Error>;
    fn on_traced(&self, inputs: Operands<Traced<F>>, shape: &[usize]) -> Result<Tensor<Traced<F>>, Error>;
    fn on_variables(
        &self,
        inputs: Operands<Var<Traced<F>>>,
        shape: &[usize],
    ) -> Result<Tensor<Var<Traced<F>>>, Error>;
}

impl<F: Float, P: Primitive<F>> Call<F> for P {
    fn name(&self) -> &str {
        Primitive::name(self)
    }

    fn structure(&self, inputs: &[&[usize]]) -> Structure {
        Primitive::structure(self, inputs)
    }

    fn differentiates(&self, input: usize) -> bool {
        Primitive::differentiates(self, input)
    }

    fn picks_among_ties(&self, first: &Tensor<F>) -> Result<bool, Error> {
        Primitive::picks_among_ties(self, first)
    }

    fn meaning(&self) -> Meaning {
        self.built_in_meaning()
    }

    fn heap_bytes(&self) -> usize {
        Primitive::heap_bytes(self)
    }

    fn on_floats(&self, inputs: Operands<F>, shape: &[usize]) -> Result<Tensor<F>, Error> {
        F::apply_primitive(self, inputs, shape)
    }

    fn on_traced(&self, inputs: Operands<Traced<F>>, shape: &[usize]) -> Result<Tensor<Traced<F>>, Error> {
        Traced::<F>::apply_primitive(self, inputs, shape)
    }

    fn on_variables(
        &self,
        inputs: Operands<Var<Traced<F>>>,
        shape: &[usize],
    ) -> Result<Tensor<Var<Traced<F>>>, Error> {
        Var::<Traced<F>>::apply_primitive(self, inputs, shape)
    }
}

impl<F: Float> dyn Call<F> {
    /// Whether it is built in, and each entry of its result is an entry of an input or zero.
    pub(crate) fn only_moves(&self, inputs: &[&[usize]]) -> bool {
        matches!(self.meaning(), Meaning::Linear | Meaning::Reshape)
            && matches!(self.structure(inputs), Structure::Copies)
    }
}

/// What a tensor of [`Traced`] holds.
#[derive(Clone)]
pub struct TracedTensor<S: Number> {
    pub(super) inner: Tensor<Var<S>>,
    link: Link,
}

impl Recorder {
    fn tensor<F: Float>(&mut self, shape: &[usize], source: Source<F>, packed: Option<Tensor<F>>) -> Id {
        self.charge_tensor(match &source {
            Source::Constant(values) => values.len() * size_of::<F>(),
            Source::Scalars(ids) => size_of_val(&ids[..]),
            Source::Applied { op, .. } => op.heap_bytes(),
        });
        if self.is_open() {
            self.tensors.push(Box::new(TensorNode { shape: Shape::from_slice(shape), source, packed }));
        }
        self.push(Node::Tensor(self.tensors.len().saturating_sub(1) as u32))
    }

    /// The entry of a traced tensor at a row-major position.
    pub(crate) fn entry(&mut self, tensor: Link, position: usize, value: f64) -> Id {
        match tensor.trace == self.id {
            true => self.push(Node::Entry(tensor.node, position)),
            false => self.capture(tensor, Captured::Entry(position, value)),
        }
    }

    fn entries<F: Float>(&mut self, tensor: Link, values: &Tensor<F>) -> Vec<Id> {
        values
            .view()
            .iter()
            .enumerate()
            .map(|(position, &value)| self.entry(tensor, position, value.into()))
            .collect()
    }

    /// The node of any tensor. A body packs one that it captures anew.
    fn operand<S: Number>(&mut self, tensor: &TracedTensor<S>) -> Id {
        match tensor.link {
            link if link.is_traced() && link.trace == self.id => link.node,
            link if link.is_traced() => {
                let values = tensor.inner.values();
                let entries = self.entries(link, &values);
                self.tensor(tensor.shape(), Source::Scalars(entries), Some(values))
            }
            _ if tensor.is_taped() => self.reject(Link::TAPED.trace),
            _ => self.tensor(tensor.shape(), Source::Constant(tensor.inner.values()), None),
        }
    }
}

impl<S: Number> TracedTensor<S> {
    pub(super) fn constant(values: Tensor<S::Float>) -> Self {
        Self { inner: Tensor::from_storage(Var::<S>::constant_tensor(values)), link: Link::default() }
    }

    pub(super) fn shape(&self) -> &[usize] {
        self.inner.shape()
    }

    pub(super) fn is_traced(&self) -> bool {
        self.link.is_traced()
    }

    fn is_taped(&self) -> bool {
        !self.inner.is_empty() && !self.inner.entry(0).is_ok_and(is_constant)
    }

    /// The plain values, each of which becomes a guard.
    pub(super) fn values(&self) -> Tensor<S::Float> {
        let values = self.inner.values();
        if self.link.is_traced() {
            record(|recorder| {
                for (entry, &value) in recorder.entries(self.link, &values).into_iter().zip(values.view()) {
                    let operands = [
                        Operand::Linked(recorder.link(entry), value.into()),
                        Operand::Constant(value.into()),
                    ];
                    recorder.masked_guard(
                        Test::SameBits,
                        true,
                        Rigor::Strict,
                        operands,
                        [value.into(); 2],
                        Location::caller(),
                    );
                }
                0
            });
            super::masks::count_decision();
        }
        values
    }

    pub(super) fn pack(shape: &[usize], scalars: &[Traced<S>]) -> Result<Self, Error> {
        let mut inner = limits::with_capacity("from_scalars", scalars.len())?;
        inner.extend(scalars.iter().map(|scalar| scalar.inner));
        let mut packed = Self { inner: Tensor::try_from_scalars(shape, &inner)?, link: Link::default() };
        if scalars.iter().any(|scalar| scalar.link.is_traced()) {
            packed.link = record(|recorder| {
                let nodes = scalars.iter().map(|scalar| recorder.node(scalar.operand())).collect();
                recorder.tensor(shape, Source::Scalars(nodes), Some(packed.inner.values()))
            });
        }
        Ok(packed)
    }

    pub(super) fn unpack(&self, start: usize, scalars: &mut [Traced<S>]) -> Result<(), Error> {
        let mut inner = limits::filled("to_scalars", scalars.len(), Var::default())?;
        Var::<S>::unpack_tensor(self.inner.storage(), start, &mut inner)?;
        for ((scalar, inner), position) in scalars.iter_mut().zip(inner).zip(start..) {
            *scalar = Traced::taped(inner);
            if self.link.is_traced() {
                let value = inner.unguarded_float().into();
                scalar.link = record(|recorder| recorder.entry(self.link, position, value));
            }
        }
        Ok(())
    }

    pub(super) fn apply<P: Primitive<S::Float>>(
        op: &P,
        inputs: Operands<Traced<S>>,
        shape: &[usize],
    ) -> Result<Self, Error> {
        let is_traced = inputs.iter().any(|input| input.storage().link.is_traced());
        let link = if is_traced { Self::link(Arc::new(op.clone()), &inputs, shape) } else { Link::default() };
        let inner = Var::<S>::apply_primitive(
            op,
            inputs.into_iter().map(|input| input.into_storage().inner).collect(),
            shape,
        );
        if is_traced && inner.is_err() {
            record(|recorder| {
                recorder.repeatable = false;
                link.node
            });
        }
        Ok(Self { inner: inner?, link })
    }

    fn link(op: Arc<dyn Call<S::Float>>, inputs: &[Tensor<Traced<S>>], shape: &[usize]) -> Link {
        // These never fail, whatever their operands are.
        if Function::of(&*op).is_none()
            && !matches!(op.meaning(), Meaning::Reshape | Meaning::Linear | Meaning::Product)
        {
            super::require_values();
        }
        Self::link_in_scalars(&*op, inputs, shape).unwrap_or_else(|| {
            record(|recorder| {
                let inputs = inputs.iter().map(|input| recorder.operand(input.storage())).collect();
                recorder.tensor(shape, Source::Applied { op, inputs, in_sweep: recorder.in_sweep }, None)
            })
        })
    }

    /// Among regions a small operation is recorded in scalars at once, since those can run in lanes.
    fn link_in_scalars(
        op: &dyn Call<S::Float>,
        inputs: &[Tensor<Traced<S>>],
        shape: &[usize],
    ) -> Option<Link> {
        active(|recorder| recorder.is_of_body() || !recorder.calls.is_empty()).then_some(())?;
        let shapes = Vec::from_iter(inputs.iter().map(Tensor::shape));
        let is_suitable = op.meaning() != Meaning::Factors && scalarize::is_small(op, &shapes, shape);
        (is_suitable && !inputs.iter().any(|input| input.storage().is_taped())).then_some(())?;
        let scalars = |input: &Tensor<Traced<S>>| {
            let entries = input.clone().into_scalars().ok()?;
            Some(Vec::from_iter(
                entries.iter().map(|it| Traced::<S::Float>::linked(it.unguarded_float(), it.link)),
            ))
        };
        let entries = inputs.iter().map(scalars).collect::<Option<Vec<_>>>()?;
        let results =
            scalarize::apply(op, &shapes, &Vec::from_iter(entries.iter().map(Vec::as_slice)), shape)?;
        Some(TracedTensor::pack(shape, &results).ok()?.link)
    }
}
