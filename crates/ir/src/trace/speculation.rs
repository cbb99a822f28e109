//! Tracing arms that are not taken, and going back on that where it cannot work.
//!
//! A trace begins by converting every branch and loop that it is handed. One that turns out to have an effect, to
//! panic or to recurse is *refused*: the trace is abandoned, and begun again with a guard in that place.

use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;
use std::{fmt, mem, thread};

use dualtape_core::{Error, Float};

use super::active::{active, try_active};
use super::masks::Masks;
use super::{Body, Trace, trace};
use crate::native::Generator;

/// Where a branch or a loop stands in the user's code.
pub type Site = &'static Location<'static>;

/// What a trace may hold besides operations and guards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Nothing. It follows one path.
    #[default]
    Guards,
    /// Both arms of a branch.
    Selects,
    /// Regions, tables and loops that end early too.
    Regions,
}

/// Why a branch or a loop is traced as it runs. Each reads as a cause and a remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It sets this variable, which is not built of numbers.
    Assigns(&'static str),
    /// It lends this variable to code that may change it.
    Lends(&'static str),
    /// It uses this variable, which can change behind a shared reference.
    Shares(&'static str),
    /// It holds this macro, or `unsafe`.
    Effect(&'static str),
    /// It sets this variable, which was declared without a value.
    Initializes(&'static str),
    Unmergeable,
    Exits,
    Panics,
    Recurses,
    Unbounded,
    Decides,
    Varies,
    /// This variable, or the state, has another shape afterwards.
    Reshapes(&'static str),
    Untraceable,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::Assigns(name) => {
                return write!(
                    out,
                    "it sets `{name}`, which is not built of the number type; keep that as a number"
                );
            }
            Self::Lends(name) => {
                return write!(
                    out,
                    "it lends `{name}` to code that may change it; assign to it instead, or lend it through `let {name} = &{name};`"
                );
            }
            Self::Shares(name) => {
                return write!(
                    out,
                    "it uses `{name}`, which is a lock, an atomic or not `Sync`; read that beforehand, or give a closure's type the bound `Sync`"
                );
            }
            Self::Reshapes(name) => {
                return write!(
                    out,
                    "`{name}` changes its shape, or holds more than numbers; keep those apart from it"
                );
            }
            Self::Effect(name) => {
                return write!(out, "it holds `{name}`, which may have an effect; move that out");
            }
            Self::Initializes(name) => {
                return write!(out, "it initialises `{name}`; write `let {name} = if ..`");
            }
            Self::Unmergeable => {
                "its values are not numbers of one shape; give each arm the number type, or report a failure after the loop"
            }
            Self::Exits => {
                "it is left by `?`, by a `break` with a value, or past a `while let`; set a flag, and leave later"
            }
            Self::Panics => "it fails where it is not taken; make it harmless there, as by clamping an index",
            Self::Recurses => {
                "it recurses, or searches by plain comparisons; write that as a `while` on numbers"
            }
            Self::Unbounded => {
                "it leaves a loop whose iterator has no known end, or an effect; loop over a range"
            }
            Self::Decides => {
                "a plain comparison in its body changes its answer; use `branch` or the attribute there"
            }
            Self::Varies => "its body computes something else each time; pass what changes in as rows",
            Self::Untraceable => "its body is too long, or uses a number of another call",
        };
        out.write_str(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub site: Site,
    pub cause: Cause,
}

/// How a closure is traced, with what earlier traces have shown.
#[derive(Clone, Default)]
pub struct Speculation {
    pub reach: Reach,
    /// It runs long regions, whose results the trace needs.
    pub generator: Generator,
    pub refusals: Vec<Refusal>,
    /// The branches whose arms are worth skipping.
    pub(crate) costly: Vec<Site>,
    /// The loops that end early, and after how many trips. `None` if none may.
    pub trip_bounds: Option<Vec<(Site, usize)>>,
    /// Whether the closure looks at a number after a long region, whose results must then be computed.
    pub(super) needs_results: bool,
}

impl PartialEq for Speculation {
    fn eq(&self, other: &Self) -> bool {
        (self.reach, self.needs_results) == (other.reach, other.needs_results)
            && (&self.refusals, &self.costly) == (&other.refusals, &other.costly)
            && self.trip_bounds == other.trip_bounds
    }
}

impl Speculation {
    pub fn new(generator: Generator) -> Self {
        Self { generator, trip_bounds: Some(Vec::new()), ..Self::default() }
    }

    pub fn within(&self, reach: Reach) -> Self {
        Self { reach, ..self.clone() }
    }

    pub(super) fn refuses(&self, site: Site) -> bool {
        self.refusals.iter().any(|refusal| refusal.site == site)
    }

    fn lessons(&self) -> usize {
        let trips: usize = self.trip_bounds.iter().flatten().map(|&(_, bound)| bound).sum();
        trips + self.refusals.len() + self.costly.len() + usize::from(self.needs_results)
    }
}

/// A trace, and how it came about.
pub struct Speculated<F: Float> {
    /// `None` if it took too many operations.
    pub trace: Option<Trace<F>>,
    /// What gave it, unless the closure never asked.
    pub speculation: Option<Speculation>,
    /// Whether it stands for other paths than the one that was taken.
    pub has_merged: bool,
    /// Whether it would have held more with a longer reach.
    pub is_held_back: bool,
    /// Whether it leaves out the last trips of some loop.
    pub has_ended_early: bool,
}

/// What unwinds from an abandoned trace.
struct Abandoned;

/// Whether the active trace converts branches.
#[inline(never)]
pub fn is_speculating() -> bool {
    active(|recorder| recorder.masks.allows(Reach::Selects))
}

/// Refuses a site, and begins the trace again.
pub fn abandon(site: Site, cause: Cause) -> ! {
    active(|recorder| recorder.masks.refuse(&[site], cause));
    unwind()
}

pub(crate) fn unwind() -> ! {
    panic::resume_unwind(Box::new(Abandoned))
}

/// A panic in an arm that may not be taken is not reported. If it is taken, the next trace meets it again.
pub(super) fn silence_masked_panics() {
    static HOOK: Once = Once::new();
    if !thread::panicking() {
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if try_active(|recorder| recorder.masks.is_masked()) != Some(true) {
                    report(panic);
                }
            }));
        });
    }
}

/// Traces a closure as [`trace`] does, until no branch or loop in it has to be refused.
pub fn speculate<F: Float>(
    inputs: [&[F]; 4],
    limit: usize,
    mut speculation: Speculation,
    body: &mut Body<'_, F>,
) -> Result<Speculated<F>, Error> {
    loop {
        let lessons = speculation.lessons();
        let mut masks = Masks::new(speculation);
        let traced = trace(inputs, limit, true, &mut |inputs| {
            active(|recorder| mem::swap(&mut recorder.masks, &mut masks));
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(inputs)));
            active(|recorder| mem::swap(&mut recorder.masks, &mut masks));
            match outcome {
                _ if masks.is_abandoned => Ok(Default::default()),
                outcome => outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)),
            }
        });
        let Masks { is_abandoned, is_consulted, has_merged, is_held_back, has_ended_early, .. } = masks;
        speculation = masks.speculation;
        if !is_abandoned {
            let speculation = is_consulted.then_some(speculation);
            return Ok(Speculated { trace: traced?, speculation, has_merged, is_held_back, has_ended_early });
        }
        if speculation.lessons() == lessons {
            speculation.reach = Reach::Guards;
        }
    }
}
