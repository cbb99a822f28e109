//! A program that runs many times: once for each row, for each step, or until a test fails.
//!
//! Its body works in the same memory in every trip. So a region inside a region is a checkpoint: reverse mode keeps
//! the state of each outer trip, and computes the inner ones again.

use std::fmt;
use std::sync::Arc;

use dualtape_core::{Float, Tensor};

use super::{Access, BufferId, Index, Loop, Program, Role, Statement, View};
use crate::graph::Width;

/// The most trips of a `while`, which a float of either width counts exactly.
pub const MOST_TRIPS: usize = 1 << 24;

#[derive(Clone)]
pub struct Region {
    pub body: Arc<Program>,
    /// How many there are, or how many its sliced ports have room for.
    pub trips: usize,
    pub stop: Stop,
    pub is_reversed: bool,
    /// One for each input of the body.
    pub inputs: Vec<Port>,
    /// One for each of its outputs.
    pub outputs: Vec<Port>,
}

/// When a region has run its last trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    AfterAll,
    /// When its first input, which is carried, is all zeros. It sets this cell to the number of trips.
    WhenClear(View),
    /// After as many trips as this cell says.
    AfterCount(View),
}

/// The cells that an input or an output of the body stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub view: View,
    pub passing: Passing,
    /// Whether an output is added to its cells. The body then only adds to it, unless it is carried.
    pub adds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// Every trip has all the cells.
    Whole,
    /// Each trip has its own share.
    Sliced,
    /// A trip's input is the output of the one before, the first carried input that of the first carried output and
    /// so on. The input's cells are for the first trip, and the output's for the last.
    Carried,
}

impl Port {
    pub fn new(view: View, passing: Passing) -> Self {
        Self { view, passing, adds: false }
    }

    pub fn is_carried(&self) -> bool {
        self.passing == Passing::Carried
    }

    /// The same cells of another buffer.
    pub fn in_buffer(self, buffer: BufferId) -> Self {
        Self { view: self.view.in_buffer(buffer), ..self }
    }
}

impl Region {
    /// So many trips, forwards.
    pub fn new(body: Program, trips: usize, inputs: Vec<Port>, outputs: Vec<Port>) -> Self {
        Self { body: Arc::new(body), trips, stop: Stop::AfterAll, is_reversed: false, inputs, outputs }
    }

    /// The positions of each carried input and its output.
    pub fn carries(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let positions =
            |ports: &'_ [Port]| Vec::from_iter((0..ports.len()).filter(|&at| ports[at].is_carried()));
        positions(&self.inputs).into_iter().zip(positions(&self.outputs))
    }

    /// The cells of its state.
    pub fn carried_len(&self) -> usize {
        self.inputs.iter().filter(|port| port.is_carried()).map(|port| port.view.len).sum()
    }

    /// Whether its trips need nothing of each other, and all of them run.
    pub fn is_parallel(&self) -> bool {
        self.stop == Stop::AfterAll && !self.inputs.iter().any(Port::is_carried)
    }

    pub fn views_read(&self) -> impl Iterator<Item = View> + '_ {
        let count = if let Stop::AfterCount(count) = self.stop { Some(count) } else { None };
        self.inputs.iter().map(|port| port.view).chain(count)
    }

    /// Those of its outputs come first.
    pub fn views_written(&self) -> impl Iterator<Item = View> + '_ {
        let count = if let Stop::WhenClear(count) = self.stop { Some(count) } else { None };
        self.outputs.iter().map(|port| port.view).chain(count)
    }

    pub fn views_mut(&mut self) -> impl Iterator<Item = &mut View> {
        let count = match &mut self.stop {
            Stop::WhenClear(count) | Stop::AfterCount(count) => Some(count),
            Stop::AfterAll => None,
        };
        self.inputs.iter_mut().chain(&mut self.outputs).map(|port| &mut port.view).chain(count)
    }
}

impl Program {
    /// The whole of a new buffer.
    pub fn add_view(&mut self, len: usize, role: Role) -> View {
        View { buffer: self.add_buffer(len, role), start: 0, len }
    }

    /// Runs a region last.
    pub fn push_region(&mut self, region: Region) {
        self.statements.push(Statement::Region(Box::new(region)));
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.statements
            .iter()
            .filter_map(|it| if let Statement::Region(it) = it { Some(&**it) } else { None })
    }

    pub fn regions_mut(&mut self) -> impl Iterator<Item = &mut Region> {
        self.statements
            .iter_mut()
            .filter_map(|it| if let Statement::Region(it) = it { Some(&mut **it) } else { None })
    }

    /// Rewrites the body of each region.
    pub fn map_bodies(&mut self, mut rewrite: impl FnMut(&Self) -> Self) {
        self.regions_mut().for_each(|region| region.body = Arc::new(rewrite(&region.body)));
    }

    /// Whether `holds` is true of it, or of a body at any depth.
    pub fn anywhere(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self) || self.regions().any(|region| region.body.anywhere(holds))
    }

    /// Whether the cells that it reaches, and how often, are all known before it runs.
    pub fn is_static(&self) -> bool {
        self.regions().next().is_none() && self.loops.iter().flat_map(Loop::accesses).all(Access::is_static)
    }

    /// Whether its floats can tell the entries of each table apart, with a bit to spare for rounding.
    pub fn has_countable_tables(&self) -> bool {
        let most = if self.width == Width::Single { 1 << (f32::MANTISSA_DIGITS - 1) } else { u32::MAX };
        let mut accesses = self.loops.iter().flat_map(|looped| looped.accesses());
        accesses.all(|access| !matches!(access.index, Index::Within(len) if len > most))
    }

    /// The same with other room for the trips of each `while` that can take several. It has not been differentiated.
    pub fn with_room(&self, room: &impl Fn(usize) -> usize) -> Self {
        let mut program = self.clone();
        program.map_bodies(|body| body.with_room(room));
        for region in program.regions_mut().filter(|it| it.stop != Stop::AfterAll && it.trips > 1) {
            region.trips = room(region.trips).min(MOST_TRIPS);
        }
        program
    }
}

/// Floats of a program's width that the user holds too, and that only regions read.
#[derive(Clone)]
pub struct Data(Arc<dyn Bytes>);

trait Bytes: Send + Sync {
    fn bytes(&self) -> &[u8];
}

impl<F: Float> Bytes for Tensor<F> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.as_slice().expect("data is consecutive"))
    }
}

impl Data {
    /// The tensor is consecutive.
    pub fn new<F: Float>(tensor: Tensor<F>) -> Self {
        Self(Arc::new(tensor))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    pub fn values(&self, width: Width) -> Arc<[f64]> {
        match width {
            Width::Single => {
                bytemuck::cast_slice::<u8, f32>(self.bytes()).iter().map(|&it| it.into()).collect()
            }
            Width::Double => bytemuck::cast_slice(self.bytes()).into(),
        }
    }
}

/// By identity.
impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.bytes(), other.bytes())
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} bytes", self.bytes().len())
    }
}
