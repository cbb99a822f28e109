//! Closures that are long enough to run as loops.

use dualtape::ErrorKind;

use super::*;

#[expect(dead_code, reason = "the race uses all ten")]
#[allow(clippy::needless_range_loop, clippy::assign_op_pattern, reason = "it is code as people write it")]
mod ordinary {
    use dualtape::Scalar;

    include!("../support/ordinary_loops.rs");
}

fn rosenbrock<S: Scalar>(x: &[S]) -> S {
    x.windows(2).map(|w| 100.0 * (w[1] - w[0] * w[0]).powi(2) + (1.0 - w[0]).powi(2)).sum()
}

fn ramp(len: usize, phase: f64) -> Vec<f64> {
    (0..len).map(|index| (index as f64 * 0.37 + phase).sin()).collect()
}

#[test]
fn every_method_matches_the_formulas() -> Outcome {
    prefer_loops();
    let n = 400;
    let (mut f, x) = (compile(rosenbrock, &ramp(n, 0.0))?, ramp(n, 1.0));
    let (mut gradient, mut hessian) = (vec![0.0; n], vec![0.0; n * n]);
    for i in 0..n - 1 {
        let gap = x[i + 1] - x[i] * x[i];
        gradient[i] += -400.0 * x[i] * gap - 2.0 * (1.0 - x[i]);
        gradient[i + 1] += 200.0 * gap;
        hessian[i * n + i] += 800.0 * x[i] * x[i] - 400.0 * gap + 2.0;
        hessian[(i + 1) * (n + 1)] += 200.0;
        [hessian[i * n + i + 1], hessian[(i + 1) * n + i]] = [-400.0 * x[i]; 2];
    }
    assert_first_order(&mut f, &x, &[rosenbrock(&x)], &gradient, 1e-11);
    assert_second_order(&mut f, &x, (rosenbrock(&x), &gradient, &hessian), 1e-11);
    assert_eq!((f.value(&x)?, f.stats().taped_calls()), (rosenbrock(&x), 0));
    ["grad_into: loops", "hvp_into: loops", "hessian_into: loops"]
        .iter()
        .for_each(|text| assert_reports(&f, text));
    assert_eq!(f.grad_into(&x, &mut [0.0]).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn a_large_jacobian_goes_by_rows_or_by_columns() -> Outcome {
    /// Output `i` is the sum over `k` of `sin(k + i) x[k % n]²`.
    fn moments<S: Scalar>(x: &[S], outputs: usize) -> Vec<S> {
        let term = |i: usize, k: usize| x[k % x.len()] * x[k % x.len()] * ((k + i) as f64).sin();
        (0..outputs).map(|i| (0..3000).map(|k| term(i, k)).sum()).collect()
    }
    prefer_loops();
    for (n, m) in [(3, 5), (6, 4)] {
        let (mut f, x) = (compile(|x| moments(x, m), &ramp(n, 0.0))?, ramp(n, 1.0));
        let entry = |at: usize| {
            (at % n..3000).step_by(n).map(|k| 2.0 * x[at % n] * ((k + at / n) as f64).sin()).sum()
        };
        assert_first_order(&mut f, &x, &moments(&x, m), &(0..m * n).map(entry).collect::<Vec<f64>>(), 1e-10);
        assert_reports(&f, "jacobian_into: loops");
    }
    Ok(())
}

#[test]
fn ordinary_programs_have_few_bodies() -> Outcome {
    for (name, body) in [("chain", "8 operations, 99999 times"), ("forces", "17 operations, 44850 times")] {
        let (x, data) = ordinary::setup(name);
        let mut f = compile(|x| ordinary::eval(name, x, &data), &x)?;
        let (x, mut gradient): (Vec<f64>, _) = (x.iter().map(|entry| entry * 1.01).collect(), x);
        assert_eq!(f.grad_into(&x, &mut gradient)?, ordinary::eval(name, &x, &data));
        assert_close(&gradient, &grad(|x| ordinary::eval(name, x, &data), &x)?, 1e-9);
        assert_reports(&f, body);
    }
    Ok(())
}

#[test]
fn code_does_not_grow_with_the_steps() -> Outcome {
    /// Each step has a constant of its own, and an edge that is computed from its interior.
    fn heat<S: Scalar>(start: &[S], steps: usize) -> S {
        let mut u = start.to_vec();
        for step in 0..steps {
            let (before, last) = (u.clone(), u.len() - 1);
            (1..last).for_each(|i| {
                u[i] = (before[i - 1] + before[i + 1]) * before[i] * (0.4 + 1e-3 * step as f64)
            });
            u[last] = u[last - 1] * 2.0 - u[last - 2];
        }
        u[150]
    }
    prefer_loops();
    let operations = |steps: usize| {
        let mut f = compile(|u| heat(u, steps), &ramp(300, 0.0))?;
        assert_eq!(f.value(&[1.1; 300])?, heat(&[1.1; 300], steps));
        Ok::<u64, dualtape::Error>(f.stats().operations())
    };
    let (few, many) = (operations(10)?, operations(60)?);
    assert!(many < 2 * few.max(100), "{few} operations grew to {many}");
    Ok(())
}

#[test]
fn a_narrow_recurrence_is_one_loop() -> Outcome {
    let steps = 5000;
    let mut f = compile(|p| (0..steps).fold(p[0], |y, _| y * p[1] + p[2]), &[1.0, 0.5, 0.0])?;
    let (rate, mut gradient) = (0.9999_f64, [0.0; 3]);
    f.grad_into(&[2.0, rate, 0.0], &mut gradient)?;
    let due = [
        rate.powi(steps),
        2.0 * f64::from(steps) * rate.powi(steps - 1),
        (1.0 - rate.powi(steps)) / (1.0 - rate),
    ];
    assert_close(&gradient, &due, 1e-10);
    assert!(f.stats().operations() < 200, "{}", f.report());
    Ok(())
}

#[test]
fn care_is_taken_only_where_and_while_it_is_needed() -> Outcome {
    fn drag<S: Scalar>(v: &[S]) -> S {
        let forces: Vec<S> = v.iter().map(|&v| v * (v * v).sqrt()).collect();
        forces.windows(2).map(|pair| pair[0] * pair[1] + pair[0]).sum()
    }
    let mut f = compile(drag, &ramp(2000, 0.5))?;
    let (moving, mut gradient) = (ramp(2000, 1.0), vec![0.0; 2000]);
    f.grad_into(&moving, &mut gradient)?;
    let before = gradient.clone();
    f.grad_into(&[0.0; 2000], &mut gradient)?;
    assert_eq!(gradient, [0.0; 2000]);
    assert_reports(&f, "\n1 bodies met an infinity");
    f.grad_into(&moving, &mut gradient)?;
    assert_eq!(gradient, before);
    assert!(!f.report().to_string().contains("infinity"));
    Ok(())
}

/// The diagonal terms are constant, though the root's slope at zero is infinite.
fn distances<S: Scalar>(x: &[S]) -> S {
    x.iter().flat_map(|&a| x.iter().map(move |&b| (a - b).max(S::from(-1.0)).cbrt() * 0.5 + a)).sum()
}

#[test]
fn paths_that_cancel_stop_an_infinite_derivative() -> Outcome {
    let x: Vec<f64> = (0..40).map(|index| f64::from(index) / 64.0).collect();
    let (mut f, mut gradient) = (compile(distances, &x)?, vec![0.0; 40]);
    // The terms of (a, b) and (b, a) cancel, which leaves 40 times the sum of the inputs.
    f.grad_into(&x, &mut gradient)?;
    assert_close(&gradient, &[40.0; 40], 1e-12);
    assert_reports(&f, "loops");
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn a_body_that_meets_itself_exerts_no_force() -> Outcome {
    /// Softened gravity in the plane, with j = i in the sum. The coordinates are scaled before they are subtracted.
    fn squared_forces<S: Scalar>(x: &[S]) -> S {
        let force = |own: &[S]| {
            let pull = |other: &[S]| {
                let gap = [0, 1].map(|axis| other[axis] * 3.0 - own[axis] * 3.0);
                let square = gap[0] * gap[0] + gap[1] * gap[1] + 1e-12;
                (gap[0] + gap[1]) / (square * square.sqrt())
            };
            x.chunks(2).map(pull).sum::<S>()
        };
        x.chunks(2).map(|own| force(own).powi(2)).sum()
    }
    prefer_loops();
    for bodies in [30, 210] {
        let x = Vec::from_iter(
            ramp(2 * bodies, 0.0).into_iter().zip(0..).map(|(entry, at)| entry + f64::from(at)),
        );
        let mut f = compile(squared_forces, &x)?;
        let mut gradient = vec![0.0; x.len()];
        f.grad_into(&x, &mut gradient)?;
        let along = ramp(x.len(), 2.0);
        let slope: f64 = gradient.iter().zip(&along).map(|(slope, step)| slope * step).sum();
        assert_close(&[slope], &[jvp(squared_forces, &x[..], &along[..])?.1], 1e-9);
        assert_reports(&f, "grad_into: loops");
    }
    Ok(())
}

#[test]
fn a_gradient_alone_is_the_same_gradient() -> Outcome {
    for len in [3, 2000] {
        let mut f = compile(rosenbrock, &ramp(len, 0.0))?;
        let mut gradient = vec![f64::NAN; len];
        f.grad_only_into(&ramp(len, 1.0), &mut gradient)?;
        assert_close(&gradient, &gradfwd(rosenbrock, &ramp(len, 1.0))?, 1e-13);
    }
    Ok(())
}

#[test]
fn two_terms_in_each_trip_keep_their_order() -> Outcome {
    fn alternating<S: Scalar>(x: &[S]) -> S {
        x.windows(2).fold(S::from(0.0), |total, pair| total + pair[0] * 1e9 - pair[1] * pair[1])
    }
    let x = ramp(3003, 1.0);
    assert_eq!(compile(alternating, &ramp(3003, 0.0))?.value(&x)?, alternating(&x));
    Ok(())
}

#[test]
fn the_terms_of_an_edge_keep_their_places() -> Outcome {
    fn sheet<S: Scalar>(u: &[S]) -> S {
        let term = |k: usize| if k % 50 == 49 { u[k] * -4e10 } else { (u[k + 1] - u[k]).powi(2) * 1e9 };
        (0..u.len() - 1).map(term).sum()
    }
    let x = ramp(30_000, 1.0);
    let mut f = compile(sheet, &ramp(30_000, 0.0))?;
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| f.grad_into(&x, &mut vec![0.0; x.len()]))?, sheet(&x));
    }
    assert_reports(&f, "loop of 4 operations, 29399 times");
    Ok(())
}

#[test]
fn terms_that_cancel_in_each_trip_do_so_behind_hoisted_work() -> Outcome {
    // Each trip adds e^x times two numbers that are one apart.
    let misfit = |x: &[dualtape::Traced<f32>]| {
        let term =
            |k: i32| x[0].exp() * x[1] * (100_001 + k) as f32 - x[0].exp() * x[2] * (100_000 + k) as f32;
        (0..50_000).map(term).sum::<dualtape::Traced<f32>>()
    };
    let mut gradient = [0.0; 3];
    compile(|x| misfit(x), &[0.5_f32, 1.0, 1.0])?.grad_into(&[0.0, 1.0, 1.0], &mut gradient)?;
    assert!((gradient[0] / 50_000.0 - 1.0).abs() < 1e-4, "{gradient:?}");
    Ok(())
}

#[test]
fn the_seeds_of_a_recurrence_run_side_by_side() -> Outcome {
    /// Each pass mixes every entry with the next.
    fn mixed<S: Scalar>(x: &[S], outputs: usize) -> Vec<S> {
        let mut u = x.to_vec();
        for step in 0..400 * u.len() {
            let at = step % u.len();
            u[at] = (u[at] + u[(step + 1) % u.len()]).sin() * 0.01 + u[at];
        }
        u.into_iter().cycle().take(outputs).collect()
    }
    prefer_loops();
    for (inputs, outputs) in [(5, 7), (7, 5)] {
        let x = ramp(inputs, 1.0);
        let mut f = compile(|x| mixed(x, outputs), &ramp(inputs, 0.0))?;
        let mut jacobian = vec![0.0; inputs * outputs];
        f.jacobian_into(&x, &mut vec![0.0; outputs], &mut jacobian)?;
        assert_close(&jacobian, &jacfwd(|x| mixed(x, outputs), &x)?, 1e-10);
        assert_reports(&f, "5 seeds side by side");
    }
    Ok(())
}

#[test]
fn a_point_outside_the_domain_stays_off_the_tape() -> Outcome {
    let mut x = vec![4.0_f64; 3000];
    let mut f = compile(|x| x.iter().map(|x| x.sqrt()).sum::<dualtape::Traced>(), &x)?;
    let mut gradient = x.clone();
    x[0] = -1.0;
    assert!(f.grad_into(&x, &mut gradient)?.is_nan() && gradient[0].is_nan());
    assert_eq!((&gradient[1..], f.stats().taped_calls()), (&[0.25; 2999][..], 0));
    Ok(())
}

#[test]
fn a_branch_in_a_loop_is_never_stale_and_is_named() -> Outcome {
    const LINE: u32 = line!() + 2;
    fn hinge<S: Scalar>(x: &[S]) -> S {
        x.iter().map(|&x| if x > 0.0 { x * x * x } else { x * 2.0 - x }).sum()
    }
    prefer_loops();
    let (mut f, mut gradient) = (compile(hinge, &ramp(3000, 0.0))?, vec![0.0; 3000]);
    for call in 0..12 {
        let x = ramp(3000, f64::from(call));
        assert_eq!(f.grad_into(&x, &mut gradient)?, hinge(&x));
        assert_close(
            &gradient,
            &x.iter().map(|&x| if x > 0.0 { 3.0 * x * x } else { 1.0 }).collect::<Vec<f64>>(),
            1e-14,
        );
    }
    assert!(f.stats().compilations() <= 2, "{}", f.report());
    assert_reports(&f, &format!("a guard failed at {}:{LINE}:", file!()));
    assert_reports(&f, "`select`");
    Ok(())
}

#[test]
fn a_guard_sees_the_functions_of_the_standard_library() -> Outcome {
    prefer_loops();
    // Each exponential must equal, to the bit, the one that the parameters hold.
    let x = ramp(1500, 0.0);
    let count = |x: &[dualtape::Traced], due: &[dualtape::Traced]| {
        x.iter().zip(due).map(|(&x, &due)| if x.exp() == due { x } else { x * 0.0 }).sum::<dualtape::Traced>()
    };
    let exponentials = |x: &[f64]| x.iter().map(|x| x.exp()).collect::<Vec<f64>>();
    let (mut f, x) = (compile_with(count, &x, &exponentials(&x))?, ramp(1500, 1.0));
    f.set_parameters(&exponentials(&x))?;
    assert_eq!((f.value(&x)?, f.stats().traces()), (x.iter().sum(), 1));
    assert_reports(&f, "value: loops");
    Ok(())
}

#[test]
fn threads_change_no_bit() -> Outcome {
    fn energy<S: Scalar>(x: &[S]) -> S {
        let pair = |i: usize, j: usize| x[0] / ((x[i] - x[j]) * (x[i] - x[j]) + 0.1).sqrt();
        (1..x.len()).flat_map(|i| (1..i).map(move |j| pair(i, j))).sum()
    }
    let (f, x) = (compile(energy, &ramp(400, 0.0))?, ramp(400, 1.0));
    let on = |threads: usize| {
        let (mut f, mut gradient, mut product) = (f.clone(), vec![0.0; 400], vec![0.0; 400]);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let value = pool.install(|| f.hvp_into(&x, &ramp(400, 2.0), &mut gradient, &mut product)).unwrap();
        (value, gradient, product)
    };
    let alone = on(1);
    assert_eq!(alone.0, energy(&x));
    assert_close(&alone.1, &grad(energy, &x)?, 1e-10);
    assert!(alone == on(2) && alone == on(5));
    Ok(())
}

#[test]
fn a_thread_local_may_compile_as_it_is_dropped() {
    struct Late(std::sync::mpsc::Sender<f64>);

    impl Drop for Late {
        fn drop(&mut self) {
            self.0.send(compile(|x| x[0] * x[0], &[1.0]).and_then(|mut f| f.value(&[3.0])).unwrap()).unwrap();
        }
    }

    thread_local!(static LATE: std::cell::OnceCell<Late> = const { std::cell::OnceCell::new() });
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(|| {
        LATE.with(|late| _ = late.set(Late(sender)));
        compile(|x| x[0], &[1.0_f64]).and_then(|mut f| f.value(&[1.0])).unwrap();
    });
    assert_eq!(receiver.recv(), Ok(9.0));
}

#[test]
fn a_running_sum_that_is_read_at_uneven_places_has_its_gradient() -> Outcome {
    prefer_loops();
    let is_read = |index: usize| index * index % 7 < 3 || index.is_multiple_of(11);
    let logarithms = |x: &[dualtape::Traced]| {
        let (mut running, mut total) = (x[0].exp(), x[0]);
        for (index, entry) in x.iter().enumerate().skip(1) {
            running += entry.exp();
            if is_read(index) {
                total += *entry - running.ln();
            }
        }
        total
    };
    let (mut f, x) = (compile(logarithms, &ramp(3000, 0.0))?, ramp(3000, 1.0));
    let sums = Vec::from_iter((0..x.len()).map(|end| x[..=end].iter().map(|it| it.exp()).sum::<f64>()));
    let slope = |at: usize| {
        let readers = (at.max(1)..x.len()).filter(|&index| is_read(index));
        f64::from(is_read(at)) - readers.map(|index| x[at].exp() / sums[index]).sum::<f64>()
    };
    let mut gradient = x.clone();
    f.grad_only_into(&x, &mut gradient)?;
    assert_close(&gradient, &Vec::from_iter((0..x.len()).map(slope)), 1e-11);
    assert_eq!(f.stats().taped_calls(), 0);
    Ok(())
}

#[test]
fn a_matrix_of_many_short_sums_is_assembled() -> Outcome {
    prefer_loops();
    const BODIES: usize = 150;
    fn forces<S: Scalar>(x: &[S]) -> Vec<S> {
        let mut forces = vec![S::from(0.0); BODIES];
        for (i, j) in (0..BODIES).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let pull = (x[j] - x[i]).sin();
            forces[i] += pull;
            forces[j] -= pull;
        }
        // A sum that is read twice must keep its row.
        let first = forces[0];
        forces[1] += first;
        forces
    }
    let (mut f, x) = (compile(forces, &ramp(BODIES, 0.0))?, ramp(BODIES, 1.0));
    let slope = |i: usize, j: usize| {
        let own = if i == j { x.iter().map(|other| (other - x[i]).cos()).sum() } else { 0.0 };
        (x[j] - x[i]).cos() - own
    };
    let due = (0..BODIES * BODIES).map(|at| (at / BODIES, at % BODIES));
    let due = Vec::from_iter(due.map(|(i, j)| slope(i, j) + if i == 1 { slope(0, j) } else { 0.0 }));
    let mut matrix = vec![0.0; due.len()];
    f.jacobian_into(&x, &mut [0.0; BODIES], &mut matrix)?;
    assert_close(&matrix, &due, 1e-11);
    assert_reports(&f, "assembled");
    Ok(())
}
