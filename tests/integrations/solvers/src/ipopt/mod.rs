//! Every derivative that Ipopt asks for, from an objective and constraints in ordinary code.

mod callbacks;
mod interface;

use std::ffi::{CStr, c_int};
use std::ops::RangeInclusive;
use std::ptr;
use std::time::{Duration, Instant};

use dualtape::{Compiled, Error, Scalar, SparsityPattern, compile};

/// A nonlinear program. It is a trait because a closure cannot be generic over its number type.
pub trait Program: Sync {
    /// The number to minimise.
    fn objective<S: Scalar>(&self, x: &[S]) -> S;
    /// The numbers that must keep within their bounds.
    fn constraints<S: Scalar>(&self, x: &[S]) -> Vec<S>;
    /// The bounds of the variables, and those of the constraints. Either end may be infinite.
    fn bounds(&self) -> [Vec<RangeInclusive<f64>>; 2];
}

/// The value of one of Ipopt's options.
pub enum Setting<'a> {
    /// A word, or the name of a file.
    Text(&'a CStr),
    /// A real number.
    Number(f64),
    /// An integer.
    Integer(c_int),
}

/// A local minimum.
pub struct Solution {
    /// The variables.
    pub x: Vec<f64>,
    /// The objective there.
    pub objective: f64,
    /// The time that compiling and the patterns took.
    pub preparation: Duration,
    /// The time that values and derivatives took after that.
    pub evaluation: Duration,
}

struct Derivatives<'a> {
    objective: Compiled<'a>,
    constraints: Compiled<'a>,
    /// The constraints, and then the objective.
    lagrangian: Compiled<'a>,
    jacobian: SparsityPattern,
    hessian: SparsityPattern,
    error: Option<Error>,
    time: Duration,
}

impl<'a> Derivatives<'a> {
    fn new(program: &'a impl Program, x: &[f64]) -> Result<Self, Error> {
        let objective = compile(|x| program.objective(x), x)?;
        let mut constraints = compile(|x| program.constraints(x), x)?;
        let mut lagrangian = compile(|x| [program.constraints(x), vec![program.objective(x)]].concat(), x)?;
        let (jacobian, hessian) =
            (constraints.jacobian_pattern(x)?, lagrangian.hessian_pattern(x)?.lower_triangle());
        Ok(Self { objective, constraints, lagrangian, jacobian, hessian, error: None, time: Duration::ZERO })
    }
}

/// Frees Ipopt's problem when it is dropped.
struct Problem(interface::Data);

impl Drop for Problem {
    fn drop(&mut self) {
        // SAFETY: `CreateIpoptProblem` made it, and it is not used again.
        unsafe { interface::FreeIpoptProblem(self.0) }
    }
}

/// Minimises from `start`. The patterns are those of the branch that `start` takes.
pub fn solve(
    program: &impl Program,
    start: &[f64],
    options: &[(&CStr, Setting<'_>)],
) -> Result<Solution, Error> {
    let (began, bounds) = (Instant::now(), program.bounds());
    let mut derivatives = Derivatives::new(program, start)?;
    let (preparation, Derivatives { jacobian, hessian, .. }) = (began.elapsed(), &derivatives);
    let (lens, due) = (bounds.each_ref().map(Vec::len), [start.len(), jacobian.nrows()]);
    if lens != due {
        return Err(Error::user(format!("there are {lens:?} bounds for {due:?} variables and constraints")));
    }
    let count = |len: usize| c_int::try_from(len).map_err(|_| Error::user("Ipopt counts in 32 bits"));
    let [(lower, upper), (least, most)]: [(Vec<f64>, Vec<f64>); 2] =
        bounds.map(|bounds| bounds.into_iter().map(RangeInclusive::into_inner).unzip());
    // Ipopt wants null where there are no constraints.
    let [least, most] = [&least, &most].map(|ends| if ends.is_empty() { ptr::null() } else { ends.as_ptr() });
    // SAFETY: the bounds have the lengths that are given, and are copied.
    let problem = unsafe {
        interface::CreateIpoptProblem(
            count(due[0])?,
            lower.as_ptr(),
            upper.as_ptr(),
            count(due[1])?,
            least,
            most,
            count(jacobian.nnz())?,
            count(hessian.nnz())?,
            0,
            callbacks::objective,
            callbacks::constraints,
            callbacks::gradient,
            callbacks::jacobian,
            callbacks::hessian,
        )
    };
    let problem = (!problem.is_null())
        .then(|| Problem(problem))
        .ok_or_else(|| Error::user("Ipopt refused the problem"))?;
    for (name, setting) in options {
        // SAFETY: the problem is live, and the strings end in zero.
        let is_set = unsafe {
            match *setting {
                Setting::Text(value) => {
                    interface::AddIpoptStrOption(problem.0, name.as_ptr(), value.as_ptr())
                }
                Setting::Number(value) => interface::AddIpoptNumOption(problem.0, name.as_ptr(), value),
                Setting::Integer(value) => interface::AddIpoptIntOption(problem.0, name.as_ptr(), value),
            }
        };
        if is_set == 0 {
            return Err(Error::user(format!("Ipopt refused the option {name:?}")));
        }
    }
    let (mut x, mut objective, none, data) =
        (start.to_vec(), 0.0, ptr::null_mut(), ptr::from_mut(&mut derivatives));
    // SAFETY: `x` has a number for each variable, the null arrays are optional, and `data` is what the callbacks expect.
    match unsafe {
        interface::IpoptSolve(
            problem.0,
            x.as_mut_ptr(),
            none,
            &raw mut objective,
            none,
            none,
            none,
            data.cast(),
        )
    } {
        0 => Ok(Solution { x, objective, preparation, evaluation: derivatives.time }),
        status => {
            Err(derivatives.error.unwrap_or_else(|| Error::user(format!("Ipopt ended with status {status}"))))
        }
    }
}
