//! Steers a hand to a target by Newton's method, with a Jacobian that `build.rs` has generated.

mod model;

include!(concat!(env!("OUT_DIR"), "/hand.rs"));

fn main() -> Result<(), u32> {
    let (lengths, target, mut angles) = ([3.0, 4.0], [0.0, 5.0], [0.5, 1.0]);
    let (mut hand, mut jacobian) = ([0.0; HAND_OUTPUTS], [0.0; HAND_OUTPUTS * HAND_INPUTS]);
    for _ in 0..8 {
        hand_jacobian(&angles, &lengths, &mut hand, &mut jacobian)?;
        let ([a, b, c, d], [x, y]) = (jacobian, [target[0] - hand[0], target[1] - hand[1]]);
        angles[0] += (d * x - b * y) / (a * d - b * c);
        angles[1] += (a * y - c * x) / (a * d - b * c);
    }
    let [x, y] = model::hand(&angles, &lengths);
    println!("The angles {angles:?} put the hand at ({x:.4}, {y:.4}).");
    // Links of 3 and 4 reach a distance of 5 with a right angle between them.
    assert!(x.hypot(y - 5.0) < 1e-5 && (angles[1] - core::f32::consts::FRAC_PI_2).abs() < 1e-5);
    Ok(())
}
