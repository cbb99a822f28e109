//! Problems with structure, as users write them: a collocation, a pose graph, a Kalman filter and a small network.

use dualtape::Error;
use dualtape::ndarray::{Array1, Array2, arr2, s};
use dualtape::prelude::*;

/// Smooth, irregular numbers within 1.
pub fn ripple(len: usize, phase: f64) -> Vec<f64> {
    (0..len).map(|index| (index as f64 * 0.37 + phase).sin()).collect()
}

/// The seconds that a swing-up takes.
pub const DURATION: f64 = 2.0;

/// The rates of a cart-pole with drag, from a knot: the position, the angle, their speeds and the force.
fn cart_pole<S: Scalar>(knot: &[S]) -> [S; 4] {
    let (cart, pole, length, gravity) = (1.0, 0.3, 0.5, 9.81);
    let (speed, spin, (sin, cos)) = (knot[2], knot[3], knot[1].sin_cos());
    let push = knot[4] - 0.05 * speed * speed.abs() + pole * length * spin * spin * sin;
    let mass = cart + pole * sin * sin;
    let (forward, round) = (push + pole * gravity * cos * sin, push * cos + (cart + pole) * gravity * sin);
    [speed, spin, forward / mass, -round / (length * mass)]
}

/// The defects of trapezoidal collocation, four between each two knots.
pub fn collocation<S: Scalar>(x: &[S]) -> Vec<S> {
    let rates: Vec<[S; 4]> = x.chunks(5).map(cart_pole).collect();
    let (step, mut defects) = (DURATION / (rates.len() - 1) as f64, Vec::with_capacity(4 * rates.len()));
    for k in 0..rates.len() - 1 {
        for i in 0..4 {
            defects.push(x[5 * k + 5 + i] - x[5 * k + i] - 0.5 * step * (rates[k][i] + rates[k + 1][i]));
        }
    }
    defects
}

/// The edges of a pose graph: a chain, and an irregular closure from every second pose.
pub fn edges(poses: usize) -> Vec<([usize; 2], [f64; 3])> {
    let closures = (0..poses).step_by(2).map(|i| [i, (i + 2 + i * i % 97) % poses]);
    let pairs = (1..poses).map(|i| [i - 1, i]).chain(closures).enumerate();
    pairs.map(|(k, pair)| (pair, [0.0, 1.0, 2.0].map(|phase| (k as f64 * 0.37 + phase).sin()))).collect()
}

/// The residuals of poses in the plane, three for each edge.
pub fn pose_graph<S: Scalar>(x: &[S], edges: &[([usize; 2], [f64; 3])]) -> Vec<S> {
    let mut residuals = Vec::with_capacity(3 * edges.len());
    for &([i, j], measured) in edges {
        let (a, b) = (&x[3 * i..][..3], &x[3 * j..][..3]);
        let (dx, dy, (sin, cos)) = (b[0] - a[0], b[1] - a[1], a[2].sin_cos());
        let relative = [cos * dx + sin * dy, cos * dy - sin * dx, b[2] - a[2]];
        residuals.extend((0..3).map(|k| relative[k] - measured[k]));
    }
    residuals
}

const MOTION: [[f64; 4]; 4] =
    [[1.0, 0.0, 0.1, 0.0], [0.0, 1.0, 0.0, 0.1], [0.0, 0.0, 0.98, 0.05], [0.0, 0.0, -0.05, 0.98]];
const SENSOR: [[f64; 4]; 2] = [[1.0, 0.2, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]];

/// Twice the negative log-likelihood of pairs of readings, given the logarithms of 4 + 2 variances of noise.
pub fn kalman<S: Scalar>(logs: &Tensor<S>, readings: &[f64]) -> Result<S, Error> {
    let (motion, sensor) = (Tensor::<S>::constant(arr2(&MOTION)), Tensor::<S>::constant(arr2(&SENSOR)));
    let (drift, noise) = (logs.slice(s![..4]).exp().diag(), logs.slice(s![4..]).exp().diag());
    let (mut state, mut spread) = (Tensor::<S>::zeros(&[4]), Tensor::<S>::constant(Array2::<f64>::eye(4)));
    let mut loss = S::from(0.0);
    for reading in readings.chunks(2) {
        state = motion.matmul(&state);
        spread = motion.matmul(&spread).matmul(motion.t()) + &drift;
        let (seen, surprise) =
            (sensor.matmul(&spread), -sensor.matmul(&state) + Array1::from(reading.to_vec()));
        let variance = seen.matmul(sensor.t()) + &noise;
        let (gain, weighed) = (variance.solve(&seen)?.t(), variance.solve(&surprise)?);
        loss += variance.ln_abs_det()? + surprise.dot(&weighed);
        state = &state + gain.matmul(&surprise);
        spread = &spread - gain.matmul(&seen);
    }
    Ok(loss)
}

type Fixed<S, const R: usize, const C: usize> = [[S; C]; R];

#[inline(always)]
fn times<S: Scalar, const R: usize, const K: usize, const C: usize>(
    a: &Fixed<S, R, K>,
    b: &Fixed<S, K, C>,
) -> Fixed<S, R, C> {
    let mut product = [[S::from(0.0); C]; R];
    for (sums, row) in product.iter_mut().zip(a) {
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum = (1..K).fold(row[0] * b[0][j], |sum, k| sum + row[k] * b[k][j]);
        }
    }
    product
}

#[inline(always)]
fn turned<S: Copy, const R: usize, const C: usize>(a: &Fixed<S, R, C>) -> Fixed<S, C, R> {
    std::array::from_fn(|i| std::array::from_fn(|j| a[j][i]))
}

/// The same filter on fixed-size arrays, with the inverse of the 2 x 2 matrix written out.
pub fn kalman_on_arrays<S: Scalar>(logs: &[S], readings: &[f64]) -> S {
    let (motion, sensor) = (MOTION.map(|row| row.map(S::from)), SENSOR.map(|row| row.map(S::from)));
    let variances: [S; 6] = std::array::from_fn(|k| logs[k].exp());
    let mut spread: Fixed<S, 4, 4> =
        std::array::from_fn(|i| std::array::from_fn(|j| S::from(f64::from(i == j))));
    let (mut state, mut loss) = ([[S::from(0.0)]; 4], S::from(0.0));
    for reading in readings.chunks(2) {
        state = times(&motion, &state);
        spread = times(&times(&motion, &spread), &turned(&motion));
        (0..4).for_each(|k| spread[k][k] += variances[k]);
        let (seen, expected) = (times(&sensor, &spread), times(&sensor, &state));
        let surprise = [[-expected[0][0] + reading[0]], [-expected[1][0] + reading[1]]];
        let [[a, b], [c, d]] = times(&seen, &turned(&sensor));
        let (a, d) = (a + variances[4], d + variances[5]);
        let determinant = a * d - b * c;
        let inverse = [[d, -b], [-c, a]].map(|row| row.map(|entry| entry / determinant));
        let gain = turned(&times(&inverse, &seen));
        loss += determinant.abs().ln() + times(&turned(&surprise), &times(&inverse, &surprise))[0][0];
        let (moved, narrowed) = (times(&gain, &surprise), times(&gain, &seen));
        for i in 0..4 {
            state[i][0] += moved[i][0];
            (0..4).for_each(|j| spread[i][j] -= narrowed[i][j]);
        }
    }
    loss
}

/// The number of weights and biases of a network with layers of these widths.
pub fn weight_count(widths: &[usize]) -> usize {
    widths.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum()
}

/// Each sample's cross-entropy under a tanh network, whose weights and biases follow each other in one vector.
pub fn sample_losses<S: Scalar>(
    weights: &Tensor<S>,
    widths: &[usize],
    inputs: &Tensor<f64>,
    labels: &Tensor<f64>,
) -> Tensor<S> {
    let (mut signal, mut start) = (Tensor::<S>::constant(inputs), 0);
    for pair in widths.windows(2) {
        let (middle, end) = (start + pair[0] * pair[1], start + (pair[0] + 1) * pair[1]);
        let layer = if start == 0 { signal } else { signal.tanh() };
        signal =
            layer.matmul(weights.slice(s![start..middle]).reshape(pair)) + weights.slice(s![middle..end]);
        start = end;
    }
    -(signal.log_softmax(-1) * Tensor::<S>::constant(labels)).sum_axis(1)
}
