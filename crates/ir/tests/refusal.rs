//! A system that denies executable memory gets the interpreter, and is told so.

use std::io;

use dualtape_core::Error;
use dualtape_ir::graph::{Graph, Width};
use dualtape_ir::native::{Backend, Native, Routine};
use dualtape_ir::plumbing::{Executable, Frame, Looped, Planes, Sweep, Trace, Workspace, trace};

struct Denied;

// SAFETY: it gives no code.
unsafe impl Backend for Denied {
    fn name(&self) -> &'static str {
        "denied"
    }

    fn lanes(&self, _: Width) -> usize {
        4
    }

    fn straight(&self, _: &Graph) -> io::Result<Native> {
        Err(io::ErrorKind::PermissionDenied.into())
    }

    fn looped(&self, routine: &Routine) -> io::Result<Native> {
        self.straight(&routine.graph)
    }
}

fn sum_of_squares(len: usize) -> Result<Trace<f64>, Error> {
    let traced = trace([&vec![0.0; len], &[], &[], &[]], usize::MAX, true, &mut |[x, ..]| {
        Ok([vec![x.iter().map(|&x| x * x).sum()], Vec::new(), Vec::new()])
    });
    Ok(traced?.expect("it has no limit"))
}

#[test]
fn straight_line_code_is_interpreted() -> Result<(), Error> {
    let recording = sum_of_squares(2)?.distinct(usize::MAX).expect("it has no limit");
    let executable = Executable::new(&recording, Some(&Denied)).expect("it is small");
    let mut value = [0.0];
    let mut frame = Frame { inputs: [&[3.0, 4.0], &[], &[], &[]], outputs: [&mut value, &mut [], &mut []] };
    assert!(executable.run(&mut frame, &mut Workspace::default()));
    assert_eq!((value, executable.refusal()), ([25.0], Some("permission denied")));
    Ok(())
}

#[test]
fn loops_are_interpreted() -> Result<(), Error> {
    let looped = Looped::new(sum_of_squares(999)?, Some(&Denied)).expect("it repeats");
    let (mut value, mut gradient) = ([0.0], [0.0; 999]);
    let (pushed, pulled) = ([&mut value[..], &mut []], [&mut gradient[..], &mut []]);
    let mut sweep = Sweep {
        x: &[3.0; 999],
        parameters: &[],
        tangent: None,
        cotangent: Some(&[1.0]),
        pushed,
        pulled,
        assembly: None,
        wants_outputs: true,
    };
    assert!(looped.sweep(&mut sweep, &mut Planes::default())?);
    assert_eq!((value, gradient, looped.refusal()), ([8991.0], [6.0; 999], Some("permission denied")));
    Ok(())
}
