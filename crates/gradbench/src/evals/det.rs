//! The determinant by minors, on the scalar tape. Compiling it would share the repeated minors.

use anyhow::{Result, ensure};
use dualtape::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use super::Track;
use crate::input::{check_shape, parse};
use crate::timer::Timer;

/// Beyond this, ell! products take hours.
const MOST_ROWS: usize = 15;

#[derive(Deserialize)]
struct Input {
    ell: usize,
    #[serde(rename = "A")]
    matrix: Vec<f64>,
}

/// The determinant of `rows`, each `width` long, in the columns whose bits are set.
fn minor<S: Scalar>(rows: &[S], width: usize, columns: u32) -> S {
    let (row, below) = rows.split_at(width);
    if below.is_empty() {
        return row[columns.trailing_zeros() as usize];
    }
    let (mut sum, mut sign, mut remaining) = (S::from(0.0), 1.0, columns);
    while remaining != 0 {
        let column = remaining.trailing_zeros();
        sum += sign * row[column as usize] * minor(below, width, columns ^ 1 << column);
        (sign, remaining) = (-sign, remaining & (remaining - 1));
    }
    sum
}

pub fn evaluate(function: &str, input: &Value, _: Track, timer: &mut Timer) -> Result<Value> {
    let Input { ell, matrix } = parse(input)?;
    ensure!((1..=MOST_ROWS).contains(&ell), "`ell` is {ell}, but must be from 1 to {MOST_ROWS}");
    check_shape("A", &[matrix.len()], &[ell * ell])?;
    let columns = (1 << ell) - 1;
    match function {
        "primal" => timer.output(|| Ok(minor(&matrix, ell, columns))),
        "gradient" => timer.output(|| Ok(grad(|matrix| minor(matrix, ell, columns), &matrix)?)),
        _ => Err(super::unknown(function)),
    }
}
