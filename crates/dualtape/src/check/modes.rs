//! The derivatives of a function in each mode, as linear maps for the search.
//!
//! A second derivative is checked as the first derivative of `wᵀJ` or of `Ju`, for fixed weights.

use std::ops::Range;

use dualtape_core::error::catch;
use dualtape_core::{Error, ErrorKind, Float, Number, Shape, Var};
use dualtape_forward::Dual;
use fastrand::Rng;

use super::audit::looks_at_values;
use super::erase::{FlatInput, Function, constants, widened};
use super::search::{Linear, Map, Outcome, Subject, random_weight, search};
use super::tolerance::Precision;
use super::{CheckMode, CheckReport, Finding, FindingKind, GradCheck};
use crate::transform::{jvp, linearize, vjp};

/// One function at the number types that are checked.
pub(super) struct Instances<'a, F: Float> {
    pub(super) tape: &'a Function<'a, Var<F>>,
    pub(super) dual: &'a Function<'a, Dual<F>>,
    pub(super) tape_twice: &'a Function<'a, Var<Var<F>>>,
    pub(super) dual_twice: &'a Function<'a, Dual<Dual<F>>>,
}

const FIRST_ORDER: [CheckMode; 2] = [CheckMode::Forward, CheckMode::Reverse];

/// Checks both sweeps of the tape.
pub(super) fn check_tape<F: Float>(
    options: &GradCheck,
    tape: &Function<'_, Var<F>>,
    x: &FlatInput,
) -> Result<CheckReport, Error> {
    let (outcome, output_shape) = first_order(options, tape, None, &x.entries, &x.members.shapes)?;
    Ok(report_on_tape(outcome, tape, x, &output_shape))
}

/// The report. If the tape's derivative is wrong, it names the lines that looked at values.
pub(super) fn report_on_tape<F: Float>(
    outcome: Outcome,
    tape: &Function<'_, Var<F>>,
    x: &FlatInput,
    output_shape: &Shape,
) -> CheckReport {
    let is_own_failure = |finding: &&Finding| finding.kind.is_failure() && finding.mode != CheckMode::ByHand;
    let mut failures = outcome.findings.iter().filter(is_own_failure).peekable();
    let notes = match failures.peek() {
        Some(_) => looks_at_values(tape, &x.entries, failures.any(|finding| finding.derivative == 0.0)),
        None => Vec::new(),
    };
    // The tape's numbers show reads, and in a debug build comparisons. The rest takes an audit's own numbers.
    let is_at_a_break =
        |finding: &Finding| matches!(finding.kind, FindingKind::Kink | FindingKind::DomainEdge);
    let is_unexplained = notes.is_empty()
        && outcome.findings.iter().any(|finding| is_own_failure(&finding) || is_at_a_break(finding));
    let hint =
        is_unexplained.then(|| "if a kink or a special case is the cause, `audit` names its line".into());
    CheckReport::new(outcome, x.members.clone(), output_shape).with_hints(hint).with_notes(notes)
}

/// Checks every mode, to second order.
pub(super) fn check_instances<F: Float>(
    instances: &Instances<'_, F>,
    options: &GradCheck,
    x: &FlatInput,
) -> Result<CheckReport, Error> {
    let (outcome, output_shape) = instances.both_orders(options, &x.entries, &x.members.shapes)?;
    Ok(report_on_tape(outcome, instances.tape, x, &output_shape))
}

impl<F: Float> Instances<'_, F> {
    /// Second order is checked only if first order passes, since it is measured by differences of that.
    pub(super) fn both_orders(
        &self,
        options: &GradCheck,
        point: &[f64],
        members: &[Shape],
    ) -> Result<(Outcome, Shape), Error> {
        let (mut outcome, shape) = first_order(options, self.tape, Some(self.dual), point, members)?;
        if !outcome.findings.is_empty() || !options.second_order {
            return Ok((outcome, shape));
        }
        let mut backward = Weighted::new(options, shape.iter().product(), |finding, output| {
            finding.second_input = finding.output.replace(output);
        });
        outcome.merge(
            backward.run(&[CheckMode::ForwardOverReverse, CheckMode::ReverseOverReverse], &|weights| {
                self.second_of_vjp(options, point, weights)
            })?,
        );
        let mut forward =
            Weighted::new(options, point.len(), |finding, input| finding.second_input = Some(input));
        outcome.merge(
            forward
                .run(&[CheckMode::DualOverDual], &|weights| self.second_of_jvp(options, point, weights))?,
        );
        Ok((outcome, shape))
    }

    fn second_of_vjp(&self, options: &GradCheck, point: &[f64], weights: &[f64]) -> Result<Outcome, Error> {
        let recorded = |x: &[Var<F>]| pulled(self.tape_twice, x, weights);
        let modes = [CheckMode::ForwardOverReverse, CheckMode::ReverseOverReverse];
        let value = |x: &[f64]| Ok(widened(&pulled(self.tape, &constants::<F>(x), weights)?));
        Ok(search_tape(options, point, &value, &recorded, modes, None)?.settled_second(options))
    }

    fn second_of_jvp(&self, options: &GradCheck, point: &[f64], weights: &[f64]) -> Result<Outcome, Error> {
        let tangent = |x: &[Dual<F>]| Ok((Shape::new(), pushed(self.dual_twice, x, weights)?));
        let apply_at = |x: &[f64], seed: &[f64]| Ok(widened(&pushed(&tangent, &constants::<F>(x), seed)?));
        let apply = |seed: &[f64]| apply_at(point, seed);
        let subject = Subject {
            point,
            precision: Precision::of::<F>(),
            value: &|x| Ok(widened(&pushed(self.dual, &constants::<F>(x), weights)?)),
            pushes: vec![Linear { mode: CheckMode::DualOverDual, apply: &apply, apply_at: &apply_at }],
            pulls: Vec::new(),
        };
        Ok(search(options, subject)?.settled_second(options))
    }
}

/// Checks the tape, and dual numbers if they are given. Returns the output's shape too.
pub(super) fn first_order<F: Float>(
    options: &GradCheck,
    tape: &Function<'_, Var<F>>,
    dual: Option<&Function<'_, Dual<F>>>,
    point: &[f64],
    members: &[Shape],
) -> Result<(Outcome, Shape), Error> {
    let duals_at =
        dual.map(|dual| move |x: &[f64], seed: &[f64]| Ok(widened(&pushed(dual, &constants::<F>(x), seed)?)));
    let duals_here = duals_at.map(|apply_at| move |seed: &[f64]| apply_at(point, seed));
    let both = duals_here.as_ref().zip(duals_at.as_ref());
    let on_duals = both.map(|(apply, apply_at)| Linear { mode: CheckMode::Dual, apply, apply_at });
    let outcome = first_order_beside(options, tape, on_duals, point, members)?;
    Ok((outcome, catch(|| tape(&constants(point)))?.0))
}

/// Checks the tape, and one `other` mode if it is given.
pub(super) fn first_order_beside<F: Float>(
    options: &GradCheck,
    tape: &Function<'_, Var<F>>,
    other: Option<Linear<'_>>,
    point: &[f64],
    members: &[Shape],
) -> Result<Outcome, Error> {
    options.validate()?;
    let value =
        |x: &[f64]| Ok(catch(|| tape(&constants(x)))?.1.iter().map(|entry| entry.primal().into()).collect());
    Ok(search_tape(options, point, &value, &|x| Ok(tape(x)?.1), FIRST_ORDER, other)?
        .settled(options, members))
}

/// Records `f` once, and searches its forward and its backward sweep, which go by the given names.
#[allow(clippy::type_complexity)]
fn search_tape<F: Float>(
    options: &GradCheck,
    point: &[f64],
    value: Map<'_>,
    f: &dyn Fn(&[Var<F>]) -> Result<Vec<Var<F>>, Error>,
    [forward, reverse]: [CheckMode; 2],
    other: Option<Linear<'_>>,
) -> Result<Outcome, Error> {
    let record = |x: &[f64]| linearize(f, &constants::<F>(x));
    let flat = |entries: ndarray::ArrayD<F>| entries.into_iter().map(Into::into).collect();
    let linear = record(point)?;
    let push = |seed: &[f64]| linear.jvp(&constants::<F>(seed)).map(flat);
    let pull = |seed: &[f64]| linear.vjp(&constants::<F>(seed)).map(flat);
    let push_at = |x: &[f64], seed: &[f64]| record(x)?.jvp(&constants::<F>(seed)).map(flat);
    let pull_at = |x: &[f64], seed: &[f64]| record(x)?.vjp(&constants::<F>(seed)).map(flat);
    let subject = Subject {
        point,
        precision: Precision::of::<F>(),
        value,
        pushes: [Linear { mode: forward, apply: &push, apply_at: &push_at }]
            .into_iter()
            .chain(other)
            .collect(),
        pulls: vec![Linear { mode: reverse, apply: &pull, apply_at: &pull_at }],
    };
    search(options, subject)
}

fn pushed<S: Number>(f: &Function<'_, Dual<S>>, x: &[S], seed: &[f64]) -> Result<Vec<S>, Error> {
    Ok(jvp(|x| Ok(f(x)?.1), x, &constants::<S>(seed))?.1)
}

fn pulled<S: Number>(f: &Function<'_, Var<S>>, x: &[S], seed: &[f64]) -> Result<Vec<S>, Error> {
    Ok(vjp(|x| Ok(f(x)?.1), x, &constants::<S>(seed))?.1)
}

type WeightedCheck<'a> = &'a dyn Fn(&[f64]) -> Result<Outcome, Error>;

/// Runs a check on a random weighted sum of terms, and halves the sum until a finding belongs to one term.
struct Weighted {
    terms: usize,
    rng: Rng,
    /// Writes the term into a finding.
    attribute: fn(&mut Finding, usize),
}

impl Weighted {
    /// This many terms are checked one by one, so that a large one hides no other.
    const FEW: usize = 4;

    fn new(options: &GradCheck, terms: usize, attribute: fn(&mut Finding, usize)) -> Self {
        Self { terms, rng: Rng::with_seed(!options.seed), attribute }
    }

    fn run(&mut self, modes: &[CheckMode], check: WeightedCheck<'_>) -> Result<Outcome, Error> {
        match self.narrow(0..self.terms, check) {
            Err(error) if error.kind() == ErrorKind::MissingRule => Ok(Outcome::skipping(modes, &error)),
            outcome => outcome,
        }
    }

    fn narrow(&mut self, terms: Range<usize>, check: WeightedCheck<'_>) -> Result<Outcome, Error> {
        let mut weights = vec![0.0; self.terms];
        if terms.len() <= Self::FEW {
            let mut all = Outcome::default();
            for term in terms {
                weights[term] = 1.0;
                let mut outcome = check(&weights)?;
                weights[term] = 0.0;
                outcome.findings.iter_mut().for_each(|finding| (self.attribute)(finding, term));
                all.merge(outcome);
            }
            return Ok(all);
        }
        weights[terms.clone()].fill_with(|| random_weight(&mut self.rng));
        let whole = check(&weights)?;
        if whole.findings.is_empty() {
            return Ok(whole);
        }
        let middle = terms.start.midpoint(terms.end);
        let first = self.narrow(terms.start..middle, check)?;
        if first.findings.is_empty() { self.narrow(middle..terms.end, check) } else { Ok(first) }
    }
}
