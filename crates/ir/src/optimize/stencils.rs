//! Lets each cell gather the terms that neighbouring trips would add to it, as in the reverse of a stencil.
//!
//! Additions to overlapping vectors wait for each other. So one addition of a trip stays, its *base*, and takes in
//! the terms of the others that meet its cell, by computing them again. Those that meet no such cell get short loops.

use std::rc::Rc;
use std::sync::Arc;

use dualtape_core::table::Binary;
use rustc_hash::FxHashMap;

use crate::graph::Id;
use crate::program::{
    Access, Body, BufferId, Draft, Effect, Index, Lists, Loop, PerBody, Program, Statement, Trimmed, Waves,
    Write,
};
use crate::tuning::Tuning;

/// The most that a term may take to compute again, with its loads.
const MOST_CYCLES: usize = 20;
/// At most one trip in so many may be left over, or break the order of its neighbours.
const SELDOM: usize = 6;
const NO_TRIP: u32 = u32::MAX;

/// How the cells of one addition meet those of a base.
struct Meeting {
    /// For each trip, the one whose term goes to its cell, or else itself.
    sources: Vec<u32>,
    /// The constants that are 1 where there is one, unless there always is.
    mask: Option<BufferId>,
    /// The trips whose terms meet no cell.
    left_over: Vec<u32>,
}

impl Meeting {
    fn of(base: &Access, other: &Access, trips: usize, program: &mut Program) -> Option<Self> {
        let cells = Some(base.cells(trips as u32)).filter(|cells| cells.len() <= 4 * trips)?;
        let mut owners = vec![NO_TRIP; cells.len()];
        (0..trips).for_each(|trip| owners[base.at(trip) - cells.start] = trip as u32);
        let mut sources = vec![NO_TRIP; trips];
        let mut left_over = Vec::new();
        for trip in 0..trips {
            let owner = owners.get(other.at(trip).wrapping_sub(cells.start));
            match owner.and_then(|&owner| sources.get_mut(owner as usize)) {
                Some(source) if *source == NO_TRIP => *source = trip as u32,
                _ => left_over.push(trip as u32),
            }
        }
        let mask: Arc<[f64]> = sources.iter().map(|&source| f64::from(source != NO_TRIP)).collect();
        sources
            .iter_mut()
            .zip(0..)
            .filter(|(source, _)| **source == NO_TRIP)
            .for_each(|(source, own)| *source = own);
        let breaks = sources.array_windows().filter(|&&[before, source]| source != before + 1).count();
        (SELDOM * breaks.max(left_over.len()) <= trips).then_some(())?;
        Some(Self { sources, mask: (!left_over.is_empty()).then(|| program.add_constants(mask)), left_over })
    }
}

/// An addition that a base takes in.
struct Gathered {
    write: usize,
    base: usize,
    meeting: Rc<Meeting>,
    term: Rc<Term>,
}

/// One result of a body by itself.
struct Term {
    body: Arc<Body>,
    reads: Vec<usize>,
}

/// What a gathering body depends on besides the old one: for each term its write, its base, and what its reads and then
/// its mask have become.
type Shape = Vec<(usize, usize, Vec<usize>)>;

#[derive(Default)]
struct Gatherer {
    lists: Lists,
    /// By the two indices, how far the second starts from the first, and the trips.
    meetings: FxHashMap<(Index, Index, u32, u32), Option<Rc<Meeting>>>,
    /// What an index gives for the list of trips at an address: its first offset, and the index from there.
    selections: FxHashMap<(Index, usize), (isize, Index)>,
    terms: PerBody<usize, Rc<Term>>,
    bodies: PerBody<Shape, (Arc<Body>, Vec<usize>)>,
}

/// Those of so many writes that no base takes in.
fn remaining(writes: usize, gathered: &[Gathered]) -> impl Iterator<Item = usize> {
    (0..writes).filter(|&write| gathered.iter().all(|it| it.write != write))
}

fn gathering_body(body: &Body, gathered: &[Gathered], shape: &Shape) -> (Arc<Body>, Vec<usize>) {
    let draft = Draft::extending(body);
    let (mut results, mut exact) = (body.results.clone(), body.exact.clone());
    for (Gathered { term, .. }, (_, base, reads)) in gathered.iter().zip(shape) {
        let names = draft.import(&term.body, |id, _| Some(draft.read(reads[term.body.read_at(id)?])));
        exact.extend(term.body.exact.iter().map(|&id| names[id as usize]));
        let masked = |term: Id, &mask: &usize| draft.binary(Binary::StrongMul, draft.read(mask), term);
        let term = reads[term.reads.len()..].iter().fold(names[term.body.results[0] as usize], masked);
        results[*base] = draft.binary(Binary::Add, results[*base], term);
    }
    let results = Vec::from_iter(remaining(results.len(), gathered).map(|write| results[write]));
    let Trimmed { body, reads } = draft.finish(Vec::new(), exact).trimmed(&results, body.checks());
    (Arc::new(body), reads)
}

impl Gatherer {
    /// The cells that an access has in some trips.
    fn select(&mut self, access: &Access, trips: &[u32]) -> Access {
        let (first, index) =
            self.selections.entry((access.index.clone(), trips.as_ptr().addr())).or_insert_with(|| {
                let cells = Vec::from_iter(trips.iter().map(|&trip| access.at(trip as usize) as u32));
                (access.index.at(trips[0] as usize), self.lists.index(&cells))
            });
        Access {
            buffer: access.buffer,
            start: access.start.wrapping_add_signed(*first as i32),
            index: index.clone(),
        }
    }

    fn term(&mut self, looped: &Loop, write: usize) -> Rc<Term> {
        let term = self.terms.get(&looped.body, write, |_| {
            let Trimmed { body, reads } = looped.body.trimmed(&[looped.body.results[write]], []);
            Rc::new(Term { body: Arc::new(body), reads })
        });
        term.clone()
    }

    fn gathered(
        &mut self,
        looped: &Loop,
        write: usize,
        base: usize,
        program: &mut Program,
    ) -> Option<Gathered> {
        let term = self.term(looped, write);
        let loads = term.reads.iter().filter(|&&read| !looped.reads[read].is_uniform()).count();
        let is_cheap = term.body.graph.cycles() + 2 * loads <= MOST_CYCLES && !term.body.graph.has_tables();
        is_cheap.then_some(())?;
        let [own, other] = [base, write].map(|write| &looped.writes[write].access);
        let key = (own.index.clone(), other.index.clone(), other.start.wrapping_sub(own.start), looped.trips);
        let meeting = self.meetings.entry(key);
        let meeting =
            meeting.or_insert_with(|| Meeting::of(own, other, looped.trips as usize, program).map(Rc::new));
        Some(Gathered { write, base, meeting: meeting.clone()?, term })
    }

    /// The additions of a loop that can join another.
    fn choose(&mut self, looped: &Loop, program: &mut Program) -> Vec<Gathered> {
        let access = |write: usize| &looped.writes[write].access;
        let is_derivative = looped.body.behind(looped.body.exact.iter().copied()).into_iter().map(|it| !it);
        let is_derivative = Vec::from_iter(is_derivative);
        let is_in_runs = |&write: &usize| {
            looped.writes[write].effect == Effect::Add
                && is_derivative[looped.body.results[write] as usize]
                && (access(write).index == Index::CONSECUTIVE || access(write).index.has_long_runs())
        };
        let mut writes = Vec::from_iter((0..looped.writes.len()).filter(is_in_runs));
        // Any one trip may be at an edge.
        let shift = |write: usize| {
            let trips = [3, 5, 7, 11, 13].map(|share| share * looped.trips as usize / 17);
            let mut shifts = trips.map(|trip| access(write).at(trip) as isize - trip as isize);
            *shifts.select_nth_unstable(2).1
        };
        writes.sort_by_key(|&write| (access(write).buffer, shift(write)));
        let are_near = |&a: &usize, &b: &usize| {
            access(a).buffer == access(b).buffer
                && SELDOM * shift(a).abs_diff(shift(b)) < looped.trips as usize
        };
        let mut gathered = Vec::new();
        for near in writes.chunk_by(are_near).filter(|near| near.len() > 1) {
            // The costliest term is not computed again, and the one in the middle leaves the fewest over.
            let merit = |&at: &usize| {
                let cycles = self.term(looped, near[at]).body.graph.cycles();
                (access(near[at]).index == Index::CONSECUTIVE, cycles, at.min(near.len() - 1 - at))
            };
            let base = near[(0..near.len()).max_by_key(merit).expect("there are several")];
            let others = near.iter().filter(|&&write| write != base);
            gathered.extend(others.filter_map(|&write| self.gathered(looped, write, base, program)));
        }
        gathered
    }

    /// The loop that gathers, and then those of the terms that are left over.
    fn rewrite(&mut self, looped: &Loop, gathered: &[Gathered]) -> Vec<Loop> {
        let mut reads = looped.reads.clone();
        let mut shape = Shape::new();
        let mut loops = Vec::new();
        for Gathered { write, base, meeting, term } in gathered {
            let mut shifted = Vec::from_iter(
                term.reads.iter().map(|&read| self.select(&looped.reads[read], &meeting.sources)),
            );
            shifted.extend(meeting.mask.map(|mask| Access::consecutive(mask, 0)));
            let position = |access: Access| {
                reads.iter().position(|known| *known == access).unwrap_or_else(|| {
                    reads.push(access);
                    reads.len() - 1
                })
            };
            shape.push((*write, *base, shifted.into_iter().map(position).collect()));
            if let trips @ [_, ..] = &meeting.left_over[..] {
                let reads = term.reads.iter().map(|&read| self.select(&looped.reads[read], trips)).collect();
                let write = Write::add(self.select(&looped.writes[*write].access, trips));
                loops.push(Loop::parallel(trips.len(), term.body.clone(), reads, vec![write]));
            }
        }
        let (body, kept) =
            self.bodies.get(&looped.body, shape, |shape| gathering_body(&looped.body, gathered, shape));
        let writes =
            remaining(looped.writes.len(), gathered).map(|write| looped.writes[write].clone()).collect();
        loops.insert(
            0,
            looped.with(body.clone(), kept.iter().map(|&read| reads[read].clone()).collect(), writes),
        );
        loops
    }
}

fn is_candidate(looped: &Loop) -> bool {
    /// A longer body does not wait for its additions.
    const MOST_OPERATIONS: usize = 400;
    looped.waves == Waves::One
        && looped.trips as usize >= Tuning::current().gathering_trips
        && looped.writes.iter().filter(|write| write.effect == Effect::Add).count() > 1
        && looped.body.graph.ops.len() <= MOST_OPERATIONS
}

/// Says whether any loop changed.
pub fn gather_stencils(program: &mut Program) -> bool {
    let mut gatherer = Gatherer::default();
    let mut has_changed = false;
    for statement in std::mem::take(&mut program.statements) {
        program.statements.push(statement.clone());
        let Statement::Trips(id, _) = statement else { continue };
        let Some(looped) = is_candidate(program.looped(id)).then(|| program.looped(id).clone()) else {
            continue;
        };
        let gathered = gatherer.choose(&looped, program);
        if !gathered.is_empty() {
            let mut loops = gatherer.rewrite(&looped, &gathered);
            program.loops[id as usize] = loops.remove(0);
            loops.into_iter().for_each(|left_over| program.push(left_over));
            has_changed = true;
        }
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use crate::program::parse;
    use crate::tuning::Tuning;

    #[test]
    fn each_cell_gets_one_addition_and_the_edges_their_own() {
        Tuning::EAGER.install();
        let mut program = parse(
            "input b0[20]
             output b1[22]
             loop 0: 20 trips
               %0 = b0[0+1t]
               %1 = Neg %0
               %2 = Mul %0 %0
               b1[0+1t] += %1
               b1[1+1t] += %2
               b1[2+1t] += %0
             run 0 0..20",
        );
        assert!(super::gather_stencils(&mut program));
        let shapes = Vec::from_iter(program.loops.iter().map(|it| (it.trips, it.writes.len())));
        assert_eq!(shapes, [(20, 1), (1, 1), (1, 1)], "{program}");
        let x = Vec::from_iter((1..=20).map(f64::from));
        let at = |cell: usize| x.get(cell).copied().unwrap_or(0.0);
        let due =
            (0..22_usize).map(|cell| at(cell.wrapping_sub(1)).powi(2) - at(cell) + at(cell.wrapping_sub(2)));
        assert_eq!(crate::run::evaluate(&program, &[&x]), [Vec::from_iter(due)]);
    }
}
