//! A scalar function whose derivatives the user supplies.

use std::fmt;
use std::sync::Arc;

use dualtape_core::error::OrRaise;
use dualtape_core::plumbing::stacked_shape;
use dualtape_core::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Tangents, Tensor, limits,
};
use smallvec::SmallVec;

/// Writes all the partial derivatives of one order, into zeros. Order 0 is the value.
type Partials<F> = Arc<dyn Fn(&[F], &mut [F]) + Send + Sync>;

/// A scalar function of any number of inputs, given by closures on plain floats.
///
/// It brings in code that dualtape cannot see: a C library, a table, a solver. It works in every transform,
/// and asking for an order of derivative that it does not give is an error.
///
/// ```
/// use dualtape::prelude::*;
/// let gain = 3.0;
/// let power = CustomRule::new(
///     "power",
///     move |x: &[f64]| gain * x[0] * x[1],
///     move |x, gradient| gradient.copy_from_slice(&[gain * x[1], gain * x[0]]),
/// );
/// assert_eq!(grad(|x| power.eval(x), &[2.0, 5.0])?, [15.0, 6.0]);
/// assert!(hessian(|x| power.eval(x), &[2.0, 5.0]).is_err());
/// # Ok::<(), dualtape::Error>(())
/// ```
#[derive(Clone)]
pub struct CustomRule<F = f64> {
    name: Arc<str>,
    orders: Arc<[Partials<F>]>,
}

impl<F: Float> CustomRule<F> {
    /// A function with first derivatives. `gradient` gets the inputs, and a zero to overwrite for each.
    ///
    /// The closures own what they capture, since compiled code calls them later: write `move`, and
    /// share large data through an `Arc`.
    pub fn new(
        name: &str,
        value: impl Fn(&[F]) -> F + Send + Sync + 'static,
        gradient: impl Fn(&[F], &mut [F]) + Send + Sync + 'static,
    ) -> Self {
        let value: Partials<F> = Arc::new(move |x, out| out[0] = value(x));
        Self { name: name.into(), orders: [value, Arc::new(gradient)].into() }
    }

    /// Adds second derivatives. `hessian` gets the n inputs, and n × n zeros to overwrite, both triangles.
    #[must_use]
    pub fn with_hessian(self, hessian: impl Fn(&[F], &mut [F]) + Send + Sync + 'static) -> Self {
        let orders = [self.orders[0].clone(), self.orders[1].clone(), Arc::new(hessian)];
        Self { orders: orders.into(), ..self }
    }

    /// Applies the function, in whatever mode `S` stands for.
    #[track_caller]
    pub fn eval<S: Number<Float = F>>(&self, inputs: &[S]) -> S {
        if S::PLAIN || S::FIRST_ORDER {
            return self.first_order(inputs);
        }
        let packed = Tensor::from_scalars(&[inputs.len()], inputs);
        Derivative { rule: self.clone(), order: 0 }.apply([packed]).or_raise().item()
    }

    /// The common case stays among scalars, where it is one sum on the tape.
    fn first_order<S: Number<Float = F>>(&self, inputs: &[S]) -> S {
        let x: SmallVec<[F; 8]> = inputs.iter().map(|input| input.value()).collect();
        let mut value = [F::zero()];
        self.orders[0](&x, &mut value);
        if S::PLAIN {
            return S::from(value[0]);
        }
        let mut partials = SmallVec::<[F; 8]>::from_elem(F::zero(), x.len());
        self.orders[1](&x, &mut partials);
        crate::dot(inputs, &partials).with_value(value[0])
    }
}

impl<F> fmt::Debug for CustomRule<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("CustomRule");
        fields.field("name", &self.name).field("order", &(self.orders.len() - 1)).finish()
    }
}

/// All the partials of one order, as a primitive whose rules call for the next order.
#[derive(Clone)]
struct Derivative<F> {
    rule: CustomRule<F>,
    order: usize,
}

impl<F: Float> Derivative<F> {
    /// This primitive's Jacobian, `[outputs, inputs]`.
    fn jacobian<S: Number<Float = F>>(&self, at: &Point<S>) -> Result<Tensor<S>, Error> {
        let order = self.order + 1;
        if order == self.rule.orders.len() {
            let remedy = if order == 2 { "; add them with `with_hessian`" } else { "" };
            let cause = format!("this custom rule gives no derivatives of order {order}{remedy}");
            return Err(Error::new(ErrorKind::MissingRule, self.name(), cause));
        }
        let partials = Self { rule: self.rule.clone(), order }.apply([at.input(0).clone()])?;
        Ok(partials.reshape(&[at.output_shape().iter().product(), at.input(0).len()]))
    }
}

impl<F: Float> Primitive<F> for Derivative<F> {
    fn name(&self) -> &str {
        &self.rule.name
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_elem(inputs[0][0], self.order))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let mut partials = limits::zeros(self.name(), shape.iter().product())?;
        self.rule.orders[self.order](&inputs[0].clone().into_scalars()?, &mut partials);
        Tensor::from_vec(shape, partials)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        let rows = tangents.get_or_zeros(0, at)?.reshape(&[tangents.seeds(), 1, at.input(0).len()]);
        let sums = rows.strong_mul(self.jacobian(at)?).sum_axis(2);
        Ok(sums.reshape(&stacked_shape(tangents.seeds(), at.output_shape())))
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let columns = cotangent.reshape(&[inputs.seeds(), at.output_shape().iter().product(), 1]);
        inputs.add(0, columns.strong_mul(self.jacobian(at)?).sum_axis(1))
    }

    fn keeps(&self, _active: &[bool]) -> Keep {
        Keep::NOTHING.input(0)
    }
}
