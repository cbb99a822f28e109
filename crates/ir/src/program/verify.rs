//! Checks a program before it is trusted.

use rustc_hash::FxHashMap;

use super::{
    Access, Effect, Index, Loop, Passing, Port, Program, Region, Role, Statement, Stop, View, Waves, Write,
};
use crate::graph::{Id, Op};

type Outcome = Result<(), String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Program {
    /// Checks that every access lies within its buffer, and that no input or constant is written. Machine code
    /// checks no bounds, so its safety rests on this. The time does not grow with the trips.
    pub fn verify_bounds(&self) -> Outcome {
        for (id, buffer) in (0..).zip(&self.buffers) {
            let is_consistent = match &buffer.role {
                Role::Input => self.inputs.contains(&id),
                Role::Output => self.outputs.contains(&id),
                Role::Constant(values) => values.len() == buffer.len,
                Role::Data(data) => data.bytes().len() == buffer.len * self.width.bytes(),
                Role::Work => true,
            };
            require(is_consistent, || format!("buffer {id} is not what its role says"))?;
        }
        for (id, looped) in self.loops.iter().enumerate() {
            self.verify_loop(looped).map_err(|fault| format!("loop {id}: {fault}"))?;
        }
        let mut counts = FxHashMap::default();
        let agrees = |it: &Loop| {
            it.flags().is_none_or(|flags| *counts.entry(flags.buffer).or_insert(it.trips) == it.trips)
        };
        require(self.loops.iter().all(agrees), || "the loops of one stack differ in their searches".into())?;
        self.statements.iter().try_for_each(|statement| self.verify_statement(statement))
    }

    fn verify_statement(&self, statement: &Statement) -> Outcome {
        match statement {
            Statement::Trips(id, trips) => {
                let looped = self.loops.get(*id as usize).ok_or_else(|| format!("there is no loop {id}"))?;
                let is_whole =
                    !trips.is_empty() && looped.is_boundary(trips.start) && looped.is_boundary(trips.end);
                let is_whole = is_whole && (looped.search.is_none() || trips.len() == 1);
                require(is_whole, || format!("{trips:?} are no whole waves of loop {id}"))
            }
            Statement::Kernel(call) => {
                let lens = [call.inputs.iter().map(|view| view.len).sum(), call.output.len];
                require(lens == call.kernel.lens(), || "a kernel takes other lengths".into())
            }
            Statement::Region(region) => self.verify_region(region),
        }?;
        let verify =
            |view: &View, is_written| self.verify_access(&view.access(), view.len as u32, is_written);
        statement.views_read().iter().try_for_each(|view| verify(view, false))?;
        statement.views_written().iter().try_for_each(|view| verify(view, true))
    }

    fn verify_region(&self, region: &Region) -> Outcome {
        let body = &region.body;
        let fits = |ports: &[Port], buffers: &[u32]| {
            let shares = |port: &Port| if port.passing == Passing::Sliced { region.trips } else { 1 };
            let is_as_long = |(port, &id): (&Port, &u32)| port.view.len == shares(port) * body.buffer(id).len;
            ports.len() == buffers.len() && ports.iter().zip(buffers).all(is_as_long)
        };
        let is_wired = fits(&region.inputs, &body.inputs) && fits(&region.outputs, &body.outputs);
        require(is_wired && body.width == self.width, || "a region's ports are not its body's".into())?;
        let carried =
            |ports: &[Port]| Vec::from_iter(ports.iter().filter(|it| it.is_carried()).map(|it| it.view.len));
        require(carried(&region.inputs) == carried(&region.outputs), || "a carry has no partner".into())?;
        let is_shared = |port: &Port| port.passing == Passing::Whole && !port.adds;
        require(!region.outputs.iter().any(is_shared), || "the trips of a region set the same cells".into())?;
        let can_stop = match region.stop {
            Stop::AfterAll => true,
            Stop::WhenClear(count) => count.len == 1 && region.inputs.first().is_some_and(Port::is_carried),
            Stop::AfterCount(count) => count.len == 1,
        };
        require(can_stop, || "a region cannot count its trips".into())?;
        body.verify_bounds().map_err(|fault| format!("in a region: {fault}"))
    }

    /// Tables are reached by an index that the body computes, and by nothing else.
    fn verify_tables(looped: &Loop) -> Outcome {
        let graph = &looped.body.graph;
        let is_table = |id: Id| graph.read_at(id).is_some_and(|read| looped.reads[read].is_table());
        let is_put = |id: Id| matches!(graph.op(id), Op::Put(..));
        let is_number = |&id: &Id| !is_table(id) && !is_put(id);
        let reads_well = |id: Id| match graph.op(id) {
            Op::Pick(table, index) => is_table(table) && is_number(&index),
            _ => graph.operands(id).iter().all(is_number),
        };
        let writes_well = |(write, &result): (&Write, &Id)| match write.access.is_table() {
            true => is_put(result) && write.effect == Effect::Add,
            false => is_number(&result),
        };
        let has_entries = looped.accesses().all(|access| access.index != Index::Within(0));
        let are_written_well = looped.writes.iter().zip(&looped.body.results).all(writes_well);
        require(has_entries && are_written_well && graph.ids().all(reads_well), || {
            "a table is misused".into()
        })
    }

    fn verify_loop(&self, looped: &Loop) -> Outcome {
        let body = &looped.body;
        require(looped.trips > 0, || "it has no trips".into())?;
        require(body.results.len() == looped.writes.len(), || "its results are not its writes".into())?;
        let mut reads = body.graph.ids().filter_map(|id| body.read_at(id));
        require(reads.all(|read| read < looped.reads.len()), || "it loads what it does not read".into())?;
        if looped.accesses().any(Access::is_table) || body.graph.has_tables() {
            Self::verify_tables(looped)?;
        }
        if let Waves::Listed(starts) = &looped.waves {
            let is_within = starts.first() == Some(&0) && starts[starts.len() - 1] < looped.trips;
            require(is_within, || "its waves are not its trips".into())?;
        }
        let is_stacked = |access: &&Access| matches!(access.index, Index::Stacked(_));
        let has_room = |access: &Access| looped.flags().is_some_and(|flags| flags.index == access.index);
        let can_search = |flags: &Access| {
            looped.waves == Waves::OnePerTrip
                && looped.trips > 1
                && matches!(flags.index, Index::Stacked(1..))
        };
        let is_sound =
            looped.accesses().filter(is_stacked).all(has_room) && looped.flags().is_none_or(can_search);
        require(is_sound, || "a stack is misused".into())?;
        let mut reads = looped.reads.iter().chain(looped.flags());
        reads.try_for_each(|read| self.verify_access(read, looped.trips, false))?;
        looped.writes.iter().try_for_each(|write| self.verify_access(&write.access, looped.trips, true))
    }

    fn verify_access(&self, access: &Access, trips: u32, is_written: bool) -> Outcome {
        let id = access.buffer;
        let buffer = self.buffers.get(id as usize).ok_or_else(|| format!("there is no buffer {id}"))?;
        let is_allowed = match buffer.role {
            Role::Input | Role::Constant(_) | Role::Data(_) => !is_written,
            Role::Output => is_written,
            Role::Work => true,
        };
        require(is_allowed, || {
            format!("buffer {id} must not be {}", if is_written { "written" } else { "read" })
        })?;
        if let Index::Listed(list) = &access.index {
            require(list.offsets().len() == trips as usize, || "a list has another length".into())?;
        }
        let bounds = access.index.bounds(trips);
        let cells = i64::from(access.start) + bounds.start..i64::from(access.start) + bounds.end;
        let is_within = trips == 0 || 0 <= cells.start && cells.end <= buffer.len as i64;
        require(is_within, || format!("cells {cells:?} lie outside buffer {id}, which has {}", buffer.len))
    }

    /// Checks the bounds, and then the invariant cell by cell. That takes as long as an interpreted call. It cannot
    /// tell which cells of a table or a stack a trip reaches.
    pub fn verify(&self) -> Outcome {
        self.verify_bounds()?;
        let mut cells =
            Cells { states: self.buffers.iter().map(|buffer| vec![State::Fresh; buffer.len]).collect() };
        let mut trips_run = vec![0; self.loops.len()];
        for (position, statement) in self.statements.iter().enumerate() {
            let outcome = match statement {
                Statement::Trips(id, trips) => {
                    trips_run[*id as usize] += trips.len();
                    cells.run(self.looped(*id), trips.clone())
                }
                Statement::Kernel(call) => {
                    call.inputs.iter().for_each(|view| cells.read(&view.access(), 0..view.len));
                    cells.write(&call.output.access(), &Effect::Set, 0..call.output.len)
                }
                Statement::Region(region) => {
                    region.views_read().for_each(|view| cells.read(&view.access(), 0..view.len));
                    region.body.verify()?;
                    region.outputs.iter().try_for_each(|&Port { view, adds, .. }| {
                        cells.write(
                            &view.access(),
                            if adds { &Effect::Add } else { &Effect::Set },
                            0..view.len,
                        )
                    })
                }
            };
            outcome.map_err(|fault| format!("statement {position}: {fault}"))?;
        }
        let is_whole = |(looped, count): (&Loop, usize)| looped.trips as usize == count;
        require(self.loops.iter().zip(trips_run).all(is_whole), || "some trips do not run once".into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Fresh,
    Set,
    AddedTo,
    Read,
}

struct Cells {
    states: Vec<Vec<State>>,
}

impl Cells {
    fn run(&mut self, looped: &Loop, trips: std::ops::Range<u32>) -> Outcome {
        let repeats = looped.search.as_ref().is_some_and(|search| !search.is_start);
        for wave in looped.waves_in(trips) {
            let trips = wave.start as usize..wave.end as usize;
            looped.reads.iter().for_each(|read| self.read(read, trips.clone()));
            // A search sets the results that its start has set.
            for Write { access, effect } in
                looped.writes.iter().filter(|it| !repeats || it.effect != Effect::Set)
            {
                self.write(access, effect, trips.clone())?;
            }
        }
        Ok(())
    }

    fn read(&mut self, access: &Access, trips: std::ops::Range<usize>) {
        let states = &mut self.states[access.buffer as usize];
        trips.filter(|_| access.is_static()).for_each(|trip| states[access.at(trip)] = State::Read);
    }

    fn write(&mut self, access: &Access, effect: &Effect, trips: std::ops::Range<usize>) -> Outcome {
        let written = if *effect == Effect::Set { State::Set } else { State::AddedTo };
        for cell in trips.filter(|_| access.is_static()).map(|trip| access.at(trip)) {
            let before = std::mem::replace(&mut self.states[access.buffer as usize][cell], written);
            let is_allowed = before == State::Fresh || before == State::AddedTo && written == State::AddedTo;
            require(is_allowed, || {
                format!("cell {cell} of buffer {} is written when {before:?}", access.buffer)
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::program::parse;

    fn fault(lines: &str) -> String {
        parse(&format!("input b0[4]\nwork b1[4]\noutput b2[4]\n{lines}"))
            .verify()
            .expect_err("it has a fault")
    }

    #[test]
    fn an_access_must_lie_within_its_buffer() {
        assert_eq!(
            fault("loop 0: 4 trips\n %0 = b0[1+1t]\n b2[0+1t] = %0\nrun 0 0..4"),
            "loop 0: cells 1..5 lie outside buffer 0, which has 4"
        );
        assert!(fault("loop 0: 3 trips\n %0 = b0[1+(0,-2,1)]\n b2[0+1t] = %0\nrun 0 0..3").contains("-1..3"));
        assert!(fault("loop 0: 4 trips\n %0 = b0[0+(0,2,1)]\n b2[0+1t] = %0\nrun 0 0..4").contains("length"));
    }

    #[test]
    fn inputs_are_only_read_and_outputs_only_written() {
        assert!(fault("loop 0: 1 trips\n %0 = 1\n b0[0] = %0\nrun 0 0..1").contains("not be written"));
        assert!(fault("loop 0: 1 trips\n %0 = b2[0]\n b1[0] = %0\nrun 0 0..1").contains("not be read"));
    }

    #[test]
    fn a_cell_is_set_once_and_read_afterwards() {
        assert!(fault("loop 0: 2 trips\n %0 = 1\n b1[0] = %0\nrun 0 0..2").contains("when Set"));
        let recurrence = "trips\n %0 = b1[0+1t]\n b1[1+1t] = %0\nrun 0 0..3";
        assert!(fault(&format!("loop 0: 3 {recurrence}")).contains("when Read"));
        let in_turn =
            format!("input b0[1]\nwork b1[4]\nloop 0: 3 {}", recurrence.replace("trips", "trips in turn"));
        assert_eq!(parse(&in_turn).verify(), Ok(()));
    }
}
