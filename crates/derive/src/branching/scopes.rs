//! The variables in sight, and the scopes of the trace that they were declared in.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Ident, Lifetime, Pat, Receiver, Type};

use super::survey::{bare, bindings, indexed, variable};

#[derive(Clone)]
pub(super) enum FrameKind {
    Function(Ident),
    /// An arm of a fork. A jump that the fork catches goes to the label instead.
    Arm(Ident, Lifetime),
    /// The right side of `&&` or `||`, which declares nothing.
    Operand,
    Loop(Looped),
    Iteration(Ident),
    /// A loop that the trace knows nothing of, by the user's label and by the one that it has now.
    PlainLoop(Option<Lifetime>, Lifetime),
}

#[derive(Clone)]
pub(super) struct Looped {
    pub(super) name: Ident,
    pub(super) user_label: Option<Lifetime>,
    pub(super) label: Lifetime,
    /// The positions of the variables that its region would carry, and whether it is all of each or some fields.
    pub(super) state: Vec<(usize, bool)>,
    pub(super) has_continue: bool,
    /// Whether it may be a region, and a jump may go past it.
    pub(super) is_escaped: bool,
}

pub(super) struct Frame {
    pub(super) kind: FrameKind,
    /// How many jumps so far may have left it for some calls only.
    pub(super) jumps: usize,
    variables: usize,
}

impl Frame {
    pub(super) fn new(kind: FrameKind) -> Self {
        Self { kind, jumps: 0, variables: 0 }
    }

    fn depth(&self) -> Option<TokenStream> {
        match &self.kind {
            FrameKind::Function(name) | FrameKind::Arm(name, _) | FrameKind::Loop(Looped { name, .. }) => {
                Some(quote!(#name.depth()))
            }
            FrameKind::Iteration(name) => Some(quote!(#name.depth().inside())),
            FrameKind::Operand | FrameKind::PlainLoop(..) => None,
        }
    }
}

/// What a variable has become, or what is known of its type.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Ordinary,
    /// A `bool` that is now a condition.
    Flag,
    /// A list of those.
    Flags,
    Counter,
    /// It was declared without a value.
    Deferred,
    /// Its type is not known yet, so the compiler cannot be asked about it.
    Untyped,
    /// Nor can it about a closure.
    Closure,
    /// A list or an option whose items have no type yet.
    Empty,
}

impl Kind {
    /// Whether the compiler can be asked about its type.
    pub(super) fn is_typed(self) -> bool {
        matches!(self, Self::Ordinary | Self::Flag | Self::Flags | Self::Counter)
    }
}

/// How a variable changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// It gets a new value.
    Whole,
    /// It does in part, or by an operator.
    Part,
    /// Code that is not in sight may change any of it.
    Lent,
}

#[derive(Clone)]
pub(super) struct Variable {
    pub(super) name: Ident,
    pub(super) kind: Kind,
    pub(super) is_mutable: bool,
    /// Whether its written type is a `&mut`.
    pub(super) is_mutable_reference: bool,
    /// For a closure, the `bool` that says whether it may change what it captures, if it can.
    pub(super) lends: Option<Ident>,
    pub(super) position: usize,
    frame: usize,
    /// The jumps of its frame before it.
    jumps: usize,
}

#[derive(Default)]
pub(super) struct Scopes {
    pub(super) frames: Vec<Frame>,
    variables: Vec<Variable>,
}

fn kind_of(value: &Expr) -> Kind {
    let last =
        |path: &syn::Path| path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
    let has_arguments = |path: &syn::Path| path.segments.iter().any(|segment| !segment.arguments.is_none());
    match bare(value) {
        Expr::Closure(_) => Kind::Untyped,
        Expr::MethodCall(call)
            if call.turbofish.is_none()
                && ["into", "sum", "product", "collect"].iter().any(|it| call.method == it) =>
        {
            Kind::Untyped
        }
        Expr::Path(path) if last(&path.path) == "None" => Kind::Empty,
        Expr::Macro(call) if call.mac.tokens.is_empty() => Kind::Empty,
        Expr::Call(call) => match &*call.func {
            Expr::Path(it) if has_arguments(&it.path) => Kind::Ordinary,
            Expr::Path(it) if it.path.segments[0].ident == "Vec" => Kind::Empty,
            Expr::Path(it) if it.path.segments[0].ident == "Default" => Kind::Untyped,
            _ => Kind::Ordinary,
        },
        _ => Kind::Ordinary,
    }
}

impl Scopes {
    pub(super) fn open(&mut self, frame: Frame) {
        self.frames.push(Frame { variables: self.variables.len(), ..frame });
    }

    pub(super) fn close(&mut self) {
        self.frames.pop().into_iter().for_each(|frame| self.variables.truncate(frame.variables));
    }

    pub(super) fn variables(&self) -> usize {
        self.variables.len()
    }

    pub(super) fn forget_since(&mut self, variables: usize) {
        self.variables.truncate(variables);
    }

    fn push(&mut self, name: Ident, kind: Kind, is_mutable: bool, is_mutable_reference: bool) {
        let frame =
            self.frames.iter().rposition(|frame| frame.depth().is_some()).expect("a function is open");
        let (position, jumps) = (self.variables.len(), self.frames[frame].jumps);
        self.variables.push(Variable {
            name,
            kind,
            is_mutable,
            is_mutable_reference,
            lends: None,
            position,
            frame,
            jumps,
        });
    }

    pub(super) fn declare_receiver(&mut self, receiver: &Receiver) {
        let is_mutable = receiver.mutability.is_some();
        let is_reference = receiver.reference.is_some();
        let name = Ident::new("self", receiver.self_token.span);
        self.push(name, Kind::Ordinary, is_mutable && !is_reference, is_mutable && is_reference);
    }

    pub(super) fn declare(&mut self, pattern: &Pat, ty: Option<&Type>, value: Option<&Expr>) {
        match (pattern, value.map(bare)) {
            (Pat::Type(typed), _) => return self.declare(&typed.pat, Some(&typed.ty), None),
            (Pat::Tuple(patterns), Some(Expr::Tuple(values)))
                if patterns.elems.len() == values.elems.len() =>
            {
                return patterns
                    .elems
                    .iter()
                    .zip(&values.elems)
                    .for_each(|(it, value)| self.declare(it, None, Some(value)));
            }
            _ => {}
        }
        let is_mutable_reference =
            matches!((pattern, ty), (Pat::Ident(_), Some(Type::Reference(it))) if it.mutability.is_some());
        for binding in bindings(pattern) {
            let is_mutable = binding.mutability.is_some() && binding.by_ref.is_none();
            self.push(
                binding.ident.clone(),
                value.map_or(Kind::Ordinary, kind_of),
                is_mutable,
                is_mutable_reference,
            );
        }
    }

    /// Those that were declared since there were so many.
    pub(super) fn since(&mut self, variables: usize) -> &mut [Variable] {
        &mut self.variables[variables..]
    }

    pub(super) fn find(&self, name: &Ident) -> Option<&Variable> {
        self.variables.iter().rfind(|variable| variable.name == *name)
    }

    pub(super) fn kind(&self, expression: &Expr) -> Option<Kind> {
        if let Some(list) = indexed(expression) {
            return (self.find(list)?.kind == Kind::Flags).then_some(Kind::Flag);
        }
        Some(self.find(variable(expression)?)?.kind)
    }

    /// The first frame of the innermost function.
    pub(super) fn function(&self) -> usize {
        self.frames.iter().rposition(|frame| matches!(frame.kind, FrameKind::Function(_))).unwrap_or(0)
    }

    pub(super) fn function_name(&self) -> Ident {
        let FrameKind::Function(name) = &self.frames[self.function()].kind else {
            unreachable!("a function is open")
        };
        name.clone()
    }

    pub(super) fn is_captured(&self, variable: &Variable) -> bool {
        variable.frame < self.function()
    }

    /// The scopes whose masks a change of a variable must obey, or of something unknown. `None` if all are certain.
    ///
    /// What a variable refers to was lent under the masks of its declaration. So only later ones count: those of
    /// inner scopes, and that of its own if a jump has changed it since.
    pub(super) fn depth(&self, variable: Option<&Variable>, change: Change) -> Option<TokenStream> {
        let own = variable.filter(|variable| !self.is_captured(variable));
        let frame = own.map_or(self.function(), |variable| variable.frame);
        let is_an_item = matches!(self.frames[frame].kind, FrameKind::Loop(_));
        let counts_own = own.map_or(self.frames[frame].jumps > 0, |it| {
            change != Change::Whole && (is_an_item || it.jumps < self.frames[frame].jumps)
        });
        let inner = &self.frames[frame + 1..];
        (counts_own || inner.iter().any(|frame| !matches!(frame.kind, FrameKind::PlainLoop(..))))
            .then_some(())?;
        let depth = self.frames[frame].depth();
        let mut depth = if counts_own { quote!(#depth) } else { quote!(#depth.inside()) };
        for frame in inner {
            if let (FrameKind::Loop(Looped { name, state, .. }), Some(own)) = (&frame.kind, own)
                && state.iter().any(|&(at, is_all)| at == own.position && (is_all || change != Change::Lent))
            {
                depth = quote!(#name.home(#depth));
            }
        }
        Some(depth)
    }
}
