//! Puts pieces of one template that need nothing of each other in a group, and the groups in an order.
//!
//! A piece joins the earliest group of its template that comes after all that it reads. Unlike levels counted
//! from the inputs, this keeps a time step together when a few of its cells take a detour.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::sums::{Sum, completed};
use super::{Flow, Template};
use crate::graph::Id;
use crate::trace::{Callee, Instruction, TracedCall};

/// The template of a group of long sums.
pub(crate) const SUMS: u32 = u32::MAX;
/// That of a group of calls.
pub(crate) const CALL: u32 = u32::MAX - 1;

#[derive(Default)]
pub(crate) struct Groups {
    /// The template of each group, in the order in which they run.
    pub(crate) templates: Vec<u32>,
    /// The start of each piece, or the index of each sum or call, one group after the other.
    members: Vec<Id>,
    /// Where the members of each group end.
    ends: Vec<u32>,
    /// For each instruction, how many groups must have run before its value is there.
    pub(crate) ready_after: Vec<u32>,
    of_pieces: Vec<u32>,
}

impl Groups {
    fn span(&self, group: usize) -> Range<usize> {
        group.checked_sub(1).map_or(0, |before| self.ends[before]) as usize..self.ends[group] as usize
    }

    pub(crate) fn members(&self, group: usize) -> &[Id] {
        &self.members[self.span(group)]
    }

    pub(super) fn width_of_piece(&self, piece: usize) -> usize {
        self.span(self.of_pieces[piece] as usize).len()
    }
}

/// What calls must agree in to run side by side.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Table { operands: usize, entries: usize },
    Repeat { body: usize, trips: Option<usize>, parts: Vec<usize>, data: Option<usize>, tables: Vec<Id> },
}

impl Kind {
    pub(crate) fn of(call: &TracedCall) -> Option<Self> {
        match &call.callee {
            Callee::Table => Some(Self::Table { operands: call.operands.len(), entries: call.results.len() }),
            Callee::Repeat(it) if !it.is_summed => Some(Self::Repeat {
                body: it.body.address(),
                trips: it.trips,
                parts: it.parts.clone(),
                data: it.data.as_ref().map(|data| data.bytes().as_ptr().addr()),
                tables: it.body.tables.iter().map(|&(at, _)| call.operands[it.state() + at]).collect(),
            }),
            Callee::Repeat(_) | Callee::Program(_) | Callee::Constants(_) => None,
        }
    }
}

struct Piece<'a> {
    template: &'a Template,
    kind: u32,
    start: usize,
    instructions: &'a [Instruction],
}

impl Piece<'_> {
    /// The sums that it adds the last terms to, each with its number.
    #[inline(always)]
    fn completed<'s>(&self, sums: &'s [Sum]) -> impl Iterator<Item = (&'s Sum, usize)> {
        self.template.terms.iter().filter_map(move |&at| {
            let term = &self.instructions[at as usize];
            Some((completed(sums, term, self.start + at as usize)?, term.sum()))
        })
    }

    /// The number of a sum, if all that comes of the piece is one term of that.
    fn only_feeds(&self, flow: &Flow) -> Option<usize> {
        let &[term] = &self.template.terms[..] else { return None };
        let end = self.start + self.instructions.len();
        let is_closed = (0..)
            .zip(&flow.last_uses[self.start..end])
            .all(|(at, &last)| at == term || (last as usize) < end);
        (is_closed && self.template.guards().next().is_none()).then(|| self.instructions[term as usize].sum())
    }
}

struct Gatherer {
    groups: Groups,
    /// The groups of each template, then those of the sums, and then those of each kind of call.
    by_template: Vec<Vec<u32>>,
    /// The position among those of each kind.
    kinds: FxHashMap<Kind, usize>,
    /// The largest `ready_after` that the piece at hand reads.
    earliest: u32,
}

impl Gatherer {
    #[inline(always)]
    fn read(&mut self, operand: Id) {
        let source = self.groups.ready_after.get(operand as usize).copied().unwrap_or(0);
        self.earliest = self.earliest.max(source);
    }

    #[inline(always)]
    fn read_for(&mut self, piece: &Piece<'_>) {
        for &(at, side) in &piece.template.slots {
            self.read(piece.instructions[at as usize].operands[usize::from(side)]);
        }
    }

    #[inline(always)]
    fn place_piece(&mut self, piece: &Piece<'_>) -> u32 {
        let group = self.place(piece.kind as usize, piece.kind);
        self.groups.ready_after[piece.start..][..piece.instructions.len()].fill(group + 1);
        group
    }

    /// Places what has just been read for.
    #[inline(always)]
    fn place(&mut self, list: usize, template: u32) -> u32 {
        let earliest = std::mem::take(&mut self.earliest);
        let candidates = &mut self.by_template[list];
        let group = match candidates[..] {
            [.., before, last] if before < earliest && earliest <= last => last,
            [.., last] if earliest <= last => {
                candidates[candidates.partition_point(|&group| group < earliest)]
            }
            _ => {
                candidates.push(self.groups.templates.len() as u32);
                self.open(template)
            }
        };
        self.join(group)
    }

    fn open(&mut self, template: u32) -> u32 {
        self.groups.templates.push(template);
        self.groups.ends.push(0);
        self.groups.templates.len() as u32 - 1
    }

    /// A kernel comes after all that was traced before it, since guards there may protect it.
    fn place_call(&mut self, call: &TracedCall) -> u32 {
        let group = match Kind::of(call) {
            Some(kind) => {
                call.operands.iter().for_each(|&operand| self.read(operand));
                let list = *self.kinds.entry(kind).or_insert(self.by_template.len());
                self.by_template.resize(self.by_template.len().max(list + 1), Vec::new());
                self.place(list, CALL)
            }
            None => {
                let group = self.open(CALL);
                self.join(group)
            }
        };
        if !matches!(call.callee, Callee::Constants(_)) {
            self.groups.ready_after[call.results.start as usize..call.results.end as usize].fill(group + 1);
        }
        group
    }

    #[inline(always)]
    fn join(&mut self, group: u32) -> u32 {
        self.groups.ends[group as usize] += 1;
        group
    }
}

pub(super) fn gather(
    flow: &Flow,
    starts: &[Id],
    kinds: &[u32],
    templates: &[Template],
    sums: &[Sum],
) -> Groups {
    let groups = Groups { ready_after: vec![0; flow.instructions.len()], ..Groups::default() };
    let by_template = vec![Vec::new(); templates.len() + 1];
    let mut gatherer = Gatherer { groups, by_template, kinds: FxHashMap::default(), earliest: 0 };
    let (mut of_pieces, mut of_sums) = (Vec::with_capacity(kinds.len()), Vec::with_capacity(sums.len()));
    let mut calls = flow.calls.iter().peekable();
    let mut of_calls = Vec::new();
    let mut postponed = vec![Vec::new(); if flow.stands_alone.is_empty() { 0 } else { sums.len() }];
    let piece_at = |index: usize| {
        let template = &templates[kinds[index] as usize];
        let start = starts[index] as usize;
        Piece {
            template,
            kind: kinds[index],
            start,
            instructions: &flow.instructions[start..][..template.len()],
        }
    };
    for index in 0..kinds.len() {
        let piece = piece_at(index);
        while let Some(call) = calls.next_if(|call| call.position as usize <= piece.start) {
            of_calls.push(gatherer.place_call(call));
        }
        // Terms that wait for their sum fill one group, and do not take turns with the steps that they read.
        if !postponed.is_empty()
            && let Some(sum) = piece.only_feeds(flow).filter(|_| piece.completed(sums).next().is_none())
        {
            postponed[sum].push(index);
            of_pieces.push(0);
            continue;
        }
        gatherer.read_for(&piece);
        of_pieces.push(gatherer.place_piece(&piece));
        for (sum, number) in piece.completed(sums) {
            let terms = postponed.get(number).map_or(&[][..], Vec::as_slice);
            terms.iter().for_each(|&term| gatherer.read_for(&piece_at(term)));
            let earliest = gatherer.earliest;
            for &term in terms {
                gatherer.earliest = earliest;
                of_pieces[term] = gatherer.place_piece(&piece_at(term));
            }
            sum.terms.iter().chain([&sum.start]).for_each(|&part| gatherer.read(part));
            of_sums.push(gatherer.place(templates.len(), SUMS));
            gatherer.groups.ready_after[sum.result() as usize] = of_sums[of_sums.len() - 1] + 1;
        }
    }
    of_calls.extend(calls.map(|call| gatherer.place_call(call)));
    let mut groups = gatherer.groups;
    // Each count becomes the place of its group's next member, and so in the end where the group ends.
    let total = groups.ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    groups.members = vec![0; total as usize];
    let others = of_sums.iter().zip(0..).chain(of_calls.iter().zip(0..));
    for (&group, member) in of_pieces.iter().zip(starts.iter().copied()).chain(others) {
        groups.members[groups.ends[group as usize] as usize] = member;
        groups.ends[group as usize] += 1;
    }
    Groups { of_pieces, ..groups }
}
