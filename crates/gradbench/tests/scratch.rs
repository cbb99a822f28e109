#![allow(dead_code, missing_docs)]
extern crate self as dualtape_workspace;
include!("/tmp/peers/support.rs");
#[path = "../../../tests/compiled/scans.rs"] mod scans;
#[path = "../../../tests/transforms/forward.rs"] mod forward;
type Outcome = Result<(), dualtape::Error>;
fn assert_refused<T: std::fmt::Debug>(r: Result<T, dualtape::Error>, k: dualtape::ErrorKind, w: &[&str]) { let e = r.unwrap_err(); assert!(e.kind() == k && w.iter().all(|w| e.to_string().contains(w)), "{e}"); }
#[test] fn pads() { use dualtape::prelude::*;
 let x = ndarray::Array2::from_shape_fn([3, 4], |(i, j)| (i * 4 + j) as f64 + 1.0);
 fn f<S: Scalar>(x: &Tensor<S>, w: [(isize, isize); 2]) -> Tensor<S> { let p = x.padded(&w, x.at(&[0, 0])); &p * &p * &p }
 for a in -4..3 { for b in -4..3 { for c in -5..3 { for d in [-2, 0, 2] { if 3 + a + b < 0 || 4 + c + d < 0 { continue }
  let w = [(a, b), (c, d)];
  assert_eq!(jacrev(|x| f(x, w), &x).unwrap(), jacfwd(|x| f(x, w), &x).unwrap());
  assert_eq!(jacrev(|x| x.padded(&w, 1.0), &x).unwrap(), jacfwd(|x| x.padded(&w, 1.0), &x).unwrap());
  assert_eq!(grad(|x| f(x, w).sum(), &x).unwrap(), gradfwd(|x| f(x, w).sum(), &x).unwrap());
 }}}}
}
