//! An assignment, which the trace turns into a choice between the new value and the old.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprArray, ExprTuple, parse_quote};

use super::effects::Use;
use super::scopes::{Change, Kind};
use super::survey::{Survey, bare, root, variable};
use super::{Converter, probe};

impl Converter {
    pub(super) fn assignment(&mut self, expression: &mut Expr) {
        let (place, op, value) = match expression.clone() {
            Expr::Assign(it) => (*it.left, None, *it.right),
            Expr::Binary(it) => (*it.left, Some(it.op), *it.right),
            _ => return,
        };
        *expression = Expr::Verbatim(match (bare(&place), self.scopes.kind(&place)) {
            (Expr::Tuple(ExprTuple { elems, .. }) | Expr::Array(ExprArray { elems, .. }), _) => {
                let parts = Vec::from_iter(elems.iter().map(|_| self.fresh("part")));
                let is_kept = |place: &Expr| !matches!(place, Expr::Infer(_) | Expr::Range(_));
                let patterns = elems
                    .iter()
                    .zip(&parts)
                    .map(|(it, part)| if is_kept(it) { quote!(#part) } else { quote!(#it) });
                let pattern = if let Expr::Tuple(_) = bare(&place) {
                    quote!((#(#patterns,)*))
                } else {
                    quote!([#(#patterns),*])
                };
                let stores = elems
                    .iter()
                    .zip(&parts)
                    .filter(|(it, _)| is_kept(it))
                    .map(|(it, part)| quote!(#it = #part;));
                let mut block: syn::Block = parse_quote!({ let #pattern = #value; #(#stores)* });
                self.visit_block_mut(&mut block);
                block.into_token_stream()
            }
            (Expr::Infer(_), _) => {
                let mut value = value;
                self.visit_expr_mut(&mut value);
                quote!({ _ = #value })
            }
            (_, Some(kind @ (Kind::Flag | Kind::Counter))) => self.assign_converted(&place, kind, op, &value),
            _ => self.store(place, op, value),
        });
    }

    fn assign_converted(&mut self, place: &Expr, kind: Kind, op: Option<BinOp>, value: &Expr) -> TokenStream {
        let name = root(place).map(ToString::to_string);
        let depth = self.scopes.depth(root(place).and_then(|name| self.scopes.find(name)), Change::Whole);
        let depth = depth.unwrap_or_else(|| quote!(__flow::Depth::NONE));
        match (kind, op) {
            (Kind::Counter, Some(_)) => return quote!({ #place.increase(#depth, #name) }),
            (Kind::Counter, None) => return quote!({ #place.reset(#value, #depth, #name) }),
            _ => {}
        }
        // The operators of `bool` take a reference too.
        let is_operand = op.is_some() && !self.may_vary(value);
        let value = if is_operand { parse_quote!(false | (#value)) } else { value.clone() };
        let [new, condition] = [self.fresh("new").into_token_stream(), self.condition(&value)];
        let (own, mut place) = (self.fresh("own"), place.clone());
        self.within_place(&mut place);
        let combined = match op {
            None => quote!(#new),
            Some(BinOp::BitAndAssign(_)) => quote!(#own.and(#new)),
            Some(BinOp::BitOrAssign(_)) => quote!(#own.or(#new)),
            Some(_) => quote!(#own.and(!#new).or(#new.and(!*#own))),
        };
        quote!({
            let #new = __flow::Condition::flag(#condition);
            let #own: &mut __flow::Flag = &mut #place;
            let #new = #combined;
            __flow::assign_flag(#own, #new, #depth, #name)
        })
    }

    fn store(&mut self, mut place: Expr, op: Option<BinOp>, mut value: Expr) -> TokenStream {
        let owner = root(&place).and_then(|root| self.scopes.find(root)).cloned();
        let is_whole = variable(&place).is_some();
        let name = root(&place).map_or_else(|| "a place".to_owned(), ToString::to_string);
        // `total = total + term` is a sum too.
        let term = match (op, bare(&value)) {
            (None, Expr::Binary(sum)) if is_whole && variable(&sum.left) == variable(&place) => {
                let is_apart = !Survey::of_expression(&sum.right).mentioned.contains(&name);
                (is_apart && matches!(sum.op, BinOp::Add(_) | BinOp::Sub(_)))
                    .then(|| (sum.op, (*sum.right).clone()))
            }
            _ => None,
        };
        let is_sum = term.is_some() || matches!(op, Some(BinOp::AddAssign(_) | BinOp::SubAssign(_)));
        let plain_sum = term.map(|(op, term)| {
            value = term;
            op
        });
        let is_ordered = op.is_some()
            && !is_whole
            && (Survey::of_expression(&place).has_call || !Survey::of_expression(&value).changed.is_empty());
        self.visit_expr_mut(&mut value);
        self.within_place(&mut place);
        let operator = op.map_or_else(|| quote!(=), ToTokens::into_token_stream);
        let assign = |place: &dyn ToTokens, value: &dyn ToTokens| match plain_sum {
            Some(op) => quote!(#place = #place #op (#value)),
            None => quote!(#place #operator #value),
        };
        let change = if is_whole && op.is_none() { Change::Whole } else { Change::Part };
        let Some(depth) = self.scopes.depth(owner.as_ref(), change) else {
            let assignment = assign(&place, &value);
            return quote!({ #assignment });
        };
        let is_probed =
            owner.as_ref().is_none_or(|it| !matches!(it.kind, Kind::Deferred | Kind::Empty)) || !is_whole;
        if !is_probed
            || !matches!(bare(&place), Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Unary(_))
        {
            let assignment = assign(&place, &value);
            return quote!({ #depth.require_certainty(__flow::Cause::Assigns(#name)); #assignment });
        }
        if owner.is_none() {
            _ = self.note(&place, Use::Mutated);
        }
        let [kind, new, target, saved, both] =
            ["kind", "new", "target", "saved", "both"].map(|stem| self.fresh(stem));
        let probe = probe(&place);
        let as_written = assign(&place, &value);
        let operands = is_ordered.then(|| self.bind_operands(&mut place));
        let typed =
            if op.is_none() && plain_sum.is_none() { quote!(#kind.typed(#value)) } else { quote!(#value) };
        let assignment = if is_whole { assign(&place, &new) } else { assign(&quote!(*#target), &new) };
        let [borrow, lend] = if is_whole {
            [quote!(), quote!(&mut #place)]
        } else {
            [quote!(let #target = &mut #place;), quote!(#target)]
        };
        let mut store = quote! {
            #borrow
            let #saved = (&&&#kind).before(#lend, #depth, #name, #is_sum);
            #assignment;
            (&&&#kind).after(#lend, #saved);
        };
        // The old value may be gone.
        if is_whole && op.is_none() && self.moved.iter().any(|moved| *moved == name) {
            store = quote! {
                if let ::core::option::Option::Some(#both) = (&&#kind).if_copied() {
                    __flow::reach(#both);
                    #store
                } else {
                    #depth.require_certainty(__flow::Cause::Lends(#name));
                    #assignment;
                }
            };
        }
        let Some(operands) = operands else {
            return quote!({ let #kind = #probe; let #new = #typed; #store });
        };
        // `+=` and its kin evaluate their place first, unless it has a primitive type.
        quote!({
            let #kind = #probe;
            if (&&#kind).is_primitive() {
                #depth.require_certainty(__flow::Cause::Assigns(#name));
                #as_written;
            } else {
                #operands
                let #new = #typed;
                #store
            }
        })
    }

    /// Gives names to what a place computes, in its order.
    fn bind_operands(&mut self, place: &mut Expr) -> TokenStream {
        let bind = |this: &mut Self, value: &mut Expr| {
            let name = this.fresh("operand");
            let value = std::mem::replace(value, parse_quote!(#name));
            quote!(let mut #name = #value;)
        };
        match place {
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => self.bind_operands(inner),
            Expr::Index(it) => {
                [self.bind_operands(&mut it.expr), bind(self, &mut it.index)].into_iter().collect()
            }
            Expr::Path(_) => TokenStream::new(),
            value => bind(self, value),
        }
    }
}
