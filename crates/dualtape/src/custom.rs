//! A function whose derivatives the user supplies.

use std::fmt;
use std::sync::Arc;

use dualtape_core::error::{OrRaise, raise};
use dualtape_core::plumbing::stacked_shape;
use dualtape_core::{
    Cotangents, Error, ErrorKind, Float, Keep, Number, Point, Primitive, Shape, Tangents, Tensor, limits,
};
use smallvec::SmallVec;

/// Writes all the partial derivatives of one order, into zeros. Order 0 is the value.
type Partials<F> = Arc<dyn Fn(&[F], &mut [F]) + Send + Sync>;

/// A function of any number of inputs, given by closures on plain floats.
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
    /// How many results it has, unless it is one number.
    outputs: Option<usize>,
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
        Self { name: name.into(), outputs: None, orders: [value, Arc::new(gradient)].into() }
    }

    /// A function with several `outputs`, for [`eval_vector`](Self::eval_vector).
    ///
    /// Both closures get the inputs, and zeros to overwrite: `values` one for each output, and `jacobian` a row
    /// for each output.
    ///
    /// ```
    /// use dualtape::prelude::*;
    /// let polar = CustomRule::vector(
    ///     "polar",
    ///     2,
    ///     |x: &[f64], y| y.copy_from_slice(&[x[0] * x[1].cos(), x[0] * x[1].sin()]),
    ///     |x, j| j.copy_from_slice(&[x[1].cos(), -x[0] * x[1].sin(), x[1].sin(), x[0] * x[1].cos()]),
    /// );
    /// assert_eq!(jacobian(|x| polar.eval_vector(x), &[2.0, 0.0])?, ndarray::array![[1.0, 0.0], [0.0, 2.0]]);
    /// # Ok::<(), dualtape::Error>(())
    /// ```
    pub fn vector(
        name: &str,
        outputs: usize,
        values: impl Fn(&[F], &mut [F]) + Send + Sync + 'static,
        jacobian: impl Fn(&[F], &mut [F]) + Send + Sync + 'static,
    ) -> Self {
        let values: Partials<F> = Arc::new(values);
        Self { name: name.into(), outputs: Some(outputs), orders: [values, Arc::new(jacobian)].into() }
    }

    /// Adds second derivatives. `hessian` gets the n inputs, and n × n zeros to overwrite for each output,
    /// both triangles.
    #[must_use]
    pub fn with_hessian(self, hessian: impl Fn(&[F], &mut [F]) + Send + Sync + 'static) -> Self {
        let orders = [self.orders[0].clone(), self.orders[1].clone(), Arc::new(hessian)];
        Self { orders: orders.into(), ..self }
    }

    /// Applies the function, in whatever mode `S` stands for.
    ///
    /// # Panics
    /// If it does not have exactly one output.
    #[track_caller]
    pub fn eval<S: Number<Float = F>>(&self, inputs: &[S]) -> S {
        if let Some(outputs) = self.outputs.filter(|&outputs| outputs != 1) {
            let cause = format!("this rule has {outputs} outputs; call `eval_vector`");
            raise(Error::new(ErrorKind::Shape, &self.name, cause));
        }
        if S::PLAIN || S::FIRST_ORDER {
            return self.first_order(inputs);
        }
        self.on_tensors(inputs).item()
    }

    /// [`eval`](Self::eval) for any number of outputs.
    #[track_caller]
    pub fn eval_vector<S: Number<Float = F>>(&self, inputs: &[S]) -> Vec<S> {
        if S::PLAIN || S::FIRST_ORDER {
            return self.first_order_rows(inputs).or_raise();
        }
        self.on_tensors(inputs).to_scalars()
    }

    #[track_caller]
    fn on_tensors<S: Number<Float = F>>(&self, inputs: &[S]) -> Tensor<S> {
        let packed = Tensor::from_scalars(&[inputs.len()], inputs);
        Derivative { rule: self.clone(), order: 0 }.apply([packed]).or_raise()
    }

    /// [`first_order`](Self::first_order) for each output, from one call of each closure.
    fn first_order_rows<S: Number<Float = F>>(&self, inputs: &[S]) -> Result<Vec<S>, Error> {
        let (x, outputs) = (plain_values(inputs), self.outputs.unwrap_or(1));
        let partials = |order: usize| -> Result<Vec<F>, Error> {
            let len = limits::entry_count(&self.name, &[outputs, x.len()][..=order])?;
            let mut partials = limits::zeros(&self.name, len)?;
            self.orders[order](&x, &mut partials);
            Ok(partials)
        };
        let values = partials(0)?.into_iter();
        if S::PLAIN || x.is_empty() {
            return Ok(values.map(S::from).collect());
        }
        let jacobian = partials(1)?;
        Ok(values
            .zip(jacobian.chunks(x.len()))
            .map(|(value, row)| crate::dot(inputs, row).with_value(value))
            .collect())
    }

    /// The common case stays among scalars, where it is one sum on the tape.
    fn first_order<S: Number<Float = F>>(&self, inputs: &[S]) -> S {
        let x = plain_values(inputs);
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

fn plain_values<S: Number>(inputs: &[S]) -> SmallVec<[S::Float; 8]> {
    inputs.iter().map(|input| input.unguarded_float()).collect()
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
        Ok(self.rule.outputs.into_iter().chain(std::iter::repeat_n(inputs[0][0], self.order)).collect())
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
