//! Finds the lines across which the result jumps.
//!
//! One jump beside the point leaves the derivative right. Many, as in an average over random paths, add up to a slope
//! that no derivative sees. So the inputs move along one direction, and each line that often changes its outcome on
//! the way is bisected. A run also gives what its own branches would return at the two ends of the bracket. How far
//! that is from the true result vanishes with the bracket at a bend, and stays at a jump.
//!
//! No outcome is ever forced, so the closure meets only states that some input gives it.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dualtape_core::Float;
use dualtape_core::error::catch;
use fastrand::Rng;

use super::crossings::{self, Tally};
use super::log::Trail;
use super::number::{Tracked, scale};
use super::{Audited, Note, NoteKind};
use crate::check::Place;
use crate::check::erase::Function;
use crate::check::place::Line;
use crate::check::search::random_weight;

/// The furthest that an input moves, as a share of its size.
const REACH: f64 = 0.1;
/// A line is examined if it changes its outcome this often within reach.
const FEWEST_CROSSINGS: usize = 4;
/// The brackets that are tried for a line, and the crossings that each should hold. Many may not affect the result.
const BRACKETS: i32 = 8;
const CROSSINGS_PER_BRACKET: f64 = 64.0;
const HALVINGS: usize = 30;
/// A jump counts if one at every crossing would change the slope by this share.
const NOTABLE: f64 = 0.01;
/// An iteration jumps by its tolerance wherever it takes one step more. It counts if it does change the slope by this share.
const NOTABLE_IN_ITERATION: f64 = 0.25;

/// One run, at three positions along the direction. It takes the branches of the first.
struct Run {
    position: f64,
    outputs: Vec<[f64; 3]>,
    tallies: Vec<Tally>,
}

impl Run {
    fn tally(&self, line: Line) -> Option<&Tally> {
        self.tallies.iter().find(|tally| std::ptr::eq(tally.line, line))
    }
}

/// A jump in a bracket that is too narrow to halve.
struct Jump {
    size: f64,
    /// The lines that change their outcome there.
    suspects: Vec<Tally>,
    /// Whether it changes what the line meets later, as in a search or a solver.
    is_in_iteration: bool,
}

struct Search<'a> {
    outputs_at: &'a dyn Fn([f64; 3]) -> Option<Vec<[f64; 3]>>,
    epsilon: f64,
    /// At the point, and as far as the reach to either side.
    survey: Run,
    /// At the two ends of the reach, each on its own branches.
    ends: OnceCell<Option<[Run; 2]>>,
}

/// A note for each line that jumps. Iterations that have one of the `known` notes are left out.
pub(super) fn find<F: Float>(f: &Function<'_, Audited<F>>, point: &[f64], known: &[Note]) -> Vec<Note> {
    let outputs_at = |positions: [f64; 3]| {
        let mut rng = Rng::with_seed(0);
        let moved = |&entry: &f64| {
            let along = random_weight(&mut rng) * scale(entry);
            let values = positions.map(|position| F::from_f64(entry + position * along));
            // These runs keep no log. A number that outlives one is foreign to any other.
            Audited(Tracked { values, varies: false, trail: Trail::FOREIGN })
        };
        let inputs: Vec<Audited<F>> = point.iter().map(moved).collect();
        // The caller did not ask for these points, so the closure may refuse them in any way.
        let (_, outputs) = catch_unwind(AssertUnwindSafe(|| catch(|| f(&inputs)))).ok()?.ok()?;
        Some(outputs.iter().map(|output| output.0.values.map(Into::into)).collect())
    };
    Search::new(&outputs_at, F::EPSILON.into()).map_or(Vec::new(), |search| search.notes(known))
}

impl<'a> Search<'a> {
    fn new(outputs_at: &'a dyn Fn([f64; 3]) -> Option<Vec<[f64; 3]>>, epsilon: f64) -> Option<Self> {
        let (outputs, tallies) = crossings::record(false, || outputs_at([0.0, -REACH, REACH]));
        let survey = Run { position: 0.0, outputs: outputs?, tallies };
        Some(Self { outputs_at, epsilon, survey, ends: OnceCell::new() })
    }

    fn ends(&self) -> Option<&[Run; 2]> {
        self.ends.get_or_init(|| Some([self.run([-REACH; 3], false)?, self.run([REACH; 3], false)?])).as_ref()
    }

    fn run(&self, positions: [f64; 3], with_calls: bool) -> Option<Run> {
        let (outputs, tallies) = crossings::record(with_calls, || (self.outputs_at)(positions));
        let outputs = outputs.filter(|outputs| outputs.len() == self.survey.outputs.len())?;
        Some(Run { position: positions[0], outputs, tallies })
    }

    fn notes(&self, known: &[Note]) -> Vec<Note> {
        let frequent = self.survey.tallies.iter().filter(|tally| tally.total() >= FEWEST_CROSSINGS);
        let mut jumps: Vec<Jump> = frequent.filter_map(|tally| self.jump_on(tally)).collect();
        // Where lines cross together, one that also jumps alone takes the blame.
        jumps.sort_by_key(|jump| jump.suspects.len());
        let mut blamed: Vec<Line> = Vec::new();
        let mut notes: Vec<Note> = Vec::new();
        for jump in jumps {
            if jump.suspects.iter().any(|suspect| blamed.contains(&suspect.line)) {
                continue;
            }
            for Tally { line, calls, .. } in &jump.suspects {
                blamed.push(line);
                let place = Place::new(line, calls.as_ref());
                let is_among = |notes: &[Note]| notes.iter().any(|note| note.place == place);
                if is_among(&notes) || jump.is_in_iteration && (is_among(known) || !self.strays_far()) {
                    continue;
                }
                let detail = format!("the result jumps by {:.1e} where this comes out otherwise", jump.size);
                let count = self.survey.tally(line).map_or(1, |tally| tally.total().max(1));
                notes.push(Note { kind: NoteKind::Jump, place, detail, count });
            }
        }
        notes
    }

    /// How much each output changes within reach, on the branches of the point.
    fn changes(&self) -> impl Iterator<Item = f64> {
        self.survey.outputs.iter().map(|&values| variation(values))
    }

    /// Whether the true result at the ends of the reach is far from what the branches of the point give there.
    fn strays_far(&self) -> bool {
        let Some([below, above]) = self.ends() else { return false };
        self.changes().enumerate().any(|(output, change)| {
            let [_, kept_below, kept_above] = self.survey.outputs[output];
            let stray =
                (below.outputs[output][0] - kept_below).abs() + (above.outputs[output][0] - kept_above).abs();
            stray > NOTABLE_IN_ITERATION * change
        })
    }

    /// A jump where a line crosses, and if possible where no other does.
    fn jump_on(&self, tally: &Tally) -> Option<Jump> {
        let crossings = tally.total() as f64;
        let width = 2.0 * REACH * (CROSSINGS_PER_BRACKET / crossings).min(1.0 / f64::from(BRACKETS));
        let least = |(output, kept_change): (usize, f64)| {
            let here = self.survey.outputs[output][0];
            // The branches of the point may be level, and then give no scale.
            let [below, above] =
                self.ends().map_or([here; 2], |ends| ends.each_ref().map(|end| end.outputs[output][0]));
            let change = kept_change.max(variation([here, below, above]));
            (NOTABLE * change / crossings).max(8.0 * self.epsilon * here.abs()).max(f64::MIN_POSITIVE)
        };
        let least: Vec<f64> = self.changes().enumerate().map(least).collect();
        // A bracket must be wide enough for the inputs to tell its ends apart.
        let width = width.max(256.0 * self.epsilon);
        let mut shared = None;
        // From the point outwards, on each side in turn.
        for start in (0..BRACKETS / 2).flat_map(|step| [step, -1 - step]) {
            let ends = [start, start + 1].map(|end| f64::from(end) * width);
            match self.bisect(tally.line, ends, &least) {
                Some(jump) if jump.suspects.len() == 1 => return Some(jump),
                jump => shared = shared.or(jump),
            }
        }
        shared
    }

    /// Keeps the half that strays most among those in which the line crosses. `least` is the least jump of each output.
    fn bisect(&self, line: Line, ends: [f64; 2], least: &[f64]) -> Option<Jump> {
        let mut ends = [self.run([ends[0]; 3], false)?, self.run([ends[1]; 3], false)?];
        for _ in 0..HALVINGS {
            let [low, high] = ends.each_ref().map(|end| end.position);
            if high - low < 16.0 * self.epsilon {
                break;
            }
            let middle = self.run([low.midpoint(high), low, high], false)?;
            let counts = middle.tally(line)?.counts;
            let stray = |half: usize| {
                let strays = middle.outputs.iter().zip(&ends[half].outputs).map(|(own, end)| {
                    // Beyond its boundary a branch may give NaN.
                    let kept = if own[1 + half].is_nan() { own[0] } else { own[1 + half] };
                    (end[0] - kept).abs()
                });
                if counts[half] == 0 { 0.0 } else { most_notable(strays, least).0 }
            };
            let half = usize::from(stray(1) > stray(0));
            if stray(half) < 1.0 {
                return None;
            }
            ends[1 - half] = middle;
        }
        let [low, high] = ends;
        let steps = low.outputs.iter().zip(&high.outputs).map(|(low, high)| (high[0] - low[0]).abs());
        let (ratio, size) = most_notable(steps, least);
        let across = self.run([low.position, high.position, low.position], true).filter(|_| ratio >= 1.0)?;
        let latest = [low.tally(line)?.latest, high.tally(line)?.latest];
        let differs = |operand: usize| {
            let [before, after] = latest.map(|latest| latest[operand]);
            (after - before).abs() > self.epsilon.sqrt() * before.abs().max(after.abs())
        };
        let suspects = across.tallies.into_iter().filter(|tally| tally.total() > 0).collect();
        Some(Jump { size, suspects, is_in_iteration: differs(0) || differs(1) })
    }
}

/// How far the values to either side are from the first. One that is not finite counts as equal.
fn variation([here, below, above]: [f64; 3]) -> f64 {
    [below, above].map(|side| (side - here).abs()).into_iter().filter(|gap| gap.is_finite()).sum()
}

/// The largest ratio of a gap to the least jump of its output, and that gap.
fn most_notable(gaps: impl Iterator<Item = f64>, least: &[f64]) -> (f64, f64) {
    let ratios = gaps.zip(least).map(|(gap, least)| (gap / least, gap));
    ratios.fold((0.0, 0.0), |most, next| if next.0 > most.0 { next } else { most })
}
