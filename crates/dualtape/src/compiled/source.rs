//! The user's closure, without its type, and its latest trace.

use std::borrow::Borrow;
use std::sync::Arc;

use dualtape_ir::Traced;
use dualtape_ir::plumbing::{Recording, trace};

use super::cache::CompileStats;
use super::derive::{Derived, derive};
use super::mode::Call;
use crate::transform::parts::Flat;
use crate::{Error, Float, Input, Output};

/// Takes the point, the shared inputs and the data, each flat, and gives the flat result.
pub(super) type Closure<'f, F> =
    dyn Fn([&[Traced<F>]; 3]) -> Result<Vec<Traced<F>>, Error> + Send + Sync + 'f;

/// A closure of more operations than this is left to the tape.
pub(super) const TRACE_LIMIT: usize = 1 << 21;

#[derive(Clone)]
pub(super) struct Source<'f, F: Float> {
    pub(super) closure: Arc<Closure<'f, F>>,
    /// The lengths of its three arguments.
    pub(super) lens: [usize; 3],
    /// Kept so that another kind of call on the same branch need not run the closure.
    latest: Option<Arc<Recording<F>>>,
    pub(super) stats: CompileStats,
}

impl<'f, F: Float> Source<'f, F> {
    pub(super) fn new(closure: Arc<Closure<'f, F>>, lens: [usize; 3]) -> Self {
        Self { closure, lens, latest: None, stats: CompileStats::default() }
    }

    /// Runs the closure under a trace. `None` if it takes more than `limit` operations.
    pub(super) fn record(
        &self,
        [x, shared, data, _]: [&[F]; 4],
        limit: usize,
    ) -> Result<Option<Recording<F>>, Error> {
        trace([x, shared, data, &[]], limit, &mut |[x, shared, data, _]| {
            Ok([(self.closure)([x, shared, data])?, Vec::new(), Vec::new()])
        })
    }

    pub(super) fn retrace(&mut self, inputs: [&[F]; 4]) -> Result<(), Error> {
        self.stats.traces += 1;
        self.latest = self.record(inputs, TRACE_LIMIT)?.filter(Recording::is_repeatable).map(Arc::new);
        Ok(())
    }

    /// The call's result as a recording that holds at `inputs`, or `None` if only the tape can give it.
    pub(super) fn derive(
        &mut self,
        call: &Call,
        inputs: [&[F]; 4],
        lens: [usize; 7],
        batch: bool,
    ) -> Result<Option<Derived<F>>, Error> {
        let [.., value, first, second] = lens;
        let attempt =
            |recording: &Recording<F>| derive(call, recording, inputs, [value, first, second], batch);
        if let Some(latest) = self.latest.as_deref()
            && call.check_outputs(lens, latest.output_lens()[0]).is_ok()
            && let Ok(derived) = attempt(latest)
        {
            return Ok(derived);
        }
        self.retrace(inputs)?;
        let Some(latest) = self.latest.as_deref() else { return Ok(None) };
        call.check_outputs(lens, latest.output_lens()[0])?;
        // A rule that runs only on plain floats fails here and works on the tape, which also reports true errors.
        Ok(attempt(latest).ok().flatten())
    }
}

/// The entries of an input in row-major order.
pub(super) fn flatten<X: Input + ?Sized>(x: &X) -> Result<Vec<X::Number>, Error> {
    Flat::new(x)?.into_entries()
}

/// A closure of flat arguments, which gives `f` its point in the form of `x`.
pub(super) fn shaped_like<'f, F: Float, X: Input + ?Sized, Y: Output<Traced<F>>>(
    x: &X,
    f: impl Fn(&X::Argument<Traced<F>>, &[Traced<F>]) -> Y + Send + Sync + 'f,
) -> Arc<Closure<'f, F>> {
    let shapes = x.member_shapes();
    Arc::new(move |[x, _, data]| {
        let argument = X::rebuild(&mut shapes.iter(), &mut Flat::from_entries(x.to_vec()))?;
        entries_of(f(argument.borrow(), data))
    })
}

pub(super) fn entries_of<F: Float>(output: impl Output<Traced<F>>) -> Result<Vec<Traced<F>>, Error> {
    output.read(|returned| returned.project(|&entry| entry, |tensor| Ok(tensor.clone())))
}
