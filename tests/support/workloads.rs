//! The functions that the benchmarks differentiate.
//!
//! The including module supplies `Scalar`, so that other libraries' numbers run the very same code. For
//! their sake a plain float always stands on the right of an operator.

use super::Scalar;

/// `len` points spread over `low..high` in an irregular, fixed order.
pub fn spread(len: usize, low: f64, high: f64) -> Vec<f64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    (1..=len).map(|index| low + (high - low) * (index as f64 * GOLDEN).fract()).collect()
}

/// Rosenbrock's function in any number of variables.
pub fn rosenbrock<S: Scalar>(x: &[S]) -> S {
    let term = |w: &[S]| {
        let (valley, offset) = (w[1] - w[0] * w[0], w[0] - 1.0);
        valley * valley * 100.0 + offset * offset
    };
    x.windows(2).map(term).sum()
}

/// The coordinates of `count` particles near the points of a unit grid with `DIM` axes.
pub fn lattice<const DIM: usize>(count: usize) -> Vec<f64> {
    let side = (1..).find(|side: &usize| side.pow(DIM as u32) >= count).expect("some side is enough");
    let grid = |index: usize| (index / DIM / side.pow((index % DIM) as u32) % side) as f64;
    spread(count * DIM, -0.1, 0.1).iter().enumerate().map(|(index, shift)| grid(index) + shift).collect()
}

/// The Lennard-Jones energy of atoms in space.
pub fn lennard_jones<S: Scalar>(x: &[S]) -> S {
    let atoms = x.as_chunks::<3>().0;
    let mut energy = S::from(0.0);
    for (index, a) in atoms.iter().enumerate() {
        for b in &atoms[..index] {
            let (dx, dy, dz) = (a[0] - b[0], a[1] - b[1], a[2] - b[2]);
            let inverse_square = (dx * dx + dy * dy + dz * dz).recip();
            let inverse_sixth = inverse_square * inverse_square * inverse_square;
            energy += inverse_sixth * (inverse_sixth - 1.0) * 4.0;
        }
    }
    energy
}

/// A rotation vector, a centre, a focal length, an offset, two distortions, a point and a weight.
pub const CAMERA: [f64; 15] =
    [0.3, -0.2, 0.5, 1.0, -2.0, 0.5, 500.0, 3.0, -4.0, 0.01, -0.002, 2.0, 1.0, 9.0, 0.8];

/// The weighted error of a point's image in a camera, both laid out as in [`CAMERA`].
pub fn projection<S: Scalar>(x: &[S]) -> [S; 2] {
    const FEATURE: [f64; 2] = [120.0, -35.0];
    let v = [x[11] - x[3], x[12] - x[4], x[13] - x[5]];
    let angle = (x[0] * x[0] + x[1] * x[1] + x[2] * x[2]).sqrt();
    let (sin, cos, inverse) = (angle.sin(), angle.cos(), angle.recip());
    let a = [x[0] * inverse, x[1] * inverse, x[2] * inverse];
    let cross = [a[1] * v[2] - a[2] * v[1], a[2] * v[0] - a[0] * v[2], a[0] * v[1] - a[1] * v[0]];
    let along = (a[0] * v[0] + a[1] * v[1] + a[2] * v[2]) * (-cos + 1.0);
    let rotated = |axis: usize| v[axis] * cos + cross[axis] * sin + a[axis] * along;
    let depth = rotated(2);
    let image = [rotated(0) / depth, rotated(1) / depth];
    let radius = image[0] * image[0] + image[1] * image[1];
    let scale = x[6] * (radius * (x[9] + x[10] * radius) + 1.0);
    let error = |axis: usize| x[14] * (image[axis] * scale + x[7 + axis] - FEATURE[axis]);
    [error(0), error(1)]
}

/// The residual of Chandrasekhar's H equation under the midpoint rule.
pub fn chandrasekhar<S: Scalar>(h: &[S]) -> Vec<S> {
    const ALBEDO: f64 = 0.9;
    let count = h.len() as f64;
    let node = |index: usize| (index as f64 + 0.5) / count;
    let residual = |(i, &own): (usize, &S)| {
        let integral: S = h.iter().enumerate().map(|(j, &h)| h * (node(i) / (node(i) + node(j)))).sum();
        own - (integral * (-ALBEDO / (2.0 * count)) + 1.0).recip()
    };
    h.iter().enumerate().map(residual).collect()
}

/// The softened gravitational force on each of some bodies in a plane.
pub fn forces<S: Scalar>(x: &[S]) -> Vec<S> {
    let bodies = x.as_chunks::<2>().0;
    let mut forces = vec![S::from(0.0); x.len()];
    for (i, a) in bodies.iter().enumerate() {
        for (j, b) in bodies[..i].iter().enumerate() {
            let (dx, dy) = (b[0] - a[0], b[1] - a[1]);
            let square = dx * dx + dy * dy + 0.01;
            let strength = (square * square.sqrt()).recip();
            let (fx, fy) = (dx * strength, dy * strength);
            forces[2 * i] += fx;
            forces[2 * i + 1] += fy;
            forces[2 * j] -= fx;
            forces[2 * j + 1] -= fy;
        }
    }
    forces
}

/// A decay and two Gaussian peaks.
pub const PEAKS: [f64; 8] = [96.0, 0.009, 103.0, 106.0, 18.0, 72.0, 151.0, 18.0];

/// The residuals of a curve with parameters as in [`PEAKS`], at the samples `(t, y)`.
pub fn curve_fit<S: Scalar>(b: &[S], samples: &[(f64, f64)]) -> Vec<S> {
    let residual = |&(t, y): &(f64, f64)| {
        let (first, second) = ((b[3] - t) / b[4], (b[6] - t) / b[7]);
        b[0] * (b[1] * -t).exp() + b[2] * (-(first * first)).exp() + b[5] * (-(second * second)).exp() - y
    };
    samples.iter().map(residual).collect()
}

/// `count` samples for [`curve_fit`].
pub fn samples(count: usize) -> Vec<(f64, f64)> {
    spread(count, 20.0, 120.0)
        .into_iter()
        .enumerate()
        .map(|(i, y)| (250.0 * i as f64 / count as f64, y))
        .collect()
}
