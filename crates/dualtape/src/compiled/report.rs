//! How a compiled function runs, in words.

use std::fmt::{self, Write};

use dualtape_ir::plumbing::{Decision, Outline, Refusal, outline};

use super::CompileStats;
use super::cache::Cache;
use super::request::Memory;
use super::source::Source;
use super::tier::Tier;
use super::variant::Variant;
use crate::Float;

/// How a compiled function runs: its loops, the tier of each method, its memory, and the guards that failed.
///
/// It is there to be printed. The wording may change from one release to the next.
#[derive(Clone, Debug)]
pub struct CompileReport {
    operations: usize,
    bodies: Vec<Outline>,
    /// A line for each method that has been called.
    methods: Vec<String>,
    bytes: [usize; 2],
    careful_bodies: usize,
    failed_guards: Vec<Decision>,
    refusals: Vec<Refusal>,
    has_serial_searches: bool,
    stats: CompileStats,
}

impl CompileReport {
    /// `describe` says how one variant runs.
    pub(super) fn new<F: Float, P>(
        source: &Source<'_, F>,
        caches: &[Cache<P>],
        describe: impl Fn(&P) -> String,
    ) -> Self {
        let method = |cache: &Cache<P>| {
            let mut parts: Vec<String> =
                cache.variants.first().map(|variant| describe(variant)).into_iter().collect();
            parts.extend((cache.variants.len() > 1).then(|| format!("{} variants", cache.variants.len())));
            let cause = cache.obstacle.cause();
            parts.extend(
                (cache.taped > 0).then(|| format!("{} calls ran on the tape, as {cause}", cache.taped)),
            );
            parts.extend((cache.repeated > 0).then(|| {
                format!(
                    "{} calls were repeated on the tape, as they met a tie, an infinite slope or a NaN",
                    cache.repeated
                )
            }));
            (!parts.is_empty()).then(|| format!("{}: {}", cache.method, parts.join("; ")))
        };
        Self {
            operations: source.operations,
            bodies: source.program.as_deref().map(|it| outline(it, source.generator)).unwrap_or_default(),
            methods: caches.iter().filter_map(method).collect(),
            bytes: [0; 2],
            careful_bodies: 0,
            failed_guards: source.failed_guards.clone(),
            refusals: source.speculation.refusals.clone(),
            has_serial_searches: source.has_serial_searches,
            stats: source.stats,
        }
    }

    pub(super) fn with_methods(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.methods.extend(lines);
        self
    }

    /// With the calls of another copy of the function, and the methods that only that one has run.
    pub(super) fn merged(mut self, other: Self) -> Self {
        let name = |line: &String| line.split(':').next().map(str::to_owned);
        let known = Vec::from_iter(self.methods.iter().map(name));
        self.stats.calls += other.stats.calls;
        self.stats.guard_failures += other.stats.guard_failures;
        self.with_methods(other.methods.into_iter().filter(|line| !known.contains(&name(line))))
    }

    pub(super) fn of_point<F: Float>(
        source: &Source<'_, F>,
        caches: &[Cache<Variant<F>>],
        memory: &Memory<F>,
    ) -> Self {
        let describe = |variant: &Variant<F>| {
            let tier = Tier::of(source.generator, variant.refusal(), variant.is_oversized());
            match variant {
                Variant::Straight(..) => format!("{} straight-line operations, {tier}", variant.operations()),
                Variant::Loops(looped) => format!("loops, {tier}{}", looped.describe()),
            }
        };
        let mut code = source.program.as_ref().map_or(0, |program| program.bytes());
        let mut careful_bodies = 0;
        for variant in caches.iter().flat_map(|cache| &cache.variants) {
            match &**variant {
                Variant::Straight(executable, _) => code += executable.bytes(),
                Variant::Loops(looped) => {
                    for derived in looped.derivatives() {
                        code += derived.schedule.bytes();
                        careful_bodies += memory.loops.careful_bodies(&derived.schedule);
                    }
                }
            }
        }
        let bytes = [code, memory.loops.bytes() + memory.straight.bytes()];
        Self { bytes, careful_bodies, ..Self::new(source, caches, describe) }
    }
}

impl fmt::Display for CompileReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 8;
        let (calls, failures) = (self.stats.calls, self.stats.guard_failures);
        write!(out, "{} traced operations, {calls} calls, {failures} guard failures", self.operations)?;
        for &Outline { operations, copies, lanes, gathered } in self.bodies.iter().take(LISTED) {
            let mut way = if lanes == 1 { "one at a time".into() } else { format!("in {lanes} lanes") };
            if gathered > 0 {
                write!(way, ", gathering {gathered} operands")?;
            }
            match copies {
                1 => write!(out, "\n{operations} operations outside the loops")?,
                _ => write!(out, "\nloop of {operations} operations, {copies} times, {way}")?,
            }
        }
        if self.bodies.len() > LISTED {
            write!(out, "\nand {} smaller bodies", self.bodies.len() - LISTED)?;
        }
        self.methods.iter().try_for_each(|method| write!(out, "\n{method}"))?;
        if self.careful_bodies > 0 {
            write!(out, "\n{} bodies met an infinity or a NaN, and test each product", self.careful_bodies)?;
        }
        if self.bytes != [0; 2] {
            let [code, work] = self.bytes.map(|bytes| bytes.div_ceil(1000));
            write!(out, "\nmemory: {code} kB of code and tables, {work} kB to work in")?;
        }
        if self.has_serial_searches {
            return out.write_str(
                "\nits branches are traced as they run, since its many short searches wait for each other and hold \
                 further ones, and the tape is quicker at those",
            );
        }
        for Refusal { site, cause } in &self.refusals {
            write!(out, "\nthe branch or loop at {site} is traced as it runs, since {cause}")?;
        }
        for guard in &self.failed_guards {
            write!(out, "\na guard failed at {}", guard.location)?;
            let remedy = match guard.reads_value {
                _ if self.refusals.iter().any(|refusal| refusal.site.line() == guard.location.line()) => {
                    continue;
                }
                true => "keep that value as a number, and if it is an index read from a `flow::Table`",
                false => {
                    "if that branch changes often, write it as an `if` that compares, in a function with `#[dualtape::branching]`, or use `select`"
                }
            };
            write!(out, "; {remedy}")?;
        }
        Ok(())
    }
}
