//! Two primitives, each the other's transpose, in which the rules of the index maps are written.

use std::borrow::Cow;

use dualtape_core::limits;

use crate::kernel::{AxisMap, AxisMaps, Strided, identities, lengths, new_tensor, pull, push_add};
use crate::rules::*;

/// `out[i, j, ..] = x[maps[0](i), maps[1](j), ..]`, or zero. It is a view if every map takes even steps.
#[derive(Clone, Debug)]
pub(crate) struct Pull {
    name: &'static str,
    maps: AxisMaps,
}

/// From `total` and `terms`, does `total[maps[0](i), maps[1](j), ..] += terms[i, j, ..]`. It costs only
/// the terms when nothing else holds the total.
#[derive(Clone, Debug)]
pub(crate) struct Push {
    name: &'static str,
    maps: AxisMaps,
}

/// The transpose of `Pull` with these `maps` behind `lead` axes, added in place to what the first input has gathered.
pub(crate) fn add_back<S: Number>(
    name: &'static str,
    maps: AxisMaps,
    lead: usize,
    at: &Point<S>,
    cotangent: Tensor<S>,
    inputs: &mut Cotangents<'_, S>,
) -> Result<(), Error> {
    let total = Push::new(name, maps).behind(lead + 1).apply([gathered(at, inputs)?, cotangent])?;
    inputs.add(0, total)
}

/// Takes out the cotangent that the first input has gathered so far.
pub(crate) fn gathered<S: Number>(at: &Point<S>, inputs: &mut Cotangents<'_, S>) -> Result<Tensor<S>, Error> {
    match inputs.take(0) {
        Some(total) => Ok(total),
        None => Tensor::try_full(&stacked_shape(inputs.seeds(), at.input_shape(0)), S::zero()),
    }
}

/// The maps behind seed axes of these lengths.
fn with_lead<'m>(seeds: &[usize], maps: &'m AxisMaps) -> Cow<'m, AxisMaps> {
    if seeds.is_empty() {
        return Cow::Borrowed(maps);
    }
    let mut all = identities(seeds);
    maps.iter().for_each(|map| all.push(map.clone()));
    Cow::Owned(all)
}

impl Pull {
    /// The caller has checked that the maps fit the input.
    pub fn new(name: &'static str, maps: AxisMaps) -> Self {
        Self { name, maps }
    }
}

linear!(Pull);

impl Linear for Pull {
    fn label(&self) -> &'static str {
        self.name
    }

    fn output_shape(&self, _: &[&[usize]]) -> Result<Shape, Error> {
        Ok(lengths(&self.maps))
    }

    fn map<F: Float + Real>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        shape: &[usize],
    ) -> Result<Tensor<F>, Error> {
        let maps = &*with_lead(&shape[..lead], &self.maps);
        let (x, mut strides) = (&inputs[0], inputs[0].strides());
        if maps.iter().any(|map| map.as_steps().is_none()) {
            let zero = F::zero();
            let gaps = maps.iter().any(AxisMap::leaves_gaps).then(|| Strided::single(&zero));
            return new_tensor(self.name, shape, |out| pull(Strided::of(x, &strides), maps, gaps, out));
        }
        let mut shift = 0;
        for (stride, map) in strides.iter_mut().zip(maps) {
            let steps = map.as_steps().expect("every map takes even steps");
            shift += if map.len > 0 { steps.start as isize * *stride } else { 0 };
            *stride *= if map.len > 1 { steps.step } else { 0 };
        }
        Ok(x.restrided(shift, shape, &strides))
    }

    fn transpose<S: Number>(
        &self,
        lead: usize,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        add_back(self.name, self.maps.clone(), lead, at, cotangent, inputs)
    }

    fn list_bytes(&self) -> usize {
        self.maps.iter().map(AxisMap::heap_bytes).sum()
    }
}

impl Push {
    /// The caller has checked that the maps fit the inputs.
    pub fn new(name: &'static str, maps: AxisMaps) -> Self {
        Self { name, maps }
    }

    /// Whether so many terms may meet in one entry that adding them in `f32` would lose digits.
    fn has_long_runs(&self) -> bool {
        const RUN: usize = 128;
        let exceeds =
            |count: fn(&AxisMap) -> usize| self.maps.iter().map(count).fold(1, usize::saturating_mul) > RUN;
        exceeds(|map| if map.as_steps().is_some_and(|steps| steps.step != 0) { 1 } else { map.len })
            && exceeds(AxisMap::most_repeats)
    }
}

linear!(Push);

impl Linear for Push {
    fn label(&self) -> &'static str {
        self.name
    }

    fn output_shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn map<F: Float + Real>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        shape: &[usize],
    ) -> Result<Tensor<F>, Error> {
        let maps = &*with_lead(&shape[..lead], &self.maps);
        let (total, terms) = inputs.split_at_mut(1);
        let strides = terms[0].strides();
        let (terms, sums) = (Strided::of(&terms[0], &strides), total[0].make_mut(self.name)?);
        if size_of::<F>() == 4 && self.has_long_runs() {
            let mut wide = limits::with_capacity::<f64>(self.name, sums.len())?;
            wide.extend(sums.iter().map(|&sum| Into::<f64>::into(sum)));
            push_add::<F, f64>(terms, maps, shape, &mut wide);
            sums.iter_mut().zip(wide).for_each(|(sum, wide)| *sum = F::of(wide));
        } else {
            push_add::<F, F>(terms, maps, shape, sums);
        }
        Ok(total[0].clone())
    }

    fn transpose<S: Number>(
        &self,
        lead: usize,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        if inputs.wants(1) {
            inputs.add(
                1,
                Pull::new(self.name, self.maps.clone()).behind(lead + 1).apply([cotangent.clone()])?,
            )?;
        }
        inputs.add(0, cotangent)
    }

    fn dependence(&self, _: usize) -> Structure {
        Structure::Scatters
    }

    fn list_bytes(&self) -> usize {
        self.maps.iter().map(AxisMap::heap_bytes).sum()
    }
}
