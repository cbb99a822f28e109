//! A loop that numbers may end.
//!
//! A search becomes a region: its condition is traced, then one trip, and then the condition again. A loop of known
//! length runs on under a mask. Any other puts a guard on each trip.
//!
//! A jump out of a search, such as a `return`, ends the region with the state from before its trip. That trip is then
//! traced once more, after the region, where the jump is an ordinary one.

use std::panic::Location;

use dualtape_ir::flow::{allows_region, ambient};
use dualtape_ir::plumbing::{Cause, Depth, Flag, Scope, Site, abandon, ends_early};

use super::carried::{Entry, Search};
use super::{Condition, Counted, Slot};
use crate::Number;
use crate::flow::traced::stop_if_overflowed;

/// A loop with more trips left than this does not run on under a mask.
const MOST_MASKED_TRIPS: usize = 1 << 16;
/// One of up to so many trips is not worth a region.
const FEW_TRIPS: usize = 8;

struct Region {
    search: Box<dyn Search>,
    layouts: Vec<u64>,
    /// Whether the condition held after the trip. It has not if a plain `break` ended that.
    goes_on: Flag,
    /// Whether a jump has left the loop altogether, if any can.
    has_escaped: Option<Flag>,
}

/// The trip that is traced after a region, for a jump out of it.
#[derive(Clone, Copy, PartialEq)]
enum LastTrip {
    None,
    Due,
    Traced,
}

/// Its fields are dropped from the innermost scope outwards.
pub struct Loop {
    iteration: Option<Scope>,
    scope: Option<Scope>,
    region: Option<Region>,
    site: Site,
    /// How many trips are left, in a loop that counts them itself.
    left: Option<Entry>,
    has_begun: bool,
    /// The iterations of a `for` so far, and whether any has been under its own mask.
    items: usize,
    is_masked: bool,
    last_trip: LastTrip,
    /// Whether some calls wait at the end of this iteration.
    has_continued: bool,
    /// Why it is no region, though it is a search.
    obstacle: Option<Cause>,
}

impl Loop {
    #[track_caller]
    pub fn open() -> Self {
        let scope = Some(Scope::plain());
        let site = Location::caller();
        Self {
            iteration: None,
            scope,
            region: None,
            site,
            left: None,
            has_begun: false,
            items: 0,
            is_masked: false,
            last_trip: LastTrip::None,
            has_continued: false,
            obstacle: None,
        }
    }

    /// A `for` whose body does not use its item.
    #[track_caller]
    pub fn counting(items: impl Iterator) -> Self {
        Self { left: Some(Entry::from_f64(items.size_hint().0 as f64)), ..Self::open() }
    }

    fn scope(&self) -> &Scope {
        self.scope.as_ref().expect("it is open until it ends")
    }

    pub fn depth(&self) -> Depth {
        self.scope().depth()
    }

    /// The scopes that an assignment to a variable of its state is masked by.
    pub fn home(&self, outside: Depth) -> Depth {
        self.region.as_ref().map_or(outside, |region| region.search.depth())
    }

    pub fn end_iteration(&mut self) {
        self.iteration.take().into_iter().for_each(Scope::close);
        self.has_continued = false;
    }

    /// Whether a `for` ends here, under a guard, although so many harmless items are left.
    pub fn ends_early(&mut self, harmless: Option<usize>) -> bool {
        let trip = self.items;
        self.items += 1;
        let Some(left) = harmless.filter(|_| !self.scope().live().is_known()) else { return false };
        ends_early(self.site, trip, left, !std::mem::replace(&mut self.is_masked, true))
    }

    /// Begins an iteration of a `for`. So many more may follow, where running them changes nothing else.
    pub fn next_item(&mut self, harmless: Option<usize>) {
        self.end_iteration();
        if harmless.is_none_or(|left| left > MOST_MASKED_TRIPS) && !self.scope().live().is_known() {
            self.depth().require_certainty(Cause::Unbounded);
        }
        self.iteration = Some(Scope::plain());
    }

    /// The condition of a loop that is [`counting`](Self::counting).
    pub fn has_trips_left(&self) -> Counted {
        Counted(Flag::of_mask(self.left.unwrap_or_default().greater(0.0)))
    }

    /// Whether to [`begin`](Self::begin) a region, given the condition before the first trip.
    pub fn may_search<C: Condition>(&mut self, condition: C, has_jump: bool) -> bool {
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let flag = condition.flag();
        is_first
            && self.left.is_none_or(|left| left > FEW_TRIPS as f64)
            && (C::IS_OF_NUMBERS || has_jump)
            && (flag.value_here() || !flag.is_known())
            && allows_region(self.site)
    }

    /// Notes why a loop is no region, for the report.
    pub fn is_hindered_by(&mut self, cause: Cause) {
        self.obstacle = Some(cause);
    }

    /// The variables, the trips that are left, and whether a jump has escaped.
    fn state(&self, slots: &[Slot<'_>], has_escaped: Option<Flag>) -> Vec<Entry> {
        let variables = slots.iter().flat_map(|(_, it)| it.iter().flat_map(|it| it.entries()));
        variables.chain(self.left).chain(has_escaped.map(Flag::to_mask)).collect()
    }

    fn set_state(&mut self, slots: &mut [Slot<'_>], mut state: &[Entry]) {
        for variable in slots.iter_mut().filter_map(|(_, variable)| variable.as_mut()) {
            variable.set(state.split_off(..variable.members().iter().sum()).expect("the layout is the same"));
        }
        self.left = self.left.map(|_| state[0]);
    }

    /// Makes the variables inputs of a body, if all can be.
    pub fn begin(&mut self, condition: impl Condition, may_escape: bool, slots: &mut [Slot<'_>]) {
        let has_escaped = may_escape.then_some(Flag::known(false));
        let variables = || slots.iter().filter_map(|(_, variable)| variable.as_ref());
        self.obstacle =
            slots.iter().find(|(_, variable)| variable.is_none()).map(|(name, _)| Cause::Assigns(name));
        let Some(begin) = variables().find_map(|it| it.begin()).filter(|_| self.obstacle.is_none()) else {
            return;
        };
        let layouts = variables().map(|variable| variable.layout()).collect();
        self.scope.take().into_iter().for_each(Scope::close);
        let search = begin(self.site, ambient().and(condition.flag()), &self.state(slots, has_escaped));
        self.set_state(slots, &search.inputs());
        self.scope = Some(Scope::plain());
        self.iteration = Some(Scope::plain());
        self.region = Some(Region { search, layouts, goes_on: Flag::known(false), has_escaped });
    }

    /// Whether the body is to run now.
    pub fn next(&mut self, condition: impl Condition) -> bool {
        let flag = condition.flag();
        let live = self.scope().live();
        match &mut self.region {
            None if self.last_trip != LastTrip::None => {
                self.iteration = Some(Scope::plain());
                return std::mem::replace(&mut self.last_trip, LastTrip::Traced) == LastTrip::Due;
            }
            Some(_) if self.iteration.is_some() => {}
            Some(region) => {
                region.goes_on = live.and(flag);
                return false;
            }
            None if let Some(left) = self.left => {
                if !flag.value_here() {
                    return false;
                }
                self.next_item(Some(left.value() as usize));
            }
            None => {
                if let Some(cause) = self.obstacle.filter(|_| !flag.is_known() || !live.is_known()) {
                    abandon(self.site, cause);
                }
                stop_if_overflowed();
                if !(self.scope().settle(self.site) && flag.settle(self.site)) {
                    return false;
                }
                self.iteration = Some(Scope::plain());
            }
        }
        self.left = self.left.map(|left| left - 1.0);
        true
    }

    /// The calls that are live go on to the next iteration.
    pub fn leave_iteration(&mut self) {
        self.depth().inside().leave();
        self.has_continued = true;
    }

    /// Says whether it is a region, in which the calls that are live now leave it by a jump.
    pub fn escapes(&mut self) -> bool {
        let depth = self.depth();
        let Some(has_escaped) = self.region.as_mut().and_then(|region| region.has_escaped.as_mut()) else {
            return false;
        };
        *has_escaped = has_escaped.or(depth.leave());
        true
    }

    /// Whether a `break` must be noted and not taken, since other calls have iterations left.
    pub fn has_continued(&self) -> bool {
        self.has_continued
    }

    /// Ends its scopes, and says whether it must [`finish`](Self::finish) a region.
    pub fn close(&mut self) -> bool {
        self.end_iteration();
        self.scope.take().into_iter().for_each(Scope::close);
        self.region.is_some()
    }

    /// Records the region, and gives the variables its results. Says whether one more trip must be traced.
    pub fn finish(&mut self, slots: &mut [Slot<'_>]) -> bool {
        let Some(Region { search, layouts, goes_on, has_escaped }) = self.region.take() else { return false };
        let variables = || slots.iter().filter_map(|(name, variable)| Some((*name, variable.as_ref()?)));
        if let Some(((name, _), _)) =
            variables().zip(layouts).find(|((_, it), before)| it.layout() != *before)
        {
            abandon(self.site, Cause::Reshapes(name));
        }
        let mut next = self.state(slots, has_escaped);
        let own = usize::from(self.left.is_some()) + usize::from(has_escaped.is_some());
        let members = variables().flat_map(|(_, it)| it.members()).chain(vec![1; own]).collect();
        if let (Some(has_escaped), Some((_, state))) = (has_escaped, next.split_last_mut()) {
            state
                .iter_mut()
                .zip(search.inputs())
                .for_each(|(next, before)| *next = has_escaped.select(before, *next));
        }
        let last = search.finish(goes_on, &next, members);
        self.set_state(slots, &last);
        self.scope = has_escaped.map(|_| Scope::arm(Flag::of_mask(last[last.len() - 1]), self.site));
        self.last_trip = if has_escaped.is_some() { LastTrip::Due } else { LastTrip::None };
        has_escaped.is_some()
    }
}
