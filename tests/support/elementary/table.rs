//! Reads `derivatives.txt`, which `derivatives.py` writes.

use dualtape::Float;

/// One function at one point. `None` stands where mathematics and the conventions give no value.
#[derive(Clone, Debug)]
pub struct Row {
    /// As [`on_scalars`](super::on_scalars) takes it.
    pub name: &'static str,
    /// The arguments.
    pub point: Vec<f64>,
    /// The value, as a list of one.
    pub value: Vec<Option<f64>>,
    /// The gradient.
    pub first: Vec<Option<f64>>,
    /// The Hessian, in row-major order.
    pub second: Vec<Option<f64>>,
}

/// The table of the elementary functions.
pub fn rows() -> Vec<Row> {
    parsed(include_str!("derivatives.txt"))
}

/// The table of the special functions, which `special.py` writes.
pub fn special_rows() -> Vec<Row> {
    parsed(include_str!("special.txt"))
}

fn parsed(table: &'static str) -> Vec<Row> {
    let row = |line: &'static str| {
        let mut fields = line.split('|').map(str::trim);
        let name = fields.next().expect("a name");
        let mut numbers = || -> Vec<Option<f64>> {
            let words = fields.next().expect("five fields").split(' ');
            words.map(|word| (word != "*").then(|| word.parse().expect("a number"))).collect()
        };
        let point = numbers().into_iter().flatten().collect();
        Row { name, point, value: numbers(), first: numbers(), second: numbers() }
    };
    table.lines().filter(|line| !line.starts_with('#')).map(row).collect()
}

impl Row {
    /// The arguments at a width, if it holds them exactly.
    pub fn point_as<F: Float>(&self) -> Option<Vec<F>> {
        let exact = |&entry: &f64| {
            Some(F::from_f64(entry)).filter(|&narrow| entry.is_nan() || entry == narrow.into())
        };
        self.point.iter().map(exact).collect()
    }

    /// Says how the derivatives of an order (0, 1 or 2) differ from the table's, if they do.
    pub fn mismatch<F: Float>(&self, order: usize, got: &[F]) -> Option<String> {
        let want = [&self.value, &self.first, &self.second][order];
        let smallest = if size_of::<F>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let tolerance = 128.0 * F::EPSILON.into();
        let narrow = |want: &Option<f64>| want.map(|want| -> f64 { F::from_f64(want).into() });
        let mixed = order == 2 && self.point.len() > 1;
        // The terms of a mixed Hessian can cancel, to rounding or as infinity minus infinity.
        let unbounded = mixed && want.iter().filter_map(narrow).any(f64::is_infinite);
        let cancelled =
            if mixed { narrow(&want[0]).filter(|size| size.is_finite()).unwrap_or(0.0) } else { 0.0 };
        let matches = |(&got, want): (&F, &Option<f64>)| {
            let (got, Some(want)): (f64, _) = (got.into(), narrow(want)) else { return true };
            let size = if want == 0.0 { cancelled } else { want };
            let near = want.is_finite() && (got - want).abs() <= tolerance * size.abs() + smallest;
            near || got == want || got.is_nan() && (want.is_nan() || unbounded)
        };
        let right = got.len() == want.len() && got.iter().zip(want).all(matches);
        (!right)
            .then(|| format!("{} at {:?}, order {order}: got {got:?}, want {want:?}", self.name, self.point))
    }
}
