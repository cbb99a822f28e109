//! User code that fixes the public names and the right numbers. It stays exactly as it was written.

#[rustfmt::skip]
mod faults;
#[rustfmt::skip]
mod models;
#[rustfmt::skip]
mod tour;
