//! One compiled body for many rows.

mod dispatch;
mod region;
mod rows;

use std::fmt;
use std::sync::Arc;

use dualtape_ir::plumbing::{Progress, Tables};
use ndarray::{ArrayRef2, ArrayRef3, ArrayView2, ArrayViewMut3, Axis};

use self::dispatch::{Variant, over_rows};
pub use self::rows::Rows;
use self::rows::no_columns;
use super::cache::Cache;
use super::closure::entries_of;
use super::mode::{Call, MODES, Mode};
use super::source::Source;
use super::tier::Tier;
use super::{CompileReport, CompileStats, Traced};
use crate::{Error, Float, Output};

/// Traces `f` at the first of `rows`, so that it and its derivatives can run on any number of rows.
///
/// `f` takes a row's point, the shared inputs and the row's data. Rows run side by side in vector lanes and
/// across threads, and work on the shared inputs alone is done once. Rows may take different branches, and
/// captured data is read while tracing, as under [`compile`](crate::compile).
///
/// ```
/// use dualtape::prelude::*;
/// let observations = ndarray::array![[1.0_f64, 3.0], [2.0, 4.0]]; // t and y
/// let rows = Rows::new().shared(&[2.0]).data(&observations);
/// let mut loss = compile_batch(|_, slope, row| (slope[0] * row[0] - row[1]).powi(2), &rows)?;
/// let mut gradient = [0.0];
/// assert_eq!(loss.sum_grad_into(&rows, &mut gradient)?, 1.0);
/// assert_eq!(gradient, [-2.0]);
/// # Ok::<(), dualtape::Error>(())
/// ```
pub fn compile_batch<'f, F: Float, Y: Output<Traced<F>>>(
    f: impl Fn(&[Traced<F>], &[Traced<F>], &[Traced<F>]) -> Y + Send + Sync + 'f,
    rows: &Rows<'_, F>,
) -> Result<Batch<'f, F>, Error> {
    let [points, data] = rows.tables("compile_batch")?;
    let lens = [points.ncols(), rows.shared.len(), data.ncols()];
    let mut source = Source::new(Arc::new(move |x, [shared, data]| entries_of(f(&x, shared, data))), lens)?;
    source.may_have_loops = false;
    if points.nrows() > 0 {
        super::dispatch::trace(
            &mut source,
            [&points.row(0).to_vec(), rows.shared, &data.row(0).to_vec(), &[]],
        )?;
    }
    Ok(Batch { source, caches: Box::default(), progress: Progress::default() })
}

/// A closure of one row, compiled for many. See [`compile_batch`].
///
/// Each method compiles on its first use. The number of rows may change between calls, but not their widths.
/// Below, the closure returns `m` numbers and has `n` inputs: those of its point, and then the shared ones.
/// Results do not depend on the number of threads. After an error the contents of the outputs are unspecified.
#[derive(Clone)]
pub struct Batch<'f, F: Float = f64> {
    pub(super) source: Source<'f, F>,
    caches: Box<[Cache<Variant<F>>; MODES]>,
    pub(super) progress: Progress<F>,
}

/// The buffers of a call beside its rows.
#[derive(Default)]
struct Buffers<'a, F> {
    seeds: Option<ArrayView2<'a, F>>,
    tables: [Option<ArrayViewMut3<'a, F>>; 2],
    sums: [&'a mut [F]; 2],
}

fn as_matrices<F>(table: &mut ArrayRef2<F>) -> Option<ArrayViewMut3<'_, F>> {
    Some(table.view_mut().insert_axis(Axis(1)))
}

impl<F: Float> Batch<'_, F> {
    /// Writes each row's value, as `[rows, m]`.
    pub fn values_into(&mut self, rows: &Rows<'_, F>, values: &mut ArrayRef2<F>) -> Result<(), Error> {
        const CALL: Call = Call::new(Mode::Value, "values_into", ["", "a row of `values`", "", ""]);
        self.call(&CALL, rows, Buffers { tables: [as_matrices(values), None], ..Buffers::default() })
    }

    /// Writes each row's value, as `[rows, m]`, and its Jacobian, as `[rows, m, n]`.
    pub fn jacobians_into(
        &mut self,
        rows: &Rows<'_, F>,
        values: &mut ArrayRef2<F>,
        jacobians: &mut ArrayRef3<F>,
    ) -> Result<(), Error> {
        const CALL: Call = Call::new(
            Mode::Jacobian,
            "jacobians_into",
            ["", "a row of `values`", "a block of `jacobians`", ""],
        );
        let due = [values.nrows(), values.ncols(), self.source.lens[0] + self.source.lens[1]];
        if jacobians.shape() != due {
            let (values, jacobians) = (values.shape(), jacobians.shape());
            let cause = format!(
                "`jacobians` has shape {jacobians:?}, but `values` of shape {values:?} go with {due:?}"
            );
            return Err(CALL.shape_error(cause));
        }
        let tables = [as_matrices(values), Some(jacobians.view_mut())];
        self.call(&CALL, rows, Buffers { tables, ..Buffers::default() })
    }

    /// Writes each row's value, and pulls `cotangents` back; both are `[rows, m]`.
    ///
    /// `point_products` is shaped like the points, and `shared_product` sums over the rows.
    pub fn vjp_into(
        &mut self,
        rows: &Rows<'_, F>,
        cotangents: &ArrayRef2<F>,
        values: &mut ArrayRef2<F>,
        point_products: &mut ArrayRef2<F>,
        shared_product: &mut [F],
    ) -> Result<(), Error> {
        const BUFFERS: [&str; 4] =
            ["a row of `cotangents`", "a row of `values`", "a row of `point_products`", "`shared_product`"];
        const CALL: Call = Call::new(Mode::Vjp, "vjp_into", BUFFERS);
        let tables = [as_matrices(values), as_matrices(point_products)];
        self.call(
            &CALL,
            rows,
            Buffers { seeds: Some(cotangents.view()), tables, sums: [&mut [], shared_product] },
        )
    }

    /// Writes each row's value, and pushes the `tangents` of the points forward. Nothing may be shared.
    pub(super) fn jvp_into(
        &mut self,
        rows: &Rows<'_, F>,
        tangents: &ArrayRef2<F>,
        values: &mut ArrayRef2<F>,
        products: &mut ArrayRef2<F>,
    ) -> Result<(), Error> {
        const CALL: Call = Call::new(Mode::Jvp, "jvp_into", ["`tangents`", "`values`", "`products`", ""]);
        let tables = [as_matrices(values), as_matrices(products)];
        self.call(&CALL, rows, Buffers { seeds: Some(tangents.view()), tables, ..Buffers::default() })
    }

    /// Writes the sum of the rows' values.
    pub fn sum_into(&mut self, rows: &Rows<'_, F>, sum: &mut [F]) -> Result<(), Error> {
        const CALL: Call = Call::new(Mode::SummedValue, "sum_into", ["", "`sum`", "", ""]);
        self.call(&CALL, rows, Buffers { sums: [sum, &mut []], ..Buffers::default() })
    }

    /// Returns the sum of the rows' values, which are one number each, and writes its gradient in the shared inputs.
    pub fn sum_grad_into(&mut self, rows: &Rows<'_, F>, gradient: &mut [F]) -> Result<F, Error> {
        const CALL: Call = Call::new(Mode::SummedGradient, "sum_grad_into", ["", "", "", "`gradient`"]);
        let mut sum = [F::zero()];
        self.call(&CALL, rows, Buffers { sums: [&mut sum, gradient], ..Buffers::default() })?;
        Ok(sum[0])
    }

    /// Writes the sum of the rows' values, and that of their Jacobians, as `m` rows of `n`.
    pub fn sum_jacobian_into(
        &mut self,
        rows: &Rows<'_, F>,
        sum: &mut [F],
        jacobian: &mut [F],
    ) -> Result<(), Error> {
        const CALL: Call =
            Call::new(Mode::SummedJacobian, "sum_jacobian_into", ["", "`sum`", "", "`jacobian`"]);
        self.call(&CALL, rows, Buffers { sums: [sum, jacobian], ..Buffers::default() })
    }

    /// How often guards have failed, the closure was traced, and the tape answered. Each row counts as a call.
    pub fn stats(&self) -> CompileStats {
        self.source.stats
    }

    /// Says how it runs: the tier of each method, and where guards failed.
    pub fn report(&self) -> CompileReport {
        CompileReport::new(&self.source, &self.caches[..], |variant| {
            format!("{}, {}", variant.describe(), Tier::of(self.source.generator, variant.refusal(), false))
        })
    }

    fn call<'a>(&mut self, call: &Call, rows: &Rows<'a, F>, buffers: Buffers<'a, F>) -> Result<(), Error> {
        let [points, data] = rows.tables(call.name)?;
        let count = points.nrows();
        let seeds = buffers.seeds.unwrap_or_else(|| no_columns(count));
        let empty =
            || ArrayViewMut3::from_shape((count, 0, 0), &mut []).expect("an empty table needs no entries");
        let outputs = buffers.tables.map(|table| table.unwrap_or_else(empty));
        let heights = [seeds.nrows(), outputs[0].len_of(Axis(0)), outputs[1].len_of(Axis(0))];
        if let Some(index) = heights.iter().position(|&height| height != count) {
            let (table, height) =
                (call.buffers[index].rsplit(' ').next().unwrap_or_default(), heights[index]);
            return Err(call.shape_error(format!("{table} has {height} rows, but the inputs have {count}")));
        }
        let mut tables =
            Tables { inputs: [points, data, seeds], shared: rows.shared, outputs, sums: buffers.sums };
        let lens = tables.lens();
        call.check(
            ["a point", "`shared`", "a row of data"],
            [lens.x, lens.shared, lens.data],
            self.source.lens,
        )?;
        if count == 0 {
            // The closure does not run, so the buffers can only be checked against each other.
            call.check_outputs(lens, lens.value)?;
        }
        over_rows(self, call, &mut tables)
    }
}

impl<F: Float> fmt::Debug for Batch<'_, F> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [point, shared, data] = self.source.lens;
        let mut fields = formatter.debug_struct("Batch");
        fields.field("point", &point).field("shared", &shared).field("data", &data);
        fields.field("stats", &self.source.stats).finish_non_exhaustive()
    }
}
