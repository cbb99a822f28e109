//! Onehot encoding of integer labels.

use dualtape_core::limits::{MAX_RANK, entry_count, with_capacity};
use ndarray::{ArrayD, ArrayView, AsArray, Dimension, IxDyn};

use super::Label;
use super::onehot_values::OneHotValues;
use crate::kernel::{new_array, write_onehot};
use crate::rules::*;

pub(super) const NAME: &str = "onehot";

/// Inserts an axis of length `depth` into an array of integer labels. Along it, the entry that a label
/// names is `on` and the others are `off`. A label outside `0..depth` names none.
///
/// ```
/// # use dualtape_ops::OneHot;
/// let mask = OneHot::new(3).encode(&[2, 7], 1_u8, 0)?;
/// assert_eq!(mask, ndarray::array![[0, 0, 1], [0, 0, 0]].into_dyn());
/// # Ok::<(), dualtape_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct OneHot {
    depth: usize,
    axis: isize,
    wrap_negative: bool,
    strict: bool,
}

impl OneHot {
    /// An encoding with `depth` classes along a new last axis.
    pub fn new(depth: usize) -> Self {
        Self { depth, axis: -1, wrap_negative: false, strict: false }
    }

    /// Makes the new axis this axis of the output. A negative axis counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Adds `depth` to a negative label, so that -1 names the last class.
    pub fn wrap_negative(self) -> Self {
        Self { wrap_negative: true, ..self }
    }

    /// Makes a label that names no class an error.
    pub fn strict(self) -> Self {
        Self { strict: true, ..self }
    }

    /// The shape of the encoding of labels of this shape.
    pub fn output_shape(&self, labels: &[usize]) -> Result<Vec<usize>, Error> {
        let (outer, inner) = labels.split_at(self.new_axis(labels.len())?);
        let shape = [outer, &[self.depth], inner].concat();
        entry_count(NAME, &shape)?;
        Ok(shape)
    }

    /// The axis of the output that each axis of labels of this rank becomes.
    pub fn output_axes(&self, rank: usize) -> Result<Vec<usize>, Error> {
        let new_axis = self.new_axis(rank)?;
        Ok((0..=rank).filter(|&axis| axis != new_axis).collect())
    }

    /// Encodes an ndarray or a slice of labels as a plain array, of `bool` or numbers for instance.
    pub fn encode<'a, I, D, T>(
        &self,
        labels: impl AsArray<'a, I, D>,
        on: T,
        off: T,
    ) -> Result<ArrayD<T>, Error>
    where
        I: Label + 'a,
        D: Dimension,
        T: Copy + Send + Sync,
    {
        let labels = labels.into();
        let shape = self.output_shape(labels.shape())?;
        let inner = shape[self.new_axis(labels.ndim())? + 1..].iter().product();
        self.check(&labels)?;
        let gathered;
        let labels = match labels.as_slice() {
            Some(labels) => labels,
            None => {
                gathered = collect(&labels, |label| label)?;
                &gathered
            }
        };
        new_array(NAME, IxDyn(&shape), |out| {
            write_onehot(labels, self.classifier(), self.depth, inner, on, off, out)
        })
    }

    /// Encodes labels as a tensor, through which derivatives reach `on` and `off`.
    ///
    /// ```
    /// # use dualtape_ops::OneHot;
    /// # use dualtape_core::Tensor;
    /// let smoothed: Tensor<f64> = OneHot::new(3).tensor(&[2], 0.5, 0.25)?;
    /// assert_eq!(smoothed.to_scalars(), [0.25, 0.25, 0.5]);
    /// # Ok::<(), dualtape_core::Error>(())
    /// ```
    pub fn tensor<'a, I, D, S>(
        &self,
        labels: impl AsArray<'a, I, D>,
        on: S,
        off: S,
    ) -> Result<Tensor<S>, Error>
    where
        I: Label + 'a,
        D: Dimension,
        S: Number,
    {
        self.values(&labels.into())?
            .apply([Tensor::try_from_scalars(&[], &[on])?, Tensor::try_from_scalars(&[], &[off])?])
    }

    fn values<I: Label, D: Dimension>(&self, labels: &ArrayView<'_, I, D>) -> Result<OneHotValues, Error> {
        let shape = self.output_shape(labels.shape())?;
        self.check(labels)?;
        Ok(OneHotValues::new(collect(labels, self.classifier())?, &shape, self.new_axis(labels.ndim())?))
    }

    fn new_axis(&self, rank: usize) -> Result<usize, Error> {
        if rank >= MAX_RANK {
            let cause =
                format!("labels of rank {rank} leave no room for an axis within the limit of {MAX_RANK}");
            return Err(Error::new(ErrorKind::Limit, NAME, cause));
        }
        let axis = if self.axis < 0 { self.axis + rank as isize + 1 } else { self.axis };
        usize::try_from(axis).ok().filter(|&axis| axis <= rank).ok_or_else(|| {
            let cause = format!("axis {} is out of range for an output of rank {}", self.axis, rank + 1);
            Error::new(ErrorKind::InvalidArgument, NAME, cause)
        })
    }

    /// Gives the class that a label names, which is `depth` or more if it names none.
    fn classifier<I: Label>(&self) -> impl Fn(I) -> usize + Copy + Sync {
        let wrap = if self.wrap_negative { self.depth } else { 0 };
        move |label: I| label.onehot_class(wrap)
    }

    fn check<I: Label, D: Dimension>(&self, labels: &ArrayView<'_, I, D>) -> Result<(), Error> {
        let stray = |(_, label): &(usize, &I)| self.classifier()(**label) >= self.depth;
        let Some((at, label)) = self.strict.then(|| labels.iter().enumerate().find(stray)).flatten() else {
            return Ok(());
        };
        let cause = format!("label {label}, at entry {at}, is out of range for depth {}", self.depth);
        Err(Error::new(ErrorKind::InvalidArgument, NAME, cause))
    }
}

fn collect<I: Copy, D: Dimension, T>(
    labels: &ArrayView<'_, I, D>,
    read: impl Fn(I) -> T,
) -> Result<Vec<T>, Error> {
    let mut all = with_capacity(NAME, labels.len())?;
    labels.iter().for_each(|&label| all.push(read(label)));
    Ok(all)
}
