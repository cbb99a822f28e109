//! Random functions as source, each with the attribute `branching` and without it.

use std::fmt::Write;

use fastrand::Rng;
use proc_macro::TokenStream;

/// Expands to the functions, and to `const PAIRS: &[Pair]`. `DUALTAPE_FUNCTIONS` has their seeds, such as `0..2000`.
#[proc_macro]
pub fn random_functions(_: TokenStream) -> TokenStream {
    let seeds = std::env::var("DUALTAPE_FUNCTIONS").unwrap_or_else(|_| "0..100".into());
    let (first, end) = seeds.split_once("..").expect("a range");
    let mut source = String::new();
    let mut pairs = String::new();
    for seed in first.parse::<u64>().expect("a seed")..end.parse().expect("a seed") {
        let mut writer =
            Writer { rng: Rng::with_seed(seed), loops: Vec::new(), has_effects: seed % 2 == 1, names: 0 };
        let body = writer.function();
        for (attribute, name) in [("#[dualtape::branching]", "converted"), ("", "plain")] {
            let body = body.replace("ITSELF", &format!("{name}_{seed}"));
            _ = writeln!(
                source,
                "{attribute} fn {name}_{seed}<S: Scalar>(x: &[S], outside: &AtomicUsize) -> S {{ {body} }}"
            );
        }
        let has_effects = writer.has_effects;
        _ = writeln!(
            pairs,
            "Pair {{ seed: {seed}, has_effects: {has_effects}, converted: converted_{seed}, plain: plain_{seed} }},"
        );
    }
    // In a file each `if` has a line of its own, by which a trace tells them apart.
    let path = format!(
        "{}/functions_{first}_{end}.rs",
        std::env::var("CARGO_TARGET_TMPDIR").expect("it is for a test")
    );
    let source = format!("{source} const PAIRS: &[Pair] = &[{pairs}];");
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&source) {
        std::fs::write(&path, source).expect("the folder is the test's own");
    }
    format!("include!({path:?});").parse().expect("it is Rust")
}

struct Writer {
    rng: Rng,
    /// The labels of the loops around, and whether each has an index of that name.
    loops: Vec<(String, bool)>,
    /// Whether arms may do more than compute.
    has_effects: bool,
    names: usize,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn literal(&mut self) -> String {
        format!("{:.3}", self.rng.f64() * 1.5)
    }

    fn index(&mut self) -> String {
        match self.loops.iter().rfind(|(_, has_index)| *has_index) {
            Some((name, _)) if self.rng.bool() => format!("{name} % 3"),
            _ => self.rng.usize(..3).to_string(),
        }
    }

    fn place(&mut self) -> String {
        match self.rng.usize(..6) {
            0 => format!("v[{}]", self.index()),
            1 => format!("pair.{}", self.rng.usize(..2)),
            _ => self.pick(&["a", "b", "c"]).to_owned(),
        }
    }

    fn flag(&mut self) -> String {
        if self.rng.bool() {
            format!("marks[{}]", self.index())
        } else {
            self.pick(&["flag", "odd"]).to_owned()
        }
    }

    fn number(&mut self, depth: usize) -> String {
        let Some(inner) = depth.checked_sub(1) else {
            return if self.rng.usize(..3) == 0 { format!("x[{}]", self.index()) } else { self.place() };
        };
        match self.rng.usize(..9) {
            0 => format!("({} + {})", self.number(inner), self.number(inner)),
            1 => format!("({} - {})", self.number(inner), self.literal()),
            2 => format!("bounded({} * {})", self.number(inner), self.number(inner)),
            3 => format!(
                "(if {} {{ {} }} else {{ {} }})",
                self.condition(inner),
                self.number(inner),
                self.number(inner)
            ),
            // The margin bounds the slope: a loop can converge on the root's zero, where rounding decides it.
            4 => format!(
                "({{ let t = {} + 0.0123; if t > 0.0 {{ (t + 0.001).sqrt() }} else {{ -t }} }})",
                self.number(inner)
            ),
            5 => format!("limited({}, {})", self.number(inner), self.number(inner)),
            6 => format!("({} * {})", self.literal(), self.number(inner)),
            _ => self.number(0),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        let relation = self.pick(&["<", ">", "<=", ">="]);
        match self.rng.usize(..if depth == 0 { 5 } else { 9 }) {
            0 => self.flag(),
            1 => format!("{} {relation} {} + {}", self.number(inner), self.number(inner), self.literal()),
            2 => format!("{} {relation} {}", self.literal(), self.number(inner)),
            3 | 4 => format!("{} {relation} {}", self.number(inner), self.literal()),
            5 => format!("({} && {})", self.condition(inner), self.condition(inner)),
            6 => format!("({} || {})", self.condition(inner), self.condition(inner)),
            7 => format!("!({})", self.condition(inner)),
            _ => format!("({} == 1 && {})", self.index(), self.condition(inner)),
        }
    }

    fn effect(&mut self) -> String {
        match self.rng.usize(..9) {
            0 => format!("kept.push({});", self.number(1)),
            1 => "whole += 2;".to_owned(),
            2 => "cell.set(cell.get() + 1);".to_owned(),
            3 => "outside.fetch_add(1, Relaxed);".to_owned(),
            4 => format!("if {} {{ panic!(\"it is meant\"); }}", self.condition(1)),
            5 => "c += kept[0];".to_owned(),
            6 => "if x[0] > 0.25 { b += ITSELF(&[x[0] * 0.3, x[2], x[1]], outside); }".to_owned(),
            7 => format!("double(&mut {});", self.place()),
            _ => format!("assert!({} < 1.2);", self.number(0)),
        }
    }

    fn jump(&mut self) -> String {
        let Some((label, _)) = self.rng.choice(&self.loops).cloned().filter(|_| self.rng.usize(..6) > 0)
        else {
            return format!("return {};", self.number(1));
        };
        let word = self.pick(&["break", "continue"]);
        if self.rng.usize(..3) == 0 { format!("{word} '{label};") } else { format!("{word};") }
    }

    fn arm(&mut self, depth: usize) -> String {
        let block = self.block(depth);
        match self.rng.usize(..8) {
            0 | 1 => block + &self.jump(),
            2 if self.has_effects => self.effect() + &block,
            _ => block,
        }
    }

    fn looped(&mut self, depth: usize) -> String {
        self.names += 1;
        let name = format!("k{}", self.names);
        let kind = self.rng.usize(..5);
        let condition = self.condition(1);
        let start = self.number(0);
        self.loops.push((name.clone(), kind == 0));
        let body = self.block(depth);
        self.loops.pop();
        match kind {
            0 => format!("'{name}: for {name} in 0..{}_usize {{ {body} }}", self.rng.usize(..5)),
            1 => format!("'{name}: for _ in 0..12 {{ {body} if {condition} {{ break; }} }}"),
            2 => format!(
                "let mut {name} = bounded({start}); '{name}: while {name} < 0.7 {{ {name} += 0.3; {body} }}"
            ),
            3 => format!(
                "let mut {name} = 0; '{name}: while {name} < 4 && {condition} {{ {name} += 1; {body} }}"
            ),
            _ => format!(
                "let mut {name} = bounded({start}); '{name}: loop {{ {name} += 0.4; if {name} > 1.0 {{ break; }} {body} }}"
            ),
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.usize(..if depth == 0 { 7 } else { 14 }) {
            0 | 1 => format!("{} = bounded({});", self.place(), self.number(2)),
            2 | 3 => format!(
                "let t = bounded({}); {} {} t;",
                self.number(1),
                self.place(),
                self.pick(&["+=", "-=", "*="])
            ),
            4 => format!("(a, b) = (b, bounded(a + {}));", self.number(0)),
            5 => format!("{} {} {};", self.flag(), self.pick(&["=", "|=", "&=", "^="]), self.condition(1)),
            6 => format!("c = c + bounded({});", self.number(1)),
            7 | 8 => format!("if {} {{ {} }}", self.condition(2), self.arm(inner)),
            9 => format!("if {} {{ {} }} else {{ {} }}", self.condition(1), self.arm(inner), self.arm(inner)),
            10 => {
                let [first, second] = [self.condition(1), self.condition(0)];
                format!("if {first} {{ {} }} else if {second} {{ {} }}", self.arm(inner), self.arm(0))
            }
            _ => self.looped(inner),
        }
    }

    fn block(&mut self, depth: usize) -> String {
        (0..self.rng.usize(1..3)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn function(&mut self) -> String {
        let body: String = (0..3).map(|_| self.statement(3) + "\n").collect();
        let cell = if self.has_effects { "cell.get()" } else { "0" };
        format!(
            "let (mut a, mut b, mut c) = (x[0], x[1], S::from(0.5));
            let mut v = {};
            let mut pair = (x[2], S::from(0.25));
            let mut flag = x[1] > x[2];
            let (mut odd, mut marks) = (false, {});
            let mut kept: Vec<S> = Vec::new();
            let mut whole = 0_usize;
            let cell = Cell::new(0_usize);
            {body}
            let others = kept.iter().sum::<S>() + (whole + 3 * {cell}) as f64;
            if odd {{ a += b; }}
            for k in 0..marks.len() {{ if marks[k] {{ c += v[k]; }} }}
            a * b + c + v[0] * v[1] + v[2] + pair.0 * pair.1 + others + if flag {{ a }} else {{ -c }}",
            self.pick(&["x.to_vec()", "[x[2], x[0], x[1]]"]),
            self.pick(&["vec![false; 3]", "[true; 3]"])
        )
    }
}
