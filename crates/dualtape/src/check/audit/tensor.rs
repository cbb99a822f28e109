//! Tensors that note what decides their derivatives.
//!
//! The table's functions are followed entry by entry, and so are copies. Any other primitive is a black box,
//! whose kinks and edges show in its values close by.

use std::any::Any;
use std::sync::Arc;

use dualtape_core::plumbing::Operands;
use dualtape_core::table::{Binary, Unary};
use dualtape_core::{Error, Float, Primitive, Structure, Tensor, limits};
use ndarray::ArrayViewD;

use super::NoteKind;
use super::inspect::{self, Function, describe_operation};
use super::log::Trail;
use super::number::{NEARER, Tracked};
use crate::check::place::{Line, TENSOR_CALLER};

/// The storage of a `Tensor<Audited<F>>`.
#[derive(Clone)]
pub struct AuditedTensor<F: Float> {
    pub(super) values: Tensor<F>,
    /// In row-major order, or `None` for a plain constant.
    entries: Option<Arc<Vec<Tracked<F>>>>,
    /// As on the tape, this holds for all the entries that are taken out, or for none.
    varies: bool,
}

/// A primitive without its type, at the inputs of one application.
struct Application<'a, F: Float> {
    name: &'a str,
    primal: &'a dyn Fn(Operands<F>) -> Result<Tensor<F>, Error>,
    structure: Structure,
    inputs: &'a [AuditedTensor<F>],
    differentiates: Vec<bool>,
    line: Line,
}

fn collected<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, Error> {
    let mut vec = limits::with_capacity("audit", items.len())?;
    vec.extend(items);
    Ok(vec)
}

impl<F: Float> AuditedTensor<F> {
    pub(super) fn constant(values: Tensor<F>) -> Self {
        Self { values, entries: None, varies: false }
    }

    pub(super) fn pack(
        shape: &[usize],
        entries: impl ExactSizeIterator<Item = Tracked<F>>,
    ) -> Result<Self, Error> {
        let entries = collected(entries)?;
        let values = Tensor::from_each(shape, &entries, |entry| entry.values[0])?;
        Ok(Self { values, varies: entries.iter().any(|entry| entry.varies), entries: Some(entries.into()) })
    }

    pub(super) fn unpack(
        &self,
        start: usize,
        count: usize,
        mut write: impl FnMut(usize, Tracked<F>),
    ) -> Result<(), Error> {
        let Some(entries) = &self.entries else {
            return self
                .values
                .for_each_entry(start, count, |place, value| write(place, Tracked::constant(value)));
        };
        for (place, &entry) in entries[start..][..count].iter().enumerate() {
            write(place, Tracked { varies: self.varies, ..entry });
        }
        Ok(())
    }

    pub(super) fn read(&self, line: Line) {
        Tracked { varies: self.varies, trail: self.trail(), ..Tracked::constant(F::zero()) }.read(line);
    }

    fn tracked(&self) -> &[Tracked<F>] {
        self.entries.as_deref().map_or(&[], Vec::as_slice)
    }

    fn trail(&self) -> Trail {
        self.tracked().iter().fold(Trail::NONE, |trail, entry| trail.join(entry.trail))
    }

    fn all_entries(&self) -> Result<Arc<Vec<Tracked<F>>>, Error> {
        match &self.entries {
            Some(entries) => Ok(entries.clone()),
            None => collected(self.values.clone().into_scalars()?.into_iter().map(Tracked::constant))
                .map(Arc::new),
        }
    }

    /// A plain tensor of something about each entry.
    fn moved(&self, value: &dyn Fn([F; 3]) -> F) -> Result<Tensor<F>, Error> {
        match &self.entries {
            Some(entries) => Tensor::from_each(self.values.shape(), entries, |entry| value(entry.values)),
            None => Ok(self.values.clone()),
        }
    }

    pub(super) fn apply<P: Primitive<F>>(op: &P, inputs: &[Self], shape: &[usize]) -> Result<Self, Error> {
        let any = op as &dyn Any;
        let function = any.downcast_ref::<Unary>().copied().map(Function::Unary);
        let application = Application {
            name: op.name(),
            primal: &|operands| F::apply_primitive(op, operands, shape),
            structure: op.structure(&inputs.iter().map(|input| input.values.shape()).collect::<Vec<_>>()),
            inputs,
            differentiates: (0..inputs.len()).map(|input| op.differentiates(input)).collect(),
            line: TENSOR_CALLER.get(),
        };
        application.run(function.or(any.downcast_ref::<Binary>().copied().map(Function::Binary)))
    }
}

impl<F: Float> Application<'_, F> {
    fn run(&self, function: Option<Function>) -> Result<AuditedTensor<F>, Error> {
        let values = (self.primal)(self.inputs.iter().map(|input| input.values.clone()).collect())?;
        if self.inputs.iter().all(|input| input.entries.is_none()) {
            return Ok(AuditedTensor::constant(values));
        }
        let varies =
            self.inputs.iter().zip(&self.differentiates).any(|(input, &passes)| passes && input.varies);
        let here = values.clone().into_scalars()?;
        // Positions must be exact as floats.
        let is_countable = self.inputs.iter().map(|input| input.values.len()).sum::<usize>() as f64
            <= F::EPSILON.into().recip();
        let copies =
            self.structure == Structure::Copies && is_countable && !self.differentiates.contains(&false);
        let entries = match function {
            Some(function) => self.entry_by_entry(function, values.shape(), &here)?,
            None if copies => self.copies(&here)?,
            None => self.black_box(&here, varies)?,
        };
        Ok(AuditedTensor { values, entries: Some(entries.into()), varies })
    }

    fn entry_by_entry(
        &self,
        function: Function,
        shape: &[usize],
        here: &[F],
    ) -> Result<Vec<Tracked<F>>, Error> {
        let sides = [&self.inputs[0], &self.inputs[self.inputs.len() - 1]];
        let entries = [sides[0].all_entries()?, sides[1].all_entries()?];
        let views = [0, 1].map(|side| {
            ArrayViewD::from_shape(sides[side].values.shape(), &entries[side])
                .expect("the entries fill the shape")
        });
        let [a, b] = views.each_ref().map(|view| view.broadcast(shape).expect("the shape rule accepted it"));
        collected(a.iter().zip(&b).zip(here).map(|((&a, &b), &value)| {
            let b = if self.inputs.len() == 1 { Tracked::constant(F::zero()) } else { b };
            let result = inspect::apply(function, [a, b], self.line);
            // A tensor's kernel may round otherwise than the function of one number.
            let [own, far, near] = result.values;
            let shifted = |beside: F| if own == value { beside } else { beside - own + value };
            Tracked { values: [value, shifted(far), shifted(near)], ..result }
        }))
    }

    /// Runs the primitive on the positions of its inputs' entries, counted from 1.
    fn copies(&self, here: &[F]) -> Result<Vec<Tracked<F>>, Error> {
        let (mut sources, mut positions) = (Vec::new(), Operands::new());
        let mut count = 0;
        for input in self.inputs {
            let own = (count..count + input.values.len()).map(|position| F::from_f64((position + 1) as f64));
            positions.push(Tensor::from_vec(input.values.shape(), collected(own)?)?);
            sources.push((count, input.tracked()));
            count += input.values.len();
        }
        let copied = |position: usize| {
            let (start, entries) = sources[sources.partition_point(|source| source.0 <= position) - 1];
            entries.get(position - start).copied()
        };
        collected((self.primal)(positions)?.into_scalars()?.into_iter().zip(here).map(
            |(position, &value)| {
                (position.into() as usize).checked_sub(1).and_then(copied).unwrap_or(Tracked::constant(value))
            },
        ))
    }

    /// The output when each entry of each input is `value` of its own three, or `None` where the primitive fails.
    fn output_at(&self, value: &dyn Fn([F; 3]) -> F) -> Result<Option<Vec<F>>, Error> {
        let operands = self.inputs.iter().map(|input| input.moved(value)).collect::<Result<_, Error>>()?;
        (self.primal)(operands).ok().map(Tensor::into_scalars).transpose()
    }

    fn black_box(&self, here: &[F], varies: bool) -> Result<Vec<Tracked<F>>, Error> {
        let passing =
            self.inputs.iter().zip(&self.differentiates).filter(|(input, passes)| **passes || !input.varies);
        let mut trail = passing.fold(Trail::NONE, |trail, (input, _)| trail.join(input.trail()));
        if varies && let Some(kind) = self.find_break(here)? {
            trail = trail.noted(self.line, kind, &|| describe_operation(kind, &format!("`{}`", self.name)));
        }
        let (far, near) = (self.output_at(&|values| values[1])?, self.output_at(&|values| values[2])?);
        let (far, near) = (far.as_deref().unwrap_or(here), near.as_deref().unwrap_or(here));
        collected((0..here.len()).map(|at| Tracked { values: [here[at], far[at], near[at]], varies, trail }))
    }

    /// Looks along a straight line through the inputs. Across a kink the second difference is in proportion to
    /// the step, and elsewhere to its square.
    fn find_break(&self, here: &[F]) -> Result<Option<NoteKind>, Error> {
        let is_polynomial =
            matches!(self.structure, Structure::Copies | Structure::Scatters | Structure::MatMul);
        // Such an input may hold pivots or indices, between which no line runs.
        let holds_indices = |(input, passes): (&AuditedTensor<F>, &bool)| {
            !passes && input.tracked().iter().any(Tracked::moves)
        };
        let is_finite = |input: &AuditedTensor<F>| {
            input.tracked().iter().flat_map(|entry| entry.values).all(F::is_finite)
        };
        if is_polynomial
            || self.inputs.iter().zip(&self.differentiates).any(holds_indices)
            || !self.inputs.iter().all(is_finite)
        {
            return Ok(None);
        }
        let along = |share: f64| self.output_at(&|[here, far, _]| here + (far - here) * F::from_f64(share));
        let (Some(above), Some(below), Some(far_above), Some(far_below)) =
            (along(1.0 / NEARER)?, along(-1.0 / NEARER)?, along(1.0)?, along(-1.0)?)
        else {
            // The domain ends close by, but not known to end here.
            return Ok(None);
        };
        let judge = |at: usize| {
            let [centre, above, below, far_above, far_below]: [f64; 5] =
                [here, &above, &below, &far_above, &far_below].map(|outputs| outputs[at].into());
            let (bend, far_bend) = (above + below - 2.0 * centre, far_above + far_below - 2.0 * centre);
            let is_kink = (far_bend - NEARER * bend).abs() < 0.01 * far_bend.abs()
                && bend.abs() > 64.0 * F::EPSILON.into() * centre.abs()
                && bend.abs() > 0.01 * (above - below).abs();
            let ends = centre.is_finite() && !bend.is_finite();
            ends.then_some(NoteKind::DomainEdge).or(is_kink.then_some(NoteKind::Kink))
        };
        Ok((0..here.len()).find_map(judge))
    }
}
