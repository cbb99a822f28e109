//! Gives each value that passes between groups a place in the arena, and makes the steps of a call.
//!
//! A large group is a loop of its own. The small groups of one template share a loop, and take turns at its table.

mod blocks;
mod columns;
mod tasks;
mod timing;

use std::ops::Range;
use std::sync::Arc;

use dualtape_core::Float;
use dualtape_core::table::Unary;
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Wiring;
use super::find::{Found, Groups, SUMS, Sum, Template};
use super::{Addition, Area, Gathering, Looped, Step, Terms, Work};
use crate::graph::{Id, Width};
use crate::native::Generator;
use crate::run::PORTABLE_LANES;
use crate::trace::{CONSTANT, Trace};

/// A place with this bit is in the input. One with [`CONSTANT`] is still among the trace's constants.
const INPUT: u32 = 1 << 30;
/// The most entries of an arena or of a loop's constants, so that their offsets in bytes fit in 32 bits.
const LARGEST_AREA: usize = 1 << 28;

struct Planner<'a, F: Float> {
    trace: &'a Trace<F>,
    templates: Vec<Arc<Template>>,
    functions: Arc<[Unary]>,
    sums: &'a [Sum],
    groups: &'a Groups,
    lanes: usize,
    out: Looped<F>,
    /// The place of each instruction's value. For a term it is that of the term, or of the sum that it ends.
    places: Vec<u32>,
    last_terms: Vec<u32>,
    /// How many terms of each sum the steps so far have added.
    added: Vec<usize>,
    /// For each template, the slots that have been the same literal in all its loops.
    literals: Vec<Option<Vec<Option<u64>>>>,
    bodies: FxHashMap<(u32, Wiring), usize>,
    tables: FxHashSet<Arc<[i32]>>,
    cells: Vec<u32>,
}

/// The pieces of a loop, and the places of what they write.
struct Lanes<'a> {
    template: u32,
    starts: &'a [Id],
    /// The first lane of each group.
    groups: &'a [usize],
    /// Whether it is one large group.
    is_large: bool,
    /// Where the results and the terms start. Each of them takes `pitch` entries.
    results: usize,
    terms: usize,
    pitch: usize,
    /// The term that is added to its sum at once, and the place of that sum.
    running_sum: Option<(usize, usize)>,
}

#[derive(Default)]
struct Pool {
    starts: Vec<Id>,
    groups: Vec<usize>,
    results: usize,
    terms: usize,
}

/// A cache line between columns keeps them out of each other's sets.
pub(super) fn pitch(lanes: usize) -> usize {
    if lanes < 16 { lanes } else { (lanes + 1).next_multiple_of(16) }
}

pub(super) fn plan<F: Float>(
    trace: &Trace<F>,
    found: Found,
    generator: Generator,
    id: u64,
) -> Option<Looped<F>> {
    let Found { templates, sums, groups, spare: mut places } = found;
    let [inputs, _, parameters, _] = trace.input_lens;
    places
        .iter_mut()
        .zip((INPUT..).take(inputs).chain(0..parameters as u32))
        .for_each(|(place, at)| *place = at);
    sums.iter().zip(parameters as u32..).for_each(|(sum, at)| places[sum.result() as usize] = at);
    let (outputs, constants, input_gatherings, bodies, loops, steps) = Default::default();
    let (arena, spent) = (parameters + sums.len(), 0..0);
    let mut planner = Planner {
        trace,
        literals: vec![None; templates.len()],
        templates: templates.into_iter().map(Arc::new).collect(),
        functions: trace.functions[..].into(),
        sums: &sums,
        groups: &groups,
        lanes: generator.map_or(PORTABLE_LANES, |backend| backend.lanes(Width::of::<F>())),
        out: Looped {
            id,
            generator,
            inputs,
            parameters,
            outputs,
            arena,
            constants,
            spent,
            input_gatherings,
            bodies,
            loops,
            steps,
            has_linear_guards: false,
        },
        places,
        last_terms: vec![0; sums.len()],
        added: vec![0; sums.len()],
        bodies: FxHashMap::default(),
        tables: FxHashSet::default(),
        cells: Vec::new(),
    };
    planner.make_steps()?;
    planner.out.outputs =
        trace.outputs[0].iter().map(|&output| planner.in_arena(planner.place(output))).collect();
    (planner.out.arena < LARGEST_AREA).then_some(planner.out)
}

impl<F: Float> Planner<'_, F> {
    fn allocate(&mut self, len: usize) -> usize {
        let start = if len < 16 { self.out.arena } else { self.out.arena.next_multiple_of(16) };
        self.out.arena = (start + len).min(LARGEST_AREA);
        start
    }

    #[inline(always)]
    fn place(&self, operand: Id) -> u32 {
        if operand < CONSTANT { self.places[operand as usize] } else { operand }
    }

    /// The place of a copy in the arena, for an input or a constant.
    fn in_arena(&mut self, place: u32) -> u32 {
        if let Some(index) = place.checked_sub(CONSTANT) {
            let (at, value) = (self.allocate(1), F::literal(self.trace.constants[index as usize]));
            match self.out.constants.last_mut() {
                Some((start, values)) if *start + values.len() == at => values.push(value),
                _ => self.out.constants.push((at, vec![value])),
            }
            return at as u32;
        }
        place.checked_sub(INPUT).map_or(place, |index| {
            let whole = Gathering {
                area: Area::Input,
                origin: 0,
                stride: 1,
                len: self.out.inputs,
                copy: 0,
                of_seeds: false,
            };
            self.gather_input(whole) as u32 + index
        })
    }

    /// Where the copy of some inputs is.
    fn gather_input(&mut self, wanted: Gathering) -> usize {
        let is_same = |known: &&Gathering| Gathering { copy: wanted.copy, ..**known } == wanted;
        if let Some(known) = self.out.input_gatherings.iter().find(is_same) {
            return known.copy;
        }
        let copy = self.allocate(wanted.len);
        self.out.input_gatherings.push(Gathering { copy, ..wanted });
        copy
    }

    fn is_large(&self, group: usize) -> bool {
        let (lanes, template) = (self.groups.members(group).len(), self.groups.templates[group]);
        lanes >= 256 || lanes >= 32 && lanes * self.templates[template as usize].len() >= 8192
    }

    fn assign_places(&mut self, template: &Template, starts: &[Id], [results, terms]: [usize; 2]) {
        let pitch = pitch(starts.len());
        for (lane, &start) in starts.iter().enumerate() {
            for (column, &at) in template.results.iter().enumerate() {
                self.places[(start + at) as usize] = (results + column * pitch + lane) as u32;
            }
            for (column, &at) in template.terms.iter().enumerate() {
                let (id, place) = (start + at, (terms + column * pitch + lane) as u32);
                let sum = self.trace.instructions[id as usize].sum();
                *if self.sums[sum].result() == id {
                    &mut self.last_terms[sum]
                } else {
                    &mut self.places[id as usize]
                } = place;
            }
        }
    }

    fn make_steps(&mut self) -> Option<()> {
        let (groups, templates) = (self.groups, self.templates.clone());
        let runs =
            |group: &usize| templates.get(groups.templates[*group] as usize).is_none_or(|it| !it.is_dead());
        let mut pools: Vec<Pool> = templates.iter().map(|_| Pool::default()).collect();
        for group in (0..groups.templates.len()).filter(runs) {
            if let Some(pool) =
                pools.get_mut(groups.templates[group] as usize).filter(|_| !self.is_large(group))
            {
                pool.groups.push(pool.starts.len());
                pool.starts.extend(groups.members(group));
            }
        }
        for (pool, template) in pools.iter_mut().zip(&templates) {
            pool.results = self.allocate(template.results.len() * pitch(pool.starts.len()));
        }
        self.out.spent = self.out.parameters..self.out.arena;
        for (pool, template) in pools.iter_mut().zip(&templates) {
            pool.terms = self.allocate(template.terms.len() * pitch(pool.starts.len()));
            self.assign_places(template, &pool.starts, [pool.results, pool.terms]);
        }
        // Each piece of work with its group. That of a small group waits until all places are known.
        let mut works: Vec<(usize, Option<Work>)> = Vec::new();
        for group in (0..groups.templates.len()).filter(runs) {
            if groups.templates[group] == SUMS {
                let last = |&sum: &Id| self.addition(sum as usize, self.sums[sum as usize].terms.len(), true);
                works.push((group, Some(Work::Sums(groups.members(group).iter().map(last).collect()))));
            } else if self.is_large(group) {
                let [before, rows] = self.large_loop(group)?;
                works.extend(before.into_iter().chain(rows).map(|work| (group, Some(work))));
            } else {
                works.push((group, None));
            }
        }
        let mut turns = Vec::new();
        for (template, Pool { starts, groups, results, terms }) in (0..).zip(&pools) {
            let (results, terms, pitch) = (*results, *terms, pitch(starts.len()));
            let lanes =
                Lanes { template, starts, groups, is_large: false, results, terms, pitch, running_sum: None };
            let rows = if starts.is_empty() { Vec::new() } else { self.make_loop(&lanes)? };
            turns.push((self.out.loops.len().wrapping_sub(1), rows.into_iter()));
        }
        let works = works.into_iter().map(|(group, work)| {
            let next_turn = || {
                let (index, rows) = &mut turns[groups.templates[group] as usize];
                Work::Rows(*index, rows.next().expect("rows for each group"))
            };
            (group, work.unwrap_or_else(next_turn))
        });
        self.out.steps = coalesced(timing::timed(&self.out, groups, works.collect()));
        self.out.has_linear_guards = timing::has_linear_guards(&self.out);
        Some(())
    }

    /// The terms that must be added before its running sum, if any, and its rows.
    fn large_loop(&mut self, group: usize) -> Option<[Option<Work>; 2]> {
        let (index, starts) = (self.groups.templates[group], self.groups.members(group));
        let (template, pitch) = (self.templates[index as usize].clone(), pitch(starts.len()));
        let (results, terms) =
            (self.allocate(template.results.len() * pitch), self.allocate(template.terms.len() * pitch));
        self.assign_places(&template, starts, [results, terms]);
        let running = template
            .terms
            .iter()
            .enumerate()
            .find_map(|(term, &at)| Some((term, self.run_of_terms(group, at)?)));
        let before = running.map(|(_, (sum, first))| {
            let addition = self.addition(sum, first, false);
            self.added[sum] += starts.len();
            Work::Sums(vec![addition])
        });
        let running_sum = running.map(|(term, (sum, _))| (term, self.out.parameters + sum));
        let lanes = Lanes {
            template: index,
            starts,
            groups: &[0],
            is_large: true,
            results,
            terms,
            pitch,
            running_sum,
        };
        let rows = self.make_loop(&lanes)?.pop()?;
        Some([before, Some(Work::Rows(self.out.loops.len() - 1, rows))])
    }

    /// A sum and a position in it, if the terms at `at` follow each other there and all before them are known.
    fn run_of_terms(&self, group: usize, at: u32) -> Option<(usize, usize)> {
        let starts = self.groups.members(group);
        let index = self.trace.instructions[(starts[0] + at) as usize].sum();
        let Sum { start, terms } = &self.sums[index];
        let first = terms.binary_search(&(starts[0] + at)).ok()?;
        let is_run = terms
            .get(first..first + starts.len())?
            .iter()
            .zip(starts)
            .all(|(&term, &start)| term == start + at);
        let is_known =
            |&id: &Id| self.groups.ready_after.get(id as usize).is_none_or(|&after| after as usize <= group);
        (is_run && terms.get(self.added[index]..first)?.iter().chain([start]).all(is_known))
            .then_some((index, first))
    }

    /// Adds the terms of a sum up to `end`.
    fn addition(&mut self, index: usize, end: usize, is_last: bool) -> Addition {
        let (sum, added) = (&self.sums[index], std::mem::replace(&mut self.added[index], end));
        let (place, start) = ((self.out.parameters + index) as u32, self.in_arena(self.place(sum.start)));
        let of_term = |&term: &Id| {
            if term == sum.result() { self.last_terms[index] } else { self.places[term as usize] }
        };
        let listed: Vec<u32> = sum.terms[added..end].iter().map(of_term).collect();
        let runs = || {
            listed.chunk_by(|a, b| a + 1 == *b).map(|run| -> Range<u32> { run[0]..run[0] + run.len() as u32 })
        };
        let terms = if runs().count() * 16 <= listed.len() {
            Terms::Runs(runs().collect())
        } else {
            Terms::Listed(listed)
        };
        Addition {
            sum: place,
            from: if added == 0 { start } else { place },
            terms,
            start: is_last.then_some(start),
        }
    }
}

/// Makes one step of the consecutive turns of a loop, which is how a recurrence becomes a real loop.
fn coalesced(mut steps: Vec<Step>) -> Vec<Step> {
    steps.dedup_by(|next, kept| match (&mut kept.work, &next.work) {
        (Work::Rows(a, rows), Work::Rows(b, more)) if a == b && kept.timing == next.timing => {
            rows.end = more.end;
            true
        }
        _ => false,
    });
    steps.shrink_to_fit();
    steps
}
