//! A Jacobian times fixed seeds, in each mode. It is itself a function that can be differentiated.

use std::ops::Range;

use dualtape::{Dual, Error, Linearization, Number, Tensor, Var, jvp, linearize};
use ndarray::{Array2, ArrayD, arr0};

use crate::subject::{Expression, Subject};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// JVP rules on dual numbers, a seed at a time.
    Duals,
    /// JVP rules on a tape, with the seeds stacked.
    Forward,
    /// VJP rules, with the seeds stacked.
    Reverse,
}

pub const MODES: [Mode; 3] = [Mode::Duals, Mode::Forward, Mode::Reverse];

/// One row of `len` irregular entries for each seed. The seed numbered `ONES` is all ones instead.
pub fn seed_rows(seeds: Range<usize>, len: usize) -> Array2<f64> {
    Array2::from_shape_fn((seeds.len(), len), |(row, entry)| match seeds.start + row {
        ONES => 1.0,
        seed => ((1 + seed * 101 + entry).pow(2) as f64).sin(),
    })
}

pub const ONES: usize = 100;

/// The differentiated inputs, and then empty tensors.
pub type Arguments<S> = (Tensor<S>, Tensor<S>, Tensor<S>, Tensor<S>);

pub fn arguments<S: Number>(active: impl IntoIterator<Item = Tensor<S>>) -> Arguments<S> {
    let mut active = active.into_iter();
    let arguments = std::array::from_fn(|_| active.next().unwrap_or_else(|| Tensor::zeros(&[0])));
    assert!(active.next().is_none(), "a case has at most three inputs");
    arguments.into()
}

/// The `inputs` one level up: the `active` ones are the `arguments`, and the rest are constants.
pub fn lifted<S: Number, T: Number>(
    inputs: &[Tensor<S>],
    active: &[usize],
    arguments: &Arguments<T>,
    constant: fn(&Tensor<S>) -> Tensor<T>,
) -> Vec<Tensor<T>> {
    let mut lifted: Vec<_> = inputs.iter().map(constant).collect();
    active.iter().zip(<[_; 4]>::from(arguments.clone())).for_each(|(&input, x)| lifted[input] = x);
    lifted
}

pub fn linearized<S: Number>(
    f: &impl Subject,
    inputs: &[Tensor<S>],
    active: &[usize],
) -> Result<Linearization<S>, Error> {
    let x = arguments(active.iter().map(|&input| inputs[input].clone()));
    linearize(|x| f.call(&lifted(inputs, active, x, Var::lift_tensor)), &x)
}

/// Which derivative to take.
#[derive(Debug)]
pub struct Product<'a> {
    pub mode: Mode,
    pub active: &'a [usize],
    pub seeds: Range<usize>,
}

impl Product<'_> {
    /// One row for each seed, times `scale`: `J v` forwards, and `w J` in reverse.
    pub fn of<S: Number>(
        &self,
        f: &impl Subject,
        inputs: &[Tensor<S>],
        scale: S,
    ) -> Result<Array2<S>, Error> {
        let seeds = |shape: &[usize]| {
            let rows = seed_rows(self.seeds.clone(), shape.iter().product());
            let stacked = [&[self.seeds.len()], shape].concat();
            rows.mapv(|entry| S::from_f64(entry) * scale).into_shape_with_order(stacked).unwrap()
        };
        let entries: Vec<S> = if self.mode == Mode::Duals {
            let active = || self.active.iter().map(|&input| &inputs[input]);
            let mut entries = Vec::new();
            for seed in seeds(&[active().map(Tensor::len).sum()]).outer_iter() {
                let mut seed = seed.to_slice().unwrap();
                let part =
                    |x: &Tensor<S>| Tensor::from_scalars(x.shape(), seed.split_off(..x.len()).unwrap());
                let (x, tangent) = (arguments(active().cloned()), arguments(active().map(part)));
                entries.extend(
                    jvp(|x| f.call(&lifted(inputs, self.active, x, Dual::lift_tensor)), &x, &tangent)?.1,
                );
            }
            entries
        } else {
            let linear = linearized(f, inputs, self.active)?;
            let stack = match self.mode {
                Mode::Reverse => linear.vjp_stacked(&seeds(linear.output_shape()))?,
                _ => linear.jvp_stacked(&seeds(linear.input_shape()))?,
            };
            stack.into_iter().collect()
        };
        Ok(Array2::from_shape_vec((self.seeds.len(), entries.len() / self.seeds.len()), entries).unwrap())
    }
}

/// A product as a function of the expression's inputs and, last, of the scale of its seeds. So the rules are
/// differentiated in their seeds too.
#[derive(Clone, Copy)]
pub struct Derivative<'a> {
    pub of: Expression<'a>,
    pub product: &'a Product<'a>,
}

impl Derivative<'_> {
    pub fn scale() -> ArrayD<f64> {
        arr0(0.75).into_dyn()
    }
}

impl Subject for Derivative<'_> {
    fn call<S: Number>(&self, inputs: &[Tensor<S>]) -> Result<Tensor<S>, Error> {
        let (scale, inputs) = inputs.split_last().unwrap();
        let rows = self.product.of(&self.of, inputs, scale.item())?;
        Ok(Tensor::from_scalars(rows.shape(), rows.as_slice().unwrap()))
    }
}
