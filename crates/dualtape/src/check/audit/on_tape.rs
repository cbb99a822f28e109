//! The notes that a failed check can take, although its closure runs on the tape's numbers.

use dualtape_core::observe::{self, Look, Observer};
use dualtape_core::{Float, Var};

use super::inspect::{READ, SMALL, are_equal_to_rounding, describe_comparison};
use super::{Note, NoteKind, log};
use crate::check::erase::{Function, constants};
use crate::check::place::Line;
use crate::linearize;

/// Puts the enclosing observer back, after a panic too.
struct Enclosing(Option<Observer>);

impl Drop for Enclosing {
    fn drop(&mut self) {
        observe::replace(self.0);
    }
}

/// Where `f` reads a variable or compares one closely. Failing that, where it compares one, if `any_comparison`.
pub(in crate::check) fn looks_at_values<F: Float>(
    f: &Function<'_, Var<F>>,
    point: &[f64],
    any_comparison: bool,
) -> Vec<Note> {
    let (_, log) = log::record(|| {
        let _enclosing = Enclosing(observe::replace(Some(observer::<F>)));
        linearize(|x| Ok(f(x)?.1), &constants::<F>(point))
    });
    let mut notes = log.all_notes(any_comparison);
    if notes.iter().any(|note| note.kind != NoteKind::OnlyCompared) {
        notes.retain(|note| note.kind != NoteKind::OnlyCompared);
    }
    notes
}

fn observer<F: Float>(look: Look, line: Line) {
    match look {
        _ if log::is_own(line) => {}
        Look::Read => log::note(line, NoteKind::ValueRead, &|| READ.into()),
        Look::Comparison([a, b]) => {
            let kind = if (a == 0.0 || b == 0.0) && (a - b).abs() <= SMALL {
                NoteKind::SpecialCaseAtZero
            } else if are_equal_to_rounding::<F>(a, b) {
                NoteKind::CloseComparison
            } else {
                NoteKind::OnlyCompared
            };
            log::note(line, kind, &|| describe_comparison(kind, a, b));
        }
    }
}
