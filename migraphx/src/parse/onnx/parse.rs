//! Turning an ONNX model into a program.

use std::path::Path;

use super::check::{self, Settings, Source};
use super::input_rules;
use super::options::OnnxOptions;
use super::source::read_file;
use crate::error::{ErrorKind, Result, ensure};
use crate::ffi::{c_path, call, create, registry};
use crate::program::{Metadata, Program};
use crate::value::DynamicDimension;

impl Program {
    /// Reads an ONNX model from a file, with the default [options](OnnxOptions).
    #[doc(alias = "migraphx_parse_onnx")]
    pub fn parse_onnx(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse_onnx_with(path, &OnnxOptions::new())
    }

    /// Reads an ONNX model from a file.
    ///
    /// The model is checked before MIGraphX sees it, so that a damaged one is an
    /// [`InvalidModel`](ErrorKind::InvalidModel) error and not a crash. That does not make a
    /// hostile model harmless: run those in a process of their own.
    pub fn parse_onnx_with(path: impl AsRef<Path>, options: &OnnxOptions) -> Result<Self> {
        let path = path.as_ref();
        read_file(path, |source| parse(source, Model::File(path), options))
    }

    /// Reads an ONNX model from memory. If it has external data, the options must name
    /// [their folder](OnnxOptions::external_data_folder).
    #[doc(alias = "migraphx_parse_onnx_buffer")]
    pub fn parse_onnx_buffer(model: &[u8], options: &OnnxOptions) -> Result<Self> {
        parse(Source::from_bytes(model), Model::Buffer(model), options)
    }
}

enum Model<'a> {
    File(&'a Path),
    Buffer(&'a [u8]),
}

/// Checks `source` and then has MIGraphX parse `model`, which is the same bytes.
fn parse(source: Source, model: Model, options: &OnnxOptions) -> Result<Program> {
    let handle = options.to_handle()?;
    let beside = match model {
        Model::File(path) => path.parent(),
        Model::Buffer(_) => None,
    };
    let checked = check::model(source, beside, &settings(options))?;

    // MIGraphX would take an empty path for none.
    let folder = options
        .external_data
        .as_ref()
        .map(|folder| c_path(&Path::new(".").join(folder)))
        .transpose()?;
    let tables = registry::read();
    // SAFETY: the options are this call's own, the strings end in NUL, and the model is only read.
    let parsed = unsafe {
        if let Some(folder) = folder {
            call!(migraphx_onnx_options_set_external_data_path(
                handle.as_raw(),
                folder.as_ptr()
            ))?;
        }
        match model {
            // Only this form finds external data beside the model in every release.
            Model::File(path) => {
                let name = c_path(path)?;
                create!(migraphx_parse_onnx(name.as_ptr(), handle.as_raw()))
            }
            Model::Buffer(bytes) => create!(migraphx_parse_onnx_buffer(
                bytes.as_ptr().cast(),
                bytes.len(),
                handle.as_raw()
            )),
        }
    };
    drop(tables);
    let metadata = Metadata {
        rules: input_rules::from_deferred(checked.deferred),
        ..Metadata::default()
    };
    let program = Program::new(
        parsed.map_err(|error| error.meaning(ErrorKind::InvalidModel))?,
        metadata,
    )?;

    // The results that remain would silently move up.
    let (made, outputs) = (program.output_shapes().len(), checked.outputs);
    ensure!(
        made == outputs.len(),
        NotSupported,
        "MIGraphX computes only {made} of the outputs {outputs:?}; remove those that are optional \
         outputs of an operator, such as the indices of MaxPool"
    );
    Ok(program)
}

fn settings(options: &OnnxOptions) -> Settings {
    let fixed =
        |dimension: &DynamicDimension| dimension.is_fixed().then(|| *dimension.range().end());
    let defaults = Settings::default();
    Settings {
        input_dims: options
            .inputs
            .iter()
            .map(|(name, dimensions)| (name.clone(), dimensions.iter().map(fixed).collect()))
            .collect(),
        default_dim: options
            .default_dimension
            .as_ref()
            .map_or(defaults.default_dim, fixed),
        default_loop_iterations: options
            .default_loop_iterations
            .map_or(defaults.default_loop_iterations, i64::from),
        max_loop_iterations: options
            .limit_loop_iterations
            .map_or(defaults.max_loop_iterations, i64::from),
        external_data: options.external_data.clone(),
    }
}
