//! Comparisons, `&&`, `||` and `!`, and the variables that hold their answers.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprBinary, Lit, Local, Pat, Stmt, UnOp};

use super::Converter;
use super::effects::Use;
use super::scopes::{Frame, FrameKind, Kind};
use super::survey::{Survey, any_term, bare, is_plain, relation};

/// The largest start of a counter, which leaves a float of either width room to count on.
const LARGEST_START: u32 = 1 << 16;

pub(super) fn is_small_integer(value: &Expr) -> bool {
    matches!(bare(value), Expr::Lit(it) if matches!(&it.lit, Lit::Int(it) if it.base10_parse().is_ok_and(|it: u32| it <= LARGEST_START)))
}

fn is_truth(value: &Expr) -> bool {
    matches!(bare(value), Expr::Lit(it) if matches!(it.lit, Lit::Bool(_)))
}

/// Whether it is `[true; n]` or `vec![false; n]`, or the like.
fn repeats_truth(value: &Expr) -> bool {
    match bare(value) {
        Expr::Repeat(repeat) => is_truth(&repeat.expr),
        Expr::Macro(syn::ExprMacro { mac: syn::Macro { path, tokens, .. }, .. }) if path.is_ident("vec") => {
            syn::parse2(quote!([#tokens])).is_ok_and(|it: syn::ExprRepeat| is_truth(&it.expr))
        }
        _ => false,
    }
}

/// The value that a `let` gives one of its variables, if that is plain to see.
fn value_of<'a>(name: &syn::Ident, pattern: &Pat, value: &'a Expr) -> Option<&'a Expr> {
    match (pattern, bare(value)) {
        (Pat::Type(typed), _) => value_of(name, &typed.pat, value),
        (Pat::Tuple(patterns), Expr::Tuple(values)) if patterns.elems.len() == values.elems.len() => patterns
            .elems
            .iter()
            .zip(&values.elems)
            .find_map(|(pattern, value)| value_of(name, pattern, value)),
        (Pat::Ident(binding), _) => (binding.ident == *name).then_some(value),
        _ => None,
    }
}

impl Converter {
    fn compares_numbers(&self, term: &Expr) -> bool {
        let Expr::Binary(binary) = term else { return false };
        let is_counted = self.scopes.kind(&binary.left) == Some(Kind::Counter);
        relation(binary.op).is_some() && (is_counted || !is_plain(&binary.left) && !is_plain(&binary.right))
    }

    /// Whether a condition may depend on numbers.
    pub(super) fn may_vary(&self, condition: &Expr) -> bool {
        !any_term(condition, &|term| matches!(term, Expr::Let(_)))
            && any_term(condition, &|term| {
                self.compares_numbers(term) || self.scopes.kind(term) == Some(Kind::Flag)
            })
    }

    /// An expression whose type is a `Condition`.
    pub(super) fn condition(&mut self, condition: &Expr) -> TokenStream {
        match bare(condition) {
            term if !self.may_vary(term) => {
                let mut term = term.clone();
                self.visit_expr_mut(&mut term);
                quote!(::core::convert::identity::<bool>(#term))
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                let operand = self.condition(&unary.expr);
                quote!((!#operand))
            }
            Expr::Binary(binary) if relation(binary.op).is_some() => self.comparison(binary.clone()),
            Expr::Binary(binary) => self.junction(binary),
            flag => {
                let mut flag = flag.clone();
                self.within_place(&mut flag);
                quote!(#flag)
            }
        }
    }

    fn comparison(&mut self, mut binary: ExprBinary) -> TokenStream {
        let is_counted = self.scopes.kind(&binary.left) == Some(Kind::Counter);
        if !is_counted {
            self.operand(&mut binary.left, Use::Read);
        }
        self.operand(&mut binary.right, Use::Read);
        let ExprBinary { left, op, right, .. } = &binary;
        let [a, b] = [self.fresh("left"), self.fresh("right")];
        let own = if is_counted { quote!(#a.get()) } else { quote!(*#a) };
        let plainly = quote_spanned!(op.span()=> #own #op *#b);
        let relation = format_ident!("{}", relation(*op).unwrap_or_default());
        quote!((match (&(#left), &(#right)) {
            (#a, #b) => (&&&&&&__flow::Operands(#a, #b)).compare(__flow::Relation::#relation, &|| #plainly),
        }))
    }

    /// `a || b` is `!(!a && !b)`.
    fn junction(&mut self, binary: &ExprBinary) -> TokenStream {
        let not = matches!(binary.op, BinOp::Or(_)).then(|| quote!(!));
        let left = self.condition(&binary.left);
        let mut right = TokenStream::new();
        self.scopes.open(Frame::new(FrameKind::Operand));
        let checks = self.checked(|this| right = this.condition(&binary.right));
        self.scopes.close();
        let [and, answer] = [self.fresh("and"), self.fresh("answer")];
        let open = quote_spanned!(binary.op.span()=> __flow::And::open(#not #left));
        quote!(({
            let #and = #open;
            let #answer = if #and.goes_on() { #checks ::core::option::Option::Some(#not #right) } else { ::core::option::Option::None };
            #not #and.close(#answer)
        }))
    }

    /// Rewrites a `let`, and returns what must follow it. A `bool` or a count may become something that the trace holds.
    pub(super) fn local(&mut self, local: &mut Local, later: &[Stmt]) -> TokenStream {
        let variables = self.scopes.variables();
        let Some(init) = &mut local.init else {
            self.scopes.declare(&local.pat, None, None);
            self.scopes.since(variables).iter_mut().for_each(|variable| variable.kind = Kind::Deferred);
            return TokenStream::new();
        };
        let value = (*init.expr).clone();
        let later = Survey::of_statements(later);
        let pattern =
            if let Pat::Type(typed) = &local.pat { (*typed.pat).clone() } else { local.pat.clone() };
        // One that `cfg` may remove keeps its type.
        let is_certain = local.attrs.is_empty();
        // Its uses read a copy, so nothing may change it but by an assignment.
        let is_hidden = |name: &syn::Ident, is_mutable: bool| {
            let name = name.to_string();
            is_certain && !later.exposed.contains(&name) && !(is_mutable && later.lent.contains(&name))
        };
        let is_condition = matches!(&pattern, Pat::Ident(it) if it.by_ref.is_none() && is_hidden(&it.ident, it.mutability.is_some()))
            && self.may_vary(&value);
        if is_condition {
            *init.expr = Expr::Verbatim(self.condition(&value));
            local.pat = pattern;
        } else if let (Expr::Closure(closure), Pat::Ident(_), true) =
            (&mut *init.expr, &local.pat, is_certain)
        {
            let questions = self.closure(closure);
            let lends = (!questions.is_empty()).then(|| self.fresh("lends"));
            lends.iter().for_each(|lends| self.prepare(quote!(let #lends = #(#questions)||*;)));
            self.scopes.declare(&local.pat, None, None);
            let variable = &mut self.scopes.since(variables)[0];
            (variable.kind, variable.lends) = (Kind::Closure, lends);
            return TokenStream::new();
        } else {
            self.bound(&mut init.expr, &local.pat);
        }
        init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        self.scopes.declare(&local.pat, None, Some(&value));
        let mut after = TokenStream::new();
        for variable in
            self.scopes.since(variables).iter_mut().filter(|it| is_hidden(&it.name, it.is_mutable))
        {
            let name = &variable.name;
            let text = name.to_string();
            let counts =
                later.counted.contains(&text) && !later.uncounted.contains(&text) && later.has_condition;
            let start = value_of(name, &local.pat, &value).filter(|_| later.changed.contains(name));
            if is_condition
                || variable.is_mutable && (later.flags.contains(&text) || start.is_some_and(is_truth))
            {
                variable.kind = Kind::Flag;
                after.extend(
                    variable.is_mutable.then(|| quote!(let mut #name = __flow::Condition::flag(#name);)),
                );
            } else if start.is_some_and(repeats_truth) && later.only_tests_and_sets(&text) {
                variable.kind = Kind::Flags;
                after.extend(quote!(let mut #name = __flow::flags(&#name);));
            } else if counts && start.is_some_and(is_small_integer) {
                variable.kind = Kind::Counter;
                after.extend(quote!(let mut #name = __flow::Counter::new(#name);));
            }
        }
        after
    }
}
