//! The transform of one line, by rustfft and realfft.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Arc;

use dualtape_core::limits;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use super::transform::Kind;
use crate::rules::*;

/// A planner keeps every plan for good, so each thread keeps only its latest, and no planner.
const KEPT_PLANS: usize = 8;
/// A plan for an awkward length holds tables of up to about so many complex numbers for each entry.
const TABLES: usize = 12;

#[derive(Clone)]
enum Plan<F> {
    Complex(Arc<dyn Fft<F>>),
    FromReal(Arc<dyn RealToComplex<F>>),
    ToReal(Arc<dyn ComplexToReal<F>>),
}

impl<F: FftNum> Plan<F> {
    fn of(kind: Kind, len: usize) -> Self {
        type Kept = (Kind, usize, Box<dyn Any>);
        thread_local!(static PLANS: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) });
        PLANS.with_borrow_mut(|plans| {
            let found = plans.iter().position(|kept| (kept.0, kept.1) == (kind, len) && kept.2.is::<Self>());
            let kept =
                found.map_or_else(|| (kind, len, Box::new(Self::new(kind, len)) as _), |at| plans.remove(at));
            plans.insert(0, kept);
            plans.truncate(KEPT_PLANS);
            plans[0].2.downcast_ref::<Self>().expect("it has this width").clone()
        })
    }

    fn new(kind: Kind, len: usize) -> Self {
        match kind {
            Kind::Complex { inverse } => {
                let direction = if inverse { FftDirection::Inverse } else { FftDirection::Forward };
                Self::Complex(FftPlanner::new().plan_fft(len, direction))
            }
            Kind::FromReal { .. } => Self::FromReal(RealFftPlanner::new().plan_fft_forward(len)),
            Kind::ToReal { .. } => Self::ToReal(RealFftPlanner::new().plan_fft_inverse(len)),
        }
    }
}

/// A plan with room for one line. It leaves the sums unscaled.
pub struct Line<F> {
    plan: Plan<F>,
    /// The signal of a real transform.
    pub signal: Vec<F>,
    /// The frequencies, which a complex transform also starts from.
    pub spectrum: Vec<Complex<F>>,
    scratch: Vec<Complex<F>>,
}

impl<F: FftNum> Line<F> {
    pub fn new(operation: &str, kind: Kind, len: usize) -> Result<Self, Error> {
        limits::within_budget::<Complex<F>>(operation, len.saturating_mul(TABLES))?;
        let plan = Plan::of(kind, len);
        let (reals, frequencies, scratch) = match &plan {
            Plan::Complex(plan) => (0, len, plan.get_inplace_scratch_len()),
            Plan::FromReal(plan) => (len, len / 2 + 1, plan.get_scratch_len()),
            Plan::ToReal(plan) => (len, len / 2 + 1, plan.get_scratch_len()),
        };
        let zeros = |len| limits::filled(operation, len, Complex::from(F::zero()));
        let signal = limits::filled(operation, reals, F::zero())?;
        Ok(Self { plan, signal, spectrum: zeros(frequencies)?, scratch: zeros(scratch)? })
    }

    pub fn run(&mut self) {
        const SIZED: &str = "the buffers fit the plan";
        let Self { plan, signal, spectrum, scratch } = self;
        match plan {
            Plan::Complex(plan) => plan.process_with_scratch(spectrum, scratch),
            Plan::FromReal(plan) => plan.process_with_scratch(signal, spectrum, scratch).expect(SIZED),
            Plan::ToReal(plan) => {
                spectrum[0].im = F::zero();
                if signal.len().is_multiple_of(2) {
                    spectrum[signal.len() / 2].im = F::zero();
                }
                plan.process_with_scratch(spectrum, signal, scratch).expect(SIZED);
            }
        }
    }
}
