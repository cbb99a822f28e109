//! Finds out whether a relaxed graph has met infinity or NaN, so that the careful one must run.

use dualtape_core::table::{Binary, Unary};

use super::{Buffer, Graph, Id, Op};

impl Graph {
    /// Marks enough stored values to show whether any result in some buffers suffered from being relaxed.
    fn watched(&self, is_watched: impl Fn(Buffer) -> bool) -> Vec<bool> {
        let exact = self.exact(&self.uses());
        // Sums of multiples of exact values came through unharmed. Hoisted values may themselves be relaxed.
        let is_given = |id: Id| match self.op(id) {
            Op::Load(place) => place.buffer != Buffer::Shared,
            _ => exact[id as usize],
        };
        let mut unharmed = Vec::with_capacity(self.ops.len());
        for id in self.ids() {
            unharmed.push(match self.op(id) {
                _ if is_given(id) => true,
                Op::Unary(Unary::Neg, a) => unharmed[a as usize],
                Op::Binary(Binary::Add | Binary::Sub, a, b) => unharmed[a as usize] && unharmed[b as usize],
                Op::Binary(Binary::Mul, a, b) => {
                    let is_quotient = matches!(self.op(a), Op::Binary(Binary::Div, ..));
                    is_given(a) && !is_quotient && self.op(b).constant().is_some_and(f64::is_normal)
                }
                _ => false,
            });
        }
        // Arithmetic passes infinity and NaN on, so a value that leads to a watched one needs no watch itself.
        let (mut watched, mut covered) = (vec![false; self.ops.len()], vec![false; self.ops.len()]);
        for id in self.ids().rev() {
            match self.op(id) {
                Op::Store(place, value) if is_watched(place.buffer) => {
                    watched[value as usize] = !unharmed[value as usize];
                }
                op if watched[id as usize] || covered[id as usize] => {
                    watched[id as usize] &= !covered[id as usize];
                    let passes_on = match op {
                        Op::Binary(Binary::Div, ..) => 1,
                        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..)
                        | Op::Unary(Unary::Neg, _)
                        | Op::MulAdd(..) => 3,
                        _ => 0,
                    };
                    self.operands(id)
                        .into_iter()
                        .take(passes_on)
                        .for_each(|operand| covered[operand as usize] = true);
                }
                _ => {}
            }
        }
        watched
    }

    /// Makes a relaxed graph report if what it stores in some buffers is not finite.
    pub fn watch(&mut self, is_watched: impl Fn(Buffer) -> bool) {
        /// Independent sums keep the latency of addition out of the way.
        const CHAINS: usize = 2;
        let marks = self.watched(is_watched);
        let watched: Vec<Id> = self.ids().filter(|&id| marks[id as usize]).collect();
        let chains = if watched.len() > 16 { CHAINS } else { 1 };
        for chain in 0..chains {
            let terms = watched.iter().copied().skip(chain).step_by(chains);
            if let Some(sum) = terms.reduce(|sum, term| self.push(Op::Binary(Binary::Add, sum, term))) {
                self.push(Op::Watch(sum));
            }
        }
    }
}
