//! Drops the writes that nothing reads, and with them operations, reads, loops and buffers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::Id;
use crate::program::{
    Body, BufferId, Effect, Loop, LoopId, PerBody, Program, Region, Role, Statement, Stop, Trimmed, Write,
};

struct Pruner {
    is_live: Vec<bool>,
    /// The trimmed body and its reads, by which writes are live.
    bodies: PerBody<Vec<bool>, (Arc<Body>, Vec<usize>)>,
    /// What is left of the region at an address, by which outputs are live.
    regions: FxHashMap<(usize, Vec<bool>), Option<Region>>,
}

/// The region with only the ports that its live outputs and its checks need. `None` if it does nothing.
fn pruned_region(region: &Region, mut live_outputs: Vec<bool>, is_counted: bool) -> Option<Region> {
    let positions = |marks: &[bool]| Vec::from_iter((0..marks.len()).filter(|&at| marks[at]));
    loop {
        let mut body = prune(&Program::clone(&region.body).with_outputs(&positions(&live_outputs)));
        if body.statements.is_empty() && !live_outputs.contains(&true) && !is_counted {
            return None;
        }
        let mut is_read = vec![false; body.buffers.len()];
        for statement in body.distinct_statements() {
            body.buffers_read(statement).for_each(|buffer| is_read[buffer as usize] = true);
        }
        let mut live_inputs = Vec::from_iter(body.inputs.iter().map(|&input| is_read[input as usize]));
        if let Stop::WhenClear(_) = region.stop {
            live_inputs[0] = true;
        }
        let mut has_grown = false;
        for (input, output) in region.carries() {
            has_grown |= live_inputs[input] && !live_outputs[output];
            live_inputs[input] |= live_outputs[output];
            live_outputs[output] = live_inputs[input];
        }
        if has_grown {
            continue;
        }
        for (&input, _) in body.inputs.iter().zip(&live_inputs).filter(|(_, is_live)| !**is_live) {
            body.buffers[input as usize].role = Role::Work;
        }
        body.inputs = positions(&live_inputs).into_iter().map(|at| body.inputs[at]).collect();
        let inputs = positions(&live_inputs).into_iter().map(|at| region.inputs[at]).collect();
        let outputs = positions(&live_outputs).into_iter().map(|at| region.outputs[at]).collect();
        return Some(Region { body: Arc::new(body), inputs, outputs, ..*region });
    }
}

impl Pruner {
    fn live_writes(&self, looped: &Loop) -> Vec<bool> {
        let is_live = |(write, &result): (&Write, &Id)| {
            let adds_zero =
                write.effect == Effect::Add && looped.body.graph.op(result).constant() == Some(0.0);
            self.is_live[write.access.buffer as usize] && !adds_zero
        };
        looped.writes.iter().zip(&looped.body.results).map(is_live).collect()
    }

    fn trimmed(&mut self, looped: &Loop) -> &(Arc<Body>, Vec<usize>) {
        self.bodies.get(&looped.body, self.live_writes(looped), |live_writes| {
            let results = looped.body.results.iter().zip(live_writes).filter(|(_, is_live)| **is_live);
            let results = Vec::from_iter(results.map(|(&result, _)| result));
            let Trimmed { body, reads } = looped.body.trimmed(&results, looped.body.checks());
            (Arc::new(body), reads)
        })
    }

    fn region(&mut self, region: &Region) -> Option<&Region> {
        let live = Vec::from_iter(region.views_written().map(|view| self.is_live[view.buffer as usize]));
        let entry = self.regions.entry((std::ptr::from_ref(region).addr(), live));
        let pruned = entry.or_insert_with_key(|(_, live)| {
            let (outputs, count) = live.split_at(region.outputs.len());
            pruned_region(region, outputs.to_vec(), count == [true])
        });
        pruned.as_ref()
    }

    /// The buffers that a statement needs for its live writes and its checks.
    fn needs(&mut self, program: &Program, statement: &Statement) -> Vec<BufferId> {
        match statement {
            Statement::Trips(id, _) => {
                let looped = program.looped(*id);
                let (body, reads) = self.trimmed(looped);
                let flags = looped.flags().filter(|_| !body.graph.ops.is_empty());
                reads.iter().map(|&read| &looped.reads[read]).chain(flags).map(|read| read.buffer).collect()
            }
            Statement::Kernel(call) if call.may_fail || self.is_live[call.output.buffer as usize] => {
                program.buffers_read(statement).chain([call.output.buffer]).collect()
            }
            Statement::Kernel(_) => Vec::new(),
            Statement::Region(region) => {
                let views =
                    self.region(region).into_iter().flat_map(|it| it.views_read().chain(it.views_written()));
                views.map(|view| view.buffer).collect()
            }
        }
    }

    fn looped(&mut self, looped: &Loop) -> Option<Loop> {
        let writes = looped.writes.iter().zip(self.live_writes(looped)).filter(|(_, is_live)| *is_live);
        let writes = Vec::from_iter(writes.map(|(write, _)| write.clone()));
        let (body, reads) = self.trimmed(looped);
        let reads = reads.iter().map(|&read| looped.reads[read].clone()).collect();
        (!body.graph.ops.is_empty()).then(|| looped.with(body.clone(), reads, writes))
    }
}

pub fn prune(program: &Program) -> Program {
    let is_live = program.buffers.iter().map(|buffer| matches!(buffer.role, Role::Input | Role::Output));
    let mut pruner =
        Pruner { is_live: is_live.collect(), bodies: PerBody::default(), regions: FxHashMap::default() };
    let statements = program.distinct_statements();
    // Only loops that take turns need more than one round.
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for statement in statements.iter().rev() {
            for buffer in pruner.needs(program, statement) {
                has_grown |= !std::mem::replace(&mut pruner.is_live[buffer as usize], true);
            }
        }
    }
    let mut pruned = Program { loops: Vec::new(), statements: Vec::new(), ..program.clone() };
    let mut names: Vec<Option<LoopId>> = vec![None; program.loops.len()];
    for statement in statements {
        if let &Statement::Trips(id, _) = statement {
            names[id as usize] = pruner.looped(program.looped(id)).map(|looped| pruned.add_loop(looped));
        }
    }
    pruned.statements.extend(program.statements.iter().filter_map(|statement| match statement {
        Statement::Trips(id, trips) => Some(Statement::Trips(names[*id as usize]?, trips.clone())),
        Statement::Kernel(call) => pruner.is_live[call.output.buffer as usize].then(|| statement.clone()),
        Statement::Region(region) => pruner.region(region).map(|it| Statement::Region(Box::new(it.clone()))),
    }));
    drop_buffers(&mut pruned, &pruner.is_live);
    pruned
}

fn drop_buffers(program: &mut Program, is_live: &[bool]) {
    let mut names = vec![BufferId::MAX; is_live.len()];
    (0..is_live.len()).filter(|&id| is_live[id]).zip(0..).for_each(|(id, name)| names[id] = name);
    let mut is_live = is_live.iter();
    program.buffers.retain(|_| is_live.next() == Some(&true));
    program.inputs.iter_mut().chain(&mut program.outputs).for_each(|id| *id = names[*id as usize]);
    program.relocate(|buffer| (names[buffer as usize], 0));
}

#[cfg(test)]
mod tests {
    use crate::program::parse;

    #[test]
    fn what_only_a_dropped_output_needs_goes_and_a_guard_stays() {
        let program = parse(
            "input b0[2]
             work b1[2]
             output b2[2]
             output b3[2]
             loop 0: 2 trips
               %0 = b0[0+1t]
               %1 = Exp %0 !
               b1[0+1t] = %1
             loop 1: 2 trips
               %0 = b1[0+1t]
               %1 = b0[0+1t]
               %2 = Mul %0 %1 !
               %3 = Sin %1
               %4 = Guard %1 %3 Less false
               b2[0+1t] = %2
               b3[0+1t] = %1
             run 0 0..2
             run 1 0..2",
        );
        let pruned = parse(
            "input b0[2]
             output b1[2]
             loop 0: 2 trips
               %0 = b0[0+1t]
               %1 = Sin %0
               %2 = Guard %0 %1 Less false
               b1[0+1t] = %0
             run 0 0..2",
        );
        assert_eq!(super::prune(&program.with_outputs(&[1])).to_string(), pruned.to_string());
    }
}
