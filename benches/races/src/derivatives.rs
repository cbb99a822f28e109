//! A race to the Jacobian of one function at one point.

use std::hint::black_box;

use crate::Race;

/// A [`Race`] whose entrants write a row-major Jacobian.
pub struct Derivatives<'a> {
    pub x: &'a [f64],
    pub outputs: usize,
    pub race: Race<'a>,
}

impl<'a> Derivatives<'a> {
    /// With the function itself as the baseline `"plain"`.
    pub fn new<R>(x: &'a [f64], outputs: usize, mut plain: impl FnMut(&[f64]) -> R + 'a) -> Self {
        let mut race = Race::default();
        race.enter_baseline("plain", move || plain(black_box(x)));
        Self { x, outputs, race }
    }

    /// Enters `work(x, jacobian)`.
    pub fn enter(
        &mut self,
        library: &'static str,
        method: &'static str,
        mut work: impl FnMut(&[f64], &mut [f64]) + 'a,
    ) {
        let x = self.x;
        self.race.enter_into(library, method, self.outputs * x.len(), move |out| work(black_box(x), out));
    }
}
