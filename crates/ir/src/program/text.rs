//! A program as text.
//!
//! `b3[2+5t]` is cell `2 + 5 * trip` of buffer 3, and `b3[2+(0,7,1)]` has a list of offsets. A line that ends in `!`
//! is exact, and so is all that it depends on. `b3[2+<9]` is a table of nine cells, and `b3[1+^9]` a stack. The body of a region is indented.

use std::fmt::{self, Display, Formatter};

use super::{Access, Effect, Index, Loop, Port, Program, Region, Role, Search, Statement, Stop, View, Waves};
use crate::graph::Op;

/// The entries that are shown of a long list.
const SHOWN: usize = 16;

fn list<T: Display>(out: &mut Formatter<'_>, entries: &[T]) -> fmt::Result {
    let shown: Vec<String> = entries.iter().take(SHOWN).map(T::to_string).collect();
    write!(out, "({}{})", shown.join(","), if entries.len() > SHOWN { ",..." } else { "" })
}

impl Display for Index {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stride(0) => Ok(()),
            Self::Stride(stride) => write!(out, "+{stride}t"),
            Self::Within(len) => write!(out, "+<{len}"),
            Self::Stacked(room) => write!(out, "+^{room}"),
            Self::Listed(offsets) => write!(out, "+").and_then(|()| list(out, offsets.offsets())),
        }
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "b{}[{}{}]", self.buffer, self.start, self.index)
    }
}

impl Display for View {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "b{}[{}..{}]", self.buffer, self.start, self.start + self.len)
    }
}

impl Display for Loop {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} trips", self.trips)?;
        match &self.waves {
            Waves::One => {}
            Waves::OnePerTrip => write!(out, " in turn")?,
            Waves::Listed(starts) => write!(out, " in waves ").and_then(|()| list(out, starts))?,
        }
        write!(out, "{}", if self.is_reversed { " reversed" } else { "" })?;
        if let Some(Search { flags, is_start }) = &self.search {
            write!(out, " {} {flags}", if *is_start { "before" } else { "each while" })?;
        }
        writeln!(out)?;
        for id in self.body.graph.ids() {
            write!(out, "  %{id} = ")?;
            match self.body.graph.op(id) {
                Op::Constant(bits) => write!(out, "{}", f64::from_bits(bits)),
                Op::Load(place) => write!(out, "{}", self.reads[place.index as usize]),
                Op::Unary(op, a) => write!(out, "{op:?} %{a}"),
                Op::Binary(op, a, b) => write!(out, "{op:?} %{a} %{b}"),
                Op::Fused([a, b, c]) => write!(out, "Fused %{a} %{b} %{c}"),
                Op::Guard(test, answer, a, b) => write!(out, "Guard %{a} %{b} {test:?} {answer}"),
                Op::Pick(table, index) => write!(out, "Pick %{table} %{index}"),
                Op::Put(a, index) => write!(out, "Put %{a} %{index}"),
                Op::Watch(a) => write!(out, "Watch %{a}"),
                op => unreachable!("{op:?} is in no body"),
            }?;
            writeln!(out, "{}", if self.body.exact.contains(&id) { " !" } else { "" })?;
        }
        for (write, result) in self.writes.iter().zip(&self.body.results) {
            let access = &write.access;
            match &write.effect {
                Effect::Set => writeln!(out, "  {access} = %{result}"),
                Effect::Add => writeln!(out, "  {access} += %{result}"),
                Effect::AddInOrder(it) => {
                    writeln!(out, "  {access} += %{result} as term {}{}", it.start, it.index)
                }
            }?;
        }
        Ok(())
    }
}

impl Display for Port {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} {}{}", self.passing, self.view, if self.adds { " added" } else { "" })
    }
}

impl Display for Region {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "region of {} trips{}", self.trips, if self.is_reversed { " reversed" } else { "" })?;
        match self.stop {
            Stop::AfterAll => {}
            Stop::WhenClear(count) => write!(out, " at most, counted in {count}")?,
            Stop::AfterCount(count) => write!(out, " at most, as many as {count}")?,
        }
        write!(out, " from ").and_then(|()| list(out, &self.inputs))?;
        write!(out, " to ").and_then(|()| list(out, &self.outputs))?;
        writeln!(out)?;
        self.body.to_string().lines().try_for_each(|line| writeln!(out, "  | {line}"))
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, buffer) in self.buffers.iter().enumerate() {
            match &buffer.role {
                Role::Input => write!(out, "input b{id}[{}]", buffer.len),
                Role::Output => write!(out, "output b{id}[{}]", buffer.len),
                Role::Work => write!(out, "work b{id}[{}]", buffer.len),
                Role::Data(_) => write!(out, "data b{id}[{}]", buffer.len),
                Role::Constant(values) => write!(out, "constant b{id} ").and_then(|()| list(out, values)),
            }?;
            writeln!(out)?;
        }
        for (id, looped) in self.loops.iter().enumerate() {
            write!(out, "loop {id}: {looped}")?;
        }
        self.statements.iter().try_for_each(|statement| match statement {
            Statement::Trips(id, trips) => writeln!(out, "run {id} {trips:?}"),
            Statement::Region(region) => write!(out, "{region}"),
            Statement::Kernel(call) => {
                write!(out, "kernel {} from ", call.output)?;
                list(out, &call.inputs).and_then(|()| writeln!(out))
            }
        })
    }
}
