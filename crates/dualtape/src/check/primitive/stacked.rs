//! Calls a primitive's rules directly: stacked seeds must equal looped ones, and views their copies.

use dualtape_core::limits::SeedAxis;
use dualtape_core::plumbing::{checked_output, shaped, stacked_shape};
use dualtape_core::{Cotangents, Error, ErrorKind, Float, Point, Primitive, Shape, Tangents, Tensor};
use fastrand::Rng;

use super::Partial;
use crate::check::erase::{constants, widened};
use crate::check::search::random_weight;
use crate::check::tolerance::{Precision, severity};
use crate::check::{CheckMode, Finding, FindingKind, GradCheck};

/// An axis up to this long is also tried as the number of seeds, which must not broadcast against it.
const LONGEST_AXIS: usize = 32;

/// The row-major entries for each seed, over the active inputs or over the output.
type Stack = Vec<Vec<f64>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    RowMajor,
    /// Column-major, with every axis reversed.
    Strided,
}

type Call<'a> = Box<dyn Fn(CheckMode, Layout, &[Vec<f64>]) -> Result<Stack, Error> + 'a>;

/// The kernel and the two rules of a primitive, on flat entries.
pub(super) struct Rules<'a> {
    call: Call<'a>,
    output_shape: &'a [usize],
    precision: Precision,
}

impl<'a> Rules<'a> {
    pub(super) fn of<F: Float, P: Primitive<F>>(
        partial: &'a Partial<'a, F, P>,
        output_shape: &'a [usize],
    ) -> Self {
        let call = move |mode, layout, seeds: &[Vec<f64>]| call(partial, output_shape, mode, layout, seeds);
        Self { call: Box::new(call), output_shape, precision: Precision::of::<F>() }
    }

    pub(super) fn check(
        &self,
        options: &GradCheck,
        shapes: &[Shape],
        active: &[bool],
    ) -> Result<Vec<Finding>, Error> {
        let mut counts: Vec<usize> =
            shapes.iter().flatten().chain(self.output_shape).copied().chain([2, 3]).collect();
        counts.retain(|count| (2..=LONGEST_AXIS).contains(count));
        counts.sort_unstable();
        counts.dedup();
        let actives = shapes.iter().zip(active).filter(|(_, active)| **active);
        let input_len = actives.map(|(shape, _)| shape.iter().product::<usize>()).sum();
        let output_len = self.output_shape.iter().product();

        let compare = |mode: CheckMode,
                       kind: FindingKind,
                       layout: Layout,
                       seeds: &[Vec<f64>],
                       expected: &[Vec<f64>]| {
            let got = (self.call)(mode, layout, seeds)?;
            Ok::<_, Error>(self.worst_gap(options, mode, kind, &got, expected))
        };
        let primal = (self.call)(CheckMode::Primal, Layout::RowMajor, &[])?;
        let mut findings =
            Vec::from_iter(compare(CheckMode::Primal, FindingKind::Strides, Layout::Strided, &[], &primal)?);
        let mut rng = Rng::with_seed(options.seed);
        for (mode, len) in [(CheckMode::Forward, input_len), (CheckMode::Reverse, output_len)] {
            let mut seed = || (0..len).map(|_| random_weight(&mut rng)).collect();
            let seeds: Stack = (0..counts[counts.len() - 1]).map(|_| seed()).collect();
            let looped = seeds.chunks(1).map(|seed| (self.call)(mode, Layout::RowMajor, seed));
            let looped = match looped.collect::<Result<Vec<Stack>, Error>>() {
                Err(error) if error.kind() == ErrorKind::MissingRule => continue,
                looped => looped?.concat(),
            };
            let stacked =
                counts.iter().map(|&count| (FindingKind::StackedSeeds(count), Layout::RowMajor, count));
            for (kind, layout, count) in stacked.chain([(FindingKind::Strides, Layout::Strided, 2)]) {
                if let Some(finding) = compare(mode, kind, layout, &seeds[..count], &looped)? {
                    findings.push(finding);
                    break;
                }
            }
        }
        Ok(findings)
    }

    fn worst_gap(
        &self,
        options: &GradCheck,
        mode: CheckMode,
        kind: FindingKind,
        got: &[Vec<f64>],
        expected: &[Vec<f64>],
    ) -> Option<Finding> {
        let finite = expected.iter().flatten().filter(|entry| entry.is_finite());
        let largest = finite.fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        let tolerance =
            options.tolerance.unwrap_or(self.precision.relative()) * largest + options.absolute_tolerance;
        let pairs = got.iter().zip(expected).flat_map(|(got, expected)| got.iter().zip(expected).enumerate());
        let gaps = pairs
            .map(|(place, (&got, &expected))| (severity(got, expected, tolerance), place, got, expected));
        let (_, place, got, expected) = gaps.filter(|gap| gap.0 > 1.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
        let finding = Finding::new(mode, kind, got, expected, tolerance);
        Some(match mode {
            CheckMode::Reverse => Finding { input: Some(place), ..finding },
            _ => Finding { output: Some(place), ..finding },
        })
    }
}

fn call<F: Float, P: Primitive<F>>(
    partial: &Partial<'_, F, P>,
    output_shape: &[usize],
    mode: CheckMode,
    layout: Layout,
    seeds: &[Vec<f64>],
) -> Result<Stack, Error> {
    let Partial { op, inputs, active } = *partial;
    let operands = inputs.iter().map(|input| laid_out(input.shape(), input.to_scalars(), layout)).collect();
    let (output, at) = Point::evaluate(op, operands, active, output_shape)?;
    let _seed_axis = SeedAxis::allow();
    let count = seeds.len();
    let mut taken = 0;
    let mut next_seeds = |shape: &[usize]| {
        let part = taken..taken + shape.iter().product::<usize>();
        taken = part.end;
        let entries = seeds.iter().flat_map(|seed| constants::<F>(&seed[part.clone()]));
        laid_out(&stacked_shape(count, shape), entries.collect(), layout)
    };
    match mode {
        CheckMode::Primal => Ok(unstacked(1, &[output])),
        CheckMode::Forward => {
            let tangents =
                inputs.iter().zip(active).map(|(input, active)| active.then(|| next_seeds(input.shape())));
            let pushed = op.jvp(&at, &Tangents::new(count, tangents))?;
            Ok(unstacked(count, &[checked_output(op.name(), "jvp", pushed, Some(count), output_shape)?]))
        }
        _ => {
            let places: Vec<Option<u32>> =
                (0..).zip(active).map(|(place, active)| active.then_some(place)).collect();
            let mut sums = vec![None; inputs.len()];
            op.vjp(
                &at,
                next_seeds(output_shape),
                &mut Cotangents::new(op.name(), &at, count, &places, &mut sums),
            )?;
            let pulled = (0..inputs.len()).filter(|&input| active[input]).map(|input| {
                sums[input]
                    .take()
                    .unwrap_or_else(|| Tensor::zeros(&stacked_shape(count, inputs[input].shape())))
            });
            Ok(unstacked(count, &pulled.collect::<Vec<_>>()))
        }
    }
}

fn laid_out<F: Float>(shape: &[usize], entries: Vec<F>, layout: Layout) -> Tensor<F> {
    let array = shaped(shape, entries);
    if layout == Layout::RowMajor {
        return Tensor::<F>::constant(array);
    }
    let mut strided = ndarray::ArrayD::from_elem(array.t().shape(), F::zero()).reversed_axes();
    (0..shape.len()).for_each(|axis| strided.invert_axis(ndarray::Axis(axis)));
    strided.assign(&array);
    Tensor::<F>::constant(strided)
}

/// For each seed, its entries of all the tensors in turn.
fn unstacked<F: Float>(seeds: usize, tensors: &[Tensor<F>]) -> Stack {
    let mut stack = vec![Vec::new(); seeds];
    for tensor in tensors {
        let entries = widened(&tensor.to_scalars());
        let parts = entries.chunks((entries.len() / seeds).max(1));
        stack.iter_mut().zip(parts).for_each(|(row, part)| row.extend_from_slice(part));
    }
    stack
}
