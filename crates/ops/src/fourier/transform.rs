//! The discrete Fourier transform as a linear map.

use dualtape_core::limits;
use rustfft::FftNum;

use super::plan::Line;
use crate::linear::Map;
use crate::primitives::Slice;
use crate::real::vectorised;
use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// From both parts to both parts.
    Complex { inverse: bool },
    /// From a real signal to half of its spectrum, or to all of it.
    FromReal { is_whole: bool },
    /// From half of a spectrum to a real signal of this length, or from a whole one to the real part.
    ToReal { len: usize, is_whole: bool },
}

/// The parts of the transform: the real one, and unless the result is real the imaginary one.
pub fn transformed<S: Number>(
    operation: &'static str,
    kind: Kind,
    parts: &[&Tensor<S>],
    axis: isize,
) -> Result<Vec<Tensor<S>>, Error> {
    let shape = parts[0].shape();
    let axis = resolve_axis(operation, axis, shape)?;
    let len = if let Kind::ToReal { len, .. } = kind { len } else { shape[axis] };
    let refuse = |cause: String| Err(Error::new(ErrorKind::Shape, operation, cause));
    if len == 0 {
        return refuse(format!(
            "a transform of length 0 along axis {axis} of shape {shape:?} has no frequencies"
        ));
    }
    if matches!(kind, Kind::ToReal { .. }) && shape[axis] != len / 2 + 1 {
        return refuse(format!(
            "length {len} needs {} frequencies along axis {axis} of shape {shape:?}",
            len / 2 + 1
        ));
    }
    let is_inverse = matches!(kind, Kind::Complex { inverse: true } | Kind::ToReal { .. });
    let scale = if is_inverse { 1.0 / len as f64 } else { 1.0 };
    let inputs = parts.iter().map(|&part| Reshape::to(&stacked_shape(1, shape), part.clone()));
    let op = Fourier { operation, kind, axis: axis + 1, len, scale, paired: 1.0 };
    let output = op.apply(inputs.collect::<Result<Vec<_>, _>>()?)?;
    (0..output.shape()[0]).map(|part| Slice::along(output.ndim(), 0, part).apply([output.clone()])).collect()
}

/// Each input is one part `[1, ...]`, and the output has all its parts along that first axis.
#[derive(Clone, Copy, Debug)]
struct Fourier {
    operation: &'static str,
    kind: Kind,
    axis: usize,
    len: usize,
    scale: f64,
    /// A factor for the frequencies of a half spectrum that also stand for their conjugates.
    paired: f64,
}

impl Fourier {
    fn transposed(self) -> Self {
        match self.kind {
            Kind::Complex { inverse } => Self { kind: Kind::Complex { inverse: !inverse }, ..self },
            Kind::FromReal { is_whole } => {
                Self { kind: Kind::ToReal { len: self.len, is_whole }, paired: self.paired / 2.0, ..self }
            }
            Kind::ToReal { is_whole, .. } => {
                Self { kind: Kind::FromReal { is_whole }, paired: self.paired * 2.0, ..self }
            }
        }
    }

    fn map_lines<F: Float + Real + FftNum>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        shape: &[usize],
    ) -> Result<Tensor<F>, Error> {
        if shape.contains(&0) {
            return Tensor::build(self.operation, shape, |_| ());
        }
        let (axis, (to_len, parts)) = (lead + self.axis, self.output_len_and_parts());
        let (from_len, inner) = (inputs[0].shape()[axis], shape[axis + 1..].iter().product::<usize>());
        let (outer, lines) = (shape[lead + 1..axis].iter().product::<usize>(), inputs[0].len() / from_len);
        inputs.iter_mut().try_for_each(|input| input.make_contiguous(self.operation).map(drop))?;
        let unbounded = if lead > 0 { self.take_unbounded(inputs, [from_len, inner])? } else { Vec::new() };
        let place = |[line, k, part]: [usize; 3]| {
            let (seed, slab) = (line / inner / outer, line / inner % outer);
            (((seed * parts + part) * outer + slab) * to_len + k) * inner + line % inner
        };
        let mut work = Line::new(self.operation, self.kind, self.len)?;
        Tensor::build(self.operation, shape, |out| {
            for line in 0..lines {
                let start = line / inner * from_len * inner + line % inner;
                let from = [0, 1]
                    .map(|part| inputs.get(part).and_then(Tensor::as_slice).map_or(&[][..], |x| &x[start..]));
                let (re, im) = out.split_at_mut(if parts == 2 { place([line, 0, 1]) } else { out.len() });
                self.map_line(&mut work, from, [&mut re[place([line, 0, 0])..], im], inner);
            }
            self.add_unbounded(&unbounded, out, place);
        })
    }

    fn weigh_pairs<F: Real>(&self, line: &mut Line<F>) {
        if self.paired != 1.0 {
            line.spectrum[1..self.len.div_ceil(2)].iter_mut().for_each(|entry| *entry *= F::of(self.paired));
        }
    }

    /// Transforms the line whose entries are `step` apart in each part.
    fn map_line<F: Real + FftNum>(
        &self,
        line: &mut Line<F>,
        from: [&[F]; 2],
        to: [&mut [F]; 2],
        step: usize,
    ) {
        let (scale, [to_re, to_im]) = (F::of(self.scale), to);
        if let Kind::FromReal { .. } = self.kind {
            strided(line.signal.iter_mut(), from[0].iter(), step, |to, &x| *to = x);
        } else {
            strided(line.spectrum.iter_mut(), from[0].iter().zip(from[1]), step, |to, (&x, &y)| {
                (to.re, to.im) = (x, y)
            });
        }
        // The frequencies that have a conjugate, and where those lie.
        let (paired, mirrored) =
            (1..self.len.div_ceil(2), (self.len / 2 + 1) * step..(self.len - 1) * step + 1);
        if let Kind::ToReal { is_whole, .. } = self.kind {
            if is_whole && !paired.is_empty() {
                let conjugates = from[0][mirrored.clone()].iter().zip(&from[1][mirrored]).rev();
                strided(line.spectrum[paired].iter_mut(), conjugates, step, |to, (&x, &y)| {
                    (to.re, to.im) = (to.re + x, to.im - y)
                });
            }
            self.weigh_pairs(line);
            line.run();
            return strided(line.signal.iter(), to_re.iter_mut(), step, |&x, to| *to = x * scale);
        }
        line.run();
        self.weigh_pairs(line);
        let parts = to_re.iter_mut().zip(&mut *to_im);
        strided(line.spectrum.iter(), parts, step, |z, (x, y)| (*x, *y) = (z.re * scale, z.im * scale));
        if self.kind == (Kind::FromReal { is_whole: true }) && !paired.is_empty() {
            let conjugates = to_re[mirrored.clone()].iter_mut().zip(&mut to_im[mirrored]).rev();
            strided(line.spectrum[paired].iter(), conjugates, step, |z, (x, y)| {
                (*x, *y) = (z.re * scale, -z.im * scale)
            });
        }
    }

    /// The sign of the slope of frequency `k` in entry `j`, where each is a position and a part.
    fn sign(&self, (j, from): (usize, usize), (k, to): (usize, usize)) -> std::cmp::Ordering {
        let (len, turns) = (self.len as u128, j as u128 * k as u128 % self.len as u128);
        let is_forward = matches!(self.kind, Kind::Complex { inverse: false } | Kind::FromReal { .. });
        // The angle, in units of which a right angle has `len`.
        let angle =
            (4 * if is_forward { len - turns } else { turns } + len * (4 + from - to) as u128) % (4 * len);
        angle.abs_diff(2 * len).cmp(&len)
    }

    /// Adds the seeds that are not finite, where an exact zero wins over them. Each is its line, position and part.
    #[cold]
    fn add_unbounded<F: Real>(
        &self,
        unbounded: &[([usize; 3], F)],
        out: &mut [F],
        place: impl Fn([usize; 3]) -> usize,
    ) {
        let (len, parts) = self.output_len_and_parts();
        for line in unbounded.chunk_by(|a, b| a.0[0] == b.0[0]) {
            for (k, to) in (0..len).flat_map(|k| (0..parts).map(move |part| (k, part))) {
                let sum = &mut out[place([line[0].0[0], k, to])];
                for &([_, j, from], seed) in line {
                    *sum += seed.strong_times(F::of(f64::from(self.sign((j, from), (k, to)) as i8)));
                    if sum.is_nan() {
                        break;
                    }
                }
            }
        }
    }

    fn output_len_and_parts(&self) -> (usize, usize) {
        match self.kind {
            Kind::Complex { .. } | Kind::FromReal { is_whole: true } => (self.len, 2),
            Kind::FromReal { is_whole: false } => (self.len / 2 + 1, 2),
            Kind::ToReal { .. } => (self.len, 1),
        }
    }

    /// Replaces the entries that are not finite by zeros, and lists them line by line.
    fn take_unbounded<F: Float + Real>(
        &self,
        inputs: &mut [Tensor<F>],
        [len, inner]: [usize; 2],
    ) -> Result<Vec<([usize; 3], F)>, Error> {
        let (mut unbounded, is_finite) = (Vec::new(), |&x: &F| f64::is_finite(x.into()));
        for (part, input) in inputs.iter_mut().enumerate() {
            if vectorised!(
                input.as_slice().unwrap_or_default().iter().fold(true, |all, x| all & is_finite(x))
            ) {
                continue;
            }
            let room = unbounded.len() + input.len();
            limits::reserve(self.operation, &mut unbounded, room)?;
            for (at, x) in
                input.make_mut(self.operation)?.iter_mut().enumerate().filter(|(_, x)| !is_finite(x))
            {
                unbounded.push((
                    [at / (len * inner) * inner + at % inner, at / inner % len, part],
                    std::mem::take(x),
                ));
            }
        }
        unbounded.sort_unstable_by_key(|&(place, _)| place);
        Ok(unbounded)
    }
}

/// Visits the first items with every `step`th of the second. A step of 1 vectorises.
#[inline(always)]
fn strided<A, B>(
    dense: impl Iterator<Item = A>,
    spaced: impl Iterator<Item = B>,
    step: usize,
    visit: impl Fn(A, B),
) {
    if step == 1 {
        vectorised!(dense.zip(spaced).for_each(|(a, b)| visit(a, b)));
    } else {
        dense.zip(spaced.step_by(step)).for_each(|(a, b)| visit(a, b));
    }
}

linear!(Fourier);

impl Linear for Fourier {
    fn label(&self) -> &'static str {
        self.operation
    }

    fn output_shape(&self, inputs: &[&[usize]]) -> Result<Shape, Error> {
        let mut shape = Shape::from_slice(inputs[0]);
        (shape[self.axis], shape[0]) = self.output_len_and_parts();
        Ok(shape)
    }

    fn map<F: Float + Real>(
        &self,
        lead: usize,
        inputs: &mut [Tensor<F>],
        shape: &[usize],
    ) -> Result<Tensor<F>, Error> {
        dualtape_core::precompiled!(F, Fourier::map_lines as Map<Fourier, F>)(self, lead, inputs, shape)
    }

    fn transpose<S: Number>(
        &self,
        lead: usize,
        at: &Point<S>,
        cotangent: Tensor<S>,
        inputs: &mut Cotangents<'_, S>,
    ) -> Result<(), Error> {
        let part =
            |x: &Tensor<S>, part: usize| Slice::along(x.ndim(), lead + 1, part..part + 1).apply([x.clone()]);
        let parts = (0..cotangent.shape()[lead + 1]).map(|index| part(&cotangent, index));
        let pulled = self.transposed().behind(lead + 1).apply(parts.collect::<Result<Vec<_>, _>>()?)?;
        (0..at.arity()).try_for_each(|input| inputs.add(input, part(&pulled, input)?))
    }

    fn dependence(&self, lead: usize) -> Structure {
        Structure::Along(lead + self.axis)
    }
}
