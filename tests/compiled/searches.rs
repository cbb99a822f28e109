//! Loops that a comparison of numbers ends.

use super::*;

#[test]
fn a_search_whose_test_ends_at_a_kink_has_its_second_derivative() -> Outcome {
    #[dualtape::branching]
    fn roots<S: Scalar>(x: &[S]) -> S {
        let mut total = S::from(0.0);
        for &square in x {
            let mut root = square + 1.0;
            while (root * root - square).abs() > 1e-14 {
                root = (root + square / root) * 0.5;
            }
            total += root;
        }
        total
    }
    // The roots are exact, so most searches end with `abs` of zero.
    let x = Vec::from_iter((0..200).map(|index| (1.0 + f64::from(index) / 256.0).powi(2)));
    let (mut f, mut gradient, mut product) = (compile(roots, &x)?, x.clone(), x.clone());
    f.hvp_into(&x, &[1.0; 200], &mut gradient, &mut product)?;
    assert_close(&product, &Vec::from_iter(x.iter().map(|square| -0.25 * square.powf(-1.5))), 1e-9);
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

/// `x[0] * x[1]^(steps / 2)`, by a square root in each step that starts from the last.
#[dualtape::branching]
fn repeated_root<S: Scalar>(x: &[S], steps: usize) -> S {
    let mut root = x[0];
    for _ in 0..steps {
        let square = root * root * x[1];
        while (root * root - square).abs() > 1e-15 * square {
            root = (root + square / root) * 0.5;
        }
    }
    root
}

#[test]
fn short_searches_that_wait_for_each_other_stay_compiled() -> Outcome {
    let mut f = compile(|x| repeated_root(x, 300), &[1.0, 1.01])?;
    let [mut gradient, mut product] = [[0.0; 2]; 2];
    for growth in [1.01_f64, 1.02, 0.97, 1.001] {
        let value = f.grad_into(&[2.0, growth], &mut gradient)?;
        assert_eq!(value, repeated_root(&[2.0, growth], 300));
        assert_close(&gradient, &[growth.powi(150), 300.0 * growth.powi(149)], 1e-10);
        f.hvp_into(&[2.0, growth], &[0.0, 1.0], &mut gradient, &mut product)?;
        assert_close(&product, &[150.0 * growth.powi(149), 300.0 * 149.0 * growth.powi(148)], 1e-7);
    }
    // Here no search takes a trip.
    assert_eq!(f.grad_into(&[2.0, 1.0], &mut gradient)?, 2.0);
    assert_eq!(gradient, [1.0, 0.0]);
    assert_eq!((f.stats().traces(), f.stats().taped_calls()), (1, 0));
    assert!(f.stats().operations() < 1000, "all searches share their code");
    Ok(())
}

#[test]
fn searches_that_wait_for_each_other_get_the_room_that_they_need() -> Outcome {
    /// Each step shrinks its number by a tenth until that is at most 1, and then multiplies it by `x[0]`.
    #[dualtape::branching]
    fn sawtooth<S: Scalar>(x: &[S]) -> S {
        let mut level = x[1];
        for _ in 0..20 {
            while level > 1.0 {
                level *= 0.9;
            }
            level *= x[0];
        }
        level
    }
    let (mut f, mut gradient) = (compile(sawtooth, &[1.5, 0.7])?, [0.0; 2]);
    for x in [[1.5, 0.7], [5.0, 0.7], [1e3, 3.0], [1e40, 0.7], [1.1, 0.7]] {
        let value = f.grad_into(&x, &mut gradient)?;
        assert_eq!(value, sawtooth(&x));
        // It is a monomial wherever the trips stay as they are.
        assert_close(&gradient, &[20.0 * value / x[0], value / x[1]], 1e-11);
    }
    assert_eq!((f.stats().traces(), f.stats().taped_calls()), (1, 0));
    Ok(())
}

#[test]
fn a_search_in_each_step_of_a_region_may_read_a_table() -> Outcome {
    use dualtape::flow::{Table, iterate, repeat};
    /// Each step multiplies by the entries of `x` from the first on, until it has passed one that is above 1.
    fn walk<S: Scalar>(x: &[S]) -> S {
        let factors = Table::new(x);
        repeat(400, S::from(1.0), |product: S| {
            let step = |[product, at, _]: [S; 3]| [product * factors.get(at), at + 1.0, factors.get(at)];
            // The first index is zero, but waits for the step before.
            iterate([product, product.less(0.0), S::from(0.0)], |state| state[2].less(1.0), step)[0]
        })
    }
    let mut f = compile(walk, &[1.001; 40])?;
    for last in [0, 3, 39] {
        let x = Vec::from_iter((0..40).map(|at| if at < last { 0.9999 } else { 1.001 }));
        let (value, mut gradient) = (x[..=last].iter().product::<f64>().powi(400), [0.0; 40]);
        assert_close(&[f.grad_into(&x, &mut gradient)?], &[value], 1e-11);
        let due = Vec::from_iter((0..40).map(|at| if at <= last { 400.0 * value / x[at] } else { 0.0 }));
        assert_close(&gradient, &due, 1e-11);
    }
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn short_searches_that_hold_others_are_left_to_the_tape() -> Outcome {
    #[dualtape::branching]
    fn halved<S: Scalar>(x: &[S]) -> S {
        let mut level = x[0];
        for _ in 0..300 {
            let mut rounds = S::from(0.0);
            while rounds < x[2] {
                while level > 1.0 {
                    level *= 0.5;
                }
                rounds += 1.0;
            }
            level *= x[1];
        }
        level
    }
    let (mut f, mut gradient) = (compile(halved, &[0.7, 1.3, 2.0])?, [0.0; 3]);
    for x in [[0.7, 1.3, 2.0], [0.9, 1.7, 1.0]] {
        let value = f.grad_into(&x, &mut gradient)?;
        assert_close(&gradient, &[halved(&x) / x[0], 300.0 * halved(&x) / x[1], 0.0], 1e-11);
        assert_eq!(value, halved(&x));
    }
    assert_reports(&f, "searches wait for each other");
    Ok(())
}

#[test]
fn a_few_long_searches_side_by_side_are_one_loop() -> Outcome {
    /// Each entry shrinks by thousandths until it is below 1, and its square is summed on the way.
    #[dualtape::branching]
    fn decays<S: Scalar>(x: &[S]) -> S {
        let mut total = S::from(0.0);
        for &start in x {
            let (mut level, mut dose) = (start, S::from(0.0));
            while level > 1.0 {
                let square = level * level;
                dose += if level > 0.0 { square } else { square.ln() };
                level *= 0.999;
            }
            total += dose;
        }
        total
    }
    let x = [2.0_f64, 5.0, 3.0];
    let (mut f, mut gradient) = (compile(decays, &[1.5; 3])?, [0.0; 3]);
    f.grad_into(&x, &mut gradient)?;
    let slope = |start: f64| {
        let trips = (start.recip().ln() / 0.999_f64.ln()).ceil();
        2.0 * start * (1.0 - 0.999_f64.powf(2.0 * trips)) / (1.0 - 0.999 * 0.999)
    };
    assert_close(&gradient, &x.map(slope), 1e-10);
    let report = f.report().to_string();
    assert_eq!(report.matches("24 times").count(), 1, "{report}");
    Ok(())
}

#[test]
fn one_long_search_among_many_short_ones_takes_only_its_own_room() -> Outcome {
    use dualtape::flow::{iterate, repeat};
    fn drained<S: Scalar>(x: &[S]) -> S {
        repeat(2000, x[0], |level: S| iterate(level, |level| level.greater(1.0), |level| level - x[2]) + x[1])
    }
    let x = [1e5, 2.0, 1.0];
    let (mut f, mut gradient) = (compile(drained, &x)?, [0.0; 3]);
    assert_eq!(f.grad_into(&x, &mut gradient)?, 3.0);
    assert_eq!(gradient, [1.0, 2000.0, -(99_999.0 + 2.0 * 1999.0)]);
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn a_series_with_a_generous_limit_is_traced_only_as_far_as_it_goes() -> Outcome {
    #[dualtape::branching]
    fn exponentials<S: Scalar>(x: &[S]) -> S {
        let mut total = S::from(0.0);
        for &power in x {
            let (mut term, mut sum) = (S::from(1.0), S::from(1.0));
            for order in 1..400 {
                term *= power / f64::from(order);
                sum += term;
                if term < 1e-17 * sum {
                    break;
                }
            }
            total += sum;
        }
        total
    }
    let point = |largest: f64| Vec::from_iter((1..=100).map(|index| largest * f64::from(index) / 100.0));
    let (mut f, mut gradient) = (compile(exponentials, &point(0.5))?, [0.0; 100]);
    let report = f.report().to_string();
    let operations: usize = report.split(' ').next().and_then(|it| it.parse().ok()).unwrap();
    assert!(operations < 100 * 40 * 20, "{report}");
    // The last two need more terms than any before.
    for x in [0.7, 0.1, 20.0, 150.0].map(point) {
        assert_eq!(f.grad_into(&x, &mut gradient)?, exponentials(&x));
        assert_close(&gradient, &Vec::from_iter(x.iter().map(|power| power.exp())), 1e-12);
    }
    assert_eq!((f.stats().guard_failures(), f.stats().taped_calls()), (2, 0));
    // Here no bound lasts for a second call.
    let mut f = compile(exponentials, &point(0.5))?;
    for x in [0.5, 5.0, 20.0, 60.0].map(point) {
        assert_eq!(f.grad_into(&x, &mut gradient)?, exponentials(&x));
    }
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn a_pattern_has_the_entries_of_trips_that_no_row_has_reached() -> Outcome {
    #[dualtape::branching]
    fn filled<S: Scalar>(x: &[S], brim: f64) -> S {
        let mut level = S::from(0.0);
        for &entry in x {
            level += entry * entry;
            if level > brim {
                break;
            }
        }
        level
    }
    let brims = Vec::from_iter((0..70).map(|row| 2.5 + f64::from(row) * 1e-4));
    let mut f = compile(|x| Vec::from_iter(brims.iter().map(|&brim| filled(x, brim))), &[1.0; 60])?;
    let pattern = f.jacobian_pattern(&[1.0; 60])?;
    let mut values = vec![0.0; 70 * 60];
    f.jacobian_values_into(&[0.125; 60], &pattern, &mut values)?;
    assert_eq!(values, [0.25; 70 * 60]);
    Ok(())
}

#[test]
fn a_full_stack_leaves_the_others_as_they_are() -> Outcome {
    #[dualtape::branching]
    fn two_kinds<S: Scalar>(x: &[S]) -> S {
        let mut level = x[0];
        for _ in 0..8 {
            while level > 1.0 {
                level -= x[2];
            }
            level += x[1];
        }
        for _ in 0..5000 {
            while level > 2.0 {
                level *= 0.5;
            }
            level += 1.5;
        }
        level + x[0]
    }
    let (mut f, mut gradient) = (compile(two_kinds, &[3.0, 2.0, 1.0])?, [0.0; 3]);
    // The second kind forgets where it started, and settles on 3.
    assert_eq!(f.grad_into(&[1e5, 2.0, 1.0], &mut gradient)?, 1e5 + 3.0);
    assert_close(&gradient, &[1.0, 0.0, 0.0], 1e-12);
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn a_count_that_starts_again_needs_no_guard() -> Outcome {
    /// The sum of the entries that are at least the third positive one in a row.
    #[dualtape::branching]
    fn streaks<S: Scalar>(x: &[S]) -> S {
        let (mut streak, mut total) = (0, S::from(0.0));
        for &entry in x {
            if entry > 0.0 {
                streak += 1;
            } else {
                streak = 0;
            }
            if streak >= 3 {
                total += entry;
            }
        }
        total
    }
    let (mut f, mut gradient) = (compile(streaks, &[1.0; 8])?, [0.0; 8]);
    assert_eq!(f.grad_into(&[1.0, 2.0, -1.0, 3.0, 4.0, 5.0, 6.0, 0.0], &mut gradient)?, 11.0);
    assert_eq!(gradient, [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
    assert_eq!(f.stats().guard_failures(), 0);
    Ok(())
}
