//! The trace of a body, inside that of its closure. A number from outside becomes an input where it is first used.

use std::mem;
use std::sync::Arc;

use dualtape_core::Float;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::active::{Tracing, active};
use super::recorder::{Link, Operand, Recorder};
use super::{CONSTANT, Code, Trace};
use crate::graph::Id;

/// What a link of an enclosing trace stands for, with its value.
#[derive(Clone)]
pub(crate) enum Captured {
    Number(f64),
    /// That of a tensor, at a row-major position.
    Entry(usize, f64),
    Table(Arc<[f64]>),
}

#[derive(Clone)]
pub(crate) struct Capture {
    link: Link,
    pub(crate) what: Captured,
}

impl Capture {
    fn key(&self) -> (Link, usize) {
        let part = match self.what {
            Captured::Number(_) => usize::MAX,
            Captured::Table(_) => usize::MAX - 1,
            Captured::Entry(position, _) => position,
        };
        (self.link, part)
    }
}

impl PartialEq for Capture {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

pub(super) struct Captures {
    /// The traces that it may take numbers from.
    enclosing: Vec<u32>,
    list: Vec<Capture>,
    names: FxHashMap<(Link, usize), Id>,
}

impl Captures {
    pub(super) const NONE: Self =
        Self { enclosing: Vec::new(), list: Vec::new(), names: FxHashMap::with_hasher(FxBuildHasher) };
}

impl Recorder {
    pub(super) fn is_of_body(&self) -> bool {
        !self.captures.enclosing.is_empty()
    }

    /// Whether it can use what a link stands for.
    pub(crate) fn knows(&self, link: Link) -> bool {
        link.trace == self.id || self.captures.enclosing.contains(&link.trace)
    }

    /// The node of something from another trace.
    #[cold]
    pub(super) fn capture(&mut self, link: Link, what: Captured) -> Id {
        if !self.captures.enclosing.contains(&link.trace) {
            return self.reject(link.trace);
        }
        let capture = Capture { link, what };
        if let Some(&known) = self.captures.names.get(&capture.key()) {
            return known;
        }
        let name = self.instruction(Code::Input, [CONSTANT; 2]);
        if self.is_open() {
            self.captures.names.insert(capture.key(), name);
            self.captures.list.push(capture);
        }
        name
    }

    pub(crate) fn table(&mut self, link: Link, values: &Arc<[f64]>) -> Id {
        if link.trace == self.id { link.node } else { self.capture(link, Captured::Table(values.clone())) }
    }

    /// The node of what a body has captured.
    pub(crate) fn lend(&mut self, Capture { link, what }: &Capture) -> Id {
        match what {
            &Captured::Number(value) => self.node(Operand::Linked(*link, value)),
            &Captured::Entry(position, value) => self.entry(*link, position, value),
            Captured::Table(values) => self.table(*link, values),
        }
    }
}

/// Makes the trace of a body the active one, until it is dropped. The masks pass to it and back.
pub(crate) struct Inner(Option<Tracing>);

impl Inner {
    pub(crate) fn begin() -> Self {
        let mut tracing = Tracing::begin(active(|recorder| recorder.limit));
        let outer = &mut tracing.outer;
        active(|recorder| {
            mem::swap(&mut recorder.masks, &mut outer.masks);
            recorder.captures.enclosing = [&outer.captures.enclosing[..], &[outer.id]].concat();
        });
        Self(Some(tracing))
    }

    fn take(&mut self) -> Option<Tracing> {
        let mut tracing = self.0.take()?;
        active(|recorder| mem::swap(&mut recorder.masks, &mut tracing.outer.masks));
        Some(tracing)
    }

    /// The trace and what it has captured. `None` if it is too long, or has met a number that it must not use.
    pub(crate) fn end<F: Float>(mut self, outputs: Vec<Id>) -> Option<(Trace<F>, Vec<Capture>)> {
        let mut recorder = self.take()?.end().ok().filter(|it| !it.overflowed && it.repeatable)?;
        let captures = mem::take(&mut recorder.captures.list);
        Some((recorder.into_trace([0; 4], [outputs, Vec::new(), Vec::new()]), captures))
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.take();
    }
}
