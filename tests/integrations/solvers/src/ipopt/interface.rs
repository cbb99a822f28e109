//! The declarations of Ipopt 3.11's `IpStdCInterface.h`. From 3.14 on, its `Bool` is C's `bool`.

use std::ffi::{c_char, c_int, c_void};

pub type Bool = c_int;
pub type Data = *mut c_void;

type Objective = unsafe extern "C" fn(c_int, *const f64, Bool, *mut f64, Data) -> Bool;
type Constraints = unsafe extern "C" fn(c_int, *const f64, Bool, c_int, *mut f64, Data) -> Bool;
type Jacobian = unsafe extern "C" fn(
    c_int,
    *const f64,
    Bool,
    c_int,
    c_int,
    *mut c_int,
    *mut c_int,
    *mut f64,
    Data,
) -> Bool;
type Hessian = unsafe extern "C" fn(
    c_int,
    *const f64,
    Bool,
    f64,
    c_int,
    *const f64,
    Bool,
    c_int,
    *mut c_int,
    *mut c_int,
    *mut f64,
    Data,
) -> Bool;

#[link(name = "ipopt")]
unsafe extern "C" {
    pub fn CreateIpoptProblem(
        variables: c_int,
        lower: *const f64,
        upper: *const f64,
        constraints: c_int,
        constraints_lower: *const f64,
        constraints_upper: *const f64,
        jacobian_entries: c_int,
        hessian_entries: c_int,
        first_index: c_int,
        objective: Objective,
        constraint_values: Constraints,
        gradient: Objective,
        jacobian: Jacobian,
        hessian: Hessian,
    ) -> Data;
    pub fn FreeIpoptProblem(problem: Data);
    pub fn AddIpoptStrOption(problem: Data, name: *const c_char, value: *const c_char) -> Bool;
    pub fn AddIpoptNumOption(problem: Data, name: *const c_char, value: f64) -> Bool;
    pub fn AddIpoptIntOption(problem: Data, name: *const c_char, value: c_int) -> Bool;
    pub fn IpoptSolve(
        problem: Data,
        x: *mut f64,
        constraints: *mut f64,
        objective: *mut f64,
        multipliers: *mut f64,
        lower_multipliers: *mut f64,
        upper_multipliers: *mut f64,
        data: Data,
    ) -> c_int;
}
