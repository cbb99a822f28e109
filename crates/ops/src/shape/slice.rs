//! Ranges and single positions of each axis.

use std::ops::Range;

use ndarray::SliceInfoElem;
use smallvec::{SmallVec, smallvec};

use crate::index_map::{Pull, add_back};
use crate::kernel::{AxisMap, AxisMaps};
use crate::rules::*;

const NAME: &str = "slice";

/// The primitive behind [`ShapeOps::slice`](crate::ShapeOps::slice).
#[derive(Clone, Debug)]
pub struct Slice {
    parts: SmallVec<[SliceInfoElem; 3]>,
}

impl Slice {
    /// From ndarray's `s![..]`.
    pub fn new(parts: impl AsRef<[SliceInfoElem]>) -> Self {
        Self { parts: SmallVec::from_slice(parts.as_ref()) }
    }

    /// Takes `part` of one of `rank` axes, and all of the others.
    pub(crate) fn along(rank: usize, axis: usize, part: impl Into<SliceInfoElem>) -> Self {
        let mut parts = smallvec![SliceInfoElem::from(..); rank];
        parts[axis] = part.into();
        Self { parts }
    }

    /// The map of each axis of the input, and the shape of the output.
    fn resolve(&self, input: &[usize]) -> Result<(AxisMaps, Shape), Error> {
        let refuse = |kind, cause: &str| {
            let parts: Vec<String> = self.parts.iter().map(ToString::to_string).collect();
            Error::new(kind, NAME, format!("[{}] {cause} shape {input:?}", parts.join(", ")))
        };
        if self.parts.iter().filter(|part| !part.is_new_axis()).count() != input.len() {
            return Err(refuse(ErrorKind::Shape, "is not one range or index for each axis of"));
        }
        let (mut maps, mut shape) = (AxisMaps::new(), Shape::new());
        for &part in &self.parts {
            let position = |at: isize, past_end: bool| {
                let len = input[maps.len()];
                let at = if at < 0 { len.checked_add_signed(at) } else { Some(at.unsigned_abs()) };
                at.filter(|&at| at < len + usize::from(past_end))
                    .ok_or_else(|| refuse(ErrorKind::InvalidArgument, "is out of range for"))
            };
            match part {
                SliceInfoElem::NewAxis => shape.push(1),
                SliceInfoElem::Index(at) => maps.push(AxisMap::steps(position(at, false)?, 1, 1)),
                SliceInfoElem::Slice { step: 0, .. } => {
                    return Err(refuse(ErrorKind::InvalidArgument, "takes steps of 0 through"));
                }
                SliceInfoElem::Slice { start, end, step } => {
                    let end = end.map_or(Ok(input[maps.len()]), |end| position(end, true))?;
                    let map = stepping(position(start, true)?..end, step);
                    shape.push(map.len);
                    maps.push(map);
                }
            }
        }
        Ok((maps, shape))
    }
}

/// As in ndarray, a negative step goes through the same range from its end.
fn stepping(range: Range<usize>, step: isize) -> AxisMap {
    let start = if step < 0 { range.end.saturating_sub(1) } else { range.start };
    AxisMap::steps(start, step, range.len().div_ceil(step.unsigned_abs()))
}

/// The shape of the output if indices kept their axes, behind seed axes of these lengths.
fn with_every_axis(seeds: &[usize], maps: &AxisMaps) -> Shape {
    seeds.iter().copied().chain(maps.iter().map(|map| map.len)).collect()
}

linear!(Slice);

impl Linear for Slice {
    fn label(&self) -> &'static str {
        NAME
    }

    fn output_shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let [x] = arity(NAME, inputs)?;
        Ok(self.resolve(x)?.1)
    }

    fn map<F: Float + Real>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        shape: &[usize],
    ) -> Result<Tensor<F>, Error> {
        let (maps, _) = self.resolve(&inputs[0].shape()[lead..])?;
        let every_axis = with_every_axis(&shape[..lead], &maps);
        Reshape::to(shape, Pull::new(NAME, maps).map(lead, inputs, &every_axis)?)
    }

    fn transpose<S: Number>(
        &self,
        lead: usize,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let (maps, _) = self.resolve(&at.input_shape(0)[lead..])?;
        let every_axis = with_every_axis(&cotangent.shape()[..=lead], &maps);
        add_back(NAME, maps, lead, at, Reshape::to(&every_axis, cotangent)?, inputs)
    }
}
