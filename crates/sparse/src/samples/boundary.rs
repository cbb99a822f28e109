//! Each sample's own cotangent of an operand that the samples share.

use dualtape_core::kernels::vectorized;
use dualtape_core::plumbing::stacked_shape;
use dualtape_core::tape::Rule;
use dualtape_core::{Error, Float, Structure, Tangents, Tensor, limits};
use ndarray::ArrayViewD;

use super::copies::Columns;
use super::roles::{Batch, Role, labels_of};
use crate::OPERATION;
use crate::compress::all_finite;

/// A row for each sample, and where in it the entries of a tensor are.
pub(super) struct Rows<'a, F> {
    pub(super) entries: &'a mut [F],
    pub(super) samples: usize,
    pub(super) pitch: usize,
    pub(super) columns: &'a Columns,
}

impl<F: Float> Rows<'_, F> {
    /// Adds each term to its sample's row, at the entry that `source` names. False if one is not finite.
    pub(super) fn add_terms(
        &mut self,
        stride: usize,
        terms: &[F],
        source: impl Fn(usize) -> Option<usize>,
    ) -> bool {
        for ((run, terms), sample) in terms.chunks(stride).enumerate().zip((0..self.samples).cycle()) {
            let row = &mut self.entries[sample * self.pitch..];
            for (&term, position) in terms.iter().zip(run * stride..) {
                if let Some(column) = source(position).and_then(|entry| self.columns.of(entry)) {
                    row[column] += term;
                }
            }
        }
        all_finite(terms)
    }

    /// Adds the outer product of two vectors to the row-major matrix that starts at the entry `first`.
    #[inline(always)]
    fn add_outer(&mut self, sample: usize, first: usize, left: &[F], right: &[F]) {
        let (row, len) = (&mut self.entries[sample * self.pitch..], left.len() * right.len());
        if let Columns::From(start) = self.columns {
            let matrix = &mut row[start + first..][..len];
            // The longer loop goes inside.
            if let &[factor] = right {
                return matrix.iter_mut().zip(left).for_each(|(sum, &other)| *sum += factor * other);
            }
            for (sums, &factor) in matrix.chunks_exact_mut(right.len()).zip(left) {
                sums.iter_mut().zip(right).for_each(|(sum, &other)| *sum += factor * other);
            }
            return;
        }
        for (&factor, start) in left.iter().zip((first..).step_by(right.len())) {
            for (&other, entry) in right.iter().zip(start..) {
                self.columns.of(entry).into_iter().for_each(|column| row[column] += factor * other);
            }
        }
    }
}

/// Adds what the `cotangent` of the tensor `output` gives one operand. False if a factor is not finite.
pub(super) fn cross<F: Float>(
    batch: &Batch<F>,
    output: usize,
    rule: &Rule<F>,
    operand: usize,
    cotangent: &[F],
    mut rows: Rows<'_, F>,
) -> Result<bool, Error> {
    let Role::Own(stride) = batch.roles[output] else { unreachable!("only samples have a summed cotangent") };
    let (shape, own) = (rule.point().output_shape(), rule.point().input_shape(operand));
    match rule.structure() {
        Structure::Copies if batch.maps[output].is_empty() => Ok(rows.add_terms(stride, cotangent, Some)),
        Structure::Copies => {
            let (labels, map) = (labels_of(rule, operand), &batch.maps[output]);
            let source =
                |at: usize| labels.contains(&(map[at] as usize)).then(|| map[at] as usize - labels.start);
            Ok(rows.add_terms(stride, cotangent, source))
        }
        Structure::Elementwise => {
            // An output entry reads one entry of the operand, so a tangent of ones brings out every slope.
            let ones = Tensor::try_full(&stacked_shape(1, own), F::one())?;
            let tangents = (0..rule.inputs().len()).map(|input| (input == operand).then(|| ones.clone()));
            let mut terms = rule.jvp(Tangents::new(1, tangents))?.expect("one operand has a tangent");
            let terms = terms.make_mut(OPERATION)?;
            terms.iter_mut().zip(cotangent).for_each(|(slope, &seed)| *slope *= seed);
            let sources = broadcast_positions(own, shape)?;
            Ok(rows.add_terms(stride, terms, |position| Some(sources[position])))
        }
        _ => product(rule, operand, stride, cotangent, rows),
    }
}

/// For each entry of `shape`, the position in `own` that broadcasts to it.
fn broadcast_positions(own: &[usize], shape: &[usize]) -> Result<Vec<usize>, Error> {
    let positions: Vec<usize> = (0..own.iter().product()).collect();
    let positions = ArrayViewD::from_shape(own, &positions).expect("one for each entry");
    let spread = positions.broadcast(shape).ok_or_else(|| Error::user("an operand does not broadcast"))?;
    let mut sources = limits::with_capacity(OPERATION, spread.len())?;
    spread.iter().for_each(|&position| sources.push(position));
    Ok(sources)
}

/// The right factor gets an outer product from each row of the output, and the left one from each column.
fn product<F: Float>(
    rule: &Rule<F>,
    operand: usize,
    stride: usize,
    cotangent: &[F],
    mut rows: Rows<'_, F>,
) -> Result<bool, Error> {
    let at = rule.point();
    let [(stack, &[height, width]), (own_stack, &[own_height, own_width]), (other_stack, _)] =
        [at.output_shape(), at.input_shape(operand), at.input_shape(1 - operand)]
            .map(|shape| shape.split_last_chunk().expect("a stack of matrices"));
    let mut other = at.input(1 - operand).clone();
    let other = other.make_contiguous(OPERATION)?;
    if !all_finite(other) || !all_finite(cotangent) {
        return Ok(false);
    }
    let (depth, lines) = if operand == 0 { (own_width, width) } else { (own_height, height) };
    let matrices =
        broadcast_positions(own_stack, stack)?.into_iter().zip(broadcast_positions(other_stack, stack)?);
    let (mut left, mut right) = (Vec::new(), Vec::new());
    vectorized(
        #[inline(always)]
        || {
            for ((own, others), start) in matrices.zip((0..).step_by(height * width)) {
                let (first, seeds) = (own * own_height * own_width, &cotangent[start..][..height * width]);
                let other = &other[others * depth * lines..][..depth * lines];
                for line in 0..lines {
                    let sample =
                        (start + if operand == 0 { line } else { line * width }) / stride % rows.samples;
                    if operand == 1 {
                        rows.add_outer(
                            sample,
                            first,
                            &other[line * depth..][..depth],
                            &seeds[line * width..][..width],
                        );
                        continue;
                    }
                    for (column, matrix) in [(&mut left, seeds), (&mut right, other)] {
                        column.clear();
                        column.extend(matrix[line..].iter().step_by(width));
                    }
                    rows.add_outer(sample, first, &left, &right);
                }
            }
        },
    );
    Ok(true)
}
