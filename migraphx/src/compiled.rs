//! A program that can be run.

use std::fmt;

use migraphx_sys::migraphx_program_t;

use crate::argument::Argument;
use crate::error::Result;
use crate::inputs::Inputs;
use crate::parameter::Parameter;
use crate::program::Program;
use crate::raw::{create, registry};
use crate::run::HostRun;
use crate::shape::Shape;
use crate::target::Target;

/// A program compiled for a [`Target`].
pub struct CompiledProgram {
    pub(crate) program: Program,
    target: Target,
    host: HostRun,
}

impl CompiledProgram {
    pub(crate) fn new(program: Program, target: Target) -> Result<Self> {
        let copies = target != Target::Ref
            || program.metadata.operators.is_none()
            || program.may_write_inputs();
        Ok(Self {
            host: HostRun::new(&program, copies)?,
            program,
            target,
        })
    }

    /// The C program, which stays this object's.
    pub fn as_raw(&self) -> migraphx_program_t {
        self.program.as_raw()
    }

    /// What the program was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The inputs, in the order of their names.
    pub fn parameters(&self) -> &[Parameter] {
        self.program.parameters()
    }

    /// The shape of the input `name`, if there is one.
    pub fn parameter_shape(&self, name: &str) -> Option<&Shape> {
        self.program.parameter_shape(name)
    }

    /// The shapes of the results.
    pub fn output_shapes(&self) -> &[Shape] {
        self.program.output_shapes()
    }

    /// As [`Program::generate_inputs`].
    pub fn generate_inputs(&self, seed: u64) -> Result<Inputs<'static>> {
        self.program.generate_inputs(seed)
    }

    /// Runs the program on host memory, and waits for the results.
    pub fn eval<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, &'a Argument<'a>)>,
    ) -> Result<Vec<Argument<'static>>> {
        let map = self.host.bind(&self.program, inputs)?;
        let _tables = registry::read();
        // SAFETY: the program is compiled and borrowed exclusively, and the map fits it.
        unsafe {
            let results = create!(migraphx_program_run(self.as_raw(), map))?;
            self.host.collect(results, self.target == Target::Cpu)
        }
    }
}

impl fmt::Display for CompiledProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.program, f)
    }
}

impl fmt::Debug for CompiledProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CompiledProgram<{}>", self.target)?;
        self.program.write_signature(f)
    }
}
