//! Which part of the closure is live, while arms that may not be taken are traced.
//!
//! Each arm, loop, iteration and function is a [`Scope`] with a flag: whether a call that has entered the scope
//! around it is still in this one. An assignment counts where all scopes since its variable's are live, and a
//! `break`, a `continue` or a `return` clears the flags of those that it leaves.

use std::sync::Arc;
use std::thread;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use super::active::active;
use super::bounds::Sample;
use super::recorder::Recorder;
use super::speculation::{silence_masked_panics, unwind};
use super::{Cause, Flag, Fragment, Reach, Refusal, Shared, Site, Speculation};
use crate::native::Generator;

/// An arm that is not taken may ask this many plain comparisons. More could be a recursion or a search without end.
const MOST_DECISIONS: usize = 200;
/// A function or a branch may be entered this many times within its own arms, as a solver is by the function that
/// it solves. More could be a recursion that only numbers end.
const DEEPEST_RECURSION: usize = 6;
/// The most distinct bodies that are remembered for one site.
const MOST_FRAGMENTS: usize = 16;

struct Frame {
    live: Flag,
    /// Whether it and all around it are live, once that was needed.
    ambient: Option<Flag>,
    /// Whether that is not known, and whether it holds at the traced point.
    is_masked: bool,
    is_taken: bool,
    /// Whether some calls go on from its end, other than those that are live.
    is_awaited: bool,
    /// The branches that its flag comes from.
    sites: SmallVec<[Site; 2]>,
    /// The function or the branch that it is a call of, by which recursion is noticed.
    owner: Option<Site>,
}

pub(crate) struct Masks {
    pub(super) speculation: Speculation,
    frames: Vec<Frame>,
    /// The first frame of each body that is being traced, and its site.
    bodies: Vec<(usize, Site)>,
    decisions: usize,
    pub(super) samples: FxHashMap<Site, Sample>,
    fragments: FxHashMap<Site, Vec<Shared<Fragment>>>,
    pub(super) is_abandoned: bool,
    pub(super) is_consulted: bool,
    pub(super) is_held_back: bool,
    pub(super) has_merged: bool,
    pub(super) has_ended_early: bool,
    /// Whether some results of a region were not computed, so that values since then mean nothing.
    is_blind: bool,
}

impl Masks {
    pub(super) const IDLE: Self = Self::new(Speculation {
        reach: Reach::Guards,
        generator: None,
        refusals: Vec::new(),
        costly: Vec::new(),
        trip_bounds: None,
        needs_results: false,
    });

    pub(super) const fn new(speculation: Speculation) -> Self {
        Self {
            speculation,
            frames: Vec::new(),
            bodies: Vec::new(),
            decisions: 0,
            samples: FxHashMap::with_hasher(FxBuildHasher),
            fragments: FxHashMap::with_hasher(FxBuildHasher),
            is_abandoned: false,
            is_consulted: false,
            is_held_back: false,
            has_merged: false,
            has_ended_early: false,
            is_blind: false,
        }
    }

    #[inline(always)]
    pub(super) fn is_masked(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.is_masked)
    }

    pub(crate) fn is_taken(&self) -> bool {
        self.frames.last().is_none_or(|frame| frame.is_taken)
    }

    pub(super) fn is_in_body(&self) -> bool {
        !self.bodies.is_empty()
    }

    pub(crate) fn generator(&self) -> Generator {
        self.speculation.generator
    }

    /// Going back on a trace needs unwinding.
    pub(crate) fn allows(&mut self, reach: Reach) -> bool {
        self.is_consulted = true;
        self.is_held_back |= self.speculation.reach < reach;
        self.speculation.reach >= reach && cfg!(panic = "unwind")
    }

    pub(crate) fn allows_at(&mut self, reach: Reach, site: Site) -> bool {
        self.allows(reach) && !self.speculation.refuses(site)
    }

    /// Notes that the trace stands for more than one path.
    pub(crate) fn note_merged(&mut self) {
        self.has_merged = true;
    }

    /// Goes on without true values, unless that has failed before. Says whether it does.
    pub(crate) fn goes_blind(&mut self) -> bool {
        self.is_blind = !self.speculation.needs_results;
        self.is_blind
    }

    pub(crate) fn is_blind(&self) -> bool {
        self.is_blind
    }

    pub(crate) fn is_costly(&self, site: Site) -> bool {
        self.speculation.costly.contains(&site)
    }

    /// The caller must then unwind.
    pub(crate) fn mark_costly(&mut self, site: Site) {
        self.speculation.costly.push(site);
        self.is_abandoned = true;
    }

    /// Likewise.
    pub(super) fn refuse(&mut self, sites: &[Site], cause: Cause) {
        for &site in sites {
            if !self.is_abandoned && !self.speculation.refuses(site) {
                self.speculation.refusals.push(Refusal { site, cause });
            }
        }
        self.is_abandoned = true;
    }

    /// Refuses all that makes the frames from `depth` on uncertain, and says whether anything does.
    fn refuse_since(&mut self, depth: usize, cause: Cause) -> bool {
        let bodies = self.bodies.iter().filter(|(first, _)| *first >= depth).map(|&(_, site)| site);
        let sites =
            Vec::from_iter(self.frames.iter().skip(depth).flat_map(|it| it.sites.clone()).chain(bodies));
        if !sites.is_empty() {
            self.refuse(&sites, cause);
        }
        !sites.is_empty()
    }

    /// The same fragment as before, if this one is equal to it.
    pub(crate) fn intern(&mut self, site: Site, fragment: Fragment) -> Shared<Fragment> {
        let known = self.fragments.entry(site).or_default();
        known.iter().rfind(|known| *known.0 == fragment).cloned().unwrap_or_else(|| {
            known.drain(..known.len().saturating_sub(MOST_FRAGMENTS - 1));
            known.push(Shared(Arc::new(fragment)));
            known[known.len() - 1].clone()
        })
    }

    /// Works out what follows from the flags of the frames from `first` on.
    fn refresh(&mut self, first: usize) {
        for depth in first..self.frames.len() {
            let around = depth.checked_sub(1).map(|around| &self.frames[around]);
            let (is_masked, is_taken) = around.map_or((false, true), |it| (it.is_masked, it.is_taken));
            let frame = &mut self.frames[depth];
            frame.ambient = None;
            frame.is_masked = is_masked || !frame.live.is_known();
            frame.is_taken = is_taken && frame.live.value_here();
            self.decisions *= usize::from(!is_taken);
        }
    }

    fn push(&mut self, live: Flag, site: Option<Site>, owner: Option<Site>) -> Scope {
        let depth = self.frames.len();
        if self.speculation.reach == Reach::Guards {
            // No trace is active, as on a thread that a converted function has started.
            return Scope { depth, is_open: false };
        }
        let is_awaited = !live.is_known();
        let sites = site.filter(|_| is_awaited).map_or_else(SmallVec::new, |site| smallvec![site]);
        self.has_merged |= is_awaited;
        self.frames.push(Frame {
            live,
            ambient: None,
            is_masked: false,
            is_taken: true,
            is_awaited,
            sites,
            owner,
        });
        self.refresh(depth);
        Scope { depth, is_open: true }
    }

    fn pop(&mut self, depth: usize) {
        self.frames.truncate(depth);
        self.bodies.pop_if(|(first, _)| *first >= depth);
    }
}

impl Recorder {
    /// Whether every open scope is live.
    pub(crate) fn ambient(&mut self) -> Flag {
        let known = self.masks.frames.iter().rposition(|frame| frame.ambient.is_some());
        let mut ambient =
            known.and_then(|depth| self.masks.frames[depth].ambient).unwrap_or(Flag::known(true));
        for depth in known.map_or(0, |depth| depth + 1)..self.masks.frames.len() {
            ambient = self.and(ambient, self.masks.frames[depth].live);
            self.masks.frames[depth].ambient = Some(ambient);
        }
        ambient
    }
}

/// Begins the trace again if its values mean nothing, since the caller goes by them.
pub(crate) fn require_values() {
    let is_blind = active(|Recorder { masks, .. }| {
        masks.speculation.needs_results |= masks.is_blind;
        masks.is_abandoned |= masks.is_blind;
        masks.is_blind
    });
    if is_blind {
        unwind();
    }
}

/// Counts a plain comparison.
pub(super) fn count_decision() {
    require_values();
    let is_too_many = active(|Recorder { masks, .. }| {
        masks.decisions += usize::from(!masks.is_taken());
        let untaken = || masks.frames.iter().position(|frame| !frame.is_taken);
        let first = (masks.decisions > MOST_DECISIONS).then(untaken).flatten();
        first.is_some_and(|first| masks.refuse_since(first, Cause::Recurses))
    });
    if is_too_many {
        unwind();
    }
}

/// The scopes from one on.
#[derive(Clone, Copy)]
pub struct Depth(usize);

impl Depth {
    /// All of them, for an effect that outlives the closure.
    pub const ALL: Self = Self(0);

    pub const NONE: Self = Self(usize::MAX);

    /// Those inside the first.
    pub fn inside(self) -> Self {
        Self(self.0 + 1)
    }

    /// A body is traced once, so it cannot change what lies outside.
    pub fn stay_within_body(self, cause: Cause) {
        let is_outside = active(|Recorder { masks, .. }| {
            let outside = masks.bodies.last().filter(|(first, _)| *first >= self.0).copied();
            outside.map(|(_, site)| masks.refuse(&[site], cause)).is_some()
        });
        if is_outside {
            unwind();
        }
    }

    /// Whether they are all live.
    pub fn mask(self, cause: Cause) -> Flag {
        self.stay_within_body(cause);
        active(|recorder| {
            let depths = self.0..recorder.masks.frames.len();
            depths.fold(Flag::known(true), |all, depth| recorder.and(all, recorder.masks.frames[depth].live))
        })
    }

    /// Begins the trace again, with guards, unless that is certain.
    pub fn require_certainty(self, cause: Cause) {
        if active(|recorder| recorder.masks.refuse_since(self.0, cause)) {
            unwind();
        }
    }

    /// The calls that are live leave these scopes, and go on after the first. Returns which calls those are.
    pub fn leave(self) -> Flag {
        self.stay_within_body(Cause::Exits);
        active(|recorder| {
            let Some(mut leaving) = recorder.masks.frames.last().map(|frame| frame.live) else {
                return Flag::known(true);
            };
            let innermost = recorder.masks.frames.len() - 1;
            let mut sites = recorder.masks.frames[innermost].sites.clone();
            for depth in (self.0..innermost).rev() {
                let live = recorder.masks.frames[depth].live;
                let staying = recorder.and(live, !leaving);
                leaving = recorder.and(live, leaving);
                let frame = &mut recorder.masks.frames[depth];
                frame.live = staying;
                frame.sites.extend(
                    sites.iter().copied().filter(|site| !frame.sites.contains(site)).collect::<Vec<_>>(),
                );
                sites.clone_from(&frame.sites);
            }
            recorder.masks.frames[self.0].is_awaited = true;
            recorder.masks.refresh(self.0);
            leaving
        })
    }
}

/// Scopes end in the reverse of the order in which they began.
///
/// One that is dropped has been left by a panic or by a jump that the trace knows nothing of. If other calls would
/// have gone on from its end, the trace is begun again.
pub struct Scope {
    depth: usize,
    is_open: bool,
}

impl Scope {
    pub fn plain() -> Self {
        active(|recorder| recorder.masks.push(Flag::known(true), None, None))
    }

    /// That of a function. A call from an arm of an earlier one might never end.
    pub fn function(site: Site) -> Self {
        Self::refuse_recursion(site);
        active(|recorder| recorder.masks.push(Flag::known(true), None, Some(site)))
    }

    fn refuse_recursion(site: Site) {
        let first = active(|Recorder { masks, .. }| {
            let mut calls = (0..masks.frames.len()).filter(|&depth| masks.frames[depth].owner == Some(site));
            calls.next().filter(|_| calls.count() >= DEEPEST_RECURSION)
        });
        first.into_iter().for_each(|depth| Depth(depth).require_certainty(Cause::Recurses));
    }

    /// The flag that a branch goes by: a known one, under a guard, if it is refused.
    pub fn condition(flag: Flag, site: Site) -> Flag {
        let is_converted =
            flag.is_known() || active(|recorder| recorder.masks.allows_at(Reach::Selects, site));
        if is_converted { flag } else { Flag::known(flag.settle(site)) }
    }

    /// That of an arm, whose flag is a [`condition`](Self::condition) that is not known to be false.
    pub fn arm(flag: Flag, site: Site) -> Self {
        if !flag.is_known() {
            silence_masked_panics();
            Self::refuse_recursion(site);
        }
        active(|recorder| recorder.masks.push(flag, Some(site), (!flag.is_known()).then_some(site)))
    }

    /// The first of a body, in its trace. `ambient` stands for all around it.
    pub(crate) fn body(live: Flag, ambient: Flag, site: Site) -> Self {
        let scope = Self::arm(live, site);
        active(|Recorder { masks, .. }| {
            masks.frames[scope.depth].ambient = Some(ambient);
            masks.frames[scope.depth].owner = Some(site);
            masks.bodies.push((scope.depth, site));
            masks.has_merged = true;
        });
        scope
    }

    /// It and those inside it.
    pub fn depth(&self) -> Depth {
        Depth(self.depth)
    }

    pub fn live(&self) -> Flag {
        active(|recorder| recorder.masks.frames.get(self.depth).map_or(Flag::known(true), |frame| frame.live))
    }

    /// Puts a guard on its flag, and returns that. It must be the innermost.
    pub fn settle(&self, site: Site) -> bool {
        let live = self.live();
        if !live.is_known() {
            active(|Recorder { masks, .. }| {
                masks.frames[self.depth].live = Flag::known(true);
                masks.frames[self.depth].sites.clear();
                masks.refresh(self.depth);
            });
        }
        live.settle(site)
    }

    /// Says that no call waits at its end any more, so that it may be dropped.
    pub fn release(&self) {
        active(|recorder| {
            recorder.masks.frames.get_mut(self.depth).into_iter().for_each(|it| it.is_awaited = false)
        });
    }

    pub fn close(mut self) {
        if std::mem::take(&mut self.is_open) {
            active(|recorder| recorder.masks.pop(self.depth));
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        let is_broken = self.is_open
            && active(|Recorder { masks, .. }| {
                let frame = masks.frames.get(self.depth).filter(|frame| frame.is_awaited);
                let sites = frame.map(|frame| frame.sites.clone()).unwrap_or_default();
                if !sites.is_empty() {
                    masks.refuse(&sites, if thread::panicking() { Cause::Panics } else { Cause::Exits });
                }
                masks.pop(self.depth);
                !sites.is_empty()
            });
        if is_broken && !thread::panicking() {
            unwind();
        }
    }
}
