//! How dependencies pass through a primitive, for each [`Structure`].

use std::rc::Rc;

use dualtape_core::{Error, ErrorKind, Shape, Structure, limits};
use ndarray::{ArrayViewD, Axis};
use smallvec::SmallVec;

use super::outline::collect;
use super::{Graph, OPERATION, Origin};

/// The origin of each entry of a tensor, in row-major order.
pub(crate) type Origins = Rc<Vec<Origin>>;

/// One application of a primitive, as far as sparsity is concerned.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub structure: Structure,
    /// The number and shape of each input that is not constant.
    pub inputs: SmallVec<[(u32, Shape); 2]>,
    pub first_is_active: bool,
    pub shape: Shape,
    /// For copies, the input entry behind each output entry; for scatters, the reverse.
    /// Entries count from 1 through all the `inputs`, and 0 is none.
    pub map: Vec<u32>,
}

impl Link {
    /// The origins of the output, given those of the tensors before it.
    pub fn pass(&self, graph: &mut Graph, tensors: &[Origins]) -> Result<Origins, Error> {
        let mut inputs = self.inputs.iter().map(|(number, shape)| (&tensors[*number as usize], shape));
        if matches!(self.structure, Structure::Copies | Structure::Scatters) {
            let entries = match self.inputs[..] {
                [(only, _)] => tensors[only as usize].clone(),
                _ => {
                    let mut all =
                        limits::with_capacity(OPERATION, inputs.clone().map(|(of, _)| of.len()).sum())?;
                    inputs.for_each(|(origins, _)| all.extend_from_slice(origins));
                    Rc::new(all)
                }
            };
            return if self.structure == Structure::Copies {
                self.copy(&entries)
            } else {
                self.scatter(graph, &entries)
            };
        }
        let (origins, shape) = inputs.next().expect("a recorded primitive has an active input");
        let mut output = self.spread(graph, origins, shape, self.first_is_active)?;
        for (origins, shape) in inputs {
            let other = self.spread(graph, origins, shape, false)?;
            let mut joined = limits::with_capacity(OPERATION, output.len())?;
            for (&a, &b) in output.iter().zip(other.iter()) {
                joined.push(graph.join([a, b])?);
            }
            output = Rc::new(joined);
        }
        Ok(output)
    }

    fn copy(&self, entries: &[Origin]) -> Result<Origins, Error> {
        self.check(self.map.iter().all(|&label| label as usize <= entries.len()))?;
        collect(
            self.map
                .iter()
                .map(|&label| if label == 0 { Origin::CONSTANT } else { entries[label as usize - 1] }),
        )
    }

    fn scatter(&self, graph: &mut Graph, entries: &[Origin]) -> Result<Origins, Error> {
        let mut output = limits::filled(OPERATION, self.shape.iter().product(), Origin::CONSTANT)?;
        self.check(self.map.iter().all(|&label| label as usize <= output.len()))?;
        for (&label, &entry) in self.map.iter().zip(entries).filter(|&(&label, _)| label != 0) {
            let sum = &mut output[label as usize - 1];
            *sum = graph.join([*sum, entry])?;
        }
        Ok(Rc::new(output))
    }

    /// What each output entry owes to one input: it is joined along some axes, and then broadcast.
    fn spread(
        &self,
        graph: &mut Graph,
        origins: &Origins,
        shape: &Shape,
        first: bool,
    ) -> Result<Origins, Error> {
        let rank = shape.len();
        let axes: Shape = match &self.structure {
            Structure::Elementwise => Shape::new(),
            Structure::Reduces(axes) => Shape::from_slice(axes),
            Structure::Along(axis) => Shape::from_slice(&[*axis]),
            Structure::MatMul => Shape::from_slice(&[rank.wrapping_sub(if first { 1 } else { 2 })]),
            _ => (0..rank).collect(),
        };
        self.check(axes.iter().all(|&axis| axis < rank))?;
        let (mut origins, mut shape) = (origins.clone(), shape.clone());
        for &axis in &axes {
            let lanes = view(&origins, &shape);
            shape[axis] = 1;
            let mut joined = limits::with_capacity(OPERATION, shape.iter().product())?;
            for lane in lanes.lanes(Axis(axis)) {
                joined.push(graph.join(lane.iter().copied())?);
            }
            origins = Rc::new(joined);
        }
        if matches!(self.structure, Structure::Dense | Structure::Reduces(_)) {
            shape = (0..rank).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
        }
        if shape == self.shape {
            return Ok(origins);
        }
        let small = view(&origins, &shape);
        let Some(broadcast) = small.broadcast(&self.shape[..]) else { return Err(self.misfit()) };
        let mut spread = limits::with_capacity(OPERATION, broadcast.len())?;
        broadcast.iter().for_each(|&origin| spread.push(origin));
        Ok(Rc::new(spread))
    }

    fn check(&self, fits: bool) -> Result<(), Error> {
        if fits { Ok(()) } else { Err(self.misfit()) }
    }

    #[cold]
    fn misfit(&self) -> Error {
        let inputs: Vec<&Shape> = self.inputs.iter().map(|(_, shape)| shape).collect();
        let (structure, shape) = (&self.structure, &self.shape);
        let cause =
            format!("a primitive from {inputs:?} to {shape:?} does not have the structure {structure:?}");
        Error::new(ErrorKind::Shape, OPERATION, cause)
    }
}

fn view<'a>(origins: &'a [Origin], shape: &[usize]) -> ArrayViewD<'a, Origin> {
    ArrayViewD::from_shape(shape, origins).expect("a tensor has an origin for each entry")
}
