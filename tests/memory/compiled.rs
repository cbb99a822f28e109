//! What compiled functions allocate, and that they give all of it back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use dualtape::prelude::*;
use dualtape::{Error, SparseMatrix};
use dualtape_workspace::workloads;
use ndarray::{Array2, Array3};

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn repeated_calls_allocate_nothing() -> Result<(), Error> {
    let energy = |x: &[dualtape::Traced], p: &[dualtape::Traced]| {
        let small_tensor = Tensor::from_scalars(&[2, 3], x).tanh().sum();
        if x[0] > 0.0 { workloads::lennard_jones(x) * p[0] } else { x[1].sqrt() * small_tensor }
    };
    let points = [[1.0, 0.0, 0.0, 0.0, 0.5, 0.5], [-1.0, 0.0, 0.3, 0.0, 0.5, 0.5]];
    let mut f = compile_with(energy, &points[0], &[1.0])?;
    let table = Array2::from_shape_fn((1000, 6), |(row, column)| points[row % 2][column]);
    let rows = Rows::new().points(&table).shared(&[2.0]);
    let mut batch = compile_batch(|x, shared, _| energy(x, shared), &rows)?;
    let (mut g, mut h, mut product, mut sparse) = ([0.0; 6], [0.0; 36], [0.0; 6], SparseMatrix::default());
    let (mut values, mut jacobians) = (Array2::zeros((1000, 1)), Array3::zeros((1000, 1, 7)));
    let mut allocations = 0;
    for _ in 0..2 {
        let before = ALLOCATIONS.get();
        for x in &points {
            f.set_parameters(&x[..1])?;
            f.value(x)?;
            f.grad_into(x, &mut g)?;
            f.jacobian_into(x, &mut [0.0], &mut g)?;
            f.jvp_into(x, x, &mut [0.0], &mut [0.0])?;
            f.vjp_into(x, &[2.0], &mut [0.0], &mut g)?;
            f.hessian_into(x, &mut g, &mut h)?;
            f.hvp_into(x, x, &mut g, &mut product)?;
            f.sparse_hessian_into(x, &mut g, &mut sparse)?;
        }
        batch.jacobians_into(&rows, &mut values, &mut jacobians)?;
        batch.sum_grad_into(&rows, &mut [0.0])?;
        allocations = ALLOCATIONS.get() - before;
    }
    assert_eq!(allocations, 0);
    Ok(())
}

/// The bytes of executable memory that no file backs.
#[cfg(target_os = "linux")]
fn code_bytes() -> usize {
    let size = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [start, end] =
            <[&str; 2]>::from(fields[0].split_once('-')?).map(|end| usize::from_str_radix(end, 16));
        (fields[1].contains('x') && fields[4] == "0").then_some(end.ok()? - start.ok()?)
    };
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().filter_map(size).sum()
}

#[test]
#[cfg(target_os = "linux")]
fn ten_thousand_functions_leave_nothing_behind() -> Result<(), Error> {
    let compile_and_drop = |mut factors: std::ops::Range<u32>| {
        factors.try_for_each(|factor| {
            assert_eq!(compile(|&x| x * f64::from(factor), &1.0)?.value(&[2.0])?, 2.0 * f64::from(factor));
            Ok::<_, Error>(())
        })
    };
    compile_and_drop(0..10)?;
    let (code, heap) = (code_bytes(), LIVE_BYTES.get());
    compile_and_drop(0..10_000)?;
    assert!(LIVE_BYTES.get() - heap < 1000, "{} bytes of heap were kept", LIVE_BYTES.get() - heap);
    // The other test's code may be mapped meanwhile. A leak would be a page for each function.
    assert!(code_bytes() < code + (1 << 20), "{code} bytes of code grew to {}", code_bytes());
    Ok(())
}
