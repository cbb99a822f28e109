//! A pattern and its colours, kept for as long as the recordings have one outline.

use dualtape_core::spare::Reusable;
use dualtape_core::tape::Recording;
use dualtape_core::{Error, Number};

use super::{Coloring, Outline, Recovery, SparseMatrix, SparsityPattern};

/// What the colours are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A sparse Jacobian.
    Jacobian,
    /// A sparse Hessian.
    Hessian,
    /// A dense Jacobian, with the arguments of [`fill_by_colors`](super::fill_by_colors).
    #[allow(missing_docs)]
    Dense { nanoseconds: usize, reverse: bool, either_way: bool },
}

/// The pattern that was found last.
#[derive(Clone, Default)]
pub struct KnownPattern {
    known: Option<Known>,
    /// The memory in which the next call's outline is traced.
    latest: Outline,
    detections: usize,
}

#[derive(Clone)]
struct Known {
    purpose: Purpose,
    outline: Outline,
    /// `None` if colours do not pay.
    recovery: Option<Recovery>,
}

impl KnownPattern {
    /// How many calls had to find a pattern.
    pub fn detections(&self) -> usize {
        self.detections
    }

    /// The Jacobian of a recording. For a new outline or purpose it calls `detect`, which may decline.
    pub fn matrix<S: Number>(
        &mut self,
        purpose: Purpose,
        recording: &Recording<S>,
        detect: impl FnOnce(&Outline) -> Result<Option<(SparsityPattern, Coloring)>, Error>,
    ) -> Result<Option<SparseMatrix<S>>, Error> {
        self.latest.trace(recording)?;
        let known = match self.known.take() {
            Some(known) if known.purpose == purpose && known.outline == self.latest => known,
            stale => {
                drop(stale);
                let found = detect(&self.latest)?;
                let recovery = found
                    .map(|(pattern, coloring)| Recovery::new(recording, pattern, coloring))
                    .transpose()?;
                self.detections += 1;
                Known { purpose, outline: std::mem::take(&mut self.latest), recovery }
            }
        };
        self.known.insert(known).recovery.as_ref().map(|recovery| recovery.matrix(recording)).transpose()
    }
}

impl Reusable for KnownPattern {
    fn recycle(&mut self) -> usize {
        let bytes =
            |known: &Known| known.outline.bytes() + known.recovery.as_ref().map_or(0, Recovery::bytes);
        self.latest.bytes() + self.known.as_ref().map_or(0, bytes)
    }
}
