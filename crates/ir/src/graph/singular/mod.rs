//! Points at which the chain rule, with a zero that always wins, would give a wrong number.
//!
//! There are two kinds. A function may level off behind an infinite slope, as in `cos √x` at 0, so that the zero has
//! no right to win. And a second derivative may pass through a tie, where shared slopes are those of neither side.
//!
//! The fast form of a graph only has to notice such a point, and gives way to the careful form. That one also
//! computes a [`Shadow`], which tells a harmless zero from a doubtful one and chooses the side of each tie. A
//! doubt is settled by the tape, or becomes NaN in exported code.

mod behaviour;
mod marks;
mod shadow;

use dualtape_core::table::{Binary, Edges, Function, Kink, Unary};

pub(crate) use self::behaviour::Behaviour;
pub(crate) use self::marks::{Mark, Marks};
pub(crate) use self::shadow::Shadow;
use super::{Graph, Id, Op};

/// Which derivative a graph computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivative {
    /// The product of the Jacobian with the seed.
    Pushed,
    /// Any other of first order.
    First,
    Second,
}

/// The function inside a graph that also holds its derivatives.
pub(crate) struct Subject<'a> {
    pub(crate) graph: &'a Graph,
    /// Whether each operation depends on a variable.
    pub(crate) active: Vec<bool>,
    /// Whether each operation is part of the function itself.
    pub(crate) primal: Vec<bool>,
    /// Whether the derivative of each operation reaches a result. That of `abs` in a test for convergence does not.
    pub(crate) is_felt: Vec<bool>,
    /// Whether the graph takes a second derivative, or a first one of a function that took one itself at a kink.
    pub(crate) takes_sides: bool,
    /// False for the body of a loop, whose derivatives are taken later.
    pub(crate) is_differentiated: bool,
    /// Whether something outside it may level off behind any operation.
    pub(crate) is_partial: bool,
}

/// Where a zero could be in doubt, as far as that is known before the graph runs.
pub(crate) struct Risks {
    /// Whether each operation leads to one that can level off.
    pub(crate) exposed: Vec<bool>,
    /// The exposed operations that can have an infinite slope.
    pub(crate) sources: Vec<Id>,
}

/// Whether it is the slope of a kink, and there the mean of the two sides.
pub(crate) fn shares_ties(function: Function) -> bool {
    match function {
        Function::Unary(op) => {
            matches!(op, Unary::Sign | Unary::ScaledBesselI0(1..) | Unary::ScaledBesselI1(1..))
        }
        Function::Binary(op) => matches!(op, Binary::Step | Binary::Above),
    }
}

impl Op {
    pub(crate) fn row(self) -> Option<Function> {
        match self {
            Self::Unary(op, _) => Some(Function::Unary(op)),
            Self::Binary(op, ..) => Some(Function::Binary(op)),
            _ => None,
        }
    }

    pub(crate) fn shares_ties(self) -> bool {
        self.row().is_some_and(shares_ties)
    }
}

impl Graph {
    /// The number that is zero at the tip of a cone, whose slope there is zero only by convention.
    ///
    /// A `norm` in scalars has no operation of its own. Its value at the origin is `GateNot(s, StopGradient(s))`
    /// for the largest size `s` of its entries, which marks it.
    fn cone(&self, id: Id) -> Option<Id> {
        match self.op(id) {
            Op::Binary(Binary::Hypot, ..) => Some(id),
            Op::Binary(Binary::GateNot, size, kept) => {
                (self.op(kept) == Op::Unary(Unary::StopGradient, size)).then_some(size)
            }
            _ => None,
        }
    }

    /// Whether it is `v - StopGradient(StopGradient(v))`, which is there only for the derivatives of `v`. Once those
    /// have been taken it must be replaced by zero, since `v` need not be finite.
    pub fn is_phantom(&self, id: Id) -> bool {
        let stopped =
            |id: Id| if let Op::Unary(Unary::StopGradient, a) = self.op(id) { Some(a) } else { None };
        matches!(self.op(id), Op::Binary(Binary::Sub, a, b) if stopped(b).and_then(stopped) == Some(a))
    }

    /// A quick test that spares most graphs the search for [`Subject::coincidences`].
    pub(crate) fn may_take_sides(&self, is_second_order: bool) -> bool {
        self.ids().any(|id| self.op(id).shares_ties() || is_second_order && self.cone(id).is_some())
    }

    fn constant(&mut self, value: f64) -> Id {
        self.push(Op::Constant(value.to_bits()))
    }

    /// A copy that raises its alarm where the two numbers of any pair are equal. `None` if there are no pairs.
    pub(crate) fn watching(&self, pairs: &[Coincidence]) -> Option<Self> {
        let mut graph = (!pairs.is_empty()).then(|| self.clone())?;
        let mut count = graph.constant(-0.0);
        for &pair in pairs {
            let (a, b) = match pair {
                Coincidence::Tie(a, b) => (a, b),
                Coincidence::At(a, point) => (a, graph.constant(point)),
            };
            let equal = graph.push(Op::Binary(Binary::Equal, a, b));
            count = graph.push(Op::Binary(Binary::Add, count, equal));
        }
        let nan = graph.constant(f64::NAN);
        let alarm = graph.push(Op::Binary(Binary::Gate, count, nan));
        graph.push(Op::Watch(alarm));
        Some(graph)
    }
}

/// Two numbers whose equality needs care.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coincidence {
    Tie(Id, Id),
    At(Id, f64),
}

impl<'a> Subject<'a> {
    pub(crate) fn new(
        graph: &'a Graph,
        variables: impl IntoIterator<Item = Id>,
        results: impl IntoIterator<Item = Id>,
        is_second_order: bool,
    ) -> Self {
        let mut active = vec![false; graph.ops.len()];
        variables.into_iter().for_each(|id| active[id as usize] = true);
        for id in graph.ids() {
            let varies = graph.op(id).varies();
            let mut operands = graph.operands(id).into_iter().enumerate();
            active[id as usize] |=
                operands.any(|(side, operand)| varies[side.min(1)] && active[operand as usize]);
        }
        let mut primal = vec![false; graph.ops.len()];
        results.into_iter().for_each(|id| primal[id as usize] = true);
        let mut is_felt = primal.clone();
        for id in graph.ids().rev() {
            // The slope of a kink has no derivative, but that of its operand chooses its side.
            let passes = if graph.op(id).shares_ties() { [true; 2] } else { graph.op(id).varies() };
            for (side, operand) in graph.operands(id).into_iter().enumerate() {
                is_felt[operand as usize] |= is_felt[id as usize] && passes[side.min(1)];
            }
        }
        graph.mark_operands(&mut primal);
        let takes_sides =
            is_second_order || graph.ids().any(|id| primal[id as usize] && graph.op(id).shares_ties());
        Self { graph, active, primal, is_felt, takes_sides, is_differentiated: true, is_partial: false }
    }

    pub(crate) fn has_active_operand(&self, id: Id) -> bool {
        self.graph.operands(id).iter().any(|&operand| self.active[operand as usize])
    }

    /// The slopes of kinks that have to take a side.
    pub(crate) fn kinks(&self) -> Vec<Id> {
        if !self.takes_sides || !self.graph.ops.iter().any(|op| op.shares_ties()) {
            return Vec::new();
        }
        let uses = self.graph.uses();
        let is_kink = |&id: &Id| self.graph.op(id).shares_ties() && self.has_active_operand(id);
        self.graph.ids().filter(|&id| uses[id as usize] > 0).filter(is_kink).collect()
    }

    /// Whether it is a kink that has to take a side, and whose slope is not in the graph yet.
    pub(crate) fn is_undifferentiated_kink(&self, id: Id) -> bool {
        let kink = self.graph.op(id).row().and_then(Function::kink);
        let has_sides = matches!(kink, Some(Kink::AtZero | Kink::AtTie));
        self.takes_sides
            && !self.is_differentiated
            && has_sides
            && self.active[id as usize]
            && self.is_felt[id as usize]
    }

    /// The pairs that kinks compare.
    pub(crate) fn ties(&self) -> Vec<Coincidence> {
        let undifferentiated = self.graph.ids().filter(|&id| self.is_undifferentiated_kink(id));
        let mut known = rustc_hash::FxHashSet::default();
        let ties =
            self.kinks().into_iter().chain(undifferentiated).filter_map(|id| match self.graph.op(id) {
                Op::Binary(op, a, b) if op != Binary::Copysign => {
                    known.insert([a.min(b), a.max(b)]).then_some(Coincidence::Tie(a, b))
                }
                _ => Some(Coincidence::At(self.graph.operands(id)[0], 0.0)),
            });
        ties.collect()
    }

    /// What the fast form has to watch, since it leaves no infinity or NaN behind: ties, and the tips of cones.
    pub(crate) fn coincidences(&self) -> Vec<Coincidence> {
        let cones = self.graph.ids().filter(|&id| self.takes_sides && self.primal[id as usize]);
        let tips = cones.filter_map(|id| self.graph.cone(id)).filter(|&tip| self.active[tip as usize]);
        self.ties().into_iter().chain(tips.map(|tip| Coincidence::At(tip, 0.0))).collect()
    }

    /// The points at which a scalar operation has an infinite slope.
    pub(crate) fn singularities(&self, id: Id) -> Vec<Coincidence> {
        let Some(Edges { operand, at }) = Behaviour::of(self.graph, id).edges else { return Vec::new() };
        let mut points = Vec::from(at.map(|point| Coincidence::At(self.graph.operands(id)[operand], point)));
        points.dedup();
        points
    }

    /// `of_kernel` describes the operation of a kernel.
    pub(crate) fn risks(&self, of_kernel: &dyn Fn(u32) -> Behaviour) -> Risks {
        let graph = self.graph;
        let behaviour = |id: Id| match graph.op(id) {
            Op::Kernel(index) => of_kernel(index),
            _ => Behaviour::of(graph, id),
        };
        let function = || graph.ids().filter(|&id| self.primal[id as usize] && self.active[id as usize]);
        let mut may_be_steep = vec![false; graph.ops.len()];
        let mut sources = Vec::new();
        for id in function() {
            let operands = graph.operands(id);
            let Behaviour { edges, is_cone, .. } = behaviour(id);
            let is_source = edges.is_some_and(|edges| self.active[operands[edges.operand] as usize])
                || is_cone && self.takes_sides;
            sources.extend(is_source.then_some(id));
            may_be_steep[id as usize] = is_source || operands.iter().any(|&it| may_be_steep[it as usize]);
        }
        let mut exposed = vec![self.is_partial; graph.ops.len()];
        for id in function().rev().filter(|&id| may_be_steep[id as usize]) {
            let operands = graph.operands(id);
            let Behaviour { levels_in, is_product, is_odd_root, .. } = behaviour(id);
            exposed[id as usize] |= is_odd_root;
            let passes = exposed[id as usize]
                || is_product && operands.iter().take(2).all(|&it| may_be_steep[it as usize]);
            for (side, &operand) in operands.iter().enumerate() {
                exposed[operand as usize] |= passes || levels_in[side.min(1)];
            }
        }
        sources.retain(|&id| exposed[id as usize]);
        Risks { exposed, sources }
    }
}
