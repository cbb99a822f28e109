//! The onehot seeds of an array.

use std::any::TypeId;
use std::ops::Range;

use dualtape_core::limits::{entry_count, filled, zeroed};
use dualtape_core::plumbing::same_type;
use dualtape_core::{Error, ErrorKind};
use ndarray::{ArrayD, IxDyn};
use num_traits::{One, Zero};
use smallvec::SmallVec;

const NAME: &str = "basis";

/// The onehot seeds of an array of this shape, in row-major order: seed `k` is 1 at entry `k` alone.
///
/// ```
/// # use dualtape_ops::basis;
/// let seeds = basis(&[3]).range(1..3).stacked::<f64>()?;
/// assert_eq!(seeds, ndarray::array![[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].into_dyn());
/// # Ok::<(), dualtape_core::Error>(())
/// ```
pub fn basis(shape: &[usize]) -> Basis {
    Basis { shape: shape.into(), range: None, seed_axis_last: false }
}

/// A choice of onehot seeds, made by [`basis`]. It holds no data until seeds are asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Basis {
    shape: SmallVec<[usize; 4]>,
    range: Option<Range<usize>>,
    seed_axis_last: bool,
}

impl Basis {
    /// All the seeds of a vector of length `N`, without allocating.
    pub fn fixed<T: Zero + One, const N: usize>() -> [[T; N]; N] {
        std::array::from_fn(|seed| std::array::from_fn(|at| if at == seed { T::one() } else { T::zero() }))
    }

    /// Keeps only the seeds of these entries. A range that does not fit is an error when seeds are made.
    pub fn range(self, entries: Range<usize>) -> Self {
        Self { range: Some(entries), ..self }
    }

    /// Stacks seeds along a new last axis instead of a new first one.
    pub fn seed_axis_last(self) -> Self {
        Self { seed_axis_last: true, ..self }
    }

    /// The seeds in one array, with one more axis than the shape.
    pub fn stacked<T: Zero + One + Clone + 'static>(&self) -> Result<ArrayD<T>, Error> {
        self.stack(self.seeds()?, T::one(), zeros)
    }

    /// As [`stacked`](Self::stacked), with other values for one and zero, such as `true` and `false`.
    pub fn stacked_with<T: Clone>(&self, on: T, off: T) -> Result<ArrayD<T>, Error> {
        self.stack(self.seeds()?, on, |len| filled(NAME, len, off))
    }

    /// The seeds one by one, each of the given shape. A bad shape or range yields one `Err`.
    pub fn iter<T: Zero + One + Clone + 'static>(
        &self,
    ) -> impl Iterator<Item = Result<ArrayD<T>, Error>> + use<T> {
        let shape = IxDyn(&self.shape);
        self.pieces(1, move |basis, seed| {
            let mut entries = zeros(entry_count(NAME, &basis.shape)?)?;
            entries[seed.start] = T::one();
            Ok(ArrayD::from_shape_vec(shape.clone(), entries).expect("the entries were counted"))
        })
    }

    /// The seeds in stacks of `size`; the last may hold fewer. A bad shape, range or size yields one `Err`.
    pub fn chunks<T: Zero + One + Clone + 'static>(
        &self,
        size: usize,
    ) -> impl Iterator<Item = Result<ArrayD<T>, Error>> + use<T> {
        self.pieces(size, |basis, seeds| basis.stack(seeds, T::one(), zeros))
    }

    fn pieces<A, M: Fn(&Self, Range<usize>) -> Result<A, Error>>(
        &self,
        size: usize,
        make: M,
    ) -> impl Iterator<Item = Result<A, Error>> + use<A, M> {
        let (Range { start, end }, error) = match self.seeds() {
            _ if size == 0 => (0..0, Some(Error::new(ErrorKind::InvalidArgument, NAME, "chunks of size 0"))),
            Ok(seeds) => (seeds, None),
            Err(error) => (0..0, Some(error)),
        };
        let basis = self.clone();
        let firsts = (start..end).step_by(size.max(1));
        let pieces = firsts.map(move |first| make(&basis, first..end.min(first.saturating_add(size))));
        error.map(Err).into_iter().chain(pieces)
    }

    fn seeds(&self) -> Result<Range<usize>, Error> {
        let count = entry_count(NAME, &self.shape)?;
        let seeds = self.range.clone().unwrap_or(0..count);
        if seeds.start > seeds.end || seeds.end > count {
            let cause = format!("{seeds:?} is not a range of the {count} seeds of shape {:?}", self.shape);
            return Err(Error::new(ErrorKind::InvalidArgument, NAME, cause));
        }
        Ok(seeds)
    }

    fn stack<T: Clone>(
        &self,
        seeds: Range<usize>,
        on: T,
        blank: impl FnOnce(usize) -> Result<Vec<T>, Error>,
    ) -> Result<ArrayD<T>, Error> {
        let mut shape = self.shape.clone();
        shape.insert(if self.seed_axis_last { shape.len() } else { 0 }, seeds.len());
        let mut entries = blank(entry_count(NAME, &shape)?)?;
        // The ones lie on a diagonal of the matrix with one row, or one column, for each seed.
        let (first, row) = match self.seed_axis_last {
            true => (seeds.start * seeds.len(), seeds.len()),
            false => (seeds.start, self.shape.iter().product()),
        };
        for one in entries.iter_mut().skip(first).step_by(row + 1).take(seeds.len()) {
            *one = on.clone();
        }
        Ok(ArrayD::from_shape_vec(&shape[..], entries).expect("the entries were counted"))
    }
}

/// Floats come zeroed from the allocator, so that only the pages with a one in them are touched.
fn zeros<T: Zero + Clone + 'static>(len: usize) -> Result<Vec<T>, Error> {
    match TypeId::of::<T>() {
        id if id == TypeId::of::<f64>() => zeroed::<f64>(NAME, len).map(same_type),
        id if id == TypeId::of::<f32>() => zeroed::<f32>(NAME, len).map(same_type),
        _ => filled(NAME, len, T::zero()),
    }
}
