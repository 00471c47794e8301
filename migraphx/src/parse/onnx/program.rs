//! Turning an ONNX model into a program.

use std::path::{Path, PathBuf};

use migraphx_sys::migraphx_program;
use model_check::{Source, onnx};

use super::options::OnnxOptions;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::ffi::{Owned, c_path, call, create, registry};
use crate::parse::input::Input;
use crate::program::{Metadata, Program};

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
    ///
    /// Nodes that MIGraphX is known to compute wrongly are replaced or refused. Where it gets only
    /// some values wrong, a warning goes to the `log` crate.
    ///
    /// # Errors
    ///
    /// [`InvalidModel`](ErrorKind::InvalidModel) if the model is damaged, does not fit the options
    /// or has a node that MIGraphX cannot take; [`NotSupported`](ErrorKind::NotSupported) if
    /// MIGraphX leaves out one of its outputs; [`Io`](ErrorKind::Io) if the file cannot be read;
    /// [`Load`](ErrorKind::Load) without MIGraphX.
    pub fn parse_onnx_with(path: impl AsRef<Path>, options: &OnnxOptions) -> Result<Self> {
        parse(Input::File(path.as_ref()), options)
    }

    /// Reads an ONNX model from memory. If it has external data, the options must name
    /// [their folder](OnnxOptions::external_data_folder).
    #[doc(alias = "migraphx_parse_onnx_buffer")]
    pub fn parse_onnx_buffer(model: &[u8], options: &OnnxOptions) -> Result<Self> {
        parse(Input::Buffer(model), options)
    }
}

/// The files, besides `model`, that parsing it would read.
pub(crate) fn external_files(model: &Path, options: &OnnxOptions) -> Result<Vec<PathBuf>> {
    let folder = options.external_data.as_deref().or(model.parent());
    Input::File(model).read(|source| Ok(onnx::external_files(source, folder)?))
}

fn parse(input: Input, options: &OnnxOptions) -> Result<Program> {
    input.read(|source| {
        let inputs = || Ok::<_, Error>(onnx::describe(input.source()?)?.inputs);
        let applied = match options.symbols.is_empty() {
            true => options.clone(),
            false => options.with_symbols_applied(&inputs()?)?,
        };
        if options.unchecked {
            // SAFETY: whoever set the option has vouched for the model.
            let handle = unsafe { parse_as_it_is(input, None, &applied) }?;
            let mut program = Program::new(handle, Metadata::default())?;
            let outputs = onnx::describe(source).map(|model| model.outputs).unwrap_or_default();
            if outputs.len() == program.output_shapes().len() {
                program.metadata.output_names = outputs.into_iter().map(|each| each.name).collect();
            }
            return Ok(program);
        }
        parse_checked(input, source, &applied).map_err(|error| {
            let inputs = inputs().unwrap_or_default();
            let unset = options.unset_symbols(&inputs);
            if unset.is_empty() || error.kind() != ErrorKind::InvalidModel {
                return error;
            }
            error.context(format_args!(
                "the symbolic dimensions {unset:?} became 1, since `OnnxOptions::dimension` does not set them"
            ))
        })
    })
}

/// Checks `source` and then has MIGraphX parse `input`, which is the same bytes.
fn parse_checked(input: Input, source: Source, options: &OnnxOptions) -> Result<Program> {
    // Options that cannot be used are reported before the model is.
    options.to_handle()?;
    let checked = onnx::check(source, input.folder(), &options.to_settings())?;
    let folder = input.folder().filter(|_| checked.has_external_data);
    // SAFETY: it is given only the model that has passed the check, or the first of its nodes.
    let parse = |input: Input, folder| unsafe { parse_as_it_is(input, folder, options) };
    let parsed = match checked.rewritten(input.source()?)? {
        Some(bytes) => parse(Input::Buffer(&bytes), folder),
        None => parse(input, None),
    };
    let handle = parsed.map_err(|error| {
        // MIGraphX does not say which node cannot take a dynamic shape, so it is asked about parts
        // of the model.
        let is_dynamic = |error: &Error| error.to_string().to_lowercase().contains("dynamic");
        let fails = |part: &[u8]| parse(Input::Buffer(part), folder).is_err_and(|own| is_dynamic(&own));
        let source = input.source().ok().filter(|_| is_dynamic(&error));
        match source.and_then(|source| checked.first_failing_node(source, fails)) {
            Some(node) => error.context(format_args!(
                "MIGraphX needs fixed lengths for {node}; parse and compile a program for each length"
            )),
            None => error,
        }
    })?;
    let metadata = Metadata {
        rules: checked.rules,
        loop_order: (!checked.has_subgraphs).then(Default::default),
        output_names: checked.outputs,
        warnings: checked.warnings,
        lacks_attention: !checked.has_attention,
        ..Metadata::default()
    };
    metadata.log_warnings();
    let program = Program::new(handle, metadata)?;

    // The results that remain would silently move up.
    let (made, outputs) = (program.output_shapes().len(), program.output_names());
    ensure!(
        made == outputs.len(),
        NotSupported,
        "MIGraphX computes only {made} of the outputs {outputs:?}; remove those that are optional \
         outputs of an operator, such as the indices of MaxPool"
    );
    Ok(program)
}

/// `folder` has the external data, unless the options name another or the input is a file.
///
/// # Safety
///
/// MIGraphX can parse the model without undefined behaviour.
unsafe fn parse_as_it_is(
    input: Input,
    folder: Option<&Path>,
    options: &OnnxOptions,
) -> Result<Owned<migraphx_program>> {
    let handle = options.to_handle()?;
    let (raw, _tables) = (handle.as_raw(), registry::read());
    // SAFETY: the caller's promise. The options are this call's own, the strings end in NUL, and
    // the model is only read.
    unsafe {
        if let Some(folder) = options.external_data.as_deref().or(folder) {
            // MIGraphX would take an empty path for none.
            let folder = c_path(&Path::new(".").join(folder))?;
            call!(migraphx_onnx_options_set_external_data_path(
                raw,
                folder.as_ptr()
            ))?;
        }
        match input {
            // Only this form finds external data beside the model in every release.
            Input::File(path) => {
                let name = c_path(path)?;
                create!(migraphx_parse_onnx(name.as_ptr(), raw))
            }
            Input::Buffer(bytes) => create!(migraphx_parse_onnx_buffer(
                bytes.as_ptr().cast(),
                bytes.len(),
                raw
            )),
        }
    }
    .map_err(|error| error.meaning(ErrorKind::InvalidModel))
}
