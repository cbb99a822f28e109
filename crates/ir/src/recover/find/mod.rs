//! Finds the loops in a trace.
//!
//! Long [`sums`] lose their order, so that their terms are independent. The rest is cut into [`pieces`] of
//! consecutive operations, and where a run of pieces [`repeats`], each period becomes one. Pieces of one shape
//! share a [template](templates), and those that need nothing of each other form [`groups`].

mod groups;
mod pieces;
mod repeats;
mod sums;
mod templates;

use dualtape_core::kernels::has_vector_form;
use dualtape_core::table::Function;

pub(crate) use self::groups::{CALL, Groups, Kind, SUMS};
pub(crate) use self::sums::Sum;
pub(crate) use self::templates::{OUTSIDE, Template};
use crate::graph::Id;
use crate::trace::{CONSTANT, Callee, Code, Instruction, Listing, TracedCall};

/// The most operations in a body. Its code then stays in the second-level cache.
const LARGEST_BODY: usize = 6000;
/// The most operations in all bodies together, whose derivatives take about a second to compile.
const MOST_CODE: usize = 100_000;

/// Passing from one loop to another takes about as long as so many operations in lanes.
const OPERATIONS_PER_TURN: usize = 200;

/// The last use of a value that must outlive every piece.
const FOREVER: Id = Id::MAX;

/// A trace, and how its values are used.
struct Flow<'a> {
    instructions: &'a [Instruction],
    calls: &'a [TracedCall],
    /// The first instruction that is no input.
    first: usize,
    /// Zero for a value that nothing uses.
    last_uses: Vec<Id>,
    /// Whether a piece must begin at each instruction, because it follows a call or is the first to read a long sum.
    barriers: Vec<bool>,
    /// The values that end a piece, although only the next one uses them. It is empty unless the trace is
    /// being cut again, to keep all that it can out of a recurrence.
    stands_alone: Vec<bool>,
}

/// A way to cut a trace.
struct Cut {
    /// The start of each piece, and then the end of the last.
    starts: Vec<Id>,
    /// The template of each piece.
    kinds: Vec<u32>,
    templates: Vec<Template>,
    groups: Groups,
}

impl Cut {
    fn new(
        flow: &Flow,
        starts: Vec<Id>,
        (kinds, templates): (Vec<u32>, Vec<Template>),
        sums: &[Sum],
    ) -> Self {
        let groups = groups::gather(flow, &starts, &kinds, &templates, sums);
        Self { starts, kinds, templates, groups }
    }

    /// `None` unless the templates are few enough.
    fn of(flow: &Flow, sums: &[Sum], are_few: impl Fn(&[Template]) -> bool) -> Option<Self> {
        // Inner loops of ragged length make a shape for each length, unless the pieces are small.
        [LARGEST_BODY, 32].into_iter().find_map(|largest| {
            let (starts, kinds, templates) = arrange(flow, largest);
            are_few(&templates).then_some(())?;
            let mut cut = Self::new(flow, starts, (kinds, templates), sums);
            if let Some(starts) =
                pieces::join_loose(flow, &cut.starts, &cut.kinds, &cut.templates, &cut.groups)
            {
                let shapes = templates::classify(flow, &starts);
                cut = Self::new(flow, starts, shapes, sums);
            }
            are_few(&cut.templates).then_some(cut)
        })
    }

    /// Each copy is one piece, as far as its calls and long sums allow. `None` if they are empty.
    fn of_copies(flow: &Flow, copies: usize, sums: &[Sum]) -> Option<Self> {
        let end = flow.instructions.len();
        let len = Some((end - flow.first) / copies).filter(|&len| len > 0)?;
        let begins_piece = |&id: &usize| (id - flow.first).is_multiple_of(len) || flow.barriers[id];
        let starts = Vec::from_iter((flow.first..end).filter(begins_piece).chain([end]).map(|id| id as Id));
        let shapes = templates::classify(flow, &starts);
        Some(Self::new(flow, starts, shapes, sums))
    }

    /// How often a call would pass from one loop to another.
    fn turns(&self) -> usize {
        self.groups.templates.chunk_by(|a, b| a == b).count()
    }
}

pub(crate) struct Found {
    pub(crate) templates: Vec<Template>,
    pub(crate) sums: Vec<Sum>,
    pub(crate) groups: Groups,
    /// A number for each instruction, whose memory is of no more use here.
    pub(crate) spare: Vec<Id>,
}

/// The operands of an instruction that are not constants.
#[inline(always)]
fn variables(instruction: &Instruction) -> impl Iterator<Item = usize> {
    instruction.operands.into_iter().filter(|&operand| operand < CONSTANT).map(|operand| operand as usize)
}

/// `None` if too little repeats. The additions of sums of at least `fewest_terms` become [`Code::Term`]s.
/// If it `is_needed`, nothing else can stand for the trace, and so little need repeat.
pub(crate) fn find(trace: &mut Listing, fewest_terms: u8, is_needed: bool) -> Option<Found> {
    let first = trace.move_results_forward()?;
    let (mut last_uses, mut uses) = (vec![0; trace.instructions.len()], vec![0_u8; trace.instructions.len()]);
    for (id, instruction) in (0..).zip(&trace.instructions) {
        for operand in variables(instruction) {
            (last_uses[operand], uses[operand]) = (id, uses[operand].saturating_add(1));
        }
    }
    let operands = trace.calls.iter().flat_map(|call| &call.operands);
    for &output in trace.outputs.iter().flatten().chain(operands).filter(|&&output| output < CONSTANT) {
        (last_uses[output as usize], uses[output as usize]) = (FOREVER, u8::MAX);
    }
    let (sums, mut barriers) = sums::extract(&mut trace.instructions, uses, &mut last_uses, fewest_terms);
    // A table of constants is there from the start.
    for call in trace.calls.iter().filter(|call| !matches!(call.callee, Callee::Constants(_))) {
        barriers.get_mut(call.position as usize).into_iter().for_each(|barrier| *barrier = true);
    }
    let mut flow = Flow {
        instructions: &trace.instructions,
        calls: &trace.calls,
        first,
        last_uses,
        barriers,
        stands_alone: Vec::new(),
    };
    let is_enough = |templates: &[Template]| {
        let repeating =
            (trace.instructions.len() - first) / 3 + if trace.calls.is_empty() { 0 } else { LARGEST_BODY };
        let allowed = if is_needed { MOST_CODE } else { repeating };
        templates.iter().map(|template| template.len()).sum::<usize>() <= MOST_CODE.min(allowed)
    };
    let known = trace.copies.and_then(|copies| Cut::of_copies(&flow, copies, &sums));
    let is_known = known.is_some();
    let mut cut = known.or_else(|| Cut::of(&flow, &sums, is_enough))?;
    if !is_known && cut.turns() * OPERATIONS_PER_TURN > flow.instructions.len() {
        flow.stands_alone = pieces::side_work(&flow);
        let other = Cut::of(&flow, &sums, is_enough);
        cut = other.filter(|other| 2 * other.turns() < cut.turns()).unwrap_or(cut);
    }
    let Cut { starts, kinds, mut templates, groups } = cut;
    templates::annotate(&flow, &starts, &kinds, &sums, &mut templates);
    let spare = flow.last_uses;
    let is_fast_in_vectors = |code: Code| match code {
        Code::Unary(function) => has_vector_form(Function::Unary(trace.functions[usize::from(function)])),
        Code::Binary(function) => has_vector_form(Function::Binary(function)),
        _ => false,
    };
    templates.iter_mut().for_each(|template| template.restrict_strictness(is_fast_in_vectors));
    Some(Found { templates, sums, groups, spare })
}

/// The start of each piece and then the end of the last, the template of each, and the templates.
fn arrange(flow: &Flow, largest: usize) -> (Vec<Id>, Vec<u32>, Vec<Template>) {
    /// Each round joins one more level of nested loops.
    const ROUNDS: usize = 4;
    let mut starts = pieces::cones(flow, largest);
    let mut wide = vec![false; starts.len()];
    for round in 0.. {
        let (kinds, templates) = templates::classify(flow, &starts);
        match (round < ROUNDS).then(|| repeats::join(flow, &starts, &kinds, &mut wide)).flatten() {
            Some(joined) => starts = joined,
            None => return (starts, kinds, templates),
        }
    }
    unreachable!("the last round joins nothing")
}
