//! The result of a check, and how it prints.

use std::fmt;

use dualtape_core::{Error, Shape};

use super::erase::Members;
use super::pattern::common_factor;
use super::search::Outcome;
use super::{CheckMode, Finding, FindingKind, Note};

/// The findings that a report prints.
const SHOWN: usize = 12;

/// The result of a check in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Every derivative was confirmed.
    Passed,
    /// None was wrong, but finite differences could not confirm some. Try another point.
    Inconclusive,
    /// Some derivative is wrong.
    Failed,
}

/// What [`gradcheck`](crate::gradcheck) found. It prints as a table, worst first.
#[derive(Clone)]
#[must_use = "a check that fails is not an `Err`: ask the report whether it `passed()`"]
pub struct CheckReport {
    outcome: Outcome,
    skipped: Vec<CheckMode>,
    inputs: Members,
    outputs: Members,
    /// What the failures have in common, and how the derivatives were read.
    hints: Vec<String>,
    notes: Vec<Note>,
}

impl CheckReport {
    pub(super) fn new(mut outcome: Outcome, inputs: Members, output_shape: &Shape) -> Self {
        outcome.findings.sort_by(|a, b| b.severity().total_cmp(&a.severity()));
        outcome.modes.sort_unstable();
        outcome.modes.dedup();
        outcome.skipped.sort_by_key(|skipped| skipped.0);
        outcome.skipped.dedup_by_key(|skipped| skipped.0);
        let skipped = outcome.skipped.iter().map(|skipped| skipped.0).collect();
        let hints = common_factor(&outcome.findings).into_iter().collect();
        Self {
            outcome,
            skipped,
            inputs,
            outputs: Members::unnamed(vec![output_shape.clone()]),
            hints,
            notes: Vec::new(),
        }
    }

    pub(super) fn with_hints(mut self, hints: impl IntoIterator<Item = String>) -> Self {
        self.hints.extend(hints);
        self
    }

    pub(super) fn with_notes(self, notes: Vec<Note>) -> Self {
        Self { notes, ..self }
    }

    /// The result in one word.
    pub fn verdict(&self) -> Verdict {
        match self.findings().first() {
            None => Verdict::Passed,
            Some(worst) if worst.kind.is_failure() => Verdict::Failed,
            Some(_) => Verdict::Inconclusive,
        }
    }

    /// Whether every derivative was confirmed. An inconclusive check has not passed.
    pub fn passed(&self) -> bool {
        self.verdict() == Verdict::Passed
    }

    /// Whether some derivative is wrong. An inconclusive check has not failed.
    pub fn failed(&self) -> bool {
        self.verdict() == Verdict::Failed
    }

    /// The failures, worst first, and then what was inconclusive. Of a large Jacobian it holds a sample.
    pub fn findings(&self) -> &[Finding] {
        &self.outcome.findings
    }

    /// The largest error that could have passed, as a share of the derivative or of a typical one, whichever is more.
    ///
    /// A typical derivative is the root mean square of those in the same tensor or field. It is taken as 1 where
    /// all are too small to show in the function's values. Each derivative is weighed by the size of its input,
    /// or by 1 for a zero. This says nothing of the entries that have findings.
    pub fn missed_error(&self) -> f64 {
        self.outcome.missed
    }

    /// After a failure, the lines where the closure read a variable or compared one closely.
    ///
    /// Comparisons are seen in debug builds only. [`audit`](crate::audit) sees them in any build, and more.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The modes that were checked.
    pub fn modes(&self) -> &[CheckMode] {
        &self.outcome.modes
    }

    /// The modes that some rule does not give. Using one is an error, so they do not count against the verdict.
    pub fn skipped(&self) -> &[CheckMode] {
        &self.skipped
    }

    /// What [`assert_gradcheck!`](crate::assert_gradcheck) does with its result.
    #[doc(hidden)]
    #[track_caller]
    pub fn assert_complete(result: Result<Self, Error>) {
        let report = match result {
            Ok(report) => report,
            Err(error) => panic!("gradcheck could not run: {error}"),
        };
        assert!(report.passed(), "{report}");
        assert!(
            report.skipped.is_empty(),
            "a mode is missing: for a rule without second derivatives, give `GradCheck::new().first_order()` as \
            the third argument; `gradcheck` checks whatever a rule does give\n{report}"
        );
    }

    fn row(&self, finding: &Finding) -> [String; 7] {
        let mut input = self.inputs.label(finding.input);
        if finding.second_input.is_some() {
            input = format!("{input}, {}", self.inputs.label(finding.second_input));
        }
        let kind = match &finding.constants[..] {
            [] => finding.kind.to_string(),
            constants => format!("{}, with inputs {constants:?} constant", finding.kind),
        };
        let measured = |text: String| if finding.expected.is_nan() { "-".into() } else { text };
        [
            finding.mode.to_string(),
            self.outputs.label(finding.output),
            input,
            format!("{:.11e}", finding.derivative),
            measured(format!("{:.11e}", finding.expected)),
            measured(format!("{:.1e}", finding.tolerance)),
            kind,
        ]
    }

    fn write_table(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["mode", "output", "input", "derivative", "expected", "tolerance", "finding"];
        let mut rows = vec![header.map(String::from)];
        rows.extend(self.findings().iter().take(SHOWN).map(|finding| self.row(finding)));
        let widths: [usize; 6] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
        for [cells @ .., last] in &rows {
            writeln!(formatter)?;
            cells.iter().zip(widths).try_for_each(|(cell, width)| write!(formatter, "  {cell:width$}"))?;
            write!(formatter, "  {last}")?;
        }
        match self.findings().len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(formatter, "\n  and {more} more"),
        }
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict() {
            Verdict::Passed => "passed",
            Verdict::Inconclusive => "inconclusive",
            Verdict::Failed => "FAILED",
        };
        let (outputs, inputs) = (self.outputs.len(), self.inputs.len());
        let method = if self.outcome.in_directions { "in random directions" } else { "input by input" };
        let modes: Vec<String> = self.modes().iter().map(CheckMode::to_string).collect();
        write!(
            formatter,
            "gradcheck {verdict}: {outputs} x {inputs} Jacobian, {method} ({})",
            modes.join(", ")
        )?;
        if !self.passed() {
            self.write_table(formatter)?;
        }
        let coarse = self.findings().iter().any(|finding| finding.kind == FindingKind::Coarse);
        if self.passed() || coarse && !self.failed() {
            let remedy = if coarse { "; check in `f64`, or set a `tolerance` that accepts this" } else { "" };
            let missed = self.missed_error();
            write!(
                formatter,
                "\n  an error of {missed:.1e} of a typical derivative could have been missed{remedy}"
            )?;
        }
        self.hints.iter().try_for_each(|hint| write!(formatter, "\n  {hint}"))?;
        self.notes.iter().try_for_each(|note| write!(formatter, "\n  {note}"))?;
        if self.passed() && self.outcome.only_bounded {
            write!(
                formatter,
                "\n  some derivatives are too small to show in the values, and were only bounded"
            )?;
        }
        self.outcome
            .skipped
            .iter()
            .try_for_each(|(mode, error)| write!(formatter, "\n  skipped {mode}: {error}"))
    }
}

/// The same as [`Display`](fmt::Display), so that a failed assertion is readable.
impl fmt::Debug for CheckReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
