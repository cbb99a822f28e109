//! What one run notes, and the graph that tells which notes and inputs reach its result.

use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use dualtape_core::error::OrRaise;
use dualtape_core::{Error, ErrorKind, limits};

use super::{Note, NoteKind};
use crate::check::Place;
use crate::check::erase::Members;
use crate::check::place::{Line, Owner};
use crate::check::scoped::with_log;

/// This many events in other crates get a backtrace each. Later ones share those of their line and stack depth.
const BACKTRACES: usize = 64;
const NO_NODE: u32 = u32::MAX;

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
}

/// A node in the graph of one run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Trail {
    run: u32,
    node: u32,
}

impl Trail {
    /// That of a constant.
    pub(super) const NONE: Self = Self { run: 0, node: NO_NODE };
    /// That of a number which mixes runs or threads.
    pub(super) const FOREIGN: Self = Self { run: 0, node: 0 };

    /// That of the next input. Inputs come first.
    pub(super) fn input() -> Self {
        in_log([Self::NONE; 2], |log, parents| log.push(parents))
    }

    pub(super) fn join(self, other: Self) -> Self {
        if other == Self::NONE || other == self {
            self
        } else if self == Self::NONE {
            other
        } else {
            in_log([self, other], |log, parents| log.push(parents))
        }
    }

    /// This trail with a note on it, which counts if the trail reaches the result.
    pub(super) fn noted(self, line: Line, kind: NoteKind, detail: &dyn Fn() -> String) -> Self {
        in_log([self, Self::NONE], |log, parents| {
            let (site, node) = (log.site(line, kind, detail), log.push(parents)?);
            push_within_budget(&mut log.marks, (node, site))?;
            Ok(node)
        })
    }

    /// Makes the notes on a constant's trail count, since it leaves as a `bool` or a float.
    pub(super) fn escape(self) {
        in_log([self, Self::NONE], |log, [node, _]| {
            push_within_budget(&mut log.escaped, node).map(|()| node)
        });
    }

    /// Notes that the inputs behind this trail were compared.
    pub(super) fn compared(self, line: Line) {
        in_log([self, Self::NONE], |log, [node, _]| {
            let site = log.site(line, NoteKind::OnlyCompared, &|| "a variable was compared".into());
            let earlier = log.sites[site as usize].compared;
            log.sites[site as usize].compared = log.push([node, earlier])?;
            Ok(node)
        });
    }
}

/// Calls `add` with the nodes of the trails, if they belong to this thread's run.
fn in_log(trails: [Trail; 2], add: impl FnOnce(&mut Log, [u32; 2]) -> Result<u32, Error>) -> Trail {
    let added = LOG.with_borrow_mut(|log| match log {
        Some(log) if trails.iter().all(|&trail| log.owns(trail)) => {
            add(log, trails.map(|trail| trail.node)).map(|node| Trail { run: log.run, node })
        }
        _ => Ok(Trail::FOREIGN),
    });
    added.or_raise()
}

/// Notes something whose effect on the result cannot be followed.
pub(super) fn note(line: Line, kind: NoteKind, detail: &dyn Fn() -> String) {
    LOG.with_borrow_mut(|log| {
        if let Some(log) = log {
            let site = log.site(line, kind, detail);
            log.sites[site as usize].count += 1;
        }
    });
}

/// Whether a line is dualtape's own, which looks at values only where that loses no derivative.
pub(super) fn is_own(line: Line) -> bool {
    LOG.with_borrow_mut(|log| log.as_mut().is_none_or(|log| log.owner(line) == Owner::Dualtape))
}

pub(super) fn record<R>(run: impl FnOnce() -> R) -> (R, Log) {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    with_log(&LOG, Log { run: RUNS.fetch_add(1, Ordering::Relaxed) % u32::MAX + 1, ..Log::default() }, run)
}

fn push_within_budget<T>(items: &mut Vec<T>, item: T) -> Result<(), Error> {
    if items.len() == items.capacity() {
        limits::reserve("audit", items, 2 * items.len() + 64)?;
    }
    items.push(item);
    Ok(())
}

/// One kind of event on one line.
struct Site {
    line: Line,
    calls: Option<Backtrace>,
    kind: NoteKind,
    detail: String,
    /// The events that are known to count.
    count: usize,
    /// The node behind all that was compared here.
    compared: u32,
}

#[derive(Default)]
pub(super) struct Log {
    run: u32,
    /// The parents of each node, which come before it.
    nodes: Vec<[u32; 2]>,
    sites: Vec<Site>,
    /// By line, kind and, in another crate, the depth of the stack.
    known_sites: HashMap<(Line, NoteKind, usize), u32>,
    owners: HashMap<*const (), Owner>,
    backtraces: usize,
    /// The nodes that have a note, with its site.
    marks: Vec<(u32, u32)>,
    escaped: Vec<u32>,
}

impl Log {
    fn owns(&self, trail: Trail) -> bool {
        trail.run == self.run || trail == Trail::NONE
    }

    fn owner(&mut self, line: Line) -> Owner {
        *self.owners.entry(std::ptr::from_ref(line).cast()).or_insert_with(|| Owner::of(line.file()))
    }

    fn push(&mut self, parents: [u32; 2]) -> Result<u32, Error> {
        let node = u32::try_from(self.nodes.len()).ok().filter(|&node| node != NO_NODE);
        push_within_budget(&mut self.nodes, parents)?;
        node.ok_or_else(|| Error::new(ErrorKind::Limit, "audit", "the closure takes 2³² operations or more"))
    }

    fn site(&mut self, line: Line, kind: NoteKind, detail: &dyn Fn() -> String) -> u32 {
        let elsewhere = self.owner(line) != Owner::User;
        let key = (line, kind, if elsewhere { std::ptr::from_ref(&line).addr() } else { 0 });
        let traced_anew = elsewhere && kind != NoteKind::OnlyCompared && self.backtraces < BACKTRACES;
        if let Some(&site) = self.known_sites.get(&key).filter(|_| !traced_anew) {
            return site;
        }
        self.backtraces += usize::from(traced_anew);
        let (site, calls) = (self.sites.len() as u32, elsewhere.then(Backtrace::force_capture));
        self.sites.push(Site { line, calls, kind, detail: detail(), count: 0, compared: NO_NODE });
        self.known_sites.insert(key, site);
        site
    }

    /// For each node, the least label among the roots that it leads to, or `NO_NODE`.
    fn labels(&self, roots: impl Iterator<Item = (u32, u32)>) -> Result<Vec<u32>, Error> {
        let mut labels = limits::filled("audit", self.nodes.len(), NO_NODE)?;
        let lower = |labels: &mut [u32], node: u32, label: u32| {
            if let Some(own) = labels.get_mut(node as usize) {
                *own = label.min(*own);
            }
        };
        roots.for_each(|(node, label)| lower(&mut labels, node, label));
        for (node, &[first, second]) in self.nodes.iter().enumerate().rev() {
            let label = labels[node];
            lower(&mut labels, first, label);
            lower(&mut labels, second, label);
        }
        Ok(labels)
    }

    /// The notes that reach the outputs, or may.
    pub(super) fn notes_behind(mut self, outputs: &[Trail], inputs: &Members) -> Result<Vec<Note>, Error> {
        if !outputs.iter().all(|&output| self.owns(output)) {
            let cause = "the result depends on a variable of another call, or on work done on another thread";
            return Err(Error::new(ErrorKind::ForeignVariable, "audit", cause));
        }
        let roots = outputs.iter().map(|output| output.node).chain(self.escaped.iter().copied());
        let reached = self.labels(roots.map(|node| (node, 0)))?;
        self.marks.retain(|&(node, _)| reached[node as usize] != NO_NODE);
        let mut lost = (0..inputs.len()).filter(|&input| reached[input] == NO_NODE).peekable();
        if lost.peek().is_some() {
            // Tests of validity tend to come first, so an input is laid to the last line that compared it.
            let compared_at = self.labels(self.sites.iter().rev().map(|site| site.compared).zip(0..))?;
            for input in lost {
                let Some(site) = self.sites.iter_mut().nth_back(compared_at[input] as usize) else {
                    continue;
                };
                if site.count == 0 {
                    let name = match inputs.label(Some(input)).as_str() {
                        "[]" => "the input".into(),
                        label => format!("input {label}"),
                    };
                    site.detail = format!("{name} affects the result only through comparisons");
                }
                site.count += 1;
            }
        }
        Ok(self.all_notes(true))
    }

    /// The notes in the log, merged by line and kind.
    pub(super) fn all_notes(mut self, with_comparisons: bool) -> Vec<Note> {
        self.marks.iter().for_each(|&(_, site)| self.sites[site as usize].count += 1);
        self.sites.retain(|site| site.count > 0 && (with_comparisons || site.kind != NoteKind::OnlyCompared));
        let mut notes: Vec<Note> = Vec::new();
        for Site { line, calls, kind, detail, count, .. } in self.sites {
            let place = Place::new(line, calls.as_ref());
            match notes.iter_mut().find(|note| note.kind == kind && note.place == place) {
                Some(note) => note.count += count,
                None => notes.push(Note { kind, place, detail, count }),
            }
        }
        // An input that is only compared is often the effect of another note.
        notes.sort_by_key(|note| note.kind == NoteKind::OnlyCompared);
        notes
    }
}
