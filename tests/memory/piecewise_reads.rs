//! Reading a tensor piece by piece costs only the pieces: each read adds to one cotangent, in place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use dualtape::prelude::*;
use dualtape::{Cotangents, Error, Keep, Point, Primitive, Shape, Tangents};
use ndarray::{Array2, s};

const SIDE: usize = 24;

/// The identity. Between two reads, it sees where the cotangent of its input lies, and each derivative of that.
#[derive(Clone, Default)]
struct Watch {
    /// The rules that led to this application.
    path: String,
    addresses: Arc<Mutex<HashMap<String, Vec<usize>>>>,
}

impl Watch {
    fn after(&self, rule: &str) -> Self {
        Self { path: format!("{} {rule}", self.path), ..self.clone() }
    }

    /// How often the watched buffers were replaced by copies. It starts the count anew.
    fn copies(&self) -> usize {
        let addresses = std::mem::take(&mut *self.addresses.lock().unwrap());
        assert!(addresses.iter().any(|(path, seen)| path.contains("total") && seen.len() >= SIDE - 1));
        addresses.values().flat_map(|seen| seen.windows(2)).filter(|pair| pair[0] != pair[1]).count()
    }
}

impl Primitive for Watch {
    fn name(&self) -> &str {
        "watch"
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(inputs[0].into())
    }

    fn primal(&self, inputs: &mut [Tensor<f64>], _: &[usize]) -> Result<Tensor<f64>, Error> {
        let address = inputs[0].view().as_ptr().addr();
        self.addresses.lock().unwrap().entry(self.path.clone()).or_default().push(address);
        Ok(inputs[0].clone())
    }

    fn jvp<S: Number<Float = f64>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.after("jvp").apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = f64>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        match inputs.take(0) {
            // Nothing reads the values of a watch on the input, so its own cotangent is zero.
            Some(total) if self.path.is_empty() => inputs.add(0, self.after("total").apply([total])?),
            earlier => earlier.into_iter().chain([cotangent]).try_for_each(|term| inputs.add(0, term)),
        }
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }
}

/// The sum of squares, by one of three kinds of read.
fn squares<S: Scalar>(x: &Tensor<S>, kind: usize, watch: &Watch) -> Result<S, Error> {
    let mut sum = S::from(0.0);
    for k in 0..SIDE {
        let pieces = match kind {
            0 => vec![x.slice(s![k, ..])],
            1 => vec![x.gather(1, &[k])],
            _ => vec![x.matrix_diag_part(k as isize), x.matrix_diag_part(-1 - k as isize)],
        };
        for piece in pieces {
            sum += piece.powi(2).sum() + watch.apply([x.clone()])?.slice(s![..0, ..]).sum();
        }
    }
    Ok(sum)
}

#[test]
fn no_read_copies_the_cotangent_or_its_tangents() -> Result<(), Error> {
    let (x, watch) = (Array2::from_elem((SIDE, SIDE), 0.5), Watch::default());
    for kind in 0..3 {
        assert_eq!(grad(|x| squares(x, kind, &watch), &x)?, &x * 2.0);
        assert!(watch.copies() <= 2, "a gradient, by reads of kind {kind}");

        assert_eq!(hvp(|x| squares(x, kind, &watch), &x, &x)?, &x * 2.0);
        assert!(watch.copies() <= 4, "duals under a tape, by reads of kind {kind}");

        let gradient = linearize(|x| grad(|x| squares(x, kind, &watch), x), &x)?;
        assert_eq!(gradient.jvp(&x)?, (&x * 2.0).into_dyn());
        assert!(watch.copies() <= 4, "a forward sweep of a gradient, by reads of kind {kind}");
    }
    Ok(())
}

fn squares_down_a_column<S: Scalar>(x: &Tensor<S>) -> S {
    let entry = |k: usize| if k.is_multiple_of(2) { x.at(&[k, 0]) } else { x.slice(s![k, 0]).item() };
    (0..x.shape()[0]).map(|k| entry(k).powi(2)).sum()
}

/// Adding a whole cotangent for each read would take billions of additions.
#[test]
fn many_entries_of_a_view_are_read_at_first_and_second_order() -> Result<(), Error> {
    let x = Array2::from_elem((8192, 64), 0.5);
    let want = Array2::from_shape_fn(x.dim(), |(_, column)| f64::from(column == 63));
    assert!(grad(|x| squares_down_a_column(&x.flip(1)), &x)? == want);
    assert!(hvp(|x| squares_down_a_column(&x.flip(1)), &x, &x)? == want);
    Ok(())
}
