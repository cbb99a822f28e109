//! Dense Jacobians whose seeds are summed. The least work is to allocate and fill the result, plus one gradient.

use std::hint::black_box;

use dualtape::prelude::*;
use ndarray::{Array1, Array2, s};
use races::{Peer, Race, cell, table_head};

use crate::problems::{ripple, sample_losses, weight_count};
use crate::{Outcome, checksum};

#[path = "../../../../../crates/dualtape/examples/jacobian.rs"]
#[expect(dead_code, reason = "only its model is raced")]
mod readme;

/// The seconds of the Jacobian, of the least work, and of JAX if it took part.
fn finish(mut race: Race<'_>, entries: usize) -> (f64, f64, Option<f64>) {
    race.enter_baseline("fill", move || vec![black_box(1.0); entries]);
    race.rounds = 60;
    race.run();
    let [ours, fill, gradient] = ["dualtape", "fill", "gradient"].map(|it| race.seconds(it).expect("it ran"));
    (ours, fill + gradient, race.seconds("JAX"))
}

fn print_row(name: &str, (ours, least, jax): (f64, f64, Option<f64>)) {
    println!("| {name} | {:.2} | {:.2} | {} |", ours * 1e3, ours / least, cell(jax.map(|jax| ours / jax), 2));
}

/// Diffusion with a source. Without a mode, the padding is zero.
fn stencil(field: &Tensor<Var>, mode: Option<PadMode>) -> Tensor<Var> {
    let (n, widths) = (field.shape()[0], [(1, 1); 2]);
    let halo = mode.map_or_else(|| field.padded(&widths, 0.0), |mode| field.padded_mode(&widths, mode));
    let vertical = halo.slice(s![..n, 1..=n]) + halo.slice(s![2.., 1..=n]);
    let horizontal = halo.slice(s![1..=n, ..n]) + halo.slice(s![1..=n, 2..]);
    vertical + horizontal - field * 4.0 + field.exp() * 0.3
}

/// The figures of the padding that is furthest from the least work.
fn worst_padding(side: usize) -> (f64, f64, Option<f64>) {
    let field = &Array2::from_shape_vec((side, side), ripple(side * side, 0.0)).expect("it fits");
    let modes = [PadMode::Wrap, PadMode::Reflect, PadMode::Symmetric, PadMode::Edge];
    let figures = modes.map(Some).into_iter().chain([None]).map(|mode| {
        let mut race = Race::default();
        race.enter_baseline("dualtape", move || jacobian(|x| stencil(x, mode), field).expect("it is valid"));
        race.enter_baseline("gradient", move || grad(|x| stencil(x, mode).sum(), field));
        finish(race, field.len() * field.len())
    });
    figures.max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).expect("there are modes")
}

pub fn run(peer: Option<&Peer>) -> Outcome {
    println!("{}", table_head("`jacobian` of | Time, ms | / least work | / JAX"));
    let (state, mut race) = (&readme::spot(), Race::default());
    race.enter(
        "dualtape",
        "",
        || jacobian(readme::gray_scott, state),
        |j| checksum(&j.expect("it is valid")),
    );
    race.enter_baseline("gradient", || grad(|x| readme::gray_scott(x).sum(), state));
    print_row("The example `jacobian`, 1152 × 1152", finish(race, state.len() * state.len()));
    for side in [32, 48] {
        print_row(
            &format!("A stencil on {side} × {side} cells, with the slowest padding"),
            worst_padding(side),
        );
    }

    for widths in [[16, 32, 32, 4], [32, 64, 64, 10]] {
        let weights = &(Array1::from(ripple(weight_count(&widths), 0.0)) * 0.2);
        let [inputs, labels] = &[(widths[0], 1.0), (widths[3], 2.0)].map(|(width, phase)| {
            Tensor::constant(
                Array2::from_shape_vec((256, width), ripple(256 * width, phase)).expect("it fits"),
            )
        });
        let (name, mut race) =
            (format!("samples {}", widths.map(|it| it.to_string()).join(" ")), Race::default());
        let ours = move || jacobian(|w| sample_losses(w, &widths, inputs, labels), weights);
        race.enter("dualtape", "", ours, |j| checksum(&j.expect("it is valid")));
        race.enter_baseline("gradient", move || {
            grad(|w| sample_losses(w, &widths, inputs, labels).sum(), weights)
        });
        peer.inspect(|&peer| {
            race.enter_outside("JAX", {
                let name = name.clone();
                move |length| peer.turn(&name, length)
            })
        });
        print_row(&format!("Losses of a network of widths {widths:?}"), finish(race, 256 * weights.len()));
    }
    Ok(())
}
