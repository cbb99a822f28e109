//! Asks, before each statement, whether what it does with its variables could be an effect.

use std::mem;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMethodCall, Macro, Pat, Token, UnOp};

use super::scopes::{Change, Kind};
use super::survey::{Survey, borrows_mutably, is_field_path, root};
use super::{Converter, probe};

/// Methods that take `self` by a shared reference, or copy it. The receiver is reborrowed as shared, so the compiler
/// refuses any other method of one of these names.
const READERS: &str = "len is_empty iter get first at item shape clone to_vec to_scalars windows chunks chunks_exact split_at \
    contains value abs signum floor ceil round trunc fract recip sqrt cbrt exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan \
    sin_cos asin acos atan sinh cosh tanh asinh acosh atanh sigmoid softplus erf erfc normal_cdf ln_normal_cdf ln_gamma \
    digamma powi powf log hypot atan2 logaddexp copysign rem_euclid mul_add clamp less less_equal greater greater_equal \
    equal not_equal is_nan is_finite is_infinite stop_gradient to_degrees to_radians dot norm \
    round_ties_even polygamma is_sign_positive is_sign_negative ln_beta gamma_p gamma_q beta_inc normal_quantile";
/// Methods whose receiver a loop had better carry.
const WRITERS: &str = "iter_mut chunks_mut chunks_exact_mut swap fill copy_from_slice clone_from rotate_left rotate_right reverse";
/// Macros whose arguments are expressions, and that do nothing else but build a list or panic.
const HARMLESS: &str = "vec array assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne";

fn is_among(list: &str, name: &syn::Ident) -> bool {
    list.split_whitespace().any(|it| name == it)
}

pub(super) fn only_reads(call: &ExprMethodCall) -> bool {
    is_among(READERS, &call.method) || is_among("max min", &call.method) && call.args.len() == 1
}

pub(super) fn surely_changes(call: &ExprMethodCall) -> bool {
    is_among(WRITERS, &call.method) || call.method == "add" && call.args.len() == 2
}

/// What is done with a place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    /// A shared reference to it is passed on.
    Borrowed,
    /// It is moved, copied or reborrowed.
    Passed,
    Called,
    /// It is the receiver of a method that is not known.
    Received,
    Mutated,
}

#[derive(Default)]
pub(super) struct Checks {
    list: Vec<String>,
    tokens: TokenStream,
    /// The variables that are in sight where they will stand.
    variables: usize,
}

impl Converter {
    /// The checks that some code needs before it.
    pub(super) fn checked(&mut self, convert: impl FnOnce(&mut Self)) -> TokenStream {
        let outer = mem::replace(
            &mut self.checks,
            Checks { variables: self.scopes.variables(), ..Checks::default() },
        );
        convert(self);
        mem::replace(&mut self.checks, outer).tokens
    }

    /// Requires that the scopes from `depth` on are certain, if `is_needed`.
    fn require(&mut self, is_needed: TokenStream, depth: &TokenStream, cause: TokenStream) {
        let check = quote!(if #is_needed { #depth.require_certainty(__flow::Cause::#cause); });
        if !self.checks.list.contains(&check.to_string()) {
            self.checks.list.push(check.to_string());
            self.checks.tokens.extend(check);
        }
    }

    /// Adds a statement to the checks at hand.
    pub(super) fn prepare(&mut self, statement: TokenStream) {
        self.checks.tokens.extend(statement);
    }

    /// Checks a use of a place. Returns the question whether that may change it, if it can.
    pub(super) fn note(&mut self, place: &Expr, how: Use) -> Option<TokenStream> {
        let root = root(place)?;
        let name = root.to_string();
        let is_shared = |place: &Expr| {
            let probe = probe(place);
            quote!(!(&&&#probe).is_frozen())
        };
        let Some(variable) = self.scopes.find(root).cloned() else {
            if name.len() > 1 && !name.contains(char::is_lowercase) {
                let is_needed = if how == Use::Mutated { quote!(true) } else { is_shared(place) };
                self.require(is_needed, &quote!(__flow::Depth::ALL), quote!(Shares(#name)));
            }
            return None;
        };
        // One that the statement declares itself holds nothing that has not been checked.
        if variable.position >= self.checks.variables {
            return None;
        }
        let is_captured = self.scopes.is_captured(&variable);
        let is_typed = variable.kind.is_typed();
        let mut depth = self.scopes.depth(Some(&variable), Change::Lent);
        // A closure may be called from any arm.
        let everywhere = is_captured.then(|| quote!(__flow::Depth::ALL));
        if let Some(depth) = everywhere.clone().or(depth.clone()).filter(|_| is_typed) {
            self.require(is_shared(place), &depth, quote!(Shares(#name)));
        }
        let [of_place, of_root] = [probe(place), probe(root)];
        let is_lent = match how {
            Use::Read => return None,
            Use::Mutated => quote!(true),
            _ if variable.kind == Kind::Closure => variable.lends?.into_token_stream(),
            _ if !is_typed => quote!(true),
            Use::Borrowed => return None,
            Use::Called | Use::Received if variable.is_mutable => quote!(true),
            Use::Called => quote!(!(&&&#of_place).is_function()),
            Use::Received => quote!(!(&&&&#of_root).is_self_contained()),
            Use::Passed => quote!(!(&&&&#of_place).is_self_contained()),
        };
        match how {
            _ if !is_captured => {}
            Use::Mutated | Use::Received => self.captured.push((syn::parse_quote!(#root), how)),
            // Its index is not in sight where the closure is made.
            _ if !is_field_path(place) => depth = everywhere,
            _ => self.captured.push((place.clone(), how)),
        }
        depth.into_iter().for_each(|depth| self.require(is_lent.clone(), &depth, quote!(Lends(#name))));
        Some(is_lent)
    }

    /// Rewrites the indices of a place.
    pub(super) fn within_place(&mut self, place: &mut Expr) {
        match place {
            Expr::Field(field) => self.within_place(&mut field.base),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.within_place(expr)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.within_place(&mut unary.expr),
            Expr::Index(index) => {
                self.within_place(&mut index.expr);
                self.operand(&mut index.index, Use::Read);
            }
            Expr::Path(_) => {}
            value => self.visit_expr_mut(value),
        }
    }

    /// Rewrites an expression that may be a place.
    pub(super) fn operand(&mut self, expression: &mut Expr, how: Use) {
        let span = root(expression).map(syn::Ident::span);
        match (self.scopes.kind(expression), span) {
            (Some(Kind::Flag), Some(span)) => {
                self.within_place(expression);
                *expression = syn::parse_quote_spanned!(span=> __flow::settle(#expression))
            }
            (Some(Kind::Counter), Some(span)) => {
                *expression = syn::parse_quote_spanned!(span=> #expression.get())
            }
            _ if root(expression).is_some() => {
                self.within_place(expression);
                self.note(expression, how);
            }
            _ => self.visit_expr_mut(expression),
        }
    }

    /// Rewrites what a pattern is matched against.
    pub(super) fn bound(&mut self, value: &mut Expr, pattern: &Pat) {
        self.operand(value, if borrows_mutably(pattern) { Use::Mutated } else { Use::Passed });
    }

    /// Rewrites an expression by what it does with its operands.
    pub(super) fn visit_operands(&mut self, expression: &mut Expr) {
        match expression {
            _ if root(expression).is_some() => self.operand(expression, Use::Passed),
            Expr::Reference(it) => {
                self.operand(&mut it.expr, if it.mutability.is_some() { Use::Mutated } else { Use::Borrowed })
            }
            Expr::RawAddr(address) => self.operand(&mut address.expr, Use::Mutated),
            Expr::Binary(binary) => {
                [&mut binary.left, &mut binary.right].into_iter().for_each(|it| self.operand(it, Use::Read))
            }
            Expr::Unary(syn::ExprUnary { expr, .. }) | Expr::Cast(syn::ExprCast { expr, .. }) => {
                self.operand(expr, Use::Read)
            }
            Expr::Call(call) => {
                self.operand(&mut call.func, Use::Called);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Unsafe(block) => {
                self.require(quote!(true), &quote!(__flow::Depth::ALL), quote!(Effect("unsafe")));
                self.visit_block_mut(&mut block.block);
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn method_call(&mut self, call: &mut ExprMethodCall) {
        let owner = root(&call.receiver).and_then(|root| self.scopes.find(root)).cloned();
        let is_captured = owner.as_ref().is_some_and(|it| self.scopes.is_captured(it));
        let depth = owner.as_ref().and_then(|it| self.scopes.depth(Some(it), Change::Part));
        let is_typed = owner.as_ref().is_some_and(|it| it.kind == Kind::Ordinary);
        let may_be_table = call.method == "add" && call.args.len() == 2 && is_typed && !is_captured;
        let is_converted = matches!(self.scopes.kind(&call.receiver), Some(Kind::Flag | Kind::Counter));
        let is_reader = only_reads(call);
        self.operand(&mut call.receiver, if is_reader || may_be_table { Use::Read } else { Use::Received });
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        let receiver = &call.receiver;
        if is_reader && (is_captured || is_converted || depth.is_some()) {
            *call.receiver = Expr::Verbatim(quote_spanned!(call.method.span()=> (*&#receiver)));
        } else if let (true, Some(depth), Some(owner)) = (may_be_table, depth, owner) {
            let (probe, term, name) = (probe(receiver), &call.args[1], owner.name.to_string());
            call.args[1] = Expr::Verbatim(quote!((&&#probe).masked_term(#term, #depth, #name)));
        }
    }

    pub(super) fn macro_call(&mut self, call: &mut Macro) {
        let Some(name) = call.path.segments.last().map(|segment| segment.ident.clone()) else { return };
        let tokens = &call.tokens;
        let listed =
            call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).map(|mut arguments| {
                move |this: &mut Self| {
                    arguments.iter_mut().for_each(|argument| this.visit_expr_mut(argument));
                    arguments.into_token_stream()
                }
            });
        let assigns =
            syn::parse2(quote!(f(#tokens))).is_ok_and(|it| !Survey::of_expression(&it).changed.is_empty());
        let repeated = call.parse_body_with(Punctuated::<Expr, Token![;]>::parse_terminated);
        match (is_among(HARMLESS, &name), listed, repeated) {
            // An assertion quotes its own text, so that stays as it is.
            (true, Ok(convert), _) if name.to_string().contains("assert") && !assigns => drop(convert(self)),
            (true, Ok(convert), _) => call.tokens = convert(self),
            (true, _, Ok(mut arguments)) => {
                arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
                call.tokens = arguments.into_token_stream();
            }
            _ => {
                let name = format!("{name}!");
                self.require(quote!(true), &quote!(__flow::Depth::ALL), quote!(Effect(#name)));
            }
        }
    }
}
