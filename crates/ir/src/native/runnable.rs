//! A loop that is ready to run: as machine code, or on the portable interpreter.

use std::ptr;

use dualtape_core::table::{Binary, Unary};
use dualtape_core::{Float, kernels};

use super::{Access, Effect, Generator, NOT_FINITE, Native, Piece, Routine, STALE, Spread, Stage, Walk};
use crate::graph::{Id, Negated, Op};

/// The lanes of an interpreted block. So many spread the cost of deciding what to do.
pub(crate) const PORTABLE_LANES: usize = 32;

enum Engine {
    Native(Native),
    /// With the reason why the generator gave no code, if there is a generator.
    Interpreted(Box<Interpreted>, Option<String>),
}

pub(crate) struct Runnable {
    walk: Walk,
    engine: Engine,
}

impl Runnable {
    pub(crate) fn new(routine: Routine, generator: Generator) -> Self {
        let walk = routine.walk;
        let engine = match generator.map(|backend| backend.looped(&routine)) {
            Some(Ok(native)) => Engine::Native(native),
            refused => {
                let refusal = refused.and_then(Result::err).map(|error| error.to_string());
                Engine::Interpreted(Box::new(Interpreted::new(routine)), refusal)
            }
        };
        Self { walk, engine }
    }

    /// The entries that it needs behind pointer 0.
    pub(crate) fn scratch(&self) -> usize {
        match &self.engine {
            Engine::Native(native) => native.scratch,
            Engine::Interpreted(interpreted, _) => {
                (interpreted.slots + interpreted.routine.turns()) * self.walk.lanes
            }
        }
    }

    pub(crate) fn refusal(&self) -> Option<&str> {
        if let Engine::Interpreted(_, refusal) = &self.engine { refusal.as_deref() } else { None }
    }

    pub(crate) fn code_bytes(&self) -> usize {
        match &self.engine {
            Engine::Native(native) => native.bytes,
            Engine::Interpreted(interpreted, _) => size_of_val(&interpreted.steps[..]),
        }
    }

    /// Its machine code, which may be called while `self` lives.
    pub(crate) fn piece(&self) -> Option<Piece> {
        match &self.engine {
            Engine::Native(native) if let Stage::Piece(piece) = native.stages[0] => Some(piece),
            _ => None,
        }
    }

    /// Runs the rows of `table`, and returns the alarms.
    ///
    /// # Safety
    /// `F` has the routine's width, and there is an exposed address for each of its pointers. In every row, each
    /// of its accesses is within memory that no other thread writes, nor reads if the access is a store.
    #[inline]
    pub(crate) unsafe fn run<F: Float>(&self, pointers: &[usize], table: &[i32]) -> u8 {
        let Walk { words, backward, .. } = self.walk;
        match &self.engine {
            _ if table.is_empty() => 0,
            Engine::Native(native) => {
                let Stage::Piece(piece) = native.stages[0] else { unreachable!("a loop is one piece") };
                let first = table.as_ptr().wrapping_add(if backward { table.len() - words } else { 0 });
                // SAFETY: as the caller promises, and the code lives as long as `self`.
                unsafe { piece(pointers.as_ptr().cast(), first, table.len() / words) }
            }
            Engine::Interpreted(interpreted, _) => {
                let mut rows = table.chunks_exact(words);
                let rows = std::iter::from_fn(|| if backward { rows.next_back() } else { rows.next() });
                // SAFETY: as the caller promises.
                rows.fold(0, |alarms, row| alarms | unsafe { interpreted.run::<F>(pointers, row) })
            }
        }
    }
}

struct Interpreted {
    routine: Routine,
    /// Each live operation on the slots of its operands, and the slot of its result, which is none of those.
    steps: Vec<(Op, Id)>,
    /// For each store to a table, the slot of its index.
    indices: Vec<Id>,
    slots: usize,
}

impl Interpreted {
    fn new(routine: Routine) -> Self {
        let graph = &routine.graph;
        let (mut uses, mut names) = (graph.uses(), vec![0; graph.ops.len()]);
        let (mut steps, mut free, mut slots) = (Vec::new(), Vec::new(), 0);
        let mut indices = vec![0; routine.stores.len()];
        for id in graph.ids() {
            if uses[id as usize] == 0 {
                continue;
            }
            names[id as usize] = free.pop().unwrap_or_else(|| {
                slots += 1;
                slots - 1
            });
            let name = |operand: Id| names[operand as usize];
            steps.push(match graph.op(id) {
                // It needs the table's position among the loads, and no slot for it.
                Op::Pick(table, index) => {
                    (Op::Pick(graph.read_at(table).expect("a table is loaded") as Id, name(index)), name(id))
                }
                op => (op.map(name), name(id)),
            });
            // The index of a `Put` is read only by its store, so its slot is never freed.
            if let Op::Put(_, index) = graph.op(id) {
                uses[index as usize] += 1;
            }
            if let Op::Store(place, put) = graph.op(id)
                && let Op::Put(_, index) = graph.op(put)
            {
                indices[place.index as usize] = name(index);
            }
            for used in graph.operands(id).into_iter().chain(graph.is_root(id).then_some(id)) {
                uses[used as usize] -= 1;
                free.extend((uses[used as usize] == 0).then_some(names[used as usize]));
            }
        }
        Self { routine, steps, indices, slots: slots as usize }
    }

    /// # Safety
    /// As for [`Runnable::run`].
    unsafe fn run<F: Float>(&self, pointers: &[usize], row: &[i32]) -> u8 {
        let Routine { loads, stores, walk: Walk { lanes, .. }, strict, .. } = &self.routine;
        let (live, is_scalar) = (if *lanes == 1 { 1 } else { row[0] as usize }, *strict || *lanes == 1);
        let start = |pointer: u32| ptr::with_exposed_provenance_mut::<F>(pointers[pointer as usize]);
        let slot = |id: Id| ptr::slice_from_raw_parts_mut(start(0).wrapping_add(id as usize * lanes), live);
        let entry = |access: Access, lane: usize| {
            let word = |lane: usize| access.word.map_or(0, |word| row[word as usize + lane] as isize);
            let position = match access.spread {
                Spread::Same | Spread::Computed(_) => word(0),
                Spread::Consecutive => word(0) + lane as isize,
                Spread::Listed => word(lane),
            };
            start(access.pointer).wrapping_offset(position + access.offset as isize)
        };
        let picked = |table: Access, index: F| {
            let Spread::Computed(len) = table.spread else { unreachable!("the program was verified") };
            entry(table, 0).wrapping_add((Into::<f64>::into(index).abs() as usize).min(len as usize - 1))
        };
        let mut alarms = 0;
        let mut ordered_sum = None;
        for &(op, result) in &self.steps {
            // SAFETY: the scratch memory has room for the slots, and that of the result is no operand's.
            let (out, read) = (unsafe { &mut *slot(result) }, |id: Id| unsafe { &*slot(id) });
            match op {
                Op::Constant(bits) => out.fill(F::literal(f64::from_bits(bits))),
                Op::Load(place) => {
                    let access = loads[place.index as usize];
                    // SAFETY: as the caller promises.
                    out.iter_mut().enumerate().for_each(|(lane, out)| *out = unsafe { *entry(access, lane) });
                }
                Op::Store(place, a) if let (sum, Effect::AddInOrder(turn)) = stores[place.index as usize] => {
                    // SAFETY: the scratch memory has room for each turn after the slots.
                    unsafe { &mut *slot((self.slots + usize::from(turn)) as Id) }.copy_from_slice(read(a));
                    ordered_sum = Some(entry(sum, 0));
                }
                Op::Pick(table, index) => {
                    let table = loads[table as usize];
                    for (out, &index) in out.iter_mut().zip(read(index)) {
                        // SAFETY: as the caller promises, and the index is kept within the table.
                        *out = unsafe { *picked(table, index) };
                    }
                }
                Op::Put(a, _) => out.copy_from_slice(read(a)),
                Op::Store(place, a)
                    if let (table @ Access { spread: Spread::Computed(_), .. }, _) =
                        stores[place.index as usize] =>
                {
                    let terms = read(a).iter().zip(read(self.indices[place.index as usize]));
                    // SAFETY: likewise.
                    terms.for_each(|(&term, &index)| unsafe { *picked(table, index) += term });
                }
                Op::Store(place, a) => {
                    let (access, effect) = stores[place.index as usize];
                    for (lane, &value) in read(a).iter().enumerate() {
                        // SAFETY: as the caller promises.
                        let entry = unsafe { &mut *entry(access, lane) };
                        *entry = match effect {
                            Effect::Set => value,
                            Effect::Start => F::zero() + value,
                            _ => *entry + value,
                        };
                    }
                }
                Op::Unary(Unary::Neg, a) => pairs(out, [read(a); 2], |a, _| -a),
                Op::Unary(op, a) if is_scalar => pairs(out, [read(a); 2], |a, _| op.value(a)),
                Op::Unary(op, a) => kernels::unary(op, read(a), out),
                Op::Binary(Binary::Add, a, b) => pairs(out, [a, b].map(read), |a, b| a + b),
                Op::Binary(Binary::Sub, a, b) => pairs(out, [a, b].map(read), |a, b| a - b),
                Op::Binary(Binary::Mul, a, b) => pairs(out, [a, b].map(read), |a, b| a * b),
                Op::Binary(op, a, b) if is_scalar => pairs(out, [a, b].map(read), |a, b| op.value(a, b)),
                Op::Binary(op, a, b) => kernels::binary(op, read(a), read(b), out),
                Op::MulAdd(Negated::Neither, ids) => triples(out, ids.map(read), |a, b, c| a * b + c),
                Op::MulAdd(Negated::Product, ids) => triples(out, ids.map(read), |a, b, c| c - a * b),
                Op::MulAdd(Negated::Addend, ids) => triples(out, ids.map(read), |a, b, c| a * b - c),
                Op::Fused(ids) => triples(out, ids.map(read), F::mul_add),
                Op::Guard(test, answer, a, b) => {
                    let fails =
                        read(a).iter().zip(read(b)).any(|(&a, &b)| test.holds(a.into(), b.into()) != answer);
                    alarms |= if fails { STALE } else { 0 };
                }
                Op::Watch(a) => alarms |= if read(a).iter().all(|a| a.is_finite()) { 0 } else { NOT_FINITE },
                Op::SinCos(..) | Op::Kernel(_) | Op::Result(..) => unreachable!("{op:?} is in no loop"),
            }
        }
        if let Some(sum) = ordered_sum {
            // SAFETY: as the caller promises.
            self.routine.earlier_terms.iter().for_each(|&term| unsafe { *sum += *entry(term, 0) });
            let turns = self.slots..self.slots + self.routine.turns();
            for lane in 0..live {
                // SAFETY: as the caller promises, and each turn has been stored.
                turns.clone().for_each(|turn| unsafe { *sum += (*slot(turn as Id))[lane] });
            }
        }
        alarms
    }
}

#[inline(always)]
fn pairs<F: Float>(out: &mut [F], [a, b]: [&[F]; 2], function: impl Fn(F, F) -> F) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = function(a, b));
}

#[inline(always)]
fn triples<F: Float>(out: &mut [F], [a, b, c]: [&[F]; 3], function: impl Fn(F, F, F) -> F) {
    out.iter_mut().zip(a).zip(b).zip(c).for_each(|(((out, &a), &b), &c)| *out = function(a, b, c));
}
