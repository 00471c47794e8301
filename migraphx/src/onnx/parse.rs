//! Turning an ONNX model into a program.

use std::path::Path;

use super::options::OnnxOptions;
use crate::error::{ErrorKind, Result, ensure};
use crate::mxr;
use crate::program::{Metadata, Program};
use crate::raw::{c_path, call, create, registry};

impl Program {
    /// Reads an ONNX model from a file, with the default [options](OnnxOptions).
    #[doc(alias = "migraphx_parse_onnx")]
    pub fn parse_onnx(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse_onnx_with(path, &OnnxOptions::new())
    }

    /// Reads an ONNX model from a file.
    pub fn parse_onnx_with(path: impl AsRef<Path>, options: &OnnxOptions) -> Result<Self> {
        let path = path.as_ref();
        parse(&mxr::read(path)?, Some(path), options).map_err(|error| error.context(path.display()))
    }

    /// Reads an ONNX model from memory.
    #[doc(alias = "migraphx_parse_onnx_buffer")]
    pub fn parse_onnx_buffer(model: &[u8], options: &OnnxOptions) -> Result<Self> {
        parse(model, None, options)
    }
}

/// Parses `model`, which was read from `file` if there is one.
fn parse(model: &[u8], file: Option<&Path>, options: &OnnxOptions) -> Result<Program> {
    ensure!(
        i32::try_from(model.len()).is_ok(),
        InvalidModel,
        "a model of 2 GiB or more must keep its weights in external files"
    );
    let metadata = Metadata::default();

    let handle = options.to_handle()?;
    let folder = options.external_data.as_deref().map(c_path).transpose()?;
    let name = file.map(c_path).transpose()?;
    let _tables = registry::read();
    // SAFETY: the options are this call's own, the strings end in NUL, and the model is only read.
    let parsed = unsafe {
        if let Some(folder) = folder {
            call!(migraphx_onnx_options_set_external_data_path(
                handle.as_ptr(),
                folder.as_ptr()
            ))?;
        }
        match name {
            // Only this form finds external data beside the model in every release.
            Some(name) => create!(migraphx_parse_onnx(name.as_ptr(), handle.as_ptr())),
            None => create!(migraphx_parse_onnx_buffer(
                model.as_ptr().cast(),
                model.len(),
                handle.as_ptr()
            )),
        }
    };
    Program::new(
        parsed.map_err(|error| error.meaning(ErrorKind::InvalidModel))?,
        metadata,
    )
}
