//! `for`, `while` and `loop`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprForLoop, Ident, Label, Lifetime};

use super::scopes::{Change, Frame, FrameKind, Kind, Looped, Variable};
use super::survey::{Jump, Survey, bare, bindings, has_word, lies_in, root, variable};
use super::{Converter, probe};

/// What a loop's own code shows.
struct Plan {
    looped: Looped,
    /// The variables from outside that it changes.
    state: Vec<Variable>,
    /// Those, or the fields of theirs that change. Other fields may be borrowed meanwhile.
    places: Vec<Expr>,
    /// Whether it may be left by a `break` of its own under a mask, by one without a value at all, and by one with.
    has_forked_break: bool,
    has_break: bool,
    has_value: bool,
    /// Whether its condition changes anything, and so must not be traced once too often.
    has_changing_condition: bool,
    survey: Survey,
}

/// The fields of a variable that some code changes, unless it may change the whole.
fn changed_fields(name: &Ident, surveys: [&Survey; 2]) -> Option<Vec<Expr>> {
    let fields = surveys.iter().flat_map(|it| &it.changed_fields).filter(|it| root(it) == Some(name));
    let mut received = surveys.iter().flat_map(|it| &it.received);
    let mut outermost: Vec<Expr> = Vec::new();
    for field in fields {
        if !outermost.iter().any(|known| lies_in(field, known)) {
            outermost.retain(|known| !lies_in(known, field));
            outermost.push(field.clone());
        }
    }
    let is_whole = |place: &Expr| variable(place) == Some(name);
    (!outermost.is_empty() && !outermost.iter().any(is_whole) && !received.any(is_whole)).then_some(outermost)
}

impl Converter {
    fn plan(&mut self, label: Option<&Label>, condition: Option<&Expr>, body: &Block) -> Plan {
        let user_label = label.map(|label| label.name.clone());
        let survey = Survey::of(body);
        let is_own = |label: &Option<Lifetime>| label.is_none() || *label == user_label;
        let breaks = || {
            survey.jumps.iter().filter_map(|jump| match jump {
                Jump::Break { label, has_value, is_forked } if is_own(label) => {
                    Some((*has_value, *is_forked))
                }
                _ => None,
            })
        };
        let continues =
            survey.jumps.iter().filter(|jump| matches!(jump, Jump::Continue(label) if is_own(label))).count();
        let of_condition = condition.map(Survey::of_expression).unwrap_or_default();
        let in_condition = &of_condition.changed;
        let changed =
            survey.changed.iter().chain(in_condition.iter().filter(|name| !survey.changed.contains(name)));
        let state = Vec::from_iter(changed.filter_map(|name| self.scopes.find(name)).cloned());
        let fields =
            Vec::from_iter(state.iter().map(|it| changed_fields(&it.name, [&survey, &of_condition])));
        let whole = |Variable { name, .. }: &Variable| vec![syn::parse_quote!(#name)];
        let places = state
            .iter()
            .zip(&fields)
            .flat_map(|(it, fields)| fields.clone().unwrap_or_else(|| whole(it)))
            .collect();
        let looped = Looped {
            name: self.fresh("loop"),
            label: self.fresh_label("trips"),
            user_label: user_label.clone(),
            state: state.iter().zip(&fields).map(|(it, fields)| (it.position, fields.is_none())).collect(),
            has_continue: continues > 0,
            is_escaped: breaks().count() + continues < survey.jumps.len(),
        };
        Plan {
            looped,
            state,
            places,
            has_forked_break: breaks().any(|(_, is_forked)| is_forked),
            has_break: breaks().any(|(has_value, _)| !has_value),
            has_value: breaks().any(|(has_value, _)| has_value),
            has_changing_condition: !in_condition.is_empty(),
            survey,
        }
    }

    pub(super) fn looped(&mut self, expression: &mut Expr) {
        let converted = match expression.clone() {
            Expr::ForLoop(looped) => {
                let plan = self.plan(looped.label.as_ref(), None, &looped.body);
                let uses_item = bindings(&looped.pat)
                    .iter()
                    .any(|it| plan.survey.mentioned.contains(&it.ident.to_string()));
                let is_range = matches!(bare(&looped.expr), Expr::Range(range) if range.end.is_some());
                match plan.survey.has_forked_jump {
                    true if is_range && !uses_item && (plan.has_forked_break || plan.looped.is_escaped) => {
                        Some(self.counted(plan, looped))
                    }
                    true => Some(self.over_items(plan, looped)),
                    false => None,
                }
            }
            Expr::While(looped) => {
                let plan = self.plan(looped.label.as_ref(), Some(&looped.cond), &looped.body);
                let is_search = self.may_vary(&looped.cond)
                    || plan.survey.has_forked_jump && !has_word(looped.cond.to_token_stream(), "let");
                let open = quote_spanned!(looped.while_token.span=> __flow::Loop::open());
                is_search.then(|| {
                    self.search(plan, open, &|this| this.condition(&looped.cond), looped.body.clone())
                })
            }
            Expr::Loop(looped) => {
                let plan = self.plan(looped.label.as_ref(), None, &looped.body);
                let only_returns =
                    plan.survey.jumps.iter().all(|jump| matches!(jump, Jump::Return | Jump::Continue(None)));
                let is_search = plan.survey.has_forked_jump
                    && (plan.has_break || only_returns && plan.looped.is_escaped)
                    && !plan.has_value
                    && plan.state.iter().all(|variable| variable.kind != Kind::Deferred);
                let open = quote_spanned!(looped.loop_token.span=> __flow::Loop::open());
                let (has_end, function) = (plan.has_break, self.scopes.function_name());
                is_search.then(|| {
                    let search = self.search(plan, open, &|_| quote!(true), looped.body);
                    let end = (!has_end).then(|| {
                        self.returning(Some(Box::new(Expr::Verbatim(quote!(#function.returned())))))
                    });
                    quote!({ #search #end })
                })
            }
            _ => None,
        };
        match converted {
            Some(converted) => *expression = Expr::Verbatim(converted),
            None => self.plain_loop(expression),
        }
    }

    /// Its jumps get a label, since they may now stand in a labelled block.
    fn plain_loop(&mut self, expression: &mut Expr) {
        let own = self.fresh_label("trips");
        let relabel = |this: &mut Self, label: &mut Option<Label>| {
            let before =
                label.replace(Label { name: own.clone(), colon_token: syn::Token![:](Span::call_site()) });
            this.scopes.open(Frame::new(FrameKind::PlainLoop(before.map(|label| label.name), own.clone())));
        };
        let body = match expression {
            Expr::ForLoop(looped) => {
                self.visit_expr_mut(&mut looped.expr);
                relabel(self, &mut looped.label);
                self.scopes.declare(&looped.pat, None, None);
                &mut looped.body
            }
            Expr::While(looped) => {
                relabel(self, &mut looped.label);
                self.visit_expr_mut(&mut looped.cond);
                &mut looped.body
            }
            Expr::Loop(looped) => {
                relabel(self, &mut looped.label);
                &mut looped.body
            }
            _ => return,
        };
        self.visit_block_mut(body);
        self.scopes.close();
    }

    fn iteration(&mut self, name: &Ident, body: &mut Block) {
        self.scopes.open(Frame::new(FrameKind::Iteration(name.clone())));
        self.visit_block_mut(body);
        self.scopes.close();
    }

    /// A `for` that runs to its end under a mask.
    fn over_items(&mut self, plan: Plan, looped: ExprForLoop) -> TokenStream {
        let ExprForLoop { for_token, pat, expr: mut items, mut body, .. } = looped;
        // More items are harmless if taking them runs none of the user's code, and uses up nothing that outlives the loop.
        let survey = Survey::of_expression(&items);
        let mut receivers = survey.received.iter().filter_map(|it| self.scopes.find(root(it)?));
        let used_up = Vec::from_iter(survey.moved.iter().filter_map(|name| self.scopes.find(name)));
        let is_unknown = |it: &&Variable| !it.kind.is_typed();
        let has_effect = survey.has_closure
            || receivers.any(|variable| variable.is_mutable)
            || used_up.iter().any(is_unknown)
            || ["by_ref", "drain", "mut"].iter().any(|word| has_word(items.to_token_stream(), word));
        let used_up = used_up.into_iter().filter(|variable| variable.kind == Kind::Ordinary);
        let probes = Vec::from_iter(used_up.map(|variable| probe(&variable.name)));
        let is_harmless = quote!(!#has_effect #(&& (&&&&#probes).is_self_contained())*);
        self.visit_expr_mut(&mut items);
        let Looped { name, label, .. } = plan.looped.clone();
        self.scopes.open(Frame::new(FrameKind::Loop(Looped {
            state: Vec::new(),
            is_escaped: false,
            ..plan.looped
        })));
        self.scopes.declare(&pat, None, None);
        self.iteration(&name, &mut body);
        self.scopes.close();
        let [iterator, left, harmless] = ["items", "left", "harmless"].map(|stem| self.fresh(stem));
        let open = quote_spanned!(for_token.span=> __flow::Loop::open());
        quote!({
            let #harmless = #is_harmless;
            match ::core::iter::IntoIterator::into_iter(#items) {
                mut #iterator => {
                    let mut #name = #open;
                    #label: loop {
                        #name.end_iteration();
                        let #left = ::core::iter::Iterator::size_hint(&#iterator).1.filter(|_| #harmless);
                        if #name.ends_early(#left) { break; }
                        #name.next_item(#left);
                        let ::core::option::Option::Some(#pat) = ::core::iter::Iterator::next(&mut #iterator) else { break };
                        let () = #body;
                    }
                    #name.close();
                }
            }
        })
    }

    /// A `for` that only limits the trips of a search.
    fn counted(&mut self, plan: Plan, mut looped: ExprForLoop) -> TokenStream {
        self.visit_expr_mut(&mut looped.expr);
        let (range, name) = (&looped.expr, plan.looped.name.clone());
        let open = quote_spanned!(looped.for_token.span=> __flow::Loop::counting(#range));
        self.search(plan, open, &|_| quote!(#name.has_trips_left()), looped.body)
    }

    /// Why a region cannot stand for a loop, if its syntax shows that.
    fn obstacle(&self, plan: &Plan) -> Option<TokenStream> {
        let is_borrowable = |it: &&Variable| {
            (it.is_mutable || it.is_mutable_reference)
                && !matches!(it.kind, Kind::Deferred | Kind::Empty | Kind::Untyped | Kind::Closure)
                && !self.scopes.is_captured(it)
        };
        let name = plan.state.iter().find(|it| !is_borrowable(it)).map(|it| it.name.to_string());
        name.map(|name| quote!(Lends(#name)))
            .or((plan.looped.is_escaped && plan.has_changing_condition).then(|| quote!(Exits)))
    }

    fn search(
        &mut self,
        plan: Plan,
        open: TokenStream,
        condition: &dyn Fn(&mut Self) -> TokenStream,
        mut body: Block,
    ) -> TokenStream {
        let Looped { name, label, is_escaped, .. } = plan.looped.clone();
        let obstacle = self.obstacle(&plan);
        let [goes_on, lent] = [self.fresh("goes_on"), self.fresh("lent")];
        // The loop's results are assigned under the masks around it, which its first flag implies.
        let slots = plan.places.iter().map(|place| {
            let text = place.to_token_stream().to_string().replace(' ', "");
            quote!((#text, { let #lent = #place.lend_to_loop(); (&&&__flow::Probe::of(&*#lent)).carried(#lent) }))
        });
        let slots = quote!(&mut [#(#slots),*]);
        let outside = plan
            .state
            .iter()
            .filter_map(|it| Some((self.scopes.depth(Some(it), Change::Part)?, it.name.to_string())));
        let stays_inside =
            outside.map(|(depth, name)| quote!(#depth.stay_within_body(__flow::Cause::Lends(#name));));
        let [begin, finish] = match obstacle {
            Some(cause) => [quote!(#name.is_hindered_by(__flow::Cause::#cause);), quote!(false)],
            None => [
                quote!(#(#stays_inside)* #name.begin(#goes_on, #is_escaped, #slots);),
                quote!(#name.finish(#slots)),
            ],
        };
        self.scopes.open(Frame::new(FrameKind::Loop(plan.looped)));
        let mut converted = TokenStream::new();
        let checks = self.checked(|this| converted = condition(this));
        self.iteration(&name, &mut body);
        self.scopes.close();
        let has_jump = plan.has_forked_break || is_escaped;
        let trips = quote!(#label: loop {
            #name.end_iteration();
            #checks
            let #goes_on = #converted;
            if #name.may_search(#goes_on, #has_jump) { #begin }
            if !#name.next(#goes_on) { break; }
            let () = #body;
        });
        match is_escaped {
            true => {
                quote!({ let mut #name = #open; loop { #trips if !(#name.close() && #finish) { break; } } })
            }
            false => quote!({ let mut #name = #open; #trips if #name.close() { #finish; } }),
        }
    }
}
