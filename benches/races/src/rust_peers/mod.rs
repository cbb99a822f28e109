//! Every way in which the other Rust libraries get a gradient or a Jacobian.

mod number;

use ad_trait::forward_ad::adfn::adfn;
use ad_trait::reverse_ad::adr::{GlobalComputationGraph, adr};
use bytemuck::TransparentWrapper;
use bytemuck::allocation::TransparentWrapperAlloc;
use nalgebra::SVector;
use num_dual::{Derivative, Dual64, DualSVec64};

use self::number::Peer;
use crate::{Derivatives, LoopScalar, Workload};

/// A way that needs more passes than this is far behind, and is left out.
const MOST_PASSES: usize = 200;

/// Enters the libraries that have a tape.
pub fn enter_tapes<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    echidna(race, workload);
    aad(race, workload);
    ad_trait(race, workload);
}

/// Enters those that have dual numbers.
pub fn enter_duals<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    num_dual(race, workload);
    lanes::<8>(race, workload, "8 lanes");
    lanes::<16>(race, workload, "16 lanes");
}

/// The workload on a peer's own numbers.
fn outputs<T>(workload: &impl Workload, x: &[T]) -> Vec<T>
where
    Peer<T>: LoopScalar,
{
    Peer::peel_vec(workload.eval(Peer::wrap_slice(x)).into())
}

fn only<T: Copy>(workload: &impl Workload, x: &[T]) -> T
where
    Peer<T>: LoopScalar,
{
    workload.eval(Peer::wrap_slice(x)).as_ref()[0].0
}

fn copy_rows(rows: &[Vec<f64>], jacobian: &mut [f64]) {
    jacobian.chunks_mut(rows[0].len()).zip(rows).for_each(|(to, row)| to.copy_from_slice(row));
}

fn echidna<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    const REPLAY: &str = "echidna replay";
    let record = |x: &[f64]| {
        let (mut tape, _) = echidna::record_multi(|x| outputs(workload, x), x);
        tape.optimize();
        tape
    };
    let mut tape = record(race.x);
    if race.outputs == 1 {
        race.enter("echidna", "grad", |x, out| out.copy_from_slice(&echidna::grad(|x| only(workload, x), x)));
        let mut adjoints = Vec::new();
        race.enter(REPLAY, "gradient", move |x, out| {
            out.copy_from_slice(&tape.gradient_with_buf(x, &mut adjoints))
        });
    } else {
        race.enter("echidna", "jacobian", |x, out| {
            copy_rows(&echidna::jacobian(|x| outputs(workload, x), x).1, out)
        });
        let mut reversed = record(race.x);
        race.enter(REPLAY, "forward", move |x, out| copy_rows(&tape.jacobian_forward(x), out));
        if race.outputs <= MOST_PASSES {
            race.enter(REPLAY, "reverse", move |x, out| copy_rows(&reversed.jacobian(x), out));
        }
    }
}

fn aad<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    if race.outputs > MOST_PASSES {
        return;
    }
    // The tape cannot be reused, so it at least never grows.
    let capacity = echidna::record_multi(|x| outputs(workload, x), race.x).0.num_ops();
    race.enter("aad", "reverse", move |x, jacobian| {
        let tape = aad::Tape::with_capacity(capacity);
        let inputs: Vec<_> = tape.create_variables_iter(x).collect();
        for (row, output) in
            jacobian.chunks_mut(x.len()).zip(workload.eval(Peer::wrap_slice(&inputs)).as_ref())
        {
            let gradients = output.0.compute_gradients().expect("no output is constant");
            for (entry, partial) in row.iter_mut().zip(gradients.get_gradients_iter(&inputs)) {
                *entry = partial.expect("the inputs are on the tape");
            }
        }
    });
}

fn ad_trait<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    if race.outputs > MOST_PASSES {
        return;
    }
    race.enter("ad_trait", "reverse", |x, jacobian| {
        GlobalComputationGraph::get().reset();
        let inputs: Vec<_> = x.iter().map(|&x| adr::new_variable(x, false)).collect();
        for (row, output) in
            jacobian.chunks_mut(x.len()).zip(workload.eval(Peer::wrap_slice(&inputs)).as_ref())
        {
            let gradients = output.0.get_backwards_mode_grad();
            row.iter_mut().zip(&inputs).for_each(|(entry, input)| *entry = gradients.wrt(input));
        }
    });
}

/// Its vector duals of run-time size are not `Copy`, which the workloads need, so this takes a pass an input.
fn num_dual<'a>(race: &mut Derivatives<'a>, workload: &'a impl Workload) {
    if race.x.len() <= MOST_PASSES {
        let dual = |x, [lane]: [f64; 1]| Dual64::new(x, lane);
        race.enter("num-dual", "1 lane", move |x, out| in_groups(workload, x, out, dual, |y| [y.eps]));
    }
}

/// Dual numbers of `N` lanes, run once for each `N` inputs, which serves any size.
///
/// ad_trait offers this itself. A user of echidna or num-dual would write the loop by hand.
fn lanes<'a, const N: usize>(race: &mut Derivatives<'a>, workload: &'a impl Workload, method: &'static str) {
    if race.x.len().div_ceil(N) > MOST_PASSES {
        return;
    }
    race.enter("by hand", method, |x, out| {
        in_groups(workload, x, out, echidna::DualVec::<f64, N>::new, |y| y.eps)
    });
    race.enter("ad_trait", method, |x, out| in_groups(workload, x, out, adfn::<N>::new, adfn::tangent));
    // This library does no work on a dual that is marked as having no derivative.
    let seeded = |x, lanes: [f64; N]| match lanes.contains(&1.0) {
        true => DualSVec64::new(x, Derivative::some(SVector::from(lanes))),
        false => DualSVec64::from_re(x),
    };
    let lanes = |y: &DualSVec64<N>| y.eps.unwrap_generic(nalgebra::Const::<N>, nalgebra::U1).into();
    race.enter("by hand", method, move |x, out| in_groups(workload, x, out, seeded, lanes));
}

fn in_groups<T, const N: usize>(
    workload: &impl Workload,
    x: &[f64],
    jacobian: &mut [f64],
    dual: impl Fn(f64, [f64; N]) -> T,
    lanes: impl Fn(&T) -> [f64; N],
) where
    Peer<T>: LoopScalar,
{
    for first in (0..x.len()).step_by(N) {
        let onehot = |input: usize| std::array::from_fn(|lane| f64::from(first + lane == input));
        let inputs: Vec<_> = x.iter().enumerate().map(|(input, &x)| Peer(dual(x, onehot(input)))).collect();
        for (row, output) in jacobian.chunks_mut(x.len()).zip(workload.eval(&inputs).as_ref()) {
            row[first..].iter_mut().zip(lanes(&output.0)).for_each(|(entry, lane)| *entry = lane);
        }
    }
}

/// `jacfwd` and num-dual's own call, with the sizes in the types.
pub fn fixed_size<'a, const N: usize, const M: usize>(
    race: &mut Derivatives<'a>,
    workload: &'a impl Workload,
) {
    fn array<S: Copy, const LEN: usize>(entries: &[S]) -> [S; LEN] {
        entries.try_into().expect("the workload has this size")
    }
    race.enter("fixed", "jacfwd", |x, out| {
        let jacobian = dualtape::jacfwd(|x| array::<_, M>(workload.eval(x).as_ref()), &array::<_, N>(x));
        out.copy_from_slice(jacobian.expect("it is valid").as_slice().expect("it is row-major"));
    });
    race.enter("fixed", "num-dual", |x, out| {
        let function = |x: SVector<DualSVec64<N>, N>| {
            SVector::from(array::<_, M>(Peer::peel_slice(
                workload.eval(Peer::wrap_slice(x.as_slice())).as_ref(),
            )))
        };
        out.copy_from_slice(num_dual::jacobian(function, &SVector::from(array(x))).1.transpose().as_slice());
    });
}
