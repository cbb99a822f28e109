//! Reads the text form, so that a pass can be tested on a few lines.

use std::fmt::Debug;
use std::str::FromStr;
use std::sync::Arc;

use dualtape_core::table::{Binary, Unary};

use super::{Access, Body, Effect, Index, Lists, Loop, Program, Ranks, Role, Statement, Waves, Write};
use crate::graph::{self, Builder, Id, Op, Test, Width};

const UNARY: [Unary; 9] = {
    use Unary::*;
    [Neg, Abs, Sqrt, Exp, Ln, Sin, Cos, Powi(2), StopGradient]
};
const BINARY: [Binary; 9] = {
    use Binary::*;
    [Add, Sub, Mul, Div, StrongMul, Max, Less, Gate, GateNot]
};

fn number<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.trim_start_matches(['%', 'b']).parse().unwrap_or_else(|error| panic!("`{text}`: {error:?}"))
}

fn numbers<T: FromStr<Err: Debug>>(list: &str) -> Vec<T> {
    list.trim_matches(['(', ')']).split(',').map(number).collect()
}

fn named<T: Debug + Copy>(choices: &[T], name: &str) -> T {
    *choices
        .iter()
        .find(|choice| format!("{choice:?}") == name)
        .unwrap_or_else(|| panic!("`{name}` is unknown"))
}

struct Parser {
    program: Program,
    lists: Lists,
}

impl Parser {
    fn place(&mut self, text: &str) -> (u32, Index) {
        let Some((start, index)) = text.split_once('+') else { return (number(text), Index::SAME) };
        let index = match index.strip_suffix('t') {
            Some(stride) => Index::Stride(number(stride)),
            None => {
                self.lists.index(&Vec::from_iter(numbers::<i32>(index).into_iter().map(i32::cast_unsigned)))
            }
        };
        (number(start), index)
    }

    fn access(&mut self, text: &str) -> Access {
        let (buffer, place) = text.trim_end_matches(']').split_once('[').expect("an access has brackets");
        let (start, index) = self.place(place);
        Access { buffer: number(buffer), start, index }
    }

    fn looped(&mut self) -> &mut Loop {
        self.program.loops.last_mut().expect("a loop comes first")
    }

    fn body(&mut self) -> &mut Body {
        Arc::make_mut(&mut self.looped().body)
    }

    fn begin_loop(&mut self, trips: &str, order: &[&str]) {
        let waves = match order {
            ["in", "turn", ..] => Waves::OnePerTrip,
            ["in", "waves", starts, ..] => Waves::Listed(numbers(starts).into()),
            _ => Waves::One,
        };
        let graph = Builder::new(Width::Double).graph;
        let body = Arc::new(Body { graph, results: Vec::new(), exact: Vec::new(), is_strict: false });
        let looped = Loop::parallel(number(trips), body, Vec::new(), Vec::new());
        self.program.add_loop(Loop { waves, is_reversed: order.contains(&"reversed"), ..looped });
    }

    fn operation(&mut self, words: &[&str]) -> Id {
        let op = match *words {
            [.., "!"] => {
                let id = self.operation(&words[..words.len() - 1]);
                self.body().exact.push(id);
                return id;
            }
            [access] if access.starts_with('b') => {
                let access = self.access(access);
                self.looped().reads.push(access);
                Op::Load(graph::Buffer::Input.at(self.looped().reads.len() - 1))
            }
            [value] => Op::Constant(number::<f64>(value).to_bits()),
            [name, a] => Op::Unary(named(&UNARY, name), number(a)),
            [name, a, b] => Op::Binary(named(&BINARY, name), number(a), number(b)),
            ["Guard", a, b, test, answer] => {
                Op::Guard(named(&[Test::Less], test), number(answer), number(a), number(b))
            }
            _ => panic!("{words:?} is no operation"),
        };
        self.body().graph.push(op)
    }

    fn write(&mut self, access: &str, effect: Effect, result: &str) {
        let access = self.access(access);
        self.looped().writes.push(Write { access, effect });
        self.body().results.push(number(result));
    }

    fn line(&mut self, words: &[&str]) {
        match *words {
            [] => {}
            [role @ ("input" | "output" | "work"), buffer] => {
                let len = self.access(buffer).start as usize;
                let role = if role == "input" {
                    Role::Input
                } else if role == "work" {
                    Role::Work
                } else {
                    Role::Output
                };
                self.program.add_buffer(len, role);
            }
            ["constant", _, values] => _ = self.program.add_constants(numbers(values).into()),
            ["loop", _, trips, "trips", ref order @ ..] => self.begin_loop(trips, order),
            ["run", id, trips] => {
                let (start, end) = trips.split_once("..").expect("trips are a range");
                self.program.statements.push(Statement::Trips(number(id), number(start)..number(end)));
            }
            [name, "=", ref op @ ..] if name.starts_with('%') => {
                assert_eq!(self.operation(op), number::<Id>(name))
            }
            [access, "=", result] => self.write(access, Effect::Set, result),
            [access, "+=", result] => self.write(access, Effect::Add, result),
            [access, "+=", result, "as", "term", ranks] => {
                let (start, index) = self.place(ranks);
                self.write(access, Effect::AddInOrder(Ranks { start, index }), result);
            }
            _ => panic!("{words:?} is no line of a program"),
        }
    }
}

/// # Panics
/// If the text is no program.
pub(crate) fn parse(text: &str) -> Program {
    let mut parser = Parser { program: Program::new(Width::Double), lists: Lists::default() };
    text.lines().for_each(|line| parser.line(&Vec::from_iter(line.split_whitespace())));
    parser.program
}

#[test]
fn a_program_prints_as_it_was_written() {
    let text = "\
input b0[4]
constant b1 (2,0.5,3)
output b2[1]
loop 0: 3 trips in waves (0,2) reversed
  %0 = b0[1+(0,2,1)]
  %1 = b1[0+1t]
  %2 = Mul %0 %1
  %3 = Sin %2 !
  %4 = Guard %0 %1 Less true
  b2[0] += %3 as term 0+1t
run 0 2..3
run 0 0..2
";
    assert_eq!(parse(text).to_string(), text);
    assert_eq!(parse(text).verify(), Ok(()));
}
