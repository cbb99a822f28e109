//! Several inputs at once.

use std::slice::Iter;

use ndarray::Ix1;

use super::{Input, Lanes, Lift, Parts, SLICE_LANES, SealedInput};
use crate::{Error, Number, Shape};

macro_rules! tuples {
    ($(($($X:ident $index:tt),*))*) => {$(
        impl<A: Input, $($X: Input),*> SealedInput for (A, $($X),*) {}

        impl<A: Input, $($X: Input<Number = A::Number>),*> Input for (A, $($X),*) {
            type Number = A::Number;
            type Argument<T: Number> = (A::Member<T>, $($X::Member<T>),*);
            type Member<T: Number> = Self::Argument<T>;
            type Gradient = (A::Gradient, $($X::Gradient),*);
            type Dim = Ix1;
            type Lanes = Lanes<SLICE_LANES>;

            fn input_shape(&self) -> Shape {
                let shapes = [self.0.input_shape(), $(self.$index.input_shape()),*];
                let lens = shapes.iter().map(|shape| shape.iter().product());
                Shape::from_slice(&[lens.fold(0, usize::saturating_add)])
            }

            fn member_shapes(&self) -> Vec<Shape> {
                [self.0.member_shapes(), $(self.$index.member_shapes()),*].concat()
            }

            fn scalar_count(&self) -> usize {
                self.0.scalar_count() $(+ self.$index.scalar_count())*
            }

            fn lift_with<L: Lift<A::Number>>(&self, lift: &mut L) -> Result<Self::Member<L::Lifted>, Error> {
                Ok((self.0.lift_with(lift)?, $(self.$index.lift_with(lift)?),*))
            }

            fn rebuild<T: Number>(shapes: &mut Iter<'_, Shape>, parts: &mut impl Parts<T>) -> Result<Self::Member<T>, Error> {
                Ok((A::rebuild(shapes, parts)?, $($X::rebuild(shapes, parts)?),*))
            }

            fn assemble(&self, parts: &mut impl Parts<A::Number>) -> Result<Self::Gradient, Error> {
                Ok((self.0.assemble(parts)?, $(self.$index.assemble(parts)?),*))
            }
        }
    )*};
}

tuples! {
    (B 1)
    (B 1, C 2)
    (B 1, C 2, D 3)
    (B 1, C 2, D 3, E 4)
    (B 1, C 2, D 3, E 4, F 5)
    (B 1, C 2, D 3, E 4, F 5, G 6)
    (B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
