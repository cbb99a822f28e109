//! Keeps generic kernels out of users' builds.

use std::any::Any;

use dualtape_core::{Error, Float, Tensor};

type Kernel<Op, F> = fn(&Op, &mut [Tensor<F>], &[usize]) -> Result<Tensor<F>, Error>;

/// A primal at both widths. A `static` of this type makes the compiler emit them in this crate.
pub(crate) struct Kernels<Op>(pub Kernel<Op, f32>, pub Kernel<Op, f64>);

impl<Op: 'static> Kernels<Op> {
    #[inline]
    pub fn get<F: Float>(&self) -> Kernel<Op, F> {
        let both: [&dyn Any; 2] = [&self.0, &self.1];
        *both.iter().find_map(|kernel| kernel.downcast_ref()).expect("a float is f32 or f64")
    }
}

/// `Op::kernel`, which has the signature of `Primitive::primal`, as compiled in this crate.
macro_rules! compiled {
    ($Op:ty) => {{
        static KERNELS: $crate::kernel::Kernels<$Op> = $crate::kernel::Kernels(<$Op>::kernel, <$Op>::kernel);
        KERNELS.get()
    }};
}

pub(crate) use compiled;
