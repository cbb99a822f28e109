//! Finds the operation at which a NaN or an infinity arose.
//!
//! The closure runs on a number type of its own, so that no other mode pays for this. Each operation that turns
//! finite operands into something else is an *event*, and results carry the number of the event behind them. A
//! second run describes the one event that matters.

mod events;
mod number;
mod tensor;

use std::backtrace::Backtrace;
use std::fmt;

use dualtape_core::{Error, ErrorKind, Float, Input, Output};
use fastrand::Rng;
use ndarray::ArrayD;

use self::events::Origin;
pub use self::number::Watched;
pub(super) use self::number::parameter;
use super::Place;
use super::erase::{Function, erased, flatten};
use super::place::Line;
use super::search::random_weight;

/// Names the first operation in `f` whose value or derivative at `x` is not finite, with its inputs.
///
/// What never reaches the result, such as the arm that a `select` drops, is named only if nothing else went
/// wrong. `f` runs once if all is finite, and otherwise twice. Other transforms do no such checks.
///
/// ```
/// use dualtape::prelude::*;
/// let found = find_nan(|x| x[0] * (x[1] - 2.0).sqrt(), &[3.0_f64, 2.0])?.unwrap();
/// assert_eq!(found.to_string(), "the derivative of sqrt(0.0) is not finite");
/// assert!(find_nan(|x| x[0].ln(), &[3.0_f64])?.is_none());
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn find_nan<F: Float, X: Input<Number = F> + ?Sized, Y: Output<Watched<F>>>(
    f: impl FnMut(&X::Argument<Watched<F>>) -> Y,
    x: &X,
) -> Result<Option<NonFinite>, Error> {
    find(&erased(f, x), &flatten(x)?.entries)
}

fn find<F: Float>(f: &Function<'_, Watched<F>>, point: &[f64]) -> Result<Option<NonFinite>, Error> {
    let run = || -> Result<Origin, Error> {
        let mut rng = Rng::with_seed(0);
        let input = |(position, &entry)| Watched::input(position, entry, random_weight(&mut rng));
        let (_, outputs) = f(&point.iter().enumerate().map(input).collect::<Vec<_>>())?;
        Ok(outputs.iter().map(Watched::as_output).min().unwrap_or(Origin::NONE))
    };
    let (outcome, first) = events::watch(Origin::NONE, run);
    let (origin, reaches_result) = match outcome {
        Ok(Origin::NONE) if first.count == 0 => return Ok(None),
        Ok(Origin::NONE) => (Origin::FIRST, false),
        Ok(origin) => (origin, true),
        // A factorisation that is given a NaN fails, and then the NaN is what the caller is after.
        Err(error) if error.kind() == ErrorKind::Numerical && first.count > 0 => (Origin::FIRST, true),
        Err(error) => return Err(error),
    };
    match events::watch(origin, run).1.described {
        Some(found) => Ok(Some(NonFinite { reaches_result, ..found })),
        None => Err(Error::new(
            ErrorKind::InvalidArgument,
            "find_nan",
            "something was not finite, but not again on this thread; the closure must repeat itself, on one thread",
        )),
    }
}

/// An operation whose value or derivative was not finite. See [`find_nan`].
///
/// With `{:#}` it prints after its file and line.
#[derive(Debug)]
pub struct NonFinite {
    operation: String,
    inputs: Vec<ArrayD<f64>>,
    index: Vec<usize>,
    value: f64,
    reaches_result: bool,
    line: Option<Line>,
    backtrace: Backtrace,
}

impl NonFinite {
    fn new(operation: &str, inputs: Vec<ArrayD<f64>>, index: Vec<usize>, value: f64) -> Self {
        let backtrace = Backtrace::force_capture();
        Self {
            operation: operation.into(),
            inputs,
            index,
            value,
            reaches_result: true,
            line: None,
            backtrace,
        }
    }

    fn on(self, line: Line) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Its name, such as `div` or that of a primitive. It is `input` or `output` for a value that no operation made.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// Its inputs. Numbers have rank 0, and so do the entries at [`index`](Self::index) of an elementwise operation.
    pub fn inputs(&self) -> &[ArrayD<f64>] {
        &self.inputs
    }

    /// The first such entry of its result. It is empty for a number, and the row-major position for an `input`.
    pub fn index(&self) -> &[usize] {
        &self.index
    }

    /// The value there. If this is finite, the derivative was not.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// Whether it spoils the closure's result. A `select` or an exact zero may have made it harmless.
    pub fn reaches_result(&self) -> bool {
        self.reaches_result
    }

    /// The line of your code, or `None` for an `input` or an `output`.
    pub fn place(&self) -> Option<Place> {
        self.line.map(|line| Place::new(line, Some(&self.backtrace)))
    }

    /// The calls that led to it.
    pub fn backtrace(&self) -> &Backtrace {
        &self.backtrace
    }
}

impl fmt::Display for NonFinite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |input: &ArrayD<f64>| match input.first().filter(|_| input.ndim() == 0) {
            Some(number) => format!("{number:?}"),
            None => input.to_string().replace('\n', ""),
        };
        let inputs: Vec<String> = self.inputs.iter().map(spell).collect();
        let call = match inputs.len() {
            0 => format!("the {}", self.operation),
            _ => format!("{}({})", self.operation, inputs.join(", ")),
        };
        if let Some(place) = formatter.alternate().then(|| self.place()).flatten() {
            write!(formatter, "{place}: ")?;
        }
        match self.value.is_finite() {
            true => write!(formatter, "the derivative of {call} is not finite")?,
            false => write!(formatter, "{call} is {}", self.value)?,
        }
        if !self.index.is_empty() {
            write!(formatter, " at index {:?}", self.index)?;
        }
        formatter.write_str(if self.reaches_result { "" } else { ", which does not reach the result" })
    }
}
