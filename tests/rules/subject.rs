//! A case of the table as a function that the checks can call at any number type.
//!
//! Only the expressions are compiled for each case. The transforms around them are compiled once for all.

use std::any::Any;

use dualtape::{Dual, Error, Jet, Number, Primitive, Tensor, Var};
use dualtape_core::io::SLICE_LANES;
use dualtape_forward::{Along, Curvature};
use dualtape_ops::table::{Erased, Function};

use crate::layout::Layout;

/// A function of tensors under test.
pub trait Subject {
    fn call<S: Number>(&self, inputs: &[Tensor<S>]) -> Result<Tensor<S>, Error>;
}

type Instance<S> = fn(&[Tensor<S>]) -> Result<Tensor<S>, Error>;

/// An expression compiled for both widths, under up to two levels of differentiation, and for Taylor mode.
pub struct Instances(Vec<Box<dyn Any>>);

impl Erased for Instances {
    fn of<E: Function>() -> Self {
        macro_rules! at {
            ($($S:ty),+) => { vec![$(Box::new(E::call::<$S> as Instance<$S>)),+] };
        }
        Self(at! {
            f64, Dual<f64>, Var<f64>, Dual<Dual<f64>>, Dual<Var<f64>>, Var<Dual<f64>>, Var<Var<f64>>,
            f32, Dual<f32>, Var<f32>, Dual<Dual<f32>>, Dual<Var<f32>>, Var<Dual<f32>>, Var<Var<f32>>,
            Jet<f64, Along<5>>, Jet<f64, Curvature<SLICE_LANES>>
        })
    }
}

/// A case of the table. With a layout, its inputs, their tangents and its cotangents all arrive in that one.
#[derive(Clone, Copy)]
pub struct Expression<'a> {
    pub source: &'a str,
    pub instances: &'a Instances,
    pub layout: Option<Layout>,
}

impl Subject for Expression<'_> {
    fn call<S: Number>(&self, inputs: &[Tensor<S>]) -> Result<Tensor<S>, Error> {
        let instance = self.instances.0.iter().find_map(|any| any.downcast_ref::<Instance<S>>());
        let instance = instance.expect("the cases are compiled for this number type");
        let Some(layout) = self.layout else { return instance(inputs) };
        let views: Result<Vec<_>, Error> = inputs.iter().map(|input| layout.apply([input.clone()])).collect();
        layout.apply([instance(&views?)?])
    }
}
