//! From a program to executable memory.

use std::io;
use std::marker::PhantomData;

use dualtape_ir::graph::{Buffer, Graph, Width, fuse};
use dualtape_ir::native::{Backend, Native, Piece, Routine, Stage};

use crate::allocate::{Spills, encode};
use crate::callouts::Callouts;
use crate::lower::{Forked, Low, Pool, Rows, lower, lower_loop};
use crate::residents::{addressing, residents};
use crate::slots::Slots;
use crate::system;
use crate::target::{Format, Target};

/// A target at one size of vector.
pub(crate) struct InstructionSet<T> {
    pub(crate) name: &'static str,
    pub(crate) vector_bytes: usize,
    pub(crate) target: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[expect(dead_code, reason = "machine code reads it")] [u8; 64]);

/// Each constant as a whole vector.
fn lay_out(constants: &[u64], format: Format) -> Box<[CacheLine]> {
    let entry = |&bits: &u64| {
        let bytes = if format.width == Width::Single { bits << 32 | bits & 0xffff_ffff } else { bits }.to_ne_bytes();
        bytes.into_iter().cycle().take(format.lanes * format.width.bytes())
    };
    let mut bytes = constants.iter().flat_map(entry).peekable();
    std::iter::from_fn(|| bytes.peek().is_some().then(|| CacheLine([(); 64].map(|()| bytes.next().unwrap_or(0)))))
        .collect()
}

/// `stages` has the offset of each piece, or the index of a kernel as an error.
fn install<T: Target>(
    target: T,
    stages: Vec<Result<usize, u32>>,
    scratch: usize,
    referred_to: impl Send + Sync + 'static,
) -> io::Result<Native> {
    let code = target.finish();
    let memory = system::executable(&code)?;
    // SAFETY: a function of this signature begins at each offset, and the result owns the memory.
    let piece = |offset: usize| unsafe { std::mem::transmute::<*const u8, Piece>(memory[offset..].as_ptr()) };
    let stages = stages.into_iter().map(|stage| stage.map_or_else(Stage::Kernel, |at| Stage::Piece(piece(at))));
    Ok(Native { stages: stages.collect(), scratch, bytes: code.len(), owner: Box::new((memory, referred_to)) })
}

fn follow<T: Target>(target: &mut T, part: &Forked, run: &mut dyn FnMut(&mut T, &[Low])) {
    run(target, &part.code);
    if let Some((mask, arms)) = &part.next {
        target.fork(*mask, &mut |target, is_set| follow(target, &arms[usize::from(is_set)], run));
    }
}

// SAFETY: `lower` turns each load and store into one access, and spills stay within the scratch that it counts.
unsafe impl<T: Target> Backend for InstructionSet<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn lanes(&self, width: Width) -> usize {
        self.vector_bytes / width.bytes()
    }

    fn straight(&self, program: &Graph) -> io::Result<Native> {
        let format = Format { width: program.width, lanes: 1 };
        let mut pool = Pool::new(Callouts::new(format, false));
        let lowered = lower(&fuse(program), format, &mut pool);
        let constants = lay_out(&pool.constants, format);
        let mut target = T::new(format, constants.as_ptr().expose_provenance());
        let mut spills = Spills { pointer: Buffer::Scratch as u32, first: program.staged, end: program.staged };
        // For the start and for each kernel, whether any instruction comes before the next kernel.
        let is_work = |low: &Low| !matches!(low, Low::Load(_));
        let mut has_work = lowered.split(|low| matches!(low, Low::Kernel(_))).map(|lows| lows.iter().any(is_work));
        let (mut stages, mut is_open) = (Vec::new(), false);
        let mut cut = |target: &mut T, kernel: Option<u32>| {
            if is_open {
                target.leave(false);
            }
            stages.extend(kernel.map(Err));
            is_open = has_work.next().unwrap_or(false);
            stages.extend(is_open.then(|| Ok(target.enter(false))));
        };
        cut(&mut target, None);
        encode(&mut target, &lowered, format, false, &[], &mut spills, |target, kernel| cut(target, Some(kernel)));
        cut(&mut target, None);
        install(target, stages, spills.end, (constants, pool.callouts))
    }

    fn looped(&self, routine: &Routine) -> io::Result<Native> {
        let format = Format { width: routine.graph.width, lanes: routine.walk.lanes };
        assert!(format.lanes == 1 || format.lanes == self.lanes(format.width));
        let mut pool = Pool::new(Callouts::new(format, !routine.strict));
        let slots = Slots::of(routine, format);
        let Rows { before, kinds, forked, after } = lower_loop(routine, &slots, format, &mut pool);
        let constants = lay_out(&pool.constants, format);
        let mut target = T::new(format, constants.as_ptr().expose_provenance());
        let mut spills = Spills { pointer: 0, first: slots.end, end: slots.end };
        let start = target.enter(true);
        let running_sum = kinds[0].iter().find_map(|low| match *low {
            Low::AddInOrder(sum, _) if sum.word.is_none() => Some(sum),
            _ => None,
        });
        let has_calls = kinds[0].iter().any(|low| matches!(low, Low::Call(..)));
        if let Some(sum) = running_sum.filter(|_| !has_calls) {
            target.hold_sum(sum);
        }
        let stores = Vec::from_iter(routine.stores.iter().map(|&(access, _)| access));
        let residents = residents(&kinds[0], &stores, &slots, format, &target.registers());
        let mut run = |target: &mut T, code: &[Low], has_idle_lanes: bool, residents: &[_]| {
            encode(target, code, format, has_idle_lanes, residents, &mut spills, |_, _| unreachable!("a loop has no kernels"));
        };
        run(&mut target, &before, false, &[]);
        residents.iter().for_each(|it| target.load(it.register, it.access, false));
        if !has_calls {
            let (pointers, words) = addressing(&kinds[0], &residents);
            target.hold_pointers(&pointers, words);
        }
        target.each_row(routine.walk, &mut |target, is_special| match forked.as_ref().filter(|_| !is_special) {
            Some(forked) => follow(target, forked, &mut |target, code| run(target, code, false, &residents)),
            None => run(target, &kinds[usize::from(is_special)], is_special, &residents),
        });
        residents.iter().filter(|it| it.is_written).for_each(|it| target.store(it.access, it.register, false));
        run(&mut target, &after, false, &[]);
        target.leave(true);
        install(target, vec![Ok(start)], spills.end * format.lanes, (constants, pool.callouts))
    }
}
