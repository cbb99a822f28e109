//! The operations of scientific models, beyond what `tests/rules` checks for every row of their table.

mod special;

type Outcome = Result<(), dualtape::Error>;
