//! Reads a strided view in row-major order, a whole run at a time.

use smallvec::SmallVec;

use crate::Shape;

/// A strided view with its axes merged wherever one step continues the next.
pub(crate) struct Walk<'a, F> {
    entries: &'a [F],
    offset: usize,
    /// The length and stride of each axis but the last, innermost first.
    outer: SmallVec<[(usize, isize); 4]>,
    run: usize,
    step: isize,
}

impl<'a, F: Copy> Walk<'a, F> {
    pub(crate) fn new(entries: &'a [F], offset: usize, shape: &[usize], strides: &[isize]) -> Self {
        let mut axes = SmallVec::<[(usize, isize); 4]>::new();
        for (&len, &stride) in shape.iter().zip(strides).rev().filter(|(len, _)| **len != 1) {
            match axes.last_mut() {
                Some((inner, step)) if stride == *step * *inner as isize => *inner *= len,
                _ => axes.push((len, stride)),
            }
        }
        let (run, step) = if axes.is_empty() { (1, 0) } else { axes.remove(0) };
        Self { entries, offset, outer: axes, run, step }
    }

    /// The one value of a view whose entries are all the same.
    pub(crate) fn uniform(&self) -> Option<F> {
        self.entries.get(self.offset).copied().filter(|_| self.outer.is_empty() && self.step == 0)
    }

    /// The number of entries after which the view repeats itself, if it does.
    pub(crate) fn period(&self) -> Option<usize> {
        let (&(_, stride), inner) = self.outer.split_last()?;
        (stride == 0).then(|| inner.iter().map(|axis| axis.0).product::<usize>() * self.run)
    }

    /// Where the run numbered `run` starts, with its index on each outer axis.
    fn locate(&self, mut run: usize) -> (usize, Shape) {
        let mut place = self.offset;
        let mut index = Shape::new();
        for &(len, stride) in &self.outer {
            index.push(run % len);
            place = place.wrapping_add_signed((run % len) as isize * stride);
            run /= len;
        }
        (place, index)
    }

    /// `len` entries from `start` on, if they are consecutive in memory.
    pub(crate) fn borrow(&self, start: usize, len: usize) -> Option<&'a [F]> {
        if self.step != 1 {
            return None;
        }
        if self.outer.is_empty() {
            return Some(&self.entries[self.offset + start..][..len]);
        }
        let within = start % self.run;
        (within + len <= self.run).then(|| &self.entries[self.locate(start / self.run).0 + within..][..len])
    }

    /// Copies the entries from `start` on into `out`.
    pub(crate) fn read(&self, start: usize, mut out: &mut [F]) {
        if out.is_empty() {
            return;
        }
        let (mut place, mut index) = self.locate(start / self.run);
        let mut within = start % self.run;
        while !out.is_empty() {
            let (head, rest) = out.split_at_mut(out.len().min(self.run - within));
            self.copy_run(place.wrapping_add_signed(within as isize * self.step), head);
            (out, within) = (rest, 0);
            for (index, &(len, stride)) in index.iter_mut().zip(&self.outer) {
                *index += 1;
                place = place.wrapping_add_signed(stride);
                if *index < len {
                    break;
                }
                *index = 0;
                place = place.wrapping_add_signed(-(len as isize) * stride);
            }
        }
    }

    #[inline(always)]
    fn copy_run(&self, first: usize, out: &mut [F]) {
        match self.step {
            0 => out.fill(self.entries[first]),
            1 => out.copy_from_slice(&self.entries[first..][..out.len()]),
            step => {
                for (count, out) in out.iter_mut().enumerate() {
                    *out = self.entries[first.wrapping_add_signed(count as isize * step)];
                }
            }
        }
    }
}
