//! Writes one pass over a body as a graph: its values, their adjoints, and the tangents of both.
//!
//! Going backwards a body computes its values again, so that only its results need memory.

mod symbol;

use std::cell::RefCell;

use dualtape_core::table::{Binary, BinaryOp, UnaryOp};
use rustc_hash::FxHashMap;

use self::symbol::{Symbol, chain, plus};
use super::body::{Adding, Body, Column, Kernel, Pass, Plane, Pointer, WINDOW};
use super::find::OUTSIDE;
use crate::graph::{Buffer, Builder, Graph, Id, Op, Place, fuse, relax, schedule, watch, watch_all};
use crate::native::{Access, Effect, Generator, Routine, Spread, Walk};
use crate::run::Runnable;
use crate::trace::Code;

/// A store here keeps a value exact and sets the order of the code, and is then dropped.
const NOWHERE: Place = Place { buffer: Buffer::Value, index: u32::MAX };

/// A column, or a distinct operation of the body.
#[derive(Clone, Copy)]
struct Node<'a> {
    /// `Input` for a column.
    code: Code,
    operands: [usize; 2],
    value: Symbol<'a>,
    is_active: bool,
    adjoint: Option<Symbol<'a>>,
}

struct Deriver<'a> {
    body: &'a Body,
    pass: Pass,
    built: &'a RefCell<Builder>,
    nodes: Vec<Node<'a>>,
    pointers: FxHashMap<Pointer, u32>,
    loads: Vec<Access>,
    stores: Vec<(Access, Effect)>,
}

pub(super) fn kernel(body: &Body, pass: Pass, generator: Generator) -> Kernel {
    let built = &RefCell::new(Builder::new(body.width));
    let pointers = [(Pointer::Scratch, 0), (Pointer::Own, 1)].into_iter().collect();
    let mut deriver =
        Deriver { body, pass, built, nodes: Vec::new(), pointers, loads: Vec::new(), stores: Vec::new() };
    let names = deriver.evaluate();
    deriver.write_results(&names);
    let mut adding = Additions::default();
    if pass.backward {
        deriver.pull_back(&names);
        adding = deriver.write_adjoints();
    }
    let Deriver { pointers, loads, stores, .. } = deriver;
    let walk = Walk { backward: body.wiring.walk.backward && !pass.forward, ..body.wiring.walk };
    let runnable = |graph, loads, stores| {
        Runnable::new(Routine { graph, loads, stores, walk, strict: body.template.strict }, generator)
    };
    let graph = optimised(&built.borrow().graph, pass);
    let add_later = |(from, to)| {
        let mut copy = graph.emptied();
        let term = copy.push(Op::Load(Buffer::Input.at(0)));
        copy.push(Op::Store(Buffer::First.at(0), term));
        runnable(copy, vec![from], vec![(to, Effect::Add)])
    };
    let deferred = adding.deferred.into_iter().map(add_later).collect();
    let mut pointers: Vec<(Pointer, u32)> = pointers.into_iter().collect();
    pointers.sort_unstable_by_key(|&(_, index)| index);
    let pointers = pointers.into_iter().map(|(pointer, _)| pointer).collect();
    Kernel {
        main: runnable(graph, loads, stores),
        deferred,
        pointers,
        totals: adding.totals,
        own: adding.own,
    }
}

fn optimised(graph: &Graph, pass: Pass) -> Graph {
    let mut graph = if pass.careful { graph.clone() } else { relax(graph) };
    if pass.careful {
        // It reports whether the care was needed.
        let uses = graph.uses();
        let plain = |id: Id| match graph.op(id) {
            Op::Binary(Binary::StrongMul, a, b) if uses[id as usize] > 0 => {
                Some(Op::Binary(Binary::Mul, a, b))
            }
            _ => None,
        };
        let products: Vec<Op> = graph.ids().filter_map(plain).collect();
        for product in products {
            let product = graph.push(product);
            graph.push(Op::Watch(product));
        }
    } else {
        // Totals are looked at once, when their task ends.
        let watched = watch(&graph, |buffer| buffer == Buffer::First);
        watch_all(&mut graph, &watched);
    }
    let mut graph = fuse(&schedule(&graph));
    graph
        .ops
        .iter_mut()
        .filter(|op| matches!(op, Op::Store(NOWHERE, _)))
        .for_each(|op| *op = Op::Constant(0));
    graph
}

#[derive(Default)]
struct Additions {
    totals: Vec<(Access, Plane)>,
    /// Where each is kept, and what it is added to.
    deferred: Vec<(Access, Access)>,
    own: usize,
}

impl<'a> Deriver<'a> {
    fn through(&mut self, pointer: Pointer, access: Access) -> Access {
        let next = self.pointers.len() as u32;
        Access { pointer: *self.pointers.entry(pointer).or_insert(next), ..access }
    }

    fn shared(&mut self, access: Access, plane: Plane) -> Access {
        self.through(Pointer::Shared(access.pointer, plane), access)
    }

    fn load(&mut self, access: Access, plane: Plane, tangents: Option<Plane>) -> Symbol<'a> {
        let tangents = tangents.filter(|_| self.pass.tangents);
        let mut load = |plane| {
            let access = self.shared(access, plane);
            self.loads.push(access);
            self.built.borrow_mut().add(Op::Load(Buffer::Input.at(self.loads.len() - 1)))
        };
        let (value, tangent) = (load(plane), tangents.map(load));
        Symbol::Node { built: self.built, value, tangent }
    }

    fn store(&mut self, buffer: Buffer, access: Access, effect: Effect, value: Symbol<'a>) {
        self.stores.push((access, effect));
        Symbol::of(self.built, Op::Store(buffer.at(self.stores.len() - 1), value.id(self.built)));
    }

    fn push(&mut self, code: Code, operands: [usize; 2], value: Symbol<'a>, is_active: bool) -> usize {
        self.nodes.push(Node { code, operands, value, is_active, adjoint: None });
        self.nodes.len() - 1
    }

    /// Returns the node of each instruction.
    fn evaluate(&mut self) -> Vec<usize> {
        let Body { template, functions, wiring, .. } = self.body;
        let built = self.built;
        for &column in &wiring.columns {
            let (value, is_active) = match column {
                Column::Literal(bits) => (Symbol::of(built, Op::Constant(bits)), false),
                Column::Constants(access) | Column::Variables(access, Adding::Never) => {
                    (self.load(access, Plane::Values, None), false)
                }
                Column::Variables(access, _) => {
                    (self.load(access, Plane::Values, Some(Plane::Tangents)), true)
                }
            };
            self.push(Code::Input, [0; 2], value, is_active);
        }
        let (mut names, mut known) = (Vec::with_capacity(template.len()), FxHashMap::default());
        for instruction in &template.instructions {
            let name = |operand: Id| match operand.checked_sub(OUTSIDE) {
                Some(slot) => wiring.slots[slot as usize] as usize,
                None => names[operand as usize],
            };
            let (code, reads) = (instruction.code, instruction.reads());
            let operands = [reads[0], reads[reads.len() - 1]].map(name);
            names.push(*known.entry((code, operands)).or_insert_with(|| {
                let [a, b] = operands.map(|operand| self.nodes[operand]);
                let value = match code {
                    Code::Unary(function) => functions[usize::from(function)].of(a.value),
                    Code::Binary(op) => op.of(a.value, b.value),
                    Code::Fused => {
                        let [x, y] = a.operands.map(|factor| self.nodes[factor].value);
                        Symbol::fused(built, [x, y, b.value])
                    }
                    Code::Guard(test, answer) if self.pass.forward => {
                        Symbol::of(built, Op::Guard(test, answer, a.value.id(built), b.value.id(built)))
                    }
                    Code::Term(true) => -a.value,
                    _ => a.value,
                };
                self.push(code, operands, value, a.is_active || b.is_active)
            }));
        }
        names
    }

    fn write_results(&mut self, names: &[usize]) {
        let Body { template, wiring, .. } = self.body;
        let running_sum = wiring.running_sum.filter(|_| self.pass.keeps_running_sum);
        let results =
            template.results.iter().zip(&wiring.results).map(|(&at, &access)| (at, access, Effect::Set));
        let terms =
            template.terms.iter().zip(&wiring.terms).enumerate().map(|(term, (&at, &[access, _]))| {
                match running_sum {
                    Some((running, sum)) if running == term => (at, sum, Effect::AddInOrder),
                    _ => (at, access, Effect::Set),
                }
            });
        for (at, access, effect) in results.chain(terms) {
            let value = self.nodes[names[at as usize]].value;
            if !self.pass.forward {
                Symbol::of(self.built, Op::Store(NOWHERE, value.id(self.built)));
                continue;
            }
            let place = self.shared(access, Plane::Values);
            self.store(Buffer::Value, place, effect, value);
            if self.pass.tangents {
                let place = self.shared(access, Plane::Tangents);
                self.store(Buffer::First, place, effect, value.tangent().unwrap_or(Symbol::Literal(0.0)));
            }
        }
    }

    fn give(&mut self, node: usize, term: impl FnOnce() -> Option<Symbol<'a>>) {
        let node = &mut self.nodes[node];
        if node.is_active {
            node.adjoint = plus(node.adjoint, term());
        }
    }

    fn pull_back(&mut self, names: &[usize]) {
        let Body { template, functions, wiring, .. } = self.body;
        let seeds = wiring.results.iter().chain(wiring.terms.iter().map(|[_, sum]| sum));
        for (&at, &access) in template.results.iter().chain(&template.terms).zip(seeds) {
            let seed = self.load(access, Plane::Adjoints, Some(Plane::AdjointTangents));
            self.give(names[at as usize], || Some(seed));
        }
        for node in (wiring.columns.len()..self.nodes.len()).rev() {
            let Node { code, operands: [left, right], value, adjoint: Some(adjoint), .. } = self.nodes[node]
            else {
                continue;
            };
            let (a, b) = (self.nodes[left].value, self.nodes[right].value);
            match code {
                Code::Unary(function) => {
                    self.give(left, || chain(functions[usize::from(function)].slope(a, value), adjoint));
                }
                Code::Term(is_negated) => {
                    self.give(left, || Some(if is_negated { -adjoint } else { adjoint }))
                }
                _ => {
                    let op = match code {
                        Code::Binary(op) => op,
                        Code::Factors => Binary::Mul,
                        _ => Binary::Add,
                    };
                    self.give(left, || chain(op.left(a, b, value), adjoint));
                    self.give(right, || chain(op.right(a, b, value), adjoint));
                }
            }
        }
    }

    fn write_adjoints(&mut self) -> Additions {
        let (wiring, mut additions) = (&self.body.wiring, Additions::default());
        let mut terms = Vec::new();
        for (column, node) in wiring.columns.iter().zip(&self.nodes) {
            if let (&Column::Variables(access, adding), Some(adjoint)) = (column, node.adjoint) {
                terms.push((adding, access, Plane::Adjoints, adjoint));
                terms.extend(
                    adjoint.tangent().map(|tangent| (adding, access, Plane::AdjointTangents, tangent)),
                );
            }
        }
        // The totals come first in the task's own memory.
        terms.sort_by_key(|&(adding, ..)| adding != Adding::Totalled);
        for (adding, access, plane, term) in terms {
            let own =
                Access { pointer: 1, word: None, offset: additions.own as i32, spread: Spread::Consecutive };
            if adding == Adding::Totalled {
                additions.own += wiring.walk.lanes;
                additions.totals.push((access, plane));
                self.store(Buffer::Second, own, Effect::Add, term);
                continue;
            }
            let target = self.through(Pointer::AddedTo(access.pointer, plane), access);
            if adding == Adding::Deferred {
                let kept = Access { word: wiring.window_word, ..own };
                additions.own += WINDOW * wiring.walk.lanes;
                additions.deferred.push((kept, target));
                self.store(Buffer::First, kept, Effect::Set, term);
            } else {
                self.store(Buffer::First, target, Effect::Add, term);
            }
        }
        additions
    }
}
