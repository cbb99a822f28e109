//! Reads a struct: which parameter is its number type, and what becomes of each field.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Data, DeriveInput, Error, GenericParam, Generics, Ident, Member, Path, Result, Type,
    TypeParam, TypeParamBound, WherePredicate,
};

pub(crate) struct Model<'a> {
    pub(crate) name: &'a Ident,
    generics: &'a Generics,
    /// The parameter that each transform replaces by its own number type.
    pub(crate) number: &'a Ident,
    /// The parameters and the `where` clause of an impl, without their brackets and keyword.
    pub(crate) parameters: TokenStream,
    pub(crate) predicates: TokenStream,
    pub(crate) fields: Vec<Field<'a>>,
}

pub(crate) struct Field<'a> {
    pub(crate) member: Member,
    /// Its name in a report.
    pub(crate) label: String,
    pub(crate) ty: &'a Type,
    pub(crate) role: Role,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Role {
    Variable,
    /// Marked constant, with the number type in its own type.
    ConstantNumbers,
    Constant,
}

impl<'a> Model<'a> {
    pub(crate) fn new(input: &'a DeriveInput) -> Result<Self> {
        let (name, generics) = (&input.ident, &input.generics);
        let Data::Struct(data) = &input.data else {
            return Err(Error::new_spanned(name, "only a struct can derive `Differentiable`"));
        };
        if let Some(misplaced) = input.attrs.iter().find(|attribute| is_ours(attribute)) {
            return Err(Error::new_spanned(misplaced, "this attribute belongs on a field"));
        }
        if let Some(lifetime) = generics.lifetimes().next() {
            let cause =
                "a differentiable struct cannot borrow: let the closure capture that data, or hold an `Arc`";
            return Err(Error::new_spanned(lifetime, cause));
        }
        let number = number_parameter(name, generics)?;
        let fields = data.fields.iter().zip(data.fields.members());
        let fields =
            fields.map(|(field, member)| Field::new(field, member, number)).collect::<Result<_>>()?;

        let parameters = generics.params.iter().map(|parameter| match parameter {
            GenericParam::Type(TypeParam { ident, .. }) if ident == number => quote!(#ident: ::dualtape::Number),
            GenericParam::Type(TypeParam { ident, bounds, .. }) => {
                let bounds = bounds.iter();
                quote!(#ident: #(#bounds +)* ::std::clone::Clone + ::std::marker::Send + ::std::marker::Sync + 'static)
            }
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
            GenericParam::Lifetime(_) => unreachable!("lifetimes were refused"),
        });
        let predicates = generics.where_clause.as_ref().map(|clause| &clause.predicates).to_token_stream();
        Ok(Self { name, generics, number, parameters: quote!(#(#parameters),*), predicates, fields })
    }

    /// The struct's type, with `number` as its number type.
    pub(crate) fn with_number(&self, number: TokenStream) -> TokenStream {
        let arguments = self.generics.params.iter().map(|parameter| match parameter {
            GenericParam::Type(own) if own.ident == *self.number => number.clone(),
            GenericParam::Type(own) => own.ident.to_token_stream(),
            GenericParam::Const(own) => own.ident.to_token_stream(),
            GenericParam::Lifetime(own) => own.lifetime.to_token_stream(),
        });
        let name = self.name;
        quote!(#name<#(#arguments),*>)
    }
}

impl<'a> Field<'a> {
    fn new(field: &'a syn::Field, member: Member, number: &Ident) -> Result<Self> {
        let mut is_constant = false;
        for attribute in field.attrs.iter().filter(|attribute| is_ours(attribute)) {
            attribute.parse_nested_meta(|option| {
                is_constant = option.path.is_ident("constant");
                if is_constant { Ok(()) } else { Err(option.error("expected `#[differentiable(constant)]`")) }
            })?;
        }
        let role = match (is_constant, mentions(field.ty.to_token_stream(), number)) {
            (false, true) => Role::Variable,
            (true, true) => Role::ConstantNumbers,
            (true, false) => Role::Constant,
            (false, false) => {
                let cause = format!(
                    "this field holds no `{number}`: write `{number}` for the numbers to differentiate, \
                    or mark it `#[differentiable(constant)]`"
                );
                return Err(Error::new_spanned(&field.ty, cause));
            }
        };
        let label = match &member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(position) => position.index.to_string(),
        };
        Ok(Self { member, label, ty: &field.ty, role })
    }
}

fn is_ours(attribute: &Attribute) -> bool {
    attribute.path().is_ident("differentiable")
}

/// Whether a type names the number type, or the struct itself, which holds it.
fn mentions(tokens: TokenStream, number: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *number || ident == "Self",
        TokenTree::Group(group) => mentions(group.stream(), number),
        _ => false,
    })
}

/// The parameter that is bounded by `Number`, or else the first.
fn number_parameter<'a>(name: &Ident, generics: &'a Generics) -> Result<&'a Ident> {
    let bounded = generics.type_params().find(|parameter| bound(generics, parameter, &["Number"]).is_some());
    let Some(number) = bounded.or(generics.type_params().next()) else {
        let cause =
            format!("a transform changes the type of the numbers, so declare `struct {name}<S: Number>`");
        return Err(Error::new_spanned(name, cause));
    };
    match bound(generics, number, &["Scalar", "RealScalar", "RealField", "Float"]) {
        Some(narrow) => Err(Error::new_spanned(
            narrow,
            "bound the struct by `Number`, and put this bound on its functions",
        )),
        None => Ok(&number.ident),
    }
}

/// A bound of the parameter, beside it or in the `where` clause, that has one of the names.
fn bound<'a>(generics: &'a Generics, parameter: &'a TypeParam, names: &[&str]) -> Option<&'a Path> {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let further = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(on) => {
            matches!(&on.bounded_ty, Type::Path(ty) if ty.path.is_ident(&parameter.ident))
                .then_some(&on.bounds)
        }
        _ => None,
    });
    let mut paths = parameter.bounds.iter().chain(further.flatten()).filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    });
    paths.find(|path| path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name)))
}
