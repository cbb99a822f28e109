//! Each kind of call as sweeps of a tape, on floats or on traced numbers.

use dualtape_core::limits;
use dualtape_core::tape::{Recording, Seeds};
use dualtape_ir::plumbing::Frame;
use dualtape_sparse::Purpose;

use super::mode::{Call, Mode};
use crate::sparse::kept_matrix;
use crate::transform::jacobian::{self, fill};
use crate::transform::record;
use crate::{Error, IntoTensor, Number, SparseMatrix, Tensor, Var, basis};

/// A function of the point and the shared inputs. For a call of second order it returns the closure's value
/// and then its gradient.
pub(super) type Function<'a, S> = dyn Fn(&[Var<S>], &[Var<S>]) -> Result<Vec<Var<S>>, Error> + 'a;

/// How the seeds of a dense Jacobian pass through the tape.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Cheaper,
    Forward,
    Reverse,
}

/// Fills the outputs of `frame`. A sparse result is returned instead of being the second.
pub(super) fn differentiate<S: Number>(
    call: &Call,
    function: &Function<'_, S>,
    frame: &mut Frame<'_, S>,
    direction: Direction,
) -> Result<Option<SparseMatrix<S>>, Error> {
    let lens = frame.lens();
    let Frame { inputs: [x, shared, ..], outputs: [value, first, _] } = frame;
    let joined = if shared.is_empty() { Vec::new() } else { [*x, *shared].concat() };
    let inputs = if shared.is_empty() { *x } else { &joined[..] };
    let (constants, variables) = inputs.split_at(match call.mode {
        // The closure itself runs on floats, and can tell a variable from a constant.
        _ if S::PLAIN => 0,
        Mode::Value | Mode::SummedValue => inputs.len(),
        Mode::SummedGradient => x.len(),
        _ => 0,
    });
    let evaluate = |variables: &[Var<S>]| -> Result<Vec<Var<S>>, Error> {
        let mut all = limits::with_capacity(call.name, if constants.is_empty() { 0 } else { inputs.len() })?;
        all.extend(constants.iter().map(|&constant| Var::lift(constant)));
        all.extend_from_slice(if constants.is_empty() { &[] } else { variables });
        let (x, shared) = if constants.is_empty() { variables } else { &all }.split_at(x.len());
        let mut outputs = function(x, shared)?;
        let gradient_len = if call.mode.is_second_order() { x.len() } else { 0 };
        call.check_outputs(lens, outputs.len() - gradient_len)?;
        let entries = value.iter_mut().chain(&mut first[..gradient_len]);
        entries.zip(&outputs).for_each(|(entry, output)| *entry = output.primal());
        outputs.drain(..if call.mode.is_second_order() { value.len() } else { 0 });
        Ok(outputs)
    };
    let (mut recording, ()) = record(call.name, evaluate, variables, |_| Ok(()))?;
    sweep(call.mode, &mut recording, frame, direction)
}

/// Fills the derivatives of highest order, from a recording of the closure or, at second order, of its gradient.
pub(super) fn sweep<S: Number>(
    mode: Mode,
    recording: &mut Recording<S>,
    frame: &mut Frame<'_, S>,
    direction: Direction,
) -> Result<Option<SparseMatrix<S>>, Error> {
    let Frame { inputs: [.., seed], outputs: [_, first, second] } = frame;
    match mode {
        Mode::Value | Mode::SummedValue => {}
        Mode::Gradient | Mode::GradientOnly | Mode::SummedGradient => {
            pull_back(recording, &[S::one()], first, second)?
        }
        Mode::Vjp => pull_back(recording, seed, first, second)?,
        Mode::Jvp => push_forward(recording, seed, first)?,
        Mode::Hvp => push_forward(recording, seed, second)?,
        Mode::Jacobian => dense(recording, direction, first)?,
        Mode::SummedJacobian | Mode::Hessian => dense(recording, direction, second)?,
        Mode::SparseJacobian => return kept_matrix(Purpose::Jacobian, recording).map(Some),
        Mode::SparseHessian | Mode::SparseWeightedHessian => {
            return kept_matrix(Purpose::Hessian, recording).map(Some);
        }
    }
    Ok(None)
}

fn pull_back<S: Number>(
    recording: &mut Recording<S>,
    cotangent: &[S],
    first: &mut [S],
    second: &mut [S],
) -> Result<(), Error> {
    recording.with_gradient(Seeds::Scalars(cotangent), |_, gradient| {
        first.copy_from_slice(&gradient.scalars[..first.len()]);
        second.copy_from_slice(&gradient.scalars[gradient.scalars.len() - second.len()..]);
        Ok(())
    })
}

fn push_forward<S: Number>(recording: &Recording<S>, tangent: &[S], product: &mut [S]) -> Result<(), Error> {
    let pushed = recording.jvp(Tensor::try_from_scalars(&[1, tangent.len()], tangent)?)?;
    S::unpack_tensor(pushed.storage(), 0, product)
}

fn dense<S: Number>(recording: &Recording<S>, direction: Direction, entries: &mut [S]) -> Result<(), Error> {
    match direction {
        Direction::Forward if !entries.is_empty() => {
            let (rows, columns) = (recording.output_len(), recording.input_len());
            let transposed =
                recording.jvp(basis(&[columns]).stacked::<S>()?.into_tensor()?)?.into_scalars()?;
            for (index, entry) in entries.iter_mut().enumerate() {
                *entry = transposed[index % columns * rows + index / columns];
            }
            Ok(())
        }
        Direction::Reverse => fill(recording, entries, jacobian::Mode::Reverse),
        _ => fill(recording, entries, jacobian::Mode::Cheaper),
    }
}
