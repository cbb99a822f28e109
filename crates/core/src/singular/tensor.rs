//! Edges, zero slopes and kinks of tensors.
//!
//! A primitive is applied as always. Where that needs mending, a `ghost` of the operands is taken from its result.

use super::ghost::ghost;
use super::{FINE, Note, Role, damping, nudge, refined};
use crate::builtin::{Broadcast, Reshape, Sum};
use crate::kernels::vectorized;
use crate::primitive::{Forward, Meaning, Operands, Statistic};
use crate::table::{Binary, Edges, Function, Kink, Unary};
use crate::{Error, Float, Number, Primitive, Shape, Structure, Tensor, limits, precompiled};

type Apply<'a, T> = &'a dyn Fn(Operands<T>) -> Result<Tensor<T>, Error>;

/// Whether [`apply`] has anything to look for.
#[inline]
pub fn may_be_singular<S: Number, T: Number>(op: &(impl Forward<S> + ?Sized), inputs: &[Tensor<T>]) -> bool {
    let is_singular = |input: &Tensor<T>| T::tensor_role(input.storage()) == Role::Singular;
    match op.function() {
        Some(function) => {
            function.edges().is_some_and(|edges| is_on(edges, &inputs[edges.operand]))
                || T::ORDER >= 2 && function.kink().is_some()
                || function.may_lose([true; 2]) && inputs.iter().any(is_singular)
        }
        None => T::ORDER >= 2 || inputs.iter().any(is_singular),
    }
}

/// Whether `op` could level off, if of its first two operands these ones move.
#[inline]
pub(crate) fn is_curved<S: Number>(op: &(impl Forward<S> + ?Sized), moves: [bool; 2]) -> bool {
    match op.function() {
        Some(function) => function.may_lose(moves),
        None => is_curved_kernel(op.meaning(), moves),
    }
}

#[inline]
fn is_curved_kernel(meaning: Meaning, moves: [bool; 2]) -> bool {
    match meaning {
        Meaning::Opaque | Meaning::Reshape | Meaning::Linear | Meaning::Factors => false,
        Meaning::Product => moves[0] && moves[1],
        _ => moves[0],
    }
}

/// Whether `op` may level off at these operands. Forward mode asks, as it cannot look back from a cube root.
#[inline]
pub fn may_level_off<S: Number, T: Number>(op: &dyn Forward<S>, inputs: &[Tensor<T>]) -> bool {
    let moves = |input: usize| inputs.get(input).is_some_and(has_tangents);
    is_curved(op, [moves(0), moves(1)])
        && (op.meaning() == Meaning::Determinant || holds_any(&inputs[0], [0.0; 2]))
}

/// Applies `op` through `ordinary`, which does so at the level of `T`, and mends its derivatives at singular points.
#[inline(never)]
pub fn apply<S: Number, T: Number<Float = S::Float>>(
    op: &dyn Forward<S>,
    inputs: Operands<T>,
    ordinary: Apply<'_, T>,
) -> Result<Tensor<T>, Error> {
    let has = |role: Role| inputs.iter().any(|input| T::tensor_role(input.storage()) == role);
    if has(Role::Provisional) || !has(Role::Regular) && !has(Role::Singular) {
        return ordinary(inputs);
    }
    let (function, meaning) = (op.function(), op.meaning());
    let is_steep =
        function.and_then(Function::edges).is_some_and(|edges| is_on(edges, &inputs[edges.operand]));
    if is_steep && function == Some(Function::Unary(Unary::Cbrt)) {
        return cube_roots(&inputs[0]);
    }
    let may_lose = has(Role::Singular) && function.is_none_or(|function| function.may_lose([true; 2]));
    let is_norm = meaning == Meaning::OfLines(Statistic::Norm);
    let may_kink = T::ORDER >= 2
        && match function {
            Some(function) => function.kink().map_or(Ok(false), |kink| meets(kink, &inputs))?,
            None => is_norm || op.ties(&inputs[0].values())?,
        };
    // Holding on to the operands keeps the kernel from working in their place.
    let kept = (may_lose || may_kink).then(|| inputs.clone());
    let mut output = ordinary(inputs)?;
    if is_steep {
        output = noted(output, Note::Steep);
    }
    let Some(inputs) = kept else { return Ok(output) };
    let mut site = Site { inputs, output, ordinary };
    let structure = op.dependence(&Vec::from_iter(site.inputs.iter().map(Tensor::shape)));
    match function {
        Some(function) if may_lose => site.spoil_entries(function)?,
        None if may_lose => site.spoil_kernel(meaning, &structure)?,
        _ => {}
    }
    if const { T::ORDER >= 2 } && may_kink {
        match function.and_then(Function::kink) {
            Some(Kink::AtOrigin) => site.steepen_tips(&structure)?,
            Some(kink) => site.take_sides(kink)?,
            None if is_norm => site.steepen_tips(&structure)?,
            None => site.take_order()?,
        }
    }
    Ok(site.output)
}

/// Takes the entries as numbers, which know whether a zero tangent wins under a cube root.
#[cold]
fn cube_roots<T: Number>(x: &Tensor<T>) -> Result<Tensor<T>, Error> {
    let mut roots = x.clone().into_scalars()?;
    roots.iter_mut().for_each(|entry| *entry = entry.cbrt());
    Tensor::try_from_scalars(x.shape(), &roots)
}

/// The drift of each entry of `tangents`, one stack for each of the `weights`, as a part of their owner's drift.
pub fn drift_of<S: Number>(tangents: &Tensor<S>, weights: &[f64], drifts: &mut [f64]) -> Result<(), Error> {
    let (values, higher) = (entries(tangents)?, drift(tangents)?);
    for (place, (value, higher)) in values.into_iter().zip(higher).enumerate() {
        drifts[place % drifts.len()] += weights[place / drifts.len()] * (value.into() + FINE * higher);
    }
    Ok(())
}

/// Adds the [`refined`] drifts of a variable with these tangents.
pub(crate) fn refined_drift<S: Number>(
    [generic, outer]: [&Tensor<S>; 2],
    pace: f64,
    drifts: &mut [f64],
) -> Result<(), Error> {
    let (first, pure, mixed) = (entries(generic)?, drift(outer)?, drift(generic)?);
    for (place, drift) in drifts.iter_mut().enumerate() {
        *drift += refined(first[place].into(), pure[place], mixed[place], pace);
    }
    Ok(())
}

pub(crate) fn drift<T: Number>(x: &Tensor<T>) -> Result<Vec<f64>, Error> {
    let mut drifts = limits::filled("singular point", x.len(), 0.0)?;
    T::add_tensor_drift(x.storage(), &mut drifts).map(|()| drifts)
}

fn entries<T: Number>(x: &Tensor<T>) -> Result<Vec<T::Float>, Error> {
    x.values().into_scalars()
}

fn noted<T: Number>(x: Tensor<T>, note: Note) -> Tensor<T> {
    Tensor::from_storage(T::noted_tensor(x.into_storage(), note))
}

#[inline]
fn has_tangents<T: Number>(x: &Tensor<T>) -> bool {
    matches!(T::tensor_role(x.storage()), Role::Regular | Role::Singular)
}

fn is_on<T: Number>(edges: Edges, x: &Tensor<T>) -> bool {
    has_tangents(x) && holds_any(x, edges.at)
}

/// Whether some entry of the operands may be at a kink.
fn meets<T: Number>(kink: Kink, inputs: &[Tensor<T>]) -> Result<bool, Error> {
    let first = inputs[0].values();
    let gaps = match kink {
        Kink::AtTie => Tensor::combine(Binary::Sub, first, inputs[1].values())?,
        Kink::AtZero | Kink::AtOrigin => first,
    };
    Ok(holds_any(&gaps, [0.0; 2]))
}

#[inline]
fn holds_any<T: Number>(x: &Tensor<T>, wanted: [f64; 2]) -> bool {
    match x.value_run() {
        Some(entries) => run_holds_any(entries, wanted),
        None => x
            .values()
            .make_contiguous("singular point")
            .map_or(true, |entries| run_holds_any(entries, wanted)),
    }
}

#[inline]
fn run_holds_any<F: Float>(entries: &[F], wanted: [f64; 2]) -> bool {
    fn search<F: Float>(entries: &[F], [low, high]: [F; 2]) -> bool {
        if entries.len() < 32 {
            return entries.iter().any(|&entry| entry == low || entry == high);
        }
        vectorized(
            #[inline(always)]
            || entries.iter().fold(false, |any, &entry| any | (entry == low) | (entry == high)),
        )
    }
    precompiled!(F, search as fn(&[F], [F; 2]) -> bool)(entries, wanted.map(F::from_f64))
}

/// The constant tensor of `shape` whose row-major entries `entry` gives.
pub(crate) fn table<F: Float>(shape: &[usize], entry: &dyn Fn(usize) -> f64) -> Result<Tensor<F>, Error> {
    Tensor::build("singular point", shape, |out| {
        out.iter_mut().enumerate().for_each(|(place, out)| *out = F::from_f64(entry(place)))
    })
}

/// `set` where `mask` holds and zero elsewhere, or `None` if it holds nowhere.
pub(crate) fn masked<F: Float>(
    shape: &[usize],
    set: f64,
    mask: &dyn Fn(usize) -> bool,
) -> Result<Option<Tensor<F>>, Error> {
    let is_any = (0..shape.iter().product()).any(mask);
    is_any.then(|| table(shape, &|place| if mask(place) { set } else { 0.0 })).transpose()
}

/// `values` with the derivatives of `x`.
fn with_values<T: Number>(x: Tensor<T>, values: Tensor<T::Float>) -> Result<Tensor<T>, Error> {
    let ones = Tensor::try_full(x.shape(), T::Float::from_f64(1.0))?;
    Tensor::combine(Binary::Add, ghost(x, &ones)?, Tensor::constant(values))
}

/// The sums over the entries of `x` that each entry of an output of this structure depends on. They broadcast to it.
fn line_sums<T: Number>(x: Tensor<T>, structure: &Structure) -> Result<Tensor<T>, Error> {
    match structure {
        Structure::Elementwise => Ok(x),
        Structure::Reduces(axes) => Sum::over(axes.iter().copied()).apply([x]),
        &Structure::Along(axis) => {
            let mut shape = Shape::from_slice(x.shape());
            shape[axis] = 1;
            Reshape::to(&shape, Sum::over([axis]).apply([x])?)
        }
        _ => Sum::over(0..x.ndim()).apply([x]),
    }
}

/// One application of a primitive, whose output is being mended.
struct Site<'a, T: Number> {
    inputs: Operands<T>,
    output: Tensor<T>,
    ordinary: Apply<'a, T>,
}

impl<T: Number> Site<'_, T> {
    fn subtract(&mut self, zeros: Tensor<T>) -> Result<(), Error> {
        self.output = Tensor::combine(Binary::Sub, self.output.clone(), zeros)?;
        Ok(())
    }

    /// An operand of a function of the table, in the shape of the output. A function of one argument has it twice.
    fn operand(&self, side: usize) -> Result<Tensor<T>, Error> {
        Broadcast::to(self.output.shape(), self.inputs[side.min(self.inputs.len() - 1)].clone())
    }

    fn is_singular(&self, input: usize) -> bool {
        self.inputs.get(input).is_some_and(|input| T::tensor_role(input.storage()) == Role::Singular)
    }

    /// Makes each zero slope NaN that loses to a steep entry.
    fn spoil_entries(&mut self, function: Function) -> Result<(), Error> {
        if !function.may_lose([self.is_singular(0), self.is_singular(1)]) {
            return Ok(());
        }
        let operands = [self.operand(0)?, self.operand(1)?];
        let drifts = [drift(&operands[0])?, drift(&operands[1])?];
        let values = [entries(&operands[0])?, entries(&operands[1])?];
        let losses = |place: usize| {
            let is_steep = [0, 1].map(|side| !drifts[side][place].is_finite());
            let is_zero = || {
                function
                    .slopes_at([values[0][place], values[1][place]])
                    .map(|slope| slope == Some(T::Float::from_f64(0.0)))
            };
            if function.may_lose(is_steep) { function.losses(is_zero(), is_steep) } else { [false; 2] }
        };
        for (side, operand) in operands.into_iter().enumerate() {
            if let Some(slopes) = masked(operand.shape(), f64::NAN, &|place| losses(place)[side])? {
                self.subtract(ghost(operand, &slopes)?)?;
            }
        }
        Ok(())
    }

    /// The same for a kernel, whose slopes are not at hand. It spoils every steep entry that could have a zero one.
    fn spoil_kernel(&mut self, meaning: Meaning, structure: &Structure) -> Result<(), Error> {
        if !is_curved_kernel(meaning, [self.is_singular(0), self.is_singular(1)]) {
            return Ok(());
        }
        let suspects = |input: &Tensor<T>, set: f64| {
            let (drifts, values) = (drift(input)?, entries(input)?);
            let is_level = |value: T::Float| value == T::Float::from_f64(0.0) || !value.is_finite();
            masked(input.shape(), set, &|place| !drifts[place].is_finite() && is_level(values[place]))
        };
        let Some(slopes) = suspects(&self.inputs[0], f64::NAN)? else { return Ok(()) };
        let spoiled = ghost(self.inputs[0].clone(), &slopes)?;
        if meaning != Meaning::Product {
            return self.subtract(line_sums(spoiled, structure)?);
        }
        let Some(partners) = suspects(&self.inputs[1], 1.0)? else { return Ok(()) };
        self.subtract((self.ordinary)([spoiled, Tensor::constant(partners)].into())?)
    }

    /// Makes a length steep where it is zero, and leaves its derivatives zero.
    fn steepen_tips(&mut self, structure: &Structure) -> Result<(), Error> {
        let lengths = entries(&self.output)?;
        let is_tip = |place: usize| lengths[place] == T::Float::from_f64(0.0);
        let Some(slopes) = masked(self.output.shape(), damping::<T::Float>().into(), &is_tip)? else {
            return Ok(());
        };
        let mut squares = line_sums(self.inputs[0].clone().unary(Unary::Powi(2))?, structure)?;
        if let Some(other) = self.inputs.get(1) {
            squares = Tensor::combine(Binary::Add, squares, other.clone().unary(Unary::Powi(2))?)?;
        }
        self.subtract(ghost(ghost(squares.unary(Unary::Sqrt)?, &slopes)?, &slopes)?)
    }

    /// Gives each entry that is at a kink the derivatives of the side into which its operands drift.
    fn take_sides(&mut self, kink: Kink) -> Result<(), Error> {
        let mut gaps = self.inputs[0].values();
        if kink == Kink::AtTie {
            gaps = Tensor::combine(Binary::Sub, gaps, self.inputs[1].values())?;
        }
        let gaps = Broadcast::to(self.output.shape(), gaps)?.into_scalars()?;
        let shape = Shape::from_slice(self.output.shape());
        let Some(ties) = masked(&shape, 1.0, &|place| gaps[place] == T::Float::from_f64(0.0))? else {
            return Ok(());
        };
        let (mut nudged, mut drifts) = (self.inputs.clone(), drift(&self.operand(0)?)?);
        if kink == Kink::AtTie {
            drifts.iter_mut().zip(drift(&self.operand(1)?)?).for_each(|(gap, other)| *gap -= other);
            nudged[1] = with_values(self.operand(1)?, table(&shape, &|_| 0.0)?)?;
        }
        nudged[0] = with_values(self.operand(0)?, table(&shape, &|place| nudge(drifts[place]))?)?;
        self.lean_to((self.ordinary)(nudged)?, &ties)
    }

    /// The same for a primitive that picks entries by their order: it picks again, from their ranks.
    fn take_order(&mut self) -> Result<(), Error> {
        let x = self.inputs[0].clone();
        let ranks = ranks(&entries(&x)?, &drift(&x)?)?;
        let ranked = with_values(x.clone(), table(x.shape(), &|place| ranks[place])?)?;
        let sided = (self.ordinary)(self.inputs.iter().map(|_| ranked.clone()).collect())?;
        self.lean_to(sided, &Tensor::try_full(self.output.shape(), T::Float::from_f64(1.0))?)
    }

    fn lean_to(&mut self, sided: Tensor<T>, mask: &Tensor<T::Float>) -> Result<(), Error> {
        let leaning = ghost(Tensor::combine(Binary::Sub, self.output.clone(), sided)?, mask)?;
        self.subtract(noted(leaning, Note::Leaning))
    }
}

/// Numbers in the order of `values`, and of `drifts` where those are equal. They are exact at both widths.
fn ranks<F: Float>(values: &[F], drifts: &[f64]) -> Result<Vec<f64>, Error> {
    // Adding zero makes the two zeros equal.
    let key = |place: usize| [values[place].into() + 0.0, drifts[place] + 0.0];
    let compare =
        |&a: &usize, &b: &usize| key(a)[0].total_cmp(&key(b)[0]).then(key(a)[1].total_cmp(&key(b)[1]));
    let mut order = limits::with_capacity("singular point", values.len())?;
    order.extend(0..values.len());
    order.sort_unstable_by(compare);
    let mut ranks = limits::filled("singular point", values.len(), f64::NAN)?;
    for (rank, run) in (f32::MIN_POSITIVE.to_bits()..).zip(order.chunk_by(|a, b| compare(a, b).is_eq())) {
        let ordered = run.iter().filter(|&&place| !values[place].is_nan());
        ordered.for_each(|&place| ranks[place] = f32::from_bits(rank).into());
    }
    Ok(ranks)
}
