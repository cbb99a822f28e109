//! A robot arm and a chemical system.

use std::array::from_fn;

use crate::Scalar;

type Vector<S> = [S; 3];

#[inline(always)]
fn plus<S: Scalar>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
    from_fn(|i| a[i] + b[i])
}

#[inline(always)]
fn cross<S: Scalar>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// A link: the cosine and sine of its twist, its offset from its parent, its mass, centre and principal inertias.
struct Link([f64; 2], Vector<f64>, f64, Vector<f64>, Vector<f64>);

/// No entry is 0 or 1, as in a calibrated model, so no library gains by folding them.
const LINKS: [Link; 6] = [
    Link([0.999_998, 0.002], [0.001, 0.002, 0.163], 3.76, [0.003, -0.026, 0.002], [0.010, 0.011, 0.007]),
    Link([0.002, 0.999_998], [0.002, -0.138, 0.001], 8.06, [-0.213, 0.004, 0.113], [0.015, 0.134, 0.135]),
    Link([0.999_998, -0.002], [-0.425, 0.001, -0.131], 2.85, [-0.150, 0.002, 0.027], [0.004, 0.031, 0.032]),
    Link([0.999_998, 0.002], [-0.392, 0.002, 0.127], 1.37, [0.001, -0.002, 0.016], [0.003, 0.003, 0.002]),
    Link([-0.002, 0.999_998], [0.001, -0.100, 0.002], 1.30, [0.002, 0.002, 0.016], [0.003, 0.003, 0.002]),
    Link([0.002, -0.999_998], [0.002, 0.100, 0.001], 0.37, [0.001, 0.001, -0.012], [0.0001, 0.0001, 0.0002]),
];

/// The torques in six revolute joints, from their angles, rates and accelerations, by recursive Newton-Euler.
pub fn arm<S: Scalar>(x: &[S]) -> [S; 6] {
    let constant = |v: Vector<f64>| v.map(S::from);
    let zero = constant([0.0; 3]);
    let (mut spin, mut spin_rate, mut acceleration) = (zero, zero, constant([0.0, 0.0, 9.81]));
    let turns: [(S, S); 6] = from_fn(|joint| (x[joint].cos(), x[joint].sin()));
    let mut loads = [(zero, zero); 6];
    for (joint, &Link([c, s], offset, mass, centre, inertia)) in LINKS.iter().enumerate() {
        let ((cos, sin), rate) = (turns[joint], x[6 + joint]);
        let inward = |v: Vector<S>| {
            let y = v[1] * c + v[2] * s;
            [v[0] * cos + y * sin, y * cos - v[0] * sin, v[2] * c - v[1] * s]
        };
        let at =
            |spin, spin_rate, origin, r| plus(origin, plus(cross(spin_rate, r), cross(spin, cross(spin, r))));
        acceleration = inward(at(spin, spin_rate, acceleration, constant(offset)));
        let (w, dw) = (inward(spin), inward(spin_rate));
        spin = [w[0], w[1], w[2] + rate];
        spin_rate = [dw[0] + w[1] * rate, dw[1] - w[0] * rate, dw[2] + x[12 + joint]];
        let force = at(spin, spin_rate, acceleration, constant(centre)).map(|entry| entry * mass);
        let weighted = |v: Vector<S>| from_fn(|i| v[i] * inertia[i]);
        let moment = plus(weighted(spin_rate), cross(spin, weighted(spin)));
        loads[joint] = (force, plus(moment, cross(constant(centre), force)));
    }
    for joint in (1..6).rev() {
        let (Link([c, s], offset, ..), (cos, sin)) = (&LINKS[joint], turns[joint]);
        let outward = |v: Vector<S>| {
            let y = v[0] * sin + v[1] * cos;
            [v[0] * cos - v[1] * sin, y * *c - v[2] * *s, y * *s + v[2] * *c]
        };
        let (force, moment, parent) = (outward(loads[joint].0), outward(loads[joint].1), loads[joint - 1]);
        loads[joint - 1] =
            (plus(parent.0, force), plus(parent.1, plus(moment, cross(constant(*offset), force))));
    }
    loads.map(|(_, moment)| moment[2])
}

/// The rates of change of 20 species in 25 reactions of smog, whose constants span 15 orders of magnitude.
#[rustfmt::skip]
pub fn smog<S: Scalar>(y: &[S]) -> [S; 20] {
    let y = &y[..20];
    let r = [
        y[0] * 0.35, y[1] * y[3] * 26.6, y[4] * y[1] * 1.23e4, y[6] * 8.6e-4, y[6] * 8.2e-4,
        y[6] * y[5] * 1.5e4, y[8] * 1.3e-4, y[8] * y[5] * 2.4e4, y[10] * y[1] * 1.65e4, y[10] * y[0] * 9e3,
        y[12] * 0.022, y[9] * y[1] * 1.2e4, y[13] * 1.88, y[0] * y[5] * 1.63e4, y[2] * 4.8e6,
        y[3] * 3.5e-4, y[3] * 0.0175, y[15] * 1e8, y[15] * 4.44e11, y[16] * y[5] * 1.24e3,
        y[18] * 2.1, y[18] * 5.78, y[0] * y[3] * 0.0474, y[18] * y[0] * 1.78e3, y[19] * 3.12,
    ];
    [
        r[1] + r[2] + r[8] + r[10] + r[11] + r[21] + r[24] - r[0] - r[9] - r[13] - r[22] - r[23],
        r[0] + r[20] - r[1] - r[2] - r[8] - r[11],
        r[0] + r[16] + r[18] + r[21] - r[14],
        r[14] - r[1] - r[15] - r[16] - r[22],
        r[3] * 2.0 + r[5] + r[6] + r[12] + r[19] - r[2],
        r[2] + r[17] * 2.0 - r[5] - r[7] - r[13] - r[19],
        r[12] - r[3] - r[4] - r[5],
        r[3] + r[4] + r[5] + r[6],
        -r[6] - r[7],
        r[6] + r[8] - r[11],
        r[7] + r[10] - r[8] - r[9],
        r[8],
        r[9] - r[10],
        r[11] - r[12],
        r[13],
        r[15] - r[17] - r[18],
        -r[19],
        r[19],
        r[22] + r[24] - r[20] - r[21] - r[23],
        r[23] - r[24],
    ]
}
