//! The code for one kind of call on one path through the closure.

use dualtape_ir::plumbing::{Executable, Frame, Verdict};

use super::derive::Layout;
use super::looped::Looped;
use super::mode::Call;
use super::request::{Memory, Request};
use crate::Float;

#[expect(clippy::large_enum_variant, reason = "it is behind an `Arc`, and straight-line calls are short")]
pub(super) enum Variant<F: Float> {
    Straight(Executable<F>, Option<Layout>),
    Loops(Looped),
}

impl<F: Float> Variant<F> {
    pub(super) fn answer(
        &self,
        call: &Call,
        request: &mut Request<'_, '_, F>,
        memory: &mut Memory<F>,
    ) -> Verdict {
        let has_run = match (self, &mut request.matrix) {
            (Self::Straight(executable, Some((pattern, colors))), Some(matrix)) => {
                let Frame { inputs, outputs: [value, first, _] } = request.frame;
                let outputs = [value, first, matrix.refill(pattern, *colors)];
                executable.run(&mut Frame { inputs: *inputs, outputs }, &mut memory.straight)
            }
            (Self::Straight(executable, _), _) => executable.run(request.frame, &mut memory.straight),
            // Without the memory it is for the tape to answer, or to give the error.
            (Self::Loops(looped), _) => {
                let outputs = looped.function.buffer(looped.function.outputs[0]).len;
                let checked = call.check_outputs(request.frame.lens(), outputs);
                return checked
                    .and_then(|()| looped.answer(call.mode, request, memory))
                    .unwrap_or(Verdict::Stale);
            }
        };
        if has_run { Verdict::Answered } else { memory.straight.failure() }
    }

    /// Why the system gave no executable memory, if it did not.
    pub(super) fn refusal(&self) -> Option<&str> {
        match self {
            Self::Straight(executable, _) => executable.refusal(),
            Self::Loops(looped) => looped.derivatives().find_map(|it| it.schedule.refusal()),
        }
    }

    /// Whether it is too large for machine code.
    pub(super) fn is_oversized(&self) -> bool {
        matches!(self, Self::Straight(executable, _) if executable.is_oversized())
    }

    pub(super) fn operations(&self) -> usize {
        match self {
            Self::Straight(executable, _) => executable.operations(),
            Self::Loops(looped) => looped.derivatives().map(|it| it.schedule.operations()).sum(),
        }
    }
}
