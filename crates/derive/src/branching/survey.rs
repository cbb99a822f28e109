//! What some code holds, as far as its syntax shows.

use std::collections::{HashMap, HashSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{BinOp, Block, Expr, Ident, Lifetime, Lit, Pat, Stmt, UnOp};

use super::conditions::is_small_integer;

#[derive(Default)]
pub(super) struct Survey {
    /// The roots of the places that it assigns to or borrows mutably.
    pub(super) changed: Vec<Ident>,
    /// Those places, as far as they are fields.
    pub(super) changed_fields: Vec<Expr>,
    /// The receivers of methods that are not known.
    pub(super) received: Vec<Expr>,
    /// The variables that it gives a truth value.
    pub(super) flags: HashSet<String>,
    /// Those that it changes otherwise than by `+= 1` or `= 0`, or reads otherwise than by a comparison in a loop that counts.
    pub(super) uncounted: HashSet<String>,
    pub(super) counted: HashSet<String>,
    /// Those that it passes on by value.
    pub(super) moved: Vec<Ident>,
    /// Those that a closure, a macro or a reference sees, or that it declares again.
    pub(super) exposed: HashSet<String>,
    /// Those that a method, a pattern or a pointer may change unseen.
    pub(super) lent: HashSet<String>,
    pub(super) mentioned: HashSet<String>,
    /// How often it mentions each, beyond asking for its length and for entries that are assigned or must be a `bool`.
    other_uses: HashMap<String, isize>,
    /// Whether it has an `if` or a loop that may depend on numbers, and whether such an `if` holds a jump.
    pub(super) has_condition: bool,
    pub(super) has_forked_jump: bool,
    pub(super) has_closure: bool,
    pub(super) has_call: bool,
    /// Where its jumps go that leave it.
    pub(super) jumps: Vec<Jump>,
    /// The labels of the loops and blocks around the place at hand.
    labels: Vec<Option<Lifetime>>,
    /// For each loop around that place, the variables that it counts up, and those that it reads.
    loops: Vec<[HashSet<String>; 2]>,
    forks: usize,
    closures: usize,
}

#[derive(PartialEq)]
pub(super) enum Jump {
    Break { label: Option<Lifetime>, has_value: bool, is_forked: bool },
    Continue(Option<Lifetime>),
    Return,
}

pub(super) fn is_compound(op: BinOp) -> bool {
    use BinOp::*;
    let is_arithmetic =
        matches!(op, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_));
    is_arithmetic
        || matches!(op, BitXorAssign(_) | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_))
}

pub(super) fn relation(op: BinOp) -> Option<&'static str> {
    Some(match op {
        BinOp::Lt(_) => "Lt",
        BinOp::Le(_) => "Le",
        BinOp::Gt(_) => "Gt",
        BinOp::Ge(_) => "Ge",
        BinOp::Eq(_) => "Eq",
        BinOp::Ne(_) => "Ne",
        _ => return None,
    })
}

pub(super) fn bare(mut expression: &Expr) -> &Expr {
    while let Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) = expression
    {
        expression = expr;
    }
    expression
}

pub(super) fn variable(expression: &Expr) -> Option<&Ident> {
    if let Expr::Path(path) = bare(expression) { path.path.get_ident() } else { None }
}

/// The variable in `list[index]`.
pub(super) fn indexed(expression: &Expr) -> Option<&Ident> {
    if let Expr::Index(index) = bare(expression) { variable(&index.expr) } else { None }
}

/// The variable that a place lies in, or behind.
pub(super) fn root(place: &Expr) -> Option<&Ident> {
    match bare(place) {
        Expr::Field(field) => root(&field.base),
        Expr::Index(index) => root(&index.expr),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => root(&unary.expr),
        other => variable(other),
    }
}

/// Whether a place is only a variable and its fields.
pub(super) fn is_field_path(place: &Expr) -> bool {
    if let Expr::Field(field) = bare(place) { is_field_path(&field.base) } else { variable(place).is_some() }
}

/// The longest such part of a place.
fn field_path(place: &Expr) -> &Expr {
    match bare(place) {
        Expr::Field(field) if !is_field_path(place) => field_path(&field.base),
        Expr::Index(syn::ExprIndex { expr, .. }) | Expr::Unary(syn::ExprUnary { expr, .. }) => {
            field_path(expr)
        }
        path => path,
    }
}

/// Whether a place is another one, or a field of it at any depth.
pub(super) fn lies_in(place: &Expr, other: &Expr) -> bool {
    let text = |place: &Expr| bare(place).to_token_stream().to_string();
    text(place) == text(other) || matches!(bare(place), Expr::Field(field) if lies_in(&field.base, other))
}

/// Whether it is plainly no number, as an integer is not.
pub(super) fn is_plain(operand: &Expr) -> bool {
    match bare(operand) {
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Float(_)),
        Expr::MethodCall(call) => call.method == "len",
        Expr::Binary(binary) => is_plain(&binary.left) || is_plain(&binary.right),
        _ => false,
    }
}

/// Whether `is_candidate` holds for any of the terms that `&&`, `||` and `!` join in a condition.
pub(super) fn any_term(condition: &Expr, is_candidate: &impl Fn(&Expr) -> bool) -> bool {
    match bare(condition) {
        Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => any_term(&unary.expr, is_candidate),
        Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
            any_term(&it.left, is_candidate) || any_term(&it.right, is_candidate)
        }
        term => is_candidate(term),
    }
}

fn is_comparison(term: &Expr) -> bool {
    matches!(term, Expr::Binary(binary) if relation(binary.op).is_some())
}

fn may_vary(condition: &Expr) -> bool {
    any_term(condition, &|term| is_comparison(term) || variable(term).or(indexed(term)).is_some())
}

pub(super) fn is_one(expression: &Expr) -> bool {
    matches!(bare(expression), Expr::Lit(it) if matches!(&it.lit, Lit::Int(it) if it.base10_digits() == "1"))
}

/// Whether it surely ends in a jump.
pub(super) fn diverges(block: &Block) -> bool {
    fn jumps(expression: &Expr) -> bool {
        match expression {
            Expr::Block(block) => block.label.is_none() && diverges(&block.block),
            Expr::If(fork) => {
                diverges(&fork.then_branch) && fork.else_branch.as_ref().is_some_and(|(_, it)| jumps(it))
            }
            other => matches!(other, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_)),
        }
    }
    matches!(block.stmts.last(), Some(Stmt::Expr(last, _)) if jumps(last))
}

pub(super) fn borrows_mutably(pattern: &Pat) -> bool {
    bindings(pattern).iter().any(|binding| binding.by_ref.is_some() && binding.mutability.is_some())
}

pub(super) fn bindings(pattern: &Pat) -> Vec<&syn::PatIdent> {
    struct Bindings<'a>(Vec<&'a syn::PatIdent>);

    impl<'a> Visit<'a> for Bindings<'a> {
        fn visit_pat_ident(&mut self, binding: &'a syn::PatIdent) {
            // A capital stands for a constant or a variant.
            self.0.extend((!binding.ident.to_string().starts_with(char::is_uppercase)).then_some(binding));
            visit::visit_pat_ident(self, binding);
        }
    }

    let mut bindings = Bindings(Vec::new());
    bindings.visit_pat(pattern);
    bindings.0
}

/// The identifiers among some tokens, and the words in their strings, which a format may capture.
fn words(tokens: TokenStream) -> Vec<String> {
    let of_token = |token: TokenTree| match token {
        TokenTree::Group(group) => words(group.stream()),
        token => token
            .to_string()
            .split(|it: char| !it.is_alphanumeric() && it != '_')
            .map(str::to_owned)
            .collect(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}

pub(super) fn has_word(tokens: TokenStream, word: &str) -> bool {
    words(tokens).iter().any(|it| it == word)
}

impl Survey {
    pub(super) fn of(block: &Block) -> Self {
        Self::of_statements(&block.stmts)
    }

    pub(super) fn of_statements(statements: &[Stmt]) -> Self {
        let mut survey = Self::default();
        statements.iter().for_each(|statement| survey.visit_stmt(statement));
        survey
    }

    pub(super) fn of_expression(expression: &Expr) -> Self {
        let mut survey = Self::default();
        survey.visit_expr(expression);
        survey
    }

    /// Whether a list of `bool` could be one of flags without any use of it seeing the difference.
    pub(super) fn only_tests_and_sets(&self, list: &str) -> bool {
        self.other_uses.get(list) == Some(&0)
    }

    fn discount_uses_of_flags(&mut self, expression: &Expr) {
        let lists = match expression {
            Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => {
                [indexed(cond), None]
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => [indexed(&unary.expr), None],
            Expr::Binary(it) if matches!(it.op, BinOp::And(_) | BinOp::Or(_)) => {
                [indexed(&it.left), indexed(&it.right)]
            }
            Expr::Binary(it) if is_compound(it.op) => [indexed(&it.left), indexed(&it.right)],
            Expr::Assign(it) => [indexed(&it.left), indexed(&it.right)],
            Expr::MethodCall(call) if call.method == "len" => [variable(&call.receiver), None],
            _ => return,
        };
        lists
            .into_iter()
            .flatten()
            .for_each(|list| *self.other_uses.entry(list.to_string()).or_default() -= 1);
    }

    fn mention(&mut self, name: &Ident) {
        *self.other_uses.entry(name.to_string()).or_default() += 1;
        self.mentioned.insert(name.to_string());
        self.exposed.extend((self.closures > 0).then(|| name.to_string()));
    }

    /// Visits an expression whose value is not moved.
    fn visit_in_place(&mut self, expression: &Expr) {
        let Some(name) = variable(expression) else { return self.visit_expr(expression) };
        self.mention(name);
        self.loops.iter_mut().for_each(|[_, read]| _ = read.insert(name.to_string()));
    }

    fn lend(&mut self, place: &Expr) {
        self.lent.extend(variable(place).map(Ident::to_string));
    }

    fn change(&mut self, place: &Expr) {
        match bare(place) {
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                return elems.iter().for_each(|place| self.change(place));
            }
            Expr::Struct(_) | Expr::Call(_) => self.lent.extend(words(place.to_token_stream())),
            _ => {}
        }
        self.changed.extend(root(place).filter(|name| !self.changed.contains(name)).cloned());
        self.uncounted.extend(root(place).map(Ident::to_string));
        self.changed_fields.push(field_path(place).clone());
        self.visit_in_place(place);
    }

    fn jump(&mut self, label: Option<&Lifetime>, jump: Jump) {
        let is_target = |own: &Option<Lifetime>| label.is_none() || own.as_ref() == label;
        let stays_inside = jump != Jump::Return && self.labels.iter().any(is_target);
        if self.closures == 0 {
            self.has_forked_jump |= self.forks > 0;
            self.jumps.extend((!stays_inside).then_some(jump));
        }
    }

    fn looped(&mut self, label: &Option<syn::Label>, expression: &Expr) {
        self.labels.push(label.as_ref().map(|label| label.name.clone()));
        self.loops.push(Default::default());
        visit::visit_expr(self, expression);
        self.labels.pop();
        let [counted, read] = self.loops.pop().unwrap_or_default();
        self.uncounted.extend(counted.intersection(&read).cloned());
    }
}

impl Visit<'_> for Survey {
    fn visit_item(&mut self, _: &syn::Item) {}

    fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
        self.exposed.insert(binding.ident.to_string());
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().filter(|_| borrows_mutably(&local.pat)).for_each(|init| self.lend(&init.expr));
        visit::visit_local(self, local);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        for set in [&mut self.exposed, &mut self.mentioned] {
            set.extend(words(call.tokens.clone()));
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        self.has_call |=
            matches!(expression, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) | Expr::Block(_));
        self.discount_uses_of_flags(expression);
        match expression {
            Expr::MethodCall(call) if !super::effects::only_reads(call) => self.lend(&call.receiver),
            Expr::Match(it) if it.arms.iter().any(|arm| borrows_mutably(&arm.pat)) => self.lend(&it.expr),
            Expr::Let(binding) if borrows_mutably(&binding.pat) => self.lend(&binding.expr),
            Expr::RawAddr(address) => self.lend(&address.expr),
            _ => {}
        }
        match expression {
            _ if let Some(name) = variable(expression) => {
                self.moved.push(name.clone());
                self.visit_in_place(expression);
            }
            Expr::Assign(it)
                if let (Some(name), true) = (variable(&it.left), is_small_integer(&it.right)) =>
            {
                self.changed.extend((!self.changed.contains(name)).then(|| name.clone()));
                self.changed_fields.push(field_path(&it.left).clone());
                self.mention(name);
            }
            Expr::Assign(assignment) => {
                let is_truth = |term: &Expr| {
                    is_comparison(term) || matches!(term, Expr::Lit(it) if matches!(it.lit, Lit::Bool(_)))
                };
                self.flags.extend(
                    variable(&assignment.left)
                        .filter(|_| any_term(&assignment.right, &is_truth))
                        .map(Ident::to_string),
                );
                self.change(&assignment.left);
                self.visit_expr(&assignment.right);
            }
            Expr::Binary(it)
                if let (BinOp::AddAssign(_), Some(name), true) =
                    (it.op, variable(&it.left), is_one(&it.right)) =>
            {
                self.changed.extend((!self.changed.contains(name)).then(|| name.clone()));
                self.counted.insert(name.to_string());
                self.loops.iter_mut().for_each(|[counted, _]| _ = counted.insert(name.to_string()));
                self.mention(name);
            }
            Expr::Binary(binary) if is_compound(binary.op) => {
                let is_logic = matches!(binary.op, BinOp::BitAndAssign(_) | BinOp::BitOrAssign(_));
                self.flags.extend(
                    variable(&binary.left)
                        .filter(|_| is_logic && any_term(&binary.right, &is_comparison))
                        .map(Ident::to_string),
                );
                self.change(&binary.left);
                self.visit_expr(&binary.right);
            }
            Expr::Binary(binary) if is_comparison(expression) => {
                match variable(&binary.left) {
                    Some(name) => self.mention(name),
                    None => self.visit_expr(&binary.left),
                }
                self.visit_in_place(&binary.right);
            }
            Expr::Reference(reference) => {
                self.exposed.extend(variable(&reference.expr).map(Ident::to_string));
                if reference.mutability.is_some() {
                    self.change(&reference.expr)
                } else {
                    self.visit_in_place(&reference.expr)
                }
            }
            Expr::Index(index) => {
                self.visit_in_place(&index.expr);
                self.visit_expr(&index.index);
            }
            Expr::MethodCall(call) if super::effects::only_reads(call) => {
                self.visit_in_place(&call.receiver);
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            Expr::MethodCall(call) if super::effects::surely_changes(call) => {
                self.change(&call.receiver);
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            Expr::If(fork) => {
                let is_fork = may_vary(&fork.cond);
                self.has_condition |= is_fork;
                self.forks += usize::from(is_fork);
                visit::visit_expr(self, expression);
                self.forks -= usize::from(is_fork);
            }
            Expr::While(syn::ExprWhile { label, cond, .. }) => {
                self.has_condition |= may_vary(cond);
                self.looped(label, expression);
            }
            Expr::ForLoop(syn::ExprForLoop { label, .. }) | Expr::Loop(syn::ExprLoop { label, .. }) => {
                self.looped(label, expression)
            }
            Expr::Closure(_) | Expr::Async(_) => {
                self.has_closure = true;
                self.closures += 1;
                visit::visit_expr(self, expression);
                self.closures -= 1;
            }
            _ => {
                match expression {
                    Expr::Break(it) => {
                        let jump = Jump::Break {
                            label: it.label.clone(),
                            has_value: it.expr.is_some(),
                            is_forked: self.forks > 0,
                        };
                        self.jump(it.label.as_ref(), jump);
                    }
                    Expr::Continue(it) => self.jump(it.label.as_ref(), Jump::Continue(it.label.clone())),
                    Expr::Return(_) | Expr::Try(_) => self.jump(None, Jump::Return),
                    Expr::MethodCall(call) => self.received.push((*call.receiver).clone()),
                    Expr::Binary(binary) => {
                        self.has_condition |= matches!(binary.op, BinOp::And(_) | BinOp::Or(_))
                    }
                    _ => {}
                }
                visit::visit_expr(self, expression);
            }
        }
    }
}
