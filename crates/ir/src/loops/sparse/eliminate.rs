//! Applies the chain rule to the copies of the bodies, once, on slots in place of numbers.
//!
//! Each value gets a row: its derivative in the inputs. The Jacobian is the rows of the outputs. The Hessian is
//! the sum over the copies of Jᵀ H J, where H is the local Hessian and J has the rows of the copy's columns.

use dualtape_core::{Error, Float, limits};
use rustc_hash::FxHashMap;

use super::copies::{Member, Values};
use super::program::{ONE, Slot, Writer, ZERO, push};
use super::rows::{Entry, Rows, span};
use super::{Assembly, Blocks, OPERATION, Pattern};
use crate::loops::derive::{Local, Order, Value};
use crate::loops::{Area, Looped, Work};

/// A mark of a value: the outputs depend on it.
const LIVE: u8 = 1;
/// A mark of a value: the matrix needs its row.
const NEEDED: u8 = 2;

/// The slot of one entry of a local derivative, for each lane of a loop.
#[derive(Clone, Copy)]
struct Slots {
    first: Slot,
    step: Slot,
}

impl Slots {
    #[inline(always)]
    fn of(self, member: &Member<'_>) -> Slot {
        self.first + self.step * member.lane as Slot
    }
}

struct Eliminator<'a, F: Float> {
    looped: &'a Looped<F>,
    marks: Vec<u8>,
    writer: Writer<F>,
    rows: Rows,
    row_of: Vec<[u32; 2]>,
    /// The rows of the terms of each sum that is not complete.
    terms: FxHashMap<u32, Vec<Entry>>,
    /// The terms of the Hessian's lower triangle.
    products: Vec<[u32; 4]>,
}

/// It is an error if more than `room` numbers would have to be kept.
pub(super) fn assemble<F: Float>(
    looped: &Looped<F>,
    order: Order,
    room: usize,
) -> Result<(Assembly<F>, Pattern), Error> {
    let values = Values::new(looped)?;
    let (marks, uses) = mark(&values, order)?;
    let mut row_of = limits::zeroed(OPERATION, values.len())?;
    row_of.iter_mut().zip(0..looped.inputs as u32).for_each(|(row, input)| *row = [input, input + 1]);
    let (writer, rows, (terms, products)) =
        (Writer::new(room), Rows::new(looped.inputs)?, Default::default());
    let mut this = Eliminator { looped, marks, writer, rows, row_of, terms, products };
    let (mut blocks, mut slots) = (Vec::<Blocks>::new(), Vec::new());
    for (index, [first, second]) in uses.into_iter().enumerate() {
        let (first, second) =
            (this.lay_out(index, Order::First, first)?, this.lay_out(index, Order::Second, second)?);
        blocks.push([first.0, second.0]);
        slots.push([first.1, second.1]);
    }
    for step in &looped.steps {
        match &step.work {
            Work::Sums(additions) => {
                for (sum, start) in additions.iter().filter_map(|it| Some((it.sum, it.start?))) {
                    this.complete([sum, start].map(|place| values.at(Area::Arena, place as usize)))?;
                }
            }
            Work::Rows(index, _) if slots[*index].iter().all(Vec::is_empty) => {}
            Work::Rows(index, rows) => {
                let (body, [slopes, curvatures]) =
                    (&looped.bodies[looped.loops[*index].body], &slots[*index]);
                values.visit(*index, rows.clone(), false, &mut |member| {
                    if !curvatures.is_empty() {
                        this.curve(&member, body.local(Order::Second), curvatures)?;
                    }
                    this.chain(&member, body.local(Order::First), slopes, body.wiring.results.len())
                })?;
            }
        }
    }
    let Eliminator { mut writer, mut rows, row_of, products, .. } = this;
    let (pattern, entries) = match order {
        Order::First => {
            let mut outputs = limits::with_capacity(OPERATION, looped.outputs.len())?;
            outputs.extend(
                looped.outputs.iter().map(|&place| row_of[values.at(Area::Arena, place as usize) as usize]),
            );
            rows.matrix(&outputs)?
        }
        Order::Second => rows.symmetric(&mut writer, products)?,
    };
    Ok((Assembly { owner: looped.id, blocks, program: writer.finish(entries) }, pattern))
}

/// The marks of each value, and for each loop whether the matrix reads its derivatives of either order.
fn mark<F: Float>(values: &Values<'_, F>, order: Order) -> Result<(Vec<u8>, Vec<[bool; 2]>), Error> {
    let (looped, place) = (values.looped, |place: u32| values.at(Area::Arena, place as usize) as usize);
    let (mut marks, mut uses) =
        (limits::zeroed(OPERATION, values.len())?, vec![[false; 2]; looped.loops.len()]);
    looped
        .outputs
        .iter()
        .for_each(|&output| marks[place(output)] = if order == Order::First { NEEDED } else { LIVE });
    for step in looped.steps.iter().rev() {
        match &step.work {
            Work::Sums(additions) => {
                for (sum, start) in additions.iter().filter_map(|it| Some((it.sum, it.start?))) {
                    marks[place(start)] |= marks[place(sum)];
                }
            }
            Work::Rows(index, rows) => {
                let (body, [reads_slopes, reads_curvatures]) =
                    (&looped.bodies[looped.loops[*index].body], &mut uses[*index]);
                let curvatures = if order == Order::Second { &body.local(order).partials[..] } else { &[] };
                values.visit(*index, rows.clone(), true, &mut |member| {
                    for partial in &body.local(Order::First).partials {
                        let mark = marks[member.ends[partial.at[0]] as usize];
                        marks[member.columns[partial.at[1]] as usize] |= mark;
                        *reads_slopes |= mark & NEEDED != 0;
                    }
                    for partial in curvatures {
                        if is_live(&marks, &member, &partial.ends) {
                            partial
                                .at
                                .iter()
                                .for_each(|&column| marks[member.columns[column] as usize] |= NEEDED);
                            *reads_curvatures = true;
                        }
                    }
                    Ok(())
                })?;
            }
        }
    }
    Ok((marks, uses))
}

#[inline(always)]
fn is_live(marks: &[u8], member: &Member<'_>, ends: &[u32]) -> bool {
    ends.iter().any(|&end| marks[member.ends[end as usize] as usize] & LIVE != 0)
}

impl<F: Float> Eliminator<'_, F> {
    /// The start of a loop's block of one order, if it stores any, and the slots of its entries.
    fn lay_out(
        &mut self,
        index: usize,
        order: Order,
        is_used: bool,
    ) -> Result<(Option<usize>, Vec<Slots>), Error> {
        if !is_used {
            return Ok((None, Vec::new()));
        }
        let of = &self.looped.loops[index];
        let Local { partials, planes } = self.looped.bodies[of.body].local(order);
        let start = self.writer.block(planes.saturating_mul(of.pitch()))?;
        let slots = partials.iter().map(|partial| match partial.value {
            Value::Constant(value) => Slots { first: self.writer.constant(F::literal(value)), step: 0 },
            Value::Stored(plane) => Slots { first: (start + plane * of.pitch()) as Slot, step: 1 },
        });
        Ok(((*planes > 0).then_some(start), slots.collect()))
    }

    /// Gives the copy's results their rows, and its sums those of its terms.
    fn chain(
        &mut self,
        member: &Member<'_>,
        local: &Local,
        mut slots: &[Slots],
        results: usize,
    ) -> Result<(), Error> {
        for partials in local.partials[..slots.len()].chunk_by(|a, b| a.at[0] == b.at[0]) {
            let (end, own) = (partials[0].at[0], slots.split_off(..partials.len()).expect("one for each"));
            let value = member.ends[end];
            if self.marks[value as usize] & NEEDED == 0 {
                continue;
            }
            for (partial, slots) in partials.iter().zip(own) {
                let row = self.row_of[member.columns[partial.at[1]] as usize];
                self.rows.add_row(&mut self.writer, slots.of(member), row)?;
            }
            if end < results {
                self.row_of[value as usize] = self.rows.close();
            } else {
                let terms = self.terms.entry(value).or_default();
                self.rows.drain().try_for_each(|entry| push(terms, entry))?;
            }
        }
        Ok(())
    }

    /// Gives a long sum its row.
    fn complete(&mut self, [sum, start]: [u32; 2]) -> Result<(), Error> {
        if self.marks[sum as usize] & NEEDED != 0 {
            self.rows.add_row(&mut self.writer, ONE, self.row_of[start as usize])?;
            for (input, slot) in self.terms.remove(&sum).unwrap_or_default() {
                self.rows.add(&mut self.writer, input, ONE, slot)?;
            }
            self.row_of[sum as usize] = self.rows.close();
        }
        Ok(())
    }

    /// Adds the copy's terms to the Hessian.
    fn curve(&mut self, member: &Member<'_>, local: &Local, slots: &[Slots]) -> Result<(), Error> {
        let Self { writer, products, rows: Rows { entries, .. }, row_of, marks, .. } = self;
        for (partial, slots) in local.partials.iter().zip(slots) {
            let [left, right] =
                partial.at.map(|column| &entries[span(row_of[member.columns[column] as usize])]);
            if right.is_empty() || !is_live(marks, member, &partial.ends) {
                continue;
            }
            let is_diagonal = partial.at[0] == partial.at[1];
            for (count, &(p, slope)) in (1..).zip(left) {
                let scaled = writer.multiply_add(slots.of(member), slope, ZERO)?;
                for &(q, other) in if is_diagonal { &right[..count] } else { right } {
                    // Off its own diagonal, a local entry stands for its mirror image too.
                    for _ in 0..1 + usize::from(p == q && !is_diagonal) {
                        writer.push(products, [p.max(q), p.min(q), scaled, other])?;
                    }
                }
            }
        }
        Ok(())
    }
}
