//! The options for reading an ONNX model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use migraphx_sys::migraphx_onnx_options;
use model_check::onnx::Settings;

use crate::error::{Result, ensure};
use crate::ffi::{Owned, c_string, call, create};
use crate::value::DynamicDimension;
use crate::value::shape_handle::{dimension_handle, dimensions_handle};

/// How to read an ONNX model.
///
/// MIGraphX fixes every length when it reads a model. A symbolic dimension, such as `batch`, becomes
/// 1 unless these options say otherwise.
///
/// ```
/// use migraphx::OnnxOptions;
///
/// let by_symbol = OnnxOptions::new().dimension("batch", 4).dimension("sequence", 128);
/// let fixed = OnnxOptions::new().input_lengths("input_ids", &[4, 128]);
/// let any_batch = OnnxOptions::new().dynamic_input("image", [1..=8, 3..=3, 224..=224, 224..=224]);
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "migraphx_onnx_options_create")]
pub struct OnnxOptions {
    /// A fixed length is a dimension that allows only that length.
    pub(crate) inputs: BTreeMap<String, Vec<DynamicDimension>>,
    pub(crate) symbols: BTreeMap<String, DynamicDimension>,
    pub(crate) default_dimension: Option<DynamicDimension>,
    pub(crate) default_loop_iterations: Option<u32>,
    pub(crate) limit_loop_iterations: Option<u32>,
    pub(crate) external_data: Option<PathBuf>,
    /// Set only by the `unsafe` method of this name.
    pub(crate) unchecked: bool,
}

impl OnnxOptions {
    /// MIGraphX's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the lengths of the input `name`. No lengths make it a scalar.
    #[doc(alias = "migraphx_onnx_options_set_input_parameter_shape")]
    #[must_use]
    pub fn input_lengths(self, name: impl Into<String>, lengths: &[usize]) -> Self {
        self.dynamic_input(name, lengths.iter().copied())
    }

    /// Lets the lengths of the input `name` be chosen at each run.
    #[doc(alias = "migraphx_onnx_options_set_dyn_input_parameter_shape")]
    #[must_use]
    pub fn dynamic_input<D: Into<DynamicDimension>>(
        mut self,
        name: impl Into<String>,
        dimensions: impl IntoIterator<Item = D>,
    ) -> Self {
        self.inputs.insert(
            name.into(),
            dimensions.into_iter().map(Into::into).collect(),
        );
        self
    }

    /// Sets the length (`4`) or the range (`1..=8`) of the symbol `name`, in every input that has
    /// it. Lengths that are set for a whole input come first.
    ///
    /// A symbol that is a sum, such as `past_length + 1`, follows from its terms.
    /// [`OnnxSignature`](crate::OnnxSignature) gives a model's symbols, and any other name is an error.
    #[must_use]
    pub fn dimension(
        mut self,
        name: impl Into<String>,
        length: impl Into<DynamicDimension>,
    ) -> Self {
        self.symbols.insert(name.into(), length.into());
        self
    }

    /// The length (`4`) or the range (`1..=8`) of every symbolic dimension that is not otherwise set.
    #[doc(alias = "migraphx_onnx_options_set_default_dim_value")]
    #[doc(alias = "migraphx_onnx_options_set_default_dyn_dim_value")]
    #[must_use]
    pub fn default_dimension(mut self, dimension: impl Into<DynamicDimension>) -> Self {
        self.default_dimension = Some(dimension.into());
        self
    }

    /// The iterations that a `Loop` has room for if its trip count is not a constant; 10 by default.
    #[doc(alias = "migraphx_onnx_options_set_default_loop_iterations")]
    #[must_use]
    pub fn default_loop_iterations(mut self, iterations: u32) -> Self {
        self.default_loop_iterations = Some(iterations);
        self
    }

    /// The most iterations that any `Loop` has room for; 65,535 by default.
    #[doc(alias = "migraphx_onnx_options_set_limit_loop_iterations")]
    #[must_use]
    pub fn limit_loop_iterations(mut self, iterations: u32) -> Self {
        self.limit_loop_iterations = Some(iterations);
        self
    }

    /// The folder of the model's external weights. For a model in a file, it is that file's folder
    /// by default.
    #[doc(alias = "migraphx_onnx_options_set_external_data_path")]
    #[must_use]
    pub fn external_data_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.external_data = Some(folder.into());
        self
    }

    /// Hands the model to MIGraphX as it is, for a MIGraphX that can do more than this crate knows.
    ///
    /// Nothing is checked, neither the model nor the values of its inputs at each run, and no node
    /// that MIGraphX is known to compute wrongly is replaced.
    ///
    /// # Safety
    ///
    /// MIGraphX can parse, compile and run each model that is read with these options or a clone of
    /// them, on the inputs that it will be given, without undefined behaviour.
    #[must_use]
    pub unsafe fn unchecked(mut self) -> Self {
        self.unchecked = true;
        self
    }

    /// What these options mean for the check.
    pub(super) fn to_settings(&self) -> Settings {
        let fixed =
            |dimension: &DynamicDimension| dimension.is_fixed().then(|| *dimension.range().end());
        let mut settings = Settings::default();
        for (name, dimensions) in &self.inputs {
            settings
                .input_dimensions
                .insert(name.clone(), dimensions.iter().map(fixed).collect());
        }
        if let Some(dimension) = &self.default_dimension {
            settings.default_dimension = fixed(dimension);
        }
        if let Some(iterations) = self.default_loop_iterations {
            settings.default_loop_iterations = iterations;
        }
        if let Some(iterations) = self.limit_loop_iterations {
            settings.limit_loop_iterations = iterations;
        }
        settings.external_data = self.external_data.clone();
        settings
    }

    /// The C options, less the folder of the external data.
    pub(super) fn to_handle(&self) -> Result<Owned<migraphx_onnx_options>> {
        let loops = [self.default_loop_iterations, self.limit_loop_iterations];
        ensure!(
            !loops.contains(&Some(0)),
            InvalidValue,
            "a loop needs room for at least one iteration"
        );
        // MIGraphX refuses a mixture of the two kinds, and reads fixed ranges as fixed lengths.
        let all_fixed = self
            .inputs
            .values()
            .flatten()
            .all(DynamicDimension::is_fixed);
        // SAFETY: the options are new, and copy whatever they are given.
        unsafe {
            let handle = create!(migraphx_onnx_options_create())?;
            let options = handle.as_raw();
            for (name, dimensions) in &self.inputs {
                let name = c_string(name)?;
                if all_fixed {
                    let mut lengths: Vec<usize> = dimensions
                        .iter()
                        .map(|fixed| *fixed.range().end())
                        .collect();
                    let (start, rank) = (lengths.as_mut_ptr(), lengths.len());
                    call!(migraphx_onnx_options_set_input_parameter_shape(
                        options,
                        name.as_ptr(),
                        start,
                        rank
                    ))?;
                } else {
                    let ranges = dimensions_handle(dimensions)?;
                    call!(migraphx_onnx_options_set_dyn_input_parameter_shape(
                        options,
                        name.as_ptr(),
                        ranges.as_raw()
                    ))?;
                }
            }
            if let Some(dimension) = &self.default_dimension {
                let dimension = dimension_handle(dimension)?;
                call!(migraphx_onnx_options_set_default_dyn_dim_value(
                    options,
                    dimension.as_raw()
                ))?;
            }
            if let Some(iterations) = self.default_loop_iterations {
                call!(migraphx_onnx_options_set_default_loop_iterations(
                    options,
                    iterations.into()
                ))?;
            }
            if let Some(iterations) = self.limit_loop_iterations {
                call!(migraphx_onnx_options_set_limit_loop_iterations(
                    options,
                    iterations.into()
                ))?;
            }
            Ok(handle)
        }
    }
}
