//! What `branching` converts, what it leaves a guard, and what it must leave alone.

use std::cell::Cell;
use std::fmt::Write;

use dualtape::branching;
use dualtape::prelude::*;

use crate::agree;

const POINTS: [[f64; 3]; 4] = [[0.3, 0.9, -0.4], [-0.7, 0.2, 0.8], [1.4, -1.1, 0.1], [0.05, 0.6, 1.3]];

struct Spring {
    stiffness: f64,
}

#[branching]
impl Spring {
    fn force<S: Scalar>(&self, gap: S) -> S {
        if gap < 0.0 { -self.stiffness * gap * gap } else { S::from(0.0) }
    }

    fn push<S: Scalar>(&self, gaps: &[S], forces: &mut [S]) {
        for (force, &gap) in forces.iter_mut().zip(gaps) {
            if gap > 1.0 {
                continue;
            }
            *force += self.force(gap - 0.5);
        }
    }
}

#[test]
fn methods_write_through_their_references() {
    fn f<S: Scalar>(x: &[S]) -> S {
        let mut forces = [x[1]; 3];
        Spring { stiffness: 3.0 }.push(x, &mut forces);
        forces[0] * forces[1] + forces[2]
    }
    agree!(steadily f, POINTS);
}

#[test]
fn newtons_method_stays_compiled_however_it_is_written() {
    #[branching]
    fn counted<S: Scalar>(x: &[S]) -> S {
        let target = x[0] * x[0] + x[1].exp();
        let (mut root, mut trips) = (S::from(30.0), 0);
        while (root * root - target).abs() > 1e-9 && trips < 7 {
            root = 0.5 * (root + target / root);
            trips += 1;
        }
        if trips >= 7 { root * x[2] } else { root }
    }
    #[branching]
    fn limited<S: Scalar>(x: &[S]) -> S {
        let mut root = x[2] + 2.0;
        for _ in 0..100_000 {
            let step = (root.powi(3) - x[0].exp()) / (3.0 * root * root);
            root -= step;
            if step.abs() < 1e-6 {
                break;
            }
        }
        root * x[1]
    }
    #[branching]
    fn returning<S: Scalar>(x: &[S]) -> S {
        let mut root = x[2] + 2.0;
        loop {
            let next = 0.5 * (root + x[0].exp() / root);
            if (next - root).abs() < 1e-6 {
                return next * x[1];
            }
            root = next;
        }
    }
    #[branching]
    fn in_place<S: Scalar>(x: &[S]) -> S {
        let mut u = x.to_vec();
        loop {
            let mut change = S::from(0.0);
            for i in 0..u.len() {
                let next = 0.4 * u[(i + 1) % 3].sin() + x[i];
                change += (next - u[i]).powi(2);
                u[i] = next;
            }
            if change < 1e-9 {
                break;
            }
        }
        u.into_iter().product()
    }
    agree!(steadily counted, POINTS);
    agree!(steadily limited, POINTS);
    agree!(steadily returning, POINTS);
    agree!(steadily in_place, POINTS);
}

#[test]
#[allow(clippy::neg_cmp_op_on_partial_ord, reason = "a negation is to be converted too")]
fn closures_flags_tuples_and_lists_are_converted() {
    #[branching]
    fn f<S: Scalar>(x: &[S]) -> S {
        let clipped: Vec<S> = x.iter().map(|&it| if it > 0.5 { S::from(0.5) } else { it * it }).collect();
        let is_ordered = x[0] < x[1] && !(0.7 < x[2]);
        let (low, high) = if is_ordered { (x[0], x[1]) } else { (x[1], x[0]) };
        let mut best = vec![low; 2];
        let late;
        if high > 0.8 {
            best = vec![high, clipped[2]];
            late = low;
        } else {
            late = high * low;
        }
        best[0] * best[1] + clipped.iter().sum::<S>() * late
    }
    agree!(steadily f, POINTS);
}

#[test]
fn a_result_is_merged_and_an_error_stays_a_guard() {
    #[branching]
    fn checked<S: Scalar>(x: S) -> Result<S, String> {
        if x > 100.0 {
            return Err("too large".into());
        }
        if x < 0.0 {
            return Ok(x * x);
        }
        Ok(x.sin())
    }
    agree!(steadily |x: &[_]| checked(x[0]).unwrap() * x[1], POINTS);
    let mut f = compile(|x| checked(x[0]).map_err(dualtape::Error::user), &[1.0]).unwrap();
    assert_eq!(f.value(&[200.0]).unwrap_err().to_string(), "too large");
}

#[test]
fn plain_conditions_move_and_borrow_as_they_did() {
    #[branching]
    fn pick<S: Scalar>(list: Vec<S>, other: Box<[S]>, (mode, level): (usize, usize), scale: f64) -> Vec<S> {
        if mode == level {
            return list;
        }
        let mut list = if scale > 0.5 { list } else { other.into_vec() };
        for step in 0..mode {
            let before = list;
            list = if step < level { before.iter().map(|&it| it * scale).collect() } else { before };
        }
        let shown: &[S] = if mode < level { &list } else { &list[1..] };
        shown.to_vec()
    }
    fn f<S: Scalar>(x: &[S]) -> S {
        pick(x.to_vec(), x.into(), (3, 2), 0.75).into_iter().product()
    }
    agree!(steadily f, POINTS);
}

#[test]
fn the_report_names_each_guard_with_its_cause() {
    #[branching]
    fn f<S: Scalar>(x: &[S]) -> S {
        let mut kept = Vec::<S>::new();
        let mut side = 1.0;
        let calls = Cell::new(0);
        let mut log = String::new();
        if x[0] > 0.1 {
            kept.push(x[1]);
        }
        if x[1] > 0.3 {
            side = -1.0;
        }
        if x[2] > 0.5 {
            calls.set(1);
        }
        if x[2] < 0.0 {
            _ = write!(log, "low");
        }
        let entry = x[(x[0].abs().value() * 2.0) as usize];
        kept.iter().sum::<S>() * side * x[0] + entry * (calls.get() + log.len()) as f64
    }
    let line = line!() - 15;
    let [(_, report), _] = agree!(f, POINTS);
    let causes = ["lends `kept`", "sets `side`", "uses `calls`", "holds `write!`"];
    for (cause, line) in causes.into_iter().zip((line..).step_by(3)) {
        assert!(
            report.lines().any(|it| it.contains(&format!("attribute.rs:{line}:")) && it.contains(cause)),
            "{cause}: {report}"
        );
    }
    let mut compiled = compile(|x| f(x), &POINTS[0]).unwrap();
    [POINTS[0], [0.6, 0.9, -0.4]].iter().for_each(|x| _ = compiled.value(x).unwrap());
    assert!(compiled.report().to_string().contains("`flow::Table`"), "{}", compiled.report());
}

#[test]
fn the_rows_of_a_batch_take_their_own_arms() {
    let spring = Spring { stiffness: 2.0 };
    let gaps = ndarray::array![[1.0], [-2.0], [3.0], [-0.5]];
    let rows = Rows::new().points(&gaps);
    let mut batch = compile_batch(|x, _, _| spring.force(x[0]), &rows).unwrap();
    let mut forces = gaps.clone();
    batch.values_into(&rows, &mut forces).unwrap();
    assert_eq!((forces, batch.stats().guard_failures()), (ndarray::array![[0.0], [-8.0], [0.0], [-0.5]], 0));
}

#[test]
#[allow(clippy::toplevel_ref_arg, clippy::match_single_binding)]
fn a_count_or_a_flag_may_change_through_a_reference() -> Result<(), dualtape::Error> {
    use std::ops::{AddAssign, BitXorAssign};
    #[branching]
    fn weighted<S: Scalar>(x: &[S]) -> S {
        let (mut by_method, mut by_pattern, mut by_match, mut by_field) = (0, 0, 0, 0);
        let (mut flipped, mut overwritten) = (false, false);
        for &entry in x {
            if entry > 0.0 {
                by_method += 1;
                by_pattern += 1;
                by_match += 1;
                by_field += 1;
            }
            flipped |= entry > 0.0;
            overwritten |= entry > 9.0;
        }
        by_method.add_assign(10);
        let ref mut count = by_pattern;
        *count += 20;
        match by_match {
            ref mut count => *count += 40,
        }
        std::ops::RangeTo { end: by_field } = ..80 + by_field;
        flipped.bitxor_assign(true);
        overwritten.clone_from(&true);
        let flags = 1000 * i32::from(flipped) + 2000 * i32::from(overwritten);
        x[0] * f64::from(by_method + by_pattern + by_match + by_field + flags)
    }
    let (mut f, mut gradient) = (compile(weighted, &[1.0; 2])?, [0.0; 2]);
    for (x, due) in [([1.0, 1.0], 2158.0), ([-1.0, 1.0], 2154.0), ([-1.0, -1.0], 3150.0)] {
        f.grad_into(&x, &mut gradient)?;
        assert_eq!(gradient, [due, 0.0]);
    }
    Ok(())
}

#[test]
fn a_toggle_and_a_list_of_flags_are_converted() {
    #[branching]
    fn latched<S: Scalar>(x: &[S]) -> S {
        let (mut is_odd, mut is_on) = (false, vec![false; x.len()]);
        let (mut time, mut total) = (x[0] * x[0], S::from(0.0));
        while time < 3.0 {
            for i in 0..is_on.len() {
                if (x[i] * time).sin() > 0.6 {
                    is_on[i] = true;
                    is_odd = !is_odd;
                } else if x[i] * time < -0.5 {
                    is_on[i] = is_on[(i + 1) % 3];
                }
                if !is_on[i] {
                    continue;
                }
                total += x[i] * time;
            }
            time += 0.35;
        }
        for flip in &[true, false] {
            is_odd ^= flip;
        }
        if is_odd && is_on[1] { total * total } else { total.sin() }
    }
    agree!(steadily latched, POINTS);
}

#[test]
fn a_list_of_bool_that_is_used_as_one_stays_so() {
    #[branching]
    fn chosen<S: Scalar>(x: &[S]) -> S {
        let (mut is_high, mut is_low, first) = ([false; 3], vec![true; 3], 0..2);
        for i in 0..3 {
            if x[i] > 0.4 {
                is_high[i] = true;
                is_low[i] = false;
            }
        }
        let count = is_high.iter().filter(|&&it| it).count() + usize::from(is_low[first].contains(&true));
        x[count % 3] * x[0]
    }
    _ = agree!(chosen, POINTS);
}
