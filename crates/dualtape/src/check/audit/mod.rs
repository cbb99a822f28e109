//! Lists the places where something other than calculus decided a derivative.
//!
//! The closure runs on a number type of its own, so that no other mode pays for this. Each number has its
//! value at the point, and at two points close by along the same path through the code. How those differ tells
//! a variable that is zero only here from one that is zero all around. Each number also has a *trail* in the
//! `log`, which leads back to its inputs and to the notes behind it. Further runs look for `jumps`.

mod crossings;
mod inspect;
mod jumps;
mod log;
mod note;
mod number;
mod on_tape;
mod tensor;

use std::fmt;

use dualtape_core::error::catch;
use dualtape_core::{Error, ErrorKind, Float, Input, Output};
use fastrand::Rng;

use self::log::Trail;
pub use self::note::{Note, NoteKind};
pub use self::number::Audited;
use self::number::Tracked;
pub(super) use self::on_tape::looks_at_values;
use super::erase::{FlatInput, Function, erased, flatten};
use super::search::random_weight;

/// Runs `f` at `x`, and lists each line where something other than calculus decided a derivative.
///
/// Such a derivative is right for the program as it is written, and often wrong for what the program means.
/// [`NoteKind`] lists the cases. Other transforms do no such checks. To find jumps, `f` is also called near `x`,
/// where it may fail.
///
/// ```
/// use dualtape::{NoteKind, audit, prelude::*};
/// fn sinc<S: Scalar>(x: &[S]) -> S {
///     if x[0] == 0.0 { S::from(1.0) } else { x[0].sin() / x[0] }
/// }
/// assert!(audit(sinc, &[0.5])?.is_clean());
///
/// let found = audit(sinc, &[0.0])?;
/// assert_eq!(found.notes()[0].kind(), NoteKind::SpecialCaseAtZero);
/// println!("{found}");
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn audit<F: Float, X: Input<Number = F> + ?Sized, Y: Output<Audited<F>>>(
    f: impl FnMut(&X::Argument<Audited<F>>) -> Y,
    x: &X,
) -> Result<Audit, Error> {
    run(&erased(f, x), &flatten(x)?)
}

fn run<F: Float>(f: &Function<'_, Audited<F>>, x: &FlatInput) -> Result<Audit, Error> {
    let (outputs, log) = log::record(|| {
        catch(|| {
            let mut rng = Rng::with_seed(0);
            let input =
                |&entry: &f64| Audited(Tracked::input(entry, random_weight(&mut rng), Trail::input()));
            let (_, outputs) = f(&x.entries.iter().map(input).collect::<Vec<_>>())?;
            Ok(outputs.iter().map(|output| output.0.trail).collect::<Vec<_>>())
        })
    });
    match outputs {
        Ok(outputs) => {
            let mut notes = log.notes_behind(&outputs, &x.members)?;
            let jumps = jumps::find(f, &x.entries, &notes);
            let only_compared = notes.partition_point(|note| note.kind != NoteKind::OnlyCompared);
            notes.splice(only_compared..only_compared, jumps);
            Ok(Audit { notes, stopped: None })
        }
        // An algorithm that meets a special case may refuse to go on, and that place is what the caller is after.
        Err(error) if error.kind() == ErrorKind::Numerical => match log.all_notes(false) {
            notes if notes.is_empty() => Err(error),
            notes => Ok(Audit { notes, stopped: Some(error.to_string()) }),
        },
        Err(error) => Err(error),
    }
}

/// What [`audit`] found. It prints each place with a remedy.
#[derive(Clone)]
#[must_use = "an audit that finds something is not an `Err`: ask whether it `is_clean()`"]
pub struct Audit {
    notes: Vec<Note>,
    /// The error that ended the closure.
    stopped: Option<String>,
}

impl Audit {
    /// Whether calculus alone decided every derivative.
    pub fn is_clean(&self) -> bool {
        self.notes.is_empty()
    }

    /// One note for each line and kind, in the order in which they first ran. Jumps follow, and then inputs
    /// that are only compared.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.notes.len() {
            0 => write!(formatter, "audit: clean")?,
            1 => write!(formatter, "audit: 1 note")?,
            count => write!(formatter, "audit: {count} notes")?,
        }
        self.notes.iter().try_for_each(|note| write!(formatter, "\n  {note}"))?;
        self.stopped.iter().try_for_each(|error| write!(formatter, "\n  the closure then failed: {error}"))
    }
}

/// The same as [`Display`](fmt::Display), so that a failed assertion is readable.
impl fmt::Debug for Audit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
