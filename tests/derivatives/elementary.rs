//! Every elementary function against the table of high-precision derivatives.

use dualtape::prelude::*;
use dualtape::{Error, Float};
use dualtape_workspace::elementary::{on_scalars, on_tensors, rows};
use ndarray::array;

/// Long enough for a vector loop and its remainder.
const COPIES: usize = 19;

fn evaluate<S: Number>(name: &str, x: &[S], as_tensors: bool) -> S {
    if !as_tensors {
        return on_scalars(name, x);
    }
    let tensors: Vec<_> = x.iter().map(|&entry| Tensor::from_scalars(&[COPIES], &[entry; COPIES])).collect();
    on_tensors(name, &tensors).at(&[1])
}

/// A mode, the order of the derivatives that it gives, and those.
type Outcome<F> = (&'static str, usize, Vec<F>);

fn in_every_mode<F: Float>(name: &str, x: &[F], as_tensors: bool) -> Result<Vec<Outcome<F>>, Error> {
    let onehot =
        |hot: usize| -> Vec<F> { (0..x.len()).map(|place| F::from_f64(f64::from(place == hot))).collect() };
    let lifted = |hot: usize| -> Vec<Dual<F>> { onehot(hot).into_iter().map(Dual::lift).collect() };
    let linear = linearize(|x| evaluate(name, x, as_tensors), x)?;
    let (mut forward, mut dual, mut products, mut dual_twice) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for input in 0..x.len() {
        forward.extend(linear.jvp(&onehot(input))?);
        dual.push(jvp(|x| evaluate(name, x, as_tensors), x, &onehot(input))?.1);
        products.extend(hvp(|x| evaluate(name, x, as_tensors), x, &onehot(input))?);
        for other in 0..x.len() {
            let inner = |x: &[Dual<F>]| Ok(jvp(|x| evaluate(name, x, as_tensors), x, &lifted(other))?.1);
            dual_twice.push(jvp(inner, x, &onehot(input))?.1);
        }
    }
    Ok(vec![
        ("plain", 0, vec![evaluate(name, x, as_tensors)]),
        ("reverse", 1, grad(|x| evaluate(name, x, as_tensors), x)?),
        ("forward", 1, forward),
        ("dual", 1, dual),
        ("lanes", 1, jacfwd(|x| evaluate(name, x, as_tensors), x)?.to_vec()),
        ("hessian", 2, hessian(|x| evaluate(name, x, as_tensors), x)?.into_iter().collect()),
        ("hvp", 2, products),
        ("dual over dual", 2, dual_twice),
    ])
}

fn check_table<F: Float>(as_tensors: bool) {
    let (mut checked, mut failures) = (0, Vec::new());
    for row in rows() {
        let Some(x) = row.point_as::<F>() else { continue };
        checked += 1;
        let outcomes = in_every_mode(row.name, &x, as_tensors).unwrap();
        let mut wrong =
            outcomes.iter().filter_map(|(mode, order, got)| Some((mode, row.mismatch(*order, got)?)));
        failures.extend(
            wrong.next().map(|(mode, mismatch)| format!("{mismatch} ({mode}, and {} more)", wrong.count())),
        );
    }
    assert!(checked > 1000, "only {checked} rows");
    assert!(failures.is_empty(), "{} of {checked} rows differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn scalars_match_the_table() {
    check_table::<f64>(false);
}

#[test]
fn tensors_match_the_table() {
    check_table::<f64>(true);
}

#[test]
fn single_precision_scalars_match_the_table() {
    check_table::<f32>(false);
}

#[test]
fn single_precision_tensors_match_the_table() {
    check_table::<f32>(true);
}

#[test]
fn an_infinite_slope_stays_in_its_own_entry() -> Result<(), Error> {
    let (x, want) = ([0.0_f64, 5.0], array![[f64::INFINITY, 0.0], [0.0, 1.0]]);
    assert_eq!(jacobian(|x| [x[0].sqrt(), x[1]], &x)?, want);
    assert_eq!(jacrev(|x| [x[0].sqrt(), x[1]], &x)?, want);
    assert_eq!(jacfwd(|x| [x[0].sqrt(), x[1]], &x)?, want);
    let (x, powers) = (array![0.0_f64, 5.0], array![0.5, 1.0]);
    assert_eq!(jacobian(|x| x.powf(&powers), &x)?, want.clone().into_dyn());
    assert_eq!(jacfwd(|x| x.powf(&powers), &x)?, want.into_dyn());
    Ok(())
}

#[test]
fn the_sign_of_a_zero_does_not_turn_a_one_sided_slope() -> Result<(), Error> {
    for name in ["sqrt", "cbrt", "ln", "log2", "log10", "powf 0.5"] {
        assert_eq!(grad(|x| on_scalars(name, x), &[-0.0_f64])?, [f64::INFINITY], "{name}");
    }
    Ok(())
}
