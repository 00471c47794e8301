//! Reading TensorFlow graphs.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use migraphx_sys::migraphx_tf_options;
use model_check::{Source, tensorflow};

use crate::error::{Error, ErrorKind, Result, ensure};
use crate::ffi::mxr;
use crate::ffi::{Owned, c_path, c_string, call, create, registry};
use crate::program::{Metadata, Program};
use crate::value::parameter;

/// How to read a frozen TensorFlow graph.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "migraphx_tf_options_create")]
pub struct TfOptions {
    nhwc: bool,
    default_dimension: Option<usize>,
    inputs: BTreeMap<String, Vec<usize>>,
    outputs: Vec<String>,
}

impl TfOptions {
    /// MIGraphX's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the graph's images have their channels last. The program's inputs have them first.
    #[doc(alias = "migraphx_tf_options_set_nhwc")]
    #[must_use]
    pub fn nhwc(mut self, on: bool) -> Self {
        self.nhwc = on;
        self
    }

    /// The length of every dimension that the graph leaves open; 1 by default.
    #[doc(alias = "migraphx_tf_options_set_default_dim_value")]
    #[must_use]
    pub fn default_dimension(mut self, length: usize) -> Self {
        self.default_dimension = Some(length);
        self
    }

    /// Sets the lengths of the input `name`.
    #[doc(alias = "migraphx_tf_options_set_input_parameter_shape")]
    #[must_use]
    pub fn input_lengths(mut self, name: impl Into<String>, lengths: &[usize]) -> Self {
        self.inputs.insert(name.into(), lengths.to_vec());
        self
    }

    /// The nodes whose values the program returns.
    #[doc(alias = "migraphx_tf_options_set_output_names")]
    #[must_use]
    pub fn outputs<N: Into<String>>(mut self, names: impl IntoIterator<Item = N>) -> Self {
        self.outputs = names.into_iter().map(Into::into).collect();
        self
    }

    fn to_handle(&self) -> Result<Owned<migraphx_tf_options>> {
        let outputs = self
            .outputs
            .iter()
            .map(|name| c_string(name))
            .collect::<Result<Vec<_>>>()?;
        let mut outputs: Vec<_> = outputs.iter().map(|name| name.as_ptr()).collect();
        // SAFETY: the options are new, and only read and copy what they are given.
        unsafe {
            let handle = create!(migraphx_tf_options_create())?;
            let options = handle.as_raw();
            call!(migraphx_tf_options_set_nhwc(options, self.nhwc))?;
            call!(migraphx_tf_options_set_output_names(
                options,
                outputs.as_mut_ptr(),
                outputs.len()
            ))?;
            if let Some(length) = self.default_dimension {
                call!(migraphx_tf_options_set_default_dim_value(options, length))?;
            }
            for (name, lengths) in &self.inputs {
                let (name, start) = (c_string(name)?, lengths.as_ptr().cast_mut());
                call!(migraphx_tf_options_set_input_parameter_shape(
                    options,
                    name.as_ptr(),
                    start,
                    lengths.len()
                ))?;
            }
            Ok(handle)
        }
    }
}

impl Program {
    /// Reads a frozen TensorFlow graph from a file, with the default [options](TfOptions).
    #[doc(alias = "migraphx_parse_tf")]
    pub fn parse_tf(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse_tf_with(path, &TfOptions::new())
    }

    /// Reads a frozen TensorFlow graph from a file.
    pub fn parse_tf_with(path: impl AsRef<Path>, options: &TfOptions) -> Result<Self> {
        let path = path.as_ref();
        Self::parse_tf_buffer(&mxr::read(path)?, options)
            .map_err(|error| error.context(path.display()))
    }

    /// Reads a frozen TensorFlow graph from memory.
    ///
    /// # Errors
    ///
    /// [`InvalidModel`](ErrorKind::InvalidModel) if the graph is damaged, lacks an input that the
    /// options name, or has an operator that MIGraphX does not know.
    #[doc(alias = "migraphx_parse_tf_buffer")]
    pub fn parse_tf_buffer(graph: &[u8], options: &TfOptions) -> Result<Self> {
        tensorflow::check(Source::from_bytes(graph))?;
        let handle = options.to_handle()?;
        let _tables = registry::read();
        // SAFETY: the options are live, and the graph is only read.
        let parsed = match unsafe {
            create!(migraphx_parse_tf_buffer(
                graph.as_ptr().cast(),
                graph.len(),
                handle.as_raw()
            ))
        } {
            // Older releases read only files.
            Err(error) if error.kind() == ErrorKind::Load => {
                let mut file = mxr::scratch_file()?;
                file.write_all(graph)
                    .map_err(|error| Error::io("write", file.path(), error))?;
                let name = c_path(file.path())?;
                // SAFETY: the options are live, and the name ends in NUL.
                unsafe { create!(migraphx_parse_tf(name.as_ptr(), handle.as_raw())) }
            }
            parsed => parsed,
        };
        let program = Self::new(
            parsed.map_err(|error| error.meaning(ErrorKind::InvalidModel))?,
            Metadata {
                lacks_attention: true,
                loop_order: Some(Default::default()),
                ..Metadata::default()
            },
        )?;
        for name in options.inputs.keys() {
            let known = program.parameter_shape(name).is_some();
            ensure!(
                known,
                InvalidModel,
                "the graph has no input `{name}`; it takes {}",
                parameter::describe(program.parameters())
            );
        }
        Ok(program)
    }
}
