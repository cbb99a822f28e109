//! The instructions that each processor provides.

use dualtape_ir::graph::{Negated, Test, Width};
use dualtape_ir::native::{Access, Spread, Walk};

/// The number of a vector register.
pub(crate) type Register = u8;

/// The pointer that stands for the program's constants, each of which fills a vector.
pub(crate) const CONSTANTS: u32 = u32::MAX;

/// The word that stands for lane 0 of [`Format::indices`]. Those of the other lanes follow it.
pub(crate) const COMPUTED: u32 = 1 << 31;

/// The vectors that a call passes through memory: two operands, then the result.
pub(crate) const PASSAGES: usize = 3;

/// What the code computes on.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub(crate) width: Width,
    pub(crate) lanes: usize,
}

impl Format {
    /// The vector numbered `index` behind a pointer.
    pub(crate) fn vector(self, pointer: u32, index: usize) -> Access {
        let offset = (index * self.lanes).try_into().expect("the limit on a trace bounds its buffers");
        Access { pointer, word: None, offset, spread: Spread::Consecutive }
    }

    pub(crate) fn byte_offset(self, access: Access) -> i32 {
        access.offset.checked_mul(self.width.bytes() as i32).expect("the limit on a trace bounds its buffers")
    }

    /// One lane of an access, as an access to one entry.
    pub(crate) fn lane(self, access: Access, lane: usize) -> Access {
        let same = Access { spread: Spread::Same, ..access };
        match access.spread {
            Spread::Same => same,
            Spread::Consecutive => Access { offset: access.offset + lane as i32, ..same },
            Spread::Listed => Access { word: access.word.map(|word| word + lane as u32), ..same },
            Spread::Computed(_) => unreachable!("it is lowered to a list"),
        }
    }

    /// Where a loop passes lanes through memory: the first [`PASSAGES`] vectors of its scratch.
    pub(crate) fn passage(self, index: usize) -> Access {
        self.vector(0, index)
    }

    /// Where the indices into a table wait, as integers.
    pub(crate) fn indices(self) -> Access {
        self.passage(1)
    }

    /// Where a word lies, if it is such an index.
    pub(crate) fn computed(self, word: u32) -> Option<Access> {
        word.checked_sub(COMPUTED).map(|lane| self.lane(self.indices(), lane as usize))
    }

    /// Where the ordered terms of a turn wait: after the passages.
    pub(crate) fn turn(self, turn: usize) -> Access {
        self.vector(0, PASSAGES + turn)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    And,
    Or,
    Xor,
    /// For doubles: in each pair of lanes, the first lane of both operands, or the second.
    Firsts,
    Seconds,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Simple {
    Sqrt,
    Floor,
    Ceil,
    Trunc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Register),
    /// A whole vector, for a target that [folds](Target::FOLDS) loads.
    Memory(Access),
}

/// A function of the runtime. It takes `argument` and the address of `memory`, and registers 0 and 1.
/// In code for vectors it takes the addresses of the next two vectors as well.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Callout {
    pub(crate) function: usize,
    pub(crate) argument: usize,
    pub(crate) memory: Option<Access>,
}

/// An encoder. A result may be given the register of any operand.
pub(crate) trait Target: Sized {
    /// Whether arithmetic can take an operand from memory.
    const FOLDS: bool;

    /// `constants` is their address. They begin with a vector of ones and one of zeros.
    fn new(format: Format, constants: usize) -> Self;
    /// The registers that it leaves free. A call loses them all.
    fn registers(&self) -> Vec<Register>;
    /// Begins a function, and returns its offset.
    fn enter(&mut self, is_loop: bool) -> usize;
    fn leave(&mut self, is_loop: bool);
    /// Lets a loop without calls keep, in a register too, the one entry that it adds to in order.
    fn hold_sum(&mut self, _sum: Access) {}
    /// Lets such a loop keep the first of these pointers in registers, beside so many words.
    fn hold_pointers(&mut self, pointers: &[u32], words: usize);
    /// Runs `body` for each row, and stays at the last. It is told whether the row is not a usual one.
    fn each_row(&mut self, walk: Walk, body: &mut dyn FnMut(&mut Self, bool));
    /// Runs one of two arms. `arm` is told whether it is the one for a mask, in memory, that is not zero.
    fn fork(&mut self, mask: Access, arm: &mut dyn FnMut(&mut Self, bool));
    fn finish(self) -> Vec<u8>;

    fn copy(&mut self, to: Register, from: Register);
    /// With `masked`, idle lanes of consecutive entries are not touched.
    fn load(&mut self, to: Register, access: Access, masked: bool);
    fn store(&mut self, access: Access, from: Register, masked: bool);
    /// Adds the lanes to one entry, or to listed ones.
    fn add_lanes(&mut self, access: Access, from: Register);
    /// For every second lane of listed doubles from `first` on, reads its entry and the next into a pair of lanes.
    fn load_pairs(&mut self, to: Register, access: Access, first: usize);
    /// Adds to the same entries.
    fn add_pairs(&mut self, access: Access, first: usize, from: Register);
    /// Adds single entries to one, one after the other.
    fn add_in_order(&mut self, sum: Access, terms: &[Access]);
    /// Ones in the lanes that are not idle.
    fn live_lanes(&mut self, to: Register);
    fn arithmetic(&mut self, op: Arithmetic, to: Register, a: Register, b: Operand);
    fn simple(&mut self, op: Simple, to: Register, a: Register);
    /// `a * b + c`, with at most one operand in memory.
    fn mul_add(&mut self, negated: Negated, to: Register, a: Register, b: Operand, c: Operand);
    /// Ones where the test holds.
    fn compare(&mut self, test: Test, to: Register, operands: [Register; 2]);
    /// The third operand where the first two pass the test, and else the fourth.
    fn choose(&mut self, test: Test, to: Register, operands: [Register; 4]);
    /// Sets a bit of the result if any lane of the mask is set.
    fn alarm(&mut self, bit: u8, mask: Register);
    fn call(&mut self, callout: Callout);
}

/// What a general register holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    Pointer(u32),
    Word(u32),
}

/// General registers that keep the pointers and words used last, latest first, after those that are pinned.
#[derive(Clone)]
pub(crate) struct Recent<R, const N: usize> {
    registers: [(R, Option<Held>); N],
    pinned: usize,
}

impl<R: Copy, const N: usize> Recent<R, N> {
    pub(crate) fn new(registers: [R; N]) -> Self {
        Self { registers: registers.map(|register| (register, None)), pinned: 0 }
    }

    pub(crate) fn forget(&mut self) {
        self.registers[self.pinned..].iter_mut().for_each(|(_, held)| *held = None);
    }

    /// Its register, and whether that has yet to be loaded.
    pub(crate) fn find(&mut self, wanted: Held) -> (R, bool) {
        let found = self.registers.iter().position(|&(_, held)| held == Some(wanted));
        if let Some(position) = found.filter(|&position| position < self.pinned) {
            return (self.registers[position].0, false);
        }
        self.registers[self.pinned..=found.unwrap_or(N - 1)].rotate_right(1);
        self.registers[self.pinned].1 = Some(wanted);
        (self.registers[self.pinned].0, found.is_none())
    }

    /// As many of some pointers as can be pinned, if the other registers are to hold so many words and one more pointer.
    pub(crate) fn pinnable<'a>(&self, pointers: &'a [u32], words: usize) -> &'a [u32] {
        /// An address takes two, and the mask of a row's lanes one.
        const FEWEST_FREE: usize = 3;
        let free = (words + usize::from(pointers.len() + words > N)).clamp(FEWEST_FREE, N / 2);
        &pointers[..pointers.len().min(N - free)]
    }

    /// Keeps what was found last for good.
    pub(crate) fn pin(&mut self) {
        self.pinned += 1;
    }
}
