//! The functions that machine code calls, where an operation has no instructions of its own.

use dualtape_core::Float;
use dualtape_core::kernels::{self, mend_large};
use dualtape_ir::graph::{Op, Width};
use dualtape_ir::native::Access;

use crate::target::{Callout, Format};

/// Declares functions in the calling convention of [`Piece`](dualtape_ir::native::Piece).
macro_rules! callable {
    ($($(#[$attribute:meta])* fn $name:ident<$F:ident>($($arguments:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[cfg(target_arch = "x86_64")]
        $(#[$attribute])*
        unsafe extern "sysv64" fn $name<$F: dualtape_core::Float>($($arguments)*) $(-> $result)? $body
        #[cfg(not(target_arch = "x86_64"))]
        $(#[$attribute])*
        unsafe extern "C" fn $name<$F: dualtape_core::Float>($($arguments)*) $(-> $result)? $body
    )*};
}
pub(crate) use callable;

/// The address of a function for each width.
macro_rules! address {
    ($function:ident, $width:expr) => {
        match $width {
            dualtape_ir::graph::Width::Single => $function::<f32> as *const (),
            dualtape_ir::graph::Width::Double => $function::<f64> as *const (),
        }
        .expose_provenance()
    };
}
pub(crate) use address;

/// The address of a function that computes an operation on one vector in vector instructions, if there is one.
pub(crate) type VectorFunction = fn(Op, Width) -> Option<usize>;

/// Declares a [`VectorFunction`] for vectors of some bytes, built with some features of the processor.
macro_rules! vector_functions {
    ($name:ident, $bytes:literal, $features:literal) => {
        $crate::callouts::vector_functions!($name, $bytes, $features:
            exp Unary(Exp, _), ln Unary(Ln, _), tanh Unary(Tanh, _), sigmoid Unary(Sigmoid, _),
            sin Unary(Sin, _), cos Unary(Cos, _),
            tanh_slope Binary(TanhSlope, ..), sigmoid_slope Binary(SigmoidSlope, ..)
        );
    };
    ($name:ident, $bytes:literal, $features:literal: $($function:ident $arity:ident($Op:ident, $rest:tt)),*) => {
        fn $name(op: dualtape_ir::graph::Op, width: dualtape_ir::graph::Width) -> Option<usize> {
            $crate::callouts::callable! {$(
                #[target_feature(enable = $features)]
                fn $function<F>(_: usize, passage: *mut F) {
                    let lanes = $bytes / size_of::<F>();
                    // SAFETY: machine code passes two vectors of its own scratch memory.
                    let (a, b) = unsafe { std::slice::from_raw_parts_mut(passage, 2 * lanes) }.split_at_mut(lanes);
                    $crate::callouts::$function(a, b);
                }
            )*}
            match op {
                $(dualtape_ir::graph::Op::$arity(dualtape_core::table::$arity::$Op, $rest) => {
                    Some($crate::callouts::address!($function, width))
                })*
                _ => None,
            }
        }
    };
}
pub(crate) use vector_functions;

/// Each of these leaves its result in `a`.
macro_rules! in_place {
    ($($name:ident |$a:ident, $b:pat_param| $value:expr;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name<F: Float>(a: &mut [F], b: &[F]) {
            for (entry, &$b) in a.iter_mut().zip(b) {
                let $a = *entry;
                *entry = $value;
            }
        }
    )*};
}

in_place! {
    exp |x, _| x.vector_exp();
    ln |x, _| x.vector_ln();
    tanh |x, _| x.vector_tanh();
    sigmoid |x, _| x.vector_sigmoid();
    small_sin |x, _| x.vector_sin();
    small_cos |x, _| x.vector_cos();
    tanh_slope |x, y| kernels::tanh_slope(x, y);
    sigmoid_slope |x, y| kernels::sigmoid_slope(x, y);
}

#[inline(always)]
pub(crate) fn sin<F: Float>(a: &mut [F], angles: &[F]) {
    small_sin(a, angles);
    mend_large(a, angles, F::sin);
}

#[inline(always)]
pub(crate) fn cos<F: Float>(a: &mut [F], angles: &[F]) {
    small_cos(a, angles);
    mend_large(a, angles, F::cos);
}

struct Task {
    op: Op,
    lanes: usize,
}

fn value<F: Float>(op: Op, a: F, b: F) -> F {
    match op {
        Op::Unary(op, _) => op.value(a),
        Op::Binary(op, ..) => op.value(a, b),
        _ => unreachable!("only functions are called"),
    }
}

callable! {
    fn one_lane<F>(task: &Task, _: usize, a: F, b: F) -> F {
        value(task.op, a, b)
    }

    fn lane_by_lane<F>(task: &Task, passage: *mut F) {
        // SAFETY: machine code passes two vectors of its own scratch memory.
        let (a, b) = unsafe { std::slice::from_raw_parts_mut(passage, 2 * task.lanes) }.split_at_mut(task.lanes);
        a.iter_mut().zip(b).for_each(|(a, b)| *a = value(task.op, *a, *b));
    }

    fn sin_cos<F>(_: usize, cosine: &mut F, angle: F) -> F {
        let sine;
        (sine, *cosine) = angle.sin_cos();
        sine
    }
}

/// The distinct functions that a program calls. Its code holds their addresses, and passes an operand of a
/// function of one argument twice.
pub(crate) struct Callouts {
    format: Format,
    vector: Option<VectorFunction>,
    tasks: rustc_hash::FxHashMap<Op, Box<Task>>,
}

impl Callouts {
    pub(crate) fn new(format: Format, vector: Option<VectorFunction>) -> Self {
        Self { format, vector, tasks: Default::default() }
    }

    pub(crate) fn of(&mut self, op: Op) -> Callout {
        let Format { width, lanes } = self.format;
        let task = self.tasks.entry(op).or_insert_with(|| Box::new(Task { op, lanes }));
        let argument = std::ptr::from_ref::<Task>(task).expose_provenance();
        if lanes == 1 {
            return Callout { function: address!(one_lane, width), argument, memory: None };
        }
        let function = self.vector.and_then(|find| find(op, width)).unwrap_or(address!(lane_by_lane, width));
        Callout { function, argument, memory: Some(self.format.passage(0)) }
    }

    pub(crate) fn sin_cos(&self, cosine: Access) -> Callout {
        Callout { function: address!(sin_cos, self.format.width), argument: 0, memory: Some(cosine) }
    }
}
