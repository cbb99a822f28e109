//! Moves a struct's numbers to a solver's slice and back.

use dualtape_core::error::OrRaise;
use dualtape_core::io::{Constants, Fields, composite};
use dualtape_core::{Error, ErrorKind, Number};

/// A value that is built of numbers of type `S`, such as the parameters of a model. Sealed.
///
/// With the feature `derive`, `#[derive(Differentiable)]` gives it to a struct that is generic in its number type.
/// The struct is then an [`Input`](crate::Input) and an [`Output`](crate::Output) of every transform, and its
/// gradient has the same type.
///
/// | A field may be | Notes |
/// |---|---|
/// | `S`, or a `Tensor`, an owned ndarray or an owned nalgebra matrix of `S` | |
/// | another derived struct | |
/// | a `Vec`, an array, a tuple or an `Option` of any of these | These have this trait's methods too. |
/// | marked `#[differentiable(constant)]` | It is `Clone + Send + Sync + 'static`, or one of the above. |
///
/// A gradient has a copy of each constant field, but zeros for any `S` in it. Entries follow the order of the
/// fields, and each array is row-major.
///
/// ```
/// # #[cfg(feature = "derive")] {
/// use dualtape::{Differentiable, prelude::*};
///
/// #[derive(Differentiable)]
/// struct Line<S: Number> {
///     slope: S,
///     offset: S,
/// }
///
/// let line = Line { slope: 2.0_f64, offset: 1.0 };
/// let gradient = grad(|line| (line.slope * 3.0 + line.offset).powi(2), &line)?;
/// assert_eq!((gradient.slope, gradient.offset), (42.0, 14.0));
/// assert_eq!(line.zip_map(&gradient, |x, g| x - 0.5 * g)?.to_flat(), [-19.0, -6.0]);
/// # }
/// # Ok::<(), dualtape::Error>(())
/// ```
pub trait Differentiable<S: Number = f64>: Fields<S, With<S> = Self> {
    /// The entries, without the constant fields.
    #[track_caller]
    fn to_flat(&self) -> Vec<S> {
        composite::entries(self).or_raise()
    }

    /// The same shapes and constant fields with other entries, which may be variables. `With<T>` is this type over `T`.
    ///
    /// # Errors
    /// If there are more or fewer than [`to_flat`](Self::to_flat) gives.
    fn with_flat<T: Number<Float = S::Float>>(&self, mut entries: &[T]) -> Result<Self::With<T>, Error> {
        let (given, due) = (entries.len(), composite::count(self, true));
        if given != due {
            let cause = format!("the slice holds {given} entries, but {due} are due");
            return Err(Error::new(ErrorKind::Shape, "with_flat", cause));
        }
        composite::refill(self, &mut entries, Constants::Kept)
    }

    /// Combines each entry with the same one of `other`, as in a step of an optimiser. Constant fields are `self`'s.
    ///
    /// # Errors
    /// If the two differ in a shape or a length.
    fn zip_map(&self, other: &Self, mut combine: impl FnMut(S, S) -> S) -> Result<Self, Error> {
        if !composite::have_one_layout(self, other) {
            return Err(misfit(members(self), members(other)));
        }
        let mut entries = composite::entries(self)?;
        for (entry, theirs) in entries.iter_mut().zip(composite::entries(other)?) {
            *entry = combine(*entry, theirs);
        }
        self.with_flat(&entries)
    }
}

impl<S: Number, X: Fields<S, With<S> = X>> Differentiable<S> for X {}

/// Each member's name and shape.
fn members<S: Number>(value: &impl Fields<S>) -> Vec<String> {
    let named = composite::names(value).into_iter().zip(composite::shapes(value));
    named.map(|(name, shape)| format!("`{name}` of shape {shape:?}")).collect()
}

#[cold]
fn misfit(own: Vec<String>, other: Vec<String>) -> Error {
    let first = own.iter().zip(&other).take_while(|(own, other)| own == other).count();
    let [own, other] = [&own, &other].map(|members| members.get(first).map_or("no more", String::as_str));
    Error::new(ErrorKind::Shape, "zip_map", format!("one value has {own} where the other has {other}"))
}
