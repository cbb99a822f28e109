//! Moves seeds and gradients between the shape of an input and the flat form of a sweep.

use dualtape_core::builtin::Reshape;
use dualtape_core::io::{Layout, Lift, Parts, Path, composite};
use dualtape_core::plumbing::stacked_shape;
use dualtape_core::tape::{Seeds, Stack};
use dualtape_core::{Error, Input, Number, Tensor, limits};
use dualtape_forward::Directions;

/// The path of a member, for an error.
pub(crate) fn member_name(input: &(impl Input + ?Sized), member: usize) -> String {
    let mut paths = Vec::new();
    input.visit_members(&Path::Root, &mut |member| paths.push(member.path.to_string()));
    paths.swap_remove(member)
}

/// The entries of an input in row-major order. A lone tensor stays whole.
pub(crate) struct Flat<S: Number> {
    entries: Vec<S>,
    whole: Option<Tensor<S>>,
    /// How many entries were handed out.
    taken: usize,
}

impl<S: Number> Flat<S> {
    pub(crate) fn from_entries(entries: Vec<S>) -> Self {
        Self { entries, whole: None, taken: 0 }
    }

    pub(crate) fn new<V: Input<Number = S> + ?Sized>(input: &V) -> Result<Self, Error> {
        let mut flat = Self::from_entries(Vec::new());
        input.lift_with(&mut flat)?;
        Ok(flat)
    }

    /// A seed, which must have the layout that is wanted.
    pub(crate) fn seed<V: Input<Number = S> + ?Sized>(
        operation: &str,
        of: &str,
        seed: &V,
        want: &Layout,
    ) -> Result<Self, Error> {
        let given = Layout::of(seed);
        want.check_shapes(operation, of, &given)?;
        want.check_places(operation, of, &given, &|member| member_name(seed, member))?;
        Self::new(seed)
    }

    fn append(&mut self, entries: &[S]) -> Result<(), Error> {
        self.unpack()?;
        let len = self.entries.len() + entries.len();
        // Doubling keeps a struct of many small members linear.
        if len > self.entries.capacity() {
            let ample = len.max(2 * self.entries.len());
            limits::reserve("seeds", &mut self.entries, ample)
                .or_else(|_| limits::reserve("seeds", &mut self.entries, len))?;
        }
        self.entries.extend_from_slice(entries);
        Ok(())
    }

    fn unpack(&mut self) -> Result<(), Error> {
        if let Some(whole) = self.whole.take() {
            self.entries = whole.into_scalars()?;
        }
        Ok(())
    }

    /// Prepares to hand the entries to an input that holds `scalars` scalars.
    pub(crate) fn for_input(mut self, scalars: usize) -> Result<Self, Error> {
        if scalars > 0 {
            self.unpack()?;
        }
        Ok(self)
    }

    pub(crate) fn into_entries(mut self) -> Result<Vec<S>, Error> {
        self.unpack()?;
        Ok(self.entries)
    }

    /// As the one cotangent of a sweep.
    pub(crate) fn as_seed(&self) -> Seeds<'_, S> {
        self.whole.clone().map_or(Seeds::Scalars(&self.entries), Seeds::Tensor)
    }
}

impl<S: Number> Lift<S> for Flat<S> {
    type Lifted = S;

    fn scalar(&mut self, value: S) -> Result<S, Error> {
        self.append(&[value]).map(|()| value)
    }

    fn scalars(&mut self, values: &[S]) -> Result<Vec<S>, Error> {
        self.append(values).map(|()| Vec::new())
    }

    fn tensor(&mut self, values: Tensor<S>) -> Result<Tensor<S>, Error> {
        if self.entries.is_empty() && self.whole.is_none() {
            self.whole = Some(values.clone());
        } else {
            self.append(&values.clone().into_scalars()?)?;
        }
        Ok(values)
    }
}

impl<S: Number> Parts<S> for Flat<S> {
    fn scalars(&mut self, count: usize) -> &[S] {
        self.taken += count;
        &self.entries[self.taken - count..self.taken]
    }

    fn vector(&mut self, count: usize) -> Result<Vec<S>, Error> {
        if self.taken == 0 && count == self.entries.len() {
            return Ok(std::mem::take(&mut self.entries));
        }
        composite::to_vec(Parts::scalars(self, count))
    }

    fn tensor(&mut self, shape: &[usize]) -> Result<Tensor<S>, Error> {
        // Empty tensors may come before the whole one.
        match self.whole.take_if(|whole| whole.len() == shape.iter().product()) {
            Some(whole) => Reshape::to(shape, whole),
            None => Tensor::try_from_scalars(shape, Parts::scalars(self, shape.iter().product())),
        }
    }
}

impl<S: Number> Directions<S, 1> for Flat<S> {
    #[inline]
    fn scalar(&mut self, lanes: &mut [S; 1]) -> bool {
        lanes.copy_from_slice(Parts::scalars(self, 1));
        true
    }

    fn tensor(&mut self, shape: &[usize]) -> Result<Option<Tensor<S>>, Error> {
        Parts::tensor(self, &stacked_shape(1, shape)).map(Some)
    }
}

/// Hands out the one gradient in a sweep's result.
pub(crate) struct Gradient<'a, S: Number> {
    scalars: &'a [S],
    tensors: std::slice::IterMut<'a, Option<Tensor<S>>>,
}

impl<'a, S: Number> Gradient<'a, S> {
    #[inline]
    pub(crate) fn new(stack: &'a mut Stack<S>) -> Self {
        Self { scalars: &stack.scalars, tensors: stack.tensors.iter_mut() }
    }
}

impl<S: Number> Parts<S> for Gradient<'_, S> {
    #[inline]
    fn scalars(&mut self, count: usize) -> &[S] {
        self.scalars.split_off(..count).expect("the sweep gives every input a gradient")
    }

    fn tensor(&mut self, shape: &[usize]) -> Result<Tensor<S>, Error> {
        match self.tensors.next().and_then(Option::take) {
            Some(gradient) => Reshape::to(shape, gradient),
            None => Tensor::try_full(shape, S::zero()),
        }
    }
}
