//! Finds the entries of a Jacobian that some mode has wrong.
//!
//! The first mode that pushes tangents is compared with the differences, and the other modes with it. Few inputs
//! are moved one by one. Many are moved together, and a direction that shows something is halved down to entries.

mod noise;
mod plateau;
mod probe;
mod scatter;
mod sharpness;
mod suspects;

use std::cell::OnceCell;
use std::ops::Range;

use dualtape_core::{Error, ErrorKind};
use fastrand::Rng;

use self::noise::Noise;
use self::probe::{Probe, Scaling};
use self::sharpness::Sharpness;
use super::tolerance::{Precision, SAFETY, severity};
use super::{CheckMode, Finding, FindingKind, GradCheck};

/// The most inputs that are moved one by one, by default.
const ENTRY_LIMIT: usize = 64;
/// The same, where directions leave more than [`SHARP`] of a typical derivative open.
const COARSE_ENTRY_LIMIT: usize = 1024;
const SHARP: f64 = 1e-4;
/// Random directions of each scaling.
const DIRECTIONS: usize = 2;
/// Narrowing ends after this many inputs with findings.
const NARROWED_INPUTS: usize = 8;
/// The outputs reported for one input.
const OUTPUTS_PER_INPUT: usize = 16;
/// The hot entry of a seed. It scales exactly, and it exposes a rule that is not linear in its seeds.
const HOT: f64 = -0.5;

/// A function between flat slices.
pub(super) type Map<'a> = &'a dyn Fn(&[f64]) -> Result<Vec<f64>, Error>;

/// A [`Map`] of its second argument, taken at the point that is its first.
pub(super) type MapAt<'a> = &'a dyn Fn(&[f64], &[f64]) -> Result<Vec<f64>, Error>;

/// The JVP or the VJP of one mode.
#[derive(Clone, Copy)]
pub(super) struct Linear<'a> {
    pub(super) mode: CheckMode,
    pub(super) apply: Map<'a>,
    pub(super) apply_at: MapAt<'a>,
}

/// A function at a point, and what is claimed to be its derivative.
pub(super) struct Subject<'a> {
    pub(super) point: &'a [f64],
    pub(super) precision: Precision,
    pub(super) value: Map<'a>,
    pub(super) pushes: Vec<Linear<'a>>,
    pub(super) pulls: Vec<Linear<'a>>,
}

/// What a search did and found.
#[derive(Clone, Debug, Default)]
pub(super) struct Outcome {
    pub(super) findings: Vec<Finding>,
    pub(super) modes: Vec<CheckMode>,
    /// Each with the error that it gave.
    pub(super) skipped: Vec<(CheckMode, String)>,
    pub(super) in_directions: bool,
    /// Whether some non-zero derivative was too small to show in the function's values.
    pub(super) only_bounded: bool,
    /// For each input, or one for all the directions, until it is [`settled`](Self::settled).
    sharpness: Vec<Sharpness>,
    /// The largest error that could have passed, as a share of a typical derivative.
    pub(super) missed: f64,
}

impl Outcome {
    pub(super) fn skipping(modes: &[CheckMode], error: &Error) -> Self {
        Self { skipped: modes.iter().map(|&mode| (mode, error.to_string())).collect(), ..Self::default() }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.modes.extend(other.modes);
        self.skipped.extend(other.skipped);
        self.in_directions |= other.in_directions;
        self.only_bounded |= other.only_bounded;
        self.missed = self.missed.max(other.missed);
    }
}

/// A weight of either sign that is never small, and that 32 bits hold exactly.
pub(super) fn random_weight(rng: &mut Rng) -> f64 {
    f64::from(rng.u32(1 << 15..1 << 16)) / if rng.bool() { 65536.0 } else { -65536.0 }
}

struct Search<'a> {
    options: &'a GradCheck,
    subject: Subject<'a>,
    center: Vec<f64>,
    /// How much each output changes when all the inputs move by their own size.
    reach: Vec<f64>,
    /// The most of that among the outputs.
    widest_reach: f64,
    noise: OnceCell<Vec<Noise>>,
    /// The whole Jacobian from each mode that pulls, if it is small.
    rows: Vec<Vec<Vec<f64>>>,
    rng: Rng,
    outcome: Outcome,
    /// The probes and the inputs with findings that narrowing may still spend.
    probes_left: usize,
    inputs_left: usize,
}

/// It is an error if no mode has its rules.
pub(super) fn search(options: &GradCheck, subject: Subject<'_>) -> Result<Outcome, Error> {
    let inputs = subject.point.len();
    let mut search = Search {
        options,
        center: (subject.value)(subject.point)?,
        subject,
        reach: Vec::new(),
        widest_reach: 0.0,
        noise: OnceCell::new(),
        rows: Vec::new(),
        rng: Rng::with_seed(options.seed),
        outcome: Outcome::default(),
        probes_left: 3 * NARROWED_INPUTS * (1 + inputs.max(1).ilog2() as usize),
        inputs_left: NARROWED_INPUTS,
    };
    search.drop_missing_modes()?;
    if inputs == 0 || search.center.is_empty() {
        return Ok(search.outcome);
    }
    search.measure_reach()?;
    search.keep_rows()?;
    if inputs > options.entry_limit.unwrap_or(ENTRY_LIMIT) {
        search.check_directions()?;
        let outcome = &search.outcome;
        let may_go_on = options.entry_limit.is_none() && inputs <= COARSE_ENTRY_LIMIT;
        if !(may_go_on && outcome.findings.is_empty() && outcome.sharpness[0].leaves_open(SHARP)) {
            return Ok(search.outcome);
        }
        search.outcome.in_directions = false;
    }
    search.outcome.sharpness =
        (0..inputs).map(|input| search.check_input(input)).collect::<Result<_, Error>>()?;
    Ok(search.outcome)
}

impl Search<'_> {
    fn drop_missing_modes(&mut self) -> Result<(), Error> {
        let Subject { point, pushes, pulls, .. } = &mut self.subject;
        let mut missing = None;
        for (modes, len) in [(pushes, point.len()), (pulls, self.center.len())] {
            for linear in std::mem::take(modes) {
                match (linear.apply)(&vec![1.0; len]) {
                    Ok(result) if len + result.len() != point.len() + self.center.len() => {
                        let cause = "the closure returned different shapes at one point";
                        return Err(Error::new(ErrorKind::Shape, "gradcheck", cause));
                    }
                    Ok(_) => {
                        self.outcome.modes.push(linear.mode);
                        modes.push(linear);
                    }
                    Err(error) if error.kind() == ErrorKind::MissingRule => {
                        self.outcome.merge(Outcome::skipping(&[linear.mode], &error));
                        missing = Some(error);
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        missing.filter(|_| self.outcome.modes.is_empty()).map_or(Ok(()), Err)
    }

    fn check_directions(&mut self) -> Result<(), Error> {
        self.outcome.in_directions = true;
        self.outcome.sharpness = vec![Sharpness::default()];
        let point = self.subject.point;
        // No direction moves an input that is not finite.
        let immobile = (0..point.len()).filter(|&input| !point[input].is_finite());
        immobile.take(NARROWED_INPUTS).try_for_each(|input| self.check_input(input).map(drop))?;
        let some_small = point.iter().any(|&entry| self.is_small(entry));
        let scalings = [Scaling::Relative, Scaling::AtLeastOne];
        for &scaling in
            scalings[..1 + usize::from(some_small)].iter().cycle().take(DIRECTIONS << u8::from(some_small))
        {
            let direction = self.next_direction(scaling);
            let unexplained = self.narrow(&direction, 0..point.len(), scaling)?;
            if !self.outcome.findings.is_empty() {
                break;
            }
            if let Some(finding) = unexplained.filter(|_| self.probes_left == 0) {
                self.outcome.findings.push(finding);
                break;
            }
        }
        Ok(())
    }

    /// Checks a part of a direction, then its halves if it shows something. Returns what the part showed.
    fn narrow(
        &mut self,
        direction: &[f64],
        part: Range<usize>,
        scaling: Scaling,
    ) -> Result<Option<Finding>, Error> {
        if part.len() == 1 {
            let before = self.outcome.findings.len();
            self.check_input(part.start)?;
            self.inputs_left -= usize::from(self.outcome.findings.len() > before);
            return Ok(None);
        }
        let probe = self.probe_direction(direction, part.clone())?;
        if part.len() == direction.len() && scaling == Scaling::Relative {
            let sharpness = self.sharpness(&probe, None);
            self.outcome.sharpness[0].add(&sharpness);
        }
        let mut suspects = self.suspects(&probe)?;
        if scaling == Scaling::AtLeastOne {
            // These steps cross whatever lies near a small input, so a doubt says nothing about the point.
            suspects.retain(|&output| self.judge(&probe, output).doubt().is_none());
        }
        let Some(&output) = suspects.first() else { return Ok(None) };
        let middle = part.start.midpoint(part.end);
        for half in [part.start..middle, middle..part.end] {
            if self.probes_left > 0 && self.inputs_left > 0 {
                self.probes_left -= 1;
                self.narrow(direction, half, scaling)?;
            }
        }
        let plain = Probe { relative: self.relative(1.0), ..probe };
        let finding = self.findings_at(&plain, output)?.into_iter().next();
        Ok(finding.map(|finding| match finding.kind.is_failure() {
            true => Finding { kind: FindingKind::Unsettled, ..finding },
            false => finding,
        }))
    }

    fn check_input(&mut self, input: usize) -> Result<Sharpness, Error> {
        let probe = self.probe_input(input)?;
        if let Some(claims) = probe.claims.first() {
            let bounded = |output: usize| claims[output] != 0.0 && !self.judge(&probe, output).resolves();
            self.outcome.only_bounded |= (0..claims.len()).any(bounded);
        }
        for output in self.suspects(&probe)?.into_iter().take(OUTPUTS_PER_INPUT) {
            for mut finding in self.findings_at(&probe, output)? {
                if finding.kind == FindingKind::Mismatch
                    && self.is_on_plateau(&probe, input, output, finding.derivative)
                {
                    finding.kind = FindingKind::Unsettled;
                }
                self.outcome.findings.push(Finding { input: Some(input), ..finding });
            }
        }
        Ok(self.sharpness(&probe, Some(input)))
    }

    /// Judges one output along a probe in every mode.
    fn findings_at(&self, probe: &Probe, output: usize) -> Result<Vec<Finding>, Error> {
        let mut claims: Vec<(CheckMode, f64)> = Vec::new();
        for (index, linear) in self.subject.pulls.iter().enumerate() {
            claims.push((linear.mode, self.pulled_entry(index, probe, output)?));
        }
        let pushed = self.subject.pushes.iter().zip(&probe.claims);
        claims.extend(pushed.map(|(linear, claims)| (linear.mode, claims[output])));

        let judge = self.judge(probe, output);
        let finding = |(mode, derivative): (CheckMode, f64), kind: FindingKind| Finding {
            output: Some(output),
            ..Finding::new(mode, kind, derivative, judge.estimate.value, judge.tolerance())
        };
        let judged = claims.iter().filter_map(|&claim| Some(finding(claim, judge.verdict(claim.1)?)));
        let is_rounding = |gap: f64, modes: &[CheckMode]| {
            let scatter = || modes.iter().map(|&mode| self.scatter(mode, probe, output)).sum::<f64>();
            judge.may_be_remainder(gap) && gap <= SAFETY * scatter()
        };
        // Slopes that cancel round as the terms that they belong to, and otherwise in each mode.
        let is_within_noise = |gap: f64| gap * probe.input.max(1.0) <= 64.0 * self.noise(output).size;
        let confirmed =
            probe.claims.first().map(|claims| claims[output]).filter(|&it| judge.verdict(it).is_none());
        let is_remainder = |finding: &Finding| {
            let expected = if judge.estimate.vanishes() { 0.0 } else { finding.expected };
            confirmed.is_some_and(|confirmed| is_within_noise((finding.derivative - confirmed).abs()))
                || judge.doubt().is_none()
                    && is_rounding((finding.derivative - expected).abs(), &[finding.mode])
        };
        let (mut findings, doubts): (Vec<_>, Vec<_>) =
            judged.filter(|finding| !is_remainder(finding)).partition(|finding| finding.kind.is_failure());
        if findings.is_empty() {
            let (reference, expected) = claims[0];
            let tolerance = judge.mode_tolerance(expected);
            // Where a partial is not finite, modes may differ.
            let differs = |&&(mode, derivative): &&(CheckMode, f64)| {
                (derivative + expected).is_finite()
                    && severity(derivative, expected, tolerance) > 1.0
                    && !is_within_noise((derivative - expected).abs())
                    && !is_rounding((derivative - expected).abs(), &[mode, reference])
            };
            findings.extend(claims.iter().filter(differs).map(|&claim| Finding {
                expected,
                tolerance,
                ..finding(claim, FindingKind::DiffersFrom(reference))
            }));
        }
        findings.extend(doubts.into_iter().take(1));
        Ok(findings)
    }
}
