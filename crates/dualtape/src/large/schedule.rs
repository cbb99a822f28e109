//! The binomial schedule of Griewank and Walther, which reverses a loop with the fewest repeated steps.

/// What to do next to reverse a loop: copy the newest snapshot, advance the copy, and then keep it or
/// reverse one step from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Leg {
    /// Which snapshot to start from. Any newer one can be dropped.
    pub snapshot: usize,
    /// The step that this snapshot stands before.
    pub from: usize,
    /// The step to stop before.
    pub to: usize,
    /// Whether to reverse step `to`. Otherwise the state becomes the next snapshot.
    pub reverse: bool,
}

/// The legs that reverse every step, last to first. Snapshot 0 is the initial state.
pub(super) struct Schedule {
    capacity: usize,
    /// The step that each live snapshot stands before.
    positions: Vec<usize>,
    /// Steps from here on are reversed.
    end: usize,
}

impl Schedule {
    pub fn new(steps: usize, snapshots: usize) -> Self {
        Self { capacity: snapshots, positions: if steps == 0 { Vec::new() } else { vec![0] }, end: steps }
    }
}

impl Iterator for Schedule {
    type Item = Leg;

    fn next(&mut self) -> Option<Leg> {
        let (snapshot, from) = (self.positions.len().checked_sub(1)?, *self.positions.last()?);
        let to = from + advance(self.end - from, self.capacity - snapshot);
        let reverse = to + 1 == self.end;
        if reverse {
            self.end = to;
            self.positions.pop_if(|position| *position == to);
        } else {
            self.positions.push(to);
        }
        Some(Leg { snapshot, from, to, reverse })
    }
}

/// How far to go before the next snapshot, with `snapshots` of them for `steps`, the one at the start included.
///
/// With `s` snapshots and each step run at most `r` times, `reach(s, r) = C(s + r, r)` steps can be reversed.
/// For the least `r` that suffices, the steps passed over must fit `reach(s, r - 1)`, and the rest must not
/// be fewer than `reach(s - 1, r - 1)`.
fn advance(steps: usize, snapshots: usize) -> usize {
    if snapshots == 1 || steps <= 2 {
        return steps - 1;
    }
    let (steps, s) = (steps as u128, snapshots.min(steps) as u128);
    let (mut r, mut reach_before) = (1, 1);
    while reach_before * (s + r) / r < steps {
        reach_before = reach_before * (s + r) / r;
        r += 1;
    }
    let with_one_fewer = reach_before * s / (s + r - 1);
    reach_before.min(steps - with_one_fewer) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows the schedule, checks that each leg is possible, and counts the steps advanced.
    fn steps_advanced(steps: usize, snapshots: usize) -> usize {
        let (mut held, mut reversed, mut advanced) = (vec![0], Vec::new(), 0);
        for leg in Schedule::new(steps, snapshots) {
            held.truncate(leg.snapshot + 1);
            assert_eq!(held[leg.snapshot], leg.from);
            advanced += leg.to - leg.from;
            if leg.reverse {
                reversed.push(leg.to)
            } else {
                held.push(leg.to)
            }
            assert!(held.len() <= snapshots);
        }
        assert!(reversed.into_iter().eq((0..steps).rev()));
        advanced
    }

    #[test]
    fn no_placement_of_snapshots_repeats_fewer_steps() {
        let mut fewest: Vec<usize> =
            (0..120_usize).map(|steps| steps * steps.saturating_sub(1) / 2).collect();
        for snapshots in 1..9 {
            for (steps, &want) in fewest.iter().enumerate() {
                assert_eq!(steps_advanced(steps, snapshots), want, "{steps} steps, {snapshots} snapshots");
            }
            let with_one_fewer = fewest.clone();
            for steps in 2..fewest.len() {
                let costs = (1..steps).map(|first| first + with_one_fewer[steps - first] + fewest[first]);
                fewest[steps] = costs.min().unwrap();
            }
        }
        assert_eq!(steps_advanced(1000, usize::MAX), 999);
    }
}
