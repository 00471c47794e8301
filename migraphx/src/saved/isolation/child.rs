//! The child's side, and the two files in its folder through which the parent talks to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rmpv::Value;

use crate::compile::CompileOptions;
use crate::error::{Error, ErrorKind::*, Result};
use crate::ffi::mxr::{self, Node};
use crate::ffi::target::Placement;
use crate::parse::OnnxOptions;
use crate::saved::cache::{Cache, CacheOutcome};
use crate::value::DynamicDimension;

const REQUEST: &str = "request";
const REFUSAL: &str = "refusal";

pub(super) fn write_request(
    folder: &Path,
    model: &Path,
    onnx: &OnnxOptions,
    placement: Placement,
    options: &CompileOptions,
) -> Result<()> {
    fn optional<T>(item: Option<T>, encode: impl Fn(T) -> Value) -> Value {
        item.into_iter().map(encode).collect()
    }
    let dimension = |dimension: &DynamicDimension| -> Value {
        let ends = <[usize; 2]>::from(dimension.range().into_inner());
        ends.iter().chain(dimension.optimals()).copied().collect()
    };
    let path = |path: &Path| path.as_os_str().as_bytes().into();
    // No `..`, so that a new option cannot be forgotten.
    let OnnxOptions {
        inputs,
        symbols,
        default_dimension,
        default_loop_iterations,
        limit_loop_iterations,
        external_data,
        unchecked,
    } = onnx;
    let inputs = inputs
        .iter()
        .map(|(name, all)| (&name[..], all.iter().map(dimension).collect()));
    let request = mxr::map([
        ("model", path(model)),
        ("inputs", mxr::map(inputs)),
        (
            "symbols",
            mxr::map(
                symbols
                    .iter()
                    .map(|(name, one)| (&name[..], dimension(one))),
            ),
        ),
        ("default", optional(default_dimension.as_ref(), dimension)),
        (
            "iterations",
            optional(*default_loop_iterations, Value::from),
        ),
        ("limit", optional(*limit_loop_iterations, Value::from)),
        ("data", optional(external_data.as_deref(), path)),
        ("unchecked", u8::from(*unchecked).into()),
        ("target", placement.target().name().into()),
        (
            "device",
            optional(placement.device(), |device| device.id().into()),
        ),
        (
            "switches",
            options.switches().map(u8::from).into_iter().collect(),
        ),
    ]);
    mxr::write(&folder.join(REQUEST), &mxr::encode(&request))
}

/// Does what the parent asked for, and ends the process.
pub(super) fn serve(folder: &Path) -> ! {
    let no_core = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the limit is valid, and the rest are numbers.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
    }
    let done = compile(folder)
        .or_else(|error| mxr::write(&folder.join(REFUSAL), format!("{error:?}").as_bytes()));
    // SAFETY: the files are written, and nothing that the libraries do at exit is wanted.
    unsafe { libc::_exit(done.is_err().into()) }
}

fn compile(folder: &Path) -> Result<()> {
    let bytes = mxr::read(&folder.join(REQUEST))?;
    let (request, _) = mxr::decode(&bytes)?;
    let field = |key| Node(&request).field(key);
    let optional = |key| field(key).map(|list| list.items().next());
    let count = |key| Ok::<_, Error>(field(key)?.sizes()?.first().map(|&count| count as u32));
    let path = |node: Node<'_>| {
        node.pieces()
            .map(|bytes| PathBuf::from(OsStr::from_bytes(bytes[0])))
    };
    let dimension = |node: Node<'_>| {
        let numbers = node.sizes()?;
        Ok::<_, Error>(DynamicDimension::new(numbers[0]..=numbers[1]).with_optimals(&numbers[2..]))
    };
    let mut onnx = OnnxOptions {
        default_dimension: optional("default")?.map(dimension).transpose()?,
        default_loop_iterations: count("iterations")?,
        limit_loop_iterations: count("limit")?,
        external_data: optional("data")?.map(path).transpose()?,
        unchecked: field("unchecked")?.size()? != 0,
        ..OnnxOptions::new()
    };
    for (name, all) in field("inputs")?.entries() {
        onnx = onnx.dynamic_input(
            name.text()?,
            all.items().map(dimension).collect::<Result<Vec<_>>>()?,
        );
    }
    for (name, one) in field("symbols")?.entries() {
        onnx = onnx.dimension(name.text()?, dimension(one)?);
    }
    let on = field("switches")?.sizes()?;
    let options = CompileOptions::new().offload_copy(on[0] != 0);
    let mut options = options.fast_math(on[1] != 0).exhaustive_tune(on[2] != 0);
    if let Some(index) = count("device")? {
        options = options.device(hip::Device::new(index as _)?);
    }
    let (model, target) = (path(field("model")?)?, field("target")?.text()?.parse()?);
    // The second turn loads the entry, so that one which crashes MIGraphX does so here.
    for _ in 0..2 {
        let (_, outcome) = Cache::new(folder).compile_onnx(&model, &onnx, target, &options)?;
        if let CacheOutcome::NotStored(error) | CacheOutcome::Replaced(error) = outcome {
            return Err(error);
        }
    }
    Ok(())
}

/// The error that the child met, if it met one.
pub(super) fn read_refusal(folder: &Path) -> Option<Error> {
    let text = std::fs::read_to_string(folder.join(REFUSAL)).ok()?;
    let (name, message) = text.split_once(": ")?;
    let kinds = [
        Load,
        TargetUnavailable,
        InvalidShape,
        InvalidProgram,
        InvalidModel,
        InvalidFile,
        InvalidValue,
        NotSupported,
        OutOfMemory,
        Io,
        Hip,
    ];
    let kind = kinds.into_iter().find(|kind| format!("{kind:?}") == name);
    Some(Error::new(kind.unwrap_or(Other), message))
}
