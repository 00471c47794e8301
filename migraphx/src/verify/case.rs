//! A program with the settings under which it is verified.

use super::compare::Tolerance;
use crate::compile::CompileOptions;
use crate::error::Result;
use crate::program::Program;
use crate::value::{Argument, Inputs};

/// A named program, and how to verify it.
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "verify_program")]
pub struct Case<'a> {
    pub(super) name: String,
    pub(super) program: &'a Program,
    pub(super) tolerance: Tolerance,
    pub(super) options: CompileOptions,
    seed: u64,
    given: Inputs<'a>,
}

impl<'a> Case<'a> {
    /// A case with generated inputs and the default tolerance, which runs on device memory. The
    /// name appears in the report, and is what
    /// [`disable_test_for`](super::Verifier::disable_test_for) matches.
    pub fn new(name: impl Into<String>, program: &'a Program) -> Self {
        Self {
            name: name.into(),
            program,
            tolerance: Tolerance::default(),
            options: CompileOptions::new().offload_copy(false),
            seed: 0,
            given: Inputs::new(),
        }
    }

    /// How much error each output may have.
    pub fn tolerance(mut self, tolerance: Tolerance) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// The options to compile with. With [`offload_copy`](CompileOptions::offload_copy) MIGraphX
    /// owns the output buffers, so an element that it never writes shows only as a wrong value.
    pub fn compile_options(mut self, options: CompileOptions) -> Self {
        self.options = options;
        self
    }

    /// The seed of the [generated inputs](Program::generate_inputs). It is 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Uses `argument` for the input `name` in place of a generated one. That suits a mask, a
    /// condition or a real sample, and chooses the lengths of a dynamic input.
    pub fn input(mut self, name: impl Into<String>, argument: Argument<'a>) -> Self {
        self.given.insert(name, argument);
        self
    }

    pub(super) fn inputs(&self) -> Result<Inputs<'a>> {
        let mut inputs = self.program.generate_inputs(self.seed)?;
        for (name, argument) in &self.given {
            inputs.insert(name, argument.clone().into_owned()?);
        }
        Ok(inputs)
    }
}
