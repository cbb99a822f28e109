//! Every elementary function at ordinary and extreme points, beside mpmath.

use std::cell::RefCell;
use std::collections::BTreeSet;

use dualtape::Float;
use dualtape::prelude::*;
use dualtape_workspace::assert_close;
use dualtape_workspace::elementary::{Row, on_scalars, rows, special_rows};

use crate::Outcome;
use crate::behaviour::fails;
use crate::suite::Suite;

fn add_table<'a, F: Float>(suite: &mut Suite<'a>, faults: &'a RefCell<Vec<String>>) -> Outcome {
    let mut added = BTreeSet::new();
    for row in rows() {
        let Some(x) = row.point_as::<F>() else { continue };
        let name = format!("w{}_{}", size_of::<F>(), row.name.replace([' ', '.'], "_").replace('-', "minus"));
        if added.insert(name.clone()) {
            let f = compile(|x: &[_]| on_scalars(row.name, x), &vec![F::from_f64(0.7); x.len()][..])?;
            suite.add(&name, f.export(&name), &["hessian"])?;
        }
        suite.call(&format!("{name}_hessian"), &[&x[..]], move |answer| {
            let numbers: Vec<F> = answer.numbers.iter().map(|&it| F::from_f64(it)).collect();
            let (value, derivatives) = numbers.split_at(1);
            let (first, second) = derivatives.split_at(row.point.len());
            let found = [value, first, second]
                .into_iter()
                .zip(0..)
                .filter_map(|(got, order)| row.mismatch(order, got));
            faults
                .borrow_mut()
                .extend(found.map(|fault| format!("{}, {} bytes: {fault}", answer.language, size_of::<F>())));
        });
    }
    Ok(())
}

#[test]
#[ignore = "needs a C compiler"]
fn values_and_two_orders_match_the_table() -> Outcome {
    let faults = RefCell::default();
    let mut suite = Suite::default();
    add_table::<f64>(&mut suite, &faults)?;
    add_table::<f32>(&mut suite, &faults)?;
    suite.check("elementary");
    assert!(faults.borrow().is_empty(), "{}", faults.borrow().join("\n"));
    Ok(())
}

/// The largest error of the value and the derivatives in `got`, each relative to its own size.
fn error(row: &Row, got: &[f64]) -> f64 {
    // Near a zero of a Bessel function the error is relative to the height of its waves.
    let is_wave = row.name.starts_with("bessel_j") && row.point[0].abs() > 1.0;
    let floor = if is_wave { 0.1 / row.point[0].abs().sqrt() } else { 1e-290 };
    let due = [&row.value, &row.first, &row.second].into_iter().flatten().flatten();
    let errors = got.iter().zip(due).map(|(got, due)| ((got - due) / due.abs().max(floor)).abs());
    errors.max_by(f64::total_cmp).expect("there is a value")
}

#[test]
#[ignore = "needs a C compiler"]
fn special_functions_match_mpmath() -> Outcome {
    let (mut suite, mut added) = (Suite::default(), BTreeSet::new());
    for row in special_rows() {
        // The series of several arguments are plain arithmetic, and long. They have another form beyond a shape of 256.
        let is_series = row.point.len() > 1;
        let is_large =
            is_series && row.name != "ln_beta" && row.point[1..].iter().any(|&shape| shape > 256.0);
        let (name, method) = (format!("f64_{}", row.name), if is_series { "gradient" } else { "hessian" });
        if added.insert(row.name) {
            let f = compile(|x: &[_]| on_scalars(row.name, x), &vec![0.7_f64; row.point.len()][..])?;
            suite.add(&name, f.export(&name), &[method])?;
            if !is_series {
                let (name, row) = (format!("f32_{}", row.name), row.clone());
                let f = compile(|x: &[_]| on_scalars(row.name, x), &[0.7_f32][..])?;
                suite.add(&name, f.export(&name), &["gradient"])?;
                let (value, slope) = value_and_grad(|x| on_scalars(row.name, x), &[0.125_f64][..])?;
                suite.call(&format!("{name}_gradient"), &[&[0.125_f32]], move |answer| {
                    assert_close(&answer.numbers, &[value, slope[0]], 1e-6)
                });
            }
        }
        suite.call(&format!("{name}_{method}"), &[&row.point.clone()[..]], move |answer| {
            assert_eq!(answer.status > 0, is_large, "{row:?}");
            assert!(is_large || error(&row, &answer.numbers) < 1e-12, "{row:?}: {answer:?}");
        });
    }
    for (name, outside) in [("normal_quantile", 1.5), ("bessel_j1", f64::NAN), ("bessel_i1e", f64::NAN)] {
        suite.call(&format!("f64_{name}_hessian"), &[&[outside]], fails(0));
    }
    suite.check("special");
    Ok(())
}
