//! The inputs, which `python/arrays.py` makes in the same way.

use ndarray::{ArcArray, ArcArray1, ArcArray2, Dimension, IntoDimension};

/// Fixed pseudo-random values in -0.5..0.5.
pub fn noise<D: Dimension>(stream: u64, shape: impl IntoDimension<Dim = D>) -> ArcArray<f64, D> {
    let mut counter = stream << 32;
    ArcArray::from_shape_simple_fn(shape.into_dimension(), || {
        counter += 1;
        let bits = counter.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let bits = (bits ^ (bits >> 31)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        (bits >> 11) as f64 / 2.0_f64.powi(53) - 0.5
    })
}

pub struct Regression {
    pub weights: ArcArray2<f64>,
    pub features: ArcArray2<f64>,
    pub labels: ArcArray2<f64>,
}

pub fn regression() -> Regression {
    let labels = ArcArray2::from_shape_fn((2000, 30), |(row, class)| f64::from(row % 30 == class));
    Regression { weights: noise(1, (200, 30)), features: noise(2, (2000, 200)), labels }
}

pub struct Network {
    pub layers: [(ArcArray2<f64>, ArcArray1<f64>); 3],
    pub inputs: ArcArray2<f64>,
    pub targets: ArcArray2<f64>,
}

pub fn network() -> Network {
    let layers = [1, 2, 3].map(|k| (noise(k, (256, 256)) / 4.0, noise(k + 3, 256)));
    Network { layers, inputs: noise(7, (256, 256)), targets: noise(8, (256, 256)) }
}

pub struct Process {
    pub logs: [f64; 3],
    pub distances: ArcArray2<f64>,
    pub identity: ArcArray2<f64>,
    pub observed: ArcArray1<f64>,
}

pub fn process() -> Process {
    let times = noise(1, 500) * 10.0;
    let distances = ArcArray2::from_shape_fn((500, 500), |(i, j)| (times[i] - times[j]).powi(2));
    Process { logs: [0.0, 0.0, -2.0], distances, identity: ArcArray2::eye(500), observed: noise(2, 500) }
}

pub fn logits() -> ArcArray1<f64> {
    noise(1, 1_000_000)
}

pub struct Layer {
    pub x: ArcArray1<f64>,
    pub weights: ArcArray2<f64>,
    pub bias: ArcArray1<f64>,
}

pub fn layer() -> Layer {
    Layer { x: noise(1, 512), weights: noise(2, (512, 512)) / 4.0, bias: noise(3, 512) }
}
