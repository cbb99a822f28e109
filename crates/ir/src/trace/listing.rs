//! Scalar operations and calls, from which a program is recovered.

use dualtape_core::Float;
use dualtape_core::table::Unary;
use rustc_hash::FxHashMap;

use super::{CONSTANT, Callee, Code, Fragment, Instruction, Trace, TracedCall};
use crate::graph::{Id, Width};

pub(crate) struct Listing {
    pub(crate) width: Width,
    /// The inputs come first.
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) constants: Vec<f64>,
    pub(crate) functions: Vec<Unary>,
    pub(crate) calls: Vec<TracedCall>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Vec<Id>>,
    /// If it is known to be so many copies of a short body, those are its pieces.
    pub(crate) copies: Option<usize>,
    /// The name of the table of constants at each address.
    constant_tables: FxHashMap<usize, Id>,
}

/// A buffer that the program reads.
#[derive(Clone, Copy)]
pub(crate) struct Input {
    pub(crate) len: usize,
    /// If so, only its first entry has an instruction.
    pub(crate) is_table: bool,
}

impl Input {
    pub(crate) fn instructions(self) -> usize {
        if self.is_table { 1 } else { self.len }
    }
}

impl<F: Float> Trace<F> {
    /// It takes the point and the parameters. The trace has no tensors.
    pub(crate) fn into_listing(self) -> Listing {
        assert!(!self.has_tensors() && self.input_lens[1] == 0 && self.input_lens[3] == 0);
        let Self { instructions, constants, functions, calls, input_lens, outputs: [value, ..], .. } = self;
        let inputs = [input_lens[0], input_lens[2]].map(|len| Input { len, is_table: false }).into();
        Listing {
            instructions,
            constants,
            functions,
            calls,
            inputs,
            outputs: vec![value],
            ..Listing::new(Width::of::<F>())
        }
    }
}

impl Listing {
    pub(crate) fn new(width: Width) -> Self {
        Self {
            width,
            instructions: Vec::new(),
            constants: Vec::new(),
            functions: Vec::new(),
            calls: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            copies: None,
            constant_tables: FxHashMap::default(),
        }
    }

    fn next(&self) -> Id {
        self.instructions.len() as Id
    }

    /// Returns the name of its first entry. Nothing but inputs may come before.
    pub(crate) fn add_input(&mut self, input: Input) -> Id {
        let first = self.next();
        self.inputs.push(input);
        self.instructions.resize(first as usize + input.instructions(), Instruction::INPUT);
        first
    }

    pub(crate) fn add_constant(&mut self, value: f64) -> Id {
        self.constants.push(value);
        CONSTANT | (self.constants.len() - 1) as Id
    }

    /// Returns the name of its first result.
    pub(crate) fn add_call(&mut self, callee: Callee, operands: Vec<Id>, results: usize) -> Id {
        let position = self.next();
        if let Callee::Constants(table) = &callee
            && let known = *self.constant_tables.entry(table.address()).or_insert(position)
            && known != position
        {
            return known;
        }
        self.instructions.resize(position as usize + results, Instruction::RESULT);
        self.calls.push(TracedCall { callee, position, operands, results: position..self.next() });
        position
    }

    fn function(&mut self, function: Unary) -> u16 {
        let known = self.functions.iter().position(|&known| known == function);
        self.functions.extend(known.is_none().then_some(function));
        known.unwrap_or(self.functions.len() - 1) as u16
    }

    /// Appends a copy of a fragment, and returns its outputs.
    pub(crate) fn splice(&mut self, fragment: &Fragment, inputs: &[Id], constants: &[Id]) -> Vec<Id> {
        let functions = Vec::from_iter(fragment.functions.iter().map(|&function| self.function(function)));
        let name = |names: &[Id], operand: Id| match operand.checked_sub(CONSTANT) {
            Some(index) => constants[index as usize],
            None => names[operand as usize],
        };
        let mut inputs = inputs.iter().copied();
        let mut calls = fragment.calls.iter().peekable();
        let mut names: Vec<Id> = Vec::with_capacity(fragment.instructions.len());
        loop {
            while let Some(call) = calls.next_if(|call| call.position as usize == names.len()) {
                let operands = call.operands.iter().map(|&operand| name(&names, operand)).collect();
                let first = self.add_call(call.callee.clone(), operands, call.results.len());
                names.extend(first..first + call.results.len() as Id);
            }
            let Some(mut instruction) = fragment.instructions.get(names.len()).copied() else { break };
            match &mut instruction.code {
                Code::Input => {
                    names.push(inputs.next().expect("one for each"));
                    continue;
                }
                Code::Unary(function) => *function = functions[usize::from(*function)],
                _ => {}
            }
            let reads = instruction.reads().len();
            instruction.operands[..reads].iter_mut().for_each(|operand| *operand = name(&names, *operand));
            names.push(self.next());
            self.instructions.push(instruction);
        }
        fragment.outputs.iter().map(|&output| name(&names, output)).collect()
    }

    /// How many instructions are inputs.
    pub(crate) fn given(&self) -> usize {
        self.inputs.iter().map(|input| input.instructions()).sum()
    }

    /// Moves the results of all calls to the front, after the inputs, and numbers the tables. Returns how many
    /// instructions then compute nothing. `None` if there are too many tables.
    pub(crate) fn move_results_forward(&mut self) -> Option<usize> {
        let given = self.given();
        if self.calls.is_empty() && !self.inputs.iter().any(|input| input.is_table) {
            return Some(given);
        }
        let first = given + self.calls.iter().map(|call| call.results.len()).sum::<usize>();
        // The tables that calls fill can become one buffer, and so share the number 0.
        let mut is_filled = vec![false; first];
        let mut next = [0, first as Id];
        let mut names = Vec::with_capacity(self.instructions.len());
        let mut calls = self.calls.iter_mut().peekable();
        for id in 0..=self.instructions.len() {
            while let Some(call) = calls.next_if(|call| call.position as usize == id) {
                call.position = next[1];
                call.results = next[0]..next[0] + call.results.len() as Id;
                is_filled
                    .get_mut(next[0] as usize)
                    .into_iter()
                    .for_each(|it| *it = call.callee == Callee::Table);
            }
            let Some(Instruction { code, .. }) = self.instructions.get(id) else { break };
            let next = &mut next[usize::from(!matches!(code, Code::Input | Code::Result))];
            names.push(std::mem::replace(next, *next + 1));
        }
        let rename = |operand: &mut Id| *operand = names.get(*operand as usize).copied().unwrap_or(*operand);
        let mut numbers: FxHashMap<Id, usize> = FxHashMap::default();
        let mut moved = vec![Instruction::INPUT; self.instructions.len()];
        for (&(mut instruction), &name) in
            self.instructions.iter().zip(&names).filter(|it| *it.1 as usize >= first)
        {
            instruction.operands.iter_mut().for_each(rename);
            if let (Code::Pick(number), [table, _]) = (&mut instruction.code, instruction.operands)
                && !is_filled[table as usize]
            {
                let fresh = numbers.len() + 1;
                *number = (*numbers.entry(table).or_insert(fresh)).try_into().ok()?;
            }
            moved[name as usize] = instruction;
        }
        self.instructions = moved;
        self.calls.iter_mut().flat_map(|call| &mut call.operands).for_each(rename);
        self.outputs.iter_mut().flatten().for_each(rename);
        Some(first)
    }
}
