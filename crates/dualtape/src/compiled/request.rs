//! The buffers of a call at one point, and the memory that it works in.

use dualtape_ir::plumbing::{self, Frame, Workspace};
use dualtape_sparse::Placement;

use crate::{Float, SparseMatrix};

/// The buffers of a call at one point. The entries of `matrix` stand in for the second output.
pub(super) struct Request<'a, 'b, F> {
    pub(super) frame: &'a mut Frame<'b, F>,
    pub(super) matrix: Option<&'a mut SparseMatrix<F>>,
}

impl<F: Float> Request<'_, '_, F> {
    /// Whether a derivative in it is NaN although no value is.
    pub(super) fn has_lone_nan(&self) -> bool {
        let has_nan = |entries: &[F]| entries.iter().any(|entry| entry.is_nan());
        let [value, first, second] = &self.frame.outputs;
        let matrix = self.matrix.as_ref().map_or(&[][..], |matrix| matrix.values());
        !has_nan(value) && [first, second, matrix].into_iter().any(has_nan)
    }
}

/// The memory that calls work in.
#[derive(Clone, Default)]
pub(super) struct Memory<F: Float> {
    pub(super) straight: Workspace<F>,
    pub(super) loops: plumbing::Memory<F>,
    /// Seeds, and products that are not in their place yet.
    pub(super) spare: Vec<F>,
}

/// What the calls that hide some of their results keep them in.
#[derive(Clone, Default)]
pub(super) struct Hidden<F> {
    /// The value, and then the gradient.
    pub(super) numbers: Vec<F>,
    /// The Jacobian and the Hessian, each with its way into the solver's pattern.
    pub(super) matrices: [Option<(SparseMatrix<F>, Placement)>; 2],
}
