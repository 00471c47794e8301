//! Compiling a program for a target.

mod gpu;
mod quantize;

pub(crate) use gpu::is_mended;
pub use quantize::QuantizeOptions;

use hip::Device;
use migraphx_sys::migraphx_compile_options;

use crate::error::Result;
use crate::ffi::target::{Placement, Target};
use crate::ffi::{Owned, call, create, registry};
use crate::program::Program;
use crate::run::CompiledProgram;
use crate::workarounds::attention;

/// How to compile a program. Only the `gpu` target reads these.
#[derive(Clone, Debug, PartialEq)]
#[doc(alias = "migraphx_compile_options_create")]
pub struct CompileOptions {
    offload_copy: bool,
    fast_math: bool,
    exhaustive_tune: bool,
    device: Option<Device>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            offload_copy: true,
            fast_math: true,
            exhaustive_tune: false,
            device: None,
        }
    }
}

impl CompileOptions {
    /// Host memory, fast math, no exhaustive tuning, and the thread's current device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the program takes and returns host memory, and copies it to and from the GPU.
    ///
    /// It is on by default, unlike in C, so that [`eval`](CompiledProgram::eval) works on every
    /// target. With it off the program takes device memory, through
    /// [`enqueue`](CompiledProgram::enqueue).
    #[doc(alias = "migraphx_compile_options_set_offload_copy")]
    #[must_use]
    pub fn offload_copy(mut self, on: bool) -> Self {
        self.offload_copy = on;
        self
    }

    /// Whether functions such as GELU may be replaced by faster approximations.
    #[doc(alias = "migraphx_compile_options_set_fast_math")]
    #[must_use]
    pub fn fast_math(mut self, on: bool) -> Self {
        self.fast_math = on;
        self
    }

    /// Whether to time every candidate kernel, which makes compiling much slower.
    #[doc(alias = "migraphx_compile_options_set_exhaustive_tune_flag")]
    #[must_use]
    pub fn exhaustive_tune(mut self, on: bool) -> Self {
        self.exhaustive_tune = on;
        self
    }

    /// The GPU to compile for and run on.
    #[must_use]
    pub fn device(mut self, device: Device) -> Self {
        self.device = Some(device);
        self
    }

    pub(crate) fn switches(&self) -> [bool; 3] {
        [self.offload_copy, self.fast_math, self.exhaustive_tune]
    }

    pub(crate) fn placement(&self, target: Target) -> Result<Placement> {
        Placement::new(target, self.device, self.offload_copy)
    }

    fn to_handle(&self) -> Result<Owned<migraphx_compile_options>> {
        // SAFETY: the options are new.
        unsafe {
            let options = create!(migraphx_compile_options_create())?;
            call!(migraphx_compile_options_set_offload_copy(
                options.as_raw(),
                self.offload_copy
            ))?;
            call!(migraphx_compile_options_set_fast_math(
                options.as_raw(),
                self.fast_math
            ))?;
            call!(migraphx_compile_options_set_exhaustive_tune_flag(
                options.as_raw(),
                self.exhaustive_tune
            ))?;
            Ok(options)
        }
    }
}

impl Program {
    /// Looking costs a copy of the weights.
    fn may_have_attention(&self) -> bool {
        let known = self.metadata.operators.as_ref();
        !self.metadata.lacks_attention && known.is_none_or(|all| all.contains(attention::OPERATOR))
    }

    /// Compiles the program with the default [options](CompileOptions).
    ///
    /// MIGraphX rewrites a program in place, even when it fails, so this consumes it.
    /// [`try_clone`](Self::try_clone) keeps a copy for another target.
    #[doc(alias = "migraphx_program_compile")]
    pub fn compile(self, target: Target) -> Result<CompiledProgram> {
        self.compile_with(target, &CompileOptions::new())
    }

    /// Compiles the program with these options.
    ///
    /// # Errors
    ///
    /// [`TargetUnavailable`](crate::ErrorKind::TargetUnavailable) if the target or its device is
    /// missing, so that another can be tried on a [copy](Self::try_clone);
    /// [`NotSupported`](crate::ErrorKind::NotSupported) for a program that the target would get
    /// wrong; [`Io`](crate::ErrorKind::Io) if the temporary folder cannot hold the weights.
    /// MIGraphX's own refusals are [`Other`](crate::ErrorKind::Other).
    pub fn compile_with(
        mut self,
        target: Target,
        options: &CompileOptions,
    ) -> Result<CompiledProgram> {
        let placement = options.placement(target)?;
        let (raw_target, raw_options) = (target.as_raw()?, options.to_handle()?);
        let _current = placement.enter()?;
        let program = match target {
            Target::Gpu => gpu::prepare(self, false)?,
            _ if self.may_have_attention() => {
                self.rewrite(|form, edits, _| attention::plan(form, edits, false))?
            }
            _ => self.note_loop_order().map(|()| self)?,
        };
        let _tables = registry::read();
        // SAFETY: the program is owned, has instructions and has never been compiled. It is then
        // compiled for the placement.
        unsafe {
            call!(migraphx_program_compile(
                program.as_raw(),
                raw_target,
                raw_options.as_raw()
            ))?;
            let compiled = Program::new(program.handle, program.metadata)?;
            CompiledProgram::new(gpu::finish(compiled, placement)?, placement)
        }
    }
}
