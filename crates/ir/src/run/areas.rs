//! The memory of a call, by the addresses of its schedule.

use std::marker::PhantomData;
use std::{ptr, slice};

use dualtape_core::Float;
use smallvec::SmallVec;

use crate::program::{Data, Index};
use crate::schedule::{Address, Area, Schedule, Source, Span, Transfer};

/// The first entry of each input, or of each output.
pub(super) type Starts<F> = SmallVec<[*mut F; 24]>;

/// The start of each area. All are borrowed for `'a`, and the outputs and the arena exclusively.
pub(super) struct Areas<'a, F> {
    pub(super) inputs: Starts<F>,
    pub(super) outputs: Starts<F>,
    arena: *mut F,
    constants: *const F,
    data: &'a [Data],
    borrow: PhantomData<&'a mut [F]>,
}

// SAFETY: through a shared reference it only gives out pointers.
unsafe impl<F: Sync> Sync for Areas<'_, F> {}

impl<'a, F: Float> Areas<'a, F> {
    /// The caller must set the starts of its inputs and outputs.
    pub(super) fn new(schedule: &'a Schedule, arena: &'a mut [F]) -> Self {
        Self {
            inputs: Starts::from_elem(ptr::null_mut(), schedule.input_lens.len()),
            outputs: Starts::from_elem(ptr::null_mut(), schedule.output_lens.len()),
            arena: arena.as_mut_ptr(),
            constants: schedule.constants.as_ptr().cast(),
            data: &schedule.data,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn pointer(&self, address: Address) -> *mut F {
        let start = match address.area {
            Area::Input(position) => self.inputs[usize::from(position)],
            Area::Output(position) => self.outputs[usize::from(position)],
            Area::Arena => self.arena,
            Area::Constants => self.constants.cast_mut(),
            Area::Data(position) => self.data[usize::from(position)].bytes().as_ptr().cast_mut().cast(),
        };
        start.wrapping_add(address.entry)
    }

    /// # Safety
    /// The span lies within its area, and nothing writes it while the result lives.
    #[inline(always)]
    pub(super) unsafe fn entries(&self, span: Span) -> &[F] {
        // SAFETY: as the caller promises.
        unsafe { slice::from_raw_parts(self.pointer(span.first), span.len) }
    }

    /// # Safety
    /// The span lies within an output or the arena.
    #[inline(always)]
    pub(super) unsafe fn entries_mut(&mut self, span: Span) -> &mut [F] {
        // SAFETY: as the caller promises.
        unsafe { slice::from_raw_parts_mut(self.pointer(span.first), span.len) }
    }

    /// # Safety
    /// Its entries lie within their areas, and those that it writes within an output or the arena.
    pub(super) unsafe fn transfer(&mut self, &Transfer { trips, ref from, ref to, adds }: &Transfer) {
        let target = self.pointer(to.first);
        let value;
        let (source, index) = match from {
            Source::Entries(entries) => (self.pointer(entries.first).cast_const(), &entries.index),
            Source::Value(literal) => {
                value = F::literal(*literal);
                (&raw const value, &Index::Stride(0))
            }
        };
        // SAFETY: as the caller promises.
        unsafe {
            match (index, &to.index) {
                (Index::Stride(1), Index::Stride(1)) if !adds => target.copy_from(source, trips),
                (Index::Stride(1), Index::Stride(1)) => {
                    each(trips, adds, |t| source.add(t), |t| target.add(t))
                }
                (Index::Stride(1), Index::Stride(0)) if adds => {
                    *target =
                        slice::from_raw_parts(source, trips).iter().fold(*target, |sum, &term| sum + term);
                }
                (Index::Stride(0), Index::Stride(1)) => {
                    let value = *source;
                    each(trips, adds, |_| &raw const value, |t| target.add(t));
                }
                (Index::Listed(list), Index::Stride(1)) => {
                    let offsets = &list.offsets()[..trips];
                    each(trips, adds, |t| source.offset(offsets[t] as isize), |t| target.add(t));
                }
                _ => each(trips, adds, |t| source.offset(index.at(t)), |t| target.offset(to.index.at(t))),
            }
        }
    }
}

/// # Safety
/// For each trip `from` gives a readable entry and `to` a writable one.
#[inline(always)]
unsafe fn each<F: Float>(
    trips: usize,
    adds: bool,
    from: impl Fn(usize) -> *const F,
    to: impl Fn(usize) -> *mut F,
) {
    // SAFETY: as the caller promises.
    unsafe {
        if adds {
            (0..trips).for_each(|trip| *to(trip) += *from(trip));
        } else {
            (0..trips).for_each(|trip| *to(trip) = *from(trip));
        }
    }
}
