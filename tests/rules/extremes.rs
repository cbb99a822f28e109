//! Away from the samples: at rows of vastly different size, at ties, and in entries far below the largest.

use dualtape::{Error, Float, Number, Tensor, basis};
use ndarray::{Array1, Array2, ArrayD, Dimension};

use crate::product::linearized;
use crate::subject::Subject;
use crate::{Point, every_input};

fn tensors<F: Float>(point: &Point) -> Vec<Tensor<F>> {
    point.iter().map(|input| Tensor::<F>::constant(input.mapv(<F as Number>::from_f64))).collect()
}

fn entries(point: &Point) -> Vec<f64> {
    point.iter().flatten().copied().collect()
}

/// The value where the entry at `place` among all the inputs is moved by `step`, or `None` outside the domain.
fn moved(f: &impl Subject, point: &Point, place: usize, step: f64) -> Option<Array1<f64>> {
    let mut point = point.to_vec();
    point.iter_mut().flatten().skip(place).take(1).for_each(|entry| *entry += step);
    Some(f.call::<f64>(&tensors(&point)).ok()?.value().into_iter().collect())
}

/// The Jacobian by the JVP rules and by the VJP rules, less those that refuse the point.
fn jacobians<F: Float>(f: &impl Subject, point: &Point) -> Result<Vec<Array2<f64>>, Error> {
    let Ok(linear) = linearized::<F>(f, &tensors(point), &every_input(point)) else { return Ok(Vec::new()) };
    let [inputs, outputs] = [linear.input_shape(), linear.output_shape()].map(|shape| shape.iter().product());
    let matrix = |stack: ArrayD<F>, shape: [usize; 2]| stack.to_shape(shape).unwrap().mapv(Into::into);
    let pushed = linear.jvp_stacked(&basis(linear.input_shape()).stacked()?);
    let pulled = linear.vjp_stacked(&basis(linear.output_shape()).stacked()?);
    let pushed = pushed.map(|stack| matrix(stack, [inputs, outputs]).reversed_axes());
    Ok([pushed, pulled.map(|stack| matrix(stack, [outputs, inputs]))].into_iter().flatten().collect())
}

fn wrong(point: &Point, at: (usize, usize), got: f64, want: f64) -> Result<(), Error> {
    Err(Error::user(format!("slope {at:?} is {got:e} and not {want:e} at {:?}", entries(point))))
}

/// Rows are scaled by 1e±20, alone and with their columns. Each output must move as its own size allows one to see.
pub fn scaled_rows(f: &impl Subject, point: &Point) -> Result<(), Error> {
    const TOLERANCE: f64 = 1e-5;
    for (first, symmetric) in [(0, false), (1, false), (0, true), (1, true)] {
        let size = |line: usize| [1e20, 1e-20, 1.0][(line + first) % 3];
        let scale = |index: &[usize]| match *index {
            [] => 1.0,
            [entry] => size(entry),
            [.., row, column] => size(row) * if symmetric { size(column) } else { 1.0 },
        };
        let scaled = |x: &ArrayD<f64>| ArrayD::from_shape_fn(x.shape(), |at| x[&at] * scale(at.slice()));
        let point = &Vec::from_iter(point.iter().map(scaled));
        let (Some(y), x) = (moved(f, point, 0, 0.0), entries(point)) else { continue };
        let jacobians = jacobians::<f64>(f, point)?;
        for (j, &entry) in x.iter().enumerate() {
            // The change for a relative step, which counts only where two steps agree.
            let change = |by: f64| {
                Some((moved(f, point, j, entry * by)? - moved(f, point, j, -entry * by)?) / (2.0 * by))
            };
            let (Some(coarse), Some(fine)) = (change(3e-5), change(1e-5)) else { continue };
            for (i, jacobian) in
                (0..y.len()).flat_map(|i| jacobians.iter().map(move |jacobian| (i, jacobian)))
            {
                let (got, allowed) = (jacobian[[i, j]], TOLERANCE * (y[i].abs() + fine[i].abs()));
                let is_known = y[i].is_normal() && (coarse[i] - fine[i]).abs() < 0.01 * allowed;
                // A slope far beyond the value belongs to a function that turns many times within a step.
                let is_near = (got * entry - fine[i]).abs() <= allowed || (got * entry / y[i]).abs() > 1e5;
                if is_known && !is_near {
                    return wrong(point, (i, j), got, fine[i] / entry);
                }
            }
        }
    }
    Ok(())
}

/// Two entries, two inputs or two eigenvalues are equal. A slope is NaN, or between the slopes on the two sides.
pub fn ties(f: &impl Subject, point: &Point) -> Result<(), Error> {
    const STEP: f64 = 1e-7;
    let Some(&first) = point[0].first() else { return Ok(()) };
    let (mut entries, mut inputs, mut diagonal) = (point.to_vec(), point.to_vec(), point.to_vec());
    for x in entries.iter_mut().filter_map(|x| x.as_slice_mut()).filter(|x| x.len() > 1) {
        x[1] = x[0];
    }
    inputs.iter_mut().take(2).filter_map(|x| x.first_mut()).for_each(|entry| *entry = first);
    for (at, entry) in diagonal[0].indexed_iter_mut() {
        match *at.slice() {
            [.., row, column] if row != column => *entry = 0.0,
            [.., 0, 0] | [.., 1, 1] => *entry = first,
            _ => {}
        }
    }
    for point in [entries, inputs, diagonal] {
        let (Some(y), jacobians) = (moved(f, &point, 0, 0.0), jacobians::<f64>(f, &point)?) else { continue };
        for j in 0..point.iter().map(|x| x.len()).sum() {
            // Nothing is due where the function jumps.
            let side = |step| {
                Some((moved(f, &point, j, step)? - &y) / step).filter(|slopes| slopes.abs().sum() < 1e5)
            };
            let (Some(left), Some(right)) = (side(-STEP), side(STEP)) else { continue };
            for (i, &got) in jacobians.iter().flat_map(|jacobian| jacobian.column(j).into_iter().enumerate())
            {
                let slack = 1e-4 * (1.0 + y[i].abs() + left[i].abs() + right[i].abs());
                if got < left[i].min(right[i]) - slack || got > left[i].max(right[i]) + slack {
                    return wrong(&point, (i, j), got, left[i].midpoint(right[i]));
                }
            }
        }
    }
    Ok(())
}

/// The inputs are spread out, so that the slopes differ vastly. In `f32` each has its own precision, as far as the
/// rounding of the inputs leaves it any.
pub fn small_entries(f: &impl Subject, point: &Point) -> Result<(), Error> {
    let spread = |by: &dyn Fn(f64) -> f64| Vec::from_iter(point.iter().map(|x| x.mapv(by)));
    let point = spread(&|x| f64::from((x * 12.0) as f32));
    let nudged = spread(&|x| x * 12.0 * (1.0 + 1e-6 * (1e3 * x).sin()));
    let (wide, nudged) = (jacobians::<f64>(f, &point)?, jacobians::<f64>(f, &nudged)?);
    for ((narrow, wide), nudged) in jacobians::<f32>(f, &point)?.iter().zip(wide).zip(nudged) {
        for (at, &want) in wide.indexed_iter().filter(|(_, want)| (1e-30..1e30).contains(&want.abs())) {
            let allowed = 1e-4 * want.abs() + 10.0 * (nudged[at] - want).abs();
            if narrow[at].is_nan() || (narrow[at] - want).abs() > allowed {
                return wrong(&point, at, narrow[at], want);
            }
        }
    }
    Ok(())
}
