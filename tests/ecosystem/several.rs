//! Lists of tensors in, tuples and extra values out, and numbers on the left of tensors.

use dualtape::prelude::*;
use dualtape::{Differentiable, Error, ErrorKind, Float, value_and_grad_with_aux};
use ndarray::array;

use crate::Outcome;

#[test]
fn a_vec_of_tensors_is_an_input() -> Outcome {
    fn product<S: Scalar>(x: &[Tensor<S>]) -> S {
        x[2].sum() * x[3].sum()
    }
    let empty = Tensor::<f64>::zeros(&[0]);
    let x = vec![empty.clone(), empty, Tensor::constant(array![[1.0, 2.0]]), Tensor::constant(array![4.0])];
    let gradient = grad(|x| product(x), &x)?;
    assert_eq!((gradient[2].shape(), gradient.to_flat()), (&[1, 2][..], vec![4.0, 4.0, 3.0]));
    assert_eq!(hvp(|x| product(x), &x, &x)?, gradient);
    assert_eq!(grad(|(x, scale)| product(x) * scale, &(&x, 1.0))?, (gradient, 12.0));
    assert_eq!(jvp(|x| product(x), &x, &x[..3].to_vec()).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(jvp(|x| x[2].sum(), &x[..3].to_vec(), &x[..3].to_vec())?, (3.0, 3.0));
    Ok(())
}

fn several<S: Scalar>(x: &[S]) -> (S, Vec<S>, (Tensor<S>, [S; 1])) {
    (x[0] * x[1], vec![x[0], x[1] * 3.0], (Tensor::full(&[1, 1], x[1]), [-x[0]]))
}

#[test]
fn a_tuple_is_an_output() -> Outcome {
    let x = [2.0, 5.0];
    let (value, slopes) = value_and_jacobian(several, &x)?;
    assert_eq!(value, (10.0, vec![2.0, 15.0], (array![[5.0]].into_dyn(), [-2.0])));
    assert_eq!(slopes, array![[5.0, 2.0], [1.0, 0.0], [0.0, 3.0], [0.0, 1.0], [-1.0, 0.0]]);
    assert_eq!(jacfwd(several, &x)?, slopes);
    assert_eq!(jvp(several, &x, &[1.0, 1.0])?.1, (7.0, vec![1.0, 3.0], (array![[1.0]].into_dyn(), [-1.0])));
    assert_eq!(vjp(several, &x, &(1.0, [1.0, 1.0], (array![[1.0]], [1.0])))?.1, [5.0, 6.0]);

    let misplaced = ([1.0, 1.0], 1.0, (array![[1.0]], [1.0]));
    assert_eq!(vjp(several, &x, &misplaced).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(linearize(several, &x)?.vjp(&misplaced).unwrap_err().kind(), ErrorKind::Shape);
    assert!(grad(several, &x).unwrap_err().to_string().contains("value_and_grad_with_aux"));
    Ok(())
}

#[test]
fn a_loss_returns_extra_values() -> Outcome {
    let checked =
        |x: &[Var]| if x[0] > 0.0 { Ok((x[0] * x[1], x.len())) } else { Err(Error::user("negative")) };
    assert_eq!(value_and_grad_with_aux(checked, &[2.0, 5.0])?, (10.0, 2, [5.0, 2.0]));
    assert_eq!(value_and_grad_with_aux(checked, &[-2.0, 5.0]).unwrap_err().kind(), ErrorKind::User);
    Ok(())
}

#[test]
fn a_number_stands_on_the_left_of_a_tensor_in_generic_code() -> Outcome {
    fn literals<S: Scalar>(k: S, x: &Tensor<S>) -> S {
        let typed: f64 = 0.5 * 2.0;
        (2.0 * x).sum() + (k * x).sum() + (typed - x.clone()).sum() + (k / (1.0 + x)).sum()
    }
    fn any_width<F: Float, S: Scalar<F>>(constant: F, k: S, x: &Tensor<S>) -> S {
        (k * (constant * x)).sum()
    }
    let (in_k, in_x) = grad(|(k, x)| literals(*k, x), &(4.0, array![1.0, 3.0]))?;
    assert_eq!((in_k, in_x), (4.75, array![4.0, 4.75]));
    assert_eq!(grad(|(k, x)| any_width(2.0, *k, x), &(4.0_f32, array![3.0]))?, (6.0, array![8.0]));
    Ok(())
}
