//! Dense Jacobians whose seeds are summed. The least work is to allocate and fill the result, plus one gradient.

use std::hint::black_box;

use dualtape::prelude::*;
use ndarray::{Array1, Array2};
use races::{Peer, Race};

use crate::problems::{ripple, sample_losses, weight_count};
use crate::{Outcome, checksum};

#[path = "../../../../../crates/dualtape/examples/jacobian.rs"]
#[expect(dead_code, reason = "only its model is raced")]
mod readme;

fn finish(name: &str, mut race: Race<'_>, entries: usize) {
    race.enter_baseline("fill", move || vec![black_box(1.0); entries]);
    race.rounds = 60;
    race.run();
    let [ours, fill, gradient] = ["dualtape", "fill", "gradient"].map(|it| race.seconds(it).expect("it ran"));
    print!("{name}: {:.2} ms, {:.2} times the least work", ours * 1e3, ours / (fill + gradient));
    println!(" (fill {:.2} ms, gradient {:.3} ms)", fill * 1e3, gradient * 1e3);
    race.seconds("JAX").inspect(|jax| println!("  JAX {:.2} ms; we take {:.2} of it", jax * 1e3, ours / jax));
}

pub fn run(peer: Option<&Peer>) -> Outcome {
    let (state, mut race) = (&readme::spot(), Race::default());
    race.enter(
        "dualtape",
        "",
        || jacobian(readme::gray_scott, state),
        |j| checksum(&j.expect("it is valid")),
    );
    race.enter_baseline("gradient", || grad(|x| readme::gray_scott(x).sum(), state));
    finish("README's Jacobian", race, state.len() * state.len());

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
        finish(&name, race, 256 * weights.len());
    }
    Ok(())
}
