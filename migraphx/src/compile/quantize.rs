//! Lowering a program's precision.

use migraphx_sys::{
    migraphx_program_parameters_t, migraphx_program_t, migraphx_quantize_op_names_t,
    migraphx_target_t,
};

use super::gpu;
use crate::error::{Result, ensure};
use crate::ffi::target::{Placement, Target};
use crate::ffi::{c_string, call, create, registry};
use crate::program::Program;
use crate::run::HostRun;
use crate::value::Inputs;

/// How to quantise a program.
#[derive(Clone, Debug, Default)]
pub struct QuantizeOptions<'a> {
    operators: Vec<String>,
    calibration: Vec<Inputs<'a>>,
    target: Option<Target>,
}

impl<'a> QuantizeOptions<'a> {
    /// Every operator that can be quantised, and no calibration.
    pub fn new() -> Self {
        Self::default()
    }

    /// Quantises only the operators named by these calls. For `f16` and `bf16` they can be any. For
    /// `int8`, MIGraphX accepts only `dot` and `convolution` together, and for `fp8` no choice.
    #[doc(
        alias = "migraphx_quantize_op_names_add",
        alias = "migraphx_quantize_int8_options_add_op_name"
    )]
    #[must_use]
    pub fn operator(mut self, name: impl Into<String>) -> Self {
        self.operators.push(name.into());
        self
    }

    /// Adds typical inputs, from which the 8-bit forms choose their scales. With none, MIGraphX
    /// assumes that values lie within about ±2.
    #[doc(alias = "migraphx_quantize_int8_options_add_calibration_data")]
    #[doc(alias = "migraphx_quantize_fp8_options_add_calibration_data")]
    #[must_use]
    pub fn calibration(mut self, inputs: Inputs<'a>) -> Self {
        self.calibration.push(inputs);
        self
    }

    /// Where the calibration runs; `ref` by default. For `gpu` it is the thread's current device.
    #[must_use]
    pub fn target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }
}

/// Each consumes the program, since MIGraphX leaves it half rewritten if it fails. The inputs and
/// the results keep their types.
///
/// # Errors
///
/// [`Load`](crate::ErrorKind::Load) if this MIGraphX lacks the precision,
/// [`InvalidValue`](crate::ErrorKind::InvalidValue) for an option that the precision does not take,
/// and [`InvalidInput`](crate::ErrorKind::InvalidInput) for calibration inputs that do not fit.
impl Program {
    /// Computes in `f16`.
    #[doc(
        alias = "migraphx_quantize_fp16",
        alias = "migraphx_quantize_fp16_with_op_names"
    )]
    pub fn quantize_fp16(self, options: &QuantizeOptions<'_>) -> Result<Self> {
        // SAFETY: as `narrowed` promises.
        self.narrowed(options, |program, names| unsafe {
            call!(migraphx_quantize_fp16_with_op_names(program, names))
        })
    }

    /// Computes in `bf16`. Needs ROCm 7.0.
    #[doc(
        alias = "migraphx_quantize_bf16",
        alias = "migraphx_quantize_bf16_with_op_names"
    )]
    pub fn quantize_bf16(self, options: &QuantizeOptions<'_>) -> Result<Self> {
        // SAFETY: as `narrowed` promises.
        self.narrowed(options, |program, names| unsafe {
            call!(migraphx_quantize_bf16_with_op_names(program, names))
        })
    }

    /// Computes `dot` and `convolution` in `i8`.
    #[doc(
        alias = "migraphx_quantize_int8",
        alias = "migraphx_quantize_int8_options_create"
    )]
    pub fn quantize_int8(self, options: &QuantizeOptions<'_>) -> Result<Self> {
        // SAFETY: the C options are new, and copy the names and the maps. The rest is as
        // `calibrated` promises.
        self.calibrated(options, |program, target, maps| unsafe {
            let raw = create!(migraphx_quantize_int8_options_create())?;
            for name in &options.operators {
                let name = c_string(name)?;
                call!(migraphx_quantize_int8_options_add_op_name(
                    raw.as_raw(),
                    name.as_ptr()
                ))?;
            }
            for &map in maps {
                call!(migraphx_quantize_int8_options_add_calibration_data(
                    raw.as_raw(),
                    map
                ))?;
            }
            call!(migraphx_quantize_int8(program, target, raw.as_raw()))
        })
    }

    /// Computes in an 8-bit float. Needs ROCm 6.4.
    #[doc(
        alias = "migraphx_quantize_fp8",
        alias = "migraphx_quantize_fp8_options_create"
    )]
    pub fn quantize_fp8(self, options: &QuantizeOptions<'_>) -> Result<Self> {
        ensure!(
            options.operators.is_empty(),
            InvalidValue,
            "`fp8` takes no choice of operators"
        );
        // SAFETY: the C options are new, and copy the maps. The rest is as `calibrated` promises.
        self.calibrated(options, |program, target, maps| unsafe {
            let raw = create!(migraphx_quantize_fp8_options_create())?;
            for &map in maps {
                call!(migraphx_quantize_fp8_options_add_calibration_data(
                    raw.as_raw(),
                    map
                ))?;
            }
            call!(migraphx_quantize_fp8(program, target, raw.as_raw()))
        })
    }

    /// Gives `quantize` an owned program that is not compiled, and a live list of operators.
    fn narrowed(
        mut self,
        options: &QuantizeOptions<'_>,
        quantize: impl FnOnce(migraphx_program_t, migraphx_quantize_op_names_t) -> Result<()>,
    ) -> Result<Self> {
        ensure!(
            options.calibration.is_empty(),
            InvalidValue,
            "only the 8-bit forms take calibration inputs"
        );
        self.note_loop_order()?;
        // SAFETY: the function has no input. No names stand for all.
        let names = unsafe { create!(migraphx_quantize_op_names_create()) }?;
        for name in &options.operators {
            let (names, name) = (names.as_raw(), c_string(name)?);
            // SAFETY: the list is this call's own, and copies the name.
            unsafe { call!(migraphx_quantize_op_names_add(names, name.as_ptr())) }?;
        }
        let _tables = registry::read();
        quantize(self.as_raw(), names.as_raw())?;
        Self::new(self.handle, self.metadata)
    }

    /// Gives `quantize` an owned program that can be compiled for the target, and maps that fit it
    /// exactly and point at memory that it may write.
    fn calibrated(
        mut self,
        options: &QuantizeOptions<'_>,
        quantize: impl FnOnce(
            migraphx_program_t,
            migraphx_target_t,
            &[migraphx_program_parameters_t],
        ) -> Result<()>,
    ) -> Result<Self> {
        let is_dynamic = self
            .parameters
            .iter()
            .any(|parameter| parameter.shape().is_dynamic());
        ensure!(
            !is_dynamic || options.calibration.is_empty(),
            NotSupported,
            "MIGraphX cannot calibrate a program with dynamic inputs"
        );
        let target = options.target.unwrap_or(Target::Ref);
        let _current = Placement::new(target, None, false)?.enter()?;
        let raw_target = target.as_raw()?;
        if target == Target::Gpu {
            self = gpu::prepare(self, true)?;
        }
        self.note_loop_order()?;
        let mut runs = options
            .calibration
            .iter()
            .map(|_| HostRun::new(&self, true))
            .collect::<Result<Vec<_>>>()?;
        let maps = runs
            .iter_mut()
            .zip(&options.calibration)
            .map(|(run, inputs)| run.bind(&self, inputs));
        let maps = maps
            .collect::<Result<Vec<_>>>()
            .map_err(|error| error.context("calibration"))?;
        let _tables = registry::read();
        quantize(self.as_raw(), raw_target, &maps)?;
        Self::new(self.handle, self.metadata)
    }
}
