//! Where along an axis the largest or the smallest entry is.

use std::any::Any;

use dualtape_core::plumbing::shaped;
use dualtape_core::{Error, Float, Number, Primitive, Tensor, limits};
use ndarray::ArrayD;

use super::axes::Axes;
use super::extremum::Extremum;
use super::kernel::Lines;
use crate::real::{Real, vectorised};

/// How many adjacent lines are searched side by side.
const WIDTH: usize = 32;

/// The first place of each line's extremum, or of its first NaN.
#[track_caller]
pub fn positions<S: Number>(
    operation: &str,
    x: &Tensor<S>,
    axis: isize,
    largest: bool,
) -> Result<ArrayD<usize>, Error> {
    let axes = Axes::one(operation, axis, x.shape())?;
    let shape = Primitive::<S::Float>::shape(&Extremum { axes, largest }, &[x.shape()])?;
    let mut places = limits::filled(operation, shape.iter().product(), 0)?;
    if !places.is_empty() {
        S::note_read(x.storage());
        search_either_width(operation, &mut x.values(), axes.lines(x.shape()), largest, &mut places)?;
    }
    Ok(shaped(&shape, places))
}

/// Not generic, so that the search is compiled in this crate.
fn search_either_width(
    operation: &str,
    x: &mut dyn Any,
    lines: Lines,
    largest: bool,
    places: &mut [usize],
) -> Result<(), Error> {
    match x.downcast_mut::<Tensor<f32>>() {
        Some(x) => search(operation, x, lines, largest, places),
        None => {
            search::<f64>(operation, x.downcast_mut().expect("a float is f32 or f64"), lines, largest, places)
        }
    }
}

fn search<F: Float + Real>(
    operation: &str,
    x: &mut Tensor<F>,
    lines: Lines,
    largest: bool,
    places: &mut [usize],
) -> Result<(), Error> {
    let sign = F::of(if largest { 1.0 } else { -1.0 });
    let slabs = x.make_contiguous(operation)?.chunks_exact(lines.len * lines.inner);
    vectorised!(for (slab, places) in slabs.zip(places.chunks_exact_mut(lines.inner)) {
        let (wide, rest) = places.as_chunks_mut::<WIDTH>();
        for (group, places) in wide.iter_mut().enumerate() {
            *places = side_by_side(&slab[group * WIDTH..], lines, sign);
        }
        for (line, place) in (wide.len() * WIDTH..).zip(rest) {
            [*place] = side_by_side(&slab[line..], lines, sign);
        }
    });
    Ok(())
}

/// Searches the `N` adjacent lines at the start of `entries` for their largest entry times `sign`.
#[inline(always)]
fn side_by_side<F: Real, const N: usize>(entries: &[F], lines: Lines, sign: F) -> [usize; N] {
    let (mut best, mut places) = ([F::neg_infinity(); N], [0; N]);
    for step in 0..lines.len {
        let row = &entries[step * lines.inner..][..N];
        for lane in 0..N {
            let next = row[lane] * sign;
            let wins = (next > best[lane]) | (next.is_nan() & !best[lane].is_nan());
            best[lane] = if wins { next } else { best[lane] };
            places[lane] = if wins { step } else { places[lane] };
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;
    use crate::ReduceOps;

    #[test]
    fn the_first_tie_or_the_first_nan_is_chosen() {
        let (nan, inf) = (f32::NAN, f32::INFINITY);
        let x = Tensor::<f32>::constant(array![
            [2.0, 1.0, 1.0, 2.0],
            [0.0, nan, -inf, nan],
            [inf, inf, inf, inf]
        ]);
        assert_eq!(x.argmin_axis(-1), array![1, 1, 0].into_dyn());
        assert_eq!(x.argmax_axis(1), array![0, 1, 0].into_dyn());
        assert_eq!(x.argmin_axis(0), array![1, 1, 1, 1].into_dyn());
    }

    #[test]
    fn lines_in_and_beyond_the_lanes_are_searched() {
        let x = Array2::from_shape_fn([7, WIDTH + 5], |(i, j)| (i as f64 - (j % 7) as f64).abs());
        let places: Vec<usize> = Tensor::<f64>::constant(x).argmin_axis(0).into_iter().collect();
        assert_eq!(places, (0..WIDTH + 5).map(|j| j % 7).collect::<Vec<_>>());
    }

    #[test]
    #[should_panic(expected = "no entries to choose from")]
    fn an_empty_axis_is_refused() {
        Tensor::<f64>::zeros(&[3, 0]).argmax_axis(1);
    }
}
