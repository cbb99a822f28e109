//! Many camera Jacobians: as a batch, one at a time, and by hand.

use std::array::from_fn;

use dualtape::{Rows, compile, compile_batch};
use ndarray::{Array2, ArrayViewMut3, ShapeBuilder, aview1};
use races::Race;

use crate::workloads::{CAMERA, projection, spread};

const OBSERVATIONS: usize = 30_000;

type OneRow = dyn FnMut(&[f64; 15], &mut [f64; 2], &mut [[f64; 15]; 2]);

/// [`projection`] and its Jacobian, worked out on paper: one sine and cosine, two divisions and a root.
#[inline]
fn by_hand(x: &[f64; 15], value: &mut [f64; 2], jacobian: &mut [[f64; 15]; 2]) {
    const FEATURE: [f64; 2] = [120.0, -35.0];
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let cross = |a: [f64; 3], b: [f64; 3]| {
        [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
    };
    let (turn, v): ([f64; 3], [f64; 3]) = (from_fn(|i| x[i]), from_fn(|i| x[11 + i] - x[3 + i]));
    let angle = dot(turn, turn).sqrt();
    let ((sin, cos), inverse) = (angle.sin_cos(), angle.recip());
    let (axis, versine) = (turn.map(|entry| entry * inverse), 1.0 - cos);
    let (normal, along) = (cross(axis, v), dot(axis, v) * versine);
    let rotated: [f64; 3] = from_fn(|i| v[i] * cos + normal[i] * sin + axis[i] * along);
    let nearness = rotated[2].recip();
    let image = [rotated[0] * nearness, rotated[1] * nearness];
    let radius = image[0] * image[0] + image[1] * image[1];
    let distortion = 1.0 + radius * (x[9] + x[10] * radius);
    let (scale, weight) = (x[6] * distortion, x[14]);
    let (straight, bend) =
        (weight * nearness * scale, weight * nearness * x[6] * (2.0 * x[9] + 4.0 * x[10] * radius));
    let (sinc, cosc) = (sin * inverse, versine * inverse);
    for (i, row) in jacobian.iter_mut().enumerate() {
        let error = image[i] * scale + x[7 + i] - FEATURE[i];
        value[i] = weight * error;
        // The gradient in the rotated point goes back through the rotation, and through its left Jacobian.
        let mut g = [bend * image[i] * image[0], bend * image[i] * image[1], 0.0];
        g[i] += straight;
        g[2] = -(g[0] * image[0] + g[1] * image[1]);
        let (g_normal, g_along) = (cross(axis, g), dot(axis, g) * versine);
        let torque = cross(rotated, g);
        let (t_normal, t_along) = (cross(axis, torque), dot(axis, torque) * (1.0 - sinc));
        for k in 0..3 {
            row[k] = torque[k] * sinc - t_normal[k] * cosc + axis[k] * t_along;
            row[11 + k] = g[k] * cos - g_normal[k] * sin + axis[k] * g_along;
            row[3 + k] = -row[11 + k];
        }
        let weighted = weight * image[i];
        let radial = weighted * x[6] * radius;
        (row[6], row[7 + i], row[8 - i]) = (weighted * distortion, weight, 0.0);
        (row[9], row[10], row[14]) = (radial, radial * radius, error);
    }
}

/// Prints the time for an observation of each way.
pub fn report() {
    let cameras = Array2::from_shape_vec((OBSERVATIONS, 15), spread(OBSERVATIONS * 15, 0.5, 1.5))
        .expect("it fits")
        * aview1(&CAMERA);
    let mut columns = Array2::zeros(cameras.dim().f());
    columns.assign(&cameras);
    let flat = cameras.as_slice().expect("it is row-major");
    let each_row = |mut one: Box<OneRow>| {
        let mut values = vec![[0.0; 2]; OBSERVATIONS];
        move |out: &mut [f64]| {
            let blocks = out.as_chunks_mut::<15>().0.as_chunks_mut::<2>().0;
            flat.as_chunks()
                .0
                .iter()
                .zip(&mut values)
                .zip(blocks)
                .for_each(|((x, y), block)| one(x, y, block));
        }
    };
    let (mut race, len) = (Race::default(), 2 * 15 * OBSERVATIONS);
    let mut values = vec![[0.0; 2]; OBSERVATIONS];
    race.enter_baseline("The function alone", move || {
        flat.as_chunks::<15>()
            .0
            .iter()
            .zip(std::hint::black_box(&mut values))
            .for_each(|(x, y)| *y = projection(x));
    });
    let mut values = vec![[0.0; 2]; OBSERVATIONS];
    race.enter_into("By hand", "", len, move |out| {
        let blocks = out.as_chunks_mut::<15>().0.as_chunks_mut::<2>().0;
        let rows = flat.as_chunks().0.iter().zip(std::hint::black_box(&mut values));
        rows.zip(blocks).for_each(|((x, y), block)| by_hand(x, y, block));
    });
    let mut single = compile(projection, &CAMERA).expect("it is valid");
    let one = move |x: &[f64; 15], y: &mut [f64; 2], block: &mut [[f64; 15]; 2]| {
        single.jacobian_into(x, y, block.as_flattened_mut()).expect("it is valid");
    };
    race.enter_into("`compile`, one at a time", "", len, each_row(Box::new(one)));
    let batch = |points, column_major| {
        let rows = Rows::new().points(points);
        let mut batch = compile_batch(|x, _, _| projection(x), &rows).expect("it is valid");
        let mut values = Array2::zeros((OBSERVATIONS, 2).set_f(column_major));
        move |out: &mut [f64]| {
            let mut blocks =
                ArrayViewMut3::from_shape((OBSERVATIONS, 2, 15).set_f(column_major), out).expect("it fits");
            batch.jacobians_into(&rows, &mut values, &mut blocks).expect("it is valid");
        }
    };
    race.enter_into("`compile_batch`", "", len, batch(&cameras, false));
    race.run();
    // Another layout cannot be compared entry by entry, so it runs apart.
    let mut apart = Race::default();
    apart.enter_into("`compile_batch`, column-major tables", "", len, batch(&columns, true));
    apart.run();

    println!("| {OBSERVATIONS} camera Jacobians | ns each | Times by hand |\n|---|---:|---:|");
    for entrant in race.entrants.iter().chain(&apart.entrants) {
        let (each, ratio) =
            (entrant.seconds * 1e9 / OBSERVATIONS as f64, entrant.seconds / race.entrants[1].seconds);
        println!("| {} | {each:.1} | {ratio:.2} |", entrant.library);
    }
}
