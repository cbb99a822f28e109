//! Reading and adding at an index that is a number of the trace.

use std::sync::Arc;

use dualtape_core::Float;
use dualtape_core::plumbing::Level;

use super::evaluate::position;
use crate::graph::Test;
use crate::trace::{Callee, Code, Link, Reach, Rigor, Shared, Site, Traced, active, record, require_values};

/// Whether the operations that are traced now count at the traced point.
pub fn is_taken() -> bool {
    require_values();
    active(|recorder| recorder.masks.is_taken())
}

/// A table as the trace knows it. It is not empty.
#[derive(Clone)]
pub struct Lookup {
    /// That of its first entry. A table of constants has none, and so serves any trace.
    link: Option<Link>,
    values: Arc<[f64]>,
}

impl Lookup {
    /// Whether the active trace may hold tables.
    pub fn is_allowed() -> bool {
        active(|recorder| recorder.masks.allows(Reach::Regions) && recorder.is_open())
    }

    pub fn of_constants(values: Arc<[f64]>) -> Self {
        Self { link: None, values }
    }

    /// The table of some entries after some additions, whose indices are [checked](Self::check), and its entries.
    pub fn of<F: Float>(entries: &[Traced<F>], additions: &[[Traced<F>; 2]]) -> (Self, Vec<Traced<F>>) {
        let mut values = Vec::from_iter(entries.iter().map(|entry| entry.unguarded_float()));
        for [index, term] in additions {
            values[position(index.unguarded_float(), entries.len())] += term.unguarded_float();
        }
        let link = record(|recorder| {
            recorder.masks.note_merged();
            let operands = entries
                .iter()
                .chain(additions.as_flattened())
                .map(|it| recorder.node(it.operand()))
                .collect();
            recorder.call(Callee::Table, operands, entries.len())
        });
        let entries = (0..).zip(&values).map(|(at, &value)| Traced::linked(value, link.after(at))).collect();
        (Self { link: Some(link), values: values.into_iter().map(Into::into).collect() }, entries)
    }

    /// Whether the active trace can use it.
    pub fn is_current(&self) -> bool {
        self.link.is_none_or(|link| active(|recorder| recorder.knows(link)))
    }

    /// Leaves a guard that an index is a whole number below `len`. Returns one that is so even in an arm that is not
    /// taken, where an addition must not reach the table next to its own.
    pub fn check<F: Float>(index: Traced<F>, len: usize, site: Site) -> Traced<F> {
        let nearest = index.floor().abs().min(Traced::from_f64((len - 1) as f64));
        record(|recorder| {
            recorder.masked_guard(
                Test::Equal,
                true,
                Rigor::Lenient,
                [nearest.operand(), index.operand()],
                [0.0; 2],
                site,
            );
            0
        });
        nearest
    }

    /// The entry at an index that is checked.
    pub fn get<F: Float>(&self, index: Traced<F>) -> Traced<F> {
        let link = record(|recorder| {
            recorder.masks.note_merged();
            let table = match self.link {
                Some(link) => recorder.table(link, &self.values),
                None => recorder.call(Callee::Constants(Shared(self.values.clone())), Vec::new(), 1),
            };
            let index = recorder.node(index.operand());
            recorder.instruction(Code::Pick(0), [table, index])
        });
        Traced::linked(F::literal(self.values[position(index.unguarded_float(), self.values.len())]), link)
    }
}
