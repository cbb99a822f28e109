//! Counts the operations at which something stopped being finite, and describes a chosen one.

use std::cell::RefCell;

use dualtape_core::Error;
use dualtape_core::error::catch;

use super::NonFinite;
use crate::check::scoped::with_log;

/// The event that a value or its derivative stems from. Earlier events are less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin(u64);

impl Origin {
    pub(super) const FIRST: Self = Self(0);
    /// An event on a thread that nothing watches.
    const UNSEEN: Self = Self(u64::MAX - 1);
    /// For what is finite, and for constants.
    pub(super) const NONE: Self = Self(u64::MAX);

    /// This origin, or else that of a new event.
    #[cold]
    pub(super) fn or_event(self, describe: &dyn Fn() -> NonFinite) -> Self {
        if self != Self::NONE {
            return self;
        }
        LOG.with_borrow_mut(|log| {
            let Some(log) = log else { return Self::UNSEEN };
            let event = Self(log.count);
            log.count += 1;
            if event == log.wanted {
                log.described = Some(describe());
            }
            event
        })
    }
}

/// The events of one run.
pub(super) struct Log {
    wanted: Origin,
    pub(super) count: u64,
    pub(super) described: Option<NonFinite>,
}

thread_local! {
    static LOG: RefCell<Option<Log>> = const { RefCell::new(None) };
}

/// Calls `run`, and describes the `wanted` event if it comes.
pub(super) fn watch(
    wanted: Origin,
    run: impl FnOnce() -> Result<Origin, Error>,
) -> (Result<Origin, Error>, Log) {
    with_log(&LOG, Log { wanted, count: 0, described: None }, || catch(run))
}
