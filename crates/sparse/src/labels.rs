//! Entry numbers as floats, to be sent through the rules of an index map.

use dualtape_core::plumbing::{row_major_strides, stacked_shape};
use dualtape_core::{Error, Float, Number, Tensor};

use super::graph::numbered;
use super::{OPERATION, grow};

/// A number too large for an `f32` is split into two digits, one to a seed.
const DIGIT_BITS: usize = f32::MANTISSA_DIGITS as usize;

/// The numbers from 0 on, as `[digits, count]`. Each use is a view, so a thin slice of a large tensor is cheap.
pub(crate) struct Labels<F: Float>(Tensor<F>);

impl<F: Float> Labels<F> {
    pub fn up_to(last: usize) -> Result<Self, Error> {
        numbered(last)?;
        let exact = size_of::<F>() == size_of::<f64>() || last >> DIGIT_BITS == 0;
        let (digits, low_mask) = if exact { (1, u32::MAX) } else { (2, (1 << DIGIT_BITS) - 1) };
        let labels = Tensor::build(OPERATION, &[digits, last + 1], |entries: &mut [F]| {
            let (low, high) = entries.split_at_mut(last + 1);
            for (entry, label) in low.iter_mut().zip(0_u32..) {
                *entry = F::from_f64(f64::from(label & low_mask));
            }
            for (entry, label) in high.iter_mut().zip(0_u32..) {
                *entry = F::from_f64(f64::from(label >> DIGIT_BITS));
            }
        });
        labels.map(Self)
    }

    /// Makes sure that it holds the numbers up to `last`.
    pub fn reach(&mut self, last: usize) -> Result<(), Error> {
        if last >= self.0.shape()[1] {
            *self = Self::up_to(last)?;
        }
        Ok(())
    }

    /// The length of the seed axis.
    pub fn digits(&self) -> usize {
        self.0.shape()[0]
    }

    /// The numbers from `first` on, as `[digits, shape...]`.
    pub fn seeds<S: Number<Float = F>>(&self, first: usize, shape: &[usize]) -> Tensor<S> {
        let mut strides = row_major_strides(shape);
        strides.insert(0, self.0.shape()[1] as isize);
        let view = self.0.restrided(first as isize, &stacked_shape(self.digits(), shape), &strides);
        Tensor::from_storage(S::constant_tensor(view))
    }
}

/// Appends the label that arrived at each entry of `shape`, or 0.
pub(crate) fn read_labels<S: Number>(
    arrived: Option<Tensor<S>>,
    shape: &[usize],
    map: &mut Vec<u32>,
) -> Result<(), Error> {
    let (start, len) = (map.len(), shape.iter().product());
    grow(map, len)?;
    map.resize(start + len, 0);
    let Some(arrived) = arrived.filter(|_| len > 0) else { return Ok(()) };
    let mut values = arrived.values();
    for (digit, entries) in values.make_contiguous(OPERATION)?.chunks_exact(len).enumerate() {
        for (label, &entry) in map[start..].iter_mut().zip(entries) {
            *label |= (Into::<f64>::into(entry) as u32) << (digit * DIGIT_BITS);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_beyond_single_precision_survive() -> Result<(), Error> {
        let (first, mut map) = ((1 << DIGIT_BITS) - 1, Vec::new());
        read_labels(Some(Labels::<f32>::up_to(first + 3)?.seeds::<f32>(first, &[2, 2])), &[2, 2], &mut map)?;
        assert_eq!(map, [16_777_215, 16_777_216, 16_777_217, 16_777_218]);
        Ok(())
    }
}
