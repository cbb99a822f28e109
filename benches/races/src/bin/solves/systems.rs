//! `SparseSystem` and `ImplicitRoot`. Calls alternate between two points, so that none finds its factors ready.

use dualtape::prelude::*;
use dualtape::{SparseSystem, Traced};
use races::Race;

use crate::by_hand::ByHand;
use crate::sparse_models::{Cantilever, grid_eigenvalues, grid_positions};
use crate::{Outcome, print_row};

fn densities(len: usize) -> [Vec<f64>; 2] {
    [0.0, 1.0].map(|phase| (0..len).map(|k| 0.6 + 0.3 * (0.7 * k as f64 + phase).sin()).collect())
}

/// Gives the two points in turn.
fn alternating<'a>(points: &'a [Vec<f64>; 2]) -> impl FnMut() -> &'a [f64] {
    let mut cycle = points.iter().cycle();
    move || cycle.next().expect("it has no end")
}

/// The time of the entrant `ours`, beside the best of those named `baseline`.
fn print(name: &str, race: &Race<'_>, ours: &str) {
    let [ours, baseline] = [ours, "baseline"].map(|entrant| race.seconds(entrant).expect("it took part"));
    print_row(name, ours, baseline);
}

fn displacements(model: &Cantilever, by_hand: &mut ByHand, densities: &[f64]) -> Vec<f64> {
    let moduli = Cantilever::moduli(densities);
    by_hand.assemble(model.terms.iter().map(|&(element, stiffness)| moduli[element] * stiffness));
    by_hand.factor();
    let mut displacements = model.load();
    by_hand.solve(&mut displacements);
    displacements
}

pub fn compliance((length, height): (usize, usize)) -> Outcome {
    fn of<S: Scalar>(model: &Cantilever, system: &SparseSystem, densities: &[S]) -> Outcome<S> {
        Ok(system.factor(&model.values(densities))?.solve(&model.load())?[model.order - 1])
    }
    let model = &Cantilever::new(length, height);
    let system = &SparseSystem::positive_definite(model.order, &model.positions)?;
    let points = &densities(length * height);
    let mut compiled = compile(|x| of(model, system, x), &points[0][..])?;

    let [mut plain, mut adjoint] = [(); 2].map(|()| ByHand::new(model.order, &model.positions));
    let mut race = Race { rounds: 24, tolerance: 1e-7, ..Race::default() };
    let mut next = alternating(points);
    race.enter_baseline("baseline", move || displacements(model, &mut plain, next()));
    let mut next = alternating(points);
    race.enter_baseline("baseline", move || of(model, system, next()));
    let mut next = alternating(points);
    race.enter_into("by hand", "", length * height, move |gradient| {
        let x = next();
        gradient.copy_from_slice(&model.slopes(x, &displacements(model, &mut adjoint, x)));
    });
    let (mut next, borrowed) = (alternating(points), &mut compiled);
    race.enter_into("compiled", "", length * height, move |gradient| {
        borrowed.grad_into(next(), gradient).expect("it is definite");
    });
    let mut next = alternating(points);
    race.enter("tape", "", move || grad(|x| of(model, system, x), next()), |it| it.expect("as above"));
    // A compliance's adjoint is its own solution. Any other result takes one more solve.
    let sag = |x: &[Traced]| Ok(system.factor(&model.values(x))?.solve(&model.load())?[model.order / 2]);
    let (mut next, mut other, mut gradient) =
        (alternating(points), compile(sag, &points[0][..])?, points[0].clone());
    race.enter_baseline("another displacement", move || {
        other.grad_into(next(), &mut gradient).expect("as above")
    });
    race.run();
    print(&format!("A cantilever's compliance, {length} × {height} elements"), &race, "compiled");
    print("Another displacement, which takes one more solve", &race, "another displacement");
    drop(race);
    assert_eq!(compiled.stats().taped_calls(), 0, "{}", compiled.report());
    Ok(())
}

pub fn determinant(side: usize) -> Outcome {
    let positions = &grid_positions(side);
    let system = &SparseSystem::positive_definite(side * side, positions)?;
    let shifted = |shift: f64| {
        positions.iter().map(|(row, column)| if row == column { 4.0 + shift } else { -1.0 }).collect()
    };
    let points: &[Vec<f64>; 2] = &[0.01, 0.02].map(shifted);
    let mut compiled = compile(|x: &[Traced]| Ok(system.factor(x)?.ln_abs_det()), &points[1][..])?;
    let mut by_hand = ByHand::new(side * side, positions);
    by_hand.assemble(points[0].iter().copied());

    // The slopes on the diagonal add up to the trace of the inverse.
    let trace = |slopes: &[f64]| {
        vec![positions.iter().zip(slopes).filter(|(at, _)| at.0 == at.1).map(|it| it.1).sum()]
    };
    let on_paper = vec![grid_eigenvalues(side).map(|eigenvalue| (eigenvalue + 0.01).recip()).sum()];
    let mut race = Race { rounds: 24, ..Race::default() };
    race.enter_baseline("baseline", move || by_hand.factor());
    let mut next = alternating(points);
    race.enter_baseline("baseline", move || system.factor(next()));
    let mut next = alternating(points);
    let taped = move || grad(|x| Ok(system.factor(x)?.ln_abs_det()), next()).expect("it is definite");
    race.enter("tape", "", taped, |slopes| trace(&slopes));
    let mut next = alternating(points);
    let from_code = move || {
        let mut slopes = vec![0.0; positions.len()];
        compiled.grad_into(next(), &mut slopes).expect("it is definite");
        slopes
    };
    race.enter("compiled", "", from_code, |slopes| trace(&slopes));
    race.enter_outside("paper", |_| (f64::INFINITY, on_paper.clone()));
    race.run();
    print(&format!("The log-determinant of a {side} × {side} grid"), &race, "compiled");
    Ok(())
}

impl Residual for Cantilever {
    fn residual<S: Scalar>(&self, x: &[S], densities: &[S]) -> Outcome<Vec<S>> {
        let mut imbalance: Vec<S> = self.load();
        for (&(row, column), value) in self.positions.iter().zip(self.values(densities)) {
            imbalance[row] -= value * x[column];
            if row != column {
                imbalance[column] -= value * x[row];
            }
        }
        Ok(imbalance)
    }
}

pub fn root((length, height): (usize, usize)) -> Outcome {
    let model = &Cantilever::new(length, height);
    let root = &ImplicitRoot::new(Cantilever::new(length, height));
    let points = &densities(length * height);
    let rest = &vec![0.0; model.order];
    let mut by_hand = ByHand::new(model.order, &model.positions);
    let mut race = Race { tolerance: 1e-7, ..Race::default() };
    let mut next = alternating(points);
    race.enter_into("baseline", "", length * height, move |gradient| {
        let x = next();
        gradient.copy_from_slice(&model.slopes(x, &displacements(model, &mut by_hand, x)));
    });
    let mut next = alternating(points);
    let found = move || grad(|p| Ok(root.find(rest, p)?[model.order - 1]), next());
    race.enter("found", "", found, |gradient| gradient.expect("there is a root"));
    race.run();
    print(
        &format!("The compliance of {length} × {height} by `ImplicitRoot::find`, on the tape"),
        &race,
        "found",
    );
    Ok(())
}
