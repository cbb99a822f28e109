//! A call as a derivative of the closure's program, and the choice among the ways to a matrix.

use std::sync::Arc;

use dualtape_ir::native::Generator;
use dualtape_ir::plumbing::{Derived, Frame, Order, Pass, Pattern, Tuning, Verdict};
use dualtape_ir::program::Program;
use dualtape_sparse::{Coloring, Colors};

use super::mode::Mode;
use super::request::{Memory, Request};
use super::seeds::{Colored, Seeds, zeros};
use crate::{Error, Float, SparsityPattern};

/// How a derivative becomes the call's result.
enum Way {
    /// It is that result.
    Direct,
    /// It is some rows or columns of a dense matrix.
    Seeded(Seeds),
    /// It is sums of rows or columns of a sparse matrix.
    Colored(Seeds, Colored),
    /// It is the entries of the pattern.
    Assembled,
}

struct Part {
    derived: Derived,
    way: Way,
}

pub(super) struct Looped {
    pub(super) function: Arc<Program>,
    /// There are two if a matrix is coloured in both directions.
    parts: Vec<Part>,
    pattern: Option<Arc<SparsityPattern>>,
    /// About the cycles that straight-line code would take.
    straight_cycles: usize,
}

/// Those of a Hessian-vector product, which leave the value and the gradient before it if `mode` returns them.
fn curved(mode: Mode) -> Vec<Pass> {
    vec![
        Pass::Vjp,
        Pass::Jvp,
        Pass::Keep(if mode == Mode::SparseWeightedHessian { vec![3] } else { vec![0, 1, 3] }),
    ]
}

impl Part {
    /// About the cycles that it adds to a call.
    fn cycles(&self) -> usize {
        /// What it takes to get to the first step.
        const CALL: usize = 400;
        let once = CALL + self.derived.schedule.cycles();
        match self.way {
            Way::Seeded(seeds) | Way::Colored(seeds, _) => {
                seeds.passes() * once + seeds.count * seeds.product
            }
            Way::Direct | Way::Assembled => once,
        }
    }

    fn describe(&self) -> String {
        match self.way {
            Way::Direct | Way::Seeded(Seeds { count: 1, .. }) => String::new(),
            Way::Seeded(Seeds { count, width: 1, .. }) => format!("; one pass for each of {count} seeds"),
            Way::Seeded(seeds) => format!("; {} seeds side by side", seeds.width.min(seeds.count)),
            Way::Colored(seeds, _) => format!("; {} colours", seeds.count),
            Way::Assembled => format!("; assembled with {} products", self.derived.products),
        }
    }
}

impl Looped {
    /// `None` if the program cannot give this kind of call, or if a sparse matrix needs [colours](Self::colored).
    pub(super) fn new(function: &Arc<Program>, mode: Mode, generator: Generator) -> Option<Self> {
        let chooser = Chooser { function, generator };
        let [inputs, outputs] = chooser.lens();
        match mode {
            Mode::Value => chooser.direct(Vec::new()),
            Mode::Gradient | Mode::Vjp => chooser.direct(vec![Pass::Vjp]),
            Mode::GradientOnly => chooser.direct(vec![Pass::Vjp, Pass::Keep(vec![1])]),
            Mode::Jvp => chooser.direct(vec![Pass::Jvp]),
            Mode::Hvp => chooser.direct(curved(mode)),
            Mode::Jacobian | Mode::Hessian if inputs.min(outputs) == 0 => None,
            Mode::Jacobian if outputs < inputs => {
                chooser.dense(vec![Pass::Vjp], Seeds::onehots(outputs, inputs, true), Order::First)
            }
            Mode::Jacobian => {
                chooser.dense(vec![Pass::Jvp], Seeds::onehots(inputs, outputs, false), Order::First)
            }
            Mode::Hessian => chooser.dense(curved(mode), Seeds::onehots(inputs, inputs, true), Order::Second),
            Mode::SparseJacobian => chooser.assembled(vec![Pass::Assemble(Order::First)]),
            Mode::SparseHessian => chooser.assembled(vec![Pass::Assemble(Order::Second)]),
            Mode::SparseWeightedHessian => {
                chooser.assembled(vec![Pass::Assemble(Order::Second), Pass::Keep(vec![2])])
            }
            Mode::SummedValue | Mode::SummedGradient | Mode::SummedJacobian => {
                unreachable!("only a batch sums")
            }
        }
    }

    /// A sparse matrix of a known pattern, by seeds. It serves where assembly would take too many products.
    pub(super) fn colored(
        function: &Arc<Program>,
        mode: Mode,
        pattern: &SparsityPattern,
        generator: Generator,
    ) -> Option<Self> {
        let chooser = Chooser { function, generator };
        let [inputs, outputs] = chooser.lens();
        let coloring =
            if mode.is_second_order() { Coloring::hessian(pattern) } else { Coloring::jacobian(pattern) }
                .ok()?;
        let directions = [
            (
                if mode.is_second_order() { curved(mode) } else { vec![Pass::Jvp] },
                Seeds::onehots(inputs, pattern.nrows(), false),
            ),
            (vec![Pass::Vjp], Seeds::onehots(outputs, inputs, true)),
        ];
        let mut parts = Vec::new();
        let mut straight_cycles = 0;
        for (passes, onehots) in directions {
            let (colored, count @ 1..) = Colored::new(&coloring, onehots.give_rows) else { continue };
            let (part, cycles) = chooser.seeded(passes, Seeds { count, ..onehots })?;
            let Way::Seeded(seeds) = part.way else { unreachable!("it was made of seeds") };
            parts.push(Part { way: Way::Colored(seeds, colored), ..part });
            straight_cycles += cycles;
        }
        let pattern = Some(Arc::new(pattern.clone()));
        (!parts.is_empty()).then(|| Self { function: function.clone(), parts, pattern, straight_cycles })
    }

    pub(super) fn derivatives(&self) -> impl Iterator<Item = &Derived> {
        self.parts.iter().map(|part| &part.derived)
    }

    /// About the cycles of a call.
    fn cycles(&self) -> usize {
        self.parts.iter().map(Part::cycles).sum()
    }

    /// Whether straight-line code would probably be quicker.
    pub(super) fn loses_to_straight_code(&self) -> bool {
        let Tuning { short_straight_cycles, most_straight_cycles, .. } = Tuning::current();
        // Without tables and branches, the processor overlaps more of the same operations.
        let straight = self.straight_cycles * 3 / 5;
        let margin = if self.straight_cycles > short_straight_cycles { 3 } else { 1 };
        self.straight_cycles <= most_straight_cycles && margin * straight < self.cycles()
    }

    /// How it gets a matrix, in words.
    pub(super) fn describe(&self) -> String {
        self.parts.iter().map(Part::describe).collect()
    }

    /// The buffers have the lengths that the mode asks for.
    pub(super) fn answer<F: Float>(
        &self,
        mode: Mode,
        request: &mut Request<'_, '_, F>,
        memory: &mut Memory<F>,
    ) -> Result<Verdict, Error> {
        let Frame { inputs: [x, _, parameters, seed], outputs: [value, first, second] } = request.frame;
        let (gradient, dense) =
            if mode.is_second_order() { (&mut **first, second) } else { (&mut [][..], first) };
        let colors = if mode.is_second_order() { Colors::OfHessian } else { Colors::OfJacobian };
        let is_dense = request.matrix.is_none();
        let result = request
            .matrix
            .as_mut()
            .zip(self.pattern.as_ref())
            .map_or(&mut **dense, |(it, pattern)| it.refill(pattern, colors));
        let one = [F::one()];
        let weights: &[F] = if mode == Mode::SparseWeightedHessian { seed } else { &one };
        let Memory { loops, spare, .. } = memory;
        let mut worst = Verdict::Answered;
        for Part { derived, way } in self.parts.iter() {
            // The seed comes after the weights, if there are any, and the highest derivative is the last output.
            let [taken, given] = derived.schedule.arity();
            let mut run = |seed: &[F], highest: &mut [F]| {
                let is_weighted =
                    mode.is_second_order() || matches!(mode, Mode::Gradient | Mode::GradientOnly);
                let inputs = [*x, parameters, if is_weighted { weights } else { seed }, seed];
                match given {
                    1 if mode == Mode::Value => derived.run(&inputs[..taken], &mut [value], loops),
                    1 => derived.run(&inputs[..taken], &mut [highest], loops),
                    2 => derived.run(&inputs[..taken], &mut [value, highest], loops),
                    _ => derived.run(&inputs[..taken], &mut [value, gradient, highest], loops),
                }
            };
            worst = worst.max(match (way, &self.pattern) {
                (Way::Seeded(seeds), _) => seeds.fill_dense(result, spare, &mut run)?,
                (Way::Colored(seeds, colored), _) => seeds.fill_sparse(colored, result, spare, &mut run)?,
                (Way::Assembled, Some(pattern)) if is_dense => {
                    let entries = zeros(spare, pattern.nnz())?;
                    let verdict = run(&[], entries)?;
                    result.fill(F::zero());
                    pattern
                        .entries()
                        .zip(entries)
                        .for_each(|((row, col), entry)| result[row * x.len() + col] = *entry);
                    verdict
                }
                (Way::Direct | Way::Assembled, _) => run(seed, result)?,
            });
        }
        Ok(worst)
    }
}

struct Chooser<'a> {
    function: &'a Arc<Program>,
    generator: Generator,
}

impl Chooser<'_> {
    /// Those of the function's point and value.
    fn lens(&self) -> [usize; 2] {
        [self.function.inputs[0], self.function.outputs[0]].map(|buffer| self.function.buffer(buffer).len)
    }

    fn part(&self, passes: Vec<Pass>, way: Way) -> Option<Part> {
        Some(Part { derived: Derived::new(self.function, passes, self.generator)?, way })
    }

    fn only(&self, part: Part) -> Looped {
        let straight_cycles = part.derived.scalar_cycles;
        Looped { function: self.function.clone(), parts: vec![part], pattern: None, straight_cycles }
    }

    fn direct(&self, passes: Vec<Pass>) -> Option<Looped> {
        Some(self.only(self.part(passes, Way::Direct)?))
    }

    fn assembled(&self, passes: Vec<Pass>) -> Option<Looped> {
        let mut part = self.part(passes, Way::Assembled)?;
        let Pattern { offsets, columns } = part.derived.pattern.take()?;
        let pattern = Some(Arc::new(SparsityPattern::from_parts(self.lens()[0], offsets, columns)));
        Some(Looped { pattern, ..self.only(part) })
    }

    /// The cheaper of one seed at a time and many side by side, and the cycles of the same in straight-line code.
    /// `passes` give the product with one seed.
    fn seeded(&self, passes: Vec<Pass>, seeds: Seeds) -> Option<(Part, usize)> {
        let one_by_one = self.part(passes.clone(), Way::Seeded(seeds))?;
        // There the seeds share the function's own work, and their zeros fold about half of the rest away.
        let first = one_by_one.derived.scalar_cycles;
        let straight_cycles =
            first + (seeds.count - 1) * first.saturating_sub(self.function.scalar_cycles()) / 2;
        let trips = self.function.loops.iter().map(|looped| looped.trips as usize).sum();
        let stacked = seeds
            .stacked(trips)
            .and_then(|it| self.part([passes, vec![Pass::Stack(it.width)]].concat(), Way::Seeded(it)));
        Some((stacked.filter(|it| it.cycles() < one_by_one.cycles()).unwrap_or(one_by_one), straight_cycles))
    }

    /// The cheapest way to a dense matrix.
    fn dense(&self, passes: Vec<Pass>, seeds: Seeds, order: Order) -> Option<Looped> {
        let (part, straight_cycles) = self.seeded(passes, seeds)?;
        let seeded = Looped { straight_cycles, ..self.only(part) };
        let assembled =
            (seeds.count > Tuning::current().few_seeds).then(|| self.assembled(vec![Pass::Assemble(order)]));
        let Some(assembled) = assembled.flatten() else { return Some(seeded) };
        // Straight-line code skips the zeros that assembly does.
        let straight_cycles = straight_cycles.min(assembled.straight_cycles);
        let fill = seeds.count * seeds.product / 4;
        let cheaper = if seeded.cycles() < assembled.cycles() + fill { seeded } else { assembled };
        Some(Looped { straight_cycles, ..cheaper })
    }
}
