#![allow(dead_code, missing_docs)]
extern crate self as dualtape_workspace;
include!("/tmp/peers/support.rs");
#[path = "../../../tests/compiled/scans.rs"] mod scans;
#[path = "../../../tests/transforms/forward.rs"] mod forward;
type Outcome = Result<(), dualtape::Error>;
fn assert_refused<T: std::fmt::Debug>(r: Result<T, dualtape::Error>, k: dualtape::ErrorKind, w: &[&str]) { let e = r.unwrap_err(); assert!(e.kind() == k && w.iter().all(|w| e.to_string().contains(w)), "{e}"); }
