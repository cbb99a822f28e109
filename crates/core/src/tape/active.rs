//! The thread's active tapes. This is the only `unsafe` code of reverse mode.
//!
//! A `Var` is `Copy` and holds no reference, so it finds its tape through a thread-local slot. Invariant:
//! a slot with a non-zero tag points to a tape that [`activate`] borrows exclusively, `next..limit` are
//! scalars whose nodes lie in that tape's spare capacity, and the nodes below `next` are initialised.

use std::any::TypeId;
use std::cell::Cell;
use std::ptr;

use super::{Handle, Node, Tape};
use crate::error::OrRaise;
use crate::{Error, Number, rarely_called};

/// How many reverse transforms can nest.
const DEPTH: usize = 8;

/// The first slots each belong to one type of weight: `f32`, `f64`, and the dual of `hvp`.
const OWN_SLOTS: usize = 3;

struct Slot {
    tag: Cell<u32>,
    /// The handle that the next node gets.
    next: Cell<Handle>,
    limit: Cell<u32>,
    /// Where the node of scalar 0 would be. Inputs have no nodes, so this may lie before the buffer.
    nodes: Cell<*mut ()>,
    tape: Cell<*mut ()>,
    /// The type of the weights, in the slots that several types share.
    weights: Cell<Option<TypeId>>,
}

thread_local! {
    static SLOTS: [Slot; OWN_SLOTS + DEPTH] = const {
        [const {
            Slot {
                tag: Cell::new(0),
                next: Cell::new(Handle::CONSTANT),
                limit: Cell::new(0),
                nodes: Cell::new(ptr::null_mut()),
                tape: Cell::new(ptr::null_mut()),
                weights: Cell::new(None),
            }
        }; OWN_SLOTS + DEPTH]
    };
}

/// The index of the slot for weights of type `S`.
const fn slot_index<S: Number>() -> usize {
    assert!(S::TAPES < DEPTH, "reverse transforms nest at most 8 deep");
    if S::PLAIN {
        return size_of::<S>() / 8;
    }
    // Only a dual with one lane of `f64` is of first order without a tape, and has three such words.
    let is_dual = S::FIRST_ORDER && S::TAPES == 0 && size_of::<S::Float>() == 8 && size_of::<S>() == 24;
    if is_dual { 2 } else { OWN_SLOTS + S::TAPES }
}

/// Whether other types use the slot of `S`, which must then say whose tape it holds.
const fn shares_slot<S: Number>() -> bool {
    slot_index::<S>() >= OWN_SLOTS
}

#[inline(always)]
fn slot<'a, S: Number>() -> &'a Slot {
    let index = const { slot_index::<S>() };
    // SAFETY: the slots have no destructor, so they last as long as the thread, which `&Slot` cannot leave.
    unsafe { &(*SLOTS.with(ptr::from_ref))[index] }
}

impl Slot {
    /// Whether the slot holds the tape, with weights of type `S`, of operands whose tags OR to `tags`.
    #[inline(always)]
    fn accepts<S: Number>(&self, tags: u32) -> bool {
        // Callers pass the tags of variables, which are never zero as an empty slot's is.
        debug_assert!(tags != 0);
        self.tag.get() == tags
            && (const { !shares_slot::<S>() } || self.weights.get() == Some(TypeId::of::<S>()))
    }

    #[inline]
    fn point_at<S: Number>(&self, tape: &mut Tape<S>, tag: u32) {
        let next = tape.scalar_count();
        self.tag.set(tag);
        self.next.set(Handle::new(tag, next as u32));
        self.limit.set((next + tape.room()) as u32);
        self.nodes.set(tape.nodes.as_mut_ptr().wrapping_sub(tape.inputs).cast());
    }

    /// The tape, brought up to date with the nodes that were written in place.
    ///
    /// # Safety
    /// The slot holds a `Tape<S>`, and no other reference to it is in use.
    #[inline]
    unsafe fn tape<'a, S: Number>(&self) -> &'a mut Tape<S> {
        // SAFETY: the caller vouches for the pointer, and the nodes below `next` are initialised.
        unsafe {
            let tape = &mut *self.tape.get().cast::<Tape<S>>();
            tape.nodes.set_len(self.next.get().0 as u32 as usize - tape.inputs);
            tape
        }
    }
}

/// Records on `tape`, under `tag`, while `body` runs. The tape that was active before waits.
#[inline]
pub(crate) fn activate<S: Number, R>(tape: &mut Tape<S>, tag: u32, body: impl FnOnce() -> R) -> R {
    struct Restore<S: Number>(Slot, std::marker::PhantomData<S>);

    impl<S: Number> Drop for Restore<S> {
        #[inline]
        fn drop(&mut self) {
            let (slot, outer) = (slot::<S>(), &self.0);
            // SAFETY: activations end in the reverse of their order, so the slot holds this one's tape.
            unsafe { slot.tape::<S>() };
            slot.tag.set(outer.tag.get());
            slot.next.set(outer.next.get());
            slot.limit.set(outer.limit.get());
            slot.nodes.set(outer.nodes.get());
            slot.tape.set(outer.tape.get());
            if shares_slot::<S>() {
                slot.weights.set(outer.weights.get());
            }
        }
    }

    let slot = slot::<S>();
    let outer = Slot {
        tag: slot.tag.clone(),
        next: slot.next.clone(),
        limit: slot.limit.clone(),
        nodes: slot.nodes.clone(),
        tape: slot.tape.clone(),
        weights: Cell::new(if shares_slot::<S>() {
            slot.weights.replace(Some(TypeId::of::<S>()))
        } else {
            None
        }),
    };
    slot.point_at(tape, tag);
    slot.tape.set(ptr::from_mut(tape).cast());
    let _restore = Restore::<S>(outer, std::marker::PhantomData);
    body()
}

/// Appends a node with two operands that are not constant, if the active tape owns them and has room.
#[inline(always)]
pub(crate) fn try_push<S: Number>(weights: [S; 2], [first, second]: [Handle; 2]) -> Option<Handle> {
    let slot = slot::<S>();
    let next = slot.next.get();
    if !slot.accepts::<S>(Handle(first.0 | second.0).tag()) {
        return None;
    }
    if next.0 as u32 >= slot.limit.get() {
        return None;
    }
    let node = Node { weights, operands: [first.0 as u32, second.0 as u32] };
    // SAFETY: `next` is below the limit of a slot that holds a `Tape<S>`, so its node is in spare capacity.
    unsafe { slot.nodes.get().cast::<Node<S>>().wrapping_add(next.0 as u32 as usize).write(node) };
    slot.next.set(Handle(next.0 + 1));
    Some(next)
}

/// The same, but it makes room, and marks the result of foreign operands.
#[inline(always)]
pub(crate) fn push<S: Number>(weights: [S; 2], operands: [Handle; 2]) -> Handle {
    match try_push(weights, operands) {
        Some(handle) => handle,
        None => push_after_growing(weights[0], weights[1], operands[0], operands[1]),
    }
}

rarely_called! {
    /// Takes the node in pieces, so that the fast path need not lay it out in memory.
    fn push_after_growing<S: Number>(left: S, right: S, first: Handle, second: Handle) -> Handle {
        let tags = first.tag() | second.tag();
        let pushed = with_tape(tags, |tape: &mut Tape<S>| {
            tape.reserve(1, 0)?;
            tape.nodes.push(Node { weights: [left, right], operands: [first.0 as u32, second.0 as u32] });
            Ok((tape.scalar_count() - 1) as u32)
        });
        Handle::recorded(tags, pushed.or_raise())
    }
}

/// Runs `record` on the active tape; `None` if variables whose tags OR to `tags` are foreign to it.
#[inline]
pub(crate) fn with_tape<S: Number, R>(
    tags: u32,
    record: impl FnOnce(&mut Tape<S>) -> Result<R, Error>,
) -> Result<Option<R>, Error> {
    let slot = slot::<S>();
    if tags == 0 || !slot.accepts::<S>(tags) {
        return Ok(None);
    }
    // Until the slot points at the tape again, it accepts nothing: not from code that `record` reaches,
    // and not after a panic, when the buffer may have moved.
    slot.tag.set(0);
    slot.limit.set(0);
    // SAFETY: the slot accepted, so it holds a `Tape<S>`, and now it lends that to nobody else.
    let tape = unsafe { slot.tape::<S>() };
    let recorded = record(tape);
    slot.point_at(tape, tags);
    recorded.map(Some)
}

/// Whether some function on the active tape has been at an edge.
#[inline]
pub(crate) fn is_singular<S: Number>(tags: u32) -> bool {
    let slot = slot::<S>();
    // SAFETY: the slot accepted, so it holds a `Tape<S>` that it has lent to nobody.
    tags != 0 && slot.accepts::<S>(tags) && unsafe { &*slot.tape.get().cast::<Tape<S>>() }.is_singular()
}
