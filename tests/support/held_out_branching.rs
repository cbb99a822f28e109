// Loops that branch and were set aside: the compiler is not tuned to them. Time them over the points of `wander`.
// Include this file after `ordinary_loops.rs`.

pub const HELD_OUT_BRANCHING: [&str; 8] =
    ["thermostat", "swaps", "gripper", "convection", "decoder", "collider", "fermenter", "placement"];

/// The point and the data of a workload.
pub fn setup_held_out_branching(name: &str) -> (Vec<f64>, Vec<f64>) {
    match name {
        "thermostat" => (spread(3 * 12, 1, 2.0, 0.4), draws(21 * 288, 2)),
        "swaps" => (spread(9, 1, 5.0, 0.004), spread(3 * 80, 2, -0.5, 0.02)),
        "gripper" => (vec![0.4, 0.35, 0.3, 0.2, 0.15, 1.5, 1.2, 1.2, 1.0, 0.9], draws(2 * 150, 2)),
        "convection" => (vec![1.2e-4, 1e-3, 0.3, 0.8], draws(4 * 120, 2)),
        "decoder" => (spread(8 * 48 + 8, 1, 3.5, 0.2), spread(2 * 96 * 60, 2, -0.5, 1.8)),
        "collider" => (spread(2 * 12, 1, -0.5, 0.04), draws(5 * 8000, 2)),
        "fermenter" => (vec![1.2, 2.0, 0.5, 0.5, 0.08, 25.0], draws(3 * 50, 2)),
        "placement" => (spread(2 * 600, 1, 0.0, 40.0), draws(2 * 600 + 7 * 2000, 2)),
        _ => unreachable!(),
    }
}

pub fn eval_held_out_branching<S: Scalar>(name: &str, x: &[S], data: &[f64]) -> S {
    match name {
        "thermostat" => thermostat(x, data),
        "swaps" => swaps(x, data),
        "gripper" => gripper(x, data),
        "convection" => convection(x, data),
        "decoder" => decoder(x, data),
        "collider" => collider(x, data),
        "fermenter" => fermenter(x, data),
        "placement" => placement(x, data),
        _ => unreachable!(),
    }
}

/// Three weeks' cost of heat and discomfort in a row of offices, whose radiators switch on and off around a set point.
/// Each office has a radiator's size, a thickness of insulation and a thermal mass.
#[dualtape::branching]
#[inline(never)]
fn thermostat<S: Scalar>(design: &[S], weather: &[f64]) -> S {
    let (rooms, dt) = (design.len() / 3, 1.0 / 12.0);
    let (mut air, mut heating) = (vec![S::from(18.0); rooms], vec![false; rooms]);
    let (mut next, mut cost) = (air.clone(), S::from(0.0));
    for (step, &gust) in weather.iter().enumerate() {
        let hour = (step % 288) as f64 * dt;
        let outside = 3.0 - 5.0 * (std::f64::consts::TAU * (hour - 3.0) / 24.0).cos() + 2.0 * gust;
        let occupied = (7.0..19.0).contains(&hour);
        let wanted = if occupied { 21.0 } else { 16.0 };
        for i in 0..rooms {
            if air[i] < wanted - 0.5 {
                heating[i] = true;
            } else if air[i] > wanted + 0.5 {
                heating[i] = false;
            }
            let mut flow = 0.08 * (outside - air[i]) / design[3 * i + 1];
            if i > 0 {
                flow += 0.05 * (air[i - 1] - air[i]);
            }
            if i + 1 < rooms {
                flow += 0.05 * (air[i + 1] - air[i]);
            }
            if heating[i] {
                let power = 0.08 * design[3 * i] * (60.0 - air[i]);
                flow += power;
                cost += 0.1 * dt * power;
            }
            if occupied && air[i] < 20.0 {
                cost += 0.2 * dt * (20.0 - air[i]).powi(2);
            }
            next[i] = air[i] + dt * flow / design[3 * i + 2];
        }
        air.copy_from_slice(&next);
    }
    cost
}

/// The mean loss beyond a limit on a book of capped loans. In each scenario the swap rates are shifted, tilted and
/// bent, and the forward curve is built from them again, one maturity after another.
#[dualtape::branching]
#[inline(never)]
fn swaps<S: Scalar>(quotes: &[S], scenarios: &[f64]) -> S {
    let quarters = [0, 4, 8, 12, 20, 28, 40, 60, 80, 120];
    let mut shortfall = S::from(0.0);
    for shock in scenarios.chunks_exact(3) {
        let (mut discount, mut annuity, mut loss) = (S::from(1.0), S::from(0.0), S::from(0.0));
        for (k, &quote) in quotes.iter().enumerate() {
            let (span, place) = (quarters[k + 1] - quarters[k], k as f64 / 4.0 - 1.0);
            let rate = quote + (shock[0] + 0.5 * shock[1] * place + 0.3 * shock[2] * place * place);
            let (mut forward, mut change) = (rate, S::from(1.0));
            let (mut last, mut added) = (discount, S::from(0.0));
            while change.abs() > 1e-12 {
                let mut slope = S::from(0.0);
                added = S::from(0.0);
                for q in 1..=span {
                    let t = 0.25 * q as f64;
                    last = discount * (-forward * t).exp();
                    added += 0.25 * last;
                    slope += 0.25 * t * last;
                }
                change = (rate * (annuity + added) + last - 1.0) / (rate * slope + 0.25 * span as f64 * last);
                forward += change;
            }
            let coupon = if forward > 0.025 { S::from(0.025) } else { forward };
            loss += 100.0 * (forward - coupon - 0.002) * added;
            discount = last;
            annuity += added;
        }
        if loss > 1.0 {
            shortfall += loss - 1.0;
        }
    }
    shortfall / (scenarios.len() / 3) as f64
}

/// How far a flat arm of five links misses the parts on a tray, and how much it moves, when it is aimed one joint at a
/// time. The inputs are the links' lengths and the joints' limits.
#[dualtape::branching]
#[inline(never)]
fn gripper<S: Scalar>(arm: &[S], parts: &[f64]) -> S {
    let (lengths, limits) = arm.split_at(5);
    let mut cost = S::from(0.0);
    for part in parts.chunks_exact(2) {
        let (goal_x, goal_y) = (0.5 + 0.7 * part[0], 0.2 + 0.8 * part[1]);
        let (mut angles, mut miss) = ([S::from(0.3); 5], S::from(0.0));
        for _ in 0..12 {
            let mut joints = [[S::from(0.0); 2]; 5];
            let (mut x, mut y, mut heading) = (S::from(0.0), S::from(0.0), S::from(0.0));
            for j in 0..5 {
                joints[j] = [x, y];
                heading += angles[j];
                x += lengths[j] * heading.cos();
                y += lengths[j] * heading.sin();
            }
            miss = (x - goal_x).powi(2) + (y - goal_y).powi(2);
            if miss < 1e-5 {
                break;
            }
            for j in (0..5).rev() {
                let (ax, ay) = (x - joints[j][0], y - joints[j][1]);
                let (bx, by) = (goal_x - joints[j][0], goal_y - joints[j][1]);
                let mut angle = angles[j] + (ax * by - ay * bx).atan2(ax * bx + ay * by);
                if angle > limits[j] {
                    angle = limits[j];
                } else if angle < -limits[j] {
                    angle = -limits[j];
                }
                let turn = angle - angles[j];
                let (sin, cos) = (turn.sin(), turn.cos());
                x = joints[j][0] + cos * ax - sin * ay;
                y = joints[j][1] + sin * ax + cos * ay;
                angles[j] = angle;
            }
        }
        cost += 100.0 * miss;
        for angle in angles {
            cost += (angle - 0.3).powi(2);
        }
    }
    cost
}

/// Tunes a weather model's showers to rain gauges: in each column a bubble of warm air rises until it stalls. The
/// inputs are its mixing rate, the water it can hold, the share that rains out and its extra warmth.
#[dualtape::branching]
#[inline(never)]
fn convection<S: Scalar>(p: &[S], columns: &[f64]) -> S {
    let (dz, mut misfit) = (100.0, S::from(0.0));
    for column in columns.chunks_exact(4) {
        let (ground, lapse, humidity) = (292.0 + 10.0 * column[0], 0.006 + 0.002 * column[1], 0.7 + 0.25 * column[2]);
        let moist = humidity * 0.0038 * (17.67 * (ground - 273.15) / (ground - 29.65)).exp();
        let (mut warmth, mut vapour, mut energy) = (ground + p[3], S::from(moist), S::from(4.5));
        let (mut cloud, mut rain) = (S::from(0.0), S::from(0.0));
        for level in 1..=150 {
            let z = dz * level as f64;
            let (around, pressure) = ((ground - lapse * z).max(215.0), (-z / 8000.0).exp());
            warmth -= dz * (0.0098 + p[0] * (warmth - around));
            vapour -= dz * p[0] * (vapour - moist * (-z / 2500.0).exp());
            let saturated = 0.0038 / pressure * (17.67 * (warmth - 273.15) / (warmth - 29.65)).exp();
            if vapour > saturated {
                let condensed = (vapour - saturated) / (1.0 + 2490.0 * 4302.6 * saturated / (warmth - 29.65).powi(2));
                vapour -= condensed;
                cloud += condensed;
                warmth += 2490.0 * condensed;
            }
            if cloud > p[1] {
                let fallen = p[2] * (cloud - p[1]);
                cloud -= fallen;
                rain += fallen;
            }
            energy += dz * (9.81 * ((warmth - around) / around - cloud) - 2.0 * p[0] * energy);
            if energy <= 0.0 {
                break;
            }
        }
        misfit += (1000.0 * rain - 10.0 * column[3]).powi(2);
    }
    misfit
}

/// Trains the weights and offsets of a min-sum decoder for a parity-check code of 96 bits, on noisy frames of zeros.
/// A frame is done as soon as all its checks hold.
#[dualtape::branching]
#[inline(never)]
fn decoder<S: Scalar>(p: &[S], noise: &[f64]) -> S {
    let checks: Vec<[usize; 6]> =
        (0..48).map(|c| std::array::from_fn(|k| 16 * k + (c + c / 16 * k * (k + 1) / 2) % 16)).collect();
    let mut loss = S::from(0.0);
    for frame in noise.chunks_exact(2 * 96) {
        let mut belief: Vec<S> = frame.chunks_exact(2).map(|u| S::from(3.0 * (1.0 + u[0] + u[1]))).collect();
        let mut messages = [[S::from(0.0); 6]; 48];
        for round in 0..8 {
            for (c, bits) in checks.iter().enumerate() {
                let (mut least, mut second, mut sign) = (S::from(30.0), S::from(30.0), S::from(1.0));
                for (k, &bit) in bits.iter().enumerate() {
                    belief[bit] -= messages[c][k];
                    let size = belief[bit].abs();
                    if belief[bit] < 0.0 {
                        sign = -sign;
                    }
                    if size < least {
                        second = least;
                        least = size;
                    } else if size < second {
                        second = size;
                    }
                }
                for (k, &bit) in bits.iter().enumerate() {
                    let others = if belief[bit].abs() > least { least } else { second };
                    let size = (p[48 * round + c] * others - 0.1 * p[8 * 48 + round]).max(S::from(0.0));
                    messages[c][k] = if belief[bit] < 0.0 { -sign * size } else { sign * size };
                    belief[bit] += messages[c][k];
                }
            }
            let mut valid = true;
            for bits in &checks {
                let mut odd = false;
                for &bit in bits {
                    if belief[bit] < 0.0 {
                        odd = !odd;
                    }
                }
                if odd {
                    valid = false;
                    break;
                }
            }
            if valid {
                break;
            }
        }
        for &bit in &belief {
            loss += (1.0 + (-bit).exp()).ln();
        }
    }
    loss
}

/// Calibrates the twelve rings of a particle detector, each with a scale and a slope, so that the histogram of the
/// masses of the electron pairs that pass the cuts matches the peak of the Z boson.
#[dualtape::branching]
#[inline(never)]
fn collider<S: Scalar>(p: &[S], events: &[f64]) -> S {
    let calibrated = |raw: f64, ring: usize| raw * (1.0 + p[2 * ring] + p[2 * ring + 1] * (raw / 45.0 - 1.0));
    let (mut histogram, mut kept) = (dualtape::flow::Table::new(&[S::from(0.0); 41]), S::from(0.0));
    for event in events.chunks_exact(5) {
        let first = calibrated(20.0 + 35.0 * event[0], (12.0 * event[1]) as usize);
        let second = calibrated(20.0 + 35.0 * event[2], (12.0 * event[3]) as usize);
        let (leading, trailing) = if first > second { (first, second) } else { (second, first) };
        if leading < 30.0 || trailing < 22.0 {
            continue;
        }
        let opening = (3.0 * (event[1] - event[3])).cosh() + event[4].cos();
        let mass = (2.0 * leading * trailing * opening).sqrt();
        if mass > 70.0 && mass < 110.0 {
            let weight = if trailing < 28.0 { (trailing - 22.0) / 6.0 } else { S::from(1.0) };
            let bin = (mass - 70.0).floor();
            let share = mass - 70.0 - bin;
            histogram.add(bin, weight * (1.0 - share));
            histogram.add(bin + 1.0, weight * share);
            kept += weight;
        }
    }
    let mut misfit = S::from(0.0);
    for bin in 1..40 {
        let expected = kept * (0.018 + 0.3 / ((bin as f64 - 21.2).powi(2) + 16.0));
        misfit += (histogram.get(S::from(bin as f64)) - expected).powi(2) / expected;
    }
    misfit
}

/// Fits the growth of yeast, which makes alcohol when it takes up more sugar than it can burn, to the harvests of fed
/// batches. The steps are those of Bogacki and Shampine, and adapt to their error.
#[dualtape::branching]
#[inline(never)]
fn fermenter<S: Scalar>(p: &[S], batches: &[f64]) -> S {
    let mut misfit = S::from(0.0);
    for batch in batches.chunks_exact(3) {
        let feed = 0.5 + batch[1];
        let mut y = [S::from(0.3), S::from(8.0 + 12.0 * batch[0]), S::from(0.0)];
        let (mut left, mut h, mut k1) = (S::from(14.0), S::from(0.1), metabolism(p, y, feed));
        while left > 0.0 {
            if h > left {
                h = left;
            }
            let k2 = metabolism(p, std::array::from_fn(|i| y[i] + 0.5 * h * k1[i]), feed);
            let k3 = metabolism(p, std::array::from_fn(|i| y[i] + 0.75 * h * k2[i]), feed);
            let trial = std::array::from_fn(|i| y[i] + h * (2.0 * k1[i] + 3.0 * k2[i] + 4.0 * k3[i]) / 9.0);
            let k4 = metabolism(p, trial, feed);
            let mut error = S::from(1e-10);
            for i in 0..3 {
                let gap = h * (-5.0 * k1[i] + 6.0 * k2[i] + 8.0 * k3[i] - 9.0 * k4[i]) / 72.0;
                error += (gap / (1e-5 * (1.0 + y[i].abs()))).powi(2);
            }
            if error <= 1.0 {
                left -= h;
                y = trial;
                k1 = k4;
            }
            h *= (0.9 * error.powf(S::from(-1.0 / 6.0))).max(S::from(0.2)).min(S::from(3.0));
        }
        misfit += (y[0] - (8.0 + 4.0 * batch[2])).powi(2) + 0.1 * (y[2] - 3.0).powi(2);
    }
    misfit
}

/// The rates of change of the yeast, the sugar and the alcohol.
#[dualtape::branching]
fn metabolism<S: Scalar>(p: &[S], y: [S; 3], feed: f64) -> [S; 3] {
    let (uptake, capacity) = (p[0] * y[1] / (p[1] + y[1]), p[2] / (1.0 + y[2] / p[5]));
    let (burnt, spilled) = if uptake > capacity { (capacity, uptake - capacity) } else { (uptake, S::from(0.0)) };
    [(p[3] * burnt + p[4] * spilled) * y[0], feed - uptake * y[0], 0.48 * spilled * y[0]]
}

/// The cost of a layout of cells on a chip: the box around each net of two to six pins, the area where cells overlap,
/// and how far they stick out over the edge.
#[dualtape::branching]
#[inline(never)]
fn placement<S: Scalar>(centres: &[S], design: &[f64]) -> S {
    let cells = centres.len() / 2;
    let (sizes, nets) = design.split_at(2 * cells);
    let (mut wire, mut penalty) = (S::from(0.0), S::from(0.0));
    for net in nets.chunks_exact(7) {
        let pins = &net[1..3 + (5.0 * net[0]) as usize];
        for axis in 0..2 {
            let mut low = centres[2 * (pins[0] * cells as f64) as usize + axis];
            let mut high = low;
            for &pin in &pins[1..] {
                let at = centres[2 * (pin * cells as f64) as usize + axis];
                if at < low {
                    low = at;
                } else if at > high {
                    high = at;
                }
            }
            wire += high - low;
        }
    }
    for i in 0..cells {
        for k in 2 * i..2 * i + 2 {
            let beyond = (centres[k] - 20.0).abs() + 0.5 + 0.5 * sizes[k] - 20.0;
            if beyond > 0.0 {
                penalty += beyond * beyond;
            }
        }
        for j in 0..i {
            let wide = 1.0 + 0.5 * (sizes[2 * i] + sizes[2 * j]) - (centres[2 * i] - centres[2 * j]).abs();
            if wide <= 0.0 {
                continue;
            }
            let tall =
                1.0 + 0.5 * (sizes[2 * i + 1] + sizes[2 * j + 1]) - (centres[2 * i + 1] - centres[2 * j + 1]).abs();
            if tall > 0.0 {
                penalty += wide * tall;
            }
        }
    }
    wire + 50.0 * penalty
}
