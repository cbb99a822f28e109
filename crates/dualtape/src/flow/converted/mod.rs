//! What the attribute `branching` calls.
//!
//! It gives a function a second body, which runs only under a trace. There a comparison of numbers is a [`Flag`], a
//! [`Fork`] runs both arms one after the other, and an assignment is a choice between the new value and the old.
//! What each variable's type allows is found out by a [`Probe`]. Anything else makes the trace begin again with a
//! guard.

#![allow(missing_docs, reason = "it is all plumbing")]

mod carried;
mod condition;
mod counter;
mod fork;
mod looped;
mod probe;
mod store;

pub use dualtape_ir::plumbing::{Cause, Depth, Flag, is_speculating};

pub use self::carried::{Carried, Slot};
pub use self::condition::{And, Condition, Counted, Operands, Relation, assign_flag, flags, settle};
pub use self::counter::Counter;
pub use self::fork::{Fork, Function, reach};
pub use self::looped::Loop;
pub use self::probe::Probe;
use crate::Number;

/// Each group of these has a method of one name. The first that a type allows is the one that is called.
pub mod methods {
    pub use super::carried::{CarriedAsFields as _, CarriedAsItself as _, Lend as _, NotCarried as _};
    pub use super::condition::{
        CompareFloatWith as _, CompareFloats as _, CompareIndirectly as _, CompareNumbers as _,
        CompareOthers as _, CompareWithFloat as _,
    };
    pub use super::probe::{
        CalledAsCopy as _, CalledOtherwise as _, CalledWithNone as _, CalledWithOne as _,
        CalledWithThree as _, CalledWithTwo as _, Copied as _, IsPrimitive as _, IsShared as _, IsSync as _,
        Moved as _, NotPrimitive as _, NotSync as _, OwnsAsCopy as _, OwnsAsFields as _, OwnsAsVec as _,
        OwnsNothing as _,
    };
    pub use super::store::{
        MergeFields as _, MergeNothing as _, MergeWrapped as _, StoreFields as _, StoreNumber as _,
        StoreOthers as _, TermOfOther as _, TermOfTable as _,
    };
}

pub const fn is_traced<S: Number>() -> bool {
    S::IS_TRACED
}
