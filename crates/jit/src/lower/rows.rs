//! The loads, stores and alarms of a loop, and what runs before its first row and after its last.

use dualtape_ir::graph::{Buffer, Graph, Id, Negated, Op, Place, Test, Width, pair_sines};
use dualtape_ir::native::{Access, Effect, Fork, Path, Routine, STALE, Shortcut, Spread};
use rustc_hash::FxHashMap;

use super::{Low, Lowerer, Pool};
use crate::pairs::pairs;
use crate::slots::Slots;
use crate::target::{Arithmetic, COMPUTED, Format};

pub(crate) struct Rows {
    pub(crate) before: Vec<Low>,
    /// The usual row, and any other, which may have idle lanes or end a run.
    pub(crate) kinds: [Vec<Low>; 2],
    /// What stands for the usual row, if that forks.
    pub(crate) forked: Option<Forked>,
    pub(crate) after: Vec<Low>,
}

/// A part of a row that forks. Unless it ends the row, it has a mask and the parts for where that is zero and is not.
pub(crate) struct Forked {
    pub(crate) code: Vec<Low>,
    pub(crate) next: Option<(Access, Box<[Forked; 2]>)>,
}

impl Forked {
    fn of(fork: &Fork, slots: &Slots, lower: &mut dyn FnMut(&Graph) -> Vec<Low>) -> Self {
        let arms = fork.arms.each_ref().map(|arm| match arm {
            Path::Fork(fork) => Self::of(fork, slots, lower),
            Path::End(graph) => Self { code: lower(graph), next: None },
        });
        Self { code: lower(&fork.before), next: Some((slots.passed[fork.mask.index as usize], arms.into())) }
    }

    fn loads(&self, slot: Access) -> bool {
        loads(&self.code, slot) || self.next.iter().any(|(_, arms)| arms.iter().any(|arm| arm.loads(slot)))
    }
}

fn loads(code: &[Low], slot: Access) -> bool {
    code.iter().any(|low| matches!(*low, Low::Load(own) if own == slot))
}

pub(crate) fn lower_loop(routine: &Routine, slots: &Slots, format: Format, pool: &mut Pool) -> Rows {
    let mut lower = |graph: &Graph, is_special: bool| Row::new(routine, slots, Lowerer::new(format, pool)).lower(graph, is_special);
    let mut usual = lower(&routine.graph, false);
    take_shortcuts(&mut usual, &routine.shortcuts);
    let special = routine.walk.marker.map(|_| lower(&routine.graph, true));
    let forked = routine.fork.as_ref().map(|fork| Forked::of(fork, slots, &mut |graph| lower(graph, false)));
    let is_used = |&slot: &Access| loads(&usual, slot) || forked.iter().any(|it| it.loads(slot));
    let [stale, not_finite] = [slots.stale, slots.not_finite].map(|slot| Some(slot).filter(is_used));

    let mut before = Lowerer::new(format, pool);
    for slot in slots.runs.iter().map(|&(_, slot)| slot).chain(stale).chain(not_finite) {
        let zero = before.constant(0.0);
        before.push(Low::Store(slot, [zero]));
    }
    for &([load, _], slot) in &slots.carries {
        let first = before.push(Low::Load(routine.loads[load]));
        before.push(Low::Store(slot, [first]));
    }
    let before = before.out;

    let mut after = Lowerer::new(format, pool);
    // A task may end within a run.
    for &(store, slot) in &slots.runs {
        let lanes = after.push(Low::Load(slot));
        after.push(Low::AddLanes(routine.stores[store].0, [lanes]));
    }
    if let Some(slot) = stale {
        let fails = after.push(Low::Load(slot));
        after.push(Low::Alarm(STALE, [fails]));
    }
    if let Some(slot) = not_finite {
        let bits = after.push(Low::Load(slot));
        after.alarm_at_nan(bits);
    }
    Rows { before, kinds: [usual, special.unwrap_or_default()], forked, after: after.out }
}

fn take_shortcuts(row: &mut [Low], shortcuts: &[Shortcut]) {
    let usual: FxHashMap<Access, Access> = shortcuts.iter().map(|it| (it.general, it.usual)).collect();
    for low in row {
        if let Low::Load(access) | Low::Store(access, _) | Low::AddLanes(access, _) = low {
            *access = usual.get(access).copied().unwrap_or(*access);
        }
    }
}

struct Row<'a> {
    code: Lowerer<'a>,
    routine: &'a Routine,
    slots: &'a Slots,
    /// The mask of the lanes that count, in a row that may have idle ones.
    live: Option<Id>,
    /// The ordered terms that have been stored.
    turns: usize,
    /// What each slot holds by now. They are stored last, so that a load of one may be made late.
    kept: Vec<(Access, Id)>,
    load_pairs: FxHashMap<usize, [usize; 2]>,
    store_pairs: FxHashMap<usize, [usize; 2]>,
    /// The loads that came with their partners, and the terms that wait for theirs.
    loaded: FxHashMap<usize, Id>,
    waiting: FxHashMap<usize, Id>,
}

impl<'a> Row<'a> {
    fn new(routine: &'a Routine, slots: &'a Slots, code: Lowerer<'a>) -> Self {
        let graph = &routine.graph;
        let uses = graph.uses();
        let live = || graph.ids().filter(|&id| uses[id as usize] > 0);
        let loads = live().filter_map(|id| graph.read_at(id)).map(|load| (load, routine.loads[load]));
        let addition = |id: Id| match graph.op(id) {
            Op::Store(place, _) if let (access, Effect::Add) = routine.stores[place.index as usize] => {
                Some((place.index as usize, access))
            }
            _ => None,
        };
        let load_pairs = pairs(loads, code.format);
        let store_pairs = pairs(live().filter_map(addition), code.format);
        let (kept, loaded, waiting) = Default::default();
        Self { code, routine, slots, live: None, turns: 0, kept, load_pairs, store_pairs, loaded, waiting }
    }

    fn lower(mut self, graph: &Graph, is_special: bool) -> Vec<Low> {
        self.live = is_special.then(|| self.code.push(Low::LiveLanes));
        let paired = (!self.slots.cosines.is_empty()).then(|| pair_sines(graph.clone()));
        let graph = paired.as_ref().unwrap_or(graph);
        let (uses, mut names) = (graph.uses(), vec![Id::MAX; graph.ops.len()]);
        for id in graph.ids().filter(|&id| uses[id as usize] > 0) {
            let name = |id: Id| names[id as usize];
            names[id as usize] = match graph.op(id) {
                Op::Load(Place { buffer: Buffer::Passed, index }) => self.code.push(Low::Load(self.slots.passed[index as usize])),
                Op::Store(Place { buffer: Buffer::Passed, index }, value) => {
                    self.code.push(Low::Store(self.slots.passed[index as usize], [name(value)]))
                }
                Op::Load(place) => self.load(place.index as usize),
                Op::Store(place, put) if let Op::Put(term, index) = graph.op(put) => {
                    self.scatter(place.index as usize, name(term), name(index))
                }
                Op::Store(place, value) => self.store(place.index as usize, name(value), uses[value as usize] == 1),
                op => self.operation(op.map(name)),
            };
        }
        for &(slot, value) in &self.kept {
            self.code.push(Low::Store(slot, [value]));
        }
        self.code.out
    }

    fn operation(&mut self, op: Op) -> Id {
        match op {
            Op::Pick(table, index) => {
                let Low::Load(table) = self.code.out[table as usize] else { unreachable!("a table is loaded") };
                let (entries, index) = self.entries(table, index);
                self.code.push(Low::Pick(entries, [index]))
            }
            Op::Put(term, _) => term,
            Op::SinCos(angle, index) => self.code.sine(angle, self.slots.cosines[index as usize]),
            Op::Result(_, index) => self.code.push(Low::Load(self.slots.cosines[index as usize])),
            Op::Guard(test, answer, a, b) => {
                let fails = self.code.failures(test, answer, [a, b]);
                let fails = self.masked(fails);
                self.update(self.slots.stale, |before| Low::Arithmetic(Arithmetic::Or, [before, fails]))
            }
            Op::Watch(a) => {
                // Times zero, only an infinity or a NaN leaves a trace.
                let (watched, zero) = (self.masked(a), self.code.constant(0.0));
                self.update(self.slots.not_finite, |before| Low::MulAdd(Negated::Neither, [watched, zero, before]))
            }
            op => self.code.operation(op),
        }
    }

    fn update(&mut self, slot: Access, change: impl FnOnce(Id) -> Low) -> Id {
        let position = self.kept.iter().position(|&(own, _)| own == slot);
        let before = match position {
            Some(position) => self.kept.remove(position).1,
            None => self.code.push(Low::Load(slot)),
        };
        let all = self.code.push(change(before));
        self.kept.push((slot, all));
        all
    }

    fn masked(&mut self, value: Id) -> Id {
        self.live.map_or(value, |live| self.code.arithmetic(Arithmetic::And, value, live))
    }

    /// Two vectors of pairs from two of single numbers, or the other way round.
    fn transposed(&mut self, [a, b]: [Id; 2]) -> [Id; 2] {
        [Arithmetic::Firsts, Arithmetic::Seconds].map(|op| self.code.arithmetic(op, a, b))
    }

    fn load(&mut self, load: usize) -> Id {
        let Some(&pair) = self.load_pairs.get(&load) else {
            return self.code.push(Low::Load(self.slots.of_load(load).unwrap_or(self.routine.loads[load])));
        };
        if !self.loaded.contains_key(&load) {
            let halves = [0, 1].map(|first| self.code.push(Low::LoadPairs(self.routine.loads[pair[0]], first)));
            let both = self.transposed(halves);
            self.loaded.extend(pair.into_iter().zip(both));
        }
        self.loaded[&load]
    }

    fn store(&mut self, store: usize, value: Id, is_last_use: bool) -> Id {
        let (access, effect) = self.routine.stores[store];
        let mut stored = match effect {
            Effect::Set => value,
            Effect::Start => {
                let zero = self.code.constant(0.0);
                self.plus(value, zero, is_last_use)
            }
            Effect::Add if self.code.format.lanes > 1 && access.spread != Spread::Consecutive => {
                return self.add_lanes(store, value, is_last_use);
            }
            Effect::Add => {
                let (term, before) = (self.masked(value), self.code.push(Low::Load(access)));
                self.plus(term, before, is_last_use)
            }
            Effect::AddInOrder(turn) => return self.add_in_order(access, turn.into(), value),
        };
        for &(_, slot) in self.slots.carries.iter().filter(|([_, own], _)| *own == store) {
            // It may be the load of another slot, which must be made before that is stored.
            if let Low::Load(_) = self.code.out[stored as usize] {
                stored = self.code.arithmetic(Arithmetic::Or, stored, stored);
            }
            self.kept.push((slot, stored));
        }
        self.code.push(Low::Store(access, [stored]))
    }

    fn plus(&mut self, term: Id, before: Id, is_last_use: bool) -> Id {
        match self.code.out[term as usize] {
            Low::Arithmetic(Arithmetic::Mul, [a, b]) if is_last_use => {
                self.code.push(Low::MulAdd(Negated::Neither, [a, b, before]))
            }
            _ => self.code.arithmetic(Arithmetic::Add, term, before),
        }
    }

    /// An addition to entries that are not one vector.
    fn add_lanes(&mut self, store: usize, value: Id, is_last_use: bool) -> Id {
        let (access, _) = self.routine.stores[store];
        let term = self.masked(value);
        if let Some(slot) = self.slots.of_run(store) {
            let before = self.code.push(Low::Load(slot));
            let mut lanes = self.plus(term, before, is_last_use);
            if self.live.is_some() {
                self.code.push(Low::AddLanes(access, [lanes]));
                lanes = self.code.constant(0.0);
            }
            return self.code.push(Low::Store(slot, [lanes]));
        }
        let Some(&pair) = self.store_pairs.get(&store) else { return self.code.push(Low::AddLanes(access, [term])) };
        self.waiting.insert(store, term);
        if let [Some(&lower), Some(&upper)] = pair.map(|store| self.waiting.get(&store)) {
            for (first, terms) in self.transposed([lower, upper]).into_iter().enumerate() {
                self.code.push(Low::AddPairs(self.routine.stores[pair[0]].0, first, [terms]));
            }
        }
        term
    }

    fn add_in_order(&mut self, sum: Access, turn: usize, value: Id) -> Id {
        let mut term = self.masked(value);
        if let Some(live) = self.live {
            // Only a negative zero leaves every sum as it is.
            let (idle, sign) = (self.code.not(live), self.code.constant(-0.0));
            let filler = self.code.arithmetic(Arithmetic::And, idle, sign);
            term = self.code.arithmetic(Arithmetic::Or, term, filler);
        }
        let stored = self.code.push(Low::Store(self.code.format.turn(turn), [term]));
        self.turns += 1;
        if self.turns < self.routine.turns() {
            return stored;
        }
        self.code.out.extend(self.routine.earlier_terms.iter().map(|&term| Low::AddEntry(sum, term)));
        self.code.push(Low::AddInOrder(sum, self.turns))
    }

    /// The access that reaches a table at an index, and that index as an integer which lies within the table.
    fn entries(&mut self, table: Access, index: Id) -> (Access, Id) {
        let Spread::Computed(len) = table.spread else { unreachable!("the program was verified") };
        let code = &mut self.code;
        let fraction = if code.format.width == Width::Single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1;
        assert!(u64::from(len) <= 1 << fraction, "a float counts the entries of a table exactly");
        let last = code.constant(f64::from(len - 1));
        let within = if code.is_clamped(index, last) {
            index
        } else {
            let size = code.abs(index);
            code.choose((size, Test::Less, last), size, last)
        };
        // Adding this leaves a whole number in the low bits.
        let (shifter, low_bits) = (code.constant((1_u64 << fraction) as f64), code.bits((1 << fraction) - 1));
        let shifted = code.arithmetic(Arithmetic::Add, within, shifter);
        let integer = code.arithmetic(Arithmetic::And, shifted, low_bits);
        (Access { word: Some(COMPUTED), spread: Spread::Listed, ..table }, integer)
    }

    fn scatter(&mut self, store: usize, term: Id, index: Id) -> Id {
        let (entries, index) = self.entries(self.routine.stores[store].0, index);
        let term = self.masked(term);
        self.code.push(Low::Scatter(entries, [term, index]))
    }
}
