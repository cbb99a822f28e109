//! Makes a value of several [`Fields`] an input and an output. The derive macro's code calls into this.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{Constants, Fields, Lift, Member, Parts, Path};
use crate::error::OrRaise;
use crate::precompiled::same_type;
use crate::{Error, ErrorKind, Number, Shape, Tensor, limits};

/// Something about each member, in order.
fn of_members<S: Number, T>(value: &impl Fields<S>, describe: fn(Member<'_>) -> T) -> Vec<T> {
    let mut described = Vec::new();
    value.each_member(&Path::Root, &mut |member| described.push(describe(member)));
    described
}

/// The shape of each member.
pub fn shapes<S: Number>(value: &impl Fields<S>) -> Vec<Shape> {
    of_members(value, |member| Shape::from_slice(member.shape))
}

/// The path of each member.
pub fn names<S: Number>(value: &impl Fields<S>) -> Vec<String> {
    of_members(value, |member| member.path.to_string())
}

/// Whether the members agree in their paths and shapes.
pub fn have_one_layout<S: Number, X: Fields<S>>(a: &X, b: &X) -> bool {
    shapes(a) == shapes(b) && names(a) == names(b)
}

/// The number of entries: all of them, or only those outside tensors.
pub fn count<S: Number>(value: &impl Fields<S>, with_tensors: bool) -> usize {
    let mut count = 0_usize;
    value.each_member(&Path::Root, &mut |member| {
        if with_tensors || !member.is_tensor {
            count = count.saturating_add(member.shape.iter().product());
        }
    });
    count
}

/// A value of the same form as `template`, with its numbers from `parts`.
pub fn refill<S: Number, T: Number<Float = S::Float>, X: Fields<S>>(
    template: &X,
    parts: &mut impl Parts<T>,
    constants: Constants,
) -> Result<X::With<T>, Error> {
    template.lift_fields(&mut Refill { parts, constants, lifted: PhantomData })
}

/// The entries in order, with their derivatives.
pub fn entries<S: Number>(value: &impl Fields<S>) -> Result<Vec<S>, Error> {
    let mut gather = Gather(limits::with_capacity("to_flat", count(value, true))?);
    value.lift_fields(&mut gather)?;
    Ok(gather.0)
}

/// Appends them to a list.
pub fn append_entries<S: Number>(value: &impl Fields<S>, list: &mut Vec<S>) -> Result<(), Error> {
    let mut gather = Gather(std::mem::take(list));
    let outcome = value.lift_fields(&mut gather);
    *list = gather.0;
    outcome.map(drop)
}

/// A copy, which a struct need not derive `Clone` for.
pub fn copy<S: Number, X: Fields<S>>(value: &X) -> X::With<S> {
    value.lift_fields(&mut Constant::<S>(Constants::Kept, PhantomData)).or_raise()
}

/// A constant field that holds numbers.
pub fn constant_numbers<S: Number, X: Fields<S>, L: Lift<S>>(
    field: &X,
    lift: &L,
) -> Result<X::With<L::Lifted>, Error> {
    field.lift_fields(&mut Constant::<L::Lifted>(lift.constants(), PhantomData))
}

/// Any other constant field. Compiled code keeps a copy, and may run on any thread at any later time.
pub fn constant<C: Clone + Send + Sync + 'static>(field: &C) -> C {
    field.clone()
}

/// The run as a `Vec` within the budget.
pub fn to_vec<S: Number>(entries: &[S]) -> Result<Vec<S>, Error> {
    let mut vec = limits::with_capacity("grad", entries.len())?;
    vec.extend_from_slice(entries);
    Ok(vec)
}

struct Refill<'a, P, T> {
    parts: &'a mut P,
    constants: Constants,
    lifted: PhantomData<T>,
}

impl<S: Number, T: Number<Float = S::Float>, P: Parts<T>> Lift<S> for Refill<'_, P, T> {
    type Lifted = T;

    fn scalar(&mut self, _: S) -> Result<T, Error> {
        Ok(self.parts.scalars(1)[0])
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<T>, Error> {
        to_vec(self.parts.scalars(values.len()))
    }

    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<T>, Error> {
        self.parts.tensor(values.shape())
    }

    fn constants(&self) -> Constants {
        self.constants
    }
}

/// Reads the entries into room that was reserved for them.
struct Gather<S>(Vec<S>);

impl<S: Number> Lift<S> for Gather<S> {
    type Lifted = S;

    fn scalar(&mut self, value: S) -> Result<S, Error> {
        self.0.push(value);
        Ok(value)
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<S>, Error> {
        self.0.extend_from_slice(values);
        Ok(Vec::new())
    }

    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<S>, Error> {
        self.0.extend(values.clone().into_scalars()?);
        Ok(values)
    }
}

/// Turns numbers into constants of the type `T`.
struct Constant<T>(Constants, PhantomData<T>);

impl<S: Number, T: Number<Float = S::Float>> Lift<S> for Constant<T> {
    type Lifted = T;

    fn scalar(&mut self, value: S) -> Result<T, Error> {
        if self.0 == Constants::Zeroed {
            Ok(T::zero())
        } else if TypeId::of::<S>() == TypeId::of::<T>() {
            Ok(same_type(value))
        } else if !T::PLAIN && value.carries_derivative() {
            let cause = "a constant field holds a variable of an enclosing transform, whose derivative would be \
                lost; capture it in the closure, and bring it in with `Var::lift` or `Dual::lift`";
            Err(Error::new(ErrorKind::ForeignVariable, "Differentiable", cause))
        } else {
            Ok(T::from_float(value.to_float()))
        }
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<T>, Error> {
        let mut constants = limits::with_capacity("input", values.len())?;
        for &value in values {
            constants.push(self.scalar(value)?);
        }
        Ok(constants)
    }

    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<T>, Error> {
        if self.0 == Constants::Zeroed {
            Tensor::try_full(values.shape(), T::zero())
        } else if TypeId::of::<S>() == TypeId::of::<T>() {
            Ok(same_type(values))
        } else if S::PLAIN || T::PLAIN {
            Ok(Tensor::from_storage(T::constant_tensor(values.values())))
        } else {
            Tensor::from_vec(values.shape(), self.scalars(&values.clone().into_scalars()?)?)
        }
    }

    fn constants(&self) -> Constants {
        self.0
    }
}

/// Implements `Input` for `$X`, which is `$Owned` or a reference to it, where `$Owned: Fields<$S>`.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_composite_input {
    ([$($G:tt)*] [$($W:tt)*] $S:ident, $X:ty, $Owned:ty) => {
        const _: () = {
            use $crate::io::{self as __io, composite as __composite};

            impl<$($G)*> __io::SealedInput for $X where $($W)* {}

            impl<$($G)*> __io::Input for $X where $($W)* {
                type Number = $S;
                type Argument<__T: $crate::Number> = <$Owned as __io::Fields<$S>>::With<__T>;
                type Member<__T: $crate::Number> = <$Owned as __io::Fields<$S>>::With<__T>;
                type Gradient = $Owned;
                type Dim = $crate::plumbing::ndarray::Ix1;
                type Lanes = __io::Lanes<{ __io::SLICE_LANES }>;
                type Template = $Owned;

                fn input_shape(&self) -> $crate::Shape {
                    $crate::Shape::from_slice(&[__composite::count::<$S>(self as &$Owned, true)])
                }

                fn visit_members(&self, path: &__io::Path<'_>, visit: __io::Visit<'_>) {
                    <$Owned as __io::Fields<$S>>::each_member(self, path, visit);
                }

                fn member_names(&self) -> ::std::vec::Vec<::std::string::String> {
                    __composite::names::<$S>(self as &$Owned)
                }

                fn scalar_count(&self) -> usize {
                    __composite::count::<$S>(self as &$Owned, false)
                }

                fn lift_with<__L: __io::Lift<$S>>(
                    &self,
                    lift: &mut __L,
                ) -> ::std::result::Result<Self::Member<__L::Lifted>, $crate::Error> {
                    <$Owned as __io::Fields<$S>>::lift_fields(self, lift)
                }

                fn template(&self) -> $Owned {
                    __composite::copy::<$S, $Owned>(self)
                }

                fn rebuild<__T: $crate::Number<Float = <$S as $crate::Number>::Float>>(
                    template: &$Owned,
                    parts: &mut impl __io::Parts<__T>,
                ) -> ::std::result::Result<Self::Member<__T>, $crate::Error> {
                    __composite::refill::<$S, __T, $Owned>(template, parts, __io::Constants::Kept)
                }

                fn assemble(
                    &self,
                    parts: &mut impl __io::Parts<$S>,
                ) -> ::std::result::Result<$Owned, $crate::Error> {
                    __composite::refill::<$S, $S, $Owned>(self, parts, __io::Constants::Zeroed)
                }
            }
        };
    };
}

/// Implements `Output` for `$X: Fields<$S>`.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_composite_output {
    ([$($G:tt)*] [$($W:tt)*] $S:ident, $X:ty) => {
        const _: () = {
            use $crate::io::{self as __io, composite as __composite};

            impl<$($G)*> __io::SealedOutput for $X where $($W)* {}

            impl<$($G)*> __io::Output<$S> for $X where $($W)* {
                type Value<__T: $crate::Number> = <$X as __io::Fields<$S>>::With<__T>;
                type Dim = $crate::plumbing::ndarray::Ix1;
                type Form = $X;

                fn form(&self) -> $X {
                    __composite::copy::<$S, $X>(self)
                }

                fn visit_form(form: &$X, path: &__io::Path<'_>, visit: __io::Visit<'_>) {
                    <$X as __io::Fields<$S>>::each_member(form, path, visit);
                }

                fn read<__R>(
                    self,
                    read: impl FnOnce(__io::Returned<'_, $S>) -> ::std::result::Result<__R, $crate::Error>,
                ) -> ::std::result::Result<__R, $crate::Error> {
                    let entries = __composite::entries::<$S>(&self)?;
                    read(__io::Returned::Scalars { shape: &[entries.len()], entries: &entries })
                }

                fn assemble_output<__T: $crate::Number<Float = <$S as $crate::Number>::Float>>(
                    form: &$X,
                    entries: &mut impl Iterator<Item = __T>,
                    constants: __io::Constants,
                ) -> ::std::result::Result<Self::Value<__T>, $crate::Error> {
                    let entries = __io::take_entries(entries, __composite::count::<$S>(form, true))?;
                    __composite::refill::<$S, __T, $X>(form, &mut &entries[..], constants)
                }
            }
        };
    };
}

impl_composite_input!([S: Number] [] S, Vec<Tensor<S>>, Vec<Tensor<S>>);
impl_composite_input!([S: Number] [] S, &Vec<Tensor<S>>, Vec<Tensor<S>>);
