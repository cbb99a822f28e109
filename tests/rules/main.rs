//! The checks that every row of the table of built-in operations must pass.
//!
//! `DUALTAPE_RULE=cumprod cargo test --test rules` runs only the cases whose source holds that text.

mod checker;
mod checks;
mod extremes;
mod jets;
mod layout;
mod product;
mod subject;

use std::panic::{AssertUnwindSafe, catch_unwind};

use dualtape::Error;
use dualtape_ops::table::sections;
use ndarray::ArrayD;

use crate::layout::Layout;
use crate::product::{Derivative, MODES, Product};
use crate::subject::{Expression, Instances};

type Point = [ArrayD<f64>];

/// Runs `check` at every point of every case, and reports all those that fail.
fn for_each_point(check: impl Fn(Expression<'_>, &Point) -> Result<(), Error>) {
    let filter = std::env::var("DUALTAPE_RULE").unwrap_or_default();
    let rows = sections::<Instances>().into_iter().flat_map(|(_, rows)| rows);
    let (mut points, mut failures) = (0, Vec::new());
    for case in rows.flat_map(|row| row.cases).filter(|case| case.source.contains(&filter)) {
        for point in &case.points {
            points += 1;
            let expression = Expression { source: case.source, instances: &case.function, layout: None };
            let failure = match catch_unwind(AssertUnwindSafe(|| check(expression, point))) {
                Ok(Ok(())) => continue,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it panicked".into(),
            };
            let shapes: Vec<_> = point.iter().map(|input| input.shape()).collect();
            failures.push(format!("`{}` on {shapes:?}: {failure}", case.source));
        }
    }
    assert!(points > 0, "no case holds `{filter}`");
    assert!(failures.is_empty(), "{} of {points} points fail:\n{}", failures.len(), failures.join("\n"));
}

/// Runs `check` on the derivative in each mode and in each choice of inputs, as a function to differentiate.
fn for_each_derivative(
    of: Expression<'_>,
    point: &Point,
    choices: &[Vec<usize>],
    check: impl Fn(Derivative<'_>, &Point) -> Result<(), Error>,
) -> Result<(), Error> {
    let point = [point, &[Derivative::scale()]].concat();
    for mode in MODES {
        for active in choices {
            let product = Product { mode, active, seeds: 5..7 };
            check(Derivative { of, product: &product }, &point)
                .map_err(|error| Error::user(format!("differentiating {product:?}: {error}")))?;
        }
    }
    Ok(())
}

fn every_input(point: &Point) -> Vec<usize> {
    (0..point.len()).collect()
}

/// Each choice of the inputs to differentiate. The others are constants.
fn subsets(point: &Point) -> Vec<Vec<usize>> {
    let subset = |bits: usize| (0..point.len()).filter(|input| bits >> input & 1 == 1).collect();
    (1..1 << point.len()).map(subset).collect()
}

#[test]
fn first_derivatives_match_finite_differences_in_every_mode() {
    for_each_point(|f, point| checks::against_differences(&f, point, &subsets(point)));
}

#[test]
fn second_derivatives_match_finite_differences_in_every_pair_of_modes() {
    for_each_point(|f, point| {
        for_each_derivative(f, point, &subsets(point), |derivative, point| {
            let alone = (0..point.len()).map(|input| vec![input]);
            checks::against_differences(
                &derivative,
                point,
                &Vec::from_iter(alone.chain([every_input(point)])),
            )
        })
    });
}

#[test]
fn whole_jacobians_match_finite_differences() {
    for_each_point(|f, point| checks::whole_jacobian(&f, point));
}

#[test]
fn the_vjp_is_the_transpose_of_the_jvp() {
    for_each_point(|f, point| {
        subsets(point).iter().try_for_each(|active| checks::transposes(&f, point, active))
    });
}

#[test]
fn stacked_seeds_equal_looped_seeds() {
    for_each_point(|f, point| subsets(point).iter().try_for_each(|active| checks::stacks(&f, point, active)));
}

#[test]
fn views_equal_copies_at_first_and_second_order() {
    for_each_point(|f, point| {
        let all = [every_input(point)];
        for layout in [Layout::Transposed, Layout::Reversed, Layout::Spaced] {
            let views = Expression { layout: Some(layout), ..f };
            checks::agree(&views, &f, point)?;
            for_each_derivative(f, point, &all, |derivative, point| {
                checks::agree(&Derivative { of: views, ..derivative }, &derivative, point)
            })?;
        }
        Ok(())
    });
}

#[test]
fn broadcast_views_equal_copies() {
    for_each_point(|f, point| checks::broadcasts(&f, point));
}

#[test]
fn declared_structures_cover_the_jacobian_at_first_and_second_order() {
    for_each_point(|f, point| {
        subsets(point).iter().try_for_each(|active| checks::sparsity(&f, point, active))?;
        for_each_derivative(f, point, &[every_input(point)], |derivative, point| {
            checks::sparsity(&derivative, point, &every_input(point))
        })
    });
}

#[test]
fn an_infinite_seed_does_not_spread_over_zero_slopes() {
    for_each_point(|f, point| {
        // From order 3, some zero slopes of this factor are sums that cancel, and infinity minus infinity is NaN.
        let cancels = f.source.contains("cholesky") && point[0].shape().last() > Some(&2);
        if cancels { Ok(()) } else { checks::zeros_win(&f, point) }
    });
}

#[test]
fn rows_of_vastly_different_size_keep_their_slopes() {
    for_each_point(|f, point| {
        // At 1e20, differences see the slope of a staircase and not of its steps.
        let is_staircase = ["floor", "round"].iter().any(|name| f.source.contains(name));
        if is_staircase { Ok(()) } else { extremes::scaled_rows(&f, point) }
    });
}

#[test]
fn a_slope_at_a_tie_lies_between_those_of_its_sides() {
    for_each_point(|f, point| extremes::ties(&f, point));
}

#[test]
fn small_slopes_have_their_own_precision() {
    for_each_point(|f, point| extremes::small_entries(&f, point));
}

#[test]
fn each_order_of_taylor_mode_is_the_slope_of_the_one_before() {
    for_each_point(|f, point| {
        let has_two_orders = f.source.contains("symmetric_");
        if has_two_orders {
            Ok(())
        } else {
            subsets(point).iter().try_for_each(|active| jets::orders(&f, point, active))
        }
    });
}

#[test]
fn a_laplacian_is_the_sum_of_second_derivatives_by_nested_duals() {
    for_each_point(|f, point| jets::laplacians(&f, point));
}
