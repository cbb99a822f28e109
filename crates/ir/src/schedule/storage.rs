//! Where each buffer lies, and when it is cleared.
//!
//! A buffer takes the place of the one of its size that died last. So the adjoints of a time step are still in the
//! cache from the step before.

use std::ops::{Add, Range};

use dualtape_core::Error;
use rustc_hash::FxHashMap;

use super::{Aligned, Span};
use crate::graph::Width;
use crate::program::{BufferId, Effect, Port, Program, Role, Statement, padded};

/// So many entries of either width are whole cache lines.
const LINE: usize = 16;

/// The memory of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Area {
    /// The caller's buffer at a position.
    Input(u16),
    Output(u16),
    /// All the work buffers, and the terms of ordered sums.
    Arena,
    Constants,
    /// An entry of [`Schedule::data`](super::Schedule::data).
    Data(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) area: Area,
    pub(crate) entry: usize,
}

impl Add<usize> for Address {
    type Output = Self;

    #[inline]
    fn add(self, entries: usize) -> Self {
        Self { entry: self.entry + entries, ..self }
    }
}

pub(super) struct Storage<'a> {
    program: &'a Program,
    addresses: Vec<Address>,
    arena: usize,
    /// For each buffer that must start at zero, the cells that the steps so far have cleared.
    cleared: Vec<Option<Range<usize>>>,
    /// How many cells of each buffer are set.
    set: Vec<usize>,
    /// For each stack of flags, [where its searches end](super::Stack::ends).
    ends: FxHashMap<BufferId, Address>,
}

/// The first and the last statement that reach each buffer.
fn lifetimes(program: &Program) -> Vec<Option<[usize; 2]>> {
    let cover = |known: &mut Option<[usize; 2]>, [first, last]: [usize; 2]| {
        *known = Some(known.map_or([first, last], |[from, to]| [from.min(first), to.max(last)]));
    };
    let mut of_loops = vec![None; program.loops.len()];
    let mut lifetimes = vec![None; program.buffers.len()];
    for (position, statement) in program.statements.iter().enumerate() {
        match statement {
            Statement::Trips(id, _) => cover(&mut of_loops[*id as usize], [position; 2]),
            Statement::Kernel(_) | Statement::Region(_) => {
                let views = statement.views_read().into_iter().chain(statement.views_written());
                views.for_each(|view| cover(&mut lifetimes[view.buffer as usize], [position; 2]));
            }
        }
    }
    for (looped, lifetime) in
        program.loops.iter().zip(of_loops).filter_map(|(it, lifetime)| Some((it, lifetime?)))
    {
        looped.accesses().for_each(|access| cover(&mut lifetimes[access.buffer as usize], lifetime));
    }
    lifetimes
}

impl<'a> Storage<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let count = program.buffers.len();
        let addresses = vec![Address { area: Area::Constants, entry: 0 }; count];
        let mut storage = Self {
            program,
            addresses,
            arena: 0,
            cleared: vec![None; count],
            set: vec![0; count],
            ends: FxHashMap::default(),
        };
        let data =
            (0..count as BufferId).filter(|&id| matches!(program.buffer(id).role, Role::Data(_))).collect();
        let areas = [
            (&program.inputs, Area::Input as fn(u16) -> Area),
            (&program.outputs, Area::Output),
            (&data, Area::Data),
        ];
        for (buffers, area) in areas {
            (0..)
                .zip(buffers)
                .for_each(|(position, &id)| storage.addresses[id as usize].area = area(position));
        }
        storage.place_work();
        for (flags, trips) in program.loops.iter().filter_map(|it| Some((it.flags()?.buffer, it.trips))) {
            if !storage.ends.contains_key(&flags) {
                let ends = storage.reserve(trips as usize);
                storage.ends.insert(flags, ends);
            }
        }
        let mut is_written = vec![false; count];
        for statement in program.distinct_statements() {
            program.buffers_written(statement).for_each(|buffer| is_written[buffer as usize] = true);
            match statement {
                Statement::Kernel(call) => storage.set[call.output.buffer as usize] += call.output.len,
                Statement::Trips(id, _) => storage.count_writes(*id),
                Statement::Region(region) => region.outputs.iter().for_each(|port| storage.count_port(port)),
            }
        }
        for id in (0..count).filter(|&id| !is_written[id] && program.buffers[id].role == Role::Work) {
            storage.cleared[id] = Some(0..0);
        }
        storage
    }

    fn count_writes(&mut self, id: u32) {
        let looped = self.program.looped(id);
        for write in &looped.writes {
            match write.effect {
                Effect::Set => self.set[write.access.buffer as usize] += looped.trips as usize,
                Effect::Add => self.cleared[write.access.buffer as usize] = Some(0..0),
                Effect::AddInOrder(_) => {}
            }
        }
    }

    fn count_port(&mut self, port: &Port) {
        match port.adds {
            true => self.cleared[port.view.buffer as usize] = Some(0..0),
            false => self.set[port.view.buffer as usize] += port.view.len,
        }
    }

    fn place_work(&mut self) {
        // At one statement, buffers are born before others die.
        let mut events: Vec<(usize, bool, usize)> = Vec::new();
        for (id, lifetime) in lifetimes(self.program).into_iter().enumerate() {
            if let (Some([first, last]), Role::Work) = (lifetime, &self.program.buffers[id].role) {
                events.extend([(first, false, id), (last, true, id)]);
            }
        }
        events.sort_unstable();
        // One thread writes a running sum in every row, so no other may read from its cache line.
        let mut least_len = vec![0; self.program.buffers.len()];
        for write in self.program.loops.iter().flat_map(|looped| &looped.writes) {
            if let Effect::AddInOrder(_) = write.effect {
                least_len[write.access.buffer as usize] = LINE;
            }
        }
        let mut free: FxHashMap<usize, Vec<Address>> = FxHashMap::default();
        for (_, dies, id) in events {
            let len = self.program.buffers[id].len.max(least_len[id]);
            let places = free.entry(padded(len)).or_default();
            if dies {
                places.push(self.addresses[id]);
            } else {
                self.addresses[id] = places.pop().unwrap_or_else(|| self.reserve(len));
            }
        }
    }

    /// Entries of the arena that nothing else has.
    pub(super) fn reserve(&mut self, len: usize) -> Address {
        let entry = if len < LINE { self.arena } else { self.arena.next_multiple_of(LINE) };
        self.arena = entry + padded(len);
        Address { area: Area::Arena, entry }
    }

    pub(super) fn arena(&self) -> usize {
        self.arena
    }

    pub(super) fn ends(&self, flags: BufferId) -> Address {
        self.ends[&flags]
    }

    /// That of a buffer that is no constant.
    pub(super) fn address(&self, buffer: BufferId) -> Address {
        self.addresses[buffer as usize]
    }

    /// The outputs that are set in some cells only, which count as cleared from now on. One that is only added to is
    /// cleared as a work buffer is, unless it is at a position of `added_to`, where the caller's numbers stay.
    pub(super) fn unwritten_outputs(&mut self, added_to: &[usize]) -> Vec<Span> {
        let mut spans = Vec::new();
        for (position, &id) in self.program.outputs.iter().enumerate() {
            let len = self.program.buffer(id).len;
            let set = self.set[id as usize];
            let is_kept = added_to.contains(&position);
            assert!(set == 0 || !is_kept, "a running total is only added to");
            let is_sum = set == 0 && !is_kept && self.cleared[id as usize].is_some();
            self.cleared[id as usize] = is_sum.then_some(0..0);
            spans.extend((set < len && !is_kept && !is_sum).then(|| Span { first: self.address(id), len }));
        }
        spans
    }

    /// Lets some cells count as cleared, if no others of their buffer have been. Says whether they do.
    pub(super) fn skip_clearing(&mut self, buffer: BufferId, cells: Range<usize>) -> bool {
        let untouched = self.cleared[buffer as usize].as_mut().filter(|cleared| Range::is_empty(cleared));
        untouched.map(|cleared| *cleared = cells).is_some()
    }

    /// What must be cleared before a statement reaches some cells. Doing so late leaves them in the cache.
    pub(super) fn clearings(
        &mut self,
        buffer: BufferId,
        cells: Range<usize>,
    ) -> impl Iterator<Item = Span> + use<> {
        /// A buffer up to this long is cleared in one step.
        const SHORT: usize = 1024;
        let first = self.address(buffer);
        let len = self.program.buffer(buffer).len;
        let cells = if len <= SHORT { 0..len } else { cells };
        let gaps = self.cleared[buffer as usize].as_mut().map(|cleared| {
            let before = if Range::is_empty(cleared) { cells.start..cells.start } else { cleared.clone() };
            *cleared = before.start.min(cells.start)..before.end.max(cells.end);
            [cleared.start..before.start, before.end..cleared.end]
        });
        let gaps = gaps.into_iter().flatten().filter(|gap| !gap.is_empty());
        gaps.map(move |gap| Span { first: first + gap.start, len: gap.len() })
    }
}

/// The area of constants, as it is being filled.
#[derive(Default)]
pub(super) struct Constants {
    entries: Vec<f64>,
    whole: FxHashMap<BufferId, Address>,
}

impl Constants {
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn entries(&self) -> &[f64] {
        &self.entries
    }

    /// Room for more of them.
    pub(super) fn reserve(&mut self, len: usize) -> (Address, &mut [f64]) {
        let entry = if len < LINE { self.len() } else { self.len().next_multiple_of(LINE) };
        self.entries.resize(entry + len, 0.0);
        (Address { area: Area::Constants, entry }, &mut self.entries[entry..])
    }

    /// Where a buffer lies in its own order.
    pub(super) fn whole(&mut self, buffer: BufferId, values: &[f64]) -> Address {
        if let Some(&known) = self.whole.get(&buffer) {
            return known;
        }
        let (address, entries) = self.reserve(values.len());
        entries.copy_from_slice(values);
        *self.whole.entry(buffer).or_insert(address)
    }

    pub(super) fn finish(self, width: Width) -> Result<Aligned<f64>, Error> {
        let mut memory = Aligned::zeros((self.len() * width.bytes()).div_ceil(size_of::<f64>()))?;
        match width {
            Width::Double => memory.copy_from_slice(&self.entries),
            Width::Single => {
                let singles: &mut [f32] = bytemuck::cast_slice_mut(&mut memory);
                singles.iter_mut().zip(self.entries).for_each(|(single, entry)| *single = entry as f32);
            }
        }
        Ok(memory)
    }
}
