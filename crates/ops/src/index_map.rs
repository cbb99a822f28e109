//! Two primitives, each the other's transpose, in which the rules of the index maps are written.

use dualtape_core::limits;

use crate::kernel::{AxisMap, AxisMaps, Strided, lengths, new_tensor, pull, push_add};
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

/// The VJP of `Pull` with these `maps`, added in place to what the first input has gathered.
pub(crate) fn add_back<S: Number>(
    name: &'static str,
    maps: AxisMaps,
    at: &Point<S>,
    cotangent: Tensor<S>,
    inputs: &mut Cotangents<'_, S>,
) -> Result<(), Error> {
    let total = Push::new(name, stacked(inputs.seeds(), maps)).apply([gathered(at, inputs)?, cotangent])?;
    inputs.add(0, total)
}

/// Takes out the cotangent that the first input has gathered so far.
pub(crate) fn gathered<S: Number>(at: &Point<S>, inputs: &mut Cotangents<'_, S>) -> Result<Tensor<S>, Error> {
    match inputs.take(0) {
        Some(total) => Ok(total),
        None => Tensor::try_full(&stacked_shape(inputs.seeds(), at.input_shape(0)), S::zero()),
    }
}

fn stacked(seeds: usize, mut maps: AxisMaps) -> AxisMaps {
    maps.insert(0, AxisMap::identity(seeds));
    maps
}

impl Pull {
    /// The caller has checked that the maps fit the input.
    pub fn new(name: &'static str, maps: AxisMaps) -> Self {
        Self { name, maps }
    }

    fn kernel<F: Float>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (x, mut strides) = (&inputs[0], inputs[0].strides());
        if self.maps.iter().any(|map| map.as_steps().is_none()) {
            let zero = F::zero();
            let gaps = self.maps.iter().any(AxisMap::leaves_gaps).then(|| Strided::single(&zero));
            return new_tensor(self.name, shape, |out| pull(Strided::of(x, &strides), &self.maps, gaps, out));
        }
        let mut shift = 0;
        for (stride, map) in strides.iter_mut().zip(&self.maps) {
            let steps = map.as_steps().expect("every map takes even steps");
            shift += if map.len > 0 { steps.start as isize * *stride } else { 0 };
            *stride *= if map.len > 1 { steps.step } else { 0 };
        }
        Ok(x.restrided(shift, shape, &strides))
    }
}

impl<F: Float> Primitive<F> for Pull {
    fn name(&self) -> &str {
        self.name
    }

    fn shape(&self, _: &[&[usize]]) -> Result<Shape, Error> {
        Ok(lengths(&self.maps))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(Pull)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        Self::new(self.name, stacked(tangents.seeds(), self.maps.clone()))
            .apply([tangents.get_or_zeros(0, at)?])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        add_back(self.name, self.maps.clone(), at, cotangent, inputs)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Copies
    }

    fn heap_bytes(&self) -> usize {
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

    fn kernel<F: Float>(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        let (total, terms) = inputs.split_at_mut(1);
        let strides = terms[0].strides();
        let (terms, sums) = (Strided::of(&terms[0], &strides), total[0].make_mut(self.name)?);
        if size_of::<F>() == 4 && self.has_long_runs() {
            let mut wide = limits::with_capacity::<f64>(self.name, sums.len())?;
            wide.extend(sums.iter().map(|&sum| sum.into()));
            push_add::<F, f64>(terms, &self.maps, shape, &mut wide);
            sums.iter_mut().zip(wide).for_each(|(sum, wide)| *sum = F::from_f64(wide));
        } else {
            push_add::<F, F>(terms, &self.maps, shape, sums);
        }
        Ok(total[0].clone())
    }
}

impl<F: Float> Primitive<F> for Push {
    fn name(&self) -> &str {
        self.name
    }

    fn shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        Ok(Shape::from_slice(inputs[0]))
    }

    fn primal(&self, inputs: &mut [Tensor<F>], shape: &[usize]) -> Result<Tensor<F>, Error> {
        compiled!(Push)(self, inputs, shape)
    }

    fn jvp<S: Number<Float = F>>(&self, at: &Point<S>, tangents: &Tangents<S>) -> Result<Tensor<S>, Error> {
        self.jvp_owned(at, Tangents::new(tangents.seeds(), [0, 1].map(|input| tangents.get(input).cloned())))
    }

    fn jvp_owned<S: Number<Float = F>>(
        &self,
        at: &Point<S>,
        tangents: Tangents<S>,
    ) -> Result<Tensor<S>, Error> {
        let (seeds, total, terms) =
            (tangents.seeds(), tangents.get_or_zeros(0, at)?, tangents.get(1).cloned());
        // While anything else holds the total, adding to it copies all of it.
        drop(tangents);
        let Some(terms) = terms else { return Ok(total) };
        Self::new(self.name, stacked(seeds, self.maps.clone())).apply([total, terms])
    }

    fn vjp<S: Number<Float = F>>(
        &self,
        _: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        if inputs.wants(1) {
            let pull = Pull::new(self.name, stacked(inputs.seeds(), self.maps.clone()));
            inputs.add(1, pull.apply([cotangent.clone()])?)?;
        }
        inputs.add(0, cotangent)
    }

    fn keeps(&self, _: &[bool]) -> Keep {
        Keep::NOTHING
    }

    fn structure(&self, _: &[&[usize]]) -> Structure {
        Structure::Scatters
    }

    fn heap_bytes(&self) -> usize {
        self.maps.iter().map(AxisMap::heap_bytes).sum()
    }
}
