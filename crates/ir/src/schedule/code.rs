//! A body with its wiring, and the routines that are compiled from the two.
//!
//! The *fast* form has plain products and regrouped sums, and raises an alarm if a derivative is not finite. The
//! *careful* form is the body as it was written, in which a zero wins. Its alarm says that the care was needed.

use std::sync::{Arc, OnceLock};

use dualtape_core::table::Binary;

use super::Outline;
use super::forks::Forker;
use crate::graph::{Buffer, Builder, Graph, Id, Op, Place, fuse, relax, schedule};
use crate::native::{Access, Effect, Generator, Routine, Runnable, Shortcut, Spread, Walk};
use crate::program::Body;

/// The rows whose deferred additions are kept at once, in the first-level cache.
pub(crate) const WINDOW: usize = 64;

/// A store here keeps a value exact and sets the order of the code, and is then dropped.
pub(super) const NOWHERE: Place = Place { buffer: Buffer::Value, index: u32::MAX };

/// How a result is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Store {
    Set(Access),
    /// It is the first term of cells that have not been cleared.
    Start(Access),
    Add(Access),
    /// It is added at the end of the row. That waits for an overlapping store of the same row, but spares the next.
    AddLast(Access),
    /// It is added to lanes of the task's own, which are summed when that ends.
    Total(Access),
    /// It is kept, and added in a pass of its own over the window.
    Deferred {
        kept: Access,
        target: Access,
    },
    Running {
        staged: Access,
        sum: Access,
        turn: usize,
    },
}

impl Store {
    /// Where it ends up.
    pub(super) fn access(self) -> Access {
        match self {
            Self::Set(access) | Self::Start(access) | Self::Add(access) => access,
            Self::AddLast(access) | Self::Total(access) => access,
            Self::Deferred { target: access, .. } | Self::Running { sum: access, .. } => access,
        }
    }
}

/// All that the code of a loop depends on, apart from its body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Wiring {
    pub(super) walk: Walk,
    pub(super) loads: Vec<Access>,
    pub(super) stores: Vec<Store>,
    /// As in a [`Routine`].
    pub(super) earlier_terms: Vec<Access>,
    pub(super) carries: Vec<[usize; 2]>,
    pub(super) shortcuts: Vec<Shortcut>,
    /// The cycles that a [fork](super::forks) must save, if it may have any.
    pub(super) least_saving: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub(crate) is_careful: bool,
    /// Whether it stages the terms of its running sum, as threads must.
    pub(crate) stages_sum: bool,
}

pub(crate) struct Compiled {
    pub(crate) main: Runnable,
    pub(crate) deferred: Vec<Runnable>,
    /// The scratch entries that any of them needs.
    pub(crate) scratch: usize,
}

pub(crate) struct Code {
    body: Arc<Body>,
    wiring: Wiring,
    /// Each is compiled when it is first needed.
    forms: [OnceLock<Compiled>; 4],
}

impl Code {
    pub(super) fn new(body: Arc<Body>, wiring: Wiring) -> Self {
        Self { body, wiring, forms: Default::default() }
    }

    #[inline]
    pub(crate) fn walk(&self) -> Walk {
        self.wiring.walk
    }

    #[inline]
    pub(crate) fn compiled(&self, form: Form, generator: Generator) -> &Compiled {
        let index = 2 * usize::from(form.is_careful) + usize::from(form.stages_sum);
        self.forms[index].get_or_init(|| self.compile(form, generator))
    }

    fn runnables(&self) -> impl Iterator<Item = &Runnable> {
        self.forms.iter().filter_map(OnceLock::get).flat_map(|it| it.deferred.iter().chain([&it.main]))
    }

    pub(super) fn refusal(&self) -> Option<&str> {
        self.runnables().find_map(Runnable::refusal)
    }

    pub(super) fn bytes(&self) -> usize {
        self.runnables().map(Runnable::code_bytes).sum()
    }

    pub(crate) fn outline(&self) -> Outline {
        let gathered = self.wiring.loads.iter().filter(|load| load.spread == Spread::Listed).count();
        let additions = self.wiring.stores.iter().filter(|store| !matches!(store, Store::Set(_))).count();
        Outline {
            operations: self.body.operations() + additions,
            copies: 0,
            lanes: self.wiring.walk.lanes,
            gathered,
        }
    }

    #[cold]
    fn compile(&self, form: Form, generator: Generator) -> Compiled {
        let Wiring { walk, loads, stores, earlier_terms, carries, shortcuts, least_saving } = &self.wiring;
        let routine = |graph: Graph, loads: Vec<Access>, stores: Vec<(Access, Effect)>| Routine {
            graph,
            fork: None,
            loads,
            stores,
            earlier_terms: earlier_terms.clone(),
            carries: carries.clone(),
            shortcuts: shortcuts.clone(),
            walk: *walk,
            strict: self.body.is_strict,
        };
        let add_later = |&store: &Store| {
            let Store::Deferred { kept, target } = store else { return None };
            let mut copy = self.body.graph.emptied();
            let term = copy.push(Op::Load(Buffer::Input.at(0)));
            copy.push(Op::Store(Buffer::First.at(0), term));
            let addition = routine(copy, vec![kept], vec![(target, Effect::Add)]);
            Some(Runnable::new(Routine { walk: Walk { has_runs: false, ..*walk }, ..addition }, generator))
        };
        let deferred = Vec::from_iter(stores.iter().filter_map(add_later));
        let effect = |&store: &Store| match store {
            Store::Running { sum, turn, .. } if !form.stages_sum => (sum, Effect::AddInOrder(turn as u8)),
            Store::Set(access)
            | Store::Deferred { kept: access, .. }
            | Store::Running { staged: access, .. } => (access, Effect::Set),
            Store::Start(access) => (access, Effect::Start),
            Store::Add(access) | Store::AddLast(access) | Store::Total(access) => (access, Effect::Add),
        };
        let written = self.with_stores();
        let finish = |graph: &Graph| {
            let watched = if form.is_careful { watching_products(graph.clone()) } else { relaxed(graph) };
            self.finished(&fuse(&schedule(&watched)))
        };
        let least_saving = least_saving.filter(|_| generator.is_some());
        let fork =
            least_saving.and_then(|least_saving| Forker { least_saving, finish: &finish }.fork(&written));
        let main = routine(finish(&written), loads.clone(), stores.iter().map(effect).collect());
        let main = Runnable::new(Routine { fork, ..main }, generator);
        let scratch = deferred.iter().fold(main.scratch(), |most, it| most.max(it.scratch()));
        Compiled { main, deferred, scratch }
    }

    /// The body in plain arithmetic. The buffer of a store says what it is: exact, a derivative, or a total.
    fn with_stores(&self) -> Graph {
        let Body { graph, results, exact, .. } = &*self.body;
        let is_exact = self.body.behind(exact.iter().copied());
        let mut built = Builder::like(graph);
        let mut names: Vec<Id> = Vec::with_capacity(graph.ops.len());
        for id in graph.ids() {
            names.push(built.copy(graph, id, |_, operand| names[operand as usize]));
        }
        for (index, (&result, store)) in results.iter().zip(&self.wiring.stores).enumerate() {
            let buffer = match store {
                _ if is_exact[result as usize] && !matches!(store, Store::Total(_)) => Buffer::Value,
                Store::Total(_) => Buffer::Second,
                _ => Buffer::First,
            };
            built.add(Op::Store(buffer.at(index), names[result as usize]));
        }
        exact.iter().for_each(|&id| _ = built.add(Op::Store(NOWHERE, names[id as usize])));
        built.graph
    }

    /// Drops the stores to nowhere, and moves those that end a row.
    fn finished(&self, graph: &Graph) -> Graph {
        let store_of = |id: Id| if let Op::Store(place, _) = graph.op(id) { Some(place) } else { None };
        let is_last = |&id: &Id| {
            store_of(id).is_some_and(|it| matches!(self.wiring.stores[it.index as usize], Store::AddLast(_)))
        };
        let (last, first): (Vec<Id>, Vec<Id>) =
            graph.ids().filter(|&id| store_of(id) != Some(NOWHERE)).partition(is_last);
        let mut finished = graph.emptied();
        let mut names = vec![Id::MAX; graph.ops.len()];
        for id in first.into_iter().chain(last) {
            names[id as usize] = finished.copy(graph, id, |operand| names[operand as usize]);
        }
        finished
    }
}

fn relaxed(graph: &Graph) -> Graph {
    let mut graph = relax(graph);
    // Totals are looked at once, when their task ends.
    graph.watch(|buffer| buffer == Buffer::First);
    graph
}

/// Adds an alarm for each product that would not be finite without care.
fn watching_products(mut graph: Graph) -> Graph {
    let uses = graph.uses();
    for id in graph.ids().filter(|&id| uses[id as usize] > 0) {
        if let Op::Binary(Binary::StrongMul, a, b) = graph.op(id) {
            let product = graph.push(Op::Binary(Binary::Mul, a, b));
            graph.push(Op::Watch(product));
        }
    }
    graph
}
